"""Strings as byte ranges of one UTF-8 buffer, which is the input format of the kernels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# Terminates each string in a buffer. No UTF-8 sequence contains this byte.
END = 0xFF
END_BYTE = bytes([END])


class Spans(NamedTuple):
    """String ``i`` is ``buffer[starts[i]:ends[i]]``. The dtypes are uint8, int64 and int64."""

    buffer: np.ndarray
    starts: np.ndarray
    ends: np.ndarray


def encode(strings: Sequence[str]) -> np.ndarray:
    """Return the strings in UTF-8, lone surrogates included, each followed by `END`."""
    data = "\0".join([*strings, ""]).encode("utf-8", "surrogatepass")
    buffer = np.frombuffer(data.replace(b"\0", END_BYTE), np.uint8)
    n_terminators = data.count(0) if len(data) < 4000 else np.count_nonzero(buffer == END)
    if n_terminators == len(strings):
        return buffer
    return join([string.encode("utf-8", "surrogatepass") for string in strings])  # embedded NULs


def join(encoded: list[bytes]) -> np.ndarray:
    return np.frombuffer(END_BYTE.join([*encoded, b""]), np.uint8)


def split(buffer: np.ndarray) -> list[bytes]:
    return buffer.tobytes().split(END_BYTE)[:-1]


def decode(buffer: np.ndarray) -> list[str]:
    data = buffer.tobytes()
    if b"\0" in data:
        return [encoded.decode("utf-8", "surrogatepass") for encoded in split(buffer)]
    return data.replace(END_BYTE, b"\0").decode("utf-8", "surrogatepass").split("\0")[:-1]


def delimit(buffer: np.ndarray) -> Spans:
    """Return the spans of the strings in the output of `encode` or `join`."""
    ends = (buffer == END).nonzero()[0]
    starts = np.zeros(len(ends), np.int64)
    starts[1:] = ends[:-1] + 1
    return Spans(buffer, starts, ends)


def take_spans(spans: Spans, indices: np.ndarray | slice) -> Spans:
    return Spans(spans.buffer, spans.starts[indices], spans.ends[indices])
