"""Inputs, peers and checks that several sections use."""

import re
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import tantivy

from sktext import Corpus, Hits, WordVectors

from ..datasets import get_inputs_directory, read_lines
from ..harness import make_batches

TOP_K = 10

_BM25S_TOKEN = re.compile(r"(?u)\b\w\w+\b")
_ASCII_WORD = re.compile("[a-z]{2,}")


def keep_ascii_words(texts: Iterable[str]) -> list[str]:
    """Reduce each text to lowercase ASCII words, which every tokenizer splits identically."""
    return [" ".join(_ASCII_WORD.findall(text.lower())) for text in texts]


def load_lowercase_vectors() -> WordVectors:
    """Load the lowercase words of the inputs. The peers have no case-insensitive lookup."""
    corpus = Corpus(read_passages() + read_lines("en-questions.txt"))
    vectors = WordVectors.from_file(get_inputs_directory() / "en-300.bin", vocabulary=corpus)
    indices = {word: i for i, word in enumerate(vectors.words) if re.fullmatch("[a-z]+", word)}
    return WordVectors(list(indices), vectors.matrix[list(indices.values())])


def make_requests[T](
    items: list[T], item_name: str, n_batches: int = 50
) -> dict[str, list[list[T]]]:
    """Return `n_batches` batches of 32 items and ten times as many of one item, by row label."""
    return {
        f"32 {item_name}s": make_batches(items, 32, n_batches),
        f"one {item_name}": make_batches(items, 1, 10 * n_batches),
    }


def read_passages() -> list[str]:
    """Return the collection that the BM25 and storage sections index."""
    return read_lines("en-passages-200k.txt", 200_000)


def pad_scores(hits: Hits) -> np.ndarray:
    """Return scores of shape (n_queries, TOP_K), with 0 where a query has fewer matches."""
    return np.array([np.pad(ranking.scores, (0, TOP_K - len(ranking.scores))) for ranking in hits])


def build_bm25s_index(library: ModuleType, texts: list[str], **parameters: Any) -> Any:
    """Index `texts` with `library`, which is bm25s or its fork bm25q, on the Numba backend."""
    index = library.BM25(backend="numba", **parameters)
    index.index(library.tokenize(texts, stopwords=None, show_progress=False), show_progress=False)
    return index


def search_bm25s_index(index: Any, queries: list[str]) -> Any:
    """Return the top `TOP_K` ``documents`` and ``scores`` of each query."""
    # `retrieve` accepts token lists, and this has less overhead than ``bm25s.tokenize``.
    tokens = [_BM25S_TOKEN.findall(query.lower()) for query in queries]
    return index.retrieve(tokens, k=TOP_K, n_threads=1, show_progress=False)


def build_tantivy_index(texts: list[str], directory: Path) -> tantivy.Index:
    """Index term frequencies, without positions or stored text, on one thread."""
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("text", index_option="freq")
    index = tantivy.Index(builder.build(), str(directory))
    writer = index.writer(num_threads=1)
    for text in texts:
        document = tantivy.Document()
        document.add_text("text", text)
        writer.add_document(document)
    writer.commit()
    writer.wait_merging_threads()
    index.reload()
    return index
