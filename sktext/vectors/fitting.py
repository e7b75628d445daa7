"""Resolving an estimator's `vectors` parameter in `fit`."""

from functools import partial
from typing import Any

from ..text.corpus import Corpus
from ..text.statistics import TermStatistics
from ..utils.validation import warn
from .word_vectors import WordVectors

_LOW_COVERAGE = 0.5


def fit_vectors(
    vectors: Any, corpus: Corpus, n_jobs: int | None = None, verbose: int = 0
) -> WordVectors:
    """Return `vectors`, or for None, vectors learned from `corpus`, which caches them."""
    if isinstance(vectors, WordVectors):
        return vectors
    if vectors is not None:
        raise ValueError(
            f"vectors must be a WordVectors, or None to learn them; got {repr(vectors)[:60]}. "
            "Create one with WordVectors.from_file, from_pretrained, from_gensim or from_spacy."
        )
    learn = partial(WordVectors.from_texts, corpus, n_jobs=n_jobs, verbose=verbose)
    return corpus.get_or_compute(("word vectors",), learn)


def check_coverage(
    vectors: WordVectors, texts: Corpus | TermStatistics, warn_if_low: bool = True
) -> float:
    """Return the fraction of tokens that `vectors` contains, for ``coverage_``."""
    counts = TermStatistics.from_words(texts) if isinstance(texts, Corpus) else texts
    known = vectors.lookup(counts.vocabulary, "ignore").known
    coverage = float(counts.occurrences[known].sum() / max(counts.n_tokens, 1))
    if warn_if_low and coverage < _LOW_COVERAGE and counts.n_tokens:
        most_frequent = (counts.occurrences * ~known).argsort()[::-1][: min(5, (~known).sum())]
        warn(
            f"The word vectors know only {coverage:.0%} of the tokens in these texts. They lack "
            f"{counts.vocabulary.tolist(most_frequent)}, for example. Use vectors for the texts' "
            "language, or vectors=None to learn them from the texts."
        )
    return coverage
