"""Skip-Thought vectors."""

from typing import TYPE_CHECKING, Any

from ..utils.validation import check_integer
from ..vectors.word_vectors import WordVectors
from .base import ThoughtEmbedder
from .model import ThoughtModel

if TYPE_CHECKING:
    from ._torch.losses import Loss


class SkipThoughtEmbedder(ThoughtEmbedder):
    """Sentence vectors from a GRU encoder.

    In training, two GRU decoders are conditioned on the vector at every step, and generate the
    previous and the next sentence. It requires running text, and the extra ``neural``.

    Parameters
    ----------
    vectors : WordVectors, default=None
        Pretrained word vectors, which initialize the learned embeddings. After training, a linear
        regression from them to the embeddings expands the vocabulary to all their words.
    n_sampled : int or None, default=256
        The expected number of words in the sampled softmax of a batch. None uses the full softmax.
    direction, hidden_size, embedding_size, pooling, max_words, max_length, oov, normalize
        The encoder, as in `QuickThoughtEmbedder`, with the same defaults.
    max_epochs : int, default=2
        The number of passes over the documents. With 0, the encoder is untrained.
    batch_size : int, default=128
        The number of sentences in a batch.
    dropout : float, default=0.1
        The dropout probability of the word embeddings.
    learning_rate, early_stopping, validation_fraction, n_iter_no_change
        The optimization, as in `QuickThoughtEmbedder`, with the same defaults.
    analyzer, device, random_state, verbose
        As in `QuickThoughtEmbedder`.

    Attributes
    ----------
    model_, loss_curve_, validation_loss_curve_, n_iter_, coverage_, analyzer_
        As in `QuickThoughtEmbedder`. The loss is the mean cross-entropy per predicted word.

    See Also
    --------
    QuickThoughtEmbedder : An encoder with a contrastive loss, which trains faster.
    MeanEmbedder : The mean of word vectors, which needs no training.

    References
    ----------
    Kiros et al. (2015). Skip-Thought Vectors. NeurIPS.

    Examples
    --------
    >>> documents = ["It rained. We stayed in. We read.", "人生如戏。戏如人生。"]
    >>> embedder = SkipThoughtEmbedder(hidden_size=8, random_state=0).fit(documents)
    >>> embedder.transform(["We read.", "人生如戏"]).shape
    (2, 8)
    """

    def __init__(
        self,
        vectors: WordVectors | None = None,
        *,
        n_sampled: int | None = 256,
        direction: str = "bi",
        hidden_size: int = 256,
        embedding_size: int = 256,
        pooling: str = "mean",
        max_words: int = 20_000,
        max_length: int = 50,
        oov: str = "subword",
        normalize: bool = True,
        max_epochs: int = 2,
        batch_size: int = 128,
        learning_rate: float = 0.003,
        dropout: float = 0.1,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 2,
        analyzer: Any = None,
        device: Any = "cpu",
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.vectors = vectors
        self.n_sampled = n_sampled
        self.direction = direction
        self.hidden_size = hidden_size
        self.embedding_size = embedding_size
        self.pooling = pooling
        self.max_words = max_words
        self.max_length = max_length
        self.oov = oov
        self.normalize = normalize
        self.max_epochs = max_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.dropout = dropout
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.analyzer = analyzer
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def _get_topology(self) -> tuple[tuple[str, ...], tuple[str, ...], bool]:
        if self.n_sampled is not None:
            check_integer("n_sampled", self.n_sampled, 1)
        return ("f",), ("learned",), True

    def _make_loss(self, model: ThoughtModel) -> Loss:
        from ._torch.losses import SkipThoughtLoss

        return SkipThoughtLoss(model.counts, self.n_sampled)
