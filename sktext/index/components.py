"""The two ways in which a join bounds its result: by a limit, or by one match for a component."""

from typing import NamedTuple

import numpy as np

MAX_PAIRS = 50_000_000  # bounds the memory of a result


class TooManyPairsError(ValueError):
    """A join has more matches than its limit."""


def check_pair_count(n_pairs: int, max_pairs: float) -> None:
    if n_pairs > max_pairs:
        raise TooManyPairsError(
            f"There are more than {max_pairs:,} matches, which is the limit. Increase threshold, "
            "or use labels_, representative_indices_ or predict, which list no pairs."
        )


class Components(NamedTuple):
    """The connected components of the documents. Each of `parents` starts as a root.

    A join returns at least one match in each component that a query matches. With `merges`, the
    queries are the documents, each match merges two components, and the result is a spanning
    forest; such a join needs a single thread.
    """

    parents: np.ndarray
    merges: bool

    def make_forest(self, n_candidates: int) -> tuple:
        """Return the `forest` of `_component_kernels`, for one list of candidates."""
        return self.parents, np.zeros(n_candidates * bool(len(self.parents)), np.int32), self.merges

    def select_matches(self, is_match: np.ndarray, first_query: int) -> None:
        """Keep one match for each component in the rows of a dense mask, in place."""
        parents = self.parents  # stays flat
        for query, row in enumerate(is_match if len(parents) else (), first_query):
            first = query if self.merges else row.argmax()
            is_first_kept = row[first] and not self.merges
            others = np.flatnonzero(row & (parents != parents[first]))
            roots, indices = np.unique(parents[others], return_index=True)
            row[:] = False
            row[others[indices]], row[first] = True, is_first_kept
            if self.merges and len(roots):
                parents[np.isin(parents, roots)] = parents[first]


NO_COMPONENTS = Components(np.empty(0, np.int64), False)
