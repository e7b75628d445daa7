"""Texts that are tokenized once, for any number of estimators."""

import dataclasses
import secrets
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from ..utils.arrays import as_read_only
from ..utils.cache import CORPUS_CACHE, get_active_cache
from ..utils.records import Fields, require, require_type
from ..utils.validation import is_integer
from .analysis import AnalyzedTexts
from .analyzer import Analyzer, as_analyzer
from .digests import compute_digest
from .ids import check_ids, join_ids
from .reading import read_partitions
from .rows import Decoder, as_rows, estimate_size
from .stemming import StemTable
from .tokens import TokenSequences
from .words import SplitTexts

# A smaller slice is a copy, so that it does not keep a large corpus in memory.
_MIN_VIEW_FRACTION = 1 / 32
_BYTES_PER_TOKEN = 16  # of a corpus with its stems and vocabularies, at most


class Corpus(AnalyzedTexts):
    """Tokenized texts. Every sktext estimator takes one in place of texts.

    A corpus is immutable, and can be sliced or used as `X` in cross-validation. A slice equals the
    corpus of just those texts. Estimators reuse the counts and indexes of a corpus and its slices,
    within a cache of ``SKTEXT_CACHE_MB`` megabytes for each process.

    Parameters
    ----------
    texts : iterable of str or of lists of tokens
        A list, generator, array, Series or one-column table. Missing values are empty texts.
        Given tokens are not split again, but are normalized, filtered and stemmed.
    ids : iterable, default=None
        A unique id for each text, which rankers report. By default, its index.
    analyzer : Analyzer or callable, default=None
        The tokenization. None is ``Analyzer()``.
    n_jobs : int, default=None
        Number of threads.
    verbose : int, default=0
        Show a progress bar.

    Attributes
    ----------
    words : TokenSequences
        The whole words of each text, as ids in reading order, without stop words.
    boundaries : ndarray of uint8, of shape (n_words,)
        The separator before each word: 0 for none, 1 for a hyphen, 2 for a space, 3 for a clause.
    terms : TokenSequences
        The same after stemming.
    ids : ndarray or None
        The ids, if any were given.

    Examples
    --------
    >>> corpus = Corpus(["Cats purr.", "我爱猫"])
    >>> corpus[0], len(corpus[1:])
    (['cats', 'purr'], 1)
    """

    ids: np.ndarray | None
    _analyzer: Analyzer
    # A view is the `_rows` of `_base`, and copies their tokens on first use.
    _base: Corpus | None = None
    _rows: np.ndarray
    # False for the corpus that one call makes of raw texts, which keeps its values in `cache`.
    _is_shared = False
    _is_unpickled = False

    def __init__(
        self,
        texts: Iterable[Any],
        *,
        ids: Iterable[Any] | None = None,
        analyzer: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        corpus = as_corpus(texts, analyzer, n_jobs, verbose)
        self._set(**corpus.__getstate__(), words=corpus.words, _is_shared=True)
        if ids is not None:
            self._set(ids=check_ids(ids, len(corpus)))

    @classmethod
    def from_words(
        cls, words: TokenSequences | SplitTexts, analyzer: Analyzer, ids: Any = None
    ) -> Corpus:
        """Complete the analysis of the `words` that `analyzer` has split.

        :meta private:
        """
        texts = words if isinstance(words, SplitTexts) else SplitTexts.from_tokens(words)
        return cls.from_split_texts(texts, analyzer.config, _analyzer=analyzer, ids=ids)

    @classmethod
    def concatenate(cls, parts: Sequence[Corpus]) -> Corpus:
        """Concatenate corpora.

        Parameters
        ----------
        parts : sequence of Corpus
            Either all or none of them have ids.

        Returns
        -------
        Corpus
            The texts of all parts, under the analyzer of the first.
        """
        analyzer = parts[0]._analyzer
        texts = SplitTexts.concatenate([as_corpus(part, analyzer).split_texts for part in parts])
        id_arrays = [part.ids for part in parts if part.ids is not None]
        ids = check_ids(join_ids(id_arrays), len(texts.words)) if id_arrays else None
        corpus = cls.from_words(texts, analyzer, None if ids is None else as_read_only(ids))
        return _share_corpus(corpus)

    @property
    def analyzer(self) -> Analyzer:
        """A copy of the analyzer that built this corpus."""
        return as_analyzer(self._analyzer)

    @property
    def boundaries(self) -> np.ndarray:
        return as_read_only(self.split_texts.boundaries)

    @cached_property
    def cache(self) -> dict[Any, Any]:
        """Derived values that are small, or that belong to a corpus that lasts for one call.

        :meta private:
        """
        return {}

    @cached_property
    def cache_key(self) -> tuple | None:
        """The key of the content, or None if the corpus is not shared.

        :meta private:
        """
        if not self._is_shared:
            return None
        if self._base is not None:
            return *self._base.cache_key, compute_digest(self._rows)  # type: ignore[misc]
        digest = compute_digest(self.__getstate__() | {"_analyzer": None})
        group = digest or secrets.token_bytes(16)
        # The values of a worker's copy outlive it, for the copies of later tasks.
        if not (digest and self._is_unpickled):
            weakref.finalize(self, CORPUS_CACHE.discard_group, group)
        return (group,)

    def get_or_compute[T](self, key: tuple, compute: Callable[[], T]) -> T:
        """Return ``compute()``, which must depend only on this corpus and `key`, from the cache.

        :meta private:
        """
        if len(self) > 1 and self.cache_key is not None:  # one text is recomputed faster
            return CORPUS_CACHE.get_or_compute((*self.cache_key, *key), compute)
        if key not in self.cache:
            self.cache[key] = compute()
        return self.cache[key]

    def locate_rows(self) -> tuple[Corpus, np.ndarray]:
        """Return the corpus of which this is a view, or else itself, and the indices of its rows.

        :meta private:
        """
        return (self, np.arange(len(self))) if self._base is None else (self._base, self._rows)

    @cached_property
    def split_texts(self) -> SplitTexts:  # type: ignore[override]
        """:meta private:"""
        base, rows = self.locate_rows()  # only a view lacks this attribute
        return base.split_texts.take(rows)

    @cached_property
    def stem_table(self) -> StemTable | None:
        """:meta private:"""
        if self._base is None:
            return self._config.stem_words(self.words.vocabulary)
        table = self._base.stem_table
        return table and table.select_words(self.words.vocabulary)

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    def __len__(self) -> int:
        return len(self.split_texts.words) if self._base is None else len(self._rows)

    def __iter__(self) -> Iterator[list[str]]:
        for start in range(0, len(self), 1024):
            yield from self.features.take(np.arange(start, min(start + 1024, len(self)))).tolist()

    def __getitem__(self, key: Any) -> Any:
        """Return the terms of one text, or the corpus of a slice, a mask or a list of indices."""
        if isinstance(key, tuple) and key[1:] == (Ellipsis,):  # as scikit-learn indexes arrays
            key = key[0]
        if is_integer(key):
            terms, row = self.features, range(len(self))[key]
            return terms.vocabulary.tolist(terms.ids[terms.offsets[row] : terms.offsets[row + 1]])
        if isinstance(key, slice):
            rows = np.arange(*key.indices(len(self)))
        elif np.ndim(key) == 1:
            rows = np.arange(len(self))[key]
        else:
            raise TypeError(f"A Corpus index must be an integer, slice, list or mask; got {key!r}.")
        base, base_rows = self.locate_rows()
        view = base._make_view(base_rows[rows])
        is_large = len(rows) >= _MIN_VIEW_FRACTION * len(base)
        fits_cache = _BYTES_PER_TOKEN * len(base.words.ids) < CORPUS_CACHE.capacity
        if base._is_shared and is_large and fits_cache:
            return view
        return Corpus._from_fields(**view.__getstate__(), _is_shared=base._is_shared)

    def _make_view(self, rows: np.ndarray) -> Corpus:
        names = ("_analyzer", "_config", "_had_stop_words", "_is_shared")
        fields = {name: getattr(self, name) for name in names}
        ids = None if self.ids is None else self.ids[rows]
        return Corpus._from_fields(**fields, ids=ids, _base=self, _rows=rows)

    def __repr__(self) -> str:
        return f"<Corpus of {len(self):,} texts, {len(self.words.ids):,} tokens>"

    def check_has_tokens(self) -> None:
        """Raise a `ValueError` that names the cause if the corpus contains no token.

        :meta private:
        """
        if len(self.words.ids):
            return
        if not len(self):
            cause = "X contains no texts. Pass at least one; a generator can be read only once"
        elif self._had_stop_words or self._analyzer.config.han_stop_words:
            cause = "stop_words removed all terms. Use a shorter list, or stop_words=None"
        elif self._analyzer.token_pattern is not None or self._analyzer.tokenizer is not None:
            name = "tokenizer" if self._analyzer.token_pattern is None else "token_pattern"
            cause = f"every text in X is empty, or {name} finds no token in any. Check both"
        else:
            cause = "every text in X is empty or has no words. Check that X is the text column"
        raise ValueError(f"Cannot fit on an empty vocabulary: {cause}.")

    def __getstate__(self) -> Fields:
        names = ("split_texts", "stem_table", "ids", "_analyzer", "_config", "_had_stop_words")
        return {name: getattr(self, name) for name in names}

    def __setstate__(self, state: Fields) -> None:
        table, analyzer = state["stem_table"], state["_analyzer"]
        if table is not None and not table.is_current:  # queries must get the recorded stems
            analyzer = analyzer.with_config(analyzer.config.add_stem_table(table))
        super().__setstate__(state | {"_analyzer": analyzer, "_config": analyzer.config})
        self._set(_is_shared=True, _is_unpickled=True)

    def to_record(self) -> Fields:
        """Return the fields that `save` stores.

        :meta private:
        """
        return {
            **self.split_texts._asdict(),
            "ids": self.ids,
            "stem_table": self.stem_table and self.stem_table.to_record(),
            "analyzer": self._analyzer,
            "had_stop_words": self._had_stop_words,
        }

    @classmethod
    def from_record(cls, fields: Fields) -> Self:
        """Build a corpus from the result of `to_record`.

        :meta private:
        """
        texts, ids = SplitTexts.from_fields(fields), fields["ids"]
        table = fields["stem_table"] and StemTable.from_record(fields["stem_table"])
        corpus = cls.__new__(cls)
        corpus.__setstate__(
            {"split_texts": texts, "ids": ids, "stem_table": table}
            | {"_analyzer": require_type(fields["analyzer"], Analyzer)}
            | {"_had_stop_words": fields["had_stop_words"]}
        )
        corpus._set(_is_unpickled=False)
        require(ids is None or ids.shape == (len(corpus),))
        require(table is None or len(table.words) == len(corpus.words.vocabulary))
        return corpus


def as_corpus(
    X: Any,
    analyzer: Any,
    n_jobs: int | None = None,
    verbose: int = 0,
    decode: Decoder = None,
    *,
    words_only: bool = False,
) -> Corpus:
    """Read the texts of any estimator. In `fit`, keep ``corpus.analyzer`` for later calls.

    If `X` is a `Corpus` and `analyzer` is None, the analyzer of the corpus applies. A caller that
    reads only `words` and `terms`, and does not keep the result, may pass `words_only`.
    """
    if not isinstance(X, Corpus):
        analyzer = as_analyzer(analyzer)
        read = partial(analyzer.config.splitter.read_words, words_only=words_only)

        def read_corpus() -> Corpus:
            concatenate = partial(SplitTexts.concatenate, n_jobs=n_jobs)
            texts = read_partitions(X, decode, read, concatenate, n_jobs, verbose)
            return Corpus.from_words(texts, analyzer)

        if (cache := get_active_cache()) is None or not (digest := _compute_texts_key(X, analyzer)):
            return read_corpus()
        return cache.get_or_compute((digest, words_only), lambda: _share_corpus(read_corpus()))
    if analyzer is None:
        return X
    analyzer = as_analyzer(analyzer)
    config, given = analyzer.config, X._analyzer.config
    if config == given and config.stem_overrides == given.stem_overrides:
        return X
    if not config.can_reuse(given):
        raise ValueError(
            f"The Corpus was tokenized by {X._analyzer!r}, but this estimator uses {analyzer!r}. "
            "Only stemming, subwords, one-token synonyms and further stop words can be applied "
            "afterward. Pass the raw texts, "
            "or build the Corpus with the estimator's analyzer."
        )
    if X._base is not None:
        return as_corpus(X._base, analyzer)._make_view(X._rows)
    if (corpus_key := X.cache_key) is None:
        return Corpus.from_words(X.split_texts, analyzer, X.ids)
    key = make_analysis_key(analyzer)

    def analyze_corpus() -> Corpus:
        # Other estimators receive this analyzer, so it omits the words that this one has indexed.
        tables = config.stem_tables if config.stem_overrides else ()
        shared_analyzer = analyzer.with_config(dataclasses.replace(config, stem_tables=tables))
        corpus = Corpus.from_words(X.split_texts, shared_analyzer, X.ids)
        return _share_corpus(corpus, cache_key=(*corpus_key, key))

    return X.get_or_compute((key,), analyze_corpus)


def make_analysis_key(analyzer: Analyzer) -> tuple:
    """Return the key of what `analyzer` derives from the words of a corpus."""
    config = analyzer.config
    # A tokenizer need not be hashable. The corpus references it, so its id is not reused.
    key = dataclasses.replace(config, tokenizer=None) if config.tokenizer is not None else config
    return key, id(config.tokenizer), frozenset(config.stem_overrides.items())


def will_share_corpus(X: Any, analyzer: Analyzer) -> bool:
    """Return whether `as_corpus` would cache the tokens of the raw texts `X`."""
    if (cache := get_active_cache()) is None or not _compute_texts_key(X, analyzer):
        return False
    return 2 * estimate_size(list(as_rows(X))) < cache.capacity


def _compute_texts_key(X: Any, analyzer: Analyzer) -> bytes | None:
    """A single text is tokenized faster than it is cached."""
    is_column = isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1
    is_batch = is_column and isinstance(X, Sized) and not hasattr(X, "dask") and len(X) > 1
    return compute_digest(X, analyzer.config) if is_batch else None


def _share_corpus(corpus: Corpus, **fields: Any) -> Corpus:
    """The terms are computed first, so that the cache measures them."""
    corpus._set(_is_shared=True, terms=corpus.terms, **fields)
    return corpus
