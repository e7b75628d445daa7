import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sktext import Analyzer, BM25Ranker

ANALYZER = Analyzer(stop_words="english", stemmer="english", synonyms={"番茄": "西红柿"})
TEXTS = ["regression regressor", "logistic", "the cat", "a cat", "cat and dog", "zebra"]


@pytest.fixture(scope="module")
def ranker():
    return BM25Ranker(analyzer=ANALYZER, positions=True, query_syntax="simple").fit(TEXTS)


@pytest.mark.parametrize(
    ("query", "text", "expected"),
    [
        ("the running dog", "ﬁne Ｄｏｇｓ run the race", ["Ｄｏｇｓ", "run"]),
        ("番茄", "买西红柿和番茄", ["西红柿", "番茄"]),
        ("invoice", "call parseInvoiceDate now", ["Invoice"]),
        ("+csv", "pd.read_csv(path)", ["csv"]),
        ("wifi", "Free Wi-Fi here", ["Wi-Fi"]),
        ("电脑", "这台筆記本電腦没有电话", ["電腦"]),
        ('"state of the art"', "Art is the State of the  art", ["State of the  art"]),
        ('"京大学"', "北京大学在北京", ["京大学"]),
        ("regres* logistc~ -cat", "Logistic regressions of a cat", ["Logistic", "regressions"]),
        ("cat", "", []),
        ("", "cat", []),
    ],
)
def test_spans_index_original_text(ranker, query, text, expected):
    assert [text[start:end] for start, end in ranker.highlight(query, text).spans] == expected


@pytest.mark.parametrize(
    ("query", "text", "expected"),
    [
        ("id", "valid_id", [(6, 8)]),
        ("id", "VALID_ID validId", [(6, 8), (14, 16)]),
        ("ser", "HTTPSerUser", [(4, 7)]),
        ("1", "a1b11", [(1, 2)]),
    ],
)
def test_subword_does_not_match_within_another_part(ranker, query, text, expected):
    assert ranker.highlight(query, text).spans == expected


def test_plain_syntax_ignores_operators():
    assert BM25Ranker().fit(TEXTS).highlight('-cat "a b"', "b cat").spans == [(0, 1), (2, 5)]


def test_get_snippet_prefers_distinct_and_rare_terms(ranker):
    filler = " lorem ipsum" * 20
    highlight = ranker.highlight(
        "cat zebra", f"cat cat cat{filler} zebra{filler} zebra cat{filler}"
    )
    assert highlight.get_snippet(35) == "lorem ipsum zebra cat lorem ipsum"
    assert highlight.to_html(12) == "…<mark>zebra</mark> <mark>cat</mark>…"
    assert ranker.highlight("cat", "no match in here").get_snippet(10) == "no match"


def test_to_html_escapes_text(ranker):
    expected = "&lt;<mark>script</mark>&gt;&quot;a&quot; &amp; b"
    assert ranker.highlight("script", '<script>"a" & b').to_html() == expected


@pytest.mark.parametrize(("query", "text"), [(["cat"], "cat"), ("cat", 3)])
def test_highlight_rejects_non_strings(ranker, query, text):
    with pytest.raises(ValueError, match="one string"):
        ranker.highlight(query, text)


@settings(max_examples=100)
@given(*[st.text('aAb1 -_<&"*ﬁ\u0301北京大学', max_size=30)] * 2, st.integers(1, 20))
def test_highlight_invariants(ranker, query, text, max_length):
    highlight = ranker.highlight(query, text)
    bounds = [offset for span in highlight.spans for offset in span]
    assert bounds == sorted(set(bounds))
    assert set(bounds) <= set(range(len(text) + 1))
    assert html.unescape(re.sub("</?mark>", "", highlight.to_html())) == text
    assert len(snippet := highlight.get_snippet(max_length)) <= max_length
    assert snippet in text
