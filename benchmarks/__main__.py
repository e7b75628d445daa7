"""Run the speed benchmarks, each section in its own process, and print Markdown tables."""

import argparse
import os
import pkgutil
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import sktext

from . import sections
from .harness import QUICK_VARIABLE
from .report import run_section, write_section

MANUAL_PATH = Path(__file__).parents[1] / "docs" / "benchmarks.md"
# Libraries read these when they are imported, so the parent process sets them.
THREAD_VARIABLES = (
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "RAYON_NUM_THREADS",
)


def find_sections() -> list[str]:
    """Return the names of the public modules of `benchmarks.sections`, without importing them."""
    modules = pkgutil.iter_modules(sections.__path__)
    return sorted(module.name for module in modules if not module.name.startswith("_"))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", choices=find_sections(), help="default: all")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--quick", action="store_true", help="smoke test on 5%% of the input")
    mode.add_argument("--write", action="store_true", help="update docs/benchmarks.md")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"), TOKENIZERS_PARALLELISM="false")
    if arguments.quick:
        os.environ[QUICK_VARIABLE] = "1"
    print(f"Measuring {Path(sktext.__file__).parent}", file=sys.stderr)
    failed_sections = []
    for name in arguments.sections or find_sections():
        start = time.perf_counter()
        try:
            with ProcessPoolExecutor(1, get_context("spawn")) as executor:
                markdown = executor.submit(run_section, name).result()
        except Exception:
            traceback.print_exc()
            failed_sections.append(name)
            continue
        print(f"{name} took {time.perf_counter() - start:.0f} s\n", file=sys.stderr)
        print(markdown, end="", flush=True)
        if arguments.write:
            write_section(MANUAL_PATH, name, markdown, find_sections())
    if failed_sections:
        sys.exit(f"These sections failed: {', '.join(failed_sections)}.")


if __name__ == "__main__":
    main()
