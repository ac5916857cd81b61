"""Pages of a diagram as XMILE's view. A model has only one, so they lie one below another."""

import cmath
import itertools
import math
import re
from collections.abc import Callable, Container, Sequence

from lxml import etree

from sdcore.sketch import Link, Point, Shape
from sdcore.syntax.printer import BREAK
from sdcore.translators.writers.diagram import WrittenPage, side
from sdcore.translators.xmile.sketch import SIDES

NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
TAGS = {"stock": "stock", "valve": "flow"}
SIDE_NAMES = {direction: name for name, direction in SIDES.items()}
TITLE = 400 + 30j  # its size


def add(parent: etree._Element, tag: str, text: str = "", /, **attributes: str) -> etree._Element:
    clean = {name: NOT_IN_XML.sub(" ", value) for name, value in attributes.items()}
    child = etree.SubElement(parent, tag, clean)
    child.text = NOT_IN_XML.sub(" ", text.replace(BREAK, " ")) or None
    return child


def label(name: str) -> str:
    """A name as an attribute holds it."""
    return " ".join(name.split()).replace("\\", "\\\\")


def write(
    model: etree._Element,
    pages: Sequence[WrittenPage],
    spell: Callable[[str], str],
    unshown: Container[str],
    polarities: bool,
) -> None:
    view = _ViewNode(add(add(model, "views"), "view", type="stock_flow"), spell, polarities)
    corner = 0j
    for page in pages:
        if len(pages) > 1:
            view.origin = 0j
            view.note(page.title, corner + TITLE / 2 + 10, TITLE / 2, font_weight="bold")
            corner += 1j * TITLE.imag
        bounds = page.bounds
        view.origin = bounds.centre - bounds.half - corner
        view.page(page, unshown)
        corner += 2j * bounds.half.imag


class _ViewNode:
    def __init__(self, node: etree._Element, spell: Callable[[str], str], polarities: bool) -> None:
        self.node, self.spell, self.polarities = node, spell, polarities
        self.origin, self.uids = 0j, map(str, itertools.count(1))
        self.aliases: dict[Shape, str] = {}

    def page(self, page: WrittenPage, unshown: Container[str]) -> None:
        pipes = {pipe.valve: pipe.points for pipe in page.pipes}
        for shape in page.shapes:
            if shape.name not in unshown:
                self.shape(shape, pipes.get(shape, ()))
        for link in page.links:
            if link.source.name not in unshown:
                self.connector(link)
        for note in page.notes:
            text = " ".join(note.label.lines)
            self.note(text, note.centre + note.offset, note.label.half + (8 + 4j))

    def at(self, point: Point) -> dict[str, str]:
        point -= self.origin
        return {"x": f"{point.real:.1f}", "y": f"{point.imag:.1f}"}

    def box(self, centre: Point, half: Point) -> dict[str, str]:
        """What has a size of its own is placed by its corner."""
        size = {"width": f"{2 * half.real:.1f}", "height": f"{2 * half.imag:.1f}"}
        return self.at(centre - half) | size

    def note(self, text: str, centre: Point, half: Point, **style: str) -> None:
        add(self.node, "text_box", text, uid=next(self.uids), **self.box(centre, half), **style)

    def shape(self, shape: Shape, pipe: Sequence[Point]) -> None:
        boxed = shape.kind == "stock"
        place = self.box(shape.centre, shape.half) if boxed else self.at(shape.centre)
        place["label_side"] = SIDE_NAMES.get(side(shape), "center")
        if shape.shadow:
            self.aliases[shape] = next(self.uids)
            node = add(self.node, "alias", uid=self.aliases[shape], font_style="italic", **place)
            add(node, "of", self.spell(shape.name))
        else:
            node = add(self.node, TAGS.get(shape.kind, "aux"), name=label(shape.name), **place)
        if shape.kind == "text":
            add(node, "shape", type="name_only")
        if pipe:
            points = add(node, "pts")
            for point in _corners(pipe):
                add(points, "pt", **self.at(point))

    def connector(self, link: Link) -> None:
        start, end = link.source.centre, link.target.centre
        leaving = end - start
        if link.via is not None and link.via not in (start, end):
            # An arc leaves its chord at the angle by which it turns at any point on it.
            leaving *= cmath.rect(1, -cmath.phase((end - link.via) / (link.via - start)))
        angle = -math.degrees(cmath.phase(leaving)) % 360
        node = add(self.node, "connector", uid=next(self.uids), angle=f"{angle:.1f}")
        if link.delayed:
            node.set("delay_mark", "true")
        if self.polarities and link.mark in ("+", "-"):
            node.set("polarity", link.mark)
        if link.source.shadow:
            add(add(node, "from"), "alias", uid=self.aliases[link.source])
        else:
            add(node, "from", self.spell(link.source.name))
        add(node, "to", self.spell(link.target.name))


def _corners(points: Sequence[Point]) -> list[Point]:
    """The ends of a pipe, and the points at which it turns."""
    triples = zip(points, points[1:], points[2:], strict=False)
    turns = [b for a, b, c in triples if abs(((b - a) * (c - b).conjugate()).imag) > 1]
    return [points[0], *turns, points[-1]]
