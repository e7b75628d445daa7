import math
import random
import threading

import numpy as np
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction import text as sklearn_text

from sktext import Analyzer, BM25Ranker, BM25Vectorizer, BowVectorizer, Corpus, TfidfVectorizer
from tests.contract import TEXTS, check_text_contract, check_with_sklearn

PATTERN = r"(?u)\b\w\w+\b"
VECTORIZERS = [BowVectorizer(), TfidfVectorizer(ngram_range=(1, 2)), BM25Vectorizer()]


def make_random_texts(n, seed):
    rng = random.Random(seed)
    words = [
        "the",
        "And",
        "a",
        "Café",
        "ΟΔΟΣ",
        "猫狗",
        "x_y",
        "don't",
        *map("w{}".format, range(400)),
    ]
    weights = 1 / np.arange(1, len(words) + 1)
    separators = [" ", " ", "  ", "\t", ", ", "\n "]
    return [
        "".join(
            w + rng.choice(separators) for w in rng.choices(words, weights, k=rng.randrange(30))
        )
        for _ in range(n)
    ]


def assert_equal_output(vectorizer, reference, train, test):
    np.testing.assert_allclose(
        vectorizer.fit_transform(train).toarray(),
        reference.fit_transform(train).toarray(),
        rtol=1e-6,
    )
    assert vectorizer.vocabulary_ == reference.vocabulary_
    result, expected = vectorizer.transform(test), reference.transform(test)
    assert (type(result), result.dtype) == (type(expected), expected.dtype)
    np.testing.assert_allclose(result.toarray(), expected.toarray(), rtol=1e-6)


@pytest.mark.parametrize("vectorizer", VECTORIZERS, ids=repr)
def test_vectorizer_contract(vectorizer):
    check_text_contract(vectorizer)
    check_with_sklearn(vectorizer)


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"ngram_range": (1, 3), "stop_words": "english", "min_df": 2},
        {"ngram_range": (2, 2), "max_features": 300, "strip_accents": "unicode"},
        {"max_df": 0.3, "max_features": 50, "binary": True, "lowercase": False},
        {"token_pattern": r"[^,]+", "ngram_range": (1, 2)},
        {"token_pattern": None, "tokenizer": str.split, "stop_words": ["the"]},
        {"preprocessor": str.upper, "dtype": np.float32},
        {"vocabulary": ["the", "w1 the", "absent"], "ngram_range": (1, 2)},
        {"analyzer": "char", "ngram_range": (1, 4), "strip_accents": "ascii"},
        {"analyzer": "char_wb", "ngram_range": (2, 5), "max_features": 500},
        {"analyzer": str.split},
        {"token_pattern": None, "tokenizer": lambda text: text.split(" "), "ngram_range": (1, 2)},
    ],
    ids=" ".join,
)
@pytest.mark.parametrize(
    ("vectorizer", "reference"),
    [
        (BowVectorizer, sklearn_text.CountVectorizer),
        (TfidfVectorizer, sklearn_text.TfidfVectorizer),
    ],
)
def test_vectorizer_matches_sklearn(vectorizer, reference, parameters):
    if "analyzer" not in parameters:
        parameters = {"token_pattern": PATTERN} | parameters
    assert_equal_output(
        vectorizer(**parameters),
        reference(**parameters),
        make_random_texts(200, 0),
        make_random_texts(40, 1),
    )


@pytest.mark.parametrize(
    "parameters",
    [{"norm": "l1", "smooth_idf": False}, {"norm": None, "sublinear_tf": True}, {"use_idf": False}],
)
def test_tfidf_options_match_sklearn(parameters):
    vectorizer = TfidfVectorizer(token_pattern=PATTERN, **parameters)
    assert_equal_output(
        vectorizer, sklearn_text.TfidfVectorizer(**parameters), make_random_texts(80, 0), TEXTS
    )


@given(
    st.text(st.one_of(st.sampled_from("ab \t\n\u3000\x1cΣİ\ud800"), st.characters())),
    st.sampled_from(["char", "char_wb"]),
    st.integers(1, 5),
    st.integers(0, 3),
)
def test_character_ngrams_match_sklearn(text, analyzer, min_n, width):
    parameters = {"analyzer": analyzer, "ngram_range": (min_n, min_n + width)}
    texts = [text, "some other text"]
    vectorizer, reference = BowVectorizer(**parameters), sklearn_text.CountVectorizer(**parameters)
    assert_equal_output(vectorizer, reference, texts, texts)
    assert vectorizer.build_analyzer()(text) == reference.build_analyzer()(text)


@pytest.mark.parametrize(
    "vectorizer",
    [
        *VECTORIZERS,
        BowVectorizer(binary=True, dtype=bool, min_df=3),
        TfidfVectorizer(formula="textbook", max_features=20, dtype=np.float32),
        BM25Vectorizer(analyzer=Analyzer(stemmer="english", stop_words="english"), min_df=2),
        BowVectorizer(tokenizer=str.split, stop_words=["the"], ngram_range=(2, 3)),
        BowVectorizer(analyzer=Analyzer(stemmer="english"), preprocessor=str.title),
        BowVectorizer(analyzer=str.split),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 3), strip_accents="unicode"),
    ],
)
def test_transform_is_independent_of_batch(vectorizer):
    texts = ["", "unknown", *make_random_texts(60, 1)]
    batch = clone(vectorizer).fit(make_random_texts(50, 0))
    expected = batch.transform(texts)
    for rows in (slice(0, 1), slice(1, 2), slice(2, 3), slice(0, 4), slice(7, 9)):
        result = batch.transform(texts[rows])
        result.check_format()
        assert (type(result), result.dtype) == (type(expected), expected.dtype)
        assert result.has_canonical_format
        np.testing.assert_array_equal(result.toarray(), expected[rows].toarray())


def test_warning_points_to_caller():
    with pytest.warns(UserWarning, match="will not match") as record:
        BowVectorizer(stop_words=["e-mail"]).fit_transform(["some text"])
    assert record[0].filename == __file__


def test_transform_results_share_no_state():
    vectorizer = BowVectorizer().fit(["a b", "c"])
    first = vectorizer.transform(["a b"])
    first.data[:] = 0
    first.eliminate_zeros()
    first.resize((2, 2))
    assert vectorizer.transform(["c a c"]).toarray().tolist() == [[1, 0, 2]]


@pytest.mark.parametrize(
    "parameters",
    [{"token_pattern": PATTERN, "ngram_range": (1, 2), "min_df": 2}, {"analyzer": "char_wb"}],
)
def test_threaded_blocks_match_sklearn(parameters):
    texts = make_random_texts(400, 0) * 50 + make_random_texts(300, 1)
    result = TfidfVectorizer(n_jobs=2, **parameters).fit_transform(texts)
    assert (
        abs(result - sklearn_text.TfidfVectorizer(**parameters).fit_transform(texts)).max() < 1e-12
    )
    assert result.has_canonical_format


def test_tfidf_textbook_formula():
    vectorizer = TfidfVectorizer(formula="textbook").fit(["a a b", "a c", "a", "a d"])
    expected = [2 / 4 * math.log(4 / 5), 1 / 4 * math.log(4 / 2), 0, 0]
    np.testing.assert_allclose(vectorizer.transform(["a a b unknown"]).toarray(), [expected])


@pytest.mark.parametrize("variant", ["okapi", "bm25l", "bm25+"])
def test_bm25_features_match_ranker_scores(variant):
    texts, queries = make_random_texts(60, 0), make_random_texts(5, 1)
    weights = BM25Vectorizer(k1=1.2, b=0.4, variant=variant).fit_transform(texts)
    counts = BowVectorizer().fit(texts).transform(queries)
    ranker = BM25Ranker(k1=1.2, b=0.4, variant=variant, analyzer=Analyzer(subwords=False))
    expected = ranker.fit(texts).similarity(queries)
    np.testing.assert_allclose((counts @ weights.T).toarray(), expected)


@pytest.mark.parametrize("vectorizer", VECTORIZERS, ids=repr)
@pytest.mark.parametrize(
    "limits", [{}, {"min_df": 3, "max_features": 40}, {"vocabulary": ["a", "w9", "absent"]}]
)
def test_partial_fit_matches_fit(vectorizer, limits):
    texts = ["", *make_random_texts(90, 0)]
    whole, streamed = (clone(vectorizer).set_params(**limits) for _ in range(2))
    for start, stop in [(0, 1), (1, 60), (60, 61), (61, 65), (65, 91)]:
        streamed.partial_fit(texts[start:stop])
    np.testing.assert_allclose(
        streamed.transform(texts).toarray(), whole.fit_transform(texts).toarray()
    )


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_batched_fit_matches_fit_transform(monkeypatch, n_jobs):
    monkeypatch.setattr("sktext.text.reading._PARTITION_SIZE", 50)
    monkeypatch.setattr("sktext.text.rows.CHUNK_SIZE", 200)
    texts, whole = [""] * 70 + make_random_texts(300, 0), TfidfVectorizer(min_df=2)
    whole.fit_transform(texts)
    streamed = TfidfVectorizer(min_df=2, n_jobs=n_jobs).fit(iter(texts))
    assert streamed.vocabulary_ == whole.vocabulary_
    np.testing.assert_array_equal(streamed.idf_, whole.idf_)
    with pytest.raises(ValueError, match="Row 370 contains 7"):
        streamed.fit([*texts, 7])


def test_partial_fit_resumes_unpruned_fit():
    continued = TfidfVectorizer().fit(TEXTS[:3]).partial_fit(TEXTS[3:])
    np.testing.assert_allclose(continued.idf_, TfidfVectorizer().fit(TEXTS).idf_)
    with pytest.raises(ValueError, match="from the first batch on"):
        TfidfVectorizer(min_df=2).fit(TEXTS).partial_fit(TEXTS)


def test_ngrams_use_analyzer_words():
    analyzer = Analyzer(stemmer="english", stop_words=["big"])
    vectorizer = BowVectorizer(analyzer=analyzer, ngram_range=(2, 2), stop_words="english")
    assert list(vectorizer.fit(["The big dogs are running"]).vocabulary_) == ["dog run"]
    assert analyzer.stop_words == ["big"]
    from_corpus = BowVectorizer().fit(Corpus(["dogs"], analyzer=analyzer))
    assert from_corpus.transform(["Dogs dog"]).toarray().tolist() == [[2]]
    assert from_corpus.build_analyzer()("big dogs") == ["dog"]


def test_subclass_overrides_build_analyzer():
    class UppercaseVectorizer(BowVectorizer):
        def build_analyzer(self):
            analyze = super().build_analyzer()
            return lambda text: (term.upper() for term in analyze(text))

    vectorizer = UppercaseVectorizer().fit(["a cat"])
    assert list(vectorizer.vocabulary_) == ["A", "CAT"]
    assert vectorizer.transform(["cat"]).toarray().tolist() == [[0, 1]]


def test_preprocessor_keeps_analyzer_normalization():
    vectorizer = BowVectorizer(preprocessor=str.strip, analyzer=Analyzer(stop_words="english"))
    assert list(vectorizer.fit(["The Cat cat"]).vocabulary_) == ["cat"]


@pytest.mark.parametrize(
    "parameters", [{"vocabulary": ["a", "机器学习"]}, {"stop_words": ["e-mail"]}]
)
def test_unmatchable_entries_warn(parameters):
    with pytest.warns(UserWarning, match="splits or normalizes 1 of"):
        BowVectorizer(**parameters).fit(TEXTS)


def test_set_params_accepts_nested_default_analyzer():
    for estimator in (BowVectorizer(), BM25Ranker()):
        estimator.set_params(analyzer__chinese="chars").fit(TEXTS)
        assert estimator.analyzer_("北京") == ["北", "京"]


def test_clone_shares_uncopyable_tokenizer():
    class LockedTokenizer:  # as jieba's is
        lock = None

        def cut(self, text):
            return text.split()

    (locked := LockedTokenizer()).lock = threading.RLock()
    for estimator in (BowVectorizer(tokenizer=locked.cut), BM25Ranker(analyzer=locked.cut)):
        assert clone(estimator).get_params() == estimator.get_params()


def test_vectorizer_decodes_files_and_bytes(tmp_path):
    (path := tmp_path / "a.txt").write_bytes("北京 café".encode("gb18030"))
    for settings, row in [({"input": "filename"}, path), ({}, path.read_bytes())]:
        assert list(BowVectorizer(encoding="gb18030", **settings).fit([row]).vocabulary_) == [
            "café",
            "北京",
        ]


def test_transform_follows_sparse_interface():
    with sklearn.config_context(sparse_interface="sparray"):
        assert isinstance(BowVectorizer().fit_transform(TEXTS), sparse.csr_array)


@pytest.mark.parametrize(
    ("vectorizer", "message"),
    [
        (BowVectorizer(min_df=8, max_df=9), "lower min_df"),
        (BowVectorizer(max_df=1.5), "max_df"),
        (BowVectorizer(ngram_range=(0, 1)), "ngram_range"),
        (BowVectorizer(ngram_range=(30, 30)), "too short"),
        (BowVectorizer(analyzer="words"), "analyzer"),
        (TfidfVectorizer(norm="l3"), "norm"),
        (BM25Vectorizer(k1=-1), "k1"),
        (BM25Vectorizer(b=5), "b must be"),
    ],
    ids=str,
)
def test_vectorizer_rejects_invalid_parameters(vectorizer, message):
    with pytest.raises(ValueError, match=message):
        vectorizer.fit(TEXTS)


@pytest.mark.parametrize("convert", [sparse.csr_matrix, sparse.csc_array, lambda X: X.toarray()])
def test_inverse_transform_returns_nonzero_terms_of_each_row(convert):
    vectorizer = TfidfVectorizer(ngram_range=(1, 2)).fit(["dogs bark", "猫 睡觉", "cats"])
    matrix = vectorizer.transform(["", "dogs bark dogs", "unseen", "睡觉 cats", ""])
    rows = vectorizer.inverse_transform(convert(matrix))
    expected = [[], ["bark", "dogs", "dogs bark"], [], ["cats", "睡觉"], []]
    assert [row.tolist() for row in rows] == expected


def test_inverse_transform_skips_stored_zeros_and_checks_columns():
    vectorizer = BowVectorizer(vocabulary=["dogs", "cats"])
    matrix = sparse.csr_array(([0, -2], [0, 1], [0, 2]), shape=(1, 2))
    assert [row.tolist() for row in vectorizer.inverse_transform(matrix)] == [["cats"]]
    assert vectorizer.inverse_transform(vectorizer.transform([])) == []
    with pytest.raises(ValueError, match="X has 3 columns, but there are 2 terms"):
        vectorizer.inverse_transform(np.ones((1, 3)))
