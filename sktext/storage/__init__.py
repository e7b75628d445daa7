"""Files that contain arrays and JSON, and that later releases can open."""

import os
from typing import Any

import numpy as np

from ..utils.records import CorruptFileError, NewerFileError
from .classes import FORMAT_VERSION
from .container import read_file, write_file
from .decoding import ModelCountError, decode
from .encoding import encode


def save(obj: Any, path: str | os.PathLike) -> None:
    """Write an object to one self-contained file, analyzer and word vectors included.

    The save is atomic: after a kill or an error, `path` is still the complete old file. A process
    that has mapped the old file continues to see it.

    Parameters
    ----------
    obj : estimator, Corpus or WordVectors
        Any of sktext's, fitted or not; also in a list, dict, Pipeline or FeatureUnion.
    path : str or Path

    Raises
    ------
    TypeError
        If `obj` contains an unsupported object, such as a function. Nothing is written then.
    """
    models: list[Any] = []
    tree, arrays = encode(obj, models)
    try:  # a file that would not load must never replace one that does
        views = {str(i): array.view() for i, array in enumerate(arrays)}
        decode(views | {"object": np.frombuffer(tree, np.uint8)}, models)
    except CorruptFileError as error:
        raise TypeError(
            f"Cannot save this {type(obj).__name__}, since {error}. If you have set its fitted "
            "attributes by hand, keep their dtypes and shapes; or use joblib.dump."
        ) from error
    write_file(path, FORMAT_VERSION, tree, arrays)


def load(path: str | os.PathLike, mmap: bool = False, *, models: Any = None) -> Any:
    """Read a file written by `save`, in this release or an earlier one. No code in it is run.

    Parameters
    ----------
    path : str or Path
    mmap : bool, default=False
        Map the arrays instead of copying them, so that all processes share their memory.
    models : model or list of models, default=None
        The encoder objects of a `CosineRanker` or an unfitted `DistilledEmbedder`, and the scorer
        functions of a `Reranker`, which are not stored. The error for a missing one lists them in
        order.

    Returns
    -------
    obj : object
        The saved object.

    Raises
    ------
    ValueError
        If the file is truncated, altered, from a later release or not sktext's.
    """
    models = [] if models is None else models if isinstance(models, list | tuple) else [models]
    try:
        return decode(read_file(path, FORMAT_VERSION, mmap), models)
    except CorruptFileError as error:
        raise ValueError(
            f"{os.fspath(path)} is corrupt: {error}. Copy it again, or restore it from a backup."
        ) from error
    except NewerFileError as error:
        raise ValueError(
            f"{os.fspath(path)} contains {error}, which this release cannot read. Upgrade sktext."
        ) from None
    except ModelCountError as error:
        raise ValueError(
            f"{os.fspath(path)} needs {len(error.args[0])} external models, for {error.args[0]}, "
            f"but got {len(models)}. Pass the same ones as when it was saved, in that order: "
            "load(path, models=[...])."
        ) from None
