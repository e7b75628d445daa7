"""The output of the splitter: whole words, and what later stages need of the raw text."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from ..utils.arrays import gather_rows
from ..utils.records import Fields, require, require_indices, require_type
from . import _scan_kernels as kernels
from .boundaries import CLAUSE, SPACE
from .dispatch import compile_once
from .tokens import TokenSequences
from .vocabulary import Vocabulary

NO_BOUNDARIES = np.empty(0, np.uint8)

_merge_boundaries = compile_once(kernels.merge_boundaries)


class SplitTexts(NamedTuple):
    """`boundaries` has the separator before each of the `words`, unless they were not requested.

    `case_parts` has the same rows, with the parts of camelCase names in their original case. It is
    None if there are none.
    """

    words: TokenSequences
    boundaries: np.ndarray
    case_parts: TokenSequences | None = None

    @classmethod
    def from_tokens(cls, words: TokenSequences) -> Self:
        return cls(words, make_space_boundaries(words.offsets))

    @classmethod
    def concatenate(cls, parts: Iterable[Self], n_jobs: int | None = 1) -> Self:
        boundaries, case_parts = [], []

        def extract_words(part: SplitTexts) -> TokenSequences:
            boundaries.append(part.boundaries)
            case_parts.append((part.case_parts, len(part.words)))
            return part.words

        words = TokenSequences.concatenate(map(extract_words, parts), n_jobs)
        return cls(words, concatenate_boundaries(boundaries), concatenate_case_parts(case_parts))

    def take(self, rows: np.ndarray) -> SplitTexts:
        boundaries = self.boundaries[gather_rows(self.words.offsets, rows)[0]]
        case_parts = None if self.case_parts is None else self.case_parts.take(rows)
        return SplitTexts(self.words.take(rows), boundaries, case_parts)

    def remove_words(self, excluded: Vocabulary) -> SplitTexts:
        """Return the texts without the `excluded` words, or `self` if none of them occurs."""
        if (remaining := self.words.vocabulary.subtract(excluded)) is None:
            return self
        words = self.words.remap_ids(*remaining)
        if not len(self.boundaries):
            return SplitTexts(words, NO_BOUNDARIES)
        boundaries = np.empty(len(words.ids), np.uint8)
        _merge_boundaries(self.words.ids, remaining[0], self.boundaries, boundaries)
        return SplitTexts(words, boundaries, self.case_parts)

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        words, case_parts = require_type(fields["words"], TokenSequences), fields["case_parts"]
        require(case_parts is None or len(require_type(case_parts, TokenSequences)) == len(words))
        boundaries = require_indices(fields["boundaries"], "u1", len(words.ids), stop=CLAUSE + 1)
        return cls(words, boundaries, case_parts)


def make_space_boundaries(offsets: np.ndarray) -> np.ndarray:
    """Return the boundaries of tokens whose separators are unknown."""
    boundaries = np.full(offsets[-1] + 1, SPACE, np.uint8)
    boundaries[offsets] = CLAUSE
    return boundaries[:-1]


def concatenate_boundaries(parts: list[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate([NO_BOUNDARIES, *parts])


def concatenate_case_parts(
    parts: Sequence[tuple[TokenSequences | None, int]],
) -> TokenSequences | None:
    """Concatenate pairs of case parts and a row count. None stands for that many empty rows."""
    if all(tokens is None for tokens, _ in parts):
        return None
    empty = Vocabulary()
    return TokenSequences.concatenate(
        TokenSequences(np.empty(0), np.zeros(n_rows + 1), empty) if tokens is None else tokens
        for tokens, n_rows in parts
    )
