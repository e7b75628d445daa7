"""The inverted index of some documents: building, merging and storing it."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import repeat
from tempfile import SpooledTemporaryFile
from typing import Any, Self

import numpy as np
from scipy import sparse

from ..text.counts import TermVectors
from ..text.dispatch import compile_once
from ..text.tokens import TokenSequences
from ..text.vocabulary import Vocabulary, VocabularyBuilder
from ..utils.arrays import compute_offsets
from ..utils.immutable import Immutable
from ..utils.paged import PagedBytes
from ..utils.records import (
    Fields,
    require,
    require_array,
    require_indices,
    require_offsets,
    require_type,
)
from . import _postings_kernels as kernels
from .posting_lists import NO_MASK, NO_VALUES, PADDING, DecodedLists, PostingLists
from .posting_merge import ListMerger

# Starts the terms that are indexed only for phrases.
PHRASE_MARKER = "\x01"

_MAX_SPOOLED_BYTES = 2**24  # of the inputs of a merge; more go to a temporary file
_UNSIGNED = "u1 u2 u4 u8"

_invert_tokens = compile_once(kernels.invert_tokens)


class Postings(Immutable):
    """The terms of some documents, and their posting lists."""

    vocabulary: Vocabulary
    lists: PostingLists

    def __init__(self, vocabulary: Vocabulary, lists: PostingLists) -> None:
        self._set(vocabulary=vocabulary, lists=lists)

    def __len__(self) -> int:
        return len(self.lists.lengths)

    @cached_property
    def merge_cost(self) -> int:
        return int(self.lists.document_frequencies.sum()) + len(self)

    @cached_property
    def cache(self) -> dict[str, Any]:
        """What rankers have derived from these postings, for their later snapshots to reuse."""
        return {}

    @classmethod
    def from_tokens(
        cls,
        streams: list[TokenSequences],
        fields: Sequence[int],
        lengths: np.ndarray,
        counts: np.ndarray = NO_VALUES,
        positions: np.ndarray | None = None,
    ) -> Self:
        """Index `streams`, each of which has a row for every document and belongs to a field.

        Each token, in the order of the streams, may have an int32 count or a position. A term's
        positions in a document must not decrease.
        """
        tokens = TokenSequences.concatenate(streams)
        source = tokens.offsets, tokens.ids, counts, NO_VALUES if positions is None else positions
        cursors = np.zeros((len(tokens.vocabulary), 3), np.int64)
        cursors[:, 0] = -1
        _invert_tokens(source, np.array(fields), cursors, (NO_VALUES[:, None], NO_VALUES))
        lists, cursors[:, 1:] = DecodedLists.allocate(cursors[:, 1:], lengths.shape[1])
        cursors[:, 0] = -1
        _invert_tokens(source, np.array(fields), cursors, (lists.entries, lists.positions))
        return cls(
            tokens.vocabulary, PostingLists([lists.encode()], lengths, positions is not None)
        )

    @classmethod
    def merge(
        cls,
        blocks: Iterable[Self],
        rows: Sequence[np.ndarray] | None = None,
        n_jobs: int | None = 1,
    ) -> Self:
        """Concatenate the given `rows`, by default all, of one or more blocks.

        The blocks may be produced lazily. Only one is in memory at a time.
        """
        builder = VocabularyBuilder()

        def assign_ids(term_ids: np.ndarray) -> np.ndarray:
            return builder.add(block.vocabulary.get_term_bytes(term_ids))

        with SpooledTemporaryFile(_MAX_SPOOLED_BYTES) as file:
            merger = ListMerger(file)
            for block, kept in zip(blocks, rows or repeat(None), strict=False):
                mask = NO_MASK
                if kept is not None and len(kept) < len(block):
                    mask = np.bincount(kept, minlength=len(block)).astype(bool)
                merger.add_lists(block.lists, mask, assign_ids)
            return cls(builder.build(), merger.build(n_jobs))

    def to_record(self) -> Fields:
        lists = self.lists
        return {
            "vocabulary": self.vocabulary,
            "blocks": lists.pages.to_fields(),
            "byte_counts": _pack_integers(np.diff(lists.byte_offsets)),
            "document_frequencies": _pack_integers(lists.document_frequencies[:-1]),
            "document_lengths": _pack_integers(lists.lengths),
            "has_positions": lists.has_positions,
        }

    @classmethod
    def from_record(cls, fields: Fields) -> Self:
        """Validate all but the blocks, which are validated when they are decoded."""
        if "postings" in fields:
            return cls._from_uncompressed(fields)
        n_terms = len(require_type(fields["vocabulary"], Vocabulary))
        pages = PagedBytes.from_fields(fields["blocks"])
        byte_counts = _unpack_integers(fields["byte_counts"], np.int64, n_terms)
        frequencies = _unpack_integers(fields["document_frequencies"], np.int32, n_terms)
        lengths = _unpack_integers(fields["document_lengths"], np.int32, None, None)
        byte_offsets = compute_offsets(byte_counts)
        require(byte_offsets[-1] + PADDING == len(pages.data), byte_offsets.min() == 0)
        require(byte_counts.all(), frequencies.all(), frequencies.max(initial=0) <= len(lengths))
        lists = PostingLists._from_fields(
            pages=pages,
            byte_offsets=byte_offsets,
            document_frequencies=np.append(frequencies, np.int32(0)),
            lengths=lengths,
            has_positions=require_type(fields["has_positions"], bool),
        )
        return cls(fields["vocabulary"], lists)

    @classmethod
    def _from_uncompressed(cls, fields: Fields) -> Self:
        """Compress pairs of a document and a row of ``frequencies``, as version 1 stored them."""
        lengths = require_indices(fields["document_lengths"], "i8", None, None, stop=2**31)
        table = require_indices(fields["frequencies"], "i4", None, lengths.shape[1], stop=2**31)
        documents, rows = require_array(fields["postings"], "i4", None, 2).T
        require_indices(documents, "i4", None, stop=len(lengths))
        require_indices(rows, "i4", None, stop=len(table))
        n_terms = len(require_type(fields["vocabulary"], Vocabulary))
        offsets = require_offsets(fields["term_offsets"], len(rows), n_terms)
        term_starts = np.flatnonzero(documents[1:] <= documents[:-1]) + 1
        require(np.diff(offsets).all(), np.isin(term_starts, offsets).all(), table.any(1).all())
        lists = DecodedLists(offsets, np.column_stack((documents, table[rows])))
        return cls(fields["vocabulary"], PostingLists([lists.encode()], lengths, False))

    def get_term_vectors(self, rows: np.ndarray) -> TermVectors:
        """Return the terms of some documents, with their frequencies in all fields together."""
        return self._forward_index.take(rows)

    @cached_property
    def _forward_index(self) -> TermVectors:
        """Only feedback reads documents, so this is not stored."""
        offsets, entries, _ = self.lists.decode(np.arange(len(self.vocabulary)))
        columns = entries[:, 1:].sum(axis=1, dtype=np.int32), entries[:, 0], offsets
        matrix = sparse.csc_array(columns, (len(self), len(self.vocabulary))).tocsr()
        term_ids, offsets = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int64)
        return TermVectors(TokenSequences(term_ids, offsets, self.vocabulary), matrix.data)


def find_scored_terms(vocabulary: Vocabulary) -> np.ndarray:
    """Return the mask of the terms that do not start with `PHRASE_MARKER`."""
    return np.append(vocabulary.text, 0)[vocabulary.offsets[:-1]] != ord(PHRASE_MARKER)


def _pack_integers(values: np.ndarray) -> Fields:
    """Store nonnegative integers as one byte each, and list those that need more."""
    (indices,) = (values.ravel() > 255).nonzero()
    arrays = {"indices": indices, "values": values.ravel()[indices]}
    narrowed = {k: a.astype(np.min_scalar_type(a.max(initial=0))) for k, a in arrays.items()}
    return {"low_bytes": values.astype(np.uint8), **narrowed}


def _unpack_integers(fields: Fields, dtype: Any, *shape: int | None) -> np.ndarray:
    values = require_array(fields["low_bytes"], "u1", *shape).astype(dtype, "C")
    indices = require_indices(fields["indices"], _UNSIGNED, None, stop=values.size)
    stop = int(np.iinfo(dtype).max) + 1
    values.ravel()[indices] = require_indices(fields["values"], _UNSIGNED, len(indices), stop=stop)
    return values
