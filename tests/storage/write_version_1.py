"""Write the fixtures of format version 1. This script runs only with the sktext of commit af27852.

It documents what the fixtures contain, and does not overwrite them. From the repository root:

    release=$(mktemp -d) && git archive af27852 sktext | tar -x -C "$release"
    PYTHONPATH="$release:." python -P -m tests.storage.write_version_1 objects

The target ``pystemmer-2`` needs PyStemmer 2.2.0.3, which has wheels up to Python 3.13.
"""

import argparse
import contextlib
import hashlib
import io
import json
import math
import tarfile
import tempfile
import uuid
from importlib.metadata import version
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

import sktext
from sktext import (
    Analyzer,
    BM25Ranker,
    BM25Vectorizer,
    BowVectorizer,
    Corpus,
    CosineRanker,
    FusionRanker,
    MeanEmbedder,
    PowerMeanEmbedder,
    SIFEmbedder,
    TfidfVectorizer,
    USIFEmbedder,
    WMDSimilarity,
    WordVectors,
)
from sktext.evaluation import LearnedSimilarity, PairSimilarity, Retrieval
from tests.oracles import gensim_data

from .recorded_calls import run_call

RELEASE_SOURCE_SHA256 = "449820a7f002ba1b989965cc1dba1958eb0c0e90c2d4be1bdac1c630d4f7083e"
FIXTURE_DIRECTORY = Path(__file__).resolve().parent / "fixtures"

TEXTS = [
    "The price rose 3.14 percent to 12,000 on 2024-01-15, in version v1.2.3.",
    "We write C++ and C# in New York, not .NET; the cat likes node.js.",
    "Step ① takes x² or 10³ m², and ½ of the price™.",
    "The dog's bowl, the dog’s bed and the dogsʼ toys: don't, don’t, rock'n'roll.",
    "A state-of-the-art e-mail parser calls snake_case, camelCase and parseHTTPResponse.",
    "I ❤️ the cat 😀 👍🏽 👨‍👩‍👧 and the running dogs",
    "臺灣大學的學生喜歡電腦，北京大学的学生喜欢云原生和T恤。",
    "東京でラーメンを食べます ｶﾀｶﾅ 한국어를 공부합니다",
    "ภาษาไทยง่ายมาก مُحَمَّدٌ كَتَبَ الكتاب שָׁלוֹם हिन्दी",
    "Ёлка и ёжик бегали, İstanbul ISPARTA ılık, Łódź Straße Café ＡＢＣ co\u00adoperate",
    "The food was not good, but the price is fine. Never slow; the cat isn't bad.",
    "这个手机不好，但是价格很便宜。我没有去北京，猫很好。",
]
QUERIES = [
    "price 3.14 12,000 12000 2024-01-15 v1.2.3 14",
    "C++ c C# New York .NET node.js ① 1 x² x2 103 ½",
    "dog's dog’s dogsʼ don’t e-mail email snake_case snake camelCase camel 😀 ❤️ runs",
    "臺灣大學 台湾大学 學生 电脑 云原生 T恤 ラーメン 東京 カタカナ 한국어 한국어를",
    "ภาษาไทย ภาษาไทยง่ายมาก محمد كَتَبَ ёлка ежик İstanbul istanbul Łódź lodz cafe STRASSE",
    "not bad, the food is good. 价格不便宜，手机很好",
    "",
]
NEW_TEXTS = [
    "Zebra's C++ price: 3.14 or 12,000 ② e-mail camelCase 😀, not good, fine",
    "臺灣的貓 ラーメン 한국어 ภาษาไทย كَتَبَ ёлка İzmir Łódź and the cat",
]
# Unfitted estimators are fitted after loading, on texts that every tokenizer splits alike.
ASCII_TEXTS = ["the cat sat", "the dog sat down", "price of the food", "good cat food", "bad dog"]
IDS = [f"doc-{index}" for index in range(len(TEXTS))]
PAIRS = [[TEXTS[index], TEXTS[(index * 5 + 1) % 12]] for index in range(12)]
PAIR_SCORES = [4, 0, 1, 2, 5, 3, 0.5, 2.5, 1.5, 4.5, 3.5, 0]
QUERY_PAIRS = [list(pair) for pair in zip(QUERIES, TEXTS[::2] + TEXTS[:1], strict=True)]
WORD_WEIGHTS = {"the": 0.1, "cat": 3.0, "price": 2.0, "北京": 0.5, "dog": 0.0}
FREQUENCIES = {"the": 900, "and": 400, "cat": 7, "price": 20, "的": 500, "Łódź": 3}
LOOKUP_WORDS = [
    *("cat", "CAT", "cats", "abcab", "a'b", "猫", "猫猫猫", "北京", "臺灣", "C++", "3.14", "x²"),
    *("dog’s", "e-mail", "camelCase", "😀", "ёлка", "İstanbul", "Łódź", "strasse", "한국어", ""),
]
FITTED_ATTRIBUTES = [
    *("analyzer_", "vocabulary_", "fixed_vocabulary_", "idf_", "n_documents_", "ids_", "a_"),
    *("vectors_", "coverage_", "components_", "shares_", "mean_", "scale_", "transformer_"),
    *("rankers_", "ranker_", "estimator_", "estimators_", "maps_", "loss_curve_", "n_iter_"),
    *("validation_loss_curve_", "model_.vocabulary"),
]
ANALYZER_OPTIONS = {
    "default": {},
    "search": {"chinese": "search"},
    "chars": {"chinese": "chars", "stop_words": "chinese"},
    "bigrams": {"chinese": "bigrams", "stop_words": "english+chinese"},
    "compiled_pattern": {"token_pattern": r"(?u)\b\w\w+\b"},
    "single_character_pattern": {"token_pattern": r"\w+", "normalize": False},
    "regex_pattern": {"token_pattern": r"([^\s,]+),?"},
    "unicode_accents": {"strip_accents": "unicode"},
    "ascii_accents": {"strip_accents": "ascii"},
    "no_normalize": {"normalize": False},
    "no_lowercase": {"lowercase": False},
    "verbatim": {"lowercase": False, "normalize": False},
    "stop_list": {"stop_words": ["The", "dog’s", "的", "3", "Łódź"]},
    "word_files": {"stop_words": Path("stop.txt"), "user_words": "user.txt"},
    "user_list": {"user_words": ["云原生", "C++", "C#", "New York", "3.14", "😀"]},
    "user_frequencies": {"user_words": {"臺灣大學": 900, "e-mail": 2}, "chinese": "search"},
    "english": {"stop_words": "english", "stemmer": "english"},
    **{name: {"stemmer": name} for name in ["porter", "russian", "turkish", "arabic", "german"]},
}


def make_call(path, *args, **kwargs):
    return {"path": path, "args": list(args), "kwargs": kwargs}


def list_attribute_calls(instance, excluded=()):
    return [
        {"path": name}
        for name in FITTED_ATTRIBUTES
        if name not in excluded and hasattr(instance, name.partition(".")[0])
    ]


def list_output_calls(instance, queries=QUERIES):
    """List the calls that apply to the fitted `instance` and do not modify it."""
    if isinstance(instance, Analyzer):
        return [make_call("__call__", text) for text in TEXTS + QUERIES + NEW_TEXTS]
    if isinstance(instance, Corpus):
        return [
            make_call("__getitem__", {"@slice": [None, None, -1]}),
            make_call("__getitem__", 3),
            make_call("analyzer", " ".join(QUERIES)),
            *({"path": path} for path in ["ids", "analyzer", "words.vocabulary"]),
        ]
    if isinstance(instance, WordVectors):
        calls = [make_call("get", LOOKUP_WORDS, oov=oov) for oov in ["subword", "ignore"]]
        return [*calls, {"path": "words"}, {"path": "n_dimensions"}]
    if isinstance(instance, PairSimilarity | LearnedSimilarity):
        return [make_call("predict", QUERY_PAIRS)]
    if isinstance(instance, Retrieval):
        return [make_call("predict", queries)]
    calls = [make_call("transform", queries), make_call("get_feature_names_out")]
    if not hasattr(instance, "search"):
        return calls
    documents = queries
    if isinstance(queries, list):
        documents = (NEW_TEXTS + TEXTS[::2])[: len(queries)]
    if getattr(instance, "fields", None):
        documents = {"title": queries, "body": documents, "note": documents}
    calls += [
        make_call("search", queries, 4),
        make_call("similarity", queries),
        make_call("score_pairs", queries, documents),
    ]
    if isinstance(queries, list):
        ids = instance.ids_.tolist()[::2]
        calls += [
            make_call("search", queries[0], 3),
            make_call("explain", queries[0], 0),
        ]
        if not any(isinstance(document_id, uuid.UUID | tuple) for document_id in ids):
            calls.append(make_call("search", queries, 3, within=ids))
    if isinstance(instance, WMDSimilarity):
        calls.append(make_call("distance", queries))
    return calls


def make_case(instance, updates=None, queries=QUERIES):
    """Pair the fitted `instance` with its calls. `updates` defaults to one `partial_fit`."""
    if updates is None:
        updates = [make_call("partial_fit", NEW_TEXTS)] if hasattr(instance, "partial_fit") else []
    calls = [make_call("get_params", deep=False)] if hasattr(instance, "get_params") else []
    calls += list_attribute_calls(instance) + list_output_calls(instance, queries)
    for update in updates:
        # The signs of recomputed singular vectors are arbitrary.
        results = list_attribute_calls(instance, excluded=["components_"])
        # `within` may name ids that the update removes.
        results += [call for call in list_output_calls(instance, queries) if not call["kwargs"]]
        if hasattr(instance, "loss_curve_"):  # Adam amplifies rounding errors
            results = [call | {"atol": 2e-3} for call in results]
        calls += [update, *results]
    return instance, calls


def make_vectors(dimension_count=6, seed=0):
    words = list(Corpus(TEXTS).words.vocabulary)
    del words[4::7]
    words += ["Zebra", "C++", "3.14", "12,000", "e-mail", "dog's", "camel", "lodz", "😀", "台湾"]
    matrix = np.random.default_rng(seed).normal(0.2, 1, (len(words), dimension_count))
    return WordVectors(words, matrix)


def make_hub_vectors(kind):
    from safetensors.numpy import save_file

    pieces = ["a", "b", "c", "t", "s", "ab", "cat", "the", "dog", "'", "猫", "3", "."]
    if kind == "WordPiece":
        tokens = ["[UNK]", *pieces, *(f"##{piece}" for piece in pieces[:6])]
        pre_tokenizer = {"type": "BertPreTokenizer"}
        model = {"continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    elif kind == "Unigram":
        tokens = ["[UNK]", "▁", *pieces, *(f"▁{piece}" for piece in pieces[:9])]
        pre_tokenizer = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"}
        model = {"vocab": [[token, -1 - i**1.3 % 3] for i, token in enumerate(tokens)], "unk_id": 0}
    else:
        tokens = ["[UNK]", "Ġ", "a", "b", "c", "t", "s", "'", "Ġa", "Ġc", "at", "Ġcat"]
        pre_tokenizer = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
        model = {"merges": ["Ġ a", "Ġ c", "a t", "Ġc at"]}
    if kind != "Unigram":
        model |= {"vocab": {token: i for i, token in enumerate(tokens)}, "unk_token": "[UNK]"}
    normalizer = {"type": "BertNormalizer", "strip_accents": None}
    normalizer |= dict.fromkeys(["clean_text", "handle_chinese_chars", "lowercase"], True)
    definition = dict.fromkeys(["truncation", "padding", "post_processor", "decoder"]) | {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": normalizer if kind == "WordPiece" else None,
        "pre_tokenizer": pre_tokenizer,
        "model": {"type": kind, **model},
    }
    directory = Path(kind)
    directory.mkdir(exist_ok=True)
    (directory / "tokenizer.json").write_text(json.dumps(definition))
    matrix = np.random.default_rng(0).normal(size=(len(tokens), 4)).astype(np.float32)
    save_file({"embeddings": matrix}, directory / "model.safetensors")
    return WordVectors.from_pretrained(directory)


def generate_text_cases():
    for name, options in ANALYZER_OPTIONS.items():
        yield f"analyzer-{name}", make_case(Analyzer(**options))
        ranker = BM25Ranker(analyzer=Analyzer(**options)).fit(TEXTS)
        yield f"bm25-analyzer_{name}", make_case(ranker)
    yield "corpus-default", make_case(Corpus(TEXTS))
    yield "corpus-tokens", make_case(Corpus([text.split() for text in TEXTS], ids=range(5, 17)))
    for name in ["english", "bigrams", "word_files"]:
        corpus = Corpus(TEXTS, ids=IDS, analyzer=Analyzer(**ANALYZER_OPTIONS[name]))
        yield f"corpus-{name}", make_case(corpus)


def generate_vector_cases():
    Path("vectors.txt").write_text("3 2\ncat 1 -2.5\n猫 0.1 3e-05\nŁódź 7 0\n", "utf-8")
    tables = {
        "matrix": make_vectors(),
        "file": WordVectors.from_file("vectors.txt", limit=3),
        "learned": WordVectors.from_texts(TEXTS, n_dimensions=12, window=2, max_words=60),
        "word2vec": WordVectors.from_gensim(gensim_data.load_model("word2vec")),
        "fasttext": WordVectors.from_gensim(gensim_data.load_model("fasttext_small")),
        **{kind.lower(): make_hub_vectors(kind) for kind in ["WordPiece", "Unigram", "BPE"]},
    }
    for name, vectors in tables.items():
        yield f"vectors-{name}", make_case(vectors)
        if name not in ("matrix", "file", "word2vec"):
            yield f"embedder-mean_{name}_vectors", make_case(MeanEmbedder(vectors).fit(TEXTS))


def generate_vectorizer_cases():
    vocabulary = ["cat", "price", "3", "14", "3.14", "c", "c++", "dog", "łódź", "北京", "zebra"]
    stemming = Analyzer(stemmer="english", user_words=["C++"], chinese="search")
    vectorizers = {
        "bow": BowVectorizer(),
        "bow_binary": BowVectorizer(binary=True, dtype=np.int32, lowercase=False, n_jobs=2),
        "bow_pruned": BowVectorizer(min_df=2, max_df=0.4, max_features=8),
        "bow_vocabulary": BowVectorizer(vocabulary=vocabulary),
        "bow_char": BowVectorizer(analyzer="char", ngram_range=(1, 2), min_df=2),
        "bow_char_wb": BowVectorizer(analyzer="char_wb", ngram_range=(2, 3), min_df=0.15),
        "bow_ngrams": BowVectorizer(ngram_range=(2, 3), stop_words="english"),
        "bow_pattern": BowVectorizer(token_pattern=r"(?u)\b\w\w+\b", stop_words="english"),
        "bow_regex": BowVectorizer(token_pattern=r"\S+", strip_accents="ascii"),
        "bow_stop_file": BowVectorizer(stop_words=Path("stop.txt"), strip_accents="unicode"),
        "bow_encoding": BowVectorizer(encoding="latin-1", decode_error="replace", verbose=1),
        "tfidf": TfidfVectorizer(),
        "tfidf_textbook": TfidfVectorizer(formula="textbook", min_df=2),
        "tfidf_sublinear": TfidfVectorizer(sublinear_tf=True, smooth_idf=False, norm="l1"),
        "tfidf_no_idf": TfidfVectorizer(use_idf=False, norm=None, binary=True, dtype=np.float32),
        "tfidf_analyzer": TfidfVectorizer(analyzer=stemming, ngram_range=(1, 2)),
        "tfidf_vocabulary": TfidfVectorizer(vocabulary={"price": 1, "c": 0, "mail": 2}),
        "tfidf_char": TfidfVectorizer(analyzer="char", strip_accents="unicode", max_features=40),
        "bm25": BM25Vectorizer(),
        "bm25l": BM25Vectorizer(variant="bm25l", k1=0.9, b=0.4, delta=0.3, idf="atire", norm="l2"),
        "bm25_plus": BM25Vectorizer(variant="bm25+", stop_words=["the"], dtype=np.float32),
        "bm25_epsilon": BM25Vectorizer(idf="epsilon", epsilon=0.2, max_features=20, binary=True),
    }
    for name, vectorizer in vectorizers.items():
        # `partial_fit` cannot continue a `fit` that has pruned the vocabulary.
        is_pruned = vectorizer.min_df != 1 or vectorizer.max_features is not None
        yield f"vectorizer-{name}", make_case(vectorizer.fit(TEXTS), [] if is_pruned else None)
    for name in ["bow", "bow_pruned", "tfidf", "tfidf_textbook", "bm25l"]:
        vectorizer = clone(vectorizers[name]).partial_fit(TEXTS[:7]).partial_fit(TEXTS[7:])
        yield f"vectorizer-{name}_partial_fit", make_case(vectorizer)
    yield "vectorizer-corpus", make_case(TfidfVectorizer().fit(Corpus(TEXTS, analyzer=stemming)))
    assigned = TfidfVectorizer(vocabulary=vocabulary)
    assigned.idf_ = np.arange(1.0, 12.0)
    yield "vectorizer-assigned_idf", make_case(assigned, updates=[])
    from_files = BowVectorizer(input="filename").fit(["stop.txt", "user.txt"])
    calls = [make_call("get_params", deep=False), make_call("get_feature_names_out")]
    yield "vectorizer-filename", (from_files, calls)


def generate_embedder_cases():
    vectors, second_vectors = make_vectors(), make_vectors(3, seed=1)
    analyzer = Analyzer(stop_words="english", stemmer="english", user_words=["C++"])
    common = {"oov": "ignore", "normalize": True, "analyzer": analyzer, "n_jobs": 2, "verbose": 1}
    embedders = {
        "mean": MeanEmbedder(vectors),
        "mean_tfidf": MeanEmbedder(vectors, weighting="tfidf", **common),
        "mean_sif": MeanEmbedder(vectors, weighting="sif"),
        "mean_mapping": MeanEmbedder(vectors, weighting=WORD_WEIGHTS),
        "sif": SIFEmbedder(vectors),
        "sif_options": SIFEmbedder(vectors, a=0.05, n_components=2, **common),
        "sif_frequencies": SIFEmbedder(vectors, frequencies=FREQUENCIES, n_components=0),
        "sif_frequency_file": SIFEmbedder(vectors, frequencies=Path("counts.txt")),
        "sif_whiten": SIFEmbedder(vectors, whiten=True, n_components=0),
        "sif_whiten_axes": SIFEmbedder(vectors, whiten=3),
        "usif": USIFEmbedder(vectors),
        "usif_dimension": USIFEmbedder(vectors, scaling="dimension", n_components=2, **common),
        "usif_unscaled": USIFEmbedder(vectors, scaling=None, length=5, frequencies=FREQUENCIES),
        "power_mean": PowerMeanEmbedder(vectors),
        "power_mean_powers": PowerMeanEmbedder(vectors, powers=(3, 0, -1, math.inf), **common),
        "power_mean_tables": PowerMeanEmbedder([vectors, second_vectors], standardize=True),
        "mean_pandas": MeanEmbedder(vectors).set_output(transform="pandas"),
        "sif_polars": SIFEmbedder(vectors).set_output(transform="polars"),
    }
    for name, embedder in embedders.items():
        yield f"embedder-{name}", make_case(embedder.fit(TEXTS))
    for name in ["mean_tfidf", "sif", "usif", "power_mean_tables"]:
        embedder = clone(embedders[name]).partial_fit(TEXTS[:10]).partial_fit(TEXTS[10:])
        yield f"embedder-{name}_partial_fit", make_case(embedder)
    yield "embedder-mean_no_vectors", make_case(MeanEmbedder().fit(TEXTS[:2]), queries=QUERIES[:2])


def generate_bm25_cases():
    updates = [make_call("partial_fit", NEW_TEXTS), make_call("remove", [2, 12])]
    feedback = {"feedback_terms": 4, "feedback_weight": 0.3, "feedback_max_df": 0.5}
    options = {
        "default": {},
        "bm25l": {"variant": "bm25l", "k1": 0.9, "b": 0.4, "delta": 0.3, "n_neighbors": 2},
        "plus": {"variant": "bm25+", "k3": 2, "n_jobs": 2, "verbose": 1},
        "binary": {"k1": 0, "b": 0, "k3": 0},
        "feedback": {"feedback_docs": 2, **feedback},
        "idf_epsilon": {"idf": "epsilon", "epsilon": 0.2},
        **{f"idf_{idf}": {"idf": idf} for idf in ["smooth", "plus", "atire", "robertson", "floor"]},
    }
    for name, parameters in options.items():
        yield f"bm25-{name}", make_case(BM25Ranker(**parameters).fit(TEXTS), updates)

    for name in ["default", "feedback"]:
        ranker = BM25Ranker(**options[name]).fit(TEXTS * 6).partial_fit(TEXTS[::-1])
        ranker.partial_fit(NEW_TEXTS[:1]).remove([0, 5, 30, 73, 83])
        yield f"bm25-segments_{name}", make_case(ranker, updates)
    ranker = BM25Ranker().fit(TEXTS).remove([10, 11])
    yield "bm25-removed_last", make_case(ranker, updates)

    id_lists = {
        "string": IDS,
        "long_string": ["x" * 300, *IDS[1:]],
        "integer": list(range(1200, 0, -100)),
        "mixed": [1, "1", 2.5, "文档", *IDS[4:]],
        "object": [uuid.UUID(int=7), ("a", 1), b"raw", *IDS[3:]],
    }
    for name, ids in id_lists.items():
        new_ids = [7, 8] if name == "integer" else ["new-0", "new-1"]
        id_updates = [
            make_call("partial_fit", NEW_TEXTS, ids=new_ids),
            make_call("remove", [ids[5], new_ids[1]]),
        ]
        ranker = BM25Ranker().fit(TEXTS, ids=ids).remove([ids[7]])
        yield f"bm25-{name}_ids", make_case(ranker, id_updates)

    table = {"title": [text[:20] for text in TEXTS[::-1]], "body": TEXTS, "note": TEXTS}
    new_rows = {"title": NEW_TEXTS[::-1], "body": NEW_TEXTS, "note": NEW_TEXTS}
    weighted = {
        "fields": {"title": 3, "body": 1, "note": 0},
        "b": {"title": 0.3, "body": 0.8, "note": 1},
    }
    listed = {"fields": ["title", "body"], "feedback_docs": 2, "variant": "bm25+"}
    for name, parameters in {"weighted": weighted, "listed": listed}.items():
        ranker = BM25Ranker(**parameters).fit(table)
        yield (
            f"bm25-fields_{name}",
            make_case(ranker, [make_call("partial_fit", new_rows), updates[1]]),
        )

    counts = np.random.default_rng(0).poisson(0.7, (17, 9))
    count_updates = [make_call("partial_fit", {"@sparse": counts[12:14].tolist()}), updates[1]]
    ranker = BM25Ranker().fit(sparse.csr_array(counts[:12]))
    yield "bm25-counts", make_case(ranker, count_updates, {"@sparse": counts[14:].tolist()})
    ranker = BM25Ranker(analyzer=Analyzer(stemmer="english")).fit(Corpus(TEXTS))
    yield "bm25-corpus", make_case(ranker, updates)


def generate_wmd_cases():
    vectors = make_vectors()
    options = {
        "default": {},
        "cosine": {"metric": "cosine", "weighting": "tfidf", "n_neighbors": 2, "n_jobs": 2},
        "rotator": {"metric": "rotator", "oov": "ignore", "verbose": 1},
        "unnormalized": {"normalize": False, "weighting": WORD_WEIGHTS},
        "sif": {"weighting": "sif", "a": 0.02},
        "sif_frequencies": {"weighting": "sif", "frequencies": FREQUENCIES},
        "entropy": {"entropy": 0.3},
        "order": {"order_weight": 0.7},
        "negation": {"negation_weight": 1.0},
        "negators": {"negation_weight": 0.5, "negation_scope": 5, "negators": ["not", "没有"]},
        "analyzer": {"analyzer": Analyzer(stop_words="english", chinese="chars")},
    }
    for name, parameters in options.items():
        ids = IDS if name in ("cosine", "order") else None
        yield f"wmd-{name}", make_case(WMDSimilarity(vectors, **parameters).fit(TEXTS, ids=ids))
    yield "wmd-empty_document", make_case(WMDSimilarity(vectors).fit([*TEXTS, ""]))
    yield "wmd-no_vectors", make_case(WMDSimilarity(n_neighbors=1).fit(TEXTS[:2]))


def generate_composite_cases():
    vectors = make_vectors()
    lsa = make_pipeline(TfidfVectorizer(), TruncatedSVD(4, random_state=0), Normalizer("l1"))
    frozen = FrozenEstimator(MeanEmbedder(vectors).fit(TEXTS))
    scaled = make_pipeline(frozen, StandardScaler(with_std=False), PCA(3, whiten=True))
    union = FeatureUnion(
        [("dense", scaled), ("sparse", BowVectorizer())], transformer_weights={"dense": 0.5}
    )
    transformers = {
        "sparse": TfidfVectorizer(),
        "sparse_counts": BowVectorizer(analyzer="char_wb", ngram_range=(2, 2), min_df=2),
        "dense": SIFEmbedder(vectors),
        "frozen": frozen,
        "lsa": lsa,
        "union": union,
    }
    for name, transformer in transformers.items():
        yield f"cosine-{name}", make_case(CosineRanker(transformer).fit(TEXTS))
    ranker = CosineRanker(MeanEmbedder(vectors), n_neighbors=2, n_jobs=2, verbose=1)
    yield "cosine-string_ids", make_case(ranker.fit([*TEXTS, ""], ids=[*IDS, "empty"]))
    yield "pipeline-lsa", make_case(clone(lsa).fit(TEXTS))
    yield "pipeline-union", make_case(clone(union).fit(TEXTS))
    table_output = make_pipeline(MeanEmbedder(vectors), StandardScaler())
    yield "pipeline-pandas", make_case(table_output.set_output(transform="pandas").fit(TEXTS))

    bm25, dense = ("bm25", BM25Ranker()), ("dense", CosineRanker(MeanEmbedder(vectors)))
    wmd = ("wmd", WMDSimilarity(vectors))
    fusions = {
        "rrf": FusionRanker([bm25, dense]),
        "rrf_options": FusionRanker([bm25, wmd, dense], weights=[2, 0, 1.1], rrf_k=5, depth=4),
        "score": FusionRanker([bm25, dense], method="score", weights=(3, 1), n_neighbors=2),
        "rerank": FusionRanker([bm25, wmd], method="rerank", depth=3),
        "nested": FusionRanker([("inner", FusionRanker([bm25, wmd], method="score")), dense]),
    }
    for name, fusion in fusions.items():
        yield f"fusion-{name}", make_case(fusion.fit(TEXTS, ids=IDS if name == "score" else None))

    retrievals = {
        "texts": Retrieval(BM25Ranker(), TEXTS, k=3, ids=IDS, unknown_ids="missed"),
        "corpus": Retrieval(fusions["score"], Corpus(TEXTS, ids=IDS)),
        "pipeline": Retrieval(make_pipeline(BowVectorizer(), BM25Ranker()), TEXTS),
        "fields": Retrieval(BM25Ranker(fields=["a", "b"]), {"a": TEXTS, "b": TEXTS[::-1]}),
    }
    for name, retrieval in retrievals.items():
        yield f"retrieval-{name}", make_case(retrieval.fit(QUERIES))
    pair_estimators = {
        "dense": PairSimilarity(SIFEmbedder(vectors)),
        "sparse": PairSimilarity(TfidfVectorizer()),
        "ranker": PairSimilarity(WMDSimilarity(vectors, negation_weight=1)),
        "learned_dense": LearnedSimilarity(MeanEmbedder(vectors), alpha=0.1, max_iter=5),
        "learned_list": LearnedSimilarity([MeanEmbedder(vectors), TfidfVectorizer()]),
    }
    for name, estimator in pair_estimators.items():
        yield f"pairs-{name}", make_case(estimator.fit(PAIRS, PAIR_SCORES))


def generate_neural_cases():
    vectors = make_vectors()
    documents = [TEXTS[start : start + 3] for start in range(10)]
    documents = ["\n".join(sentences) for sentences in documents]
    common = {"hidden_size": 4, "embedding_size": 4, "max_epochs": 2, "random_state": 0}
    common |= {"max_words": 40, "learning_rate": 0.02}
    stopping = {"early_stopping": True, "validation_fraction": 0.3, "n_iter_no_change": 1}
    encoding = {"pooling": "last", "max_length": 6, "oov": "ignore", "normalize": False}
    training = {"batch_size": 8, "dropout": 0.0, "analyzer": Analyzer(stemmer="english")}
    quick, skip = sktext.QuickThoughtEmbedder, sktext.SkipThoughtEmbedder
    encoders = {
        "quick": quick(**common),
        "quick_both": quick(vectors, context_size=2, **common, **stopping),
        "quick_fixed": quick(vectors, channels="fixed", direction="uni", **common, **encoding),
        "quick_learned": quick(vectors, channels="learned", direction="combine", **common),
        "quick_pandas": quick(**common, **training).set_output(transform="pandas"),
        "skip": skip(**common),
        "skip_expanded": skip(vectors, n_sampled=None, direction="combine", **common, **stopping),
        "skip_options": skip(n_sampled=8, direction="uni", **common, **encoding, **training),
        "skip_untrained": skip(**common | {"max_epochs": 0, "device": "auto", "verbose": 1}),
    }
    updates = [make_call("partial_fit", ["\n".join(NEW_TEXTS + TEXTS[:2]), documents[5]])]
    for name, encoder in encoders.items():
        yield f"neural-{name}", make_case(encoder.fit(documents), updates)
    for name in ["quick_both", "skip_options"]:
        yield f"neural-unfitted_{name}", (clone(encoders[name]), [make_call("get_params", False)])


def generate_unfitted_cases():
    vectors = make_vectors()
    analyzer = Analyzer(stop_words=["the"], stemmer="english")
    bm25 = BM25Ranker(k1=1.1, variant="bm25l", analyzer=analyzer)
    estimators = [
        BowVectorizer(ngram_range=(1, 2), dtype=np.float32),
        TfidfVectorizer(formula="textbook", analyzer=analyzer),
        BM25Vectorizer(b=0.3),
        MeanEmbedder(vectors, weighting="tfidf").set_output(transform="pandas"),
        SIFEmbedder(vectors, frequencies=FREQUENCIES),
        USIFEmbedder(vectors, length=4),
        PowerMeanEmbedder([vectors, vectors], powers=(1, -math.inf)),
        bm25,
        WMDSimilarity(vectors, metric="cosine"),
        CosineRanker(TfidfVectorizer()),
        FusionRanker([("bm25", bm25), ("wmd", WMDSimilarity(vectors))], method="score"),
        Retrieval(bm25, ASCII_TEXTS, k=2),
        PairSimilarity(TfidfVectorizer()),
        LearnedSimilarity(MeanEmbedder(vectors), max_iter=2),
    ]
    pairs = [[text, ASCII_TEXTS[index - 1]] for index, text in enumerate(ASCII_TEXTS)]
    for estimator in estimators:
        if isinstance(estimator, PairSimilarity | LearnedSimilarity):
            calls = [make_call("fit", pairs, PAIR_SCORES[:5]), make_call("predict", pairs)]
        else:
            method = next(
                m for m in ["similarity", "predict", "transform"] if hasattr(estimator, m)
            )
            calls = [make_call("fit", ASCII_TEXTS), make_call(method, ["the cat food", "dog"])]
        name = f"unfitted-{type(estimator).__name__}"
        yield name, (estimator, [make_call("get_params", deep=False), *calls])


def save_cases():
    """Save every case in the working directory, and return the calls by case name."""
    inputs = {
        "stop.txt": "the\n的\ndon't\n",
        "user.txt": "云原生 5 n\nC++\nNew York 10\n",
        "counts.txt": "the 90\ncat 7\n北京 3\n",
    }
    for name, content in inputs.items():
        Path(name).write_text(content, "utf-8")
    calls_by_case = {}
    for generate_cases in [
        generate_text_cases,
        generate_vector_cases,
        generate_vectorizer_cases,
        generate_embedder_cases,
        generate_bm25_cases,
        generate_wmd_cases,
        generate_composite_cases,
        generate_neural_cases,
        generate_unfitted_cases,
    ]:
        for name, (instance, calls) in generate_cases():
            sktext.save(instance, f"{name}.sktext")
            calls_by_case[name] = calls
    for name in inputs:  # a loaded object must not need these files
        Path(name).unlink()
    return calls_by_case


def write_objects(output_path):
    files = {}
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        for name, calls in save_cases().items():
            instance = sktext.load(f"{name}.sktext")
            calls = [call | {"expected": run_call(instance, call)} for call in calls]
            recording = {"class": type(instance).__name__, "calls": calls}
            files[f"{name}.json"] = json.dumps(recording, ensure_ascii=False).encode()
            files[f"{name}.sktext"] = Path(f"{name}.sktext").read_bytes()
    libraries = ["numpy", "PyStemmer", "scikit-learn", "scipy", "tokenizers", "torch"]
    files["versions.txt"] = "".join(f"{name} {version(name)}\n" for name in libraries).encode()
    with tarfile.open(output_path, "x:xz", preset=9) as archive:
        for name in sorted(files, key=lambda name: (Path(name).suffix, name)):
            member = tarfile.TarInfo(name)
            member.size = len(files[name])
            archive.addfile(member, io.BytesIO(files[name]))


def write_pystemmer_2(output_path):
    """Save a dict of objects whose English stems differ from those of PyStemmer 3."""
    if version("PyStemmer") != "2.2.0.3":
        raise SystemExit(f"Expected PyStemmer 2.2.0.3, found {version('PyStemmer')}.")
    texts = [
        "The university opened a library.",
        "An organization of universities was organized.",
        "She added sugar, and is adding milk.",
        "The universe is large, and the organ is loud.",
        "Running dogs chase cats.",
    ]
    analyzer = Analyzer(stemmer="english")
    objects = {
        "texts": texts,
        "bm25": BM25Ranker(analyzer=analyzer).fit(texts),
        "tfidf": TfidfVectorizer(analyzer=analyzer).fit(texts),
        "corpus": Corpus(texts, analyzer=analyzer),
    }
    sktext.save(objects, output_path)


def hash_package_source():
    paths = sorted(Path(sktext.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def main():
    targets = {
        "objects": (write_objects, "v1-objects.tar.xz"),
        "pystemmer-2": (write_pystemmer_2, "v1-pystemmer-2.sktext"),
    }
    parser = argparse.ArgumentParser(description="Write a fixture of format version 1.")
    parser.add_argument("target", choices=targets)
    write_fixture, file_name = targets[parser.parse_args().target]
    if hash_package_source() != RELEASE_SOURCE_SHA256:
        parser.error(f"{Path(sktext.__file__).parent} is not the sktext of commit af27852.")
    if (FIXTURE_DIRECTORY / file_name).exists():
        parser.error(f"{file_name} exists, and must not be regenerated.")
    write_fixture(FIXTURE_DIRECTORY / file_name)


if __name__ == "__main__":
    main()
