"""Word weights, for a weighted mean of vectors or as transport mass."""

import os
from typing import Any, Self

import numpy as np

from ..text.corpus import Corpus
from ..text.normalization import Normalizer
from ..text.statistics import TermStatistics
from ..text.vocabulary import Vocabulary
from ..utils.immutable import Immutable
from ..utils.records import Fields, require_array, require_type
from ..utils.validation import check_number, is_auto
from ..weighting import compute_idf, compute_sif_weights
from .word_values import read_word_values

WEIGHTINGS = ("count", "tfidf", "sif")


class WordWeights(Immutable):
    """The weight of one occurrence of each word. Call it with ``corpus.words.vocabulary``.

    `values` has a float64 for each word in `vocabulary`, and all other words weigh `default`.
    `a` is the smoothing constant of SIF or uSIF weights.
    """

    vocabulary: Vocabulary
    values: np.ndarray
    default: float
    a: float | None

    def __init__(
        self, vocabulary: Vocabulary, values: np.ndarray, default: float, a: float | None = None
    ) -> None:
        self._set(vocabulary=vocabulary, values=values, default=float(default), a=a)

    def __call__(self, words: Vocabulary | list[str], dtype: Any = np.float64) -> np.ndarray:
        """Return a new array. The cost is independent of the size of `vocabulary`."""
        if not len(self.values):
            (weights := np.empty(len(words), dtype)).fill(self.default)  # faster than `np.full`
            return weights
        ids = self.vocabulary.find(words)
        return np.where(ids >= 0, self.values[ids], self.default).astype(dtype, copy=False)

    def __repr__(self) -> str:
        return f"<WordWeights of {len(self.values):,} words>"

    def to_record(self) -> Fields:
        return {name: getattr(self, name) for name in ("vocabulary", "values", "default", "a")}

    @classmethod
    def from_record(cls, fields: Fields) -> Self:
        require_array(fields["values"], "f8", len(require_type(fields["vocabulary"], Vocabulary)))
        return cls(**fields)


def fit_weights(
    weighting: Any, corpus: Corpus, *, a: Any = "auto", frequencies: Any = None
) -> WordWeights:
    """Return the weights that an estimator's `weighting` parameter defines on `corpus`."""
    counts, normalizer = TermStatistics.from_words(corpus), corpus.analyzer.config.normalizer
    return compute_weights(weighting, counts, normalizer, a, frequencies)


def compute_weights(
    weighting: Any,
    counts: TermStatistics,
    normalizer: Normalizer,
    a: Any = "auto",
    frequencies: Any = None,
) -> WordWeights:
    """Return weights of 1, smooth idfs, ``a / (a + p(w))``, or the values of a mapping."""
    check_weighting(weighting)
    if hasattr(weighting, "items"):
        return WordWeights(*read_word_values("weighting", weighting, normalizer, is_count=False), 1)
    if weighting == "tfidf":
        idf = compute_idf(np.append(counts.documents, 0), counts.n_documents)
        return WordWeights(counts.vocabulary, idf[:-1], idf[-1])
    if weighting == "sif":
        if is_auto(a):
            a = 1e-2 if frequencies is None else 1e-3
        a = check_number('a, unless it is "auto",', a, above=True)
        vocabulary, probabilities = compute_probabilities(counts, normalizer, frequencies)
        return WordWeights(vocabulary, compute_sif_weights(probabilities, a), 1, a)
    return WordWeights(Vocabulary(), np.empty(0), 1)


def check_weighting(weighting: Any) -> None:
    is_option = isinstance(weighting, str | None) and weighting in (None, *WEIGHTINGS)
    if not is_option and not hasattr(weighting, "items"):
        raise ValueError(
            f"weighting must be one of {', '.join(map(repr, WEIGHTINGS))}, or a mapping from "
            f"words to weights; got {repr(weighting)[:60]}."
        )


def compute_probabilities(
    counts: TermStatistics, normalizer: Normalizer, frequencies: Any
) -> tuple[Vocabulary, np.ndarray]:
    """Return the words and their ``p(w)``, from `frequencies` or, if that is None, `counts`."""
    if frequencies is None:
        return counts.vocabulary, counts.occurrences / max(counts.n_tokens, 1)
    if not isinstance(frequencies, str | os.PathLike) and not hasattr(frequencies, "items"):
        raise ValueError(
            "frequencies must be a mapping from words to counts, the path of a file of them, or "
            f"None; got {repr(frequencies)[:60]}."
        )
    vocabulary, values = read_word_values("frequencies", frequencies, normalizer, is_count=True)
    if not values.any():
        raise ValueError("Every count in frequencies is 0. Pass the words' counts in a corpus.")
    return vocabulary, values / values.sum()
