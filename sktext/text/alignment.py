"""Mapping the words of a normalized text back to offsets in the original string."""

import re
from functools import lru_cache
from itertools import accumulate, pairwise

import numpy as np

from ..utils.arrays import compute_offsets
from ._scan_kernels import SPACE
from .config import AnalyzerConfig
from .normalization import INVISIBLE, Normalizer
from .tokens import TokenSequences

# The prefixes of a longer cluster are not normalized one by one, which takes quadratic time.
_MAX_CLUSTER_LENGTH = 16


def locate_words(config: AnalyzerConfig, text: str) -> tuple[TokenSequences, np.ndarray]:
    """Return the words of `text`, stop words included, and a (start, end) row for each."""
    splitter, normalizer = config.splitter, config.normalizer
    if splitter.find_tokens is None:
        _, spans = splitter.split_texts([text])
        words = TokenSequences.from_batch((spans, np.array([0, len(spans.starts)])))
        starts, ends = spans.starts, spans.ends
        if splitter.collapses_spaces:  # which keeps the last byte of each run
            is_space = normalizer.normalize_texts([text], splitter.rules).classes == SPACE
            kept = np.flatnonzero(~(is_space[:-1] & is_space[1:]))
            starts, ends = kept[starts], kept[ends - 1] + 1
    else:
        words = splitter.read_words([[text]]).words
        starts, ends = _find_custom_tokens(config, normalizer(text), words.tolist()[0])
    offsets = compute_offsets(_measure_characters(normalizer, text))
    first = offsets.searchsorted(starts, "right") - 1
    # The end includes the following characters that were removed or composed, such as accents.
    stop = offsets.searchsorted(offsets[offsets.searchsorted(ends)], "right") - 1
    return words, np.column_stack((first, stop))


def _find_custom_tokens(config: AnalyzerConfig, text: str, tokens: list[str]) -> np.ndarray:
    """Return the start and end bytes of `tokens` in the normalized `text`."""
    if config.token_pattern is not None:
        pattern = re.compile(config.token_pattern)
        matches = pattern.finditer(text)
        bounds = [m.span(pattern.groups if m.lastindex else 0) for m in matches]
    else:
        bounds, end = [], 0
        for token in tokens:
            # A token may overlap the previous ones, as in jieba's search mode.
            overlap = 0 if text.startswith(token, end) else len(token) - 1
            start = text.find(token, max(0, end - overlap))
            if start < 0 and (start := text.rfind(token)) < 0:
                raise ValueError(f"tokenizer returned {token!r}, which is not part of the text.")
            bounds.append((start, end := start + len(token)))
    return compute_offsets(list(map(_count_bytes, text)))[np.array(bounds, int).reshape(-1, 2).T]


def _measure_characters(normalizer: Normalizer, text: str) -> list[int]:
    """Return the number of normalized bytes that each character of `text` produces."""
    combining = {c for c in set(text) if normalizer.is_combining(c) or INVISIBLE.match(c)}
    if not combining:
        lengths = {character: _count_bytes(normalizer(character)) for character in set(text)}
        return list(map(lengths.__getitem__, text))
    starts = [i for i, character in enumerate(text) if not i or character not in combining]
    clusters = (text[start:end] for start, end in pairwise([*starts, len(text)]))
    return [length for cluster in clusters for length in _measure_cluster(normalizer, cluster)]


@lru_cache(maxsize=2**12)
def _measure_cluster(normalizer: Normalizer, cluster: str) -> list[int]:
    total, prefixes = _count_bytes(normalizer(cluster)), range(1, len(cluster))
    sizes = [
        min(total, _count_bytes(normalizer(cluster[:n]).rstrip() or normalizer(cluster[0])))
        if n <= _MAX_CLUSTER_LENGTH
        else total
        for n in prefixes
    ]
    return [end - start for start, end in pairwise(accumulate([0, *sizes, total], max))]


def _count_bytes(text: str) -> int:
    return len(text.encode("utf-8", "surrogatepass"))
