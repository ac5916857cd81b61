"""The parts of an `.mdl` file: entries, `equation ~ units ~ comment |`, then settings."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from sdcore.errors import Source, Span
from sdcore.syntax.tree import Bounds

SKETCH = "\\\\\\---///"
SETTINGS = "///---\\\\\\"
CONTINUATION = re.compile(r"\\\n[ \t]*")
# Only the equation knows about quotes. A comment may hold any number of them.
ENTRY = re.compile(
    r'\s*+(?P<equation>(?:[^~|"{]++|"(?:[^"\\\n]|\\[\s\S])*+"|\{[^{}]*+\}|["{])*+)'
    r"(?:~(?P<units>[^~|]*+)(?:~(?P<doc>[^~|]*+)[^|]*+)?)?(?P<close>\|)?"
)
GROUP = re.compile(r"(?<!\*)\*{3,}+\s*+\.?((?:[^*]|\*(?!\*\*))*+)\*{3,}+\s*+\Z")
# Files that were edited by hand have lost a backslash here and there.
END_OF_EQUATIONS = re.compile(r"^[ \t]*+\\++---///|\\\\\\---///|///---\\\\\\|\Z", re.MULTILINE)


class Passage(NamedTuple):
    equation: Span
    units: str
    bounds: Bounds
    doc: str
    group: str


@lru_cache(1 << 14)
def tidy(text: str | None) -> str:
    return " ".join(CONTINUATION.sub("", text).split()) if text else ""


def _end(text: str) -> int:
    """Of the equations. The search is slow, so it begins at the first line that could be it."""
    line = text.rfind("\n", 0, text.find("///")) + 1
    return next(END_OF_EQUATIONS.finditer(text, line)).start()


def entries(source: Source) -> Iterator[Passage]:
    text, position, group = source.text, 0, ""
    end = _end(text)
    while position < end:
        match = ENTRY.match(text, position, end)
        assert match  # every part of the pattern is optional
        position, span = match.end(), Span(source, *match.span("equation"))
        if "***" in match["equation"] and (title := GROUP.search(text, span.start, span.end)):
            group, span = tidy(title[1]), span._replace(end=title.start())
        if span.text.strip("\x1a\0"):  # old editors mark the end of a file
            yield Passage(span, *_units(tidy(match["units"])), tidy(match["doc"]), group)


def remarks(text: str) -> list[tuple[str, str]]:
    """Each group's name, with each line of the comment below it."""
    found = []
    for match in ENTRY.finditer(text, 0, _end(text)):
        if "***" in match["equation"] and (title := GROUP.search(text, *match.span("equation"))):
            comment = CONTINUATION.sub("", f"{match['units'] or ''}\n{match['doc'] or ''}")
            found += [(tidy(title[1]), tidy(line)) for line in comment.split("\n") if line.strip()]
    return found


@lru_cache(1 << 10)
def _units(text: str) -> tuple[str, Bounds]:
    if not (match := re.fullmatch(r"([^\[]*)\[([^\]]*)\]", text)):
        return text, Bounds()
    ends = match[2].split(",")[:3]
    try:
        numbers = [None if end.strip() in ("?", "", "nan") else float(end) for end in ends]
    except ValueError:
        return text, Bounds()
    return match[1].strip(), Bounds(*numbers)  # type: ignore[arg-type]


def settings(source: Source) -> dict[int, list[str]]:
    """The numbered lines at the end of the file."""
    found: dict[int, list[str]] = {}
    tail = source.text.rpartition(SETTINGS)[2] if SETTINGS in source.text else ""
    for number, value in re.findall(r"^(\d{1,4}):(.*)", tail, re.MULTILINE):
        found.setdefault(int(number), []).append(value.strip())
    return found
