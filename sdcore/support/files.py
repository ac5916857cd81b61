"""Reading users' files, and writing whole files or none."""

import glob
import os
import re
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from sdcore.errors import Error
from sdcore.support import limits, traces

PathLike = str | os.PathLike[str]

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
PIECE_BYTES = 2**18

# What has been read in the present command, so that it never writes over its own input.
inputs: ContextVar[set[Path] | None] = ContextVar("inputs", default=None)


@contextmanager
def _reading(path: Path) -> Iterator[BinaryIO]:
    try:
        if (read := inputs.get()) is not None:
            read.add(path)
        with traces.doubting(), path.open("rb") as file:
            yield file
    except (OSError, ValueError) as error:
        raise Error(f"cannot read {path}: {getattr(error, 'strerror', error)}") from error


def beginning(path: Path) -> bytes:
    with _reading(path) as file:
        traces.have_read(path)
        return file.read(16)


def read_bytes(path: Path) -> bytes:
    # One read up to the limit would set that much memory aside, which is slow on Windows.
    pieces, size = [], 0
    with _reading(path) as file:
        while piece := file.read(PIECE_BYTES):
            pieces.append(piece)
            if (size := size + len(piece)) > limits.FILE_BYTES:
                raise Error(f"{path} is larger than the limit of {limits.FILE_BYTES >> 20} MiB")
    traces.have_read(path, content := b"".join(pieces))
    return content


def read_text(path: Path, encodings: list[str] = ENCODINGS) -> str:
    return decode(read_bytes(path), path, encodings)


def decode(content: bytes, path: Path, encodings: list[str] = ENCODINGS) -> str:
    """A file's text, with line feeds for line ends."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = _guessed(content, path, encodings)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _guessed(content: bytes, path: Path, encodings: list[str]) -> str:
    import charset_normalizer  # which is slow to import, and seldom needed

    # Equations look like noise to the detector, so no amount of it may rule an encoding out.
    readings = charset_normalizer.from_bytes(content, cp_isolation=encodings, threshold=99)
    if not readings:
        raise Error(f"{path} is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    return str(readings.best())


def legible(text: str) -> str:
    """A file's name or an argument, with a mark for each byte that was not UTF-8."""
    return re.sub("[\ud800-\udfff]", "\N{REPLACEMENT CHARACTER}", text)


def check_writable(path: PathLike) -> None:
    """Find out now, and not after hours of work, that a file cannot be written."""
    with _writing(path) as target:
        tempfile.TemporaryFile(dir=target.parent).close()


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A scratch path that takes the place of `path` if the block succeeds.

    The new file has the old one's permissions, and links to the old one lead to it.
    """
    with _writing(path) as target, leaving_in_order():
        prefix = f".sdcore-{target.name[:40]}-"
        for left in target.parent.glob(f"{glob.escape(prefix)}{'?' * 8}"):  # by a killed process
            shutil.rmtree(left, ignore_errors=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=prefix) as folder:
            yield (scratch := Path(folder, Path(path).name))
            if target.exists() and not (target.is_file() and target.stat().st_nlink == 1):
                with scratch.open("rb") as new, target.open("wb") as old:  # a pipe, or a hard link
                    shutil.copyfileobj(new, old)
                return
            if target.exists():
                _inherit(scratch, target)
            scratch.replace(target)


def _inherit(new: Path, old: Path) -> None:
    shutil.copystat(old, new)
    os.utime(new)
    if os.name == "posix":
        status = old.stat()
        for owner in (-1, status.st_uid):  # anybody may keep the group, and only root the owner
            with suppress(PermissionError):
                os.chown(new, owner, status.st_gid)


@contextmanager
def _writing(path: PathLike) -> Iterator[Path]:
    """Where a path leads, if it may be written. A failure within the block is an `Error`."""
    try:
        target = Path(os.path.realpath(path))
        if target.exists() and any(map(target.samefile, inputs.get() or ())):
            raise Error(f"{path} is one of this command's inputs; choose another name to write to")
        if target.exists() and not os.access(target, os.W_OK):
            raise Error(f"cannot write {path}: it is read-only")
        if not target.parent.is_dir():
            raise Error(f"cannot write {path}: there is no folder {Path(path).parent}")
        yield target
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror or error}") from error
    except UnicodeEncodeError as error:
        near = legible(error.object[max(0, error.start - 20) : error.end + 10])
        raise Error(f"cannot write {path}: a name near {near!r} is not UTF-8; rename it") from error


@contextmanager
def leaving_in_order() -> Iterator[None]:
    """Make SIGTERM unwind the stack, as Ctrl-C does, so that clean-up code runs."""
    usual = signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    if not (usual and threading.current_thread() is threading.main_thread()):
        yield
        return
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
