"""Approximate dense search.

Both sides search the same precomputed 300-dimensional mean vectors of paragraphs, for other
paragraphs. The peer is faiss called directly: an inverted file with 4-bit fast-scan codes and exact
refinement. Each side has its fastest setting that reaches a recall of 0.95 on these queries.
"""

import time
from collections.abc import Iterator
from functools import partial

import faiss
import numpy as np

from sktext import CosineRanker, MeanEmbedder
from sktext.index.approximate import build_faiss_index

from ..datasets import read_lines
from ..harness import Row, compare_latencies, compare_timings
from ._shared import TOP_K, load_lowercase_vectors, pad_scores

RECALL = 0.95


def measure_rows() -> Iterator[Row]:
    paragraphs = read_lines("en-paragraphs.txt", 101_000)
    vectors = MeanEmbedder(load_lowercase_vectors(), normalize=True).fit_transform(paragraphs)
    vectors = vectors[vectors.any(axis=1)]
    is_query = np.arange(len(vectors)) % 101 == 0
    documents, queries = vectors[~is_query], vectors[is_query]
    kth_scores = pad_scores(CosineRanker("precomputed").fit(documents).search(queries))[:, -1:]

    def compute_recall(scores: np.ndarray) -> float:
        return float(np.mean(scores >= kth_scores - 1e-5))

    for target_recall in (RECALL, 0.955, 0.96, 0.97):
        ranker = CosineRanker("precomputed", algorithm="approximate", recall=target_recall)
        recall = compute_recall(pad_scores(ranker.fit(documents).search(queries)))
        if recall >= RECALL:
            break
    base_index = build_faiss_index(faiss, documents)
    index = faiss.IndexRefineFlat(base_index, faiss.swig_ptr(documents))
    settings = []
    for k_factor in (3, 6, 12):
        for n_probes in np.unique(np.geomspace(16, 128, 16).astype(int)):
            setting = f"nprobe={n_probes},k_factor_rf={k_factor}"
            faiss.ParameterSpace().set_index_parameters(index, setting)
            start = time.process_time()
            if compute_recall(1 - index.search(queries, TOP_K)[0] / 2) >= RECALL:
                settings.append((time.process_time() - start, setting))
                break
    faiss.ParameterSpace().set_index_parameters(index, min(settings)[1])
    peer_recall = compute_recall(1 - index.search(queries, TOP_K)[0] / 2)
    agreement = f"recall {recall:.3f} at `recall={target_recall}`; the peer's is {peer_recall:.3f}"
    search_peer = partial(index.search, k=TOP_K)
    yield compare_timings(
        f"`search`, {len(queries):,} vectors in {len(documents):,}",
        partial(ranker.search, queries),
        "faiss",
        partial(search_peer, queries),
        agreement=agreement,
    )
    yield compare_latencies(
        "`search`, 1 vector",
        list(queries[:200, None]),
        ranker.search,
        "faiss",
        search_peer,
        agreement=agreement,
    )
