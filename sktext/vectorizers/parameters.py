"""Translating a vectorizer's scikit-learn parameters into an `NgramCounter`."""

from collections.abc import Collection, Mapping, Set
from typing import Any

from sklearn.feature_extraction.text import CountVectorizer

from ..text.analyzer import Analyzer, as_analyzer
from ..text.corpus import Corpus
from ..text.normalization import ACCENT_MODES, Normalizer
from ..utils.validation import check_boolean, check_option, is_integer
from .counter import NGRAM_TYPES, NgramCounter
from .hooks import Hooks

SKLEARN_PATTERN = r"(?u)\b\w\w+\b"
_ANALYSIS_PARAMETERS = (
    *("analyzer", "lowercase", "ngram_range", "preprocessor", "stop_words", "strip_accents"),
    *("token_pattern", "tokenizer", "vocabulary"),
)
_SHARED_DEFAULTS = {"lowercase": True, "strip_accents": None, "token_pattern": None}


def make_counter(vectorizer: Any, hooks: Hooks, X: Any = None) -> NgramCounter:
    """Check the parameters. The analyzer of a Corpus `X` replaces the default one."""
    min_n, max_n = _check_parameters(vectorizer)
    analyzer, ngram_type = vectorizer.analyzer, "word"
    if hooks.analyze is not None:
        return NgramCounter(
            as_analyzer(Analyzer(lowercase=False, normalize=False)), ngram_type, 1, 1
        )
    settings = {name: getattr(vectorizer, name) for name in _SHARED_DEFAULTS}
    if (
        hooks.preprocess is not None
    ):  # it replaces the vectorizer's normalization, not an Analyzer's
        settings |= {"lowercase": isinstance(analyzer, Analyzer), "strip_accents": None}
    if analyzer in ("char", "char_wb"):
        settings["token_pattern"] = None
        ngram_type, analyzer = analyzer, Analyzer(**settings, normalize=False)
    elif hooks.tokenize is not None:
        stop_words = sorted(vectorizer.get_stop_words() or ())
        analyzer = Analyzer(lowercase=False, normalize=False, stop_words=stop_words)
    elif vectorizer.token_pattern is not None and not isinstance(analyzer, Analyzer):
        stop_words = sorted(vectorizer.get_stop_words() or ())
        normalizer = Normalizer(False, settings["lowercase"], settings["strip_accents"])
        analyzer = Analyzer(**settings, normalize=False)
        # scikit-learn does not normalize stop words, so only these can match.
        analyzer.stop_words = [word for word in stop_words if normalizer(word) == word]
    else:
        if not isinstance(analyzer, Analyzer):
            analyzer = X.analyzer if isinstance(X, Corpus) else None
        analyzer = _merge_analyzer_parameters(
            as_analyzer(analyzer), settings, vectorizer.stop_words
        )
        if analyzer.config.uses_subwords() and max_n > 1:
            raise ValueError(
                f"subwords=True requires ngram_range=(1, 1), because subwords have no order; got "
                f"{vectorizer.ngram_range}. Combine two vectorizers with make_union."
            )
    return NgramCounter(as_analyzer(analyzer), ngram_type, min_n, max_n)


def get_analysis_parameters(vectorizer: Any) -> dict[str, Any]:
    """Return the parameters that determine the terms, with the config of an `Analyzer`."""
    values = {name: getattr(vectorizer, name) for name in _ANALYSIS_PARAMETERS}
    if isinstance(vectorizer.analyzer, Analyzer):
        values["analyzer"] = vectorizer.analyzer.config
    return values


def find_changed_parameters(vectorizer: Any, fitted: dict[str, Any]) -> list[str]:
    """Return the names of the analysis parameters that differ from the `fitted` values."""

    def as_comparable(value: Any) -> Any:
        is_sequence = isinstance(value, Collection) and not isinstance(value, str | Mapping | Set)
        return list(value) if is_sequence else value

    return [
        name
        for name, value in get_analysis_parameters(vectorizer).items()
        if name not in fitted
        or (value is not fitted[name] and as_comparable(value) != as_comparable(fitted[name]))
    ]


def uses_sklearn_tokens(vectorizer: Any) -> bool:
    """Return whether the parameters select scikit-learn's tokenization."""
    if isinstance(vectorizer.analyzer, Analyzer):
        return False
    is_custom = vectorizer.token_pattern is not None or vectorizer.tokenizer is not None
    return is_custom or vectorizer.analyzer not in ("word", None)


def make_count_vectorizer(vectorizer: Any) -> CountVectorizer:
    """Return scikit-learn's vectorizer with these settings, for its helper methods."""
    names = ("strip_accents", "lowercase", "preprocessor", "tokenizer")
    reference = CountVectorizer(**{name: getattr(vectorizer, name) for name in names})
    reference.token_pattern = vectorizer.token_pattern or SKLEARN_PATTERN
    return reference


def _merge_analyzer_parameters(
    analyzer: Analyzer, settings: dict[str, Any], stop_words: Any
) -> Analyzer:
    """Apply the vectorizer's own settings on top of an analyzer's."""
    for name, value in settings.items():
        if value != _SHARED_DEFAULTS[name] and value != getattr(analyzer, name):
            if getattr(analyzer, name) != _SHARED_DEFAULTS[name]:
                raise ValueError(f"The vectorizer and its analyzer both set {name}. Set only one.")
            setattr(analyzer, name, value)
    if stop_words is None:
        return analyzer
    if analyzer.stop_words is None:
        analyzer.stop_words = stop_words
    else:
        added = as_analyzer(analyzer).set_params(stop_words=stop_words).config.stop_words
        analyzer.stop_words = sorted(analyzer.config.stop_words | added)
    return analyzer


def _check_parameters(vectorizer: Any) -> tuple[int, int]:
    check_option("input", vectorizer.input, ("content", "filename", "file"))
    check_option("decode_error", vectorizer.decode_error, ("strict", "ignore", "replace"))
    check_boolean("lowercase", vectorizer.lowercase)
    if not callable(vectorizer.analyzer):
        options = (*NGRAM_TYPES, None)
        check_option("analyzer, unless an Analyzer or a function,", vectorizer.analyzer, options)
    if not callable(vectorizer.strip_accents):
        check_option("strip_accents", vectorizer.strip_accents, (*ACCENT_MODES, None))
    for name in ("preprocessor", "tokenizer"):
        if not ((value := getattr(vectorizer, name)) is None or callable(value)):
            raise ValueError(f"{name} must be a function or None; got {value!r}.")
    if isinstance(vectorizer.analyzer, Analyzer) and vectorizer.tokenizer is not None:
        raise ValueError("With an Analyzer, pass the tokenizer to it: Analyzer(tokenizer=...).")
    sizes = vectorizer.ngram_range
    is_pair = isinstance(sizes, tuple | list) and len(sizes) == 2 and all(map(is_integer, sizes))
    if not is_pair or min(sizes) < 1:
        raise ValueError(
            f"ngram_range must be two positive integers, such as (1, 2); got {sizes!r}."
        )
    if sizes[0] > sizes[1]:
        raise ValueError(
            f"Invalid value for ngram_range={sizes} lower boundary larger than the upper boundary."
        )
    return int(sizes[0]), int(sizes[1])
