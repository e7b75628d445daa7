"""Small objects that together cover every stored class and field, and their outputs."""

import contextlib
import tempfile
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import Normalizer, StandardScaler

import sktext
from sktext import (
    Analyzer,
    BM25Ranker,
    BM25Vectorizer,
    BowVectorizer,
    Corpus,
    CosineRanker,
    Deduplicator,
    FusionRanker,
    MeanEmbedder,
    PairClassifier,
    PowerMeanEmbedder,
    SIFEmbedder,
    TfidfVectorizer,
    USIFEmbedder,
    WMDSimilarity,
    WordVectors,
)
from sktext.evaluation import LearnedSimilarity, PairSimilarity, Retrieval
from tests.contract import TEXTS, dense
from tests.oracles import gensim_data

HAS_TORCH = find_spec("torch") is not None
# Stored fixtures contain the outputs for these, so they must not change.
QUERIES = ["The cats sat", "北京的狗", "dog tree 首都 zebra", "C++ 云原生 CAFÉ vitamins", ""]
IDS = [f"doc-{i}" for i in range(len(TEXTS))]


def make_samples():
    """Return the samples. The files that their parameters name no longer exist."""
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        Path("stop.txt").write_text("the\n的\n", "utf-8")
        Path("user.txt").write_text("云原生 5\nC++\n", "utf-8")
        Path("counts.txt").write_text("the 90\ncat 7\n北京 3\n", "utf-8")
        analyzer = Analyzer(stop_words=Path("stop.txt"), user_words="user.txt", stemmer="english")
        words = [*Corpus(TEXTS).words.vocabulary, "Zebra"]
        vectors = WordVectors(words, np.random.default_rng(0).normal(size=(len(words), 6)))
        corpus = Corpus(TEXTS, ids=IDS, analyzer=analyzer)
        return {
            "analyzer": analyzer,
            "analyzer with synonyms": Analyzer(synonyms={"dog": "cat"}, chinese="chars+bigrams"),
            "corpus": corpus,
            "plain corpus": Corpus(TEXTS),
            "vectors": vectors,
            "encoder": sktext.TextEncoder("organization/model", revision="abc"),
            "learned vectors": MeanEmbedder().fit(["A cat sat.", "猫 sat"]).vectors_,
            "fasttext vectors": _make_fasttext_vectors(),
            "wordpiece vectors": _make_hub_vectors("WordPiece"),
            "unigram vectors": _make_hub_vectors("Unigram"),
            **_make_vectorizers(analyzer),
            **_make_embedders(vectors),
            **_make_rankers(corpus, vectors),
            **_make_composites(corpus, vectors),
            **(_make_networks(vectors) if HAS_TORCH else {}),
        }


def _make_vectorizers(analyzer):
    with_idf = TfidfVectorizer(vocabulary=["cat", "dog"], dtype=np.float32)
    with_idf.idf_ = [1, 3]
    return {
        "bow": BowVectorizer(analyzer="char_wb", ngram_range=(2, 3), min_df=2).fit(TEXTS),
        "tfidf": TfidfVectorizer(analyzer=analyzer, ngram_range=(1, 2)).fit(TEXTS),
        "tfidf with given idf": with_idf,
        "bm25 in batches": BM25Vectorizer(norm="l2").partial_fit(TEXTS).partial_fit(["zebra"]),
    }


def _make_embedders(vectors):
    embedders = {
        "mean": MeanEmbedder(vectors, weighting={"cat": 3.0}),
        "sif": SIFEmbedder(vectors, frequencies=Path("counts.txt"), whiten=2),
        "sif without a file": SIFEmbedder(vectors, n_components=1),
        "usif": USIFEmbedder(vectors, n_components=2),
        "power mean": PowerMeanEmbedder([vectors, vectors], standardize=True),
    }
    pairs = [f"{first} {second}" for first in TEXTS for second in TEXTS]
    targets = np.random.default_rng(0).normal(size=(len(pairs), 4))
    distilled = sktext.DistilledEmbedder(vectors=vectors, n_components=3).fit(pairs, targets)
    with warnings.catch_warnings(action="ignore"):  # the tokenizer knows few of these words
        subwords = sktext.DistilledEmbedder(vectors=_make_hub_vectors("WordPiece"))
        fitted = {"distilled": distilled, "distilled subwords": subwords.fit(pairs, targets)}
    return {name: e.fit(TEXTS) for name, e in embedders.items()} | fitted


def _make_rankers(corpus, vectors):
    table = {"title": [text[:7] for text in TEXTS], "body": TEXTS}
    changed = BM25Ranker(feedback_docs=2, k3=2).fit(TEXTS * 9).partial_fit(["zebra"]).remove([0])
    both = [("words", BM25Ranker()), ("mean", CosineRanker(MeanEmbedder(vectors)))]
    ordered = WMDSimilarity(vectors, order_weight=1, negation_weight=1, negators=["up"])
    metadata = {"year": np.arange(len(TEXTS)), "tag": [text[:1] for text in TEXTS]}
    phrases = BM25Ranker(positions=True, query_syntax="simple")
    updated = {"phrase bm25": phrases, "dense cosine": CosineRanker(MeanEmbedder(vectors))}
    for ranker in updated.values():
        ranker.fit(TEXTS, ids=IDS, metadata=metadata).remove(IDS[1:2])
        ranker.upsert(["the zebra sat"], ids=IDS[2:3], metadata={"year": [2020], "tag": ["z"]})
    return updated | {
        "bm25": BM25Ranker().fit(corpus),
        "bm25f": BM25Ranker(fields={"title": 2, "body": 1}).fit(table, ids=[1, "1", *IDS[2:]]),
        "changed bm25": changed,
        "wmd": WMDSimilarity(vectors, weighting="sif").fit(TEXTS, ids=[id_ * 20 for id_ in IDS]),
        "ordered wmd": ordered.fit(TEXTS),
        "sparse cosine": CosineRanker(TfidfVectorizer()).fit(corpus),
        "reranker": sktext.Reranker(BM25Ranker(), CosineRanker(TfidfVectorizer())).fit(
            TEXTS, metadata={"text": TEXTS}
        ),
        "fusion": FusionRanker(both).fit(TEXTS),
    }


def _make_composites(corpus, vectors):
    lsa = make_pipeline(TfidfVectorizer(), TruncatedSVD(3, random_state=0), Normalizer())
    frozen = FrozenEstimator(MeanEmbedder(vectors).fit(TEXTS))
    union = make_union(make_pipeline(frozen, StandardScaler(), PCA(2)), BowVectorizer())
    return {
        "lsa": CosineRanker(lsa).fit(TEXTS),
        "union": union.fit(TEXTS),
        "retrieval": Retrieval(BM25Ranker(), corpus, k=3).fit(QUERIES),
        "retrieval on counts": Retrieval(make_pipeline(BowVectorizer(), BM25Ranker()), TEXTS).fit(
            QUERIES
        ),
        "learned pairs": LearnedSimilarity([MeanEmbedder(vectors), TfidfVectorizer()]).fit(
            np.reshape(TEXTS, (-1, 2)), [4, 0, 1, 2]
        ),
        "pair classifier": PairClassifier().fit(np.reshape(TEXTS, (-1, 2)), [1, 0, 0, 1]),
        "ridge pairs": sktext.RidgeSimilarity(BowVectorizer()).fit(
            np.reshape(TEXTS, (-1, 2)), [4, 0, 1, 2]
        ),
        "deduplicator": Deduplicator(threshold=0.2).fit([*TEXTS, *QUERIES, TEXTS[0]]),
        "pairs": PairSimilarity(SIFEmbedder(vectors)).fit(np.reshape(TEXTS, (-1, 2))),
    }


def _make_networks(vectors):
    options = {"hidden_size": 4, "embedding_size": 4, "max_epochs": 1, "random_state": 0}
    return {
        "quick thought": sktext.QuickThoughtEmbedder(vectors, **options).fit(TEXTS),
        "skip thought": sktext.SkipThoughtEmbedder(**options).fit(TEXTS),
    }


def _make_fasttext_vectors():
    return WordVectors.from_gensim(gensim_data.load_model("fasttext_small"))


def _make_hub_vectors(kind):
    from tests.vectors.test_hub import write_model

    with tempfile.TemporaryDirectory() as directory:
        return WordVectors.from_pretrained(write_model(Path(directory) / kind, kind))


def compute_outputs(obj):
    """Return arrays of numbers or strings, keyed by the call that returned them."""
    if isinstance(obj, Analyzer):
        return {"tokens": np.array([" ".join(obj(query)) for query in QUERIES])}
    if isinstance(obj, Corpus):
        return {
            "terms": np.array([" ".join(terms) for terms in obj[::-1]]),
            "ids": _format_values(obj.ids),
        }
    if isinstance(obj, sktext.TextEncoder):
        return {"repr": np.array([repr(obj)])}
    if isinstance(obj, WordVectors):
        return {"get": obj.get(["cat", "abcab", "cats", "zebra", "北京", "sitting"])}
    if isinstance(obj, PairSimilarity | PairClassifier):
        return {"predict": obj.predict(list(zip(QUERIES, QUERIES[1:] + QUERIES[:1], strict=True)))}
    if isinstance(obj, Deduplicator):
        return {"pairs": obj.pairs_, "labels": obj.labels_, "predict": obj.predict(QUERIES)}
    if isinstance(obj, Retrieval):
        return _get_hit_arrays(obj.predict(QUERIES))
    if getattr(obj, "query_syntax", None) == "simple":
        queries = ['"zebra sat"', '"the cat" -dog', "ca* zebre~", *QUERIES]
        return _get_hit_arrays(obj.search(queries, 3, where={"year": slice(0, 2021)}))
    if hasattr(obj, "search"):
        return _get_hit_arrays(obj.search(QUERIES, 3)) | {
            "similarity": obj.similarity(QUERIES),
            "explain": obj.explain(QUERIES[0], 0).contribution,
        }
    if type(obj).__name__.endswith("ThoughtEmbedder") and not HAS_TORCH:
        return {}
    return {
        "transform": dense(obj.transform(QUERIES)),
        "names": _format_values(obj.get_feature_names_out()),
    }


def compute_all_outputs(samples):
    return {
        f"{name}: {call}": array
        for name, obj in samples.items()
        for call, array in compute_outputs(obj).items()
    }


def _get_hit_arrays(hits):
    return {"ids": _format_values(hits.ids), "scores": hits.scores}


def _format_values(values):
    return np.array([] if values is None else list(map(repr, values.tolist())), str)
