"""Inputs that the evaluation and pairwise tests share."""

import numpy as np

from sktext import BaseRanker


def make_token_rows(n_rows, seed, min_length=1, max_length=12):
    """Return lists of the tokens w0 to w39, with Zipfian frequencies."""
    rng, weights = np.random.default_rng(seed), 1 / np.arange(1, 41)
    lengths = rng.integers(min_length, max_length + 1, n_rows)
    return [[f"w{i}" for i in rng.choice(40, n, p=weights / weights.sum())] for n in lengths]


class OverlapRanker(BaseRanker):
    """Counts common words. It implements only the two required methods."""

    def build_index(self, X):
        self.word_sets_ = [set(text.split()) for text in X]
        return len(self.word_sets_)

    def score_documents(self, queries):
        return np.array(
            [[len(s & set(query.split())) or -np.inf for s in self.word_sets_] for query in queries]
        )
