"""Replay recorded calls on a loaded object, and compare the results with the recorded ones.

A call is a JSON object with a dotted attribute `path` and, for a method, `args` and `kwargs`.
Results are converted to JSON values through public attributes only.
"""

import math
from collections.abc import Mapping
from operator import attrgetter
from pathlib import PurePath

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

import sktext


def run_call(instance, call):
    """Return the JSON form of the attribute or method result that `call` describes."""
    result = attrgetter(call["path"])(instance)
    if "args" in call:
        result = result(*map(decode_argument, call["args"]), **call["kwargs"])
    if result is instance:
        return "self"
    if call["path"] == "get_params":
        return {"@parameters": encode_value(result)}
    if call["path"].endswith(("words", "vocabulary")):
        return list(result)
    return encode_value(result)


def decode_argument(value):
    if isinstance(value, dict) and "@sparse" in value:
        return sparse.csr_array(np.array(value["@sparse"]))
    if isinstance(value, dict) and "@slice" in value:
        return slice(*value["@slice"])
    return value


def encode_value(value):
    """Convert `value` to JSON-compatible lists, dicts and scalars."""
    match value:
        case np.generic():
            return encode_value(value.item())
        case float():
            return float(f"{value:.7g}")
        case None | int() | str():
            return value
        case type() | np.dtype():
            return np.dtype(value).name
        case PurePath():
            return {"@path": value.as_posix()}
        case np.ndarray() if value.dtype.kind == "f":
            return {"dtype": value.dtype.name, "values": encode_value(value.tolist())}
        case np.ndarray():
            return encode_value(value.tolist())
        case sktext.Hits() | sktext.Ranking():
            names = ["indices", "ids", "scores"] + ["offsets"] * isinstance(value, sktext.Hits)
            return {name: encode_value(getattr(value, name)) for name in names}
        case sktext.Explanation():
            return encode_explanation(value)
        case sktext.WordVectors():
            return {"word_count": len(value), "n_dimensions": value.n_dimensions}
        case sktext.Corpus():
            return {"documents": list(map(list, value)), "ids": encode_value(value.ids)}
        case BaseEstimator():
            parameters = encode_value(value.get_params(deep=False))
            return {"class": type(value).__name__, "@parameters": parameters}
        case Mapping():
            return {str(key): encode_value(item) for key, item in value.items()}
        case set() | frozenset():
            return sorted(value)
        case list() | tuple() | range():
            return [encode_value(item) for item in value]
        case _ if sparse.issparse(value):
            matrix = sparse.csr_array(value).sorted_indices()
            names = ["shape", "indptr", "indices", "data"]
            return {name: encode_value(getattr(matrix, name)) for name in names}
        case _ if hasattr(value, "columns"):
            return {
                "library": type(value).__module__.partition(".")[0],
                "columns": list(value.columns),
                "values": encode_value(value.to_numpy()),
            }
    return {"@repr": repr(value)}


def encode_explanation(explanation):
    """Sort the rows by their labels, because rounding errors decide the order of equal rows."""
    columns = [encode_value(column.tolist()) for column in explanation.columns.values()]
    rows = sorted(
        map(list, zip(*columns, strict=True)),
        key=lambda row: [str(cell) for cell in row if not isinstance(cell, float)],
    )
    return {
        "score": encode_value(explanation.score),
        "measure": explanation.measure,
        "columns": list(explanation.columns),
        "rows": rows,
    }


def assert_matches(actual, expected, location, atol):
    """Compare JSON values recursively. `actual` may have parameters that `expected` lacks."""
    message = f"{location}: expected {expected!r:.400}, got {actual!r:.400}"
    if isinstance(expected, dict):
        assert isinstance(actual, dict), message
        if location.endswith("@parameters"):
            assert actual.keys() >= expected.keys(), message
        else:
            assert actual.keys() == expected.keys(), message
        for key, item in expected.items():
            assert_matches(actual[key], item, f"{location}.{key}", atol)
    elif isinstance(expected, list):
        assert isinstance(actual, list), message
        assert len(actual) == len(expected), message
        if actual != expected:
            for index, item in enumerate(expected):
                assert_matches(actual[index], item, f"{location}[{index}]", atol)
    elif isinstance(expected, float):
        assert isinstance(actual, int | float), message
        both_nan = math.isnan(actual) and math.isnan(expected)
        assert both_nan or math.isclose(actual, expected, rel_tol=1e-4, abs_tol=atol), message
    else:
        assert actual == expected, message
