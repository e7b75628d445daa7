"""Encoding texts with a fitted model."""

import numpy as np
import torch
from torch import Tensor

from ...text.tokens import TokenSequences
from ...utils.arrays import batch_rows, compute_offsets
from ...utils.parallel import track_progress
from ..architecture import is_embedding_matrix
from ..batches import pack_sentences, split_evenly
from ..model import ThoughtModel, WordLookup
from .devices import to_tensor
from .network import Network

# The limits of a block, in hidden units summed over its tokens and over its sentences. A larger
# block projects fewer duplicate words, and a smaller one fits the CPU cache.
_BLOCK_TOKEN_UNITS = 2**24
_BLOCK_SENTENCE_UNITS = 2**18


class _InferenceNetwork(Network):
    """Keeps the embedding matrices in NumPy, where they may be memory-mapped."""

    def __init__(self, model: ThoughtModel, lookup: WordLookup, device: torch.device) -> None:
        if device not in model.tensor_cache:
            model.tensor_cache[device] = {
                name: to_tensor(array, device)
                for name, array in model.weights.items()
                if not is_embedding_matrix(name)
            }
        super().__init__(model, lookup, model.tensor_cache[device], device)
        self._arrays = model.weights

    def gather_rows(self, name: str, rows: np.ndarray) -> Tensor:
        return self.to_tensor(self._arrays[name].take(rows, 0))


def encode_texts(
    model: ThoughtModel, texts: TokenSequences, device: torch.device, verbose: int
) -> np.ndarray:
    """Return the vectors of `texts`, of shape (n_texts, n_towers, n_members, encoder_size).

    A GRU loses the start of a text that is much longer than its training sentences. Such a text is
    therefore split into windows, whose vectors are averaged with their lengths as weights.
    """
    architecture = model.architecture
    offsets, text_indices = split_evenly(texts.offsets, architecture.max_length)
    lengths = np.diff(offsets)
    window_weights = (lengths / texts.lengths[text_indices]).astype(np.float32)
    shape = (len(texts), len(architecture.towers), len(architecture.members))
    vectors = np.zeros((*shape, architecture.encoder_size), np.float32)
    if not len(lengths):
        return vectors
    order, n_units = np.argsort(lengths, kind="stable"), architecture.hidden_size
    limits = _BLOCK_TOKEN_UNITS // n_units + 1, _BLOCK_SENTENCE_UNITS // n_units + 1
    blocks = batch_rows(compute_offsets(lengths[order]), *limits)
    with torch.inference_mode(), torch.autocast(device.type, enabled=False):
        network = _InferenceNetwork(model, WordLookup(model, texts.vocabulary), device)
        for start, stop in track_progress(blocks, verbose, "Encoding", unit="block"):
            windows = order[start:stop]
            packed = pack_sentences(texts.ids, offsets[windows], lengths[windows])
            encoded = torch.stack([network.encode(m, packed) for m in architecture.members], 2)
            encoded *= network.to_tensor(window_weights[windows, None, None, None])
            rows = torch.from_numpy(text_indices[windows])
            torch.from_numpy(vectors).index_add_(0, rows, encoded.cpu())
    return vectors
