"""Testing a document against the phrases and the required and excluded terms of a query.

`constraints` has a term id or -1, and an operator, for each term. A clause is a term with one of
the first three operators, and the terms with `CONTINUE` after it. One term is a phrase too, and
in an index without positions, a phrase matches wherever all its terms occur.
"""

from numpy import ndarray

from ..utils.jit import inline_kernel, kernel
from ._postings_kernels import BLOCK_SIZE, open_column, read_bits
from ._term_cache_kernels import find_posting, locate_block, open_record, read_frequency

REQUIRE_PHRASE, EXCLUDE_PHRASE, REQUIRE_ANY, CONTINUE = range(4)


@inline_kernel
def _locate_positions(lists: tuple, bit: int, size: int, posting: int, cursor: ndarray) -> None:
    """Set `cursor` to the bit offset, width, base and count of the positions of `posting`."""
    n_before, count, lane = 0, 0, posting & (BLOCK_SIZE - 1)
    for _ in range(lists[3].shape[1]):
        first, width, base = open_column(lists[0], bit)
        n_before += lane * base
        for i in range(lane if width else 0):
            n_before += read_bits(lists[0], first + i * width, width)
        frequency, bit = read_frequency(lists, bit, size, posting)
        count += frequency
    first, width, base = open_column(lists[0], bit)
    cursor[0], cursor[1], cursor[2], cursor[3] = first + n_before * width, width, base, count


@inline_kernel
def _is_consecutive(data: ndarray, cursors: ndarray) -> bool:
    """Return whether term ``j`` occurs at ``start + j`` for some `start` of at least 1."""
    start, n_aligned, j = 1, 0, 0
    while n_aligned < len(cursors):
        while True:
            if not cursors[j, 3]:
                return False
            earliest = read_bits(data, cursors[j, 0], cursors[j, 1]) + cursors[j, 2] - j
            if earliest >= start:
                break
            cursors[j, 0] += cursors[j, 1]
            cursors[j, 3] -= 1
        n_aligned, start = n_aligned + 1 if earliest == start else 1, earliest
        j = j + 1 if j + 1 < len(cursors) else 0
    return True


@kernel
def satisfies_constraints(index: tuple, constraints: tuple, document: int, work: ndarray) -> bool:
    """Return whether `document` satisfies all clauses. `work` has a row for each term."""
    (lists, _, slots, arena, _), (terms, operators) = index, constraints
    start = 0
    while start < terms.size:
        stop, n_present = start, 0
        while stop == start or (stop < terms.size and operators[stop] == CONTINUE):
            if terms[stop] >= 0:
                layout = open_record(arena, slots[terms[stop]])
                work[stop, 0] = find_posting(arena, layout, document)
                n_present += work[stop, 0] >= 0
            stop += 1
        is_any = operators[start] == REQUIRE_ANY
        is_match = n_present > 0 if is_any else n_present == stop - start
        if is_match and not is_any and n_present > 1 and lists[4]:
            for j in range(start, stop):
                bit, size = locate_block(arena, slots[terms[j]], work[j, 0])
                _locate_positions(lists, bit, size, work[j, 0], work[j])
            is_match = _is_consecutive(lists[0], work[start:stop])
        if is_match == (operators[start] == EXCLUDE_PHRASE):
            return False
        start = stop
    return True
