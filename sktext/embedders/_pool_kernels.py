"""Pooling the vectors of each text's tokens.

A block is ``(matrix, composed, slots, weights, offsets)``. Text ``i`` has the entries at
``offsets[i]:offsets[i + 1]``. An entry's vector is ``matrix[slot]``, or ``composed[~slot]`` for a
negative slot. The result for text ``i`` is written to ``out[i, column:]``.
"""

from numpy import float32, float64, ndarray, sqrt

from ..utils.jit import as_unsigned, kernel, kernel_with_options, prefetch

MIN_MERGED_ENTRIES = 32  # in shorter texts, finding duplicates costs more than it saves
CACHE_SIZE = 2048
_RUN_LENGTH = 1024  # longer sums are accumulated in float64
_MIN_NORM = 1e-35  # by which a run's weight can be divided in float32


@kernel
def list_entries(ids: ndarray, offsets: ndarray, words: tuple, subwords: tuple, out: tuple) -> int:
    """Write the entries of each text, and its token count and total weight.

    A word without a row gets an entry for each of its `subwords`, a CSR matrix that may have no
    rows. Otherwise, it is appended to ``word_states[:, 1]``, and its slot is recorded in
    ``word_states[:, 0]``, which is initially zero. Return the number of those words, or -1 if
    `slots` is too small. An empty `is_present` means that all words are present.

    With `is_sublinear`, the weights of a word's ``k`` occurrences in a text sum to ``sqrt(k)``.
    ``word_states[:, 2:]``, initially zero, then contains each word's last text and its ``k``.
    """
    rows, word_weights, is_present, is_sublinear = words
    subword_offsets, subword_rows, subword_weights = subwords
    slots, weights, new_offsets, totals, word_states = out
    size = n_composed = new_offsets[0] = 0
    for text in range(offsets.size - 1):
        n_tokens, total_weight = 0, 0.0
        for position in range(offsets[text], offsets[text + 1]):
            if position + 16 < ids.size:
                upcoming = ids[as_unsigned(position + 16)]
                prefetch(rows, upcoming)
                prefetch(word_weights, upcoming)
                prefetch(word_states, upcoming * word_states.shape[1] * is_sublinear)
                prefetch(subword_offsets, upcoming if subword_offsets.size else 0)
            word = as_unsigned(ids[as_unsigned(position)])
            slot, weight = rows[word], word_weights[word]
            if slot < 0 and is_present.size and not is_present[word]:
                continue
            if is_sublinear:
                n_previous = word_states[word, 3] if word_states[word, 2] == text else 0
                word_states[word, 2], word_states[word, 3] = text, n_previous + 1
                if n_previous:
                    weight /= float32(sqrt(n_previous + 1) + sqrt(n_previous))
            n_tokens, total_weight = n_tokens + 1, total_weight + weight
            if slot < 0 and subword_offsets.size:
                first, last = subword_offsets[word], subword_offsets[word + as_unsigned(1)]
                if size + last - first + offsets[-1] - position > slots.size:
                    return -1
                for entry in range(first, last):
                    slots[as_unsigned(size)] = subword_rows[as_unsigned(entry)]
                    weights[as_unsigned(size)] = weight * subword_weights[as_unsigned(entry)]
                    size += 1
                if first < last:
                    continue
            if slot < 0:
                if not word_states[word, 0]:
                    word_states[word, 0], word_states[n_composed, 1] = ~n_composed, word
                    n_composed += 1
                slot = word_states[word, 0]
            slots[as_unsigned(size)], weights[as_unsigned(size)] = slot, weight
            size += 1
        new_offsets[text + 1], totals[0, text], totals[1, text] = size, n_tokens, total_weight
    return n_composed


@kernel
def merge_duplicates(slots: ndarray, weights: ndarray, offsets: ndarray, cache: ndarray) -> None:
    """Sum the weights of a text's duplicate rows in place, since reading rows dominates the cost.

    `cache` is work space. It maps the low bits of a row to ``row << 32 | output index``.
    """
    size = end = 0
    for i in range(cache.size):
        cache[i] = -1
    for text in range(offsets.size - 1):
        start, end = end, offsets[text + 1]
        for run in range(start, end, _RUN_LENGTH):
            first = size
            for entry in range(run, min(run + _RUN_LENGTH, end)):
                slot, weight, index = slots[as_unsigned(entry)], weights[as_unsigned(entry)], size
                slots[as_unsigned(size)], weights[as_unsigned(size)] = slot, 0
                # Negative slots depend on the batch, and must not decide what is merged.
                if slot >= 0 and end - start > MIN_MERGED_ENTRIES:
                    bucket, key = as_unsigned(slot & (CACHE_SIZE - 1)), slot << 32
                    previous = cache[bucket] - key
                    index = previous if (first <= previous) & (previous < size) else size
                    cache[bucket] = key + index
                weights[as_unsigned(index)] += weight
                size += index == size
        offsets[text + 1] = size


@kernel_with_options(inline="always")  # only an inlined function may return a view
def _get_vector(block: tuple, token: int) -> ndarray:
    matrix, composed, slots, _, _ = block
    if token + 4 < slots.size and slots[as_unsigned(token + 4)] >= 0:
        upcoming = slots[as_unsigned(token + 4)] * matrix.shape[1]
        for j in range(0, matrix.shape[1], 16):
            prefetch(matrix, upcoming + j)
    slot = slots[as_unsigned(token)]
    return matrix[as_unsigned(slot)] if slot >= 0 else composed[as_unsigned(~slot)]


@kernel_with_options(fastmath={"reassoc", "contract"})
def divide_by_norms(block: tuple) -> None:
    """Divide each weight by the L2 norm of its vector, or set it to 0 for a zero vector."""
    _, _, _, weights, offsets = block
    for entry in range(offsets[-1]):
        vector, squared = _get_vector(block, entry), 0.0
        for j in range(vector.size):
            squared += float64(vector[j]) * float64(vector[j])
        weights[entry] = weights[entry] / sqrt(squared) if squared > _MIN_NORM**2 else 0.0


@kernel_with_options(fastmath={"contract"})
def compute_means(
    block: tuple, totals: ndarray, accumulator: ndarray, out: ndarray, column: int, adds: bool
) -> None:
    """Write the weighted sum of each text's entries divided by its total, or 0 if that is 0.

    With `adds`, add it to `out`.
    """
    matrix, _, _, weights, offsets = block
    for text in range(offsets.size - 1):
        start, end = offsets[text], offsets[text + 1]
        row = out[text, column : column + matrix.shape[1]]
        scale = row.dtype.type(1 / totals[text] if totals[text] > 0 else 0.0)
        for j in range(0 if adds else row.size):
            row[j] = 0
        token = start
        while token < end:
            stop = min(token + _RUN_LENGTH, end)
            # Unrolled by four, which saves most loads and stores of `row`.
            while token + 4 <= stop:
                a, b = _get_vector(block, token), _get_vector(block, token + 1)
                c, d = _get_vector(block, token + 2), _get_vector(block, token + 3)
                wa, wb = scale * weights[token], scale * weights[token + 1]
                wc, wd = scale * weights[token + 2], scale * weights[token + 3]
                for j in range(row.size):
                    row[j] += wa * a[j] + wb * b[j] + (wc * c[j] + wd * d[j])
                token += 4
            while token < stop:
                a, wa = _get_vector(block, token), scale * weights[as_unsigned(token)]
                for j in range(row.size):
                    row[j] += wa * a[j]
                token += 1
            if end - start > _RUN_LENGTH:
                for j in range(row.size):
                    accumulator[j] = row[j] + (
                        accumulator[j] if stop > start + _RUN_LENGTH else 0.0
                    )
                    row[j] = accumulator[j] if stop == end else 0.0


@kernel_with_options(fastmath={"nnan", "nsz"})
def compute_extrema(block: tuple, sign: float, out: ndarray, column: int) -> None:
    """Write the maximum of each coordinate if `sign` is positive, and otherwise the minimum."""
    matrix, _, _, _, offsets = block
    for text in range(offsets.size - 1):
        start, last = offsets[text], offsets[text + 1] - 1
        row = out[text, column : column + matrix.shape[1]]
        if start > last:
            for j in range(row.size):
                row[j] = 0
            continue
        a = _get_vector(block, last)
        for j in range(row.size):
            row[j] = a[j]
        for token in range(start, last, 4):
            a, b = _get_vector(block, token), _get_vector(block, min(token + 1, last))
            c, d = (
                _get_vector(block, min(token + 2, last)),
                _get_vector(block, min(token + 3, last)),
            )
            if sign > 0:
                for j in range(row.size):
                    row[j] = max(row[j], max(max(a[j], b[j]), max(c[j], d[j])))
            else:
                for j in range(row.size):
                    row[j] = min(row[j], min(min(a[j], b[j]), min(c[j], d[j])))


@kernel
def raise_to_integer_power(values: ndarray, power: int, out: ndarray) -> None:
    """Write ``sign(x) * abs(x) ** power`` in float64, by multiplication."""
    for i in range(values.shape[0]):
        source, row = values[i], out[i]
        for j in range(row.size):
            row[j] = source[j]
        for _ in range(power - 1):
            for j in range(row.size):
                row[j] *= abs(source[j])


@kernel_with_options(fastmath={"reassoc", "contract"})
def remove_components(matrix: ndarray, components: ndarray, fractions: ndarray | None) -> None:
    """Subtract from each row its projection on each component, scaled by `fractions` if given."""
    for i in range(matrix.shape[0]):
        for k in range(components.shape[0]):
            row, component = matrix[i], components[k]
            projection = matrix.dtype.type(0)
            for j in range(row.size):
                projection += row[j] * component[j]
            if fractions is not None:
                projection *= fractions[k]
            for j in range(row.size):
                row[j] -= projection * component[j]
