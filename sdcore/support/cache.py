"""What has been compiled, on disk. Anything wrong with it only costs the time to compile again."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import platformdirs

MAX_BYTES = 256 * 2**20
LEAST_BYTES = 2**16  # that an entry counts for, which bounds their number too
SEAL_BYTES = 32
TRIMS = 16  # while a process writes as much as the cache holds
OWN_NAME = re.compile(r"[0-9a-f]{64}\.bin|[0-9a-f]{32}\.part")

_allowance = 0  # the bytes that may be written before the next trim


def folder() -> Path | None:
    """The user's own cache folder. None if others could put code in it."""
    path = Path(os.environ.get("SDCORE_CACHE") or platformdirs.user_cache_dir("sdcore"), "code")
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        return path.absolute() if _is_private(path.stat()) else None
    except OSError:
        return None


def _is_private(status: os.stat_result) -> bool:
    return not hasattr(os, "getuid") or (status.st_uid == os.getuid() and not status.st_mode & 0o22)


def named(identity: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(identity).encode(errors="surrogatepass")).hexdigest()


def remembered(identity: Iterable[str], make: Callable[[], bytes]) -> bytes:
    """What `make` gives, or gave before for the same identity."""
    if found := read(name := named(identity)):
        return found[0]
    content = make()
    if home := folder():
        write(home, name, content)
    return content


def read(name: str) -> tuple[bytes, str] | None:
    """A whole entry, and a name for just that content."""
    if not (home := folder()):
        return None
    path = home / f"{name}.bin"
    with suppress(OSError), open(path, "rb", buffering=0, opener=_open) as file:
        # Whoever can write above the folder could have swapped it since it was looked at.
        if _is_private(os.fstat(file.fileno())):
            seal, content = file.read(SEAL_BYTES), file.readall()
            if seal == _seal(name, content):
                with suppress(OSError):
                    os.utime(path)
                return content, seal.hex()
    return None


def write(home: Path, name: str, content: bytes) -> str | None:
    """Readers see the whole entry or none. Gives a name for the content, if it was written."""
    global _allowance
    if len(content) > MAX_BYTES // 2:
        return None
    seal, scratch = _seal(name, content), home / f"{os.urandom(16).hex()}.part"
    try:
        with open(scratch, "xb", opener=_open) as file:
            file.writelines([seal, content])
        scratch.replace(home / f"{name}.bin")
        if (_allowance := _allowance - max(len(content), LEAST_BYTES)) < 0:
            _allowance = MAX_BYTES // TRIMS
            _trim(home, MAX_BYTES - _allowance)
    except OSError:
        with suppress(OSError):
            scratch.unlink()
        return None
    return seal.hex()


def _open(path: str, flags: int) -> int:
    """A link could lead to a file of the user's whose contents came from someone else."""
    return os.open(path, flags | getattr(os, "O_NOFOLLOW", 0), 0o600)


def _seal(name: str, content: bytes) -> bytes:
    digest = hashlib.sha256(name.encode())
    digest.update(content)
    return digest.digest()


def _trim(home: Path, room: int) -> None:
    """Drop the entries that were used longest ago, and with them what killed processes left."""
    entries = []
    for entry in os.scandir(home):
        if OWN_NAME.fullmatch(entry.name):  # the user may have had a folder of this name already
            with suppress(OSError):  # another process may be trimming too
                entries.append((entry.stat(), entry.path))
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
        if (room := room - max(status.st_size, LEAST_BYTES)) < 0:
            with suppress(OSError):
                os.unlink(path)
