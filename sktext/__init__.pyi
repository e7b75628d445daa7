from .embedders.mean import MeanEmbedder as MeanEmbedder
from .embedders.power_mean import PowerMeanEmbedder as PowerMeanEmbedder
from .embedders.sif import SIFEmbedder as SIFEmbedder
from .embedders.usif import USIFEmbedder as USIFEmbedder
from .neural.quick_thought import QuickThoughtEmbedder as QuickThoughtEmbedder
from .neural.skip_thought import SkipThoughtEmbedder as SkipThoughtEmbedder
from .pairwise.classifier import PairClassifier as PairClassifier
from .pairwise.learned import LearnedSimilarity as LearnedSimilarity
from .pairwise.ridge import RidgeSimilarity as RidgeSimilarity
from .pairwise.similarity import PairSimilarity as PairSimilarity
from .rankers.base import BaseRanker as BaseRanker
from .rankers.bm25.ranker import BM25Ranker as BM25Ranker
from .rankers.cosine import CosineRanker as CosineRanker
from .rankers.fusion import FusionRanker as FusionRanker
from .rankers.results import Explanation as Explanation
from .rankers.results import Hits as Hits
from .rankers.results import Ranking as Ranking
from .rankers.wmd import WMDSimilarity as WMDSimilarity
from .storage import load as load
from .storage import save as save
from .text.analyzer import Analyzer as Analyzer
from .text.corpus import Corpus as Corpus
from .vectorizers.bm25 import BM25Vectorizer as BM25Vectorizer
from .vectorizers.bow import BowVectorizer as BowVectorizer
from .vectorizers.tfidf import TfidfVectorizer as TfidfVectorizer
from .vectors.word_vectors import WordVectors as WordVectors

__version__: str
