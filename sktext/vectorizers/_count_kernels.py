"""Passes over selected `rows` of a count matrix, which is (offsets, terms, counts)."""

from numpy import ndarray

from ..utils.jit import as_unsigned, kernel


@kernel
def add_row_frequencies(matrix: tuple, rows: ndarray, frequencies: ndarray) -> None:
    """Add to each term's document frequency and total count."""
    offsets, terms, counts = matrix
    for row in rows:
        for i in range(as_unsigned(offsets[row]), as_unsigned(offsets[row + 1])):
            frequencies[as_unsigned(terms[i]), 0] += 1
            frequencies[as_unsigned(terms[i]), 1] += counts[i]


@kernel
def select_entries(matrix: tuple, rows: ndarray, columns: ndarray, out: tuple) -> None:
    """Copy the entries whose term has a column. `out` has capacity for all entries of `rows`."""
    (offsets, terms, counts), (new_offsets, indices, values) = matrix, out
    size = new_offsets[0] = 0
    for j in range(rows.size):
        for i in range(as_unsigned(offsets[rows[j]]), as_unsigned(offsets[rows[j] + 1])):
            column = indices[as_unsigned(size)] = columns[as_unsigned(terms[i])]
            values[as_unsigned(size)] = counts[i]
            size += column >= 0
        new_offsets[j + 1] = size
