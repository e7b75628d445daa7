"""Distinct strings with consecutive ids, stored in flat arrays."""

import secrets
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Self

import numpy as np
from xxhash import xxh3_64_intdigest

from ..utils.arrays import as_read_only, compute_offsets, invert_index_map
from ..utils.immutable import Immutable
from ..utils.records import Fields, require, require_array, require_indices, require_type
from . import _vocabulary_kernels as kernels
from .dispatch import compile_once
from .spans import END, Spans, decode, delimit, encode, split

type Strings = Vocabulary | Spans | Iterable[str]

MAX_TERMS = 2**30
# Below this size, a file omits the hash table, which is rebuilt in a few milliseconds.
_MIN_CACHED_TERMS = 2**19
# Secret, so that nobody can prepare colliding tokens. It affects no id and is never stored.
_PROCESS_SEED = secrets.randbits(63)

_compute_keys = compile_once(kernels.compute_keys)
_rehash_keys = compile_once(kernels.rehash_keys)
_find_ids = compile_once(kernels.find_ids)
_insert_spans = compile_once(kernels.insert_spans)
_compute_positions = compile_once(kernels.compute_positions)
_gather_terms = compile_once(kernels.gather_terms)


class Vocabulary(Immutable):
    """Distinct strings, numbered in order of first appearance.

    Attributes
    ----------
    text, offsets : ndarray
        String ``i`` is the UTF-8 in ``text[offsets[i]:offsets[i + 1]]``.
    """

    text: np.ndarray
    offsets: np.ndarray

    def __init__(self, strings: Strings = ()) -> None:
        self._set(**vars(intern(strings)[0]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> str:
        return self.tolist(np.array([range(len(self))[index]]))[0]

    def __iter__(self) -> Iterator[str]:
        return iter(self.tolist())

    def __contains__(self, string: object) -> bool:
        return isinstance(string, str) and bool(self.find([string])[0] >= 0)

    def __repr__(self) -> str:
        return f"<Vocabulary of {len(self):,} strings>"

    @property
    def spans(self) -> Spans:
        return Spans(self.text, self.offsets[:-1], self.offsets[1:])

    @cached_property
    def arrays(self) -> tuple:
        """The hash table that kernels take: text, offsets, keys, slots and seed."""
        return self.text, self.offsets, *self._build_hash_table(_PROCESS_SEED)

    def find(self, strings: Strings) -> np.ndarray:
        """Return the int32 id of each string, or -1."""
        table = self.arrays
        spans = _hash_strings(strings, table[4])
        ids = np.empty(len(spans[1]), np.int32)
        _find_ids(table, spans, ids)
        return ids

    def get_term_bytes(self, ids: np.ndarray | None = None, separator: int = END) -> Spans:
        """Copy the terms `ids` to a buffer, each followed by `separator` unless it is negative."""
        buffer, positions = self._gather_terms(ids, separator)
        return Spans(buffer, positions[:-1], positions[1:] - (separator >= 0))

    def tolist(self, ids: np.ndarray | None = None) -> list[str]:
        return decode(self._gather_terms(ids, END)[0])

    def take(self, ids: np.ndarray) -> Vocabulary:
        """Return the vocabulary of the distinct `ids`, in their order."""
        text, offsets = self._gather_terms(ids, -1)
        return Vocabulary._from_fields(text=text, offsets=offsets)

    def subtract(self, excluded: Vocabulary) -> tuple[np.ndarray, Vocabulary] | None:
        """Return the new id of each term, or -1, and the remaining terms. None if all remain."""
        kept = (excluded.find(self) < 0).nonzero()[0]
        if len(kept) == len(self):
            return None
        return invert_index_map(kept, len(self)), self.take(kept)

    def argsort(self, ids: np.ndarray | None = None) -> np.ndarray:
        """Return the distinct `ids`, by default all, in the code point order of their terms."""
        order = self._as_id_array(ids).copy()
        # Invariant: `order` is final except at the indices `tied`, whose terms equal the others in
        # their group on the first `depth` bytes.
        tied, groups, depth = np.arange(len(order)), np.zeros(len(order), np.uint64), 0
        while len(tied) > 200 and depth < 256:
            width = (60 - int(groups[-1]).bit_length()) // 8
            terms = order[tied]
            kernels.append_sort_digits(self.text, self.offsets, terms, depth, width, groups)
            by_key = groups.argsort()
            order[tied], keys = terms[by_key], groups[by_key]
            is_first = np.concatenate(([True], keys[1:] != keys[:-1], [True]))
            equal = np.flatnonzero(~(is_first[:-1] & is_first[1:]))
            tied, groups, depth = (
                tied[equal],
                is_first[equal].cumsum(dtype=np.uint64),
                depth + width,
            )
        remaining = split(self.get_term_bytes(order[tied]).buffer)
        order[tied] = order[tied[sorted(range(len(remaining)), key=remaining.__getitem__)]]
        return order

    def to_record(self) -> Fields:
        cache = None
        if len(self) >= _MIN_CACHED_TERMS:
            # Derived from the content: reproducible, but changed by any added colliding term.
            keys, slots, seed = self._build_hash_table(xxh3_64_intdigest(self.text.data) >> 1)
            cache = {
                "algorithm": kernels.HASH_ALGORITHM,
                "keys": keys,
                "slots": slots,
                "seed": seed,
            }
        lengths = np.diff(self.offsets)
        lengths = lengths.astype(np.min_scalar_type(lengths.max(initial=0)))
        return {"text": self.text, "lengths": lengths, "hash_table": cache}

    @classmethod
    def from_record(cls, fields: Fields) -> Self:
        text, cache = require_array(fields["text"], "u1", None), fields["hash_table"]
        lengths = require_indices(fields["lengths"], "u1 u2 u4 u8", None, stop=len(text) + 1)
        offsets = compute_offsets(lengths.astype(np.int64))
        require(offsets[-1] == len(text))
        vocabulary = cls._from_fields(text=text, offsets=offsets)
        if cache is not None and cache["algorithm"] == kernels.HASH_ALGORITHM:
            keys = as_read_only(require_array(cache["keys"], "u8", len(vocabulary)))
            slots = as_read_only(require_array(cache["slots"], "i4", None))
            seed = require_type(cache["seed"], int)
            # Probing terminates at an empty slot.
            require(len(slots).bit_count() == 1, slots.min() == -1, slots.max() < len(keys))
            require(0 <= seed < 2**63)
            vocabulary._set(arrays=(text, offsets, keys, slots, seed))
        return vocabulary

    def _build_hash_table(self, seed: int) -> tuple:
        spans, slots = _hash_strings(self, seed), _allocate_slots(len(self))
        _rehash_keys(spans[3], seed, slots)
        return as_read_only(spans[3]), as_read_only(slots), seed

    def _gather_terms(self, ids: np.ndarray | None, separator: int) -> tuple:
        ids = self._as_id_array(ids)
        positions = np.empty(len(ids) + 1, np.int64)
        if (size := _compute_positions(self.offsets, ids, int(separator >= 0), positions)) < 0:
            raise IndexError(f"Term ids must be between 0 and {len(self) - 1}.")
        buffer = np.empty(size, np.uint8)
        _gather_terms(self.text, self.offsets, ids, separator, buffer)
        return buffer, positions

    def _as_id_array(self, ids: np.ndarray | None) -> np.ndarray:
        return np.ascontiguousarray(np.arange(len(self)) if ids is None else ids, np.int32)


class VocabularyBuilder:
    """A vocabulary that grows in amortized constant time per string. Not thread-safe."""

    def __init__(self, capacity: int = 512) -> None:
        self._size = 0
        self._text = np.empty(8 * capacity, np.uint8)
        self._offsets = np.empty(capacity + 1, np.int64)
        self._offsets[0] = 0
        self._keys = np.empty(capacity, np.uint64)
        self._slots = _allocate_slots(capacity)

    @classmethod
    def starting_from(cls, vocabulary: Vocabulary) -> Self:
        builder = cls(1 << len(vocabulary).bit_length())
        builder.add(vocabulary)
        return builder

    def __len__(self) -> int:
        return self._size

    def add(self, strings: Strings) -> np.ndarray:
        """Return the int32 id of each string. New strings get the next ids."""
        spans = _hash_strings(strings, _PROCESS_SEED)
        ids, n_added = np.empty(len(spans[1]), np.int32), 0
        while True:
            table = (self._text, self._offsets, self._keys, self._slots, _PROCESS_SEED)
            n_added, self._size = _insert_spans(table, self._size, spans, n_added, ids)
            if n_added == len(ids):
                return ids
            self._grow_capacity(int(spans[2][n_added] - spans[1][n_added]))

    def build(self) -> Vocabulary:
        """Return a copy of the strings added so far."""
        offsets = self._offsets[: self._size + 1].copy()
        return Vocabulary._from_fields(text=self._text[: offsets[-1]].copy(), offsets=offsets)

    def _grow_capacity(self, n_bytes: int) -> None:
        size, n_used = self._size, int(self._offsets[self._size])
        if n_used + n_bytes > len(self._text):
            self._text = _resize_array(self._text[:n_used], 2 * (n_used + n_bytes))
        if size == len(self._keys):
            if size >= MAX_TERMS:
                raise ValueError(
                    f"The texts exceed the limit of {MAX_TERMS:,} distinct terms. "
                    "Use shorter n-grams, or split the texts into several corpora."
                )
            capacity = min(max(4 * size if size < 2**16 else 2 * size, 64), MAX_TERMS)
            self._slots = _allocate_slots(capacity)
            _rehash_keys(self._keys, _PROCESS_SEED, self._slots)
            self._keys = _resize_array(self._keys, capacity)
            self._offsets = _resize_array(self._offsets, capacity + 1)


def intern(strings: Strings) -> tuple[Vocabulary, np.ndarray]:
    """Return the vocabulary of `strings`, and the id of each string."""
    builder = VocabularyBuilder()
    ids = builder.add(strings)
    return builder.build(), ids


def _hash_strings(strings: Strings, seed: int) -> tuple[np.ndarray, ...]:
    """Return the buffer, the starts, the ends and the keys."""
    if isinstance(strings, Vocabulary):
        buffer, starts, ends = strings.text, strings.offsets[:-1], strings.offsets[1:]
    elif isinstance(strings, Spans):
        buffer, starts, ends = map(np.ascontiguousarray, strings)
    else:
        buffer, starts, ends = delimit(encode(list(strings)))
    _compute_keys(spans := (buffer, starts, ends, np.empty(len(starts), np.uint64)), seed)
    return spans


def _allocate_slots(capacity: int) -> np.ndarray:
    slots = np.empty(2 << max(capacity - 1, 1).bit_length(), np.int32)
    slots.fill(-1)
    return slots


def _resize_array(array: np.ndarray, size: int) -> np.ndarray:
    resized = np.empty(size, array.dtype)
    resized[: len(array)] = array
    return resized
