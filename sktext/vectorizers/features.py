"""The additive term statistics of a vectorizer, and the columns that are selected from them."""

import operator
from collections.abc import Iterable, Mapping
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np

from ..text.statistics import TermStatistics
from ..text.vocabulary import Vocabulary
from ..utils.immutable import Immutable
from ..utils.records import Fields, require, require_type
from ..utils.validation import check_boolean, check_integer, check_number, is_integer


class PruningConfig(NamedTuple):
    """Which terms become columns, by scikit-learn's rules."""

    min_df: float
    max_df: float
    max_features: int | None
    binary: bool

    @classmethod
    def from_parameters(cls, min_df: Any, max_df: Any, max_features: Any, binary: Any) -> Self:
        return cls(
            _check_document_frequency("min_df", min_df),
            _check_document_frequency("max_df", max_df),
            None if max_features is None else check_integer("max_features", max_features, 1),
            check_boolean("binary", binary),
        )

    def select_terms(self, statistics: TermStatistics, is_sorted: bool = False) -> np.ndarray:
        """Return the ids of the selected terms, in alphabetical order. Each has a document."""
        min_count, max_count = (
            limit if isinstance(limit, Integral) else limit * statistics.n_documents
            for limit in (self.min_df, self.max_df)
        )
        if max_count < min_count:
            raise ValueError(
                f"max_df corresponds to < documents than min_df ({max_count:g} < {min_count:g}). "
                "Raise max_df or lower min_df."
            )
        df = statistics.documents
        terms = np.flatnonzero((df >= max(min_count, 1)) & (df <= max_count))
        terms = terms if is_sorted else statistics.vocabulary.argsort(terms)
        if not len(terms):
            raise ValueError(
                f"After pruning, no terms remain of {np.count_nonzero(df):,}. Try a lower min_df "
                f"or a higher max_df; got min_df={self.min_df} and max_df={self.max_df}."
            )
        if self.max_features is not None and len(terms) > self.max_features:
            totals = (df if self.binary else statistics.occurrences)[terms]
            # The default sort is unstable, but it breaks ties as scikit-learn does.
            terms = terms[np.sort((-totals).argsort()[: self.max_features])]
        return terms


class FittedVocabulary(Immutable):
    """The columns of a vectorizer.

    With `pruning`, they are selected from the `parts` on first use, so that the cost of adding a
    batch depends only on the batch. Without it, the only part is the columns.
    """

    parts: tuple[TermStatistics, ...]
    pruning: PruningConfig | None
    is_fixed: bool
    is_pruned: bool

    def __init__(
        self,
        *parts: TermStatistics,
        pruning: PruningConfig | None = None,
        is_fixed: bool = False,
        is_pruned: bool = False,
    ) -> None:
        self._set(parts=parts, pruning=pruning, is_fixed=is_fixed, is_pruned=is_pruned)

    @classmethod
    def from_terms(cls, terms: Any) -> Self:
        """Return the columns of the `vocabulary` parameter, with no document counted."""
        vocabulary = _read_vocabulary(terms)
        frequencies = np.zeros((len(vocabulary), 2), np.int64)
        return cls(TermStatistics(vocabulary, frequencies, 0, 0), is_fixed=True)

    def add_batch(self, batch: TermStatistics, pruning: PruningConfig) -> FittedVocabulary:
        if self.is_pruned:
            raise ValueError(
                "fit has discarded the terms outside min_df, max_df and max_features, so their "
                "counts cannot be updated. Use partial_fit from the first batch on."
            )
        if not self.is_fixed:
            return FittedVocabulary(*batch.append_to(self.parts), pruning=pruning)
        old, new = self.columns, batch.reindex(self.columns.vocabulary)
        totals = map(operator.add, old[1:], new[1:], strict=True)
        return FittedVocabulary(TermStatistics(old.vocabulary, *totals), is_fixed=True)

    @cached_property
    def _selection(self) -> tuple[TermStatistics, bool]:
        if self.pruning is None:
            return self.parts[0], not (self.is_fixed or self.is_pruned)
        statistics = TermStatistics.merge(self.parts)
        if not len(statistics.vocabulary):
            raise ValueError("The batches so far have an empty vocabulary. Add texts with words.")
        terms = self.pruning.select_terms(statistics)
        return statistics.take(terms), len(terms) == len(statistics.vocabulary)

    @cached_property
    def columns(self) -> TermStatistics:
        return self._selection[0]

    @property
    def is_complete(self) -> bool:
        """Whether each term of the fitted documents has a column."""
        return self._selection[1]

    @cached_property
    def mapping(self) -> dict[str, int]:
        terms = self.columns.vocabulary.tolist()
        return dict(zip(terms, range(len(terms)), strict=True))

    @cached_property
    def column_tokens(self) -> Vocabulary:
        """The terms of the columns, and the words of those that are n-grams."""
        terms = self.columns.vocabulary.tolist()
        return Vocabulary([*terms, *" ".join(terms).split(" ")])

    @cached_property
    def idf_cache(self) -> dict[Any, tuple[np.ndarray, float]]:
        return {}

    @cached_property
    def shared_columns(self) -> dict[tuple, np.ndarray]:
        """The column of each term of the `SharedCounts` that `fit` used, by their key."""
        return {}

    def to_fields(self) -> Fields:
        return {
            "statistics": list(self.parts),
            "pruning": self.pruning and self.pruning._asdict(),
            "is_fixed": self.is_fixed,
            "is_pruned": self.is_pruned,
        }

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        parts = [require_type(part, TermStatistics) for part in fields["statistics"]]
        pruning = fields["pruning"] and PruningConfig.from_parameters(**fields["pruning"])
        require(parts)
        flags = {name: fields[name] for name in ("is_fixed", "is_pruned")}
        return cls(*parts, pruning=pruning, **flags)


def _check_document_frequency(name: str, value: Any) -> float:
    if is_integer(value):
        return check_integer(name, value, 1)
    return check_number(f"{name}, as a fraction of the documents,", value, 0, 1)


def _read_vocabulary(terms: Any) -> Vocabulary:
    if isinstance(terms, str) or not isinstance(terms, Iterable):
        raise ValueError(f"vocabulary must be a list of terms or a mapping; got {terms!r}.")
    if isinstance(terms, Mapping):
        by_column = {column: term for term, column in terms.items()}
        if len(by_column) < len(terms):
            raise ValueError(
                "Vocabulary contains repeated indices. Use a unique one for each term."
            )
        if missing := set(range(len(terms))) - by_column.keys():
            raise ValueError(
                f"Vocabulary of size {len(terms)} doesn't contain index {min(missing)}. "
                "Number the terms consecutively from 0."
            )
        terms = [by_column[column] for column in range(len(terms))]
    terms = sorted(terms) if isinstance(terms, set | frozenset) else list(terms)
    if not terms:
        raise ValueError("Got an empty vocabulary. Pass at least one term, or vocabulary=None.")
    if not all(isinstance(term, str) for term in terms):
        raise ValueError("vocabulary must contain only strings. Convert its terms with str().")
    vocabulary = Vocabulary(terms)
    if len(vocabulary) < len(terms):
        repeated = terms[np.flatnonzero(vocabulary.find(terms) != np.arange(len(terms)))[0]]
        raise ValueError(f"Duplicate term in vocabulary: {repeated!r}. List each term once.")
    return vocabulary
