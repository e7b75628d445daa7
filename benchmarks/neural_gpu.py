"""One epoch at the papers' model sizes on a GPU, beside plain PyTorch with cuDNN's GRU.

    python -m benchmarks.neural_gpu [--fraction 0.1] [--tf32]

Both sides start from the sentences of `en-prose.txt`, so the times include tokenization and
initialization. The peer uses packed sequences and fused Adam.
"""

import argparse
import re
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import batched, chain
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import clone
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence

from sktext import QuickThoughtEmbedder, SkipThoughtEmbedder
from sktext.neural.sentences import split_sentences

from .datasets import read_lines

DEVICE = "cuda"
UNKNOWN_ID, BOUNDARY_ID, N_RESERVED_IDS = 0, 1, 2
SENTENCES_PER_DOCUMENT = 200
ENCODING_BATCH_SIZE = 2048
PAPER_PARAMETERS = {"hidden_size": 2400, "embedding_size": 620, "pooling": "last"}


def pad_rows(rows: list[list[int]]) -> tuple[Tensor, Tensor]:
    """Return the padded word ids on the GPU, and the lengths on the CPU."""
    lengths = np.array(list(map(len, rows)))
    word_ids = np.zeros((len(rows), lengths.max()), np.int64)
    word_ids[np.arange(lengths.max()) < lengths[:, None]] = list(chain.from_iterable(rows))
    return torch.from_numpy(word_ids).to(DEVICE), torch.from_numpy(lengths)


def pack_batch(values: Tensor, lengths: Tensor) -> Any:
    return pack_padded_sequence(values, lengths, batch_first=True, enforce_sorted=False)


class Encoder(nn.Module):
    def __init__(self, config: Any, is_bidirectional: bool) -> None:
        super().__init__()
        self.embedding = nn.Embedding(N_RESERVED_IDS + config.max_words, config.embedding_size)
        self.dropout = nn.Dropout(config.dropout)
        n_units = config.hidden_size // (1 + is_bidirectional)
        self.gru = nn.GRU(config.embedding_size, n_units, bidirectional=is_bidirectional)

    def forward(self, word_ids: Tensor, lengths: Tensor) -> Tensor:
        _, last_states = self.gru(pack_batch(self.dropout(self.embedding(word_ids)), lengths))
        return last_states.transpose(0, 1).flatten(1)


class PlainModel(nn.Module):
    """Two encoders, with the parameters of the sktext estimator `config`."""

    def __init__(self, config: Any, directions: tuple[bool, bool]) -> None:
        super().__init__()
        self.config = config
        self.encoders = nn.ModuleList(Encoder(config, direction) for direction in directions)

    def fit(self, sentences: list[str]) -> Self:
        counts = Counter(chain.from_iterable(map(tokenize_text, sentences)))
        words = [word for word, _ in counts.most_common(self.config.max_words)]
        self.vocabulary = {word: index for index, word in enumerate(words, N_RESERVED_IDS)}
        optimizer = torch.optim.Adam(self.parameters(), self.config.learning_rate, fused=True)
        for rows in batched(self.look_up_words(sentences), self.config.batch_size, strict=False):
            optimizer.zero_grad()
            self(rows).backward()
            nn.utils.clip_grad_norm_(self.parameters(), 5)
            optimizer.step()
        return self.eval()

    @torch.inference_mode()
    def transform(self, sentences: list[str]) -> np.ndarray:
        blocks = []
        for rows in batched(self.look_up_words(sentences), ENCODING_BATCH_SIZE, strict=False):
            batch = pad_rows(list(rows))
            outputs = [functional.normalize(encoder(*batch)) for encoder in self.encoders]
            blocks.append(torch.cat(outputs, 1).cpu())
        return torch.cat(blocks).numpy()

    def look_up_words(self, sentences: list[str]) -> list[list[int]]:
        rows = (tokenize_text(sentence)[: self.config.max_length] for sentence in sentences)
        return [[self.vocabulary.get(word, UNKNOWN_ID) for word in row] for row in rows]


class PlainQuickThought(PlainModel):
    def __init__(self, config: Any) -> None:
        super().__init__(config, (True, True))

    def forward(self, rows: list[list[int]]) -> Tensor:
        batch, indices = pad_rows(rows), torch.arange(len(rows), device=DEVICE)
        sources, candidates = (encoder(*batch) for encoder in self.encoders)
        distances = (indices[:, None] - indices).abs()
        logits = (sources @ candidates.T).masked_fill(distances == 0, 0)
        return functional.cross_entropy(logits, functional.normalize((distances == 1).float(), 1))


class PlainSkipThought(PlainModel):
    """Combine-skip. Each encoder has two decoders and a full softmax."""

    def __init__(self, config: Any) -> None:
        super().__init__(config, (False, True))
        size, n_words = config.hidden_size, N_RESERVED_IDS + config.max_words
        self.decoders = nn.ModuleList(nn.GRU(config.embedding_size + size, size) for _ in range(4))
        self.outputs = nn.ModuleList(nn.Linear(size, n_words) for _ in range(2))

    def forward(self, rows: list[list[int]]) -> Tensor:
        batch, losses = pad_rows(rows), []
        word_ids, lengths = pad_rows([[BOUNDARY_ID, *row, BOUNDARY_ID] for row in rows])
        sides = [(slice(1, None), slice(-1)), (slice(-1), slice(1, None))]
        for member, (encoder, output) in enumerate(zip(self.encoders, self.outputs, strict=True)):
            encoded, words = encoder(*batch), encoder.dropout(encoder.embedding(word_ids[:, :-1]))
            for side, (sources, neighbors) in enumerate(sides):
                context = encoded[sources, None].expand(-1, words.shape[1], -1)
                inputs = pack_batch(
                    torch.cat((words[neighbors], context), 2), lengths[neighbors] - 1
                )
                targets = pack_batch(word_ids[neighbors, 1:], lengths[neighbors] - 1).data
                states = self.decoders[2 * member + side](inputs)[0].data
                losses.append(functional.cross_entropy(output(states), targets))
        return torch.stack(losses).mean()


def tokenize_text(text: str) -> list[str]:
    return re.findall(r"\w+(?:'\w+)*", text.lower())


def measure_call(function: Callable[[], Any]) -> tuple[Any, str]:
    """Return the result, and the wall time and peak GPU memory as a table cell."""
    torch.cuda.reset_peak_memory_stats()
    start, baseline = time.perf_counter(), torch.cuda.memory_allocated()
    result = function()
    torch.cuda.synchronize()
    gigabytes = (torch.cuda.max_memory_allocated() - baseline) / 1e9
    return result, f"{time.perf_counter() - start:.1f} s, {gigabytes:.1f} GB"


def measure_models(embedder: Any, peer_class: type, sentences: list[str]) -> list[list[str]]:
    """Return the cells of `fit` and `transform`, for sktext and for the peer."""

    def fit_embedder(texts: list[str]) -> Any:
        return clone(embedder).fit(map(list, batched(texts, SENTENCES_PER_DOCUMENT, strict=True)))

    def fit_peer(texts: list[str]) -> Any:
        with torch.device(DEVICE):
            peer = peer_class(embedder)
        return peer.fit(texts)

    columns = []
    for fit in (fit_embedder, fit_peer):
        fit(sentences[:800]).transform(sentences[:800])  # compiles and loads the kernels
        model, fit_cell = measure_call(partial(fit, sentences))
        vectors, transform_cell = measure_call(partial(model.transform, sentences))
        assert vectors.shape == (len(sentences), 2 * embedder.hidden_size)
        assert np.isfinite(vectors).all()
        columns.append([fit_cell, transform_cell])
    return columns


def read_sentences(fraction: float) -> list[str]:
    sentences = chain.from_iterable(map(split_sentences, read_lines("en-prose.txt")))
    nonempty = list(filter(tokenize_text, sentences))
    return nonempty[: int(fraction * len(nonempty)) // 400 * 400]


def make_embedders() -> list[tuple[str, Any, type]]:
    common = PAPER_PARAMETERS | {"max_epochs": 1, "device": DEVICE, "random_state": 0}
    common |= {"learning_rate": 5e-4}
    skip_thought = SkipThoughtEmbedder(direction="combine", max_length=30, n_sampled=None, **common)
    return [
        ("Quick-Thought", QuickThoughtEmbedder(**common), PlainQuickThought),
        ("Combine-skip", skip_thought, PlainSkipThought),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fraction", type=float, default=1, help="of the sentences")
    parser.add_argument("--tf32", action="store_true", help="allow TF32 in all matrix products")
    arguments = parser.parse_args()
    if arguments.tf32:
        torch.backends.cuda.matmul.fp32_precision = "tf32"
    sentences = read_sentences(arguments.fraction)
    print(
        f"{torch.cuda.get_device_name()}, torch {torch.__version__}, {len(sentences):,} sentences"
    )
    print("\n| Job | sktext | PyTorch with cuDNN |\n| --- | ---: | ---: |")
    for name, embedder, peer_class in make_embedders():
        columns = measure_models(embedder, peer_class, sentences)
        for method, *cells in zip(("fit", "transform"), *columns, strict=True):
            print(f"| {name}, `{method}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
