"""The disk cache of kernels never changes a result, and never causes a failure."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from llvmlite.binding import get_host_cpu_name

from sktext import utils

CALLEE = (
    "from . import constants\nfrom .utils.jit import inline_kernel\n"
    "@inline_kernel\ndef get_step():\n    return constants.STEP * {}\n"
)
CALLER = (
    "from ._callee_kernels import get_step\nfrom .utils.jit import kernel\n"
    "@kernel\ndef increment(x):\n    return x + get_step()\n"
)


@pytest.fixture
def package(tmp_path):
    """A package with sktext's decorators and two kernel files, which compiles quickly."""
    package = tmp_path / "example"
    (package / "utils").mkdir(parents=True)
    for name in ("jit.py", "kernel_cache.py", "kernel_compiler.py", "kernel_dispatch.py"):
        shutil.copy(Path(utils.__file__).with_name(name), package / "utils")
    (package / "_callee_kernels.py").write_text(CALLEE.format(1))
    (package / "constants.py").write_text("STEP = 1")
    (package / "_caller_kernels.py").write_text(CALLER)
    return package


def run_kernel(package, setup="", **variables):
    """Return the result of ``increment(10)`` in a new process, and its number of cache hits."""
    code = (
        f"{setup}\nfrom example._caller_kernels import increment\n"
        "print(increment(10), increment.stats.cache_hits.total())"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(package.parent / "cache")} | variables
    command = [sys.executable, "-B", "-c", code]
    result = subprocess.run(command, cwd=package.parent, env=environment, capture_output=True)
    assert result.stderr == b""
    return tuple(map(int, result.stdout.split()))


def test_cache_is_invalidated_by_a_callee_in_another_file(package):
    assert [run_kernel(package), run_kernel(package)] == [(11, 0), (11, 1)]
    (package / "_callee_kernels.py").write_text(CALLEE.format(2))
    assert run_kernel(package) == (12, 0)
    (package / "constants.py").write_text("STEP = 3")
    assert run_kernel(package) == (16, 0)
    (package / "_unrelated_kernels.py").write_text(CALLEE.format(1))
    assert run_kernel(package) == (16, 1)


def test_upgrade_during_a_process_leaves_no_stale_entry(package):
    upgrade = (
        "import pathlib, example._caller_kernels\n"
        "pathlib.Path('example/constants.py').write_text('STEP = 200')"
    )
    assert [run_kernel(package, upgrade), run_kernel(package)] == [(11, 0), (210, 0)]


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [("NUMBA_BOUNDSCHECK", "0", "1"), ("NUMBA_CPU_NAME", "generic", get_host_cpu_name())],
)
def test_each_setting_has_its_own_entry(package, name, first, second):
    results = [run_kernel(package, **{name: value}) for value in (first, second, first)]
    assert results == [(11, 0), (11, 0), (11, 1)]


@pytest.mark.parametrize(
    "corrupt",
    [lambda _: b"", lambda data: data[:500] + bytes(100) + data[600:]],
    ids=["empty", "altered"],
)
def test_corrupt_cache_is_rebuilt(package, corrupt):
    run_kernel(package)
    for path in package.parent.rglob("*.nbc"):
        path.write_bytes(corrupt(path.read_bytes()))
    assert [run_kernel(package), run_kernel(package)] == [(11, 0), (11, 1)]


@pytest.mark.skipif(os.name != "posix", reason="limits the file size")
def test_full_disk_compiles_in_memory(package):
    setup = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert run_kernel(package, setup) == (11, 0)


def test_read_only_installation_reads_its_cache(package):
    # Permissions would not stop the superuser.
    deny_writes = (
        "import pathlib\ndef deny(*_): raise PermissionError\npathlib.Path.write_bytes = deny"
    )
    variables = {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": str(package.parent / "user")}
    results = [run_kernel(package, setup, **variables) for setup in (deny_writes, "", deny_writes)]
    assert results == [(11, 0), (11, 0), (11, 1)]


def test_unwritable_installation_uses_the_user_cache(package):
    (package / "__pycache__").write_text("a file, so that no directory can be created")
    home = str(package.parent / "user")
    variables = {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": home, "HOME": home}
    assert [run_kernel(package, **variables) for _ in range(2)] == [(11, 0), (11, 1)]
