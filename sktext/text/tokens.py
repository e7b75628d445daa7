"""Rows of term ids in reading order."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice, pairwise
from typing import Self

import numpy as np

from ..utils.arrays import compute_offsets
from ..utils.immutable import Immutable
from ..utils.parallel import map_threads, raise_if_canceled
from ..utils.records import Fields, require_indices, require_offsets, require_type
from . import _token_kernels as kernels
from .dispatch import compile_once
from .spans import Spans
from .vocabulary import Vocabulary, VocabularyBuilder, intern

# The tokens of consecutive rows, and the offset of each row among them.
type TokenBatch = tuple[Spans, np.ndarray]

_remap_ids = compile_once(kernels.remap_ids)


class TokenSequences(Immutable):
    """Row ``i`` is ``ids[offsets[i]:offsets[i + 1]]``.

    Unless the ids refer to a fixed vocabulary, the vocabulary contains exactly the terms that
    occur, in order of first appearance. Equal rows therefore have equal arrays, however they were
    read, sliced or concatenated.

    Attributes
    ----------
    ids : ndarray of int32
    offsets : ndarray of int64
    vocabulary : Vocabulary
    """

    ids: np.ndarray
    offsets: np.ndarray
    vocabulary: Vocabulary

    def __init__(self, ids: np.ndarray, offsets: np.ndarray, vocabulary: Vocabulary) -> None:
        ids, offsets = np.ascontiguousarray(ids, np.int32), np.ascontiguousarray(offsets, np.int64)
        self._set(ids=ids, offsets=offsets, vocabulary=vocabulary)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @staticmethod
    def from_batch(batch: TokenBatch) -> TokenSequences:
        vocabulary, ids = intern(batch[0])
        return TokenSequences(ids, batch[1], vocabulary)

    @property
    def lengths(self) -> np.ndarray:
        return self.offsets[1:] - self.offsets[:-1]

    def tolist(self) -> list[list[str]]:
        strings = self.vocabulary.tolist()
        tokens = [strings[i] for i in self.ids.tolist()]
        return [tokens[start:end] for start, end in pairwise(self.offsets.tolist())]

    def take(self, rows: np.ndarray) -> TokenSequences:
        """Return the non-negative `rows`, with a vocabulary of only their terms."""
        rows = np.array(rows, np.int64)
        offsets = compute_offsets(self.offsets[rows + 1] - self.offsets[rows])
        ids = np.empty(offsets[-1], np.int32)
        ranks = np.zeros(len(self.vocabulary), np.int32)
        used = np.empty(min(len(ids), len(ranks)), np.int32)
        n_used = kernels.take_rows(self.ids, self.offsets, rows, ranks, ids, used)
        return TokenSequences(ids, offsets, self.vocabulary.take(used[:n_used]))

    def remap_ids(self, mapping: np.ndarray, vocabulary: Vocabulary) -> TokenSequences:
        """Replace term ``i`` by term ``mapping[i]`` of `vocabulary`, or drop it if that is -1."""
        ids, offsets = np.empty(len(self.ids), np.int32), np.empty(len(self.offsets), np.int64)
        mapping = np.ascontiguousarray(mapping, np.int32)
        ids.resize(_remap_ids(self.ids, self.offsets, mapping, ids, offsets), refcheck=False)
        return TokenSequences(ids, offsets, vocabulary)

    def remove_terms(self, excluded: Vocabulary) -> TokenSequences:
        """Return the rows without the `excluded` terms, or `self` if none of them occurs."""
        remaining = self.vocabulary.subtract(excluded)
        return self if remaining is None else self.remap_ids(*remaining)

    def replace_terms(self, replacements: Mapping[str, str]) -> TokenSequences:
        if not replacements:
            return self
        terms = self.vocabulary.tolist()
        vocabulary, mapping = intern(map(replacements.get, terms, terms, strict=True))
        return self.remap_ids(mapping, vocabulary)

    @staticmethod
    def join_rows(parts: Sequence[TokenSequences]) -> TokenSequences:
        """Concatenate row ``i`` of all `parts` into row ``i`` of the result."""
        parts = [part for part in parts if len(part.ids)] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        rows = TokenSequences.concatenate(parts)
        if len(parts[0]) > 1:
            rows = rows.take(np.arange(len(rows)).reshape(len(parts), -1).T.ravel())
        return TokenSequences(rows.ids, rows.offsets[:: len(parts)], rows.vocabulary)

    @staticmethod
    def concatenate(parts: Iterable[TokenSequences], n_jobs: int | None = 1) -> TokenSequences:
        parts = iter(parts)
        head = list(islice(parts, 2))
        if len(head) == 1:
            return head[0]
        builder = TokenSequencesBuilder()
        for part in chain(head, parts):
            builder.extend(part)
        return builder.build(n_jobs)

    def to_record(self) -> Fields:
        return {"ids": self.ids, "offsets": self.offsets, "vocabulary": self.vocabulary}

    @classmethod
    def from_record(cls, fields: Fields) -> Self:
        vocabulary = require_type(fields["vocabulary"], Vocabulary)
        ids = require_indices(fields["ids"], "i4", None, stop=len(vocabulary))
        return cls(ids, require_offsets(fields["offsets"], len(ids)), vocabulary)


class TokenSequencesBuilder:
    """Accumulates rows batch by batch."""

    def __init__(self) -> None:
        self.vocabulary = VocabularyBuilder()
        self._parts: list[tuple[int, np.ndarray, np.ndarray | None]] = []
        self._offsets: list[np.ndarray] = []
        self._size = 0

    def append(
        self, ids: np.ndarray, offsets: np.ndarray, mapping: np.ndarray | None = None
    ) -> None:
        """Add rows whose terms are `ids`, or ``mapping[ids]``, in `vocabulary`."""
        if self._offsets:
            raise_if_canceled()
            offsets = offsets[1:] + self._size
        self._parts.append((self._size, ids, mapping))
        self._offsets.append(offsets)
        self._size += len(ids)

    def extend(self, tokens: TokenSequences) -> None:
        is_empty, mapping = not len(self.vocabulary), self.vocabulary.add(tokens.vocabulary)
        self.append(tokens.ids, tokens.offsets, None if is_empty else mapping)

    def build(self, n_jobs: int | None = 1) -> TokenSequences:
        """Return all rows. This can be called only once."""
        parts = self._offsets or [np.zeros(1, np.int64)]
        offsets = np.concatenate(parts) if len(parts) > 1 else parts[0]
        return TokenSequences(self._join_ids(n_jobs), offsets, self.vocabulary.build())

    def _join_ids(self, n_jobs: int | None) -> np.ndarray:
        """Release each part after it is copied, which limits the peak memory."""
        if len(self._parts) == 1 and self._parts[0][2] is None:
            return self._parts[0][1]
        result = np.empty(self._size, np.int32)

        def copy_part(_: int) -> None:
            start, ids, mapping = self._parts.pop()
            if mapping is None:
                result[start : start + len(ids)] = ids
            else:
                bounds = np.array([0, len(ids)], np.int64)
                _remap_ids(ids, bounds, mapping, result[start:], bounds.copy())

        list(map_threads(copy_part, range(len(self._parts)), n_jobs))
        return result
