import math
from collections import Counter

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from sktext import BowVectorizer, DifferenceSimilarity, MeanEmbedder, load, save
from sktext.utils.records import InvalidRecordError
from tests.contract import check_parameters


def make_pairs(n_pairs, n_words, seed):
    """Return random pairs of token lists, and their overlap with noise."""
    rng = np.random.default_rng(seed)
    texts = [
        [f"w{i}" for i in rng.zipf(1.3, rng.integers(7)) % n_words] for _ in range(2 * n_pairs)
    ]
    pairs = list(zip(texts[:n_pairs], texts[n_pairs:], strict=True))
    return pairs, np.array([len({*a} & {*b}) + rng.random() for a, b in pairs])


PAIRS, RATINGS = make_pairs(120, 40, seed=0)
LABELS = RATINGS > 0.8
NEW_PAIRS = make_pairs(30, 80, seed=1)[0]


def compute_reference_features(pair, is_training):
    frequencies = Counter(word for a, b in PAIRS for word in {*a, *b})
    a, b = map(Counter, pair)

    def summarize_counts(counts):
        weights = [
            count * (math.log((len(PAIRS) + 1) / (frequencies[word] - is_training + 1)) + 1)
            for word, count in counts.items()
        ]
        return sum(weights), max(weights, default=0), len(weights)

    sides = summarize_counts(a - b), summarize_counts(b - a)
    statistics = np.log1p([*np.minimum(*sides), *np.maximum(*sides), *summarize_counts(a & b)])
    words = sorted(frequencies)
    return [a[w] != b[w] for w in words] + [0.5 * (w in a & b) for w in words], statistics


def test_parameter_contract():
    check_parameters(DifferenceSimilarity())


def test_predict_equals_logistic_regression_on_reference_features(monkeypatch):
    monkeypatch.setattr("sktext.pairwise.difference._MAX_LENGTH_BINS", 1)
    features = [compute_reference_features(pair, True) for pair in PAIRS]
    features += [compute_reference_features(pair, False) for pair in NEW_PAIRS]
    indicators, statistics = map(np.array, zip(*features, strict=True))
    n = len(PAIRS)
    scores = 0.5 * (statistics - statistics[:n].mean(0)) / statistics[:n].std(0)
    matrix = np.hstack([indicators, scores, scores.clip(0)])
    match_fraction = (LABELS.sum() + 0.5) / (n + 1)
    weights = 2 * np.where(LABELS, 1 - match_fraction, match_fraction)
    reference = LogisticRegression(alpha=2, tol=1e-8).fit(matrix[:n], LABELS, sample_weight=weights)
    expected = reference.predict_proba(matrix[n:])
    model = DifferenceSimilarity(BowVectorizer(), alpha=2).fit(PAIRS, LABELS)
    np.testing.assert_allclose(model.predict(NEW_PAIRS), expected[:, 1], atol=2e-3)


def test_predict_is_independent_of_text_order_and_batch():
    model = DifferenceSimilarity().fit(PAIRS, LABELS)
    expected = model.predict(NEW_PAIRS)
    np.testing.assert_allclose([model.predict([(b, a)])[0] for a, b in NEW_PAIRS], expected)


def test_fit_on_graded_ratings_is_independent_of_their_scale():
    model = DifferenceSimilarity().fit(PAIRS, RATINGS)
    rescaled = DifferenceSimilarity().fit(PAIRS, 5 * RATINGS - 3)
    np.testing.assert_allclose(model.predict(NEW_PAIRS), rescaled.predict(NEW_PAIRS), atol=1e-6)
    assert model.score(*make_pairs(100, 40, seed=2)) > 0.6


def test_short_texts_match_although_no_short_training_pair_does():
    rng, pairs, labels = np.random.default_rng(0), [], []
    for length in rng.integers(4, 14, 1200):
        words = [f"w{i}" for i in rng.choice(500, length + 4, replace=False)]
        n_edits = rng.integers(1, 5)
        labels.append(length > 6 and rng.random() > n_edits / 5)
        pairs.append((words[:length], words[n_edits : length + n_edits]))
    model = DifferenceSimilarity().fit(pairs, labels)
    assert model.predict([("hello", "hello"), ("票房", "票房"), ("w1 w2", "w1 w2")]).min() > 0.5


def test_unseen_terms_count():
    model = DifferenceSimilarity().fit(PAIRS, LABELS)
    same, different = model.predict(
        [("install Docker", "install Docker"), ("安装 Docker", "卸载 Vim")]
    )
    assert same > 0.5 > different


@pytest.mark.parametrize(
    ("parameters", "labels", "message"),
    [
        ({"estimator": MeanEmbedder()}, LABELS, "use RidgeSimilarity"),
        ({"estimator": []}, LABELS, "sktext vectorizer"),
        ({"alpha": 0}, LABELS, "alpha"),
        ({}, np.ones(len(PAIRS)), "two different"),
    ],
)
def test_fit_rejects_invalid_input(parameters, labels, message):
    with pytest.raises(ValueError, match=message):
        DifferenceSimilarity(**parameters).fit(PAIRS, labels)


def test_save_and_load_keep_predictions(tmp_path):
    model = DifferenceSimilarity().fit(PAIRS, LABELS)
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model", mmap=True)
    np.testing.assert_array_equal(loaded.predict(NEW_PAIRS), model.predict(NEW_PAIRS))
    fields = model.to_record()
    fields["fitted"]["weights"] = model.coef_[1:]
    with pytest.raises(InvalidRecordError):
        DifferenceSimilarity.from_record(fields)
