"""Distances and transport plans. `KeyboardInterrupt` is handled between bounded steps."""

from typing import NamedTuple

import numpy as np

from ..utils.parallel import map_blocks, raise_if_canceled
from . import _solver_kernels as simplex
from ._cost_kernels import add_feature_costs, compute_word_costs, quantize_costs
from ._pair_kernels import solve_pairs
from .distributions import WordDistribution, WordDistributions, pad_to_lanes
from .sinkhorn import solve_sinkhorn

# Pairs within both limits are solved in batches. Larger pairs are solved in steps from Python.
_MAX_BATCHED_CELLS, _MAX_BATCHED_NODES = 2**18, 2000
_CELLS_PER_STEP = 2**23


class CostCache(NamedTuple):
    """The word costs between the points of one query and the vocabulary of some documents.

    The cost of point ``i`` is ``blocks[i // N_LANES, word_rows[word_id], i % N_LANES]``.
    """

    blocks: np.ndarray
    word_rows: np.ndarray


EMPTY_CACHE = CostCache(np.empty((0, 0, 0), np.float32), np.empty(0, np.int32))


class TransportPlan(NamedTuple):
    """Point ``sources[i]`` sends ``masses[i]`` to ``targets[i]``, at the unit cost ``costs[i]``."""

    sources: np.ndarray
    targets: np.ndarray
    masses: np.ndarray
    costs: np.ndarray
    distance: float


class TransportSolver(NamedTuple):
    """Computes optimal transport between word distributions.

    Attributes
    ----------
    is_metric : bool
        Whether the cost is the Euclidean distance between two vectors, or half of its square.
    entropy : float
        The entropic regularization. 0 is exact.
    """

    is_metric: bool
    entropy: float

    def solve_batch(
        self,
        queries: WordDistributions,
        query_rows: np.ndarray,
        documents: WordDistributions,
        document_rows: np.ndarray,
        cutoff: float = np.inf,
        cache: CostCache = EMPTY_CACHE,
    ) -> np.ndarray:
        """Return the distance of each pair of rows. One above `cutoff` may be infinite instead."""
        workspace = (
            np.empty(_MAX_BATCHED_CELLS, np.float32),
            np.empty((simplex.N_FIELDS, _MAX_BATCHED_NODES), np.int64),
            np.empty(_MAX_BATCHED_NODES, np.int32),
            np.empty(queries.embeddings.shape[1]),
        )
        query_rows, document_rows = np.array((query_rows, document_rows), np.int64)
        distances, start = np.empty(len(query_rows)), 0
        options = (self.is_metric, cutoff, tuple(cache), workspace)
        while start < len(distances):
            raise_if_canceled()
            pairs = (queries.arrays, query_rows[start:], documents.arrays, document_rows[start:])
            start += solve_pairs(*pairs, *options, distances[start:])
        for i in np.isnan(distances).nonzero()[0]:
            plan = self._solve_exact(queries[query_rows[i]], documents[document_rows[i]], cutoff)
            distances[i] = plan.distance
        if self.entropy:
            # Regularization never lowers the cost, so bounds on the exact distance remain valid.
            for i in (distances < cutoff).nonzero()[0]:
                plan = self._solve_entropic(queries[query_rows[i]], documents[document_rows[i]])
                distances[i] = max(distances[i], plan.distance)
        return distances

    def compute_paired_distances(
        self,
        queries: WordDistributions,
        query_rows: np.ndarray,
        documents: WordDistributions,
        document_rows: np.ndarray,
        n_jobs: int | None,
        verbose: int,
    ) -> np.ndarray:
        """Run `solve_batch` in blocks on threads."""
        distances = np.empty(len(query_rows))

        def solve_block(start: int, stop: int) -> None:
            distances[start:stop] = self.solve_batch(
                queries, query_rows[start:stop], documents, document_rows[start:stop]
            )

        block_size = self._get_block_size(queries, documents)
        map_blocks(solve_block, len(distances), block_size, n_jobs, verbose, "Distances")
        return distances

    def compute_distance_matrix(
        self,
        queries: WordDistributions,
        documents: WordDistributions,
        n_jobs: int | None,
        verbose: int,
    ) -> np.ndarray:
        """Return all distances. If the arguments are equal, only the upper triangle is solved."""
        distances = np.empty((len(queries), len(documents)))
        is_symmetric = queries.equals(documents)
        # The pairs offsets[i]:offsets[i + 1] are the last columns of row i.
        rows = np.arange(len(queries) + 1)
        offsets = rows * len(documents) - is_symmetric * (rows * (rows - 1) // 2)

        def solve_block(start: int, stop: int) -> None:
            pairs = np.arange(start, stop)
            i = offsets.searchsorted(pairs, "right") - 1
            j = len(documents) - (offsets[i + 1] - pairs)
            distances[i, j] = block = self.solve_batch(queries, i, documents, j)
            if is_symmetric:
                distances[j, i] = block

        block_size = self._get_block_size(queries, documents)
        map_blocks(solve_block, int(offsets[-1]), block_size, n_jobs, verbose, "Distances")
        return distances

    def compute_plan(self, first: WordDistribution, second: WordDistribution) -> TransportPlan:
        """Return the optimal plan between two nonempty distributions."""
        return (self._solve_entropic if self.entropy else self._solve_exact)(first, second)

    def _get_block_size(self, queries: WordDistributions, documents: WordDistributions) -> int:
        overhead = 2**17 if self.entropy else 2**7  # per pair, in cost cells
        return int(_CELLS_PER_STEP / 2 / (queries.mean_size * documents.mean_size + overhead)) + 1

    def _compute_costs(self, first: WordDistribution, second: WordDistribution) -> np.ndarray:
        width = pad_to_lanes(len(second.word_ids))
        costs = np.empty((len(first.word_ids), width), np.float32)
        block_size = _CELLS_PER_STEP // width
        for start in range(0, len(costs), block_size):
            raise_if_canceled()
            rows = slice(start, start + block_size)
            words = (first.embeddings, first.word_ids[rows], second.embeddings, second.word_ids)
            block = costs[rows].ravel()
            compute_word_costs(*words, self.is_metric, width, block)
            add_feature_costs(first.cost_features[rows], second.cost_features, width, block)
        return costs

    def _solve_exact(
        self, first: WordDistribution, second: WordDistribution, cutoff: float = np.inf
    ) -> TransportPlan:
        if len(first.word_ids) > len(second.word_ids):
            plan = self._solve_exact(second, first, cutoff)
            return plan._replace(sources=plan.targets, targets=plan.sources)
        costs = self._compute_costs(first, second)
        unit, (n_rows, width) = quantize_costs(costs.ravel()), costs.shape
        costs = costs.view(np.int32)
        state = np.empty((simplex.N_FIELDS, width + n_rows), np.int64)
        problem = (costs.ravel(), n_rows, width, state)
        simplex.initialize_state(first.masses, second.masses, width, state)
        if self.is_metric:
            simplex.cancel_shared_mass(*problem)
        raise_if_canceled()
        bound = simplex.run_dual_ascent(*problem, np.empty(width, np.int32), cutoff / unit) * unit
        if bound > cutoff:
            empty = np.empty(0)
            return TransportPlan(empty, empty, empty, empty, np.inf)
        row = 0 if simplex.build_initial_basis(*problem) else -1
        while row >= 0:
            raise_if_canceled()
            row = simplex.run_pivots(*problem, row, _CELLS_PER_STEP // width)
        distance = simplex.compute_final_cost(*problem) * unit
        parents, flows = state[simplex.PARENT], state[simplex.FLOW]
        # Smaller flows are the quantization error of the masses.
        nodes = ((parents >= 0) & (flows > width + n_rows)).nonzero()[0]
        cells = np.maximum(nodes, parents[nodes]) - width, np.minimum(nodes, parents[nodes])
        masses = flows[nodes] / 2.0**simplex.MASS_BITS
        return TransportPlan(*cells, masses, costs[cells] * unit, distance)

    def _solve_entropic(self, first: WordDistribution, second: WordDistribution) -> TransportPlan:
        costs = self._compute_costs(first, second)[:, : len(second.word_ids)].astype(np.float64)
        flows = solve_sinkhorn(first.masses, second.masses, costs, self.entropy)
        cells = flows.nonzero()
        distance = float(np.vdot(flows, costs))
        return TransportPlan(cells[0], cells[1], flows[cells], costs[cells], distance)
