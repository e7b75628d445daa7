from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    TunedThresholdClassifierCV,
    cross_val_score,
)

from sktext import (
    BM25Ranker,
    BowVectorizer,
    MeanEmbedder,
    PairClassifier,
    RidgeSimilarity,
    TfidfVectorizer,
    WordVectors,
    load,
    save,
)
from sktext.utils.records import InvalidRecordError
from tests.contract import check_parameters

# Two texts match if they have the same topic word t. The two noise words n are irrelevant.
CHOICES = np.random.default_rng(0).integers(0, [3, 12, 12], (240, 2, 3))
PAIRS = [tuple("t{} n{} n{}".format(*text) for text in pair) for pair in CHOICES]
LABELS = CHOICES[:, 0, 0] == CHOICES[:, 1, 0]
VECTORS = WordVectors([f"{kind}{i}" for kind in "tn" for i in range(12)], np.eye(24))


class GivenSimilarity(BaseEstimator):
    """Reads the similarity from the first text."""

    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.array([float(first) for first, _ in X])


class MemorizedSimilarity(BaseEstimator):
    """Is perfect on the training pairs, and uninformative on others."""

    def fit(self, X, y):
        self.labels_ = dict(zip(X, y, strict=True))
        return self

    def predict(self, X):
        return np.array([self.labels_.get(pair, 0.5) for pair in X])


@pytest.mark.parametrize("estimator", [PairClassifier(), RidgeSimilarity(BowVectorizer())])
def test_parameter_contract(estimator):
    check_parameters(estimator)


@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy", "f1"])
@pytest.mark.parametrize(("n_pairs", "tolerance"), [(60, 0), (600, 0.005)])
def test_threshold_maximizes_scoring(scoring, n_pairs, tolerance):
    rng = np.random.default_rng(0)
    labels = rng.random(n_pairs) < 0.2
    scores = (labels + rng.normal(0, 0.6, n_pairs)).round(2)
    pairs = [(str(score), "") for score in scores]
    classifier = PairClassifier(GivenSimilarity(), scoring=scoring).fit(pairs, labels)
    np.testing.assert_allclose(classifier.decision_function(pairs), scores - classifier.threshold_)
    scorer = get_scorer(scoring)
    achieved, alternatives = scorer(classifier, pairs, labels), []
    for threshold in np.unique(scores):
        classifier.threshold_ = threshold
        alternatives.append(scorer(classifier, pairs, labels))
    assert achieved >= max(alternatives) - tolerance


def test_threshold_is_midway_between_separable_classes():
    pairs = [(score, "") for score in ("0.1", "0.2", "0.8", "0.9")]
    assert PairClassifier(GivenSimilarity()).fit(pairs, [0, 0, 1, 1]).threshold_ == 0.5


def test_weights_are_fitted_out_of_fold():
    classifier = PairClassifier([MemorizedSimilarity(), BowVectorizer()]).fit(PAIRS, LABELS)
    np.testing.assert_allclose(classifier.weights_, [0, 1], atol=1e-6)


@pytest.mark.parametrize("names", [["different", "same"], ["unrelated", "duplicate"], [-1, 1]])
def test_default_learns_informative_words_with_any_labels(names):
    frame, labels = pd.DataFrame(PAIRS), np.array(names)[LABELS.astype(int)]
    classifier = PairClassifier(cv=3).fit(frame[:160], labels[:160])
    baseline = PairClassifier(TfidfVectorizer(), cv=3).fit(frame[:160], labels[:160])
    accuracy = classifier.score(frame[160:], labels[160:])
    assert accuracy >= 0.98 > baseline.score(frame[160:], labels[160:]) > 0.7


def test_classifier_works_in_sklearn_meta_estimators():
    classifier = PairClassifier(BM25Ranker(), scoring="f1", cv=2)
    assert is_classifier(classifier)
    assert cross_val_score(classifier, PAIRS, LABELS, scoring="roc_auc", cv=2).min() > 0.7
    tuned = TunedThresholdClassifierCV(classifier, cv=2).fit(PAIRS, LABELS)
    assert tuned.score(PAIRS, LABELS) > 0.7
    calibrated = CalibratedClassifierCV(classifier, cv=2).fit(PAIRS, LABELS)
    assert calibrated.predict_proba(PAIRS)[:, 1].mean() == pytest.approx(LABELS.mean(), abs=0.03)
    search = GridSearchCV(classifier, {"estimator__b": [0.5]}, cv=2).fit(np.array(PAIRS), LABELS)
    assert search.best_estimator_.estimators_[0].estimator_.b == 0.5


def test_fit_passes_groups_to_splitter():
    groups, classifier = np.arange(240) % 6, PairClassifier(BowVectorizer())
    with pytest.raises(ValueError, match="group splitter"):
        classifier.fit(PAIRS, LABELS, groups=groups)
    classifier.set_params(cv=GroupKFold(2)).fit(PAIRS, LABELS, groups=groups)
    assert classifier.score(PAIRS, LABELS) > 0.8
    assert classifier.predict([]).shape == (0,)


@pytest.mark.parametrize(
    ("parameters", "labels", "message"),
    [
        ({}, np.arange(240) % 3, "Only binary"),
        ({}, np.arange(240) == 0, "at least 2 pairs"),
        ({}, np.linspace(0, 1, 240), "continuous"),
        ({}, LABELS[:10], "inconsistent"),
        ({"scoring": "roc_auc"}, LABELS, "predicted labels"),
        ({"estimator": []}, LABELS, "empty list"),
        ({"estimator": SimpleNamespace(encode=len)}, LABELS, "encoder in CosineRanker"),
        ({"estimator": SimpleNamespace(predict=len)}, LABELS, "cross-encoder in Reranker"),
    ],
)
def test_fit_rejects_invalid_input(parameters, labels, message):
    with pytest.raises(ValueError, match=message):
        PairClassifier(**parameters).fit(PAIRS, labels)


def test_save_and_load_keep_decisions(tmp_path):
    classifier = PairClassifier(cv=2).fit(PAIRS, pd.Series(LABELS).map({True: "yes", False: "no"}))
    save(classifier, tmp_path / "model")
    loaded = load(tmp_path / "model")
    np.testing.assert_array_equal(
        loaded.decision_function(PAIRS), classifier.decision_function(PAIRS)
    )
    np.testing.assert_array_equal(loaded.predict(PAIRS), classifier.predict(PAIRS))
    fields = classifier.to_record()
    fields["fitted"]["weights"] = np.ones(2)
    with pytest.raises(InvalidRecordError):
        PairClassifier.from_record(fields)


@pytest.mark.parametrize("transformer", [BowVectorizer(), MeanEmbedder(VECTORS)])
def test_ridge_similarity_equals_regression_on_pair_features(transformer):
    model = RidgeSimilarity(transformer, alpha=2).fit(PAIRS, LABELS)
    a, b = (
        model.estimator_.transform(texts) @ np.eye(model.coef_.shape[1])
        for texts in zip(*PAIRS, strict=True)
    )
    features = np.hstack([abs(a - b), a * b])
    expected = Ridge(2).fit(features, LABELS).predict(features)
    np.testing.assert_allclose(model.predict(PAIRS), expected, atol=1e-3)
