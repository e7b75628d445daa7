"""Print the distillation tables of docs/quality.md. This requires the extra ``distill``.

``python -m benchmarks.distillation_quality [similarity] [triples] [search]`` selects tables. The
default is all, which takes about half an hour on one core. `triples.tsv` is model-labelled.
"""

import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.preprocessing import FunctionTransformer

from sktext import (
    Analyzer,
    BM25Ranker,
    CosineRanker,
    DistilledEmbedder,
    FusionRanker,
    SIFEmbedder,
    TextEncoder,
    WMDSimilarity,
)
from sktext.embedders.passages import sample_passages
from sktext.evaluation import PairSimilarity, Retrieval, load_beir

from .datasets import HUB_MODELS, get_data_directory, load_pairs, read_lines, read_tsv
from .report import print_table
from .retrieval_quality import BM25S_NDCG

N_OTHER_PASSAGES = 5000
N_COLLECTION_PASSAGES = 20_000
FUSION_GRID = {"ranker__weights": [(2, 1), (1, 1), (1, 2)]}


@cache
def load_teacher(language: str) -> Any:
    return TextEncoder(HUB_MODELS[language])


def exclude_test_texts(texts: Any, dataset: str) -> list[str]:
    """Return the distinct `texts` that are not in the test pairs of `dataset`."""
    test_texts = set(load_pairs(dataset, "test")[0].ravel())
    return [text for text in dict.fromkeys(texts) if text not in test_texts]


def load_training_texts(language: str) -> list[str]:
    return exclude_test_texts(
        load_pairs(f"stsb-{language}", "train")[0].ravel(), f"stsb-{language}"
    )


def load_other_texts(language: str) -> list[str]:
    if language == "en":
        files = ("en-questions.txt", "en-prose.txt", "en-news.txt")
        texts = [line[:200] for name in files for line in read_lines(name, 5000)]
    else:
        titles = read_tsv(get_data_directory() / "thucnews-titles" / "dev.tsv")[1]
        texts = [*titles, *load_pairs("lcqmc", "dev")[0][:, 0]]
    return exclude_test_texts(texts, f"stsb-{language}")


@cache
def fit_distilled(language: str) -> DistilledEmbedder:
    return DistilledEmbedder(load_teacher(language)).fit(load_training_texts(language))


def make_methods(language: str) -> Iterator[tuple[str, Any]]:
    """Yield estimators for `PairSimilarity`. The distilled ones are fitted already."""
    teacher, texts = load_teacher(language), load_training_texts(language)
    encoder = FunctionTransformer(lambda rows: teacher.encode(list(rows)))
    unigrams = DistilledEmbedder(teacher, max_bigrams=0).fit(texts)
    yield "Teacher", encoder
    yield "Distilled", FrozenEstimator(fit_distilled(language))
    yield "Distilled, `max_bigrams=0`", FrozenEstimator(unigrams)
    yield "SIF, learned vectors", SIFEmbedder()


def make_variants(language: str) -> Iterator[tuple[str, Any]]:
    teacher, texts = load_teacher(language), load_training_texts(language)
    vectors = fit_distilled(language).vectors_
    yield from make_methods(language)
    yield "SIF, distilled vectors", SIFEmbedder(vectors)
    yield "WMD, distilled vectors", WMDSimilarity(vectors)
    yield 'WMD, `weighting="sif"`, distilled vectors', WMDSimilarity(vectors, weighting="sif")
    for name, embedder, arguments in (
        ("`n_components=128`", DistilledEmbedder(teacher, n_components=128), [texts]),
        ("500 texts", DistilledEmbedder(teacher, max_samples=500), [texts]),
        ("from `y` alone", DistilledEmbedder(), [texts, teacher.encode(texts)]),
        (
            "on other sources",
            DistilledEmbedder(teacher, max_samples=N_OTHER_PASSAGES),
            [load_other_texts(language)],
        ),
    ):
        yield f"Distilled, {name}", FrozenEstimator(embedder.fit(*arguments))


def fit_pair_model(estimator: Any, language: str) -> PairSimilarity:
    return PairSimilarity(estimator).fit(load_pairs(f"stsb-{language}", "train")[0])


def compute_similarity_rows() -> Iterator[list[str]]:
    yield ["Method", *(f"stsb-{language}" for language in HUB_MODELS)]
    for row in zip(*map(make_variants, HUB_MODELS), strict=True):
        scores = (
            fit_pair_model(estimator, language).score(*load_pairs(f"stsb-{language}", "test"))
            for (_, estimator), language in zip(row, HUB_MODELS, strict=True)
        )
        yield [row[0][0], *(f"{100 * score:.1f}" for score in scores)]


def compute_triple_rows() -> Iterator[list[str]]:
    yield ["Method", "Language", "Above the negated", "Above the reordered"]
    languages, *columns = np.array(read_tsv(Path(__file__).with_name("triples.tsv")), dtype=object)
    for language in HUB_MODELS:
        anchors, *others = (column[languages == language] for column in columns)
        for name, estimator in make_methods(language):
            model = fit_pair_model(estimator, language)
            paraphrase, *contrasts = (model.predict(np.c_[anchors, texts]) for texts in others)
            counts = (f"{(paraphrase > scores).sum()} of {len(anchors)}" for scores in contrasts)
            yield [name, language, *counts]


def make_fusion_search(data: Any, bm25: Any, dense: Any) -> GridSearchCV:
    """Return a search over the fusion settings of two fitted rankers."""
    rankers = [("bm25", FrozenEstimator(bm25)), ("dense", FrozenEstimator(dense))]
    retrieval = Retrieval(FusionRanker(rankers, method="score"), data.texts, ids=data.ids)
    return GridSearchCV(retrieval, FUSION_GRID, cv=KFold(2, shuffle=True, random_state=0))


def compute_search_rows() -> Iterator[list[str]]:
    yield ["Set", "bm25s", "BM25", "With distilled queries", "With the teacher's queries"]
    teacher, analyzer = load_teacher("en"), Analyzer(stop_words="english", stemmer="english")
    for name in ("scifact", "nfcorpus", "cranfield"):
        data = load_beir(get_data_directory() / name)
        passages, _, _ = sample_passages(data.texts, N_COLLECTION_PASSAGES, split=True, verbose=0)
        student = DistilledEmbedder(teacher, prompt="query").fit(
            passages + load_training_texts("en")
        )
        bm25 = BM25Ranker(analyzer=analyzer).fit(data.texts, ids=data.ids)
        methods = [Retrieval(FrozenEstimator(bm25), data.texts, ids=data.ids)]
        for dense in (CosineRanker(teacher, query_transformer=student), CosineRanker(teacher)):
            methods.append(make_fusion_search(data, bm25, dense.fit(data.texts, ids=data.ids)))
        folds = KFold(5, shuffle=True, random_state=0)
        scores = [
            cross_val_score(m, data.queries, data.relevance, cv=folds).mean() for m in methods
        ]
        yield [name, *(f"{100 * score:.1f}" for score in (BM25S_NDCG[name], *scores))]


if __name__ == "__main__":
    tables = {
        "similarity": compute_similarity_rows,
        "triples": compute_triple_rows,
        "search": compute_search_rows,
    }
    for table_name in sys.argv[1:] or tables:
        print_table(tables[table_name]())
