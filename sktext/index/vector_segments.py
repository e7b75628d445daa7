"""Search and scoring in one segment of unit vectors."""

from itertools import pairwise
from typing import Any, Self

import numpy as np

from ..utils.parallel import map_blocks
from ..utils.records import Fields
from .cosine import DenseVectors, SparseVectors
from .scores import SparseScores
from .segments import Segment, SegmentList, check_live_mask


class VectorSegment(Segment[Any]):
    """Its block is `DenseVectors` or `SparseVectors`. `queries` are unit rows of either kind."""

    def search(
        self, n_jobs: int | None, verbose: int, queries: Any, k: int, row_mask: np.ndarray | None
    ) -> SparseScores:
        block, encoded = self.block, self.block.encode(queries)

        def search_block(start: int, stop: int) -> SparseScores:
            return block.search(encoded, slice(start, stop), k, row_mask)

        options = (block.queries_per_block, n_jobs, verbose, "Searching")
        return SparseScores.concatenate(map_blocks(search_block, queries.shape[0], *options))

    def score_all(self, n_jobs: int | None, verbose: int, queries: Any, out: np.ndarray) -> None:
        """Write the scores of the live documents to `out`, which starts as zeros."""
        block, encoded = self.block, self.block.encode(queries)
        is_direct = self.live_mask is None and out.flags.c_contiguous

        def score_block(start: int, stop: int) -> None:
            part = out[start:stop] if is_direct else np.zeros((stop - start, len(block)))
            block.score_all(encoded, slice(start, stop), part)
            if not is_direct:
                out[start:stop] = part if self.live_mask is None else part[:, self.live_mask]

        map_blocks(score_block, len(out), block.queries_per_block, n_jobs, verbose, "Scoring")

    def score_pairs(self, queries: Any, rows: np.ndarray, indices: np.ndarray) -> np.ndarray:
        return self.block.score_pairs(self.block.encode(queries), rows, self.get_rows(indices))

    def to_fields(self) -> Fields:
        return self.block.to_fields() | {"live_mask": self.live_mask}

    @classmethod
    def from_fields(cls, fields: Fields, n_features: int) -> Self:
        block = (DenseVectors if "vectors" in fields else SparseVectors).from_fields(
            fields, n_features
        )
        return cls(block, check_live_mask(fields["live_mask"], len(block)))


def join_segments(
    segments: SegmentList[VectorSegment],
    queries: Any,
    min_score: float,
    mask: np.ndarray | None,
    n_jobs: int | None,
) -> SparseScores:
    """Return all matches in segments of sparse vectors that score at least `min_score`."""
    parts = []
    for segment, (start, stop) in zip(segments.segments, pairwise(segments.starts), strict=True):
        row_mask = segment.get_row_mask(None if mask is None else mask[start:stop])
        hits = segment.block.join(queries, min_score, row_mask, n_jobs)
        parts.append(hits._replace(indices=segment.get_indices(hits.indices) + start))
    return SparseScores.merge_top_k(parts, int(sum(part.row_lengths for part in parts).max()) or 1)  # type: ignore[union-attr]
