"""Storage.

The object is the index of the BM25 section. These are wall-clock times: both sides call `fsync`
when they save, and load with memory mapping from the page cache.
"""

import os
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import bm25s
import numpy as np
import tantivy

from sktext import BM25Ranker, load, save

from ..harness import Metric, Row, compare_timings
from ._shared import (
    TOP_K,
    build_bm25s_index,
    build_tantivy_index,
    read_passages,
    search_bm25s_index,
)

QUERY = "what is the capital of france"

compare_wall_times = partial(
    compare_timings, agreement="equal after loading", clock=time.perf_counter
)


def save_bm25s_index(index: bm25s.BM25, directory: Path) -> None:
    index.save(directory, show_progress=False)
    for path in directory.iterdir():
        with path.open("rb") as file:
            os.fsync(file.fileno())


def compute_bm25s_scores(index: bm25s.BM25) -> np.ndarray:
    return search_bm25s_index(index, [QUERY]).scores


def compute_tantivy_scores(index: tantivy.Index) -> list[float]:
    result = index.searcher().search(index.parse_query(QUERY, ["text"]), TOP_K, count=False)
    return [score for score, _ in result.hits]


def measure_files(directory: Path) -> Iterator[Row]:
    passages = read_passages()
    directories = {name: directory / name for name in ("sktext", "bm25s", "tantivy")}
    for library_directory in directories.values():
        library_directory.mkdir()
    ranker, path = BM25Ranker().fit(passages), directories["sktext"] / "index.sktext"
    bm25s_index = build_bm25s_index(bm25s, passages)
    tantivy_index = build_tantivy_index(passages, directories["tantivy"])
    yield compare_wall_times(
        f"`save`, {len(passages):,} passages",
        partial(save, ranker, path),
        "bm25s",
        partial(save_bm25s_index, bm25s_index, directories["bm25s"]),
    )
    load_bm25s = partial(bm25s.BM25.load, directories["bm25s"], mmap=True, show_progress=False)
    load_tantivy = partial(tantivy.Index.open, str(directories["tantivy"]))
    for peer_name, index, load_index, compute_scores in (
        ("bm25s", bm25s_index, load_bm25s, compute_bm25s_scores),
        ("tantivy", tantivy_index, load_tantivy, compute_tantivy_scores),
    ):
        expected = ranker.search(QUERY).scores, compute_scores(index)
        yield compare_wall_times(
            "`load` and one query",
            lambda: load(path, mmap=True).search(QUERY).scores,
            peer_name,
            lambda: compute_scores(load_index()),  # noqa: B023 (called within this iteration)
            check=lambda *actual, expected=expected: np.testing.assert_equal(actual, expected),
        )
    sizes = (sum(file.stat().st_size for file in d.iterdir()) for d in directories.values())
    yield Metric(
        f"MB on disk, {' / '.join(directories)}", " / ".join(f"{size / 1e6:.1f}" for size in sizes)
    )


def measure_rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as directory:
        yield from measure_files(Path(directory))
