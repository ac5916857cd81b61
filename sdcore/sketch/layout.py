"""Laying out variables that no author has placed.

Each chain of stocks and flows is set from left to right. The chains, and the other variables
around them, are then arranged so that linked things lie close together.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from sdcore import sketch
from sdcore.ir import Variable, graph
from sdcore.sketch import CLOUD, Box, Label, Link, Pipe, Point, Shape, View, placing, plumb, valve
from sdcore.sketch.network import Flow

# A variable, the valve of a flow that has none, or the cloud at the end of a flow.
Node = Variable | Flow | tuple[Flow, str]
Edges = Sequence[tuple[Node, Node]]

LABEL_WIDTH = 120
LINK_LENGTH, LEAF_LENGTH = 135.0, 75.0  # a leaf has no other link
TRIALS = 16  # arrangements to choose the tidiest from
TRIAL_SHAPES = 400  # in all trials together, so that a large view gets fewer
CLEARANCE = 24 + 26j
# How far a link may bow out, as a share of its length, in order of preference.
BOWS = (0.13, -0.13, 0.24, -0.24, 0.04, 0.38, -0.38)
# Moves to try when a place is taken, nearest first.
_STEPS = np.arange(20_000)
RINGS = (9 * np.sqrt(_STEPS) * np.exp(2.39996j * _STEPS)).reshape(-1, 200)  # of a spiral
RADII = abs(RINGS[:, [0, -1]]).tolist()


class Causality(Protocol):
    """What a layout needs to know of a model."""

    @property
    def causes(self) -> Mapping[Variable, list[Variable]]: ...

    def flows(self, members: Collection[Variable]) -> list[Flow]: ...

    def drivers(self, stock: Variable) -> Collection[Variable]: ...


def lay_out(
    title: str,
    network: Causality,
    members: Sequence[Variable],
    *,
    shadows: bool,
    quick: bool = False,
) -> View:
    """With `shadows`, causes that are not among the members are shown in grey.

    If `quick`, the first arrangement is taken, and links are straight.
    """
    inside = dict.fromkeys(members)
    flows = network.flows(inside)
    shapes: dict[Node, Shape] = {v: _shape(v, boxed=v.is_state) for v in members}
    for flow in flows:
        label = shapes[flow.variable].label if flow.variable else Label(())
        name = flow.variable.name if flow.variable else ""
        offset, fills = sketch.beside(valve(), label, 1j), "" if name else flow.sink.name  # type: ignore[union-attr]
        shapes[_valve(flow)] = Shape("valve", 0j, valve(), label, offset, name, fills=fills)
        shapes |= {end: Shape("cloud", 0j, CLOUD) for end in _ends(flow) if isinstance(end, tuple)}
    piped = {(flow.variable, stock) for flow in flows for stock in (flow.source, flow.sink)}
    formulas = {flow.sink: flow for flow in flows if flow.sink and not flow.variable}
    links: list[tuple[Node, Node]] = []
    for variable in members:
        for cause in network.causes[variable]:
            if shadows and cause not in shapes:
                shapes[cause] = replace(_shape(cause, boxed=False), shadow=True)
            on_valve = variable in formulas and cause in network.drivers(variable)
            target = formulas[variable] if on_valve else variable
            if cause in shapes and cause is not target and (cause, variable) not in piped:
                links.append((cause, target))
    links += [(stock, flow) for stock, flow in formulas.items() if stock in network.drivers(stock)]
    chains = _chains(shapes, flows)
    edges = [*links, *((_valve(flow), end) for flow in flows for end in _ends(flow))]
    count = 1 if quick else max(1, min(TRIALS, TRIAL_SHAPES // len(shapes)))
    placed = min(_arrangements(shapes, chains, edges, count), key=lambda one: _tangle(one, edges))
    pipes = [route(placed[_valve(f)].centre, *(placed[end] for end in _ends(f))) for f in flows]
    straight = [Link(placed[tail], placed[head]) for tail, head in links]
    arrows = straight if quick else _bow(links, placed, pipes)
    return View(title, list(placed.values()), pipes, arrows)


def _shape(variable: Variable, *, boxed: bool) -> Shape:
    text = variable.name.replace("_", " ").replace(".", ". ").strip()
    label = Label.wrapped(text, LABEL_WIDTH)
    label = Label(tuple(line.replace(". ", ".") for line in label.lines))
    half = complex(max(44, label.half.real + 10), max(22, label.half.imag + 8)) if boxed else 0j
    return Shape("stock" if boxed else "text", 0j, half, label, name=variable.name)


def _valve(flow: Flow) -> Node:
    return flow.variable or flow


def _ends(flow: Flow) -> tuple[Node, Node]:
    return flow.source or (flow, "source"), flow.sink or (flow, "sink")


def extent(boxes: Iterable[Box]) -> Box:
    corners = [box.centre + sign * box.half for box in boxes for sign in (1, -1)]
    xs, ys = [point.real for point in corners], [point.imag for point in corners]
    low, high = complex(min(xs), min(ys)), complex(max(xs), max(ys))
    return Box((low + high) / 2, (high - low) / 2)


def _chains(shapes: Mapping[Node, Shape], flows: Sequence[Flow]) -> list[dict[Node, Point]]:
    """The places of stocks, valves and clouds, for each set that pipes connect."""
    downstream: dict[Node, list[Node]] = {}
    touching: dict[Node, list[Node]] = {}
    edges = []
    for flow in flows:
        first, last = _ends(flow)
        if first in graph.reachable([last], downstream):  # a return flow runs from right to left
            first, last = last, first
        downstream.setdefault(first, []).append(last)
        edges += [(first, _valve(flow)), (_valve(flow), last)]
    for tail, head in edges:
        touching.setdefault(tail, []).append(head)
        touching.setdefault(head, []).append(tail)
    sizes = {node: 2 * extent(shapes[node].boxes).half for node in touching}
    chains = graph.components(touching)
    return [placing.in_rows({node: sizes[node] for node in chain}, edges) for chain in chains]


class Page:
    """Keeps track of the room that is taken."""

    def __init__(self) -> None:
        self.centres = self.halves = np.empty(0, complex)

    def take(self, boxes: Iterable[Box]) -> None:
        """Take places whether or not they are free."""
        centres, halves = np.array([(b.centre, b.half) for b in boxes], complex).reshape(-1, 2).T
        self.centres, self.halves = np.append(self.centres, centres), np.append(self.halves, halves)

    def claim(self, box: Box) -> Point:
        """Take the free place nearest to a box, and say how far it had to move."""
        reach, offsets = self.halves + box.half + CLEARANCE, self.centres - box.centre
        scale = max(1, box.half.imag / 30)
        nearest, farthest = abs(offsets) - abs(reach), abs(offsets) + abs(reach)
        sides = np.array([(offsets - reach), (offsets + reach)])
        edges = np.concatenate([sides.real, sides.imag])[..., None]
        for ring, (inner, outer) in zip(RINGS, RADII, strict=True):
            # Only the boxes that touch this ring of the spiral can be in the way.
            near = (nearest <= outer * scale) & (farthest >= inner * scale)
            left, right, top, bottom = edges[:, near]
            moves = ring * scale
            x, y = moves.real.copy(), moves.imag.copy()
            taken = ((left <= x) & (x <= right) & (top <= y) & (y <= bottom)).any(axis=0)
            if not taken.all():
                break
        move = complex(moves[taken.argmin()])
        self.take([Box(box.centre + move, box.half)])
        return move


def _tangle(placed: Mapping[Node, Shape], edges: Edges) -> float:
    """The crossings that straight links would have, and a little for the links' length."""
    ends = [(placed[tail].centre, placed[head].centre) for tail, head in edges]
    tails, heads = np.array(ends, complex).reshape(-1, 2).T

    def side(points: Any) -> Any:
        return np.sign(((points[:, None] - tails) * (heads - tails).conj()).imag.round(3))

    straddles = side(tails) * side(heads) < 0
    return (straddles & straddles.T).sum() + abs(heads - tails).sum() / LINK_LENGTH / 2


def _arrangements(
    shapes: Mapping[Node, Shape], chains: Sequence[Mapping[Node, Point]], edges: Edges, count: int
) -> list[dict[Node, Shape]]:
    degrees = Counter(node for edge in edges for node in edge)
    springs = [
        (tail, head, LEAF_LENGTH if 1 in (degrees[tail], degrees[head]) else LINK_LENGTH)
        for tail, head in edges
    ]
    trials = [_Trial(shapes, chains, rough) for rough in placing.spread(shapes, springs, count)]
    settled = placing.settle([trial.places for trial in trials], springs, trials[0].placed)
    return [trial.finish(places) for trial, places in zip(trials, settled, strict=True)]


class _Trial:
    """An arrangement in which the chains have their places, and the rest only rough ones."""

    def __init__(
        self,
        shapes: Mapping[Node, Shape],
        chains: Sequence[Mapping[Node, Point]],
        rough: Mapping[Node, Point],
    ) -> None:
        # Turn the cloud of points so that it is wider than tall, as pages are.
        points = np.array(list(rough.values()))
        turn = np.exp(-0.5j * np.angle(((points - points.mean()) ** 2).sum()))
        self.places = {node: point * turn for node, point in rough.items()}
        self.shapes, self.page, self.placed = shapes, Page(), dict[Node, Shape]()
        for chain in sorted(chains, key=len, reverse=True):
            shift = sum(self.places[node] - place for node, place in chain.items()) / len(chain)
            block = {node: replace(shapes[node], centre=at + shift) for node, at in chain.items()}
            move = self.page.claim(extent(box for shape in block.values() for box in shape.boxes))
            self.placed |= {node: replace(s, centre=s.centre + move) for node, s in block.items()}
        self.places |= {node: shape.centre for node, shape in self.placed.items()}

    def finish(self, places: Mapping[Node, Point]) -> dict[Node, Shape]:
        for node, shape in self.shapes.items():
            if node not in self.placed:
                move = self.page.claim(Box(places[node], extent(shape.boxes).half))
                self.placed[node] = replace(shape, centre=places[node] + move)
        return self.placed


def route(tap: Point, source: Shape, sink: Shape) -> Pipe:
    """A pipe through a valve at `tap`."""

    def half(end: Shape) -> list[Point]:
        # A pipe that turns meets its stock off centre, clear of one from the other side.
        gap = tap - end.centre
        if abs(gap.imag) <= end.half.imag:
            return plumb([tap], end)
        corner = end.centre.real + np.sign(gap.real) * end.half.real / 2
        return plumb([tap, complex(corner, tap.imag)], end)

    upstream, downstream = half(source), half(sink)
    return Pipe((*upstream[:0:-1], *downstream))


def _bow(edges: Edges, placed: Mapping[Node, Shape], pipes: Sequence[Pipe]) -> list[Link]:
    """Curve each link outwards, unless another curve would cross fewer names and pipes."""
    owned: list[tuple[Node | None, Box]] = [(n, b) for n, s in placed.items() for b in s.boxes]
    for pipe in pipes:
        stretches = pairwise(pipe.points)
        owned += [(None, extent([Box(a, 8 + 8j), Box(b, 8 + 8j)])) for a, b in stretches]
    centres, halves = np.array([(box.centre, box.half + (3 + 3j)) for _, box in owned]).T
    middle = centres.mean()

    def link(tail: Node, head: Node) -> Link:
        start, end = placed[tail].centre, placed[head].centre
        others = np.array([owner not in (tail, head) for owner, _ in owned])

        def crossings(via: Point) -> int:
            gaps = np.array(sketch.arc(start, via, end, 40))[:, None] - centres
            hits = (abs(gaps.real) < halves.real) & (abs(gaps.imag) < halves.imag)
            return int(hits[~hits[:, ~others].any(axis=1)].sum())

        across = 1j * (end - start)
        bows = list(BOWS)
        if (head, tail) in pairs:  # links both ways keep to opposite sides
            bows = [bow for bow in bows if bow > 0.1]
        elif ((start - middle) * across.conjugate()).real < 0:
            across = -across
        vias = [(start + end) / 2 + across * bow for bow in bows]
        return Link(placed[tail], placed[head], min(vias, key=crossings))

    pairs = set(edges)
    return [link(tail, head) for tail, head in edges]
