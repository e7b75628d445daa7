"""The Python blocks of the manual at commit af27852, and its examples, run unchanged.

Users have copied this code, so never edit fixtures/released_manual.json to make a test pass.
"""

import json
import re
import runpy
import sys
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest

MANUAL = json.loads(
    Path(__file__).with_name("fixtures").joinpath("released_manual.json").read_bytes()
)
PLOTTING_EXAMPLES = [
    name for name, lines in MANUAL["examples"].items() if "show_or_save()" in lines
]

matplotlib.use("Agg")
pytestmark = pytest.mark.filterwarnings("ignore:Glyph .* missing from")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


def write_source(path, lines):
    """Write `lines` to `path`, so that tracebacks show them, and return the source."""
    source = "\n".join(lines) + "\n"
    path.write_text(source, "utf-8")
    return source


def unload_example_modules():
    """Today's examples have modules with the same names, which other tests import."""
    for name in MANUAL["examples"]:
        sys.modules.pop(name.removesuffix(".py"), None)


@pytest.fixture
def run_example(tmp_path, monkeypatch):
    for name, lines in MANUAL["examples"].items():
        write_source(tmp_path / name, lines)
    monkeypatch.syspath_prepend(tmp_path)

    def run_script(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(tmp_path / name), run_name="__main__")

    unload_example_modules()
    yield run_script
    unload_example_modules()


def test_released_quickstart_prints_expected_hits(run_example, capsys):
    run_example("quickstart.py")
    output = capsys.readouterr().out
    assert re.search(r"1 +1 +refunds", output)
    assert re.search(r"1 +9 +退款", output)


@pytest.mark.parametrize("name", PLOTTING_EXAMPLES)
def test_released_example_saves_figure(name, run_example):
    run_example(name, "--save", "figure.png")
    assert plt.imread("figure.png").std() > 0.01


@pytest.mark.parametrize("page_name", MANUAL["pages"])
def test_released_page_runs(page_name, tmp_path):
    if page_name == "neural.md":
        pytest.importorskip("torch")
    namespace = {"__name__": "__main__"}
    for index, block in enumerate(MANUAL["pages"][page_name]):
        lines = block["lines"]
        if block["needs"]:  # a download, a data set or a cluster: check only the imported names
            lines = [line for line in lines if line.startswith("from sktext")]
        path = tmp_path / f"block_{index}.py"
        exec(compile(write_source(path, lines), path, "exec"), namespace)
