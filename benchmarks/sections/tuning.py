"""Tuning.

GridSearchCV has five folds, and starts with empty caches. A sweep is a hand-written loop that
tokenizes once, repeats no fit, and searches once for each candidate. Rows with `n_jobs=2` are
wall-clock times with running workers, against the same serial peer.
"""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import batched
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import BaseEstimator, clone
from sklearn.feature_extraction import text as sklearn_text
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    KFold,
    ParameterGrid,
    TunedThresholdClassifierCV,
)
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import Pipeline

from sktext import (
    Analyzer,
    BM25Ranker,
    Corpus,
    CosineRanker,
    FusionRanker,
    PairClassifier,
    SIFEmbedder,
    TfidfVectorizer,
    WordVectors,
)
from sktext.evaluation import PairSimilarity, Retrieval, load_beir, ndcg, spearman
from sktext.utils.cache import clear_caches

from ..datasets import (
    get_data_directory,
    get_inputs_directory,
    load_classification,
    load_pairs,
    read_lines,
)
from ..harness import Call, Comparison, Measurement, Metric, Row, is_quick_run, measure_call

FOLDS = KFold(5, shuffle=True, random_state=0)
BM25_GRID = {"k1": [0.6, 0.9, 1.2, 1.5, 2.0], "b": [0.3, 0.45, 0.6, 0.75, 0.9]}
TFIDF_GRID = {"ngram_range": [(1, 1), (1, 2)], "min_df": [1, 2, 5], "sublinear_tf": [False, True]}


@dataclass
class Search:
    """A call of GridSearchCV. The names in `grid` are those of the step `prefix`."""

    estimator: Any
    prefix: str
    grid: dict[str, Any]
    X: Any
    y: Any
    scoring: str | None = None

    def __call__(self, n_jobs: int | None = None) -> np.ndarray:
        grid = {self.prefix + name: values for name, values in self.grid.items()}
        options = {"scoring": self.scoring, "cv": FOLDS, "refit": False, "n_jobs": n_jobs}
        search = GridSearchCV(self.estimator, grid, **options).fit(self.X, self.y)
        return search.cv_results_["mean_test_score"]


class EmptyEstimator(BaseEstimator):
    def __init__(self, k1: float = 0, b: float = 0) -> None:
        self.k1, self.b = k1, b

    def fit(self, X: Any, y: Any) -> EmptyEstimator:
        return self

    def score(self, X: Any, y: Any) -> float:
        return 0.0


def clear_worker_cache() -> int:
    clear_caches()
    time.sleep(0.05)  # so that the other worker takes the next task
    return os.getpid()


def measure_cold(call: Call, n_jobs: int | None = None) -> tuple[Measurement, Any]:
    """Measure one call with empty caches, also in the workers if `n_jobs` is set."""
    clear_caches()
    cleared: set[int] = set()
    while len(cleared) < (n_jobs or 0):
        cleared.update(Parallel(n_jobs)(delayed(clear_worker_cache)() for _ in range(n_jobs)))
    return measure_call(call, time.perf_counter if n_jobs else time.process_time)


def compare_search(
    job: str,
    search: Any,
    peer: Call,
    *,
    peer_name: str = "sweep",
    n_peer_runs: int = 3,
    in_workers: bool = True,
) -> Iterator[Row]:
    """Compare the fastest of three runs of each side, which must return equal scores."""
    sides = {job: (search, None)}
    if in_workers:
        sides[f"{job}, `n_jobs=2`"] = (lambda: search(2), 2)
    runs: dict[str, list] = {name: [] for name in (*sides, peer_name)}
    for index in range(1 if is_quick_run() else 3):
        for name, side in sides.items():
            runs[name].append(measure_cold(*side))
        if index < n_peer_runs:
            runs[peer_name].append(measure_cold(peer))
    fastest = {name: min(each, key=lambda run: run[0].seconds) for name, each in runs.items()}
    peer_measurement, expected = fastest.pop(peer_name)
    for name, (measurement, scores) in fastest.items():
        np.testing.assert_allclose(scores, expected, rtol=1e-6)
        yield Comparison(name, measurement, peer_name, peer_measurement, "equal")


def measure_retrieval() -> Iterator[Row]:
    data = load_beir(get_data_directory() / "scifact")
    analyzer = Analyzer(stop_words="english", stemmer="english")
    corpus, task = (
        Corpus(data.texts, ids=data.ids, analyzer=analyzer),
        (data.queries, data.relevance),
    )
    weights, min_scores = [(w, 1 - w) for w in np.linspace(0.1, 0.9, 9).tolist()], range(0, 30, 2)
    members = [("bm25", BM25Ranker()), ("tfidf", CosineRanker(TfidfVectorizer(sublinear_tf=True)))]

    def sweep_bm25(corpus: Corpus = corpus, queries: Any = None) -> list[float]:
        queries = queries or Corpus(data.queries, analyzer=analyzer)
        rankers = (BM25Ranker(**each).fit(corpus) for each in ParameterGrid(BM25_GRID))
        return [ndcg(data.relevance, ranker.search(queries)) for ranker in rankers]

    def sweep_weights() -> list[float]:
        queries = Corpus(data.queries, analyzer=analyzer)
        fitted = [(name, FrozenEstimator(clone(ranker).fit(corpus))) for name, ranker in members]
        rankers = (FusionRanker(fitted, weights=each).fit(corpus) for each in weights)
        return [ndcg(data.relevance, ranker.search(queries)) for ranker in rankers]

    def sweep_min_score() -> list[float]:
        queries, ranker = Corpus(data.queries, analyzer=analyzer), BM25Ranker().fit(corpus)
        return [ndcg(data.relevance, ranker.search(queries, min_score=s)) for s in min_scores]

    search = Search(Retrieval(BM25Ranker(), corpus), "ranker__", BM25_GRID, *task)
    yield from compare_search("25 `k1` and `b`, `scifact`", search, sweep_bm25)
    yield from compare_search(
        "The same grid",
        search,
        lambda: sweep_bm25(queries=data.queries),
        peer_name="sweep on raw queries",
        in_workers=False,
    )
    floor = min(
        measure_call(Search(EmptyEstimator(), "", BM25_GRID, *task))[0].seconds for _ in range(3)
    )
    yield Metric("That grid with an empty estimator", f"{floor * 1000:.0f} ms")
    on_texts = Retrieval(BM25Ranker(analyzer=analyzer), data.texts, ids=data.ids)
    yield from compare_search(
        "The same from raw texts",
        Search(on_texts, "ranker__", BM25_GRID, *task),
        lambda: sweep_bm25(Corpus(data.texts, ids=data.ids, analyzer=analyzer)),
        in_workers=False,
    )
    search = Search(
        Retrieval(FusionRanker(members), corpus), "ranker__", {"weights": weights}, *task
    )
    yield from compare_search("9 fusion `weights`", search, sweep_weights)
    search = Search(Retrieval(BM25Ranker(), corpus), "", {"min_score": min_scores}, *task)
    yield from compare_search("15 `min_score`", search, sweep_min_score, in_workers=False)


def measure_sif() -> Iterator[Row]:
    pairs, y = (array[::2] for array in load_pairs("stsb-en", "train"))
    values = np.logspace(-5, 0, 6).tolist()
    path = get_inputs_directory() / "googlenews-44k.txt"
    vectors = WordVectors.from_file(path, vocabulary=Corpus(pairs.ravel()))

    def sweep_a() -> np.ndarray:
        corpus, scores = Corpus(pairs.T.ravel()), np.zeros(len(values))
        for train, test in FOLDS.split(pairs):
            train_texts, test_texts = (corpus[np.r_[i, i + len(pairs)]] for i in (train, test))
            for index, a in enumerate(values):
                embedder = SIFEmbedder(vectors, a=a, normalize=True).fit(train_texts)
                first, second = np.split(embedder.transform(test_texts), 2)
                scores[index] += spearman(
                    y[test], np.einsum("ij,ij->i", first, second, dtype=float)
                )
        return scores / FOLDS.n_splits

    search = Search(PairSimilarity(SIFEmbedder(vectors)), "estimator__", {"a": values}, pairs, y)
    yield from compare_search("6 SIF `a`, `stsb-en`", search, sweep_a)


def measure_thresholds() -> Iterator[Row]:
    pairs, y = (array[:1000] for array in load_pairs("lcqmc", "dev"))
    classifier, thresholds = PairClassifier(TfidfVectorizer()), np.linspace(-0.2, 0.2, 15)

    def sweep_thresholds() -> np.ndarray:
        scores = []
        for train, test in FOLDS.split(pairs):
            margins = clone(classifier).fit(pairs[train], y[train]).decision_function(pairs[test])
            scores.append([balanced_accuracy_score(y[test], margins >= t) for t in thresholds])
        return np.mean(scores, axis=0)

    grid, fixed = {"threshold": thresholds}, FixedThresholdClassifier(classifier)
    search = Search(fixed, "", grid, pairs, y, "balanced_accuracy")
    yield from compare_search("15 thresholds, `lcqmc`", search, sweep_thresholds, n_peer_runs=2)
    tuner = TunedThresholdClassifierCV(classifier, thresholds=thresholds, cv=FOLDS)
    yield from compare_search(
        "`TunedThresholdClassifierCV`, with a refit",
        lambda: tuner.fit(pairs, y).best_score_,
        lambda: (clone(classifier).fit(pairs, y), sweep_thresholds().max())[1],
        n_peer_runs=2,
        in_workers=False,
    )


def read_book_sections(n_words: int = 3000) -> tuple[list[str], list[int]]:
    """Return consecutive sections of the first three books, which are Austen's, and their books."""
    books = "\n".join(read_lines("en-prose.txt")).split("\n\n")[:3]
    sections = [
        (" ".join(words), label)
        for label, book in enumerate(books)
        for words in batched(book.split(), n_words, strict=False)
    ]
    return [text for text, _ in sections], [label for _, label in sections]


def measure_tfidf(name: str, texts: list[str], labels: Any) -> Iterator[Row]:
    if is_quick_run():
        texts, labels = texts[::5], labels[::5]

    def make_search(vectorizer: Any, X: Any) -> Search:
        pipeline = Pipeline([("tfidf", vectorizer), ("bayes", MultinomialNB(alpha=0.01))])
        return Search(pipeline, "tfidf__", TFIDF_GRID, X, labels)

    analyzer = Analyzer(token_pattern=sklearn_text.TfidfVectorizer().token_pattern, normalize=False)
    yield from compare_search(
        f"12 TF-IDF settings, {name}",
        make_search(TfidfVectorizer(), Corpus(texts, analyzer=analyzer)),
        make_search(sklearn_text.TfidfVectorizer(), texts),
        peer_name="scikit-learn",
        n_peer_runs=1,
    )


def measure_rows() -> Iterator[Row]:
    yield from measure_retrieval()
    yield from measure_sif()
    yield from measure_thresholds()
    yield from measure_tfidf("`bbcsport`", *load_classification("bbcsport")[:2])
    yield from measure_tfidf("3,000-word texts", *read_book_sections())
