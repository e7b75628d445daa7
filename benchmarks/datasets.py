"""Load the benchmark corpora and the public evaluation sets."""

import gzip
import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold

from .harness import scale_size

PAIR_SETS = ("stsb-en", "stsb-zh", "lcqmc")
CLASSIFICATION_SETS = ("thucnews-titles", "waimai", "mr", "subj", "trec", "bbcsport")
CHINESE_SETS = ("stsb-zh", "lcqmc", "thucnews-titles", "waimai")
HUB_MODELS = {
    "en": "sentence-transformers/all-MiniLM-L6-v2",
    "zh": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}


def get_data_directory() -> Path:
    """Return the directory of the public evaluation sets."""
    return _get_directory("SKTEXT_DATA")


def get_inputs_directory() -> Path:
    """Return the directory of the large corpora and word vectors."""
    return _get_directory("SKTEXT_INPUTS")


def _get_directory(variable: str) -> Path:
    if variable not in os.environ:
        raise RuntimeError(f"Set {variable} to the directory that docs/benchmarks.md describes.")
    return Path(os.environ[variable])


def read_lines(file_name: str, n_lines: int | None = None) -> list[str]:
    """Return all lines of an input file, or `n_lines` evenly spaced ones (``--quick``: fewer)."""
    text = (get_inputs_directory() / file_name).read_text("utf-8")
    lines = text.removesuffix("\n").split("\n")
    if n_lines is None:
        return lines
    n_lines = scale_size(n_lines)
    return lines[:: len(lines) // n_lines][:n_lines]


def read_tsv(path: Path) -> list[list[str]]:
    """Return the columns of an unquoted TSV file with a header, or of ``{path}.gz``."""
    data = path.read_bytes() if path.exists() else gzip.decompress(Path(f"{path}.gz").read_bytes())
    rows = [line.split("\t") for line in data.decode().removesuffix("\n").split("\n")[1:]]
    return [list(column) for column in zip(*rows, strict=True)]


@cache
def load_pairs(name: str, split: str) -> tuple[np.ndarray, np.ndarray]:
    """Return texts of shape (n_pairs, 2) and their scores. For `lcqmc`, "train" reads "dev"."""
    split = "dev" if (name, split) == ("lcqmc", "train") else split
    first_texts, second_texts, scores = read_tsv(get_data_directory() / name / f"{split}.tsv")
    return np.array([first_texts, second_texts], dtype=object).T, np.array(scores, dtype=float)


@cache
def load_classification(name: str, n_folds: int = 5) -> tuple[list[str], np.ndarray, list[Any]]:
    """Return texts, labels and ``cv``: the published split, or seeded stratified folds."""
    if name == "thucnews-titles":
        paths = [get_data_directory() / name / f"{split}.tsv" for split in ("dev", "test")]
    elif name == "trec":
        paths = [get_inputs_directory() / f"trec-{split}.tsv" for split in ("train", "test")]
    elif name in ("mr", "subj"):
        paths = [get_inputs_directory() / f"{name}.tsv"]
    else:
        paths = [get_data_directory() / name / "all.tsv"]
    splits = [read_tsv(path) for path in paths]
    labels = np.array([label for split in splits for label in split[0]])
    texts = [text for split in splits for text in split[1]]
    if len(splits) == 2:
        return texts, labels, [tuple(np.split(np.arange(len(texts)), [len(splits[0][0])]))]
    folds = StratifiedKFold(n_folds, shuffle=True, random_state=0)
    return texts, labels, list(folds.split(texts, labels))
