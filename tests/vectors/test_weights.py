import gzip

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from sktext import Analyzer, Corpus
from sktext.text.statistics import TermStatistics
from sktext.text.vocabulary import Vocabulary
from sktext.vectors.weights import fit_weights
from tests.contract import TEXTS

CORPUS = Corpus(["the cat the", "the dog"])
WORDS = Vocabulary(["the", "cat", "bird"])


def test_fit_weights_tfidf_matches_sklearn():
    reference = TfidfVectorizer(analyzer=Analyzer()).fit(TEXTS)
    weights = fit_weights("tfidf", Corpus(TEXTS))
    np.testing.assert_allclose(
        weights(Vocabulary(reference.get_feature_names_out())), reference.idf_
    )
    assert weights(Vocabulary(["zebra"])) == pytest.approx(np.log(9) + 1)


def test_fit_weights_sif_selects_default_a():
    assert fit_weights("sif", CORPUS)(WORDS) == pytest.approx([0.01 / 0.61, 0.01 / 0.21, 1])
    general = fit_weights("sif", CORPUS, frequencies={"The": 1, "the": 2, "bird": 1})
    assert general(WORDS) == pytest.approx([0.001 / 0.751, 1, 0.001 / 0.251])


def test_fit_weights_normalizes_mapping_keys():
    for weights in ({"CAT": 5, "The": 2, "the": 0}, pd.Series({"Cat": 5.0, "CAT": 1, "the": 0})):
        assert fit_weights(weights, CORPUS)(WORDS).tolist() == [0, 5, 1]


@pytest.mark.parametrize(
    "data",
    [
        b"the 3\nbird 1\n",
        b"\xef\xbb\xbfthe\t3\r\n\r\n bird  1 ",
        b"the 3\rbird 1\r",
        "the 3\n\u3000 0\n\xa0 0\n, 0\nNew York 0\nbird 1".encode(),
        gzip.compress(b"the 2\nThe 1\nbird 1"),
    ],
)
def test_fit_weights_reads_frequency_file(tmp_path, data):
    (tmp_path / "counts").write_bytes(data)
    weights = fit_weights("sif", CORPUS, a=1, frequencies=tmp_path / "counts")
    assert weights(WORDS) == pytest.approx([1 / 1.75, 1, 1 / 1.25])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"word count\nthe 3", "Line 1"),
        (b"a 1\nthe,3", "Line 2"),
        (b"1\tthe\t3\n2\tbird\t1", "other columns"),
        (b"the 3 2\nbird 1 1", "'the 3'"),
        (b"the, 3\nbird, 1", "'the,'"),
        (b'"the" 3\n"bird" 1', "quotes"),
        (b"the -3", "'the': -3"),
        (b"the 0", "Every count"),
        ("北京 3".encode("gbk"), "UTF-8"),
        ("the 3".encode("utf-16-le"), "UTF-8"),
        (gzip.compress(b"the 3")[:-9], "truncated"),
        (b"", "no words"),
    ],
)
def test_fit_weights_rejects_invalid_frequency_file(tmp_path, data, message):
    (tmp_path / "counts").write_bytes(data)
    with pytest.raises(ValueError, match=message):
        fit_weights("sif", CORPUS, frequencies=tmp_path / "counts")


@pytest.mark.parametrize("weighting", ["idf", [1, 2], {"a": np.nan}, {7: 1}, {"a": "1"}])
def test_fit_weights_rejects_invalid_weighting(weighting):
    with pytest.raises(ValueError, match="weighting"):
        fit_weights(weighting, CORPUS)


def test_term_statistics_merge_equals_single_pass():
    expected = TermStatistics.from_words(Corpus(TEXTS))
    merged = TermStatistics.merge(
        [TermStatistics.from_words(Corpus(part)) for part in (TEXTS[:3], [], TEXTS[3:])]
    )
    assert list(merged.vocabulary) == list(expected.vocabulary)
    for name in ("occurrences", "documents", "n_documents", "n_tokens"):
        np.testing.assert_array_equal(getattr(merged, name), getattr(expected, name))
