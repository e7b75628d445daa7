"""Run seeded cases under resource limits: ``python -m tests.fuzz.runner START STOP TARGET...``.

Each case prints its name before it runs and its outcome afterward, so a crash names its case.
"""

import faulthandler
import random
import resource
import signal
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

from .stored_files import STORED_TARGETS
from .text_formats import TEXT_TARGETS

TARGETS = TEXT_TARGETS | STORED_TARGETS
MAX_CASE_SECONDS = 5  # of processor time; no input exceeds a megabyte
KILL_SECONDS = 60  # includes compilation
MAX_ADDED_BYTES = 2**31  # of address space


def set_soft_limit(kind, value):
    resource.setrlimit(kind, (value, resource.getrlimit(kind)[1]))


def run_case(name, seed, directory):
    """Return the outcome of a case and its processor time."""
    start = time.process_time()
    set_soft_limit(resource.RLIMIT_CPU, int(start) + KILL_SECONDS)
    n_pages = int(Path("/proc/self/statm").read_text().split()[0])
    set_soft_limit(resource.RLIMIT_AS, n_pages * resource.getpagesize() + MAX_ADDED_BYTES)
    try:
        outcome = TARGETS[name](random.Random(f"{name} {seed}"), directory)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        frame = next((f for f in frames[::-1] if "/sktext/" in f.filename), frames[-1])
        outcome = f"FAILED {error!r:.120} at {Path(frame.filename).name}:{frame.lineno}"
    return outcome, time.process_time() - start


def main(start, stop, *names):
    faulthandler.enable()
    faulthandler.register(signal.SIGXCPU, chain=True)
    set_soft_limit(resource.RLIMIT_CORE, 0)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as directory:
        for name in names:
            for seed in range(int(start), int(stop)):
                print(name, seed, end=" ", flush=True)
                outcome, seconds = run_case(name, seed, Path(directory))
                if seconds > MAX_CASE_SECONDS:  # the first run may have compiled kernels
                    outcome, seconds = run_case(name, seed, Path(directory))
                print(f"FAILED in {seconds:.0f} s" if seconds > MAX_CASE_SECONDS else outcome)


if __name__ == "__main__":
    main(*sys.argv[1:])
