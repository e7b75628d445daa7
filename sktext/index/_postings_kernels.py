"""Inverting tokens, and the compressed form of posting lists.

An uncompressed posting is a row of `entries`: a document, and the term's frequency in each field.
A compressed list is a sequence of blocks of `BLOCK_SIZE` postings. A block has a bit-packed column
of document gaps, one for each field's frequencies, and optionally one of all their positions. Each
column starts with its bit width and a base, 0 or 1, that was subtracted from all its values.
`lists` is `PostingLists.arrays`.
"""

import numpy as np
from numpy import ndarray, uint64

from ..utils.jit import (
    as_int64,
    as_unsigned,
    inline_kernel,
    kernel,
    load_word,
    prefetch,
    store_word,
)

BLOCK_SHIFT = 5
BLOCK_SIZE = 1 << BLOCK_SHIFT
_HEADER_BITS = 6


@inline_kernel
def read_bits(data: ndarray, bit: int, width: int) -> int:
    return as_int64(load_word(data, bit >> 3) >> uint64(bit & 7)) & ((1 << width) - 1)


@inline_kernel
def open_column(data: ndarray, bit: int) -> tuple[int, int, int]:
    """Return the bit offset of the first value of the column at `bit`, its width and its base."""
    header = read_bits(data, bit, _HEADER_BITS)
    return bit + _HEADER_BITS, header >> 1, header & 1


@kernel
def invert_tokens(tokens: tuple, fields: ndarray, cursors: ndarray, out: tuple) -> None:
    """Append the postings and positions of each term to `out`, or only count them if it is empty.

    Row ``stream * n_documents + document`` of `tokens` belongs to the field ``fields[stream]``.
    The tokens' `counts` and `positions` may be empty. A term's row of `cursors` has its last
    document, its next index in `entries` and its next index in `term_positions`.
    """
    (offsets, term_ids, counts, positions), (entries, term_positions) = tokens, out
    n_documents = (offsets.size - 1) // fields.size
    for document in range(n_documents):
        for stream in range(fields.size):
            row, column = stream * n_documents + document, as_unsigned(1 + fields[stream])
            for i in range(as_unsigned(offsets[row]), as_unsigned(offsets[row + 1])):
                term = as_unsigned(term_ids[i])
                end = cursors[term, 1] + (cursors[term, 0] != document)
                cursors[term, 0], cursors[term, 1] = document, end
                if entries.size:
                    upcoming = term_ids[as_unsigned(min(np.int64(i) + 16, term_ids.size - 1))]
                    prefetch(entries, entries.shape[1] * cursors[as_unsigned(upcoming), 1])
                    entries[as_unsigned(end - 1), 0] = document
                    entries[as_unsigned(end - 1), column] += counts[i] if counts.size else 1
                if positions.size:
                    if entries.size:
                        term_positions[as_unsigned(cursors[term, 2])] = positions[i]
                    cursors[term, 2] += 1


@kernel
def _write_column(data: ndarray, bit: int, values: ndarray) -> int:
    """Write a column of `values`, and return the next bit offset."""
    minimum, maximum, width = np.int32(1), np.int32(0), 0
    for i in range(values.size):
        minimum, maximum = min(minimum, values[i]), max(maximum, values[i])
    while (maximum - minimum) >> width:
        width += 1
    index, n_bits = bit >> 3, (bit & 7) + _HEADER_BITS
    pending = read_bits(data, 8 * index, bit & 7) | (2 * width + minimum) << (bit & 7)
    for i in range(values.size if width else 1):
        pending |= (values[i] - minimum) << n_bits
        n_bits += width
        store_word(data, index, uint64(pending))
        index, pending, n_bits = index + (n_bits >> 3), pending >> (n_bits & ~7), n_bits & 7
    return 8 * index + n_bits


@kernel
def encode_lists(source: tuple, column: ndarray, data: ndarray, byte_counts: ndarray) -> int:
    """Compress each term's entries, and return the total size. `column` is work space."""
    offsets, entries, positions = source
    bit, n_written = 0, 0
    for term in range(byte_counts.size):
        first_bit, previous = bit, -1
        for start in range(offsets[term], offsets[term + 1], BLOCK_SIZE):
            block, n_positions = entries[start : min(start + BLOCK_SIZE, offsets[term + 1])], 0
            for i in range(len(block)):
                column[i], previous = block[i, 0] - previous, block[i, 0]
            bit = _write_column(data, bit, column[: len(block)])
            for j in range(1, entries.shape[1]):
                for i in range(len(block)):
                    column[i] = block[i, j]
                    n_positions += block[i, j]
                bit = _write_column(data, bit, column[: len(block)])
            if positions.size:
                bit = _write_column(data, bit, positions[n_written : n_written + n_positions])
                n_written += n_positions
        bit = (bit + 7) & ~7
        byte_counts[term] = (bit - first_bit) >> 3
    return bit >> 3


@inline_kernel
def read_block(lists: tuple, term: int, bit: int, size: int, last: int, block: ndarray) -> tuple:
    """Decode `size` postings after the document `last` into the columns of `block`.

    Returns the bit offsets of the frequencies, the positions and the next block. The last is -1 if
    the block is invalid. Other kernels read only blocks that this function has accepted.
    """
    data, byte_offsets, _, lengths, has_positions = lists
    end, n_positions = 8 * byte_offsets[term + 1], 0
    first, width, _ = open_column(data, bit)
    frequency_bit = bit = first + size * width
    if bit > end:
        return 0, 0, -1
    for i in range(size):
        last += read_bits(data, first + i * width, width) + 1  # the base of gaps is 1
        block[0, i] = last
    for j in range(1, len(block)):
        first, width, base = open_column(data, bit)
        bit, column = first + size * width, block[j]
        if bit > end:
            return 0, 0, -1
        if width:
            for i in range(size):
                column[i] = read_bits(data, first + i * width, width) + base
        else:
            for i in range(BLOCK_SIZE):
                column[i] = base
    position_bit = bit
    if has_positions:
        for j in range(1, len(block)):
            for i in range(size):
                n_positions += block[j, i]
        first, width, _ = open_column(data, bit)
        bit = first + n_positions * width
    is_valid = bit <= end and last < len(lengths) and n_positions < 2**31
    return frequency_bit, position_bit, bit if is_valid else -1


@kernel
def decode_lists(
    lists: tuple, terms: ndarray, mask: ndarray, first_row: int, cursors: ndarray, out: tuple
) -> bool:
    """Append each term's postings and positions at its two `cursors`; return whether all are valid.

    A nonempty `mask` selects documents. If `entries` is empty, only the cursors advance.
    """
    data, byte_offsets, document_frequencies, lengths, has_positions = lists
    entries, positions, block = out
    for j in range(terms.size):
        term, n_entries, n_positions = terms[j], cursors[j, 0], cursors[j, 1]
        bit, last = 8 * byte_offsets[term], -1
        for remaining in range(document_frequencies[term], 0, -BLOCK_SIZE):
            size = min(remaining, BLOCK_SIZE)
            _, position_bit, bit = read_block(lists, term, bit, size, last, block)
            if bit < 0:
                return False
            last = block[0, size - 1]
            position_bit, width, base = open_column(data, position_bit)
            for i in range(size):
                is_selected, frequency = mask.size == 0 or mask[as_unsigned(block[0, i])], 0
                if is_selected and entries.size:
                    entries[as_unsigned(n_entries), 0] = first_row + block[0, i]
                    for column in range(1, entries.shape[1]):
                        entries[as_unsigned(n_entries), column] = block[column, i]
                n_entries += is_selected
                if has_positions:
                    for column in range(lengths.shape[1]):
                        frequency += block[column + 1, i]
                    for p in range(frequency if is_selected and positions.size else 0):
                        offset = position_bit + p * width
                        positions[n_positions + p] = read_bits(data, offset, width) + base
                    n_positions += frequency * is_selected
                    position_bit += frequency * width
        cursors[j, 0], cursors[j, 1] = n_entries, n_positions
    return True


@kernel
def copy_lists(lists: tuple, terms: ndarray, out: ndarray) -> None:
    """Concatenate the compressed lists of `terms`."""
    data, byte_offsets, size = lists[0], lists[1], 0
    for term in terms:
        start, stop = byte_offsets[term], byte_offsets[term + 1]
        for i in range(start, stop, 8):
            store_word(out, size + i - start, load_word(data, i))
        size += stop - start
