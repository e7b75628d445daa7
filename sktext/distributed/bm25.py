"""A BM25 ranker whose index stays on Dask's workers."""

from itertools import accumulate, chain
from typing import Any

from ..index.bm25 import BM25Index, PostingsSegment
from ..index.documents import DocumentBlock, DocumentTable, History
from ..index.segments import Segment
from ..rankers.bm25.ranker import BM25Ranker
from ..rankers.bm25.schema import IndexSchema
from ..utils.snapshot import reads_snapshot
from ._graphs import compute, get_partitions, make_constant, make_task, persist
from .segments import ShardedDocumentTable, ShardList


class ShardedBM25Ranker(BM25Ranker):
    """A `BM25Ranker` with a shard for each partition of a Dask collection.

    Idf and mean lengths are those of the whole collection, so all results equal a single index's.
    The parameters and methods are those of `BM25Ranker`, and `n_jobs` is the number of threads
    per task.

    `fit` and `partial_fit` take a Dask bag or Series of texts or, with `fields`, a Dask DataFrame.
    Their `ids` are a bag or Series with the same partitions. Queries are ordinary, local texts.

    The shard of a lost worker is rebuilt from its partition, so the collection's source must
    not change while the ranker is in use.
    """

    def fit_transform(self, X: Any, y: Any = None, *, ids: Any = None, metadata: Any = None) -> Any:
        """Raise `ValueError`, because the graph of all documents would not fit in one process."""
        raise ValueError(
            "fit_transform would bring every document to this process as a query. Call fit, and "
            "then transform on batches of local texts."
        )

    @reads_snapshot
    def gather(self) -> BM25Ranker:
        """Fetch the whole index into this process.

        Returns
        -------
        ranker : BM25Ranker
            An ordinary ranker, which `save` can store.
        """
        documents: Any = self._get_documents()
        index = self._index
        ranker = BM25Ranker()
        ranker.__dict__ = self.__dict__.copy()
        ranker._documents = DocumentTable(
            documents.segments.to_local(), documents.history, documents.column_types
        )
        ranker._index = BM25Index(index.segments.to_local(), index.impacts.parameters)  # type: ignore[attr-defined]
        return ranker

    def _infer_schema(self, X: Any, fields: tuple | None) -> IndexSchema:
        return super()._infer_schema(None, None)._replace(fields=fields)

    def _read_segments(self, X: Any, may_be_empty: bool = True) -> ShardList:
        schema = make_constant(self._schema)
        parts = get_partitions(X)
        batches = [make_task(IndexSchema.read_documents, schema, p, self.n_jobs, 0) for p in parts]
        results = persist(
            [make_task(_read_shard, batch) for batch in batches] + [batch[1] for batch in batches]
        )
        shards, tables = results[: len(parts)], compute(results[len(parts) :])
        self._schema = self._schema.add_stem_tables(list(chain.from_iterable(tables)))
        # Empty shards are dropped, but `_read_ids` needs the size of every partition.
        self._partition_sizes = compute([make_task(len, shard) for shard in shards])
        return ShardList(shards, self._partition_sizes)

    def _read_ids(self, X: Any, ids: Any, n_documents: int, first_id: int) -> DocumentTable:
        sizes = self.__dict__.pop("_partition_sizes")
        parts = [None] * len(sizes) if ids is None else get_partitions(ids, "ids")
        if len(parts) != len(sizes):
            raise ValueError(
                f"X has {len(sizes)} partitions, but ids has {len(parts)}. Take both from one "
                "collection, as in frame['text'] and frame['id']."
            )
        arguments = zip(parts, sizes, accumulate(sizes, initial=first_id), strict=False)
        shards = ShardList.from_tasks([make_task(_read_id_shard, *each) for each in arguments])
        documents = ShardedDocumentTable(shards, History(n_documents, ids is not None, ids is None))
        if ids is not None:
            documents.check_distinct_ids()
        return documents


def _read_shard(batch: tuple) -> PostingsSegment:
    return PostingsSegment(batch[0])


def _read_id_shard(ids: Any, n_documents: int, first_id: int) -> Segment:
    return Segment(DocumentBlock.from_ids(ids, n_documents, first_id))
