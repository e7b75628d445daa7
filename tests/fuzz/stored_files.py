"""Mutated files of `save` with valid checksums.

`load` must return or raise `ValueError`. A loaded object may raise an ordinary exception when it is
used, as an estimator does after ``set_params`` with nonsense. It must not index out of bounds in a
kernel, crash, hang or exhaust memory.
"""

import copy
import json
import tarfile
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from unittest import mock

import numpy as np
from numba.core.errors import NumbaError
from xxhash import xxh3_64

from sktext import BM25Ranker, CosineRanker, Deduplicator, MeanEmbedder, load, save
from sktext.storage.classes import FORMAT_VERSION
from sktext.storage.container import read_file, write_file
from sktext.storage.encoding import encode
from sktext.utils.paged import PagedBytes
from tests.contract import TEXTS
from tests.storage.samples import QUERIES, compute_outputs

from .text_formats import mutate_bytes, parse_or_reject

FIXTURES = Path(__file__).parents[1] / "storage" / "fixtures"
INTEGERS = [0, 1, -1, -2, 2, 7, 255, 2**15, 2**31 - 1, -(2**31), 2**40, 2**63 - 1]
FLOATS = [0.0, -1.0, 0.5, 1e-40, 1e30, 1e308, np.inf, np.nan]
VALUES = [*INTEGERS, *FLOATS, None, True, False, "", "x", [], [0], {"@": "tuple", "items": []}]


@cache
def get_encoded_samples():
    """Return the JSON and the arrays of each sample. Those that need torch are too slow."""
    samples = {k: v for k, v in load(FIXTURES / "v2.sktext").items() if "thought" not in k}
    metadata = {"text": TEXTS, "tags": [[i] for i in range(len(TEXTS))], "year": range(len(TEXTS))}
    extra = [
        BM25Ranker(positions=True, query_syntax="simple").fit(TEXTS, metadata=metadata),
        CosineRanker(MeanEmbedder(samples["vectors"])).fit(TEXTS),
        Deduplicator(metric="cosine", threshold=0.2).fit(TEXTS),
    ]
    return [encode(obj) for obj in (*samples.values(), *extra)]


@cache
def get_version_1_files():
    with tarfile.open(FIXTURES / "v1-objects.tar.xz") as archive:
        members = [m for m in archive if m.name.endswith(".sktext") and "thought" not in m.name]
        return [archive.extractfile(member).read() for member in members]


def mutate_array(rng, array):
    array = np.array(array, ndmin=1)
    match rng.randrange(8 if array.size else 3):
        case 0:
            return array.astype(rng.choice(["u1", "i4", "i8", "u8", "f4", "f8", "?"]))
        case 1:
            return rng.choice([array[:-1], array[:0], array[None], array[..., :-1], array.ravel()])
        case 2:
            return np.concatenate([array, array[-1:]])
        case 3:
            return rng.choice([array[::-1], np.zeros_like(array)])
        case 4:
            array.flat[rng.randrange(array.size)] = array.flat[rng.randrange(array.size)]
        case 5:
            data = array.reshape(-1).view(np.uint8)
            data[rng.randrange(data.size)] ^= 1 << rng.randrange(8)
        case _:
            value = rng.choice(FLOATS if array.dtype.kind == "f" else INTEGERS)
            array.flat[rng.randrange(array.size)] = np.array(value).astype(array.dtype)
    return array


def iterate_slots(node):
    """Yield each container in a JSON tree with each of its keys, and a few of a list's indices."""
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        if isinstance(node, dict) or isinstance(node[key], dict | list) or key < 12:
            yield node, key
            yield from iterate_slots(node[key])


def mutate_tree(rng, tree):
    slots = list(iterate_slots(root := json.loads(tree)))
    (node, key), (other, other_key) = rng.choices(slots, k=2)
    if (choice := rng.random()) < 0.1:
        del node[key]
    elif choice < 0.3:
        node[key] = copy.deepcopy(other[other_key])
    elif choice < 0.7 and isinstance(node[key], int | float):
        node[key] = rng.choice([node[key] + 1, node[key] - 1, not node[key], *INTEGERS, *FLOATS])
    else:
        node[key] = rng.choice(VALUES)
    return json.dumps(root).encode()


def list_calls(obj, path):
    calls = [partial(compute_outputs, obj)]
    if hasattr(obj, "upsert"):
        ids = [f"new {i}" for i in range(len(TEXTS))]
        metadata = {name: [None] * len(TEXTS) for name in obj.metadata_columns_}
        conditions = {"tags": 1, "tag": "x", "text": TEXTS, "year": slice(1, 5)}
        calls += [
            partial(obj.search, '"the cat" -dog sa*', k=None, min_score=0.1),
            partial(obj.score_pairs, QUERIES, QUERIES),
            *(partial(obj.search, QUERIES, where={key: conditions.get(key)}) for key in metadata),
            lambda: obj.remove(obj.ids_[:1]),
            partial(obj.upsert, TEXTS, ids=ids, metadata=metadata),
        ]
    elif hasattr(obj, "partial_fit"):
        calls.append(partial(obj.partial_fit, TEXTS))
    return [*calls, calls[0], partial(save, obj, path)]


def load_and_use(path, mmap):
    obj, calls = load(path, mmap), []
    with suppress(ValueError):  # it is not fitted
        calls = list_calls(obj, path.with_suffix(".copy"))
    for call in calls:
        try:
            call()
        except MemoryError, NumbaError, SystemError:
            raise
        except Exception as error:
            if error.args == ("index is out of bounds",):  # from NUMBA_BOUNDSCHECK=1
                raise


def fuzz_contents(version, tree, arrays, rng, directory):
    arrays = list(arrays)
    if arrays and rng.random() < 0.6:
        index = rng.randrange(len(arrays))
        arrays[index] = np.ascontiguousarray(mutate_array(rng, arrays[index]))
    else:
        tree = mutate_tree(rng, tree)
    write_file(path := directory / "model", version, tree, arrays)
    with mock.patch.object(PagedBytes, "verify"):  # as if its checksums were recomputed
        return parse_or_reject(load_and_use, path, rng.random() < 0.5)


def fuzz_current_version(rng, directory):
    return fuzz_contents(FORMAT_VERSION, *rng.choice(get_encoded_samples()), rng, directory)


def fuzz_version_1(rng, directory):
    (path := directory / "original").write_bytes(rng.choice(get_version_1_files()))
    named = read_file(path, 1, False)
    arrays = [named[str(i)] for i in range(len(named) - 2)]
    return fuzz_contents(1, named["object"].tobytes(), arrays, rng, directory)


def fuzz_header(rng, directory):
    tree, arrays = rng.choice(get_encoded_samples())
    write_file(path := directory / "model", FORMAT_VERSION, tree, list(map(np.asarray, arrays)))
    content = path.read_bytes()
    header = content[8 : (end := 8 + int.from_bytes(content[:8], "little"))]
    if rng.random() < 0.3:
        header = mutate_bytes(rng, header)
    else:
        header = mutate_tree(rng, header).replace(b'": ', b'":').replace(b', "', b',"')
    header += b" " * (-(8 + len(header)) % 64)
    content = len(header).to_bytes(8, "little") + header + content[end:-8]
    path.write_bytes(content + xxh3_64(content).digest())
    return parse_or_reject(load_and_use, path, rng.random() < 0.5)


STORED_TARGETS = {
    "stored": fuzz_current_version,
    "version_1": fuzz_version_1,
    "header": fuzz_header,
}
