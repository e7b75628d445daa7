"""Counting the terms of documents, which are n-grams of words or of characters."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ..text.analyzer import Analyzer
from ..text.corpus import Corpus, as_corpus, make_analysis_key
from ..text.counts import TermVectors
from ..text.ngrams import iterate_character_ngrams, iterate_word_ngrams
from ..text.reading import batch_chunks, read_partitions
from ..text.rows import Decoder, read_chunks
from ..text.statistics import TermStatistics
from ..text.stemming import StemTable
from ..text.tokens import TokenBatch, TokenSequences
from ..text.vocabulary import intern
from ..utils.cache import CORPUS_CACHE
from ..utils.merging import append_and_merge
from ..utils.parallel import map_threads, partition_rows
from .shared_counts import SharedCounts

NGRAM_TYPES = ("word", "char", "char_wb")


class TermSummary(NamedTuple):
    """What a vectorizer learns from a batch of documents. Summaries are additive."""

    statistics: TermStatistics
    stem_table: StemTable | None

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        statistics, tables = zip(*parts, strict=True)
        return cls(TermStatistics.merge(statistics), tables[0] and StemTable.merge(tables))


class ReadOptions(NamedTuple):
    decode: Decoder
    n_jobs: int | None = None
    verbose: int = 0


class SharedRows(NamedTuple):
    """Some `rows` of a `corpus`, and the `key` of its counts."""

    corpus: Corpus
    rows: np.ndarray
    key: tuple

    @property
    def counts_key(self) -> tuple:
        return self.corpus.cache_key, self.key


class NgramCounter(NamedTuple):
    """Turns rows into terms. `ngram_type` is one of `NGRAM_TYPES`."""

    analyzer: Analyzer
    ngram_type: str
    min_n: int
    max_n: int

    def count_terms(
        self, X: Any, options: ReadOptions, require_terms: bool = False
    ) -> tuple[TermVectors, StemTable | None]:
        """Return the counts of each row, and the stems that the terms consist of."""
        decode, n_jobs, verbose = options
        if self.ngram_type == "word":
            words_only = not self.analyzer.config.uses_subwords()
            corpus = as_corpus(X, self.analyzer, n_jobs, verbose, decode, words_only=words_only)
            if require_terms:
                corpus.check_has_tokens()
            vectors, stem_table = self._count_words(corpus.features, n_jobs), _collect_stems(corpus)
        else:
            count, concatenate = self._count_characters, TermVectors.concatenate
            vectors = read_partitions(X, decode, count, concatenate, n_jobs, verbose)
            stem_table = None
        if require_terms and not len(vectors.values):
            raise ValueError(
                "Cannot fit on an empty vocabulary: every text in X is empty, or too short for "
                f"ngram_range=({self.min_n}, {self.max_n}). Check X, or lower that range."
            )
        return vectors, stem_table

    def find_shared_rows(self, X: Any) -> SharedRows | None:
        """Return the rows that `X` has in a corpus whose n-gram counts fit in the cache, if any."""
        if self.ngram_type != "word" or not isinstance(X, Corpus) or X.cache_key is None:
            return None
        base, rows = X.locate_rows()
        n_ngrams = len(base.words.ids) * (self.max_n - self.min_n + 1)
        if n_ngrams * (8 + 6 * self.max_n) >= CORPUS_CACHE.capacity:
            return None
        key = ("counts", make_analysis_key(self.analyzer), self.min_n, self.max_n)
        return SharedRows(base, rows, key)

    def count_shared(self, shared: SharedRows, n_jobs: int | None) -> SharedCounts:
        def count_corpus() -> SharedCounts:
            vectors, _ = self.count_terms(shared.corpus, ReadOptions(None, n_jobs))
            return SharedCounts.from_term_vectors(vectors, n_jobs)

        return shared.corpus.get_or_compute(shared.key, count_corpus)._replace(rows=shared.rows)

    def get_stem_table(self, corpus: Corpus) -> StemTable | None:
        """Return the stems that the terms of `corpus` consist of."""
        if self.analyzer.config.stemmer is None:
            return None
        key = ("stems", make_analysis_key(self.analyzer))
        return corpus.get_or_compute(key, lambda: _collect_stems(as_corpus(corpus, self.analyzer)))

    def summarize(self, X: Any, options: ReadOptions, require_terms: bool = False) -> TermSummary:
        """Count `X` batch by batch, so that the memory is that of one batch and the vocabulary."""

        def summarize_batch(rows: Any, require_terms: bool = False) -> TermSummary:
            vectors, table = self.count_terms(rows, options._replace(verbose=0), require_terms)
            return TermSummary(TermStatistics.from_term_vectors(vectors, options.n_jobs), table)

        if isinstance(X, Corpus):
            return summarize_batch(X, require_terms)
        first_rows: list = []
        parts: tuple[TermSummary, ...] = ()
        for head, rows in batch_chunks(read_chunks(X, options.decode), *options[1:]):
            first_rows, batch = first_rows or head, summarize_batch(rows)
            parts = append_and_merge(parts, batch, _get_term_count, TermSummary.merge)
        if not parts or (require_terms and not any(map(_get_term_count, parts))):
            return summarize_batch(first_rows, require_terms)  # these rows show the cause
        return TermSummary.merge(parts)

    def list_terms(self, X: Any, decode: Decoder) -> list[str]:
        """Return the terms of all rows, in scikit-learn's order."""
        if self.ngram_type == "word":
            terms = as_corpus(X, self.analyzer, decode=decode).features
            batches = iterate_word_ngrams(terms, (0, len(terms)), self.min_n, self.max_n)
        else:
            batches = self._iterate_characters(read_chunks(X, decode))
        interned = (intern(spans) for spans, _ in batches)
        return [term for vocabulary, ids in interned for term in vocabulary.tolist(ids)]

    def _count_words(self, terms: TokenSequences, n_jobs: int | None) -> TermVectors:
        if self.max_n == 1:
            return TermVectors.from_tokens(terms, n_jobs)

        def count_partition(rows: tuple[int, int]) -> TermVectors:
            batches = iterate_word_ngrams(terms, rows, self.min_n, self.max_n)
            return TermVectors.from_batches(batches)

        partitions = partition_rows(terms.offsets, n_jobs)
        return TermVectors.concatenate(map_threads(count_partition, partitions, n_jobs))

    def _count_characters(self, chunks: Iterable[list]) -> TermVectors:
        return TermVectors.from_batches(self._iterate_characters(chunks))

    def _iterate_characters(self, chunks: Iterable[list]) -> Iterator[TokenBatch]:
        normalizer, within_words = self.analyzer.config.normalizer, self.ngram_type == "char_wb"
        return iterate_character_ngrams(chunks, normalizer, self.min_n, self.max_n, within_words)


def _collect_stems(corpus: Corpus) -> StemTable | None:
    if not corpus.stem_table or corpus.features is corpus.terms:
        return corpus.stem_table
    return StemTable.merge([corpus.stem_table, corpus.subwords.stem_table])  # type: ignore[union-attr, list-item]


def _get_term_count(summary: TermSummary) -> int:
    return len(summary.statistics.vocabulary)
