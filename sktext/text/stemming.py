"""Snowball stemming, and the recorded stems that keep a fitted model valid after an upgrade."""

import importlib.metadata
import re
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from itertools import filterfalse
from typing import Self

import numpy as np
import Stemmer

from ..utils.immutable import Immutable
from ..utils.records import Fields, require, require_indices, require_type
from .spans import delimit, join, split
from .tokens import TokenSequences
from .variants import strip_diacritics
from .vocabulary import Vocabulary, VocabularyBuilder, intern

STEMMERS = Stemmer.algorithms()
_SURROGATE = re.compile(b"\xed[\xa0-\xbf]")


class StemTable(Immutable):
    """Word ``i`` of `words` has the stem ``stem_ids[i]`` of `stems`.

    `version` is the PyStemmer release that returns these stems, or None if no known release does.
    `strip_accents` is the mode in which accents are stripped from the stems.
    """

    words: Vocabulary
    stems: Vocabulary
    stem_ids: np.ndarray
    algorithm: str
    strip_accents: str | None
    version: str | None

    @classmethod
    def from_words(
        cls, words: Vocabulary, algorithm: str, strip_accents: str | None, overrides: Mapping
    ) -> Self:
        """Stem `words`. `overrides` maps the UTF-8 of a word to that of its recorded stem."""
        encoded = split(words.get_term_bytes().buffer)
        stemmed, version = _compute_stems(encoded, algorithm, strip_accents), None
        if overrides:
            stemmed = list(map(overrides.get, encoded, stemmed, strict=True))
        else:
            version = get_stemmer_version()
        stems, stem_ids = intern(delimit(join(stemmed)))
        return cls._from_fields(
            words=words,
            stems=stems,
            stem_ids=stem_ids,
            algorithm=algorithm,
            strip_accents=strip_accents,
            version=version,
        )

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        words, stems = VocabularyBuilder(), VocabularyBuilder()
        word_ids = [words.add(part.words) for part in parts]
        stem_ids = np.empty(len(words), np.int32)
        for ids, part in zip(word_ids, parts, strict=True):
            stem_ids[ids] = stems.add(part.stems)[part.stem_ids]
        versions = {part.version for part in parts}
        return parts[0]._replace(
            words=words.build(),
            stems=stems.build(),
            stem_ids=stem_ids,
            version=versions.pop() if len(versions) == 1 else None,
        )

    def select_words(self, words: Vocabulary) -> Self:
        """Return the table of a subset of the words."""
        stem_ids = self.stem_ids[self.words.find(words)]
        stems = TokenSequences(stem_ids, np.array([0, len(words)]), self.stems).take(np.array([0]))
        return self._replace(words=words, stems=stems.vocabulary, stem_ids=stems.ids)

    def select_stems(self, stems: Vocabulary) -> Self:
        """Return the table of the words whose stem is in `stems`."""
        is_selected = (stems.find(self.stems) >= 0)[self.stem_ids]
        return self.select_words(self.words.take(is_selected.nonzero()[0]))

    @property
    def is_current(self) -> bool:
        return self.version == get_stemmer_version()

    @cached_property
    def overrides(self) -> dict[bytes, bytes]:
        """The recorded stems that differ from those of the installed PyStemmer."""
        if self.is_current:
            return {}
        words = split(self.words.get_term_bytes().buffer)
        recorded = split(self.stems.get_term_bytes(self.stem_ids).buffer)
        rows = zip(
            words, recorded, _compute_stems(words, self.algorithm, self.strip_accents), strict=True
        )
        return {word: old_stem for word, old_stem, new_stem in rows if old_stem != new_stem}

    def to_record(self) -> Fields:
        return {name: getattr(self, name) for name in _FIELD_NAMES}

    @classmethod
    def from_record(cls, fields: Fields) -> Self:
        n_words, n_stems = (len(require_type(fields[k], Vocabulary)) for k in ("words", "stems"))
        require_indices(fields["stem_ids"], "i4", n_words, stop=n_stems)
        require(fields["algorithm"] in STEMMERS)
        return cls._from_fields(**{name: fields[name] for name in _FIELD_NAMES})

    def _replace(self, **fields: object) -> Self:
        return self._from_fields(**self.to_record() | fields)


_FIELD_NAMES = ("words", "stems", "stem_ids", "algorithm", "strip_accents", "version")


@cache
def get_stemmer_version() -> str:
    # `Stemmer.version` returns the same value for releases with different stems.
    return importlib.metadata.version("PyStemmer")


def _compute_stems(words: list[bytes], algorithm: str, strip_accents: str | None) -> list[bytes]:
    """Stem with accents, which French rules need, and again without, so that résumé is resume."""
    stems = _stem_words(words, algorithm)
    if strip_accents is None:
        return stems
    plain_forms = {}
    for stem in filterfalse(bytes.isascii, stems):
        text = stem.decode("utf-8", "surrogatepass")
        if (plain := strip_diacritics(text, strip_accents)) != text:
            plain_forms[stem] = plain.encode("utf-8", "surrogatepass")
    restemmed = dict(
        zip(plain_forms, _stem_words(list(plain_forms.values()), algorithm), strict=True)
    )
    return [restemmed.get(stem, stem) for stem in stems]


def _stem_words(words: list[bytes], algorithm: str) -> list[bytes]:
    # A Stemmer is not thread-safe, and its cache does not help on distinct words.
    stemmer = Stemmer.Stemmer(algorithm, 0)
    try:
        stems = stemmer.stemWords(words)
    except UnicodeDecodeError:
        stems = [word if _SURROGATE.search(word) else stemmer.stemWord(word) for word in words]
    return [stem or word for stem, word in zip(stems, words, strict=True)]
