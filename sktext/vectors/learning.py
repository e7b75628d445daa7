"""Word vectors learned from a corpus, with no download and no randomness.

The first columns are a word's positive pointwise mutual information (PPMI) with its context words,
reduced by SVD. The others are its hashed character n-grams. In separate columns, the SVD part can
be small enough for shared words to dominate cosines, and a linear classifier can still use it.
"""

import numpy as np

from ..text.corpus import Corpus
from ..text.spans import take_spans
from ..text.statistics import TermStatistics
from ..text.vocabulary import Vocabulary
from ..utils.arrays import CSRArrays, batch_rows, compute_offsets
from ..utils.parallel import map_blocks, map_threads, track_progress
from ..utils.validation import check_integer, check_number
from ..weighting import compute_idf
from . import _context_kernels as kernels
from .spelling import hash_words, multiply_rows, normalize_rows

_MAX_WINDOW = 100
# These bound the work, apart from one pass over the tokens. Words are ranked by frequency.
_MAX_OCCURRENCES = 500  # of one word
_MAX_CONTEXTS = 2**15
_MAX_BASIS_WORDS = 2**14  # whose PPMI rows determine the singular vectors
_BLOCK_WORDS = 512
_N_ITERATIONS = 2


def learn_vectors(
    corpus: Corpus,
    n_dimensions: int,
    window: int,
    topic_weight: float,
    max_words: int,
    n_jobs: int | None,
    verbose: int,
) -> tuple[Vocabulary, np.ndarray, int]:
    """Return the most frequent words, their vectors, and the first column of the n-gram part."""
    check_integer("n_dimensions", n_dimensions, 8)
    check_integer("max_words", max_words, 1)
    check_number("window", check_integer("window", window, 1), 1, _MAX_WINDOW)
    check_number("topic_weight", topic_weight)
    corpus.check_has_tokens()
    counts = TermStatistics.from_words(corpus)
    order = np.argsort(-counts.occurrences, kind="stable")[:max_words]
    words, n_axes = counts.vocabulary.take(order), 3 * n_dimensions // 8 if topic_weight else 0
    matrix = hash_words(words.spans, np.empty((len(words), n_dimensions), np.float32), n_axes)
    if n_axes:
        contexts = _ContextSampler(corpus, counts, order, int(window))
        embeddings = _compute_svd_embeddings(contexts, words, n_axes, n_jobs, verbose)
        np.multiply(embeddings, topic_weight, out=matrix[:, :n_axes])
    # As in trained embeddings, rarer words get a larger norm.
    idf = compute_idf(counts.documents[order], counts.n_texts)
    normalize_rows(matrix, 1.0)
    matrix *= np.sqrt(idf / idf.max()).astype(np.float32)[:, None]
    return words, matrix, n_axes


class _ContextSampler:
    """A sample of the windows around each word."""

    def __init__(
        self, corpus: Corpus, counts: TermStatistics, order: np.ndarray, window: int
    ) -> None:
        n_words, tokens = len(counts.vocabulary), corpus.words
        self.ids, self.n_neighbors = tokens.ids, 2 * window
        self.ranks = np.full(n_words, 2**31 - 1, np.int32)
        self.ranks[order] = np.arange(len(order))
        # The power keeps rare contexts from dominating (Levy, Goldberg and Dagan, 2015).
        self.background = counts.occurrences[order[:_MAX_CONTEXTS]] ** 0.75
        self.background /= self.background.sum()
        quotas, state = np.zeros(n_words, np.int64), np.zeros((n_words, 2), np.int64)
        quotas[order] = np.minimum(counts.occurrences[order], _MAX_OCCURRENCES)
        self.offsets = compute_offsets(quotas[order])
        self.windows, state[order, 0] = np.empty(self.offsets[-1], np.int64), self.offsets[:-1]
        for first, last in batch_rows(tokens.offsets, 2**22):
            offsets, words = tokens.offsets[first : last + 1], (counts.occurrences, quotas)
            kernels.sample_windows(tokens.ids, offsets, window, words, state, self.windows)

    def compute_ppmi(self, first: int, last: int) -> CSRArrays:
        """Return the PPMI rows of the words with ranks in ``range(first, last)``."""
        window_offsets, n_contexts = self.offsets[first : last + 1], len(self.background)
        size = np.minimum(np.diff(window_offsets) * self.n_neighbors, n_contexts).sum() + 1
        out = np.empty_like(window_offsets), np.empty(size, np.int32), np.empty(size, np.float32)
        windows, counts = (self.windows, window_offsets, first), np.zeros(n_contexts, np.int32)
        kernels.compute_context_ratios(self.ids, self.ranks, windows, self.background, counts, out)
        offsets, contexts, ratios = out
        return CSRArrays(offsets, contexts[: offsets[-1]].copy(), np.log(ratios[: offsets[-1]]))


def _compute_svd_embeddings(
    contexts: _ContextSampler, words: Vocabulary, n_axes: int, n_jobs: int | None, verbose: int
) -> np.ndarray:
    """Return centered unit vectors ``U * S ** 0.5`` of the PPMI matrix, up to a rotation."""

    def multiply(rows: CSRArrays, right: np.ndarray) -> np.ndarray:
        blocks = [np.arange(*block) for block in batch_rows(rows.offsets, 2**20)]
        return np.vstack([*map_threads(lambda i: multiply_rows(rows, i, right), blocks, n_jobs)])

    n_basis, n_contexts = min(len(words), _MAX_BASIS_WORDS), len(contexts.background)
    ppmi = CSRArrays.concatenate(map_blocks(contexts.compute_ppmi, n_basis, _BLOCK_WORDS, n_jobs))
    columns = ppmi.to_scipy(n_contexts).tocsc()
    transposed = CSRArrays(columns.indptr.astype(np.int64), columns.indices, columns.data)
    # Subspace iteration. The hashed n-grams are its pseudorandom initial basis.
    basis = np.empty((n_contexts, n_axes), np.float32)
    hash_words(take_spans(words.spans, slice(n_contexts)), basis)
    for _ in track_progress(range(_N_ITERATIONS), verbose, "Computing the SVD"):
        basis = multiply(transposed, multiply(ppmi, basis))
        basis = basis @ _compute_gram_power(basis, -0.5)
    embeddings = np.empty((len(words), n_axes), np.float32)
    embeddings[:n_basis] = multiply(ppmi, basis)
    del ppmi, columns, transposed

    def project_rows(first: int, last: int) -> None:
        rows = contexts.compute_ppmi(n_basis + first, n_basis + last)
        embeddings[n_basis:][first:last] = multiply_rows(rows, np.arange(last - first), basis)

    map_blocks(project_rows, len(words) - n_basis, _BLOCK_WORDS, n_jobs, verbose, "Projecting")
    embeddings = normalize_rows(embeddings @ _compute_gram_power(embeddings[:n_basis], -0.25), 1.0)
    is_nonzero = np.any(embeddings, axis=1, keepdims=True)
    np.subtract(
        embeddings,
        embeddings.sum(axis=0) / (is_nonzero.sum() + 1),
        out=embeddings,
        where=is_nonzero,
    )
    return normalize_rows(embeddings, 1.0)


def _compute_gram_power(matrix: np.ndarray, power: float) -> np.ndarray:
    """Return ``(matrix.T @ matrix) ** power`` on its range, which has no sign ambiguity."""
    double = matrix.astype(np.float64)
    values, vectors = np.linalg.eigh(double.T @ double)
    scales = np.where(values > max(1e-10 * values[-1], 0), values, np.inf) ** power
    return (vectors * scales @ vectors.T).astype(np.float32)
