"""Vectorizers and pooled embedders on Dask collections, by merging partition statistics."""

import copy
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from ..embedders.base import BaseEmbedder
from ..embedders.moments import Moments
from ..text.analyzer import Analyzer, as_analyzer
from ..text.corpus import Corpus, as_corpus
from ..text.rows import as_rows
from ..text.statistics import TermStatistics
from ..text.tokens import TokenSequences
from ..utils.snapshot import updates_atomically
from ..utils.validation import import_extra
from ..vectorizers.base import BaseVectorizer
from ..vectorizers.counter import TermSummary
from ._graphs import compute, get_partitions, make_constant, make_task, merge_tree


def fit[Transformer: BaseVectorizer | BaseEmbedder](estimator: Transformer, X: Any) -> Transformer:
    """Fit a vectorizer or a pooled embedder on a Dask collection, as `fit` would on its texts.

    Only statistics leave the workers. An embedder that learns components or scales reads the
    texts twice, so persist a collection that is expensive to compute.

    Parameters
    ----------
    estimator : vectorizer, or MeanEmbedder, SIFEmbedder, USIFEmbedder or PowerMeanEmbedder
        An embedder requires its `vectors`.
    X : Dask bag or Series of texts

    Returns
    -------
    estimator
        The fitted `estimator`, which no longer requires the cluster.
    """
    if not isinstance(estimator, BaseVectorizer | BaseEmbedder):
        raise ValueError(
            f"Only vectorizers and pooled embedders are fitted by partition; got "
            f"{repr(estimator)[:60]}. For BM25, use ShardedBM25Ranker. Fit others on a sample, "
            "and then call sktext.distributed.transform."
        )
    partitions, new = get_partitions(X), clone(estimator)
    if isinstance(new, BaseVectorizer):
        _fit_vectorizer(new, partitions)
    else:
        _fit_embedder(new, partitions)
    return _replace_fitted_state(estimator, new)


@updates_atomically
def _replace_fitted_state(estimator: Any, source: Any) -> Any:
    kept = {name: value for name, value in vars(estimator).items() if name == "_update_lock"}
    estimator.__dict__ = vars(source) | estimator.get_params(deep=False) | kept
    return estimator


def transform(estimator: Any, X: Any) -> Any:
    """Transform a Dask collection of texts lazily, partition by partition.

    Parameters
    ----------
    estimator : fitted transformer of texts
        Also a Pipeline or a ranker. The result does not change if it is fitted again later.
    X : Dask bag or Series of texts

    Returns
    -------
    dask.array.Array
        A sparse or dense block of rows for each partition. The row counts are unknown
        until they are computed.
    """
    partitions, array = get_partitions(X), import_extra("dask.array", "dask")
    empty = _transform_rows(estimator, _get_sample_row(estimator, partitions))[:0]
    shared, shape = (
        (make_constant(copy.deepcopy(estimator)), make_constant(empty)),
        (np.nan, empty.shape[1]),
    )
    blocks = [
        array.from_delayed(
            make_task(_transform_partition, *shared, partition), shape, meta=empty[:, :0]
        )
        for partition in partitions
    ]
    return array.concatenate(blocks)


def _get_sample_row(estimator: Any, partitions: list) -> list:
    """Return a row for inferring the output width and type. Only a file name must come from X."""
    parameters = estimator.get_params().items()
    if any(key.split("__")[-1] == "input" and value == "filename" for key, value in parameters):
        for partition in partitions:
            if first := compute([make_task(_get_first_row, partition)])[0]:
                return first
    return [""]


def _get_first_row(texts: Any) -> list:
    return list(islice(as_rows(texts), 1))


def _transform_partition(estimator: Any, empty: Any, texts: Any) -> Any:
    """Return `empty` for a partition without rows, which scikit-learn's transformers reject."""
    texts = texts if hasattr(texts, "__len__") else list(texts)
    return _transform_rows(estimator, texts) if len(texts) else empty


def _transform_rows(estimator: Any, texts: Any) -> Any:
    rows = estimator.transform(texts)
    return rows if sparse.issparse(rows) else np.asarray(rows)


def _fit_vectorizer(vectorizer: BaseVectorizer, partitions: list) -> None:
    state = vectorizer._prepare_fit(None)
    shared = make_constant(vectorizer), make_constant(state)
    summaries = [make_task(BaseVectorizer._summarize, *shared, rows) for rows in partitions]
    (summary,) = compute([merge_tree(TermSummary.merge, summaries)])
    if not state.vocabulary.is_fixed and not len(summary.statistics.vocabulary):
        raise ValueError(
            "Cannot fit on an empty vocabulary: no text in X has a term. Check that X is the text "
            "column, and stop_words and ngram_range."
        )
    vectorizer._finish_fit(state, summary)


def _fit_embedder(embedder: BaseEmbedder, partitions: list) -> None:
    tables = embedder.vectors if isinstance(embedder.vectors, list | tuple) else [embedder.vectors]
    if any(table is None for table in tables):
        raise ValueError(
            "Word vectors cannot be learned by partition. Pass vectors, such as those learned "
            "from a sample: MeanEmbedder().fit(sample).vectors_."
        )
    embedder._check_parameters()
    analyzer = as_analyzer(embedder.analyzer)
    shared = make_constant(analyzer)
    tasks = [
        make_task(_count_words, shared, partition, embedder.n_jobs) for partition in partitions
    ]
    (counts,) = compute([merge_tree(TermStatistics.merge, tasks)])
    # Given its vectors, an embedder can start from any corpus, such as one text of all words.
    size = len(counts.vocabulary)
    words = TokenSequences(np.arange(size, dtype=np.int32), np.array([0, size]), counts.vocabulary)
    embedder._start_fit(Corpus.from_words(words, analyzer))
    embedder._add_counts(counts)
    moments = None
    if embedder._uses_moments:
        shared = make_constant(copy.copy(embedder))
        tasks = [make_task(_compute_moments, shared, partition) for partition in partitions]
        moments, n_texts = compute([merge_tree(_merge_moments, tasks)])[0]
        if n_texts != counts.n_texts:
            raise ValueError(
                f"X yielded {counts.n_texts:,} texts, and {n_texts:,} when read again. Its source "
                "must not change, and a persisted partition must be a list, not a generator."
            )
    embedder._set_moments(moments)


def _count_words(analyzer: Analyzer, texts: Any, n_jobs: int | None) -> TermStatistics:
    return TermStatistics.from_words(as_corpus(texts, analyzer, n_jobs))


def _compute_moments(embedder: BaseEmbedder, texts: Any) -> tuple[Moments, int]:
    corpus = as_corpus(texts, embedder.analyzer_, embedder.n_jobs)
    return embedder._compute_moments(corpus), len(corpus)


def _merge_moments(partitions: Sequence[tuple[Moments, int]]) -> tuple[Moments, int]:
    return Moments.merge([moments for moments, _ in partitions]), sum(
        size for _, size in partitions
    )
