"""The forward pass of the encoders."""

from abc import ABC, abstractmethod
from itertools import product

import numpy as np
import torch
from torch import Tensor

from ..batches import PackedSentences
from ..model import ThoughtModel, WordLookup
from .devices import to_tensor
from .gru import run_grus


class Network(ABC):
    """A model's encoders on a device. Word ids index the vocabulary of `lookup`."""

    def __init__(
        self,
        model: ThoughtModel,
        lookup: WordLookup,
        weights: dict[str, Tensor],
        device: torch.device,
    ) -> None:
        self.architecture, self.lookup = model.architecture, lookup
        self.weights, self.device = weights, device

    @abstractmethod
    def gather_rows(self, name: str, rows: np.ndarray) -> Tensor:
        """Return a copy of `rows` of the embedding matrix `name`."""

    def apply_dropout(self, values: Tensor) -> Tensor:
        return values

    def to_tensor(self, array: np.ndarray) -> Tensor:
        return to_tensor(array, self.device)

    def encode(self, member: str, packed: PackedSentences) -> Tensor:
        """Return one member's vectors, of shape (n_sentences, n_towers, encoder_size)."""
        architecture, weights, word_ids = self.architecture, self.weights, packed.word_ids
        n_directions = 1 + (member == "bi")
        if "fixed" in architecture.channels:
            fixed = self.apply_dropout(self.to_tensor(self.lookup.get_input_vectors(word_ids)))
        projections = []
        for tower, channel in product(architecture.towers, architecture.channels):
            prefix = f"{member}.{tower}"
            words = fixed if channel == "fixed" else self._embed_words(f"{prefix}.words", word_ids)
            matrix, bias = weights[f"{prefix}.{channel}.input"], weights[f"{prefix}.{channel}.bias"]
            projections.append(torch.baddbmm(bias, words.expand(n_directions, -1, -1), matrix))
        ids = np.tile(packed.tokens[:n_directions], (len(projections), 1))
        pooling = "sum" if architecture.pooling == "mean" else "last"
        recurrent = weights[f"{member}.recurrent"]
        pooled = run_grus(torch.cat(projections), ids, recurrent, packed.step_sizes, pooling)
        pooled = pooled.transpose(0, 1).index_select(0, self.to_tensor(packed.ranks))
        pooled = pooled.view(len(packed.ranks), len(architecture.towers), -1)
        return (
            pooled / self.to_tensor(packed.lengths[:, None, None]) if pooling == "sum" else pooled
        )

    def _embed_words(self, name: str, word_ids: np.ndarray) -> Tensor:
        embeddings = self.gather_rows(name, self.lookup.rows[word_ids])
        if len(indices := self.lookup.find_expandable_words(word_ids)):
            expanded = self.lookup.expand_words(name, word_ids[indices])
            embeddings.index_copy_(0, self.to_tensor(indices), self.to_tensor(expanded))
        return self.apply_dropout(embeddings)
