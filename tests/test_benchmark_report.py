"""`python -m benchmarks --write` replaces one section of the manual."""

import shutil

from benchmarks.__main__ import MANUAL_PATH, find_sections
from benchmarks.harness import Comparison, Measurement, Metric
from benchmarks.report import format_section, write_section


def test_section_has_one_table_with_footnotes():
    rows = [
        Comparison("Fit", Measurement(0.5, 12), "first", Measurement(2, 3), "equal"),
        Metric("Size", "1 MB"),
        Comparison("Search", Measurement(2e-4), "second", Measurement(1e-4), "approximate"),
    ]
    assert format_section("Title.\n\nMethod.\n", rows).split("\n\n") == [
        "### Title",
        "Method.",
        "Job | sktext | Peer | Ratio | MB\n"
        ":--|--:|:--|--:|--:\n"
        "Fit | 500 ms | first¹ | 4.00x | 12/3.0\n"
        "Search | 200 µs | second² | 0.50x | -/-",
        "Results: ¹equal; ²approximate.",
        "- Size: 1 MB",
        "",
    ]


def test_write_section_keeps_other_text(tmp_path):
    path = shutil.copy(MANUAL_PATH, tmp_path / "page.md")
    head, remainder = path.read_text("utf-8").split("<!-- section: bm25 -->\n")
    write_section(path, "bm25", "New text\n\n", find_sections())
    tail = remainder[remainder.index("<!--") :]
    assert path.read_text("utf-8") == f"{head}<!-- section: bm25 -->\nNew text\n\n{tail}"
