"""Fitting token, word and bigram vectors to sentence vectors by regularized least squares."""

import re
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from tqdm.auto import tqdm

from ..text.tokens import TokenSequences
from ..text.vocabulary import Vocabulary
from ..utils.arrays import CSRArrays
from ..vectors.spelling import allocate_matrix, normalize_rows
from ..vectors.word_vectors import WordVectors
from ..weighting import compute_sif_weights
from .bigrams import BigramIndex
from .initialization import InitialVectors
from .pooling import as_sparse, compute_row_coefficients
from .priors import compute_inverse_norms, fit_prior

_SIF_A = 1e-2
_BIGRAM_WEIGHT = 0.5  # relative to 1 for a rare token
_MAX_WORDS = 2**15
_N_ITERATIONS = 10
_EIGENVALUE_FLOOR = 1.5  # relative to the mean eigenvalue
# Encoders underweight numbers. With this factor, cosines correlate better with similarity ratings.
_NUMBER_WEIGHT = 1.3
_NORM_WHITENING = 0.5  # relative to the exponent for the principal axes
_DIGIT = re.compile(r"\d")


class Design(NamedTuple):
    """The counts of the training texts' matrix rows, bigrams and `words` of several tokens."""

    row_counts: sparse.csr_array
    bigram_counts: sparse.csr_array
    word_counts: sparse.csr_array
    bigrams: BigramIndex
    words: Vocabulary

    @classmethod
    def from_tokens(
        cls, tokens: TokenSequences, vectors: WordVectors, max_bigrams: int, sublinear_tf: bool
    ) -> Design:
        bigrams = BigramIndex.from_tokens(tokens, max_bigrams)
        word_ids = bigrams.words.find(tokens.vocabulary)
        found = bigrams.find_bigrams(tokens, word_ids, slice(0, len(tokens)))
        tokens = vectors.merge_phrases(tokens)
        entries = CSRArrays(tokens.offsets, tokens.ids, np.ones(len(tokens.ids), np.float32))
        counts = as_sparse(entries, len(tokens.vocabulary))
        if sublinear_tf:
            counts = counts.sqrt()
        word_rows = compute_row_coefficients(tokens.vocabulary, vectors)
        frequencies = counts.sum(axis=0) * (word_rows.sum(axis=1) > 1)
        n_words = min(np.count_nonzero(frequencies), len(bigrams.second_ids), _MAX_WORDS)
        ids = np.argsort(-frequencies, kind="stable")[:n_words]
        bigram_counts = as_sparse(found, len(bigrams.second_ids))
        words = tokens.vocabulary.take(ids)
        return cls(counts @ word_rows, bigram_counts, counts[:, ids], bigrams, words)


class Embeddings(NamedTuple):
    """A vector for each column of a `Design`. `word_matrix` is added to the sum of the tokens."""

    matrix: np.ndarray
    bigram_matrix: np.ndarray
    word_matrix: np.ndarray

    def embed_design(self, design: Design) -> np.ndarray:
        """Return the unit vectors of the training texts."""
        sums = design.row_counts @ self.matrix
        sums += design.bigram_counts @ self.bigram_matrix
        sums += design.word_counts @ self.word_matrix
        return normalize_rows(sums, 1)

    def project(self, projection: np.ndarray) -> Embeddings:
        n_dimensions = projection.shape[1]
        return Embeddings(
            *(
                np.matmul(part, projection, allocate_matrix(len(part), n_dimensions))
                for part in self
            )
        )

    def make_vectors(self, initial: WordVectors, words: Vocabulary) -> WordVectors:
        """Return the rows of `initial` with their fitted vectors, and a row for each of `words`."""
        vectors = initial.with_matrix(self.matrix)
        if not len(words):
            return vectors
        return vectors.add_words(words, vectors.lookup(words).matrix + self.word_matrix)


def fit_embeddings(
    design: Design,
    initial: InitialVectors,
    targets: np.ndarray,
    alpha: float,
    whitening: float,
    verbose: int,
) -> Embeddings:
    """Return the vectors whose sum for each text points to its unit target."""
    frequencies = design.row_counts.sum(axis=0)
    used = (frequencies > 0).nonzero()[0]
    sif_weights = compute_sif_weights(frequencies / frequencies.sum(), _SIF_A)
    default_weights = (sif_weights * initial.weights).astype(np.float32)
    matrix, weights = fit_prior(design.row_counts, initial, default_weights, targets)

    # Each text is scaled to the unit norm of its target.
    row_counts = design.row_counts[:, used] * weights[used]
    sums = row_counts.tocsr() @ matrix[used]
    scales = compute_inverse_norms(sums)
    columns = [row_counts, design.bigram_counts * np.float32(_BIGRAM_WEIGHT), design.word_counts]
    residuals = np.subtract(targets, np.multiply(sums, scales, out=sums), out=sums)
    updates = _solve_ridge(
        (sparse.hstack(columns, "csr") * scales).tocsr(), residuals, alpha, verbose
    )
    sizes = np.cumsum([len(used), design.bigram_counts.shape[1]])
    row_updates, bigram_matrix, word_matrix = np.split(updates, sizes)
    matrix[used] += row_updates * matrix[used].any(axis=1, keepdims=True)

    # Whitening also moves the norms toward `default_weights`, so that no word dominates a text.
    ratios = compute_inverse_norms(matrix)[:, 0] * default_weights / weights
    weights *= (ratios / (np.median(ratios[used]) or 1)) ** (_NORM_WHITENING * whitening)
    weights[[bool(_DIGIT.search(text)) for text in initial.texts]] *= _NUMBER_WEIGHT
    matrix *= weights[:, None]
    return Embeddings(matrix, bigram_matrix * np.float32(_BIGRAM_WEIGHT), word_matrix)


def compute_projection(
    embeddings: np.ndarray, whitening: float, n_components: int | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the partial whitening of unit `embeddings`, and their leading components.

    Least squares shrinks the directions that it predicts poorly, which have low variance. Without
    `n_components` the projection is symmetric, so that it does not rotate the teacher's space.
    """
    eigenvalues, eigenvectors = np.linalg.eigh((embeddings.T @ embeddings).astype(np.float64))
    scales = (eigenvalues / eigenvalues.mean() + _EIGENVALUE_FLOOR) ** -whitening
    if n_components is None:
        return (eigenvectors * scales @ eigenvectors.T).astype(np.float32), None
    components = np.array(eigenvectors.T[::-1][:n_components], np.float32, order="C")
    return (components.T * scales[::-1][:n_components]).astype(np.float32), components


def _solve_ridge(
    design: sparse.csr_array, targets: np.ndarray, alpha: float, verbose: int
) -> np.ndarray:
    """Minimize ``|design @ x - targets|^2 + alpha * |x|^2`` by preconditioned conjugate gradients.

    All columns of ``x`` are one vector, so a step is two sparse-dense products.
    """
    transposed, shape = design.T.tocsr(), (design.shape[1], targets.shape[1])
    diagonal = (transposed.power(2).sum(axis=1) + alpha).astype(np.float32)[:, None]

    def multiply(vector: np.ndarray) -> np.ndarray:
        return (transposed @ (design @ vector.reshape(shape))).ravel() + np.float32(alpha) * vector

    def precondition(vector: np.ndarray) -> np.ndarray:
        return (vector.reshape(shape) / diagonal).ravel()

    size = shape[0] * shape[1]
    operator, inverse = (
        LinearOperator((size, size), function, dtype=np.float32)
        for function in (multiply, precondition)
    )
    with tqdm(total=_N_ITERATIONS, desc="Solving", disable=not verbose) as bar:
        options = {"maxiter": _N_ITERATIONS, "M": inverse, "callback": lambda _: bar.update()}
        return cg(operator, (transposed @ targets).ravel(), **options)[0].reshape(shape)
