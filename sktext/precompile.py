"""Compiling every kernel, by running each feature on a small input in each supported dtype."""

import importlib
import tempfile
from pathlib import Path

import numpy as np

from .embedders.distilled import DistilledEmbedder
from .embedders.mean import MeanEmbedder
from .embedders.power_mean import PowerMeanEmbedder
from .embedders.sif import SIFEmbedder
from .embedders.usif import USIFEmbedder
from .index.approximate import rescore_candidates
from .pairwise.deduplicator import Deduplicator
from .rankers.base import BaseRanker
from .rankers.bm25.ranker import BM25Ranker
from .rankers.cosine import CosineRanker
from .rankers.fusion import FusionRanker
from .rankers.wmd import WMDSimilarity
from .text.analyzer import Analyzer
from .text.corpus import Corpus
from .text.vocabulary import Vocabulary
from .utils.kernel_dispatch import KernelDispatcher
from .vectorizers.bow import BowVectorizer
from .vectorizers.tfidf import TfidfVectorizer
from .vectors.adapters import FastTextBuckets
from .vectors.subword_cache import SubwordCache
from .vectors.word_vectors import WordVectors

# Enough rows for quantized search, and enough terms for the radix sort of a vocabulary.
_TEXTS = [f"The cat{i % 40} is not in New York, parseDate{i} 我爱北京" for i in range(320)]
_QUERIES = ["the cat1", "北京 unknownWord not in"]
_FLOAT_DTYPES = (np.float32, np.float64)


def compile_kernels() -> None:
    """Compile all kernels, or load them from the disk cache. This needs no optional dependency."""
    _run_analyzers()
    _run_vectorizers()
    vectors = WordVectors.from_texts(_TEXTS, n_dimensions=8)
    _run_vector_readers()
    _run_embedders(vectors)
    _run_rankers(vectors)


def list_kernels() -> list[KernelDispatcher]:
    paths = sorted(Path(__file__).parent.glob("*/_*_kernels.py"))
    modules = [importlib.import_module(f"sktext.{p.parent.name}.{p.stem}") for p in paths]
    values = (value for module in modules for value in vars(module).values())
    return list(dict.fromkeys(value for value in values if isinstance(value, KernelDispatcher)))


def _run_analyzers() -> None:
    Corpus(_TEXTS, analyzer=Analyzer(user_words=["new york", "爱北"], stop_words=["the"]))[::-1][0]
    Corpus(_TEXTS, analyzer=Analyzer(chinese="bigrams"))


def _run_vectorizers() -> None:
    for dtype in _FLOAT_DTYPES:
        TfidfVectorizer(ngram_range=(1, 2), dtype=dtype).fit(_TEXTS).transform(_QUERIES)
        TfidfVectorizer(dtype=dtype).fit_transform(Corpus(_TEXTS))
    BowVectorizer().fit_transform(Corpus(_TEXTS))
    for analyzer in ("char", "char_wb"):
        BowVectorizer(analyzer=analyzer, ngram_range=(2, 3)).fit_transform(_TEXTS)


def _run_vector_readers() -> None:
    files = {"a.txt": b"cat 0.5 1\n", "a.bin": b"1 2\ncat " + np.ones(2, "<f4").tobytes()}
    with tempfile.TemporaryDirectory() as directory:
        for name, content in files.items():
            Path(directory, name).write_bytes(content)
            WordVectors.from_file(Path(directory, name))
    # These are otherwise reached only through gensim and Hugging Face's tokenizers.
    words, word_rows = Vocabulary(["cat"]), np.full(1, -1, np.int32)
    FastTextBuckets(3, 6, 1, 0).tokenize_words(words, word_rows)
    token_ids = np.array([0, -1], np.int32)
    SubwordCache(np.zeros(1, np.int32)).get_subwords(words, word_rows, lambda _: token_ids)


def _run_embedders(vectors: WordVectors) -> None:
    powers = (-np.inf, 1, 2, 3.5, np.inf)
    for embedder in (
        MeanEmbedder(vectors),
        SIFEmbedder(vectors),
        USIFEmbedder(vectors),
        PowerMeanEmbedder(vectors, powers=powers),
    ):
        embedder.fit(_TEXTS).transform(_QUERIES)
    targets = np.random.default_rng(0).normal(size=(len(_TEXTS), 4))
    DistilledEmbedder(vectors=vectors, n_components=2).fit(_TEXTS, targets).transform(_QUERIES)


def _run_rankers(vectors: WordVectors) -> None:
    bm25 = BM25Ranker(positions=True, query_syntax="simple", feedback_docs=1)
    members = [("bm25", BM25Ranker()), ("cosine", CosineRanker(MeanEmbedder(vectors)))]
    for ranker in (
        bm25,
        BM25Ranker(),
        CosineRanker(TfidfVectorizer()),
        WMDSimilarity(vectors),
        WMDSimilarity(vectors, order_weight=1, negation_weight=1),
        FusionRanker(members),
    ):
        _run_ranker(ranker, _TEXTS, _QUERIES)
    WMDSimilarity(vectors, order_weight=1, entropy=0.1).fit(_TEXTS[:2]).similarity(_QUERIES)
    for dtype in _FLOAT_DTYPES:
        rows = np.random.default_rng(0).normal(size=(len(_TEXTS), 8)).astype(dtype)
        _run_ranker(dense := CosineRanker("precomputed"), rows, rows)
        queries = dense.encode_queries(rows)
        dense.score_candidates(queries, dense.search_top_k(queries, 1, None))
        rescore_candidates(rows, rows, np.zeros((len(rows), 1), np.int64), 1)  # without FAISS
    for metric in ("jaccard", "cosine"):
        Deduplicator(metric=metric).fit(_TEXTS).predict(_QUERIES)


def _run_ranker(
    ranker: BaseRanker, documents: list | np.ndarray, queries: list | np.ndarray
) -> None:
    ranker.fit(documents).search(queries[:1])
    ranker.partial_fit(documents).remove([0])
    ranker.search(queries)
    ranker.search(queries, within=[1, 2])
    ranker.search(queries, k=None, min_score=0.5)
    ranker.similarity(queries)
    ranker.similarity(queries[:1])
    ranker.score_pairs(queries, queries)
    ranker.explain(queries[0], 1)
