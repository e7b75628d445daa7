"""Case folding and Unicode normalization of many texts at once.

`Normalizer.__call__` is the definition. It is tabulated for each character on first occurrence, and
called on a whole text only if the result for a character depends on its neighbors.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from . import _scan_kernels as kernels
from . import variants
from .characters import classify_character
from .dispatch import compile_once
from .repertoire import split_newer_characters
from .spans import Spans, encode

ACCENT_MODES = ("ascii", "unicode")

# Soft hyphen, joiners, direction marks, byte-order mark and variation selectors.
INVISIBLE = re.compile("[\xad\u200c-\u200f\u2060\ufeff\ufe00-\ufe0f\U000e0100-\U000e01ef]")
# NFKC maps these to letters and digits, which would join the preceding word: Java™, 1½.
_TRADE_MARK = re.compile("[™℠]")
_FRACTION = re.compile("[¼-¾⅐-⅟↉]")
# Letters that combine with the one before them: Hangul vowels and finals, and a Kirat Rai vowel.
_COMPOSING_LETTER = re.compile("[\u1160-\u11ff\U00016d67]")
# Python sorts a run of combining marks in quadratic time, so long runs are split.
_MANY_MARKS = re.compile(r"((?:[^\w\s\x00-\x7f]|[\uff9e\uff9f]){64})")

_normalize_bytes = compile_once(kernels.normalize_bytes)
_find_words = compile_once(kernels.find_words)


class NormalizedText(NamedTuple):
    """Normalized texts in one buffer, the class of each byte, and the index of each text's END."""

    buffer: np.ndarray
    classes: np.ndarray
    text_ends: np.ndarray
    has_han: bool
    raw: np.ndarray

    def collapse_spaces(self, keep_single: bool = False) -> NormalizedText:
        """Replace each run of white space by one space, in place."""
        size = kernels.collapse_spaces(self.buffer, self.classes, keep_single, self.text_ends)
        return self._replace(buffer=self.buffer[:size], classes=self.classes[:size])

    def erase_ranges(self, starts: np.ndarray, ends: np.ndarray) -> None:
        """Reclassify disjoint byte ranges as gaps, in place."""
        edges = np.zeros(len(self.classes), np.int8)
        edges[starts] = 1
        edges[ends] -= 1
        self.classes[edges.cumsum(dtype=np.int8) > 0] = kernels.GAP

    def find_words(self, min_length: int, joins_punctuation: bool) -> Spans:
        buffer, capacity = self.buffer, len(self.buffer) + 1
        starts, ends = np.empty(capacity, np.int64), np.empty(capacity, np.int64)
        edges = np.empty(capacity, np.int64)
        size = _find_words(buffer, self.classes, min_length, joins_punctuation, edges, starts, ends)
        return Spans(buffer, starts[:size], ends[:size])


class Normalizer(NamedTuple):
    """The character mapping that precedes tokenization. The last three require `normalize`."""

    normalize: bool
    lowercase: bool
    strip_accents: str | None
    fold_variants: bool = False
    script: str | None = None
    is_turkish: bool = False

    def __call__(self, text: str) -> str:
        if self.is_turkish:
            text = _fold_turkish_i(text)
        if text.isascii() or not (self.normalize or self.strip_accents):
            return text.lower() if self.lowercase else text
        pieces = [
            piece if is_newer else self._normalize_piece(piece)
            for run, is_newer in split_newer_characters(text)
            for piece in _MANY_MARKS.split(run)
        ]
        return variants.simplify_han("".join(pieces)) if self.script else "".join(pieces)

    def _normalize_piece(self, text: str) -> str:
        if self.normalize:
            text = _TRADE_MARK.sub(" ", INVISIBLE.sub("", text))
            if self.fold_variants:
                text = unicodedata.normalize("NFKC", variants.prepare_variants(text))
                text = variants.fold_variants(text)
            else:
                text = unicodedata.normalize("NFKC", _FRACTION.sub(r" \g<0>", text))
            text = text.replace("’", "'")
        if self.lowercase:
            text = text.casefold() if self.normalize else text.lower()
        if self.strip_accents and self.fold_variants:
            text = variants.strip_diacritics(text, self.strip_accents)
        elif self.strip_accents:
            text = variants.strip_accents(text, self.strip_accents)
        return unicodedata.normalize("NFKC", text) if self.normalize else text

    def is_combining(self, character: str) -> bool:
        """Return whether `character` is normalized together with the preceding one."""
        if not self.normalize:
            return False
        if self.fold_variants and character in variants.SCRIPT_DIGITS:
            return True
        first = unicodedata.normalize("NFKD", INVISIBLE.sub("", character) or " ")[0]
        return unicodedata.category(first)[0] == "M" or bool(_COMPOSING_LETTER.match(first))

    def normalize_texts(self, texts: Sequence[str], rules: str = "unicode") -> NormalizedText:
        """Normalize `texts`, and classify their characters under the word boundary `rules`."""
        tables, ascii_classes = _get_tables(self, rules)
        is_normalized, text_ends = np.zeros(len(texts), np.uint8), np.empty(len(texts), np.int64)
        raw = source = encode(list(map(_fold_turkish_i, texts)) if self.is_turkish else texts)
        while True:
            # Two bytes map to at most seven, and the kernel writes eight at a time.
            capacity = 4 * len(source) + 8
            out, classes = np.empty(capacity, np.uint8), np.empty(capacity, np.uint8)
            unknown = np.empty(len(source) // 2, np.int32)
            outputs = (out, classes, text_ends, unknown)
            size, n_unknown, n_contextual, has_han = _normalize_bytes(
                source, tables, ascii_classes, self.lowercase, is_normalized, outputs
            )
            if not n_unknown and not n_contextual:
                if has_han and self.script:
                    variants.simplify_ambiguous_han(out[:size].data)
                return NormalizedText(out[:size], classes[:size], text_ends, has_han, raw)
            for code_point in np.unique(unknown[:n_unknown]).tolist():
                forms = (self._normalize_alone(chr(code_point)), chr(code_point))
                tables[:, code_point] = [_make_table_entry(form, rules) for form in forms]
            if n_contextual:
                rows = zip(texts, is_normalized.tolist(), strict=True)
                fold = _fold_turkish_i if self.is_turkish else str
                source = encode([self(text) if flag else fold(text) for text, flag in rows])

    def _normalize_alone(self, character: str) -> str | None:
        """Return the normalized `character`, or None if that depends on its neighbors."""
        is_final_sigma = self.lowercase and not self.normalize and character == "Σ"
        return None if is_final_sigma or self.is_combining(character) else self(character)


DEFAULT_NORMALIZER = Normalizer(True, True, None, fold_variants=True, script="simplified")


def _fold_turkish_i(text: str) -> str:
    return text.replace("I\u0307", "i").replace("I", "ı")


def _make_table_entry(normalized: str | None, rules: str) -> np.ndarray:
    encoded = (normalized or "").encode("utf-8", "surrogatepass")
    flags = kernels.KNOWN | len(encoded)
    if normalized is None or len(encoded) > 7:
        encoded, normalized, flags = b"", "", kernels.KNOWN | kernels.NEEDS_CONTEXT
    classes = b""
    for character in normalized:
        byte_class = classify_character(character, rules)
        if byte_class == kernels.MARK and classes:
            byte_class = kernels.get_mark_class.py_func(classes[-1])  # type: ignore[attr-defined]
        if byte_class in (kernels.HAN, kernels.RARE_HAN):
            flags |= kernels.HAS_HAN
        classes += bytes([byte_class]) * len(character.encode("utf-8", "surrogatepass"))
    entry = b"%b%c%b%c" % (encoded.ljust(7, b"\0"), flags, classes.ljust(7, b"\0"), kernels.KNOWN)
    return np.frombuffer(entry, np.uint64)


@cache
def _get_tables(normalizer: Normalizer, rules: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the lazily filled tables. Entries never change, so threads can share them."""
    ascii_classes = np.array([classify_character(chr(c), rules) for c in range(128)], np.uint8)
    return np.zeros((2, 0x110000, 2), np.uint64), ascii_classes
