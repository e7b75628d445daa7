"""The searchable form of a posting list, and exact scores from it.

`arena` is an array of uint32. A term's record starts at ``slots[term]``, and has these parts:

- A header, with the indices below. `RANK_BOUNDS` starts a lower bound on the value at each rank in
  `RANKS`, and `WINDOW_BOUNDS` starts the maximum value in each window of `WINDOW_SIZE` documents.
- A directory: the index of the first posting in each bucket of ``1 << shift`` documents.
- The 64-bit offset of the frequencies in each compressed block.
- The values, which are impacts rounded up to an integer of at least 1. A sparse term has a word
  for each posting: its document within the window, and a 16-bit value. A dense term, whose shift
  is `DENSE_SHIFT`, has an 8-bit value for each document.

`model` is an `ImpactModel` as a plain tuple. The operations equal those of `weighting`.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy import ndarray, uint64

from ..utils.jit import (
    as_bytes,
    as_int64,
    as_unsigned,
    count_bits,
    inline_kernel,
    intrinsic,
    kernel,
    load_word,
    store_word,
)
from ._postings_kernels import (
    BLOCK_SHIFT,
    BLOCK_SIZE,
    open_column,
    read_bits,
    read_block,
)

WINDOW_SHIFT = 15
WINDOW_SIZE = 1 << WINDOW_SHIFT
DENSE_SHIFT = 5
RANKS = (1, 3, 10, 30, 100, 300, 1000, 3000)
COUNT, SHIFT, DIRECTORY, BLOCKS, VALUES, RANK_BOUNDS = range(6)
WINDOW_BOUNDS = RANK_BOUNDS + len(RANKS)

VECTOR_BYTES = 32
_BUCKET_LANES = VECTOR_BYTES // 4


@intrinsic
def match_range(typing_context: Any, array: Any, index: Any, low: Any, high: Any) -> Any:
    """Return a bit for each unsigned item of the vector at `index`: ``low <= item <= high``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        item, lane = ir.IntType(array.dtype.bitwidth), ir.IntType(32)
        vector = ir.VectorType(item, n_lanes := 8 * VECTOR_BYTES // item.width)

        def broadcast(value: Any) -> Any:
            first = builder.insert_element(vector(None), builder.trunc(value, item), lane(0))
            return builder.shuffle_vector(first, first, ir.VectorType(lane, n_lanes)(None))

        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())
        distances = builder.sub(builder.load(address, align=1), broadcast(arguments[2]))
        limits = broadcast(builder.sub(arguments[3], arguments[2]))
        bits = builder.bitcast(builder.icmp_unsigned("<=", distances, limits), ir.IntType(n_lanes))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(array, types.intp, types.int64, types.int64), generate


@inline_kernel
def count_trailing_zeros(bits: int) -> int:
    return count_bits(uint64((bits & -bits) - 1))


@inline_kernel
def get_word(arena: ndarray, index: int) -> int:
    return as_int64(arena[as_unsigned(index)])


@inline_kernel
def count_levels(shift: int) -> int:
    """Return the factor that converts a fraction of the maximum impact to a value."""
    return 254 if shift == DENSE_SHIFT else 65534


@inline_kernel
def _normalize_frequency(
    frequency: int, length: int, weight: float, b: float, mean: float
) -> float:
    return frequency / max(1 - b + b * length / mean, 1e-300) * weight


@inline_kernel
def _saturate_frequency(model: tuple, frequency: float) -> float:
    k1, inner_delta, outer_delta = model[1]
    return (k1 + 1) * ((frequency + inner_delta) / (k1 + (frequency + inner_delta))) + outer_delta


@inline_kernel
def _compute_block_impacts(model: tuple, lengths: ndarray, size: int, work: tuple) -> None:
    """Write the BM25 impacts of a block. The loops without indirection are vectorized."""
    block, floats, values, _ = work
    for field in range(lengths.shape[1]):
        weight, b, mean = model[0][field, 0], model[0][field, 1], model[0][field, 2]
        union = 0
        for i in range(size):
            union |= block[field + 1, i]
        if field and not union:
            continue
        for i in range(size):
            values[i] = lengths[as_unsigned(block[0, i]), field]
        for i in range(size):
            part = _normalize_frequency(np.int32(block[field + 1, i]), values[i], weight, b, mean)
            floats[i] = floats[i] + part if field else part
    for i in range(size):
        floats[i] = _saturate_frequency(model, floats[i])


@kernel
def decode_impacts(lists: tuple, model: tuple, terms: ndarray, work: tuple, out: tuple) -> bool:
    """Concatenate the documents and BM25 impacts of `terms`; return whether all are valid."""
    (_, byte_offsets, document_frequencies, lengths, _), (documents, impacts) = lists, out
    n_written = 0
    for term in terms:
        bit, last = 8 * byte_offsets[term], -1
        for remaining in range(document_frequencies[term], 0, -BLOCK_SIZE):
            size = min(remaining, BLOCK_SIZE)
            _, _, bit = read_block(lists, term, bit, size, last, work[0])
            if bit < 0:
                return False
            _compute_block_impacts(model, lengths, size, work)
            for i in range(size):
                index = as_unsigned(n_written + i)
                documents[index], impacts[index] = work[0][0, i], work[1][i]
            last, n_written = work[0][0, size - 1], n_written + size
    return True


@kernel
def fill_records(lists: tuple, model: tuple, arena: ndarray, records: tuple, work: tuple) -> bool:
    """Fill the records of terms at their starts and layouts; return whether all are valid."""
    (_, byte_offsets, _, lengths, _), (block, impacts, values, histogram) = lists, work
    _, _, max_impact, stored_offsets, stored_impacts = model
    (terms, starts, layouts), arena_bytes = records, as_bytes(arena)
    for j in range(terms.size):
        term, record = terms[j], starts[j]
        for i in range(RANK_BOUNDS):
            arena[record + i] = layouts[j, i]
        shift, directory, first_value = open_record(arena, record)
        count, blocks = get_word(arena, record + COUNT), record + get_word(arena, record + BLOCKS)
        bit, last, bin_shift = 8 * byte_offsets[term], -1, 0 if shift == DENSE_SHIFT else 8
        n_levels = np.int32(count_levels(shift))
        for i in range(histogram.size):
            histogram[i] = 0
        for start in range(0, count, BLOCK_SIZE):
            size = min(count - start, BLOCK_SIZE)
            frequency_bit, _, bit = read_block(lists, term, bit, size, last, block)
            if bit < 0:
                return False
            store_word(arena, blocks + 2 * (start >> BLOCK_SHIFT), uint64(frequency_bit))
            if stored_impacts.size:
                for i in range(size):
                    impacts[i] = stored_impacts[stored_offsets[term] + start + i]
            else:
                _compute_block_impacts(model, lengths, size, work)
            for i in range(size):
                level = np.int32(impacts[i] * (n_levels / max_impact))
                values[i] = min(max(level, np.int32(0)), n_levels) + 1
            for i in range(size):
                last, value = block[0, i], np.int64(values[i])
                if shift == DENSE_SHIFT:
                    arena_bytes[as_unsigned(4 * first_value + last)] = value
                else:
                    arena[as_unsigned(first_value + start + i)] = last % WINDOW_SIZE << 16 | value
                arena[as_unsigned(directory + (last >> shift) + 1)] = start + i + 1
                histogram[as_unsigned(value >> bin_shift)] += 1
                if value > arena[as_unsigned(record + WINDOW_BOUNDS + (last >> WINDOW_SHIFT))]:
                    arena[record + WINDOW_BOUNDS + (last >> WINDOW_SHIFT)] = value
        n_before = 0
        for i in range(directory, blocks):  # an empty bucket ends where the previous one does
            arena[as_unsigned(i)] = n_before = max(n_before, get_word(arena, i))
        n_above, bin_index = 0, histogram.size
        for i, rank in enumerate(RANKS):
            while n_above < rank <= count:
                bin_index -= 1
                n_above += histogram[bin_index]
            arena[record + RANK_BOUNDS + i] = bin_index << bin_shift if rank <= count else 0
    return True


@inline_kernel
def open_record(arena: ndarray, record: int) -> tuple[int, int, int]:
    """Return the shift, and the indices in `arena` of the directory and of the values."""
    directory, values = get_word(arena, record + DIRECTORY), get_word(arena, record + VALUES)
    return get_word(arena, record + SHIFT), record + directory, record + values


@inline_kernel
def find_sparse(arena: ndarray, layout: tuple, document: int) -> tuple[int, int]:
    """Return the index of the posting of `document`, and its value or 0."""
    shift, directory, values = layout
    bucket, key = directory + (document >> shift), (document & (WINDOW_SIZE - 1)) << 16
    start, stop = get_word(arena, bucket), get_word(arena, bucket + 1)
    while stop - start > _BUCKET_LANES:
        middle = (start + stop) >> 1
        is_before = get_word(arena, values + middle) <= key | 0xFFFF
        start, stop = middle if is_before else start, stop if is_before else middle
    matches = match_range(arena, values + start, key, key | 0xFFFF)
    index = start + count_trailing_zeros(matches | 1 << (stop - start))
    return index, get_word(arena, values + index) & (0xFFFF * (index < stop))


@inline_kernel
def find_posting(arena: ndarray, layout: tuple, document: int) -> int:
    """Return the index of the posting of `document`, or -1."""
    shift, directory, values = layout
    if shift != DENSE_SHIFT:
        index, value = find_sparse(arena, layout, document)
        return index if value else -1
    present = match_range(as_bytes(arena), 4 * values + (document & -VECTOR_BYTES), 1, 255)
    lane = document & (VECTOR_BYTES - 1)
    rank = count_bits(uint64(present & ((1 << lane) - 1)))
    return (get_word(arena, directory + (document >> shift)) + rank) | ((present >> lane & 1) - 1)


@inline_kernel
def locate_block(arena: ndarray, record: int, index: int) -> tuple[int, int]:
    """Return the bit offset of the frequencies in the block of posting `index`, and its size."""
    blocks = record + get_word(arena, record + BLOCKS)
    size = min(get_word(arena, record + COUNT) - (index & -BLOCK_SIZE), BLOCK_SIZE)
    return as_int64(load_word(arena, blocks + 2 * (index >> BLOCK_SHIFT))), size


@inline_kernel
def read_frequency(lists: tuple, bit: int, size: int, index: int) -> tuple[int, int]:
    """Return the frequency of posting `index` in the column at `bit`, and the next column."""
    first, width, base = open_column(lists[0], bit)
    frequency = read_bits(lists[0], first + (index & (BLOCK_SIZE - 1)) * width, width) + base
    return frequency, first + size * width


@kernel
def score_documents(index: tuple, query: tuple, documents: ndarray, scores: ndarray) -> None:
    """Write the exact score of each document. Terms are added in the order of `query`."""
    (lists, model, slots, arena, matches), (terms, weights) = index, query
    lengths, (parameters, _, _, stored_offsets, stored_impacts) = lists[3], model
    for i in range(documents.size):
        scores[i] = 0
    for first in range(0, documents.size, len(matches)):
        for j in range(terms.size):
            if terms[j] < 0:
                continue
            record, weight, n_matches = slots[terms[j]], weights[j], 0
            layout = open_record(arena, record)
            # Matches are collected without a branch, so that their cache misses overlap.
            for i in range(first, min(first + len(matches), documents.size)):
                posting = find_posting(arena, layout, documents[as_unsigned(i)])
                matches[as_unsigned(n_matches), 0], matches[as_unsigned(n_matches), 1] = i, posting
                n_matches += posting >= 0
            for match in range(n_matches):
                i, posting, total = matches[match, 0], matches[match, 1], 0.0
                if stored_impacts.size:
                    impact = stored_impacts[as_unsigned(stored_offsets[terms[j]] + posting)]
                    scores[as_unsigned(i)] += weight * impact
                    continue
                bit, size = locate_block(arena, record, posting)
                for f in range(lengths.shape[1]):
                    frequency, bit = read_frequency(lists, bit, size, posting)
                    if frequency:
                        length = lengths[as_unsigned(documents[as_unsigned(i)]), f]
                        total += _normalize_frequency(
                            frequency, length, parameters[f, 0], parameters[f, 1], parameters[f, 2]
                        )
                scores[as_unsigned(i)] += weight * _saturate_frequency(model, total)


@kernel
def find_frequencies(index: tuple, terms: ndarray, document: int, frequencies: ndarray) -> None:
    """Add the frequency of each term in `document`, over all fields, to `frequencies`."""
    lists, _, slots, arena, _ = index
    for j in range(terms.size):
        posting = find_posting(arena, open_record(arena, slots[terms[j]]), document)
        if posting >= 0:
            bit, size = locate_block(arena, slots[terms[j]], posting)
            for _ in range(lists[3].shape[1]):
                frequency, bit = read_frequency(lists, bit, size, posting)
                frequencies[j] += frequency


@kernel
def add_scores(decoded: tuple, queries: tuple, scores: ndarray) -> None:
    """Add the scores of each query to its row of `scores`, from decoded lists and impacts."""
    (offsets, documents, impacts), (query_offsets, terms, weights) = decoded, queries
    for query in range(len(scores)):
        for j in range(query_offsets[query], query_offsets[query + 1]):
            if terms[j] >= 0:
                row, weight = scores[query], weights[j]
                for i in range(as_unsigned(offsets[terms[j]]), as_unsigned(offsets[terms[j] + 1])):
                    row[as_unsigned(documents[i])] += weight * impacts[i]
