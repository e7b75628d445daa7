"""Selecting a bounded sample of training passages from a stream of texts."""

import heapq
import re
from collections.abc import Iterator
from typing import Any

from xxhash import xxh3_64_intdigest

from ..text.corpus import Corpus
from ..text.rows import read_chunks
from ..utils.parallel import track_progress

# A text of up to 256 UTF-8 bytes is one passage. A longer text is split into passages of up to 128,
# about 25 tokens of English or Chinese: each is one equation, at a cost proportional to its length.
# A passage ends the text, or else a sentence, or else a clause or a word, or else a character.
_PASSAGE = re.compile(
    rb"(?s)\A.{1,256}\Z|.{1,128}\Z|.{32,125}(?:[.!?]\s|\n|%b)|.{32,125}(?:\s|%b)"
    rb"|.{1,128}(?![\x80-\xbf])" % ("。|！|？".encode(), "，|；|、".encode())
)


def sample_passages(
    X: Any, max_samples: int, split: bool, verbose: int
) -> tuple[list[str], list[int], int]:
    """Return distinct passages in pseudorandom order, the row of each, and the row count of `X`.

    The sample has the smallest hashes, so it does not depend on the order of `X`, and the folds
    of a cross-validation share most of their passages. Without `split`, a text is one passage.
    """
    sample: dict[int, tuple[bytes, int]] = {}
    row, max_hash = -1, 2**64
    for row, text in enumerate(track_progress(_read_texts(X), verbose, "Sampling", unit=" texts")):
        data = text.encode("utf-8", "replace")
        for passage in map(bytes.strip, _PASSAGE.findall(data) if split else [data]):
            if passage and (key := xxh3_64_intdigest(passage)) <= max_hash:
                sample.setdefault(key, (passage, row))
        if len(sample) > 2 * max_samples:
            sample = {key: sample[key] for key in heapq.nsmallest(max_samples, sample)}
            max_hash = max(sample)
    selected = [sample[key] for key in sorted(sample)[:max_samples]]
    return [passage.decode() for passage, _ in selected], [index for _, index in selected], row + 1


def _read_texts(X: Any) -> Iterator[str]:
    """Yield each row as a string. The tokens of a tokenized row are joined by spaces."""
    for chunk in read_chunks(X.words.tolist() if isinstance(X, Corpus) else X):
        yield from chunk if isinstance(chunk[0], str) else map(" ".join, chunk)
