"""The only classes that a file can name. A name never changes; its import path may."""

import pkgutil
from functools import cache, lru_cache
from typing import Any, NamedTuple

FORMAT_VERSION = 2

# Each implements the protocol in `utils.records`.
SKTEXT_CLASSES = {
    "Analyzer": "sktext:Analyzer",
    "BM25Ranker": "sktext:BM25Ranker",
    "BM25Vectorizer": "sktext:BM25Vectorizer",
    "BowVectorizer": "sktext:BowVectorizer",
    "Corpus": "sktext:Corpus",
    "CosineRanker": "sktext:CosineRanker",
    "Deduplicator": "sktext:Deduplicator",
    "DifferenceSimilarity": "sktext:DifferenceSimilarity",
    "DistilledEmbedder": "sktext:DistilledEmbedder",
    "FusionRanker": "sktext:FusionRanker",
    "LearnedSimilarity": "sktext.evaluation:LearnedSimilarity",
    "MeanEmbedder": "sktext:MeanEmbedder",
    "PairClassifier": "sktext:PairClassifier",
    "PairSimilarity": "sktext.evaluation:PairSimilarity",
    "PowerMeanEmbedder": "sktext:PowerMeanEmbedder",
    "QuickThoughtEmbedder": "sktext:QuickThoughtEmbedder",
    "Reranker": "sktext:Reranker",
    "Retrieval": "sktext.evaluation:Retrieval",
    "RidgeSimilarity": "sktext:RidgeSimilarity",
    "SIFEmbedder": "sktext:SIFEmbedder",
    "SkipThoughtEmbedder": "sktext:SkipThoughtEmbedder",
    "TextEncoder": "sktext:TextEncoder",
    "TfidfVectorizer": "sktext:TfidfVectorizer",
    "USIFEmbedder": "sktext:USIFEmbedder",
    "WMDSimilarity": "sktext:WMDSimilarity",
    "WordVectors": "sktext:WordVectors",
    # Array containers
    "AnalyzerConfig": "sktext.text.config:AnalyzerConfig",
    "DocumentTable": "sktext.index.documents:DocumentTable",
    "PairFunctionRanker": "sktext.rankers.reranker:PairFunctionRanker",
    "Postings": "sktext.index.postings:Postings",
    "TermStatistics": "sktext.text.statistics:TermStatistics",
    "TokenSequences": "sktext.text.tokens:TokenSequences",
    "Vocabulary": "sktext.text.vocabulary:Vocabulary",
    "WordWeights": "sktext.vectors.weights:WordWeights",
}


class SklearnSchema(NamedTuple):
    """The documented parameters and fitted attributes of a scikit-learn class."""

    import_path: str
    parameters: str
    attributes: str = ""


_INPUT_ATTRIBUTES = "n_features_in_ feature_names_in_"
_SVD_ATTRIBUTES = (
    f"{_INPUT_ATTRIBUTES} components_ explained_variance_ explained_variance_ratio_ "
    "singular_values_"
)
SKLEARN_CLASSES = {
    "Pipeline": SklearnSchema("sklearn.pipeline:Pipeline", "steps transform_input memory verbose"),
    "FeatureUnion": SklearnSchema(
        "sklearn.pipeline:FeatureUnion",
        "transformer_list n_jobs transformer_weights verbose verbose_feature_names_out",
    ),
    "FrozenEstimator": SklearnSchema("sklearn.frozen:FrozenEstimator", "estimator"),
    "Normalizer": SklearnSchema("sklearn.preprocessing:Normalizer", "norm copy", _INPUT_ATTRIBUTES),
    "StandardScaler": SklearnSchema(
        "sklearn.preprocessing:StandardScaler",
        "copy with_mean with_std",
        f"{_INPUT_ATTRIBUTES} mean_ var_ scale_ n_samples_seen_",
    ),
    "TruncatedSVD": SklearnSchema(
        "sklearn.decomposition:TruncatedSVD",
        "n_components algorithm n_iter n_oversamples power_iteration_normalizer random_state tol",
        _SVD_ATTRIBUTES,
    ),
    "PCA": SklearnSchema(
        "sklearn.decomposition:PCA",
        "n_components copy whiten svd_solver tol iterated_power n_oversamples "
        "power_iteration_normalizer random_state",
        f"{_SVD_ATTRIBUTES} mean_ n_components_ n_samples_ noise_variance_",
    ),
}
# The attribute in which ``set_output`` keeps its setting. It has no public getter.
OUTPUT_CONFIG = "_sklearn_output_config"

IMPORT_PATHS = SKTEXT_CLASSES | {name: s.import_path for name, s in SKLEARN_CLASSES.items()}


@cache
def resolve_class(name: str) -> Any:
    return pkgutil.resolve_name(IMPORT_PATHS[name])


@lru_cache(len(IMPORT_PATHS))
def find_class_name(cls: type) -> str | None:
    """Return the stored name of exactly this class, or None for a subclass or any other class."""
    name = cls.__name__
    return name if name in IMPORT_PATHS and resolve_class(name) is cls else None
