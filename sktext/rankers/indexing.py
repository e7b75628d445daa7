"""The half of `BaseRanker` that builds and updates an index, with its ids and metadata."""

from abc import ABCMeta, abstractmethod
from typing import Any, Self

import numpy as np

from ..index.documents import DocumentTable
from ..text.ids import as_id_array
from ..utils.snapshot import updates_atomically
from ..utils.validation import check_fitted_attribute, check_integer
from .inputs import (
    as_text_column,
    count_rows,
    find_corpus_ids,
    find_row_index,
    is_table,
    materialize_iterator,
    read_metadata,
)

_SEARCH_PARAMETERS = {"n_neighbors", "graph_distance", "n_jobs", "verbose"}


class IndexingMixin(metaclass=ABCMeta):
    """Keeps the document table and the index of a subclass in the same order."""

    n_neighbors: int
    _documents: DocumentTable
    _texts: list | None = None
    # Whether documents arrive as a list. A ranker that reads other containers itself unsets it.
    _reads_text_lists = True
    # Whether an update raises an error after `set_params`, instead of applying the new values.
    _has_fixed_parameters = False

    @abstractmethod
    def build_index(self, X: Any) -> int:
        """Validate the parameters and index the documents, by assigning attributes.

        Parameters
        ----------
        X : documents
            As passed to `fit`.

        Returns
        -------
        n_documents : int
        """

    def add_documents(self, X: Any) -> int:
        """Append documents to the index, by assigning attributes without mutating their values.

        The default calls `build_index` on all texts, which are kept for that purpose. Override it
        together with `delete_documents`.

        Parameters
        ----------
        X : documents

        Returns
        -------
        n_added : int
        """
        texts = list(X)
        self._rebuild(self._get_texts() + texts)
        return len(texts)

    def delete_documents(self, indices: np.ndarray) -> None:
        """Delete documents from the index, by assigning attributes without mutating their values.

        Parameters
        ----------
        indices : ndarray
            Distinct and ascending. Later documents move to lower indices.
        """
        texts = self._get_texts()
        self._rebuild([texts[i] for i in np.delete(np.arange(len(texts)), indices).tolist()])

    @updates_atomically
    def fit(self, X: Any, y: Any = None, *, ids: Any = None, metadata: Any = None) -> Self:
        """Index documents. An empty list starts an index that the first update builds.

        Parameters
        ----------
        X : iterable of texts, or Corpus
        y : ignored
        ids : iterable, default=None
            A distinct id for each document. The default is the ids of a Corpus, or the row numbers.
        metadata : DataFrame or dict of columns, default=None
            A row for each document, for `where` filters. Hits include these columns.

        Returns
        -------
        self : ranker
        """
        self._start_index(X, ids, metadata, is_batch=False)
        return self

    @updates_atomically
    def partial_fit(self, X: Any, y: Any = None, *, ids: Any = None, metadata: Any = None) -> Self:
        """Add new documents. Other threads can search meanwhile, and an error changes nothing.

        Parameters
        ----------
        X, y, ids, metadata
            As in `fit`. Default ids continue from the last document ever added.

        Returns
        -------
        self : ranker
        """
        if not self._is_built():
            self._start_index(X, ids, metadata, is_batch=True)
            return self
        self._check_same_parameters()
        n_added = self._add(X, ids := materialize_iterator(ids))
        added = self._read_ids(X, ids, n_added, self._documents.history.n_added)
        added = self._describe_rows(added, X, ids, metadata)
        if n_added:
            self._documents = self._documents.extend(added)
        return self

    @updates_atomically
    def upsert(self, X: Any, *, ids: Any = None, metadata: Any = None) -> Self:
        """Add documents, and delete those that had the same ids, in one atomic update.

        Parameters
        ----------
        X, ids, metadata
            As in `fit`. `ids` is required unless `X` is a Corpus with ids.

        Returns
        -------
        self : ranker
        """
        if ids is None and (corpus_ids := find_corpus_ids(X)) is not None:
            ids = corpus_ids.ids
        if (ids := materialize_iterator(ids)) is None:
            raise ValueError(
                "upsert needs the ids of the documents. To append without ids, use partial_fit."
            )
        if self._is_built():
            indices = self._documents.find_indices(as_id_array(ids))
            self._delete(indices[indices >= 0])
        return self.partial_fit(X, ids=ids, metadata=metadata)

    @updates_atomically
    def remove(self, ids: Any) -> Self:
        """Delete documents. Later documents keep their ids, and their indices decrease.

        Parameters
        ----------
        ids : collection of ids

        Returns
        -------
        self : ranker
        """
        self._delete(self._get_documents().resolve_ids(ids, "ids"))
        return self

    @property
    def n_documents_(self) -> int:
        """The number of indexed documents."""
        return len(self._get_documents())

    @property
    def ids_(self) -> np.ndarray:
        """The id of each indexed document."""
        documents = self._get_documents()
        return documents.get_ids(np.arange(len(documents)))

    @property
    def metadata_columns_(self) -> list[str]:
        """The names of the metadata columns."""
        return list(self._get_documents().column_types)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_documents")

    def _is_built(self) -> bool:
        """Return whether `build_index` has run, which it does for the first document."""
        return hasattr(self, "_documents") and self._documents.history.n_added > 0

    def _start_index(self, X: Any, ids: Any, metadata: Any, is_batch: bool) -> None:
        check_integer("n_neighbors", self.n_neighbors, 1)
        ids = materialize_iterator(ids)
        if count_rows(X) == 0:
            self._documents = DocumentTable.from_ids(ids, 0)
            self._describe_rows(self._documents, X, ids, metadata)
            return
        n_documents, ids = self._build(X, ids, is_batch)
        check_integer("The result of build_index", n_documents)
        self._documents = self._describe_rows(
            self._read_ids(X, ids, n_documents, 0), X, ids, metadata
        )
        self._record_parameters()

    def _describe_rows(
        self, documents: DocumentTable, X: Any, ids: Any, metadata: Any
    ) -> DocumentTable:
        """Add the metadata and the pandas index of a batch to its table."""
        if (index := find_row_index(X=X, ids=ids, metadata=metadata)) is not None:
            documents = documents.record_row_labels(index)
        return documents if metadata is None else documents.add_metadata(read_metadata(metadata))

    def _record_parameters(self: Any) -> None:
        if self._has_fixed_parameters:
            self._index_parameters = self.get_params()

    def _check_same_parameters(self: Any) -> None:
        for name, value in self.get_params().items() if self._has_fixed_parameters else ():
            old = self._index_parameters.get(name)
            is_equal = old is value or (
                isinstance(value, str | int | float) and np.isscalar(old) and old == value
            )
            if not is_equal and name.rpartition("__")[2] not in _SEARCH_PARAMETERS:
                raise ValueError(
                    f"{name} has changed since fit, and cannot be applied to the indexed "
                    "documents. Restore its value, or call fit on all documents."
                )

    def _build(self, X: Any, ids: Any, is_batch: bool) -> tuple[int, Any]:
        """Return the document count and the ids. `is_batch` means that more batches may follow."""
        X = as_text_column(X) if self._reads_text_lists else X
        if type(self).add_documents is IndexingMixin.add_documents:
            self._texts = None if is_table(X) else list(X)
        return self.build_index(X), ids

    def _add(self, X: Any, ids: Any) -> int:
        return self.add_documents(as_text_column(X) if self._reads_text_lists else X)

    def _delete(self, indices: np.ndarray) -> None:
        if len(indices := np.unique(indices)):
            self.delete_documents(indices)
            self._documents = self._documents.delete(indices)

    def _get_texts(self) -> list:
        if self._texts is None:
            raise NotImplementedError(
                f"{type(self).__name__} has no list of texts to rebuild from, so it needs both "
                "add_documents and delete_documents. Implement them, or call fit on all documents."
            )
        return self._texts

    def _rebuild(self, texts: list) -> None:
        self._texts = texts
        if texts:
            self.build_index(texts)

    def _read_ids(self, X: Any, ids: Any, n_documents: int, first_id: int) -> DocumentTable:
        return DocumentTable.from_ids(
            find_corpus_ids(X) if ids is None else ids, n_documents, first_id
        )

    def _get_documents(self) -> DocumentTable:
        check_fitted_attribute(self, "_documents")
        return self._documents
