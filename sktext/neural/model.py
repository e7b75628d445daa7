"""The fitted state of a model as NumPy arrays, and its word lookup."""

from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from ..text.spans import take_spans
from ..text.tokens import TokenSequences
from ..text.vocabulary import Vocabulary, VocabularyBuilder
from ..utils.immutable import Immutable
from ..utils.records import Fields, require, require_array, require_type
from ..vectors.spelling import hash_words, normalize_rows
from ..vectors.word_vectors import WordVectors
from .architecture import (
    BOUNDARY,
    INPUT_RMS,
    N_RESERVED,
    UNKNOWN,
    Architecture,
    Weights,
    draw_projection,
    initialize_weights,
    is_embedding_matrix,
)
from .expansion import NormalEquations


class Checkpoint(NamedTuple):
    weights: Weights
    second_moments: Weights
    n_steps: int


class ThoughtModel(Immutable):
    """The device-independent state for encoding and for resuming training.

    The *input vector* of a word is its vector in `vectors`, or without `vectors`, its hashed
    character n-grams. The *expansion* of an embedding matrix is an affine map from input vectors to
    embeddings, with the intercept as its last row. It initializes the row of a new word, and
    computes the embedding of a word outside `vocabulary`.
    """

    architecture: Architecture
    vectors: WordVectors | None
    oov: str
    vocabulary: Vocabulary
    counts: np.ndarray  # the training frequency of each embedding row
    weights: Weights
    expansions: Weights
    second_moments: Weights  # the optimizer's accumulated squared gradients
    n_steps: int

    def __init__(
        self,
        architecture: Architecture,
        vectors: WordVectors | None,
        oov: str,
        rng: np.random.Generator,
    ) -> None:
        size = architecture.embedding_size
        if vectors is None:
            expansion = np.eye(size + 1, size, dtype=np.float32)
        else:
            expansion = np.pad(draw_projection(rng, vectors.n_dimensions, size), ((0, 1), (0, 0)))
        weights = initialize_weights(architecture, rng)
        self._set(
            architecture=architecture,
            vectors=vectors,
            oov=oov,
            vocabulary=Vocabulary(),
            counts=np.zeros(N_RESERVED, np.int64),
            weights=weights,
            expansions=dict.fromkeys(architecture.embedding_names, expansion),
            second_moments={
                name: np.zeros(_get_moment_shape(name, weight.shape), np.float32)
                for name, weight in weights.items()
            },
            n_steps=0,
        )

    def __repr__(self) -> str:
        return f"<ThoughtModel of {sum(array.size for array in self.weights.values()):,} weights>"

    @cached_property
    def tensor_cache(self) -> dict[Any, Any]:
        """The GRU weights on each device that was used for encoding."""
        return {}

    def add_words(self, sentences: TokenSequences, max_words: int) -> Self:
        """Return a model with updated counts, and rows for the most frequent new words."""
        frequencies = np.bincount(sentences.ids, minlength=len(sentences.vocabulary))
        new_ids = np.flatnonzero(self.vocabulary.find(sentences.vocabulary) < 0)
        capacity = max(max_words - len(self.vocabulary), 0) if self.expansions else 0
        new_ids = new_ids[np.argsort(-frequencies[new_ids], kind="stable")[:capacity]]
        builder = VocabularyBuilder()
        builder.add(self.vocabulary)
        builder.add(sentences.vocabulary.take(new_ids))
        model = self._replace(vocabulary=builder.build())

        lookup = WordLookup(model, sentences.vocabulary)
        counts = np.pad(self.counts, (0, len(new_ids)))
        np.add.at(counts, lookup.rows, frequencies)
        counts[BOUNDARY] += len(sentences)
        weights, second_moments = dict(self.weights), dict(self.second_moments)
        for name in filter(is_embedding_matrix, self.weights):
            weights[name] = np.pad(weights[name], ((0, len(new_ids)), (0, 0)))
            second_moments[name] = np.pad(second_moments[name], (0, len(new_ids)))
            if name in self.expansions:
                weights[name][len(self.counts) :] = lookup.expand_words(name, new_ids)
            elif name.endswith("bias"):  # the decoders start as a unigram model
                start = len(self.counts) if self.n_steps else 0
                weights[name][start:, 0] = np.log((counts[start:] + 1) / counts.sum())
        return model._replace(counts=counts, weights=weights, second_moments=second_moments)

    def apply_checkpoint(self, checkpoint: Checkpoint) -> Self:
        """Return a model with the trained weights, and expansions that are refitted to them."""
        model, vectors = self._replace(**checkpoint._asdict()), self.vectors
        if vectors is None or model.n_steps == self.n_steps or not self.expansions:
            return model

        def find_inputs(word_ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            lookup = vectors.lookup(self.vocabulary.take(word_ids), "ignore")
            return word_ids[lookup.known], _normalize_inputs(lookup.matrix[lookup.known])

        equations = self._equations.update_rows(model.weights, find_inputs)
        return model._replace(expansions=equations.solve(self.expansions), _equations=equations)

    def to_fields(self) -> Fields:
        names = ("vectors", "oov", "vocabulary", "counts", "expansions", *Checkpoint._fields)
        fields = {name: getattr(self, name) for name in names}
        return fields | {"architecture": self.architecture._asdict()}

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        """Validate and restore the result of `to_fields`."""
        architecture, vectors = Architecture(**fields["architecture"]), fields["vectors"]
        n_words = len(require_type(fields["vocabulary"], Vocabulary))
        vector_size = 0 if vectors is None else require_type(vectors, WordVectors).n_dimensions
        require(architecture.vector_size == vector_size, architecture.max_length > 0)
        require_array(fields["counts"], "i8", N_RESERVED + n_words)
        for name, shape in architecture.generate_shapes(n_words):
            require_array(fields["weights"][name], "f4", *shape)
            require_array(fields["second_moments"][name], "f4", *_get_moment_shape(name, shape))
        size = architecture.embedding_size
        for name in architecture.embedding_names:
            require_array(fields["expansions"][name], "f4", (vector_size or size) + 1, size)
        return cls._from_fields(**fields | {"architecture": architecture})

    @cached_property
    def _equations(self) -> NormalEquations:
        """Empty, unless `_replace` has passed on those of the previous model."""
        return NormalEquations.make_empty(self.expansions, self.architecture.vector_size)

    def _replace(self, **fields: Any) -> Self:
        return self._from_fields(**self.__getstate__() | {"_equations": self._equations} | fields)


class WordLookup:
    """Maps the ids of `words` to a model's inputs. `rows` has embedding rows, or `UNKNOWN`."""

    def __init__(self, model: ThoughtModel, words: Vocabulary) -> None:
        self._model, self._words = model, words
        indices = model.vocabulary.find(words)
        self.rows = np.where(indices < 0, UNKNOWN, indices + N_RESERVED)

    def get_input_vectors(self, word_ids: np.ndarray) -> np.ndarray:
        """Return the input vectors of distinct `word_ids`."""
        model = self._model
        if model.vectors is None:
            matrix = np.zeros((len(word_ids), model.architecture.embedding_size), np.float32)
            hash_words(take_spans(self._words.spans, word_ids), matrix)
        else:
            matrix = model.vectors.lookup(self._words.take(word_ids), model.oov).matrix
        return _normalize_inputs(matrix)

    def expand_words(self, name: str, word_ids: np.ndarray) -> np.ndarray:
        """Return embeddings from the expansion of the embedding matrix `name`."""
        expansion = self._model.expansions[name]
        return self.get_input_vectors(word_ids) @ expansion[:-1] + expansion[-1]

    def find_expandable_words(self, word_ids: np.ndarray) -> np.ndarray:
        """Return the indices into `word_ids` of the words with an input vector but no row."""
        indices, vectors = (self.rows[word_ids] == UNKNOWN).nonzero()[0], self._model.vectors
        if not len(indices) or self._model.oov != "ignore":
            return indices
        if vectors is None:
            return indices[:0]
        return indices[vectors.lookup(self._words.take(word_ids[indices]), "ignore").known]


def _get_moment_shape(name: str, shape: tuple[int, ...]) -> tuple[int, ...]:
    return shape[:1] if is_embedding_matrix(name) else shape


def _normalize_inputs(vectors: np.ndarray) -> np.ndarray:
    """Scale each row to `INPUT_RMS`, in place."""
    return normalize_rows(vectors, INPUT_RMS * vectors.shape[1] ** 0.5)
