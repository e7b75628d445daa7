"""The mean of word vectors."""

from typing import Any

import numpy as np

from ..text.statistics import TermStatistics
from ..utils.records import Fields
from ..vectors.weights import WordWeights, check_weighting, compute_weights
from .base import BaseEmbedder, Poolers

# Pooling is in float32, which must represent a weight and its inverse.
_MAX_WEIGHT = 1e30


class MeanEmbedder(BaseEmbedder):
    """The weighted mean of a text's word vectors: ``sum(weight(w) * v(w)) / sum(weight(w))``.

    The sums run over tokens, so a repeated word counts each time.

    Parameters
    ----------
    vectors : WordVectors, default=None
        None learns them from the texts in `fit`.
    weighting : {"count", "tfidf", "sif"} or mapping of str to float, default="count"
        The weight of a token is 1; its smooth idf in the training texts; ``0.01 / (0.01 + p(w))``;
        or its value in the mapping (0, or from 1e-30 to 1e30), and 1 if it is not listed.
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

    See Also
    --------
    SIFEmbedder : Also removes the common component.

    References
    ----------
    Salton and Buckley (1988). Term-weighting approaches in automatic text retrieval.

    Examples
    --------
    >>> from sktext import WordVectors
    >>> vectors = WordVectors(["cat", "dog"], [[1, 0], [0, 1]])
    >>> MeanEmbedder(vectors, weighting={"dog": 3}).fit_transform(["cat dog"]).tolist()
    [[0.25, 0.75]]
    """

    def __init__(
        self,
        vectors: Any = None,
        *,
        weighting: Any = "count",
        oov: str = "subword",
        normalize: bool = False,
        analyzer: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.vectors = vectors
        self.weighting = weighting
        self.oov = oov
        self.normalize = normalize
        self.analyzer = analyzer
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_parameters(self) -> Fields:
        check_weighting(self.weighting)
        return super()._check_parameters()

    def _compute_weights(self, counts: TermStatistics) -> WordWeights:
        weights = compute_weights(self.weighting, counts, self.analyzer_.config.normalizer)
        values = weights.values
        is_invalid = (values > _MAX_WEIGHT) | ((values > 0) & (values < 1 / _MAX_WEIGHT))
        if is_invalid.any():
            index = int(is_invalid.argmax())
            raise ValueError(
                f"weighting gives {weights.vocabulary[index]!r} the weight {values[index]:g}. "
                f"Each weight must be 0, or from {1 / _MAX_WEIGHT:g} to {_MAX_WEIGHT:g}."
            )
        return weights

    def _pool(self, poolers: Poolers, rows: slice, out: np.ndarray) -> np.ndarray:
        block = poolers[0].make_block(rows)
        block.compute_means(out, by_weight=True)
        return block.token_counts
