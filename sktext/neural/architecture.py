"""The architecture of a model, and its initial weights."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

type Weights = dict[str, np.ndarray]

# An embedding matrix starts with these two rows, followed by the vocabulary.
UNKNOWN, BOUNDARY, N_RESERVED = 0, 1, 2
INPUT_RMS = 0.3  # the root mean square of the components of an input vector
DECODER_SIDES = ("previous", "next")


class Architecture(NamedTuple):
    """A model is an ensemble of one or two `members`, each with one encoder per tower.

    An encoder has a GRU for each channel and direction. The weights of a member are named:

    - ``member.tower.words``: the learned embedding matrix;
    - ``member.tower.channel.input`` and ``.bias``: the input projection of each direction;
    - ``member.recurrent``: the recurrent projections, stacked by tower, channel and direction;
    - ``member.side.input``, ``.bias``, ``.condition`` and ``.recurrent``: a decoder;
    - ``member.output`` and ``member.output_bias``: the output embeddings of the decoders.

    The gates are in PyTorch's order: reset, update, candidate.
    """

    members: tuple[str, ...]  # "uni" and "bi"
    towers: tuple[str, ...]  # "f" and "g"
    channels: tuple[str, ...]  # "learned" and "fixed"
    has_decoders: bool
    hidden_size: int
    embedding_size: int
    vector_size: int  # 0 without word vectors
    pooling: str
    max_length: int

    @property
    def encoder_size(self) -> int:
        return len(self.channels) * self.hidden_size

    @property
    def n_encoders(self) -> int:
        return len(self.towers) * len(self.members)

    @property
    def embedding_names(self) -> list[str]:
        """The names of the learned input embedding matrices."""
        towers = self.towers if "learned" in self.channels else ()
        return [f"{member}.{tower}.words" for member, tower in product(self.members, towers)]

    def generate_shapes(self, n_words: int) -> Iterator[tuple[str, tuple[int, ...]]]:
        """Yield the name and the shape of each weight."""
        n_rows, n_gates = N_RESERVED + n_words, 3 * self.hidden_size
        for name in self.embedding_names:
            yield name, (n_rows, self.embedding_size)
        for member in self.members:
            n_directions = 1 + (member == "bi")
            n_units = self.hidden_size // n_directions
            for channel, tower in product(self.channels, self.towers):
                n_inputs = self.vector_size if channel == "fixed" else self.embedding_size
                yield f"{member}.{tower}.{channel}.input", (n_directions, n_inputs, 3 * n_units)
                yield f"{member}.{tower}.{channel}.bias", (n_directions, 1, 3 * n_units)
            n_grus = len(self.towers) * len(self.channels) * n_directions
            yield f"{member}.recurrent", (n_grus, n_units, 3 * n_units)
            if self.has_decoders:
                for side in DECODER_SIDES:
                    yield f"{member}.{side}.input", (self.embedding_size, n_gates)
                    yield f"{member}.{side}.bias", (n_gates,)
                    yield f"{member}.{side}.condition", (self.encoder_size, n_gates)
                    yield f"{member}.{side}.recurrent", (1, self.hidden_size, n_gates)
                yield f"{member}.output", (n_rows, self.hidden_size)
                yield f"{member}.output_bias", (n_rows, 1)


def is_embedding_matrix(name: str) -> bool:
    """Return whether the weight `name` has a row for each word, and so has sparse gradients."""
    return name.endswith((".words", ".output", ".output_bias"))


def initialize_weights(architecture: Architecture, rng: np.random.Generator) -> Weights:
    """Return all weights for an empty vocabulary.

    The towers start equal, so that their inner product rewards shared words from the first step.
    """
    weights: Weights = {}
    n_towers = len(architecture.towers)
    for name, shape in architecture.generate_shapes(0):
        if is_embedding_matrix(name) or name.endswith(".bias"):
            weights[name] = np.zeros(shape, np.float32)
        elif ".g." in name:
            weights[name] = weights[name.replace(".g.", ".f.")].copy()
        elif name.partition(".")[2] == "recurrent":
            matrices = draw_projection(rng, shape[0] // n_towers, *shape[1:])
            weights[name] = np.tile(matrices, (n_towers, 1, 1))
        else:
            weights[name] = draw_projection(rng, *shape)
    return weights


def draw_projection(rng: np.random.Generator, *shape: int) -> np.ndarray:
    """Return random matrices that preserve the variance of their input (LeCun initialization)."""
    return rng.standard_normal(shape, np.float32) * shape[-2] ** -0.5
