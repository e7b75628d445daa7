"""Pooling texts in blocks, so that the working memory does not grow with the corpus."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from ..text.dispatch import compile_once
from ..text.tokens import TokenSequences
from ..text.vocabulary import Vocabulary
from ..utils.arrays import CSRArrays, as_read_only, batch_rows
from ..vectors.weights import WordWeights
from ..vectors.word_vectors import WordVectors
from . import _pool_kernels as kernels

UNIT_WEIGHTS = WordWeights(Vocabulary(), np.empty(0), 1)

_BLOCK_TOKENS = 2**16
_MAX_BLOCK_ROWS = 2**12
_NO_SUBWORDS = np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0, np.float32)
_NO_TOTALS = np.empty(0)
_ALL_PRESENT = np.empty(0, bool)
_list_entries = compile_once(kernels.list_entries)
_merge_duplicates = compile_once(kernels.merge_duplicates)
_compute_means = {dtype: compile_once(kernels.compute_means) for dtype in "fd"}


class Block(NamedTuple):
    """The vectors and weights of some texts' tokens. `_pool_kernels` describes the first five."""

    matrix: np.ndarray
    composed: np.ndarray
    slots: np.ndarray
    weights: np.ndarray
    offsets: np.ndarray
    token_counts: np.ndarray  # of the tokens that have a vector, as float64
    total_weights: np.ndarray

    @classmethod
    def from_rows(cls, matrix: np.ndarray, rows: CSRArrays) -> Self:
        """Return a block for `compute_sums`, whose entries are `rows` of `matrix`."""
        return cls(matrix, matrix, rows.indices, rows.values, rows.offsets, _NO_TOTALS, _NO_TOTALS)

    def compute_means(self, out: np.ndarray, column: int = 0, by_weight: bool = False) -> None:
        totals = self.total_weights if by_weight else self.token_counts
        _compute_means[out.dtype.char](self[:5], totals, np.empty(out.shape[1]), out, column, False)

    def compute_sums(self, out: np.ndarray, adds: bool = False) -> None:
        """Write the weighted sums to `out`, or with `adds`, add them."""
        totals = np.ones(len(out))
        _compute_means[out.dtype.char](self[:5], totals, np.empty(out.shape[1]), out, 0, adds)

    def compute_extrema(self, sign: float, out: np.ndarray, column: int) -> None:
        kernels.compute_extrema(self[:5], sign, out, column)

    def merge_duplicates(self) -> Self:
        if self.offsets[-1] > kernels.MIN_MERGED_ENTRIES:
            cache = np.empty(kernels.CACHE_SIZE, np.int64)
            _merge_duplicates(self.slots, self.weights, self.offsets, cache)
        return self

    def divide_by_norms(self) -> None:
        kernels.divide_by_norms(self[:5])

    def average_values(self, values: np.ndarray) -> np.ndarray:
        """Return each text's mean of `values`, which has a row for each row of `composed`."""
        out = np.empty((len(self.offsets) - 1, values.shape[1]), values.dtype)
        self._replace(matrix=values, composed=values).compute_means(out)
        return out


class TokenPooler:
    """The words of a corpus, looked up in one `WordVectors` and weighted.

    With `sublinear_tf`, a word that occurs ``k`` times in a text counts ``sqrt(k)`` times.
    """

    def __init__(
        self,
        tokens: TokenSequences,
        vectors: WordVectors,
        oov: str,
        weights: WordWeights,
        sublinear_tf: bool = False,
    ) -> None:
        self._is_sublinear = sublinear_tf
        self._tokens, self._matrix = vectors.merge_phrases(tokens), vectors.matrix
        self._lookup = vectors.lookup(self._tokens.vocabulary, oov)
        self._weights = weights(self._tokens.vocabulary, np.float32)

    def make_block(self, rows: slice, layout: str = "summands") -> Block:
        """Return the entries of the texts `rows`.

        With ``"summands"``, which only supports means, subwords are separate entries and
        duplicates are merged. With ``"tokens"``, each token is one entry. With ``"copied"``, all
        vectors are also in `composed`.
        """
        lookup, matrix, ids = self._lookup, self._matrix, self._tokens.ids
        word_rows = np.full_like(lookup.rows, -1) if layout == "copied" else lookup.rows
        is_present = _ALL_PRESENT if lookup.keeps_unknown else lookup.present
        words = word_rows, self._weights, is_present, self._is_sublinear
        subwords = (*lookup.subwords,) if layout == "summands" and lookup.subwords else _NO_SUBWORDS
        offsets = self._tokens.offsets[rows.start : rows.stop + 1]
        capacity, n_composed = int(offsets[-1] - offsets[0]), -1
        new_offsets, totals = np.empty(len(offsets), np.int64), np.empty((2, len(offsets) - 1))
        while n_composed < 0:
            capacity *= 1 if subwords is _NO_SUBWORDS else 3
            slots, weights = np.empty(capacity, np.int32), np.empty(capacity, np.float32)
            word_states = np.zeros((len(word_rows), 4 if self._is_sublinear else 2), np.int32)
            out = slots, weights, new_offsets, totals, word_states
            n_composed = _list_entries(ids, offsets, words, subwords, out)
        compose = lookup.gather_vectors if layout == "copied" else lookup.compose
        composed = as_read_only(compose(word_states[:n_composed, 1])) if n_composed else matrix[:0]
        size = new_offsets[-1]
        block = Block(
            matrix, composed, slots[:size], weights[:size], new_offsets, totals[0], totals[1]
        )
        return block.merge_duplicates() if layout == "summands" else block


def as_sparse(rows: CSRArrays, n_columns: int) -> sparse.csr_array:
    matrix = sparse.csr_array(rows.to_scipy(n_columns), copy=True)
    matrix.sum_duplicates()
    return matrix


def compute_row_coefficients(words: Vocabulary, vectors: WordVectors) -> sparse.csr_array:
    """Return the coefficient of each row of ``vectors.matrix`` in the vector of each word."""
    tokens = TokenSequences(np.arange(len(words)), np.arange(len(words) + 1), words)
    block = TokenPooler(tokens, vectors, "ignore", UNIT_WEIGHTS).make_block(slice(0, len(words)))
    size = block.offsets[-1]
    rows = CSRArrays(block.offsets, block.slots[:size], block.weights[:size])
    return as_sparse(rows, len(vectors.matrix))


def split_rows(tokens: TokenSequences) -> list[slice]:
    """Return the rows of each block."""
    return [slice(*rows) for rows in batch_rows(tokens.offsets, _BLOCK_TOKENS, _MAX_BLOCK_ROWS)]
