"""Threshold joins in which identical rows are stored and compared only once."""

import math
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from ..utils.arrays import CSRArrays, compute_offsets, gather_rows
from ..utils.immutable import Immutable
from ..utils.parallel import map_threads
from ..utils.records import Fields, require, require_array, require_indices, require_offsets
from .components import NO_COMPONENTS, Components, check_pair_count
from .cosine import FIRST_HASHED_COLUMN, N_SPARSE_COLUMNS, SparseVectors
from .minhash import MinHashIndex
from .scores import SparseScores

_BLOCK_VALUES = 2**22  # values in temporary arrays at once
_MIN_KEY_WEIGHTS = 2**16


class DuplicateIndex(Immutable):
    """A group is a set of identical rows. Groups are numbered in order of first appearance.

    `vectors` has the unit vector of each group; the Jaccard metric uses only its nonzero columns.
    `groups` has the group of each row. A zero row is a group of its own, and matches nothing.
    """

    vectors: Any
    groups: np.ndarray
    metric: str
    threshold: float

    def __init__(self, vectors: Any, metric: str, threshold: float) -> None:
        """With the Jaccard metric, this overwrites the values of `vectors`."""
        if metric == "jaccard":
            vectors.data.fill(1)  # equal sets become equal rows
        first_rows = _find_first_equal_rows(vectors)
        is_first = first_rows == np.arange(len(first_rows))
        if metric == "jaccard":
            vectors.data = np.ones(vectors.nnz, np.int8)
        groups = (is_first.cumsum() - 1)[first_rows]
        vectors = vectors if is_first.all() else vectors[is_first]
        self._set(vectors=vectors, groups=groups, metric=metric, threshold=threshold)

    def search(
        self, queries: Any, n_jobs: int | None, components: Components, max_pairs: float
    ) -> SparseScores:
        """Return the groups that match each query, in no particular order."""
        if sparse.issparse(queries) != sparse.issparse(self.vectors):
            queries = queries.toarray() if sparse.issparse(queries) else sparse.csr_array(queries)
        if self.metric == "jaccard":
            return self._minhash_index.search(queries, n_jobs, components, max_pairs)
        if not sparse.issparse(queries):
            return self._search_dense(queries, n_jobs, components, max_pairs)
        min_score = self.threshold - 1e-12  # keeps a cosine that equals it before rounding
        return self._sparse_index.join(queries, min_score, None, n_jobs, components, max_pairs)

    def find_group_pairs(self, n_jobs: int | None, max_pairs: int) -> SparseScores:
        """Return the later groups that match each group."""
        if self.metric == "jaccard":  # not cached, because few users search afterward
            index = MinHashIndex(self.vectors, self.threshold, n_jobs)
            return index.find_pairs(n_jobs, NO_COMPONENTS, max_pairs)
        hits = self.search(self.vectors, n_jobs, NO_COMPONENTS, max_pairs)
        return hits.filter_entries(hits.indices > hits.row_indices)

    def find_spanning_pairs(self) -> SparseScores:
        """Return fewer pairs than groups, which have the connected components of all pairs."""
        components = Components(np.arange(self.vectors.shape[0]), merges=True)
        if self.metric == "jaccard":
            return MinHashIndex(self.vectors, self.threshold).find_pairs(1, components)
        return self.search(self.vectors, 1, components, math.inf)

    def count_pairs(self, group_pairs: SparseScores) -> int:
        """Return the number of pairs of rows within groups, and between the `group_pairs`."""
        sizes = np.diff(self.member_offsets)
        n_between = sizes[group_pairs.row_indices] @ sizes[group_pairs.indices]
        return int(sizes @ (sizes - 1) // 2 + n_between)

    def expand_groups(self, hits: SparseScores) -> SparseScores:
        """Replace each group in `hits` by its rows."""
        entries, offsets = gather_rows(self.member_offsets, hits.indices)
        scores = hits.scores.repeat(np.diff(offsets))
        return SparseScores(offsets[hits.offsets], self.members[entries], scores)

    @cached_property
    def members(self) -> np.ndarray:
        """The rows of group ``i`` are at ``member_offsets[i]:member_offsets[i + 1]``."""
        return self.groups.argsort(kind="stable")

    @cached_property
    def member_offsets(self) -> np.ndarray:
        return compute_offsets(np.bincount(self.groups))

    @cached_property
    def _minhash_index(self) -> MinHashIndex:
        return MinHashIndex(self.vectors, self.threshold)

    @cached_property
    def _sparse_index(self) -> SparseVectors:
        return SparseVectors(self.vectors)

    def _search_dense(
        self, queries: np.ndarray, n_jobs: int | None, components: Components, max_pairs: float
    ) -> SparseScores:
        # The tolerance keeps a cosine that equals the threshold before rounding.
        min_score = max(self.threshold - 8 * np.finfo(self.vectors.dtype).eps, 1e-12)
        block_size, sizes = max(_BLOCK_VALUES // len(self.vectors), 128), []

        def search_block(start: int) -> SparseScores:
            scores = queries[start : start + block_size] @ self.vectors.T
            components.select_matches(is_match := scores >= min_score, start)
            sizes.append(int(np.count_nonzero(is_match)))
            check_pair_count(sum(sizes), max_pairs)
            offsets, indices, values = SparseScores.from_dense(scores, is_match)
            return SparseScores(offsets, indices, values.astype(np.float64).clip(max=1))

        starts = range(0, len(queries), block_size)
        return SparseScores.concatenate(list(map_threads(search_block, starts, n_jobs)))

    def to_fields(self) -> Fields:
        vectors = self.vectors
        if sparse.issparse(vectors):
            vectors = {
                "offsets": vectors.indptr.astype(np.int64),
                "columns": vectors.indices,
                "values": vectors.data,
            }
        return {
            "vectors": vectors,
            "groups": self.groups,
            "metric": self.metric,
            "threshold": self.threshold,
        }

    @classmethod
    def from_fields(cls, fields: Fields, n_features: int) -> Self:
        if isinstance(vectors := fields["vectors"], dict):
            values = require_array(vectors["values"], "i1 f8", None)
            columns = require_indices(
                vectors["columns"], "i4 i8", len(values), stop=N_SPARSE_COLUMNS
            )
            require(((columns < n_features) | (columns >= FIRST_HASHED_COLUMN)).all())
            arrays = CSRArrays(require_offsets(vectors["offsets"], len(values)), columns, values)
            vectors = arrays.to_scipy(int(columns.max(initial=0)) + 1)
        else:
            require(require_array(vectors, "f4 f8", None, None).size, fields["metric"] == "cosine")
        groups = require_indices(fields["groups"], "i8", None, stop=vectors.shape[0])
        require(np.bincount(groups, minlength=vectors.shape[0]).all())
        require(fields["metric"] in ("jaccard", "cosine"), 0 < fields["threshold"] <= 1)
        return cls._from_fields(**fields | {"vectors": vectors})


def _find_first_equal_rows(vectors: Any) -> np.ndarray:
    """Return the index of the first row that equals each row. A zero row maps to itself."""
    rows = np.arange(vectors.shape[0])
    block_size = _BLOCK_VALUES * len(rows) // (vectors.size + 1) + 1
    rng = np.random.default_rng(0)
    if sparse.issparse(vectors):
        n_weights = max(_MIN_KEY_WEIGHTS, 1 << len(rows).bit_length())  # few rows share a key
        arrays = vectors.data, vectors.indices & (n_weights - 1), vectors.indptr
        keys = sparse.csr_array(arrays, (len(rows), n_weights)) @ rng.random(n_weights)
    else:  # BLAS would round equal rows differently
        keys = np.einsum("ij,j->i", vectors, rng.random(vectors.shape[1]))
    # Different rows can have equal keys, so each match is verified. The rows that differ from the
    # first row with their key are grouped again, because they may equal each other.
    first_rows, pending = rows.copy(), np.flatnonzero(keys)
    while len(pending):
        _, first_indices, inverse = np.unique(keys[pending], return_index=True, return_inverse=True)
        first_rows[pending] = pending[first_indices[inverse]]
        candidates = pending[first_rows[pending] != pending]
        is_different = np.zeros(len(rows), bool)
        for start in range(0, len(candidates), block_size):
            block = candidates[start : start + block_size]
            is_different[block[(vectors[block] != vectors[first_rows[block]]).nonzero()[0]]] = True
        pending = np.flatnonzero(is_different)
    return first_rows
