"""The immutable mapping from words to vectors."""

import os
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..text.corpus import as_corpus
from ..text.normalization import Normalizer
from ..text.tokens import TokenSequences
from ..text.vocabulary import Vocabulary, intern
from ..utils.immutable import Immutable
from ..utils.io import open_bytes
from ..utils.records import Fields, require, require_array, require_indices, require_type
from ..utils.validation import check_integer, check_option
from ._subword_kernels import UNKNOWN
from .adapters import FastTextBuckets, read_gensim, read_spacy
from .files import VectorFileReader
from .hub import read_model
from .index import WordIndex, find_first_occurrences, make_word_filter
from .learning import learn_vectors
from .lookup import OOV_OPTIONS, Lookup
from .phrases import PhraseMatcher
from .spelling import OOVEncoder, allocate_matrix, normalize_rows
from .tokenizer import HubTokenizer
from .validation import as_words, check_matrix, parse_query

type SubwordModel = HubTokenizer | FastTextBuckets


class WordVectors(Immutable):
    """Immutable word vectors, which all clones of an estimator share.

    A word matches its exact entry, or else the first that differs only in case, Unicode form or
    Chinese script.

    Parameters
    ----------
    words : iterable of str
        For a duplicate word, the first row is kept.
    matrix : array-like of shape (n_words, n_dimensions)
        Their vectors, which are copied as float32.

    Attributes
    ----------
    words : Vocabulary
        The words that have a row. ``list(vectors.words)`` returns them as strings.
    matrix : ndarray of float32
        Read-only. Row ``i`` belongs to word ``i``; further rows are a model's subwords.
    n_dimensions : int

    Examples
    --------
    >>> vectors = WordVectors(["Paris", "猫"], [[1, 0], [0, 1]])
    >>> vectors.get(["paris", "dog"], oov="ignore").tolist()
    [[1.0, 0.0], [0.0, 0.0]]
    """

    words: Vocabulary
    matrix: np.ndarray
    _index: WordIndex
    _oov_encoder: OOVEncoder
    _subword_model: SubwordModel | None

    def __init__(self, words: Iterable[str], matrix: Any) -> None:
        vocabulary, ids = intern(as_words("words", words))
        with np.errstate(over="ignore"):
            matrix = check_matrix(np.array(matrix, np.float32, order="C"))
        if len(matrix) != len(ids):
            raise ValueError(
                f"Got {len(ids):,} words but {len(matrix):,} vectors. Pass one row for each word."
            )
        if len(vocabulary) < len(ids):
            matrix = matrix[find_first_occurrences(ids)]
        self._set(**vars(self._from_matrix(vocabulary, matrix)))

    @classmethod
    def from_file(
        cls,
        path: str | os.PathLike,
        *,
        limit: int | None = None,
        vocabulary: Any = None,
        member: str | None = None,
        verbose: int = 0,
    ) -> Self:
        """Read word2vec text or binary, GloVe or fastText ``.vec``. Nothing is unpickled.

        Parameters
        ----------
        path : str or Path
            A UTF-8 file, which may be compressed (gz, bz2, xz or zip).
        limit : int, default=None
            Read only the first rows, which in most files are the most frequent words.
        vocabulary : iterable of str or Corpus, default=None
            Keep only the entries that these words can match.
        member : str, default=None
            The file to read from a zip archive that contains several.
        verbose : int, default=0
            Show a progress bar.

        Returns
        -------
        WordVectors
        """
        limit = None if limit is None else check_integer("limit", limit, 1)
        word_filter = None if vocabulary is None else make_word_filter(vocabulary)
        with open_bytes(path, member) as file:
            return cls._from_matrix(*VectorFileReader(file, path, limit, word_filter).read(verbose))

    @classmethod
    def from_pretrained(cls, name: str | os.PathLike, *, revision: str | None = None) -> Self:
        """Read the token embeddings of a Hugging Face model. Requires the extra ``hub``.

        Parameters
        ----------
        name : str or Path
            The name or directory of a model2vec, static or ordinary sentence-transformers model,
            with a ``tokenizer.json`` and safetensors weights.
        revision : str, default=None
            A branch, tag or commit of the model.

        Returns
        -------
        WordVectors
            A word's vector is the sum of its tokens' rows.
        """
        tokenizer, words, matrix = read_model(name, revision)
        return cls._from_matrix(words, check_matrix(matrix), subword_model=tokenizer)

    @classmethod
    def from_gensim(cls, model: Any) -> Self:
        """Copy the vectors of a gensim model.

        Parameters
        ----------
        model : KeyedVectors, Word2Vec or FastText

        Returns
        -------
        WordVectors
            For FastText, ``oov="subword"`` computes unknown words as gensim does.
        """
        words, blocks, buckets = read_gensim(model)
        if buckets is None:
            return cls(words, blocks[0])
        matrix = check_matrix(np.concatenate(blocks, dtype=np.float32))
        return cls._from_matrix(Vocabulary(words), matrix, subword_model=buckets)

    @classmethod
    def from_spacy(cls, nlp: Any) -> Self:
        """Copy the vectors of a spaCy pipeline.

        Parameters
        ----------
        nlp : Language or Vocab

        Returns
        -------
        WordVectors
        """
        words, matrix = read_spacy(nlp)
        return cls._from_matrix(Vocabulary(words), check_matrix(np.asarray(matrix, np.float32)))

    @classmethod
    def from_texts(
        cls,
        texts: Any,
        *,
        n_dimensions: int = 512,
        window: int = 8,
        topic_weight: float = 0.4,
        max_words: int = 100_000,
        analyzer: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> Self:
        """Learn vectors, as an estimator does for ``vectors=None``. The result is deterministic.

        Parameters
        ----------
        texts : iterable of texts, or Corpus
        n_dimensions : int, default=512
            Three eighths are PPMI reduced by SVD, and the rest are hashed character n-grams.
        window : int, default=8
            The number of context words on each side, within one text.
        topic_weight : float, default=0.4
            The L2 norm of the SVD part, relative to the n-grams. A larger value makes related
            words closer.
        max_words : int, default=100000
            The number of most frequent words that get a row. The others are unknown.
        analyzer : Analyzer or callable, default=None
        n_jobs : int, default=None
            Number of threads.
        verbose : int, default=0
            Show progress bars.

        Returns
        -------
        WordVectors
        """
        corpus = as_corpus(texts, analyzer, n_jobs, verbose)
        settings = (n_dimensions, window, topic_weight, max_words)
        return cls._from_matrix(*learn_vectors(corpus, *settings, n_jobs, verbose))

    @classmethod
    def _from_matrix(
        cls,
        words: Vocabulary,
        matrix: np.ndarray,
        ngram_column: int = 0,
        subword_model: SubwordModel | None = None,
    ) -> Self:
        """Take ownership of a validated float32 matrix, without a copy."""
        sample = matrix[: len(words) or None : len(words) // 1024 + 1].astype(np.float64)
        norms = np.linalg.norm(sample, axis=1)
        median_norm = float(np.median(norms[norms > 0])) if norms.any() else 1.0
        encoder = OOVEncoder(words, matrix, median_norm, ngram_column)
        has_tokenizer = isinstance(subword_model, HubTokenizer)  # which needs no aliases
        index = WordIndex.from_words(Vocabulary() if has_tokenizer else words)
        return cls._from_parts(index._replace(words=words), encoder, subword_model)

    @classmethod
    def _from_parts(cls, index: WordIndex, encoder: OOVEncoder, model: SubwordModel | None) -> Self:
        parts = {"_index": index, "_oov_encoder": encoder, "_subword_model": model}
        return cls._from_fields(words=index.words, matrix=encoder.matrix, **parts)

    @property
    def n_dimensions(self) -> int:
        return self.matrix.shape[1]

    def __len__(self) -> int:
        return len(self.words)

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and bool(self.lookup(Vocabulary([word]), "ignore").known[0])

    def __repr__(self) -> str:
        return f"<WordVectors of {len(self):,} words, {self.n_dimensions:,} dimensions>"

    def get(self, words: str | Iterable[str], *, oov: str = "subword") -> np.ndarray:
        """Return a copy of the vectors of `words`.

        Parameters
        ----------
        words : str or iterable of str
        oov : {"subword", "ignore"}, default="subword"
            An unknown word gets a vector from its character n-grams and known subwords, or zeros.

        Returns
        -------
        ndarray of shape (n_words, n_dimensions), or (n_dimensions,) for a str
        """
        vocabulary, ids = intern([words] if isinstance(words, str) else as_words("words", words))
        return self.lookup(vocabulary, oov).matrix[ids[0] if isinstance(words, str) else ids]

    def most_similar(
        self, query: Any, k: int = 10, *, negative: str | Iterable[str] = ()
    ) -> list[tuple[str, float]]:
        """Return the entries with the highest cosine similarity to `query`, by exact search.

        Parameters
        ----------
        query : str, iterable of str, or array-like of shape (n_dimensions,)
            Words, whose unit vectors are summed and which are excluded from the result, or a
            vector. An unknown word is encoded as by ``oov="subword"``.
        k : int, default=10
        negative : str or iterable of str, default=()
            Words whose unit vectors are subtracted, as in an analogy.

        Returns
        -------
        list of (str, float)
            At most `k` words with their cosines, in descending order. Ties are in row order.
        """
        k = check_integer("k", k, 1)
        vector, words = parse_query(query, self.n_dimensions)
        opposites = [negative] if isinstance(negative, str) else as_words("negative", negative)
        vocabulary, ids = intern([*words, *opposites])
        lookup = self.lookup(vocabulary)
        units = normalize_rows(lookup.matrix[ids], 1)
        vector = vector + units[: len(words)].sum(axis=0) - units[len(words) :].sum(axis=0)
        if not vector.any():
            raise ValueError("The query vector is zero, so it has no cosine. Use another query.")
        scores = self.matrix[: len(self)] @ normalize_rows(vector[None], 1)[0] / self._norms
        scores[lookup.rows[lookup.rows >= 0]] = np.nan
        rows = (~np.isnan(scores)).nonzero()[0]
        if k < len(rows):
            rows = rows[scores[rows] >= np.partition(scores[rows], -k)[-k]]
        rows = rows[np.argsort(-scores[rows], kind="stable")[:k]]
        return list(zip(self.words.tolist(rows), scores[rows].clip(-1, 1).tolist(), strict=True))

    @cached_property
    def _norms(self) -> np.ndarray:
        """The L2 norm of each word's row, or NaN for a zero row."""
        matrix = self.matrix[: len(self)]
        norms = np.sqrt(np.einsum("ij,ij->i", matrix, matrix, dtype=np.float64))
        return np.where(norms > 0, norms, np.nan)

    @property
    def tokenizer(self) -> HubTokenizer | None:
        """:meta private:"""
        return self._subword_model if isinstance(self._subword_model, HubTokenizer) else None

    def with_matrix(self, matrix: np.ndarray) -> Self:
        """Return the same words and subwords with other vectors, without copying `matrix`.

        :meta private:
        """
        return self._from_matrix(self.words, matrix, subword_model=self._subword_model)

    def add_words(self, words: Vocabulary, matrix: np.ndarray) -> Self:
        """Return a copy in which new `words` have the rows of `matrix`. Requires a `tokenizer`.

        :meta private:
        """
        size, old = len(self), self.tokenizer
        assert old
        token_rows = old.token_rows + (old.token_rows >= size) * np.int32(len(words))
        tokenizer = HubTokenizer(old.definition, token_rows, old.restores_sigma)
        out = allocate_matrix(len(self.matrix) + len(words), self.n_dimensions)
        np.concatenate([self.matrix[:size], matrix, self.matrix[size:]], out=out)
        return self._from_matrix(Vocabulary([*self.words, *words]), out, subword_model=tokenizer)

    def lookup(self, words: Vocabulary, oov: str = "subword") -> Lookup:
        """Find the vectors of a vocabulary, in time independent of the number of entries.

        :meta private:
        """
        check_option("oov", oov, OOV_OPTIONS)
        model, keeps_unknown, subwords = self._subword_model, oov == "subword", None
        has_tokenizer = isinstance(model, HubTokenizer)
        rows = self.words.find(words) if has_tokenizer else self._index.find_rows(words)
        if model and (has_tokenizer or keeps_unknown) and len(rows) and rows[rows.argmin()] < 0:
            subwords = model.tokenize_words(words, rows)
        return Lookup(words, rows, subwords, has_tokenizer, keeps_unknown, self._oov_encoder)

    def merge_phrases(self, tokens: TokenSequences) -> TokenSequences:
        """Merge the consecutive words that are one token of a Hugging Face model.

        :meta private:
        """
        return self._phrase_matcher.merge_phrases(tokens) if self._phrase_matcher else tokens

    @cached_property
    def _phrase_matcher(self) -> PhraseMatcher | None:
        if not self.tokenizer or ord(" ") not in self.words.text:
            return None
        return PhraseMatcher(Vocabulary(word for word in self.words if " " in word))

    def to_record(self) -> Fields:
        """:meta private:"""
        model = self._subword_model
        return self._index._asdict() | {
            "normalizer": self._index.normalizer._asdict(),
            "matrix": self.matrix,
            "median_norm": self._oov_encoder.norm,
            "ngram_column": self._oov_encoder.ngram_column,
            "tokenizer": self.tokenizer and self.tokenizer.__getstate__(),
            "fasttext": model._asdict() if isinstance(model, FastTextBuckets) else None,
        }

    @classmethod
    def from_record(cls, fields: Fields) -> Self:
        """:meta private:"""
        words, aliases = (require_type(fields[name], Vocabulary) for name in ("words", "aliases"))
        matrix = require_array(fields["matrix"], "f4", None, None)
        column = require_type(fields["ngram_column"], int)
        require(len(words) <= len(matrix), matrix.size, matrix.flags.c_contiguous)
        require(0 <= column < matrix.shape[1], fields["median_norm"] > 0)
        alias_rows = require_indices(fields["alias_rows"], "i4", len(aliases), stop=len(matrix))
        model: SubwordModel | None = None
        if fields["tokenizer"] is not None:
            model = HubTokenizer(**fields["tokenizer"])
            require_indices(model.token_rows, "i4", None, start=UNKNOWN, stop=len(matrix))
        elif fields["fasttext"] is not None:
            model = FastTextBuckets(**fields["fasttext"])
            require(all(type(value) is int and 0 <= value < 2**31 for value in model))
            require(0 < model.n_buckets <= len(matrix) - model.first_row)
        encoder = OOVEncoder(words, matrix, float(fields["median_norm"]), column)
        index = WordIndex(words, aliases, alias_rows, Normalizer(**fields["normalizer"]))
        return cls._from_parts(index, encoder, model)
