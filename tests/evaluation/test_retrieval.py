import os

import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

from sktext import Analyzer, BM25Ranker, BowVectorizer, Corpus, TfidfVectorizer
from sktext.evaluation import Retrieval, compare, ndcg, recall
from sktext.utils.records import InvalidRecordError
from tests.contract import check_parameters
from tests.evaluation.samples import OverlapRanker, make_token_rows

TEXTS = [" ".join(row) for row in make_token_rows(40, 0, min_length=6)]
IDS = [f"d{i}" for i in range(40)]
QUERIES = [" ".join(text.split()[:2]) for text in TEXTS]  # as many as there are documents
RELEVANCE = [{id_: 1} for id_ in IDS]


class CountingTokenizer:
    """Appends a byte to a file for each document that it tokenizes, in any process."""

    def __init__(self, path):
        self.path = str(path)

    def __call__(self, text):
        if len(text.split()) > 2:
            with open(self.path, "ab") as file:
                file.write(b".")
        return text.split()


def test_retrieval_parameter_contract():
    check_parameters(Retrieval(BM25Ranker(), Corpus(TEXTS)))


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_grid_search_equals_loop_and_tokenizes_once(tmp_path, n_jobs):
    analyzer = Analyzer(tokenizer=CountingTokenizer(tmp_path / "calls"))
    retrieval = Retrieval(BM25Ranker(), Corpus(TEXTS, ids=IDS, analyzer=analyzer), k=3)
    search = GridSearchCV(retrieval, {"ranker__b": [0, 1]}, cv=4, n_jobs=n_jobs)
    search.fit(QUERIES, RELEVANCE)
    rankers = [BM25Ranker(b=b, analyzer=str.split).fit(TEXTS, ids=IDS) for b in (0, 1)]
    expected = [ndcg(RELEVANCE, ranker.search(QUERIES, 3)) for ranker in rankers]
    np.testing.assert_allclose(search.cv_results_["mean_test_score"], expected)
    assert os.path.getsize(tmp_path / "calls") == len(TEXTS)
    assert "Corpus of 40 texts" in search._repr_html_()


def test_grid_search_accepts_scorer_and_analyzer_parameters():
    retrieval = Retrieval(BM25Ranker(analyzer=Analyzer()), Corpus(["dogs", "cats"]))
    grid = {"ranker__analyzer__stemmer": [None, "english"]}
    search = GridSearchCV(retrieval, grid, scoring=make_scorer(recall, k=1), cv=2)
    search.fit(["dog", "cat"], [{0: 1}, {1: 1}])
    assert search.cv_results_["mean_test_score"].tolist() == [0, 1]


def test_retrieval_accepts_pipelines_and_tables():
    ranker = BM25Ranker(analyzer=Analyzer(subwords=False))
    expected = Retrieval(ranker, TEXTS, ids=IDS).fit().score(QUERIES, RELEVANCE)
    for retrieval in (
        Retrieval(make_pipeline(BowVectorizer(), BM25Ranker()), Corpus(TEXTS, ids=IDS)),
        Retrieval(ranker.set_params(fields=["body"]), pd.DataFrame({"body": TEXTS}), ids=IDS),
    ):
        assert retrieval.fit().score(QUERIES, RELEVANCE) == pytest.approx(expected)


def test_retrieval_rejects_unknown_judged_ids():
    retrieval = Retrieval(BM25Ranker(), ["cat", "dog"])
    for judged in ({"0": 1}, {0: 1, 7: 1}):
        with pytest.raises(ValueError, match="match no document id"):
            retrieval.fit(["cat"], [judged])
    retrieval.set_params(unknown_ids="missed").fit()
    assert retrieval.score(["cat"], [{0: 1, 7: 1}]) == pytest.approx(1 / (1 + 1 / np.log2(3)))
    with pytest.raises(ValueError, match="match no document id"):
        retrieval.score(["cat"], [{"0": 1}])


def test_retrieval_rejects_vectorizer():
    with pytest.raises(ValueError, match="CosineRanker"):
        Retrieval(TfidfVectorizer(), TEXTS).fit()


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_retrieval_accepts_frozen_ranker(in_pipeline):
    ranker = BM25Ranker().fit(TEXTS, ids=IDS)
    frozen = make_pipeline(FrozenEstimator(ranker)) if in_pipeline else FrozenEstimator(ranker)
    scores = cross_val_score(Retrieval(frozen, TEXTS), QUERIES, RELEVANCE, cv=4)
    assert scores.mean() == pytest.approx(ndcg(RELEVANCE, ranker.search(QUERIES)))


def test_retrieval_and_compare_accept_minimal_ranker():
    expected = ndcg(RELEVANCE, OverlapRanker().fit(TEXTS, ids=IDS).search(QUERIES))
    retrieval = Retrieval(OverlapRanker(), TEXTS, ids=IDS)
    assert retrieval.fit(QUERIES, RELEVANCE).score(QUERIES, RELEVANCE) == expected > 0
    assert compare({"overlap": retrieval}, QUERIES, RELEVANCE).mean == pytest.approx([expected])


def test_failed_fit_keeps_previous_ranker():
    retrieval = Retrieval(BM25Ranker(), TEXTS, ids=IDS).fit()
    ranker = retrieval.ranker_
    with pytest.raises(ValueError, match="match no document id"):
        retrieval.fit(["w0"], [{"absent": 1}])
    assert retrieval.ranker_ is ranker


@pytest.mark.parametrize("corruption", [{"ranker": TfidfVectorizer()}, {"n_extra_hits": -1}])
def test_from_record_rejects_corrupt_fields(corruption):
    fields = Retrieval(BM25Ranker(), TEXTS).fit().to_record()
    fields["fitted"] |= corruption
    with pytest.raises(InvalidRecordError):
        Retrieval.from_record(fields)


def test_cached_id_lookups_depend_on_the_documents():
    Retrieval(BM25Ranker(), TEXTS, ids=IDS).fit(QUERIES, RELEVANCE)
    with pytest.raises(ValueError, match=r"1 of 40 judged ids .* 'd39'"):
        Retrieval(BM25Ranker(), TEXTS, ids=[*IDS[:-1], "new"]).fit(QUERIES, RELEVANCE)
