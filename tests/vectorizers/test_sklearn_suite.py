"""scikit-learn's own tests of its text vectorizers, from the installed wheel, on our classes."""

import importlib
from unittest import mock

import pytest
from sklearn.feature_extraction import text

from sktext import BowVectorizer, TfidfVectorizer

ONE_LETTER = "our default tokenization keeps one-letter words"
EXPECTED_FAILURES = {
    "test_word_analyzer_unigrams": ONE_LETTER,
    "test_word_analyzer_unigrams_and_bigrams": ONE_LETTER,
    "test_word_ngram_analyzer": ONE_LETTER,
    "test_countvectorizer_stop_words": "our default English stop list keeps negations",
    "test_countvectorizer_empty_vocabulary": "our default English stop list keeps 'not'",
    "test_tfidf_vectorizer_setters": "reads the private _tfidf",
    "test_tfidfvectorizer_export_idf": "reads the private _tfidf",
    "test_vectorizer_stop_words_inconsistent": "reads the private _stop_words_id",
    "test_stop_word_validation_custom_preprocessor": "calls a private method",
    "test_countvectorizer_sort_features_64bit_sparse_indices": "calls the private _sort_features",
}

with mock.patch.multiple(text, CountVectorizer=BowVectorizer, TfidfVectorizer=TfidfVectorizer):
    suite = importlib.import_module("sklearn.feature_extraction.tests.test_text")

globals().update({name: test for name, test in vars(suite).items() if name.startswith("test_")})


@pytest.fixture(autouse=True)
def mark_expected_failure(request):
    """The `HashingVectorizer` cases test scikit-learn's own class, so they must pass."""
    reason = EXPECTED_FAILURES.get(request.node.originalname)
    if reason and "HashingVectorizer" not in request.node.name:
        request.applymarker(pytest.mark.xfail(reason=reason))


def test_suite_uses_sktext_classes():
    assert (suite.CountVectorizer, suite.TfidfVectorizer) == (BowVectorizer, TfidfVectorizer)
