"""Converting a search filter to a mask that never includes an excluded document."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_like_series

from ..text.ids import as_id_array
from .documents import DocumentTable, RowLabels

_PASS_IDS = "Pass the ids of the allowed documents instead, such as frame['id'][mask]."


def make_mask(within: Any, documents: DocumentTable) -> np.ndarray:
    """Return the boolean mask over document indices for the argument `within`."""
    within = list(within) if isinstance(within, Iterator) else within
    if not _is_boolean(values := np.asarray(within)):
        mask = np.zeros(len(documents), bool)
        mask[documents.resolve_ids(within, "within")] = True
        return mask
    values, history = values.astype(bool), documents.history
    if is_pandas_like_series(within):
        labels, is_unchanged = RowLabels.from_index(within.index), history.n_added == len(documents)
        is_fit_order = (
            labels == history.row_labels and len(values) == len(documents) and is_unchanged
        )
        # Unnamed row numbers are pandas' default, so they are ids only if the ids count up too.
        if not is_fit_order and (
            labels.digest is not None or labels.name is not None or history.has_sequential_ids
        ):
            return _align_by_id(values, within.index, documents)
    if values.shape != (len(documents),):
        raise ValueError(
            f"The mask given as within has shape {values.shape}. It needs one value for each of "
            f"the {len(documents)} documents. {_PASS_IDS}"
        )
    if history.n_added > len(documents) and len(documents) <= history.max_stale_size:
        raise ValueError(
            "The mask given as within has no ids as labels, and could describe the order of the "
            f"documents before some were removed or replaced. {_PASS_IDS}"
        )
    return values


def _is_boolean(values: np.ndarray) -> bool:
    if values.dtype == object and values.ndim == 1 and len(values):
        return all(isinstance(value, bool | np.bool_) for value in values)
    return values.dtype == bool


def _align_by_id(values: np.ndarray, index: Any, documents: DocumentTable) -> np.ndarray:
    """Every document needs exactly one label. Labels of removed documents are ignored."""
    labels, history = as_id_array(index.tolist()), documents.history
    indices = documents.find_indices(labels)
    values, indices = values[indices >= 0], indices[indices >= 0]
    if len(wrong := np.flatnonzero(np.bincount(indices, minlength=len(documents)) != 1)):
        raise ValueError(
            "The mask given as within is aligned by its index, which must contain the id of each "
            f"of the {len(documents)} documents once, but does not for "
            f"{documents.get_ids(wrong[:1]).tolist()[0]!r}. {_PASS_IDS}"
        )
    # Integer labels can be row labels that only coincide with the ids, unless fit saw them agree.
    has_id_name = (
        history.has_explicit_ids
        and index.name is not None
        and (history.row_labels is None or history.row_labels.name != str(index.name))
    )
    is_in_order = (np.diff(indices) > 0).all() and (
        history.has_sequential_ids or len(indices) == len(labels)
    )
    if labels.dtype.kind == "i" and not (history.has_label_ids or has_id_name or is_in_order):
        raise ValueError(
            "The integer index of the mask given as within could be either ids or row labels. Set "
            f"the id column as the index of the frame, or fit with ids=frame.index. {_PASS_IDS}"
        )
    mask = np.zeros(len(documents), bool)
    mask[indices] = values
    return mask
