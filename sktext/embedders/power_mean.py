"""Concatenated power means."""

from collections.abc import Iterable, Sequence
from math import inf, isinf, isnan
from numbers import Real
from typing import Any

import numpy as np

from ..text.corpus import Corpus
from ..utils.records import Fields
from ..utils.validation import check_boolean
from ..vectors.fitting import fit_vectors
from ._pool_kernels import raise_to_integer_power
from .base import BaseEmbedder, Poolers
from .moments import Moments
from .pooling import Block

# Up to this exponent, the power of any float32 fits in a float64.
_MAX_SAFE_POWER = 6
# Closer to 0, which numpy.arange can produce, every x ** p rounds to 1.
_MIN_POWER = 1e-9


class PowerMeanEmbedder(BaseEmbedder):
    """Concatenated power means of word vectors.

    Each coordinate is ``mean(x ** p) ** (1 / p)`` over the text's tokens. Powers and roots keep
    the sign of their base, so the mean of equal values is that value. ``inf`` is the maximum
    and ``-inf`` the minimum. For ``p <= 0``, where terms of both signs would cancel to infinity,
    it is the power mean of ``abs(x)`` (the geometric mean at 0), with the sign of ``mean(x)``.

    Parameters
    ----------
    vectors : WordVectors or list of them, default=None
        The output has a block of columns for each WordVectors, and within it for each power. None,
        also in a list, learns vectors from the texts in `fit`.
    powers : sequence of float, default=(1, -inf, inf)
    standardize : bool, default=False
        The paper's z-norm: scale each column to mean 0 and variance 1 on the training texts.
    oov : {"subword", "ignore"}, default="subword"
        Compute an unknown word's vector from its character n-grams, or drop the word.
    normalize : bool, default=False
        Scale each output row to unit L2 norm.
    analyzer : Analyzer or callable, default=None
        The tokenization. Stemming does not apply to word vectors.
    n_jobs : int, default=None
        Number of threads.
    verbose : int, default=0
        Show progress bars.

    Attributes
    ----------
    vectors_ : list of WordVectors
    coverage_ : ndarray
        The fraction of the training tokens that each of `vectors_` contains.
    mean_, scale_ : ndarray
        With `standardize`, the mean and the standard deviation of each column.

    See Also
    --------
    MeanEmbedder : The mean alone, with word weights.

    References
    ----------
    Rücklé, Eger, Peyrard and Gurevych (2018). Concatenated power mean word embeddings as universal
    cross-lingual sentence representations.

    Examples
    --------
    >>> from sktext import WordVectors
    >>> vectors = WordVectors(["cat", "dog"], [[-1], [3]])
    >>> PowerMeanEmbedder(vectors).fit_transform(["cat dog"]).tolist()
    [[1.0, -1.0, 3.0]]
    """

    _has_diagonal_moments = True
    _postprocessing_fields = ("mean", "scale")

    def __init__(
        self,
        vectors: Any = None,
        *,
        powers: Sequence[float] = (1, -inf, inf),
        standardize: bool = False,
        oov: str = "subword",
        normalize: bool = False,
        analyzer: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.vectors = vectors
        self.powers = powers
        self.standardize = standardize
        self.oov = oov
        self.normalize = normalize
        self.analyzer = analyzer
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_parameters(self) -> Fields:
        powers = list(self.powers) if isinstance(self.powers, Iterable) else []
        if not powers or not all(isinstance(p, Real) and not isnan(p) for p in powers):
            raise ValueError(
                "powers must be a list of numbers, such as (1, -numpy.inf, numpy.inf); "
                f"got {self.powers!r}."
            )
        return super()._check_parameters() | {
            "powers": tuple(float(p) if abs(p) >= _MIN_POWER else 0.0 for p in powers),
            "standardize": check_boolean("standardize", self.standardize),
        }

    @property
    def _uses_moments(self) -> bool:
        return self._config["standardize"]

    @property
    def _n_pooled_features(self) -> int:
        return len(self._config["powers"]) * sum(table.n_dimensions for table in self.vectors_)

    def _fit_vectors(self, corpus: Corpus) -> Any:
        is_list = isinstance(self.vectors, list | tuple) and len(self.vectors)
        tables = self.vectors if is_list else [self.vectors]
        return [fit_vectors(table, corpus, self.n_jobs, self.verbose) for table in tables]

    def _pool(self, poolers: Poolers, rows: slice, out: np.ndarray) -> np.ndarray:
        powers, column, token_counts = self._config["powers"], 0, np.zeros(len(out))
        layout = "copied" if any(p != 1 and not isinf(p) for p in powers) else "tokens"
        for pooler in poolers:
            block = pooler.make_block(rows, layout)
            token_counts += block.token_counts
            for p in powers:
                end = column + block.matrix.shape[1]
                if p == 1:
                    block.compute_means(out, column)
                elif isinf(p):
                    block.compute_extrema(p, out, column)
                else:
                    out[:, column:end] = _compute_power_means(block, p)
                column = end
        return token_counts

    def _fit_postprocessing(self, moments: Moments | None) -> None:
        if moments is None:
            return
        deviations = np.sqrt(moments.scatter / max(moments.n_texts, 1))
        is_constant = deviations <= 1e-6 * np.abs(moments.mean) + 1e-30
        if is_constant.all():
            raise ValueError(
                f"standardize requires distinct texts, but the {moments.n_texts} sample(s) "
                "have equal vectors. Fit on more texts, or set standardize=False."
            )
        self.mean_ = moments.mean.astype(np.float32)
        self.scale_ = np.where(is_constant, 1, deviations).astype(np.float32)

    def _postprocess(self, pooled: np.ndarray, token_counts: np.ndarray) -> np.ndarray:
        pooled -= self.mean_
        pooled /= self.scale_
        pooled[token_counts == 0] = 0
        return pooled


def _compute_power_means(block: Block, p: float) -> np.ndarray:
    """Raise each distinct word to the power once, and rescale the texts that overflow."""
    with np.errstate(all="ignore"):
        means = block.average_values(_raise_to_power(block.composed, p))
        result = _take_root(means, p)
        if abs(p) > _MAX_SAFE_POWER:
            in_range = ((np.abs(means) > 1e-280) & np.isfinite(means)).all(axis=1)
            for text in (~in_range & (block.token_counts > 0)).nonzero()[0]:
                values = block.composed[~block.slots[slice(*block.offsets[text : text + 2])]]
                unit = (np.max if p > 0 else np.min)(np.abs(values), axis=0).astype(np.float64)
                scaled = _take_root(_raise_to_power(values / unit, p).mean(axis=0), p)
                result[text] = np.where(unit > 0, unit * scaled, 0)
    if p <= 0:
        result = np.copysign(result, block.average_values(block.composed))
        result[block.token_counts == 0] = 0
    return result


def _raise_to_power(values: np.ndarray, p: float) -> np.ndarray:
    if 1 <= p <= _MAX_SAFE_POWER and p.is_integer():
        result = np.empty(values.shape)
        raise_to_integer_power(values, int(p), result)
        return result
    result = np.abs(values, dtype=np.float64)
    if p == 0:
        return np.log(result, out=result)
    result **= p
    return np.copysign(result, values, out=result) if p > 0 else result


def _take_root(means: np.ndarray, p: float) -> np.ndarray:
    if p == 3:
        return np.cbrt(means)
    return np.exp(means) if p == 0 else _raise_to_power(means, 1 / p)
