"""Print the tables of docs/quality.md: all methods on all sets, tuned similarity, and SIF's `a`.

``python -m benchmarks.quality [methods] [tuned] [a]`` selects tables. The default is all. The
distilled row of ``methods`` requires the extra ``distill``.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit
from sklearn.preprocessing import normalize

from sktext import (
    BM25Ranker,
    BM25Vectorizer,
    BowVectorizer,
    Corpus,
    DistilledEmbedder,
    MeanEmbedder,
    PowerMeanEmbedder,
    SIFEmbedder,
    TfidfVectorizer,
    USIFEmbedder,
    WMDSimilarity,
    WordVectors,
)
from sktext.evaluation import LearnedSimilarity, PairSimilarity

from .datasets import (
    CHINESE_SETS,
    HUB_MODELS,
    PAIR_SETS,
    get_inputs_directory,
    load_classification,
    load_pairs,
)
from .distillation_quality import exclude_test_texts, load_teacher
from .report import print_table

DATASETS = (*PAIR_SETS, "thucnews-titles", "waimai", "mr", "subj", "trec")
VECTOR_SOURCES = ("learned", "spaCy", "hub")
N_WMD_QUERIES = 500
N_DISTILLED_PASSAGES = 3000
RIDGE_GRID = {"alpha": [0.03, 0.3, 3]}
SIF_GRID = {
    "estimator__a": [1e-3, 3e-3, 1e-2],
    "estimator__n_components": [1, 5, 15],
    "estimator__whiten": [False, True],
}


def get_language(name: str) -> str:
    return "zh" if name in CHINESE_SETS else "en"


@cache
def load_vectors(source: str, language: str) -> WordVectors | None:
    if source == "hub":
        return WordVectors.from_pretrained(HUB_MODELS[language])
    path = get_inputs_directory() / f"{language}-300.bin"
    return WordVectors.from_file(path) if source == "spaCy" else None


def make_character_tfidf(name: str) -> TfidfVectorizer:
    if get_language(name) == "zh":
        return TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 2), sublinear_tf=True)
    return TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True)


def make_methods(name: str) -> Iterator[tuple[str, Any]]:
    yield "Bag of words", BowVectorizer()
    yield "TF-IDF", TfidfVectorizer()
    yield "TF-IDF of character n-grams", make_character_tfidf(name)
    yield "BM25", BM25Ranker() if name in PAIR_SETS else BM25Vectorizer()
    for source in VECTOR_SOURCES:
        vectors = load_vectors(source, get_language(name))
        yield f"Mean, {source}", MeanEmbedder(vectors)
        yield f"Mean by TF-IDF, {source}", MeanEmbedder(vectors, weighting="tfidf")
        yield f"SIF, {source}", SIFEmbedder(vectors)
        yield f"SIF, whitened, {source}", SIFEmbedder(vectors, whiten=True)
        yield f"uSIF, {source}", USIFEmbedder(vectors)
        yield f"Power means, z-norm, {source}", PowerMeanEmbedder(vectors, standardize=True)
        yield f"WMD, {source}", WMDSimilarity(vectors)
    teacher = load_teacher(get_language(name))
    yield "Distilled", DistilledEmbedder(teacher, max_samples=N_DISTILLED_PASSAGES)


@cache
def load_folds(name: str) -> list[tuple[Any, ...]]:
    """Return each fold's raw and tokenized (train, test) texts, and both label arrays."""
    texts, labels, cv = load_classification(name)
    raw, corpus = np.array(texts, dtype=object), Corpus(texts)
    return [
        ([raw[train], raw[test]], [corpus[train], corpus[test]], labels[train], labels[test])
        for train, test in cv
    ]


def compute_score(estimator: Any, name: str) -> float:
    is_distilled = isinstance(estimator, DistilledEmbedder)
    if name in PAIR_SETS:
        pairs = load_pairs(name, "train")[0]
        if is_distilled:
            texts = exclude_test_texts(pairs.ravel(), name)
            estimator = FrozenEstimator(clone(estimator).fit(texts))
        model = PairSimilarity(estimator).fit(pairs)
        return model.score(*load_pairs(name, "test"))
    if isinstance(estimator, WMDSimilarity):
        _, (train, test), y_train, y_test = load_folds(name)[0]
        query_indices = np.random.default_rng(0).permutation(len(test))[:N_WMD_QUERIES]
        ranker = clone(estimator).set_params(n_neighbors=10).fit(train)
        graph = ranker.transform(test[query_indices])
        neighbors = graph.indices.reshape(len(query_indices), -1)[:, :10]
        predictions = [get_majority_label(y_train[row]) for row in neighbors]
        return float(np.mean(predictions == y_test[query_indices]))
    accuracies = []
    for raw, tokenized, y_train, y_test in load_folds(name):
        train, test = raw if is_distilled or isinstance(estimator.analyzer, str) else tokenized
        transformer = clone(estimator)
        search = GridSearchCV(
            RidgeClassifier(), RIDGE_GRID, cv=ShuffleSplit(1, test_size=0.2, random_state=0)
        )
        search.fit(normalize(transformer.fit_transform(train)), y_train)
        accuracies.append(search.score(normalize(transformer.transform(test)), y_test))
    return float(np.mean(accuracies))


def get_majority_label(labels: np.ndarray) -> str:
    """Return the most frequent label. A tie goes to the label that occurs first in `labels`."""
    return Counter(labels.tolist()).most_common(1)[0][0]


def generate_method_rows() -> Iterator[list[str]]:
    yield ["Method", *DATASETS]
    for row in zip(*map(make_methods, DATASETS), strict=True):
        scores = (
            compute_score(estimator, name)
            for (_, estimator), name in zip(row, DATASETS, strict=True)
        )
        yield [row[0][0], *(f"{100 * value:.1f}" for value in scores)]


def generate_tuned_rows() -> Iterator[list[str]]:
    yield ["Set", "Vectors", "Chosen on train", "Tuned SIF", "Learned", "Learned, with n-grams"]
    for name in ("stsb-en", "stsb-zh"):
        train, test = load_pairs(name, "train"), load_pairs(name, "test")
        for source in VECTOR_SOURCES:
            model = PairSimilarity(SIFEmbedder(load_vectors(source, get_language(name))))
            cv = KFold(3, shuffle=True, random_state=0)
            search = GridSearchCV(model, SIF_GRID, cv=cv).fit(*train)
            best_embedder = search.best_estimator_.estimator
            scores = [search.score(*test)] + [
                LearnedSimilarity(estimators).fit(*train).score(*test)
                for estimators in (best_embedder, [best_embedder, make_character_tfidf(name)])
            ]
            best_parameters = (
                f"`a={best_embedder.a}, n_components={best_embedder.n_components}, "
                f"whiten={best_embedder.whiten}`"
            )
            yield [name, source, best_parameters, *(f"{100 * value:.1f}" for value in scores)]


def generate_smoothing_rows() -> Iterator[list[str]]:
    a_values = (1e-4, 1e-3, 1e-2, 1e-1)
    yield ["Set", "Vectors", *(f"`a={a}`" for a in a_values)]
    for name in PAIR_SETS:
        for source in VECTOR_SOURCES:
            vectors, train = load_vectors(source, get_language(name)), load_pairs(name, "train")
            models = (PairSimilarity(SIFEmbedder(vectors, a=a)).fit(*train) for a in a_values)
            scores = (model.score(*load_pairs(name, "dev")) for model in models)
            yield [name, source, *(f"{100 * value:.1f}" for value in scores)]


if __name__ == "__main__":
    tables = {
        "methods": generate_method_rows,
        "tuned": generate_tuned_rows,
        "a": generate_smoothing_rows,
    }
    for table_name in sys.argv[1:] or tables:
        print_table(tables[table_name]())
