"""Cosine search.

`CosineRanker` returns the exact top 10. The sparse rows search company names by TF-IDF of character
trigrams. The dense rows search 300-dimensional mean vectors of paragraphs; faiss has no embedder,
so both sides embed the queries with the same `MeanEmbedder`.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Self

import faiss
import numpy as np
from sklearn.feature_extraction import text as sklearn_text
from sklearn.frozen import FrozenEstimator
from sparse_dot_topn import sp_matmul_topn

from sktext import CosineRanker, Hits, MeanEmbedder, TfidfVectorizer

from ..datasets import read_lines
from ..harness import Row, compare_latencies, compare_timings
from ._shared import TOP_K, load_lowercase_vectors, make_requests, pad_scores

TRIGRAMS = {"analyzer": "char_wb", "ngram_range": (3, 3)}


class SparseIndex:
    """scikit-learn's float32 TF-IDF, searched with sparse_dot_topn."""

    def fit(self, texts: list[str]) -> Self:
        self.vectorizer = sklearn_text.TfidfVectorizer(dtype=np.float32, **TRIGRAMS)
        self.postings = self.vectorizer.fit_transform(texts).T.tocsr()
        return self

    def search(self, queries: list[str]) -> np.ndarray:
        top = sp_matmul_topn(self.vectorizer.transform(queries), self.postings, TOP_K, sort=True)
        scores = np.zeros((len(queries), TOP_K))
        scores[np.arange(TOP_K) < np.diff(top.indptr)[:, None]] = top.data
        return scores


def assert_equal_scores(hits: Hits, expected: np.ndarray) -> None:
    np.testing.assert_allclose(pad_scores(hits), expected, atol=1e-5)


def measure_searches(
    prefix: str,
    ranker: CosineRanker,
    peer_name: str,
    search_peer: Callable[[list[str]], np.ndarray],
    queries: list[str],
    noun: str,
) -> Iterator[Row]:
    yield compare_timings(
        f"{prefix}: `search`, {len(queries):,} {noun}s in {ranker.n_documents_:,}",
        partial(ranker.search, queries),
        peer_name,
        partial(search_peer, queries),
        check=assert_equal_scores,
    )
    for label, batches in make_requests(queries, noun, 5).items():
        job = f"{prefix}: `search`, {label}"
        yield compare_latencies(
            job, batches, ranker.search, peer_name, search_peer, check=assert_equal_scores
        )


def measure_sparse() -> Iterator[Row]:
    names = read_lines("en-names.txt", 100_000)
    queries = names[::100]
    ranker, peer = CosineRanker(TfidfVectorizer(**TRIGRAMS)), SparseIndex()
    yield compare_timings(
        f"Sparse: `fit`, {len(names):,} names",
        partial(ranker.fit, names),
        "scikit-learn",
        partial(peer.fit, names),
        check=lambda *_: assert_equal_scores(ranker.search(queries), peer.search(queries)),
    )
    yield from measure_searches("Sparse", ranker, "sparse_dot_topn", peer.search, queries, "name")


def measure_dense() -> Iterator[Row]:
    paragraphs = read_lines("en-paragraphs.txt", 100_000)
    questions = read_lines("en-questions.txt", 1000)
    embedder = MeanEmbedder(load_lowercase_vectors(), normalize=True).fit(paragraphs)
    ranker = CosineRanker(FrozenEstimator(embedder)).fit(paragraphs)
    embeddings = embedder.transform(paragraphs)

    def build_index(description: str) -> faiss.Index:
        index = faiss.index_factory(embeddings.shape[1], description, faiss.METRIC_INNER_PRODUCT)
        index.train(embeddings[:: max(len(embeddings) // 10_000, 1)])
        index.add(embeddings)
        return index

    def search_index(index: faiss.Index, queries: list[str]) -> np.ndarray:
        return index.search(embedder.transform(queries), TOP_K)[0]

    search_flat = partial(search_index, build_index("Flat"))
    yield from measure_searches("Dense", ranker, "faiss flat", search_flat, questions, "question")

    index = build_index("IVF256,PQ150x4fsr,RFlat")
    faiss.ParameterSpace().set_index_parameters(index, "nprobe=32,k_factor_rf=8")
    kth_scores = pad_scores(ranker.search(questions))[:, -1:]
    recall = np.mean(search_index(index, questions) >= kth_scores - 1e-5)
    yield compare_timings(
        f"Dense: `search`, {len(questions):,} questions in {len(paragraphs):,}",
        partial(ranker.search, questions),
        "faiss IVF fast-scan",
        partial(search_index, index, questions),
        agreement=f"the peer's recall is {recall:.2f}",
    )


def measure_rows() -> Iterator[Row]:
    yield from measure_sparse()
    yield from measure_dense()
