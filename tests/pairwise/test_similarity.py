import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import text as sklearn_text
from sklearn.frozen import FrozenEstimator
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

from benchmarks.datasets import read_tsv
from sktext import BM25Ranker, SIFEmbedder, TfidfVectorizer
from sktext.evaluation import PairSimilarity, pearson, spearman
from tests.contract import TEXTS, check_parameters
from tests.evaluation.samples import OverlapRanker

FIRST, SECOND = TEXTS, TEXTS[1:] + TEXTS[:1]
PAIRS, COLUMNS = list(zip(FIRST, SECOND, strict=True)), {"a": FIRST, "b": SECOND}


def test_correlations_equal_known_values():
    assert pearson([1, 2, 3], [1, 2, 4]) == pytest.approx(3 / np.sqrt(2 * 42 / 9))
    assert spearman([1, 2, 3], [5, 5, 90]) == pytest.approx(np.sqrt(3) / 2)
    assert spearman([1, 2, 3], [0, 0, 0]) == 0


@pytest.mark.parametrize("scale", [1e-170, 1e200])
def test_pearson_does_not_depend_on_the_scale(scale):
    assert pearson([1, 2, 4], np.array([1, 3, 2]) * scale) == pytest.approx((3 / 28) ** 0.5)


def test_correlations_equal_scipy_with_ties():
    rng = np.random.default_rng(0)
    true = rng.integers(0, 6, 500)
    predicted = (true + rng.normal(size=500)).round(1) + 1e6
    assert pearson(true, predicted) == pytest.approx(stats.pearsonr(true, predicted)[0])
    assert spearman(true, predicted) == pytest.approx(stats.spearmanr(true, predicted)[0])


@pytest.mark.parametrize(
    ("true", "message"), [([1, 1], "two different"), ([1, np.nan], "pair 1"), ([1], "shape")]
)
def test_undefined_correlation_raises(true, message):
    with pytest.raises(ValueError, match=message):
        spearman(true, [1, 2])


@pytest.mark.parametrize(
    "make_pairs",
    [
        lambda: PAIRS,
        lambda: iter(PAIRS),
        lambda: np.array(PAIRS),
        lambda: pd.Series(PAIRS),
        lambda: pd.DataFrame(COLUMNS),
        lambda: pd.DataFrame(PAIRS, columns=["text", "text"]),
        lambda: pl.DataFrame(COLUMNS),
        lambda: pa.table(COLUMNS),
    ],
)
def test_transformer_predicts_cosines(make_pairs):
    vectorizer = sklearn_text.TfidfVectorizer().fit(FIRST + SECOND)
    expected = cosine_similarity(vectorizer.transform(FIRST), vectorizer.transform(SECOND))
    model = PairSimilarity(sklearn_text.TfidfVectorizer()).fit(make_pairs())
    np.testing.assert_allclose(model.predict(make_pairs()), expected.diagonal())
    assert model.predict([(None, "cat")]).tolist() == [0]


def test_ranker_predicts_pair_scores():
    expected = BM25Ranker().fit(FIRST + SECOND).score_pairs(FIRST, SECOND)
    model = PairSimilarity(BM25Ranker()).fit(PAIRS)
    np.testing.assert_array_equal(model.predict(PAIRS), expected)
    assert model.score(PAIRS, -expected) == pytest.approx(-1)


def test_fit_rejects_invalid_input():
    check_parameters(model := PairSimilarity(TfidfVectorizer()))
    with pytest.raises(NotFittedError):
        model.predict(PAIRS)
    for X, message in (
        (["ab", "cd"], "Row 0"),
        (np.array([TEXTS]), "two columns"),
        ("ab", "pairs"),
    ):
        with pytest.raises(ValueError, match=message):
            model.fit(X)
    with pytest.raises(ValueError, match=r"Row 1 .*7"):
        model.fit([("a", "b"), ("c", 7)])


@pytest.mark.parametrize(("name", "min_score"), [("stsb-en", 0.69), ("stsb-zh", 0.65)])
def test_sif_with_learned_vectors_on_stsb(data_dir, name, min_score):
    train, test = (
        np.array(read_tsv(data_dir / name / f"{split}.tsv"), object).T
        for split in ("train", "test")
    )
    folds = KFold(2, shuffle=True, random_state=0)
    search = GridSearchCV(PairSimilarity(SIFEmbedder()), {"estimator__a": [1e-4, 1e-2]}, cv=folds)
    search.fit(train[:, :2], train[:, 2].astype(float))
    assert search.score(test[:, :2], test[:, 2].astype(float)) >= min_score


def test_fit_rejects_pipeline_that_ends_in_ranker():
    with pytest.raises(ValueError, match="ranker itself"):
        PairSimilarity(make_pipeline(BM25Ranker())).fit(PAIRS)
    assert PairSimilarity(make_pipeline(TfidfVectorizer())).fit(PAIRS).predict(PAIRS).any()


def test_minimal_ranker_predicts_its_scores():
    pairs = [("a b c", "a b"), ("a", "x"), ("x y", "y")]
    assert PairSimilarity(OverlapRanker()).fit(PAIRS).predict(pairs).tolist() == [2, 0, 1]


def test_frozen_ranker_keeps_its_statistics():
    ranker = BM25Ranker().fit(FIRST[:3])
    model = PairSimilarity(FrozenEstimator(ranker)).fit(PAIRS)
    np.testing.assert_array_equal(model.predict(PAIRS), ranker.score_pairs(FIRST, SECOND))
