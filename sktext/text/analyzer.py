"""The public description of how texts become tokens."""

import dataclasses
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from ..utils.records import Fields, StoredEstimatorMixin, require_type
from ..utils.snapshot import copy_snapshot
from ..utils.validation import check_boolean, check_option, warn
from . import resolution, word_lists
from .alignment import locate_words
from .analysis import AnalyzedTexts
from .characters import WORD_BOUNDARIES
from .config import AnalyzerConfig
from .dictionary import CHINESE_MODES
from .normalization import ACCENT_MODES
from .rows import is_missing
from .stemming import STEMMERS
from .tokens import TokenSequences
from .words import SplitTexts

# The escapes and group syntax of a regular expression, whose letters are not literals.
_PATTERN_SYNTAX = re.compile(
    r"\\[xuU][0-9a-fA-F]+|\\N\{.*?\}|\\.|\(\?P[<=]\w+|\(\?[a-zA-Z]+|\[\^.*?\]"
)


class Analyzer(StoredEstimatorMixin, BaseEstimator):
    r"""Convert a text to tokens, in Chinese, English or any mix of scripts.

    Text is normalized, case-folded and split at word boundaries. Runs of Han characters are
    segmented as in jieba. Stop words are then removed, synonyms replaced, and the words stemmed.

    Parameters
    ----------
    stop_words : str, list of str or Path, default=None
        Words to remove: languages such as ``"german"`` or ``"english+chinese"``, a list of words
        and paths, or a file with one word on each line.
    stemmer : str, default=None
        The name of a Snowball stemmer, such as ``"english"``.
    lowercase : bool, default=True
        Fold case.
    normalize : bool, default=True
        Apply NFKC, `fold_variants` and `script`, and remove invisible characters. If False,
        `lowercase` means ``str.lower``.
    strip_accents : {"unicode", "ascii"}, default=None
        Remove accents. ``"ascii"`` drops all other scripts, Chinese included.
    user_words : list of str and Path, mapping of str to frequency, or path, default=None
        Words to keep whole, such as ``"云原生"`` or ``"New York"``. A file is in jieba's format:
        ``word [frequency] [tag]`` on each line.
    chinese : {"words", "search", "chars", "bigrams", "chars+bigrams"}, default="words"
        Segment Han runs into words, words and the shorter words in them (jieba's search mode),
        characters, overlapping pairs of characters, or the last two.
    token_pattern : str, default=None
        A regular expression that finds the tokens instead, with at most one group.
    tokenizer : callable, default=None
        A function from the normalized text to its tokens, used instead.
    subwords : "auto" or bool, default="auto"
        Also return the parts of identifiers and Chinese words. "auto" applies only to
        `BM25Ranker`, and not with `token_pattern` or `tokenizer`. Word vectors never use them.
    synonyms : mapping or path, default=None
        Maps a word to its replacement, or a replacement to a list of words. A file is in Solr's
        format.
    script : "simplified" or None, default="simplified"
        Convert traditional Chinese characters and radicals to simplified characters.
    word_boundaries : {"unicode", "alphanumeric"}, default="unicode"
        "unicode" keeps numbers, addresses, ``C++`` and emoji, separates scripts, and splits kana,
        Hangul and Southeast Asian scripts into bigrams. "alphanumeric" returns runs of letters and
        digits, joined only by underscores and the apostrophe of ``n't``.
    fold_variants : bool, default=True
        Unify apostrophes, digits, ``ё`` and ``İ``, remove optional vowel points, and keep ``²``
        and ``①`` apart from adjacent digits.
    encoding : str, default="utf-8"
        The encoding of the files of `stop_words`, `user_words` and `synonyms`, such as ``"gbk"``.

    See Also
    --------
    Corpus : Texts that an analyzer has tokenized.

    References
    ----------
    Unicode Standard Annex 29, Unicode Text Segmentation.

    Examples
    --------
    >>> Analyzer(stop_words="english", stemmer="english")("Dogs are running")
    ['dog', 'run']
    >>> Analyzer(user_words=["云原生"])("用C++寫雲原生應用")
    ['用', 'c++', '写', '云原生', '应用']
    """

    def __init__(
        self,
        *,
        stop_words: str | Collection[str] | os.PathLike | None = None,
        stemmer: str | None = None,
        lowercase: bool = True,
        normalize: bool = True,
        strip_accents: str | None = None,
        user_words: Collection[str | os.PathLike]
        | Mapping[str, int]
        | str
        | os.PathLike
        | None = None,
        chinese: str = "words",
        token_pattern: str | None = None,
        tokenizer: Callable[[str], Iterable[str]] | None = None,
        subwords: bool | str = "auto",
        synonyms: Mapping[str, str | list[str]] | str | os.PathLike | None = None,
        script: str | None = "simplified",
        word_boundaries: str = "unicode",
        fold_variants: bool = True,
        encoding: str = "utf-8",
    ) -> None:
        self.stop_words = stop_words
        self.stemmer = stemmer
        self.lowercase = lowercase
        self.normalize = normalize
        self.strip_accents = strip_accents
        self.user_words = user_words
        self.chinese = chinese
        self.token_pattern = token_pattern
        self.tokenizer = tokenizer
        self.subwords = subwords
        self.synonyms = synonyms
        self.script = script
        self.word_boundaries = word_boundaries
        self.fold_variants = fold_variants
        self.encoding = encoding

    def __call__(self, text: str) -> list[str]:
        """Tokenize one text.

        Parameters
        ----------
        text : str or None
            A missing value is an empty text.

        Returns
        -------
        list of str
            The terms in reading order, followed by the subwords if ``subwords=True``.
        """
        config = self.config
        texts = config.splitter.read_words([[_check_text(text)]], not config.uses_subwords())
        return AnalyzedTexts.from_split_texts(texts, config).features.tolist()[0]

    def get_spans(self, text: str) -> list[tuple[str, int, int]]:
        """Tokenize one text, and locate each term in it.

        Parameters
        ----------
        text : str or None
            A missing value is an empty text.

        Returns
        -------
        list of (str, int, int)
            Each term, without subwords, and the start and end of its source in `text`.

        Examples
        --------
        >>> Analyzer(stemmer="english").get_spans("Ｄｏｇｓ, 電腦")
        [('dog', 0, 4), ('电脑', 6, 8)]
        """
        words, bounds = locate_words(self.config, _check_text(text))
        # With one word in each row, the rows of stop words become empty.
        rows = TokenSequences(words.ids, np.arange(len(words.ids) + 1), words.vocabulary)
        terms = AnalyzedTexts.from_split_texts(SplitTexts.from_tokens(rows), self.config).terms
        starts, ends = bounds[terms.lengths > 0].T.tolist()
        return list(zip(terms.vocabulary.tolist(terms.ids), starts, ends, strict=True))

    @property
    def config(self) -> AnalyzerConfig:
        """The validated settings. Files are read once, and again after `set_params` or `clone`.

        :meta private:
        """
        if (config := self.__dict__.get("_config")) is None:
            config = self.__dict__["_config"] = self._build_config()
        return config

    def with_config(self, config: AnalyzerConfig) -> Self:
        """Return a copy that uses `config`, an equal config with other stem tables.

        :meta private:
        """
        analyzer = object.__new__(type(self))
        analyzer.__dict__.update(self.__dict__, _config=config)
        return analyzer

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "__dict__":
            self.__dict__.pop("_config", None)
        object.__setattr__(self, name, value)

    def __sklearn_clone__(self) -> Self:
        # Shallow, because tokenizers such as jieba.lcut cannot be copied.
        analyzer = copy_snapshot(self)
        paths = word_lists.find_files(self.stop_words, str_is_path=False)
        paths += word_lists.find_files(self.user_words) + word_lists.find_files(self.synonyms)
        if all(map(os.path.exists, paths)):
            analyzer.__dict__.pop("_config", None)
        return analyzer

    def _get_fitted_fields(self) -> Fields:
        return {"config": self.config}

    def _set_fitted_fields(self, fields: Fields) -> None:
        self.__dict__["_config"] = require_type(fields["config"], AnalyzerConfig)

    def _build_config(self) -> AnalyzerConfig:
        if self.strip_accents is not None:
            check_option("strip_accents", self.strip_accents, ACCENT_MODES)
        check_option("chinese", self.chinese, CHINESE_MODES)
        if self.stemmer is not None:
            check_option("stemmer", self.stemmer, STEMMERS)
        check_option("script", self.script, ("simplified", None))
        check_option("word_boundaries", self.word_boundaries, WORD_BOUNDARIES)
        subwords = self.subwords
        if subwords != "auto":
            subwords = check_boolean("subwords, unless 'auto',", subwords)
        self._check_custom_splitting()
        flags = ("lowercase", "normalize", "fold_variants")
        options = ("strip_accents", "chinese", "token_pattern", "tokenizer", "stemmer", "script")
        settings = {name: check_boolean(name, getattr(self, name)) for name in flags}
        settings |= {name: getattr(self, name) for name in (*options, "word_boundaries")}
        lists = {"user_words": (), "stop_words": frozenset(), "synonyms": ()}
        return self._add_word_lists(AnalyzerConfig(**settings, **lists, subwords=subwords))  # type: ignore[arg-type]

    def _add_word_lists(self, config: AnalyzerConfig) -> AnalyzerConfig:
        is_builtin = not config.has_custom_tokens
        keeps_contractions = is_builtin and config.word_boundaries == "unicode"
        stop_words = word_lists.read_stop_words(self.stop_words, self.encoding, keeps_contractions)
        user_words = word_lists.read_user_words(self.user_words, self.encoding)
        config = dataclasses.replace(
            config,
            user_words=resolution.normalize_user_words(config.normalizer, user_words),
            stop_words=resolution.normalize_stop_words(
                config.normalizer,
                stop_words,
                is_builtin and config.normalize,
                config.stem_accent_mode,
            ),
        )
        if groups := word_lists.read_synonyms(self.synonyms, self.encoding):
            config = resolution.add_synonyms(config, groups)
        # Without `normalize`, a list is a vectorizer's, which issues scikit-learn's warning.
        is_checked = config.normalize or word_lists.find_files(self.stop_words)
        is_user_list = stop_words and not isinstance(self.stop_words, str)
        if is_user_list and is_checked and config.tokenizer is None:
            self._check_stop_words(config)
        return config

    def _check_stop_words(self, config: AnalyzerConfig) -> None:
        unmatchable, n_words = resolution.find_unmatchable_stop_words(config)
        if not unmatchable:
            return
        message = (
            f"The analyzer splits or normalizes {len(unmatchable)} of the stop_words, so they will "
            f"not match: {unmatchable[:5]}. Write one token for each line or item, without quotes "
            "or further columns, or keep them whole with user_words."
        )
        if word_lists.find_files(self.stop_words) and 2 * len(unmatchable) > n_words:
            raise ValueError(message)
        warn(message)

    def _check_custom_splitting(self) -> None:
        if self.tokenizer is not None and not callable(self.tokenizer):
            raise ValueError(f"tokenizer must be a function or None; got {self.tokenizer!r}.")
        if self.token_pattern is not None:
            try:
                n_groups = re.compile(self.token_pattern).groups
            except (re.error, TypeError) as error:
                raise ValueError(f"token_pattern is not a regular expression: {error}.") from None
            if n_groups > 1:
                raise ValueError(
                    "More than 1 capturing group in token pattern. Write the others as (?:...)."
                )
            literals = _PATTERN_SYNTAX.sub("", self.token_pattern)
            ignores_case = re.compile(self.token_pattern).flags & re.IGNORECASE
            if self.lowercase and literals.isupper() and not ignores_case:
                warn(
                    f"token_pattern={self.token_pattern!r} matches uppercase letters, but it runs "
                    "on lowercased text. Set lowercase=False, or write the pattern in lowercase."
                )
        names = [name for name in ("tokenizer", "token_pattern") if getattr(self, name) is not None]
        if names and self.user_words is not None:
            names.append("user_words")
        if names and self.chinese != "words":
            names.append("chinese")
        if len(names) > 1:
            raise ValueError(
                f"{names[0]} alone determines the token boundaries, so {names[1]} would have no "
                "effect. Set only one of them."
            )


def as_analyzer(analyzer: Any) -> Analyzer:
    """Return a private copy of an estimator's `analyzer` parameter, with its files read."""
    if analyzer is None:
        analyzer = _DEFAULT_ANALYZER
    elif not isinstance(analyzer, Analyzer):
        if not callable(analyzer) or isinstance(analyzer, type):
            raise ValueError(
                "analyzer must be an Analyzer, a function from a text to its tokens, or None; "
                f"got {analyzer!r}."
            )
        analyzer = Analyzer(tokenizer=analyzer, lowercase=False, normalize=False)
    return analyzer.with_config(analyzer.config)


_DEFAULT_ANALYZER = Analyzer()


def _check_text(text: Any) -> str:
    if isinstance(text, str):
        return text
    if is_missing(text):
        return ""
    raise ValueError(
        f"An Analyzer takes one text, but got a {type(text).__name__}. For many, use "
        "Corpus(texts, analyzer=...)."
    )
