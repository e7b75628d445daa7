"""Print the `PairClassifier` table of docs/quality.md. This takes about two minutes.

The cross-validation holds out whole topics of the dev pairs, which are k-means clusters.
"""

from collections.abc import Iterator

import numpy as np
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

from sktext import DifferenceSimilarity, PairClassifier, SIFEmbedder, TfidfVectorizer

from .datasets import load_pairs
from .report import print_table

N_TOPICS = 40
ESTIMATORS = {
    "`DifferenceSimilarity` (default)": None,
    "TF-IDF": TfidfVectorizer(),
    "SIF, learned vectors": SIFEmbedder(),
    "Both cosines": [TfidfVectorizer(), SIFEmbedder()],
    "All three": [DifferenceSimilarity(), TfidfVectorizer(), SIFEmbedder()],
}


def assign_topics(pairs: np.ndarray) -> np.ndarray:
    pipeline = make_pipeline(
        TfidfVectorizer(min_df=2),
        TruncatedSVD(200, random_state=0),
        Normalizer(),
        KMeans(N_TOPICS, n_init=1, random_state=0),
    )
    return pipeline.fit_predict(list(map(" ".join, pairs)))


def compute_rows() -> Iterator[list[str]]:
    yield ["Estimator", "Dev accuracy", "Test accuracy", "Test ROC AUC", "Predicted matches"]
    (pairs, labels), (test_pairs, test_labels) = (load_pairs("lcqmc", s) for s in ("dev", "test"))
    topics = assign_topics(pairs)
    for name, estimator in ESTIMATORS.items():
        classifier = PairClassifier(estimator)
        accuracies = cross_val_score(classifier, pairs, labels, groups=topics, cv=GroupKFold(5))
        margins = clone(classifier).fit(pairs, labels).decision_function(test_pairs)
        scores = (
            accuracies.mean(),
            np.mean((margins > 0) == test_labels),
            roc_auc_score(test_labels, margins),
            np.mean(margins > 0),
        )
        yield [name, *(f"{100 * score:.1f}" for score in scores)]


if __name__ == "__main__":
    print_table(compute_rows())
