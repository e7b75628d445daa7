"""Reading files that may be compressed, and writing files atomically."""

import codecs
import errno
import io
import os
import re
import secrets
import stat
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, BinaryIO

_DECOMPRESSOR = re.compile("zlib|lzma|zip|zstd|isal", re.IGNORECASE)


def read_lines(
    path: str | os.PathLike, strip: bool = True, encoding: str = "utf-8"
) -> Iterator[tuple[int, str]]:
    """Yield the line number and the text of each line that is not blank."""
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    with open_bytes(path) as file, io.TextIOWrapper(file, codec) as text:
        try:
            for number, line in enumerate(text, 1):
                if "\0" in line:
                    raise UnicodeError("it contains NUL bytes, as UTF-16 does")
                if stripped := line.strip():
                    yield number, stripped if strip else line.removesuffix("\n")
        except UnicodeError as error:
            raise ValueError(
                f"{path} is not {encoding.upper()} text ({error}). Save it as UTF-8."
            ) from None


@contextmanager
def open_bytes(path: str | os.PathLike, member: str | None = None) -> Iterator[IO[bytes]]:
    """Open the decompressed bytes of a file, or of one `member` of a zip archive."""
    from xopen import xopen

    try:
        with ExitStack() as stack:
            if Path(path).suffix.lower() == ".zip":
                try:
                    archive = stack.enter_context(zipfile.ZipFile(path))
                    file = stack.enter_context(archive.open(_select_member(archive, member)))
                except RuntimeError as error:  # a password, or Windows' Deflate64 for large files
                    raise ValueError(f"Cannot unpack {path} ({error}). Extract it first.") from None
                yield file
            elif member is not None:
                raise ValueError(f"member is for zip archives, but the file is {path}.")
            else:
                yield stack.enter_context(xopen(path, "rb", threads=0))
    except Exception as error:
        # Each decompressor has its own class of error, and bz2's is an OSError without an errno.
        # A corrupt zip directory makes a seek fail with EINVAL.
        is_corrupt = isinstance(error, EOFError | OSError) or _DECOMPRESSOR.search(
            repr(type(error))
        )
        if not is_corrupt or getattr(error, "errno", None) not in (None, errno.EINVAL):
            raise
        raise ValueError(f"{path} is truncated or corrupt ({error}). Copy it again.") from error


def _select_member(archive: zipfile.ZipFile, member: str | None) -> str:
    names = [n for n in archive.namelist() if not n.endswith("/") and not n.startswith("__MACOSX")]
    if member in names or (member is None and len(names) == 1):
        return member or names[0]
    raise ValueError(
        f"{archive.filename} contains the files {names[:20]}. Extract one or, for word vectors, "
        "name it as member."
    )


@contextmanager
def open_atomic(path: str | os.PathLike) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` once it is complete and synced to disk.

    Symbolic links, permissions and, where the process may set them, the owner and group are kept.
    """
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"The directory {target.parent} does not exist. Create it first.")
    if target.exists() and not target.is_file():
        raise OSError(f"{os.fspath(path)} is a directory or a device. Pass the path of a file.")
    temporary = target.with_name(f".sktext-{secrets.token_hex(8)}.tmp")
    try:
        with open(temporary, "xb") as file:
            if target.exists():
                _copy_ownership(target.stat(), file.fileno())
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


def _copy_ownership(status: os.stat_result, descriptor: int) -> None:
    # Separate calls, because any user may set the group but only root may set the owner.
    for owner, group in ((-1, status.st_gid), (status.st_uid, -1)) if os.name == "posix" else ():
        with suppress(OSError):
            os.fchown(descriptor, owner, group)
    with suppress(OSError):  # the file system has no permissions
        os.fchmod(descriptor, stat.S_IMODE(status.st_mode))
