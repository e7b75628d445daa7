"""The validated settings of an analyzer, with the contents of its files."""

import dataclasses
from collections.abc import Callable, Iterable
from functools import cached_property
from operator import attrgetter
from typing import Any, Self

import numpy as np

from ..utils.immutable import Immutable
from ..utils.merging import append_and_merge
from ..utils.records import Fields, require
from .characters import HAN_WORD, WORD_BOUNDARIES
from .dictionary import CHINESE_MODES, UserWord
from .normalization import ACCENT_MODES, Normalizer
from .splitter import TextSplitter
from .stemming import STEMMERS, StemTable
from .vocabulary import Vocabulary
from .words import SplitTexts


@dataclasses.dataclass(frozen=True)
class AnalyzerConfig(Immutable):
    """Plain data, so that analyzers can be compared and stored. See `Analyzer` for the fields.

    `stem_tables` contains the stems of the words that a model has indexed.
    """

    lowercase: bool
    normalize: bool
    strip_accents: str | None
    chinese: str
    user_words: tuple[UserWord, ...]
    token_pattern: str | None
    tokenizer: Callable[[str], Iterable[str]] | None
    stop_words: frozenset[str]
    stemmer: str | None
    word_boundaries: str
    fold_variants: bool
    script: str | None
    subwords: bool | str
    synonyms: tuple[tuple[str, str], ...]
    stem_tables: tuple[StemTable, ...] = dataclasses.field(default=(), compare=False, repr=False)

    @cached_property
    def normalizer(self) -> Normalizer:
        fold_variants = self.normalize and self.fold_variants
        return Normalizer(
            self.normalize,
            self.lowercase,
            None if self.stem_accent_mode else self.strip_accents,
            fold_variants,
            self.script if self.normalize else None,
            is_turkish=fold_variants and self.lowercase and self.stemmer == "turkish",
        )

    @property
    def stem_accent_mode(self) -> str | None:
        """`strip_accents`, if it applies to the stems, because a stemmer needs the accents."""
        is_deferred = self.normalize and self.fold_variants and self.stemmer is not None
        return self.strip_accents if is_deferred and self.strip_accents == "unicode" else None

    @property
    def has_custom_tokens(self) -> bool:
        return self.token_pattern is not None or self.tokenizer is not None

    def uses_subwords(self, default: bool = False) -> bool:
        """Resolve `subwords`. `default` is the estimator's value for "auto"."""
        if self.subwords == "auto":
            return default and not self.has_custom_tokens
        return bool(self.subwords)

    @cached_property
    def splitter(self) -> TextSplitter:
        return TextSplitter(self)

    @cached_property
    def han_stop_words(self) -> frozenset[str]:
        """The stop words removed before Han runs become characters, so that 地球 keeps 地."""
        if self.chinese in ("words", "search"):
            return frozenset()
        return frozenset(filter(HAN_WORD.fullmatch, self.stop_words))

    @cached_property
    def stem_overrides(self) -> dict[bytes, bytes]:
        return {word: stem for t in self.stem_tables for word, stem in t.overrides.items()}

    @cached_property
    def word_synonyms(self) -> dict[str, str]:
        return dict(self.synonyms)

    @cached_property
    def stem_synonyms(self) -> dict[str, str]:
        """The synonyms between stems, which also cover inflected forms."""
        if not self.synonyms:
            return {}
        words = Vocabulary(word for pair in self.synonyms for word in pair)
        if (table := self.stem_words(words)) is None:
            return {}
        stems = dict(zip(words, table.stems.tolist(table.stem_ids), strict=True))
        targets = {stems[canonical] for _, canonical in self.synonyms}
        return {stems[w]: stems[c] for w, c in self.synonyms if stems[w] not in targets}

    @cached_property
    def _token_stop_words(self) -> Vocabulary:
        return Vocabulary(self.stop_words - self.han_stop_words)

    def remove_stop_words(self, texts: SplitTexts) -> SplitTexts:
        return texts.remove_words(self._token_stop_words) if self.stop_words else texts

    def stem_words(self, words: Vocabulary) -> StemTable | None:
        if self.stemmer is None:
            return None
        return StemTable.from_words(words, self.stemmer, self.stem_accent_mode, self.stem_overrides)

    def add_stem_table(self, table: StemTable) -> Self:
        tables = append_and_merge(self.stem_tables, table, lambda t: len(t.words), StemTable.merge)
        return dataclasses.replace(self, stem_tables=tables)

    def select_stems(self, is_indexed: Callable[[Vocabulary], np.ndarray]) -> Self:
        """Keep the recorded words whose stems are in the mask ``is_indexed(stems)``."""
        tables, synonyms = [], Vocabulary(self.stem_synonyms)
        for table in self.stem_tables:
            is_kept = is_indexed(table.stems) | (synonyms.find(table.stems) >= 0)
            tables.append(table.select_stems(table.stems.take(is_kept.nonzero()[0])))
        return dataclasses.replace(self, stem_tables=tuple(tables))

    def can_reuse(self, other: AnalyzerConfig) -> bool:
        """Return whether this analysis can be derived from the words that `other` keeps."""
        names = ("normalizer", "chinese", "user_words", "token_pattern", "tokenizer")
        get_splitting = attrgetter(*names, "word_boundaries", "han_stop_words")
        return get_splitting(self) == get_splitting(other) and other.stop_words <= self.stop_words

    def __getstate__(self) -> Fields:
        # The iteration order of a set differs between processes.
        return super().__getstate__() | {"stop_words": sorted(self.stop_words)}

    def __setstate__(self, state: Fields) -> None:
        super().__setstate__(state | {"stop_words": frozenset(state["stop_words"])})

    def to_record(self) -> Fields:
        return self.__getstate__() | {"stem_tables": [t.to_record() for t in self.stem_tables]}

    @classmethod
    def from_record(cls, fields: Fields) -> Self:
        converted: dict[str, Any] = {
            "stop_words": frozenset(fields["stop_words"]),
            "stem_tables": tuple(map(StemTable.from_record, fields["stem_tables"])),
        }
        config = cls(**fields | converted)
        require(config.chinese in CHINESE_MODES, config.stemmer in (None, *STEMMERS))
        require(config.strip_accents in (None, *ACCENT_MODES), config.tokenizer is None)
        require(type(config.lowercase) is type(config.normalize) is bool)
        require(*(word and type(frequency) is int for word, frequency in config.user_words))
        require(config.word_boundaries in WORD_BOUNDARIES, config.script in (None, "simplified"))
        return config
