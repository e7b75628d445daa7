"""Interfaces.

Each figure after the first is a multiple of the direct call's CPU time. A bulk job fits on 5,000
news stories or reviews and transforms 1,000 short texts. GridSearchCV has one candidate and one
split, "file" loads instead of fitting, and Dask has one in-process worker.
"""

import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import dask.bag
from distributed import Client
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import sktext
from sktext import (
    BM25Ranker,
    Corpus,
    CosineRanker,
    FusionRanker,
    SIFEmbedder,
    TfidfVectorizer,
    WordVectors,
    distributed,
)
from sktext.utils.cache import clear_caches

from ..datasets import get_inputs_directory, read_lines
from ..harness import Call, Metric, Row, measure_call

N_REQUESTS = 100


def measure_calls(calls: dict[str, Call]) -> dict[str, float]:
    """Return the minimum duration of each call, in three interleaved rounds."""
    durations: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(3):
        for name, call in calls.items():
            clear_caches()
            durations[name].append(measure_call(call)[0].seconds)
    return {name: min(values) for name, values in durations.items()}


def format_ratios(durations: dict[str, float]) -> str:
    direct = durations["direct"]
    return ", ".join(
        f"{name} {s / direct:.1f}" for name, s in durations.items() if name != "direct"
    )


def run_on_dask(estimator: Any, documents: list[str], queries: list[str]) -> Any:
    texts = dask.bag.from_sequence(documents, npartitions=4)
    if isinstance(estimator, BM25Ranker):
        return distributed.ShardedBM25Ranker().fit(texts).transform(queries)
    fitted = distributed.fit(clone(estimator), texts)
    return distributed.transform(fitted, dask.bag.from_sequence(queries, npartitions=1)).compute()


def measure_estimator(
    name: str, estimator: Any, documents: list[str], queries: list[str], path: Path
) -> Row:
    n_documents, fitted = len(documents), clone(estimator).fit(documents)
    sktext.save(fitted, path)
    split = range(n_documents), range(n_documents, n_documents + len(queries))
    search = GridSearchCV(
        estimator,
        {},
        cv=[tuple(map(list, split))],
        scoring=lambda model, X: model.transform(X).shape[0],
        refit=False,
    )
    bulk_calls: dict[str, Call] = {
        "direct": lambda: clone(estimator).fit(documents).transform(queries),
        "Pipeline": lambda: make_pipeline(clone(estimator)).fit(documents).transform(queries),
        "GridSearchCV": lambda: search.fit(documents + queries),
        "file": lambda: sktext.load(path).transform(queries),
    }
    if not isinstance(estimator, FusionRanker):
        bulk_calls["Dask"] = partial(run_on_dask, estimator, documents, queries)

    def handle_requests(model: Any) -> None:
        for query in queries[:N_REQUESTS]:
            model.transform([query])

    models = {"direct": fitted, "Pipeline": make_pipeline(fitted), "file": sktext.load(path)}
    bulk = measure_calls(bulk_calls)
    single = measure_calls({key: partial(handle_requests, each) for key, each in models.items()})
    latency = 1e6 * single["direct"] / len(queries[:N_REQUESTS])
    return Metric(
        name,
        f"Bulk {1e3 * bulk['direct']:,.0f} ms: {format_ratios(bulk)}. "
        f"One text {latency:,.0f} µs: {format_ratios(single)}",
    )


def measure_language(language: str, documents: list[str], queries: list[str]) -> Iterator[Row]:
    path = get_inputs_directory() / f"{language}-300.bin"
    vectors = WordVectors.from_file(path, vocabulary=Corpus(documents + queries))
    members = [("bm25", BM25Ranker()), ("sif", CosineRanker(SIFEmbedder(vectors)))]
    estimators = {
        "TF-IDF": TfidfVectorizer(),
        "SIF": SIFEmbedder(vectors),
        "BM25": BM25Ranker(),
        "Fusion": FusionRanker(members),
    }
    with tempfile.TemporaryDirectory() as directory:
        for name, estimator in estimators.items():
            path = Path(directory) / name
            yield measure_estimator(f"{name}, `{language}`", estimator, documents, queries, path)


def measure_rows() -> Iterator[Row]:
    options: dict[str, Any] = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # any free port
    warnings.filterwarnings("ignore", "Sending large graph")
    with Client(processes=False, protocol="tcp://", host="127.0.0.1", **options):
        questions = read_lines("en-questions.txt", 1000)
        yield from measure_language("en", read_lines("en-news.txt", 5000), questions)
        openings = [review[:15] for review in read_lines("zh-reviews.txt", 1000)]
        yield from measure_language("zh", read_lines("zh-reviews.txt", 5000), openings)
