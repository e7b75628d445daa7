"""In-place selection and sorting of hits by descending score, then ascending document.

Callers append hits to a buffer and partition it when it is full, which is faster than a heap.
"""

from numpy import ndarray

from ..utils.jit import as_int64, as_unsigned, inline_kernel, kernel

_MAX_INSERTION_SORT = 12


@inline_kernel
def _is_better(score: float, document: int, other_score: float, other_document: int) -> bool:
    return (score > other_score) | ((score == other_score) & (document < other_document))


@inline_kernel
def _swap(array: ndarray, first: int, second: int) -> None:
    i, j = as_unsigned(first), as_unsigned(second)
    array[i], array[j] = array[j], array[i]


@inline_kernel
def _partition(scores: ndarray, documents: ndarray, start: int, end: int) -> int:
    """Partition the hits around a median-of-three pivot, and return the index of the pivot."""
    middle, quarter = (start + end) >> 1, (end - start) >> 2
    first, second, third = scores[middle - quarter], scores[middle], scores[middle + quarter]
    if (first < second) != (second < third):
        middle += quarter if (first < second) == (first < third) else -quarter
    pivot_score, pivot_document, last = scores[middle], documents[middle], end - 1
    scores[middle], documents[middle] = scores[last], documents[last]
    pivot_index = start
    for i in range(start, last):  # every hit is swapped, so that no branch is mispredicted
        score, document = scores[as_unsigned(i)], documents[as_unsigned(i)]
        _swap(scores, i, pivot_index)
        _swap(documents, i, pivot_index)
        pivot_index += _is_better(score, document, pivot_score, pivot_document)
    scores[last], documents[last] = scores[pivot_index], documents[pivot_index]
    scores[pivot_index], documents[pivot_index] = pivot_score, pivot_document
    return pivot_index


@kernel
def partial_sort(scores: ndarray, documents: ndarray, size: int, first: int, last: int) -> None:
    """Sort the ranks in ``range(first, last)``, with all better hits before them.

    Documents are nonnegative. A pivot's document is complemented while it ends an unsorted range.
    """
    start, end = 0, size
    while start < min(last, size):
        if end - start > _MAX_INSERTION_SORT:
            pivot_index = _partition(scores, documents, start, end)
            if pivot_index < first:
                start = pivot_index + 1
            else:
                end = pivot_index
                documents[pivot_index] ^= -1 if pivot_index + 1 < last else 0
            continue
        for i in range(start + 1, end):
            score, document, j = scores[as_unsigned(i)], documents[as_unsigned(i)], i
            while j > start:
                previous = as_unsigned(j - 1)
                if not _is_better(score, document, scores[previous], documents[previous]):
                    break
                scores[as_unsigned(j)] = scores[previous]
                documents[as_unsigned(j)] = documents[previous]
                j -= 1
            scores[as_unsigned(j)], documents[as_unsigned(j)] = score, document
        if end + 1 >= min(last, size + 1):
            break
        documents[end] ^= -1
        start = end = end + 1
        while end < size and documents[as_unsigned(end)] >= 0:
            end += 1


@inline_kernel
def partition_top_k(scores: ndarray, documents: ndarray, size: int, k: int) -> float:
    """Move the top `k` hits to the front, and return the k-th score. Requires ``size >= k``."""
    partial_sort(scores, documents, size, k - 1, k)
    return scores[k - 1]


@inline_kernel
def copy_top_k(scores: ndarray, documents: ndarray, size: int, k: int, out: tuple) -> int:
    """Write the sorted top `k` hits to the scores and documents in `out`; return their count."""
    partial_sort(scores, documents, size, as_int64(0), k)
    for i in range(min(size, k)):
        out[0][i], out[1][i] = scores[i], documents[i]
    return min(size, k)


@kernel
def sort_rows(offsets: ndarray, weights: ndarray, order: ndarray) -> None:
    """Sort each row of `weights` in descending order, and write the stable permutation."""
    for row in range(offsets.size - 1):
        start, stop = offsets[row], offsets[row + 1]
        for i in range(start, stop):
            order[i] = i
        partial_sort(
            weights[start:stop], order[start:stop], stop - start, as_int64(0), stop - start
        )
