"""Any transformer's output as rows of L2 norm 1, whose dot products are cosines."""

import copy
import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils.sparsefuncs_fast import inplace_csr_row_normalize_l2
from xxhash import xxh3_64_intdigest

from ..index.cosine import FIRST_HASHED_COLUMN, N_SPARSE_COLUMNS
from ..text.corpus import Corpus
from ..text.rows import as_rows
from ..utils.arrays import CSRArrays
from ..vectorizers.base import BaseVectorizer
from ..vectors.spelling import normalize_rows
from .composition import is_ranker, unwrap_frozen
from .inputs import as_text_column, check_same_length, iter_batches

TEXTS_PER_BATCH = 2**13  # texts whose vectors are in memory at once, outside an index


def is_vector_transformer(estimator: Any) -> bool:
    return hasattr(estimator, "transform") and not is_ranker(estimator)


def as_texts(X: Any) -> Any:
    """Return a Corpus, or a list with empty texts for missing values."""
    return X if isinstance(X, Corpus) else as_text_column(as_rows(X))


def as_strings(X: Any, reader: str) -> list[str]:
    """Return raw texts for a third-party model, which the error message calls `reader`."""
    if isinstance(X := as_texts(X), Corpus) or not all(isinstance(text, str) for text in X):
        raise ValueError(
            f"{reader} reads raw texts, but got a Corpus, tokens or other values. Pass strings, "
            "with ids=... for their ids."
        )
    return X


class VectorBatch(NamedTuple):
    """Unit `vectors`. Beyond `n_features`, they may have the hashed columns of `unseen_terms`."""

    vectors: Any
    n_features: int
    unseen_terms: dict[int, str]


def transform_texts(transformer: Any, texts: Any, counts_unseen: bool) -> VectorBatch:
    """With `counts_unseen`, a term that a sktext vectorizer did not see has a column too."""
    parts = _get_parts(transformer)
    is_open = counts_unseen and any(_is_open(part) for part, _ in parts)
    if not is_open:
        vectors = as_unit_rows(transformer.transform(texts), len(texts))
        return VectorBatch(vectors, vectors.shape[1], {})
    unseen_terms: dict[int, str] = {}
    matrices, n_features = [], 0
    for seed, (part, weight) in enumerate(parts):
        if _is_open(part):
            matrix, unseen = part.transform_with_unseen(texts)
        else:
            matrix, unseen = sparse.csr_array(part.transform(texts)), ()
        terms, n_known = list(unseen), matrix.shape[1] - len(unseen)
        hashes = [_hash_term(term, seed) for term in terms]
        unseen_terms.update(zip(hashes, terms, strict=True))
        columns, is_unseen = matrix.indices.astype(np.int64) + n_features, matrix.indices >= n_known
        columns[is_unseen] = np.array(hashes, np.int64)[matrix.indices[is_unseen] - n_known]
        matrices.append(
            CSRArrays(matrix.indptr, columns, weight * matrix.data).to_scipy(N_SPARSE_COLUMNS)
        )
        matrices[-1].sort_indices()
        n_features += n_known
    return VectorBatch(
        as_unit_rows(sum(matrices[1:], matrices[0]), len(texts)), n_features, unseen_terms
    )


def fit_vector_batch(transformer: Any, texts: Any, counts_unseen: bool) -> VectorBatch:
    """Fit the transformer, and return the vectors of all `texts`."""
    if _is_frozen(transformer) or not hasattr(transformer, "fit_transform"):
        transformer.fit(texts, None)
        return transform_texts(transformer, texts, counts_unseen)
    vectors = as_unit_rows(transformer.fit_transform(texts), len(texts))
    return VectorBatch(vectors, vectors.shape[1], {})


def fit_unit_vectors(transformer: Any, texts: Any) -> Any:
    """Fit the transformer, and return the unit vectors of `texts` in its own columns."""
    return fit_vector_batch(transformer, texts, counts_unseen=False).vectors


def compute_paired_cosines(
    transformer: Any, texts1: Any, texts2: Any, counts_unseen: bool = True
) -> np.ndarray:
    """Return the cosine of each pair of texts, or 0 where a vector is zero."""
    texts1, texts2 = as_texts(texts1), as_texts(texts2)
    check_same_length(len(texts1), len(texts2))
    cosines = [
        multiply_rows(
            *(transform_texts(transformer, texts, counts_unseen).vectors for texts in pair)
        )
        for pair in zip(
            iter_batches(texts1, TEXTS_PER_BATCH),
            iter_batches(texts2, TEXTS_PER_BATCH),
            strict=True,
        )
    ]
    return np.concatenate([np.empty(0), *cosines])


def multiply_rows(first: Any, second: Any) -> np.ndarray:
    """Return the cosines of the corresponding rows of two matrices of unit vectors."""
    if sparse.issparse(first):
        products = CSRArrays(
            (product := first.multiply(second).tocsr()).indptr, product.indices, product.data
        )
        return np.bincount(products.row_indices, products.values, first.shape[0]).clip(-1, 1)
    return np.einsum("ij,ij->i", first, second, dtype=np.float64).clip(-1, 1)


def _is_frozen(transformer: Any) -> bool:
    return any(
        isinstance(value, FrozenEstimator)
        for value in (transformer, *transformer.get_params().values())
    )


def _get_parts(transformer: Any, weight: float = 1.0) -> list[tuple[Any, float]]:
    """Return the transformers whose outputs are concatenated, with their weights."""
    transformer = unwrap_frozen(transformer)
    if isinstance(transformer, Pipeline) and len(transformer) == 1:
        return _get_parts(transformer[0], weight)
    if not isinstance(transformer, FeatureUnion) or any(
        part == "passthrough" for _, part in transformer.transformer_list
    ):
        return [(transformer, weight)]
    weights = transformer.transformer_weights or {}
    return [
        entry
        for name, part in transformer.transformer_list
        if part != "drop"
        for entry in _get_parts(part, weight * weights.get(name, 1))
    ]


def _is_open(transformer: Any) -> bool:
    """A subclass that overrides ``transform`` defines its own vectors."""
    cls = type(transformer)
    return issubclass(cls, BaseVectorizer) and cls.transform is BaseVectorizer.transform


def _hash_term(term: str, seed: int) -> int:
    digest = xxh3_64_intdigest(term.encode("utf-8", "surrogatepass"), seed)
    return FIRST_HASHED_COLUMN + digest % (N_SPARSE_COLUMNS - FIRST_HASHED_COLUMN)


def as_unit_rows(matrix: Any, n_texts: int) -> Any:
    """Return a copy with rows of norm 1 or 0: sorted CSR in float64, or an array of floats."""
    if sparse.issparse(matrix):
        matrix = matrix.tocsr()
        if not (matrix.has_canonical_format and matrix.data.all()):
            matrix = matrix.astype(np.float64)
            matrix.sum_duplicates()
            matrix.eliminate_zeros()
        matrix = copy.copy(matrix)  # shares the indices
        values = matrix.data = matrix.data.astype(np.float64)
        inplace_csr_row_normalize_l2(matrix)
    else:
        matrix = np.asarray(matrix)
        if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
            raise ValueError(
                f"The transformer must return a row of numbers for each text, but returned "
                f"{matrix.dtype} of shape {matrix.shape}. Use a vectorizer or an embedder."
            )
        dtype = np.float32 if matrix.dtype == np.float32 else np.float64
        matrix = normalize_rows(np.array(matrix, dtype, order="C"), 1.0)
        values = matrix.ravel()
    if matrix.shape[0] != n_texts:
        raise ValueError(
            f"The transformer returned {matrix.shape[0]} rows for {n_texts} texts. Check it."
        )
    if not math.isfinite(values @ values):
        raise ValueError("The transformer returned NaN or infinity, which has no cosine. Check it.")
    return matrix
