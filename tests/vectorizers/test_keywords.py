import math

import numpy as np
import pytest

from sktext import Analyzer, BM25Vectorizer, BowVectorizer, Corpus, TfidfVectorizer

TRAINING_TEXTS = ["we install it", "we like it", "we run dogs"]


def test_extract_keywords_weights_unseen_terms():
    vectorizer = TfidfVectorizer(norm=None).fit(TRAINING_TEXTS)
    (keywords,) = vectorizer.extract_keywords(["We install Kubernetes"])
    expected = {"Kubernetes": math.log(4) + 1, "install": math.log(2) + 1, "We": 1}
    assert list(dict(keywords)) == list(expected)
    assert dict(keywords) == pytest.approx(expected)


def test_extract_keywords_returns_surface_forms_of_ngrams():
    analyzer = Analyzer(stemmer="english", stop_words="english")
    vectorizer = BowVectorizer(analyzer=analyzer, ngram_range=(1, 2)).fit(TRAINING_TEXTS)
    texts = iter(["Running the Dogs; run dog 電腦", None])
    expected = [("Running", 2), ("Running the Dogs", 2), ("Dogs", 2), ("Dogs; run", 1)]
    assert vectorizer.extract_keywords(texts, k=4) == [expected, []]


def test_extract_keywords_returns_terms_of_corpus():
    vectorizer = BM25Vectorizer().fit(TRAINING_TEXTS)
    assert vectorizer.extract_keywords(Corpus(["We like ZEBRAS zebras"]), k=1)[0][0][0] == "zebras"


def test_extract_keywords_returns_terms_of_custom_tokenizer():
    analyzer = Analyzer(tokenizer=lambda text: text.replace("mice", "mouse").split())
    vectorizer = BowVectorizer(analyzer=analyzer).fit(TRAINING_TEXTS)
    assert vectorizer.extract_keywords(["Mice"]) == [[("mouse", 1)]]


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("parameters", [{"max_df": 2}, {"vocabulary": ["like"]}])
def test_extract_keywords_omits_excluded_terms(method, parameters):
    vectorizer = getattr(BowVectorizer(**parameters), method)(TRAINING_TEXTS)
    assert vectorizer.extract_keywords(["we like zebras"]) == [[("like", 1)]]


def test_transform_with_unseen_counts_them_in_norm():
    vectorizer = TfidfVectorizer().fit(TRAINING_TEXTS)
    matrix, unseen = vectorizer.transform_with_unseen(["install x", "y x"])
    assert list(unseen) == ["x", "y"]
    assert matrix.shape == (2, len(vectorizer.vocabulary_) + 2)
    np.testing.assert_allclose(matrix.toarray()[1, -2:], [0.5**0.5] * 2)
