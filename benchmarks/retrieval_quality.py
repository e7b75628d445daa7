"""Print the retrieval scores of docs/quality.md that need no pretrained model."""

import re
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

import numpy as np
from opencc import OpenCC
from sklearn.decomposition import TruncatedSVD
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

from sktext import Analyzer, BM25Ranker, Corpus, CosineRanker, FusionRanker, TfidfVectorizer
from sktext.evaluation import Retrieval, compare, load_beir

from .datasets import get_data_directory
from .report import print_table

# bm25s 0.3.18: Lucene's formula, k1=1.5, b=0.75; its stop list and Snowball, or jieba.
BM25S_NDCG = {"cranfield": 0.3729, "scifact": 0.6863, "nfcorpus": 0.3230, "cmrc2018": 0.9654}
CHINESE_SET = "cmrc2018"
PACKAGES = ("numpy", "scipy", "sklearn", "matplotlib")
DEFINITION = re.compile(r"def (\w+)\(.*")
NAME_PART = re.compile("[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")


def make_recommended_search(corpus: Corpus) -> GridSearchCV:
    """Return the grid search that docs/guides/hybrid.md recommends."""
    lsa = make_pipeline(TfidfVectorizer(sublinear_tf=True), TruncatedSVD(200, random_state=0))
    rankers = [
        ("bm25", BM25Ranker()),
        ("lsa", CosineRanker(FrozenEstimator(lsa.fit(corpus)))),
    ]
    parameter_grid = {
        "ranker__bm25__feedback_docs": [0, 5],
        "ranker__bm25__feedback_terms": [30],
        "ranker__weights": [(1, 0), (3, 1), (1, 1), (1, 3)],
    }
    retrieval = Retrieval(FusionRanker(rankers, method="score"), corpus)
    return GridSearchCV(retrieval, parameter_grid, cv=KFold(2, shuffle=True, random_state=0))


def compute_scores(name: str) -> dict[str, float]:
    """Return the nDCG@10 of each method on the set `name`."""
    data = load_beir(get_data_directory() / name)
    options = {} if name == CHINESE_SET else {"stop_words": "english", "stemmer": "english"}
    corpus = Corpus(data.texts, ids=data.ids, analyzer=Analyzer(**options))
    without_subwords = BM25Ranker(analyzer=Analyzer(subwords=False, **options))
    methods = {
        "BM25": Retrieval(BM25Ranker(), corpus),
        "Default analyzer": Retrieval(BM25Ranker(), data.texts, ids=data.ids),
        "`subwords=False`": Retrieval(without_subwords, corpus),
        "`feedback_docs=10`": Retrieval(BM25Ranker(feedback_docs=10), corpus),
        "Tuned feedback and LSA": make_recommended_search(corpus),
    }
    result = compare(methods, data.queries, data.relevance)
    print(f"{name}: tuned against BM25, p = {result.p_value[-1]:.2g}", flush=True)
    if name == CHINESE_SET:
        queries = list(map(OpenCC("s2tw").convert, data.queries))
        score = methods["BM25"].fit().score(queries, data.relevance)
        print(f"{name}: BM25 with queries in traditional characters, {100 * score:.1f}")
    return {"bm25s 0.3.18": BM25S_NDCG[name], **dict(zip(methods, result.mean, strict=True))}


def generate_rows() -> Iterator[list[str]]:
    columns = [compute_scores(name) for name in BM25S_NDCG]
    yield ["Method", *BM25S_NDCG]
    for method in columns[0]:
        yield [method, *(f"{100 * scores[method]:.1f}" for scores in columns)]


def read_definitions() -> dict[str, str]:
    """Return a ``def`` line for each distinct sequence of two or more words in a function name."""
    definitions: dict[str, str] = {}
    for package in PACKAGES:
        for path in sorted(Path(str(files(package))).rglob("*.py")):
            if "tests" not in path.parts:
                for match in DEFINITION.finditer(path.read_text("utf-8")):
                    if len(words := NAME_PART.findall(match[1])) > 1:
                        definitions.setdefault(" ".join(words).lower(), match[0])
    return definitions


def print_function_name_recall() -> None:
    """Search ``def`` lines for the words of their function names."""
    definitions = read_definitions()
    for subwords in (True, False):
        ranker = BM25Ranker(analyzer=Analyzer(subwords=subwords)).fit(list(definitions.values()))
        rankings = ranker.search(list(definitions), k=10)
        recall = np.mean([i in ranking.indices for i, ranking in enumerate(rankings)])
        print(f"Recall@10 of {len(definitions):,} function names, {subwords=}: {100 * recall:.1f}")


if __name__ == "__main__":
    print_table(generate_rows())
    print_function_name_recall()
