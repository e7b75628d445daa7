"""The `transform` that all embedders share."""

from abc import ABCMeta, abstractmethod
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ..text.analyzer import Analyzer
from ..text.corpus import Corpus, as_corpus
from ..text.mixins import TextInputMixin
from ..text.tokens import TokenSequences
from ..utils.parallel import map_threads, track_progress
from ..utils.records import StoredEstimatorMixin
from ..utils.snapshot import reads_snapshot
from ..utils.validation import check_fitted_attribute
from .pooling import split_rows


class PoolingTransformer(
    TextInputMixin, StoredEstimatorMixin, TransformerMixin, BaseEstimator, metaclass=ABCMeta
):
    """Tokenizes texts, and embeds them in blocks on `n_jobs` threads."""

    n_jobs: int | None
    verbose: int

    analyzer_: Analyzer
    vectors_: Any

    @property
    @abstractmethod
    def _n_features_out(self) -> int: ...

    @abstractmethod
    def _make_poolers(self, tokens: TokenSequences) -> Any:
        """Look up the vocabulary of `tokens`, once for all blocks."""

    @abstractmethod
    def _embed_block(self, poolers: Any, rows: slice, out: np.ndarray) -> None:
        """Fill `out` with the embeddings of the texts `rows`."""

    @reads_snapshot
    def transform(self, X: Any) -> np.ndarray:
        """Embed texts.

        Parameters
        ----------
        X : iterable of texts, or Corpus

        Returns
        -------
        ndarray of float32, of shape (n_texts, n_features)
            A row is zero if no word of its text has a vector.
        """
        check_fitted_attribute(self, "vectors_")
        return self._embed(as_corpus(X, self.analyzer_, self.n_jobs, self.verbose, words_only=True))

    @reads_snapshot
    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the output columns.

        Parameters
        ----------
        input_features : ignored

        Returns
        -------
        ndarray of str objects, of shape (n_features,)
        """
        check_is_fitted(self)
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{i}" for i in range(self._n_features_out)], dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "vectors_")

    def _embed(self, corpus: Corpus) -> np.ndarray:
        out = np.empty((len(corpus), self._n_features_out), np.float32)

        def embed_block(poolers: Any, rows: slice) -> None:
            self._embed_block(poolers, rows, out[rows])

        list(self._map_blocks(embed_block, corpus, "Embedding"))
        return out

    def _map_blocks[R](
        self, function: Callable[[Any, slice], R], corpus: Corpus, label: str
    ) -> Iterable[R]:
        poolers, blocks = self._make_poolers(corpus.words), split_rows(corpus.words)
        results = map_threads(partial(function, poolers), blocks, self.n_jobs)
        return track_progress(results, self.verbose, label, total=len(blocks), unit="block")
