"""Writing the subwords of each row of tokens.

`out` is a buffer, the bounds of the subwords in it, and the offset of each row among them. What
exceeds their capacity is counted and not written.
"""

from numpy import ndarray

from ..utils.jit import as_unsigned, inline_kernel, kernel
from .boundaries import HYPHEN

_HAN_BYTES = 3


@inline_kernel
def _append_bytes(source: ndarray, start: int, stop: int, buffer: ndarray, size: int) -> int:
    if size + stop - start <= buffer.size:
        for i in range(stop - start):
            buffer[as_unsigned(size + i)] = source[as_unsigned(start + i)]
    return size + stop - start


@inline_kernel
def _end_subword(bounds: ndarray, n_subwords: int, size: int) -> int:
    if n_subwords + 1 < bounds.size:
        bounds[as_unsigned(n_subwords + 1)] = size
    return n_subwords + 1


@inline_kernel
def _is_han(text: ndarray, start: int, stop: int, index: int) -> bool:
    """Return whether the word from `start` to `stop` has a common Han character at `index`."""
    return stop - start >= _HAN_BYTES and 0xE4 <= text[as_unsigned(index)] <= 0xE9


@kernel
def write_subwords(
    tokens: tuple, words: tuple, parts: tuple, has_bridges: bool, out: tuple
) -> tuple[int, int]:
    """Write each row's parts, joined hyphenated words and bridges. Return their count and bytes.

    Word ``i`` has the row ``part_rows[i]`` of the parts, or -1. A bridge is the bigram that spans
    two consecutive Han words, whatever separates them, and offsets segmentation errors.
    """
    (ids, offsets, boundaries), (text, word_offsets) = tokens, words
    part_text, part_starts, part_ends, part_offsets, part_rows = parts
    buffer, bounds, row_offsets = out
    n_subwords = size = bounds[0] = row_offsets[0] = 0
    for row in range(offsets.size - 1):
        first, last = offsets[row], offsets[row + 1]
        for i in range(first, last):
            part_row = part_rows[as_unsigned(ids[as_unsigned(i)])]
            if part_row >= 0:
                for j in range(part_offsets[part_row], part_offsets[part_row + 1]):
                    size = _append_bytes(part_text, part_starts[j], part_ends[j], buffer, size)
                    n_subwords = _end_subword(bounds, n_subwords, size)
        for i in range(first, last if boundaries.size else first):
            is_continued = i + 1 < last and boundaries[as_unsigned(i + 1)] == HYPHEN
            if is_continued or (i > first and boundaries[as_unsigned(i)] == HYPHEN):
                start, stop = word_offsets[ids[i]], word_offsets[ids[i] + 1]
                size = _append_bytes(text, start, stop, buffer, size)
                if not is_continued:
                    n_subwords = _end_subword(bounds, n_subwords, size)
        for i in range(first + 1, last if has_bridges else first):
            left, middle = word_offsets[ids[i - 1]], word_offsets[ids[i - 1] + 1]
            start, stop = word_offsets[ids[i]], word_offsets[ids[i] + 1]
            if _is_han(text, left, middle, middle - _HAN_BYTES) and _is_han(
                text, start, stop, start
            ):
                size = _append_bytes(text, middle - _HAN_BYTES, middle, buffer, size)
                size = _append_bytes(text, start, start + _HAN_BYTES, buffer, size)
                n_subwords = _end_subword(bounds, n_subwords, size)
        row_offsets[row + 1] = n_subwords
    return n_subwords, size
