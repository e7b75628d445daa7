"""Measure a sktext call and a peer's call in one process, interleaved, and check their results."""

import ctypes
import gc
import math
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sktext.utils.cache import clear_caches

type Call = Callable[[], Any]
type Check = Callable[[Any, Any], object]
type Clock = Callable[[], float]
type Row = Comparison | Metric

QUICK_VARIABLE = "SKTEXT_BENCHMARK_QUICK"

_QUICK_DIVISOR = 20
_N_ROUNDS = 5
_SECONDS_PER_SIDE = 0.5


@dataclass(frozen=True)
class Measurement:
    """The duration of one call, and the increase in peak resident memory that it causes."""

    seconds: float
    megabytes: float | None = None


@dataclass(frozen=True)
class Comparison:
    """A table row that compares sktext with a peer. `agreement` states how the results compare."""

    job: str
    measurement: Measurement
    peer_name: str
    peer_measurement: Measurement
    agreement: str

    @property
    def ratio(self) -> float:
        """The peer's duration divided by sktext's."""
        return self.peer_measurement.seconds / self.measurement.seconds


@dataclass(frozen=True)
class Metric:
    """A table row for a figure that is not a timing, such as a recall or a file size."""

    name: str
    value: str


def is_quick_run() -> bool:
    """Return whether ``--quick`` was passed."""
    return QUICK_VARIABLE in os.environ


def scale_size(size: int) -> int:
    """Return `size`, or a twentieth of it under ``--quick``."""
    return max(size // _QUICK_DIVISOR, 1) if is_quick_run() else size


def make_batches[T](items: list[T], batch_size: int, n_batches: int) -> list[list[T]]:
    """Split the first ``batch_size * n_batches`` items into lists. ``--quick`` returns fewer."""
    starts = range(0, batch_size * scale_size(n_batches), batch_size)
    return [items[start : start + batch_size] for start in starts]


def read_memory_megabytes(field: str = "VmHWM") -> float:
    """Return a field of Linux's ``/proc/self/status``; by default, the peak resident size."""
    kibibytes = Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]
    return int(kibibytes) * 1024 / 1e6


def measure_call(call: Call, clock: Clock = time.process_time) -> tuple[Measurement, Any]:
    """Run `call` once, and return its measurement and its result."""
    clear_caches()
    gc.collect()
    gc.freeze()  # Otherwise each collection during the call would traverse the inputs.
    ctypes.CDLL(None).malloc_trim(0)  # Reused free pages would not raise the resident size.
    Path("/proc/self/clear_refs").write_text("5")  # Resets VmHWM.
    initial_megabytes, start = read_memory_megabytes("VmRSS"), clock()
    result = call()
    seconds = clock() - start
    return Measurement(seconds, max(read_memory_megabytes() - initial_megabytes, 0)), result


def compare_timings(
    job: str,
    call: Call,
    peer_name: str,
    peer_call: Call,
    *,
    check: Check | None = None,
    agreement: str | None = None,
    clock: Clock = time.process_time,
    seconds_per_side: float = _SECONDS_PER_SIDE,
) -> Comparison:
    """Measure the minimum duration and the peak memory of `call` and of `peer_call`.

    Each is called at least twice: for `check`, which also compiles kernels, and for its memory.
    The two then alternate until each has used its time budget.

    Parameters
    ----------
    job, peer_name : str
        Cells of the row.
    call, peer_call : callable
        Both take no arguments, and start from the same raw input.
    check : callable, optional
        ``check(result, peer_result)`` raises `AssertionError` if the results differ.
    agreement : str, optional
        The row's "Results" cell. The default is "equal", which requires `check`.
    clock : callable, default=time.process_time
        CPU time counts every thread of this process. Pass `time.perf_counter` for a job that
        waits for the disk or for another process.
    seconds_per_side : float, default=0.5
        The time budget.
    """
    if check is None and agreement is None:
        raise ValueError(f"Pass check, or describe the results in agreement. Got job={job!r}.")
    calls = (call, peer_call)
    warm_ups, results = zip(*(measure_call(side, clock) for side in calls), strict=True)
    if check is not None:
        check(*results)
    del results
    measurements = [measure_call(side, clock)[0] for side in calls]
    durations = [[measurement.seconds] for measurement in measurements]
    for round_index in range(_N_ROUNDS):
        budget = seconds_per_side * (round_index + 1) / _N_ROUNDS
        budget /= _QUICK_DIVISOR if is_quick_run() else 1
        for side, side_durations in zip(calls, durations, strict=True):
            side_durations += _repeat_call(side, budget - math.fsum(side_durations), clock)
    measurement, peer_measurement = (
        replace(measurement, seconds=min(warm_up.seconds, *seconds))
        for measurement, warm_up, seconds in zip(measurements, warm_ups, durations, strict=True)
    )
    return Comparison(job, measurement, peer_name, peer_measurement, agreement or "equal")


def compare_latencies[T](
    job: str,
    requests: Sequence[T],
    function: Callable[[T], Any],
    peer_name: str,
    peer_function: Callable[[T], Any],
    *,
    check: Check | None = None,
    agreement: str | None = None,
) -> Comparison:
    """Measure the mean duration of one call over varied `requests`, as a service receives them.

    `check` is applied to the results of each request. See `compare_timings` for the parameters.
    """

    def make_loop(handle_request: Callable[[T], Any]) -> Call:
        def handle_requests() -> None:
            for request in requests:
                handle_request(request)

        return handle_requests

    def check_requests(*_: None) -> None:
        for request in requests:
            check(function(request), peer_function(request))

    total = compare_timings(
        job,
        make_loop(function),
        peer_name,
        make_loop(peer_function),
        check=check_requests if check else None,
        agreement=agreement,
    )
    measurement, peer_measurement = (
        replace(side, seconds=side.seconds / len(requests))
        for side in (total.measurement, total.peer_measurement)
    )
    return replace(total, measurement=measurement, peer_measurement=peer_measurement)


def _repeat_call(call: Call, budget_seconds: float, clock: Clock) -> list[float]:
    """Call `call` until `budget_seconds` have elapsed, and return the durations."""
    durations, deadline = [], clock() + budget_seconds
    while clock() < deadline:
        clear_caches()
        start = clock()
        result = call()
        durations.append(clock() - start)
        del result  # Deallocation is not timed.
    return durations
