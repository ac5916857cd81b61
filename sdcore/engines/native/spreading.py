"""Choosing the loop whose elements go in lanes, where the lanes are not taken by runs."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sdcore import ir
from sdcore.ir import Axis, Equation, Expr, Index, build

WORTHWHILE = 0.8  # of the work that a loop takes an element at a time
ROUND, WAIT = 4, 6  # in nodes: a loop's own work, and the wait for the last term of a sum


class Spread(NamedTuple):
    """Neighbouring loops that run as one, several elements at a time.

    The last round steps back to end with the last element. If doing an element twice would
    matter, it is `masked`.
    """

    axes: tuple[Axis, ...]
    lanes: int
    masked: bool


def stride(index: Index, axis: Axis) -> int | None:
    """How far the index moves with each step along the axis, if that is always the same."""
    if (table := index.terms.get(axis)) is None:
        return 0
    steps = table[1:] - table[:-1]
    return int(steps[0]) if steps[1:].tobytes() == steps[:-1].tobytes() else None


def of_equation(equation: Equation, vector: int) -> Spread | None:
    if equation.move or equation.role == "add":
        return None
    own = [node for node in equation.reads if node.variable is equation.variable]
    if not all(map(equation.writes, own)):
        return None
    uses = [(ir.Ref(equation.variable, equation.index), 1), *_uses(equation.value, 1)]
    ends = range(len(equation.axes), 0, -1)
    options = [_joined(equation.axes[:end], uses) for end in ends]
    sums = sum(ir.count(n.axes) for n in ir.walk(equation.value) if type(n) is ir.Reduce)
    return _best(options, uses, 1 + ir.cost(equation.value) + WAIT * sums, 0, vector, bool(own))


def of_reduction(total: ir.Reduce, vector: int) -> Spread | None:
    """The terms of a sum can be worked out together, though they are added one by one."""
    uses, adding = list(_uses(total.args[0], 1)), WAIT if total.ordered else 0
    return _best([_joined(total.axes, uses)], uses, ir.cost(total.args[0]), adding, vector, True)


Uses = Sequence[tuple[ir.Indexed, int]]


def _uses(expr: Expr, times: int) -> Iterator[tuple[ir.Indexed, int]]:
    """The nodes that have an index, and how often each is evaluated."""
    if isinstance(expr, ir.Indexed):
        yield expr, times
    for arg in expr.args:
        yield from _uses(arg, times * ir.count(expr.axes) if type(expr) is ir.Reduce else times)


def _joined(axes: Sequence[Axis], uses: Uses) -> tuple[Axis, ...]:
    """The last axis, and those before it along which every index just carries on."""

    def carries_on(index: Index, outer: Axis, inner: Axis) -> bool:
        step = stride(index, inner)
        return step is not None and stride(index, outer) == step * inner.size

    first = len(axes) - 1
    while first and all(carries_on(node.index, *axes[first - 1 : first + 1]) for node, _ in uses):
        first -= 1
    return tuple(axes[first:])


def _best(
    options: Sequence[tuple[Axis, ...]], uses: Uses, work: int, serial: int, vector: int, once: bool
) -> Spread | None:
    """An element takes `work` that lanes can share, and `serial` work that they cannot."""
    best, least = None, WORTHWHILE * (work + serial + ROUND)
    for axes in options:
        size, apart = ir.count(axes), sum(n for node, n in uses if _is_scattered(node, axes[-1]))
        for lanes in (count for count in (2, 4, 8, 16) if count <= min(size, 2 * vector)):
            # Two vectors at once hide some of each other's latency.
            shared = work * (1 if lanes <= vector else 1.75) + ROUND
            cost = (shared + (apart + serial) * lanes) * -(-size // lanes) / size
            if cost < least:
                best, least = Spread(axes, lanes, once and size % lanes != 0), cost
    return best


def _is_scattered(node: ir.Indexed, axis: Axis) -> bool:
    """Whether each lane needs a load of its own."""
    if isinstance(node, ir.Lookup | ir.Draw) or _can_line_up(node):
        return False
    return stride(node.index, axis) not in (0, 1) or any(axis in ir.free_axes(a) for a in node.args)


def _can_line_up(node: ir.Indexed) -> bool:
    known = type(node) is ir.Ref and node.variable.values is not None
    return known and ir.count(node.index.terms) <= build.SMALL_ARRAY


def lined_up(known: ir.Ref, joined: Sequence[Axis]) -> ir.Ref:
    """Known values, copied so that those along the joined axes are neighbours."""
    if stride(known.index, joined[-1]) in (0, 1) or not _can_line_up(known):
        return known
    axes = [*(other for other in known.index.terms if other not in joined), *joined]
    values = np.ravel(np.asarray(build.static(known, axes)))
    return ir.Ref(
        ir.Variable("constant", len(values), "constant", values=values), Index.dense(axes)
    )
