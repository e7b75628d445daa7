"""Worker threads cancel an unfinished pair after a `KeyboardInterrupt` in the caller."""

import threading

import numpy as np
import ot
import pytest

from sktext import WMDSimilarity, WordVectors
from sktext.transport import _solver_kernels, search, sinkhorn, solver
from sktext.utils import parallel

WORDS = [f"w{i}" for i in range(1200)]
VECTORS = WordVectors(WORDS, np.random.default_rng(0).normal(size=(len(WORDS), 4)))


@pytest.mark.parametrize(
    ("module", "step", "call", "entropy"),
    [
        (solver, "compute_word_costs", "distance", 0),
        (_solver_kernels, "run_pivots", "distance", 0),
        (_solver_kernels, "run_pivots", "search", 0),
        (search, "compute_rwmd_forward", "search", 0),
        (ot, "sinkhorn", "distance", 0.05),
    ],
)
def test_worker_threads_stop_after_interrupt(module, step, call, entropy, monkeypatch):
    monkeypatch.setattr(solver, "_CELLS_PER_STEP", 2**14)
    monkeypatch.setattr(sinkhorn, "_ITERATIONS_PER_CALL", 1)
    ranker = WMDSimilarity(VECTORS, entropy=entropy, n_jobs=2).fit([WORDS[:600]])
    original, has_started, calls = getattr(module, step), threading.Event(), []

    def wait_for_cancellation(*arguments, **options):
        calls.append(step)
        has_started.set()
        assert parallel._worker.canceled.wait(100)
        return original(*arguments, **options)

    def raise_interrupt(future):
        assert has_started.wait(100)
        raise KeyboardInterrupt

    monkeypatch.setattr(module, step, wait_for_cancellation)
    monkeypatch.setattr(parallel.Future, "result", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        getattr(ranker, call)([WORDS[600:], WORDS[599:]])
    assert 1 <= len(calls) <= 2  # one for each thread
