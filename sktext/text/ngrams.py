"""Word and character n-grams, in scikit-learn's format and order."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..utils.arrays import batch_rows
from . import _ngram_kernels as kernels
from .characters import REGEX
from .normalization import Normalizer
from .spans import Spans
from .tokens import TokenBatch, TokenSequences

_BATCH_WINDOWS = 2**16  # so that the work arrays of a batch fit in the CPU cache
# The total length of one text's n-grams is cubic in the width of the range. Both limits apply.
_MAX_SIZES, _MAX_TOTAL_LENGTH = 32, 2**26


def iterate_word_ngrams(
    tokens: TokenSequences, rows: tuple[int, int], min_n: int, max_n: int
) -> Iterator[TokenBatch]:
    """Yield the n-grams of a range of rows, whose words are separated by spaces."""
    offsets = tokens.offsets[rows[0] : rows[1] + 1]
    for first, last in batch_rows(offsets, _BATCH_WINDOWS // (max_n - min_n + 1) + 1):
        words = tokens.vocabulary.get_term_bytes(
            tokens.ids[offsets[first] : offsets[last]], ord(" ")
        )
        yield _make_windows(words, offsets[first : last + 1] - offsets[first], min_n, max_n, False)


def iterate_character_ngrams(
    chunks: Iterable[list], normalizer: Normalizer, min_n: int, max_n: int, within_words: bool
) -> Iterator[TokenBatch]:
    for chunk in chunks:
        check_is_text(chunk[0])
        text = normalizer.normalize_texts(chunk, REGEX)
        if within_words:
            buffer = np.empty(2 * len(text.buffer) + 2, np.uint8)
            text_offsets = np.empty(len(chunk) + 1, np.int64)
            buffer = buffer[: kernels.pad_words(text.buffer, text.classes, buffer, text_offsets)]
        else:
            buffer = text.collapse_spaces(keep_single=True).buffer
            text_offsets = np.arange(len(chunk) + 1)
        starts, ends = np.empty((2, len(buffer)), np.int64)
        groups = np.empty(text_offsets[-1] + 1, np.int64)
        kernels.find_characters(buffer, starts, ends, groups)
        for first, last in batch_rows(
            groups[text_offsets], _BATCH_WINDOWS // (max_n - min_n + 1) + 1
        ):
            text_groups = text_offsets[first : last + 1]
            spans, offsets = _make_windows(
                Spans(buffer, starts, ends),
                groups[text_groups[0] : text_groups[-1] + 1],
                min_n,
                max_n,
                within_words,
            )
            yield spans, offsets[text_groups - text_groups[0]]


def check_is_text(row: Any) -> None:
    if not isinstance(row, str):
        raise ValueError(
            "Character n-grams need the raw texts, not tokens or a Corpus. Pass the texts, or "
            "use Analyzer(chinese='chars') for Chinese characters."
        )


def _make_windows(
    units: Spans, groups: np.ndarray, min_n: int, max_n: int, keep_short: bool
) -> TokenBatch:
    lengths = groups[1:] - groups[:-1]
    max_length = int(lengths.max(initial=0))
    n_sizes = max(min(max_n, max_length) - min_n + 1, 1)
    if n_sizes > _MAX_SIZES and max_length * n_sizes * (min_n + n_sizes // 2) > _MAX_TOTAL_LENGTH:
        raise ValueError(
            f"ngram_range=({min_n}, {max_n}) produces too many n-grams for a text of "
            f"{max_length:,} tokens or characters. Use a range of at most {_MAX_SIZES} sizes."
        )
    starts, ends = np.empty((2, n_sizes * (groups[-1] - groups[0])), np.int64)
    offsets = np.empty(len(groups), np.int64)
    kernels.write_windows((*units[1:], groups), min_n, max_n, keep_short, starts, ends, offsets)
    return Spans(units.buffer, starts[: offsets[-1]], ends[: offsets[-1]]), offsets
