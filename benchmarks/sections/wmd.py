"""Word Mover's Distance.

The peer calls POT's exact solver for each pair, and prunes a search with both relaxed lower bounds.
The texts are reduced to plain words, and both sides drop unknown words (`oov="ignore"`).
"""

from bisect import insort
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Self

import numpy as np
import ot
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from sktext import WMDSimilarity, WordVectors

from ..datasets import load_pairs, read_lines
from ..harness import Row, compare_latencies, compare_timings, scale_size
from ._shared import TOP_K, keep_ascii_words, load_lowercase_vectors, make_requests

type TextPair = tuple[str, str]

solve_transport = partial(ot.emd2, numItermax=10**8, check_marginals=False, center_dual=False)
# The peer's float32 matrix product yields distances up to 1e-3 between identical vectors.
assert_close = partial(np.testing.assert_allclose, atol=1e-3)


def compute_costs(vectors: np.ndarray, other_vectors: np.ndarray) -> np.ndarray:
    """Return the Euclidean distances between two sets of unit vectors."""
    return np.sqrt(np.maximum(2 - 2 * (vectors @ other_vectors.T), 0))


class POTRanker:
    """WMD with NumPy and POT. A query's costs to the vocabulary are computed once."""

    def __init__(self, vectors: WordVectors) -> None:
        self.word_indices = {word: index for index, word in enumerate(vectors.words)}
        self.unit_vectors = normalize(vectors.matrix)

    def encode_text(self, text: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the vectors and the masses of the distinct known words of `text`."""
        indices = self.word_indices
        counts = Counter([indices[word] for word in text.split() if word in indices])
        return self.unit_vectors[list(counts)], np.fromiter(counts.values(), float) / counts.total()

    def compute_distances(self, pairs: list[TextPair]) -> list[float]:
        distances = []
        for pair in pairs:
            (vectors, masses), (other_vectors, other_masses) = map(self.encode_text, pair)
            costs = compute_costs(vectors, other_vectors)
            distances.append(solve_transport(masses, other_masses, costs) if costs.size else np.inf)
        return distances

    def fit(self, texts: list[str]) -> Self:
        counter = CountVectorizer(analyzer=str.split, dtype=np.float64)
        counts, words = counter.fit_transform(texts), counter.get_feature_names_out()
        indices = np.array([self.word_indices.get(word, -1) for word in words])
        self.masses = normalize(counts[:, indices >= 0], "l1", copy=False)
        self.document_word_vectors = self.unit_vectors[indices[indices >= 0]]
        return self

    def search(self, query: str) -> list[float]:
        """Return the `TOP_K` smallest distances, ascending."""
        query_vectors, query_masses = self.encode_text(query)
        vocabulary_costs = compute_costs(self.document_word_vectors, query_vectors)
        lower_bounds, distances = self.masses @ vocabulary_costs.min(axis=1), [np.inf] * TOP_K
        for document_index in lower_bounds.argsort():
            if lower_bounds[document_index] > distances[-1]:
                break
            span = slice(*self.masses.indptr[document_index : document_index + 2])
            costs = vocabulary_costs[self.masses.indices[span]]
            if costs.size and costs.min(axis=0) @ query_masses <= distances[-1]:
                insort(distances, solve_transport(self.masses.data[span], query_masses, costs))
                distances.pop()
        return distances


def measure_rows() -> Iterator[Row]:
    vectors = load_lowercase_vectors()
    ranker, peer = WMDSimilarity(vectors, oov="ignore"), POTRanker(vectors)
    stories = keep_ascii_words(read_lines("en-news.txt", 10_788))
    questions = keep_ascii_words(read_lines("en-questions.txt")[:3])

    def search_distances(query: str) -> np.ndarray:
        return 1 / ranker.search(query).scores - 1

    def compute_distances(pairs: list[TextPair]) -> np.ndarray:
        return ranker.distance_pairs(*map(list, zip(*pairs, strict=True)))

    yield compare_timings(
        f"`fit`, {len(stories):,} news stories",
        partial(ranker.fit, stories),
        "scikit-learn",
        partial(peer.fit, stories),
        check=lambda *_: assert_close(search_distances(questions[0]), peer.search(questions[0])),
    )
    job = "`search`, one question"
    yield compare_latencies(
        job, questions, search_distances, "POT", peer.search, check=assert_close
    )

    columns = load_pairs("stsb-en", "train")[0][: scale_size(5000)].T
    pairs = list(zip(*map(keep_ascii_words, columns), strict=True))
    requests = {f"{len(pairs):,} sentence pairs": [pairs]} | make_requests(pairs, "sentence pair")
    for label, batches in requests.items():
        job = f"`distance_pairs`, {label}"
        yield compare_latencies(
            job, batches, compute_distances, "POT", peer.compute_distances, check=assert_close
        )
