"""MinHash band keys, and the exact verification of candidate pairs."""

from numpy import ndarray, uint32, uint64

from ..utils.jit import (
    as_int64,
    as_unsigned,
    count_bits,
    hash_uint64,
    inline_kernel,
    kernel,
    prefetch,
)
from ._component_kernels import add_match, find_query_root, skip_component

_PREFETCH_DISTANCE = 16


@inline_kernel
def _hash_element(elements: ndarray, index: int, stop: int) -> uint32:
    """Return an odd hash. An `index` past the row repeats its last element."""
    element = uint64(elements[as_unsigned(min(index, stop - 1))])
    return uint32(hash_uint64(hash_uint64(element ^ uint64(0x5BD1E995))) | uint64(1))


@kernel
def hash_rows(
    sets: tuple, multipliers: ndarray, band_size: int, minima: ndarray, keys: ndarray
) -> None:
    """Write the bitmap of each set, and ``keys[band, row]``: a 32-bit band hash above 32 zeros.

    Each bit of a bitmap is the parity of the number of elements that hash to it.
    """
    offsets, elements, bitmaps = sets
    for row in range(offsets.size - 1):
        bitmap = uint64(0)
        for j in range(minima.size):
            minima[j] = 0xFFFFFFFF
        start, stop = offsets[row], offsets[row + 1]
        for i in range(start, stop):
            bitmap ^= uint64(1) << uint64(_hash_element(elements, i, stop) >> 26)
        for i in range(start, stop, 4):  # four elements for each load and store of `minima`
            a, b = _hash_element(elements, i, stop), _hash_element(elements, i + 1, stop)
            c, d = _hash_element(elements, i + 2, stop), _hash_element(elements, i + 3, stop)
            for j in range(minima.size):
                m = multipliers[j]  # an odd multiplier permutes the odd 32-bit integers
                minima[j] = min(
                    minima[j], uint32(m * a), uint32(m * b), uint32(m * c), uint32(m * d)
                )
        bitmaps[row] = bitmap
        for band in range(len(keys)):
            key = uint64(0)
            for j in range(band * band_size, (band + 1) * band_size):
                key = key * uint64(0x9E3779B97F4A7C15) + uint64(minima[as_unsigned(j)])
            keys[band, row] = hash_uint64(key) << uint64(32)


@inline_kernel
def _compute_jaccard(first: tuple, a: int, second: tuple, b: int) -> float:
    """Return the Jaccard similarity of two sorted sets."""
    i, i_stop, j, j_stop = first[0][a], first[0][a + 1], second[0][b], second[0][b + 1]
    total_size, n_common = i_stop - i + j_stop - j, as_int64(0)
    while i < i_stop and j < j_stop:
        x, y = first[1][as_unsigned(i)], second[1][as_unsigned(j)]
        n_common += x == y
        i += x <= y
        j += y <= x
    return n_common / max(total_size - n_common, 1)


@kernel
def verify_candidates(
    queries: tuple,
    documents: tuple,
    candidates: tuple,
    start: int,
    threshold: float,
    forest: tuple,
    out: tuple,
) -> tuple[int, int]:
    """Compare ``rows[i]`` of the queries with the documents ``members[starts[i]:stops[i]]``.

    Write the matches as ``query << 32 | document`` from ``i = start`` on, while `out` has capacity.
    Return the next ``i`` and the number of matches.
    """
    rows, starts, stops, members = candidates
    out_pairs, out_scores = out
    size = as_int64(0)
    for i in range(start, rows.size):
        next_row = rows[min(i + _PREFETCH_DISTANCE, rows.size - 1)]
        prefetch(queries[0], next_row)
        prefetch(queries[2], next_row)
        if size + stops[i] - starts[i] > out_pairs.size:
            return i, size
        bitmap, query_size = queries[2][rows[i]], queries[0][rows[i] + 1] - queries[0][rows[i]]
        # This bounds the symmetric difference of a match, which has an element for each XOR bit.
        max_difference = as_int64(query_size * (1 - threshold) / threshold + 1e-6)
        j, root = starts[i], find_query_root(forest, rows[i])
        while j < stops[i]:
            if root >= 0:
                j = skip_component(forest, members, j, stops[i], root)
                if j >= stops[i]:
                    break
            document = as_int64(members[as_unsigned(j)] & uint64(0xFFFFFFFF))
            j += 1
            if count_bits(bitmap ^ documents[2][as_unsigned(document)]) > max_difference:
                continue
            score = _compute_jaccard(queries, rows[i], documents, document)
            if score >= threshold:
                out_pairs[size], out_scores[size] = rows[i] << 32 | document, score
                size, root = size + 1, add_match(forest, document, root)
    return rows.size, size
