"""The disk cache of compiled kernels. Its failures cost only a compilation in memory.

Numba's own cache misses changes in callees and in its settings, and is not read from a read-only
directory.
"""

import os
import pickle
import re
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import numba
from numba.core.caching import NullCache, UserWideCacheLocator
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import AppDirs
from xxhash import xxh3_64_digest, xxh3_64_hexdigest, xxh3_64_intdigest

config: Any = numba.config  # its attributes are created at run time

_RELATIVE_IMPORT = re.compile(r"^ *from (\.+)([\w.]*) import (\([^)]*|.*)", re.MULTILINE)
_CHECKSUM_SIZE = 8


class KernelCache(NullCache):
    """One file for each signature, CPU and setting of one kernel.

    The sources seed the file's checksum, so a stale file is replaced like a corrupt one.
    """

    def __init__(self, function: Any) -> None:
        self._source, self._name = Path(function.__code__.co_filename), function.__name__
        self._modules = _list_dependencies(self._source)
        digests = [numba.__version__, *(module.digest for module in self._modules)]
        self._seed = xxh3_64_intdigest("".join(digests).encode())
        self.paths: dict[tuple, Path] = {}  # of the signatures that were read or written

    def load_overload(self, signature: tuple, target_context: Any) -> Any:
        for path in self._list_paths(signature, target_context):
            with suppress(OSError):
                content = path.read_bytes()
                checksum, payload = content[:_CHECKSUM_SIZE], content[_CHECKSUM_SIZE:]
                if checksum == xxh3_64_digest(payload, self._seed):
                    self.paths[signature] = path
                    # Without Numba's registries, which take longer to import than all kernels.
                    return CompileResult._rebuild(target_context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: tuple, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses that are valid only in this process
            return
        payload = dumps(result._reduce())
        for path in self._list_paths(signature, result.target_context):
            temporary = path.with_suffix(f".{uuid4().hex}")
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                temporary.write_bytes(xxh3_64_digest(payload, self._seed) + payload)
                os.replace(temporary, path)
                self.paths[signature] = path
                return
            with suppress(OSError):
                temporary.unlink()

    def _list_paths(self, signature: tuple, target_context: Any) -> list[Path]:
        if any(not m.stamp or m.stamp != _read_stamp(m.path) for m in self._modules):
            return []  # an upgrade or an edit since the import: the files may not be the code
        settings = config.BOUNDSCHECK, int(config.OPT), config.LOOP_VECTORIZE, config.ENABLE_AVX
        key = repr((sys.implementation.cache_tag, sys.flags.gil, settings, str(signature)))
        digest = xxh3_64_hexdigest(f"{key}{target_context.codegen().magic_tuple()}".encode())
        name = f"{self._source.stem}.{self._name}.{digest}.nbc"
        return [directory / name for directory in _list_directories(self._source)]


def _list_directories(source: Path) -> list[Path]:
    """Return the directories for the kernels of `source`. All are read, and one is written."""
    subdirectory = UserWideCacheLocator.get_suitable_cache_subpath(str(source))
    if config.CACHE_DIR:
        return [Path(config.CACHE_DIR, subdirectory)]
    user_directory = AppDirs(appname="numba", appauthor=False).user_cache_dir
    return [source.parent / "__pycache__", Path(user_directory, subdirectory)]


class _Module(NamedTuple):
    """A source file when it was first seen, and the files of its relative imports."""

    path: Path
    stamp: tuple[int, int] | None
    digest: str
    imports: list[Path]


def _read_stamp(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_mtime_ns, status.st_size
    return None


@cache
def _list_dependencies(source: Path) -> list[_Module]:
    """Return `source` and all that it imports from the package, directly or not."""
    paths = [source]
    for path in paths:
        paths += [imported for imported in _scan_module(path).imports if imported not in paths]
    return list(map(_scan_module, paths))


@cache
def _scan_module(path: Path) -> _Module:
    if (stamp := _read_stamp(path)) is None:  # in an archive, or installed without sources
        return _Module(path, None, "", [])
    content, candidates = path.read_bytes(), []
    for dots, module, names in _RELATIVE_IMPORT.findall(content.decode()):
        parent = os.path.join(path.parents[len(dots) - 1], *module.split("."))
        candidates.append(f"{parent}.py")
        if os.path.isdir(parent):  # the names are modules, or come from its __init__
            modules = ["__init__", *re.findall(r"\w+", names)]
            candidates += [os.path.join(parent, f"{name}.py") for name in modules]
    imports = list(map(Path, filter(os.path.isfile, candidates)))
    return _Module(path, stamp, xxh3_64_hexdigest(content), imports)
