"""BM25.

Both sides index English passages with their stop words, and return the top 10.
bm25s and bm25q use their Numba backends, and bm25q its quantized mode, which is approximate.
Their queries are split by their own regular expression, which is faster than calling `tokenize`.
"""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import bm25q
import bm25s
import numpy as np

from sktext import BM25Ranker

from ..datasets import read_lines
from ..harness import Row, compare_latencies, compare_timings
from ._shared import (
    build_bm25s_index,
    build_tantivy_index,
    keep_ascii_words,
    make_requests,
    pad_scores,
    read_passages,
    search_bm25s_index,
)

AGREEMENT = "equal on plain words"


def assert_scores_match_bm25s(passages: list[str], questions: list[str]) -> None:
    passages, questions = keep_ascii_words(passages), keep_ascii_words(questions)
    ranker = BM25Ranker().fit(passages)
    expected = search_bm25s_index(build_bm25s_index(bm25s, passages), questions).scores
    actual = pad_scores(ranker.search(questions)) / (ranker.k1 + 1)  # bm25s omits this factor.
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-6)


def measure_rows() -> Iterator[Row]:
    passages, questions = read_passages(), read_lines("en-questions.txt", 1000)
    assert_scores_match_bm25s(passages[::10], questions)
    ranker, job = BM25Ranker(), f"`fit`, {len(passages):,} passages"
    fit = partial(ranker.fit, passages)
    build_index = partial(build_bm25s_index, bm25s, passages)
    yield compare_timings(job, fit, "bm25s", build_index, agreement=AGREEMENT)
    with tempfile.TemporaryDirectory() as directory:
        yield compare_timings(
            job,
            fit,
            "tantivy",
            lambda: build_tantivy_index(passages, Path(tempfile.mkdtemp(dir=directory))),
            check=lambda _, index: np.testing.assert_equal(
                index.searcher().num_docs, ranker.n_documents_
            ),
            agreement="not compared: tantivy quantizes lengths",
        )

    search_exact = partial(search_bm25s_index, build_index())
    quantized_index = build_bm25s_index(bm25q, passages, quantize="adaptive")
    search_quantized = partial(search_bm25s_index, quantized_index)
    for peer_name, search_peer, agreement in (
        ("bm25q, quantized", search_quantized, "not compared: the peer is approximate"),
        ("bm25s", search_exact, AGREEMENT),
    ):
        yield compare_timings(
            f"`search`, {len(questions):,} questions",
            partial(ranker.search, questions),
            peer_name,
            partial(search_peer, questions),
            agreement=agreement,
        )
    for label, batches in make_requests(questions, "question", 20).items():
        yield compare_latencies(
            f"`search`, {label}", batches, ranker.search, "bm25s", search_exact, agreement=AGREEMENT
        )
