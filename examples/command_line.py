"""The command line of the examples that plot."""

import argparse
import csv
import gzip
from pathlib import Path

import matplotlib.pyplot as plt

_parser = argparse.ArgumentParser()
_parser.add_argument("--data", type=Path, help="a data set to use in place of the small sample")
_parser.add_argument("--save", type=Path, help="save the figure instead of showing it")
arguments = _parser.parse_args()


def read_columns(path: Path) -> list[tuple[str, ...]]:
    """Return the columns of a tab-separated file with a header."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
        _, *rows = filter(None, csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    return list(zip(*rows, strict=True))


def show_or_save_figure() -> None:
    if arguments.save:
        plt.savefig(arguments.save, dpi=90)
    else:
        plt.show()
