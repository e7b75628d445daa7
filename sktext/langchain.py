"""A LangChain retriever over any ranker. This module needs the extra ``langchain``."""

from collections.abc import Iterable
from typing import Any, Self
from uuid import uuid4

from sklearn.base import clone

from .rankers.base import BaseRanker
from .rankers.bm25.ranker import BM25Ranker
from .utils.validation import import_extra

import_extra("langchain_core", "langchain")

from langchain_core.documents import Document  # noqa: E402
from langchain_core.retrievers import BaseRetriever  # noqa: E402
from langchain_core.runnables import run_in_executor  # noqa: E402
from pydantic import ConfigDict  # noqa: E402

# The metadata column that contains the whole metadata dict of each LangChain document.
_METADATA_COLUMN = "langchain_metadata"


class RankerRetriever(BaseRetriever):
    """Retrieve documents with a fitted ranker that has the texts as a metadata column.

    ``invoke(query, k=..., where=..., min_score=...)`` overrides the parameters for one call. The
    metadata of each result includes its ``score``.

    Parameters
    ----------
    ranker : ranker
    text_column : str, default="text"
        The metadata column that becomes ``page_content``.
    k, where, min_score
        As in `BaseRanker.search`. `k` is 4 by default. The conditions of a call's `where` are
        added to those of the retriever, and cannot replace them.
    filter_columns : list of str, default=[]
        The keys of the documents' metadata that `add_documents` makes available to `where`.
    """

    # An ignored option, such as ``filter``, would return documents that it should exclude.
    model_config = ConfigDict(arbitrary_types_allowed=True, extra="forbid")

    ranker: BaseRanker
    text_column: str = "text"
    k: int | None = 4
    where: dict[str, Any] | None = None
    min_score: float | None = None
    filter_columns: list[str] = []  # noqa: RUF012 (pydantic copies defaults)

    @classmethod
    def from_documents(
        cls, documents: Iterable[Document], ranker: BaseRanker | None = None, **options: Any
    ) -> Self:
        """Index LangChain documents.

        Parameters
        ----------
        documents : iterable of Document
        ranker : ranker, default=None
            A clone of it is fitted. None is ``BM25Ranker()``.
        **options
            The other parameters of the retriever.

        Returns
        -------
        retriever : RankerRetriever
        """
        retriever = cls(ranker=clone(BM25Ranker() if ranker is None else ranker).fit([]), **options)
        retriever.add_documents(documents)
        return retriever

    def add_documents(self, documents: Iterable[Document]) -> list[str]:
        """Add documents, or replace those with the same ids.

        Parameters
        ----------
        documents : iterable of Document
            One without an id gets a UUID. Its metadata must consist of JSON values.

        Returns
        -------
        ids : list of str
        """
        documents = list(documents)
        texts = [document.page_content for document in documents]
        ids = [document.id or str(uuid4()) for document in documents]
        metadata: dict[str, list] = {
            name: [d.metadata.get(name) for d in documents] for name in self.filter_columns
        }
        metadata |= {self.text_column: texts, _METADATA_COLUMN: [d.metadata for d in documents]}
        if columns := self.ranker.metadata_columns_:
            metadata = {
                name: metadata.get(name, [d.metadata.get(name) for d in documents])
                for name in columns
            }
        self.ranker.upsert(texts, ids=ids, metadata=metadata)
        return ids

    def _get_relevant_documents(
        self, query: str, *, run_manager: Any, **options: Any
    ) -> list[Document]:
        fixed, extra = self.where or {}, options.pop("where", None) or {}
        if conflicts := fixed.keys() & extra.keys():
            raise ValueError(
                f"where cannot replace the retriever's condition on {min(conflicts)!r}. "
                "Use another retriever."
            )
        options = {"k": self.k, "min_score": self.min_score, **options}
        ranking = self.ranker.search(query, where=fixed | extra or None, **options)
        if len(ranking) and self.text_column not in ranking.metadata:
            raise ValueError(
                f"The ranker has no metadata column {self.text_column!r}. Fit it with "
                f"metadata={{{self.text_column!r}: texts}}, or set text_column."
            )
        columns = {name: values.tolist() for name, values in ranking.metadata.items()}
        documents = []
        for i, (id_, score) in enumerate(ranking):
            row = {name: values[i] for name, values in columns.items()}
            text, metadata = row.pop(self.text_column), row.pop(_METADATA_COLUMN, row)
            documents.append(
                Document(text or "", id=str(id_), metadata=metadata | {"score": score})
            )
        return documents

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: Any, **options: Any
    ) -> list[Document]:
        return await run_in_executor(
            None, self._get_relevant_documents, query, run_manager=run_manager, **options
        )
