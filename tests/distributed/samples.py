"""Texts, and collections of them whose partitions are uneven or empty."""

import os
import signal
from itertools import pairwise

import dask
import dask.bag as db
import numpy as np

from sktext import WordVectors

_rng = np.random.default_rng(0)
WORDS = [f"w{i}" for i in range(400)]
_ZIPF = 1 / np.arange(1, len(WORDS) + 1)
# Later texts are longer, so a shard's own statistics differ from those of the whole.
TEXTS = [
    " ".join(_rng.choice(WORDS, _rng.integers(0, 4 + i // 10), p=_ZIPF / _ZIPF.sum()))
    for i in range(300)
]
QUERIES = [*TEXTS[5::40], "w0", "unknown", ""]
VECTORS = WordVectors(WORDS[:350], _rng.normal(size=(350, 8)))
PARTITION_BOUNDS = [0, 0, 1, 90, 90, 100, 130, 170, 200, 220, 260, 300]


def make_bag(items):
    parts = (dask.delayed(list)(tuple(items[a:b])) for a, b in pairwise(PARTITION_BOUNDS))
    return db.from_delayed(list(parts))


def kill_worker_once(collection, marker):
    """The worker that first computes the partition with text 150 is killed."""

    def check_partition(texts):
        texts = list(texts)
        if TEXTS[150] in texts and len(texts) == 40 and not os.path.exists(marker):
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return texts

    return collection.map_partitions(check_partition)


def assert_same_hits(ours, expected):
    for name in ("offsets", "indices", "ids", "scores"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(expected, name), err_msg=name)
