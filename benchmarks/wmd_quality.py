"""Print the Word Mover's Distance scores of docs/quality.md.

``python -m benchmarks.wmd_quality [pairs] [short] [knn]`` selects tables. The default is all.
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid, StratifiedShuffleSplit
from sklearn.neighbors import KNeighborsClassifier, KNeighborsTransformer
from sklearn.pipeline import make_pipeline

from sktext import Analyzer, Corpus, TfidfVectorizer, WMDSimilarity, WordVectors
from sktext.evaluation import PairSimilarity

from .datasets import CHINESE_SETS, PAIR_SETS, get_inputs_directory, load_classification, load_pairs
from .report import print_table

SIF_GRID = {"weighting": ["sif"], "a": [1e-4, 3e-4, 1e-3, 3e-3, 1e-2]}
ORDER_GRID = {"order_weight": [0.03, 0.1, 0.3, 1.0]}
NEGATION_GRID = {"negation_weight": [0.1, 0.3, 1.0]}
GRIDS: dict[str, dict[str, Any]] = {
    "Default": {},
    '`oov="ignore"`': {"oov": ["ignore"]},
    "`normalize=False`": {"normalize": [False]},
    '`weighting="tfidf"`': {"weighting": ["tfidf"]},
    '`weighting="sif"`': SIF_GRID,
    '`metric="cosine"`': {"metric": ["cosine"]},
    '`metric="rotator"`': {"metric": ["rotator"]},
    "`order_weight`": ORDER_GRID,
    "`negation_weight`": NEGATION_GRID,
    "`entropy=0.2`": {"entropy": [0.2]},
    "`vectors=None`": {"vectors": [None]},
    '`chinese="chars"`': {"analyzer": [Analyzer(chinese="chars")]},
    "SIF with `a`, `metric`, `order_weight`, `negation_weight`": {
        "weighting": ["sif"],
        "a": [3e-4, 1e-3, 3e-3],
        "metric": ["euclidean", "cosine", "rotator"],
        "order_weight": [0, 0.1],
        "negation_weight": [0, 0.3],
    },
}


def load_vectors(name: str) -> WordVectors:
    return WordVectors.from_file(
        get_inputs_directory() / ("zh-300.bin" if name in CHINESE_SETS else "en-300.bin")
    )


def compute_tuned_score(vectors: WordVectors, name: str, grid: dict[str, list[Any]]) -> str:
    """Return the test Spearman of the best parameters on dev. All models are fitted on train."""
    if "analyzer" in grid and name not in CHINESE_SETS:
        return "-"
    candidates = list(ParameterGrid(grid))

    def score_split(options: dict[str, Any], split: str) -> float:
        model = PairSimilarity(WMDSimilarity(vectors).set_params(**options))
        return model.fit(load_pairs(name, "train")[0]).score(*load_pairs(name, split))

    best = (
        max(candidates, key=lambda options: score_split(options, "dev"))
        if candidates[1:]
        else candidates[0]
    )
    tuned_values = ", ".join(str(best[key]) for key in grid if len(grid[key]) > 1)
    return f"{score_split(best, 'test'):.3f}" + (f" ({tuned_values})" if tuned_values else "")


def generate_pair_rows() -> Iterator[list[str]]:
    columns = []
    for name in PAIR_SETS:
        vectors = load_vectors(name)
        columns.append([compute_tuned_score(vectors, name, grid) for grid in GRIDS.values()])
    yield ["Option", *PAIR_SETS]
    yield from map(list, zip(GRIDS, *columns, strict=True))


def generate_short_text_rows() -> Iterator[list[str]]:
    """Yield untuned 15-nearest-neighbor accuracies, with 4,000 training and 1,000 test texts."""
    weights = (0, 0.3, 1)
    yield ["Set", "Option", *map(str, weights)]
    for name, option in (
        ("waimai", "negation_weight"),
        ("mr", "negation_weight"),
        ("trec", "order_weight"),
    ):
        vectors, (texts, labels, _) = load_vectors(name), load_classification(name)
        corpus = Corpus(texts)
        split = StratifiedShuffleSplit(1, train_size=4000, test_size=1000, random_state=0)
        train, test = next(split.split(texts, labels))
        scores = []
        for weight in weights:
            ranker = WMDSimilarity(vectors, n_neighbors=15).set_params(**{option: weight})
            model = make_pipeline(ranker, KNeighborsClassifier(15, metric="precomputed"))
            scores.append(model.fit(corpus[train], labels[train]).score(corpus[test], labels[test]))
        yield [f"`{name}`", f"`{option}`", *(f"{score:.1%}" for score in scores)]


def compute_knn_error(
    transformer: Any, corpus: Corpus, labels: np.ndarray, train: Any, test: Any
) -> float:
    """Return the test error, with an odd k <= 19 selected by leave-one-out on `train`."""
    graph = transformer.fit_transform(corpus[train])
    classifiers = [
        KNeighborsClassifier(k, metric="precomputed").fit(graph, labels[train])
        for k in range(1, 20, 2)
    ]
    best = max(classifiers, key=lambda classifier: classifier.score(None, labels[train]))
    return 1 - best.score(transformer.transform(corpus[test]), labels[test])


def generate_knn_rows() -> Iterator[list[str]]:
    texts, labels, folds = load_classification("bbcsport")
    corpus = Corpus(texts, analyzer=Analyzer(stop_words="english"))
    vectors = load_vectors("bbcsport")

    def make_l1_transformer(use_idf: bool) -> Any:
        neighbors = KNeighborsTransformer(n_neighbors=19, metric="manhattan")
        return make_pipeline(TfidfVectorizer(norm="l1", use_idf=use_idf), neighbors)

    methods = {
        "WMD": WMDSimilarity(vectors, n_neighbors=19),
        'WMD, `weighting="tfidf"`': WMDSimilarity(vectors, weighting="tfidf", n_neighbors=19),
        "L1-normalized counts, L1 distance": make_l1_transformer(use_idf=False),
        "L1-normalized TF-IDF, L1 distance": make_l1_transformer(use_idf=True),
    }
    yield ["Method", "Error", "Standard deviation over folds"]
    for name, transformer in methods.items():
        errors = [compute_knn_error(transformer, corpus, labels, *fold) for fold in folds]
        yield [name, f"{np.mean(errors):.1%}", f"{np.std(errors, ddof=1):.1%}"]


if __name__ == "__main__":
    tables = {
        "pairs": generate_pair_rows,
        "short": generate_short_text_rows,
        "knn": generate_knn_rows,
    }
    for table_name in sys.argv[1:] or tables:
        print_table(tables[table_name]())
