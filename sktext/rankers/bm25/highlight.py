"""Locating the matches of a query in a text."""

import html
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from ...index._constraint_kernels import REQUIRE_PHRASE
from ...index.bm25 import BM25Index
from ...text.alignment import locate_words
from ...text.analyzer import Analyzer
from ...text.corpus import as_corpus
from ...text.counts import TermVectors
from ...utils.validation import check_integer
from .schema import IndexSchema
from .syntax import ParsedQuery, add_terms, resolve_items
from .tokens import map_phrase_tokens, map_terms, uses_subwords

_HYPHENS = "-\u2010\u2011"
_REPEAT_WEIGHT = 0.01  # of a further match of the same term, relative to its first in a snippet
_LEADING_FRAGMENT, _TRAILING_FRAGMENT = re.compile(r"\S{0,24}\s+"), re.compile(r"\s\S{0,24}\Z")


class Match(NamedTuple):
    start: int
    end: int
    term: str
    weight: float


class Highlight:
    """The matches of a query in a text. `BM25Ranker.highlight` returns one.

    Attributes
    ----------
    text : str
    spans : list of (int, int)
        The disjoint start and end offsets of the matches in `text`, in ascending order.
    """

    def __init__(self, text: str, matches: list[Match]) -> None:
        self.text, self._matches = text, sorted(matches)
        self.spans: list[tuple[int, int]] = []
        for start, end, *_ in self._matches:
            if self.spans and start <= self.spans[-1][1]:
                start, previous_end = self.spans.pop()
                end = max(end, previous_end)
            self.spans.append((start, end))

    def get_snippet(self, max_length: int = 200) -> str:
        """Return the part of the text whose distinct matching terms have the highest total weight.

        Parameters
        ----------
        max_length : int, default=200
            The maximum number of characters.

        Returns
        -------
        snippet : str
            A substring of `text`. It is the start of `text` if nothing matches.
        """
        return self.text[slice(*self._find_snippet(max_length))]

    def to_html(self, max_length: int | None = None) -> str:
        """Return the escaped text, with each match in a ``<mark>`` element.

        Parameters
        ----------
        max_length : int, default=None
            Return only the snippet of this length, with an ellipsis where text is omitted.

        Returns
        -------
        html : str
        """
        start, end = (0, len(self.text)) if max_length is None else self._find_snippet(max_length)
        inner = [
            min(max(x, start), end) for a, b in self.spans if a < end and b > start for x in (a, b)
        ]
        parts = [html.escape(self.text[a:b]) for a, b in pairwise([start, *inner, end])]
        parts[1::2] = [f"<mark>{part}</mark>" for part in parts[1::2]]
        return "…" * (start > 0) + "".join(parts) + "…" * (end < len(self.text))

    def __repr__(self) -> str:
        return f"<Highlight of {len(self.spans):,} spans in {self.get_snippet(60)!r}>"

    def _repr_html_(self) -> str:
        return self.to_html()

    def _find_snippet(self, max_length: int) -> tuple[int, int]:
        max_length, text = check_integer("max_length", max_length, 1), self.text
        first, last = self._find_best_range(max_length)
        end = min(max(first - (max_length - (last - first)) // 2, 0) + max_length, len(text))
        start = max(end - max_length, 0)
        # Move both ends to nearby spaces, so that no word is split.
        if start and (fragment := _LEADING_FRAGMENT.match(text, start - 1, first)):
            start = fragment.end()
        if end < len(text) and (fragment := _TRAILING_FRAGMENT.search(text, last or 1, end + 1)):
            end = fragment.start()
        return start, end

    def _find_best_range(self, max_length: int) -> tuple[int, int]:
        """Return the start and end of the best run of matches, by a sliding window."""
        matches, counts = self._matches, Counter[str]()
        best, best_score, score, stop = (0, 0), -1.0, 0.0, 0
        for i, first in enumerate(matches):
            while stop < len(matches) and (
                stop == i or matches[stop].end <= first.start + max_length
            ):
                _, _, term, weight = matches[stop]
                score += weight * (_REPEAT_WEIGHT if counts[term] else 1)
                counts[term] += 1
                stop += 1
            if score > best_score + 1e-9:
                best, best_score = (i, stop), score
            counts[first.term] -= 1
            score -= first.weight * (_REPEAT_WEIGHT if counts[first.term] else 1)
        if not (selected := matches[slice(*best)]):
            return 0, 0
        start = selected[0].start
        return start, min(max(match.end for match in selected), start + max_length)


def highlight_query(
    query: ParsedQuery, text: str, schema: IndexSchema, index: BM25Index
) -> Highlight:
    (clauses,), expansions = resolve_items([query], schema, index)
    words = query.plain if schema.has_positions else query.scored
    terms = add_terms(schema.read_queries([words], 0, 1), expansions)
    matcher, weights = _TextMatcher(text, schema.analyzer), _get_weights(terms, index)
    whole_terms = {*as_corpus([words], schema.analyzer).terms.vocabulary, *expansions[0]}
    matches = _drop_fragments(matcher.find_terms(weights), whole_terms)
    phrases = {tuple(tokens): tokens for operator, tokens in clauses if operator == REQUIRE_PHRASE}
    if schema.has_positions:
        for tokens in phrases.values():
            # A required word also matches as a subword, and a phrase outweighs any single term.
            weight = len(tokens) * max(weights.values(), default=1)
            matches += matcher.find_phrase(tokens, weight)
            matches += matcher.find_terms({tokens[0]: weight}) if len(tokens) == 1 else []
    return Highlight(text, matches)


def _get_weights(terms: TermVectors, index: BM25Index) -> dict[str, float]:
    query = index.weight_queries(terms)
    weights = query.rows.values.clip(min=1e-3).tolist()
    return dict(zip(query.terms.tolist(query.rows.indices), weights, strict=True))


class _TextMatcher:
    """Finds terms and phrases in one `text`."""

    def __init__(self, text: str, analyzer: Analyzer) -> None:
        words, bounds = locate_words(analyzer.config, text)
        self._text, self._analyzer, self._vocabulary = text, analyzer, words.vocabulary
        self._words = list(zip(words.ids.tolist(), *bounds.T.tolist(), strict=True))

    def find_terms(self, weights: Mapping[str, float]) -> list[Match]:
        """Return the words, or else the subwords, that are terms in `weights`."""
        terms = map_terms(self._vocabulary, self._analyzer)
        located = [(terms[word_id], start, end) for word_id, start, end in self._words]
        if uses_subwords(self._analyzer):
            others = [(start, end) for term, start, end in located if term not in weights]
            located += [*self._locate_subwords(others), *self._locate_joined_words()]
        return [Match(a, b, term, weights[term]) for term, a, b in located if term in weights]

    def find_phrase(self, phrase: list[str], weight: float) -> list[Match]:
        """Return the occurrences of a sequence of phrase tokens."""
        (tokens, spans), term = self._phrase_tokens, " ".join(phrase)
        return [
            Match(spans[i][0], spans[i + len(phrase) - 1][1], term, weight)
            for i, token in enumerate(tokens)
            if token == phrase[0] and tokens[i : i + len(phrase)] == phrase
        ]

    @cached_property
    def _phrase_tokens(self) -> tuple[list[str], list[tuple[int, int]]]:
        """The phrase tokens of the text, and the start and end of each."""
        spans: list[tuple[int, int]] = []
        rows, tokens = map_phrase_tokens(self._vocabulary, self._analyzer), []
        for word_id, start, end in self._words:
            tokens += (row := rows[word_id])
            is_aligned = len(row) == end - start  # a token for each character
            spans += pairwise(range(start, end + 1)) if is_aligned else [(start, end)] * len(row)
        return tokens, spans

    def _locate_subwords(self, spans: list[tuple[int, int]]) -> Iterator[tuple[str, int, int]]:
        sources = [self._text[start:end] for start, end in spans]
        if (subwords := as_corpus([[word] for word in sources], self._analyzer).subwords) is None:
            return
        rows = zip(spans, sources, subwords.words.tolist(), subwords.terms.tolist(), strict=True)
        for (start, end), source, parts, terms in rows:
            normalized = self._analyzer.config.normalizer(source) if parts else ""
            for part, term in dict(zip(parts, terms, strict=True)).items():
                is_aligned = len(normalized) == len(source)
                offsets = _find_part(part, normalized, source) if is_aligned else []
                yield from ((term, start + i, start + i + len(part)) for i in offsets)
                if not offsets:
                    yield term, start, end

    def _locate_joined_words(self) -> Iterator[tuple[str, int, int]]:
        """Yield the term of each hyphenated name without its hyphens."""
        links = (
            (left, right) if right[1] == left[2] + 1 and self._text[left[2]] in _HYPHENS else None
            for left, right in pairwise(self._words)
        )
        names: list[Any] = [list(group) for is_name, group in groupby(links, bool) if is_name]
        spans = [(name[0][0][1], name[-1][1][2]) for name in names]
        joined = [[re.sub(f"[{_HYPHENS}]", "", self._text[start:end])] for start, end in spans]
        for terms, span in zip(
            as_corpus(joined, self._analyzer).terms.tolist(), spans, strict=True
        ):
            yield from ((term, *span) for term in terms)


def _find_part(part: str, normalized: str, source: str) -> list[int]:
    """Return the offsets of `part` in a word, except those within another part."""
    offsets = (match.start() for match in re.finditer(f"(?={re.escape(part)})", normalized))
    return [i for i in offsets if _is_boundary(source, i) and _is_boundary(source, i + len(part))]


def _is_boundary(word: str, offset: int) -> bool:
    """Return whether a subword can start or end at `offset`. Any Han character can be one."""
    before, after, following = (word[i : i + 1] for i in (offset - 1, offset, offset + 1))
    if after.islower():
        return not (before.islower() or before.isupper())
    if after.isupper():
        return not before.isupper() or following.islower()
    return not (before.isdigit() and after.isdigit())


def _drop_fragments(matches: list[Match], whole_terms: set[str]) -> list[Match]:
    """Drop the matches of a query's subword if a longer term that contains it matches too."""
    found = {match.term for match in matches}
    joined = "\0".join(found)
    fragments = {term for term in found - whole_terms if joined.count(term) > 1}
    return [match for match in matches if match.term not in fragments]
