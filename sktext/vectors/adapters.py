"""Word vectors from the objects of gensim and spaCy, neither of which is imported."""

from typing import Any, NamedTuple

import numpy as np

from ..text.vocabulary import Vocabulary
from ..utils.arrays import CSRArrays
from . import _subword_kernels as kernels


class FastTextBuckets(NamedTuple):
    """An unknown word is the mean of its n-grams' buckets, the rows from `first_row` on."""

    min_n: int
    max_n: int
    n_buckets: int
    first_row: int

    def tokenize_words(self, words: Vocabulary, word_rows: np.ndarray) -> CSRArrays:
        """Return the weighted subword rows of each word whose entry in `word_rows` is -1."""
        capacity = (len(words.text) + 2 * len(words)) * max(self.max_n - self.min_n + 1, 0)
        rows, offsets = np.empty(capacity, np.int32), np.empty(len(words) + 1, np.int64)
        kernels.hash_fasttext_ngrams(tuple(words.spans), word_rows, tuple(self), rows, offsets)
        sizes = np.diff(offsets)
        return CSRArrays(offsets, rows[: offsets[-1]], (1 / sizes.repeat(sizes)).astype(np.float32))


def read_gensim(model: Any) -> tuple[list[str], list[np.ndarray], FastTextBuckets | None]:
    """Return the words, the row blocks of the matrix, and the subword model."""
    keyed_vectors = getattr(model, "wv", model)
    if not hasattr(keyed_vectors, "index_to_key"):
        raise ValueError(
            f"Expected gensim's KeyedVectors, Word2Vec or FastText; got {repr(model)[:60]}. "
            "For a path, use WordVectors.from_file."
        )
    # Rows that were reserved and never filled have the key None, at any index.
    rows = [row for row, key in enumerate(keyed_vectors.index_to_key) if key is not None]
    words = [str(keyed_vectors.index_to_key[row]) for row in rows]
    matrix = keyed_vectors.vectors
    blocks = [matrix if len(rows) == len(matrix) else matrix[rows]]
    if not getattr(keyed_vectors, "bucket", 0):
        return words, blocks, None
    config = map(int, (keyed_vectors.min_n, keyed_vectors.max_n, keyed_vectors.bucket, len(words)))
    return words, [*blocks, keyed_vectors.vectors_ngrams], FastTextBuckets(*config)


def read_spacy(nlp: Any) -> tuple[list[str], np.ndarray]:
    """Return the words in row order, which is by frequency, and their vectors."""
    vocab = getattr(nlp, "vocab", nlp)
    key_rows = getattr(getattr(vocab, "vectors", None), "key2row", None)
    if key_rows is None:
        raise ValueError(f"Expected a spaCy pipeline, as from spacy.load; got {repr(nlp)[:60]}.")
    keys = sorted((key for key in key_rows if key in vocab.strings), key=key_rows.__getitem__)
    if not keys:
        raise ValueError(
            "This spaCy pipeline has no word vectors, like all small, transformer and floret "
            "models. Load one such as en_core_web_lg or zh_core_web_md."
        )
    rows = [key_rows[key] for key in keys]
    return [vocab.strings[key] for key in keys], np.asarray(vocab.vectors.data)[rows]
