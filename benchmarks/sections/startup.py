"""Start-up.

A new process imports the library, indexes two texts and runs one query. Time and memory are those
of the whole process. bm25s uses its NumPy backend, which compiles nothing. sktext compiles its
kernels once and caches them.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from operator import attrgetter

from ..harness import Comparison, Measurement, Row, is_quick_run

TEXTS = ["refunds take five days", "track your parcel online"]
PROGRAM = f"""
from sktext import BM25Ranker
assert BM25Ranker().fit({TEXTS}).search("parcel").indices[0] == 1
"""
PEER_PROGRAM = f"""
import bm25s
index = bm25s.BM25()
index.index(bm25s.tokenize({TEXTS}, show_progress=False), show_progress=False)
query = bm25s.tokenize("parcel", show_progress=False)
assert index.retrieve(query, k=1, show_progress=False).documents[0, 0] == 1
"""
BASELINE_IMPORTS = ("import sklearn", "import sklearn.feature_extraction.text")
EPILOGUE = """
import time
seconds = time.process_time()
from benchmarks.harness import read_memory_megabytes
print(seconds, read_memory_megabytes())
"""


def measure_program(program: str, directory: str, kernel_cache: str = "kernels") -> Measurement:
    environment = os.environ | {
        "NUMBA_CACHE_DIR": os.path.join(directory, kernel_cache),
        "PYTHONPYCACHEPREFIX": os.path.join(directory, "bytecode"),
        "PYTHONDONTWRITEBYTECODE": "",
    }
    output = subprocess.check_output([sys.executable, "-c", program + EPILOGUE], env=environment)
    return Measurement(*map(float, output.split()))


def measure_rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as directory:
        programs = PROGRAM, PEER_PROGRAM, *BASELINE_IMPORTS
        # The first round compiles the kernels, and the bytecode that an installation would have.
        _, *rounds = [
            [measure_program(program, directory) for program in programs]
            for _ in range(2 if is_quick_run() else 6)
        ]
        uncached = measure_program(PROGRAM, directory, kernel_cache="empty")
    cached, peer, *baselines = (
        min(side, key=attrgetter("seconds")) for side in zip(*rounds, strict=True)
    )
    job = "Import and first search"
    yield Comparison(f"{job}, cached", cached, "bm25s", peer, "same top hit")
    yield Comparison(f"{job}, empty cache", uncached, "bm25s", peer, "same top hit")
    for name, baseline in zip(BASELINE_IMPORTS, baselines, strict=True):
        yield Comparison(f"{job}, cached", cached, name, baseline, "import only")
