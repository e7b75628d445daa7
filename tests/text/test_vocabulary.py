import pickle
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sktext.text.vocabulary import Vocabulary, VocabularyBuilder, intern

STRINGS = st.lists(st.text("ab\0é猫\ud800", max_size=20))


@given(STRINGS, STRINGS)
def test_vocabulary_matches_dict(strings, others):
    expected_ids = {string: i for i, string in enumerate(dict.fromkeys(strings))}
    vocabulary, ids = intern(strings)
    assert list(vocabulary) == list(expected_ids)
    assert ids.tolist() == [expected_ids[string] for string in strings]
    vocabulary = pickle.loads(pickle.dumps(vocabulary))
    for queries in (others, others * 300):
        assert vocabulary.find(queries).tolist() == [
            expected_ids.get(other, -1) for other in queries
        ]
    builder = VocabularyBuilder.starting_from(vocabulary)
    builder.add(others)
    assert list(builder.build()) == list(dict.fromkeys(strings + others))


@pytest.mark.parametrize("prefix", ["", "x" * 300])
def test_vocabulary_argsort_matches_sorted(prefix):
    rng = random.Random(0)
    strings = [prefix + "".join(rng.choices("a\0é😀", k=rng.randrange(14))) for _ in range(20_000)]
    vocabulary = Vocabulary(strings)
    assert vocabulary.tolist(vocabulary.argsort()) == sorted(set(strings))


def test_vocabulary_spreads_colliding_tokens():
    # Thue-Morse blocks collide in every polynomial hash; the others differ only in high bits.
    block = "".join("ab"[i.bit_count() % 2] for i in range(128))
    other = block.translate(str.maketrans("ab", "ba"))
    strings = ["".join((block, other)[i >> bit & 1] for bit in range(12)) for i in range(4096)]
    strings += [f"aaaa{i:03x}" for i in range(4096)]
    is_occupied = np.concatenate(([False], Vocabulary(strings).arrays[3] >= 0, [False]))
    assert np.diff(np.flatnonzero(~is_occupied)).max() < 200


def test_vocabulary_rejects_out_of_range_ids():
    with pytest.raises(IndexError):
        Vocabulary(["a"]).tolist(np.array([1]))
