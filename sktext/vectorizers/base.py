"""The base class of the sparse vectorizers: reading terms, selecting columns and counting."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from ..text.analyzer import Analyzer, as_analyzer
from ..text.corpus import Corpus
from ..text.mixins import SparseTransformerMixin, TextInputMixin
from ..text.rows import as_rows
from ..text.statistics import TermStatistics
from ..text.stemming import StemTable
from ..text.vocabulary import Vocabulary
from ..text.word_lists import read_stop_words
from ..utils.arrays import CSRArrays, invert_index_map
from ..utils.records import Fields, StoredEstimatorMixin, require, require_array, require_type
from ..utils.snapshot import updates_atomically
from ..utils.validation import check_integer, warn
from .counter import NGRAM_TYPES, NgramCounter, ReadOptions, SharedRows, TermSummary
from .features import FittedVocabulary, PruningConfig
from .hooks import Hooks
from .keywords import select_keywords
from .parameters import (
    find_changed_parameters,
    get_analysis_parameters,
    make_count_vectorizer,
    make_counter,
    uses_sklearn_tokens,
)
from .shared_counts import RowCounts, SharedCounts
from .validation import warn_unmatchable_terms, warn_unused_parameters

type StopWords = str | Collection[str] | os.PathLike | None
type Terms = Mapping[str, int] | Iterable[str] | None

# Counting a whole corpus for a smaller part of it would be too slow if there is only one fit.
_MIN_SHARED_FRACTION = 0.2


class VectorizerState(NamedTuple):
    """The fitted state. A reader takes it once, and so sees no part of a concurrent update."""

    counter: NgramCounter
    vocabulary: FittedVocabulary
    weighting: Any
    analysis_parameters: dict[str, Any]
    assigned_idf: np.ndarray | None = None


class BaseVectorizer(TextInputMixin, SparseTransformerMixin, StoredEstimatorMixin, BaseEstimator):
    """See `BowVectorizer` for the parameters. A subclass defines how counts are weighted."""

    _state: VectorizerState
    _weighting_class: Any = None

    def __init__(
        self,
        *,
        input: str = "content",
        encoding: str = "utf-8",
        decode_error: str = "strict",
        strip_accents: str | Callable[[str], str] | None = None,
        lowercase: bool = True,
        preprocessor: Callable[[Any], str] | None = None,
        tokenizer: Callable[[str], Iterable[str]] | None = None,
        stop_words: StopWords = None,
        token_pattern: str | None = None,
        ngram_range: tuple[int, int] = (1, 1),
        analyzer: Any = "word",
        max_df: float = 1.0,
        min_df: float = 1,
        max_features: int | None = None,
        vocabulary: Terms = None,
        binary: bool = False,
        dtype: Any = np.int64,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.input = input
        self.encoding = encoding
        self.decode_error = decode_error
        self.strip_accents = strip_accents
        self.lowercase = lowercase
        self.preprocessor = preprocessor
        self.tokenizer = tokenizer
        self.stop_words = stop_words
        self.token_pattern = token_pattern
        self.ngram_range = ngram_range
        self.analyzer = analyzer
        self.max_df = max_df
        self.min_df = min_df
        self.max_features = max_features
        self.vocabulary = vocabulary
        self.binary = binary
        self.dtype = dtype
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _make_weighting(self) -> Any:
        """Validate the weighting parameters, and return an instance of `_weighting_class`."""
        return None

    def _get_output_dtype(self) -> np.dtype:
        return np.dtype(self.dtype)

    def _apply_weights(self, state: VectorizerState, counts: CSRArrays, rows: RowCounts) -> None:
        """Turn `counts` into weights, in place. `rows` includes the terms without a column."""

    @updates_atomically
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the vocabulary and its statistics.

        Parameters
        ----------
        X : iterable of str, or Corpus
            The documents. A generator is read in batches.
        y : ignored

        Returns
        -------
        self
        """
        state = self._prepare_fit(X)
        if self._fit_shared(state, X) is None:
            self._finish_fit(state, self._summarize(state, X, not state.vocabulary.is_fixed))
        return self

    @updates_atomically
    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit on `X` and transform it, reading it once.

        Parameters
        ----------
        X : iterable of str, or Corpus
            The documents.
        y : ignored

        Returns
        -------
        sparse matrix of shape (n_documents, n_features)
        """
        state = self._prepare_fit(X)
        if (shared := self._fit_shared(state, X)) is not None:
            return self._build_matrix(self._state, *shared)
        rows, stem_table = self._count_terms(state, X, not state.vocabulary.is_fixed)
        summary = TermSummary(TermStatistics.from_term_vectors(rows, self.n_jobs), stem_table)
        columns = self._finish_fit(state, summary)
        return self._build_matrix(self._state, rows, columns)

    @updates_atomically
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add a batch. The result equals one `fit` on all batches, so columns may move.

        New weighting and pruning parameters apply. A new analysis parameter raises `ValueError`.

        Parameters
        ----------
        X : iterable of str, or Corpus
            The documents to add.
        y : ignored

        Returns
        -------
        self
        """
        state = self._state if self.__sklearn_is_fitted__() else self._prepare_fit(X)
        if changed := find_changed_parameters(self, state.analysis_parameters):
            raise ValueError(
                f"{changed[0]} has changed since the first batch, whose terms cannot be recounted. "
                "Restore its value, or call fit on all documents."
            )
        pruning, weighting = self._make_pruning(), self._make_weighting()
        statistics, stem_table = self._summarize(state, X)
        vocabulary = state.vocabulary.add_batch(statistics, pruning)
        self._set_state(state._replace(weighting=weighting), vocabulary, stem_table)
        return self

    def transform(self, X: Any) -> Any:
        """Return the document-term matrix.

        Parameters
        ----------
        X : iterable of str, or Corpus
            The documents.

        Returns
        -------
        sparse matrix of shape (n_documents, n_features)
        """
        state = self._get_state()
        if state.vocabulary.shared_columns and (shared := self._find_shared_rows(state, X)):
            columns = state.vocabulary.shared_columns.get(shared.counts_key)
            if columns is not None:
                counts = state.counter.count_shared(shared, self.n_jobs)
                return self._build_matrix(state, counts, columns)
        rows, _ = self._count_terms(state, X)
        columns = state.vocabulary.columns.vocabulary.find(rows.terms.vocabulary)
        return self._build_matrix(state, rows, columns)

    def transform_with_unseen(self, X: Any) -> tuple[Any, Vocabulary]:
        """Transform `X`, and append a column for each term that `fit` has not seen.

        Such a term has the idf of a document frequency of 0, and counts in the norm. There are none
        if the vocabulary is fixed or pruned, since they cannot be told from the excluded terms.

        :meta private:
        """
        return self._transform_with_unseen(self._get_state(), X)

    def extract_keywords(self, X: Any, k: int = 10) -> list[list[tuple[str, float]]]:
        """Return the terms of each document that have the largest weights.

        Terms that `fit` has not seen count as the rarest, unless the vocabulary is fixed or pruned.

        Parameters
        ----------
        X : iterable of str, or Corpus
            The documents.
        k : int, default=10
            The maximum number of keywords for each document.

        Returns
        -------
        list of list of (str, float)
            Keywords and their weights, in descending order. A keyword is the first occurrence of
            its term as written in the text. If the rows are tokens, or a callable or character
            n-grams produce the terms, it is the term itself.

        Examples
        --------
        >>> from sktext import TfidfVectorizer
        >>> vectorizer = TfidfVectorizer(norm=None).fit(["we run it", "we like it"])
        >>> [word for word, _ in vectorizer.extract_keywords(["We run Kubernetes"], k=2)[0]]
        ['Kubernetes', 'run']
        """
        state, k = self._get_state(), check_integer("k", k, 1)
        documents = X if isinstance(X, Corpus) else list(as_rows(X))
        matrix, unseen = self._transform_with_unseen(state, documents)
        vocabulary = state.vocabulary.columns.vocabulary
        columns, term_ids = np.unique(matrix.indices, return_inverse=True)
        is_fitted = columns < len(vocabulary)
        terms = vocabulary.tolist(columns[is_fitted]) + unseen.tolist()
        has_source = self.input == "content" and not any(self._get_hooks())
        has_source &= state.counter.analyzer.tokenizer is None
        keywords = []
        for document, (start, stop) in zip(documents, pairwise(matrix.indptr), strict=True):
            row_terms = [terms[i] for i in term_ids[start:stop]]
            weights, text = matrix.data[start:stop].astype(float), has_source and document
            keywords.append(select_keywords(state.counter, text, row_terms, weights, k))
        return keywords

    def inverse_transform(self, X: Any) -> list[np.ndarray]:
        """Return the terms of each row of a document-term matrix.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_documents, n_features)

        Returns
        -------
        list of ndarray of str
            The terms with a nonzero value.
        """
        vocabulary = self._get_state().vocabulary.columns.vocabulary
        X = check_array(X, accept_sparse="csr", ensure_min_samples=0)
        if X.shape[1] != len(vocabulary):
            raise ValueError(f"X has {X.shape[1]} columns, but there are {len(vocabulary)} terms.")
        rows, columns = X.nonzero()
        terms = np.array(vocabulary.tolist(columns), dtype=object)
        return np.split(terms, np.searchsorted(rows, np.arange(1, X.shape[0] + 1)))[:-1]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the term of each column.

        Parameters
        ----------
        input_features : ignored

        Returns
        -------
        ndarray of str, of shape (n_features,)
        """
        return np.array(self._get_state().vocabulary.columns.vocabulary.tolist(), dtype=object)

    @property
    def vocabulary_(self) -> dict[str, int]:
        """The column of each term. The dict is built on first access."""
        check_is_fitted(self)
        return self._state.vocabulary.mapping

    @vocabulary_.setter
    @updates_atomically
    def vocabulary_(self, terms: Mapping[str, int]) -> None:
        self._state = self._make_state(None, FittedVocabulary.from_terms(terms))

    @property
    def fixed_vocabulary_(self) -> bool:
        """Whether the vocabulary was passed, and not learned."""
        if self.__sklearn_is_fitted__():
            return self._state.vocabulary.is_fixed
        return self.vocabulary is not None

    @property
    def analyzer_(self) -> Analyzer:
        """A copy of the fitted analyzer, which includes the vectorizer's own settings."""
        check_is_fitted(self)
        return as_analyzer(self._state.counter.analyzer)

    def decode(self, doc: Any) -> Any:
        """Read and decode a document, according to `input` and `encoding`.

        Parameters
        ----------
        doc : str, bytes, path or file

        Returns
        -------
        str
        """
        is_text = type(doc) is str and self.input == "content"
        return doc if is_text else CountVectorizer.decode(self, doc)

    def get_stop_words(self) -> frozenset[str] | None:
        """Read `stop_words`. With scikit-learn's tokenization, "english" is its list.

        Returns
        -------
        frozenset of str, or None
        """
        is_english = isinstance(self.stop_words, str) and self.stop_words == "english"
        if is_english and uses_sklearn_tokens(self):
            return ENGLISH_STOP_WORDS
        return None if self.stop_words is None else read_stop_words(self.stop_words)

    def build_preprocessor(self) -> Callable[[Any], str]:
        """Return the step that precedes tokenization.

        Returns
        -------
        callable
            A function from a text to its normalized form.
        """
        is_custom = self.preprocessor is not None or callable(self.strip_accents)
        if is_custom or uses_sklearn_tokens(self):
            return make_count_vectorizer(self).build_preprocessor()
        if self._has_fitted_tokenizer() and not self._is_overridden("build_preprocessor"):
            return self._state.counter.analyzer.config.normalizer.__call__
        return make_counter(self, Hooks(None, None, None)).analyzer.config.normalizer.__call__

    def build_tokenizer(self) -> Callable[[str], Iterable[str]]:
        """Return the tokenization step.

        Returns
        -------
        callable
            A function from a normalized text to its tokens.
        """
        if uses_sklearn_tokens(self):
            return make_count_vectorizer(self).build_tokenizer()
        if self._has_fitted_tokenizer():
            analyzer = self.analyzer_
        else:
            analyzer = make_counter(self, Hooks(None, self.build_preprocessor(), None)).analyzer
        return analyzer.set_params(stop_words=None, stemmer=None, synonyms=None)

    def build_analyzer(self) -> Callable[[Any], list[str]]:
        """Return the whole analysis.

        Returns
        -------
        callable
            A function from a document to its terms, n-grams included.
        """
        hooks = self._get_hooks(use_analyzer_override=False)
        counter = self._state.counter if self._has_fitted_tokenizer() else make_counter(self, hooks)
        return partial(_list_terms, self, hooks, counter)

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in self.__dict__

    def _get_hooks(self, use_analyzer_override: bool = True) -> Hooks:
        if use_analyzer_override and self._is_overridden("build_analyzer"):
            return Hooks(self.build_analyzer(), None, None)
        if callable(self.analyzer) and not isinstance(self.analyzer, Analyzer):
            return Hooks(partial(_decode_and_call, self, self.analyzer), None, None)
        tokenizes = self.tokenizer is not None or self._is_overridden("build_tokenizer")
        tokenizes &= self.analyzer not in ("char", "char_wb")
        preprocesses = self.preprocessor is not None or self._is_overridden("build_preprocessor")
        preprocesses |= tokenizes or callable(self.strip_accents)
        return Hooks(
            None,
            self.build_preprocessor() if preprocesses else None,
            self.build_tokenizer() if tokenizes else None,
        )

    def _has_fitted_tokenizer(self) -> bool:
        """Return whether the fitted analyzer splits the texts, and no subclass method does."""
        is_overridden = any(map(self._is_overridden, ("build_tokenizer", "build_analyzer")))
        return self.__sklearn_is_fitted__() and not is_overridden

    def _is_overridden(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(BaseVectorizer, method)

    def _make_pruning(self) -> PruningConfig:
        limits = (self.min_df, self.max_df, self.max_features)
        return PruningConfig.from_parameters(*limits, self.binary)

    def _make_state(self, X: Any, vocabulary: FittedVocabulary) -> VectorizerState:
        hooks = self._get_hooks()
        counter = make_counter(self, hooks, X)
        if vocabulary.is_fixed and not uses_sklearn_tokens(self) and not any(hooks):
            warn_unmatchable_terms(counter.analyzer, vocabulary.columns.vocabulary.tolist())
        weighting = self._make_weighting()
        return VectorizerState(counter, vocabulary, weighting, get_analysis_parameters(self))

    def _prepare_fit(self, X: Any) -> VectorizerState:
        """Validate the parameters before any text is read, and return the empty state."""
        vocabulary = FittedVocabulary(pruning=self._make_pruning())
        if self.vocabulary is not None:
            vocabulary = FittedVocabulary.from_terms(self.vocabulary)
            if self.lowercase and any(term != term.lower() for term in vocabulary.mapping):
                warn(
                    "Upper case characters found in vocabulary while 'lowercase' is True. "
                    "These entries will not be matched with any documents"
                )
        state = self._make_state(X, vocabulary)
        warn_unused_parameters(self)
        return state

    def _count_terms(self, state: VectorizerState, X: Any, require_terms: bool = False) -> tuple:
        options = ReadOptions(self.decode, self.n_jobs, self.verbose)
        return state.counter.count_terms(self._get_hooks().apply(X, self), options, require_terms)

    def _summarize(
        self, state: VectorizerState, X: Any, require_terms: bool = False
    ) -> TermSummary:
        options = ReadOptions(self.decode, self.n_jobs, self.verbose)
        return state.counter.summarize(self._get_hooks().apply(X, self), options, require_terms)

    def _find_shared_rows(self, state: VectorizerState, X: Any) -> SharedRows | None:
        if not isinstance(X, Corpus):
            return None
        return state.counter.find_shared_rows(self._get_hooks().apply(X, self))

    def _fit_shared(self, state: VectorizerState, X: Any) -> tuple[SharedCounts, np.ndarray] | None:
        """Fit on the cached counts of the corpus that `X` is a large part of, if there is one.

        Return the counts of `X`, and the column of each of their terms.
        """
        shared = None if state.vocabulary.is_fixed else self._find_shared_rows(state, X)
        if shared is None or len(shared.rows) < _MIN_SHARED_FRACTION * len(shared.corpus):
            return None
        counts = state.counter.count_shared(shared, self.n_jobs)
        if not (statistics := counts.compute_statistics()).n_tokens:
            return None  # counting `X` itself names the cause
        summary = TermSummary(statistics, state.counter.get_stem_table(X))
        columns = self._finish_fit(state, summary, is_sorted=True)
        self._state.vocabulary.shared_columns[shared.counts_key] = columns
        return counts, columns

    def _finish_fit(
        self, state: VectorizerState, summary: TermSummary, is_sorted: bool = False
    ) -> np.ndarray:
        """Select the columns from the `summary` of all texts. Return the column of each term."""
        (statistics, stem_table), pruning = summary, self._make_pruning()
        if state.vocabulary.is_fixed:
            self._set_state(state, state.vocabulary.add_batch(statistics, pruning), stem_table)
            return state.vocabulary.columns.vocabulary.find(statistics.vocabulary)
        # Pruned terms are discarded: they make a model large, and rare terms can be private.
        terms = pruning.select_terms(statistics, is_sorted)
        is_pruned = len(terms) < int(np.count_nonzero(statistics.documents))
        vocabulary = FittedVocabulary(statistics.take(terms), is_pruned=is_pruned)
        self._set_state(state, vocabulary, stem_table)
        return invert_index_map(terms, len(statistics.vocabulary))

    def _set_state(
        self, state: VectorizerState, vocabulary: FittedVocabulary, stem_table: StemTable | None
    ) -> None:
        analyzer = state.counter.analyzer
        if stem_table is not None:
            if vocabulary.is_pruned or vocabulary.is_fixed:
                stem_table = stem_table.select_stems(vocabulary.column_tokens)
            analyzer = analyzer.with_config(analyzer.config.add_stem_table(stem_table))
        counter = state.counter._replace(analyzer=analyzer)
        self._state = state._replace(counter=counter, vocabulary=vocabulary, assigned_idf=None)

    def _get_state(self) -> VectorizerState:
        """Return the fitted state. With the `vocabulary` parameter, no fit is required."""
        if not self.__sklearn_is_fitted__():
            if self.vocabulary is not None:
                self.vocabulary_ = self.vocabulary  # type: ignore[assignment]
            check_is_fitted(self)
        return self._state

    def _transform_with_unseen(self, state: VectorizerState, X: Any) -> tuple[Any, Vocabulary]:
        (rows, _), vocabulary = self._count_terms(state, X), state.vocabulary.columns.vocabulary
        columns = vocabulary.find(rows.terms.vocabulary)
        unseen = (columns < 0).nonzero()[0][: None if state.vocabulary.is_complete else 0]
        columns[unseen] = np.arange(len(vocabulary), len(vocabulary) + len(unseen))
        matrix = self._build_matrix(state, rows, columns, len(unseen))
        return matrix, rows.terms.vocabulary.take(unseen)

    def _build_matrix(
        self, state: VectorizerState, rows: RowCounts, columns: np.ndarray, n_unseen: int = 0
    ) -> Any:
        n_columns = len(state.vocabulary.columns.vocabulary) + n_unseen
        counts = rows.to_csr(columns, n_columns, self._get_output_dtype(), self.n_jobs)
        if self.binary:
            counts.values.fill(1)
        self._apply_weights(state, counts, rows)
        return counts.to_scipy(n_columns)

    def _get_fitted_fields(self) -> Fields | None:
        if (state := self.__dict__.get("_state")) is None:
            return None
        return state.counter._asdict() | {
            "vocabulary": state.vocabulary.to_fields(),
            "weighting": state.weighting and state.weighting.to_fields(),
            "assigned_idf": state.assigned_idf,
            "changed_parameters": find_changed_parameters(self, state.analysis_parameters),
        }

    def _set_fitted_fields(self, fields: Fields) -> None:
        counter = NgramCounter(*(fields[name] for name in NgramCounter._fields))
        require_type(counter.analyzer, Analyzer)
        require(type(counter.min_n) is type(counter.max_n) is int)
        require(1 <= counter.min_n <= counter.max_n, counter.ngram_type in NGRAM_TYPES)
        vocabulary = FittedVocabulary.from_fields(fields["vocabulary"])
        weighting = self._weighting_class and self._weighting_class.from_fields(fields["weighting"])
        if (idf := fields["assigned_idf"]) is not None:
            require_array(idf, "f4 f8", len(vocabulary.columns.vocabulary))
        parameters = get_analysis_parameters(self)
        for name in fields["changed_parameters"]:
            del parameters[name]
        self._state = VectorizerState(counter, vocabulary, weighting, parameters, idf)


def _decode_and_call(vectorizer: BaseVectorizer, analyze: Callable, doc: Any) -> Any:
    return analyze(vectorizer.decode(doc))


def _list_terms(vectorizer: BaseVectorizer, hooks: Hooks, counter: NgramCounter, doc: Any) -> list:
    return counter.list_terms(hooks.apply([doc], vectorizer), vectorizer.decode)
