"""Scaling the columns and rows of a CSR matrix."""

from numpy import ndarray

from ..utils.jit import as_unsigned, kernel


@kernel
def scale_rows(
    values: ndarray, columns: ndarray, offsets: ndarray, idf: ndarray, unseen_idf: float, norm: int
) -> None:
    """Multiply by `idf` unless it is empty, then apply the L1 or L2 `norm` unless it is 0."""
    for row in range(offsets.size - 1):
        total = 0.0
        for i in range(offsets[row], offsets[row + 1]):
            if idf.size:
                column = columns[as_unsigned(i)]
                values[as_unsigned(i)] *= (
                    idf[as_unsigned(column)] if column < idf.size else unseen_idf
                )
            value = values[as_unsigned(i)]
            total += abs(value) if norm == 1 else value * value
        if norm and total > 0:
            divisor = total if norm == 1 else total**0.5
            for i in range(offsets[row], offsets[row + 1]):
                values[as_unsigned(i)] /= divisor
