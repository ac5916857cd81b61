"""What a diagram shows and where. Lengths are pixels, and y grows downwards."""

from __future__ import annotations

import cmath
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from sdcore.syntax.tree import Bounds, record

# Points are complex numbers, x + iy, which makes arcs and turns short to write.
Point = complex
Points = NDArray[np.complex128]
Kind = Literal[
    "text", "circle", "stock", "valve", "cloud", "module", "note", "frame", "loop", "counterloop"
]

FONT_SIZE = 13.0
LINE_SPACING = 1.18
CLOUD = 12 + 9j  # half its size
SWITCH = Bounds(0, 1, 1)
# Widths in ems, near enough to Helvetica's and Arial's. Other Latin letters have the default.
_EMS = dict.fromkeys(" .,:;!'|()[]/-fijlrtI", 0.29) | dict.fromkeys("mwMW@%", 0.85)


@record
class Label:
    lines: tuple[str, ...]
    size: float = FONT_SIZE

    @staticmethod
    def wrapped(text: str, width: float, size: float = FONT_SIZE) -> Label:
        lines: list[str] = []
        for paragraph in text.splitlines():
            first, *words = paragraph.split() or [""]
            lines.append(first)
            for word in words:
                if size * _ems(joined := f"{lines[-1]} {word}") <= width:
                    lines[-1] = joined
                else:
                    lines.append(word)
        return Label(tuple(lines), size)

    @staticmethod
    def fitted(text: str, half: Point, size: float) -> Label:
        """Wrapped to a box, and made a little smaller if it would spill over."""
        for scale in (1, 0.92, 0.85, 0.78):
            label = Label.wrapped(text, 2 * half.real, size * scale)
            if (own := label.half).real <= half.real and own.imag <= half.imag + 2:
                break
        return label

    @property
    def half(self) -> Point:
        """Half the width and half the height."""
        return _extent(self.lines) * self.size / 2


NO_LABEL = Label(())


@lru_cache(maxsize=1 << 14)
def _extent(lines: tuple[str, ...]) -> Point:
    return complex(max(map(_ems, lines), default=0), LINE_SPACING * len(lines))


@lru_cache(maxsize=1 << 14)
def _ems(text: str) -> float:
    return sum(map(_em, text))


@lru_cache(maxsize=1 << 12)
def _em(letter: str) -> float:
    return _EMS.get(letter, 1 if letter >= "\u2e80" else 0.7 if letter.isupper() else 0.56)


@record
class Box:
    centre: Point
    half: Point

    def holds(self, points: Any, margin: float = 0) -> Any:
        """For one point, or for each in an array."""
        offset, half = points - self.centre, self.half
        return (abs(offset.real) <= half.real + margin) & (abs(offset.imag) <= half.imag + margin)


@dataclass(slots=True, eq=False)
class Shape:
    """`name` is the variable that it stands for. A `shadow` is defined somewhere else."""

    kind: Kind
    centre: Point
    half: Point = 0j
    label: Label = NO_LABEL
    offset: Point = 0j  # from the centre to the label's
    name: str = ""
    shadow: bool = False
    fills: str = ""  # the stock whose net rate a valve without a name is
    loose: bool = False  # its label may go elsewhere around it, to be clear of others

    @property
    def boxes(self) -> list[Box]:
        label = [Box(self.centre + self.offset, self.label.half)] if self.label.lines else []
        return [Box(self.centre, self.half), *label]


@record
class Pipe:
    """It runs from its first point to its last, where it has an arrowhead."""

    points: tuple[Point, ...]


@record
class Link:
    """An arc through `via`, or a straight arrow. `mark` is its polarity."""

    source: Shape
    target: Shape
    via: Point | None = None
    mark: str = ""
    delayed: bool = False
    initial: bool = False  # it gives only a starting value

    def between(self, source: Shape, target: Shape) -> Link:
        return Link(source, target, self.via, self.mark, self.delayed, self.initial)


@dataclass(frozen=True)
class Glow:
    """Links and pipes that are lit in one colour, which a key explains by the `caption`."""

    caption: str
    parts: Sequence[Link | Pipe]


@dataclass(frozen=True)
class View:
    title: str
    shapes: Sequence[Shape]
    pipes: Sequence[Pipe] = ()
    links: Sequence[Link] = ()
    glows: Sequence[Glow] = ()

    def replacing(self, new: Mapping[Shape, Shape]) -> View:
        """With other shapes, to which the links then lead."""

        def link(old: Link) -> Link:
            return old.between(new.get(old.source, old.source), new.get(old.target, old.target))

        glows = [
            replace(glow, parts=[link(p) if isinstance(p, Link) else p for p in glow.parts])
            for glow in self.glows
        ]
        shapes = [new.get(shape, shape) for shape in self.shapes]
        return View(self.title, shapes, self.pipes, [*map(link, self.links)], glows)


@dataclass(frozen=True)
class Sketch:
    """How the author presents a model: its views, and the variables on graphs and sliders."""

    views: Sequence[View] = ()
    charted: Sequence[str] = ()
    sliders: Mapping[str, Bounds] = field(default_factory=dict)
    remarks: Sequence[tuple[str, str]] = ()  # on groups, each with the group's name
    typed: Sequence[str] = ()  # those of the sliders that are boxes to type a number in
    radios: Sequence[Sequence[str]] = ()  # groups of switches, of which one is on at a time


def columns(boxes: Iterable[Box]) -> Points:
    """The centres, and then the halves."""
    return np.array([(box.centre, box.half) for box in boxes], complex).reshape(-1, 2).T


def valve(upright: bool = False) -> Point:
    """Half the size of a bow tie, which stands across its pipe."""
    return 9 + 7j if upright else 7 + 9j


def beside(half: Point, label: Label, side: Point) -> Point:
    """The offset that sets a label next to a shape. `side` is 1j for below, 1 for right..."""
    reach = half + label.half + (0j if side.real and side.imag else 3 + 3j)
    return complex(side.real * reach.real, side.imag * reach.imag)


def plumb(points: Sequence[Point], end: Shape, level: bool = True) -> list[Point]:
    """Carry a pipe on to the edge of `end` at right angles. If it must turn, `level` goes first."""
    last, centre, half = points[-1], end.centre, end.half
    gap = centre - last
    in_row, in_column = abs(gap.imag) <= half.imag, abs(gap.real) <= half.real
    if in_row and in_column:
        return list(points)
    if in_row:
        return [*points, complex(centre.real - half.real * (1 if gap.real > 0 else -1), last.imag)]
    if in_column:
        return [*points, complex(last.real, centre.imag - half.imag * (1 if gap.imag > 0 else -1))]
    corner = complex(centre.real, last.imag) if level else complex(last.real, centre.imag)
    return plumb([*points, corner], end)


def nearest_stretch(points: Sequence[Point], centre: Point) -> int:
    """Where a pipe passes a valve: the number of the point that ends that stretch."""
    detours = [abs(centre - a) + abs(b - centre) - abs(b - a) for a, b in pairwise(points)]
    return detours.index(min(detours)) + 1


def runs_upright(points: Sequence[Point], centre: Point) -> bool:
    """Whether the stretch of a pipe that passes nearest to a valve runs up and down."""
    along = points[end := nearest_stretch(points, centre)] - points[end - 1]
    return abs(along.imag) > abs(along.real)


def arc(start: Point, via: Point | None, end: Point, count: int) -> Points:
    """Evenly spaced points on the circle through three points, or on the line through two."""
    shares = np.arange(count) / (count - 1)
    turn = 0 if via is None or via == start else cmath.phase((end - via) / (via - start))
    if not 0.01 < abs(turn) < 3:
        return start + (end - start) * shares
    # The arc sweeps twice the angle by which the path turns at any point on it.
    centre = start + (end - start) / (1 - cmath.rect(1, 2 * turn))
    return centre + (start - centre) * np.exp(2j * turn * shares)


def coordinate(text: str) -> float:
    """A number from a file. Raises ValueError for one that cannot be on any page."""
    if not abs(value := float(text)) < 1e6:
        raise ValueError(f"{text} is off the page")
    return value
