import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sktext.neural.batches import make_contiguous_batches, make_length_batches, split_evenly
from sktext.neural.documents import Documents
from sktext.text.tokens import TokenSequences
from sktext.text.vocabulary import Vocabulary
from sktext.utils.arrays import compute_offsets

document_sizes = st.lists(st.integers(2, 90), min_size=1, max_size=12)


def make_documents(sizes):
    offsets = compute_offsets(np.random.default_rng(0).integers(1, 30, sum(sizes)))
    sentences = TokenSequences(np.zeros(offsets[-1], np.int32), offsets, Vocabulary(["a"]))
    return Documents(sentences, compute_offsets(sizes))


@given(st.lists(st.integers(0, 40)), st.integers(1, 15))
def test_split_evenly_covers_each_row(lengths, size):
    offsets, rows = split_evenly(compute_offsets(lengths), size)
    for row, length in enumerate(lengths):
        chunk_sizes = np.diff(offsets)[rows == row]
        assert chunk_sizes.sum() == length
        assert len(chunk_sizes) == -(-length // size)
        assert not length or chunk_sizes.max() - chunk_sizes.min() <= 1


@given(document_sizes, st.integers(3, 100))
def test_contiguous_batches_give_each_sentence_a_neighbor(sizes, size):
    documents = make_documents(sizes)
    batches = make_contiguous_batches(documents, size, np.random.default_rng(0))
    assert sorted(np.concatenate(batches)) == list(range(sum(sizes)))
    for rows in batches:
        assert 2 <= len(rows) < 2 * size
        sentences = set(zip(documents.offsets.searchsorted(rows, "right"), rows, strict=True))
        assert all(
            {(document, row - 1), (document, row + 1)} & sentences for document, row in sentences
        )


def test_length_batches_group_similar_lengths():
    documents = make_documents([500, 524])
    batches = make_length_batches(documents, 32, np.random.default_rng(0))
    assert sorted(np.concatenate(batches)) == list(range(1024))
    assert max(np.ptp(documents.sentences.lengths[rows]) for rows in batches) <= 4
