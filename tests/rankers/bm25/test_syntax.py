from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sktext import Analyzer, BM25Ranker, Corpus, load, save
from sktext.index import bm25
from sktext.rankers.bm25.syntax import MAX_FUZZY_TERMS, MAX_PATTERNS

TEXTS = [
    "The pipeline is not fitted",
    "A fitted pipeline is not slow",
    "torch pipeline, not fitted yet",
    "logistic regression",
    "linear regressor",
    "to be or not to be",
    "state of the art",
    "state in an art school",
    "北京大学图书馆很大",
    "大学在北京",
]


def fit_ranker(texts=TEXTS, positions=True, **parameters):
    return BM25Ranker(positions=positions, query_syntax="simple", **parameters).fit(texts)


def search_indices(ranker, query):
    return sorted(ranker.search(query, 100).indices.tolist())


@pytest.mark.parametrize("analyzer", [None, Analyzer(stop_words="english", stemmer="english")])
@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ('"not fitted"', [0, 2]),
        ("“not fitted” -torch", [0]),
        ('pipeline -"not fitted"', [1]),
        ('"not fitted" +pipeline -torch regres* logistc~', [0]),
        ("+torch regression", [2]),
        ("+unknown pipeline", []),
        ("-torch", []),
        ("regres*", [3, 4]),
        ("regressi*", [3]),
        ("(regressi*), torch", [2, 3]),
        ("+state-of-the-ar*", [6]),
        ("+!* torch", [2]),
        ("pipeline -torch-pipe*", [0, 1]),
        ("pipeline -not-slo*", [0, 2]),
        ("北京 -大学图*", [9]),
        ("+regres* -line*", [3]),
        ("+unknown* pipeline", []),
        ("logistc~", [3]),
        ("lgoistic~1", [3]),
        ("logistc~0", []),
        ('"to be or not to be"', [5]),
        ('"state of the art"', [6]),
        ('"state art"', []),
        ('"北京大学"', [8]),
        ("我想找「大学图书」", [8]),
        ('"大学北京"', []),
        ('"torch', [2]),
        ("--torch", [2]),
        ("torch-pipeline -slow", [0, 2]),
        ('"" + - * ~ torch', [2]),
    ],
)
def test_search_applies_operators(analyzer, query, expected):
    assert search_indices(fit_ranker(analyzer=analyzer), query) == expected


def test_positions_change_no_score():
    analyzer, queries = Analyzer(stop_words="english", stemmer="english"), TEXTS
    expected = BM25Ranker(analyzer=analyzer, feedback_docs=2).fit(TEXTS).similarity(queries)
    for texts in (TEXTS, Corpus(TEXTS)):
        ranker = fit_ranker(texts, analyzer=analyzer, feedback_docs=2)
        np.testing.assert_array_equal(ranker.similarity(queries), expected)


def test_default_syntax_is_plain():
    ranker = BM25Ranker(positions=True).fit(TEXTS)
    assert list(ranker.search('-torch "fitted not"')) == list(ranker.search("torch fitted not"))


def test_phrase_without_positions_requires_all_words():
    assert search_indices(fit_ranker(positions=False), '"not fitted"') == [0, 1, 2]


def test_phrase_stays_within_one_field():
    table = {"title": ["red", "x", "red car"], "body": ["car", "red car", "y"]}
    assert search_indices(fit_ranker(table, fields=["title", "body"]), '"red car"') == [1, 2]


def test_scoring_methods_apply_constraints():
    ranker, query = fit_ranker(analyzer=Analyzer(stop_words="english")), '"is not" pipe* -slow'
    ranking, scores = ranker.search(query), ranker.similarity(query)[0]
    assert ranking.indices.tolist() == scores.nonzero()[0].tolist() == [0]
    assert [ranker.explain(query, i).score for i in range(len(TEXTS))] == scores.tolist()
    assert sorted(ranker.explain(query, 0).term) == ["not", "pipeline"]
    np.testing.assert_array_equal(ranker.score_pairs([query] * len(TEXTS), TEXTS), scores)


def test_fuzzy_match_ranks_below_exact_match():
    ranker = fit_ranker(["colour"] + ["color"] * 9)
    assert ranker.search("color~").indices.tolist() == [*range(1, 10), 0]


def test_fuzzy_word_keeps_most_frequent_live_terms():
    words = ["pre" + first + second for first in "abcdefgh" for second in "abcdefgh"]
    ranker = fit_ranker([*words, words[-1]]).remove([0])
    expected = [*range(MAX_FUZZY_TERMS - 1), len(words) - 2, len(words) - 1]
    assert search_indices(ranker, "pre~2") == expected


def test_patterns_beyond_limit_are_words_or_errors():
    ranker, patterns = fit_ranker(), "x* " * MAX_PATTERNS
    assert search_indices(ranker, patterns + "torch*") == [2]
    with pytest.raises(ValueError, match="'-tor\\*' cannot be applied"):
        ranker.search(patterns + "-tor*")


@pytest.mark.parametrize("positions", [False, True])
def test_prefix_covers_all_terms(positions):
    words = ["pre" + "".join(letters) for letters in product("abcdefghijk", repeat=4)]
    texts = [f"cat {word}" for word in words] + ["cat dog", "cat", "dog preaaaa"]
    ranker = fit_ranker(texts, positions).remove([1])
    del texts[1]
    oracles = {
        "cat -pre*": lambda text: "pre" not in text,
        "cat dog -cat-preaa* -cat-preab*": lambda text: (
            not text.startswith(("cat preaa", "cat preab"))
        ),
        "dog": lambda text: "dog" in text,
        "pre*": lambda text: "pre" in text,
        'dog +prea* -preab* -"cat preaaaa"': lambda text: (
            "prea" in text and "preab" not in text and text != "cat preaaaa"
        ),
        "+prea* +preb*": lambda text: False,
    }
    hits = ranker.search(list(oracles), len(texts))
    for (query, is_match), ranking in zip(oracles.items(), hits, strict=True):
        assert sorted(ranking.indices) == [i for i, text in enumerate(texts) if is_match(text)]
        assert list(ranker.search(query, 3)) == list(ranking[:3])
        expected = ranker.similarity(query)[0, [0, -1]]
        np.testing.assert_array_equal(
            ranker.score_pairs([query] * 2, texts[:: len(texts) - 1]), expected
        )
    with pytest.raises(ValueError, match="longer prefix"):
        ranker.search("cat -cat-pre*")


def test_excluded_chinese_prefix_is_one_phrase():
    texts = [f"猫 北京 大{chr(0x4E00 + i)}" for i in range(4000)] + ["猫 北京"]
    assert search_indices(fit_ranker(texts), "猫 -北京大*") == [4000]


def test_pattern_expands_only_last_word():
    assert search_indices(fit_ranker(), "logistc,linear,torhc~") == [2, 4]


@pytest.mark.parametrize("stemmer", [None, "english"])
@pytest.mark.parametrize("query", ["automob*", "atuomobile~"])
def test_pattern_matches_synonyms(stemmer, query):
    analyzer = Analyzer(stemmer=stemmer, synonyms={"automobile": "car"})
    ranker = fit_ranker(["an automobile", "a car", "a bus"], analyzer=analyzer)
    assert search_indices(ranker, query) == [0, 1]


@pytest.mark.parametrize(
    ("texts", "parameters", "message"),
    [
        (Corpus(TEXTS, analyzer=Analyzer(stop_words="english")), {}, "without stop_words"),
        (TEXTS, {"analyzer": Analyzer(chinese="search")}, "reading order"),
        (np.eye(3), {}, "positions cannot apply"),
    ],
)
def test_fit_rejects_input_without_positions(texts, parameters, message):
    with pytest.raises(ValueError, match=message):
        fit_ranker(texts, **parameters)


@settings(max_examples=200)
@given(st.text('+-"“”「*~12 \tnot北京\0', max_size=20))
def test_search_accepts_any_query(query):
    ranker = fit_ranker()
    ranking = ranker.search(query)
    np.testing.assert_array_equal(ranking.scores, ranker.similarity(query)[0, ranking.indices])


@pytest.mark.parametrize("idf", ["smooth", "robertson"])
@pytest.mark.parametrize("positions", [False, True])
def test_exhaustive_search_equals_pruned_search(monkeypatch, idf, positions):
    analyzer = Analyzer(stop_words="english")
    ranker = fit_ranker([*TEXTS, *["pipeline"] * 9], positions, analyzer=analyzer, idf=idf).remove(
        [2]
    )
    queries = [
        '"to be"',
        '"is not" pipe* -slow',
        "+regres* -line*",
        "北京 -大学图*",
        'art -"the art"',
    ]
    queries += ["pipeline", "+unknown art", "", "-art", "+state +art -sch*"]
    expected = list(map(list, ranker.search(queries, 4)))
    monkeypatch.setattr(bm25, "find_exhaustive_queries", lambda *_: np.ones(len(queries), bool))
    assert list(map(list, ranker.search(queries, 4))) == expected


@pytest.mark.parametrize(("seed", "n_documents"), [(0, 60), (1, 300), (2, 3000), (3, 40_000)])
def test_constraints_and_filters_equal_brute_force_after_updates(seed, n_documents, tmp_path):
    rng, words = np.random.default_rng(seed), [a + b for a in "abcde" for b in "fghijklmnopqrstu"]
    probabilities = 1 / np.arange(1, len(words) + 1) ** 1.5
    probabilities /= probabilities.sum()

    def sample_texts(n_texts, max_length):
        tokens = rng.choice(words, (n_texts, max_length), p=probabilities).tolist()
        return [" ".join(row[: rng.integers(1, max_length + 1)]) for row in tokens]

    documents = dict(enumerate(sample_texts(n_documents, 12)))
    ranker = BM25Ranker(positions=True, query_syntax="simple")
    ranker.fit(
        documents.values(), ids=list(documents), metadata={"group": np.arange(n_documents) % 50}
    )
    for step in range(3):
        ids = rng.choice(n_documents + 20, n_documents // 4, replace=False)
        texts = sample_texts(len(ids), 30)
        ranker.upsert(texts, ids=ids, metadata={"group": ids % 50})
        for id_, text in zip(ids.tolist(), texts, strict=True):
            documents.pop(id_, None)
            documents[id_] = text
        removed = rng.choice(list(documents), 5, replace=False).tolist()
        ranker.remove(removed)
        documents = {id_: text for id_, text in documents.items() if id_ not in removed}
        save(ranker, tmp_path / "index")
        ranker = load(tmp_path / "index", mmap=step % 2 == 0)
        fresh, groups = BM25Ranker().fit(documents.values()), np.array(list(documents)) % 50
        padded = np.array([f" {text} " for text in documents.values()])
        for phrase, excluded, plain in zip(*(sample_texts(8, n) for n in (3, 4, 4)), strict=True):
            scores = fresh.similarity(f"{phrase} {plain}")[0]
            is_match = np.strings.find(padded, f" {phrase} ") >= 0
            is_match &= np.strings.find(padded, f" {excluded} ") < 0
            for limit in (1, 20, 50):
                (matches,) = (is_match & (groups < limit)).nonzero()
                expected = matches[np.argsort(-scores[matches], kind="stable")[:10]]
                query, where = f'"{phrase}" {plain} -"{excluded}"', {"group": list(range(limit))}
                ranking = ranker.search(query, where=where)
                np.testing.assert_array_equal(ranking.indices, expected)
                np.testing.assert_array_equal(ranking.scores, scores[expected])
