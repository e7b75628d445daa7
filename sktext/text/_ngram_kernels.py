"""N-grams as windows over units, which are words or characters in one buffer."""

from numpy import ndarray

from ..utils.jit import as_unsigned, kernel
from ._scan_kernels import SPACE
from .spans import END


@kernel
def write_windows(
    units: tuple,
    min_n: int,
    max_n: int,
    keep_short: bool,
    starts: ndarray,
    ends: ndarray,
    offsets: ndarray,
) -> None:
    """Write each group's windows of `min_n` to `max_n` units, shortest first.

    With `keep_short`, a group of fewer than `min_n` units is one window.
    """
    unit_starts, unit_ends, groups = units
    size = offsets[0] = 0
    for group in range(groups.size - 1):
        first, n_units = groups[group], groups[group + 1] - groups[group]
        for n in range(min(min_n, n_units) if keep_short else min_n, min(max_n, n_units) + 1):
            for i in range(n_units - n + 1):
                starts[as_unsigned(size + i)] = unit_starts[as_unsigned(first + i)]
                ends[as_unsigned(size + i)] = unit_ends[as_unsigned(first + i + n - 1)]
            size += n_units - n + 1
        offsets[group + 1] = size


@kernel
def find_characters(buffer: ndarray, starts: ndarray, ends: ndarray, groups: ndarray) -> None:
    """Find each character, in groups that END bytes terminate."""
    size = group = groups[0] = 0
    for i in range(buffer.size):
        if buffer[i] == END:
            group += 1
            groups[as_unsigned(group)] = size
        else:
            starts[as_unsigned(size)] = i
            size += buffer[i] & 0xC0 != 0x80
            ends[as_unsigned(size - 1)] = i + 1


@kernel
def pad_words(buffer: ndarray, classes: ndarray, out: ndarray, offsets: ndarray) -> int:
    """Write each word as space, word, space, END, and the offset of each text's words."""
    size = n_words = text = offsets[0] = 0
    in_word = False
    for i in range(buffer.size):
        if buffer[i] != END and classes[i] != SPACE:
            out[as_unsigned(size)] = 0x20
            size += not in_word
            out[as_unsigned(size)] = buffer[i]
            size, in_word = size + 1, True
            continue
        if in_word:
            out[as_unsigned(size)], out[as_unsigned(size + 1)] = 0x20, END
            size, n_words, in_word = size + 2, n_words + 1, False
        if buffer[i] == END:
            text += 1
            offsets[text] = n_words
    return size
