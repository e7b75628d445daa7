"""What a new process imports and compiles. These tests share the disk cache of the other tests."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import sktext

ROOT = Path(__file__).parents[1]


def run_python(*arguments, **variables):
    command, environment = [sys.executable, *arguments], os.environ | variables
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


def test_bm25_imports_no_slow_module():
    slow = {"pandas", "rapidfuzz", "scipy.special", "scipy.stats", "sklearn.pipeline", "tqdm"}
    code = (
        "import sys, sktext\n"
        "sktext.BM25Ranker().fit(['one cat', '一只猫']).search('cat')\n"
        "print(*sys.modules)"
    )
    imported = set(run_python("-c", code).stdout.split())
    assert "numba" in imported
    assert imported & slow == set()


def check_main_calls_after_compile():
    """Run in a new process, where no other test has loaded a kernel."""
    from sktext.__main__ import main
    from sktext.precompile import list_kernels
    from tests.storage.samples import compute_outputs, make_samples

    sys.argv[1:] = ["compile"]
    main()
    kernels = list_kernels()
    callees = {name for kernel in kernels for name in kernel.__code__.co_names}
    assert not (missed := [k for k in kernels if not k.signatures and k.__name__ not in callees]), (
        missed
    )
    compiled = {kernel: set(kernel.signatures) for kernel in kernels}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        for name, sample in make_samples().items():
            sktext.save(sample, path := Path(directory, name))
            for variant in (sample, sktext.load(path), sktext.load(path, mmap=True)):
                compute_outputs(variant)
    added = [(k.__name__, s) for k in kernels for s in k.signatures if s not in compiled[k]]
    assert not added, added


def test_nothing_is_compiled_after_the_compile_command():
    result = run_python("-c", "import tests.test_startup as t; t.check_main_calls_after_compile()")
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("Cached ")


def test_compile_command_fails_without_a_writable_directory(tmp_path):
    (tmp_path / "file").touch()
    code = (
        "import sktext.__main__, sktext.precompile, sktext.text.vocabulary as vocabulary\n"
        "sktext.precompile.compile_kernels = vocabulary.Vocabulary\n"
        "sktext.__main__.main()"
    )
    result = run_python("-c", code, "compile", NUMBA_CACHE_DIR=str(tmp_path / "file" / "cache"))
    assert result.returncode == 1
    assert "Set NUMBA_CACHE_DIR to a writable directory" in result.stderr
