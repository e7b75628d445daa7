import numpy as np
import pytest
from scipy import optimize
from sklearn.frozen import FrozenEstimator

from sktext import BM25Ranker, CosineRanker, MeanEmbedder, TfidfVectorizer, WordVectors
from sktext.evaluation import LearnedSimilarity, PairSimilarity
from sktext.pairwise import learned as learned_module
from sktext.utils.records import InvalidRecordError
from tests.contract import check_parameters

RNG = np.random.default_rng(0)
VECTORS = WordVectors([f"{kind}{i}" for kind in "tn" for i in range(4)], np.eye(8))
# The label depends only on the topic word t, and not on the two noise words n.
CHOICES = RNG.integers(0, 4, (900, 2, 3))
PAIRS = [["t{} n{} n{}".format(*text) for text in pair] for pair in CHOICES]
LABELS = CHOICES[:, 0, 0] == CHOICES[:, 1, 0]


@pytest.mark.parametrize(
    "model", [learned_module._make_linear_model, learned_module._make_diagonal_model]
)
def test_gradients_equal_finite_differences(model):
    vectors, gradient = RNG.normal(size=(10, 3)), RNG.normal(size=5)
    vectors[0] = 0
    cosines = model(vectors)
    parameters = RNG.normal(0, 0.2, 9 if model is learned_module._make_linear_model else 3)
    expected = optimize.approx_fprime(parameters, lambda c: cosines(c)[0] @ gradient, 1e-3)
    np.testing.assert_allclose(cosines(parameters)[1](gradient), expected, atol=1e-2)


@pytest.mark.parametrize("estimator", [MeanEmbedder(VECTORS), TfidfVectorizer()])
def test_fit_learns_informative_words(estimator):
    baseline = PairSimilarity(estimator).fit(PAIRS[:700])
    learned = LearnedSimilarity(estimator).fit(PAIRS[:700], LABELS[:700])
    assert (
        learned.score(PAIRS[700:], LABELS[700:]) > baseline.score(PAIRS[700:], LABELS[700:]) + 0.1
    )
    unchanged = LearnedSimilarity(estimator, alpha=1e9).fit(PAIRS[:700], LABELS[:700])
    np.testing.assert_allclose(unchanged.predict(PAIRS), baseline.predict(PAIRS), atol=1e-4)


def test_several_transformers_average_and_support_search():
    estimators = [MeanEmbedder(VECTORS), TfidfVectorizer()]
    combined = LearnedSimilarity(estimators).fit(PAIRS, LABELS)
    parts = [
        LearnedSimilarity(estimator).fit(PAIRS, LABELS).predict(PAIRS) for estimator in estimators
    ]
    np.testing.assert_allclose(combined.predict(PAIRS), np.mean(parts, axis=0), atol=1e-6)
    ranker = CosineRanker(FrozenEstimator(combined)).fit(["t0 n1 n1", "t1 n2 n2"])
    assert ranker.search("t1 n1 n1").indices[0] == 1


def test_fit_rejects_invalid_input():
    check_parameters(LearnedSimilarity(TfidfVectorizer()))
    with pytest.raises(ValueError, match="one number for each"):
        LearnedSimilarity(TfidfVectorizer()).fit(PAIRS)
    with pytest.raises(ValueError, match="vectorizer or an embedder"):
        LearnedSimilarity(BM25Ranker()).fit(PAIRS, LABELS)


def test_fit_rejects_frozen_ranker():
    with pytest.raises(ValueError, match="vectorizer or an embedder"):
        LearnedSimilarity(FrozenEstimator(BM25Ranker().fit(["t0", "t1"]))).fit(PAIRS, LABELS)


@pytest.mark.parametrize("maps", [[], [np.ones((8, 7), "f4")], [np.ones(8, "i4")]])
def test_from_record_rejects_corrupt_maps(maps):
    fields = LearnedSimilarity(MeanEmbedder(VECTORS), max_iter=1).fit(PAIRS, LABELS).to_record()
    fields["fitted"]["maps"] = maps
    with pytest.raises(InvalidRecordError):
        LearnedSimilarity.from_record(fields)


@pytest.mark.parametrize("model_class", [PairSimilarity, LearnedSimilarity])
def test_predict_counts_unseen_terms(model_class):
    model = model_class(TfidfVectorizer()).fit(PAIRS, LABELS)
    different, same = model.predict([("n0 Kubernetes", "n0 Photoshop"), ("Kubernetes",) * 2])
    assert different < 0.5
    assert same == pytest.approx(1)
