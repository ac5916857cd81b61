"""The views of an XMILE file. An item that cannot be read is left out."""

import cmath
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from sdcore import sketch
from sdcore.errors import Error, Report
from sdcore.sketch import Kind, Label, Link, Pipe, Point, Shape, Sketch, View, coordinate
from sdcore.syntax.tree import Bounds, key
from sdcore.translators.xmile.document import local_name, spaced
from sdcore.translators.xmile.project import Entity, Project
from sdcore.translators.xmile.ranges import slider_bounds

Element = Any
Named = dict[str | tuple[str, str], Shape]  # variables by key, and aliases by ("alias", uid)
Find = Callable[[str], Entity | None]  # the variable that a name means in one module

# Each tag's shape, half size and label side, where the file gives none.
DEFAULTS: dict[str, tuple[Kind, Point, str]] = {
    "stock": ("stock", 22.5 + 17.5j, "top"),
    "flow": ("valve", 9 + 9j, "bottom"),
    "aux": ("circle", 9 + 9j, "bottom"),
    "module": ("module", 27.5 + 22.5j, "top"),
}
SIDES = {"top": -1j, "bottom": 1j, "left": -1, "right": 1}
FONT_SIZE, LABEL_WIDTH = 11, 100
MALFORMED = (ValueError, KeyError)


def read_xmile(path: Path, bare: bool = False) -> Sketch:
    try:
        project = Project(path, {}, Report())
    except Error:  # a module's file was given by the caller, and is not where the model says
        return Sketch()
    root, views = project.root.element, []
    for node, prefix in project.instances:
        model, module = node.element, spaced(prefix[:-1])
        drawn = [v for v in model.iterfind("{*}views/{*}view") if v.get("type") != "interface"]
        # Before version 1.0, each variable held its own place, and there were no views.
        for page, view in enumerate(drawn or [model], 1):
            title = view.get("name") or module or "Main"
            title += f" {page}" if len(drawn) > 1 and not view.get("name") else ""
            views.append(_view(title, view, partial(project.find, prefix=prefix), bare))
    sliders: dict[str, Bounds] = {}
    for device in root.iter("{*}slider", "{*}knob", "{*}numeric_input", "{*}switch"):
        bounds = sketch.SWITCH if _tag(device) == "switch" else slider_bounds(device)
        sliders |= dict.fromkeys(_entities(device), bounds or Bounds())
    charted, typed = (
        [name for item in root.iter(tag) for name in _entities(item)]
        for tag in ("{*}plot", "{*}numeric_input")
    )
    # Buttons that all set one variable give it values of their own, and are no switches.
    groups = (_entities(device) for device in root.iter("{*}options"))
    radios = [group for group in groups if len(set(group)) == len(group) > 1]
    sliders |= {name: sketch.SWITCH for group in radios for name in group}
    return Sketch(views, charted, sliders, typed=typed, radios=radios)


def _tag(element: Element) -> str:
    return local_name(str(element.tag))


def _entities(element: Element) -> list[str]:
    """Stella 9 gives an array's element apart from its name."""
    found = ((e.get("name", ""), e.get("index")) for e in element.iterchildren("{*}entity"))
    return [spaced(f"{name}[{index}]" if index else name) for name, index in found]


def _point(element: Element, x: str = "x", y: str = "y") -> Point:
    return complex(coordinate(element.get(x, "")), coordinate(element.get(y, "")))


def _points(element: Element) -> list[Point]:
    lists = element.iterchildren("{*}pts")
    return [_point(point) for points in lists for point in points.iterchildren("{*}pt")]


def _view(title: str, view: Element, find: Find, bare: bool) -> View:
    styles = {
        _tag(style): style
        for holder in [*reversed(list(view.iterancestors())), view]
        for style in holder.iterfind("{*}style//*")
    }
    items = [*view, *view.iterfind("{*}display/*")]
    tags = {key(spaced(i.get("name", ""))): _tag(i) for i in items if _tag(i) in DEFAULTS}
    named: Named = {}
    notes, pipes, links = [], [], []
    for item in items:
        place = next(item.iterchildren("{*}display"), item)
        with suppress(*MALFORMED):
            if (tag := _tag(item)) in DEFAULTS:
                name, path = item.attrib["name"], _points(place)
                named[key(spaced(name))] = _shape(tag, place, styles, find, name, path)
                pipes += [Pipe(tuple(path))] if len(path) > 1 else []
            elif tag == "alias":
                name = item.findtext("{*}of", "")
                tag = "stock" if tags.get(key(spaced(name))) == "stock" else "aux"
                named["alias", item.get("uid", "")] = _shape(tag, item, styles, find, name, [])
            elif tag in ("text_box", "group"):
                notes.append(_note(item))
    shapes = list(named.values())
    if bare:
        return View(title, [*notes, *shapes])
    for item in (item for item in items if _tag(item) == "connector"):
        with suppress(*MALFORMED):
            links.append(_link(item, named))
    return View(title, [*notes, *shapes, *_clouds(pipes, shapes)], pipes, links)


def _shape(
    tag: str, place: Element, styles: dict[str, Element], find: Find, name: str, path: list[Point]
) -> Shape:
    kind, half, side = DEFAULTS[tag]
    style: Element = styles.get(tag, place)
    centre = _point(place)
    # An item with a size of its own is placed by its corner, and any other by its centre.
    if "width" in place.attrib:
        half = _point(place, "width", "height") / 2
        centre += half
    side = place.get("label_side") or style.get("label_side") or side
    outlines = [*place.iterchildren("{*}shape"), *style.iterchildren("{*}shape")]
    if kind == "circle" and outlines and outlines[0].get("type") == "name_only":
        kind, half, side = "text", 0j, "center"
    elif kind == "valve":
        half = sketch.valve(upright=len(path) > 1 and sketch.runs_upright(path, centre))
    text = "\n".join(map(spaced, name.split("\\n")))
    if side in SIDES or not half:
        label = Label.wrapped(text, max(LABEL_WIDTH, 2 * half.real), FONT_SIZE)
    else:
        label = Label.fitted(text, half, FONT_SIZE)
    heading = SIDES.get(side, 0)
    if heading and "label_angle" in place.attrib:  # anticlockwise, and it may point to a corner
        turned = cmath.rect(1, -math.radians(coordinate(place.get("label_angle"))))
        heading = complex(round(turned.real), round(turned.imag))
    offset = sketch.beside(half, label, heading)
    entity = find(spaced(name))
    shadow = _tag(place) == "alias" or bool(entity and entity.source)
    name = entity.name if entity else ""
    return Shape(kind, centre, half, label, offset, name, shadow, loose=bool(heading))


def _note(item: Element) -> Shape:
    half = _point(item, "width", "height") / 2
    if _tag(item) == "text_box":
        label = Label.fitted("".join(item.itertext()).strip(), half, FONT_SIZE + 1)
        return Shape("note", _point(item) + half, 0j, label)
    label = Label((spaced(item.get("name", "")),))
    return Shape("frame", _point(item) + half, half, label, 1j * (label.size - half.imag))


def _link(item: Element, named: Named) -> Link:
    def end(tag: str) -> Shape:
        holders = list(item.iterchildren(f"{{*}}{tag}"))
        for alias in (alias for holder in holders for alias in holder.iterchildren("{*}alias")):
            return named["alias", alias.get("uid", "")]
        return named[key(spaced((holders and holders[0].text) or ""))]

    source, target = end("from"), end("to")
    chord, via = target.centre - source.centre, None
    if len(path := _points(item)) > 2:
        via = path[len(path) // 2]
    elif "angle" in item.attrib or "x" in item.attrib:
        # The direction in which the arc leaves: an angle anticlockwise, or a point on the outline.
        if "angle" in item.attrib:
            leaving = cmath.rect(1, -math.radians(coordinate(item.get("angle"))))
        else:
            leaving = _point(item) - source.centre
        turn = cmath.phase(leaving * chord.conjugate())
        via = source.centre + chord / 2 * (1 + 1j * math.tan(turn / 2))
    mark = item.get("polarity", "")
    return Link(source, target, via, mark if mark in "+-" else "", item.get("delay_mark") == "true")


def _clouds(pipes: Sequence[Pipe], shapes: Sequence[Shape]) -> Iterator[Shape]:
    """One at each end of a pipe that touches no stock."""
    stocks = [shape.boxes[0] for shape in shapes if shape.kind == "stock"]
    for pipe in pipes:
        for end, before in pipe.points[:2], pipe.points[:-3:-1]:
            if not any(stock.holds(end, 6) for stock in stocks):
                yield Shape("cloud", end + cmath.rect(9, cmath.phase(end - before)), sketch.CLOUD)
