"""Table-driven normalization of UTF-8, and finding words. Each byte gets a character class."""

import numpy as np
from numpy import ndarray, uint64

from ..utils.jit import (
    as_int64,
    as_unsigned,
    count_bits,
    inline_kernel,
    kernel,
    load_word,
    store_word,
)
from .spans import END

GAP, SPACE, CLAUSE, JOINER, HAN, RARE_HAN, PROTECTED, PROTECTED_START, MARK, EMOJI, FLAG = range(11)
# Each script has a class: from NGRAM on if it is split into bigrams, and from WORD on otherwise.
NGRAM, WORD = 16, 32
# Set in the class of a mark in an n-gram script, which extends the preceding character.
EXTENDS = 0x80
NO_BOUNDARY, HYPHEN_BOUNDARY, SPACE_BOUNDARY, CLAUSE_BOUNDARY = range(4)
_APOSTROPHE, _AT, _COLON, _COMMA, _HASH, _HYPHEN, _PERIOD, _PLUS, _SLASH = b"'@:,#-.+/"
_UNDERSCORE, _SPACE, _LETTER_N, _LETTER_S, _LETTER_T = b"_ nst"

# A table entry is two uint64 values: up to seven normalized bytes, and their classes. The top byte
# of each has KNOWN set; that of the first also contains the length and flags.
KNOWN, NEEDS_CONTEXT, HAS_HAN, LENGTH = 0x80, 0x40, 0x20, 0x07
_EVERY_BYTE = uint64(0x0101010101010101)
_HIGH_BITS = uint64(0x8080808080808080)
_IS_LOWERCASE_LATIN = np.array([chr(code_point).islower() for code_point in range(0x180)])


@inline_kernel
def get_mark_class(previous_class: int) -> int:
    """Return the class of a combining mark, which belongs to a preceding letter."""
    if previous_class < NGRAM:
        return GAP
    return previous_class | EXTENDS if previous_class < WORD else previous_class


@kernel
def normalize_bytes(
    raw: ndarray,
    tables: ndarray,
    ascii_classes: ndarray,
    lowercase: bool,
    is_normalized: ndarray,
    outputs: tuple,
) -> tuple[int, int, int, bool]:
    """Normalize `raw` by ``tables[0]``; ``tables[1]`` only classifies texts that `is_normalized`.

    The output is valid if no code point is unknown and no text needs context; such a text gets
    `is_normalized` set. Returns the size, those two counts, and whether Han characters occur.
    """
    out, classes, text_ends, unknown = outputs
    i = size = text = n_unknown = n_contextual = 0
    has_han = needs_context = False
    case_bit = uint64(0x20 if lowercase and raw.size and not is_normalized[0] else 0)
    while i < raw.size:
        byte = np.int64(raw[as_unsigned(i)])
        if byte < 0x80:
            word = load_word(raw, i) if i + 8 <= raw.size else _HIGH_BITS
            if word & _HIGH_BITS == 0:
                # Adding sets a byte's top bit from "A" on, and from past "Z" on.
                upper = (word + uint64(0x3F) * _EVERY_BYTE) ^ (word + uint64(0x25) * _EVERY_BYTE)
                store_word(out, size, word | ((upper & _HIGH_BITS) >> uint64(7)) * case_bit)
                for j in range(8):
                    classes[as_unsigned(size + j)] = ascii_classes[
                        word >> uint64(8 * j) & uint64(0x7F)
                    ]
                i += 8
                size += 8
            else:
                out[as_unsigned(size)] = byte | np.int64(case_bit) if 0x41 <= byte <= 0x5A else byte
                classes[as_unsigned(size)] = ascii_classes[as_unsigned(byte)]
                i += 1
                size += 1
            continue
        if byte == END:
            out[as_unsigned(size)], classes[as_unsigned(size)], text_ends[text] = END, CLAUSE, size
            if needs_context:
                is_normalized[text], needs_context = 1, False
                n_contextual += 1
            i, size, text = i + 1, size + 1, text + 1
            case_bit = uint64(0x20 if lowercase and i < raw.size and not is_normalized[text] else 0)
            continue
        width = 2 + (byte >= 0xE0) + (byte >= 0xF0)
        code_point = byte & (0x7F >> width)
        for j in range(1, width):
            code_point = code_point << 6 | raw[as_unsigned(i + j)] & 0x3F
        i += int(width)
        normalized = tables[is_normalized[text], as_unsigned(code_point), 0]
        entry_classes = tables[is_normalized[text], as_unsigned(code_point), 1]
        flags = np.int64(normalized >> uint64(56))
        if not (normalized & entry_classes) >> uint64(63):
            unknown[n_unknown] = code_point
            n_unknown += 1
            continue
        needs_context |= flags & NEEDS_CONTEXT != 0
        if entry_classes & uint64(0xFF) == MARK:
            previous_class = np.int64(classes[size - 1]) if size else GAP
            entry_classes = _EVERY_BYTE * uint64(get_mark_class(previous_class))
        has_han |= flags & HAS_HAN != 0
        store_word(out, size, normalized)
        store_word(classes, size, entry_classes)
        size += int(flags & LENGTH)
    return size, n_unknown, n_contextual, has_han


@inline_kernel
def _is_digit(byte: int) -> bool:
    return 0x30 <= byte <= 0x39


@inline_kernel
def _is_word_class(byte_class: int) -> bool:
    return WORD <= byte_class < EXTENDS


@inline_kernel
def _is_joiner(
    buffer: ndarray, name_start: int, start: int, end: int, word_end: int, joins_punctuation: bool
) -> bool:
    """Return whether ``buffer[start:end]`` joins two words, of which the second ends at `word_end`.

    The rules for punctuation follow UAX 29, and add dates and e-mail addresses. `name_start` is the
    start of the token, or its last @.
    """
    left, byte, right = buffer[start - 1], buffer[start], buffer[end]
    if end - start > 1 or byte == _UNDERSCORE:
        while start < end and buffer[start] == _UNDERSCORE:
            start += 1
        return start == end
    is_one_letter = word_end == end + 1
    if not joins_punctuation:
        is_negation = left | 0x20 == _LETTER_N and right | 0x20 == _LETTER_T and is_one_letter
        return byte == _APOSTROPHE and is_negation
    if byte == _AT:
        return True
    if _is_digit(right):
        is_numeric = byte == _COLON or _COMMA <= byte <= _SLASH  # also the hyphen and the period
        return is_numeric and _is_digit(left)
    if byte == _APOSTROPHE:
        return not (is_one_letter and right | 0x20 == _LETTER_S) and not _is_digit(left)
    return byte == _PERIOD and not _is_digit(buffer[name_start])


@inline_kernel
def _measure_suffix(buffer: ndarray, classes: ndarray, start: int, end: int) -> int:
    """Return the length of the ++ in c++ or the # in c#, and otherwise 0."""
    if _is_digit(buffer[end - 1]) or classes[end] != GAP:
        return 0
    if buffer[end] == _HASH:
        return int(end - start == 1 and classes[end + 1] != WORD)
    if buffer[end + 1] != _PLUS or classes[end + 1] != GAP:
        return 0
    return 2 if classes[end + 2] != WORD or _is_digit(buffer[end + 2]) else 0


@inline_kernel
def _is_possessive(buffer: ndarray, start: int, end: int) -> bool:
    """Return whether a word is the s of a possessive, and not a quoted letter."""
    if start < 2 or buffer[as_unsigned(start - 1)] != _APOSTROPHE or end - start > 1:
        return False
    is_attached = _SPACE < buffer[start - 2] < END
    is_after_word = _is_digit(buffer[start - 2]) or 0x61 <= buffer[start - 2] | 0x20 <= 0x7A
    is_quoted = buffer[end] == _APOSTROPHE and not is_after_word
    return buffer[start] | 0x20 == _LETTER_S and is_attached and not is_quoted


@inline_kernel
def _skip_cluster(buffer: ndarray, classes: ndarray, i: int) -> int:
    """Return the end of the character at `i`, with the marks that extend it."""
    i += 1
    while buffer[as_unsigned(i)] & 0xC0 == 0x80 or classes[as_unsigned(i)] >= EXTENDS:
        i += 1
    return i


@kernel
def find_words(
    buffer: ndarray,
    classes: ndarray,
    min_length: int,
    joins_punctuation: bool,
    edges: ndarray,
    starts: ndarray,
    ends: ndarray,
) -> int:
    """Find the words, emoji, bigrams, protected words and Han runs. `buffer` ends with END."""
    n_runs, previous = 0, GAP
    for i in range(classes.size):
        byte_class = classes[i] & (EXTENDS - 1) if classes[i] > CLAUSE else GAP
        edges[as_unsigned(n_runs)] = i
        n_runs += byte_class != previous
        previous = byte_class
    # Invariant: run r spans edges[r] to edges[r + 1], and the last run is a gap.
    run = size = 0
    while run < n_runs - 1:
        start = edges[as_unsigned(run)]
        byte_class = classes[as_unsigned(start)] & (EXTENDS - 1)
        run += 1
        end = edges[as_unsigned(run)]
        if byte_class >= WORD:
            name_start = start
            while run + 2 < n_runs:
                after, gap_class = edges[as_unsigned(run + 1)], classes[as_unsigned(end)]
                # One rarely true condition, because a mispredicted branch costs more than a word.
                is_punctuation = (after - end == 1) & (buffer[as_unsigned(end)] != _SPACE)
                is_punctuation &= joins_punctuation & (gap_class < JOINER)
                if not (is_punctuation | (gap_class == JOINER)) or not _is_word_class(
                    classes[after]
                ):
                    break
                word_end = edges[run + 2]
                if not _is_joiner(buffer, name_start, end, after, word_end, joins_punctuation):
                    break
                name_start = end if buffer[as_unsigned(end)] == _AT else name_start
                run += 2
                end = edges[as_unsigned(run)]
            if joins_punctuation:
                if _is_possessive(buffer, start, end):
                    continue
                if buffer[as_unsigned(end)] == _PLUS or buffer[as_unsigned(end)] == _HASH:
                    end += _measure_suffix(buffer, classes, start, end)
            elif min_length > 1 and _skip_cluster(buffer, classes, start) == end:
                continue
            run += classes[as_unsigned(edges[as_unsigned(run)])] <= CLAUSE
        elif byte_class >= EMOJI:
            while True:  # writes all tokens of the run but the last
                middle = stop = _skip_cluster(buffer, classes, start)
                if middle < end and byte_class != EMOJI:
                    stop = _skip_cluster(buffer, classes, middle)
                if stop >= end:
                    break
                starts[size], ends[size] = start, stop
                size += 1
                start = middle if byte_class >= NGRAM else stop
        elif byte_class == PROTECTED_START:
            run += classes[end] == PROTECTED
            end = edges[run]
        elif byte_class != HAN and byte_class != RARE_HAN:
            continue
        starts[as_unsigned(size)], ends[as_unsigned(size)] = start, end
        size += 1
    return size


@kernel
def locate_words(
    text: tuple, starts: ndarray, ends: ndarray, offsets: ndarray, boundaries: ndarray
) -> None:
    """Write the offset of each text among the words, and their `boundaries` unless it is empty."""
    buffer, classes, text_ends = text
    for word in range(1, boundaries.size):
        gap_start = min(ends[word - 1], starts[word])
        length = starts[word] - gap_start
        # A gap of up to two bytes needs no branch.
        is_clause = classes[as_unsigned(gap_start)] == CLAUSE
        is_clause |= classes[as_unsigned(gap_start + (length > 1))] == CLAUSE
        if (length > 2) & (not is_clause):
            for i in range(gap_start + 2, gap_start + length):
                is_clause |= classes[as_unsigned(i)] == CLAUSE
        is_hyphen = (length == 1) & (buffer[as_unsigned(gap_start)] == _HYPHEN)
        boundary = HYPHEN_BOUNDARY if is_hyphen else SPACE_BOUNDARY * (length > 0)
        boundaries[word] = CLAUSE_BOUNDARY if is_clause else boundary
    if boundaries.size:  # END has the class CLAUSE, which covers the later texts
        boundaries[0] = CLAUSE_BOUNDARY
    word = offsets[0] = 0
    for row in range(text_ends.size):
        while word < starts.size and starts[as_unsigned(word)] < text_ends[row]:
            word += 1
        offsets[row + 1] = word


@kernel
def merge_boundaries(
    ids: ndarray, mapping: ndarray, boundaries: ndarray, new_boundaries: ndarray
) -> None:
    """Drop the words that map to -1. The next word gets their strongest boundary, or a space."""
    size, pending = 0, NO_BOUNDARY
    for i in range(ids.size):
        pending = max(pending, as_int64(boundaries[i]))
        if mapping[as_unsigned(ids[i])] < 0:
            pending = max(pending, SPACE_BOUNDARY)
        else:
            new_boundaries[as_unsigned(size)] = pending
            size, pending = size + 1, NO_BOUNDARY


@inline_kernel
def _is_upper(byte: int) -> bool:
    return 0x41 <= byte <= 0x5A


@inline_kernel
def _decode_latin_letter(raw: ndarray, i: int) -> int:
    """Return the code point of the Latin letter below U+0180 that contains byte `i`, or 0."""
    start = i - 1 if raw[i] & 0xC0 == 0x80 else i
    lead = np.int64(raw[start])
    if 0xC3 <= lead <= 0xC5:
        return (lead & 0x1F) << 6 | raw[start + 1] & 0x3F
    return lead if 0x61 <= lead | 0x20 <= 0x7A else 0  # type: ignore[return-value]


@inline_kernel
def _is_lower(raw: ndarray, i: int) -> bool:
    return _IS_LOWERCASE_LATIN[_decode_latin_letter(raw, i)]


@kernel
def _starts_case_part(raw: ndarray, i: int) -> bool:
    """Return whether `i` is at the D of parseDate or the S of HTTPServer, but not the L of URLs."""
    if not _is_upper(raw[as_unsigned(i)]):
        return False
    if _is_upper(raw[i - 1]):
        return _is_lower(raw, i + 1) and _is_lower(raw, i + 2)
    return _is_lower(raw, i - 1)


@inline_kernel
def _find_case_changes(raw: ndarray, i: int) -> uint64:
    """Return 0 if `_starts_case_part` is false for the eight bytes from `i` on."""
    before, word, after = load_word(raw, i - 1), load_word(raw, i), load_word(raw, i + 1)
    one, two = uint64(1), uint64(2)
    # The shifts move bit 6, which letters have, and bit 5, which small letters have, to the top.
    is_upper = ~word & word << one & ~(word << two)
    is_next_lower = after | (after << one & after << two)
    return is_upper & (before | (before << one & (before << two | is_next_lower))) & _HIGH_BITS


@kernel
def write_case_parts(raw: ndarray, out: ndarray) -> int:
    """Write the parts of each camelCase run of letters, each followed by END, and return the size.

    An empty string marks the end of each text that precedes a part.
    """
    size, i, n_pending_texts = 0, 1, int(raw[0] == END)
    while i < raw.size:
        if i + 9 <= raw.size and not _find_case_changes(raw, i):
            word = load_word(raw, i)
            word &= word << uint64(1)
            word &= word << uint64(2)  # in UTF-8, only END has its top five bits set
            n_pending_texts += count_bits(word & word << uint64(1) & _HIGH_BITS)
            i += 8
            continue
        byte = raw[as_unsigned(i)]
        if byte == END:
            n_pending_texts += 1
        elif _is_upper(byte) and _starts_case_part(raw, i):
            for _ in range(n_pending_texts):
                out[size] = END
                size += 1
            n_pending_texts = 0
            while i > 0 and _decode_latin_letter(raw, i - 1):
                i -= 1
            start = i
            while _decode_latin_letter(raw, i):
                out[size] = END
                size += i > start and _starts_case_part(raw, i)
                out[size] = raw[i]
                size, i = size + 1, i + 1
            out[size] = END
            size += 1
            continue
        i += 1
    return size


@kernel
def collapse_spaces(
    buffer: ndarray, classes: ndarray, keep_single: bool, text_ends: ndarray
) -> int:
    """Replace each run of white space by one space, in place, and return the new size."""
    i = size = text = 0
    while i < buffer.size:
        if classes[as_unsigned(i)] == SPACE:
            end, n_characters = i, 0
            while classes[as_unsigned(end)] == SPACE:
                n_characters += buffer[as_unsigned(end)] & 0xC0 != 0x80
                end += 1
            if n_characters > 1 or not keep_single:
                i = end - 1
                buffer[as_unsigned(i)] = 0x20
        elif buffer[as_unsigned(i)] == END:
            text_ends[text] = size
            text += 1
        buffer[as_unsigned(size)], classes[as_unsigned(size)] = (
            buffer[as_unsigned(i)],
            classes[as_unsigned(i)],
        )
        i += 1
        size += 1
    return size
