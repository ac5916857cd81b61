"""What reading a model found in the file system, so that the cache can tell if it still holds.

Readers therefore look at files only through `files` and `look`, and warn only through `warn`.
"""

import hashlib
import unicodedata
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
Question = tuple[str, ...]  # the name of one of `QUESTIONS`, a path, and any further arguments


def digest(path: Path) -> str | None:
    if not path.is_file():  # a pipe can be read only once
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0


def matches(folder: Path, pattern: str) -> list[Path]:
    return sorted(folder.glob(pattern))


def alike(folder: Path, name: str) -> Path:
    """The entry of this name, or else one that differs from it only in letter case."""

    def fold(name: str) -> str:
        return unicodedata.normalize("NFC", name).casefold()

    if (exact := folder / name).exists():
        return exact
    return next((e for e in sorted(folder.iterdir()) if fold(e.name) == fold(name)), exact)


_asked: list[Any] = [digest, size, matches, alike, Path.is_file, Path.is_dir, Path.resolve]
QUESTIONS = {each.__name__: each for each in _asked}


@dataclass
class Trace:
    answers: dict[Question, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    sound: bool = True  # whether each question had an answer, and always the same


_trace: ContextVar[Trace | None] = ContextVar("trace", default=None)


@contextmanager
def tracing() -> Iterator[Trace]:
    token = _trace.set(trace := Trace())
    try:
        yield trace
    finally:
        _trace.reset(token)


def look(question: Callable[..., T], path: Path, *more: str) -> T:
    """Ask one of `QUESTIONS`."""
    with doubting():
        answer = question(path, *more)
    _note((question.__name__, str(path), *more), answer)
    return answer


def have_read(path: Path, content: bytes | None = None) -> None:
    """Without the `content`, a library is about to read the file."""
    if _trace.get():
        found = digest(path) if content is None else hashlib.sha256(content).hexdigest()
        _note((digest.__name__, str(path)), found)


@contextmanager
def doubting() -> Iterator[None]:
    """A reader may get over a failure in the block, but what it then makes is not to be kept."""
    try:
        yield
    except Exception:
        if trace := _trace.get():
            trace.sound = False
        raise


def _note(question: Question, answer: object) -> None:
    if trace := _trace.get():
        trace.sound &= trace.answers.setdefault(question, repr(answer)) == repr(answer)


def answer(question: Question) -> str:
    """As a trace would have it now."""
    name, path, *more = question
    return repr(QUESTIONS[name](Path(path), *more))


def warn(message: str) -> None:
    if trace := _trace.get():
        trace.warnings.append(message)
    warnings.warn(message, stacklevel=1)
