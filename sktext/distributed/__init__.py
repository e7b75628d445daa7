"""Dask support for corpora that exceed one machine. This requires the extra ``dask``."""

from .bm25 import ShardedBM25Ranker
from .search import dask_backend
from .transformers import fit, transform

__all__ = ["ShardedBM25Ranker", "dask_backend", "fit", "transform"]
