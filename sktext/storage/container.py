"""The file: a safetensors container that ends with a checksum of its other bytes.

That checksum skips each `DeferredArray`, which has its own in the header. A mapped load reads none
of them, and leaves their verification to the objects that own them.

The safetensors library can open it, but is not used: it neither maps NumPy arrays nor lets a
write be hashed or interrupted.
"""

import json
import math
import mmap
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np
from xxhash import xxh3_64, xxh3_64_hexdigest

from ..utils.io import open_atomic
from ..utils.paged import DeferredArray
from ..utils.records import CorruptFileError, NewerFileError

DTYPES: dict[str, np.dtype] = {
    "BOOL": np.dtype(bool),
    **{f"{kind}{8 * n}": np.dtype(f"<{kind.lower()}{n}") for kind in "IU" for n in (1, 2, 4, 8)},
    **{f"F{8 * n}": np.dtype(f"<f{n}") for n in (2, 4, 8)},
}
_DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}
# In every version, these bytes follow the header's length, and the version follows them.
_SIGNATURE = b'{"__metadata__":{"format":"sktext","version":"'
_DEFERRED = "checksum."
_ALIGNMENT = 64
_BLOCK_SIZE = 2**22  # bytes between two chances to handle KeyboardInterrupt


def write_file(
    path: str | os.PathLike, version: int, tree: bytes, arrays: list[np.ndarray]
) -> None:
    """Store the JSON `tree`, and the C-ordered `arrays` under their indices."""
    tensors = [(str(i), array) for i, array in enumerate(arrays)]
    # The format allows no gaps. In this order, each array starts as aligned as its own size is.
    tensors.sort(key=lambda named: -math.gcd(named[1].nbytes, _ALIGNMENT))
    tensors.append(("object", np.frombuffer(tree, np.uint8)))
    header = _make_header(version, [*tensors, ("checksum", np.empty(8, np.uint8))])
    digest = xxh3_64(header)
    with open_atomic(path) as file:
        file.write(header)
        for _, array in tensors:
            for block in _iter_blocks(array.reshape(-1).view(np.uint8)):
                _write_block(file, block)
                if type(array) is not DeferredArray:
                    digest.update(block)
        file.write(digest.digest())


def read_file(path: str | os.PathLike, max_version: int, is_mapped: bool) -> dict[str, np.ndarray]:
    """Verify the checksum, and return the arrays by name."""
    with open(os.fspath(path), "rb") as file:
        _check_version(path, file, max_version)
        size, entries, deferred, start = os.fstat(file.fileno()).st_size, *_read_header(file)
        if size != (expected := start + entries["checksum"][2][1]):
            cause = "is truncated" if size < expected else "has grown"
            raise CorruptFileError(f"it {cause}, to {size:,} bytes from {expected:,}")
        content, digest = _map_file(file) if is_mapped else _allocate_aligned(size), xxh3_64()

        def hash_range(first: int, last: int, digest: Any) -> str:
            file.seek(first)
            for block in _iter_blocks(content[first:last]):
                if not is_mapped:
                    file.readinto(block)
                digest.update(block)  # while the block is in the processor's cache
            return digest.hexdigest()

        end, is_intact = 0, True
        for first, last, checksum in deferred:
            hash_range(end, start + first, digest)
            end = start + last
            is_intact &= is_mapped or hash_range(start + first, end, xxh3_64()) == checksum
        checksum = hash_range(end, size - 8, digest)
        file.seek(size - 8)
        if not is_intact or file.read(8).hex() != checksum:
            raise CorruptFileError("its bytes have changed since it was saved")
    arrays = {}
    for name, (dtype, shape, (first, last)) in entries.items():
        try:
            arrays[name] = content[start:][first:last].view(dtype).reshape(shape)
        except TypeError, ValueError:
            raise CorruptFileError(f"array {name!r} does not match its byte range") from None
        if not arrays[name].flags.aligned:
            raise CorruptFileError(f"array {name!r} is not aligned")
    return arrays


def _make_header(version: int, tensors: list[tuple[str, np.ndarray]]) -> bytes:
    entries: dict[str, Any] = {"__metadata__": {"format": "sktext", "version": str(version)}}
    end = 0
    for name, array in tensors:
        byte_range, end = [end, end + array.nbytes], end + array.nbytes
        dtype = _DTYPE_NAMES[array.dtype]
        entries[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": byte_range}
        if type(array) is DeferredArray:
            entries["__metadata__"][_DEFERRED + name] = xxh3_64_hexdigest(array.data)
    text = json.dumps(entries, separators=(",", ":")).encode()
    text += b" " * (-(8 + len(text)) % _ALIGNMENT)
    return len(text).to_bytes(8, "little") + text


def _write_block(file: BinaryIO, block: memoryview) -> None:
    """On Linux, start writeback of a large block immediately, which shortens the final fsync."""
    if sys.platform != "linux" or len(block) < _BLOCK_SIZE // 4:
        file.write(block)
        return
    region = (file.fileno(), file.tell(), len(block))
    with suppress(OSError):  # only a hint: the write reports a full disk
        os.posix_fallocate(*region)
    file.write(block)
    with suppress(OSError):
        os.posix_fadvise(*region, os.POSIX_FADV_DONTNEED)  # pages being written stay cached


def _check_version(path: str | os.PathLike, file: BinaryIO, max_version: int) -> None:
    start = file.read(8 + len(_SIGNATURE) + 8)
    if _SIGNATURE.startswith(start[8:]) and start[3:8].count(0) == len(start[3:8]):
        raise CorruptFileError(f"it is truncated, to {len(start)} bytes")
    if not start[8:].startswith(_SIGNATURE):
        raise ValueError(
            f"{os.fspath(path)} is not a file that sktext.save wrote, or its start is corrupt. "
            "Unpack it if it is compressed. Read a pickle with joblib.load, and a table of word "
            "vectors with WordVectors.from_file."
        )
    digits = start[8 + len(_SIGNATURE) :].partition(b'"')[0]
    if not digits.isdigit() or not int(digits):
        raise CorruptFileError("its version is unreadable")
    if int(digits) > max_version:
        raise NewerFileError(f"format version {int(digits)}")


def _read_header(file: BinaryIO) -> tuple[dict[str, tuple], list[tuple], int]:
    """Return the arrays' layouts, the deferred ranges and checksums, and the offset of the data."""
    file.seek(0)
    length = int.from_bytes(file.read(8), "little")
    if 8 + length > os.fstat(file.fileno()).st_size:
        raise CorruptFileError("it is truncated within its header")
    try:
        header = json.loads(file.read(length))
        entries = {
            name: (DTYPES[entry["dtype"]], entry["shape"], tuple(map(int, entry["data_offsets"])))
            for name, entry in header.items()
            if name != "__metadata__"
        }
        if {"object", "checksum"} - entries.keys() or {len(e[2]) for e in entries.values()} != {2}:
            raise KeyError
        deferred = sorted(
            (*entries[key.removeprefix(_DEFERRED)][2], checksum)
            for key, checksum in header["__metadata__"].items()
            if key.startswith(_DEFERRED)
        )
        if any(not 0 <= first <= last <= entries["checksum"][2][0] for first, last, _ in deferred):
            raise KeyError
    except ArithmeticError, AttributeError, KeyError, RecursionError, TypeError, ValueError:
        raise CorruptFileError("its header is unreadable") from None
    return entries, deferred, 8 + length


def _map_file(file: BinaryIO) -> np.ndarray:
    # Not np.memmap: joblib sends that to workers by name, and the name may since have a new file.
    return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)


def _allocate_aligned(size: int) -> np.ndarray:
    buffer = np.empty(size + _ALIGNMENT, np.uint8)
    return buffer[-buffer.ctypes.data % _ALIGNMENT :][:size]


def _iter_blocks(content: np.ndarray) -> Iterator[memoryview]:
    return (
        content[start : start + _BLOCK_SIZE].data for start in range(0, len(content), _BLOCK_SIZE)
    )
