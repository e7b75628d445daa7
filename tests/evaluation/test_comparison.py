import numpy as np
import pytest
from scipy import stats
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, cross_val_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from sktext import BM25Ranker, BowVectorizer, Corpus, PairClassifier, TfidfVectorizer
from sktext.evaluation import PairSimilarity, Retrieval, compare, ndcg
from tests.evaluation.samples import make_token_rows

ROWS = make_token_rows(60, 0, min_length=6)
QUERIES, RELEVANCE = [row[:2] for row in ROWS], [{i: 1} for i in range(60)]


def test_compare_tests_retrieval_by_query():
    baseline, binary = (Retrieval(BM25Ranker(k1=k1), Corpus(ROWS)) for k1 in (1.5, 0))
    tuned = GridSearchCV(binary, {"ranker__k1": [0, 1.5]}, cv=2)
    result = compare(
        {"plain": baseline, "flat": binary, "tuned": tuned, "same": baseline}, QUERIES, RELEVANCE
    )
    first, second = (
        ndcg(RELEVANCE, r.fit().predict(QUERIES), average=False) for r in (baseline, binary)
    )
    np.testing.assert_allclose(result.scores[:2], [first, second])
    assert result.p_value[1] == pytest.approx(stats.ttest_rel(second, first).pvalue)
    assert result.p_value[3] == 1
    interval = stats.ttest_1samp(first, 0).confidence_interval()
    assert (result.low[0], result.high[0]) == pytest.approx(interval)
    nested = cross_val_score(tuned, QUERIES, RELEVANCE, cv=KFold(5, shuffle=True, random_state=0))
    assert result.mean[2] == pytest.approx(nested.mean())
    assert "60 queries" in repr(result)


def test_compare_corrects_variance_for_classifiers():
    labels = ["w2" in row for row in ROWS]
    models = {"dummy": DummyClassifier(), "bayes": make_pipeline(BowVectorizer(), MultinomialNB())}
    result = compare(models, [" ".join(row) for row in ROWS], labels)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    np.testing.assert_allclose(
        result.scores[1], cross_val_score(models["bayes"], ROWS, labels, cv=folds)
    )
    differences = result.scores[1] - result.scores[0]
    t = differences.mean() / np.sqrt((1 / 5 + 1 / 4) * differences.var(ddof=1))
    assert result.p_value[1] == pytest.approx(2 * stats.t.sf(abs(t), 4))
    assert result.to_frame()["name"].tolist() == ["dummy", "bayes"]


def test_compare_accepts_pair_estimators():
    overlap = np.arange(60) % 5 + 1
    pairs = [
        (" ".join(row[:6]), " ".join(row[:n]) + " x y z")
        for row, n in zip(ROWS, overlap, strict=True)
    ]
    models = {"tfidf": PairSimilarity(TfidfVectorizer()), "bm25": PairSimilarity(BM25Ranker())}
    assert (compare(models, pairs, overlap).mean > 0.3).all()


def test_compare_rejects_different_metrics():
    models = {f"k={k}": Retrieval(BM25Ranker(), ROWS, k=k) for k in (1, 10)}
    with pytest.raises(ValueError, match="different metrics"):
        compare(models, QUERIES, RELEVANCE)


def test_compare_checks_metric_of_score_method():
    pairs, labels = [("red car", "a red car"), ("red car", "blue sky")] * 8, [1, 0] * 8
    classifier = PairClassifier(BowVectorizer(), scoring="f1", cv=2)
    models = {"plain": classifier, "tuned": GridSearchCV(classifier, {}, cv=2)}
    assert compare(models, pairs, labels, cv=2).mean.tolist() == [1, 1]
    for first, second in (
        (classifier, GridSearchCV(classifier, {}, scoring="f1")),
        (GridSearchCV(classifier, {}), PairSimilarity(BowVectorizer())),
    ):
        with pytest.raises(ValueError, match="different metrics"):
            compare({"first": first, "second": second}, pairs, labels)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_compare_scores_and_validates_test_queries(n_jobs):
    baseline = Retrieval(BM25Ranker(), Corpus(ROWS))
    models = {"tuned": GridSearchCV(baseline, {"ranker__k1": [1.5]}, cv=2), "plain": baseline}
    splits = [(np.arange(20), np.arange(40, 60)), (np.arange(20), np.arange(30, 40))]
    expected = ndcg(RELEVANCE, baseline.fit().predict(QUERIES), average=False)[30:]
    result = compare(models, QUERIES, RELEVANCE, cv=splits, n_jobs=n_jobs)
    np.testing.assert_allclose(result.scores, [expected] * 2)
    for name, model in models.items():
        with pytest.raises(ValueError, match="match no document id"):
            compare({name: model}, QUERIES, [*RELEVANCE[:-1], {99: 1}], cv=splits)
