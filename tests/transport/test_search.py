"""Pruned search compared with the full distance matrix."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sktext import WMDSimilarity, WordVectors
from sktext.index.scores import SparseScores
from sktext.transport import search, solver

WORDS = ["not", *(f"w{i}" for i in range(149))]
VECTORS = WordVectors(WORDS, np.random.default_rng(0).normal(size=(150, 6)))
OPTIONS = [
    {},
    {"normalize": False},
    {"metric": "cosine"},
    {"metric": "rotator"},
    {"weighting": "tfidf"},
    {"weighting": "sif"},
    {"weighting": {"w1": 0, "w2": 50}},
    {"order_weight": 0.6},
    {"negation_weight": 1.5},
    {"order_weight": 0.2, "negation_weight": 0.5, "metric": "rotator", "weighting": "sif"},
    {"oov": "ignore"},
    {"vectors": None},
    {"n_jobs": 2},
]


def make_texts(seed, n_texts, max_length=60):
    rng = np.random.default_rng(seed)
    words = [*WORDS, "zork", "quux"]
    zipf = 1 / np.arange(3, len(words) + 3)
    sizes = rng.integers(0, max_length, n_texts)
    return [" ".join(rng.choice(words, size, p=zipf / zipf.sum())) for size in sizes]


def check_search(ranker, queries, k, within=None):
    scores = ranker.similarity(queries)
    if within is not None:
        scores[:, ~within] = 0
    for ranking, row in zip(ranker.search(queries, k, within=within), scores, strict=True):
        expected = np.argsort(-row, kind="stable")[: min(k, np.count_nonzero(row))]
        assert ranking.indices.tolist() == expected.tolist()
        assert ranking.scores.tolist() == row[expected].tolist()


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_search_matches_exhaustive_ranking(options):
    texts = make_texts(1, 150)
    texts += texts[:30]
    queries = [*make_texts(2, 8), *texts[:2], "", "zork"]
    ranker = WMDSimilarity(**{"vectors": VECTORS} | options).fit(texts)
    for k in (1, 7, 500):
        check_search(ranker, queries, k)
    for fraction in (0, 0.02, 0.5):
        check_search(ranker, queries, 7, np.random.default_rng(3).random(len(texts)) < fraction)


def test_search_matches_exhaustive_ranking_with_entropy():
    ranker = WMDSimilarity(VECTORS, entropy=0.3).fit(make_texts(1, 40, 12))
    check_search(ranker, make_texts(2, 4, 12), 3)


@pytest.mark.parametrize("options", [{}, *OPTIONS[1:4], OPTIONS[9]], ids=str)
@pytest.mark.parametrize(
    ("module", "limit_name"), [(search, "_MAX_CACHED_COSTS"), (solver, "_MAX_BATCHED_CELLS")]
)
def test_search_matches_exhaustive_ranking_above_size_limits(
    options, module, limit_name, monkeypatch
):
    monkeypatch.setattr(module, limit_name, 300)
    check_search(WMDSimilarity(VECTORS, **options).fit(make_texts(1, 80)), make_texts(2, 6), 3)


@pytest.mark.parametrize("options", [{}, *OPTIONS[1:3], OPTIONS[9], {"entropy": 0.3}], ids=str)
def test_threshold_search_matches_exhaustive_ranking(options):
    texts = make_texts(1, 40, 8)
    ranker, queries = WMDSimilarity(VECTORS, **options).fit(texts), [*texts[:3], ""]
    scores = ranker.remove([5]).partial_fit(texts[:4]).similarity(queries)
    for min_score in (-1, 0, 1, 2, *np.sort(scores[scores > 0])[[10, -10]]):
        for ranking, row in zip(
            ranker.search(queries, None, min_score=min_score), scores, strict=True
        ):
            n_matches = np.count_nonzero((row >= min_score) & (row > 0))
            assert ranking.indices.tolist() == np.argsort(-row, kind="stable")[:n_matches].tolist()


TIED_VECTORS = WordVectors(list("abcdef"), [[1, 0], [1, 0], [0, 1], [-1, 0], [0, -1], [1, 1]])
SHORT_TEXTS = st.lists(st.sampled_from("abcdef"), max_size=6).map(" ".join)


@given(st.lists(SHORT_TEXTS, max_size=25), SHORT_TEXTS, st.integers(1, 5), st.sampled_from([0, 1]))
def test_search_orders_ties_by_index(texts, query, k, order_weight):
    ranker = WMDSimilarity(TIED_VECTORS, order_weight=order_weight).fit([*texts, "a"])
    check_search(ranker, [query], k)
    single, in_batch = ranker.search(query, k), ranker.search(["f e d c b a", query], k)[1]
    assert list(single) == list(in_batch)


@pytest.mark.parametrize("options", [{"k": 5}, {"k": None, "min_score": 0.6}], ids=str)
def test_search_prunes_most_documents(options, monkeypatch):
    ranker = WMDSimilarity(VECTORS).fit(make_texts(1, 2000, 10))
    batch_sizes, solve = [], solver.TransportSolver.solve_batch

    def record_batch_size(self, queries, rows, *arguments):
        batch_sizes.append(len(rows))
        return solve(self, queries, rows, *arguments)

    monkeypatch.setattr(solver.TransportSolver, "solve_batch", record_batch_size)
    assert len(ranker.search("w3 w20 w21 w60 w100", **options)) > 0
    assert sum(batch_sizes) < 200


def test_score_candidates_matches_similarity():
    ranker, queries = WMDSimilarity(VECTORS).fit(make_texts(1, 20)), make_texts(2, 3)
    candidates = SparseScores(np.array([0, 2, 2, 5]), np.array([7, 3, 0, 19, 3]), np.zeros(5))
    scores = ranker.score_candidates(ranker.encode_queries(queries), candidates)
    assert scores.tolist() == ranker.similarity(queries)[[0, 0, 2, 2, 2], [7, 3, 0, 19, 3]].tolist()


def test_search_is_thread_safe():
    ranker, queries = WMDSimilarity(VECTORS).fit(make_texts(1, 300)), make_texts(2, 40)
    with ThreadPoolExecutor(4) as pool:
        rankings = list(pool.map(ranker.search, queries))
    assert list(map(list, rankings)) == list(map(list, ranker.search(queries)))
