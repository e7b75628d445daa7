"""Detecting the layout of a vector file, and describing its errors."""

import codecs
import os
import re
from collections import Counter
from typing import NamedTuple

MAX_DIMENSIONS = 2**16

_HEADER = re.compile(rb"\s*(\d{1,18})[ \t]+(\d{1,18})[ \t\r]*(\n|\Z)")
_NUMBER = re.compile(rb"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_DECIMALS = re.compile(rb"[ \t][-+]?\d+(?:\.(\d*))?(?!\S)")
_QUOTED = re.compile(rb'"((?:[^"]|""|\\")+)"')
_UNSUPPORTED_FORMATS = {
    rb"\x80[\x02-\x05]": (
        "a pickle, such as gensim's own format, and loading one can run any code. If you trust "
        "it, load it with gensim and call WordVectors.from_gensim"
    ),
    rb"\xba\x16\x4f\x2f": (
        "a fastText model. Use its .vec file, or, to keep the subwords, call "
        "WordVectors.from_gensim(gensim.models.fasttext.load_facebook_vectors(path))"
    ),
    rb"\x93NUMPY": "a NumPy array, without words. Call WordVectors(words, numpy.load(path))",
    rb"(?i)\s*<(!doctype|html|head|\?xml)\b": "a web page. Download the file itself again",
    rb"version https://git-lfs": "a Git LFS pointer. Fetch the file itself with git lfs pull",
    rb"\xff\xfe|\xfe\xff|([^\0]\0){8}|(\0[^\0]){8}": "UTF-16 or UTF-32 text. Save it as UTF-8",
    rb"PK\x03\x04": "a zip archive. Rename it to end in .zip",
    rb"(?s).{257}ustar": "a tar archive. Extract the vectors from it",
    rb"\s*\Z": "empty. Download or save it again",
}
# Each pattern matches the text before the vector on all of the first lines.
_UNSUPPORTED_COLUMNS = {
    rb"-?\d+\.\d+([eE][-+]?\d+)?": (
        "has numbers but no words. Call WordVectors(words, numpy.loadtxt(path))"
    ),
    rb".*\d[,;]": "has commas or semicolons between its numbers. Use spaces or tabs alone",
    rb"\d+[ \t].+": "has row numbers before its words. Save it without them",
}


class Layout(NamedTuple):
    is_binary: bool
    n_dimensions: int
    n_words: int | None  # None without a header
    start: int  # of the first row
    quotes_all_words: bool


def detect_layout(head: bytes, path: str | os.PathLike) -> Layout:
    """Return the layout of a file that starts with `head`, which contains its first row."""
    start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    header = _HEADER.match(head, start)
    for pattern, cause in _UNSUPPORTED_FORMATS.items():
        if header is None and re.compile(pattern).match(head, start):
            raise ValueError(f"{path} is {cause}.")
    start = header.end() if header else start
    lines = [line for line in head[start : start + 2**20].split(b"\n", 32)[:32] if line.strip()]
    if header is None:
        # Words may end in numbers, so the most frequent width is used. A tie takes the larger,
        # which makes a short row an error, and never moves a coordinate into a word.
        widths = Counter(map(_count_numbers, lines))
        n_words, is_binary = None, False
        n_dimensions = max(widths, key=lambda width: (widths[width], width), default=0)
        if not n_dimensions:
            raise ValueError(
                f"{path} is not in word2vec, GloVe or fastText .vec format. Each line must be a "
                f"word and then numbers with decimal points, separated by spaces. It starts with "
                f"{head[:60]!r}."
            )
        if _is_column_header(lines[0], n_dimensions):
            start = head.index(lines[0], start) + len(lines.pop(0))
    else:
        n_words, n_dimensions = int(header[1]), int(header[2])
        is_binary = bool(lines) and _count_numbers(lines[0]) < n_dimensions
        is_binary = is_binary and not _is_text(head[start : start + 256 + 4 * n_dimensions])
        if len(lines) > 2 and not is_binary and min(map(_count_numbers, lines)) > n_dimensions:
            raise ValueError(
                f"Line 1 of {path} gives {n_dimensions} dimensions, but the rows have "
                f"{_count_numbers(lines[0])} numbers. Correct or remove that line."
            )
    if not 0 < n_dimensions <= MAX_DIMENSIONS:
        raise ValueError(
            f"Line 1 of {path} gives {n_dimensions:,} dimensions, where 1 to {MAX_DIMENSIONS:,} "
            "are possible. Check that the file contains word vectors."
        )
    words = [line.rsplit(None, n_dimensions)[0].strip() for line in lines]
    if header is None:
        _check_words(words, path)
    return Layout(is_binary, n_dimensions, n_words, start, all(map(_QUOTED.fullmatch, words)))


def unquote_word(word: bytes, quotes_all_words: bool) -> bytes:
    """Undo CSV quoting. If a file has unquoted words, needless quotes are part of the word."""
    match = _QUOTED.fullmatch(word)
    if match and (quotes_all_words or re.search(rb'[ \t"]', match[1])):
        return re.sub(rb'["\\]"', b'"', match[1])
    return word


def describe_invalid_line(line: bytes, n_dimensions: int) -> str:
    if b"\r" in line.strip():
        return "has a carriage return in it, where the other lines end with a line feed"
    fields = line.split()[1:]
    for field in fields[-n_dimensions:] if len(fields) >= n_dimensions else ():
        if not _NUMBER.fullmatch(field) or not abs(float(field)) < 3.4e38:
            return f"has {field.decode(errors='replace')[:40]!r} where a finite number is expected"
    return f"has {_count_numbers(line)} numbers after its word, where {n_dimensions} are expected"


def is_last_number_truncated(tail: bytes) -> bool:
    """Return whether the last number has fewer decimals than all of the preceding hundred.

    If the number of decimals varies, truncation is indistinguishable from a missing newline.
    """
    sizes = [len(decimals) for decimals in _DECIMALS.findall(tail)[-101:]]
    return len(sizes) > 100 and len(set(sizes[:-1])) == 1 and sizes[-1] < sizes[0]


def _is_column_header(line: bytes, n_dimensions: int) -> bool:
    """Return whether `line` is pandas' ``0 1 2 ...``. A short vector could match by chance."""
    labels = line.split()[-n_dimensions:]
    return n_dimensions > 4 and all(label == b"%d" % i for i, label in enumerate(labels))


def _check_words(words: list[bytes], path: str | os.PathLike) -> None:
    """Reject other column layouts, which would load because a word may contain any text."""
    for pattern, cause in _UNSUPPORTED_COLUMNS.items():
        if len(words) > 1 and all(re.fullmatch(pattern, word) for word in words):
            raise ValueError(f"{path} {cause}. It starts with {words[0][:60]!r}.")


def _count_numbers(line: bytes) -> int:
    fields = line.split()[:0:-1]
    return next((i for i, field in enumerate(fields) if not _NUMBER.fullmatch(field)), len(fields))


def _is_text(data: bytes) -> bool:
    try:
        codecs.utf_8_decode(data, "strict", False)
    except UnicodeDecodeError:
        return False
    return not _CONTROL.search(data)
