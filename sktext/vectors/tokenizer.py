"""A Hugging Face tokenizer that maps words to rows of an embedding matrix."""

import json
import re
from collections import deque
from functools import cached_property
from types import SimpleNamespace
from unicodedata import category

import numpy as np

from ..text.vocabulary import Vocabulary
from ..utils.arrays import CSRArrays
from ..utils.immutable import Immutable
from ..utils.validation import import_extra
from ._subword_kernels import SKIPPED, UNKNOWN
from .index import WordIndex
from .subword_cache import SubwordCache

_SPACE_MARKERS = "▁Ġ "
_UNENCODABLE = re.compile("[\0\ud800-\udfff]")
_MAX_CACHED_WORDS = 2**18  # about 20 MB
_MAX_CACHES = 4


class HubTokenizer(Immutable):
    """Tokenizes words as the ``tokenizer.json`` in `definition` does.

    `token_rows` has the matrix row of each token id, or a negative code from `_subword_kernels`.
    `restores_sigma` undoes the case folding of a word's final Greek sigma.
    """

    definition: str
    token_rows: np.ndarray
    restores_sigma: bool

    def __init__(self, definition: str, token_rows: np.ndarray, restores_sigma: bool) -> None:
        self._set(definition=definition, token_rows=token_rows, restores_sigma=restores_sigma)

    def tokenize_words(self, words: Vocabulary, word_rows: np.ndarray) -> CSRArrays:
        """Return the token rows of each word whose entry in `word_rows` is -1."""
        # A call owns its cache, so threads, forks and interrupts require no lock.
        idle_caches = self._backend.idle_caches
        try:
            cache = idle_caches.pop()
        except IndexError:
            cache = SubwordCache(self.token_rows)
        subwords = cache.get_subwords(words, word_rows, self._encode_words)
        if len(cache) <= _MAX_CACHED_WORDS:
            idle_caches.append(cache)
        return subwords

    def _encode_words(self, words: list[str]) -> np.ndarray:
        """Return the int32 token ids, with -1 after each word, from one call of the library."""
        inputs = words
        if _UNENCODABLE.search("".join(words)):
            inputs = ["" if _UNENCODABLE.search(word) else word for word in words]
        text = " " + "\0 ".join(inputs) + "\0"
        text = text.replace("σ\0", "ς\0") if self.restores_sigma else text
        ids = np.array(self._backend.encode(text, add_special_tokens=False).ids, np.int32)
        ids[is_separator := ids == self._backend.separator_id] = -1
        if np.count_nonzero(is_separator) != len(words):  # the kernel relies on this
            raise ValueError("The tokenizer drops or inserts NUL tokens. Use another tokenizer.")
        return ids

    @cached_property
    def _backend(self) -> SimpleNamespace:
        """The library's `encode`, with NUL as a separator token, and caches of its results."""
        library = import_extra("tokenizers", "hub")
        tokenizer = library.Tokenizer.from_str(self.definition)
        tokenizer.add_tokens([library.AddedToken("\0", normalized=False)])
        # sentence-transformers requires tokenizers 0.23, which has no `compile`.
        tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        return SimpleNamespace(
            encode=tokenizer.encode,
            separator_id=tokenizer.token_to_id("\0"),
            idle_caches=deque(maxlen=_MAX_CACHES),
        )


def get_token_ids(definition: dict) -> dict[str, int]:
    """Return the id of each token in a parsed ``tokenizer.json``."""
    ids = definition["model"]["vocab"]
    if isinstance(ids, list):  # Unigram's tokens and scores
        ids = {token: token_id for token_id, (token, _) in enumerate(ids)}
    return ids | {token["content"]: token["id"] for token in definition.get("added_tokens", ())}


def strip_markers(token: str) -> str:
    """Return the text of a token, without its word-start or continuation marker."""
    return token.removeprefix("##").lstrip(_SPACE_MARKERS).replace("▁", " ")


def is_punctuation(text: str) -> bool:
    """Return whether `text` is only punctuation. ``#`` is not, because it distinguishes C#."""
    return all(character != "#" and category(character)[0] == "P" for character in text)


def arrange_tokens(definition: str) -> tuple[HubTokenizer, Vocabulary, np.ndarray, int]:
    """Return the tokenizer, the words that have a row, each row's token id, and the alias count.

    The rows are the words that are one token, their aliases, and then all other tokens. An alias
    is the normal form of a cased or traditional Chinese word, which analyzers produce.
    """
    parsed = json.loads(definition) | {"padding": None, "truncation": None}
    model, ids = parsed["model"], get_token_ids(parsed)
    codes = np.arange(max(ids.values()) + 1, dtype=np.int32)
    codes[[ids[marker] for marker in _SPACE_MARKERS if marker in ids]] = SKIPPED
    if (unknown_id := model.get("unk_id", ids.get(model.get("unk_token")))) is not None:
        codes[unknown_id] = UNKNOWN
    tokenizer = HubTokenizer(json.dumps(parsed, ensure_ascii=False), codes, restores_sigma=True)

    prefix = model.get("continuing_subword_prefix")
    is_word = {token["content"]: not token["special"] for token in parsed.get("added_tokens", ())}
    candidates = Vocabulary(
        strip_markers(token)
        for token in sorted(ids, key=ids.__getitem__)
        if is_word.get(token, not token.startswith(prefix) if prefix else token[:1] in "▁Ġ ")
    )
    tokens = tokenizer.tokenize_words(candidates, np.full(len(candidates), -1, np.int32))
    single = (tokens.row_lengths == 1).nonzero()[0]
    single = single[np.sort(np.unique(tokens.indices[tokens.offsets[single]], True)[1])]
    words, word_tokens = candidates.take(single), tokens.indices[tokens.offsets[single]]

    _, aliases, alias_rows, _ = WordIndex.from_words(words)
    kept = np.flatnonzero([alias[:1].isalpha() for alias in aliases])
    other_tokens = np.delete(np.arange(len(codes)), word_tokens)
    row_tokens = np.concatenate([word_tokens, word_tokens[alias_rows[kept]], other_tokens])
    token_rows = np.where(codes < 0, codes, np.unique(row_tokens, True)[1]).astype(np.int32)
    tokenizer = HubTokenizer(tokenizer.definition, token_rows, restores_sigma=True)
    return tokenizer, Vocabulary([*words, *aliases.tolist(kept)]), row_tokens, len(kept)
