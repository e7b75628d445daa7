"""Warnings about parameters that would have no effect."""

from typing import Any

from ..text.analyzer import Analyzer
from ..utils.validation import warn
from .parameters import make_count_vectorizer, uses_sklearn_tokens


def warn_unused_parameters(vectorizer: Any) -> None:
    """Issue scikit-learn's warnings verbatim, because users filter them by message."""
    analyzer = vectorizer.analyzer
    is_word = analyzer in ("word", None) or isinstance(analyzer, Analyzer)
    is_function = callable(analyzer) and not is_word
    is_set = {
        name: getattr(vectorizer, name) is not None
        for name in ("token_pattern", "tokenizer", "preprocessor", "stop_words")
    }
    cases = [
        (
            "token_pattern",
            is_set["token_pattern"] and is_set["tokenizer"],
            "'tokenizer' is not None",
        ),
        ("preprocessor", is_set["preprocessor"] and is_function, "'analyzer' is callable"),
        (
            "ngram_range",
            tuple(vectorizer.ngram_range) != (1, 1) and is_function,
            "'analyzer' is callable",
        ),
        *(
            (name, is_set[name] and not is_word, "'analyzer' != 'word'")
            for name in ("stop_words", "token_pattern", "tokenizer")
        ),
    ]
    for name, is_unused, reason in cases:
        if is_unused:
            warn(f"The parameter '{name}' will not be used since {reason}")
    if is_word and is_set["stop_words"] and uses_sklearn_tokens(vectorizer):
        # Building its analyzer warns about stop words that its tokenizer would split.
        stop_words = list(vectorizer.get_stop_words())
        make_count_vectorizer(vectorizer).set_params(stop_words=stop_words).build_analyzer()


def warn_unmatchable_terms(analyzer: Analyzer, terms: list[str]) -> None:
    """Warn about the fixed `terms` that the analyzer splits or normalizes."""
    if analyzer.config.chinese != "words":  # the other modes return overlapping tokens
        return
    rows = analyzer.config.splitter.read_words([terms]).words.tolist()
    pairs = zip(terms, rows, strict=True)
    if unmatchable := [t for t, tokens in pairs if " ".join(tokens) != t and t == t.lower()]:
        warn(
            f"The analyzer splits or normalizes {len(unmatchable)} of the vocabulary's terms, so "
            f"they will not match: {unmatchable[:5]}. Write them as its tokens, or keep them whole "
            "with Analyzer(user_words=...)."
        )
