"""The diagram of a written model: its own structure, at the places that the author chose.

What the author did not draw is laid out on further pages.
"""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import median_high
from typing import NamedTuple

from sdcore import ir, sketch
from sdcore.ir import graph
from sdcore.sketch import CLOUD, FONT_SIZE, Box, Kind, Label, Link, Point, Shape, View, layout
from sdcore.sketch.network import Flow
from sdcore.syntax.tree import key
from sdcore.translators.writers.plain import Definition
from sdcore.translators.writers.stocks import Flows
from sdcore.translators.writers.variables import Variables

PAGE = 40  # variables on a page that is laid out
MOST_LAID_OUT = 1_000  # variables; nobody reads more pages than that
MOST_CAUSES = 40  # of one variable, past which they get no shadows
STOCK, MARGIN, PIPE_LENGTH = 40 + 20j, 40 + 40j, 70
NOTES = ("note", "frame", "loop", "counterloop")
SIDES = {"outflow": 0, "inflow": 1}  # which end of its flow a stock is at


class Plumbing(NamedTuple):
    """Each end is a stock or a cloud."""

    valve: Shape
    source: Shape
    sink: Shape
    points: Sequence[Point]


@dataclass
class WrittenPage:
    """A shape's `name` is a written one. Each variable has one shape that is not a shadow."""

    title: str
    shapes: list[Shape] = field(default_factory=list)
    pipes: list[Plumbing] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    notes: list[Shape] = field(default_factory=list)

    @property
    def bounds(self) -> Box:
        """With a margin."""
        clouds = (end for pipe in self.pipes for end in (pipe.source, pipe.sink))
        boxes = [box for shape in (*self.shapes, *self.notes, *clouds) for box in shape.boxes]
        tight = layout.extent(boxes)
        return Box(tight.centre, tight.half + MARGIN)


class Written:
    """The written model's structure, in the terms of a layout."""

    def __init__(
        self,
        definitions: Sequence[Definition],
        flows: Mapping[str, Flows],
        settings: Mapping[str, Sequence[str]],
    ) -> None:
        self.named = {
            d.name: ir.Variable(d.name, kind="stock" if d.name in flows else "aux")
            for d in definitions
        }
        self.ends: dict[str, list[str | None]] = defaultdict(lambda: [None, None])
        for stock, sides in flows.items():
            for side, flow in sides:
                if flow in self.named:
                    self.ends[flow][SIDES[side]] = stock
        self.causes: dict[ir.Variable, list[ir.Variable]] = {}
        self.reads: dict[str, set[str]] = {}  # with the causes of initial values
        for d in definitions:
            piped = {d.name, *(flow for _, flow in flows.get(d.name, ()))}
            own = [*d.reads(initial=d.name not in flows), *settings.get(d.name, ())]
            causes = (name for name in dict.fromkeys(own) if name not in piped)
            self.causes[self.named[d.name]] = [self.named[n] for n in causes if n in self.named]
            self.reads[d.name] = {*d.reads(), *own} - piped

    def flows(self, members: Collection[ir.Variable]) -> list[Flow]:
        found = []
        for flow in (member for member in members if member.name in self.ends):
            stocks = [self.named.get(stock or "") for stock in self.ends[flow.name]]
            source, sink = (stock if stock in members else None for stock in stocks)
            found += [Flow(flow, source, sink)] if source or sink else []
        return found

    def drivers(self, stock: ir.Variable) -> Collection[ir.Variable]:
        return ()

    def kind(self, name: str) -> Kind:
        if name in self.ends:
            return "valve"
        return "stock" if self.named[name].kind == "stock" else "text"


def pages(
    variables: Variables,
    definitions: Sequence[Definition],
    flows: Mapping[str, Flows],
    views: Sequence[View],
    settings: Mapping[str, Sequence[str]] | None = None,
) -> list[WrittenPage]:
    """`settings` has the causes that are in no equation."""
    clock = set(map(key, variables.target.clock.values()))
    definitions = [d for d in definitions if d.pieces and key(d.name) not in clock]
    written = Written(definitions, flows, settings or {})
    spelled = {old: new for old, new in variables.new_names.items() if new in written.named}
    drafts = [_Draft(view, spelled, written) for view in views]
    drawn = {name for draft in drafts for name in draft.copies}
    # A flow goes with its stock.
    drawn |= {flow for flow, ends in written.ends.items() if drawn.intersection(ends)}
    own = {key(name): name for name in written.named}
    rest = [d for d in definitions if d.name not in drawn]
    drafts += [_Draft(view, own, written) for view in _lay_out(rest, written)]
    homes = _homes(drafts, written)
    found = [draft.finish(homes) for draft in drafts]
    return [page for page in found if page.shapes]


def _lay_out(definitions: Sequence[Definition], written: Written) -> Iterator[View]:
    """By group, with each chain of stocks and flows on one page if it fits."""
    chosen = {d.name: d for d in sorted(definitions, key=lambda d: d.helper)[:MOST_LAID_OUT]}
    touching: dict[str, list[str]] = {d.name: [] for d in definitions if d.name in chosen}
    for flow, stocks in written.ends.items():
        for stock in stocks:
            if stock and {flow, stock} <= touching.keys():
                touching[flow].append(stock)
                touching[stock].append(flow)
    groups: dict[str, list[ir.Variable]] = defaultdict(list)
    for chain in graph.components(touching):
        group = chosen[chain[0]].about.group if len(chosen) > PAGE else ""
        groups[group] += [written.named[name] for name in chain]
    for group, members in groups.items():
        count = -(-len(members) // PAGE)
        for number in range(count):
            part = members[number * len(members) // count : (number + 1) * len(members) // count]
            alone = len(part) == len(written.named)
            title = group or "Variables"
            title = f"{title} {number + 1}" if count > 1 else title
            yield layout.lay_out(title, written, part, shadows=not alone, quick=len(chosen) > PAGE)


def _homes(drafts: Sequence["_Draft"], written: Written) -> dict[str, "_Draft"]:
    """The page on which each variable is itself, and no shadow."""
    homes: dict[str, _Draft] = {}
    for shadows in (False, True):
        for draft in drafts:
            for name, copies in draft.copies.items():
                if shadows or not copies[0].shadow:
                    homes.setdefault(name, draft)
    for flow, stocks in written.ends.items():
        near = [homes[stock] for stock in stocks if stock in homes]
        if near and homes.get(flow) not in near:
            homes[flow] = near[0]
    return homes


class _Draft:
    """A view on its way to being a page."""

    def __init__(self, view: View, names: Mapping[str, str], written: Written) -> None:
        self.view, self.written, self.page = view, written, WrittenPage(view.title)
        self.names = {s: names[key(s.name)] for s in view.shapes if key(s.name) in names}
        self.copies: dict[str, list[Shape]] = defaultdict(list)  # the likeliest original first
        for shape in sorted(self.names, key=lambda shape: (shape.shadow, shape.kind != "valve")):
            self.copies[self.names[shape]].append(shape)
        self.size = median_high([s.label.size for s in self.names if s.label.lines] or [FONT_SIZE])
        self.placed: dict[Shape, Shape] = {}  # from the view's to the page's
        self.originals: dict[str, Shape] = {}
        self.room = layout.Page()
        self.stretches = [
            (Box((a + b) / 2, _size(b - a) / 2), pipe)
            for pipe in view.pipes
            for a, b in itertools.pairwise(pipe.points)
        ]

    def finish(self, homes: Mapping[str, "_Draft"]) -> WrittenPage:
        for name, copies in self.copies.items():
            self.keep(name, copies, home=homes[name] is self)
        self.page.notes = [s for s in self.view.shapes if s.label.lines and s.kind in NOTES]
        self.room.take(box for shape in self.page.shapes for box in shape.boxes)
        for flow, stocks in self.written.ends.items():
            if homes.get(flow) is self:
                self.plumb(flow, *(self.originals.get(stock or "") for stock in stocks))
        self.link()
        return self.page

    def keep(self, name: str, copies: Sequence[Shape], *, home: bool) -> None:
        first, *others = copies
        # Vensim draws a flow as a valve and, apart from it, a name.
        tag = next((s for s in others if not s.shadow), None) if not first.label.lines else None
        if tag:
            others.remove(tag)
            first = replace(first, label=tag.label, offset=tag.centre - first.centre)
        kept = self.add(name, self.written.kind(name) if home else "text", first, shadow=not home)
        self.placed |= dict.fromkeys([copies[0], tag or copies[0]], kept)
        for other in others:
            self.placed[other] = self.add(name, "text", other, shadow=True)

    def add(self, name: str, kind: Kind, like: Shape, *, shadow: bool = False) -> Shape:
        label = like.label if like.label.lines else self.label(name)
        half, offset = like.half, like.offset
        if kind == "text" and like.kind == "circle":
            kind = "circle"
        elif kind != like.kind:
            half = {"stock": STOCK, "valve": sketch.valve()}.get(kind, 0j)
            offset = sketch.beside(half, label, 1j) if kind == "valve" else 0j
        shape = Shape(kind, like.centre, half, label, offset, name, shadow)
        self.page.shapes.append(shape)
        if not shadow:
            self.originals[name] = shape
        return shape

    def label(self, name: str) -> Label:
        return Label.wrapped(name.replace("_", " "), layout.LABEL_WIDTH, self.size)

    def near(self, name: str, centre: Point) -> Shape:
        label = self.label(name)
        return Shape("text", centre + self.room.claim(Box(centre, label.half)), 0j, label)

    def plumb(self, flow: str, source: Shape | None, sink: Shape | None) -> None:
        if flow not in self.originals:
            stock = sink or source
            assert stock
            step = (stock.half.real + PIPE_LENGTH) * (-1 if sink else 1)
            self.add(flow, "valve", self.near(flow, stock.centre + step))
        tap = self.originals[flow]
        points = self.drawn_pipe(tap, source, sink)
        if points:
            start, end = points[0], points[-1]
        else:
            # A cloud lies on the side away from the stock.
            backwards = (source and source.centre.real > tap.centre.real) or (
                sink and not source and sink.centre.real < tap.centre.real
            )
            reach = -PIPE_LENGTH if backwards else PIPE_LENGTH
            start, end = tap.centre - reach, tap.centre + reach
        source, sink = source or Shape("cloud", start, CLOUD), sink or Shape("cloud", end, CLOUD)
        points = points or layout.route(tap.centre, source, sink).points
        points = points if len(points) > 1 else (start, end)
        self.page.pipes.append(Plumbing(tap, source, sink, points))

    def drawn_pipe(self, tap: Shape, source: Shape | None, sink: Shape | None) -> Sequence[Point]:
        """The view's pipe through a valve, if it joins the stocks that the equations do."""

        def meets(stock: Shape | None, point: Point) -> bool:
            return not stock or stock.boxes[0].holds(point, 8)

        for box, pipe in self.stretches:
            if box.holds(tap.centre, 4):
                for points in (pipe.points, pipe.points[::-1]):
                    if meets(source, points[0]) and meets(sink, points[-1]):
                        return points
        return ()

    def link(self) -> None:
        """The view's links that are true, and then those that it lacks."""
        linked = set()
        for old in self.view.links:
            source, target = self.placed.get(old.source), self.placed.get(old.target)
            if not source or not target or target.shadow or (source.name, target.name) in linked:
                continue
            if source.name in self.written.reads[target.name]:
                self.page.links.append(old.between(source, target))
                linked.add((source.name, target.name))
        shown: dict[str, list[Shape]] = defaultdict(list)
        for shape in self.page.shapes:
            shown[shape.name].append(shape)
        for name, target in self.originals.items():
            causes = self.written.causes[self.written.named[name]]
            for cause in (cause.name for cause in causes if (cause.name, name) not in linked):
                if not shown[cause] and len(causes) <= MOST_CAUSES:
                    place = self.near(cause, target.centre)
                    shown[cause] = [self.add(cause, "text", place, shadow=True)]
                if shown[cause]:
                    source = min(shown[cause], key=lambda shape: abs(shape.centre - target.centre))
                    self.page.links.append(Link(source, target))


def _size(step: Point) -> Point:
    return complex(abs(step.real), abs(step.imag))


def side(shape: Shape) -> Point:
    """Where a label is: 1j for below, 1 for right and so on, or 0 for inside."""
    x, y = shape.offset.real, shape.offset.imag
    if not shape.offset:
        return 0
    return (1 if x > 0 else -1) if abs(x) > 2 * abs(y) else (1j if y > 0 else -1j)
