"""The inputs that the pair estimators share."""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np
from sklearn.utils import Tags

from ..text.rows import as_rows, read_chunks
from ..utils.cloning import CachedSignatureMixin


class PairInputMixin(CachedSignatureMixin):
    """Mixin for an estimator whose `X` has two columns of texts."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.string = tags.input_tags.allow_nan = True
        return tags


def as_estimator_list(estimator: Any) -> list:
    return list(estimator) if isinstance(estimator, list | tuple) else [estimator]


def split_pairs(X: Any) -> tuple[list, list]:
    """Return the two validated columns of a table, an array or an iterable of pairs."""
    shape: tuple = getattr(X, "shape", ())
    if len(shape) > 1 and shape[1:] != (2,):
        raise ValueError(
            f"Expected two columns of texts, but got shape {tuple(shape)}. Select two columns, "
            "such as X[['text1', 'text2']]."
        )
    if isinstance(X, str | bytes | Mapping) or not (shape or isinstance(X, Iterable)):
        raise ValueError(f"Expected pairs of texts, such as [(a, b)]; got {X!r:.60}.")
    if len(shape) > 1:
        columns: Iterable = np.asarray(X, dtype=object).T  # column names need not be distinct
    else:
        rows = list(as_rows(X))
        for index, row in enumerate(rows):
            if not isinstance(row, list | tuple | np.ndarray) or len(row) != 2:
                raise ValueError(
                    f"Row {index} is {row!r:.60}, but a pair of texts is expected. "
                    "Pass list(zip(texts1, texts2))."
                )
        columns = [row[0] for row in rows], [row[1] for row in rows]
    # Each column is validated separately, so that an error names the row of the pair.
    first, second = (list(chain.from_iterable(read_chunks(column))) for column in columns)
    return first, second
