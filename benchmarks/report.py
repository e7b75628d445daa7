"""Collect the rows of a section as Markdown tables, and write them into the manual."""

import gc
import re
import sys
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

from .harness import Comparison, Measurement, Metric, Row

_BEGIN_MARKER, _END_MARKER = "<!-- begin results -->\n", "<!-- end results -->\n"
_SECTION_MARKER = re.compile(r"^<!-- section: (\w+) -->\n", re.MULTILINE)
_HEADER = "Job | sktext | Peer | Ratio | MB\n:--|--:|:--|--:|--:"
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def format_cells(cells: Iterable[str]) -> str:
    """Return one line of a Markdown table."""
    return f"| {' | '.join(cells)} |"


def print_table(rows: Iterable[list[str]]) -> None:
    """Print a Markdown table incrementally. The first row is the header."""
    for row_index, row in enumerate(rows):
        print(format_cells(row), flush=True)
        if row_index == 0:
            print(format_cells(["---"] * len(row)))
    print()


def format_row(row: Row, footnote_marker: str = "") -> str:
    """Return the table line of a `Comparison`, or the list item of a `Metric`."""
    if isinstance(row, Metric):
        return f"- {row.name}: {row.value}"
    return " | ".join(
        [
            row.job,
            _format_duration(row.measurement.seconds),
            row.peer_name + footnote_marker,
            f"{_format_number(row.ratio)}x",
            f"{_format_memory(row.measurement)}/{_format_memory(row.peer_measurement)}",
        ]
    )


def format_comparisons(rows: list[Comparison]) -> str:
    """Return one table, and each distinct agreement once, as a footnote if there are several."""
    agreements = list(dict.fromkeys(row.agreement for row in rows))
    markers = {
        agreement: str(number).translate(_SUPERSCRIPTS) if len(agreements) > 1 else ""
        for number, agreement in enumerate(agreements, 1)
    }
    lines = [format_row(row, markers[row.agreement]) for row in rows]
    footnotes = "; ".join(marker + agreement for agreement, marker in markers.items())
    return "\n".join([_HEADER, *lines, "", f"Results: {footnotes}."])


def format_section(docstring: str, rows: list[Row]) -> str:
    """Return `docstring` under a heading, a table of the comparisons, and a list of the metrics."""
    title, _, description = docstring.strip().partition("\n")
    comparisons = [row for row in rows if isinstance(row, Comparison)]
    paragraphs = [
        f"### {title.removesuffix('.')}",
        description.strip(),
        format_comparisons(comparisons) if comparisons else "",
        "\n".join(format_row(row) for row in rows if isinstance(row, Metric)),
    ]
    return "".join(f"{paragraph}\n\n" for paragraph in paragraphs if paragraph)


def run_section(name: str) -> str:
    """Measure section `name`, logging each row to stderr, and return its Markdown."""
    module = import_module(f"{__package__}.sections.{name}")
    rows = []
    for row in module.measure_rows():
        print(format_row(row), file=sys.stderr, flush=True)
        rows.append(row)
    gc.unfreeze()  # Extension modules report frozen objects as leaks at exit.
    return format_section(module.__doc__, rows)


def write_section(path: Path, name: str, markdown: str, section_names: Iterable[str]) -> None:
    """Replace section `name` between the markers in `path`, and keep the other `section_names`."""
    head, remainder = path.read_text("utf-8").split(_BEGIN_MARKER)
    results, tail = remainder.split(_END_MARKER)
    fields = _SECTION_MARKER.split(results)
    sections = dict(zip(fields[1::2], fields[2::2], strict=True)) | {name: markdown}
    results = "".join(
        f"<!-- section: {key} -->\n{sections[key]}" for key in section_names if key in sections
    )
    path.write_text(head + _BEGIN_MARKER + results + _END_MARKER + tail, "utf-8")


def _format_number(value: float) -> str:
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"


def _format_duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{_format_number(seconds * scale)} {unit}"


def _format_memory(measurement: Measurement) -> str:
    megabytes = measurement.megabytes
    return "-" if megabytes is None else f"{megabytes:,.{int(megabytes < 10)}f}"
