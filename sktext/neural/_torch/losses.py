"""The batching and the loss of each model."""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...utils.arrays import gather_rows
from ..architecture import BOUNDARY, DECODER_SIDES
from ..batches import make_contiguous_batches, make_length_batches, pack_rows, pack_sentences
from ..documents import Documents
from .gru import run_grus
from .network import Network
from .softmax import compute_cross_entropy


class Loss(Protocol):
    def make_batches(
        self, documents: Documents, batch_size: int, rng: np.random.Generator
    ) -> list[np.ndarray]:
        """Return the sentence rows of each batch of one epoch."""

    def __call__(
        self, network: Network, documents: Documents, rows: np.ndarray, rng: np.random.Generator
    ) -> tuple[Tensor, int]:
        """Return the summed cross-entropy of a batch, and its number of predictions."""


class QuickThoughtLoss:
    """A softmax over the sentences of the batch, whose target is uniform over the neighbors."""

    make_batches = staticmethod(make_contiguous_batches)

    def __init__(self, context_size: int) -> None:
        self.context_size = context_size

    def __call__(
        self, network: Network, documents: Documents, rows: np.ndarray, rng: np.random.Generator
    ) -> tuple[Tensor, int]:
        document_ids = network.to_tensor(np.searchsorted(documents.offsets, rows, "right"))
        positions = network.to_tensor(rows)
        distances = (positions[:, None] - positions).abs()
        is_neighbor = (distances > 0) & (distances <= self.context_size)
        is_neighbor &= document_ids[:, None] == document_ids
        targets = is_neighbor / is_neighbor.sum(1, keepdim=True)
        packed = pack_rows(documents.sentences, rows, network.architecture.max_length)
        losses = []
        for member in network.architecture.members:
            f, g = network.encode(member, packed).unbind(1)
            # As in the authors' code, a sentence is its own candidate, with logit 0.
            logits = (f @ g.T).masked_fill(distances == 0, 0)
            losses.append(functional.cross_entropy(logits, targets, reduction="sum"))
        return torch.stack(losses).sum(), len(losses) * len(rows)


class SkipThoughtLoss:
    """Predicts each word, and the end, of the previous and the next sentence.

    The softmax denominator is estimated from the target and a sample of the other words. Each
    sampled term is divided by its inclusion probability, so the estimate is unbiased, and exact if
    the sample is the whole vocabulary.
    """

    make_batches = staticmethod(make_length_batches)

    def __init__(self, counts: np.ndarray, n_sampled: int | None) -> None:
        weights = (counts + 1.0) ** 0.75
        self.probabilities = compute_inclusion_probabilities(weights, n_sampled or len(counts))

    def __call__(
        self, network: Network, documents: Documents, rows: np.ndarray, rng: np.random.Generator
    ) -> tuple[Tensor, int]:
        ends = np.searchsorted(documents.offsets, rows, "right")
        side_masks = (rows > documents.offsets[ends - 1], rows + 1 < documents.offsets[ends])
        packed = pack_rows(documents.sentences, rows, network.architecture.max_length)
        sample = np.flatnonzero(rng.random(len(self.probabilities)) < self.probabilities)
        losses, n_predictions = [], 0
        for member in network.architecture.members:
            encoded = network.encode(member, packed).squeeze(1)
            decoded = []
            for side, shift, mask in zip(DECODER_SIDES, (-1, 1), side_masks, strict=True):
                if len(indices := np.flatnonzero(mask)):
                    context = encoded.index_select(0, network.to_tensor(indices))
                    targets = rows[indices] + shift
                    decoded.append(_run_decoder(network, member, side, context, documents, targets))
            side_states, side_targets = zip(*decoded, strict=True)
            states, targets = torch.cat(side_states), np.concatenate(side_targets)
            losses.append(self._compute_sampled_loss(network, member, states, targets, sample))
            n_predictions += len(targets)
        return torch.stack(losses).sum(), n_predictions

    def _compute_sampled_loss(
        self, network: Network, member: str, states: Tensor, targets: np.ndarray, sample: np.ndarray
    ) -> Tensor:
        # A target outside the sample uses an extra last column, whose logit is -inf in other rows.
        rows, sizes = np.concatenate((sample, [0], targets)), (len(sample) + 1, len(targets))
        sample_weights, target_weights = network.gather_rows(f"{member}.output", rows).split(sizes)
        biases = network.gather_rows(f"{member}.output_bias", rows).squeeze(1)
        sample_biases, target_biases = biases.split(sizes)
        corrections = np.append(np.log(self.probabilities[sample]), np.inf).astype(np.float32)
        columns = np.where(np.isin(targets, sample), np.searchsorted(sample, targets), len(sample))
        return compute_cross_entropy(
            states,
            sample_weights,
            sample_biases - network.to_tensor(corrections),
            (states * target_weights).sum(1) + target_biases,
            network.to_tensor(columns),
        )


def compute_inclusion_probabilities(weights: np.ndarray, sample_size: int) -> np.ndarray:
    """Return ``min(1, c * weights)``, with ``c`` such that the sum is `sample_size` if possible."""
    if sample_size >= len(weights):
        return np.ones(len(weights))
    tail_sums = np.sort(weights).cumsum()[::-1][:sample_size]
    # Clipping the i largest weights underestimates c, except for the correct i.
    return np.minimum(1, weights * ((sample_size - np.arange(sample_size)) / tail_sums).max())


def _run_decoder(
    network: Network,
    member: str,
    side: str,
    context: Tensor,
    documents: Documents,
    rows: np.ndarray,
) -> tuple[Tensor, np.ndarray]:
    """Return a decoder's states under teacher forcing, and the target embedding row of each."""
    token_indices, offsets = gather_rows(documents.sentences.offsets, rows)
    tokens = network.lookup.rows[documents.sentences.ids[token_indices]]
    # Boundary tokens delimit the sentences. A state predicts the token after its input.
    tokens = np.insert(tokens, offsets, BOUNDARY)
    starts = offsets[:-1] + np.arange(len(rows))
    lengths = np.minimum(np.diff(offsets), network.architecture.max_length) + 1
    packed = pack_sentences(tokens, starts, lengths)
    sentences, steps = packed.locate_tokens()

    weights, prefix = network.weights, f"{member}.{side}"
    embedded = network.apply_dropout(network.gather_rows(f"{member}.f.words", packed.word_ids))
    inputs = torch.addmm(weights[f"{prefix}.bias"], embedded, weights[f"{prefix}.input"])
    inputs = inputs.index_select(0, network.to_tensor(packed.tokens[0]))
    conditions = context @ weights[f"{prefix}.condition"]
    inputs += conditions.index_select(0, network.to_tensor(sentences))
    ids, recurrent = np.arange(len(steps))[None], weights[f"{prefix}.recurrent"]
    states = run_grus(inputs[None], ids, recurrent, packed.step_sizes, None)
    return states.squeeze(0), tokens[starts[sentences] + steps + 1]
