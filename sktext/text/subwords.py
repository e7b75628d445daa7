"""The parts of words, which a search index adds to the whole words."""

import operator
import re
from functools import lru_cache

import numpy as np

from ..utils.arrays import batch_rows, invert_index_map
from . import _subword_kernels as kernels
from .boundaries import HYPHEN
from .characters import RARE_HAN_RANGES
from .config import AnalyzerConfig
from .dispatch import compile_once
from .spans import Spans
from .splitter import flatten_rows
from .tokens import TokenSequences, TokenSequencesBuilder
from .words import SplitTexts

_SYLLABLES = f"\u4e00-\u9fd5{RARE_HAN_RANGES}\uac00-\ud7a3"  # Han and Hangul
_SYLLABLE_RUN = re.compile(f"([{_SYLLABLES}]+)")
# The members of an address or a dotted name. A period between digits is a decimal point.
_MEMBER_SEPARATOR = re.compile(r"[\s@]|(?<!\d)\.|\.(?!\d)")
_PART = re.compile(r"\d+(?:[.,]\d+)*|[^\d_.,:/'-]+")
_CLITIC = re.compile(r"^\w{1,2}'(?=\w{3})|'(?:d|ll|m|re|ve)$", re.IGNORECASE)
_NAME_SEPARATOR = re.compile(r"[_'-](?!\d)|(?<!\d)[_'-]")
_THOUSANDS = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?")
_ACRONYM = re.compile(r"(?:[^\W\d]\.)+[^\W\d]")
_BATCH_TOKENS = 2**15

_write_subwords = compile_once(kernels.write_subwords)


def derive_subwords(texts: SplitTexts, config: AnalyzerConfig) -> TokenSequences | None:
    """Return the parts and joined forms of the words of each text, or None if there are none."""
    subwords = _collect_subwords(texts, config.chinese == "words")
    if texts.case_parts is None:
        return subwords
    case_parts = config.splitter.normalize_tokens(texts.case_parts)
    return case_parts if subwords is None else TokenSequences.join_rows([subwords, case_parts])


@lru_cache(maxsize=2**14)
def split_word(word: str) -> list[str]:
    """Return the parts of a normalized word, and its form without separators."""
    if word.isascii() and (word.isalpha() or word.isdigit()):
        return []
    parts = [word.replace(".", "")] if _ACRONYM.fullmatch(word) else []
    for index, piece in enumerate(_SYLLABLE_RUN.split(word)):
        if index % 2:
            parts += [*piece, *map(operator.add, piece, piece[1:], strict=False)]
        elif piece:
            for member in filter(None, _MEMBER_SEPARATOR.split(piece)):
                parts += dict.fromkeys([member, *_split_name(member)])
    return [part for part in parts if part != word]


def _split_name(name: str) -> list[str]:
    if len(name) > 3 and name.endswith("++"):  # notepad++ matches notepad, but c++ never c
        return _split_name(name.rstrip("+"))
    if name[-3:].lower() == "n't":
        return [name.replace("'", "")]
    stripped = _CLITIC.sub("", name)
    is_contraction = stripped != name and name.startswith(stripped)
    parts = [number for part in _PART.findall(stripped) for number in _split_number(part)]
    return [*parts, _NAME_SEPARATOR.sub("", stripped if is_contraction else name)]


def _split_number(part: str) -> list[str]:
    """Remove thousands separators, and split a list such as 38,39 or a date such as 2023.01.05."""
    if _THOUSANDS.fullmatch(part):
        return [part, part.replace(",", "")]
    items = part.split(",")
    return [part, *items, *(n for item in items if item.count(".") > 1 for n in item.split("."))]


def _collect_subwords(texts: SplitTexts, bridges_han: bool) -> TokenSequences | None:
    words, vocabulary = texts.words, texts.words.vocabulary
    # A word of only the letters a to z has no parts. The subtraction wraps around.
    other_bytes = (vocabulary.text - ord("a") > 25).nonzero()[0]
    if not len(other_bytes) and HYPHEN not in texts.boundaries:
        return None
    counts = other_bytes.searchsorted(vocabulary.offsets)
    candidates = (counts[1:] > counts[:-1]).nonzero()[0]
    spans, part_offsets = flatten_rows(list(map(split_word, vocabulary.tolist(candidates))) or [[]])
    parts = *spans, part_offsets, invert_index_map(candidates, len(vocabulary))
    has_bridges = bridges_han and not vocabulary.text.tobytes().isascii()
    builder, n_subwords, n_bytes = TokenSequencesBuilder(), 2**8, 2**11
    for start, stop in batch_rows(words.offsets, _BATCH_TOKENS):
        tokens = words.ids, words.offsets[start : stop + 1], texts.boundaries
        while True:  # repeated once if the previous batch's sizes are too small
            buffer = np.empty(n_bytes * 9 // 8, np.uint8)
            bounds = np.empty(n_subwords * 9 // 8 + 1, np.int64)
            out = buffer, bounds, np.empty(stop - start + 1, np.int64)
            n_subwords, n_bytes = _write_subwords(
                tokens, (vocabulary.text, vocabulary.offsets), parts, has_bridges, out
            )
            if n_subwords < len(bounds) and n_bytes <= len(buffer):
                break
        subwords = Spans(buffer, bounds[:n_subwords], bounds[1 : n_subwords + 1])
        builder.append(builder.vocabulary.add(subwords), out[2])
    return builder.build() if len(builder.vocabulary) else None
