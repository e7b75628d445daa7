"""Passes over rows of term ids, stored as flat ``ids`` and row ``offsets``."""

from numpy import ndarray

from ..utils.jit import as_unsigned, kernel

# The low bits of a packed matrix entry contain its count.
COUNT_BITS = 31


@kernel
def remap_ids(
    ids: ndarray, offsets: ndarray, mapping: ndarray, new_ids: ndarray, new_offsets: ndarray
) -> int:
    """Replace each id by its mapping, drop those that map to -1, and return the new size."""
    size = new_offsets[0] = 0
    for row in range(offsets.size - 1):
        for i in range(offsets[row], offsets[row + 1]):
            new_id = mapping[as_unsigned(ids[as_unsigned(i)])]
            new_ids[as_unsigned(size)] = new_id
            size += new_id >= 0
        new_offsets[row + 1] = size
    return size


@kernel
def take_rows(
    ids: ndarray, offsets: ndarray, rows: ndarray, ranks: ndarray, new_ids: ndarray, used: ndarray
) -> int:
    """Copy `rows`, renumbering their terms by first appearance. `ranks` starts as zeros."""
    size = n_used = 0
    for row in rows:
        for i in range(offsets[row], offsets[row + 1]):
            old_id = as_unsigned(ids[as_unsigned(i)])
            if ranks[old_id] == 0:
                used[n_used] = old_id
                n_used += 1
                ranks[old_id] = n_used
            new_ids[as_unsigned(size)] = ranks[old_id] - 1
            size += 1
    return n_used


@kernel
def count_terms(
    ids: ndarray,
    offsets: ndarray,
    counters: ndarray,
    terms: ndarray,
    counts: ndarray,
    new_offsets: ndarray,
) -> int:
    """List each row's distinct terms with their counts. `counters` is zeros before and after."""
    size = new_offsets[0] = 0
    for row in range(offsets.size - 1):
        row_start = size
        for i in range(offsets[row], offsets[row + 1]):
            term = terms[as_unsigned(size)] = ids[as_unsigned(i)]
            size += counters[as_unsigned(term)] == 0
            counters[as_unsigned(term)] += 1
        for i in range(row_start, size):
            counts[as_unsigned(i)] = counters[as_unsigned(terms[as_unsigned(i)])]
            counters[as_unsigned(terms[as_unsigned(i)])] = 0
        new_offsets[row + 1] = size
    return size


@kernel
def add_frequencies(terms: ndarray, counts: ndarray, frequencies: ndarray) -> None:
    """Add to each term's document frequency and total count."""
    for i in range(terms.size):
        frequencies[as_unsigned(terms[i]), 0] += 1
        frequencies[as_unsigned(terms[i]), 1] += counts[i]


@kernel
def pack_entries(
    rows: tuple, columns: ndarray, row_shift: int, entries: ndarray, row_lengths: ndarray
) -> int:
    """Pack the row, column and count of each term that has a column into a sortable integer."""
    terms, counts, offsets = rows
    size = 0
    for row in range(offsets.size - 1):
        row_start = size
        for i in range(offsets[row], offsets[row + 1]):
            column, count = columns[as_unsigned(terms[as_unsigned(i)])], counts[as_unsigned(i)]
            entries[as_unsigned(size)] = row << row_shift | column << COUNT_BITS | count
            size += column >= 0
        row_lengths[row] = size - row_start
    return size
