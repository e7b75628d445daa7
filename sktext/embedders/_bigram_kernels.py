"""Finding the bigrams of each text."""

from numpy import ndarray

from ..utils.jit import as_unsigned, kernel


@kernel
def find_bigrams(
    ids: ndarray, offsets: ndarray, word_ids: ndarray, bigrams: tuple, out: tuple
) -> None:
    """Write the index of each text's known bigrams in CSR form.

    `word_ids` maps a token id to a word of the bigram vocabulary, or to -1. `bigrams` is a CSR
    matrix whose row is the first word, and whose sorted indices are the second words.
    """
    first_offsets, second_ids = bigrams
    new_offsets, indices = out
    size = new_offsets[0] = 0
    for text in range(offsets.size - 1):
        second = -1
        for position in range(offsets[text], offsets[text + 1]):
            first, second = second, word_ids[as_unsigned(ids[as_unsigned(position)])]
            if first < 0 or second < 0:
                continue
            index = first_offsets[as_unsigned(first)]
            count = first_offsets[as_unsigned(first + 1)] - index
            while count > 1:  # branchless binary search
                half = count >> 1
                index += half * (second_ids[as_unsigned(index + half)] <= second)
                count -= half
            if count and second_ids[as_unsigned(index)] == second:
                indices[as_unsigned(size)] = index
                size += 1
        new_offsets[text + 1] = size
