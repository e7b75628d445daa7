"""The terms of a text with the largest weights, in the form in which the text has them."""

from collections.abc import Iterator

import numpy as np

from .counter import NgramCounter


def select_keywords(
    counter: NgramCounter, text: object, terms: list[str], weights: np.ndarray, k: int
) -> list[tuple[str, float]]:
    """Return the top `k` positive `weights`. Equal weights are in order of first occurrence."""
    forms: dict[str, str] = {}
    if isinstance(text, str) and counter.ngram_type == "word":
        for term, form in _iterate_surface_forms(counter, text):
            forms.setdefault(term, form)
    ranks = {term: rank for rank, term in enumerate(forms)}
    first_occurrences = np.array([ranks.get(term, len(ranks)) for term in terms])
    order = np.lexsort((first_occurrences, -weights))[:k]
    return [(forms.get(terms[i], terms[i]), float(weights[i])) for i in order if weights[i] > 0]


def _iterate_surface_forms(counter: NgramCounter, text: str) -> Iterator[tuple[str, str]]:
    spans = counter.analyzer.get_spans(text)
    for first, (_, start, _) in enumerate(spans):
        for stop in range(first + counter.min_n, min(first + counter.max_n, len(spans)) + 1):
            term = " ".join(token for token, _, _ in spans[first:stop])
            yield term, text[start : spans[stop - 1][2]]
