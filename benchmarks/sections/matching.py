"""Joins and duplicates.

Both sides of the join start from raw names, use character trigrams and run once. For deduplication,
1% of the passages are copies with one word replaced, and recall counts the copies whose Jaccard
similarity is at least 0.8. rensa uses 128 permutations in 16 bands, and filters by its estimate.
"""

from collections.abc import Iterator

import numpy as np
import rensa
from scipy.sparse import csr_matrix
from sklearn.feature_extraction import text as sklearn_text
from sparse_dot_topn import sp_matmul_topn

from sktext import CosineRanker, Deduplicator, Hits, TfidfVectorizer

from ..datasets import read_lines
from ..harness import Comparison, Metric, Row, compare_timings, measure_call

THRESHOLD = 0.8
TRIGRAMS = {"analyzer": "char", "ngram_range": (3, 3)}


def measure_join() -> Row:
    names = read_lines("en-names.txt", 100_000)

    def join_names(names: list[str]) -> Hits:
        ranker = CosineRanker(TfidfVectorizer(**TRIGRAMS)).fit(names)
        return ranker.search(names, k=None, min_score=THRESHOLD)

    def multiply_vectors(top_n: int) -> csr_matrix:
        vectors = sklearn_text.TfidfVectorizer(**TRIGRAMS).fit_transform(names)
        return sp_matmul_topn(vectors, vectors.T.tocsr(), top_n, threshold=THRESHOLD)

    join_names(names[:100])  # compiles the kernels
    measurement, hits = measure_call(lambda: join_names(names))
    peer_measurement, expected = measure_call(lambda: multiply_vectors(hits.k + 1))
    actual = csr_matrix((hits.scores, hits.indices, hits.offsets), expected.shape)
    assert abs(actual - expected).max() < 1e-9
    job = f"Self-join of {len(names):,} names at cosine {THRESHOLD}"
    return Comparison(job, measurement, "sparse_dot_topn", peer_measurement, "equal")


def plant_edits(passages: list[str]) -> set[tuple[int, int]]:
    """Overwrite the last 1% with edited copies of the first, and return the duplicate pairs."""
    rng, pairs = np.random.default_rng(0), set()
    for i in range(len(passages) // 100):
        words = passages[i].lower().split()
        original, words[rng.integers(len(words))] = set(words), f"edit{i}"
        passages[-1 - i] = " ".join(words)
        if len(original & set(words)) / len(original | set(words)) >= THRESHOLD:
            pairs.add((i, len(passages) - 1 - i))
    return pairs


def find_pairs(passages: list[str]) -> set[tuple[int, int]]:
    return set(map(tuple, Deduplicator(threshold=THRESHOLD).fit(passages).pairs_.tolist()))


def find_pairs_with_rensa(passages: list[str]) -> set[tuple[int, int]]:
    tokens = (passage.lower().split() for passage in passages)
    sketches = rensa.RMinHash.from_token_sets(tokens, num_perm=128, seed=0)
    index = rensa.RMinHashLSH(THRESHOLD, 128, 16)
    index.insert_many(sketches)
    return {
        (i, j)
        for i, candidates in enumerate(index.query_all(sketches))
        for j in candidates
        if i < j and sketches[i].jaccard(sketches[j]) >= THRESHOLD
    }


def measure_deduplication() -> Iterator[Row]:
    planted = plant_edits(passages := read_lines("en-passages-2m.txt", 100_000))
    recalls = []
    comparison = compare_timings(
        f"Deduplicate {len(passages):,} passages",
        lambda: find_pairs(passages),
        "rensa",
        lambda: find_pairs_with_rensa(passages),
        check=lambda *results: recalls.extend(len(planted & r) / len(planted) for r in results),
        agreement="recall below",
    )
    yield comparison
    yield Metric(
        f"Recall of {len(planted):,} planted pairs; rensa", "{:.4f}; {:.4f}".format(*recalls)
    )

    planted = plant_edits(passages := read_lines("en-passages-2m.txt", 1_000_000))
    runs = [measure_call(lambda: find_pairs(passages)) for _ in range(2)]
    measurement, pairs = min(runs, key=lambda run: run[0].seconds)
    yield Metric(
        f"Deduplicate {len(passages):,} passages",
        f"{measurement.seconds / comparison.measurement.seconds:.1f} times as long, "
        f"{measurement.megabytes:,.0f} MB, recall {len(planted & pairs) / len(planted):.4f}",
    )


def measure_templated_rows() -> Row:
    template = "Your order {} has been shipped and will arrive within three to five working days"
    rows = list(map(template.format, range(200_000)))
    measurement, labels = measure_call(lambda: Deduplicator().fit_predict(rows))
    assert not labels.any()
    value = f"{measurement.seconds:.1f} s, {measurement.megabytes:,.0f} MB"
    return Metric(f"Cluster {len(rows):,} templated rows", value)


def measure_rows() -> Iterator[Row]:
    yield measure_join()
    yield from measure_deduplication()
    yield measure_templated_rows()
