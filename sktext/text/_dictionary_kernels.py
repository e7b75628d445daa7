"""A trie of words, and its traversals: jieba's segmentation, and matching protected words.

The trie is one hash table of edges, and a node is the slot of the edge that leads to it. A slot
contains ``parent << 37 | code point << 16 | filter``, where the filter has bit ``c % 16`` set for
each child ``c``. The first `ROOTS` slots are the first characters in the BMP, without hashing.
A node's weight is the log of its word's frequency, and negative if no word ends there.
"""

import numpy as np
from numpy import ndarray, uint64

from ..utils.jit import as_unsigned, hash_uint64, inline_kernel, kernel, prefetch
from ._scan_kernels import EXTENDS, HAN, JOINER, PROTECTED, PROTECTED_START, RARE_HAN, WORD
from .spans import END

ROOTS = 0x10000
FIRST_HAN = 0x4E00
WORDS, SEARCH, CHARACTERS, BIGRAMS, CHARACTERS_AND_BIGRAMS = range(5)
FORCE_SPLIT = -2.0  # the weight of a word that the HMM must not form
_ROOT = 0
_LOOKAHEAD = 96  # bytes
MAX_MIXED_WORD_LENGTH = 16
_B, _E, _M, _S = range(4)  # in the order by which jieba breaks ties


@inline_kernel
def decode_character(buffer: ndarray, i: int) -> tuple[int, int]:
    """Return the code point at byte `i`, and the index of the next one."""
    lead = np.int64(buffer[as_unsigned(i)])
    if lead < 0x80:
        return lead, i + 1  # type: ignore[return-value]
    width = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    code_point = lead & (0x7F >> width)
    for j in range(1, width):
        code_point = code_point << 6 | buffer[as_unsigned(i + j)] & 0x3F
    return code_point, i + width  # type: ignore[return-value]


@inline_kernel
def _hash_edge(edges: ndarray, key: int) -> int:
    return np.int64(hash_uint64(uint64(key)) >> uint64(8)) & (edges.size - ROOTS - 1)  # type: ignore[return-value]


@inline_kernel
def _prefetch_bigram(edges: ndarray, first: int, second: int) -> None:
    """Prefetch a node of depth 2. Its parent's slot is `first`, so this needs no memory access."""
    prefetch(
        edges, (ROOTS + _hash_edge(edges, (first + 1) << 21 | second)) * (edges.strides[0] >> 3)
    )


@inline_kernel
def _find_slot(edges: ndarray, node: int, code_point: int) -> int:
    if node == _ROOT and 0 < code_point < ROOTS:
        return code_point
    key, mask = (node + 1) << 21 | code_point, edges.size - ROOTS - 1
    slot = _hash_edge(edges, key)
    while edges[as_unsigned(ROOTS + slot)] != 0 and edges[as_unsigned(ROOTS + slot)] >> 16 != key:
        slot = (slot + 1) & mask
    return int(ROOTS + slot)


@inline_kernel
def _get_child(edges: ndarray, node: int, code_point: int) -> int:
    """Return the child for `code_point`, or -1."""
    if node != _ROOT and not edges[as_unsigned(node)] >> (code_point & 15) & 1:
        return -1
    slot = _find_slot(edges, node, code_point)
    return slot if edges[as_unsigned(slot)] != 0 else -1


@kernel
def insert_words(
    edges: ndarray, buffer: ndarray, starts: ndarray, ends: ndarray, nodes: ndarray
) -> None:
    """Insert each word and write its final node. `edges` has enough capacity."""
    for word in range(starts.size):
        node, i = _ROOT, starts[word]
        while i < ends[word]:
            code_point, i = decode_character(buffer, i)
            slot = _find_slot(edges, node, code_point)
            if node != _ROOT:
                edges[node] |= 1 << (code_point & 15)
            edges[slot] |= ((node + 1) << 21 | code_point) << 16
            node = slot
        nodes[word] = node


@kernel
def parse_dictionary(buffer: ndarray, starts: ndarray, ends: ndarray, frequencies: ndarray) -> None:
    """Read the ``word frequency tag`` lines of jieba's own dictionary."""
    i = 0
    for line in range(starts.size):
        starts[line] = i
        while buffer[i] != 0x20:
            i += 1
        ends[line], frequency = i, 0
        i += 1
        while 0x30 <= buffer[i] <= 0x39:
            frequency = 10 * frequency + buffer[i] - 0x30
            i += 1
        frequencies[line] = frequency
        while buffer[i] != 0x0A:
            i += 1
        i += 1


@inline_kernel
def _find_best_path(
    edges: ndarray, weights: ndarray, log_total: float, size: int, work: ndarray, scores: ndarray
) -> None:
    """For each position, write the end and node of the first word of its most probable path.

    `boundaries` is 0 where a word may not start or end, which is inside a word of another script.
    """
    code_points, boundaries, word_ends, nodes = work[0], work[1], work[2], work[3]
    scores[size], next_boundary = 0.0, size
    for i in range(size - 1, -1, -1):
        if not boundaries[as_unsigned(i)]:
            continue
        best, best_end, best_node = -np.inf, next_boundary, -1
        node, end = _get_child(edges, _ROOT, code_points[as_unsigned(i)]), i + 1
        while node >= 0:
            if weights[as_unsigned(node)] >= 0 and boundaries[as_unsigned(end)]:
                score = weights[as_unsigned(node)] - log_total + scores[as_unsigned(end)]
                if score >= best:
                    best, best_end, best_node = score, end, node
            node = _get_child(edges, node, code_points[as_unsigned(end)]) if end < size else -1
            end += 1
        scores[as_unsigned(i)] = (
            best if best_node >= 0 else scores[as_unsigned(next_boundary)] - log_total
        )
        if best_node < 0 and boundaries[as_unsigned(i)] != HAN:
            # Reset to 0, so that rounding and ties in the preceding Han run match jieba's.
            for j in range(min(i + MAX_MIXED_WORD_LENGTH, size), i - 1, -1):
                scores[j] -= scores[i]
        word_ends[as_unsigned(i)], nodes[as_unsigned(i)], next_boundary = best_end, best_node, i


@kernel
def add_frequencies(
    edges: ndarray,
    weights: ndarray,
    frequencies: ndarray,
    total: int,
    spans: tuple,
    word_nodes: ndarray,
    user_frequencies: ndarray,
    work: ndarray,
    scores: ndarray,
) -> int:
    """Add words in order, as jieba does. Frequency -1 is the minimum that keeps a word whole."""
    buffer, starts, ends = spans
    for word in range(starts.size):
        frequency, node = user_frequencies[word], word_nodes[word]
        if frequency < 0:
            size, i = 0, starts[word]
            while i < ends[word]:
                work[0, size], i = decode_character(buffer, i)
                work[1, size] = work[1, size + 1] = HAN
                size += 1
            _find_best_path(edges, weights, np.log(total), size, work, scores)
            probability, i = 1.0, 0
            while i < size:
                probability *= (frequencies[work[3, i]] if work[3, i] >= 0 else 1) / total
                i = work[2, i]
            frequency = max(int(probability * total) + 1, frequencies[node])
        frequencies[node] = frequency
        weights[node] = np.log(frequency) if frequency else -1.0
        total += frequency
    return total


@inline_kernel
def _get_weight(
    edges: ndarray, weights: ndarray, code_points: ndarray, start: int, end: int
) -> float:
    node = _ROOT
    for i in range(start, end):
        node = _get_child(edges, node, code_points[as_unsigned(i)])
        if node < 0:
            return -1.0
    return weights[as_unsigned(node)]


@inline_kernel
def _segment_unknown(hmm: tuple, start: int, end: int, work: ndarray) -> None:
    """Regroup single characters into words by Viterbi, with jieba's arithmetic and ties."""
    initial, transitions, emissions = hmm
    code_points, word_ends, backpointers = work[0], work[2], work[3]
    emit = emissions[code_points[start] - FIRST_HAN]
    b, e = initial[_B] + emit[_B], initial[_E] + emit[_E]
    m, s = initial[_M] + emit[_M], initial[_S] + emit[_S]
    for i in range(start + 1, end):
        emit = emissions[as_unsigned(code_points[as_unsigned(i)] - FIRST_HAN)]
        eb, sb = e + transitions[_E, _B] + emit[_B], s + transitions[_S, _B] + emit[_B]
        be, me = b + transitions[_B, _E] + emit[_E], m + transitions[_M, _E] + emit[_E]
        bm, mm = b + transitions[_B, _M] + emit[_M], m + transitions[_M, _M] + emit[_M]
        es, ss = e + transitions[_E, _S] + emit[_S], s + transitions[_S, _S] + emit[_S]
        b, e, m, s = max(eb, sb), max(be, me), max(bm, mm), max(es, ss)
        backpointers[as_unsigned(i)] = (  # two bits for the state that each state came from
            (_S if sb >= eb else _E) << 2 * _B
            | (_M if me >= be else _B) << 2 * _E
            | (_M if mm >= bm else _B) << 2 * _M
            | (_S if ss >= es else _E) << 2 * _S
        )
    state, word_end = _S if s >= e else _E, end
    for i in range(end - 1, start, -1):
        word_ends[as_unsigned(i)] = word_end
        if state == _B or state == _S:
            word_end = i
        state = backpointers[as_unsigned(i)] >> 2 * state & 3
    word_ends[start] = word_end


@inline_kernel
def _is_single_han(work: ndarray, i: int) -> bool:
    return work[2, as_unsigned(i)] == i + 1 and work[1, as_unsigned(i)] == HAN


@kernel
def segment_words(
    trie: tuple,
    hmm: tuple,
    mode: int,
    classes: ndarray,
    spans: tuple,
    work: ndarray,
    scores: ndarray,
    new_starts: ndarray,
    new_ends: ndarray,
) -> int:
    """Segment the Han runs among `spans`, with their adjacent words, so that t恤 is found."""
    edges, weights, log_total, forces_splits = trie
    buffer, starts, ends = spans
    code_points, boundaries, word_ends, positions = work[0], work[1], work[2], work[4]
    n_out = span = ahead = previous = 0
    while span < starts.size:
        size = 0
        while True:
            i, byte_class = starts[span], classes[starts[span]]
            while i < ends[span]:
                is_boundary = byte_class == HAN or byte_class == RARE_HAN or i == starts[span]
                positions[as_unsigned(size)], boundaries[as_unsigned(size)] = (
                    i,
                    byte_class if is_boundary else 0,
                )
                code_points[as_unsigned(size)], i = decode_character(buffer, i)
                size += 1
            span += 1
            if span == starts.size or starts[span] != i:
                break
            if byte_class == PROTECTED_START or classes[i] == PROTECTED_START:
                break
        positions[size], boundaries[size] = i, 1
        ahead = max(ahead, i)
        while ahead < min(i + _LOOKAHEAD, buffer.size):
            if buffer[as_unsigned(ahead)] == END:
                ahead += 1
                continue
            code_point, ahead = decode_character(buffer, ahead)
            _prefetch_bigram(edges, previous, code_point)
            previous = code_point
        _find_best_path(edges, weights, log_total, size, work, scores)
        start = singles_end = 0
        while start < size:
            if start >= singles_end:
                singles_end = start
                while singles_end < size and _is_single_han(work, singles_end):
                    singles_end += 1
                if (
                    singles_end - start > 1
                    and _get_weight(edges, weights, code_points, start, singles_end) < 0
                ):
                    _segment_unknown(hmm, start, singles_end, work)
            end = word_ends[as_unsigned(start)]
            if (
                forces_splits
                and start + 1 < end <= singles_end
                and _get_weight(edges, weights, code_points, start, end) == FORCE_SPLIT
            ):
                for i in range(start, end):
                    word_ends[i] = i + 1
                end = start + 1
            if mode == SEARCH:
                for length in range(2, min(4, end - start)):
                    for i in range(start, end - length + 1):
                        is_whole = boundaries[i] != 0 and boundaries[i + length] != 0
                        if (
                            is_whole
                            and _get_weight(edges, weights, code_points, i, i + length) >= 0
                        ):
                            new_starts[n_out], new_ends[n_out] = positions[i], positions[i + length]
                            n_out += 1
            new_starts[as_unsigned(n_out)], new_ends[as_unsigned(n_out)] = (
                positions[as_unsigned(start)],
                positions[as_unsigned(end)],
            )
            n_out += 1
            start = end
    return n_out


@kernel
def segment_characters(
    mode: int,
    classes: ndarray,
    spans: tuple,
    new_starts: ndarray,
    new_ends: ndarray,
) -> int:
    """Segment Han runs into characters, bigrams or both. An isolated character is kept."""
    buffer, starts, ends = spans
    n_out = 0
    for span in range(starts.size):
        i = starts[span]
        while i < ends[span]:
            start = i
            if HAN <= classes[i] <= RARE_HAN:
                end = i = decode_character(buffer, i)[1]
                if mode == CHARACTERS_AND_BIGRAMS and HAN <= classes[i] <= RARE_HAN:
                    new_starts[n_out], new_ends[n_out] = start, end
                    n_out += 1
                    end = decode_character(buffer, i)[1]
                elif mode == BIGRAMS:
                    if HAN <= classes[i] <= RARE_HAN:
                        end = decode_character(buffer, i)[1]
                    elif start > 0 and HAN <= classes[start - 1] <= RARE_HAN:
                        continue
            else:
                end = i = ends[span]
            new_starts[n_out], new_ends[n_out] = start, end
            n_out += 1
    return n_out


@inline_kernel
def _is_inside_word(buffer: ndarray, classes: ndarray, i: int) -> bool:
    if classes[i] >= EXTENDS:
        return True
    if i == 0 or not WORD <= classes[i - 1] < EXTENDS:
        return False
    return classes[i] == classes[i - 1] or (classes[i] == JOINER and buffer[i] == 0x5F)


@kernel
def mark_protected_words(
    edges: ndarray, weights: ndarray, buffer: ndarray, classes: ndarray
) -> None:
    """Mark the longest match at each position, left to right, unless it would split a word."""
    start = 0
    while start < buffer.size:
        if buffer[as_unsigned(start)] == END:
            start += 1
            continue
        code_point, after = decode_character(buffer, start)
        node, end, longest = _get_child(edges, _ROOT, code_point), after, 0
        if node >= 0 and not _is_inside_word(buffer, classes, start):
            while node >= 0:
                if weights[node] >= 0 and not _is_inside_word(buffer, classes, end):
                    longest = end
                if buffer[end] == END:
                    break
                code_point, end = decode_character(buffer, end)
                node = _get_child(edges, node, code_point)
        if longest:
            classes[start] = PROTECTED_START
            for i in range(start + 1, longest):
                classes[i] = PROTECTED
        start = max(after, longest)
