"""Splitting texts into whole words, as an `AnalyzerConfig` specifies."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from ..utils.arrays import compute_offsets
from . import _scan_kernels as kernels
from ._dictionary_kernels import MAX_MIXED_WORD_LENGTH
from .characters import HAN_WORD, REGEX
from .dictionary import ProtectedWordMatcher, segment_han
from .dispatch import compile_once
from .normalization import NormalizedText
from .rows import CHUNK_SIZE
from .spans import Spans, delimit, encode, take_spans
from .tokens import TokenBatch, TokenSequences, TokenSequencesBuilder
from .vocabulary import Vocabulary, intern
from .words import (
    NO_BOUNDARIES,
    SplitTexts,
    concatenate_boundaries,
    concatenate_case_parts,
    make_space_boundaries,
)

if TYPE_CHECKING:
    from .config import AnalyzerConfig

# The patterns that the kernel matches, and the minimum number of characters in their tokens.
_COMPILED_PATTERNS = {
    flag + boundary + body + boundary: min_length
    for flag in ("", "(?u)")
    for boundary in ("", r"\b")
    for body, min_length in ((r"\w+", 1), (r"\w{1,}", 1), (r"\w\w+", 2), (r"\w{2,}", 2))
}
_MIXED_WORD = re.compile(f"(?=.*[一-鿕])[一-鿕a-zA-Z0-9]{{1,{MAX_MIXED_WORD_LENGTH}}}")

_locate_words = compile_once(kernels.locate_words)
_write_case_parts = compile_once(kernels.write_case_parts)


class TextSplitter:
    """Turns chunks of rows into words. Only Han stop words are removed at this stage.

    `find_tokens` splits a normalized text where no kernel can, and is None otherwise.
    """

    def __init__(self, config: AnalyzerConfig) -> None:
        self._normalizer, self._chinese = config.normalizer, config.chinese
        self._min_length = _COMPILED_PATTERNS.get(config.token_pattern or "", 1)
        self.rules = REGEX if config.token_pattern is not None else config.word_boundaries
        self.find_tokens: Callable[[str], Iterable[str]] | None = config.tokenizer
        if config.token_pattern is not None and config.token_pattern not in _COMPILED_PATTERNS:
            self.find_tokens = re.compile(config.token_pattern).findall
        self._han_stop_words = Vocabulary(config.han_stop_words) if config.han_stop_words else None
        # Han words join jieba's dictionary, where context decides. Other words are protected.
        dictionary_word = _MIXED_WORD if self.rules == "unicode" else HAN_WORD
        protected, han_words = [], []
        for index, (word, frequency) in enumerate(config.user_words):
            is_han = HAN_WORD.fullmatch(word) or dictionary_word.fullmatch(word)
            if is_han and config.chinese in ("words", "search"):
                han_words.append((index, word, frequency))
            elif frequency != 0:
                protected.append(word)
        self._matcher = ProtectedWordMatcher(protected) if protected else None
        self.collapses_spaces = self._matcher is not None and self._matcher.has_spaces
        forces_splits = self.rules == "unicode" and bool(han_words)
        self._dictionary = (config.lowercase, forces_splits, frozenset(han_words))

    def read_words(self, chunks: Iterable[Any], words_only: bool = False) -> SplitTexts:
        """Split all rows. With `words_only`, the boundaries and case parts are not computed."""
        builder, boundaries, case_parts = TokenSequencesBuilder(), [], []
        for chunk in chunks:
            if not isinstance(chunk[0], str):
                part = self._read_token_lists(chunk)
            elif self.find_tokens is not None:
                rows = [self.find_tokens(self._normalizer(text)) for text in chunk]
                part = SplitTexts.from_tokens(TokenSequences.from_batch(flatten_rows(rows)))
            elif type(chunk) is list and max(map(len, chunk)) > 2 * CHUNK_SIZE:
                part = SplitTexts.concatenate(self._read_long_text(t, words_only) for t in chunk)
            else:
                text, spans = self.split_texts(chunk)
                offsets = np.empty(len(chunk) + 1, np.int64)
                boundaries.append(np.empty(0 if words_only else len(spans.starts), np.uint8))
                _locate_words(text[:3], spans.starts, spans.ends, offsets, boundaries[-1])
                builder.append(builder.vocabulary.add(spans), offsets)
                if not words_only:
                    case_parts.append((_find_case_parts(text.raw, len(chunk)), len(chunk)))
                continue
            builder.extend(part.words)
            boundaries.append(part.boundaries)
            case_parts.append((part.case_parts, len(chunk)))
        if words_only:
            return SplitTexts(builder.build(), NO_BOUNDARIES)
        return SplitTexts(
            builder.build(), concatenate_boundaries(boundaries), concatenate_case_parts(case_parts)
        )

    def split_texts(self, texts: Sequence[str]) -> tuple[NormalizedText, Spans]:
        """Return the normalized `texts` and their words. Requires that `find_tokens` is None."""
        text = self._normalizer.normalize_texts(texts, self.rules)
        if self._matcher is not None:
            text = self._matcher.mark_words(text)
        spans = text.find_words(self._min_length, self.rules == "unicode")
        if not text.has_han:
            return text, spans
        if self._han_stop_words is not None:
            words = segment_han(text, spans, "words", self._dictionary)
            is_stop_word = self._han_stop_words.find(words) >= 0
            text.erase_ranges(words.starts[is_stop_word], words.ends[is_stop_word])
            spans = text.find_words(1, self.rules == "unicode")
        return text, segment_han(text, spans, self._chinese, self._dictionary)

    def normalize_tokens(self, tokens: TokenSequences) -> TokenSequences:
        if not any(self._normalizer):
            return tokens
        strings = self._normalizer.normalize_texts(tokens.vocabulary.tolist()).buffer
        vocabulary, mapping = intern(delimit(strings))
        return tokens.remap_ids(mapping, vocabulary)

    def _read_long_text(self, text: str, words_only: bool) -> SplitTexts:
        def join_rows(tokens: TokenSequences) -> TokenSequences:
            return TokenSequences(tokens.ids, tokens.offsets[[0, -1]], tokens.vocabulary)

        words, boundaries, case_parts = self.read_words(self._iterate_windows(text), words_only)
        return SplitTexts(join_rows(words), boundaries, case_parts and join_rows(case_parts))

    def _iterate_windows(self, text: str) -> Iterator[tuple[str]]:
        """Split a long text between tokens, to bound the work space.

        A Han run that is longer than a window is split between two characters. A window is a
        tuple, which `read_words` does not split again.
        """
        separators = [r"(?<=\w)[。、]" if self.collapses_spaces else r"(?<=\w)[。、\s]"]
        if self.rules != REGEX:
            separators.append("(?<=[一-鿕])[一-鿕]")
        start = 0
        for lower in range(CHUNK_SIZE, len(text), CHUNK_SIZE):
            matches = (re.compile(s).search(text, lower, lower + CHUNK_SIZE) for s in separators)
            if match := next(filter(None, matches), None):
                yield (text[start : match.start()],)
                start = match.start()
        yield (text[start:],)

    def _read_token_lists(self, rows: list[list[str]]) -> SplitTexts:
        spans, offsets = flatten_rows(rows)
        case_parts = _find_case_parts(spans.buffer, len(spans.starts))
        if case_parts is not None:
            case_offsets = case_parts.offsets[offsets]
            case_parts = TokenSequences(case_parts.ids, case_offsets, case_parts.vocabulary)
        words = self.normalize_tokens(TokenSequences.from_batch((spans, offsets)))
        excluded = [*(self._han_stop_words or ()), *[""] * self._normalizer.normalize]
        texts = SplitTexts(words, make_space_boundaries(offsets), case_parts)
        return texts.remove_words(Vocabulary(excluded)) if excluded else texts


def _find_case_parts(raw: np.ndarray, n_texts: int) -> TokenSequences | None:
    if not np.count_nonzero(raw - ord("A") < 26):  # no capital letter; the subtraction wraps around
        return None
    out = np.empty(2 * len(raw), np.uint8)
    if not (size := _write_case_parts(raw, out)):
        return None
    spans = delimit(out[:size])
    is_text_end = spans.starts == spans.ends
    lengths = np.bincount(is_text_end.cumsum()[~is_text_end], minlength=n_texts)
    return TokenSequences.from_batch((take_spans(spans, ~is_text_end), compute_offsets(lengths)))


def flatten_rows(rows: list[Any]) -> TokenBatch:
    if set(map(type, rows)) != {list}:
        if any(isinstance(row, str) or not isinstance(row, Iterable) for row in rows):
            raise ValueError("A tokenizer must return a list of strings, not one string or None.")
        rows = list(map(list, rows))
    try:
        buffer = encode(list(chain.from_iterable(rows)))
    except TypeError as error:
        raise ValueError(f"A tokenizer must return strings as tokens ({error}).") from None
    return delimit(buffer), compute_offsets(list(map(len, rows)))
