"""Blocks of unit vectors, dense or sparse, arranged for exact search.

Both kinds have the same methods, which take the result of their own `encode`.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from ..utils.arrays import CSRArrays, as_read_only
from ..utils.immutable import Immutable
from ..utils.records import Fields, require, require_array, require_indices, require_offsets
from . import _dense_kernels as kernels
from .approximate import ApproximateSearch
from .dense import DenseSearch
from .inverted import InvertedLists
from .join import JoinIndex
from .posting_lists import NO_MASK
from .scores import SparseScores
from .term_cache import argsort_by_weight

# Sparse columns from here on are hashes of terms that the vectorizer did not see in fit.
FIRST_HASHED_COLUMN = 2**40
N_SPARSE_COLUMNS = 2**62

_TILE_SIZE = 2**17  # values in memory at once
_MAX_KERNEL_QUERIES = 4  # above this, converting the rows to float64 for BLAS is faster


class DenseVectors(Immutable):
    """With a `recall` below 1, `search` is approximate."""

    vectors: np.ndarray
    recall: float

    def __init__(self, vectors: Any, recall: float = 1.0) -> None:
        self._set(vectors=vectors.toarray() if sparse.issparse(vectors) else vectors, recall=recall)

    def __len__(self) -> int:
        return len(self.vectors)

    @property
    def merge_cost(self) -> int:
        return len(self)

    @property
    def queries_per_block(self) -> int:
        """Enough for BLAS, but searched in well under a second."""
        return min(max(2**35 // max(self.vectors.size, 1), 8), 256)

    @classmethod
    def merge(cls, blocks: Sequence[Self], rows: Sequence[np.ndarray]) -> Self:
        parts = [block.vectors[kept] for block, kept in zip(blocks, rows, strict=True)]
        return cls(np.concatenate(parts, dtype=parts[0].dtype), blocks[0].recall)

    def make_sibling(self, vectors: Any) -> Self:
        """Return a block of other `vectors` with the same dtype and settings."""
        return type(self)(self.encode(vectors), self.recall)

    def encode(self, queries: Any) -> np.ndarray:
        queries = queries.toarray() if sparse.issparse(queries) else queries
        return as_read_only(queries.astype(self.vectors.dtype, copy=False))

    def search(
        self, queries: np.ndarray, rows: slice, k: int, mask: np.ndarray | None
    ) -> SparseScores:
        return self.searcher.search(queries[rows], k, NO_MASK if mask is None else mask)

    def score_all(self, queries: np.ndarray, rows: slice, out: np.ndarray) -> None:
        queries, step = queries[rows].astype(np.float64), _TILE_SIZE // queries.shape[1] + 1
        if len(queries) <= _MAX_KERNEL_QUERIES:
            kernels.score_all(queries, self.vectors, out)
            return
        for start in range(0, len(self.vectors), step):
            tile = self.vectors[start : start + step].astype(np.float64, copy=False)
            np.matmul(queries, tile.T, out=(part := out[:, start : start + step]))
            part.clip(-1, 1, out=part)

    def score_pairs(
        self, queries: np.ndarray, rows: np.ndarray, documents: np.ndarray
    ) -> np.ndarray:
        scores = np.empty(len(rows))
        kernels.score_pairs(queries, self.vectors, (rows, np.array(documents, np.int64)), scores)
        return scores

    def get_feature_values(self, query: Any, document: int) -> tuple[np.ndarray, ...]:
        """Return the columns of one unencoded query, and their values in it and in the document."""
        values = np.array([self.encode(query)[0], self.vectors[document]], np.float64)
        return np.arange(values.shape[1]), *values

    def to_fields(self) -> Fields:
        return {"vectors": self.vectors, "recall": self.recall}

    @classmethod
    def from_fields(cls, fields: Fields, n_features: int) -> Self:
        return cls(require_array(fields["vectors"], "f4 f8", None, n_features), fields["recall"])

    @cached_property
    def searcher(self) -> DenseSearch | ApproximateSearch:
        exact = DenseSearch(self.vectors)
        is_approximate = self.recall < 1 and ApproximateSearch.is_worthwhile(self.vectors)
        return ApproximateSearch(self.vectors, self.recall, exact) if is_approximate else exact


class SparseVectors(Immutable):
    """`postings` has a row for each ordinary column, and then one for each of `hashed_columns`."""

    postings: CSRArrays
    hashed_columns: np.ndarray
    n_documents: int

    def __init__(self, vectors: Any) -> None:
        if (vectors := sparse.csr_array(vectors)).nnz >= 2**31:
            raise ValueError("An index is limited to 2**31 sparse values. Use several indexes.")
        is_hashed = vectors.indices >= FIRST_HASHED_COLUMN
        n_ordinary = int(vectors.indices.max(initial=-1, where=~is_hashed)) + 1
        hashed_columns, ranks = np.unique(vectors.indices[is_hashed], return_inverse=True)
        terms = vectors.indices.astype(np.int32)
        terms[is_hashed] = n_ordinary + ranks
        shape = (vectors.shape[0], n_ordinary + len(hashed_columns))
        transposed = sparse.csr_array(
            (vectors.data, terms, vectors.indptr.astype(np.int32)), shape
        ).tocsc()
        arrays = (
            transposed.indptr.astype(np.int64),
            transposed.indices.astype(np.int32, copy=False),
            transposed.data.astype(np.float64, copy=False),
        )
        self._set(
            postings=CSRArrays(*map(as_read_only, arrays)),
            hashed_columns=hashed_columns.astype(np.int64),
            n_documents=shape[0],
        )

    def __len__(self) -> int:
        return self.n_documents

    @property
    def merge_cost(self) -> int:
        return len(self.postings.values) + len(self)

    @property
    def queries_per_block(self) -> int:
        return min(max(2**30 // (self.merge_cost + 1), 1), 256)

    @classmethod
    def merge(cls, blocks: Sequence[Self], rows: Sequence[np.ndarray]) -> Self:
        parts = []
        for block, kept in zip(blocks, rows, strict=True):
            matrix = block.to_matrix()[kept]
            columns = np.append(np.arange(block._n_ordinary), block.hashed_columns)[matrix.indices]
            parts.append(CSRArrays(matrix.indptr.astype(np.int64), columns, matrix.data))
        return cls(CSRArrays.concatenate(parts).to_scipy(N_SPARSE_COLUMNS))

    def make_sibling(self, vectors: Any) -> Self:
        return type(self)(vectors)

    def to_matrix(self) -> Any:
        """Return the vectors as a CSR array with a column for each row of `postings`."""
        offsets, documents, values = self.postings
        return sparse.csc_array((values, documents, offsets), (len(self), len(offsets) - 1)).tocsr()

    def encode(self, queries: Any) -> CSRArrays:
        queries = queries if sparse.issparse(queries) else sparse.csr_array(queries)
        offsets, weights = (
            queries.indptr.astype(np.int64),
            queries.data.astype(np.float64, copy=False),
        )
        order = argsort_by_weight(offsets, weights)
        arrays = (offsets, self._find_terms(queries.indices[order]), weights[order])
        return CSRArrays(*map(as_read_only, arrays))

    def search(
        self, queries: CSRArrays, rows: slice, k: int, mask: np.ndarray | None
    ) -> SparseScores:
        hits = self._lists.search(queries, rows, k, mask)
        np.minimum(hits.scores, 1, out=hits.scores)
        return hits

    def join(
        self,
        queries: Any,
        min_score: float,
        mask: np.ndarray | None,
        n_jobs: int | None,
        *limits: Any,
    ) -> SparseScores:
        """Return `JoinIndex.search` for the unencoded `queries`."""
        queries = queries if sparse.issparse(queries) else sparse.csr_array(queries)
        entries = CSRArrays(queries.indptr, self._find_terms(queries.indices), queries.data)
        matrix = entries.filter_entries(entries.indices >= 0).to_scipy(
            len(self.postings.offsets) - 1
        )
        return self._join_index.search(matrix, min_score, mask, n_jobs, *limits)

    def score_all(self, queries: CSRArrays, rows: slice, out: np.ndarray) -> None:
        """`out` starts as zeros. Rows are scored in small groups, which stay in the cache."""
        offsets, step = (
            queries.offsets[rows.start : rows.stop + 1],
            _TILE_SIZE // (2 * len(self)) + 1,
        )
        for start in range(0, len(out), step):
            part = out[start : start + step]
            self._lists.add_scores((offsets[start : start + step + 1], *queries[1:]), part)
            if part.max() > 1:
                np.minimum(part, 1, out=part)

    def score_pairs(
        self, queries: CSRArrays, rows: np.ndarray, documents: np.ndarray
    ) -> np.ndarray:
        return self._lists.score_pairs(queries, rows, documents).clip(max=1)

    def get_feature_values(self, query: Any, document: int) -> tuple[np.ndarray, ...]:
        query = query if sparse.issparse(query) else sparse.csr_array(query)
        values = self._lists.get_values(self._find_terms(query.indices), document)
        return query.indices, query.data, values

    def to_fields(self) -> Fields:
        fields = dict(
            zip(("feature_offsets", "document_indices", "values"), self.postings, strict=True)
        )
        return fields | {"hashed_columns": self.hashed_columns, "n_documents": len(self)}

    @classmethod
    def from_fields(cls, fields: Fields, n_features: int) -> Self:
        values, n_documents = require_array(fields["values"], "f8", None), fields["n_documents"]
        offsets = require_offsets(fields["feature_offsets"], len(values))
        indices = require_indices(fields["document_indices"], "i4", len(values), stop=n_documents)
        hashed_columns = require_array(fields["hashed_columns"], "i8", None)
        require(0 <= len(offsets) - 1 - len(hashed_columns) <= n_features)
        postings = CSRArrays(*map(as_read_only, (offsets, indices, values)))
        return cls._from_fields(
            postings=postings, hashed_columns=hashed_columns, n_documents=n_documents
        )

    @property
    def _n_ordinary(self) -> int:
        return len(self.postings.offsets) - 1 - len(self.hashed_columns)

    def _find_terms(self, columns: np.ndarray) -> np.ndarray:
        """Return the row in `postings` of each column, or -1."""
        terms = np.where(columns < self._n_ordinary, columns, -1).astype(np.int32)
        if len(self.hashed_columns):
            ranks = np.minimum(
                self.hashed_columns.searchsorted(columns), len(self.hashed_columns) - 1
            )
            is_found = self.hashed_columns[ranks] == columns
            terms[is_found] = self._n_ordinary + ranks[is_found]
        return terms

    @cached_property
    def _join_index(self) -> JoinIndex:
        return JoinIndex(self.to_matrix())

    @cached_property
    def _lists(self) -> InvertedLists:
        return InvertedLists(self.postings, len(self))
