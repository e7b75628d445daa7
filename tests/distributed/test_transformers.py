import subprocess
import sys

import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.decomposition import TruncatedSVD
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from sktext import (
    Analyzer,
    BM25Ranker,
    BM25Vectorizer,
    BowVectorizer,
    MeanEmbedder,
    PowerMeanEmbedder,
    SIFEmbedder,
    TfidfVectorizer,
    USIFEmbedder,
    distributed,
    load,
    save,
)
from tests.contract import dense

from .samples import TEXTS, VECTORS, kill_worker_once, make_bag

ESTIMATORS = [
    BowVectorizer(analyzer="char_wb", ngram_range=(2, 3), max_features=50),
    BowVectorizer(tokenizer=str.split),
    TfidfVectorizer(ngram_range=(1, 2), min_df=2, max_df=0.5),
    TfidfVectorizer(vocabulary=["w3", "absent", "w1"]),
    BM25Vectorizer(analyzer=Analyzer(stop_words=["w0"])),
    MeanEmbedder(VECTORS, weighting="tfidf"),
    SIFEmbedder(VECTORS, n_components=2, whiten=True),
    USIFEmbedder(VECTORS),
    PowerMeanEmbedder([VECTORS, VECTORS], standardize=True),
]


def assert_equals_local(estimator, collection):
    expected = clone(estimator).fit_transform(TEXTS)
    fitted = distributed.fit(clone(estimator), collection)
    result = distributed.transform(fitted, collection).compute()
    assert (result.dtype, sparse.issparse(result)) == (expected.dtype, sparse.issparse(expected))
    tolerance = 0 if sparse.issparse(expected) else 1e-5
    np.testing.assert_allclose(dense(result), dense(expected), rtol=0, atol=tolerance)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)
def test_fit_on_bag_equals_local(client, estimator):
    assert_equals_local(estimator, make_bag(TEXTS))


@pytest.mark.parametrize("estimator", [TfidfVectorizer(), SIFEmbedder(VECTORS)], ids=["tf", "sif"])
def test_fit_on_series_with_nulls_equals_local(estimator):
    series = pd.Series([text or None for text in TEXTS])
    assert_equals_local(estimator, dd.from_pandas(series, npartitions=4))


def test_fit_survives_killed_worker(client, tmp_path):
    assert_equals_local(
        SIFEmbedder(VECTORS), kill_worker_once(make_bag(TEXTS), tmp_path / "killed")
    )
    assert (tmp_path / "killed").exists()


def test_transform_is_lazy_and_uses_snapshot():
    seen = []
    vectorizer = TfidfVectorizer().fit(TEXTS)
    expected = vectorizer.transform(TEXTS)
    lazy = distributed.transform(vectorizer, make_bag(TEXTS).map(lambda t: seen.append(t) or t))
    vectorizer.fit(["something else"])
    assert not seen
    assert lazy.shape[1] == expected.shape[1]
    assert (lazy.compute(scheduler="sync") != expected).nnz == 0
    assert len(seen) == len(TEXTS)


def test_transform_skips_empty_partitions():
    lsa = make_pipeline(TfidfVectorizer(), TruncatedSVD(2)).fit(TEXTS)
    result = distributed.transform(lsa, make_bag(TEXTS)).compute(scheduler="sync")
    np.testing.assert_allclose(result, lsa.transform(TEXTS), atol=1e-12)


def test_fit_accepts_file_names(tmp_path):
    names = [str(tmp_path / f"{i}.txt") for i in range(3)]
    for i, text in enumerate(TEXTS[-3:]):
        (tmp_path / f"{i}.txt").write_text(text, "utf-8")
    vectorizer = distributed.fit(TfidfVectorizer(input="filename"), make_bag(names))
    result = distributed.transform(vectorizer, make_bag(names)).compute()
    assert (result != TfidfVectorizer().fit_transform(TEXTS[-3:])).nnz == 0


def test_fit_rejects_exhausted_partitions():
    once = make_bag(TEXTS).map_partitions(iter).persist(scheduler="sync")
    with pytest.raises(ValueError, match="300 texts, and 0 when read again"):
        distributed.fit(SIFEmbedder(VECTORS), once)


def test_fit_returns_ordinary_estimator(tmp_path):
    analyzer = Analyzer()
    vectorizer = TfidfVectorizer(analyzer=analyzer)
    assert distributed.fit(vectorizer, make_bag(TEXTS)) is vectorizer
    assert vectorizer.analyzer is analyzer
    save(vectorizer, tmp_path / "model")
    continued = load(tmp_path / "model").partial_fit(["w1 new"])
    np.testing.assert_array_equal(continued.idf_, TfidfVectorizer().fit([*TEXTS, "w1 new"]).idf_)


@pytest.mark.parametrize(
    ("estimator", "texts", "message"),
    [
        (TfidfVectorizer(), TEXTS, "must be a Dask bag"),
        (TfidfVectorizer(), db.from_sequence(["", " "]), "empty vocabulary"),
        (TfidfVectorizer(), db.from_sequence(["a", 7]), "contains 7"),
        (SIFEmbedder(VECTORS), db.from_sequence(["", " "]), "empty vocabulary"),
        (SIFEmbedder(), make_bag(TEXTS), "cannot be learned by partition"),
        (BM25Ranker(), make_bag(TEXTS), "use ShardedBM25Ranker"),
    ],
)
def test_fit_error_leaves_estimator_unfitted(estimator, texts, message):
    with pytest.raises(ValueError, match=message):
        distributed.fit(estimator, texts)
    with pytest.raises(NotFittedError):
        distributed.transform(estimator, make_bag(TEXTS))


def test_import_does_not_require_dask():
    code = (
        "import sys; sys.modules['dask'] = None; from sktext import TfidfVectorizer, distributed\n"
        "distributed.fit(TfidfVectorizer(), [])"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "must be a Dask bag" in result.stderr


def test_fit_leaves_no_stale_attribute():
    embedder = PowerMeanEmbedder(VECTORS, standardize=True).fit(TEXTS)
    distributed.fit(embedder.set_params(standardize=False), make_bag(TEXTS))
    assert not hasattr(embedder, "mean_")
