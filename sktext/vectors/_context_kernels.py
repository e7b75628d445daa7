"""Counting the context words of each word in rows of word ids."""

from numpy import ndarray

from ..utils.jit import as_unsigned, kernel, prefetch


@kernel
def sample_windows(
    ids: ndarray, offsets: ndarray, window: int, words: tuple, state: ndarray, out: ndarray
) -> None:
    """Write the windows around ``quotas[word]`` evenly spaced occurrences of each word.

    A window is packed as ``start << 8 | length``. ``state[word]`` contains the index in `out` of
    the word's next window, and the sampling accumulator.
    """
    occurrences, quotas = words
    for row in range(offsets.size - 1):
        first, last = offsets[row], offsets[row + 1]
        for position in range(first, last):
            word = as_unsigned(ids[as_unsigned(position)])
            state[word, 1] += quotas[word]
            if state[word, 1] >= occurrences[word]:
                start, end = max(position - window, first), min(position + window + 1, last)
                out[as_unsigned(state[word, 0])] = start << 8 | (end - start)
                state[word, 0] += 1
                state[word, 1] -= occurrences[word]


@kernel
def compute_context_ratios(
    ids: ndarray, ranks: ndarray, windows: tuple, background: ndarray, counts: ndarray, out: tuple
) -> None:
    """Write the rows of ``p(context | word) / background[context]`` where that is above 1.

    Words and contexts are identified by frequency rank. `counts` is zero on entry and on exit.
    """
    packed, window_offsets, first_rank = windows
    offsets, contexts, ratios = out
    size = offsets[0] = 0
    for i in range(window_offsets.size - 1):
        end, total = size, 0
        for window in range(window_offsets[i], window_offsets[i + 1]):
            prefetch(ids, packed[as_unsigned(min(window + 6, packed.size - 1))] >> 8)
            start = packed[as_unsigned(window)] >> 8
            for position in range(start, start + (packed[as_unsigned(window)] & 255)):
                context = ranks[as_unsigned(ids[as_unsigned(position)])]
                if context < counts.size and context != first_rank + i:
                    contexts[as_unsigned(end)] = context
                    end += counts[as_unsigned(context)] == 0
                    counts[as_unsigned(context)] += 1
                    total += 1
        for j in range(offsets[i], end):
            context = contexts[as_unsigned(j)]
            ratio = counts[as_unsigned(context)] / (total * background[as_unsigned(context)])
            contexts[as_unsigned(size)], ratios[as_unsigned(size)] = context, ratio
            counts[as_unsigned(context)] = 0
            size += ratio > 1
        offsets[i + 1] = size
