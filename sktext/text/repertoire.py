"""A fixed character repertoire, so that tokens do not depend on Python's Unicode version.

Unicode never changes the normalization or case folding of an assigned character. Characters that
were added after `UNICODE_VERSION` are treated as they were before: unassigned.
"""

import unicodedata
from bisect import bisect_right
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from itertools import groupby

UNICODE_VERSION = "16.0.0"


def is_newer_character(character: str) -> bool:
    if unicodedata.unidata_version == UNICODE_VERSION:
        return False
    return bisect_right(_read_unassigned_bounds(), ord(character)) % 2 == 1


def split_newer_characters(text: str) -> Iterable[tuple[str, bool]]:
    """Return the runs of `text`, each with whether its characters are outside the repertoire."""
    if unicodedata.unidata_version == UNICODE_VERSION:
        return [(text, False)]
    newer = set(filter(is_newer_character, set(text)))
    return [("".join(run), is_newer) for is_newer, run in groupby(text, newer.__contains__)]


@cache
def _read_unassigned_bounds() -> list[int]:
    """Return the alternating starts and stops of the ranges of general category Cn."""
    text = (files(__package__) / "data" / "unassigned.txt").read_text("ascii")
    return [int(bound, 16) for bound in text.split()]
