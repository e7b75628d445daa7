"""Where a `CosineRanker` gets its vectors: a transformer, an encoder or the input itself."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone

from ..text.corpus import Corpus
from ..utils.immutable import Immutable
from ..utils.records import ExternalModel, Fields
from ..vectors.encoders import TextEncoder, as_encoder, is_encoder
from .composition import detach_estimators, is_fitted_estimator
from .inputs import count_rows
from .unit_vectors import (
    VectorBatch,
    as_strings,
    as_texts,
    as_unit_rows,
    fit_vector_batch,
    is_vector_transformer,
    transform_texts,
)


class VectorSource(Immutable):
    """Each model is a fitted transformer, a `TextEncoder` or "precomputed"."""

    transformer: Any
    query_transformer: Any
    counts_unseen_terms: bool
    n_features: int
    _contains_estimators = True  # for `detach_estimators`

    @classmethod
    def fit(
        cls, transformer: Any, query_transformer: Any, counts_unseen: bool, X: Any, verbose: int
    ) -> tuple[Self, Any]:
        """Return the source, and the unit vectors of the documents `X`."""
        model = _prepare_model("transformer", transformer)
        rows = _read_rows(model, X)
        if not count_rows(rows):
            raise ValueError("X contains no documents. A generator can be read only once.")
        if is_vector_transformer(model):
            batch = fit_vector_batch(model, rows, counts_unseen)
        else:
            batch = _transform(model, rows, "document", counts_unseen, verbose)
        if is_fitted_estimator(query_transformer):
            query_model = detach_estimators(query_transformer)
        elif query_transformer is None:
            query_model = model
        elif is_vector_transformer(
            query_model := _prepare_model("query_transformer", query_transformer)
        ):
            query_model.fit(as_texts(rows))
        fields = {"counts_unseen_terms": counts_unseen, "n_features": batch.n_features}
        return cls._from_fields(
            transformer=model, query_transformer=query_model, **fields
        ), batch.vectors

    def read_rows(self, X: Any, is_query: bool = False) -> Any:
        """Return `X` as texts or as a matrix, which can be sliced."""
        return _read_rows(self.query_transformer if is_query else self.transformer, X)

    def transform(self, rows: Any, is_query: bool = False) -> VectorBatch:
        model, prompt = (
            (self.query_transformer, "query") if is_query else (self.transformer, "document")
        )
        batch = _transform(model, rows, prompt, self.counts_unseen_terms, 0)
        if batch.n_features != self.n_features:
            raise ValueError(
                f"The {prompt} vectors have {batch.n_features} features, but the indexed documents "
                f"have {self.n_features}. Use the same model for both, or fit the ranker again."
            )
        return batch

    def get_feature_names(self, columns: np.ndarray, unseen_terms: dict[int, str]) -> np.ndarray:
        if not unseen_terms:
            return self._feature_names[columns]
        names = [
            unseen_terms[i] if i in unseen_terms else self._feature_names[i]
            for i in columns.tolist()
        ]
        return np.array(names, object)

    def to_fields(self) -> Fields:
        return {
            name: ExternalModel(value.model)
            if isinstance(value, TextEncoder) and not value.is_storable
            else value
            for name, value in self.__getstate__().items()
        }

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        transformer, query_transformer = (
            TextEncoder(model)
            if is_encoder(model)
            and not isinstance(model, str | TextEncoder)
            and not is_vector_transformer(model)
            else model
            for model in (fields["transformer"], fields["query_transformer"])
        )
        return cls._from_fields(
            transformer=transformer,
            query_transformer=query_transformer,
            counts_unseen_terms=fields["counts_unseen_terms"],
            n_features=fields["n_features"],
        )

    @cached_property
    def _feature_names(self) -> np.ndarray:
        try:
            return np.asarray(self.transformer.get_feature_names_out())
        except AttributeError:  # it has no names, or a step of its pipeline has none
            return np.arange(self.n_features)


def is_encoder_parameter(value: Any) -> bool:
    """Return whether `value` is a sentence encoder or its name, rather than a transformer."""
    return is_encoder(value) and not is_vector_transformer(value) and value != "precomputed"


def _prepare_model(parameter: str, value: Any) -> Any:
    if is_encoder_parameter(value):
        return as_encoder(value)
    if isinstance(value, str):
        return value
    if is_vector_transformer(value):
        return detach_estimators(clone(value))
    raise ValueError(
        f"{parameter} must be a vectorizer or an embedder, an object with encode(texts), the name "
        f"of a model, or 'precomputed'; got {value!r:.60}."
    )


def _read_rows(model: Any, X: Any) -> Any:
    if isinstance(model, TextEncoder):
        return as_strings(X, "An encoder")
    if not isinstance(model, str):
        return as_texts(X)
    if sparse.issparse(X):
        return X.tocsr() if X.ndim == 2 else X.reshape(1, -1).tocsr()
    matrix = (
        np.empty(0, str)
        if isinstance(X, Corpus)
        else np.asarray(X.detach().cpu() if hasattr(X, "detach") else X)
    )
    if matrix.dtype == object and matrix.ndim == 1 and len(set(map(np.shape, matrix))) == 1:
        matrix = np.array(matrix.tolist())  # a column of vectors
    if matrix.dtype.kind not in "biuf" or matrix.ndim not in (1, 2):
        raise ValueError(
            "With transformer='precomputed', documents and queries must be matrices of numbers; "
            f"got {matrix.dtype} of shape {matrix.shape}. Pass their vectors."
        )
    return matrix if matrix.ndim == 2 else matrix.reshape(min(len(matrix), 1), len(matrix))


def _transform(
    model: Any, rows: Any, prompt: str, counts_unseen: bool, verbose: int
) -> VectorBatch:
    if isinstance(model, TextEncoder):
        matrix = model.encode(rows, prompt=prompt, verbose=verbose)
        # A model maps an empty text to an arbitrary vector, which would match everything.
        matrix[[not text.strip() for text in rows]] = 0
    elif isinstance(model, str):
        matrix = rows
    else:
        return transform_texts(model, rows, counts_unseen)
    return VectorBatch(as_unit_rows(matrix, count_rows(rows) or 0), matrix.shape[1], {})
