"""The state from which a model, with time standing still, does not move."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Unpack

import numpy as np

import sdcore
from sdcore import ir
from sdcore.errors import Error
from sdcore.ir import Variable, graph
from sdcore.ir.flat import Flat
from sdcore.running import failure
from sdcore.running.grid import Grid
from sdcore.running.job import Job, Options, Params, prepare
from sdcore.running.runner import Outcome, Runner
from sdcore.running.scenarios import Scenario
from sdcore.running.slopes import Jacobian
from sdcore.running.values import names
from sdcore.running.values.names import Selection
from sdcore.running.values.settings import Alike, Setting
from sdcore.support.arrays import Floats

UNKNOWNS = 2000  # the solver's matrices are dense
ITERATIONS = 300
LONGEST_LEAP = 1e8  # steps; with longer ones a growing stock could outgrow its rate and seem still
SHORTEST_LEAP = 1e-6
CONSERVED = 1e-12  # a change in one step, as a share of the values' sizes, that is rounding
NEUTRAL = 1e-8  # a slope so small that the model does not care where it rests in that direction
DUST = 1e-9  # of what a stock began with
FOLLOWED = 20_000  # steps, at most, of following the model to where it comes to rest
STEEP = 1e6
STILL = 1e-13  # the change in one step, as a share of a value's size
# Slots that are used in turn never rest. These components fill theirs from the rest of the state.
IN_TURN = ("#_belt_exit", "#_batches")


class Change(NamedTuple):
    """Functions of the state: how it changes in one step, and the slopes of that."""

    value: Callable[[Floats], Floats]
    slopes: Callable[[Floats], Floats]

    def __call__(self, x: Floats) -> Floats:
        return self.value(x)


class Equilibrium(dict[str, Any]):
    """`params` that start a run at rest. They include the state inside smooths and delays."""

    def __repr__(self) -> str:
        return repr({name: value for name, value in self.items() if not isinstance(value, Alike)})


def equilibrium(
    model: sdcore.Model,
    params: Params = None,
    *,
    ignore: Iterable[str] | str = (),
    **options: Unpack[Options],
) -> Equilibrium:
    """Values for the stocks at which nothing changes, with inputs as they are at the start.

    The search sets out from the initial values and keeps what the model conserves. It prefers the
    state that the model would settle in. The stocks in `ignore`, such as running totals, are held
    at their initial values and may go on changing.
    """
    params = dict(params) if isinstance(params, Scenario) else params
    job = replace(prepare(model.structure, params, [], options), method="euler", stops=False)
    flat = job.flat
    if moved := [name for name in job.changed if flat.variables[name].is_state]:
        raise Error(f"the scenario would move '{min(moved)}' from rest; give its start in params")
    ignore = [ignore] if isinstance(ignore, str) else ignore
    ignored = (names.select(flat, name, "stock") for name in ignore)
    held = {(part.variable, offset) for part in ignored for offset in part.offsets}
    sources = _state(flat)
    cells = [(variable, offset) for variable in sources for offset in range(variable.size)]
    x = np.concatenate([np.empty(0), *(values[:, 0] for values in job.at_start(list(sources)))])
    owners = {variable for variable, _ in held}
    moving = [cell not in held and cell[0].owner not in owners for cell in cells]
    free = np.isfinite(x) & np.array(moving, bool)
    if free.sum() > UNKNOWNS:
        raise Error(f"the model has {free.sum():,} stocks, past the limit of {UNKNOWNS:,} for this")
    step = Stepper(job, sources, x)

    def moved_by(values: Floats) -> Floats:
        x[free] = values
        return (step(x)[0] - x)[free]

    def slopes(values: Floats) -> Floats:
        x[free] = values
        return step.slopes(x)[np.ix_(free, free)] - np.eye(len(values))

    change = Change(moved_by, slopes)
    first, drift = x[free], change(x[free])
    for prefer_stable in (True, False):
        found, unrest = _solve(change, first, prefer_stable)
        if (unrest <= 1).all():
            break
        drift = unrest if prefer_stable else drift
    else:
        restless = np.flatnonzero(free)[np.argsort(-drift)[: (drift > 1).sum()]]
        listed = ", ".join(list(dict.fromkeys(f"'{_name(*cells[at])}'" for at in restless))[:5])
        raise Error(
            f"found no equilibrium: {listed} would not come to rest. Leave a running total out "
            "with ignore=, or give the stocks other values to search from"
        )
    if _rests_anywhere(change, found, first):
        followed, unrest = _solve(change, _follow(change, first), True)
        found = followed if (unrest <= 1).all() else found
    x[free] = _without_dust(change, found, first)
    parts = dict(zip(sources, np.split(x, np.cumsum([v.size for v in sources])), strict=False))
    if (outcome := step(x)[1]).failed[0]:
        problem = failure.explain(outcome.job)[1].message
        raise Error(f"the equilibrium that was found is not allowed: {problem}")
    return _without_spent(job, _as_params(flat, params, parts), parts, options)


def _state(flat: Flat) -> dict[Variable, Variable]:
    """What sets each part of the state at the start, and what holds that part a step later."""
    updated = (e.variable for e in flat.equations if e.role in ("rate", "next"))
    state = {v: v for v in updated if not any(part in v.name for part in IN_TURN)}
    state.pop(flat.clock.now, None)
    state |= flat.ring_starts
    if others := flat.rings.keys() - state.values():
        name = min(_name(ring, 0) for ring in others)
        raise Error(f"'{name}' looks into the past in a way that has no equilibrium to solve for")
    return state


class Stepper:
    """From a state to the next."""

    def __init__(self, job: Job, sources: dict[Variable, Variable], x: Floats) -> None:
        others = [setting for setting in job.settings if setting.target.variable not in sources]
        ends = np.cumsum([variable.size for variable in sources])
        # Asking for the state keeps the compiler from dropping any.
        readers = [
            e.variable for e in job.flat.equations if any(isinstance(n, ir.Past) for n in e.reads)
        ]
        outputs = tuple(map(Selection, dict.fromkeys([*sources, *readers])))
        self.inputs = list(map(Selection, sources))
        given = map(Setting, self.inputs, np.split(x, ends))
        one_step = Grid(np.ones(1, np.int64), job.grid.times[:1])
        self.job = replace(job, settings=(*given, *others), outputs=outputs, grid=one_step)
        self.runner = Runner(self.job, inputs=self.inputs)
        self.computed = [
            (holder, slice(end - holder.size, end))
            for holder, end in zip(sources.values(), ends, strict=True)
            if holder in self.runner.program.variables
        ]

    def __call__(self, x: Floats) -> tuple[Floats, Outcome]:
        self.runner.set_inputs(x)
        outcome, after = self.runner.run(), x.copy()
        for holder, cells in self.computed:
            after[cells] = self.runner.read(holder)
        return after, outcome

    @cached_property
    def _jacobian(self) -> Jacobian:
        return Jacobian(self.job.following_na(), self.inputs, work=ITERATIONS)

    def slopes(self, x: Floats) -> Floats:
        found = np.eye(len(x))
        if len(x):
            state = self._jacobian.of_state(x, [holder for holder, _ in self.computed])
            for (holder, cells), rows in zip(self.computed, state, strict=True):
                found[cells] = rows[: holder.size]
        # A root's slope is infinite at zero, where a tank has drained.
        return np.where(np.isinf(found), np.sign(found) * STEEP, found)


def _solve(change: Change, x: Floats, stable: bool) -> tuple[Floats, Floats]:
    """A point, and how far each value is from rest there: at most 1 counts as rest.

    This is pseudo-transient continuation: implicit Euler steps that lengthen until they are
    Newton's. Unlike a general root finder, it keeps sums that the model conserves. To find a
    `stable` point, no step may be long enough to turn growth into decay.
    """
    size, leap, now = abs(x), 1.0, change(x)
    unrest, sums = np.full(len(x), np.inf), None
    for _ in range(ITERATIONS):
        size = np.maximum(size, np.maximum(abs(x), abs(now)))
        scale = np.where(size, size, 1)
        slopes = change.slopes(x)
        if not np.isfinite(slopes).all():
            break
        unrest = abs(now) / (STILL * (scale + abs(slopes) @ abs(x)))
        if (unrest <= 1).all():
            break
        # Long leaps would magnify the slopes' rounding into a leak.
        if sums is None or (abs(now @ sums) > CONSERVED * scale @ abs(sums)).any():
            sums = _conserved(change, x, now, scale)
        kept = np.linalg.qr(sums * scale[:, None])[0]
        slopes = slopes * scale / scale[:, None]
        growth = _growth(slopes) if stable else 0
        leap = min(4 * leap, LONGEST_LEAP, 0.5 / growth if growth > 0 else np.inf)
        matrix, wanted = kept @ kept.T - _across(kept, slopes), _across(kept, now / scale)
        shortest = min(SHORTEST_LEAP, leap / 2)  # steep growth, as of a root at zero, gets one try
        while leap > shortest:
            # The matrix may be singular to the last digit, where a plain solver loses its way.
            move = _across(kept, np.linalg.lstsq(matrix + np.eye(len(x)) / leap, wanted, 1e-15)[0])
            after = change(x + move * scale)
            # The step is trusted if the linear model foresaw where it would lead.
            if np.linalg.norm(after / scale - move / leap) <= 0.5 * np.linalg.norm(now / scale):
                break
            leap /= 4
        x, now = x + move * scale, after
    return x, unrest


def _growth(slopes: Floats) -> float:
    """The greatest real part of an eigenvalue. Each group that feeds back on itself has its own."""
    groups = graph.components({at: np.flatnonzero(row).tolist() for at, row in enumerate(slopes)})
    blocks = (slopes[np.ix_(group, group)] for group in groups if len(group) > 1)
    alone = [slopes[at, at] for at, *others in groups if not others]
    return float(max(alone + [np.linalg.eigvals(block).real.max() for block in blocks]))


def _conserved(change: Change, x: Floats, now: Floats, scale: Floats) -> Floats:
    """Columns of weights, whose sums of the values no step near `x` changes."""
    moves = np.column_stack([now, *(change(x + move) - now for move in np.diag(scale / 8))])
    if not np.isfinite(moves).all():
        return np.empty((len(x), 0))
    sizes = np.maximum(scale, abs(moves).max(1))
    weights, singular, _ = np.linalg.svd(moves / sizes[:, None])
    return weights[:, singular < CONSERVED] / sizes[:, None]


def _across(directions: Floats, moves: Floats) -> Floats:
    """Without their parts along orthonormal `directions`."""
    return moves - directions @ (directions.T @ moves)


def _scale(x: Floats, first: Floats) -> Floats:
    size = np.maximum(abs(x), abs(first))
    return np.where(size, size, 1)


def _rests_anywhere(change: Change, x: Floats, first: Floats) -> bool:
    """Whether the sums leave a choice of states of rest, as after an epidemic. The path decides."""
    if not len(x):
        return False
    scale = _scale(x, first)
    slopes = change.slopes(x) * scale / scale[:, None]
    if not np.isfinite(slopes).all():
        return False
    neutral = int((np.linalg.svd(slopes, compute_uv=False) < NEUTRAL).sum())
    return neutral > 0 and neutral > _conserved(change, first, change(first), scale).shape[1]


def _follow(change: Change, x: Floats) -> Floats:
    """Step by step, until the model has all but stopped."""
    fastest = np.zeros(len(x))
    for _ in range(FOLLOWED):
        move = change(x)
        fastest = np.maximum(fastest, abs(move))
        if not (abs(move) > 1e-9 * fastest).any():
            break
        x = x + move
    return x


def _without_dust(change: Change, x: Floats, first: Floats) -> Floats:
    """A stock that has drained is zero, and not a trace below it."""
    scale = _scale(x, first)
    clean = np.where(abs(x) < DUST * np.maximum(abs(first), abs(change(first))), 0, x)
    allowed = np.maximum(abs(change(x)), 1e-3 * STILL * scale)
    return clean if (abs(change(clean)) <= allowed).all() else x


def _name(variable: Variable, offset: int) -> str:
    return variable.label(offset) if variable.declaration else (variable.owner or variable).name


def _as_params(flat: Flat, params: Params, parts: dict[Variable, Floats]) -> Equilibrium:
    def replaced(name: str) -> bool:
        return names.parameter(flat, name).variable in parts

    found = Equilibrium({n: value for n, value in (params or {}).items() if not replaced(n)})
    for variable, values in parts.items():
        if variable.declaration:
            labels = (part.name for part in names.elements(Selection(variable)))
            cells = zip(labels, values.tolist(), strict=True)
            found.update((label, value) for label, value in cells if not math.isnan(value))
        else:
            found[variable.name] = Alike(values)
    return found


def _without_spent(
    job: Job, rest: Equilibrium, parts: dict[Variable, Floats], options: Options
) -> Equilibrium:
    """Leave out the parameters that only said where the search began, if the checks allow."""
    starting, otherwise = set(), set(job.flat.controls)
    for equation in job.flat.equations:
        read = {node.variable for node in equation.reads}
        if equation.role == "init" and equation.variable in parts:
            starting |= read
        elif equation.variable not in job.flat.checks or equation.variable in job.flat.changing:
            otherwise |= read
    spent = {variable for variable in starting - otherwise if variable.kind == "param"}
    kept = {n: v for n, v in rest.items() if names.parameter(job.flat, n).variable not in spent}
    if len(kept) < len(rest):
        with suppress(Error):
            prepare(job.structure, kept, [], options)
            return Equilibrium(kept)
    return rest
