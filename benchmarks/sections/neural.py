"""Neural encoders.

`QuickThoughtEmbedder` and a plain PyTorch network of the same architecture learn from sentences of
`en-prose.txt`. The peer trains with padded batches and fused Adam, and sorts texts by length to
encode them.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import batched
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from sktext import QuickThoughtEmbedder
from sktext.neural.sentences import split_sentences

from ..datasets import read_lines
from ..harness import Row, compare_latencies, compare_timings, scale_size
from ._shared import make_requests

AGREEMENT = "not compared: different weights"
DEFAULTS = QuickThoughtEmbedder()
ENCODING_BATCH_SIZE = 256
SENTENCES_PER_DOCUMENT = 20
UNKNOWN_ID = 0


def tokenize_text(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


class Encoder(nn.Module):
    """An embedding matrix and one GRU for each direction, with mean pooling."""

    def __init__(self, n_words: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(n_words, DEFAULTS.embedding_size)
        self.dropout = nn.Dropout(DEFAULTS.dropout)
        # A bidirectional nn.GRU would read the padding first, and packing is slower on a CPU.
        sizes = DEFAULTS.embedding_size, DEFAULTS.hidden_size // 2
        self.grus = nn.ModuleList(nn.GRU(*sizes, batch_first=True) for _ in range(2))

    def forward(self, directions: list[Tensor], lengths: Tensor) -> Tensor:
        inputs = (self.dropout(self.embedding(word_ids)) for word_ids in directions)
        states = torch.cat([gru(x)[0] for gru, x in zip(self.grus, inputs, strict=True)], 2)
        is_word = torch.arange(states.shape[1]) < lengths
        return (states * is_word[..., None]).sum(1) / lengths


class PlainQuickThought:
    """Quick-Thought with the default parameters of `QuickThoughtEmbedder`, for one epoch."""

    def fit(self, sentences: list[str]) -> Self:
        rows = [tokenize_text(sentence)[: DEFAULTS.max_length] for sentence in sentences]
        counts = Counter(word for row in rows for word in row).most_common(DEFAULTS.max_words)
        self.vocabulary = {word: index for index, (word, _) in enumerate(counts, UNKNOWN_ID + 1)}
        self.encoders = nn.ModuleList(Encoder(len(counts) + 1) for _ in range(2))
        optimizer = torch.optim.Adam(self.encoders.parameters(), DEFAULTS.learning_rate, fused=True)
        for start in range(0, len(rows), DEFAULTS.batch_size):
            sources, candidates = self.encode_batch(rows[start : start + DEFAULTS.batch_size])
            indices = torch.arange(len(sources))
            offsets = (indices[:, None] - indices).abs()
            logits = (sources @ candidates.T).masked_fill(offsets == 0, 0)
            loss = functional.cross_entropy(logits, functional.normalize((offsets == 1).float(), 1))
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(self.encoders.parameters(), 5)
            optimizer.step()
        self.encoders.eval()
        return self

    def encode_batch(self, rows: list[list[str]]) -> list[Tensor]:
        forward = [
            torch.tensor([self.vocabulary.get(word, UNKNOWN_ID) for word in row]) for row in rows
        ]
        backward = [word_ids.flip(0) for word_ids in forward]
        directions = [pad_sequence(tensors, batch_first=True) for tensors in (forward, backward)]
        lengths = torch.tensor([[len(row)] for row in rows])
        return [encoder(directions, lengths) for encoder in self.encoders]

    @torch.inference_mode()
    def transform(self, texts: list[str]) -> np.ndarray:
        rows = list(map(tokenize_text, texts))
        order = np.argsort(list(map(len, rows)))
        embeddings = np.empty((len(rows), 2 * DEFAULTS.hidden_size), np.float32)
        for start in range(0, len(rows), ENCODING_BATCH_SIZE):
            indices = order[start : start + ENCODING_BATCH_SIZE]
            outputs = self.encode_batch([rows[index] for index in indices])
            embeddings[indices] = torch.cat(list(map(functional.normalize, outputs)), 1).numpy()
        return embeddings


def assert_equal_shapes(actual: np.ndarray, expected: np.ndarray) -> None:
    assert actual.shape == expected.shape


def measure_rows() -> Iterator[Row]:
    paragraphs = read_lines("en-prose.txt")[:2000]
    sentences = [sentence for text in paragraphs for sentence in split_sentences(text)]
    sentences = list(filter(tokenize_text, sentences))[: scale_size(1200)]
    documents = list(map(list, batched(sentences, SENTENCES_PER_DOCUMENT, strict=True)))
    embedder, peer = QuickThoughtEmbedder(max_epochs=1, random_state=0), PlainQuickThought()
    yield compare_timings(
        f"Quick-Thought `fit`, one epoch of {len(sentences):,} sentences",
        partial(embedder.fit, documents),
        "PyTorch",
        partial(peer.fit, sentences),
        agreement=AGREEMENT,
    )
    questions = read_lines("en-questions.txt", 2000)
    requests = {f"{len(questions):,} questions": [questions]}
    for label, batches in (requests | make_requests(questions, "question", 10)).items():
        yield compare_latencies(
            f"Quick-Thought `transform`, {label}",
            batches,
            embedder.transform,
            "PyTorch",
            peer.transform,
            check=assert_equal_shapes,
            agreement=AGREEMENT,
        )
