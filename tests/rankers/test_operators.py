"""The operators of a BM25 member hold for every hit of an ensemble."""

import random

import numpy as np
import pytest

from sktext import BM25Ranker, CosineRanker, FusionRanker, Reranker, TfidfVectorizer

WORDS = ["cat", "cats", "dog", "emu", "fox", "gnu", "猫"]
SYNTAX = BM25Ranker(positions=True, query_syntax="simple")
CHARACTERS = CosineRanker(TfidfVectorizer(analyzer="char_wb"))
MEMBERS = [("bm25", SYNTAX), ("chars", CHARACTERS)]
ENSEMBLES = {
    "rrf": FusionRanker(MEMBERS, depth=5),
    "bound": FusionRanker(MEMBERS, method="score", depth=5),
    "minmax": FusionRanker(MEMBERS, method="score", scaling="minmax", depth=5),
    "nested": FusionRanker([("inner", Reranker(SYNTAX, CHARACTERS)), ("chars", CHARACTERS)]),
    "second stage": Reranker(CHARACTERS, SYNTAX, depth=5),
}
QUERIES = {
    "cat dog": lambda text: True,
    "cat -dog": lambda text: " dog " not in text,
    "fox +emu": lambda text: " emu " in text,
    "gnu": lambda text: True,
    "emu": lambda text: True,
    'emu "cat dog"': lambda text: " cat dog " in text,
    'dog -"fox gnu" +猫': lambda text: " fox gnu " not in text and " 猫 " in text,
    "dog -cat*": lambda text: " cat" not in text,
    "dog +cat* -emu -absent": lambda text: " cat" in text and " emu " not in text,
    "dog +absent": lambda text: False,
}


@pytest.mark.parametrize("name", ENSEMBLES)
@pytest.mark.parametrize("seed", range(2))
def test_ensemble_returns_only_documents_that_satisfy_operators(name, seed):
    rng = random.Random(seed)
    texts = [f" {' '.join(rng.choices(WORDS, k=rng.randrange(1, 6)))} " for _ in range(50)]
    ensemble = ENSEMBLES[name].fit(texts[:40]).partial_fit(texts[40:]).remove([3])
    del texts[3]
    allowed = np.array([[test(text) for text in texts] for test in QUERIES.values()])
    queries, within = list(QUERIES), ensemble.ids_[:30]
    for query, ranking, mask in zip(queries, ensemble.search(queries, 50), allowed, strict=True):
        assert mask[ranking.indices].all()
        assert list(ranking) == list(ensemble.search(query, 50))
        assert len(ranking) == mask.sum()  # the padding of words matches every document
        assert len(ensemble.search(query, 50, within=within)) == mask[:30].sum()
        assert mask[ensemble.search(query, None, min_score=0).indices].all()
        for index in np.flatnonzero(~mask)[:2]:
            assert ensemble.explain(query, index).score == 0
            assert ensemble.score_pairs(query, texts[index]) == 0
    assert (ensemble.similarity(queries)[~allowed] == ensemble.no_match_score).all()


def test_other_members_do_not_read_excluded_words():
    fusion = FusionRanker(MEMBERS, method="score").fit(["cat", "cat dot", "dog"])
    assert list(fusion.search("cat -dog")) == list(fusion.search("cat", within=[0, 1]))
    assert not len(fusion.search("-dog"))


def test_operators_span_the_columns_of_members():
    table = {"title": ["cat", "dog", "cat", "emu"], "body": ["dog", "cat", "fox", "dog"]}
    fusion = FusionRanker([(name, SYNTAX, name) for name in table]).fit(table)
    assert sorted(fusion.search("+cat").indices) == [0, 1, 2]
    assert fusion.search("cat -dog").indices.tolist() == [2]
    assert (fusion.score_pairs(["cat -dog"] * 4, table) > 0).tolist() == [0, 0, 1, 0]
