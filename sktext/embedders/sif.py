"""Smooth inverse frequency."""

from typing import Any

import numpy as np

from ..text.statistics import TermStatistics
from ..utils.records import Fields, require_array
from ..utils.validation import check_integer, check_number, is_auto
from ..vectors.weights import WordWeights, compute_weights
from ._pool_kernels import remove_components
from .base import BaseEmbedder, Poolers
from .components import check_n_components, compute_principal_components, compute_whitening
from .moments import Moments

# The output is proportional to a small `a`, and must not underflow float32.
_MIN_A = 1e-20


class SIFEmbedder(BaseEmbedder):
    """Smooth inverse frequency.

    A text is ``v = mean(a / (a + p(w)) * v(w))`` over its tokens, and then ``v - v @ U.T @ U``,
    where ``U`` contains the leading right singular vectors of the uncentered training vectors.

    Parameters
    ----------
    vectors : WordVectors, default=None
        None learns them from the texts in `fit`.
    a : float or "auto", default="auto"
        The smoothing constant, at least 1e-20. ``"auto"`` is 1e-2, or 1e-3 with `frequencies`,
        because content words are more frequent in a narrow corpus.
    n_components : int or "auto", default="auto"
        The number of components to remove. ``"auto"`` is 1, or 0 for fewer than ten texts.
    frequencies : mapping of str to count, or path, default=None
        Counts from a large corpus, for ``p(w)``; a file has ``word count`` on each line. By
        default the training texts are counted. Other words have ``p(w) = 0``.
    whiten : bool or int, default=False
        Center the vectors, and scale each principal axis to unit variance. An integer keeps that
        many axes. This requires more training texts than axes.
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
    vectors_ : WordVectors
    coverage_ : float
        The fraction of the training tokens that `vectors_` contains.
    a_ : float
        The `a` in use.
    components_ : ndarray of shape (n_components, n_dimensions)
        ``U``.
    mean_, whitening_ : ndarray
        With `whiten`, the output is ``(v - mean_) @ whitening_``.

    See Also
    --------
    USIFEmbedder : Derives `a` from the word frequencies.

    References
    ----------
    Arora, Liang and Ma (2017). A simple but tough-to-beat baseline for sentence embeddings.

    Examples
    --------
    >>> texts = ["A cat purrs.", "The cats purred.", "Prices rose.", "猫在睡觉"]
    >>> embedded = SIFEmbedder(normalize=True).fit_transform(texts)
    >>> int((embedded[1:] @ embedded[0]).argmax()) + 1
    1
    """

    _postprocessing_fields = ("components", "mean", "whitening")

    def __init__(
        self,
        vectors: Any = None,
        *,
        a: float | str = "auto",
        n_components: int | str = "auto",
        frequencies: Any = None,
        whiten: bool | int = False,
        oov: str = "subword",
        normalize: bool = False,
        analyzer: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.vectors = vectors
        self.a = a
        self.n_components = n_components
        self.frequencies = frequencies
        self.whiten = whiten
        self.oov = oov
        self.normalize = normalize
        self.analyzer = analyzer
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    def a_(self) -> float | None:
        return self.weights_.a

    def _check_parameters(self) -> Fields:
        if not isinstance(self.whiten, bool | np.bool_):
            check_integer("whiten, unless it is True or False,", self.whiten, 1)
        if not is_auto(self.a):
            check_number('a, unless it is "auto",', self.a, _MIN_A)
        config = {"n_components": check_n_components(self.n_components), "whiten": self.whiten}
        return super()._check_parameters() | config | {"a": self.a}

    @property
    def _uses_moments(self) -> bool:
        return bool(self._config["n_components"] or self._config["whiten"])

    @property
    def _n_features_out(self) -> int:
        return self.whitening_.shape[1] if self._config["whiten"] else self._n_pooled_features

    def _compute_weights(self, counts: TermStatistics) -> WordWeights:
        normalizer = self.analyzer_.config.normalizer
        return compute_weights("sif", counts, normalizer, self.a, self.frequencies)

    def _pool(self, poolers: Poolers, rows: slice, out: np.ndarray) -> np.ndarray:
        block = poolers[0].make_block(rows)
        block.compute_means(out)
        return block.token_counts

    def _fit_postprocessing(self, moments: Moments | None) -> None:
        components = np.empty((0, self._n_pooled_features))
        if moments:
            components, _ = compute_principal_components(moments, self.n_components, 1)
            if self.whiten:
                n_axes = None if isinstance(self.whiten, bool | np.bool_) else self.whiten
                self.whitening_ = compute_whitening(moments, components, n_axes)
                self.mean_ = moments.mean.astype(np.float32)
        self.components_ = components.astype(np.float32, order="C")

    def _postprocess(self, pooled: np.ndarray, token_counts: np.ndarray) -> np.ndarray:
        if not self._config["whiten"]:
            remove_components(pooled, self.components_, None)
            return pooled
        pooled -= self.mean_
        pooled[token_counts == 0] = 0
        return pooled @ self.whitening_

    def _check_postprocessing(self) -> None:
        require_array(self.components_, "f4", None, self._n_pooled_features)
        if self._config["whiten"]:
            require_array(self.whitening_, "f4", self._n_pooled_features, None)
