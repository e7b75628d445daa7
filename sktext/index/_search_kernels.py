"""Exact top-k search by block-max MaxScore on integer upper bounds.

A document's *bound* is the sum of its terms' values times their integer multipliers. It is at
least 1 for a match, and exceeds the scaled exact score by at most the query's `error`. So the k-th
largest bound gives a `threshold` that the bounds of the true top k reach. Only documents that
reach it are scored exactly. `index` is `TermCache.get_index`.
"""

import numpy as np
from numpy import ndarray

from ..utils.jit import as_bytes, as_unsigned, inline_kernel, kernel
from ._constraint_kernels import CONTINUE, REQUIRE_PHRASE, satisfies_constraints
from ._term_cache_kernels import (
    COUNT,
    DENSE_SHIFT,
    RANK_BOUNDS,
    RANKS,
    SHIFT,
    VECTOR_BYTES,
    WINDOW_BOUNDS,
    WINDOW_SHIFT,
    WINDOW_SIZE,
    count_levels,
    count_trailing_zeros,
    find_posting,
    find_sparse,
    get_word,
    match_range,
    open_record,
    score_documents,
)
from ._top_k_kernels import copy_top_k, partition_top_k

# The columns of a query term's row in `table`. Its postings in the window are START to STOP, and
# it and all later terms add at most SUFFIX_BOUND there.
_RECORD, _MULTIPLIER, _START, _STOP, _SUFFIX_BOUND = range(N_COLUMNS := 5)
_MAX_BOUND = 2**30
_TILE_SIZE = 2**11  # sums that stay in the L1 cache while all dense terms are added
# Windows grow, so that the threshold rises early. They start larger if there already is one.
_FIRST_WINDOW_SIZE, _FIRST_PRUNED_WINDOW_SIZE, _WINDOW_GROWTH = 2**11, 2**13, 4
# Costs relative to scanning a sparse posting: probing a sparse and a dense term for a candidate.
_SPARSE_PROBE_COST, _DENSE_PROBE_COST = 4, 2
_DENSE_SCAN_SPEEDUP = 8  # documents of a dense term that cost as much as one sparse posting


@inline_kernel
def _scale_value(value: int, multiplier: int) -> int:
    return (value * multiplier + 0xFFFF) >> 16


@inline_kernel
def _is_dense(arena: ndarray, record: int) -> bool:
    return get_word(arena, record + SHIFT) == DENSE_SHIFT


@inline_kernel
def _seek_posting(arena: ndarray, record: int, document: int) -> int:
    """Return the number of postings before `document`, which is a multiple of 32."""
    shift, directory, values = open_record(arena, record)
    index = get_word(arena, directory + (document >> shift))
    if document & ((1 << shift) - 1):
        stop, key = get_word(arena, directory + (document >> shift) + 1), document % WINDOW_SIZE
        while index < stop and get_word(arena, values + index) >> 16 < key:
            index += 1
    return index


@inline_kernel
def _get_entries(arena: ndarray, table: ndarray, j: int) -> range:
    """Return the indices in `arena` of the postings of the sparse term `j` in the window."""
    values = open_record(arena, table[j, _RECORD])[2]
    return range(as_unsigned(values + table[j, _START]), as_unsigned(values + table[j, _STOP]))


@inline_kernel
def _append_matches(bits: int, first: int, sums: ndarray, candidates: tuple, size: int) -> int:
    """Append the documents at the set `bits` from `first`, with their `sums`."""
    while bits:
        local = as_unsigned(first + count_trailing_zeros(bits))
        candidates[0][as_unsigned(size)], candidates[1][as_unsigned(size)] = local, sums[local]
        size, bits = size + 1, bits & (bits - 1)
    return size


@inline_kernel
def _scan_terms(
    arena: ndarray, table: ndarray, window: tuple, minimum: int, sums: ndarray, candidates: tuple
) -> int:
    """Sum the terms in `table`, and collect the documents that reach the positive `minimum`.

    `sums` is zero before and after. Returns the number of candidates.
    """
    (base, start, stop), (documents, bounds) = window, candidates
    n_postings, has_dense, last, size = 0, False, len(table) - 1, 0
    for j in range(last + 1):
        has_dense |= _is_dense(arena, table[j, _RECORD])
        n_postings += table[j, _STOP] - table[j, _START] if j < last else 0
    is_sequential = has_dense or 16 * n_postings > stop - start
    for j in range(last + is_sequential):
        if not _is_dense(arena, table[j, _RECORD]):
            multiplier = table[j, _MULTIPLIER]
            for i in _get_entries(arena, table, j):
                entry = np.int64(arena[i])
                sums[as_unsigned(entry >> 16)] += _scale_value(entry & 0xFFFF, multiplier)
    if not is_sequential:  # visit the postings again, and add the last term on the way
        for j in range(last, -1, -1):
            multiplier = table[j, _MULTIPLIER] if j == last else 0
            for i in _get_entries(arena, table, j):
                entry = np.int64(arena[i])
                local = as_unsigned(entry >> 16)
                bound, sums[local] = sums[local] + _scale_value(entry & 0xFFFF, multiplier), 0
                documents[as_unsigned(size)], bounds[as_unsigned(size)] = local, bound
                size += bound >= minimum
        return size
    for first in range(start - base, stop - base, _TILE_SIZE):
        tile = sums[first : min(first + _TILE_SIZE, stop - base)]
        for j in range(last + 1):
            if _is_dense(arena, table[j, _RECORD]):
                row = as_bytes(arena)[4 * open_record(arena, table[j, _RECORD])[2] + base + first :]
                factor = np.uint32(table[j, _MULTIPLIER] >> 16)
                for k in range(tile.size):
                    tile[k] += row[k] * factor
        for k in range(first, first + tile.size, 32):
            bits = 0
            for lane in range(0, 32, VECTOR_BYTES // 4):
                bits |= match_range(sums, k + lane, minimum, 2**32 - 1) << lane
            size = _append_matches(bits, k, sums, candidates, size)
        for k in range(tile.size):
            tile[k] = 0
    return size


@inline_kernel
def _add_term(
    arena: ndarray, row: ndarray, base: int, minimum: int, candidates: tuple, size: int
) -> int:
    """Add the term in `row` to the candidates' bounds, and keep those that reach `minimum`."""
    (documents, bounds), multiplier, n_kept = candidates, row[_MULTIPLIER], 0
    layout, arena_bytes = open_record(arena, row[_RECORD]), as_bytes(arena)
    for i in range(size):
        local = np.int64(documents[i])
        if layout[0] == DENSE_SHIFT:
            value = np.int64(arena_bytes[as_unsigned(4 * layout[2] + base + local)])
        else:
            value = find_sparse(arena, layout, base + local)[1]
        bound = bounds[i] + _scale_value(value, multiplier)
        documents[as_unsigned(n_kept)], bounds[as_unsigned(n_kept)] = local, bound
        n_kept += bound >= minimum
    return n_kept


@inline_kernel
def _keep_present(arena: ndarray, record: int, base: int, candidates: tuple, size: int) -> int:
    (documents, bounds), layout, n_kept = candidates, open_record(arena, record), 0
    for i in range(size):
        local = documents[i]
        documents[as_unsigned(n_kept)], bounds[as_unsigned(n_kept)] = local, bounds[i]
        n_kept += find_posting(arena, layout, base + local) >= 0
    return n_kept


@inline_kernel
def _keep_masked(mask: ndarray, base: int, candidates: tuple, size: int) -> int:
    (documents, bounds), n_kept = candidates, 0
    for i in range(size):
        local = documents[i]
        documents[as_unsigned(n_kept)], bounds[as_unsigned(n_kept)] = local, bounds[i]
        n_kept += mask[as_unsigned(base + local)] != 0
    return n_kept


@inline_kernel
def _collect_masked(mask: ndarray, window: tuple, limit: int, sums: ndarray, out: tuple) -> int:
    """Collect the documents in `mask`, or return -1 if there are more than `limit`."""
    (base, start, stop), size = window, 0
    for first in range(start, min(stop, mask.size), VECTOR_BYTES):
        bits = 0
        if first + VECTOR_BYTES <= mask.size:
            bits = match_range(mask, first, 1, 255)
        else:
            for lane in range(mask.size - first):
                bits |= (mask[first + lane] != 0) << lane
        size = _append_matches(bits, first - base, sums, out, size)
        if size > limit:
            return -1
    return size


@inline_kernel
def _plan_window(arena: ndarray, table: ndarray, window: tuple, threshold: int) -> tuple[int, int]:
    """Return how many leading terms to scan, and the cost in postings. The others are probed.

    The others together stay below `threshold`, so they alone make no document a candidate.
    """
    (base, start, stop), suffix_bound = window, 0
    for j in range(len(table) - 1, -1, -1):
        record = table[j, _RECORD]
        table[j, _START], table[j, _STOP] = table[j, _STOP], _seek_posting(arena, record, stop)
        max_value = get_word(arena, record + WINDOW_BOUNDS + (base >> WINDOW_SHIFT))
        suffix_bound += _scale_value(max_value, table[j, _MULTIPLIER])
        table[j, _SUFFIX_BOUND] = suffix_bound
    n_postings, cost = 0, 0
    for j in range(len(table)):
        count, ratio = table[j, _STOP] - table[j, _START], table[j, _SUFFIX_BOUND] / threshold
        # An estimate, if the remaining terms are probed.
        n_candidates = n_postings * (ratio * ratio * ratio)
        scan_cost, probe_cost = count, _SPARSE_PROBE_COST * n_candidates
        if _is_dense(arena, table[j, _RECORD]):
            scan_cost, probe_cost = (
                (stop - start) // _DENSE_SCAN_SPEEDUP,
                _DENSE_PROBE_COST * n_candidates,
            )
        if table[j, _SUFFIX_BOUND] < threshold and scan_cost >= probe_cost:
            return j, cost
        n_postings, cost = n_postings + count, cost + scan_cost
    return len(table), cost


@inline_kernel
def _collect_filtered(
    arena: ndarray, mask: ndarray, required: ndarray, window: tuple, costs: tuple, work: tuple
) -> tuple[int, int]:
    """Collect the documents of a filter that is more selective than the terms.

    Returns their number, or -1 if there is no such filter, and how many of `required` they contain.
    """
    (_, start, stop), (cost, n_terms), (sums, candidates) = window, costs, work
    if required.size and not _is_dense(arena, required[0]):
        first = _seek_posting(arena, required[0], start)
        count = _seek_posting(arena, required[0], stop) - first
        if 2 * count <= cost:
            values = open_record(arena, required[0])[2] + first
            for i in range(count):
                candidates[0][i], candidates[1][i] = get_word(arena, values + i) >> 16, 0
            return count, 1
    if mask.size and VECTOR_BYTES * cost > stop - start:
        return _collect_masked(mask, window, cost // (2 * n_terms), sums, candidates), 0
    return -1, 0


@kernel
def _search_window(
    arena: ndarray,
    table: ndarray,
    filters: tuple | None,
    n_required: int,
    window: tuple,
    threshold: int,
    work: tuple,
) -> int:
    """Collect the documents in the mask and the required terms whose bounds reach `threshold`."""
    (sums, candidates), base = work, window[0]
    n_scanned, cost = _plan_window(arena, table, window, threshold)
    if cost == 0:
        return 0
    size = -1
    if filters is not None:
        mask, required = filters[0], filters[3][:n_required]
        size, n_applied = _collect_filtered(arena, mask, required, window, (cost, len(table)), work)
    if size >= 0:
        n_scanned = 0
    else:
        minimum = threshold - (table[n_scanned, _SUFFIX_BOUND] if n_scanned < len(table) else 0)
        size = _scan_terms(arena, table[:n_scanned], window, minimum, sums, candidates)
    if filters is not None:
        if mask.size:
            size = _keep_masked(mask, base, candidates, size)
        for j in range(n_applied, required.size):
            size = _keep_present(arena, required[j], base, candidates, size)
    for j in range(n_scanned, len(table)):
        if size == 0:
            break
        minimum = threshold - (table[j + 1, _SUFFIX_BOUND] if j + 1 < len(table) else 0)
        size = _add_term(arena, table[j], base, minimum, candidates, size)
    return size


@inline_kernel
def _prepare_terms(index: tuple, query: tuple, k: int, drift: float, table: ndarray) -> tuple:
    """Fill `table`. Return its size, the scale of bounds, their error, and a bound that k reach."""
    (_, model, slots, arena, _), (terms, weights) = index, query
    total_weight, n_terms, error, kth_bound, rank_index = 0.0, 0, 0.0, 0, 0
    for j in range(terms.size):
        total_weight += abs(weights[j]) if terms[j] >= 0 else 0.0
    total_weight = total_weight if total_weight > 0 else 1.0
    for rank in RANKS:
        rank_index += rank < k
    for j in range(terms.size):
        if terms[j] >= 0:
            record, max_bound = slots[terms[j]], weights[j] / total_weight * _MAX_BOUND
            unit = max(max_bound, 0.0) / count_levels(get_word(arena, record + SHIFT))
            multiplier = int(unit + 1) << 16 if _is_dense(arena, record) else int(unit * 2**16) + 1
            table[n_terms, _RECORD], table[n_terms, _MULTIPLIER] = record, multiplier
            table[n_terms, _STOP] = 0
            n_terms += 1
            # The value and the multiplier are rounded up, and a negative weight is raised to 0.
            error += (multiplier >> 16) + 260 + max(-max_bound, 0.0) * drift
            if rank_index < len(RANKS):
                value = get_word(arena, record + RANK_BOUNDS + rank_index)
                kth_bound = max(kth_bound, _scale_value(value, multiplier))
    return n_terms, _MAX_BOUND / (total_weight * model[2]), error, kth_bound


@inline_kernel
def _list_required(index: tuple, constraints: tuple, records: ndarray) -> int:
    """Write the records of the required terms, rarest first; return the count, or -1 if absent."""
    (_, _, slots, arena, _), (terms, operators), size, is_required = index, constraints, 0, False
    for j in range(terms.size):
        is_required = is_required if operators[j] == CONTINUE else operators[j] == REQUIRE_PHRASE
        if is_required:
            if terms[j] < 0:
                return -1
            record, i = slots[terms[j]], size
            while i and arena[records[i - 1] + COUNT] > arena[record + COUNT]:
                records[i], i = records[i - 1], i - 1
            records[i], size = record, size + 1
    return size


@kernel
def _prune_hits(top: tuple, size: int, k: int, error: float, drift: float) -> tuple[int, int]:
    """Drop the hits that cannot be in the top `k`. Return the new size and their threshold."""
    bounds, documents = top
    threshold, n_kept = int((partition_top_k(bounds, documents, size, k) - error) / drift), k
    for i in range(k, size):
        bound = bounds[as_unsigned(i)]
        bounds[as_unsigned(n_kept)], documents[as_unsigned(n_kept)] = bound, documents[i]
        n_kept += bound >= threshold
    return n_kept, threshold


@inline_kernel
def _get_row(rows: tuple, row: int) -> tuple:
    start, stop = rows[0][row], rows[0][row + 1]
    return rows[1][start:stop], rows[2][start:stop]


@inline_kernel
def _are_cached(slots: ndarray, rows: tuple) -> bool:
    is_cached = True
    for i in range(rows[0][0], rows[0][-1]):
        is_cached &= rows[1][i] < 0 or slots[rows[1][i]] > 0
    return is_cached


@kernel
def search(
    index: tuple, queries: tuple, filters: tuple | None, options: tuple, work: tuple, hits: tuple
) -> bool:
    """Write the top `k` of each query to `hits`, or return False if a term is not cached.

    `filters` has a mask that may be empty, constraints that may have no rows, and work space for
    cursors and for the records of required terms. If it is None, no code for filters is compiled.
    The ratio of two impacts may have changed by a factor of `drift` since they were cached.
    """
    (lists, _, slots, arena, _), (k, drift), (window_work, table, top) = index, options, work
    (candidates, bounds), (scores, documents) = window_work[1], top
    if not _are_cached(slots, queries):
        return False
    if filters is not None:
        mask, constraints, cursors, required = filters
        if not _are_cached(slots, constraints):
            return False
    hits[0][0], end = 0, (len(lists[3]) + 31) & -32
    for row in range(queries[0].size - 1):
        query = _get_row(queries, row)
        n_terms, scale, error, kth_bound = _prepare_terms(index, query, k, drift, table)
        threshold, n_required = max(int((kth_bound - error) / drift), 1), 0
        if filters is not None:
            clauses = constraints[1][:0], constraints[2][:0]
            if constraints[0].size > 1:
                clauses = _get_row(constraints, row)
            n_required = _list_required(index, clauses, required)
            threshold = 1 if mask.size + clauses[0].size else threshold
        size, prune_size = 0, k
        start, first_width = 0, _FIRST_WINDOW_SIZE if threshold == 1 else _FIRST_PRUNED_WINDOW_SIZE
        while start < end and n_terms and n_required >= 0:
            base = start & -WINDOW_SIZE
            stop = min(max(_WINDOW_GROWTH * start, first_width), base + WINDOW_SIZE, end)
            window = base, start, stop
            n_candidates = _search_window(
                arena, table[:n_terms], filters, n_required, window, threshold, window_work
            )
            for i in range(n_candidates):
                document = base + np.int64(candidates[i])
                if bounds[i] < threshold:
                    continue
                if (
                    filters is not None
                    and clauses[0].size
                    and not satisfies_constraints(index, clauses, document, cursors)
                ):
                    continue
                scores[size], documents[size] = bounds[i], document
                size += 1
                if size == prune_size:
                    size, new_threshold = _prune_hits(top, size, k, error, drift)
                    threshold = max(threshold, new_threshold)
                    if size > 3 * k + 32:  # too many ties, which only exact scores can break
                        score_documents(index, query, documents[:size], scores)
                        partition_top_k(scores, documents, size, k)
                        size = k
                        for j in range(k):
                            scores[j] *= scale
                    prune_size = size + size // 2 + 4
            start = stop
        if size > k:
            size, _ = _prune_hits(top, size, k, error, drift)
        score_documents(index, query, documents[:size], scores)
        out = hits[2][hits[0][row] :], hits[1][hits[0][row] :]
        hits[0][row + 1] = hits[0][row] + copy_top_k(scores, documents, size, k, out)
    return True


@kernel
def score_candidates(
    index: tuple, queries: tuple, constraints: tuple, cursors: ndarray, candidates: tuple
) -> None:
    """Write the score of each query's candidates, which is 0 where a constraint is violated."""
    for row in range(queries[0].size - 1):
        documents, scores = _get_row(candidates, row)
        score_documents(index, _get_row(queries, row), documents, scores)
        for i in range(documents.size if constraints[0].size > 1 else 0):
            if not satisfies_constraints(index, _get_row(constraints, row), documents[i], cursors):
                scores[i] = 0
