"""Drawing a view as SVG. Text enters through the element tree only, so it stays text."""

import cmath
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from sdcore.ir.flat import Flat
from sdcore.sketch import (
    FONT_SIZE,
    LINE_SPACING,
    Box,
    Label,
    Link,
    Pipe,
    Point,
    Points,
    Shape,
    View,
    arc,
    columns,
)
from sdcore.sketch.untangling import untangled
from sdcore.support.arrays import Mask
from sdcore.syntax.tree import key

INK, FAINT, LINK, CONSTANT = "#1f2933", "#7b8794", "#3573b9", "#1d7a5f"
STOCK, MODULE, PAPER = "#e8f0f9", "#f6f1e4", "#ffffff"
GLOWS = ("#ffc95c", "#8fd3a8", "#f4a6c0", "#a9cdf5", "#cdb4ee", "#dcdc82", "#f5a98a", "#9adfe0")
KEY_LINE = 20
FONTS = "Helvetica, Arial, 'Liberation Sans', 'DejaVu Sans', sans-serif"
MARGIN = 24 + 24j
ARC_POINTS = 160
MARK_DISTANCES = np.array([13, 22, 32, 44])  # from a link's head
MARK_ROOM = 12  # that is enough around a sign
CLOUD_OUTLINE = "m-7 7a5 5 0 0 1 -1.5 -9.7a6.5 6.5 0 0 1 12.3 -2.3a6.1 6.1 0 1 1 2.5 12z"
NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def draw(view: View, flat: Flat) -> str:
    return NOT_IN_XML.sub(" ", tostring(tree(view, flat), encoding="unicode"))


def tree(view: View, flat: Flat) -> Element:
    """Each variable is a group whose `data-name` is its name in the model."""
    view = untangled(view)
    curves = _visible(view.links)
    corners = [points for _, points in curves]
    corners += [np.array(pipe.points) for pipe in view.pipes]
    boxes = [box for shape in view.shapes for box in shape.boxes]
    corners += [np.array([box.centre + sign * box.half for box in boxes]) for sign in (1, -1)]
    drawn = np.concatenate(corners) if boxes or view.pipes else np.zeros(1)
    xs, ys = ([part.min(), part.max()] for part in (drawn.real, drawn.imag))
    origin = complex(min(xs), min(ys)) - MARGIN
    foot = complex(min(xs), max(ys) + 1.5 * KEY_LINE)
    for row, glow in enumerate(view.glows):
        xs.append(foot.real + 40 + 2 * Label((glow.caption,)).half.real)
        ys.append(foot.imag + row * KEY_LINE)
    size = complex(max(xs), max(ys)) + MARGIN - origin
    root = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=_join([origin, size]))
    _set(root, width=size.real, height=size.imag, font_family=FONTS, text_anchor="middle")
    _set(root, fill="none", stroke_linejoin="round")
    _add(root, "title").text = view.title
    _rectangle(root, origin + size / 2, size / 2, fill=PAPER)
    for shape in view.shapes:
        if shape.kind == "frame":
            _shape(root, shape, flat)
    _glows(root, view, dict(curves), foot)
    for pipe in view.pipes:
        _pipe(root, pipe)
    crowd = _Crowd(view, [points for _, points in curves])
    for link, points in curves:
        _link(root, link, points, crowd)
    for shape in view.shapes:
        if shape.kind != "frame":
            _shape(root, shape, flat)
    return root


def _spelled(attributes: Mapping[str, str | float]) -> dict[str, str]:
    return {
        name.replace("_", "-"): value if isinstance(value, str) else f"{value:.1f}"
        for name, value in attributes.items()
    }


def _set(element: Element, **attributes: str | float) -> Element:
    element.attrib |= _spelled(attributes)
    return element


def _add(parent: Element, tag: str, **attributes: str | float) -> Element:
    return SubElement(parent, tag, _spelled(attributes))


def _join(points: Iterable[Point]) -> str:
    return " ".join(f"{point.real:.1f} {point.imag:.1f}" for point in points)


def _rectangle(parent: Element, centre: Point, half: Point, **style: str | float) -> None:
    corner, size = centre - half, 2 * half
    _add(parent, "rect", x=corner.real, y=corner.imag, width=size.real, height=size.imag, **style)


def _heading(start: Point, end: Point) -> Point:
    return cmath.rect(1, cmath.phase(end - start))


def _arrowhead(parent: Element, tip: Point, heading: Point, size: Point, colour: str) -> None:
    corners = [tip, tip - heading * size, tip - heading * size.conjugate()]
    _add(parent, "polygon", points=_join(corners), fill=colour)


def _glows(parent: Element, view: View, curves: Mapping[Link, Points], foot: Point) -> None:
    """Where several share a link, they lie one within the other."""
    depths = Counter(part for glow in view.glows for part in glow.parts)
    for row, glow in reversed(list(enumerate(view.glows))):
        group = _add(parent, "g", stroke=GLOWS[row], stroke_linecap="round", **{"class": "glow"})
        for part in glow.parts:
            width = 4 + 3 * depths[part] + 6 * isinstance(part, Pipe)
            points = part.points if isinstance(part, Pipe) else [*curves.get(part, ())][::4]
            _add(group, "polyline", points=_join(points), stroke_width=width)
            depths[part] -= 1
        at = foot + row * KEY_LINE * 1j
        _add(group, "polyline", points=_join([at + 4, at + 24]), stroke_width=8)
        text = _add(group, "text", x=at.real + 36, y=at.imag + 4, font_size=FONT_SIZE, fill=INK)
        _set(text, stroke="none", text_anchor="start").text = glow.caption


def _pipe(parent: Element, pipe: Pipe) -> None:
    *body, tip = dict.fromkeys(pipe.points)
    if not body:
        return
    heading = _heading(body[-1], tip)
    group = _add(parent, "g", **{"class": "pipe"})
    for colour, width in (INK, 6), (PAPER, 3.6):
        points = _join([*body, tip - 10 * heading])
        _add(group, "polyline", points=points, stroke=colour, stroke_width=width)
    _arrowhead(group, tip, heading, 12 + 7j, INK)


def _visible(links: Sequence[Link]) -> list[tuple[Link, Points]]:
    """The part of each link that lies between the shapes at its ends, if there is any."""
    arcs = [arc(link.source.centre, link.via, link.target.centre, ARC_POINTS) for link in links]
    lines = np.reshape(arcs, (-1, ARC_POINTS))

    def within(shapes: Iterable[Shape]) -> Mask:
        boxes = [shape.boxes for shape in shapes]  # the last is the label's, if there is one
        parts = (columns(own[at] for own in boxes) for at in (0, -1))
        body, label = (Box(*part[..., None]).holds(lines, 3) for part in parts)
        return body | label

    firsts = ARC_POINTS - 1 - within(link.source for link in links)[:, ::-1].argmax(axis=1)
    ends = within(link.target for link in links).argmax(axis=1)
    parts = zip(links, lines, firsts, ends, strict=True)
    return [(link, line[first:end]) for link, line, first, end in parts if end - first > 2]


class _Crowd:
    """Points all over what is drawn, from left to right, and the signs placed so far."""

    def __init__(self, view: View, curves: Iterable[Points]) -> None:
        boxes = (box for shape in view.shapes if shape.kind != "frame" for box in shape.boxes)
        centres, halves = columns(boxes)[..., None, None]
        across, down = np.linspace(-1, 1, 15), np.linspace(-1, 1, 5)[:, None]
        filled = centres + across * halves.real + 1j * down * halves.imag
        stretches = [pair for pipe in view.pipes for pair in pairwise(pipe.points)]
        starts, ends = np.reshape(stretches, (-1, 2)).T
        pipes = np.linspace(starts, ends, 20)
        points = np.concatenate([*curves, pipes.ravel(), filled.ravel()])
        self.points = points[points.real.argsort()]
        self.xs = self.points.real.copy()
        self.signs: list[Point] = []

    def clear_spot(self, line: Points) -> Point:
        """Beside a link and near its head, where a mark is least likely to pass for another's."""
        head, reach = complex(line[-1]), 2 * MARK_DISTANCES[-1]
        backs = abs(abs(line - head) - MARK_DISTANCES[:, None]).argmin(axis=1).tolist()
        spots = [
            line.item(at) + _heading(line.item(at - 2), line.item(at)) * side
            for at in sorted({max(2, back) for back in backs}, reverse=True)
            for side in (9j, -9j)
        ]
        first, last = self.xs.searchsorted([head.real - reach, head.real + reach])
        others = np.concatenate([self.points[first:last], self.signs])
        others = others[abs(others - head) < reach]
        own = np.sort(line)
        others = others[own.take(own.searchsorted(others), mode="clip") != others]
        room = abs(others - np.array(spots)[:, None]).min(axis=1, initial=MARK_ROOM)
        self.signs.append(spots[room.argmax()])
        return self.signs[-1]


def _link(parent: Element, link: Link, points: Points, crowd: _Crowd) -> None:
    group = _add(parent, "g", **{"class": "link"})
    first, middle, before, last = map(points.item, (0, len(points) // 2, -3, -1))
    turn = cmath.phase(_heading(middle, last) / _heading(first, middle))
    path = f"M{_join([first])}L"
    if abs(turn) > 0.001:
        radius = abs(last - first) / abs(2 * cmath.sin(turn))
        large, clockwise = abs(turn) > cmath.pi / 2, turn > 0
        path = f"{path[:-1]}A{radius:.1f} {radius:.1f} 0 {large:d} {clockwise:d} "
    colour = FAINT if link.initial else LINK
    line = _add(group, "path", d=path + _join([last]), stroke=colour, stroke_width=1.1)
    if link.initial:
        _set(line, stroke_dasharray="4 3")
    heading = _heading(before, last)
    _arrowhead(group, last + heading, heading, 9 + 3.4j, colour)
    if link.mark:
        at = crowd.clear_spot(points)
        _add(group, "text", x=at.real, y=at.imag + 4, fill=LINK, font_size=13).text = link.mark
    if link.delayed:
        across = _heading(first, last)
        bars = [[middle + across * (x + 7j), middle + across * (x - 7j)] for x in (-2, 2)]
        _add(group, "path", d="".join(f"M{_join(bar)}" for bar in bars), stroke=LINK)


def _shape(parent: Element, shape: Shape, flat: Flat) -> None:
    group = _add(parent, "g", **{"class": shape.kind})
    colour = FAINT if shape.shadow or shape.kind == "frame" else INK
    if (variable := flat.public.get(key(shape.name))) and variable.declaration:
        units, doc = variable.declaration.units, variable.declaration.doc
        group.set("data-name", variable.name)
        _add(group, "title").text = f"{variable.name}{units and f' ({units})'}\n{doc}".strip()
        if variable.kind in ("param", "table", "data") and not shape.shadow:
            colour = CONSTANT
    _outline(group, shape, colour)
    size, lines = shape.label.size, list(shape.label.lines)
    if shape.shadow and shape.kind == "text" and lines:
        lines[0] = "<" + lines[0]
        lines[-1] += ">"
    top = shape.centre + shape.offset + 1j * size * (0.35 - LINE_SPACING * (len(lines) - 1) / 2)
    for row, line in enumerate(lines):
        y = top.imag + row * size * LINE_SPACING
        text = _add(group, "text", x=top.real, y=y, font_size=size, fill=colour)
        # The halo keeps a name legible where a link passes behind it.
        if shape.loose or shape.kind in ("text", "circle", "valve"):
            _set(text, stroke=PAPER, stroke_width=3, paint_order="stroke")
        text.text = line


def _outline(group: Element, shape: Shape, colour: str) -> None:
    centre, half = shape.centre, shape.half
    match shape.kind:
        case "stock":
            fill = PAPER if shape.shadow else STOCK
            _rectangle(group, centre, half, fill=fill, stroke=colour, stroke_width=1.5)
        case "circle":
            r = min(half.real, half.imag) - 2
            _add(group, "circle", cx=centre.real, cy=centre.imag, r=r, fill=PAPER, stroke=colour)
        case "module":
            _rectangle(group, centre, half, fill=MODULE, stroke=colour, rx=9)
        case "frame":
            _rectangle(group, centre, half, stroke="#cbd2d9", rx=4)
        case "valve":
            turn = 1j if half.real > half.imag else 1
            corners = [centre + turn * corner for corner in (-7 - 9j, 7 - 9j, -7 + 9j, 7 + 9j)]
            _add(group, "polygon", points=_join(corners), fill=PAPER, stroke=INK, stroke_width=1.3)
        case "cloud":
            outline = f"M{_join([centre])}{CLOUD_OUTLINE}"
            _add(group, "path", d=outline, fill=PAPER, stroke=FAINT, stroke_width=1.2)
        case "loop" | "counterloop":
            sense, radius = 1 if shape.kind == "loop" else -1, min(half.real, half.imag)
            points = [centre - 1j * cmath.rect(radius, sense * step / 6) for step in range(4, 37)]
            _add(group, "polyline", points=_join(points), stroke=LINK, stroke_width=1.2)
            _arrowhead(group, points[-1] + 4 * sense, _heading(*points[-2:]), 8 + 3.5j, LINK)
