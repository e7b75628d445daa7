"""Fitting reads a generator in chunks, and `partial_fit` matches a single fit."""

import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
from sklearn.base import clone

from sktext import (
    BM25Ranker,
    BM25Vectorizer,
    BowVectorizer,
    Corpus,
    MeanEmbedder,
    PowerMeanEmbedder,
    SIFEmbedder,
    TfidfVectorizer,
    USIFEmbedder,
    WMDSimilarity,
    WordVectors,
)
from sktext.text.counts import TermVectors
from sktext.text.tokens import TokenSequences, TokenSequencesBuilder
from sktext.text.vocabulary import Vocabulary
from tests.contract import dense

_rng = np.random.default_rng(0)
WORDS = [f"w{i}" for i in range(200)]
# The vocabulary keeps growing.
TEXTS = [" ".join(_rng.choice(WORDS[: 10 + i], _rng.integers(1, 12))) for i in range(190)]
VECTORS = WordVectors(WORDS, _rng.normal(size=(200, 8)))
FREQUENCIES = {word: 1000 // (i + 1) for i, word in enumerate(WORDS)}


def get_test_id(estimator):
    return getattr(estimator, "__name__", type(estimator).__name__)


@pytest.mark.parametrize(
    "read",
    [
        Corpus,
        TfidfVectorizer(ngram_range=(1, 2)),
        BowVectorizer(analyzer="char_wb", ngram_range=(2, 2)),
        BM25Ranker(),
        SIFEmbedder(VECTORS),
        WMDSimilarity(VECTORS),
    ],
    ids=get_test_id,
)
def test_fit_does_not_retain_generator_text(read):
    read = getattr(read, "fit", read)
    read(TEXTS)
    tracemalloc.start()
    try:
        read(f"w{i % 200} w1" + " " * 2000 for i in range(25_000))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20e6, "the texts total 50 MB"


@pytest.mark.parametrize(
    "estimator",
    [
        BowVectorizer(ngram_range=(1, 2), min_df=2, max_features=100),
        TfidfVectorizer(max_df=0.1),
        BM25Vectorizer(),
        BM25Ranker(),
        MeanEmbedder(VECTORS, weighting="tfidf"),
        SIFEmbedder(VECTORS, n_components=0),
        SIFEmbedder(VECTORS, n_components=2, frequencies=FREQUENCIES),
        USIFEmbedder(VECTORS, n_components=2, frequencies=FREQUENCIES),
        PowerMeanEmbedder(VECTORS, standardize=True),
    ],
    ids=get_test_id,
)
def test_partial_fit_batches_match_single_fit(estimator):
    streamed = clone(estimator)
    for start, stop in pairwise([0, 20, 21, 21, 60, 100, 105, 190]):
        streamed.partial_fit(iter(TEXTS[start:stop]))
    expected = clone(estimator).fit(iter(TEXTS)).transform(TEXTS)
    np.testing.assert_allclose(dense(streamed.transform(TEXTS)), dense(expected), atol=1e-5)


def test_offsets_exceed_int32_range():
    builder, batch = TokenSequencesBuilder(), np.broadcast_to(np.int32(0), 2**30)
    for _ in range(5):
        builder.append(batch, np.array([0, 2**30]))
    assert np.concatenate(builder._offsets).tolist() == [i * 2**30 for i in range(6)]


def test_take_reads_rows_beyond_int32_range(tmp_path):
    """The first two rows are a hole in a sparse file, which takes neither disk nor memory."""
    start = 2**31 + 10
    ids = np.memmap(tmp_path / "ids", np.int32, "w+", shape=start + 5)
    ids[start:] = [1, 2, 1, 2, 2]
    offsets = np.array([0, 2**30, start, start + 3, start + 5])
    tokens = TokenSequences(np.asarray(ids), offsets, Vocabulary(["hole", "a", "b"]))
    assert tokens.take(np.array([3, 2])).tolist() == [["b", "b"], ["a", "b", "a"]]
    vectors = TermVectors.from_tokens(TokenSequences(tokens.ids, offsets[2:], tokens.vocabulary))
    assert (vectors.terms.tolist(), vectors.values.tolist()) == ([["a", "b"], ["b"]], [2, 1, 2])
    (tmp_path / "ids").unlink()
