import numpy as np
import pytest

from sktext.neural.scoring import compute_next_sentence_accuracy


@pytest.mark.parametrize("same_document", [False, True])
def test_accuracy_of_random_vectors_is_chance(same_document):
    offsets = np.arange(0, 4001, 100)
    for vectors in (np.zeros((4000, 4)), np.random.default_rng(0).normal(size=(4000, 8))):
        accuracy = compute_next_sentence_accuracy(vectors, offsets, 10, same_document=same_document)
        assert accuracy == pytest.approx(0.1, abs=0.02)


def test_accuracy_matches_known_values():
    pairs = np.eye(5).repeat(2, axis=0)
    assert compute_next_sentence_accuracy(pairs, np.arange(0, 11, 2), 10) == 1
    # 0 and 1 are nearest to each other, so 0 finds its successor and 1 does not.
    vectors = np.array([[1, 0], [1, 0.1], [0, 1]])
    assert compute_next_sentence_accuracy(vectors, np.array([0, 3]), 2, same_document=True) == 0.5
    with pytest.raises(ValueError, match="at least three sentences"):
        compute_next_sentence_accuracy(vectors[:2], np.array([0, 2]), 2)
