"""Synthetic documents whose topics can be learned only from neighboring sentences."""

import numpy as np

from sktext import WordVectors

SMALL_PARAMETERS = {"hidden_size": 16, "embedding_size": 16, "random_state": 0}
N_TOPICS = 20


def make_word(seed):
    """Return a random string, so that only training can relate the words of a topic."""
    return "".join(np.random.default_rng(seed).choice(list("bcdfghjklmnpqrstvwxz"), 6))


WORDS = np.array([make_word(i) for i in range(8 * N_TOPICS)]).reshape(N_TOPICS, 4, 2)
VECTORS = WordVectors(
    [*WORDS.ravel(), "running"], np.random.default_rng(0).normal(size=(WORDS.size + 1, 160))
)


def make_documents(n, seed=0):
    """Return documents of four sentences with one topic and disjoint words."""
    rng = np.random.default_rng(seed)
    return [
        [" ".join(rng.choice(words, rng.integers(2, 5))) for words in rng.permutation(topic)]
        for topic in WORDS[np.arange(n) % N_TOPICS]
    ]
