"""The word vectors that distillation starts from."""

import json
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import Ridge

from ..text.characters import HAN_WORD
from ..text.corpus import Corpus
from ..text.statistics import TermStatistics
from ..vectors.encoders import TextEncoder
from ..vectors.spelling import normalize_rows
from ..vectors.tokenizer import arrange_tokens, get_token_ids, is_punctuation, strip_markers
from ..vectors.word_vectors import WordVectors
from .pooling import compute_row_coefficients

MAX_ENCODED_TOKENS = 2**15
_MAX_LEARNED_WORDS = 100_000
_SUBWORD_WEIGHT = 0.55  # of a token that continues a word, which would otherwise count repeatedly
_RANK_OFFSET, _UNIT_WEIGHT_RANK = 100, 8000


class InitialVectors(NamedTuple):
    """The features of the rows of `vectors`. `is_aligned` means they are in the teacher's space."""

    vectors: WordVectors
    is_aligned: bool
    texts: list[str]
    weights: np.ndarray
    input_embeddings: np.ndarray | None = None

    @classmethod
    def from_vectors(cls, vectors: WordVectors, is_aligned: bool = False) -> InitialVectors:
        n_rows = len(vectors.matrix)
        texts = [*vectors.words, *[""] * (n_rows - len(vectors))]
        return cls(vectors, is_aligned, texts, np.ones(n_rows))


def initialize_vectors(
    teacher: TextEncoder | None, corpus: Corpus, prompt: str | None, verbose: int
) -> InitialVectors:
    """Return the teacher's vector of each token or word, or learned ones if there is no teacher."""
    if teacher and (token_embeddings := teacher.get_token_embeddings()):
        return _encode_tokens(teacher, *token_embeddings, corpus, prompt, verbose)
    counts = TermStatistics.from_words(corpus)
    order = np.argsort(-counts.occurrences, kind="stable")
    words = counts.vocabulary.tolist(order[: MAX_ENCODED_TOKENS if teacher else _MAX_LEARNED_WORDS])
    # An unseen Chinese word is composed from its characters.
    words = list(dict.fromkeys([*words, *"".join(HAN_WORD.findall("".join(words)))]))
    if teacher:
        matrix = teacher.encode(words, prompt=prompt, verbose=verbose)
    else:
        matrix = WordVectors.from_texts(corpus, verbose=verbose).get(words)
    return InitialVectors.from_vectors(WordVectors(words, matrix), is_aligned=bool(teacher))


def _encode_tokens(
    teacher: TextEncoder,
    definition: str,
    input_embeddings: np.ndarray,
    corpus: Corpus,
    prompt: str | None,
    verbose: int,
) -> InitialVectors:
    """Encode the likeliest tokens, and regress the others on their input embeddings."""
    tokenizer, words, row_tokens, _ = arrange_tokens(definition)
    inputs = input_embeddings[row_tokens]
    vectors = WordVectors._from_matrix(words, inputs, subword_model=tokenizer)
    parsed = json.loads(definition)
    tokens = {token_id: token for token, token_id in get_token_ids(parsed).items()}
    tokens |= {token["id"]: "" for token in parsed["added_tokens"] if token["special"]}
    texts = [strip_markers(tokens.get(token_id, "")) for token_id in row_tokens.tolist()]

    is_ignored = np.array(list(map(is_punctuation, texts)))
    alphabet = set("".join(corpus.words.vocabulary))
    has_alphabet = np.array([alphabet.issuperset(text.lower()) for text in texts])
    is_used = compute_row_coefficients(corpus.words.vocabulary, vectors).sum(axis=0) > 0
    # Tokenizers assign lower ids to more frequent tokens.
    rows = np.lexsort((row_tokens, ~has_alphabet, ~is_used))
    rows = rows[(is_used | has_alphabet)[rows] & ~is_ignored[rows]][:MAX_ENCODED_TOKENS]
    if not len(rows):
        raise ValueError("The teacher's tokenizer knows no word in X. Use a model of its language.")

    outputs = teacher.encode([texts[row] for row in rows], prompt=prompt, verbose=verbose)
    normalize_rows(outputs, 1)
    regression = Ridge(1e-3 * inputs[rows].var() * inputs.shape[1]).fit(inputs[rows], outputs)
    matrix = np.ascontiguousarray(regression.predict(inputs), np.float32).reshape(len(inputs), -1)
    matrix[rows], matrix[is_ignored] = outputs, 0
    weights = _compute_prior_weights(texts, len(words), has_alphabet)
    return InitialVectors(vectors.with_matrix(matrix), True, texts, weights, inputs)


def _compute_prior_weights(texts: list[str], n_words: int, has_alphabet: np.ndarray) -> np.ndarray:
    """Weight words by their log rank in the tokenizer, which estimates their general frequency.

    Han tokens and one-character words have weight 1, because their order is not by frequency.
    """
    is_han = np.array([bool(HAN_WORD.fullmatch(text)) for text in texts])
    is_ranked = ~is_han[:n_words] & np.array([len(text) > 1 for text in texts[:n_words]], bool)
    ranks = (is_ranked & has_alphabet[:n_words]).cumsum() + _RANK_OFFSET
    weights = np.where(is_han, 1, _SUBWORD_WEIGHT)
    weights[:n_words] = np.where(is_ranked, np.log(ranks) / np.log(_UNIT_WEIGHT_RANK), 1)
    return weights
