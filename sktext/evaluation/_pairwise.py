"""The names that `sktext.evaluation` re-exports. lazy_loader resolves only submodules."""

from ..pairwise.correlation import pearson, spearman
from ..pairwise.learned import LearnedSimilarity
from ..pairwise.similarity import PairSimilarity

__all__ = ["LearnedSimilarity", "PairSimilarity", "pearson", "spearman"]
