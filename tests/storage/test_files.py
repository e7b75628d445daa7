"""Saving is atomic, and mapped files are shared."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from sktext import BM25Ranker, load, save
from tests.contract import TEXTS

from .samples import compute_outputs

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses signals, limits and links")


@pytest.mark.parametrize(
    ("setup", "status", "n_files"),
    [
        # The system kills the process at the moment that its file reaches the limit.
        ("signal.signal(signal.SIGXFSZ, signal.SIG_DFL)", -signal.SIGXFSZ, 2),
        ("pass", 1, 1),  # the write fails instead, as on a full disk
    ],
    ids=["killed", "disk full"],
)
def test_failed_save_keeps_old_file(path, setup, status, n_files):
    save("old", path)
    code = (
        "import resource, signal, sys, numpy; from sktext import save\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        f"resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6)); {setup}\n"
        "save(numpy.ones(10**6), sys.argv[1])"
    )
    result = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True)
    assert result.returncode == status
    assert status < 0 or "File too large" in result.stderr
    assert load(path) == "old"
    assert len(list(path.parent.iterdir())) == n_files


def test_interrupted_save_keeps_old_file_only(path, monkeypatch):
    save("old", path)
    # The handler itself, since a test run in the background ignores the signal.
    monkeypatch.setattr(os, "fsync", lambda _: signal.default_int_handler(signal.SIGINT, None))
    with pytest.raises(KeyboardInterrupt):
        save("new", path)
    assert load(path) == "old"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("size", [2**20 - 1, 2**20, 2**22, 2**22 + 2**20 + 3])
def test_save_writes_same_bytes_without_disk_hints(path, size, monkeypatch):
    arrays = [np.random.default_rng(0).integers(256, size=n, dtype=np.uint8) for n in (5, size, 64)]
    save(arrays, path)
    for mmap in (False, True):
        np.testing.assert_equal(load(path, mmap), arrays)

    def raise_unsupported(*_):
        raise OSError("not supported")

    for name in ("posix_fallocate", "posix_fadvise"):
        monkeypatch.setattr(os, name, raise_unsupported, raising=False)
    save(arrays, other := path.with_name("other"))
    assert other.read_bytes() == path.read_bytes()


def test_save_over_mapped_file_keeps_mapping_valid(path):
    ranker = BM25Ranker().fit(TEXTS * 500)
    save(ranker, path)
    mapped = load(path, mmap=True)
    save("short", path)
    np.testing.assert_equal(compute_outputs(mapped), compute_outputs(ranker))
    assert load(path) == "short"


def test_save_keeps_link_and_permissions(path):
    save("old", path)
    path.chmod(0o600)
    (link := path.with_name("link")).symlink_to(path)
    save("new", link)
    assert (link.is_symlink(), load(path), path.stat().st_mode & 0o777) == (True, "new", 0o600)


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can set an owner")
def test_save_keeps_owner(path):
    save("old", path)
    os.chown(path, 1234, 5678)
    save("new", path)
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


def test_save_rejects_paths_that_are_not_files(path):
    with pytest.raises(FileNotFoundError, match="Create it first"):
        save("x", path / "deeper")
    with pytest.raises(OSError, match="is a directory"):
        save("x", path.parent)
    with pytest.raises(FileNotFoundError):
        load(path)


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's account of shared pages")
def test_processes_share_a_mapped_index(path):
    words = np.random.default_rng(0).integers(0, 5000, (20_000, 30))
    save(BM25Ranker().fit([" ".join(map(str, row)) for row in words]), path)
    mapped = load(path, mmap=True)
    code = "import sys, sktext; index = sktext.load(sys.argv[1], mmap=True); print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, path], **pipes) as other:
        other.stdout.readline()
        (mapping,) = (m for m in psutil.Process().memory_maps() if Path(m.path) == path.resolve())
        other.communicate(b"\n")
    # Postings are read on demand, and the kernel maps a varying number of neighboring pages.
    assert 0 < mapping.rss < path.stat().st_size
    assert mapping.anonymous == 0
    assert mapping.shared_clean + mapping.shared_dirty > mapping.rss / 2
    assert mapped.n_documents_ == len(words)
