"""Embedders.

The word2vec rows use the lowercase words of `en-300.bin` that occur in the inputs. Their peer
multiplies scikit-learn's counts by the embedding matrix, or indexes the matrix for one text. It
drops unknown words, for which sktext computes vectors by default.

The hub rows use the token embeddings of `all-MiniLM-L6-v2` for English, and of
`paraphrase-multilingual-MiniLM-L12-v2` for Chinese. The peer is model2vec's Rust implementation. It
averages over tokens and sktext over words, so the normalized vectors are compared. Under 1% of
the words are excluded, since sktext maps them to a cased or traditional token, as `cpu` to `CPU`.
"""

import json
from collections.abc import Iterator
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from model2vec_rs import StaticModel
from safetensors import safe_open
from scipy.linalg import eigh
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from sktext import Analyzer, MeanEmbedder, SIFEmbedder, WordVectors

from ..datasets import HUB_MODELS, read_lines
from ..harness import Row, compare_latencies, compare_timings
from ._shared import keep_ascii_words, load_lowercase_vectors, make_requests

AGREEMENT = "equal on plain words"
SIF_A = 1e-2  # the default of SIFEmbedder

assert_close = partial(np.testing.assert_allclose, atol=2e-3, rtol=1e-3)


class CountEmbedder:
    """Mean and SIF embeddings from scikit-learn's counts."""

    def __init__(self, vectors: WordVectors) -> None:
        self.matrix = vectors.matrix
        self.counter = CountVectorizer(vocabulary=list(vectors.words), dtype=np.float32).fit([])
        self.tokenize = self.counter.build_analyzer()

    def compute_means(self, texts: list[str]) -> np.ndarray:
        if len(texts) > 1:
            return normalize(self.counter.transform(texts), "l1", copy=False) @ self.matrix
        vocabulary = self.counter.vocabulary_
        indices = [vocabulary[word] for word in self.tokenize(texts[0]) if word in vocabulary]
        return self.matrix[indices].sum(axis=0, keepdims=True) / max(len(indices), 1)

    def compute_sif(self, texts: list[str]) -> np.ndarray:
        counts = self.counter.transform(texts)
        probabilities = np.ravel(counts.sum(axis=0)) / counts.sum()
        counts = normalize(counts, "l1", copy=False)
        counts.data *= (SIF_A / (SIF_A + probabilities))[counts.indices]
        pooled = counts @ self.matrix
        last_index = pooled.shape[1] - 1
        _, component = eigh(pooled.T @ pooled, subset_by_index=(last_index, last_index))
        pooled -= (pooled @ component) @ component.T
        return pooled


def keep_known_words(texts: list[str], vectors: WordVectors) -> list[str]:
    """Reduce each text to the alphabetic words in `vectors`, separated by spaces."""
    rows = map(Analyzer(), texts)
    return [" ".join(word for word in row if word.isalpha() and word in vectors) for row in rows]


def measure_word2vec(paragraphs: list[str], questions: list[str]) -> Iterator[Row]:
    vectors = load_lowercase_vectors()
    embedder, peer = MeanEmbedder(vectors).fit(paragraphs), CountEmbedder(vectors)
    sample = keep_known_words(keep_ascii_words(paragraphs[:2000]), vectors)
    assert_close(SIFEmbedder(vectors).fit_transform(sample), peer.compute_sif(sample))
    for texts in (sample, sample[:32], sample[:1]):
        assert_close(embedder.transform(texts), peer.compute_means(texts))

    peer_name = "scikit-learn and NumPy"
    for job, function, peer_function in (
        ("SIF `fit_transform`", SIFEmbedder(vectors).fit_transform, peer.compute_sif),
        ("Mean `transform`", embedder.transform, peer.compute_means),
    ):
        yield compare_timings(
            f"word2vec: {job}, {len(paragraphs):,} paragraphs",
            partial(function, paragraphs),
            peer_name,
            partial(peer_function, paragraphs),
            agreement=AGREEMENT,
        )
    for label, batches in make_requests(questions, "question").items():
        yield compare_latencies(
            f"word2vec: Mean `transform`, {label}",
            batches,
            embedder.transform,
            peer_name,
            peer.compute_means,
            agreement=AGREEMENT,
        )


def load_token_embeddings(model_name: str) -> tuple[str, np.ndarray]:
    """Return the ``tokenizer.json`` and the token embeddings that `from_pretrained` reads."""
    tokenizer_json = Path(hf_hub_download(model_name, "tokenizer.json")).read_text("utf-8")
    model = json.loads(tokenizer_json)["model"]
    with safe_open(hf_hub_download(model_name, "model.safetensors"), "numpy") as tensors:
        matrix = tensors.get_tensor("embeddings.word_embeddings.weight")[: len(model["vocab"])]
    if model["type"] == "Unigram":  # sktext skips SentencePiece's bare word-start marker.
        matrix[[token for token, _ in model["vocab"]].index("▁")] = 0
    return tokenizer_json, matrix


def load_static_model(model_name: str) -> StaticModel:
    return StaticModel.from_arrays(*load_token_embeddings(model_name), max_length=None)


def measure_hub(
    language: str, texts: list[str], noun: str, requests: dict[str, list[list[str]]]
) -> Iterator[Row]:
    vectors = WordVectors.from_pretrained(HUB_MODELS[language])
    embedder, peer = MeanEmbedder(vectors).fit(texts), load_static_model(HUB_MODELS[language])
    # Segmenting space-separated words again can split a few of them, so those texts are skipped.
    sample = keep_known_words(texts[:500], vectors)
    sample = [text for text in sample if Analyzer()(text) == text.split()]
    words = sorted({word for text in sample for word in text.split()})
    word_vectors = embedder.transform([[word] for word in words])
    differences = normalize(word_vectors) - normalize(peer.encode(words))
    aliased_words = set(compress(words, abs(differences).max(axis=1) > 2e-3))
    assert len(aliased_words) < len(words) / 100
    sample = [text for text in sample if aliased_words.isdisjoint(text.split())]
    assert len(sample) > 100
    assert_close(normalize(embedder.transform(sample)), normalize(peer.encode(sample)))

    peer_name = "model2vec-rs"
    yield compare_timings(
        f"Hub: Mean `transform`, {len(texts):,} {noun}",
        partial(embedder.transform, texts),
        peer_name,
        partial(peer.encode, texts),
        agreement=AGREEMENT,
    )
    for label, batches in requests.items():
        job = f"Hub: Mean `transform`, {label}"
        yield compare_latencies(
            job, batches, embedder.transform, peer_name, peer.encode, agreement=AGREEMENT
        )


def measure_rows() -> Iterator[Row]:
    paragraphs, questions = read_lines("en-paragraphs.txt", 100_000), read_lines("en-questions.txt")
    yield from measure_word2vec(paragraphs, questions)
    yield from measure_hub(
        "en", paragraphs, "paragraphs", make_requests(questions, "question", 150)
    )
    yield from measure_hub("zh", read_lines("zh-reviews.txt", 35_123), "Chinese reviews", {})
