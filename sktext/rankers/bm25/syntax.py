"""``query_syntax="simple"``: phrases, required and excluded words, prefixes and fuzzy words."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...index._constraint_kernels import CONTINUE, EXCLUDE_PHRASE, REQUIRE_ANY, REQUIRE_PHRASE
from ...index.bm25 import BM25Index
from ...index.expansion import TermPattern
from ...index.scores import SparseScores
from ...index.term_weights import add_weights
from ...text.corpus import as_corpus
from ...text.counts import TermVectors
from ...text.tokens import TokenSequences
from ...text.vocabulary import Vocabulary, intern
from ...utils.arrays import compute_offsets
from ...weighting import BM25_IDFS
from .schema import IndexSchema
from .tokens import keep_stop_words, make_phrase_tokens, map_terms, split_term

MAX_FUZZY_TERMS = 50  # for one fuzzy word that is not excluded
MAX_EXCLUDED_PHRASES = 5000  # for all excluded patterns of several words in a query
MAX_ITEMS = 1024  # in one query, as in Lucene
MAX_PATTERNS = 32  # in one query; later ones without an operator are ordinary words

_ITEM = re.compile(
    r"""
    (?:(?<!\S)(?P<phrase_operator>[+-]))? ["“”「] (?P<phrase>[^"“”「」]*) ["“”」]
    | (?<!\S) (?P<operator>[+-])? (?P<word>[^\s"“”「」+-][^\s"“”「」]*)
    """,
    re.VERBOSE,
)
_SUFFIX = re.compile(r"(\*|~[0-2]?)[^\w*~]*\Z")  # punctuation may follow


class Item(NamedTuple):
    """A part of a query with an `operator` ("+", "-" or ""), a `suffix`, or both."""

    operator: str
    text: str
    suffix: str


class ParsedQuery(NamedTuple):
    """`plain` is the query without its `items`. `scored` also has its required words."""

    plain: Any
    scored: Any
    items: list[Item]


class Clause(NamedTuple):
    """A constraint. `operator` is one of `_constraint_kernels`."""

    operator: int
    tokens: list[str]


class Expansion(NamedTuple):
    """The pattern of an item is its last word. `distances` has the terms that it matches."""

    leading_terms: list[str]
    leading_tokens: list[str]
    distances: dict[str, int]


def parse_query(query: Any) -> ParsedQuery:
    """Split a string into its items. Anything that is not valid syntax is plain text."""
    if not isinstance(query, str):
        return ParsedQuery(query, query, [])
    scored: list[str] = []
    items: list[Item] = []
    plain, end, n_patterns = [], 0, 0
    for match in _ITEM.finditer(query):
        if match["phrase"] is not None:
            item = Item(match["phrase_operator"] or "+", match["phrase"], "")
        elif (n_patterns < MAX_PATTERNS or match["operator"]) and (
            suffix := _SUFFIX.search(match["word"], 1)
        ):
            if n_patterns == MAX_PATTERNS:
                raise ValueError(
                    f"A query can have {MAX_PATTERNS} prefixes and fuzzy words, so "
                    f"{match[0]!r:.60} cannot be applied. Use fewer."
                )
            item = Item(match["operator"] or "", match["word"][: suffix.start()], suffix[1])
            n_patterns += 1
        elif match["operator"]:
            item = Item(match["operator"], match["word"], "")
        else:
            continue
        if len(items) == MAX_ITEMS:
            raise ValueError(
                f"A query can have {MAX_ITEMS:,} phrases and operators. Shorten it, or search long "
                "texts with query_syntax='plain'."
            )
        items.append(item)
        plain.append(query[end : match.start()])
        scored += plain[-1], item.text if item.operator == "+" and not item.suffix else ""
        end = match.end()
    return ParsedQuery(" ".join([*plain, query[end:]]), " ".join([*scored, query[end:]]), items)


def resolve_items(
    queries: Sequence[ParsedQuery], schema: IndexSchema, index: BM25Index
) -> tuple[list[list[Clause]], list[dict[str, float]]]:
    """Return the clauses of each query, and the weights of the terms that its patterns add."""
    items = [item for query in queries for item in query.items]
    tokens = iter(_tokenize_items([item.text for item in items if not item.suffix], schema))
    expansions = iter(_expand_items([item for item in items if item.suffix], schema, index))
    clauses: list[list[Clause]] = [[] for _ in queries]
    weights: list[dict[str, float]] = [{} for _ in queries]
    for query, query_clauses, query_weights in zip(queries, clauses, weights, strict=True):
        excluded = []
        for operator, _, suffix in query.items:
            if not suffix:
                if phrase := next(tokens):
                    kind = REQUIRE_PHRASE if operator == "+" else EXCLUDE_PHRASE
                    query_clauses.append(Clause(kind, phrase))
                continue
            if (expansion := next(expansions)) is None:
                continue
            if operator == "-":
                excluded.append(expansion)
                continue
            terms = _weight_expansions(expansion.distances, suffix == "*", index)
            if operator == "+":
                query_clauses.append(Clause(REQUIRE_ANY, list(terms)))
                if expansion.leading_tokens:
                    query_clauses.append(Clause(REQUIRE_PHRASE, expansion.leading_tokens))
            for term, weight in [*terms.items(), *((t, 1.0) for t in expansion.leading_terms)]:
                query_weights[term] = query_weights.get(term, 0) + weight
        query_clauses += _make_exclusions(excluded, schema)
    return clauses, weights


def add_terms(queries: TermVectors, weights: list[dict[str, float]]) -> TermVectors:
    """Add the `weights` of `resolve_items` to each query."""
    if not any(weights):
        return queries
    vocabulary, ids = intern([term for row in weights for term in row])
    values = np.array([weight for row in weights for weight in row.values()])
    offsets = compute_offsets(list(map(len, weights)))
    return add_weights(queries, SparseScores(offsets, ids, values), vocabulary)


def encode_clauses(clauses: list[list[Clause]]) -> TermVectors:
    """Return the `constraints` of `BM25Index.weight_queries`."""
    flat = [clause for row in clauses for clause in row]
    vocabulary, ids = intern([token for clause in flat for token in clause.tokens])
    starts = compute_offsets([len(clause.tokens) for clause in flat])
    operators = np.full(len(ids), CONTINUE, np.int8)
    operators[starts[:-1]] = [clause.operator for clause in flat]
    offsets = starts[compute_offsets(list(map(len, clauses)))]
    return TermVectors(TokenSequences(ids, offsets, vocabulary), operators)


def _tokenize_items(texts: list, schema: IndexSchema) -> list[list[str]]:
    if not texts:
        return []
    if not schema.has_positions:
        return as_corpus(texts, schema.analyzer).terms.tolist()
    corpus = as_corpus(texts, keep_stop_words(schema.analyzer))
    return make_phrase_tokens(corpus, schema.analyzer).tolist()


def _expand_items(
    items: list[Item], schema: IndexSchema, index: BM25Index
) -> list[Expansion | None]:
    """Return the expansion of each item, or None if it has no word."""
    if not items:
        return []
    analyzer = schema.analyzer
    corpus = as_corpus([item.text for item in items], keep_stop_words(analyzer))
    rows, row_terms = corpus.split_texts.words.tolist(), corpus.terms.tolist()
    used = [i for i, row in enumerate(rows) if row]
    patterns = [_make_pattern(rows[i][-1], items[i].suffix) for i in used]
    leading_words = [rows[i][:-1] for i in used]
    leading_terms = as_corpus(leading_words, analyzer).terms.tolist()
    leading_tokens = _tokenize_items(leading_words, schema)
    # A pattern describes words, but the index has their stems and canonical synonyms.
    sources = [table.words for table in analyzer.config.stem_tables]
    sources.append(Vocabulary(analyzer.config.word_synonyms))
    expansions: list[Expansion | None] = [None] * len(items)
    for j, distances in enumerate(index.match_patterns(patterns)):
        found = {w: d for words in sources for w, d in patterns[j].find_matches(words).items()}
        terms = map_terms(Vocabulary(found), analyzer) if found else []
        for term, distance in zip(terms, found.values(), strict=True):
            if term is not None:
                distances[term] = min(distance, distances.get(term, distance))
        distances[row_terms[used[j]][-1]] = 0
        expansions[used[j]] = Expansion(leading_terms[j], leading_tokens[j], distances)
    return expansions


def _make_pattern(word: str, suffix: str) -> TermPattern:
    return TermPattern(word, None if suffix == "*" else int(suffix[1:] or min(len(word) // 3, 2)))


def _make_exclusions(expansions: list[Expansion], schema: IndexSchema) -> list[Clause]:
    """Exclude each term after its leading tokens."""
    phrases = {
        (*leading, *split_term(term, schema.analyzer))
        if leading and schema.has_positions
        else (*leading, term)
        for _, leading, distances in expansions
        for term in distances
    }
    kept: list[tuple[str, ...]] = []
    for phrase in sorted(phrases):  # a phrase that extends an excluded one is redundant
        if not kept or phrase[: len(kept[-1])] != kept[-1]:
            kept.append(phrase)
    if sum(len(phrase) > 1 for phrase in kept) > MAX_EXCLUDED_PHRASES:
        raise ValueError(
            "The excluded patterns of several words in a query expand to more than "
            f"{MAX_EXCLUDED_PHRASES:,} phrases. Use a longer prefix, or exclude one word."
        )
    return [Clause(EXCLUDE_PHRASE, list(phrase)) for phrase in kept]


def _weight_expansions(
    distances: dict[str, int], is_prefix: bool, index: BM25Index
) -> dict[str, float]:
    """Keep all terms of a prefix, and the nearest and then the most frequent of a fuzzy word.

    The weights give all of them the idf of the most frequent, so that no rare typo ranks first.
    """
    frequencies = index.find_terms(Vocabulary(distances))[1].tolist()
    candidates = zip(distances.items(), frequencies, strict=True)
    kept = sorted((d, -df, t) for (t, d), df in candidates if df)
    if not kept:
        return {next(iter(distances)): 1.0}  # a term that matches no document
    edits, negated_frequencies, terms = zip(
        *(kept if is_prefix else kept[:MAX_FUZZY_TERMS]), strict=True
    )
    idf = BM25_IDFS["smooth"](-np.array(negated_frequencies), len(index), 0)
    return dict(zip(terms, (idf.min() / idf / (1 + np.array(edits))).tolist(), strict=True))
