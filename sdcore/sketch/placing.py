"""Finding places for the nodes of a graph: in rows, or as if springs joined them."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from graphlib import TopologicalSorter
from typing import Generic, TypeVar

import numpy as np

from sdcore.sketch import Point

N = TypeVar("N", bound=Hashable)
Springs = Sequence[tuple[N, N, float]]  # two nodes and a length
GAP = 32 + 50j  # between columns, and between rows
UNLINKED = 150  # the least distance to aim for between nodes that no path joins
ROUNDS = 100


def in_rows(sizes: Mapping[N, Point], edges: Collection[tuple[N, N]]) -> dict[N, Point]:
    """Places for the nodes in `sizes`, at which the edges among them lead from left to right."""
    before: dict[N, list[N]] = {node: [] for node in sizes}
    after: dict[N, list[N]] = {node: [] for node in sizes}
    for tail, head in edges:
        if tail in sizes:
            before[head].append(tail)
            after[tail].append(head)
    order = list(TopologicalSorter(before).static_order())
    columns: dict[N, int] = {}
    for node in order:
        columns[node] = max((columns[tail] + 1 for tail in before[node]), default=0)
    for node in reversed(order):  # a side branch starts as late as it can
        columns[node] = min((columns[head] - 1 for head in after[node]), default=columns[node])
    # Walk along the edges, and keep to the same row wherever it is free.
    cells: dict[N, Point] = {}
    pending = [(node, 0) for node in reversed(order)]
    while pending:
        node, row = pending.pop()
        if node not in cells:
            while complex(columns[node], row) in cells.values():
                row += 1
            cells[node] = complex(columns[node], row)
            pending += [(other, row) for other in reversed(after[node] + before[node])]
    widths = np.zeros(max(columns.values()) + 1)
    np.maximum.at(widths, [columns[node] for node in sizes], [s.real for s in sizes.values()])
    middles = np.cumsum(widths + GAP.real) - widths / 2
    height = max(size.imag for size in sizes.values()) + GAP.imag
    return {node: complex(middles[columns[node]], height * at.imag) for node, at in cells.items()}


class Net(Generic[N]):
    """Nodes that would each lie about as far from any other as the path of springs between them."""

    def __init__(self, nodes: Collection[N], springs: Springs[N]) -> None:
        self.numbers = numbers = {node: number for number, node in enumerate(nodes)}
        wanted = np.full((len(numbers), len(numbers)), np.inf)
        for tail, head, length in springs:
            wanted[numbers[tail], numbers[head]] = wanted[numbers[head], numbers[tail]] = length
        # Shortest paths, by Floyd and Warshall. That from a node to itself is there and back.
        back = np.minimum(2 * wanted.min(axis=1), wanted.diagonal())
        for via in np.flatnonzero(np.isfinite(wanted).sum(axis=1) > 1):  # none passes a dead end
            np.minimum(wanted, wanted[:, via, None] + wanted[via], out=wanted)
        np.fill_diagonal(wanted, back)
        linked = np.isfinite(wanted)
        wanted[~linked] = max(UNLINKED, wanted[linked].max(initial=0) / 2)
        self.weights = wanted**-2
        self.weights /= self.weights.sum(axis=1, keepdims=True)
        self.pushes = self.weights * wanted

    def spread(self, count: int) -> list[dict[N, Point]]:
        """Places from each of several random starts."""
        size = 2 * len(self.numbers)
        draws = (np.random.default_rng(seed).normal(0, 100, size) for seed in range(count))
        starts = [dict(zip(self.numbers, own.view(complex), strict=True)) for own in draws]
        return self.settle(starts, ())

    def settle(
        self, trials: Sequence[Mapping[N, Point]], pinned: Collection[N]
    ) -> list[dict[N, Point]]:
        """Move all but the `pinned`, by stress majorization, in all the trials at once."""
        points = np.array([[trial[node] for node in self.numbers] for trial in trials], complex)
        pairs = points.view(float).reshape(len(trials), -1, 2)
        free = np.flatnonzero([n not in pinned for n in self.numbers]) if pinned else slice(None)
        weights, pushes = self.weights[free], self.pushes[free]
        # New arrays in each round would take longer than the arithmetic.
        steps = np.empty((len(trials), *weights.shape), complex)
        gaps = np.empty(steps.shape)
        for _ in range(ROUNDS):
            np.abs(np.subtract(points[:, free, None], points[:, None], out=steps), out=gaps)
            gaps[gaps == 0] = np.inf
            pulls = np.divide(pushes, gaps, out=gaps)
            outwards = pulls.sum(2, keepdims=True) * pairs[:, free]
            pairs[:, free] = np.subtract(weights, pulls, out=gaps) @ pairs + outwards
        return [dict(zip(self.numbers, own, strict=True)) for own in points.tolist()]
