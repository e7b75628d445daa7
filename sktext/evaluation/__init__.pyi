from .pairs import PairSimilarity as PairSimilarity
from .pairs import pearson as pearson
from .pairs import spearman as spearman
