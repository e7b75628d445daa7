"""Converting a corpus to word distributions."""

from typing import NamedTuple

import numpy as np

from ..text.corpus import Corpus
from ..text.spans import take_spans
from ..text.vocabulary import Vocabulary
from ..utils.arrays import as_read_only
from ..vectors.spelling import hash_words
from ..vectors.weights import WordWeights
from ..vectors.word_vectors import WordVectors
from ._distribution_kernels import build_points, copy_embeddings
from .distributions import MAX_NORM, MAX_POINTS, WordDistributions, pad_to_lanes
from .negation import find_negated_tokens


class DistributionEncoder(NamedTuple):
    """The validated parameters of `WMDSimilarity` that determine the points of a text."""

    oov: str
    normalize: bool
    weight_by_norm: bool
    order_weight: float
    negation_weight: float
    negation_scope: int
    negation_rules: str
    negators: tuple[str, ...] | None

    @property
    def has_cost_features(self) -> bool:
        return bool(self.order_weight or self.negation_weight)

    def encode(
        self, corpus: Corpus, vectors: WordVectors, word_weights: WordWeights
    ) -> WordDistributions:
        tokens, negation_mask = corpus.words, np.empty(0, bool)
        if self.negation_weight:
            options = (self.negation_scope, self.negators, self.negation_rules)
            negation_mask = find_negated_tokens(corpus, *options)
        embeddings, norms = self._gather_embeddings(tokens.vocabulary, vectors)
        weights = word_weights(tokens.vocabulary)
        weights /= 2.0**200  # exact, and prevents overflow in sums
        weights *= norms if self.weight_by_norm else np.sign(norms)

        n_tokens = len(tokens.ids)
        offsets, word_ids, masses, features = output = (
            np.empty(len(tokens) + 1, np.int64),
            np.empty(n_tokens, np.int32),
            np.empty(n_tokens),
            np.empty((n_tokens * self.has_cost_features, 2), np.float32),
        )
        feature_weights = (self.order_weight, self.negation_weight)
        inputs = (tokens.ids, tokens.offsets, weights, negation_mask, *feature_weights)
        max_size = build_points(*inputs, np.zeros(2 * len(weights), np.int64), output)
        if max_size > MAX_POINTS:
            unit = "words" if self.order_weight else "distinct words"
            remedy = ", or set order_weight=0" if self.order_weight else ""
            raise ValueError(
                f"Row {np.diff(offsets).argmax()} has {max_size:,} {unit}, and the limit is "
                f"{MAX_POINTS:,}, because memory is proportional to the product of two texts' "
                f"sizes. Split it into shorter texts{remedy}."
            )
        points = (array[: offsets[-1]] for array in (word_ids, masses, features))
        return WordDistributions(tokens.vocabulary, offsets, embeddings, *points)

    def _gather_embeddings(
        self, words: Vocabulary, vectors: WordVectors
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the padded embeddings and their original L2 norms, 0 for a dropped word."""
        n_dimensions, source = vectors.n_dimensions, as_read_only(np.asarray(vectors.matrix))
        embeddings = np.zeros((len(words), pad_to_lanes(n_dimensions)), np.float32)
        norms, lookup = np.empty(len(words)), vectors.lookup(words, self.oov)
        if len(composed := ((lookup.rows < 0) & lookup.present).nonzero()[0]):
            embeddings[composed, :n_dimensions] = lookup.compose(composed)
        are_nonzero = copy_embeddings(source, lookup.rows, self.normalize, embeddings, norms)
        if not are_nonzero and self.oov == "subword":
            # A word with a zero vector is treated as out of vocabulary.
            missing = (norms == 0).nonzero()[0]
            hashed = np.zeros((len(missing), n_dimensions), np.float32)
            hash_words(take_spans(words.spans, missing), hashed)
            embeddings[missing, :n_dimensions], norms[missing] = hashed, 1
        if not self.normalize and norms.max(initial=0) > MAX_NORM:
            raise ValueError(
                f"The L2 norm of the vector of {words[int(norms.argmax())]!r} exceeds the limit of "
                f"{MAX_NORM:g}. Scale the vectors down, or set normalize=True."
            )
        return embeddings, norms
