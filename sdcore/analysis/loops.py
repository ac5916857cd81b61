"""The feedback loops through a variable, and whether each reinforces or balances in a run."""

from __future__ import annotations

import heapq
import itertools
import math
from collections import ChainMap, defaultdict, deque
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal, Unpack

import numpy as np

import sdcore
from sdcore import ir
from sdcore.analysis.inspection import Printed
from sdcore.compiler.passes.points import entering
from sdcore.compiler.passes.tangents import Tangent
from sdcore.ir import Equation, Variable
from sdcore.ir.evaluate import Snapshot, operands
from sdcore.ir.flat import Flat
from sdcore.running import results
from sdcore.running.grid import Grid
from sdcore.running.job import Job, Options, prepare, whole_number
from sdcore.running.runner import execute
from sdcore.running.values import settings
from sdcore.running.values.names import Selection, select
from sdcore.support.arrays import Floats
from sdcore.syntax.tree import NA

MOMENTS = 200  # of the run, at most, at which gains are measured
ELEMENTS = 8  # of an array, at most, for which they are
ROUNDING = 1e-13  # of the terms of a slope, below which they have cancelled

Polarity = Literal["reinforcing", "balancing", "mixed", "inactive"]
Path = tuple[Variable, ...]


@dataclass(frozen=True, repr=False)
class Loop(Printed):
    """Each variable is a cause of the next, and the last of the first.

    `signs` has the loop's sign at each of `times`: 1, -1, or 0 while it has no gain.
    """

    variables: tuple[str, ...]
    polarity: Polarity
    times: Floats = field(compare=False)
    signs: Floats = field(compare=False)

    def __str__(self) -> str:
        return f"{self.polarity}: {' -> '.join([*self.variables, self.variables[0]])}"


def loops(
    model: sdcore.Model,
    name: str,
    params: Mapping[str, Any] | None = None,
    *,
    limit: int = 20,
    **options: Unpack[Options],
) -> list[Loop]:
    """The `limit` shortest feedback loops through `name`: a variable, or one element of it."""
    job = prepare(model.structure, params, [], options, np.arange(1))
    start = select(job.flat, name)
    cycles = _cycles(start.variable, job.flat.causes.effects)
    paths = list(itertools.islice(cycles, min(whole_number("limit", limit, 1), 2**31)))
    if not paths:
        return []
    gains = Gains(job, {variable for path in paths for variable in path})
    elements = list(start.offsets)[:: -(-start.size // ELEMENTS)]
    found = []
    for path in paths:
        signs = np.array([gains.sign(path, element) for element in elements])
        names = tuple(variable.name for variable in path)
        found.append(Loop(names, polarity(signs), gains.times, np.sign(signs.sum(axis=0))))
    return found


def polarity(signs: Floats) -> Polarity:
    kinds: tuple[Polarity, ...] = ("inactive", "reinforcing", "balancing", "mixed")
    return kinds[(signs > 0).any() + 2 * (signs < 0).any()]


def _equations(flat: Flat, members: Collection[Variable]) -> dict[Variable, list[Equation]]:
    """Those that move each variable, after those of its hidden variables in a step's order."""
    updates = [e for e in flat.equations if e.role in ("rate", "next", "push")]
    ranks = {e.variable: rank for rank, e in enumerate([*ir.equations(flat.step), *updates])}
    found = {}
    for variable in members:
        behind = flat.causes.behind(flat.definitions[variable], initial=False)
        read = dict.fromkeys(node.variable for _, node in behind)
        hidden = [v for v in read if not (v.declaration or v in flat.clock)]
        parts = (*sorted(hidden, key=lambda part: ranks.get(part, 0)), variable)
        equations = (equation for part in parts for equation in flat.definitions.get(part, ()))
        found[variable] = [_handing_on(e) for e in equations if e.role != "init"]
    return found


def _handing_on(equation: Equation) -> Equation:
    """What enters one slot of a belt or a queue counts for whichever slot is read."""
    return equation.with_value(found.value) if (found := entering(equation)) else equation


def _cycles(start: Variable, effects: Mapping[Variable, Collection[Variable]]) -> Iterator[Path]:
    """The simple cycles through `start`, shortest first, by Yen's method as Lawler refined it.

    Each entry of the queue is the shortest cycle that begins with a fixed stem, and whose next
    variable is none of those `barred`, which earlier cycles with that stem have taken.
    """
    queue: list[tuple[int, int, Path, int, frozenset[Variable]]] = []
    numbers = itertools.count()

    def offer(stem: Path, barred: frozenset[Variable]) -> None:
        came: dict[Variable, Variable | None] = dict.fromkeys(stem)
        pending = deque(stem[-1:])
        while pending:
            here = pending.popleft()
            for other in effects.get(here, ()):
                if here is stem[-1] and other in barred:
                    continue
                if other is start:
                    rest = []
                    while before := came[here]:
                        rest.append(here)
                        here = before
                    path = (*stem, *reversed(rest))
                    heapq.heappush(queue, (len(path), next(numbers), path, len(stem), barred))
                    return
                if other not in came:
                    came[other] = here
                    pending.append(other)

    offer((start,), frozenset())
    while queue:
        *_, path, fixed, barred = heapq.heappop(queue)
        yield path
        for length in range(fixed, len(path) + 1):
            turn = frozenset([path[length % len(path)]])
            offer(path[:length], turn | barred if length == fixed else turn)


class Gains:
    """Sends a small change round a loop, one link at a time, at many moments of a run at once."""

    def __init__(self, job: Job, members: Collection[Variable]) -> None:
        self.equations = _equations(job.flat, members)
        # What a call sets follows no equation, but for a stock's start.
        targets = (setting.target for setting in job.in_force)
        self.overridden = [t for t in targets if not t.variable.is_state]
        read = operands([e.value for own in self.equations.values() for e in own])
        wanted = [variable for variable in read if variable.kind != "ring"]
        every = -(-len(job.grid.saves) // MOMENTS)
        grid = Grid(job.grid.saves[::every], job.grid.times[::every])
        outputs = tuple(map(Selection, wanted))
        outcome = execute(replace(job, outputs=outputs, dense=True, grid=grid))
        if outcome.failed[0]:
            results.raise_failure(execute(job))
        grid = grid.until(outcome.stops[0])
        # A buffer hands on whatever it is given, so its contents do not affect a gain.
        self.values = {variable: np.zeros((variable.size, len(grid.saves))) for variable in read}
        for number, variable in enumerate(wanted):
            series = outcome.values(number)[: len(grid.saves), :, 0].T
            self.values[variable] += np.where(np.isnan(series), NA, series)
        self.curves = settings.tables_under(job.flat, job.in_force)
        self.times, self.steps = grid.times, grid.saves.astype(float)
        self.readers, self.slope = cache(self._readers), cache(_slope)

    def sign(self, path: Path, element: int) -> Floats:
        change = np.zeros((path[0].size, len(self.times)))
        change[element] = 1
        for cause, effect in zip(path, (*path[1:], path[0]), strict=True):
            change = self.pass_on(cause, change, effect)
        return np.sign(change[element])

    def pass_on(
        self, cause: Variable, change: Floats, effect: Variable, effort: float = math.inf
    ) -> Floats:
        """The first response of each element, so that a smooth's own feedback does not count.

        A change moves one stage of a delay in each round. Past the rounds that the equations need
        anyway, it is followed until `effort` values have been worked out.
        """
        equations = self.equations[effect]
        responses = {e.variable: np.zeros((e.variable.size, len(self.times))) for e in equations}
        changes = {cause: change} if change.any() else {}  # of all that have moved
        readers = self.readers(effect)
        stale = set(readers[cause])
        rounds = len(equations) + effort / max(1, sum(own.size for own in responses.values()))
        while stale and rounds > 0:
            rounds -= 1
            for equation in filter(stale.__contains__, equations):
                stale.remove(equation)
                variable, cells = equation.variable, equation.elements()
                before, response = responses[variable][cells], self._response(equation, changes)
                new = (before == 0) & (response != 0)
                for target in (t for t in self.overridden if t.variable is variable):
                    new &= ~np.isin(cells, list(target.offsets))[..., None]
                if new.any():
                    responses[variable][cells] = np.where(new, response, before)
                    changes |= {} if variable is cause else {variable: responses[variable]}
                    stale |= readers[variable]
        size = np.abs(responses[effect]).max(axis=0)
        return responses[effect] / np.where(size > 0, size, 1)

    def _readers(self, effect: Variable) -> Mapping[Variable, set[Equation]]:
        readers = defaultdict(set)
        for equation in self.equations[effect]:
            for node in equation.reads:
                readers[node.variable].add(equation)
        return readers

    def _response(self, equation: Equation, changes: Mapping[Variable, Floats]) -> Floats:
        """The slope of an equation along the changes."""
        read = (node.variable for node in equation.reads if not isinstance(node, ir.Lookup))
        twins, slope, size = self.slope(equation, frozenset(filter(changes.__contains__, read)))
        if not slope:
            return np.zeros(1)
        given = {twin: changes[variable] for variable, twin in twins.items()}
        snapshot = Snapshot(ChainMap(given, self.values), self.curves, self.steps)
        found = snapshot.evaluate(slope, equation.axes)
        if not (size and found.any()):
            return np.where(np.isfinite(found), found, 0)
        significant = abs(found) > ROUNDING * snapshot.evaluate(size, equation.axes)
        return np.where(significant, np.nan_to_num(found), 0)


def _slope(
    equation: Equation, moved: Collection[Variable]
) -> tuple[dict[Variable, Variable], ir.Expr | None, ir.Expr | None]:
    """What stands for each change, the slope if it has one, and its size if terms may cancel."""
    twins = {variable: Variable(variable.name, variable.size) for variable in moved}
    slope = Tangent(twins).pair(equation.value)[1]
    return twins, slope, _size(slope) if slope and _has_terms(slope) else None


def _has_terms(slope: ir.Expr) -> bool:
    if not isinstance(slope, ir.Op | ir.Reduce):
        return False
    parts = slope.args[slope.name == "if" :] if slope.name in ("*", "scale", "neg", "if") else ()
    return slope.name == "+" or any(map(_has_terms, parts))


def _size(slope: ir.Expr) -> ir.Expr:
    """What a slope would come to if none of its terms cancelled."""
    match slope:
        case ir.Op("+" | "*" | "scale" as name, args):
            return ir.Op(name, tuple(map(_size, args)))
        case ir.Op("neg", (part,)):
            return _size(part)
        case ir.Op("if", (test, *parts)):
            return ir.Op("if", (test, *map(_size, parts)))
        case ir.Reduce("+", axes, (part,)):
            return ir.Reduce("+", axes, (_size(part),))
    return ir.Op("abs", (slope,))
