"""The base class of the Skip-Thought and Quick-Thought estimators."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from ..text.analyzer import Analyzer
from ..text.corpus import Corpus
from ..text.mixins import TextInputMixin
from ..text.rows import as_rows
from ..text.tokens import TokenSequences
from ..utils.records import Fields, StoredEstimatorMixin, require_type
from ..utils.snapshot import reads_snapshot, updates_atomically
from ..utils.validation import (
    check_boolean,
    check_integer,
    check_number,
    check_option,
    import_extra,
    warn,
)
from ..vectors.fitting import check_coverage
from ..vectors.lookup import OOV_OPTIONS
from ..vectors.spelling import normalize_rows
from ..vectors.word_vectors import WordVectors
from .architecture import Architecture
from .documents import PRETRAINING_ADVICE, Documents, ParsedInput, parse_documents, parse_texts
from .model import ThoughtModel
from .scoring import compute_next_sentence_accuracy

if TYPE_CHECKING:
    from ._torch.losses import Loss
    from ._torch.training import TrainingConfig

_MEMBERS = {"uni": ("uni",), "bi": ("bi",), "combine": ("uni", "bi")}
_N_CANDIDATES = 10


class ThoughtEmbedder(
    TextInputMixin,
    StoredEstimatorMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    BaseEstimator,
):
    """A GRU sentence encoder that is trained on neighboring sentences."""

    vectors: WordVectors | None
    direction: str
    hidden_size: int
    embedding_size: int
    pooling: str
    max_words: int
    max_length: int
    oov: str
    normalize: bool
    max_epochs: int
    batch_size: int
    learning_rate: float
    dropout: float
    early_stopping: bool
    validation_fraction: float
    n_iter_no_change: int
    analyzer: Any
    device: Any
    random_state: Any
    verbose: int

    model_: ThoughtModel
    analyzer_: Analyzer
    loss_curve_: list[float]
    _lists_are_tokens: bool

    def _get_topology(self) -> tuple[tuple[str, ...], tuple[str, ...], bool]:
        """Validate the subclass's parameters. Return the towers, channels and `has_decoders`."""
        raise NotImplementedError

    def _make_loss(self, model: ThoughtModel) -> Loss:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train a new model. A `KeyboardInterrupt` in training keeps the weights trained so far.

        Parameters
        ----------
        X : iterable of documents
            Each is running text, a list of sentences, or a list of lists of tokens. Sentences
            are neighbors only within a document.
        y : ignored

        Returns
        -------
        self : estimator
        """
        if interrupt := self._train(X, is_partial=False):
            raise interrupt
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Train for one more epoch, at a constant learning rate and without validation.

        New words are added up to `max_words`. After an interrupt or an error, the model is
        unchanged. Other threads use the previous model until this call returns.

        Parameters
        ----------
        X, y
            As in `fit`.

        Returns
        -------
        self : estimator
        """
        self._train(X, is_partial=True)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Train a new model, and encode each document.

        Parameters
        ----------
        X, y
            As in `fit`.

        Returns
        -------
        vectors : float32 ndarray of shape (n_documents, n_features)
        """
        rows = X if isinstance(X, Corpus) else list(as_rows(X))
        # With set_output, `transform` would return a DataFrame without the index of X.
        return self.fit(rows)._transform(rows)

    def transform(self, X: Any) -> np.ndarray:
        """Encode texts. A text longer than `max_length` is the mean of its windows.

        Parameters
        ----------
        X : iterable of texts or of documents as in `fit`, or Corpus

        Returns
        -------
        vectors : float32 ndarray of shape (n_texts, n_features)
            The row of an empty text is zero.
        """
        return self._transform(X)

    @reads_snapshot
    def score(self, X: Any, y: Any = None) -> float:
        """Compute how often the next sentence has the highest cosine among ten candidates.

        Parameters
        ----------
        X, y
            As in `fit`.

        Returns
        -------
        accuracy : float
            Random vectors score 0.1. Unlike the loss, it is comparable between any two models.
        """
        check_is_fitted(self)
        sentences, offsets = _make_documents(parse_documents(X, self.analyzer_), self.model_)
        return compute_next_sentence_accuracy(self._encode(sentences), offsets, _N_CANDIDATES)

    @property
    def n_iter_(self) -> int:
        """The number of completed epochs."""
        return len(self.loss_curve_)

    @property
    def _n_features_out(self) -> int:
        architecture = self.model_.architecture
        return architecture.n_encoders * architecture.encoder_size

    @reads_snapshot
    def _transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        corpus, offsets, _ = parse_texts(X, self.analyzer_, self._lists_are_tokens)
        tokens = _select_tokens(corpus, self.model_)
        return self._encode(TokenSequences(tokens.ids, tokens.offsets[offsets], tokens.vocabulary))

    def _encode(self, texts: TokenSequences) -> np.ndarray:
        import_extra("torch", "neural")
        from ._torch.devices import CPU, find_device
        from ._torch.inference import encode_texts

        vectors = encode_texts(self.model_, texts, find_device(self.device) or CPU, self.verbose)
        if check_boolean("normalize", self.normalize):
            normalize_rows(vectors.reshape(-1, vectors.shape[3]), 1)
        return vectors.reshape(len(vectors), self._n_features_out)

    @updates_atomically
    def _train(self, X: Any, *, is_partial: bool) -> KeyboardInterrupt | None:
        """Return an interrupt of `fit` instead of raising it, so that the state is published."""
        import_extra("torch", "neural")
        from ._torch.devices import find_device
        from ._torch.training import Trainer

        resumes = is_partial and hasattr(self, "model_")
        architecture, config = self._make_architecture(), self._make_training_config(is_partial)
        if resumes and (
            architecture != self.model_.architecture
            or self.vectors is not self.model_.vectors
            or self.oov != self.model_.oov
        ):
            raise ValueError(
                "partial_fit resumes training, but vectors, oov or a parameter of the architecture "
                "has changed. Restore its value, or call fit to train a new model."
            )
        if (device := find_device(self.device)) is None:
            raise ValueError(
                f"device={self.device!r} is not available. Set device='cpu', or 'auto' to use an "
                "accelerator if one is available."
            )
        previous_losses = self.loss_curve_ if resumes else []
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        rng = np.random.default_rng([seed, len(previous_losses)])

        model = self.model_ if resumes else ThoughtModel(architecture, self.vectors, self.oov, rng)
        parsed = parse_documents(X, self.analyzer_ if resumes else self.analyzer)
        (corpus := parsed.corpus).check_has_tokens()
        documents, validation_set = _make_documents(parsed, model), None
        _warn_isolated_sentences(corpus, documents)
        self.analyzer_ = corpus.analyzer
        self.coverage_ = None if self.vectors is None else check_coverage(self.vectors, corpus)
        # Once a list was parsed as sentences, lists are never parsed as tokens.
        was_tokenized = self._lists_are_tokens if resumes else bool(parsed.lists_are_tokens)
        self._lists_are_tokens = was_tokenized and parsed.lists_are_tokens is not False
        model = model.add_words(documents.sentences, self.max_words)
        if self.early_stopping and not is_partial:
            documents, validation_set = documents.split_validation(self.validation_fraction, rng)

        trainer = Trainer(model, documents, self._make_loss(model), config, device, rng)
        interrupt = None
        try:
            trainer.run(validation_set)
        except KeyboardInterrupt as error:
            if is_partial:
                raise
            interrupt = error
        self.model_ = model.apply_checkpoint(trainer.get_checkpoint())
        self.loss_curve_ = previous_losses + trainer.losses
        self.validation_loss_curve_ = trainer.validation_losses
        return interrupt

    def _make_architecture(self) -> Architecture:
        if not isinstance(self.vectors, WordVectors | None):
            raise ValueError(
                f"vectors must be a WordVectors or None; got {repr(self.vectors)[:60]}. "
                "Create one with WordVectors.from_file, from_pretrained, from_gensim or from_spacy."
            )
        check_option("direction", self.direction, _MEMBERS)
        check_option("pooling", self.pooling, ("mean", "last"))
        check_option("oov", self.oov, OOV_OPTIONS)
        check_boolean("normalize", self.normalize)
        check_integer("max_words", self.max_words, 1)
        hidden_size = check_integer("hidden_size", self.hidden_size, 1)
        if hidden_size % 2 and self.direction != "uni":
            raise ValueError(
                f"hidden_size must be even, because two directions share it; got {hidden_size}."
            )
        return Architecture(
            _MEMBERS[self.direction],
            *self._get_topology(),
            hidden_size=hidden_size,
            embedding_size=check_integer("embedding_size", self.embedding_size, 1),
            vector_size=0 if self.vectors is None else self.vectors.n_dimensions,
            pooling=self.pooling,
            max_length=check_integer("max_length", self.max_length, 1),
        )

    def _make_training_config(self, is_partial: bool) -> TrainingConfig:
        from ._torch.training import TrainingConfig

        max_epochs = check_integer("max_epochs", self.max_epochs)
        check_boolean("early_stopping", self.early_stopping)
        check_number("validation_fraction", self.validation_fraction, 0, 0.9, above=True)
        return TrainingConfig(
            n_epochs=1 if is_partial else max_epochs,
            batch_size=check_integer("batch_size", self.batch_size, 3),
            learning_rate=check_number("learning_rate", self.learning_rate, 0, 1, above=True),
            has_decay=not is_partial,
            dropout=check_number("dropout", self.dropout, 0, 0.9),
            n_iter_no_change=check_integer("n_iter_no_change", self.n_iter_no_change, 1),
            verbose=self.verbose,
        )

    def _get_fitted_fields(self) -> Fields | None:
        if not hasattr(self, "model_"):
            return None
        return {
            "model": self.model_.to_fields(),
            "analyzer": self.analyzer_,
            "coverage": self.coverage_,
            "loss_curve": self.loss_curve_,
            "validation_loss_curve": self.validation_loss_curve_,
            "lists_are_tokens": self._lists_are_tokens,
        }

    def _set_fitted_fields(self, fields: Fields) -> None:
        self.model_ = ThoughtModel.from_fields(fields["model"])
        self.analyzer_ = require_type(fields["analyzer"], Analyzer)
        self.coverage_ = fields["coverage"]
        self.loss_curve_ = require_type(fields["loss_curve"], list)
        self.validation_loss_curve_ = fields["validation_loss_curve"]
        self._lists_are_tokens = fields["lists_are_tokens"]


def _select_tokens(corpus: Corpus, model: ThoughtModel) -> TokenSequences:
    """Word vectors are looked up by whole words, so only a model without them uses stems."""
    return corpus.terms if model.vectors is None else corpus.words


def _make_documents(parsed: ParsedInput, model: ThoughtModel) -> Documents:
    return Documents(_select_tokens(parsed.corpus, model), parsed.offsets).drop_isolated_sentences()


def _warn_isolated_sentences(corpus: Corpus, documents: Documents) -> None:
    n_sentences, n_used = np.count_nonzero(corpus.words.lengths), len(documents.sentences)
    if n_used < n_sentences / 2:
        warn(
            f"Only {n_used:,} of the {n_sentences:,} sentences in X have a neighbor in their "
            f"document, and the model is trained only on those. {PRETRAINING_ADVICE}"
        )
