import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sktext import Analyzer, BM25Ranker, BowVectorizer, Corpus
from tests.rankers.samples import zipf_rows

QUERIES = zipf_rows(25, 1, high=10, n_terms=3000) + zipf_rows(3, 2, low=80, high=90)


@pytest.fixture(scope="module")
def corpus():
    """Several windows of documents, with duplicates."""
    return Corpus(zipf_rows(20_000, 0, n_terms=3000) * 2)


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"analyzer": None},
        {"k1": 0},
        {"k1": 500},
        {"b": 0},
        {"variant": "bm25+"},
        {"variant": "bm25l", "k3": 1},
        {"idf": "robertson"},
        {"idf": "floor"},
    ],
    ids=str,
)
@pytest.mark.parametrize(
    ("k", "fraction"), [(1, None), (10, None), (700, None), (10, 0.3), (50, 0.0005)]
)
def test_pruned_search_equals_brute_force(corpus, parameters, k, fraction):
    ranker = BM25Ranker(**{"analyzer": Analyzer(subwords=False)} | parameters).fit(corpus)
    mask = None if fraction is None else np.random.default_rng(0).random(len(corpus)) < fraction
    counter = BowVectorizer(binary=True, analyzer=Analyzer(subwords=ranker.analyzer is None))
    matches = (counter.fit(corpus).transform(QUERIES) @ counter.transform(corpus).T).toarray() > 0
    hits = ranker.search(QUERIES, k, within=mask)
    for ranking, scores, matched in zip(hits, ranker.similarity(QUERIES), matches, strict=True):
        candidates = np.flatnonzero(matched if mask is None else matched & mask)
        expected = candidates[np.argsort(-scores[candidates], kind="stable")[:k]]
        np.testing.assert_array_equal(ranking.indices, expected)
        np.testing.assert_array_equal(ranking.scores, scores[expected])


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"analyzer": Analyzer(stemmer="english", stop_words=["w2", "dogs"])},
        {"k3": 1, "variant": "bm25+", "b": 1},
        {"idf": "robertson", "k1": 0},
        {"feedback_docs": 3},
    ],
    ids=" ".join,
)
@pytest.mark.parametrize("is_updated", [False, True])
def test_single_query_equals_batch_row(parameters, is_updated):
    ranker = BM25Ranker(**parameters).fit([*zipf_rows(500, 0), "dog running", "狗在跑"])
    if is_updated:
        ranker.partial_fit(["dogs run w1", "w0 狗"]).remove([3, 7])
    queries = [*map(" ".join, QUERIES), "Dogs RUN", "狗 dog", "new new w1", ""]
    for within in (None, range(250, 502)):
        expected = [list(ranking) for ranking in ranker.search(queries, within=within)]
        assert [list(ranker.search(query, within=within)) for query in queries] == expected
    scores = ranker.similarity(queries)
    np.testing.assert_array_equal(np.vstack([ranker.similarity(q) for q in queries]), scores)
    for index in (0, 7, 501):
        assert [ranker.explain(q, index).score for q in queries] == scores[:, index].tolist()
    for texts in ([f"{query} new w0" for query in queries], [""] * len(queries)):
        singles = np.concatenate(list(map(ranker.score_pairs, queries, texts, strict=True)))
        np.testing.assert_array_equal(singles, ranker.score_pairs(queries, texts))


def test_fit_transform_tokenizes_once():
    seen, texts = [], ["a b", "b c", "c a a"]
    ranker = BM25Ranker(analyzer=lambda text: seen.append(text) or text.split())
    graph = ranker.fit_transform(iter(texts), ids=["x", "y", "z"])
    assert (seen, ranker.ids_.tolist()) == (texts, ["x", "y", "z"])
    np.testing.assert_array_equal(graph.toarray(), ranker.transform(texts).toarray())


def test_fit_transform_keeps_ids_of_unindexed_field():
    table = {"title": Corpus(["a", "b"], ids=["x", "y"]), "body": ["c d", "d e"]}
    ranker = BM25Ranker(fields={"title": 0, "body": 1})
    ranker.fit_transform(table)
    assert ranker.ids_.tolist() == ["x", "y"]


def test_subclass_overrides_receive_texts():
    class Prefixes(Analyzer):
        def __call__(self, text):
            return [word[:3] for word in super().__call__(text)]

    class Cleaning(BM25Ranker):
        def fit(self, X, y=None, *, ids=None):
            return super().fit([text.replace("<b>", "") for text in X], ids=ids)

    ranker = Cleaning(analyzer=Prefixes())
    assert ranker.fit_transform(["<b>running dogs", "cats"]).shape == (2, 2)
    assert list(ranker.search("running")) == list(ranker.search(["running", "x"])[0])


def test_search_is_thread_safe(corpus):
    expected = [list(r) for r in BM25Ranker().fit(corpus).search(QUERIES)]
    ranker = BM25Ranker(n_jobs=2).fit(corpus[:])
    with ThreadPoolExecutor(4) as executor:
        results = list(executor.map(lambda query: list(ranker.search([query])[0]), QUERIES * 4))
    assert results == expected * 4
    assert [list(r) for r in ranker.search(QUERIES * 40)] == expected * 40


@pytest.mark.parametrize("texts", [["cat"], ["cat", "dog"], ["cat", "cat"], ["cat dog", "cat x y"]])
def test_search_scores_are_positive_in_small_corpus(texts):
    ranking = BM25Ranker().fit(texts).search("cat", k=99)
    assert ranking.indices.tolist() == [i for i, text in enumerate(texts) if "cat" in text]
    assert (ranking.scores > 0).all()


def test_search_without_match_returns_no_hits():
    hits = BM25Ranker().fit(["cat"]).search(["", "dog", None, "cat"])
    assert [len(ranking) for ranking in hits] == [0, 0, 0, 1]


@pytest.mark.parametrize("feedback_docs", [0, 3])
def test_scoring_methods_agree(feedback_docs):
    documents = zipf_rows(len(QUERIES), 3, low=5)
    ranker = BM25Ranker(feedback_docs=feedback_docs, analyzer=Analyzer(subwords=False))
    ranker.fit(documents)
    scores = ranker.similarity(QUERIES)
    np.testing.assert_array_equal(ranker.score_pairs(QUERIES, documents), scores.diagonal())
    for row, query in enumerate(QUERIES):
        explanation = ranker.explain(query, row)
        assert explanation.score == scores[row, row]
        assert explanation.total == pytest.approx(scores[row, row])
        assert explanation.tf.tolist() == [documents[row].count(t) for t in explanation.term]


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.booleans(), st.integers(0, 40)), min_size=1, max_size=10),
    st.sampled_from([{}, {"feedback_docs": 3, "feedback_terms": 3}, {"fields": ["a", "b"]}]),
    st.randoms(use_true_random=False),
)
def test_random_updates_equal_fresh_fit(steps, parameters, rng):
    def make_table(rows):
        return (
            {"a": [r[:2] for r in rows], "b": [r[2:] for r in rows]}
            if "fields" in parameters
            else rows
        )

    unused_rows = enumerate(zipf_rows(450, 0, low=1, n_terms=60))
    live_documents = dict(next(unused_rows) for _ in range(30))
    ranker = BM25Ranker(**parameters).fit(make_table(list(live_documents.values())))
    for is_addition, size in steps:
        if is_addition:
            batch = dict(next(unused_rows) for _ in range(size))
            live_documents |= batch
            ranker.partial_fit(make_table(list(batch.values())))
        else:
            removed_ids = rng.sample(list(live_documents), min(size, len(live_documents)))
            ranker.remove(removed_ids)
            live_documents = {
                id_: row for id_, row in live_documents.items() if id_ not in removed_ids
            }
        assert ranker.ids_.tolist() == list(live_documents)
        if not live_documents:
            assert not len(ranker.search(QUERIES).indices)
            continue
        fresh = BM25Ranker(**parameters).fit(
            make_table(list(live_documents.values())), ids=list(live_documents)
        )
        np.testing.assert_allclose(ranker.similarity(QUERIES), fresh.similarity(QUERIES), 1e-12)
        for within in (None, list(live_documents)[::2]):
            actual, expected = (each.search(QUERIES, 5, within=within) for each in (ranker, fresh))
            assert actual.ids.tolist() == expected.ids.tolist()
            assert actual.indices.tolist() == expected.indices.tolist()
        assert ranker.explain("w0 w1", 0).score == pytest.approx(fresh.explain("w0 w1", 0).score)


def test_partial_fit_reuses_large_segment(corpus):
    ranker = BM25Ranker().fit(corpus)
    large = ranker._index.segments.segments[0]
    for row in zipf_rows(200, 4):
        ranker.partial_fit([row])
    assert ranker._index.segments.segments[0] is large
    assert len(ranker._index.segments.segments) < 12


def test_updates_validate_ids():
    ranker = BM25Ranker().fit(["cat", "dog", "eel"], ids=["a", "b", "c"])
    before = copy.copy(ranker)
    for update, message in [
        (lambda: ranker.partial_fit(["x"], ids=["a"]), "already in the index"),
        (lambda: ranker.partial_fit(["x"]), "give ids"),
        (lambda: ranker.remove(["a", "z"]), "'z', which is the id of no indexed"),
        (lambda: ranker.remove("a"), "Put a single id in a list"),
    ]:
        with pytest.raises(ValueError, match=message):
            update()
    ranker.remove(["a"]).partial_fit(["bird"], ids=["a"])
    assert ranker.search(["cat", "bird"]).ids.tolist() == ["a"]
    assert ranker.search("bird").indices.tolist() == [2]
    assert before.search("cat").ids.tolist() == ["a"]


def test_partial_fit_applies_new_parameters():
    ranker = BM25Ranker().fit(QUERIES[:20]).set_params(k1=0.1).partial_fit(QUERIES[20:])
    expected = BM25Ranker(k1=0.1).fit(QUERIES).similarity(QUERIES)
    np.testing.assert_allclose(ranker.similarity(QUERIES), expected)


@pytest.mark.parametrize("change", [{"analyzer": Analyzer(stemmer="english")}, {"fields": ["a"]}])
def test_partial_fit_rejects_new_schema(change):
    with pytest.raises(ValueError, match=f"{next(iter(change))} has changed"):
        BM25Ranker().fit(["cats"]).set_params(**change).partial_fit(["dogs"])


def test_updates_record_stems():
    ranker = BM25Ranker(analyzer=Analyzer(stemmer="english")).fit(["cats"]).partial_fit(["dogs"])
    tables = ranker.analyzer_.config.stem_tables
    assert {word for table in tables for word in table.words} == {"cats", "dogs"}
