"""Finding places for the nodes of a graph: in rows, or as if springs joined them."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from graphlib import TopologicalSorter
from typing import TypeVar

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


def spread(nodes: Collection[N], springs: Springs[N], count: int) -> list[dict[N, Point]]:
    """Places at which each spring has about its length, from each of several random starts."""
    draws = (np.random.default_rng(seed).normal(0, 100, 2 * len(nodes)) for seed in range(count))
    return settle([dict(zip(nodes, own.view(complex), strict=True)) for own in draws], springs, ())


def settle(
    trials: Sequence[Mapping[N, Point]], springs: Springs[N], pinned: Collection[N]
) -> list[dict[N, Point]]:
    """Move all but the `pinned` until each pair is about as far apart as the path between them.

    The method is stress majorization, on all the trials at once.
    """
    numbers = {node: number for number, node in enumerate(trials[0])}
    wanted = np.full((len(numbers), len(numbers)), np.inf)
    for tail, head, length in springs:
        wanted[numbers[tail], numbers[head]] = wanted[numbers[head], numbers[tail]] = length
    for via in range(len(numbers)):  # shortest paths, by Floyd and Warshall
        np.minimum(wanted, wanted[:, via, None] + wanted[via], out=wanted)
    linked = np.isfinite(wanted)
    wanted[~linked] = max(UNLINKED, wanted[linked].max(initial=0) / 2)
    weights = wanted**-2
    weights /= weights.sum(axis=1, keepdims=True)
    points = np.array([[trial[node] for node in numbers] for trial in trials], complex)
    pairs = points.view(float).reshape(len(trials), -1, 2)
    free = np.flatnonzero([node not in pinned for node in numbers])
    weights, pushes = weights[free], (weights * wanted)[free]
    for _ in range(ROUNDS):
        gaps = abs(points[:, free, None] - points[:, None])
        gaps[gaps == 0] = np.inf
        pulls = pushes / gaps
        pairs[:, free] = (weights - pulls) @ pairs + pulls.sum(2, keepdims=True) * pairs[:, free]
    return [dict(zip(numbers, own, strict=True)) for own in points.tolist()]
