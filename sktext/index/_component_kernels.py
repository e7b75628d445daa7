"""A union-find forest, with which a join skips the documents of one connected component.

`forest` is the parent of each document, the `skips` of a list of candidates, and whether a match
merges two components. The candidates from ``j`` to ``j + skips[j]`` are in one component, which
stays true because components only grow. Without parents, nothing is skipped.
"""

from numpy import ndarray

from ..utils.jit import as_int64, inline_kernel


@inline_kernel
def find_root(parents: ndarray, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@inline_kernel
def find_query_root(forest: tuple, query: int) -> int:
    """Return the root to skip before the first match, or -1."""
    if forest[2]:
        return find_root(forest[0], query)
    return -1


@inline_kernel
def skip_component(forest: tuple, candidates: ndarray, start: int, stop: int, root: int) -> int:
    """Return the first index from `start` whose document, the low 32 bits, is not under `root`."""
    parents, skips, _ = forest
    end = start
    while end < stop and find_root(parents, as_int64(candidates[end]) & 0xFFFFFFFF) == root:
        end += skips[end] + 1
    while start < end:  # path compression, without which a list takes quadratic time
        following = start + skips[start] + 1
        skips[start] = end - start - 1
        start = following
    return end


@inline_kernel
def add_match(forest: tuple, document: int, root: int) -> int:
    """Return the root to skip after a match, or -1. `root` is the query's if components merge."""
    parents, _, merges = forest
    if not parents.size:
        return -1
    if not merges:
        return find_root(parents, document)
    parents[find_root(parents, document)] = root
    return root
