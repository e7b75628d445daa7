"""The command line: ``python -m sktext compile``."""

import argparse
import os
import sys


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m sktext")
    commands = parser.add_subparsers(required=True, metavar="command")
    description = (
        "Compile all kernels and cache them on disk, so that later processes compile nothing. "
        "NUMBA_CACHE_DIR sets the directory. The cache is specific to the processor model, unless "
        "NUMBA_CPU_NAME and NUMBA_CPU_FEATURES have the same values here and in those processes."
    )
    commands.add_parser("compile", help="compile and cache all kernels", description=description)
    parser.parse_args()

    from .precompile import compile_kernels, list_kernels  # slow to import, and unused by --help

    compile_kernels()
    paths: list = [path for kernel in list_kernels() for path in kernel.find_cache_files()]
    if None in paths:
        sys.exit(
            "The compiled kernels could not be written to disk. Set NUMBA_CACHE_DIR to a writable "
            "directory, for this command and for the processes that use sktext."
        )
    print(f"Cached {len(paths)} kernels in {os.path.commonpath(paths)}")


if __name__ == "__main__":
    main()
