"""What every estimator that reads text must do. Each family's tests call these."""

import copy
import inspect
import pickle
import re
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_checks
from sklearn.utils.validation import check_is_fitted, validate_data

from sktext import Analyzer, Corpus

TEXTS = [
    "The cat sat on the mat. It purred.",
    "A dog chased the cat. The cat ran up a tree.",
    "我爱北京天安门。北京是首都。",
    "Dogs and cats are pets. 猫和狗都是宠物。",
    "Café prices rose. Vitamin C is cheap.",
    "他买了T恤。他喜欢猫。",
    "The tree fell on the mat. A dog barked.",
    "北京的猫很多。狗也很多。",
]

CONTAINERS = {
    "tuple": tuple,
    "generator": lambda texts: (text for text in texts),
    "unicode array": np.array,
    "object array": lambda texts: np.array(texts, dtype=object),
    "column array": lambda texts: np.array(texts)[:, None],
    "pandas": lambda texts: pd.Series(texts, index=range(len(texts), 0, -1)),
    "pandas frame": lambda texts: pd.DataFrame({"text": texts}),
    "polars": pl.Series,
    "polars frame": lambda texts: pl.DataFrame({"text": texts}),
    "arrow": pa.array,
    "arrow chunks": lambda texts: pa.chunked_array([texts[:3], texts[3:]]),
    "arrow table": lambda texts: pa.table({"text": texts}),
}
TOKENIZED = {
    "tokens": lambda texts: [Analyzer(lowercase=False)(text) for text in texts],
    "corpus": Corpus,
    "corpus slice": lambda texts: Corpus(["zebra 斑马 mat mat", *texts])[1:],
}


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)


def check_text_contract(estimator, *, fits_tokenised=True, atol=1e-6):
    """Check containers, empty cells, batches, threads, pickles and bad input."""
    with pytest.raises(NotFittedError):
        clone(estimator).transform(TEXTS)
    fitted = clone(estimator).fit(TEXTS)
    expected = dense(fitted.transform(TEXTS))
    assert len(expected) == len(TEXTS)
    assert np.isfinite(expected).all()
    assert expected.any()
    assert len(fitted.get_feature_names_out()) == expected.shape[1]

    def assert_expected(result, label, rows=slice(None)):
        np.testing.assert_allclose(dense(result), expected[rows], atol=atol, err_msg=label)

    texts = list(TEXTS)
    for name, make in (CONTAINERS | TOKENIZED).items():
        assert_expected(fitted.transform(make(texts)), name)
        if fits_tokenised or name in CONTAINERS:
            assert_expected(clone(estimator).fit_transform(make(texts)), name)
    assert texts == TEXTS
    for row, text in enumerate(TEXTS):
        assert_expected(fitted.transform([text]), "alone", [row])
    assert_expected(pickle.loads(pickle.dumps(fitted)).transform(TEXTS), "pickle")
    assert_expected(copy.deepcopy(fitted).transform(TEXTS), "deepcopy")
    if "n_jobs" in estimator.get_params():
        assert_expected(clone(estimator).set_params(n_jobs=2).fit_transform(TEXTS), "n_jobs")

    empty = dense(fitted.transform(["", None, float("nan"), pd.NA]))
    assert np.isfinite(empty).all()
    np.testing.assert_array_equal(empty, empty[[0] * 4])
    assert np.isfinite(dense(fitted.transform(["a\ud800b\0c 😀", "zzz"]))).all()
    assert fitted.transform([]).shape == (0, expected.shape[1])

    for call in (clone(estimator).fit, fitted.transform):
        with pytest.raises(ValueError, match="string object received"):
            call("one text")
        with pytest.raises(ValueError, match=r"Row 1 \w+ 7"):
            call(["a cat", 7])
        with pytest.raises(ValueError, match="Choose one column"):
            call(pd.DataFrame({"a": TEXTS, "b": TEXTS}))
    with pytest.raises(ValueError, match="every text in X is empty"):
        clone(estimator).fit(["", None, " "])


class FromNumbers(TransformerMixin, BaseEstimator):
    """Convert numeric rows to texts, since scikit-learn skips its checks for string input."""

    def __init__(self, estimator=None):
        self.estimator = estimator

    def _convert_to_texts(self, X, reset):
        rows = validate_data(self, X, reset=reset, dtype=np.float64).round(1)
        return [
            ". ".join(f"c{j} v{abs(10 * v):.0f}" for j, v in enumerate(r)) + ". end" for r in rows
        ]

    def fit(self, X, y=None):
        self.estimator_ = clone(self.estimator).fit(self._convert_to_texts(X, True), y)
        return self

    def fit_transform(self, X, y=None):
        self.estimator_ = clone(self.estimator)
        return dense(self.estimator_.fit_transform(self._convert_to_texts(X, True), y))

    def transform(self, X):
        check_is_fitted(self)
        before = dict(vars(self.estimator_))
        result = self.estimator_.transform(self._convert_to_texts(X, False))
        assert vars(self.estimator_).keys() == before.keys(), "transform changed the estimator"
        assert all(vars(self.estimator_)[name] is value for name, value in before.items())
        return dense(result)

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags


def check_parameters(estimator):
    """Run scikit-learn's checks that need no data, on the estimator itself."""
    name = type(estimator).__name__
    estimator_checks.check_no_attributes_set_in_init(name, estimator)
    estimator_checks.check_get_params_invariance(name, estimator)
    estimator_checks.check_set_params(name, estimator)
    estimator_checks.check_estimator_cloneable(name, estimator)
    estimator_checks.check_estimator_repr(name, estimator)
    estimator_checks.check_mixin_order(name, estimator)
    section = inspect.getdoc(type(estimator)).partition("Parameters\n----------\n")[2]
    entries = re.findall(r"^\w[\w, ]*", section.partition("\n\n")[0], re.MULTILINE)
    documented = set(re.findall(r"\w+", " ".join(entries)))
    for parameter in estimator.get_params(deep=False):
        assert parameter in documented, f"{parameter} is not documented"


def check_with_sklearn(estimator):
    """Run all of scikit-learn's checks, through `FromNumbers`."""
    check_parameters(estimator)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        results = estimator_checks.check_estimator(FromNumbers(estimator))
    assert sum(result["status"] == "passed" for result in results) >= 40
