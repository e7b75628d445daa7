"""Checks for rankers that are written outside sktext."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.testing import assert_allclose, assert_equal
from sklearn.base import clone

from .rankers.base import BaseRanker

_DOCUMENTS = [
    "the cat sat",
    "a dog and a cat",
    "",
    "dogs bark",
    "北京的猫",
    "the cat sat",
    "tax law",
]
_QUERIES = ["cat", "the dog sat", "北京", "zebra", ""]


def check_ranker(
    ranker: BaseRanker, documents: Any = _DOCUMENTS, queries: Sequence = _QUERIES
) -> None:
    """Assert that `search`, `similarity`, `transform` and `explain` of a ranker agree.

    Parameters
    ----------
    ranker : BaseRanker
        A clone of it is fitted.
    documents, queries : sequence
        Inputs that the ranker accepts. The defaults are short English and Chinese texts.

    Raises
    ------
    AssertionError
        With the name of the method that disagrees.
    """
    ranker, n_documents = clone(ranker).fit(documents), len(documents)
    assert_equal(ranker.n_documents_, n_documents, "build_index must return the document count")
    scores, assert_close = (
        ranker.similarity(queries),
        partial(assert_allclose, rtol=1e-5, atol=1e-6),
    )
    assert_equal(scores.shape, (len(queries), n_documents), "the shape of score_documents")
    assert_equal(ranker.transform(queries).shape, scores.shape, "the shape of transform")
    for i, row in enumerate(scores):
        assert_close(ranker.similarity(queries[i : i + 1])[0], row, err_msg="batching")
    for k in (1, 3, n_documents + 1):
        hits = ranker.search(queries, k)
        rescored = ranker.score_candidates(ranker.encode_queries(queries), hits.matches)
        assert_close(rescored, hits.scores, err_msg="score_candidates")
        for query, ranking, row in zip(queries, hits, scores, strict=True):
            expected = np.sort(row[row != ranker.no_match_score])[::-1][:k]
            found = ranking.scores[ranking.scores != ranker.no_match_score]
            assert_close(found, expected, err_msg="search_top_k")
            assert_close(ranking.scores, row[ranking.indices], err_msg="indices")
            order = np.lexsort((ranking.indices, -ranking.scores))
            assert_equal(order, np.arange(len(order)), "search_top_k must break ties by index")
            if hasattr(ranker, "explain"):
                explained = [ranker.explain(query, index).score for index in ranking.indices]
                assert_close(explained, ranking.scores, err_msg="explain")
    if isinstance(queries, list) and all(isinstance(query, str) for query in queries):
        assert_close(ranker.similarity(np.array(queries)[:, None]), scores, err_msg="containers")
    filtered = ranker.search(queries, n_documents, within=np.arange(n_documents) % 2 == 1)
    assert_equal(filtered.indices % 2, 1, "search_top_k must apply the mask")
