"""Normalizing word lists, and checking that their entries can match a token."""

import dataclasses
from collections.abc import Iterable
from functools import lru_cache

from ..utils.validation import warn
from .config import AnalyzerConfig
from .dictionary import UserWord
from .normalization import Normalizer
from .variants import strip_diacritics


def normalize_user_words(normalizer: Normalizer, entries: list[UserWord]) -> tuple[UserWord, ...]:
    normalized = tuple((_normalize_entry(normalizer, word), count) for word, count in entries)
    pairs = zip(entries, normalized, strict=True)
    if erased := [word for (word, _), (result, _) in pairs if word.strip() and not result]:
        warn(f"Normalization erases the user_words {erased[:5]}. Check strip_accents.")
    return tuple(entry for entry in normalized if entry[0])


@lru_cache(maxsize=16)
def normalize_stop_words(
    normalizer: Normalizer, words: frozenset[str], strips_spaces: bool, strip_accents: str | None
) -> frozenset[str]:
    """`strip_accents` is the mode for stems, in which case words match with or without accents."""
    normalized = {
        _normalize_entry(normalizer, w) if strips_spaces else normalizer(w) for w in words
    }
    if strip_accents:
        normalized |= {strip_diacritics(word, strip_accents) for word in normalized}
    return frozenset(normalized)


@lru_cache(maxsize=16)
def find_unmatchable_stop_words(config: AnalyzerConfig) -> tuple[list[str], int]:
    """Return the stop words whose tokens are not removed, and the number that have tokens."""
    words = sorted(config.stop_words)
    chinese = "words" if config.han_stop_words or config.chinese == "search" else config.chinese
    rows = _split_entries(dataclasses.replace(config, chinese=chinese), words)
    pairs = zip(words, rows, strict=True)
    return [w for w, tokens in pairs if not config.stop_words.issuperset(tokens)], sum(
        map(bool, rows)
    )


def add_synonyms(config: AnalyzerConfig, groups: list[list[str]]) -> AnalyzerConfig:
    """Map each word to the canonical word of its group. Groups that share a word are merged."""
    parents: dict[str, str] = {}

    def find_root(word: str) -> str:
        while (parent := parents.setdefault(word, word)) != word:
            parents[word] = word = parents[parent]
        return word

    for group in groups:
        canonical, *others = (_normalize_entry(config.normalizer, word) for word in group)
        root = find_root(canonical)
        for word in others:
            parents[find_root(word)] = root
    words = list(parents)
    rows = zip(words, _split_entries(config, words), strict=True)
    split_words = [word for word, tokens in rows if tokens != [word]]
    ineffective = [word for word in words if word in config.stop_words or not word]
    user_words = config.user_words
    if config.has_custom_tokens:
        ineffective += split_words
    else:  # a synonym must be one token
        user_words += tuple((word, -1) for word in split_words if word)
    if ineffective:
        warn(
            f"The synonyms {ineffective[:5]} are stop words or not tokens, so they will not match."
        )
    synonyms = tuple((word, root) for word in words if (root := find_root(word)) != word)
    return dataclasses.replace(config, synonyms=synonyms, user_words=user_words)


def _normalize_entry(normalizer: Normalizer, word: str) -> str:
    return " ".join(normalizer(word).split())


def _split_entries(config: AnalyzerConfig, words: Iterable[str]) -> list[list[str]]:
    chunk = list(words)
    return config.splitter.read_words([chunk]).words.tolist() if chunk else []
