"""Vectorizers.

Both sides are timed with their default tokenization. The English matrices are checked equal with
scikit-learn's `token_pattern`. The Chinese peers also count punctuation and split mixed-script
words differently, so the counts of Han words are compared.
"""

import logging
import re
from collections.abc import Callable, Iterator

import jieba
import rjieba
from scipy.sparse import csr_matrix
from sklearn.feature_extraction import text as sklearn_text

from sktext import BowVectorizer, TfidfVectorizer

from ..datasets import read_lines
from ..harness import Row, compare_latencies, compare_timings
from ._shared import make_requests

TOKEN_PATTERN = sklearn_text.TfidfVectorizer().token_pattern
HAN_WORD = re.compile("[\u4e00-\u9fd5]+")
ENGLISH_AGREEMENT = "equal with `token_pattern`"


def measure_english() -> Iterator[Row]:
    paragraphs, stories = (
        read_lines("en-paragraphs.txt", 243_750),
        read_lines("en-news.txt", 10_788),
    )
    questions = read_lines("en-questions.txt")
    vectorizer, peer = TfidfVectorizer(), sklearn_text.TfidfVectorizer()
    compatible = TfidfVectorizer(token_pattern=TOKEN_PATTERN)

    def assert_equal_matrices(actual: csr_matrix, expected: csr_matrix) -> None:
        assert abs(actual - expected).max() < 1e-9

    yield compare_timings(
        f"TF-IDF `fit_transform`, {len(paragraphs):,} paragraphs",
        lambda: vectorizer.fit_transform(paragraphs),
        "scikit-learn",
        lambda: peer.fit_transform(paragraphs),
        check=lambda _, matrix: assert_equal_matrices(compatible.fit_transform(paragraphs), matrix),
        agreement=ENGLISH_AGREEMENT,
    )
    yield compare_timings(
        f"TF-IDF `transform`, {len(stories):,} news stories",
        lambda: vectorizer.transform(stories),
        "scikit-learn",
        lambda: peer.transform(stories),
        check=lambda _, matrix: assert_equal_matrices(compatible.transform(stories), matrix),
        agreement=ENGLISH_AGREEMENT,
    )
    for label, batches in make_requests(questions, "question").items():
        for batch in batches:
            assert_equal_matrices(compatible.transform(batch), peer.transform(batch))
        yield compare_latencies(
            f"TF-IDF `transform`, {label}",
            batches,
            vectorizer.transform,
            "scikit-learn",
            peer.transform,
            agreement=ENGLISH_AGREEMENT,
        )


def measure_chinese(name: str, tokenize: Callable[[str], list[str]]) -> Iterator[Row]:
    reviews = read_lines("zh-reviews.txt", 35_123)
    vectorizer = BowVectorizer()
    peer = sklearn_text.CountVectorizer(tokenizer=tokenize, token_pattern=None)

    def assert_similar_han_counts(matrix: csr_matrix, peer_matrix: csr_matrix) -> None:
        vocabulary, peer_vocabulary = vectorizer.vocabulary_, peer.vocabulary_
        words = [word for word in peer_vocabulary if HAN_WORD.fullmatch(word)]
        shared_words = [word for word in words if word in vocabulary]
        actual = matrix[:, [vocabulary[word] for word in shared_words]]
        expected = peer_matrix[:, [peer_vocabulary[word] for word in shared_words]]
        n_han_tokens = peer_matrix[:, [peer_vocabulary[word] for word in words]].sum()
        n_differences = abs(actual - expected).sum() + n_han_tokens - expected.sum()
        assert n_differences < 0.03 * n_han_tokens, n_differences / n_han_tokens

    peer_name, agreement = f"scikit-learn with {name}", "within 3%"
    yield compare_timings(
        f"Count `fit_transform`, {len(reviews):,} Chinese reviews",
        lambda: vectorizer.fit_transform(reviews),
        peer_name,
        lambda: peer.fit_transform(reviews),
        check=assert_similar_han_counts,
        agreement=agreement,
    )
    if name == "jieba":  # Latencies are compared with the faster segmenter only.
        return
    for label, batches in make_requests(reviews, "Chinese review").items():
        texts = [text for batch in batches for text in batch]
        assert_similar_han_counts(vectorizer.transform(texts), peer.transform(texts))
        yield compare_latencies(
            f"Count `transform`, {label}",
            batches,
            vectorizer.transform,
            peer_name,
            peer.transform,
            agreement=agreement,
        )


def measure_rows() -> Iterator[Row]:
    jieba.setLogLevel(logging.ERROR)
    yield from measure_english()
    yield from measure_chinese("jieba", jieba.lcut)
    yield from measure_chinese("rjieba", rjieba.cut)
