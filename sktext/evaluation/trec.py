"""Judgment (qrels) and run files, in the formats of TREC and BEIR."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from itertools import chain, count, repeat
from pathlib import Path
from typing import Any

from xopen import xopen

from ..rankers.parsing import parse_ranking, parse_rows
from ..rankers.results import Ranking
from ..utils.io import open_atomic
from .judgments import parse_judgments
from .records import has_records
from .tables import TableFormat, read_table

_GRADE_NAMES = "label relevance rel grade relevancy judgment judgement rating score"
_EXPECTED = "Expected '{}' between tabs or spaces, or columns named qid, docno and score."
_QRELS = TableFormat(
    _EXPECTED.format("query [0] document grade"), {3: (0, 1, 2), 4: (0, 2, 3)}, _GRADE_NAMES, int
)
_RUN = TableFormat(
    _EXPECTED.format("query Q0 document rank score name"), {6: (0, 2, 4)}, "score sim", float
)


def read_qrels(path: str | os.PathLike) -> dict[str, dict[str, int]]:
    """Read relevance judgments.

    Parameters
    ----------
    path : str or path
        Lines of ``query 0 document grade`` or ``query document grade``, or named columns in any
        order: delimited text with a header, ``.jsonl`` or ``.parquet``. A line that starts with
        ``#`` is a comment, unless it is a well-formed row with an id such as ``#topic``.

    Returns
    -------
    qrels : dict
        ``{query id: {document id: grade}}``
    """
    return read_table(path, _QRELS)


def read_run(path: str | os.PathLike) -> dict[str, dict[str, float]]:
    """Read search results.

    Parameters
    ----------
    path : str or path
        Lines of ``query Q0 document rank score name``, or named columns as in `read_qrels`.

    Returns
    -------
    run : dict
        ``{query id: {document id: score}}``
    """
    return read_table(path, _RUN)


def write_qrels(path: str | os.PathLike, relevance: Any, query_ids: Any = None) -> None:
    """Write relevance judgments atomically, in TREC's format.

    Parameters
    ----------
    path : str or path
        The suffixes ``.gz``, ``.bz2``, ``.xz`` and ``.zst`` select compression.
    relevance : dict or list
        The result of `read_qrels`, or the judgments of each query, as in `ndcg`.
    query_ids : iterable, default=None
        The ids for a list. The default is the row numbers.
    """
    query_ids, rows = _label_rows(relevance, query_ids, "judgments")
    judgments = parse_judgments(rows)
    grades = {grade for row in judgments for grade in row.values()}
    if fractions := [grade for grade in grades if grade != int(grade)]:
        raise ValueError(f"TREC grades must be integers; got {fractions[0]}. Round them.")
    suffixes = {grade: f" {int(grade)}\n" for grade in grades}
    lines = (
        zip(repeat(f"{query} 0 "), _format_ids(row), map(suffixes.__getitem__, row.values()))
        for query, row in zip(query_ids, judgments, strict=True)
    )
    _write_blocks(path, ("".join(chain.from_iterable(block)) for block in lines))


def write_run(
    path: str | os.PathLike, hits: Any, query_ids: Any = None, *, name: str = "sktext"
) -> None:
    """Write search results atomically, in TREC's format.

    Parameters
    ----------
    path : str or path
        As in `write_qrels`.
    hits : Hits, Ranking, dict or list
        The result of a search or of `read_run`, or the ranking of each query, as in `ndcg`.
    query_ids : iterable, default=None
        The default is the row numbers.
    name : str, default="sktext"
        The name of the run.
    """
    query_ids, rows = _label_rows(
        [hits] if isinstance(hits, Ranking) else hits, query_ids, "ranking"
    )
    (name,) = _format_ids([name])

    def format_ranking(query: str, ranking: Any) -> str:
        ids, scores = parse_ranking(ranking)
        lines = zip(_format_ids(ids), count(1), scores)
        return "".join(
            [f"{query} Q0 {id_} {rank} {score!s} {name}\n" for id_, rank, score in lines]
        )

    _write_blocks(path, map(format_ranking, query_ids, rows, strict=True))


def _label_rows(rows: Any, query_ids: Any, name: str) -> tuple[list[str], list]:
    if isinstance(rows, Mapping):
        query_ids, rows = rows.keys(), rows.values()
    rows = parse_rows(rows, name, "Pass a list, or a dict by query id.")
    query_ids = _format_ids(range(len(rows)) if query_ids is None else query_ids)
    if not len(set(query_ids)) == len(query_ids) == len(rows):
        raise ValueError(f"query_ids must contain a distinct id for each of {len(rows)} queries.")
    if reserved := [id_ for id_ in query_ids if id_[0] in '#"']:
        raise ValueError(f"A TREC query id cannot start with # or a quote; got {reserved[0]!r}.")
    return query_ids, rows


def _format_ids(ids: Iterable) -> list[str]:
    fields = list(map(str, ids))
    if (joined := "".join(fields)).split() != [joined][: len(fields)] or not all(fields):
        invalid = next(field for field in fields if field.split() != [field])
        raise ValueError(f"A TREC id cannot be empty or contain whitespace; got {invalid!r}.")
    return fields


def _write_blocks(path: str | os.PathLike, blocks: Iterable[str]) -> None:
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix == "zip" or has_records(path):
        raise ValueError(f"TREC files are plain text; got {path}. Use .txt, or .gz to compress.")
    with open_atomic(path) as file, ExitStack() as stack:
        if suffix in ("gz", "bz2", "xz", "zst"):
            file = stack.enter_context(xopen(file, "wb", threads=0, format=suffix))
        file.writelines(map(str.encode, blocks))
