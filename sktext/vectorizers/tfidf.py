"""TF-IDF."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self

import numpy as np

from .. import weighting
from ..utils.arrays import CSRArrays
from ..utils.records import Fields
from ..utils.validation import check_boolean, check_option
from .base import StopWords, Terms, VectorizerState
from .shared_counts import RowCounts
from .weighted import NORM_ORDERS, WeightedVectorizer


class TfidfWeighting(NamedTuple):
    is_textbook: bool
    norm: str | None
    use_idf: bool
    smooth_idf: bool
    sublinear_tf: bool

    def compute_idf(self, df: np.ndarray, n: int) -> np.ndarray:
        if self.is_textbook:
            return weighting.compute_textbook_idf(df, n)
        # A fixed term in no document counts as being in one, or its idf would be infinite.
        return weighting.compute_idf(
            df if self.smooth_idf else np.maximum(df, 1), n, self.smooth_idf
        )

    def to_fields(self) -> Fields:
        return self._asdict()

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        check_option("norm", fields["norm"], NORM_ORDERS)
        return cls(**fields)


class TfidfVectorizer(WeightedVectorizer):
    """Weight each term by TF-IDF. This replaces scikit-learn's ``TfidfVectorizer``.

    By default the weight is ``count * (log((1 + N) / (1 + df)) + 1)``, and rows have L2 norm 1.

    Parameters
    ----------
    formula : {"sklearn", "textbook"}, default="sklearn"
        The textbook weight is ``count / length * log(N / (df + 1))``. The length counts all of a
        document's terms, also those without a column. It is negative where ``df == N``.
    norm : {"auto", "l2", "l1"} or None, default="auto"
        Scale each row to a norm of 1. "auto" is "l2", or None for the textbook formula.
    use_idf : bool, default=True
        Multiply by the inverse document frequency.
    smooth_idf : bool, default=True
        Add 1 to ``N`` and to ``df`` in scikit-learn's formula.
    sublinear_tf : bool, default=False
        Use ``1 + log(count)`` for the count.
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
    BowVectorizer, BM25Vectorizer : Other weights for the same terms.

    References
    ----------
    Salton and Buckley (1988). Term-weighting approaches in automatic text retrieval.

    Examples
    --------
    >>> TfidfVectorizer().fit_transform(["猫 狗", "猫"]).toarray().round(2)
    array([[0.81, 0.58],
           [0.  , 1.  ]])
    """

    _weighting_class = TfidfWeighting

    def __init__(
        self,
        *,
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
        norm: str | None = "auto",
        use_idf: bool = True,
        smooth_idf: bool = True,
        sublinear_tf: bool = False,
        formula: str = "sklearn",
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
        self.norm = norm
        self.use_idf = use_idf
        self.smooth_idf = smooth_idf
        self.sublinear_tf = sublinear_tf
        self.formula = formula

    def _make_weighting(self) -> TfidfWeighting:
        check_option("formula", self.formula, ("sklearn", "textbook"))
        check_option("norm", self.norm, ("auto", *NORM_ORDERS))
        is_textbook = self.formula == "textbook"
        return TfidfWeighting(
            is_textbook,
            self.norm if self.norm != "auto" else None if is_textbook else "l2",
            check_boolean("use_idf", self.use_idf),
            check_boolean("smooth_idf", self.smooth_idf),
            check_boolean("sublinear_tf", self.sublinear_tf),
        )

    def _scale_counts(self, state: VectorizerState, counts: CSRArrays, rows: RowCounts) -> None:
        if state.weighting.sublinear_tf:
            counts.values[:] = weighting.sublinear_tf(counts.values)
        if state.weighting.is_textbook:
            counts.values[:] /= rows.row_sums().repeat(counts.row_lengths)
