"""Quick-Thought vectors."""

from typing import TYPE_CHECKING, Any

from ..utils.validation import check_integer, check_option
from ..vectors.word_vectors import WordVectors
from .base import ThoughtEmbedder
from .model import ThoughtModel

if TYPE_CHECKING:
    from ._torch.losses import Loss


class QuickThoughtEmbedder(ThoughtEmbedder):
    """Sentence vectors ``[f(s); g(s)]`` from two GRU encoders.

    Training maximizes the softmax probability ``f(s) @ g(c)`` of the neighbors ``c`` of a sentence
    ``s``, among the sentences of a batch. It requires running text, and the extra ``neural``.

    Parameters
    ----------
    vectors : WordVectors, default=None
        Pretrained word vectors.
    channels : {"auto", "learned", "fixed", "both"}, default="auto"
        The word embeddings: learned, fixed to `vectors`, or both with separate GRUs, which doubles
        the output size. ``"auto"`` is ``"both"`` if there are `vectors`. Learned embeddings are
        initialized and expanded from `vectors`, as in `SkipThoughtEmbedder`.
    context_size : int, default=1
        The number of neighboring sentences on each side.
    direction : {"uni", "bi", "combine"}, default="bi"
        A forward GRU; a bidirectional GRU, with half of the units for each direction; or one model
        of each type, with concatenated outputs.
    hidden_size : int, default=256
        The number of units in an encoder.
    embedding_size : int, default=256
        The dimension of the learned word embeddings.
    pooling : {"mean", "last"}, default="mean"
        The sentence vector is the mean of the GRU states, or the last state, as in the paper.
    max_words : int, default=20000
        The number of most frequent words that have a learned embedding.
    max_length : int, default=50
        Training truncates sentences to this many words. `transform` averages windows of this size.
    oov : {"subword", "ignore"}, default="subword"
        A word without a learned embedding or an entry in `vectors` is embedded from its subwords,
        or all such words share one embedding.
    normalize : bool, default=True
        Scale the output of each encoder to unit L2 norm.
    max_epochs : int, default=3
        The number of passes over the documents. With 0, the encoder is untrained.
    batch_size : int, default=400
        The approximate number of sentences, and so of candidates, in a batch.
    learning_rate : float, default=0.003
        The Adam learning rate. In `fit`, it decays to 0 over the second half of `max_epochs`.
    dropout : float, default=0.3
        The dropout probability of the word embeddings.
    early_stopping : bool, default=False
        Stop when the loss on validation documents no longer decreases, and keep the best epoch.
    validation_fraction : float, default=0.1
        The fraction of the documents that is held out for validation.
    n_iter_no_change : int, default=2
        Stop after this many epochs without a lower validation loss.
    analyzer : Analyzer or callable, default=None
        The tokenization. With `vectors`, words are not stemmed.
    device : str, default="cpu"
        A torch device such as ``"cuda"``, or ``"auto"`` for an accelerator if one is available.
        If the device is not available, a fitted model encodes on the CPU.
    random_state : int or RandomState, default=None
        Seeds the weights, batches and dropout. Torch's global generator is not used.
    verbose : int, default=0
        Show a progress bar.

    Attributes
    ----------
    model_ : ThoughtModel
        The ``vocabulary``, and the ``weights`` as NumPy arrays.
    loss_curve_ : list of float
        The mean cross-entropy per predicted sentence in each epoch.
    validation_loss_curve_ : list of float
        The same for the validation documents. Empty without `early_stopping`.
    n_iter_ : int
        The number of completed epochs.
    coverage_ : float or None
        The fraction of the training tokens that are in `vectors`.
    analyzer_ : Analyzer

    See Also
    --------
    SkipThoughtEmbedder : An encoder that is trained to generate the neighboring sentences.
    MeanEmbedder : The mean of word vectors, which needs no training.

    References
    ----------
    Logeswaran and Lee (2018). An Efficient Framework for Learning Sentence Representations. ICLR.

    Examples
    --------
    >>> documents = ["It rained. We stayed in. We read.", "人生如戏。戏如人生。"]
    >>> embedder = QuickThoughtEmbedder(hidden_size=8, random_state=0).fit(documents)
    >>> embedder.transform(["We read.", "人生如戏"]).shape
    (2, 16)
    """

    def __init__(
        self,
        vectors: WordVectors | None = None,
        *,
        channels: str = "auto",
        context_size: int = 1,
        direction: str = "bi",
        hidden_size: int = 256,
        embedding_size: int = 256,
        pooling: str = "mean",
        max_words: int = 20_000,
        max_length: int = 50,
        oov: str = "subword",
        normalize: bool = True,
        max_epochs: int = 3,
        batch_size: int = 400,
        learning_rate: float = 0.003,
        dropout: float = 0.3,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 2,
        analyzer: Any = None,
        device: Any = "cpu",
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.vectors = vectors
        self.channels = channels
        self.context_size = context_size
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
        check_integer("context_size", self.context_size, 1)
        check_option("channels", self.channels, ("auto", "learned", "fixed", "both"))
        channels = self.channels
        if channels == "auto":
            channels = "learned" if self.vectors is None else "both"
        if channels != "learned" and self.vectors is None:
            raise ValueError(
                f"channels={channels!r} requires vectors. Pass them, or set channels='learned'."
            )
        return ("f", "g"), ("learned", "fixed") if channels == "both" else (channels,), False

    def _make_loss(self, model: ThoughtModel) -> Loss:
        from ._torch.losses import QuickThoughtLoss

        return QuickThoughtLoss(self.context_size)
