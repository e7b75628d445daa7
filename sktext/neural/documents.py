"""Parsing documents into sequences of sentences."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from ..text.corpus import Corpus, as_corpus
from ..text.rows import as_rows, clean_row, is_missing
from ..text.tokens import TokenSequences
from ..utils.arrays import compute_offsets, gather_rows
from .sentences import split_sentences

PRETRAINING_ADVICE = (
    "Pass running text, or a list of sentences for each document. To embed separate sentences "
    "in a Pipeline, fit on running text first, and wrap the fitted model in "
    "sklearn.frozen.FrozenEstimator."
)


class Documents(NamedTuple):
    """Document ``i`` is the rows ``offsets[i]:offsets[i + 1]`` of `sentences`."""

    sentences: TokenSequences
    offsets: np.ndarray

    def split_validation(self, fraction: float, rng: np.random.Generator) -> tuple[Self, Self]:
        """Return the training documents, and a random `fraction` of documents for validation."""
        order = rng.permutation(len(self.offsets) - 1)
        if len(order) < 2:
            raise ValueError(
                "early_stopping holds out whole documents, but X has only one with neighboring "
                "sentences. Split it into chapters, or set early_stopping=False."
            )
        n_validation = np.clip(round(fraction * len(order)), 1, len(order) - 1)
        return self._take(order[n_validation:]), self._take(order[:n_validation])

    def drop_isolated_sentences(self) -> Self:
        """Drop the empty sentences, and then the documents that have only one sentence."""
        is_nonempty, n_documents = self.sentences.lengths > 0, len(self.offsets) - 1
        document_indices = np.arange(n_documents).repeat(np.diff(self.offsets))
        sizes = np.bincount(document_indices[is_nonempty], minlength=n_documents)
        rows = np.flatnonzero(is_nonempty & (sizes[document_indices] > 1))
        if not len(rows):
            raise ValueError(
                "No document in X has two sentences, and this model learns from neighboring "
                f"sentences within a document. {PRETRAINING_ADVICE}"
            )
        return type(self)(self.sentences.take(rows), compute_offsets(sizes[sizes > 1]))

    def _take(self, indices: np.ndarray) -> Self:
        """Return the documents `indices`, with unchanged word ids."""
        rows, offsets = gather_rows(self.offsets, indices)
        token_indices, row_offsets = gather_rows(self.sentences.offsets, rows)
        ids = self.sentences.ids[token_indices]
        return type(self)(TokenSequences(ids, row_offsets, self.sentences.vocabulary), offsets)


class ParsedInput(NamedTuple):
    """Row ``i`` of `X` is the sentences or texts ``offsets[i]:offsets[i + 1]`` of `corpus`.

    `lists_are_tokens` is False if any row was a list of sentences, otherwise True if any row was
    pretokenized, and otherwise None.
    """

    corpus: Corpus
    offsets: np.ndarray
    lists_are_tokens: bool | None


def parse_documents(X: Any, analyzer: Any) -> ParsedInput:
    """Parse rows into sentences. A row is running text, or a list of sentences or token lists."""
    if isinstance(X, Corpus):
        raise ValueError(
            "A Corpus has no sentence boundaries, and this model learns from neighboring "
            f"sentences. {PRETRAINING_ADVICE}"
        )
    return _parse_rows(X, analyzer, splits_text=True, lists_are_tokens=False)


def parse_texts(X: Any, analyzer: Any, lists_are_tokens: bool) -> ParsedInput:
    """Parse the rows that `parse_documents` takes, without splitting running text."""
    if isinstance(X, Corpus):
        return ParsedInput(as_corpus(X, analyzer), np.arange(len(X) + 1), lists_are_tokens=True)
    return _parse_rows(X, analyzer, splits_text=False, lists_are_tokens=lists_are_tokens)


def _parse_rows(X: Any, analyzer: Any, *, splits_text: bool, lists_are_tokens: bool) -> ParsedInput:
    sizes, is_flat_list = [], []
    has_token_lists = False

    def generate_parts() -> Iterator[Any]:
        nonlocal has_token_lists
        for index, row in enumerate(as_rows(X)):
            parts: list
            is_flat_list.append(False)
            if is_list := type(row) is not str and _is_list(row):
                row = [part for part in row if not is_missing(part)]
            if is_list and any(map(_is_list, row)):
                parts, has_token_lists = [clean_row(part, index, None) for part in row], True
            elif isinstance(row := clean_row(row, index, None), str):
                parts = split_sentences(row) if splits_text else [row]
            else:
                parts, is_flat_list[-1] = [row] if lists_are_tokens else row, bool(row)
            sizes.append(len(parts) or 1)
            yield from parts or [""]

    corpus = as_corpus(generate_parts(), analyzer)
    if not any(is_flat_list):
        return ParsedInput(corpus, compute_offsets(sizes), has_token_lists or None)
    lengths = corpus.words.lengths[np.repeat(is_flat_list, sizes)]
    if splits_text and lengths.sum() < 1.2 * np.count_nonzero(lengths):
        raise ValueError(
            "The lists in X contain single words, but a list must be a document of sentences. "
            f"Pass a tokenized document as a list of lists of tokens. {PRETRAINING_ADVICE}"
        )
    return ParsedInput(corpus, compute_offsets(sizes), False)


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)
