"""Reading the records of JSON Lines and Parquet files."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from ..utils.io import read_lines
from ..utils.validation import import_extra

# Numbers keep their spelling, because ids and texts are strings.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str)


def has_records(path: str | os.PathLike) -> bool:
    return not {".jsonl", ".parquet"}.isdisjoint(Path(os.fspath(path).lower()).suffixes[-2:])


def read_records(path: str | os.PathLike) -> Iterator[tuple[int, dict]]:
    """Yield the line or row number and the fields of each record."""
    if Path(path).suffix.lower() == ".parquet":
        parquet = import_extra("pyarrow.parquet", "parquet")
        with open(path, "rb") as file:
            try:
                batches = parquet.ParquetFile(file).iter_batches()
                yield from enumerate((row for batch in batches for row in batch.to_pylist()), 1)
            except (ValueError, OSError) as error:
                raise ValueError(f"{path} is not a valid Parquet file: {error}") from None
        return
    for line_number, line in read_lines(path):
        try:
            record, end = _DECODER.raw_decode(line)
            if end < len(line) or type(record) is not dict:
                raise ValueError(f"got {line[:60]!r}")
        except (ValueError, RecursionError) as error:
            raise make_line_error(path, line_number, f"expected a JSON object ({error}).") from None
        yield line_number, record


def make_line_error(path: str | os.PathLike, line_number: int, problem: object) -> ValueError:
    unit = "row" if Path(path).suffix.lower() == ".parquet" else "line"
    return ValueError(f"{path}, {unit} {line_number}: {problem}")
