"""Laying out variables that no author has placed.

Each chain of stocks and flows is set from left to right. The chains, and the other variables
around them, are then arranged so that linked things lie close together.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from sdcore import sketch
from sdcore.ir import Variable, graph
from sdcore.sketch import (
    CLOUD,
    Box,
    Label,
    Link,
    Pipe,
    Point,
    Points,
    Shape,
    View,
    columns,
    placing,
    plumb,
    valve,
)
from sdcore.sketch.network import Flow
from sdcore.support.arrays import Floats, Mask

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
SPIRAL = 9 * np.sqrt(_STEPS) * np.exp(2.39996j * _STEPS)
RING = 2048  # moves that are tried at once
CROWD = 100  # boxes
LAST_RESORT = -200  # the move to make if none is free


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
    trials = _arrangements(shapes, chains, edges, count)
    places = min(trials, key=lambda one: _tangle(one, edges)) if trials[1:] else trials[0]
    placed = {node: replace(shapes[node], centre=centre) for node, centre in places.items()}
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
    """Keeps track of the room that is taken, in one arrangement or in several `trials` at once."""

    def __init__(self, trials: int = 1) -> None:
        self.boxes = np.empty((2, trials, 0), complex)  # centres and halves, with a row for each

    def take(self, boxes: Iterable[Box]) -> None:
        """Take places whether or not they are free."""
        new = columns(boxes)[:, None].repeat(self.boxes.shape[1], axis=1)
        self.boxes = np.concatenate([self.boxes, new], axis=2)

    def claim(self, box: Box) -> Point:
        """Take the free place nearest to a box, and say how far it had to move."""
        return self.claim_each([box])[0]

    def claim_each(self, boxes: Iterable[Box]) -> list[Point]:
        """The same, for one box in each trial."""
        centres, halves = new = columns(boxes)[..., None]
        offsets, reach = self.boxes[0] - centres, self.boxes[1] + halves + CLEARANCE
        scales = np.maximum(1, halves.imag / 30)
        first = _first_outside((offsets - reach) / scales, (offsets + reach) / scales)
        centres += (moves := SPIRAL[first, None] * scales)
        self.boxes = np.concatenate([self.boxes, new], axis=2)
        return [*moves.ravel().tolist()]


class _Side:
    """One coordinate of a ring's moves. A set of them is a row of bits, so 64 are tested as one."""

    def __init__(self, values: Floats) -> None:
        order = values.argsort()
        each = np.zeros((len(values) + 1, RING // 64), np.uint64)
        each[1 + np.arange(len(values)), order // 64] = 1 << (order % 64).astype(np.uint64)
        self.sorted, self.lowest = values[order], each.cumsum(axis=0)

    def between(self, low: Floats, high: Floats) -> NDArray[np.uint64]:
        """For each pair of bounds, the set of moves within them."""
        first, end = self.sorted.searchsorted(low), self.sorted.searchsorted(high, "right")
        return self.lowest.take(end, 0) & ~self.lowest.take(first, 0)


@cache
def _ring(start: int) -> tuple[_Side, _Side]:
    moves = SPIRAL[start : start + RING]
    return _Side(moves.real), _Side(moves.imag)


def _first_outside(low: Points, high: Points) -> list[int]:
    """For each row of boxes with these corners, the first move that ends in none of them."""
    found: dict[int, int] = {}
    for start in range(0, len(SPIRAL), RING):
        (x, y), near = _ring(start), _touching(low, high, SPIRAL[start : start + RING])
        lows, highs = low[:, near], high[:, near]
        inside = x.between(lows.real, highs.real) & y.between(lows.imag, highs.imag)
        for row, words in enumerate(np.bitwise_or.reduce(inside, axis=1).astype("<u8")):
            taken = int.from_bytes(words.tobytes(), "little")
            free = start + (~taken & (taken + 1)).bit_length() - 1  # its lowest bit that is not set
            if free < min(start + RING, len(SPIRAL)):
                found.setdefault(row, free)
        if len(found) == len(low):
            break
    return [found.get(row, LAST_RESORT) for row in range(len(low))]


def _touching(low: Points, high: Points, ring: Points) -> Mask | slice:
    """The boxes that may be in the way. A few take less time to test than to pick."""
    if low.shape[1] < CROWD:
        return slice(None)
    distance, reach = abs(low + high) / 2, abs(high - low) / 2 + 1
    return ((distance - reach <= abs(ring[-1])) & (distance + reach >= abs(ring[0]))).any(axis=0)


def _tangle(places: Mapping[Node, Point], edges: Edges) -> float:
    """The crossings that straight links would have, and a little for the links' length."""
    ends = [(places[tail], places[head]) for tail, head in edges]
    tails, heads = np.array(ends, complex).reshape(-1, 2).T

    def side(points: Any) -> Any:
        return np.sign(((points[:, None] - tails) * (heads - tails).conj()).imag.round(3))

    straddles = side(tails) * side(heads) < 0
    return (straddles & straddles.T).sum() + abs(heads - tails).sum() / LINK_LENGTH / 2


def _arrangements(
    shapes: Mapping[Node, Shape], chains: Sequence[Mapping[Node, Point]], edges: Edges, count: int
) -> list[dict[Node, Point]]:
    degrees = Counter(node for edge in edges for node in edge)
    springs = [
        (tail, head, LEAF_LENGTH if 1 in (degrees[tail], degrees[head]) else LINK_LENGTH)
        for tail, head in edges
    ]
    net, page, pinned = placing.Net(shapes, springs), Page(count), dict[Node, Point]()
    trials = [*map(_turned, net.spread(count))]
    # The chains get their places first, and the rest then settles around them.
    for chain in sorted(chains, key=len, reverse=True):
        parts = [(at, box) for node, at in chain.items() for box in shapes[node].boxes]
        shifts = [sum(own[node] - at for node, at in chain.items()) / len(chain) for own in trials]
        moves = page.claim_each(
            extent(Box(at + complex(shift) + box.centre, box.half) for at, box in parts)
            for shift in shifts
        )
        for own, shift, move in zip(trials, shifts, moves, strict=True):
            own |= {node: at + shift + move for node, at in chain.items()}
        pinned |= chain
    trials, loose = net.settle(trials, pinned), [node for node in shapes if node not in pinned]
    for node in loose:
        half = extent(shapes[node].boxes).half
        moves = page.claim_each(Box(own[node], half) for own in trials)
        for own, move in zip(trials, moves, strict=True):
            own[node] += move
    return [{node: own[node] for node in (*pinned, *loose)} for own in trials]


def _turned(places: Mapping[Node, Point]) -> dict[Node, Point]:
    """Turn a cloud of points so that it is wider than tall, as pages are."""
    points = np.array(list(places.values()))
    turn = np.exp(-0.5j * np.angle(((points - points.mean()) ** 2).sum()))
    return {node: point * turn for node, point in places.items()}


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
    owners: dict[Node | None, list[int]] = {}
    for at, (owner, _) in enumerate(owned):
        owners.setdefault(owner, []).append(at)

    def link(tail: Node, head: Node) -> Link:
        start, end = placed[tail].centre, placed[head].centre

        def crossings(via: Point) -> int:
            gaps = sketch.arc(start, via, end, 40) - centres[:, None]
            hits = (abs(gaps.real) < halves.real[:, None]) & (abs(gaps.imag) < halves.imag[:, None])
            return int(np.count_nonzero(hits & ~hits[owners[tail] + owners[head]].any(axis=0)))

        across = 1j * (end - start)
        bows = list(BOWS)
        if (head, tail) in pairs:  # links both ways keep to opposite sides
            bows = [bow for bow in bows if bow > 0.1]
        elif ((start - middle) * across.conjugate()).real < 0:
            across = -across
        counts = {}
        for via in ((start + end) / 2 + across * bow for bow in bows):
            counts[via] = crossings(via)
            if not counts[via]:
                break
        return Link(placed[tail], placed[head], min(counts, key=counts.__getitem__))

    pairs = set(edges)
    return [link(tail, head) for tail, head in edges]
