"""The dictionaries of the tokenizer: jieba's words and HMM, and user words.

jieba's data files are read in place. Its code is never imported.
"""

import math
import pickle
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from . import _dictionary_kernels as kernels
from .dispatch import compile_once
from .normalization import NormalizedText
from .spans import Spans, delimit, encode

CHINESE_MODES = {
    "words": kernels.WORDS,
    "search": kernels.SEARCH,
    "chars": kernels.CHARACTERS,
    "bigrams": kernels.BIGRAMS,
    "chars+bigrams": kernels.CHARACTERS_AND_BIGRAMS,
}
# A word and its frequency, or -1 for an automatic one.
type UserWord = tuple[str, int]

_LOG_ZERO = -3.14e100  # jieba's log of zero
_N_HAN = 0x9FD6 - kernels.FIRST_HAN

_segment_words = compile_once(kernels.segment_words)


class Trie:
    """A trie with capacity for `n_nodes` prefixes. `_dictionary_kernels` describes the layout."""

    def __init__(self, n_nodes: int) -> None:
        size = kernels.ROOTS + (1 << (3 * n_nodes // 2 + 1).bit_length())
        nodes = np.zeros((size, 2), np.int64)  # interleaved, so that a node is one cache miss
        self.edges, self.weights = nodes[:, 0], nodes.view(np.float64)[:, 1]
        self.weights.fill(-1.0)

    def insert_words(self, words: Spans) -> np.ndarray:
        nodes = np.empty(len(words.starts), np.int64)
        kernels.insert_words(self.edges, *words, nodes)
        return nodes


class ProtectedWordMatcher:
    """Matches the user words that are one token wherever they occur between word boundaries."""

    def __init__(self, words: Sequence[str]) -> None:
        self._trie = Trie(sum(map(len, words)))
        self._trie.weights[self._trie.insert_words(delimit(encode(words)))] = 0.0
        self.has_spaces = any(" " in phrase for phrase in words)

    def mark_words(self, text: NormalizedText) -> NormalizedText:
        if self.has_spaces:
            text = text.collapse_spaces()
        kernels.mark_protected_words(
            self._trie.edges, self._trie.weights, text.buffer, text.classes
        )
        return text


class Segmenter:
    """Segments Han runs as jieba does after ``add_word`` for each of `user_words`."""

    def __init__(
        self, lowercase: bool, forces_splits: bool, user_words: Sequence[UserWord]
    ) -> None:
        text = _find_jieba_file("dict.txt").read_bytes()
        buffer = np.frombuffer(text.lower() if lowercase else text, np.uint8)
        starts, ends, counts = np.empty((3, text.count(b"\n")), np.int64)
        kernels.parse_dictionary(buffer, starts, ends, counts)
        # jieba's words have about 1.43 distinct prefixes each.
        trie = Trie(3 * len(starts) // 2 + sum(len(word) for word, _ in user_words))
        nodes = trie.insert_words(Spans(buffer, starts, ends))
        # math.log, as in jieba: NumPy's vectorized log can differ in the last bit and change a tie.
        distinct, inverse = np.unique(counts, return_inverse=True)
        trie.weights[nodes] = np.array([math.log(count) for count in distinct.tolist()])[inverse]
        total = int(counts.sum())
        if user_words:
            frequencies = np.zeros(len(trie.edges), np.int64)
            frequencies[nodes] = counts
            spans = delimit(encode([word for word, _ in user_words]))
            user_nodes = trie.insert_words(spans)
            user_frequencies = np.array([frequency for _, frequency in user_words], np.int64)
            total = kernels.add_frequencies(
                trie.edges,
                trie.weights,
                frequencies,
                total,
                tuple(spans),
                user_nodes,
                user_frequencies,
                *_allocate_work_space(spans),
            )
            if forces_splits:
                trie.weights[user_nodes[frequencies[user_nodes] == 0]] = kernels.FORCE_SPLIT
        self.model = (trie.edges, trie.weights, math.log(total), forces_splits), _load_hmm()


def segment_han(text: NormalizedText, spans: Spans, chinese: str, dictionary: tuple) -> Spans:
    """Segment the Han runs among `spans`. `dictionary` is the arguments of `get_segmenter`."""
    mode = CHINESE_MODES[chinese]
    # Search mode returns fewer than three tokens per character.
    capacity = len(text.buffer) * (3 if mode == kernels.SEARCH else 1)
    starts, ends = np.empty(capacity, np.int64), np.empty(capacity, np.int64)
    arguments = (mode, text.classes, tuple(spans))
    if mode in (kernels.WORDS, kernels.SEARCH):
        model = get_segmenter(*dictionary).model
        size = _segment_words(*model, *arguments, *_allocate_work_space(spans), starts, ends)
    else:
        size = kernels.segment_characters(*arguments, starts, ends)
    return Spans(text.buffer, starts[:size], ends[:size])


@lru_cache(maxsize=8)
def get_segmenter(lowercase: bool, forces_splits: bool, user_words: frozenset) -> Segmenter:
    """Share the 18 MB trie between equal analyzers. `user_words` has (index, word, frequency)."""
    return Segmenter(lowercase, forces_splits, [entry[1:] for entry in sorted(user_words)])


def _allocate_work_space(spans: Spans) -> tuple[np.ndarray, np.ndarray]:
    size = len(spans.buffer) + 1
    return np.empty((5, size), np.int64), np.empty(size)


def _find_jieba_file(name: str) -> Path:
    spec = find_spec("jieba")
    if spec is None or spec.origin is None:
        raise ImportError(
            "Chinese word segmentation requires jieba's dictionary: pip install jieba"
        )
    return Path(spec.origin).parent / name


@cache
def _load_hmm() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the initial, transition and emission log probabilities of the states BEMS."""
    initial, transitions, emitted = (
        pickle.loads(_find_jieba_file(f"finalseg/prob_{name}.p").read_bytes())
        for name in ("start", "trans", "emit")
    )
    emissions = np.full((0x10000, 4), _LOG_ZERO)
    for column, state in enumerate("BEMS"):
        emissions[list(map(ord, emitted[state])), column] = list(emitted[state].values())
    return (
        np.array([initial[state] for state in "BEMS"]),
        np.array([[transitions[old].get(new, _LOG_ZERO) for new in "BEMS"] for old in "BEMS"]),
        emissions[kernels.FIRST_HAN : kernels.FIRST_HAN + _N_HAN].copy(),
    )
