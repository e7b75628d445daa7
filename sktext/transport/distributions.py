"""Texts as discrete distributions over word embeddings (normalized bags of words)."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ..text.vocabulary import Vocabulary, VocabularyBuilder
from ..utils.arrays import compute_offsets, gather_rows
from ..utils.immutable import Immutable
from ..utils.records import Fields, require, require_array, require_indices, require_offsets
from ._simd_kernels import N_LANES

# The cost matrix of two such texts takes 1.6 GB. The solver's indices allow up to 2**15.
MAX_POINTS = 20_000
MAX_NORM = 1e18  # squared distances must not overflow float32
_ARRAY_NAMES = ("offsets", "embeddings", "word_ids", "masses", "cost_features")


class WordDistribution(NamedTuple):
    """The points of one text in `WordDistributions`."""

    embeddings: np.ndarray
    word_ids: np.ndarray
    masses: np.ndarray
    cost_features: np.ndarray


class WordDistributions(Immutable):
    """Text ``i`` consists of the points ``offsets[i]:offsets[i + 1]``.

    Attributes
    ----------
    vocabulary : Vocabulary
    offsets : ndarray of int64
    embeddings : ndarray of float32
        A row for each word in `vocabulary`, zero-padded to a multiple of `N_LANES` columns.
    word_ids : ndarray of int32
        The word of each point.
    masses : ndarray of float64
        The positive mass of each point. The masses of a nonempty text sum to 1.
    cost_features : ndarray of float32 of shape (n_points, 2), or (0, 2) if both weights are 0
        The weighted position and negation of each point, whose L1 distance is added to the cost.
    """

    vocabulary: Vocabulary
    offsets: np.ndarray
    embeddings: np.ndarray
    word_ids: np.ndarray
    masses: np.ndarray
    cost_features: np.ndarray

    def __init__(self, vocabulary: Vocabulary, *arrays: np.ndarray) -> None:
        self._set(vocabulary=vocabulary, **dict(zip(_ARRAY_NAMES, arrays, strict=True)))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> WordDistribution:
        points = slice(self.offsets[row], self.offsets[row + 1])
        return WordDistribution(
            self.embeddings, self.word_ids[points], self.masses[points], self.cost_features[points]
        )

    @cached_property
    def arrays(self) -> tuple[np.ndarray, ...]:
        """The fields as a kernel argument."""
        return tuple(np.asarray(getattr(self, name)) for name in _ARRAY_NAMES)

    @property
    def mean_size(self) -> float:
        return len(self.word_ids) / max(len(self), 1)

    @property
    def merge_cost(self) -> int:
        return len(self.word_ids) + len(self)

    @classmethod
    def merge(cls, blocks: Sequence[Self], rows: Sequence[np.ndarray]) -> Self:
        """Concatenate `rows` of each block, with only the words that they use."""
        builder, parts = VocabularyBuilder(), []
        for block, block_rows in zip(blocks, rows, strict=True):
            points, offsets = gather_rows(block.offsets, block_rows)
            is_used = np.bincount(block.word_ids[points], minlength=len(block.vocabulary)) > 0
            old_ids, n_previous_words = is_used.nonzero()[0], len(builder)
            new_ids = builder.add(block.vocabulary.take(old_ids))
            embeddings = block.embeddings[old_ids[new_ids >= n_previous_words]]
            word_ids = new_ids[(is_used.cumsum() - 1)[block.word_ids[points]]]
            features = block.cost_features[points if len(block.cost_features) else slice(0)]
            parts.append((np.diff(offsets), embeddings, word_ids, block.masses[points], features))
        sizes, *arrays = map(np.concatenate, zip(*parts, strict=True))
        return cls(builder.build(), compute_offsets(sizes), *arrays)

    def equals(self, other: Self) -> bool:
        return all(map(np.array_equal, self.arrays, other.arrays, strict=True))

    def to_fields(self) -> Fields:
        return {"vocabulary": self.vocabulary, **dict(zip(_ARRAY_NAMES, self.arrays, strict=True))}

    @classmethod
    def from_fields(cls, fields: Fields, n_dimensions: int, has_features: bool) -> Self:
        """Validate and restore the result of `to_fields`."""
        require(isinstance(vocabulary := fields["vocabulary"], Vocabulary))
        word_ids = require_indices(fields["word_ids"], "i4", None, stop=len(vocabulary))
        offsets = require_offsets(fields["offsets"], len(word_ids))
        masses = require_array(fields["masses"], "f8", len(word_ids))
        features = require_array(fields["cost_features"], "f4", has_features * len(word_ids), 2)
        shape = (len(vocabulary), pad_to_lanes(n_dimensions))
        embeddings = require_array(fields["embeddings"], "f4", *shape)
        require(embeddings.flags.c_contiguous, np.diff(offsets).max(initial=0) <= MAX_POINTS)
        require(masses.min(initial=1) > 0, masses.max(initial=1) < 2)
        require_finite(features)
        require(np.einsum("ij,ij->i", embeddings, embeddings).max(initial=0) <= 2 * MAX_NORM**2)
        return cls(vocabulary, offsets, embeddings, word_ids, masses, features)


def pad_to_lanes(size: int) -> int:
    """Round `size` up to a multiple of `N_LANES`."""
    return -(-size // N_LANES) * N_LANES


def require_finite(*arrays: np.ndarray) -> None:
    """Check stored arrays without copying them. The solver requires finite costs to terminate."""
    require(*(np.isfinite([array.min(initial=0), array.max(initial=0)]).all() for array in arrays))
