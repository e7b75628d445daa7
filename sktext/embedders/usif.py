"""Unsupervised smooth inverse frequency."""

from typing import Any

import numpy as np

from ..text.statistics import TermStatistics
from ..utils.records import Fields, require_array
from ..utils.validation import check_number, check_option
from ..vectors.weights import WordWeights, compute_probabilities
from ..weighting import compute_usif_constant, compute_usif_weights
from ._pool_kernels import remove_components
from .base import BaseEmbedder, Poolers
from .components import check_n_components, compute_principal_components
from .moments import Moments

_BLOCK_LAYOUTS = {"word": "tokens", "dimension": "copied", None: "summands"}


class USIFEmbedder(BaseEmbedder):
    """Unsupervised SIF, which derives `a` from the word frequencies.

    With ``V`` counted words, ``alpha`` is the fraction of them with
    ``p(w) > 1 - (1 - 1 / V) ** length``, and ``a = 2 * (1 - alpha) / (alpha * V)``. A text is
    ``mean(a / (p(w) + a / 2) * v(w))``, minus a fraction of its projection on each component.

    Parameters
    ----------
    vectors : WordVectors, default=None
        None learns them from the texts in `fit`.
    n_components : int or "auto", default="auto"
        The number of components to attenuate. ``"auto"`` is 5, but at most one per ten texts.
    frequencies : mapping of str to count, or path, default=None
        Counts from a large corpus, for ``p(w)``; a file has ``word count`` on each line. By
        default the training texts are counted. Other words have ``p(w) = 0``.
    length : float, default=11
        The typical number of words in a text.
    scaling : {"word", "dimension", None}, default="word"
        Before averaging, scale to unit L2 norm each word vector, or, as the author's code does,
        each dimension across the text's words.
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
        The derived `a`. ``alpha`` is clipped so that at least one word, and not all, are counted.
    components_ : ndarray of shape (n_components, n_dimensions)
        The leading right singular vectors of the uncentered training vectors.
    shares_ : ndarray of shape (n_components,)
        Their squared singular values, scaled to sum to 1.

    See Also
    --------
    SIFEmbedder : Takes `a` as a parameter.

    References
    ----------
    Ethayarajh (2018). Unsupervised random walk sentence embeddings.
    """

    _postprocessing_fields = ("components", "shares")

    def __init__(
        self,
        vectors: Any = None,
        *,
        n_components: int | str = "auto",
        frequencies: Any = None,
        length: float = 11,
        scaling: str | None = "word",
        oov: str = "subword",
        normalize: bool = False,
        analyzer: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.vectors = vectors
        self.n_components = n_components
        self.frequencies = frequencies
        self.length = length
        self.scaling = scaling
        self.oov = oov
        self.normalize = normalize
        self.analyzer = analyzer
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    def a_(self) -> float | None:
        return self.weights_.a

    def _check_parameters(self) -> Fields:
        check_option("scaling", self.scaling, _BLOCK_LAYOUTS)
        return super()._check_parameters() | {
            "n_components": check_n_components(self.n_components),
            "length": check_number("length", self.length, 1),
            "scaling": self.scaling,
        }

    @property
    def _uses_moments(self) -> bool:
        return bool(self._config["n_components"])

    def _compute_weights(self, counts: TermStatistics) -> WordWeights:
        normalizer = self.analyzer_.config.normalizer
        vocabulary, probabilities = compute_probabilities(counts, normalizer, self.frequencies)
        a = compute_usif_constant(probabilities, self.length)
        return WordWeights(vocabulary, compute_usif_weights(probabilities, a), 2, a)

    def _pool(self, poolers: Poolers, rows: slice, out: np.ndarray) -> np.ndarray:
        scaling = self._config["scaling"]
        block = poolers[0].make_block(rows, _BLOCK_LAYOUTS[scaling])
        if scaling == "word":
            block.merge_duplicates().divide_by_norms()
        block.compute_means(out)
        if scaling == "dimension":
            unweighted = block._replace(weights=np.ones_like(block.weights))
            squares = unweighted.average_values(np.square(block.composed, dtype=np.float64))
            np.divide(out, np.sqrt(squares * block.token_counts[:, None]), out, where=squares > 0)
        return block.token_counts

    def _fit_postprocessing(self, moments: Moments | None) -> None:
        components, eigenvalues = np.empty((0, self._n_pooled_features)), np.empty(0)
        if moments:
            components, eigenvalues = compute_principal_components(moments, self.n_components, 5)
        self.components_ = components.astype(np.float32, order="C")
        self.shares_ = (eigenvalues / eigenvalues.sum()).astype(np.float32)

    def _postprocess(self, pooled: np.ndarray, token_counts: np.ndarray) -> np.ndarray:
        remove_components(pooled, self.components_, self.shares_)
        return pooled

    def _check_postprocessing(self) -> None:
        require_array(self.components_, "f4", None, self._n_pooled_features)
        require_array(self.shares_, "f4", len(self.components_))
