"""Seeded fuzzing of every parser. ``SKTEXT_FUZZ_CASES`` is the number of cases for each.

Run a long campaign with ``NUMBA_BOUNDSCHECK=1``, which the subprocess inherits.
"""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from .stored_files import STORED_TARGETS
from .text_formats import TEXT_TARGETS

CASE_COUNT = int(os.environ.get("SKTEXT_FUZZ_CASES", "100"))


@pytest.mark.skipif(sys.platform != "linux", reason="the memory limit reads /proc")
@pytest.mark.parametrize("targets", [TEXT_TARGETS, STORED_TARGETS], ids=["text", "stored"])
def test_mutated_input_parses_or_raises_value_error(targets):
    command = [sys.executable, "-m", "tests.fuzz.runner", "0", str(CASE_COUNT), *targets]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    lines = result.stdout.splitlines()
    assert result.returncode == 0, f"{lines[-1:]} {result.stderr}"
    assert [line for line in lines if "FAILED" in line] == []
    counts = Counter((name, outcome) for name, _, outcome in map(str.split, lines))
    assert counts.total() == CASE_COUNT * len(targets)
    assert all(counts[name, "parsed"] for name in targets)
