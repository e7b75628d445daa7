"""A static embedder distilled from a sentence encoder."""

import os
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..text.analyzer import Analyzer
from ..text.corpus import Corpus, as_corpus
from ..text.tokens import TokenSequences
from ..utils.records import ExternalModel, Fields, require, require_array, require_type
from ..utils.snapshot import reads_snapshot, updates_atomically
from ..utils.validation import check_boolean, check_integer, check_number, check_option, is_auto
from ..vectors.encoders import (
    PROMPTS,
    SharedEncoderMixin,
    TextEncoder,
    as_encoder,
    check_encoder_output,
)
from ..vectors.export import export_static_model
from ..vectors.fitting import check_coverage, fit_vectors
from ..vectors.spelling import normalize_rows
from ..vectors.word_vectors import WordVectors
from .bigrams import BigramIndex
from .distillation import Design, compute_projection, fit_embeddings
from .initialization import InitialVectors, initialize_vectors
from .passages import sample_passages
from .pooling import UNIT_WEIGHTS, Block, TokenPooler
from .transformer import PoolingTransformer

_MIN_PASSAGES = 20
_MAX_VALIDATION_PASSAGES = 1000
_FITTED_FIELDS = ("analyzer", "vectors", "agreement", "components", "n_samples")


class DistilledEmbedder(SharedEncoderMixin, PoolingTransformer):
    """Word and bigram vectors whose sum approximates a sentence encoder on the training texts.

    `fit` minimizes ``|A @ E - Y|^2 + alpha * |E - E0|^2``, where ``A`` counts tokens and bigrams,
    and ``Y`` is the teacher's output. The direction and the norm of each row of ``E0`` are
    regressed on the teacher's output for that token, which also adapts the unseen tokens.
    `transform` returns the sum at unit L2 norm, and requires neither the teacher nor torch.

    Parameters
    ----------
    teacher : str, Path, TextEncoder or object with ``encode``, default=None
        A hub name or a directory requires the extra ``distill``. With None or ``"precomputed"``,
        pass the sentence vectors to `fit` as `y`.
    vectors : WordVectors, default=None
        The source of ``E0``, which defines the vocabulary. None is the teacher's output for its
        tokens or for the training words, or, with `y`, vectors learned from the texts.
    n_components : int, default=None
        Keep only this many principal components. None keeps the output in the teacher's space.
    max_bigrams : int, default=100000
        The maximum number of bigram vectors. Up to as many training words of several tokens also
        get their own vector. `export` requires 0.
    sublinear_tf : bool or "auto", default="auto"
        A word that occurs ``k`` times in a text counts ``sqrt(k)`` times. ``"auto"`` is True unless
        `max_bigrams` is 0, because `export` requires False.
    alpha : float, default=0.5
        The strength of the regularization toward ``E0``.
    whitening : float or "auto", default="auto"
        From 0 to 1. Each principal axis is divided by its smoothed variance to this power, and the
        norms of the word vectors are partly equalized. ``"auto"`` is 0.3, or 0.5 with `vectors` or
        without a teacher.
    prompt : {"query", "document"}, default=None
        The teacher's prompt. Use ``"query"`` for the `query_transformer` of a `CosineRanker`.
    max_samples : int, default=100000
        The maximum number of passages to train on, which bounds time and memory. With a teacher,
        a text of over 256 bytes is split into passages of up to 128 bytes.
    validation_fraction : float, default=0.05
        The fraction of passages, at most 1,000, that is held out for `agreement_`.
    analyzer : Analyzer or callable, default=None
        The tokenization into words. Stemming does not apply.
    n_jobs : int, default=None
        Number of threads for tokenizing and pooling.
    verbose : int, default=0
        Show progress bars.

    Attributes
    ----------
    vectors_ : WordVectors
        The word vectors, without the bigrams. Frequent words have smaller norms.
    agreement_ : float or None
        The mean cosine with the teacher's vectors of the held-out passages, if there are any.
    components_ : ndarray of shape (n_components, n_teacher_dimensions) or None
        ``teacher_vectors @ components_.T`` is in the space of the output.
    n_samples_ : int
        The number of training passages.
    n_bigrams_ : int

    See Also
    --------
    SIFEmbedder : Pools word vectors without a teacher.
    TextEncoder : Selects a revision of a hub model.

    References
    ----------
    Tulkens and van Dongen (2024). Model2Vec, which also starts from the output for single tokens.

    Examples
    --------
    >>> texts = [f"{size} {animal}" for size in range(20) for animal in ("cats", "dogs")]
    >>> embedder = DistilledEmbedder().fit(texts, [[1, 0], [0, 1]] * 20)
    >>> embedder.transform(["dogs", "some cats"]).argmax(axis=1).tolist()
    [1, 0]
    """

    _record_version = 2
    _missing_parameters = {"sublinear_tf": False}  # noqa: RUF012

    def __init__(
        self,
        teacher: Any = None,
        *,
        vectors: WordVectors | None = None,
        n_components: int | None = None,
        max_bigrams: int = 100_000,
        sublinear_tf: bool | str = "auto",
        alpha: float = 0.5,
        whitening: float | str = "auto",
        prompt: str | None = None,
        max_samples: int = 100_000,
        validation_fraction: float = 0.05,
        analyzer: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.teacher = teacher
        self.vectors = vectors
        self.n_components = n_components
        self.max_bigrams = max_bigrams
        self.sublinear_tf = sublinear_tf
        self.alpha = alpha
        self.whitening = whitening
        self.prompt = prompt
        self.max_samples = max_samples
        self.validation_fraction = validation_fraction
        self.analyzer = analyzer
        self.n_jobs = n_jobs
        self.verbose = verbose

    @updates_atomically
    def fit(self, X: Any, y: Any = None) -> Self:
        """Distill the teacher on unlabeled texts.

        Parameters
        ----------
        X : iterable of texts, or Corpus
            At least 20 distinct texts, read once. Prefer raw texts: the teacher receives a
            tokenized text as its tokens joined by spaces.
        y : array-like of shape (n_texts, n_dimensions), default=None
            The precomputed vector of each text. It is ignored if there is a `teacher`.

        Returns
        -------
        self
        """
        self._check_parameters()
        teacher = None if self._is_precomputed else as_encoder(self.teacher)
        passages, rows, n_rows = sample_passages(X, self.max_samples, bool(teacher), self.verbose)
        analyzer = X.analyzer if isinstance(X, Corpus) and self.analyzer is None else self.analyzer
        corpus = as_corpus(passages if n_rows == 0 or passages else [""], analyzer, self.n_jobs)
        corpus.check_has_tokens()
        if len(passages) < _MIN_PASSAGES:
            raise ValueError(
                f"Distillation requires at least {_MIN_PASSAGES} distinct texts or passages; got "
                f"{len(passages)} sample(s). Fit on hundreds or more, or use SIFEmbedder."
            )
        if self.vectors is not None:  # validated before the teacher runs
            check_coverage(fit_vectors(self.vectors, corpus), corpus)
        if teacher:
            self._check_n_components(teacher.encode(passages[:1], prompt=self.prompt))
            targets = teacher.encode(passages, prompt=self.prompt, verbose=self.verbose)
        else:
            self._check_n_components(targets := _select_targets(y, rows, n_rows))
        normalize_rows(targets, 1)

        n_held_out = min(int(self.validation_fraction * len(corpus)), _MAX_VALIDATION_PASSAGES)
        training = corpus[n_held_out:]
        self.analyzer_, self.n_samples_, self.agreement_ = corpus.analyzer, len(training), None
        self._fit_vectors(training, teacher, targets[n_held_out:])
        if n_held_out:
            expected = targets[:n_held_out]
            if self.components_ is not None:
                expected = normalize_rows(expected @ self.components_.T, 1)
            self.agreement_ = float(np.vecdot(self._embed(corpus[:n_held_out]), expected).mean())
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Distill the teacher on texts, and embed them.

        Parameters
        ----------
        X : iterable of texts, or Corpus
            An iterator is first read into a list.
        y : array-like of shape (n_texts, n_dimensions), default=None

        Returns
        -------
        ndarray of float32, of shape (n_texts, n_features)
        """
        texts = list(X) if hasattr(X, "__next__") else X
        return self.fit(texts, y).transform(texts)

    @reads_snapshot
    def export(self, directory: str | os.PathLike) -> None:
        """Write a model that model2vec and sentence-transformers load. Requires the extra ``hub``.

        Parameters
        ----------
        directory : str or Path
            It is created if necessary. An earlier export in it is replaced.
        """
        check_is_fitted(self)
        if self.n_bigrams_:
            raise ValueError(
                f"model2vec's format cannot store the {self.n_bigrams_:,} bigram vectors of this "
                "embedder. Fit with max_bigrams=0, or use sktext.save."
            )
        if self._is_sublinear:
            raise ValueError(
                "model2vec's format counts every occurrence of a word. Fit with max_bigrams=0 and "
                "without sublinear_tf=True, or use sktext.save."
            )
        export_static_model(self.vectors_, self.analyzer_.config.normalizer, directory)

    @property
    def n_bigrams_(self) -> int:
        return len(self._bigram_matrix)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = self._is_precomputed
        return tags

    @property
    def _is_precomputed(self) -> bool:
        return isinstance(self.teacher, str | None) and self.teacher in (None, "precomputed")

    @property
    def _n_features_out(self) -> int:
        return self.vectors_.n_dimensions

    def _check_parameters(self) -> None:
        if self.n_components is not None:
            check_integer("n_components", self.n_components, 1)
        check_integer("max_bigrams", self.max_bigrams)
        check_integer("max_samples", self.max_samples, _MIN_PASSAGES)
        if not is_auto(self.sublinear_tf):
            check_boolean('sublinear_tf, unless it is "auto",', self.sublinear_tf)
        check_number("alpha", self.alpha, above=True)
        if not is_auto(self.whitening):
            check_number('whitening, unless it is "auto",', self.whitening, 0, 1)
        check_number("validation_fraction", self.validation_fraction, 0, 0.5)
        check_option("prompt", self.prompt, PROMPTS)

    def _check_n_components(self, targets: np.ndarray) -> None:
        if (self.n_components or 0) > targets.shape[1]:
            raise ValueError(
                f"n_components must be at most the teacher's {targets.shape[1]} dimensions; got "
                f"{self.n_components}."
            )

    def _fit_vectors(
        self, corpus: Corpus, teacher: TextEncoder | None, targets: np.ndarray
    ) -> None:
        if self.vectors is None:
            initial = initialize_vectors(teacher, corpus, self.prompt, self.verbose)
        else:
            initial = InitialVectors.from_vectors(self.vectors)
        default_whitening = 0.3 if initial.is_aligned else 0.5
        whitening = default_whitening if is_auto(self.whitening) else float(self.whitening)
        self._is_sublinear = bool(
            self.max_bigrams if is_auto(self.sublinear_tf) else self.sublinear_tf
        )
        design = Design.from_tokens(
            corpus.words, initial.vectors, self.max_bigrams, self._is_sublinear
        )
        if not design.row_counts.nnz:
            raise ValueError("vectors contains no word of X. Use vectors for the texts' language.")
        embeddings = fit_embeddings(design, initial, targets, self.alpha, whitening, self.verbose)
        if not (outputs := embeddings.embed_design(design)).any():
            raise ValueError("The teacher's vectors, or the word vectors, are all zero or equal.")
        projection, self.components_ = compute_projection(outputs, whitening, self.n_components)
        embeddings = embeddings.project(projection)
        self.vectors_ = embeddings.make_vectors(initial.vectors, design.words)
        self._bigrams, self._bigram_matrix = design.bigrams, embeddings.bigram_matrix

    def _make_poolers(self, tokens: TokenSequences) -> Any:
        word_ids = self._bigrams.words.find(tokens.vocabulary) if self.n_bigrams_ else None
        pooler = TokenPooler(tokens, self.vectors_, "subword", UNIT_WEIGHTS, self._is_sublinear)
        return pooler, tokens, word_ids

    def _embed_block(self, poolers: Any, rows: slice, out: np.ndarray) -> None:
        pooler, tokens, word_ids = poolers
        pooler.make_block(rows).compute_sums(out)
        if word_ids is not None:
            bigrams = self._bigrams.find_bigrams(tokens, word_ids, rows)
            Block.from_rows(self._bigram_matrix, bigrams).compute_sums(out, adds=True)
        normalize_rows(out, 1)

    def to_record(self) -> Fields:
        """Omit a teacher object. Only an unfitted embedder requires it again in `load`.

        :meta private:
        """
        record = super().to_record()
        model = self.teacher.model if isinstance(self.teacher, TextEncoder) else self.teacher
        if not isinstance(model, str | os.PathLike | None):
            record["parameters"]["teacher"] = None if record["fitted"] else ExternalModel(model)
        return record

    def _get_fitted_fields(self) -> Fields | None:
        if not self.__sklearn_is_fitted__():
            return None
        fields = {name: getattr(self, f"{name}_") for name in _FITTED_FIELDS}
        return fields | {
            "bigrams": self._bigrams._asdict(),
            "bigram_matrix": self._bigram_matrix,
            "is_sublinear": self._is_sublinear,
        }

    @classmethod
    def _migrate_fields(cls, version: int, fields: Fields) -> Fields:
        return fields | {"fitted": fields["fitted"] and fields["fitted"] | {"is_sublinear": False}}

    def _set_fitted_fields(self, fields: Fields) -> None:
        require_type(fields["analyzer"], Analyzer)
        n_dimensions = require_type(fields["vectors"], WordVectors).n_dimensions
        self._is_sublinear = require_type(fields["is_sublinear"], bool)
        self._bigrams = BigramIndex.from_fields(fields["bigrams"])
        shape = len(self._bigrams.second_ids), n_dimensions
        self._bigram_matrix = require_array(fields["bigram_matrix"], "f4", *shape)
        require(self._bigram_matrix.flags.c_contiguous)
        self.__dict__.update({f"{name}_": fields[name] for name in _FITTED_FIELDS})


def _select_targets(y: Any, rows: list[int], n_texts: int) -> np.ndarray:
    """Return a validated copy of `rows` of `y`, which may be memory-mapped."""
    if y is None:
        raise ValueError(
            "DistilledEmbedder requires y to be passed, but the target y is None. Pass a sentence "
            "vector for each text as y, or set teacher."
        )
    if len(getattr(y, "shape", ())) == 1:
        y = list(y)  # a data frame column of vectors
    if not isinstance(y, np.ndarray) or y.ndim != 2 or len(y) != n_texts:
        y = check_encoder_output(y, n_texts, "y")
    return np.ascontiguousarray(check_encoder_output(y[rows], len(rows), "y"))
