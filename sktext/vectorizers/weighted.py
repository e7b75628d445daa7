"""The base class of TF-IDF and BM25 features: a term frequency factor, an idf, then a norm."""

from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from ..utils.arrays import CSRArrays, as_read_only
from ..utils.parallel import map_threads, partition_rows
from ..utils.snapshot import updates_atomically
from ..utils.validation import warn
from . import _scale_kernels as kernels
from .base import BaseVectorizer, VectorizerState
from .shared_counts import RowCounts

NORM_ORDERS = {None: 0, "l1": 1, "l2": 2}


class WeightedVectorizer(BaseVectorizer):
    """Its weighting has ``norm``, ``use_idf`` and ``compute_idf(df, n_documents)``."""

    def _scale_counts(self, state: VectorizerState, counts: CSRArrays, rows: RowCounts) -> None:
        """Turn `counts` into term frequency factors, in place."""
        raise NotImplementedError

    @property
    def idf_(self) -> np.ndarray:
        """The inverse document frequency of each column. It is read-only; assign a new array."""
        check_is_fitted(self)
        return self._get_idf(self._state)[0]

    @idf_.setter
    @updates_atomically
    def idf_(self, values: Any) -> None:
        if not self._make_weighting().use_idf:  # the first sentence is scikit-learn's, verbatim
            raise ValueError("`idf_` cannot be set when `user_idf=False`. Set use_idf=True first.")
        state = self._get_state()
        if np.shape(values) != (n_columns := len(state.vocabulary.columns.vocabulary),):
            raise ValueError(f"idf_ must have shape ({n_columns},); got {np.shape(values)}.")
        self._state = state._replace(assigned_idf=np.array(values, self._get_output_dtype()))

    def _get_idf(self, state: VectorizerState) -> tuple[np.ndarray, float]:
        """Return the idf of the columns, and that of an unseen term."""
        if not state.weighting.use_idf:
            raise AttributeError("There is no idf_ when use_idf=False.")
        if state.assigned_idf is not None:
            return as_read_only(state.assigned_idf), float(state.assigned_idf.max())
        cache, key = state.vocabulary.idf_cache, (state.weighting, self._get_output_dtype())
        if key not in cache:
            columns = state.vocabulary.columns
            if not columns.n_documents:
                raise NotFittedError(
                    "The idf requires documents, even with a vocabulary. Call fit."
                )
            idf = state.weighting.compute_idf(np.append(columns.documents, 0), columns.n_documents)
            cache[key] = as_read_only(idf[:-1].astype(key[1], copy=False)), float(idf[-1])
        return cache[key]

    def _prepare_fit(self, X: Any) -> VectorizerState:
        if np.dtype(self.dtype) not in (np.float32, np.float64):
            warn(f"Only a float32 or float64 'dtype' should be used. {self.dtype} becomes float64.")
        return super()._prepare_fit(X)

    def _get_output_dtype(self) -> np.dtype:
        return np.dtype(np.float32 if np.dtype(self.dtype) == np.float32 else np.float64)

    def _apply_weights(self, state: VectorizerState, counts: CSRArrays, rows: RowCounts) -> None:
        offsets, columns, values = counts
        idf = self._get_idf(state) if state.weighting.use_idf else (as_read_only(values[:0]), 1.0)
        self._scale_counts(state, counts, rows)
        norm = NORM_ORDERS[state.weighting.norm]

        def scale_partition(bounds: tuple[int, int]) -> None:
            kernels.scale_rows(values, columns, offsets[bounds[0] : bounds[1] + 1], *idf, norm)

        list(map_threads(scale_partition, partition_rows(offsets, self.n_jobs), self.n_jobs))
