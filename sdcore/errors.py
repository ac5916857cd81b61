"""What goes wrong for users, and where in their files."""

from __future__ import annotations

import difflib
import heapq
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum, auto
from types import TracebackType
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import xarray

EXCERPT_WIDTH = 100
MOST_FAULTS = 100  # in one report
COMPARED = 20  # names that are compared closely with a misspelt one


@dataclass(frozen=True, eq=False, slots=True)
class Source:
    name: str
    text: str = field(repr=False)

    @property
    def is_own(self) -> bool:
        """Whether it is written in the `.sd` language."""
        return self.name.lower().endswith((".sd", "<text>"))


class Span(NamedTuple):
    source: Source
    start: int
    end: int

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"

    def excerpt(self) -> str:
        """The line, cut to fit a terminal, with the span underlined."""
        before = min(self.column - 1, EXCERPT_WIDTH // 2)
        begin = self.start - before
        line = self.source.text[begin : begin + EXCERPT_WIDTH].partition("\n")[0]
        line = "".join(character if character.isprintable() else " " for character in line)
        marks = "^" * max(1, min(self.end - self.start, len(line) - before))
        return f"    {line.rstrip()}\n    {' ' * before}{marks}"


class Fault(StrEnum):
    """The stable code of each kind of fault. Calling one makes the error to raise."""

    syntax = auto()
    unknown = auto()
    duplicate = auto()
    incomplete = auto()
    arguments = auto()
    subscripts = auto()
    table = auto()
    flows = auto()
    usage = auto()
    loop = auto()
    file = auto()
    unsupported = auto()
    limit = auto()
    check = auto()
    arithmetic = auto()
    stopped = auto()

    def __call__(self, message: str, span: Span | None, remedy: str = "") -> ModelError:
        return ModelError(Diagnostic(message, span, remedy, self))


@dataclass(frozen=True)
class Diagnostic:
    message: str
    span: Span | None = None
    remedy: str = ""
    code: str = ""  # a `Fault`, or the kind of a finding

    def __str__(self) -> str:
        if self.span is None:
            return f"{self.message}. {self.remedy}" if self.remedy else self.message
        lines = [f"{self.span}: {self.message} [{self.code}]", self.span.excerpt()]
        return "\n".join([*lines, f"    {self.remedy}"] if self.remedy else lines)


class Error(Exception):
    """The base of every error that a user can cause."""

    def _render_traceback_(self) -> list[str]:
        """What IPython shows in place of its own traceback."""
        import traceback

        _shorten(self)
        # The first frame is IPython's.
        frames = self.__traceback__ and self.__traceback__.tb_next
        return "".join(traceback.format_exception(type(self), self, frames)).splitlines()


def shortening(hook: Callable[..., Any]) -> Callable[..., Any]:
    """An `excepthook` that gives `hook` our errors without our frames, and others untouched."""

    def show(kind: type, error: BaseException, frames: TracebackType | None) -> Any:
        if isinstance(error, Error):
            _shorten(error)
        return hook(kind, error, frames)

    return show


def _shorten(error: Error) -> None:
    """End the traceback at the user's call. `python -X dev` keeps the whole of it."""
    frames = None if sys.flags.dev_mode else error.__traceback__
    while frames and (inner := frames.tb_next):
        if inner.tb_frame.f_globals.get("__name__", "").partition(".")[0] == "sdcore":
            frames.tb_next = error.__cause__ = None
        frames = frames.tb_next


class ModelError(Error):
    """One or more faults in a model's text."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class RunError(Error):
    """A run broke a check or made a stock NaN or infinite. `results` holds what came before."""

    results: xarray.Dataset | None = None


class Report:
    """Collects the faults raised in `with report:` blocks, so that users see them all at once."""

    def __init__(self, diagnostics: Iterable[Diagnostic] = ()) -> None:
        self.diagnostics = list(diagnostics)

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, ModelError):
            self.diagnostics += error.diagnostics
            if len(self.diagnostics) >= MOST_FAULTS and len(set(self.diagnostics)) >= MOST_FAULTS:
                self.diagnostics.append(
                    Diagnostic("these are only the first faults of many", code=Fault.limit)
                )
                self.finish()
        return isinstance(error, ModelError)

    def finish(self) -> None:
        """Raise what was collected, in the order of the text."""
        if self.diagnostics:
            unique = dict.fromkeys(self.diagnostics)
            raise ModelError(*sorted(unique, key=_place)) from None


def _place(diagnostic: Diagnostic) -> tuple[str, int]:
    span = diagnostic.span
    return (span.source.name, span.start) if span else ("", 0)


def _plain(name: str) -> str:
    return name.casefold().replace("_", " ")


def suggest(name: str, known: Iterable[str], otherwise: str = "") -> str:
    """A remedy that offers the nearest known name."""
    spellings = {_plain(candidate): candidate for candidate in known}
    name = _plain(name)
    # Comparing is slow, so it is kept for the names that have most pieces of this one.
    width = max(2, len(name) // 8)
    pieces = [name[at : at + width] for at in range(0, len(name), width)]
    likely = heapq.nlargest(
        COMPARED,
        spellings,
        key=lambda other: (sum(map(other.__contains__, pieces)), -abs(len(other) - len(name))),
    )
    nearest = difflib.get_close_matches(name, likely, n=1)
    return f"Did you mean '{spellings[nearest[0]]}'?" if nearest else otherwise
