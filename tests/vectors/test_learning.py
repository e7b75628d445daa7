import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.pipeline import make_pipeline

from benchmarks.datasets import read_tsv
from sktext import Corpus, MeanEmbedder, SIFEmbedder, WordVectors
from sktext.text.statistics import TermStatistics
from sktext.vectors import learning
from tests.contract import TEXTS


def make_topic_texts(n_texts=600):
    """Return random words in three topics, and texts that each use one topic."""
    rng = np.random.default_rng(0)
    topics = [["".join(rng.choice([*"abcdefghijklmnop"], 6)) for _ in range(30)] for _ in range(3)]
    return topics, [" ".join(rng.choice(topics[i % 3], 8)) for i in range(n_texts)]


def test_ppmi_matches_brute_force():
    corpus, window = Corpus(TEXTS), 2
    counts = TermStatistics.from_words(corpus)
    order = np.argsort(-counts.occurrences, kind="stable")
    rank = {word: i for i, word in enumerate(counts.vocabulary.tolist(order))}
    pairs = np.zeros((len(rank), len(rank)))
    for row in corpus:
        for i, word in enumerate(row):
            for context in row[max(i - window, 0) : i + window + 1]:
                pairs[rank[word], rank[context]] += word != context
    background = counts.occurrences[order] ** 0.75
    ratios = pairs / pairs.sum(axis=1, keepdims=True) / (background / background.sum())
    ppmi = learning._ContextSampler(corpus, counts, order, window).compute_ppmi(0, len(rank))
    found = np.zeros_like(pairs)
    found[ppmi.row_indices, ppmi.indices] = ppmi.values
    np.testing.assert_allclose(found, np.log(np.maximum(ratios, 1)), atol=1e-6)


@pytest.mark.parametrize("is_large", [False, True])
def test_from_texts_groups_words_by_topic(monkeypatch, is_large):
    if is_large:
        for name in ("_MAX_OCCURRENCES", "_MAX_CONTEXTS", "_MAX_BASIS_WORDS", "_BLOCK_WORDS"):
            monkeypatch.setattr(learning, name, 40)
    topics, texts = make_topic_texts()
    vectors = WordVectors.from_texts(texts, topic_weight=2)
    cosines = cosine_similarity(vectors.get(np.ravel(topics).tolist()))
    np.fill_diagonal(cosines, -1)
    assert (cosines.argmax(axis=1) // 30 == np.arange(90) // 30).all()
    threaded = WordVectors.from_texts(texts, topic_weight=2, n_jobs=2, verbose=1)
    np.testing.assert_array_equal(threaded.matrix, vectors.matrix)


@pytest.mark.parametrize("texts", [["a"], ["a", "b"], ["a a a"], ["a b"], TEXTS])
def test_from_texts_separates_words_of_tiny_corpus(texts):
    vectors = WordVectors.from_texts(texts)
    cosines = cosine_similarity(vectors.matrix)
    np.testing.assert_allclose(cosines.diagonal(), 1, atol=1e-5)
    assert (cosines - np.eye(len(vectors))).max() < 0.9


def test_from_texts_encodes_words_past_max_words_as_oov():
    vectors = WordVectors.from_texts(["purred purred cat cat purrs"], max_words=2, n_dimensions=256)
    assert list(vectors.words) == ["purred", "cat"]
    assert cosine_similarity(vectors.get(["purrs", "purred"]))[0, 1] > 0.3


@pytest.mark.parametrize("parameters", [{"window": 101}, {"n_dimensions": 2}, {"topic_weight": -1}])
def test_from_texts_rejects_invalid_parameters(parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        WordVectors.from_texts(TEXTS, **parameters)


def test_fit_caches_learned_vectors_in_corpus():
    corpus = Corpus(TEXTS)
    assert MeanEmbedder().fit(corpus).vectors_ is SIFEmbedder().fit(corpus).vectors_


def test_from_texts_svd_part_improves_classification(data_dir):
    (labels, texts), test = (
        read_tsv(data_dir / "thucnews-titles" / f"{split}.tsv") for split in ("dev", "test")
    )
    spelling, topics = (
        make_pipeline(SIFEmbedder(vectors, normalize=True), RidgeClassifier())
        .fit(texts, labels)
        .score(test[1], test[0])
        for vectors in (WordVectors.from_texts(texts, topic_weight=0), None)
    )
    assert topics > spelling + 0.08
