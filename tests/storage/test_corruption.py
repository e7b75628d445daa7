"""`load` rejects truncated, altered and inconsistent files."""

import gzip
import pickle
import sys

import numpy as np
import pytest

from sktext import BM25Ranker, Corpus, CosineRanker, TfidfVectorizer, load, save
from sktext.storage.classes import FORMAT_VERSION
from sktext.storage.container import write_file
from sktext.storage.encoding import encode
from tests.contract import TEXTS


@pytest.fixture
def content(path):
    save(Corpus(["a cat"]), path)
    return path.read_bytes()


@pytest.mark.parametrize("mmap", [False, True])
def test_load_rejects_truncation_at_any_byte(path, content, mmap):
    for size in range(len(content)):
        path.write_bytes(content[:size])
        with pytest.raises(ValueError, match=r"model.sktext is corrupt: .*(truncated|unreadable)"):
            load(path, mmap)


@pytest.mark.parametrize("mmap", [False, True])
def test_load_rejects_flipped_bit_in_any_byte(path, content, mmap):
    for i in range(len(content)):
        path.write_bytes(content[:i] + bytes([content[i] ^ 1 << i % 8]) + content[i + 1 :])
        with pytest.raises(ValueError, match=r"corrupt|Upgrade sktext"):
            load(path, mmap)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: content + b"\n", "has grown"),
        (gzip.compress, "Unpack it"),
        (lambda _: pickle.dumps(BM25Ranker()), "joblib.load"),
        (lambda _: b"cat 1 2\n", "WordVectors.from_file"),
    ],
)
def test_load_identifies_other_file_types(path, content, change, message):
    path.write_bytes(change(content))
    with pytest.raises(ValueError, match=message):
        load(path)


def test_load_rejects_newer_format(path):
    write_file(path, FORMAT_VERSION + 1, b"anything", [])
    with pytest.raises(ValueError, match=f"version {FORMAT_VERSION + 1}, .* Upgrade sktext"):
        load(path)


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        (b'{"@":"this:s"}', "unknown class 'this:s'"),
        (b'{"@":"type","name":"eval","numpy":false}', "inconsistent"),
        (b'{"@":"DocumentIds"}', "inconsistent"),
        (b'{"@":"array","name":"5"}', "inconsistent"),
        (b'{"#":3}', "inconsistent"),
        (b'{"@":"Tokens","ids":1,"offsets":2,"vocabulary":3}', "inconsistent"),
        (b"[" * 100_000, "inconsistent"),
        (b"\xff", "inconsistent"),
    ],
    ids=range(8),
)
def test_load_rejects_invalid_json_with_valid_checksum(path, tree, message):
    write_file(path, FORMAT_VERSION, tree, [])
    with pytest.raises(ValueError, match=message):
        load(path)
    assert "this" not in sys.modules


def save_altered(obj, target, change, path):
    """Save with a valid checksum, but with ``change(target)`` instead of that array."""
    tree, arrays = encode(obj)
    (array_index,) = (i for i, array in enumerate(arrays) if np.shares_memory(array, target))
    arrays[array_index] = np.ascontiguousarray(change(target.copy()))
    write_file(path, FORMAT_VERSION, tree, arrays)


def set_item(flat_index, value):
    def change(array):
        array.flat[flat_index] = value
        return array

    return change


@pytest.mark.parametrize(
    "change",
    [set_item(0, -2), set_item(-1, 2**30), lambda a: a[:-1], lambda a: a.astype(np.uint16)],
    ids=["negative", "large", "short", "dtype"],
)
@pytest.mark.parametrize("field", ["offsets", "indices"])
def test_load_rejects_invalid_cosine_postings(path, change, field):
    ranker = CosineRanker(TfidfVectorizer()).fit(TEXTS)
    save_altered(ranker, getattr(ranker._segments.segments[0].block.postings, field), change, path)
    with pytest.raises(ValueError, match="inconsistent"):
        load(path)
