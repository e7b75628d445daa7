"""User-provided word counts or weights, from a mapping or a file."""

import os
import re
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

from ..text.normalization import Normalizer
from ..text.spans import delimit
from ..text.vocabulary import Vocabulary, intern
from ..utils.io import read_lines

# Matches a word that includes another column, a separator or a quote.
_MALFORMED_WORD = re.compile(r'\S\s|.[,:;"]$')


def read_word_values(
    name: str, source: Any, normalizer: Normalizer, *, is_count: bool
) -> tuple[Vocabulary, np.ndarray]:
    """Return the normalized words and the values of a mapping or a file of ``word number`` lines.

    Words with one normal form are summed if `is_count`. Otherwise the word that is already
    normalized takes precedence, and then the first.
    """
    if not isinstance(source, str | os.PathLike):
        return _normalize_pairs(name, list(source.items()), normalizer, is_count)
    status = os.stat(source)
    version = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return _read_file(name, os.path.abspath(source), version, normalizer, is_count)


@lru_cache(maxsize=2)  # for the fits of a grid search
def _read_file(
    name: str, path: str, version: tuple, normalizer: Normalizer, is_count: bool
) -> tuple[Vocabulary, np.ndarray]:
    return _normalize_pairs(name, _read_pairs(path), normalizer, is_count)


def _normalize_pairs(
    name: str, pairs: list, normalizer: Normalizer, is_count: bool
) -> tuple[Vocabulary, np.ndarray]:
    if not pairs:
        raise ValueError(f"{name} contains no words. Pass at least one, with its value.")
    for word, value in pairs:
        # The check for float first avoids the slow abstract class check on large files.
        is_typed = isinstance(word, str) and isinstance(value, (float, Real))
        if not is_typed or not 0 <= float(value) < np.inf:
            raise ValueError(
                f"{name} must map each word to a finite number of at least 0; "
                f"got {word!r}: {value!r}."
            )
    words, values = [word for word, _ in pairs], np.array([value for _, value in pairs], float)
    vocabulary, ids = intern(delimit(normalizer.normalize_texts(words).buffer))
    if is_count:
        return vocabulary, np.bincount(ids, values)
    order = np.argsort(vocabulary.find(words) < 0, kind="stable")
    return vocabulary, values[order[np.unique(ids[order], return_index=True)[1]]]


def _read_pairs(path: str | os.PathLike) -> list[tuple[str, float]]:
    pairs = []
    for line_number, line in read_lines(path, strip=False):
        fields = line.rsplit(None, 1)
        if len(fields) == 1 and line[0].isspace():  # the word is a space, such as U+3000
            fields.insert(0, "")
        try:
            pairs.append((fields[0].strip(), float(fields[1])))
        except IndexError, ValueError:
            raise ValueError(
                f"Line {line_number} of {path} is {line.strip()[:60]!r}. Each line must be a "
                "word, a space or tab, and a number, with no header."
            ) from None
    malformed = [word for word, _ in pairs[:32] if _MALFORMED_WORD.search(word)]
    if 2 * len(malformed) > len(pairs[:32]):
        raise ValueError(
            f"{path} has words such as {malformed[0][:60]!r}, which match no token. Each line "
            "must be a word, a space or tab, and a number, without other columns or quotes."
        )
    return pairs
