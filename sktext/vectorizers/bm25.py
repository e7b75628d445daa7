"""BM25 weights as features."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self

import numpy as np

from ..utils.arrays import CSRArrays, batch_rows
from ..utils.parallel import map_threads
from ..utils.records import Fields
from ..utils.validation import check_number, check_option
from ..weighting import BM25Formula, normalize_term_frequency
from .base import StopWords, Terms, VectorizerState
from .shared_counts import RowCounts
from .weighted import NORM_ORDERS, WeightedVectorizer


class BM25Weighting(NamedTuple):
    formula: BM25Formula
    b: float
    norm: str | None
    use_idf: bool = True

    def compute_idf(self, df: np.ndarray, n: int) -> np.ndarray:
        return self.formula.idf(df, n)

    def to_fields(self) -> Fields:
        return {"formula": self.formula._asdict(), "b": self.b, "norm": self.norm}

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        check_option("norm", fields["norm"], NORM_ORDERS)
        return cls(BM25Formula(**fields["formula"]), fields["b"], fields["norm"])


class BM25Vectorizer(WeightedVectorizer):
    """Weight each term by its contribution to its document's BM25 score.

    A query's counts times these rows are the scores of `BM25Ranker` without subwords. A document's
    length counts all of its terms, also those without a column.

    Parameters
    ----------
    k1, b, variant, delta, idf, epsilon
        As in `BM25Ranker`.
    norm : {"l2", "l1"} or None, default=None
        Scale each row to a norm of 1.
    input, encoding, decode_error, strip_accents, lowercase, preprocessor, tokenizer, stop_words, \
token_pattern, ngram_range, analyzer, max_df, min_df, max_features, vocabulary, binary, n_jobs, \
verbose
        As in `BowVectorizer`.
    dtype : {np.float64, np.float32}, default=np.float64
        The type of the output.

    Attributes
    ----------
    idf_ : ndarray of shape (n_features,)
        The inverse document frequency of each column.
    vocabulary_, fixed_vocabulary_, analyzer_
        As in `BowVectorizer`.

    See Also
    --------
    BM25Ranker : Search with the same weights.

    References
    ----------
    Robertson and Zaragoza (2009). The probabilistic relevance framework: BM25 and beyond.

    Examples
    --------
    >>> BM25Vectorizer().fit_transform(["猫 狗", "猫"]).toarray().round(2)
    array([[0.6 , 0.16],
           [0.  , 0.21]])
    """

    _weighting_class = BM25Weighting

    def __init__(
        self,
        *,
        k1: float = 1.5,
        b: float = 0.75,
        variant: str = "okapi",
        delta: float | None = None,
        idf: str = "auto",
        epsilon: float = 0.01,
        norm: str | None = None,
        input: str = "content",
        encoding: str = "utf-8",
        decode_error: str = "strict",
        strip_accents: str | Callable[[str], str] | None = None,
        lowercase: bool = True,
        preprocessor: Callable[[Any], str] | None = None,
        tokenizer: Callable[[str], Iterable[str]] | None = None,
        stop_words: StopWords = None,
        token_pattern: str | None = None,
        ngram_range: tuple[int, int] = (1, 1),
        analyzer: Any = "word",
        max_df: float = 1.0,
        min_df: float = 1,
        max_features: int | None = None,
        vocabulary: Terms = None,
        binary: bool = False,
        dtype: Any = np.float64,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            input=input,
            encoding=encoding,
            decode_error=decode_error,
            strip_accents=strip_accents,
            lowercase=lowercase,
            preprocessor=preprocessor,
            tokenizer=tokenizer,
            stop_words=stop_words,
            token_pattern=token_pattern,
            ngram_range=ngram_range,
            analyzer=analyzer,
            max_df=max_df,
            min_df=min_df,
            max_features=max_features,
            vocabulary=vocabulary,
            binary=binary,
            dtype=dtype,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.k1 = k1
        self.b = b
        self.variant = variant
        self.delta = delta
        self.idf = idf
        self.epsilon = epsilon
        self.norm = norm

    def _make_weighting(self) -> BM25Weighting:
        check_option("norm", self.norm, NORM_ORDERS)
        formula = BM25Formula.from_parameters(
            self.variant, self.k1, self.delta, self.idf, self.epsilon
        )
        return BM25Weighting(formula, check_number("b", self.b, 0, 1), self.norm)

    def _scale_counts(self, state: VectorizerState, counts: CSRArrays, rows: RowCounts) -> None:
        (formula, b, *_), offsets, lengths = state.weighting, counts.offsets, rows.row_sums()
        statistics = state.vocabulary.columns
        mean_length = max(statistics.n_tokens, 1) / max(statistics.n_documents, 1)

        def saturate_block(bounds: tuple[int, int]) -> None:
            first, last = bounds
            values = counts.values[offsets[first] : offsets[last]]
            length = lengths[first:last].repeat(np.diff(offsets[first : last + 1]))
            values[:] = formula.saturate(normalize_term_frequency(values, length, mean_length, b))

        list(map_threads(saturate_block, batch_rows(offsets, 2**15), self.n_jobs))
