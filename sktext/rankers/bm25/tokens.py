"""The tokens that are indexed for a text: its terms, its subwords, and its phrase tokens.

Subwords are a further field for each field. With positions, a phrase is a sequence of *phrase
tokens*. A word's phrase token is its term. Stop words, and the characters of Han words, are phrase
tokens too, so that a phrase matches exactly and does not depend on segmentation. They start with
`PHRASE_MARKER`, which keeps them out of all scores.
"""

import dataclasses

import numpy as np

from ...index.postings import PHRASE_MARKER, Postings
from ...text.analyzer import Analyzer
from ...text.characters import HAN_WORD
from ...text.corpus import Corpus, as_corpus
from ...text.tokens import TokenSequences
from ...text.vocabulary import Vocabulary, intern
from ...utils.arrays import compute_offsets, gather_rows


def uses_subwords(analyzer: Analyzer | None) -> bool:
    return analyzer is not None and analyzer.config.uses_subwords(default=True)


def keep_stop_words(analyzer: Analyzer) -> Analyzer:
    """Return the analyzer whose corpora contain the words of all phrase tokens."""
    config = analyzer.config  # its han_stop_words determine the other tokens
    return analyzer.with_config(dataclasses.replace(config, stop_words=config.han_stop_words))


def map_terms(words: Vocabulary, analyzer: Analyzer) -> list[str | None]:
    """Return the term of each normalized word, or None for a stop word."""
    rows = TokenSequences(np.arange(len(words), dtype=np.int32), np.arange(len(words) + 1), words)
    terms = Corpus.from_words(rows, analyzer).terms
    strings = iter(terms.vocabulary.tolist(terms.ids))
    return [next(strings) if length else None for length in terms.lengths.tolist()]


def split_term(term: str, analyzer: Analyzer) -> list[str]:
    """Return the phrase tokens of a term."""
    return [PHRASE_MARKER + c for c in term] if _is_segmented(term, analyzer) else [term]


def map_phrase_tokens(words: Vocabulary, analyzer: Analyzer) -> list[list[str]]:
    """Return the phrase tokens of each normalized word."""
    return [
        [PHRASE_MARKER + word]
        if term is None and not _is_segmented(word, analyzer)
        else split_term(term or word, analyzer)
        for word, term in zip(words, map_terms(words, analyzer), strict=True)
    ]


def make_phrase_tokens(corpus: Corpus, analyzer: Analyzer) -> TokenSequences:
    """Convert a `corpus` of `keep_stop_words` to phrase tokens."""
    words = corpus.split_texts.words
    tokens = map_phrase_tokens(words.vocabulary, analyzer)
    vocabulary, ids = intern([token for row in tokens for token in row])
    indices, offsets = gather_rows(compute_offsets(list(map(len, tokens))), words.ids)
    return TokenSequences(ids[indices], offsets[words.offsets], vocabulary)


def list_fields(corpora: list[Corpus], analyzer: Analyzer) -> list:
    """Return the analyzed texts of each indexed field, or None where there are no subwords."""
    analyzed = [as_corpus(corpus, analyzer) for corpus in corpora]
    return analyzed + [corpus.subwords for corpus in analyzed if uses_subwords(analyzer)]


def index_corpora(corpora: list[Corpus], analyzer: Analyzer, has_positions: bool) -> Postings:
    """Index a corpus for each field. With positions, they must contain their stop words."""
    analyzed = list_fields(corpora, analyzer)
    fields = [field for field, texts in enumerate(analyzed) if texts is not None]
    streams = [analyzed[field].terms for field in fields]
    lengths = np.zeros((len(corpora[0]), len(analyzed)), np.int32)
    lengths[:, fields] = np.column_stack([stream.lengths for stream in streams])
    if not has_positions:
        return Postings.from_tokens(streams, fields, lengths)
    # The terms that are not phrase tokens come first, at position 0.
    streams[: len(corpora)] = [_keep_segmented(s, analyzer) for s in streams[: len(corpora)]]
    positions, starts = [np.zeros(sum(len(stream.ids) for stream in streams), np.int32)], 1
    for field, corpus in enumerate(corpora):
        fields.append(field)
        streams.append(tokens := make_phrase_tokens(corpus, analyzer))
        shifts = (starts - tokens.offsets[:-1]).repeat(tokens.lengths)
        positions.append((np.arange(len(shifts)) + shifts).astype(np.int32))
        starts += tokens.lengths + 1  # the gap keeps a phrase within one field
    return Postings.from_tokens(streams, fields, lengths, positions=np.concatenate(positions))


def _is_segmented(word: str, analyzer: Analyzer) -> bool:
    return not word.isascii() and analyzer.config.chinese == "words" and bool(HAN_WORD.search(word))


def _keep_segmented(terms: TokenSequences, analyzer: Analyzer) -> TokenSequences:
    others = [term for term in terms.vocabulary if not _is_segmented(term, analyzer)]
    return terms.remove_terms(Vocabulary(others))
