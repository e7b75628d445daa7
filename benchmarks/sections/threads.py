"""Two threads.

Wall-clock time with `n_jobs=2`, against the same call with `n_jobs=1`. The inputs are 200,000
English passages and 35,000 Chinese reviews, repeated six times.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.testing import assert_array_equal

from sktext import BM25Ranker, Corpus, MeanEmbedder, TfidfVectorizer, WordVectors

from ..datasets import read_lines
from ..harness import Row, compare_timings, scale_size
from ._shared import read_passages

type Job = tuple[Callable[[int], Any], Callable[[Any], list]]


def make_jobs(texts: list[str], queries: list[str]) -> dict[str, Job]:
    """Return each job's function of `n_jobs`, and a function that lists its result's arrays."""
    vectorizer, ranker = TfidfVectorizer().fit(texts), BM25Ranker().fit(texts)
    words = vectorizer.get_feature_names_out().tolist()
    matrix = np.random.default_rng(0).standard_normal((len(words), 128), np.float32)
    embedder = MeanEmbedder(WordVectors(words, matrix)).fit(texts[:1000])

    def list_matrix(matrix: Any) -> list:
        return [matrix.indptr, matrix.indices, matrix.data]

    def list_hits(hits: Any) -> list:
        return [hits.offsets, hits.indices, hits.scores]

    return {
        "Corpus": (
            lambda n: Corpus(texts, n_jobs=n),
            lambda corpus: [corpus.words.ids, corpus.words.offsets, corpus.words.vocabulary.text],
        ),
        "TF-IDF fit_transform": (
            lambda n: TfidfVectorizer(n_jobs=n).fit_transform(texts),
            list_matrix,
        ),
        "TF-IDF transform": (
            lambda n: vectorizer.set_params(n_jobs=n).transform(texts),
            list_matrix,
        ),
        "MeanEmbedder transform": (
            lambda n: embedder.set_params(n_jobs=n).transform(texts),
            lambda vectors: [vectors],
        ),
        "BM25 fit": (
            lambda n: BM25Ranker(n_jobs=n).fit(texts),
            lambda fitted: list_hits(fitted.search(queries[:500])),
        ),
        "BM25 search": (lambda n: ranker.set_params(n_jobs=n).search(queries), list_hits),
    }


def read_inputs() -> Iterator[tuple[str, list[str], list[str]]]:
    yield "English", read_passages(), read_lines("en-questions.txt")
    reviews = read_lines("zh-reviews.txt")
    yield "Chinese", 6 * reviews, [review[:16] for review in reviews[: scale_size(3000)]]


def check_arrays(list_arrays: Callable[[Any], list], *results: Any) -> None:
    for actual, expected in zip(*map(list_arrays, results), strict=True):
        assert_array_equal(actual, expected)


def measure_rows() -> Iterator[Row]:
    for language, texts, queries in read_inputs():
        for name, (run_job, list_arrays) in make_jobs(texts, queries).items():
            yield compare_timings(
                f"{name}, {language}",
                partial(run_job, 2),
                "one thread",
                partial(run_job, 1),
                check=partial(check_arrays, list_arrays),
                clock=time.perf_counter,
                seconds_per_side=4,  # wall-clock times vary more than CPU times
            )
