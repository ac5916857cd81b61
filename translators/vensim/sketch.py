"""The sketch section of an `.mdl` file: a line of numbers for each thing in each view.

A line that cannot be read is left out, since the equations do not depend on it.
"""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from sdcore import sketch
from sdcore.sketch import Kind, Label, Link, Pipe, Shape, Sketch, View, coordinate
from sdcore.syntax.tree import Bounds
from sdcore.translators.vensim.sections import SETTINGS, SKETCH, remarks

ARROW, VARIABLE, VALVE, COMMENT = "1", "10", "11", "12"
OUTLINE, BOX = 31, 3  # the low bits of an object's `form` are its outline
ATTACHED = 32  # in the `form` of a valve that has a name
LOOPS: dict[int, Kind] = {4: "loop", 5: "counterloop"}
# Its `bits` say that it takes arrows (a shadow does not), that its text is on the next line, and
# that it is a slider or a graph.
DEFINED, TEXT_FOLLOWS, CONTROL = 1, 4, 8
CLOUD_ICON = "48"
SIDES = {1: 1j, 2: -1, 3: -1j, 4: 1}
PIPE_THICKNESS, NO_HEAD = 20, 64
POINT = re.compile(r"\((-?\d+),(-?\d+)\)")
FONT = re.compile(r"\|(\d{1,3})\|")


class Item(NamedTuple):
    type: str
    id: int
    text: str
    centre: complex
    half: complex
    form: int
    bits: int
    hidden: int
    side: complex
    points: float | None  # the size of its own font


def read_mdl(text: str, bare: bool = False) -> Sketch:
    drawn, _, settings = text.partition(SETTINGS)
    views, sliders = [], {}
    for part in drawn.split(SKETCH)[1:]:
        title = re.search(r"^\*(.*)", part, re.MULTILINE)
        items = list(_items(part))
        views.append(_view(title[1].strip() if title else "", part, items, bare))
        for item in items:
            if item.type == COMMENT and item.bits & CONTROL:
                with suppress(ValueError):
                    name, *limits = item.text.rsplit(",", 3)
                    low, high, step = map(float, limits)
                    sliders[name] = Bounds(low, high, step or None)
    charted = re.findall(r"^:VAR ([^|\n]+)", settings, re.MULTILINE)
    return Sketch(views, charted, sliders, remarks(text))


def _items(part: str) -> Iterator[Item]:
    lines = iter(part.split("\n"))
    for line in lines:
        if line.partition(",")[0] not in (VARIABLE, VALVE, COMMENT):
            continue
        with suppress(ValueError, csv.Error):
            type, identity, text, *rest = next(csv.reader([line], escapechar="\\"))
            x, y, width, height, form, bits, hidden, _, side = map(int, map(coordinate, rest[:9]))
            if type == COMMENT and bits & TEXT_FOLLOWS:
                text = next(lines, "")
            elif type == COMMENT and text != CLOUD_ICON:
                text = ""
            elif type == COMMENT:
                type = CLOUD_ICON
            font = FONT.search(",".join(rest))
            place = complex(x, y), complex(abs(width), abs(height))
            points = float(font[1]) if font else None
            towards = SIDES.get(side, 0)
            yield Item(type, int(identity), text, *place, form, bits, hidden, towards, points)


def _view(title: str, part: str, items: list[Item], bare: bool) -> View:
    header = re.search(r"^\$[^,]*,\d*,([^|]*)\|(\d{1,3})\|.*\|(\d{2,3}),", part, re.MULTILINE)
    face, points, resolution = header.groups() if header else ("", "12", "96")
    # Pixels per point, such that our typeface takes the room that the author's did.
    scale = int(resolution) / 72 * (0.84 if not face or "Times" in face else 0.95)
    shapes: dict[int, Shape] = {}
    for item in items:
        if not item.hidden and not (item.type == COMMENT and item.bits & CONTROL):
            shapes[item.id] = _shape(item, scale * (item.points or int(points)), bare)
    for item in items:  # a valve's name is the object after it
        if item.type == VALVE and item.id in shapes and (after := shapes.get(item.id + 1)):
            attached = item.form & ATTACHED and after.kind == "text"
            shapes[item.id] = replace(shapes[item.id], name=after.name if attached else "")
    shown = [s for s in shapes.values() if s.kind != "note" or s.label.lines]
    return View(title, shown) if bare else View(title, shown, *_arrows(part, shapes))


def _arrows(part: str, shapes: dict[int, Shape]) -> tuple[list[Pipe], list[Link]]:
    links = []
    # Each pipe is two arrows from its valve.
    halves: dict[Shape, list[tuple[int, list[complex]]]] = {}
    for line in re.findall(rf"^{ARROW},\d+,(.*\|.*)", part, re.MULTILINE):
        with suppress(ValueError, KeyError, OverflowError):
            start, end, form, hidden, mark, thickness, _, delay = map(int, line.split(",")[:8])
            source, target = shapes[start], shapes[end]
            pairs = POINT.findall(line)
            via = [complex(coordinate(x), coordinate(y)) for x, y in pairs]
            if thickness > PIPE_THICKNESS and source.kind == "valve":
                # A single point only marks the middle of a straight pipe.
                path = [source.centre, *(via if len(via) > 1 else ())]
                level = source.half.real < source.half.imag
                halves.setdefault(source, []).append(
                    (form & NO_HEAD, sketch.plumb(path, target, level))
                )
            elif not hidden:
                bend = via[len(via) // 2] if form and via and via[0] else None
                sign = chr(mark) if 32 < mark < 127 else ""
                links.append(Link(source, target, bend, sign, bool(delay & 1)))
    pipes = []
    for pair in halves.values():
        (_, downstream), *others = sorted(pair, key=lambda half: half[0])
        upstream = others[0][1][:0:-1] if others else []
        pipes.append(Pipe((*upstream, *downstream)))
    return pipes, links


def _shape(item: Item, size: float, bare: bool) -> Shape:
    if item.type == CLOUD_ICON:
        return Shape("cloud", item.centre, sketch.CLOUD)
    if item.type == VALVE:
        return Shape("valve", item.centre, sketch.valve(upright=item.half.real > item.half.imag))
    outline, text = item.form & OUTLINE, item.text.replace("\\n", "\n")
    kind: Kind = "stock" if outline == BOX else "text"
    if item.type == COMMENT:
        kind = "frame" if outline == BOX else LOOPS.get(outline, "note")
    half = 0j if kind in ("text", "note") else item.half
    if bare and item.type == VARIABLE:
        label = sketch.NO_LABEL
    elif half and item.side:
        label = Label.wrapped(text, max(2 * half.real, 10 * size), size)
    else:
        label = Label.fitted(text, item.half + (-2 if half else 6 + 2j), size)
    offset = sketch.beside(half, label, item.side) if half else 0j
    if item.type == COMMENT:
        return Shape(kind, item.centre, half, label, offset)
    return Shape(kind, item.centre, half, label, offset, item.text, not item.bits & DEFINED)
