"""The inputs of a BM25 ranker: texts, tables of fields, or counts from an earlier step."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import batched, chain, islice
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ...index.postings import Postings
from ...index.term_weights import add_weights, to_scores
from ...text.analyzer import Analyzer, as_analyzer
from ...text.config import AnalyzerConfig
from ...text.corpus import Corpus, as_corpus, make_analysis_key, will_share_corpus
from ...text.counts import TermVectors
from ...text.reading import partition_texts
from ...text.rows import CHUNK_SIZE, get_table_columns, is_single_chunk, read_chunks
from ...text.stemming import StemTable
from ...text.tokens import TokenSequences
from ...text.vocabulary import Vocabulary
from ...utils.arrays import batch_rows
from ...utils.parallel import count_threads, map_threads, track_progress
from ...weighting import saturate_query_frequency
from .tokens import index_corpora, keep_stop_words, list_fields, uses_subwords

# The weights of subwords relative to whole words, in documents and in queries.
SUBWORD_FIELD_WEIGHT, _SUBWORD_QUERY_WEIGHT = 0.5, 0.5

_MAX_LENGTH = 2**31 - 1
# What one thread inverts at once: about 12 MB of text, or this many tokens of a Corpus.
_BATCH_CHUNKS, _BATCH_TOKENS = 48, 2**21


class IndexSchema(NamedTuple):
    """Counts have `n_columns`. Texts have an `analyzer`, and documents may have `fields`."""

    analyzer: Any  # an Analyzer, or None for counts
    fields: tuple[Hashable, ...] | None
    n_columns: int | None
    has_positions: bool = False

    @staticmethod
    def infer(X: Any, analyzer: Any, fields: tuple | None, has_positions: bool) -> IndexSchema:
        """Return the schema of `X`, without consuming it."""
        if _is_counts(X):
            if analyzer is not None or fields is not None or has_positions:
                raise ValueError(
                    "X contains counts, to which analyzer, fields and positions cannot apply. Pass "
                    "the texts, or set the analyzer on the step that counts."
                )
            return IndexSchema(None, None, X.shape[1])
        if analyzer is None:
            corpora = (column for column in _get_columns(X, fields) if isinstance(column, Corpus))
            analyzer = next((corpus.analyzer for corpus in corpora), None)
        analyzer = as_analyzer(analyzer)
        if has_positions and analyzer.config.chinese == "search":
            raise ValueError(
                'positions=True needs tokens in reading order, which chinese="search" does not '
                'give. Use chinese="words", whose subwords include the shorter words.'
            )
        return IndexSchema(analyzer, fields, None, has_positions)

    def tokenize_documents(self, X: Any, n_jobs: int | None, verbose: int) -> Any:
        """Return `X` with a Corpus in place of each indexed column."""
        if self.n_columns is not None:
            return X
        corpora = _read_fields(X, self.analyzer, self.fields, n_jobs, verbose)
        return corpora[0] if self.fields is None else dict(zip(self.fields, corpora, strict=True))

    def read_queries(self, X: Any, k3: float | None, n_jobs: int | None) -> TermVectors:
        """Weight terms by their counts. The fields of a table, as in a Pipeline, are joined."""
        if self._expects_counts(X):
            return _saturate_counts(self._read_counts(X), k3)
        if self.is_table(X):
            corpora = _read_fields(X, self.analyzer, self.fields, n_jobs, 0)
            return self._weight_terms(corpora, k3, n_jobs)
        corpus = as_corpus(X, self.analyzer, n_jobs)
        return corpus.get_or_compute(
            ("query terms", k3), lambda: self._weight_terms([corpus], k3, n_jobs)
        )

    def _weight_terms(self, corpora: list[Corpus], k3: float | None, n_jobs: Any) -> TermVectors:
        queries = _count_terms(corpora, k3, n_jobs)
        if uses_subwords(self.analyzer) and (
            parts := [corpus.subwords for corpus in corpora if corpus.subwords is not None]
        ):
            subwords = _count_terms(parts, k3, n_jobs)
            rows = to_scores(subwords)._replace(values=_SUBWORD_QUERY_WEIGHT * subwords.values)
            return add_weights(queries, rows, subwords.terms.vocabulary)
        return queries

    def is_table(self, X: Any) -> bool:
        return bool(self.fields) and (isinstance(X, Mapping) or getattr(X, "shape", ())[1:] > (1,))

    def read_documents(
        self, X: Any, n_jobs: int | None, verbose: int, may_be_empty: bool = True
    ) -> tuple[Postings, list[StemTable]]:
        """Return the postings of `X`, and the tables to pass to `add_stem_tables`."""
        if self._expects_counts(X):
            vectors = self._read_counts(X)
            if not may_be_empty and not len(vectors.values):
                raise ValueError("Cannot fit on an empty vocabulary: all counts in X are 0.")
            lengths = vectors.row_sums()[:, None]
            return Postings.from_tokens([vectors.terms], [0], lengths, vectors.values), []
        reader = self._get_reader(X)
        if self.fields is None and not isinstance(X, Corpus) and not will_share_corpus(X, reader):
            rounds = _split_rows(X, count_threads(n_jobs))
            return self._index_batches(rounds, reader, n_jobs, verbose, may_be_empty)
        fields = [
            column if isinstance(column, Corpus) else as_corpus(column, reader, n_jobs, verbose)
            for column in _get_columns(X, self.fields)
        ]

        def index_fields() -> tuple[Postings, list[StemTable]]:
            corpora = _convert_corpora(fields, reader, n_jobs, verbose)
            rounds = _split_corpora(corpora, count_threads(n_jobs))
            return self._index_batches(rounds, reader, n_jobs, 0, may_be_empty)

        # Postings do not depend on k1 or b, so a grid search builds them once.
        keys = [field.cache_key for field in fields]
        if None in keys:
            return index_fields()
        analysis = make_analysis_key(self.analyzer)
        key = ("postings", analysis, self.has_positions, may_be_empty, *keys[1:])
        return fields[0].get_or_compute(key, index_fields)

    def add_stem_tables(self, tables: list[StemTable]) -> IndexSchema:
        """Keep the stems of the indexed words, whichever PyStemmer release stems the queries."""
        if self.analyzer is None or not tables:
            return self
        config = reduce(AnalyzerConfig.add_stem_table, tables, self.analyzer.config)
        return self._replace(analyzer=self.analyzer.with_config(config))

    def _get_reader(self, X: Any) -> Analyzer:
        """Return the analyzer whose corpora `index_corpora` takes."""
        if not self.has_positions:
            return self.analyzer
        reader = keep_stop_words(self.analyzer)
        corpora = (column for column in _get_columns(X, self.fields) if isinstance(column, Corpus))
        if any(corpus.analyzer.config.stop_words - reader.config.stop_words for corpus in corpora):
            raise ValueError(
                "positions=True indexes stop words for phrases, but the Corpus has removed them. "
                "Build it without stop_words, and set them on the analyzer of the ranker."
            )
        return reader

    def _index_batches(
        self,
        rounds: Iterable[Sequence[list]],
        reader: Analyzer,
        n_jobs: Any,
        verbose: int,
        may_be_empty: bool,
    ) -> tuple[Postings, list[StemTable]]:
        """Compress each batch, which has a column for each field, before the next round is read."""
        stem_tables: list[StemTable] = []

        def index_batch(columns: list) -> tuple[Postings, list[StemTable], Corpus | None]:
            corpora = [as_corpus(column, reader, 1) for column in columns]
            fields = [texts for texts in list_fields(corpora, self.analyzer) if texts is not None]
            is_empty = not any(len(texts.words.ids) for texts in fields)
            postings = index_corpora(corpora, self.analyzer, self.has_positions)
            tables = [texts.stem_table for texts in fields if texts.stem_table]
            return postings, tables, fields[0] if is_empty else None

        def iterate_blocks() -> Iterator[Postings]:
            empty_corpora: list[Any] = []  # None for a batch that has tokens
            results = (r for group in rounds for r in map_threads(index_batch, group, n_jobs))
            for postings, tables, empty in track_progress(
                results, verbose, "Indexing", unit="batch"
            ):
                stem_tables.extend(tables)
                empty_corpora.append(empty)
                yield postings
            if not empty_corpora:
                postings, _, empty = index_batch([[]])
                empty_corpora.append(empty)
                yield postings
            if not may_be_empty and None not in empty_corpora:
                empty_corpora[-1].check_has_tokens()

        blocks = iterate_blocks()
        if len(head := list(islice(blocks, 2))) == 1:
            return head[0], stem_tables
        blocks = chain((head.pop(0) for _ in range(2)), blocks)
        return Postings.merge(blocks, n_jobs=n_jobs), stem_tables

    def _expects_counts(self, X: Any) -> bool:
        if self.n_columns is not None and not _is_counts(X):
            raise ValueError(
                "This ranker was fitted on counts, so it cannot read texts. Transform them with "
                "the same vectorizer first."
            )
        return self.n_columns is not None

    def _read_counts(self, X: Any) -> TermVectors:
        """Return term vectors whose terms are the column indices."""
        if X.shape[1] != self.n_columns:
            raise ValueError(
                f"X has {X.shape[1]} columns, but the ranker was fitted on {self.n_columns}. "
                "Use the same vectorizer for both."
            )
        matrix = sparse.csr_array(X, dtype=np.float64, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        if len(invalid := matrix.data[(matrix.data < 0) | (matrix.data != matrix.data.round())]):
            raise ValueError(
                f"BM25 needs integer counts, but X contains {invalid[0]:g}, as TF-IDF would. "
                "Pass the texts, or the output of BowVectorizer."
            )
        if matrix.sum(axis=1).max(initial=0) > _MAX_LENGTH:
            raise ValueError(
                f"A row of X has more than {_MAX_LENGTH:,} tokens. Split that document."
            )
        columns, ids = np.unique(matrix.indices, return_inverse=True)
        vocabulary = Vocabulary(map(str, columns.tolist()))
        terms = TokenSequences(ids.astype(np.int32), matrix.indptr.astype(np.int64), vocabulary)
        return TermVectors(terms, matrix.data.astype(np.int32))


def _is_counts(X: Any) -> bool:
    if isinstance(X, np.ndarray):
        return X.ndim == 2 and X.shape[1] > 1 and X.dtype.kind in "biuf"
    return sparse.issparse(X)


def _get_columns(X: Any, fields: tuple | None) -> list[Any]:
    if fields is None:
        return [X]
    columns = get_table_columns(X) or {}
    if missing := [field for field in fields if field not in columns]:
        raise ValueError(
            f"fields contains {missing[0]!r}, but the columns of X are {list(columns) or 'none'}. "
            "Pass a DataFrame, or a dict from each field to its texts or Corpus."
        )
    return [columns[field] for field in fields]


def _read_fields(
    X: Any, analyzer: Any, fields: tuple | None, n_jobs: int | None, verbose: int
) -> list[Corpus]:
    return _convert_corpora(_get_columns(X, fields), analyzer, n_jobs, verbose)


def _convert_corpora(
    columns: list, analyzer: Any, n_jobs: int | None, verbose: int
) -> list[Corpus]:
    corpora = [as_corpus(column, analyzer, n_jobs, verbose) for column in columns]
    if len(sizes := set(map(len, corpora))) > 1:
        raise ValueError(f"The fields have {sorted(sizes)} rows. They must have equal lengths.")
    return corpora


def _split_rows(X: Any, n_threads: int) -> Iterator[Sequence[list]]:
    """Yield rounds of batches of one column. Each must be consumed before the next is requested."""
    if is_single_chunk(X):
        yield [[X]]
    elif n_threads == 1:
        for first in (chunks := read_chunks(X)):
            yield [[chain(first, chain.from_iterable(islice(chunks, _BATCH_CHUNKS - 1)))]]
    else:
        for partitions in partition_texts(X, None, n_threads, _BATCH_CHUNKS * CHUNK_SIZE):
            yield [[chain.from_iterable(partition)] for partition in partitions]


def _split_corpora(corpora: list[Corpus], n_threads: int) -> Iterator[Sequence[list]]:
    """Yield rounds of one batch for each thread. The batches have similar sizes."""
    offsets = np.sum([corpus.words.offsets for corpus in corpora], axis=0)
    n_batches = n_threads * (offsets[-1] // (n_threads * _BATCH_TOKENS) + 1)
    ranges = batch_rows(offsets, max(offsets[-1] // n_batches + 1, _BATCH_TOKENS // 16))
    for group in batched(ranges, n_threads, strict=False):
        yield [
            corpora if len(ranges) == 1 else [c[slice(*rows)] for c in corpora] for rows in group
        ]


def _count_terms(fields: list, k3: float | None, n_jobs: int | None) -> TermVectors:
    terms = (
        fields[0].terms if len(fields) == 1 else TokenSequences.join_rows([f.terms for f in fields])
    )
    return _saturate_counts(TermVectors.from_tokens(terms, n_jobs), k3)


def _saturate_counts(counts: TermVectors, k3: float | None) -> TermVectors:
    return (
        counts
        if k3 is None
        else TermVectors(counts.terms, saturate_query_frequency(counts.values, k3))
    )
