"""The exact cosine threshold join of sparse vectors, by prefix filtering.

Features are ordered from rarest to most frequent. By the Cauchy-Schwarz inequality, a dot product
is at most the product of the two norms from the first common feature on. Postings are in descending
order of that suffix norm, so a search reads only the start of the lists of a few rare features.
See Anastasiu and Karypis (2014), L2AP: Fast cosine similarity search with prefix L-2 norm bounds.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse

from ..utils.arrays import compute_offsets, invert_index_map
from ..utils.parallel import map_blocks
from . import _join_kernels as kernels
from .components import NO_COMPONENTS, Components, check_pair_count
from .scores import SparseScores

_QUERIES_PER_BLOCK = 2**10
_MATCHES_PER_CALL = 2**16


class JoinIndex:
    """Sparse `vectors` of L2 norm at most 1, without duplicate entries, for any threshold."""

    def __init__(self, vectors: Any) -> None:
        vectors = vectors.tocsr()
        if vectors.nnz >= 2**31:
            raise ValueError(f"A join supports fewer than 2**31 sparse values; got {vectors.nnz}.")
        self.n_documents, n_features = vectors.shape
        frequencies = np.bincount(vectors.indices, minlength=n_features)
        order = frequencies.argsort(kind="stable")
        self._feature_ranks = invert_index_map(order, n_features)
        offsets, features, _, norms = rows = self._sort_features(vectors)
        # The bits of a nonnegative float are ordered as its values are.
        entries = ((features.astype(np.int64) << 32) - norms.view(np.int32)).argsort()
        documents = np.arange(self.n_documents, dtype=np.int32).repeat(np.diff(offsets))
        postings = norms[entries], documents[entries], entries.astype(np.int32)
        self._index = rows, compute_offsets(frequencies[order]), *postings

    def search(
        self,
        queries: Any,
        min_score: float,
        mask: np.ndarray | None = None,
        n_jobs: int | None = 1,
        components: Components = NO_COMPONENTS,
        max_pairs: float = math.inf,
    ) -> SparseScores:
        """Return every nonzero dot product of at least `min_score`, each row in descending order.

        `queries` is a sparse matrix with the indexed columns, and rows of L2 norm at most 1.
        Documents where the boolean `mask` is false are excluded. Scores within 1e-12 of 1 become 1.
        """
        rows, sizes = self._sort_features(queries.tocsr()), []
        forest = components.make_forest(len(self._index[-1]))

        def search_block(start: int, stop: int) -> SparseScores:
            last_visits = (
                np.full(self.n_documents, -1) if mask is None else np.where(mask, -1, stop)
            )
            workspace, parts = (np.zeros(len(self._feature_ranks)), last_visits, forest), []
            capacity = self.n_documents + _MATCHES_PER_CALL
            offsets = np.zeros(stop - start + 1, np.int64)
            _, indices, scores = out = offsets, np.empty(capacity, np.int64), np.empty(capacity)
            while start < stop:
                span = start, stop
                start = kernels.join_rows(rows, span, self._index, float(min_score), workspace, out)
                size = offsets[n_rows := start - span[0]]
                if max_pairs < math.inf:
                    sizes.append(int(size))
                    check_pair_count(sum(sizes), max_pairs)
                part = SparseScores(offsets[: n_rows + 1], indices[:size], scores[:size])
                parts.append(part.select_top_k(max(int(part.row_lengths.max()), 1)))
            return SparseScores.concatenate(parts)

        blocks = map_blocks(search_block, queries.shape[0], _QUERIES_PER_BLOCK, n_jobs)
        return SparseScores.concatenate(blocks)

    def _sort_features(self, vectors: Any) -> tuple[np.ndarray, ...]:
        """Return the offsets, feature ranks, values and suffix norms of rows sorted by rank."""
        if vectors.shape[1] != len(self._feature_ranks):
            raise ValueError(
                f"Expected {len(self._feature_ranks)} columns; got {vectors.shape[1]}."
            )
        arrays = vectors.data.astype(float), self._feature_ranks[vectors.indices], vectors.indptr
        matrix = sparse.csr_array(arrays, shape=vectors.shape)
        matrix.sort_indices()
        offsets, norms = matrix.indptr.astype(np.int64), np.empty(matrix.nnz, np.float32)
        kernels.compute_suffix_norms(offsets, matrix.data, norms)
        return offsets, matrix.indices.astype(np.int32, copy=False), matrix.data, norms
