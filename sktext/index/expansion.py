"""Finding the terms of a vocabulary that have a prefix, or are within an edit distance."""

from bisect import bisect_left, bisect_right
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ..text.vocabulary import Vocabulary
from .postings import PHRASE_MARKER

_sorted_terms: WeakKeyDictionary[Vocabulary, list[str]] = WeakKeyDictionary()


class TermPattern(NamedTuple):
    """Matches the terms within `max_distance` edits of `text`, or by prefix if it is None."""

    text: str
    max_distance: int | None

    def find_matches(self, vocabulary: Vocabulary) -> dict[str, int]:
        """Return the edit distance of each matching term, which is 0 for a prefix."""
        if (terms := _sorted_terms.get(vocabulary)) is None:
            terms = sorted(term for term in vocabulary if not term.startswith(PHRASE_MARKER))
            _sorted_terms[vocabulary] = terms
        if self.max_distance is None:
            stop = bisect_right(terms, self.text, key=lambda term: term[: len(self.text)])
            return dict.fromkeys(terms[bisect_left(terms, self.text) : stop], 0)
        from rapidfuzz import process  # slow to import
        from rapidfuzz.distance import OSA

        matches = process.extract(
            self.text, terms, scorer=OSA.distance, score_cutoff=self.max_distance, limit=None
        )
        return {term: int(distance) for term, distance, _ in matches}
