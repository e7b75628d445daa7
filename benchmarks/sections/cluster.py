"""Dask.

Two single-threaded workers read 975,000 paragraphs of about 140 characters, in four partitions.
The times are their CPU time per document, including reading the files.
"""

import re
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import dask.bag
from distributed import Client

from sktext import Corpus, SIFEmbedder, TfidfVectorizer, WordVectors, distributed

from ..datasets import get_inputs_directory, read_lines
from ..harness import Metric, Row, measure_call

N_PARTITIONS = 4
N_WORKERS = 2


def write_partitions(paragraphs: list[str], directory: Path) -> list[str]:
    """Write copies of `paragraphs`. A suffix on long words makes the vocabulary grow with each."""
    chunks = re.split(r"(?<=[a-z]{9})\b", "\n".join(paragraphs) + "\n")
    paths = [directory / f"{index}.txt" for index in range(N_PARTITIONS)]
    for index, path in enumerate(paths):
        path.write_text(str(index or "").join(chunks), "utf-8", newline="\n")
    return list(map(str, paths))


def compute_blocks(estimator: Any, texts: dask.bag.Bag) -> None:
    """Transform every partition, and discard the results on the workers."""
    blocks = distributed.transform(estimator, texts).to_delayed().ravel()
    dask.compute(*(block.shape for block in blocks))


def measure_jobs(client: Client, directory: Path) -> Iterator[Row]:
    paragraphs, queries = (
        read_lines("en-paragraphs.txt", 243_750),
        read_lines("en-questions.txt", 1000),
    )
    texts = dask.bag.read_text(write_partitions(paragraphs, directory), encoding="utf-8")
    n_documents = N_PARTITIONS * len(paragraphs)
    vectors_path = get_inputs_directory() / "en-300.bin"
    embedder = SIFEmbedder(WordVectors.from_file(vectors_path, vocabulary=Corpus(paragraphs)))
    ranker, vectorizer = distributed.ShardedBM25Ranker(), TfidfVectorizer()
    jobs: dict[str, Callable[[dask.bag.Bag], object]] = {
        "Fit TF-IDF": partial(distributed.fit, vectorizer),
        "Transform by TF-IDF": partial(compute_blocks, vectorizer),
        "Fit SIF, 300 dimensions": partial(distributed.fit, embedder),
        "Transform by SIF": partial(compute_blocks, embedder),
        "Index by BM25": ranker.fit,
        f"Top 10 for {len(queries):,} questions": lambda _: ranker.search(queries),
    }

    def get_worker_cpu_seconds() -> float:
        return sum(client.run(time.process_time).values())

    for name, run_job in jobs.items():
        run_job(dask.bag.from_sequence(queries, npartitions=4 * N_WORKERS))  # Loads the kernels.
        measurement, _ = measure_call(partial(run_job, texts), get_worker_cpu_seconds)
        yield Metric(name, f"{measurement.seconds / n_documents * 1e6:.2f} µs")
    measurement, _ = measure_call(partial(ranker.search, queries[0]), time.perf_counter)
    yield Metric("One query, total wall-clock time", f"{measurement.seconds * 1e3:.0f} ms")


def measure_rows() -> Iterator[Row]:
    # Dask's default trims the heap after each deallocation, which slows array code.
    dask.config.set({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None})
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        tempfile.TemporaryDirectory() as directory,
        Client(n_workers=N_WORKERS, **options) as client,
    ):
        yield from measure_jobs(client, Path(directory))
