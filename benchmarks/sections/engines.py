"""Search engines.

A search row shows the fastest of tantivy, bm25q and PISA (if `pyterrier-pisa` is installed),
without stop lists. Caches are warm unless the row says "cold". `SKTEXT_PASSAGES=en-passages-2m.txt`
selects two million passages, which takes half an hour.
"""

import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import bm25q
import numpy as np
import pandas as pd
import tantivy
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from sktext import Analyzer, BM25Ranker, load, save

from ..datasets import get_inputs_directory, read_lines
from ..harness import Comparison, Metric, Row, compare_timings, is_quick_run, measure_call
from ._shared import read_passages

type Search = Callable[[list[str], int], Any]

APPROXIMATE = "not compared: the peer quantizes"
N_GROUPS = 100


def stream_passages() -> Iterable[str]:
    if is_quick_run():
        yield from read_passages()
        return
    path = get_inputs_directory() / os.environ.get("SKTEXT_PASSAGES", "en-passages-200k.txt")
    with path.open(encoding="utf-8") as file:
        yield from file


def split_words(text: str) -> list[str]:
    return re.findall("[a-z]+", text.lower())


def make_queries() -> dict[str, list[str]]:
    rng, passages = np.random.default_rng(0), list(map(split_words, read_passages()[::97]))
    questions = list(map(split_words, read_lines("en-questions.txt", 400)))
    keywords = [[w for w in row if w not in ENGLISH_STOP_WORDS and w[1:]] for row in questions]
    content = ([w for w in row if w not in ENGLISH_STOP_WORDS and w[2:]] for row in passages)
    queries = {
        "2 to 4 words": [rng.choice(row, rng.integers(2, 5), False) for row in content if row[3:]],
        "questions without stop words": list(filter(None, keywords)),
        "questions": questions[::4],
        "30 to 60 words": [row for row in passages if 30 <= len(row) <= 60][:30],
        "phrases": [row[3 : rng.integers(5, 7)] for row in passages if row[6:]][:100],
    }
    return {name: list(map(" ".join, rows[:400])) for name, rows in queries.items()}


def build_tantivy(texts: Iterable[str], directory: Path, has_groups: bool, option: str) -> Any:
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("text", index_option=option)
    if has_groups:
        builder.add_integer_field("group", indexed=True)
    directory.mkdir()
    index = tantivy.Index(builder.build(), str(directory))
    writer = index.writer(num_threads=1)
    for row, text in enumerate(texts):
        document = tantivy.Document()
        document.add_text("text", text)
        if has_groups:
            document.add_integer("group", row % N_GROUPS)
        writer.add_document(document)
    writer.commit()
    writer.wait_merging_threads()
    index.reload()
    return index


def search_tantivy(index: Any, queries: list[str], k: int) -> list:
    searcher = index.searcher()
    return [searcher.search(index.parse_query(q, ["text"]), k, count=False).hits for q in queries]


def build_bm25q(texts: Iterable[str]) -> Search:
    index = bm25q.BM25(backend="numba", quantize="adaptive")
    options = {"stopwords": None, "token_pattern": r"\w+", "show_progress": False}
    index.index(bm25q.tokenize(list(texts), **options), show_progress=False)
    return lambda queries, k: index.retrieve(
        list(map(str.split, queries)), k=k, n_threads=1, show_progress=False
    )


def build_pisa(directory: Path) -> dict[str, Search]:
    try:
        from pyterrier_pisa import PisaIndex
    except ImportError:
        return {}
    index = PisaIndex(str(directory), stemmer="none", stops="none", threads=1)
    index.index({"docno": str(row), "text": text} for row, text in enumerate(stream_passages()))
    retrievers: dict[tuple, Any] = {}

    def search(algorithm: str, queries: list[str], k: int) -> Any:
        if (algorithm, k) not in retrievers:
            options = {"query_algorithm": algorithm, "precompute_impact": True}
            retrievers[algorithm, k] = index.bm25(1.5, 0.75, k, **options)
        frame = pd.DataFrame({"qid": list(map(str, range(len(queries)))), "query": queries})
        return retrievers[algorithm, k](frame)

    return {f"PISA {name}": partial(search, name) for name in ("maxscore", "block_max_maxscore")}


def compare_search(
    name: str, ranker: BM25Ranker, peers: dict[str, Search], queries: list[str], k: int
) -> Comparison:
    """Compare with the peer that is fastest on a sample of `queries`."""

    def measure_peer(peer_name: str) -> float:
        call = partial(peers[peer_name], queries[: len(queries) // 4 + 1], k)
        return min(measure_call(call)[0].seconds for _ in range(2))

    fastest = min(peers, key=measure_peer)
    return compare_timings(
        f"Top {k:,}, {len(queries)} queries: {name}",
        partial(ranker.search, queries, k),
        fastest,
        partial(peers[fastest], queries, k),
        agreement=APPROXIMATE,
    )


def compare_sizes(label: str, ranker: BM25Ranker, path: Path, directory: Path) -> Metric:
    save(ranker, path)
    size, peer_size = path.stat().st_size, sum(f.stat().st_size for f in directory.iterdir())
    value = f"{size / 1e6:.1f} MB, tantivy {peer_size / 1e6:.1f}"
    return Metric(f"File size, {label}", value)


def measure_frequencies(directory: Path, queries: dict[str, list[str]]) -> Iterator[Row]:
    BM25Ranker().fit(read_passages()[:100]).partial_fit(read_passages()[:100]).search("the")
    fit, ranker = measure_call(lambda: BM25Ranker().fit(stream_passages()))
    build = partial(build_tantivy, stream_passages(), directory / "tantivy", False, "freq")
    peer_fit, index = measure_call(build)
    job = f"`fit` on a generator of {ranker.n_documents_:,} passages"
    yield Comparison(job, fit, "tantivy", peer_fit, "not compared")
    yield compare_sizes("frequencies", ranker, path := directory / "index", directory / "tantivy")
    for name in ("2 to 4 words", "questions"):
        yield compare_timings(
            f"Mapped `load` and one cold query: {name}",
            lambda name=name: load(path, mmap=True).search(queries[name][0]),
            "tantivy",
            lambda name=name: search_tantivy(
                tantivy.Index.open(str(directory / "tantivy")), queries[name][:1], 10
            ),
            agreement=APPROXIMATE,
        )
    cold = measure_call(partial(ranker.search, queries["2 to 4 words"]))[0].seconds
    yield Metric(
        f"{len(queries['2 to 4 words'])} cold queries of 2 to 4 words", f"{cold * 1e3:.1f} ms"
    )
    peers = {"tantivy": partial(search_tantivy, index), "bm25q": build_bm25q(stream_passages())}
    peers |= build_pisa(directory / "pisa")
    for name in ("2 to 4 words", "questions without stop words", "questions", "30 to 60 words"):
        yield compare_search(name, ranker, peers, queries[name], 10)
    for name in ("questions", "30 to 60 words"):
        yield compare_search(name, ranker, peers, queries[name], 1000)


def measure_positions(directory: Path, queries: dict[str, list[str]]) -> Iterator[Row]:
    def assert_same_counts(hits: Any, peer_hits: list) -> None:
        assert np.mean(np.diff(hits.offsets) == list(map(len, peer_hits))) > 0.95

    metadata = {"group": (np.arange(sum(1 for _ in stream_passages())) % N_GROUPS).astype(np.int8)}
    ranker = BM25Ranker(positions=True, query_syntax="simple")
    ranker.fit(stream_passages(), metadata=metadata)
    index = build_tantivy(stream_passages(), directory / "positions", True, "position")
    yield compare_sizes(
        "positions and a column", ranker, directory / "index", directory / "positions"
    )
    phrases, keywords = (
        [f'"{q}"' for q in queries["phrases"]],
        queries["questions without stop words"],
    )
    for job, call, peer_queries in (
        ("phrases of 2 or 3 words", partial(ranker.search, phrases), phrases),
        (
            f"questions without stop words, 1 in {N_GROUPS} documents",
            partial(ranker.search, keywords, where={"group": 7}),
            [f"+({query}) +group:7" for query in keywords],
        ),
    ):
        yield compare_timings(
            f"Top 10, {len(peer_queries)} queries: {job}",
            call,
            "tantivy",
            partial(search_tantivy, index, peer_queries, 10),
            check=assert_same_counts,
            agreement="equal numbers of hits for over 95%",
        )


def measure_other_texts(directory: Path, queries: dict[str, list[str]]) -> Iterator[Row]:
    """Both sides get the same words, separated by spaces."""
    analyzer, news = Analyzer(subwords=False), read_lines("en-news.txt", 10_000)
    chinese = [" ".join(analyzer(text)) for text in read_lines("zh-reviews.txt", 35_000)]
    long_texts = [" ".join(split_words(" ".join(news[i : i + 20]))) for i in range(0, len(news), 2)]
    for name, texts, texts_queries in (
        ("Chinese reviews", chinese, [" ".join(t.split()[2:6]) for t in chinese[::90] if t[30:]]),
        ("documents of 2,500 words", long_texts, queries["questions"]),
    ):
        ranker = BM25Ranker(analyzer=analyzer).fit(texts)
        build_tantivy(texts, directory / name, False, "freq")
        label = f"{len(texts):,} {name}"
        yield compare_sizes(label, ranker, directory / "index", directory / name)
        yield compare_search(label, ranker, {"bm25q": build_bm25q(texts)}, texts_queries, 10)


def measure_rows() -> Iterator[Row]:
    queries = make_queries()
    with tempfile.TemporaryDirectory() as directory:
        for measure in (measure_frequencies, measure_positions, measure_other_texts):
            yield from measure(Path(directory), queries)
