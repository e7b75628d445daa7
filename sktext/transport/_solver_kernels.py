"""The network simplex method for a transport problem with integer costs and masses.

`costs` has `n_rows` rows of `width` int32 values, where `width` is the number of columns padded to
a multiple of `N_LANES`. Column ``j`` is node ``j``, and row ``i`` is node ``width + i``. `state`
has a row for each field below and a column for each node. A plan is a forest, in which the edge
from node ``x`` to ``PARENT[x]`` carries ``FLOW[x]``.

The method terminates: arithmetic is exact, and `build_initial_basis` perturbs the masses so that no
basis is degenerate. Each pivot therefore lowers the cost, and no basis repeats.
"""

import numpy as np
from numpy import ndarray

from ..utils.jit import as_unsigned, inline_kernel, kernel
from ._simd_kernels import N_LANES, broadcast, load, minimum, reduce_min, sign_extend, store

MASS, FLOW, PARENT, POTENTIAL, SUBTREE_SIZE, PREORDER_INDEX, PREORDER, SCRATCH = range(8)
N_FIELDS = 8

COST_BITS = 30
MASS_BITS = 45
# A potential is stored shifted left by _INDEX_BITS, minus the column index, so that one minimum
# over ``cost - potential`` yields both the minimum reduced cost and its column.
_INDEX_BITS = 15
_INDEX_MASK = 2**_INDEX_BITS - 1
_PERTURBATION_BITS = _INDEX_BITS + 1
_EXHAUSTED = -(2**62)  # the potential of a node without remaining mass

# These affect only speed.
_N_DUAL_STEPS, _INITIAL_STEP_SIZE, _STEP_SIZE_DECAY = 10, 0.3, 0.7
_PRICING_BLOCK_SIZE = 6


@inline_kernel
def _find_min_reduced_cost(costs: ndarray, row: int, width: int, potentials: ndarray) -> int:
    shift = broadcast(np.int64(_INDEX_BITS))
    best = broadcast(np.int64(2**63 - 1))
    for j in range(0, width, N_LANES):
        shifted_costs = sign_extend(load(costs, row * width + j)) << shift
        best = minimum(best, shifted_costs - load(potentials, j))
    return reduce_min(best)


@kernel
def initialize_state(supply: ndarray, demand: ndarray, width: int, state: ndarray) -> None:
    """Initialize an empty plan. `supply` and `demand` each sum to 1."""
    masses, parents, potentials = state[MASS], state[PARENT], state[POTENTIAL]
    for j in range(width):
        masses[j] = np.int64(demand[j] * 2.0**MASS_BITS) if j < demand.size else 0
        potentials[j] = -j if masses[j] else _EXHAUSTED
    for i in range(supply.size):
        masses[width + i] = np.int64(supply[i] * 2.0**MASS_BITS)
    for node in range(width + supply.size):
        parents[node] = -1


@inline_kernel
def _saturate_edge(row: int, column: int, state: ndarray) -> int:
    """Send the maximum flow. The exhausted node becomes a child of the other, and is returned."""
    masses = state[MASS]
    flow = min(masses[as_unsigned(row)], masses[as_unsigned(column)])
    masses[as_unsigned(row)] -= flow
    masses[as_unsigned(column)] -= flow
    exhausted = row if masses[as_unsigned(column)] else column
    state[FLOW, as_unsigned(exhausted)] = flow
    state[PARENT, as_unsigned(exhausted)] = row + column - exhausted
    state[POTENTIAL, as_unsigned(exhausted)] = _EXHAUSTED
    return exhausted


@kernel
def cancel_shared_mass(costs: ndarray, n_rows: int, width: int, state: ndarray) -> None:
    """Saturate all edges of cost 0. If the costs are a metric, some optimal plan does so."""
    for i in range(n_rows):
        while state[MASS, width + i]:
            key = _find_min_reduced_cost(costs, i, width, state[POTENTIAL])
            if key > _INDEX_MASK:
                break
            _saturate_edge(width + i, key, state)


@kernel
def run_dual_ascent(
    costs: ndarray, n_rows: int, width: int, state: ndarray, keys: ndarray, cutoff: float
) -> float:
    """Return a lower bound on the cost, from subgradient steps on the row potentials ``u``.

    Any ``u`` with ``v[j] = min(costs[i, j] - u[i])`` is dual feasible. ``u[i]`` increases if the
    columns whose minimum is in row ``i`` demand less than its supply. The final ``v`` is stored.
    """
    masses, u, demands = state[MASS], state[SUBTREE_SIZE], state[SCRATCH]
    n_bits = 1
    while n_rows >> n_bits:
        n_bits += 1
    row_mask = (1 << n_bits) - 1  # the bits of a key that store its row; costs are rounded down
    cost_mask = broadcast(np.int32(~row_mask))
    for i in range(n_rows):
        u[i] = 0
    best_bound = step_size = 0.0
    n_steps, max_potential = min(n_rows - 1, _N_DUAL_STEPS), 2 ** (COST_BITS - 1)
    for step in range(n_steps + 1):
        for j in range(0, width, N_LANES):
            store(keys, j, broadcast(np.int32(2**31 - 1)))
        bound = 0.0
        for i in range(n_rows):
            demands[i] = 0
            if masses[width + i]:
                bound += float(masses[width + i]) * u[i]
                shift = broadcast(np.int32(i - u[i]))
                for j in range(0, width, N_LANES):
                    key = (load(costs, i * width + j) & cost_mask) + shift
                    store(keys, j, minimum(load(keys, j), key))
        total_demand = 0
        for j in range(width):
            if keys[j] < 2**31 - 1:
                demands[as_unsigned(keys[j] & row_mask)] += masses[j]
                bound += float(masses[j]) * (keys[j] & ~row_mask)
                total_demand += masses[j]
        best_bound = max(best_bound, bound / 2.0**MASS_BITS)
        if best_bound > cutoff or step == n_steps or total_demand == 0:
            break
        if step:
            step_size *= _STEP_SIZE_DECAY
        else:
            step_size = _INITIAL_STEP_SIZE * bound / total_demand
        for i in range(n_rows):
            supply = masses[width + i]
            delta = np.int64(step_size * (supply - demands[i]) / (supply + demands[i] + 1))
            u[i] = min(max(u[i] + delta, -max_potential), max_potential) & ~row_mask
    for j in range(width):
        if masses[j]:
            state[POTENTIAL, j] = (np.int64(keys[j] & ~row_mask) << _INDEX_BITS) - j
    return best_bound


@kernel
def build_initial_basis(costs: ndarray, n_rows: int, width: int, state: ndarray) -> int:
    """Build a greedy spanning tree of the nodes with remaining mass, and return its size.

    The subtree of ``x`` is ``SUBTREE_SIZE[x]`` nodes of ``PREORDER`` from ``PREORDER_INDEX[x]``.
    """
    masses, parents, potentials = state[MASS], state[PARENT], state[POTENTIAL]
    sizes, indices, preorder = state[SUBTREE_SIZE], state[PREORDER_INDEX], state[PREORDER]
    root = last_column = -1
    excess = n_nodes = 0
    for node in range(width + n_rows):
        sizes[node] = np.int64(masses[node] > 0)
        n_nodes += sizes[node]
        if masses[node] and node < width:
            masses[node] <<= _PERTURBATION_BITS
            excess -= masses[node]
            last_column = node
        elif masses[node]:
            masses[node] = (masses[node] << _PERTURBATION_BITS) + 1
            excess += masses[node]
            root = node
    if root < 0 or last_column < 0:  # only rounding error remains
        return 0
    deficit = max(-(excess >> _PERTURBATION_BITS), 0) << _PERTURBATION_BITS
    masses[root] += deficit
    masses[last_column] += excess + deficit

    exhausted, n_exhausted = state[SCRATCH], 0
    for row in range(width, width + n_rows):
        while masses[row]:
            column = _find_min_reduced_cost(costs, row - width, width, potentials) & _INDEX_MASK
            node = _saturate_edge(row, column, state)
            sizes[as_unsigned(parents[as_unsigned(node)])] += sizes[as_unsigned(node)]
            exhausted[n_exhausted] = node
            n_exhausted += 1

    # A parent is exhausted after its children, so the reverse order visits parents first.
    next_indices = masses
    preorder[0], indices[root], potentials[root], next_indices[root] = root, 0, 0, 1
    for k in range(n_exhausted - 1, -1, -1):
        node = exhausted[k]
        parent = parents[as_unsigned(node)]
        index = next_indices[as_unsigned(parent)]
        next_indices[as_unsigned(parent)] += sizes[as_unsigned(node)]
        next_indices[as_unsigned(node)] = index + 1
        preorder[as_unsigned(index)], indices[as_unsigned(node)] = node, index
        row, column = max(node, parent), min(node, parent)
        key = (np.int64(costs[as_unsigned((row - width) * width + column)]) << _INDEX_BITS) - column
        delta = key if node < width else -key
        potentials[as_unsigned(node)] = potentials[as_unsigned(parent)] + delta
    return n_nodes


@inline_kernel
def _find_bottleneck(start: int, other: int, state: ndarray) -> tuple[int, int, int]:
    """Return the lowest common ancestor, and the node and value of the minimum decreasing flow."""
    parents, flows = state[PARENT], state[FLOW]
    sizes, indices = state[SUBTREE_SIZE], state[PREORDER_INDEX]
    node, target = start, indices[as_unsigned(other)]
    bottleneck, min_flow, is_decreasing = -1, 2**63 - 1, True
    while as_unsigned(target - indices[as_unsigned(node)]) >= as_unsigned(sizes[as_unsigned(node)]):
        is_less = is_decreasing & (flows[as_unsigned(node)] < min_flow)
        bottleneck = node if is_less else bottleneck
        min_flow = flows[as_unsigned(node)] if is_less else min_flow
        node, is_decreasing = parents[as_unsigned(node)], not is_decreasing
    return node, bottleneck, min_flow


@inline_kernel
def _pivot_edge(row: int, column: int, reduced_cost: int, state: ndarray) -> None:
    """Add the entering edge, augment the flow on its cycle, and remove the leaving edge."""
    parents, flows, potentials = state[PARENT], state[FLOW], state[POTENTIAL]
    sizes, indices, preorder = state[SUBTREE_SIZE], state[PREORDER_INDEX], state[PREORDER]
    apex, leaving, flow = _find_bottleneck(row, column, state)
    _, column_leaving, column_flow = _find_bottleneck(column, row, state)
    inside, outside, shift = row, column, -reduced_cost
    if column_flow < flow:
        inside, outside, shift = column, row, reduced_cost
        leaving, flow = column_leaving, column_flow
    n_moved, old_index = sizes[as_unsigned(leaving)], indices[as_unsigned(leaving)]

    node, delta = outside, -flow
    while node != apex:
        flows[as_unsigned(node)] += delta
        sizes[as_unsigned(node)] += n_moved
        node, delta = parents[as_unsigned(node)], -delta

    # Reroot the subtree of `leaving` at `inside`, and attach it to `outside`.
    node, child, child_flow, delta = inside, outside, flow, -flow
    moved, count, gap_start, gap_size = state[SCRATCH], 0, indices[as_unsigned(inside)], 0
    while True:
        start, size = indices[as_unsigned(node)], sizes[as_unsigned(node)]
        for k in range(start, gap_start):
            moved[as_unsigned(count + k - start)] = preorder[as_unsigned(k)]
        for k in range(gap_start + gap_size, start + size):
            moved[as_unsigned(count + k - start - gap_size)] = preorder[as_unsigned(k)]
        count += size - gap_size
        sizes[as_unsigned(node)], gap_start, gap_size = n_moved - gap_size, start, size
        child_flow, flows[as_unsigned(node)] = flows[as_unsigned(node)] + delta, child_flow
        parent, parents[as_unsigned(node)] = parents[as_unsigned(node)], child
        child, node, delta = node, parent, -delta
        if child == leaving:
            break
    while node != apex:
        flows[as_unsigned(node)] += delta
        sizes[as_unsigned(node)] -= n_moved
        node, delta = parents[as_unsigned(node)], -delta

    new_index = indices[as_unsigned(outside)] + 1
    for k in range(old_index - 1, new_index - 1, -1):
        node = preorder[as_unsigned(k)]
        preorder[as_unsigned(k + n_moved)], indices[as_unsigned(node)] = node, k + n_moved
    for k in range(old_index + n_moved, new_index):
        node = preorder[as_unsigned(k)]
        preorder[as_unsigned(k - n_moved)], indices[as_unsigned(node)] = node, k - n_moved
    if new_index > old_index:
        new_index -= n_moved
    for k in range(n_moved):
        node = moved[k]
        preorder[as_unsigned(new_index + k)], indices[as_unsigned(node)] = node, new_index + k
        potentials[as_unsigned(node)] += shift


@kernel
def run_pivots(
    costs: ndarray, n_rows: int, width: int, state: ndarray, first_row: int, max_scanned_rows: int
) -> int:
    """Pivot with block pricing. Return -1 if the plan is optimal, or the row to resume from."""
    potentials, sizes = state[POTENTIAL], state[SUBTREE_SIZE]
    block_size = min(n_rows, _PRICING_BLOCK_SIZE)
    i, n_optimal_rows = first_row, 0
    while n_optimal_rows < n_rows:
        best_key = best_row = 0
        for _ in range(block_size):
            if sizes[as_unsigned(width + i)]:
                key = _find_min_reduced_cost(costs, i, width, potentials)
                key += potentials[as_unsigned(width + i)]
                best_row = i if key < best_key else best_row
                best_key = min(key, best_key)
            i = i + 1 if i + 1 < n_rows else 0
        n_optimal_rows += block_size
        max_scanned_rows -= block_size
        if best_key < 0:
            _pivot_edge(width + best_row, best_key & _INDEX_MASK, best_key & ~_INDEX_MASK, state)
            n_optimal_rows = 0
            if max_scanned_rows <= 0:
                return i
    return -1


@kernel
def compute_final_cost(costs: ndarray, n_rows: int, width: int, state: ndarray) -> float:
    """Remove the perturbation from the flows, and return the cost of the plan.

    The rounding is coarser than the quantization error of the masses, so that ties are exact.
    """
    parents, flows = state[PARENT], state[FLOW]
    total = 0.0
    for node in range(width + n_rows):
        if parents[node] >= 0 and state[SUBTREE_SIZE, node]:
            flows[node] = (flows[node] + 2 ** (_PERTURBATION_BITS - 1)) >> _PERTURBATION_BITS
            row, column = max(node, parents[node]), min(node, parents[node])
            total += float(flows[node]) * costs[as_unsigned((row - width) * width + column)]
    return np.rint(total / 2.0 ** (MASS_BITS - 4)) / 2.0**4
