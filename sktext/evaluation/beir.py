"""Retrieval data sets in the layouts of BEIR and MTEB."""

import glob
import os
from pathlib import Path

from sklearn.utils import Bunch

from ..utils.validation import warn
from .judgments import Judgments
from .records import make_line_error, read_records
from .trec import read_qrels


def load_beir(source: str | os.PathLike, *, split: str = "test") -> Bunch:
    """Read ``corpus.jsonl``, ``queries.jsonl`` and ``qrels/<split>.tsv``, compressed or not.

    MTEB's JSON Lines and Parquet files are read too. If a query is itself a document, with the
    same id and text, its judgments make the metrics ignore that document, as BEIR does.

    Parameters
    ----------
    source : str or path
        A directory, or the name of one in the directory ``SKTEXT_DATA``. Nothing is downloaded.
    split : str, default="test"
        The judgments to read. Only the queries that they cover are returned.

    Returns
    -------
    dataset : Bunch
        For each document ``ids``, ``titles``, ``bodies``, and ``texts``, which joins the two. For
        each query ``query_ids``, ``queries``, and ``relevance``, its ``{id: grade}``.
    """
    directory = Path(source)
    if not directory.is_dir():
        directory = Path(os.environ.get("SKTEXT_DATA", ""), source)
    if not directory.is_dir():
        raise FileNotFoundError(
            f"There is no directory {str(source)!r}, here or in SKTEXT_DATA. Extract the data set, "
            "and pass its directory or set SKTEXT_DATA to its parent."
        )
    qrels: dict[str, Judgments] = {}
    stems = [f"{name}/{split}" for name in ("qrels", "data", "default")]
    for path in _find_files(directory, stems, "tsv jsonl"):
        for query_id, grades in read_qrels(path).items():
            qrels.setdefault(query_id, Judgments()).update(grades)
    queries, documents = (_read_texts(directory, name, split) for name in ("queries", "corpus"))
    query_ids = [id_ for id_ in queries if id_ in qrels]
    if missing := qrels.keys() - queries.keys():
        problem = f"{directory} has no text for {len(missing)} of {len(qrels)} judged queries"
        if not query_ids:
            raise ValueError(f"{problem}. Check that the files are from the same data set.")
        warn(f"{problem}, such as {min(missing)!r}. They are skipped.")
    for id_ in documents.keys() & query_ids:
        title, body = (text.split() for text in documents[id_])
        if queries[id_][1].split() in (body, title + body) and qrels[id_].get(id_, 0) <= 0:
            qrels[id_].ignored_id = id_
    return Bunch(
        ids=list(documents),
        titles=[title for title, _ in documents.values()],
        bodies=[body for _, body in documents.values()],
        texts=[f"{a} {b}" if a and b else a or b for a, b in documents.values()],
        query_ids=query_ids,
        queries=[queries[id_][1] for id_ in query_ids],
        relevance=[qrels[id_] for id_ in query_ids],
    )


def _find_files(directory: Path, stems: list[str], extensions: str) -> list[Path]:
    """Return the file, or all Parquet shards, of the first of `stems` that exists."""
    suffixes = [f".{e}{c}" for e in extensions.split() for c in ("", ".gz", ".bz2", ".xz", ".zst")]
    for stem in stems:
        for suffix in (*suffixes, ".parquet", "-[0-9]*-of-[0-9]*.parquet"):
            if paths := sorted(directory.glob(glob.escape(stem) + suffix)):
                n_shards = int(paths[0].stem.rpartition("-")[2]) if "*" in suffix else 1
                if n_shards != len(paths):
                    raise ValueError(f"Found {len(paths)} of the {n_shards} shards of {paths[0]}.")
                return paths
    expected = directory / (stems[0] + suffixes[0])
    names = sorted(path.name for path in expected.parent.glob("*"))[:10]
    raise FileNotFoundError(f"BEIR's layout requires {expected}, but its directory has {names}.")


def _read_texts(directory: Path, name: str, split: str) -> dict[str, tuple[str, str]]:
    """Return the title and the text of each id in the corpus or the queries."""
    texts: dict[str, tuple[str, str]] = {}
    stems = [name, *(f"{name}/{stem}" for stem in (name, split, "train"))]
    for path in _find_files(directory, stems, "jsonl"):
        for line_number, record in read_records(path):
            id_ = record.get("_id", record.get("id"))
            fields = record.get("title") or "", record.get("text") or ""
            if type(id_) not in (str, int) or "text" not in record:
                problem = f"expected the keys '_id' and 'text'; got {record!r:.60}."
            elif not type(fields[0]) is type(fields[1]) is str:
                problem = "'title' and 'text' must be strings."
            elif texts.setdefault(str(id_), fields) != fields:
                problem = f"the id {id_!r} already has another text. Keep one."
            else:
                continue
            raise make_line_error(path, line_number, problem)
    if not texts:
        raise ValueError(f"{path} contains no records. Copy it again.")
    return texts
