"""Reading tables whose rows contain a query id, a document id and a number."""

import csv
import math
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from ..utils.io import read_lines
from .records import has_records, make_line_error, read_records

# Column names in order of precedence, in lowercase and without punctuation.
_QUERY_NAMES = "qid queryid topicid questionid queryno qno topic query"
_DOCUMENT_NAMES = "docno corpusid docid documentid passageid pid did document doc"

type Table = dict[str, dict[str, Any]]
type Row = tuple[int, str, str, str]  # line number, query id, document id, value


class TableFormat(NamedTuple):
    """`columns` maps the field count of a file without a header to the three column indices."""

    requirement: str
    columns: dict[int, tuple[int, int, int]]
    value_names: str
    value_type: type


def read_table(path: str | os.PathLike, table_format: TableFormat) -> Table:
    """Return ``{query id: {document id: value}}``."""
    table: Table = {}
    if has_records(path):
        rows = _read_record_rows(path, table_format)
    else:
        rows = _LineParser(path, table_format).parse_rows()
    for line_number, query, document, text in rows:
        number = _parse_number(text)
        if not (query and document):
            problem = f"an id is empty. {table_format.requirement}"
        elif not math.isfinite(number):
            problem = f"{text[:60]!r} is not a number. {table_format.requirement}"
        elif (value := table_format.value_type(number)) != number:
            problem = f"the grade {number} is not an integer. Read a run file with read_run."
        elif table.setdefault(query, {}).setdefault(document, value) != value:
            problem = f"query {query!r} already has another value for {document!r}. Keep one."
        else:
            continue
        raise make_line_error(path, line_number, problem)
    if not table:
        raise ValueError(f"{path} contains no rows. {table_format.requirement}")
    return table


def _read_record_rows(path: str | os.PathLike, table_format: TableFormat) -> Iterator[Row]:
    names, columns = None, None
    for line_number, record in read_records(path):
        if names != (names := list(record)):
            columns = _find_columns(names, table_format)
        if columns is None:
            raise make_line_error(path, line_number, f"got {names}. {table_format.requirement}")
        query, document, value = (
            "" if (x := record[names[i]]) is None else str(x) for i in columns
        )
        yield line_number, query, document, value


class _LineParser:
    """Splits the lines of one file. Its header, or else its first row, determines the layout."""

    def __init__(self, path: str | os.PathLike, table_format: TableFormat) -> None:
        self._path, self._format = path, table_format
        self._header: list[str] | None = None
        self._delimiter: str | None = None
        self._columns: tuple[int, ...] | None = None
        self._width, self._is_indented = 0, False

    def parse_rows(self) -> Iterator[Row]:
        for line_number, line in read_lines(self._path, strip=False):
            if line.lstrip()[0] == "#" and self._is_comment(line):
                continue
            if self._columns is None and (parsed := _parse_header(line, self._format)):
                self._header, self._delimiter, self._columns = parsed
                self._width, self._is_indented = len(parsed[0]), line[0] == " "
            elif any(fields := self._split_row(line)):
                query, document, value = self._get_columns(fields, line, line_number)
                yield line_number, fields[query], fields[document], fields[value]

    def _split_row(self, line: str) -> list[str]:
        fields = _split_fields(line, self._delimiter, unquote=self._header is not None)
        if self._delimiter:
            fields += [""] * (self._width - len(fields))
        elif self._is_indented and len(fields) == self._width + 1:
            del fields[0]  # the index column of pandas, which has no name
        elif not self._header and 6 in self._format.columns and _has_extra_run_fields(fields):
            del fields[6:]  # trec_eval ignores the fields after the name of a run
        return fields

    def _get_columns(self, fields: list[str], line: str, line_number: int) -> tuple[int, ...]:
        """Return the indices of the three columns, or raise if `fields` do not fit the layout."""
        if self._columns is None:
            self._width, self._columns = len(fields), self._format.columns.get(len(fields))
            if self._width == 4 and fields[0] == "0" and fields[1] not in ("0", "Q0"):
                problem = "add a header, or remove the index column."
                raise make_line_error(self._path, line_number, problem)
        if self._columns is None or len(fields) < self._width or any(fields[self._width :]):
            header = self._header
            expected = f"Expected the columns {header}." if header else self._format.requirement
            problem = f"got {line.strip()[:60]!r}. {expected}"
            raise make_line_error(self._path, line_number, problem)
        return self._columns

    def _is_comment(self, line: str) -> bool:
        """A line that starts with # is a row if it is well formed, as with the id ``#topic``."""
        if self._delimiter and self._delimiter in line and self._columns and self._columns[0]:
            return False  # the first column may contain any document id
        fields = self._split_row(line)
        columns = self._columns or self._format.columns.get(len(fields))
        if not columns or len(fields) != (self._width or len(fields)) or fields[0][1:2] in " #":
            return True
        is_trec_row = len(fields) > 3 and fields[1] in ("0", "Q0")
        is_delimited = is_trec_row or (self._delimiter or "\t") in line
        return not is_delimited or math.isnan(_parse_number(fields[columns[2]]))


def _parse_number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _has_extra_run_fields(fields: list[str]) -> bool:
    """A number in the column of the run name means that an id such as ``Apollo 11`` was split."""
    return len(fields) > 6 and fields[3].isdigit() and math.isnan(_parse_number(fields[5]))


def _parse_header(line: str, table_format: TableFormat) -> tuple | None:
    """Return the column names, the delimiter and the column indices, if `line` is a header."""
    for delimiter in ("\t", ",", ";", None):
        names = _split_fields(line, delimiter, unquote=True)
        if (delimiter or "") in line and (columns := _find_columns(names, table_format)):
            return names, delimiter, columns
    return None


def _split_fields(line: str, delimiter: str | None, unquote: bool) -> list[str]:
    """Split at `delimiter`, or else at tabs, between which an id may contain spaces.

    Between spaces, as in trec_eval, a quote is part of an id, unless the line starts with one.
    """
    if delimiter is None or delimiter not in line:
        line, delimiter = line.strip(), None
        if line.count("\t") > 1:
            delimiter = "\t"
        elif '"' not in line or not (unquote or line[0] == '"'):
            return line.split()
    fields = line.rstrip().split(delimiter)
    if '"' in line:
        with suppress(csv.Error):  # the quotes are not CSV quoting, so they are part of an id
            fields = next(csv.reader([line.rstrip()], delimiter=delimiter or " ", strict=True))
    return list(map(str.strip, fields))


def _find_columns(names: Iterable[str], table_format: TableFormat) -> tuple[int, ...] | None:
    """Return the indices of the query, document and value columns, if `names` has all three."""
    indices = {re.sub(r"[\W_]", "", name.lower()): index for index, name in enumerate(names)}
    matches = [
        [indices[name] for name in aliases.split() if name in indices]
        for aliases in (_QUERY_NAMES, _DOCUMENT_NAMES, table_format.value_names)
    ]
    return tuple(match[0] for match in matches) if all(matches) else None
