"""Batching sentences, and packing them without padding."""

from typing import NamedTuple

import numpy as np

from ..text.tokens import TokenSequences
from ..utils.arrays import compute_offsets, gather_rows
from .documents import Documents

_RUN_LENGTH = 32
_BATCHES_PER_BUCKET = 16


class PackedSentences(NamedTuple):
    """Tokens in time-major order, as in torch's ``PackedSequence``.

    Each step is sorted by descending sentence length, so it is a prefix of the previous step.
    """

    word_ids: np.ndarray  # distinct
    tokens: np.ndarray  # indices into `word_ids`: one row forward, and one row reversed
    ranks: np.ndarray  # the index of each sentence within a step
    lengths: np.ndarray
    step_sizes: list[int]

    def locate_tokens(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the sentence and the time step of each token."""
        steps = np.repeat(np.arange(len(self.step_sizes)), self.step_sizes)
        ranks = np.arange(len(steps)) - compute_offsets(self.step_sizes)[steps]
        return self.ranks.argsort()[ranks], steps


def pack_sentences(ids: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> PackedSentences:
    """Pack the nonempty sentences ``ids[starts[i]:starts[i] + lengths[i]]``."""
    order = (-lengths).argsort(kind="stable")
    steps, ranks = (np.arange(lengths[order[0]])[:, None] < lengths[order]).nonzero()
    sentences, step_sizes = order[ranks], np.bincount(steps)
    word_ids, forward = np.unique(ids[starts[sentences] + steps], return_inverse=True)
    backward = forward[compute_offsets(step_sizes)[lengths[sentences] - 1 - steps] + ranks]
    tokens = np.array((forward, backward))
    return PackedSentences(word_ids, tokens, order.argsort(), lengths, step_sizes.tolist())


def pack_rows(sentences: TokenSequences, rows: np.ndarray, max_length: int) -> PackedSentences:
    """Pack `rows` of `sentences`, truncated to `max_length` tokens."""
    starts = sentences.offsets[rows]
    lengths = np.minimum(sentences.offsets[rows + 1] - starts, max_length)
    return pack_sentences(sentences.ids, starts, lengths)


def split_evenly(offsets: np.ndarray, max_size: int) -> tuple[np.ndarray, np.ndarray]:
    """Split each row into equal chunks of at most `max_size`. Return their offsets and rows."""
    lengths = np.diff(offsets)
    counts = -(-lengths // max_size)
    rows = np.repeat(np.arange(len(lengths)), counts)
    ranks = np.arange(len(rows)) - compute_offsets(counts)[rows]
    return np.append(offsets[rows] + ranks * lengths[rows] // counts[rows], offsets[-1]), rows


def make_contiguous_batches(
    documents: Documents, batch_size: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return batches of about `batch_size` rows, made of shuffled runs of consecutive sentences.

    Each sentence has a neighbor in its run, if no document is a single one and ``batch_size >= 3``.
    """
    run_offsets, _ = split_evenly(documents.offsets, min(batch_size, _RUN_LENGTH))
    rows, run_starts = gather_rows(run_offsets, rng.permutation(len(run_offsets) - 1))
    even_offsets, _ = split_evenly(np.array([0, len(rows)]), batch_size)
    batch_offsets = np.unique(run_starts[np.searchsorted(run_starts, even_offsets)])
    return np.split(rows, batch_offsets[1:-1])


def make_length_batches(
    documents: Documents, batch_size: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return shuffled batches of at most `batch_size` rows, bucketed by sentence length."""
    lengths = documents.sentences.lengths
    rows = rng.permutation(len(lengths))
    buckets = np.arange(len(rows)) // (batch_size * _BATCHES_PER_BUCKET)
    rows = rows[np.lexsort((lengths[rows], buckets))]
    batches = np.split(rows, range(batch_size, len(rows), batch_size))
    return [batches[i] for i in rng.permutation(len(batches))]
