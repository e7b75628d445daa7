"""Print the nDCG@10 of BM25 fused with a sentence encoder. This needs the extra ``distill``.

The fusions have their default weights, except "tuned", whose weights are chosen by nested
cross-validation with five outer folds of the queries.
"""

from typing import Any

from sklearn.model_selection import GridSearchCV

from sktext import Analyzer, BM25Ranker, CosineRanker, FusionRanker, Reranker
from sktext.evaluation import Retrieval, compare, load_beir

from .datasets import get_data_directory
from .retrieval_quality import BM25S_NDCG

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
CROSS_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"
RERANKED_SET = "nfcorpus"
RERANK_DEPTH = 20
WEIGHT_GRID = {"ranker__weights": [(2, 1), (1, 1), (1, 2)]}


def print_scores(encoder: Any, score_pairs: Any) -> None:
    for name in ("cranfield", "scifact", "nfcorpus"):
        data = load_beir(get_data_directory() / name)
        bm25 = BM25Ranker(analyzer=Analyzer(stop_words="english", stemmer="english"))
        members = [("bm25", bm25), ("dense", CosineRanker(encoder))]
        rankers = dict(members) | {m: FusionRanker(members, method=m) for m in ("rrf", "score")}
        if name == RERANKED_SET and score_pairs is not None:
            rankers["reranked"] = Reranker(rankers["score"], score_pairs, depth=RERANK_DEPTH)
        scores = {"bm25s": BM25S_NDCG[name]}
        for label, ranker in rankers.items():
            retrieval = Retrieval(ranker, data.texts, ids=data.ids).fit()
            scores[label] = retrieval.score(data.queries, data.relevance)
        search = GridSearchCV(
            Retrieval(rankers["score"], data.texts, ids=data.ids), WEIGHT_GRID, cv=2
        )
        scores["tuned"] = compare({"tuned": search}, data.queries, data.relevance).mean[0]
        print(name, *(f"{label} {score:.4f}" for label, score in scores.items()), sep="; ")


if __name__ == "__main__":
    from sentence_transformers import CrossEncoder

    print_scores(ENCODER, CrossEncoder(CROSS_ENCODER).predict)
