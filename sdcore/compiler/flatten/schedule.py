"""Putting equations in order. Whole variables are sorted; only cyclic groups go by element."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from sdcore import ir
from sdcore.errors import Fault, ModelError, Report
from sdcore.ir import Axis, Equation, Statement, Variable, build, evaluate, graph, links
from sdcore.support.arrays import Integers, Mask

WINDOW = 200
LONGEST_PERIOD = 200  # of a run of equations that may be rolled into a loop
PRESENT = ir.Ref | ir.Gather  # what reads the values of this step

Slice = tuple[Equation, tuple[Integers, ...]]
Solved = dict[frozenset[Equation], list[Statement]]  # cyclic groups, which both orders may have


def order(
    equations: Sequence[Equation], now: Variable, report: Report
) -> tuple[tuple[Statement, ...], tuple[Statement, ...]]:
    """The order at the start, where `init` equations count, and the order in a step."""
    values = [equation for equation in equations if equation.role == "value"]
    starts = [equation for equation in equations if equation.role == "init"]
    masks = links.started(starts)
    for equation in values:
        if equation.variable not in masks:
            starts.append(equation)
            continue
        for box in build.boxes(np.asarray(~masks[equation.variable][equation.elements()])):
            starts.append(build.restrict(equation, build.choose(equation.axes, box)))
    faults = len(report.diagnostics)
    solved: Solved = {}
    step = _sort(values, now, report, solved, initial=False)
    if len(report.diagnostics) > faults:
        return (), step  # the same loops would be found again
    return _sort(starts, now, report, solved, initial=True), step


def _sort(
    equations: Sequence[Equation], now: Variable, report: Report, solved: Solved, initial: bool
) -> tuple[Statement, ...]:
    # Time comes first, so that any variable can be overridden with a series.
    pieces: dict[Variable, list[Equation]] = {now: []}
    for equation in equations:
        pieces.setdefault(equation.variable, []).append(equation)
    edges = {
        variable: [n.variable for e in own for n in e.reads if isinstance(n, PRESENT)]
        for variable, own in pieces.items()
    }
    ordered: list[Statement] = []
    for group in graph.components(edges):
        members = [equation for variable in reversed(group) for equation in pieces[variable]]
        if len(group) == 1 and group[0] not in edges[group[0]]:
            ordered += members
        else:
            with report:
                if (identity := frozenset(members)) not in solved:
                    solved[identity] = _roll(_by_element(members, initial))
                ordered += solved[identity]
    return tuple(ordered)


def _ready(expr: ir.Expr, axes: Sequence[Axis], done: dict[Variable, Mask]) -> Any:
    """At which positions everything that the expression reads is done."""
    if not expr.args:
        if type(expr) is ir.Ref and expr.variable in done:
            return done[expr.variable][expr.index.grid(axes)]
        return True
    if isinstance(expr, ir.Reduce):
        inner = _ready(expr.args[0], [*expr.axes, *axes], done)
        return inner if inner is True else inner.all(axis=tuple(range(len(expr.axes))))
    parts = [_ready(arg, axes, done) for arg in expr.args]
    choice = isinstance(expr, ir.Op) and expr.name == "if"
    conditional = choice and any(part is not True for part in parts)
    if conditional and (condition := evaluate.fixed(expr.args[0], axes)) is not None:
        return np.where(condition, parts[1], parts[2])
    if isinstance(expr, ir.Gather) and expr.variable in done:
        parts.append(done[expr.variable][_touched(expr, axes)].all(axis=-1))
    ready: Any = True
    for part in parts:
        ready = ready if part is True else part if ready is True else ready & part
    return ready


def _touched(node: ir.Ref | ir.Gather, axes: Sequence[Axis]) -> Integers:
    """The offsets that a reference may read at each position, along one more axis."""
    offsets = node.index.grid(axes)[..., None]
    if isinstance(node, ir.Ref):
        return offsets
    if node.reach is None:
        return np.arange(node.variable.size).reshape(*[1] * len(axes), -1)
    if build.is_static(node.args[0]):
        return offsets + build.static(node.args[0], axes).astype(int)[..., None]  # type: ignore[union-attr]
    return offsets + node.reach


def _by_element(equations: Sequence[Equation], initial: bool) -> list[Slice]:
    """Go round the group, each time taking from each equation the elements that are ready."""
    done = {equation.variable: np.ones(equation.variable.size, bool) for equation in equations}
    left = {equation: ir.count(equation.axes) for equation in equations}
    written = {equation: equation.elements() for equation in equations}
    for equation, elements in written.items():
        done[equation.variable][elements] = False
    readers: dict[Variable, list[Equation]] = defaultdict(list)
    for equation in equations:
        for node in equation.reads:
            readers[node.variable].append(equation)
    slices: list[Slice] = []
    windows: dict[Equation, Slice] = {}
    hopeful = set(left)  # those that have more to read than when they were last tried
    while left:
        before, narrowed = len(slices), bool(windows)
        for equation in list(left):
            if equation not in hopeful:
                continue
            hopeful.remove(equation)
            part, positions = windows.get(equation, (equation, ()))
            elements = written[equation] if part is equation else part.elements()
            ready = np.asarray(~done[part.variable][elements] & _ready(part.value, part.axes, done))
            if not ready.any():
                continue
            hopeful.update(readers[equation.variable])
            for box in build.boxes(ready):
                slices.append((equation, tuple(map(np.take, positions, box)) or box))
            done[equation.variable][elements[ready]] = True
            left[equation] -= int(ready.sum())
            if not left[equation]:
                del left[equation]
                if done[equation.variable].all():
                    del done[equation.variable]  # which saves looking
            elif part is equation and max(equation.shape) > 2 * WINDOW:
                windows[equation] = _window(*slices[-1])
        if len(slices) == before:
            if not narrowed:
                raise _loop(list(left), done, initial)
            windows.clear()
            hopeful.update(left)
    return slices


def _window(equation: Equation, box: tuple[Integers, ...]) -> Slice:
    """The neighbourhood of a slice. A recurrence goes on there, so it is searched first."""
    positions = tuple(
        np.arange(max(0, at[0] - WINDOW), min(size, at[-1] + WINDOW))
        for at, size in zip(box, equation.shape, strict=True)
    )
    return build.restrict(equation, build.choose(equation.axes, positions)), positions


def _loop(stuck: Sequence[Equation], done: dict[Variable, Mask], initial: bool) -> ModelError:
    """Follow elements that wait for one another until one comes round again."""
    variable = stuck[0].variable
    here = (variable, int(np.argmin(done[variable])))
    trail: dict[tuple[Variable, int], Equation] = {}
    while here not in trail:
        variable, element = here
        equation = next(e for e in stuck if e.variable is variable and element in e.elements())
        trail[here] = equation
        at = np.argwhere(equation.elements() == element)[0]
        single = build.restrict(equation, build.choose(equation.axes, at[:, None]))
        waits_for = (
            (node.variable, int(offset))
            for node in single.reads
            if isinstance(node, PRESENT) and node.variable in done
            for offset in _touched(node, ir.free_axes(node)).ravel()
            if not done[node.variable][offset]
        )
        here = next(waits_for, here)
    cycle = list(trail)[list(trail).index(here) :][::-1]
    visible = [member for member in cycle if member[0].declaration] or cycle[:1]
    names = [v.label(at) if v.declaration else (v.owner or v).name.strip("#") for v, at in visible]
    chain = " -> ".join([*names, names[0]])
    if initial:
        remedy = "Give one of them a start that does not depend on the others, with an init line."
        message = f"initial values depend on each other: {chain}"
        return Fault.loop(message, trail[visible[0]].span, remedy)
    remedy = "Break it with a stock, smooth, delay, delay_fixed or previous."
    if any(type(node) is ir.Gather for member in cycle for node in trail[member].reads):
        remedy += " A subscript that is worked out during the run counts as reading every element."
    return Fault.loop(f"algebraic loop: {chain}", trail[visible[0]].span, remedy)


def _roll(slices: Sequence[Slice]) -> list[Statement]:
    """Make loops of runs that repeat with other elements, so a recurrence stays one equation."""
    shapes: dict[object, int] = {}
    kinds = [
        shapes.setdefault((equation, *(len(at) > 1 and at.tobytes() for at in box)), len(shapes))
        for equation, box in slices
    ]
    statements: list[Statement] = []
    first = 0
    while first < len(slices):
        period, rounds = _repeats(kinds, first)
        loop = Axis(rounds)
        body = []
        for offset in range(first, first + period):
            equation, box = slices[offset]
            choices = build.choose(equation.axes, box)
            visits = [other for _, other in slices[offset : first + period * rounds : period]]
            for place, axis in enumerate(equation.axes):
                if len(box[place]) == 1:
                    choices[axis] = (loop, np.concatenate([visit[place] for visit in visits]))
            body.append(build.restrict(equation, choices, loop) if choices else equation)
        statements += body if rounds == 1 else [ir.Loop(loop, tuple(body))]
        first += period * rounds
    return statements


def _repeats(kinds: Sequence[int], first: int) -> tuple[int, int]:
    """The period and count of the repetition that covers most from `first` on."""
    best = (1, 1)
    for period in range(1, min(LONGEST_PERIOD, (len(kinds) - first) // 3) + 1):
        if period % best[0] == 0 and best[1] > 1 and period * 2 <= best[0] * best[1]:
            continue  # the same repetition again
        end = first + period
        while end < len(kinds) and kinds[end] == kinds[end - period]:
            end += 1
        rounds = (end - first) // period
        if rounds >= 3 and period * rounds > best[0] * best[1]:
            best = (period, rounds)
    return best
