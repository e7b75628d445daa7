"""The examples and the code of the manual run, and its links resolve."""

import os
import re
import runpy
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from types import SimpleNamespace

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.feature_extraction.text import HashingVectorizer

import sktext
import sktext.distributed
import sktext.evaluation
from sktext.vectors import encoders

ROOT = Path(__file__).parent.parent
PAGES = sorted([ROOT / "CHANGELOG.md", *ROOT.glob("README*.md"), *ROOT.glob("docs/**/*.md")])
# A comment before a block names an environment variable, without which it is only compiled.
CODE_BLOCK = re.compile(
    r"(?:<!-- requires: (?P<variable>\w+) -->\n)?```(?P<language>[^\n]*)\n(?P<code>.*?)```",
    re.DOTALL,
)
LINK = re.compile(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)")

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


def run_example(name, monkeypatch, *arguments):
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.delitem(sys.modules, "command_line", raising=False)
    monkeypatch.setattr(sys, "argv", [name, *arguments])
    runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")


def test_quickstart_prints_expected_hits(monkeypatch, capsys):
    run_example("quickstart.py", monkeypatch)
    output = capsys.readouterr().out
    assert re.search(r"1 +1 +refunds", output)
    assert re.search(r"1 +9 +退款", output)


def test_rag_example_retrieves_updated_passages(monkeypatch, capsys):
    run_example("rag_retrieval.py", monkeypatch)
    english, chinese = capsys.readouterr().out.strip().split("\n\n")
    assert english.splitlines()[1].startswith("[refunds] Refunds reach your card two working days")
    assert english.isascii()
    assert "[payment]" not in english
    assert chinese.splitlines()[1].startswith("[退款]")


def test_faq_example_answers_or_abstains(monkeypatch, capsys):
    run_example("faq_bot.py", monkeypatch)
    answers = re.findall(r"^    (\w+)", capsys.readouterr().out, re.MULTILINE)
    assert answers == ["Forgot", "订单完成后可以申请电子发票", "No", "No"]


def test_deduplication_example_finds_copies(monkeypatch, capsys):
    run_example("deduplicate.py", monkeypatch)
    output = capsys.readouterr().out
    assert re.findall(r"Rows (\d+) and (\d+)", output) == [("0", "16"), ("2", "17"), ("11", "18")]
    for expected in ("Kept 16 of 19", "New: Gift", "Leaked: Delivery", "clusters: [0 1 0 2]"):
        assert expected in output


@pytest.mark.parametrize(
    "name",
    sorted(
        p.name
        for p in ROOT.glob("examples/*.py")
        if "\nshow_or_save_figure()" in p.read_text("utf-8")
    ),
)
def test_example_saves_figure(name, monkeypatch):
    run_example(name, monkeypatch, "--save", "figure.png")
    assert plt.imread("figure.png").std() > 0.01


@pytest.fixture
def encoder_models(monkeypatch):
    """Mock sentence-transformers, unless it is installed and ``SKTEXT_HUB`` allows downloads."""
    if os.environ.get("SKTEXT_HUB") != "1" or not find_spec("sentence_transformers"):
        module = SimpleNamespace(SentenceTransformer=MockModel, CrossEncoder=MockModel)
        monkeypatch.setitem(sys.modules, "sentence_transformers", module)
        monkeypatch.setattr(encoders, "_resolve_commit", lambda name, revision: (name, "mock"))


class MockModel:
    """An encoder and cross-encoder that compares hashed character n-grams."""

    def __init__(self, name, revision=None):
        self.vectorizer = HashingVectorizer(analyzer="char_wb", ngram_range=(2, 3), n_features=256)

    def encode(self, texts):
        return self.vectorizer.transform(texts).toarray()

    def predict(self, pairs):
        return [np.dot(*self.encode(pair)) for pair in pairs]


def get_page_id(page):
    return page.relative_to(ROOT).as_posix()


def read_prose(page):
    return CODE_BLOCK.sub("", page.read_text("utf-8"))


def get_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=get_page_id)
def test_page_code_runs(page, encoder_models):
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    if page.name == "neural.md":
        pytest.importorskip("torch")
    for block in CODE_BLOCK.finditer(text):
        if block["language"] == "python":
            # Padding keeps the line numbers of the page in tracebacks.
            source = "\n" * text.count("\n", 0, block.start("code")) + block["code"]
            compiled = compile(source, page, "exec")
            if not block["variable"] or os.environ.get(block["variable"]):
                exec(compiled, namespace)


@pytest.mark.parametrize("page", PAGES, ids=get_page_id)
def test_page_links_resolve(page):
    for path, anchor in LINK.findall(read_prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in get_anchors(target), f"{path}#{anchor}"


def test_readme_links_to_every_page():
    targets = {ROOT / path for path, _ in LINK.findall(read_prose(ROOT / "README.md"))}
    assert set(PAGES) - targets == {ROOT / "README.md", ROOT / "docs" / "changelog.md"}


def test_api_reference_lists_every_public_name():
    pages = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/api/*.rst"))
    documented = [resolve_name(name) for name in re.findall(r"auto\w+:: (\S+)", pages)]
    for module in (sktext, sktext.distributed, sktext.evaluation):
        assert [name for name in module.__all__ if getattr(module, name) not in documented] == []


def test_version_matches_project_and_changelog():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    latest_release = re.search(r"^## (.*)", read_prose(ROOT / "CHANGELOG.md"), re.MULTILINE)[1]
    assert sktext.__version__ == project["version"] == latest_release
