"""Cross-validation splits for `PairClassifier` and `compare`."""

from typing import Any

from sklearn.model_selection import KFold, StratifiedKFold, check_cv

from ..utils.validation import is_integer


def make_splits(X: Any, y: Any, groups: Any, cv: Any, random_state: Any, stratify: bool) -> list:
    """Return the (train, test) indices. An integer `cv` selects shuffled folds."""
    if is_integer(cv):
        if groups is not None:
            raise ValueError("groups requires a group splitter, such as cv=GroupKFold(5).")
        cv = (StratifiedKFold if stratify else KFold)(cv, shuffle=True, random_state=random_state)
    splits = list(check_cv(cv).split(X, y, groups))
    if len(splits) < 2:
        raise ValueError(f"cv must have at least 2 folds; got {len(splits)}.")
    return splits
