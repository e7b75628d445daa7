import os
import pickle
import signal
import time

import numpy as np
from joblib import parallel_config
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from sktext import BM25Ranker, Corpus, SIFEmbedder
from sktext.distributed import dask_backend
from sktext.evaluation import Retrieval

from .samples import TEXTS, VECTORS

QUERIES, RELEVANT = TEXTS[200:230], [[i] for i in range(200, 230)]
GRID = {"ranker__k1": [0.1, 0.5, 1, 2], "ranker__b": [0, 0.5, 1]}


def count_copies(search, get_value, X, y):
    """The results of a search, and the distinct copies of ``find(estimator)`` in its tasks."""

    def score(estimator, X, y):
        attributes = vars(get_value(estimator))
        copy = attributes.setdefault("mark", int.from_bytes(os.urandom(4)))
        return {"score": estimator.score(X, y), "copy": copy}

    results = (
        search.set_params(scoring=score, refit=False, error_score="raise").fit(X, y).cv_results_
    )
    copies = {copy for split in range(3) for copy in results[f"split{split}_test_copy"]}
    return results["mean_test_score"], len(copies)


def test_backend_sends_corpus_once_per_worker(client):
    search = GridSearchCV(Retrieval(BM25Ranker(), Corpus(TEXTS)), GRID, cv=3)
    expected = search.fit(QUERIES, RELEVANT).cv_results_["mean_test_score"]
    search.set_params(n_jobs=-1)
    with dask_backend():
        scores, n_copies = count_copies(search, lambda e: e.corpus, QUERIES, RELEVANT)
        assert not client.amm.running()
    np.testing.assert_array_equal(scores, expected)
    assert n_copies <= 2
    assert client.amm.running()
    deadline = time.monotonic() + 20
    while any(client.has_what().values()):
        assert time.monotonic() < deadline, "the workers still hold the corpus"
        time.sleep(0.05)
    with parallel_config(backend="dask"):
        assert count_copies(search, lambda e: e.corpus, QUERIES, RELEVANT)[1] > 2


def test_backend_sends_word_vectors_once_per_worker(client):
    model = make_pipeline(SIFEmbedder(VECTORS), RidgeClassifier())
    search = GridSearchCV(model, {"sifembedder__a": [1e-3, 1e-2, 0.1, 1]}, cv=3)
    X, y = Corpus(TEXTS), ["w1" in text.split() for text in TEXTS]
    expected = search.fit(X, y).cv_results_["mean_test_score"]
    with dask_backend(client):
        scores, n_copies = count_copies(search.set_params(n_jobs=-1), lambda e: e[0].vectors, X, y)
        pickled = pickle.dumps(model)
    np.testing.assert_array_equal(scores, expected)
    assert n_copies <= 2
    np.testing.assert_array_equal(pickle.loads(pickled)[0].vectors.matrix, VECTORS.matrix)


def test_backend_survives_killed_worker(client, tmp_path):
    def score(estimator, X, y):
        if estimator.ranker.k1 == 1 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return estimator.score(X, y)

    search = GridSearchCV(Retrieval(BM25Ranker(), Corpus(TEXTS)), GRID, cv=3)
    expected = search.fit(QUERIES, RELEVANT).cv_results_["mean_test_score"]
    with dask_backend():
        search.set_params(scoring=score, n_jobs=-1).fit(QUERIES, RELEVANT)
    assert (tmp_path / "killed").exists()
    np.testing.assert_array_equal(search.cv_results_["mean_test_score"], expected)
