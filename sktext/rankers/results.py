"""The results of searches."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..index.scores import SparseScores
from ..utils.arrays import gather_rows
from ..utils.display import TableReprMixin

type Metadata = dict[str, np.ndarray]


class Ranking(TableReprMixin):
    """The documents found for one query, in descending order of score.

    Iteration yields (id, score) pairs, and a slice is the `Ranking` of one page.

    Attributes
    ----------
    indices : ndarray of int64
        Indices among the indexed documents.
    ids : ndarray
        The documents' ids, which are their row numbers unless others were given.
    scores : ndarray of float64
        Higher is more similar.
    metadata : dict of str to ndarray
        The values of each metadata column for these documents.
    """

    def __init__(
        self,
        indices: np.ndarray,
        ids: np.ndarray,
        scores: np.ndarray,
        metadata: Metadata | None = None,
    ) -> None:
        self.indices = indices
        self.ids = ids
        self.scores = scores
        self.metadata = metadata or {}

    def __getitem__(self, key: Any) -> Any:
        """Return the (id, score) of one hit, or the `Ranking` of a slice, a mask or a list."""
        if isinstance(key, int | np.integer):
            return next(iter(self[[key]]))
        return Ranking(*_take_entries(self, key))

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[tuple[Any, float]]:
        """Yield (id, score) pairs."""
        return zip(self.ids.tolist(), self.scores.tolist(), strict=True)

    def _get_title(self) -> str:
        return f"Ranking (hits: {len(self):,})"

    def _get_columns(self) -> dict[str, Any]:
        ranks = np.arange(1, len(self) + 1)
        return _get_hit_columns(self, rank=ranks)


class Hits(TableReprMixin, Sequence):
    """One `Ranking` for each query, over flat arrays.

    Attributes
    ----------
    offsets : ndarray of shape (n_queries + 1,)
        The hits of query ``q`` are at ``offsets[q]:offsets[q + 1]`` in the other arrays.
    indices, ids, scores, metadata
        As in `Ranking`, concatenated over the queries.
    k : int
        The number of hits requested for each query, or for ``k=None`` the largest hit count.
    """

    def __init__(
        self,
        offsets: np.ndarray,
        indices: np.ndarray,
        ids: np.ndarray,
        scores: np.ndarray,
        k: int,
        metadata: Metadata | None = None,
    ) -> None:
        self.k = k
        self.offsets = offsets
        self.indices = indices
        self.ids = ids
        self.scores = scores
        self.metadata = metadata or {}

    @property
    def matches(self) -> SparseScores:
        return SparseScores(self.offsets, self.indices, self.scores)

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, key: Any) -> Any:
        """Return the `Ranking` of one query, or the `Hits` of a slice, a mask or a list."""
        if isinstance(key, int | np.integer):
            query = range(len(self))[key]
            entries = slice(self.offsets[query], self.offsets[query + 1])
            return Ranking(*_take_entries(self, entries))
        selected, offsets = gather_rows(self.offsets, np.arange(len(self))[key])
        indices, ids, scores, metadata = _take_entries(self, selected)
        return Hits(offsets, indices, ids, scores, self.k, metadata)

    def _get_title(self) -> str:
        return f"Hits (queries: {len(self):,}, hits: {len(self.indices):,})"

    def _get_columns(self) -> dict[str, Any]:
        return _get_hit_columns(self, query=self.matches.row_indices, rank=self.matches.ranks + 1)


def _take_entries(
    hits: Ranking | Hits, key: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray, Metadata]:
    metadata = {name: values[key] for name, values in hits.metadata.items()}
    return hits.indices[key], hits.ids[key], hits.scores[key], metadata


def _get_hit_columns(hits: Ranking | Hits, **columns: np.ndarray) -> dict[str, Any]:
    columns |= {"index": hits.indices, "id": hits.ids, "score": hits.scores}
    return columns | {
        f"metadata_{name}" if name in columns else name: values
        for name, values in hits.metadata.items()
    }


class Explanation(TableReprMixin):
    """The contributions to the score of one document for one query, in descending order.

    Each column is also an attribute, such as ``explanation.term``.

    Attributes
    ----------
    score : float
        The document's score, as `search` and `similarity` return it.
    columns : dict of str to ndarray
        One row for each part. The last column is ``contribution``.
    measure : {"score", "distance"}
        What the contributions sum to.
    total : float
        Their sum.
    """

    def __init__(self, score: float, columns: Mapping[str, Any], measure: str = "score") -> None:
        order = (-np.asarray(columns["contribution"], float)).argsort(kind="stable")
        self.score = float(score)
        self.columns = {name: np.asarray(values)[order] for name, values in columns.items()}
        self.measure = measure

    @property
    def total(self) -> float:
        return float(self.columns["contribution"].sum())

    def __len__(self) -> int:
        return len(self.columns["contribution"])

    def __getattr__(self, name: str) -> np.ndarray:
        try:
            return self.__dict__["columns"][name]
        except KeyError:
            raise AttributeError(f"This explanation has no column {name!r}.") from None

    def _get_title(self) -> str:
        return f"Explanation ({self.measure}: {self.total:.4f})"

    def _get_columns(self) -> dict[str, Any]:
        return self.columns
