"""A hash table from byte strings to consecutive ids.

The key of a string of under eight bytes is its bytes and length. That of a longer one is a seeded
hash with the top bit set. ``slots`` is probed linearly, contains ids or -1, and has an empty slot.
String ``i`` is ``text[offsets[i]:offsets[i + 1]]``.
"""

from numpy import ndarray, uint64

from ..utils.jit import (
    as_int64,
    as_unsigned,
    hash_uint64,
    inline_kernel,
    kernel,
    load_word,
    prefetch,
    store_word,
)

# Identifies stored hash tables. Increment it when keys or probing change.
HASH_ALGORITHM = 1
_HASHED_BIT = uint64(1 << 63)
_LOOKAHEAD = 32


@inline_kernel
def _load_partial_word(buffer: ndarray, start: int, length: int) -> uint64:
    if start + 8 <= buffer.size:
        return load_word(buffer, start) & ((uint64(1) << uint64(8 * length)) - uint64(1))
    word = uint64(0)
    for i in range(length):
        word |= uint64(buffer[as_unsigned(start + i)]) << uint64(8 * i)
    return word


@inline_kernel
def _get_initial_slot(key: uint64, seed: int, slots: ndarray) -> int:
    return as_int64(hash_uint64(key ^ uint64(seed)) >> uint64(8)) & (slots.size - 1)


@inline_kernel
def _is_equal(buffer: ndarray, start: int, end: int, text: ndarray, first: int, last: int) -> bool:
    """Compare two byte ranges, of which the first has at least eight bytes."""
    if end - start != last - first:
        return False
    difference = load_word(buffer, end - 8) ^ load_word(text, last - 8)
    while start + 8 < end:
        difference |= load_word(buffer, start) ^ load_word(text, first)
        start += 8
        first += 8
    return difference == 0


@inline_kernel
def _copy_bytes(source: ndarray, start: int, end: int, target: ndarray, position: int) -> int:
    """Copy a byte range and return the new `position`. Up to 16 later bytes are overwritten."""
    length = end - start
    if length <= 16 and start + 16 <= source.size and position + 16 <= target.size:
        store_word(target, position, load_word(source, start))
        store_word(target, position + 8, load_word(source, start + 8))
    else:
        for i in range(length):
            target[as_unsigned(position + i)] = source[as_unsigned(start + i)]
    return position + length


@inline_kernel
def _compute_key(buffer: ndarray, start: int, end: int, seed: int) -> uint64:
    if end - start < 8:
        return _load_partial_word(buffer, start, end - start) | uint64(end - start) << uint64(56)
    key = hash_uint64(hash_uint64(uint64(seed ^ (end - start))) ^ load_word(buffer, start))
    while start + 16 < end:
        start += 8
        key = hash_uint64(key ^ load_word(buffer, start))
    return hash_uint64((key + uint64(seed)) ^ load_word(buffer, end - 8)) | _HASHED_BIT


@kernel
def compute_keys(spans: tuple, seed: int) -> None:
    buffer, starts, ends, keys = spans
    for i in range(starts.size):
        keys[i] = _compute_key(buffer, starts[i], ends[i], seed)


@inline_kernel
def _find_slot(table: tuple, buffer: ndarray, start: int, end: int, key: uint64) -> int:
    """Return the slot that contains a string, or the empty slot for inserting it."""
    text, offsets, keys, slots, seed = table
    slot = _get_initial_slot(key, seed, slots)
    while True:
        term_id = slots[as_unsigned(slot)]
        if term_id < 0:
            return slot
        if keys[as_unsigned(term_id)] == key:
            if key < _HASHED_BIT:
                return slot
            first, last = offsets[as_unsigned(term_id)], offsets[as_unsigned(term_id + 1)]
            if _is_equal(buffer, start, end, text, first, last):
                return slot
        slot = (slot + 1) & (slots.size - 1)


@inline_kernel
def _probe_span(table: tuple, spans: tuple, i: int) -> int:
    """Return the slot of span `i`, and prefetch those of later spans."""
    _, offsets, keys, slots, seed = table
    buffer, starts, ends, span_keys = spans
    if i + _LOOKAHEAD < span_keys.size:
        prefetch(slots, _get_initial_slot(span_keys[as_unsigned(i + _LOOKAHEAD)], seed, slots))
        slot = _get_initial_slot(span_keys[as_unsigned(i + _LOOKAHEAD // 2)], seed, slots)
        prefetch(keys, slots[as_unsigned(slot)])
        prefetch(offsets, slots[as_unsigned(slot)])
    index = as_unsigned(i)
    return _find_slot(table, buffer, starts[index], ends[index], span_keys[index])


@kernel
def find_id(table: tuple, buffer: ndarray, start: int, end: int) -> int:
    """Return the id of ``buffer[start:end]``, or -1."""
    _, _, _, slots, seed = table
    key = _compute_key(buffer, start, end, seed)
    return slots[as_unsigned(_find_slot(table, buffer, start, end, key))]


@kernel
def find_ids(table: tuple, spans: tuple, ids: ndarray) -> None:
    """Write the id of each span, or -1. The last array of `spans` is from `compute_keys`."""
    slots = table[3]
    for i in range(ids.size):
        ids[i] = slots[as_unsigned(_probe_span(table, spans, i))]


@kernel
def insert_spans(table: tuple, size: int, spans: tuple, first: int, ids: ndarray) -> tuple:
    """Assign ids from span `first` on. Return the span that exceeds the capacity, and the size."""
    text, offsets, keys, slots, _ = table
    buffer, starts, ends, span_keys = spans
    for i in range(first, ids.size):
        slot = as_unsigned(_probe_span(table, spans, i))
        if slots[slot] < 0:
            if size == keys.size or offsets[size] + ends[i] - starts[i] > text.size:
                return i, size
            offsets[size + 1] = _copy_bytes(buffer, starts[i], ends[i], text, offsets[size])
            keys[size] = span_keys[i]
            slots[slot] = size
            size += 1
        ids[as_unsigned(i)] = slots[slot]
    return ids.size, size


@kernel
def rehash_keys(keys: ndarray, seed: int, slots: ndarray) -> None:
    """Insert the ids of distinct strings into empty `slots`."""
    for i in range(keys.size):
        if i + _LOOKAHEAD < keys.size:
            prefetch(slots, _get_initial_slot(keys[as_unsigned(i + _LOOKAHEAD)], seed, slots))
        slot = _get_initial_slot(keys[i], seed, slots)
        while slots[as_unsigned(slot)] >= 0:
            slot = (slot + 1) & (slots.size - 1)
        slots[as_unsigned(slot)] = i


@inline_kernel
def _prefetch_term(text: ndarray, offsets: ndarray, ids: ndarray, i: int, depth: int) -> None:
    if i + 2 * _LOOKAHEAD < ids.size:
        prefetch(offsets, ids[as_unsigned(i + 2 * _LOOKAHEAD)])
        prefetch(text, offsets[as_unsigned(ids[as_unsigned(i + _LOOKAHEAD)])] + depth)


@kernel
def compute_positions(offsets: ndarray, ids: ndarray, padding: int, positions: ndarray) -> int:
    """Write the start of each term in `gather_terms`. Return the size, or -1 for an invalid id."""
    position = positions[0] = 0
    for i in range(ids.size):
        if not 0 <= ids[i] < offsets.size - 1:
            return -1
        position += offsets[as_unsigned(ids[i] + 1)] - offsets[as_unsigned(ids[i])] + padding
        positions[i + 1] = position
    return position


@kernel
def gather_terms(
    text: ndarray, offsets: ndarray, ids: ndarray, separator: int, out: ndarray
) -> None:
    """Concatenate terms, each followed by `separator` unless that is negative."""
    position = as_int64(0)
    for i in range(ids.size):
        _prefetch_term(text, offsets, ids, i, as_int64(0))
        start, end = offsets[as_unsigned(ids[i])], offsets[as_unsigned(ids[i] + 1)]
        position = _copy_bytes(text, start, end, out, position)
        if separator >= 0:
            out[as_unsigned(position)] = separator
            position += 1


@kernel
def append_sort_digits(
    text: ndarray, offsets: ndarray, ids: ndarray, depth: int, width: int, keys: ndarray
) -> None:
    """Shift into each key the `width` bytes at `depth`, then 4 bits that sort prefixes first."""
    for i in range(ids.size):
        _prefetch_term(text, offsets, ids, i, depth)
        start = offsets[as_unsigned(ids[i])] + depth
        length = max(0, min(offsets[as_unsigned(ids[i] + 1)] - start, width))
        word, key = _load_partial_word(text, start, length), keys[i]
        for _ in range(width):
            key = key << uint64(8) | word & uint64(0xFF)
            word >>= uint64(8)
        keys[i] = key << uint64(4) | uint64(length)
