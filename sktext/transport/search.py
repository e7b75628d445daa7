"""Exact nearest-neighbor search that prunes documents by lower bounds."""

import numpy as np

from ..index.scores import SparseScores
from ..index.segments import Segment
from ..utils.arrays import compute_offsets, gather_rows, invert_index_map
from ..utils.parallel import count_threads, map_blocks, raise_if_canceled
from ._bound_kernels import compute_rwmd_forward, compute_rwmd_reverse
from ._cost_kernels import compute_word_costs
from ._simd_kernels import N_LANES
from .distributions import WordDistribution, WordDistributions
from .solver import EMPTY_CACHE, CostCache, TransportSolver

# Bounds are summed in float32, so a bound prunes only if it exceeds the cutoff by this tolerance.
_RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE = 1e-5, 1e-7
_MAX_CACHED_COSTS = 2**25  # 128 MB


def convert_to_scores(distances: np.ndarray) -> np.ndarray:
    """Compute ``1 / (1 + distances)`` in place."""
    distances += 1
    return np.reciprocal(distances, out=distances)


class DistributionSegment(Segment[WordDistributions]):
    def search(
        self,
        solver: TransportSolver,
        min_score: float,
        n_jobs: int | None,
        verbose: int,
        queries: WordDistributions,
        k: int,
        row_mask: np.ndarray | None,
    ) -> SparseScores:
        """Return the top `k` rows that score at least `min_score`."""
        searcher = _Searcher(solver, self.block, row_mask)
        max_distance = 1 / min_score - 1 if min_score > 0 else np.inf

        def search_block(start: int, stop: int) -> SparseScores:
            hits = [searcher.find_nearest(queries, i, k, max_distance) for i in range(start, stop)]
            offsets = compute_offsets([len(rows) for rows, _ in hits])
            rows, distances = map(np.concatenate, zip(*hits, strict=True))
            scores = convert_to_scores(distances)
            return SparseScores(offsets, rows, scores).filter_entries(scores >= min_score)

        size = min(
            len(queries) // (8 * count_threads(n_jobs)), 2**18 // (self.block.merge_cost + 1)
        )
        blocks = map_blocks(search_block, len(queries), max(size, 1), n_jobs, verbose, "Searching")
        return SparseScores.concatenate(blocks)


class _Searcher:
    """Searches the documents that `mask` selects. It is thread-safe."""

    def __init__(
        self, solver: TransportSolver, documents: WordDistributions, mask: np.ndarray | None
    ) -> None:
        self._solver, self._documents = solver, documents
        offsets, n_words = documents.offsets, len(documents.embeddings)
        is_nonempty = offsets[1:] > offsets[:-1]
        if mask is None:
            self._rows, self._n_points = is_nonempty.nonzero()[0], len(documents.word_ids)
            self._word_ids = np.arange(n_words, dtype=np.int32)
        else:
            self._rows = (is_nonempty & mask).nonzero()[0]
            points, _ = gather_rows(offsets, self._rows)
            is_used = np.zeros(n_words, bool)
            is_used[documents.word_ids[points]] = True
            self._word_ids, self._n_points = is_used.nonzero()[0].astype(np.int32), len(points)
        self._word_rows = invert_index_map(self._word_ids, n_words)
        self._word_ids.setflags(write=False)

    def find_nearest(
        self, queries: WordDistributions, query_row: int, k: int, max_distance: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows and distances of at most `k` documents, sorted by distance and row.

        Documents that are farther than `max_distance` may be omitted, or have infinite distances.
        """
        top_rows, top_distances = np.empty(0, np.int64), np.empty(0)
        if not len((query := queries[query_row]).word_ids):
            return top_rows, top_distances
        bounds, cache = self._compute_bounds(query)
        # Invariant: the nearest k documents are among the top rows and the candidates.
        candidates, batch_size = np.arange(len(bounds)), k
        while True:
            cutoff = max_distance * (1 + _RELATIVE_TOLERANCE) + _ABSOLUTE_TOLERANCE
            if not len(candidates := candidates[bounds[candidates] <= cutoff]):
                return top_rows, top_distances
            if batch_size < len(candidates):
                candidates = candidates[bounds[candidates].argpartition(batch_size)]
            rows, candidates = self._rows[candidates[:batch_size]], candidates[batch_size:]
            pairs = (queries, np.full(len(rows), query_row), self._documents, rows)
            distances = self._solver.solve_batch(*pairs, cutoff, cache)
            rows, distances = np.append(top_rows, rows), np.append(top_distances, distances)
            order = np.lexsort((rows, distances))[:k]
            top_rows, top_distances = rows[order], distances[order]
            # If candidates remain, there are k top rows.
            max_distance, batch_size = min(max_distance, top_distances[-1]), 3 * batch_size

    def _compute_bounds(self, query: WordDistribution) -> tuple[np.ndarray, CostCache]:
        """Return the relaxed WMD of each document, and the word costs if they fit the cache."""
        documents, rows, word_rows = self._documents, self._rows, self._word_rows
        bounds, min_costs = np.zeros(len(rows)), np.full(self._n_points, np.inf, np.float32)
        starts, n_words = range(0, len(query.word_ids), N_LANES), len(self._word_ids)
        is_cached = len(starts) * n_words * N_LANES <= _MAX_CACHED_COSTS
        blocks = np.empty((len(starts) if is_cached else 1, n_words, N_LANES), np.float32)
        for block_index, start in enumerate(starts):
            raise_if_canceled()
            points, costs = slice(start, start + N_LANES), blocks[is_cached * block_index].ravel()
            word_ids = query.word_ids[points]
            # As in `costs`, padding lanes repeat the last point. Their mass is 0.
            query_block = np.zeros((3, N_LANES), np.float32)
            query_block[0, : len(word_ids)] = query.masses[points]
            if len(query.cost_features):
                query_block[1:] = query.cost_features[points].take(range(N_LANES), 0, mode="clip").T
            words = (documents.embeddings, self._word_ids, query.embeddings, word_ids)
            compute_word_costs(*words, self._solver.is_metric, N_LANES, costs)
            compute_rwmd_forward(
                documents.arrays, rows, costs, word_rows, query_block, bounds, min_costs
            )
        compute_rwmd_reverse(documents.arrays, rows, min_costs, bounds)
        return bounds, CostCache(blocks, word_rows) if is_cached else EMPTY_CACHE
