"""Print the next-sentence and classification accuracies that docs/quality.md reports.

python -m benchmarks.neural_quality [english] [chinese]
"""

import gzip
import re
import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, ShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sktext import Corpus, MeanEmbedder, QuickThoughtEmbedder, SkipThoughtEmbedder, WordVectors
from sktext.neural.scoring import compute_next_sentence_accuracy
from sktext.neural.sentences import split_sentences

from .datasets import get_data_directory, get_inputs_directory, load_classification

type Chapter = list[str]

VECTOR_FILES = {"english": "en-300.bin", "chinese": "zh-300.bin"}
TASKS = {"english": ("mr", "subj", "trec"), "chinese": ("waimai",)}
# A heading, or the first verse of a chapter of the Bible.
_CHAPTER_START = re.compile(r"^(?=chapter \w+|\d+:1 )", re.IGNORECASE | re.MULTILINE)
_VERSE_NUMBER = re.compile(r"\b\d+:\d+\b")
_MAX_CHAPTER_SENTENCES = 300
_PENALTY_GRID = {"alpha": [1000, 100, 10]}


def load_chapters(language: str) -> list[Chapter]:
    """Return the sentences of each chapter. Chapters over the length limit are split evenly."""
    if language == "english":
        books = (get_inputs_directory() / "en-prose.txt").read_text("utf-8").split("\n\n")
        # Verse numbers would leak the sentence order.
        texts = [_VERSE_NUMBER.sub("", t) for book in books for t in _CHAPTER_START.split(book)]
    else:
        paths = sorted((get_data_directory() / "prose-zh").glob("*.txt.gz"))
        texts = [t for p in paths for t in gzip.decompress(p.read_bytes()).decode().split("\n\n")]
    chapters = []
    for text in texts:
        lines = [sentence for line in text.split("\n") for sentence in split_sentences(line)]
        sentences = np.array([s for s in lines if re.search(r"[^\W_]", s)], dtype=object)
        if len(sentences) >= 3:
            chunks = np.array_split(sentences, -(-len(sentences) // _MAX_CHAPTER_SENTENCES))
            chapters += [chunk.tolist() for chunk in chunks]
    return chapters


def split_chapters(language: str) -> tuple[list[Chapter], list[Chapter], list[Chapter]]:
    """Return the training (85%), validation (5%) and test (10%) chapters."""
    chapters = load_chapters(language)
    order = np.random.default_rng(0).permutation(len(chapters))
    splits = np.split(order, [len(order) * 85 // 100, len(order) * 90 // 100])
    train, validation, test = ([chapters[i] for i in split] for split in splits)
    return train, validation, test


def flatten_chapters(chapters: list[Chapter]) -> list[str]:
    return [sentence for chapter in chapters for sentence in chapter]


def score_next_sentence(embedder: Any, chapters: list[Chapter]) -> list[float]:
    """Return the accuracy among 100 candidates from all chapters, and 10 from the same chapter."""
    vectors = embedder.transform(flatten_chapters(chapters))
    offsets = np.cumsum([0, *map(len, chapters)])
    return [
        compute_next_sentence_accuracy(vectors, offsets, 100),
        compute_next_sentence_accuracy(vectors, offsets, 10, same_document=True),
    ]


def score_classification(embedder: Any, task: str) -> float:
    """Return the accuracy of a logistic regression whose `alpha` is tuned in each training fold."""
    texts, labels, folds = load_classification(task)
    features = embedder.transform(texts)
    inner_cv = ShuffleSplit(1, test_size=0.2, random_state=0)
    search = GridSearchCV(LogisticRegression(max_iter=300, tol=1e-3), _PENALTY_GRID, cv=inner_cv)
    return cross_val_score(
        make_pipeline(StandardScaler(), search), features, labels, cv=folds
    ).mean()


def fit_embedders(language: str, chapters: list[Chapter]) -> Iterator[tuple[str, Any, float]]:
    """Yield the name, the fitted embedder and its training time in CPU seconds."""
    vectors = WordVectors.from_file(get_inputs_directory() / VECTOR_FILES[language])
    for name, embedder in (
        ("Quick-Thought", QuickThoughtEmbedder(vectors, random_state=0)),
        ("Skip-Thought", SkipThoughtEmbedder(vectors, random_state=0)),
        ("Quick-Thought, no vectors", QuickThoughtEmbedder(random_state=0)),
    ):
        start = time.process_time()
        yield name, embedder.fit(chapters), time.process_time() - start
        yield f"{name}, untrained", clone(embedder).set_params(max_epochs=0).fit(chapters), 0
    sentences = flatten_chapters(chapters)
    yield "Mean vectors", MeanEmbedder(vectors).fit(sentences), 0
    yield "Mean vectors, TF-IDF", MeanEmbedder(vectors, weighting="tfidf").fit(sentences), 0


def main(languages: list[str]) -> None:
    torch.set_num_threads(1)
    for language in languages:
        train, _, test = split_chapters(language)
        for name, chapters in (("training", train), ("test", test)):
            corpus = Corpus(flatten_chapters(chapters))
            print(f"{language}, {name}: {len(chapters)} chapters, {corpus}")
        print("model | CPU seconds | next of 100 | next of 10 |", " | ".join(TASKS[language]))
        for name, embedder, seconds in fit_embedders(language, train):
            scores = score_next_sentence(embedder, test)
            scores += [score_classification(embedder, task) for task in TASKS[language]]
            print(
                name, f"{seconds:.0f}", *(f"{100 * s:.1f}" for s in scores), sep=" | ", flush=True
            )


if __name__ == "__main__":
    main(sys.argv[1:] or list(TASKS))
