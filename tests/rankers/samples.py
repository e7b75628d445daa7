import numpy as np

from sktext import BaseRanker


def zipf_rows(n_rows, seed, low=0, high=25, n_terms=500):
    """Lists of tokens with a natural skew."""
    rng = np.random.default_rng(seed)
    weights = 1 / np.arange(1, n_terms + 1)
    lengths = rng.integers(low, high, n_rows)
    terms = np.array([f"w{i}" for i in range(n_terms)])
    flat = rng.choice(terms, lengths.sum(), p=weights / weights.sum())
    return [row.tolist() for row in np.split(flat, lengths.cumsum()[:-1])]


class OverlapRanker(BaseRanker):
    def build_index(self, X):
        self.word_sets_ = [set(text.split()) for text in X]
        return len(self.word_sets_)

    def score_documents(self, queries):
        overlaps = [[len(words & set(q.split())) for words in self.word_sets_] for q in queries]
        scores = np.array(overlaps, float).reshape(len(queries), len(self.word_sets_))
        return np.where(scores > 0, scores, -np.inf)


def count_shared_words(pairs):
    return [len(set(query.split()) & set(text.split())) + 1 / len(text) for query, text in pairs]
