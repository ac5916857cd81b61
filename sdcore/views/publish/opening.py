"""The one job that stands for every run of a published model."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sdcore import ir
from sdcore.errors import Error
from sdcore.ir import Variable
from sdcore.ir.flat import Flat
from sdcore.running import scenarios
from sdcore.running.job import Call, Job
from sdcore.running.scenarios import Scenario
from sdcore.running.scenarios.imposing import Imposition, discarded
from sdcore.running.scenarios.switching import Switch, switched
from sdcore.running.values import names, settings
from sdcore.running.values.names import Selection
from sdcore.running.values.settings import Setting
from sdcore.support import limits
from sdcore.support.arrays import Floats
from sdcore.syntax.tree import Bounds

Ranges = Mapping[str, tuple[float, float]]
CHEAP_RINGS = 2**20  # cells, within which all pipelines get room for the whole run


@dataclass
class Opening:
    """A job with its inputs and the switches of its scenarios left open."""

    job: Job
    imposed: Imposition  # the built-in scenario, and then the lines of the switches
    inputs: dict[str, Selection] = field(default_factory=dict)  # by key, as the program has them
    switches: dict[str, Switch] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # by default, with the reason

    def gates(self, name: str) -> list[Variable]:
        return [self.job.flat.variables[gate] for gate in self.switches[name].gates]

    def switching_on(self, ticked: Iterable[str]) -> list[Setting]:
        gates = (gate for name in ticked for gate in self.gates(name))
        return [Setting(Selection(gate), np.ones(1)) for gate in gates]


def open_up(
    call: Call,
    vary: Sequence[str] | None,
    offered: Mapping[str, Scenario] | None = None,
    ranges: Ranges | None = None,
) -> Opening:
    """The `offered` scenarios can be switched on and off. Delays get room for the `ranges`."""
    made = choose(call, vary, offered)
    job, chosen = made.job, made.inputs
    opened = [_within(job.flat, target).variable.name for target in chosen.values()]
    opened += [gate for switch in made.switches.values() for gate in switch.gates]
    made.job = replace(job, opened=tuple(dict.fromkeys(opened)))
    made.job = _with_room(made.job, made.imposed, list(_trials(made, chosen, ranges or {})))
    made.inputs = {key: _within(made.job.flat, target) for key, target in chosen.items()}
    return made


def choose(
    call: Call, vary: Sequence[str] | None, offered: Mapping[str, Scenario] | None = None
) -> Opening:
    """If nothing is chosen, all that can be is. What is chosen and cannot be is refused."""
    imposed = call.imposition or Imposition(scenarios.read(call.structure, None))
    made = Opening(call.settle(), imposed)
    flat = made.job.structure.base.flat
    made.inputs = _inputs(made, call, vary)
    own = {name: found for name, found in scenarios.own(call.structure).items() if found}
    spared = tuple(call.params or ())  # as on the command line
    for name, scenario in (own if offered is None else offered).items():
        try:
            further, switch = switched(flat, made.imposed, replace(scenario, spared=spared))
            job = replace(call, imposition=further).settle()
            if streams(job.flat.equations) - streams(made.job.flat.equations):
                # Their keys depend on the lines before them, so they would not be those of `run`.
                raise Error("it draws random numbers of its own")
        except Error as error:
            if offered is not None:
                raise Error(f"the scenario '{name}' cannot be a choice: {error}") from error
            made.left_out[name] = str(error).splitlines()[0]
        else:
            made.imposed, made.job, made.switches[name] = further, job, switch
    return made


def streams(equations: Iterable[ir.Equation]) -> set[int]:
    """Those of the random numbers that they draw."""
    return {n.stream for e in equations for n in ir.walk(e.value) if isinstance(n, ir.Draw)}


def _within(flat: Flat, target: Selection) -> Selection:
    """What takes the values for a target, in a model that has the lines of scenarios."""
    return settings.beneath(flat, target._replace(variable=flat.variables[target.variable.name]))


def _inputs(made: Opening, call: Call, vary: Sequence[str] | None) -> dict[str, Selection]:
    job, flat = made.job, made.job.structure.base.flat
    series = {s.target.variable.name for s in job.settings if not s.is_plain}
    overruled = set(discarded(flat, call.imposition.scenario)) if call.imposition else set()

    def hindrance(target: Selection) -> str:
        variable = target.variable
        if variable.kind in ("table", "data") or variable in flat.looked_up:
            return "is a table or a data series, and only numbers can vary"
        if variable.name in series:
            return "is given a series"
        if not holes(flat, target).size < target.size:
            return "has no equation"
        if overruled and not overruled.isdisjoint(map(variable.label, target.offsets)):
            return "is set by the scenario"
        return flat.why_fixed(variable)

    parameters = [v.name for v in flat.public.values() if v.kind == "param"]
    chosen: dict[str, Selection] = {}
    for key in parameters if vary is None else dict.fromkeys(vary):
        target = names.select(flat, key, "parameter")
        if not (reason := hindrance(target)):
            chosen[key] = target
        elif vary is not None:
            raise Error(f"'{key}' cannot vary in a published model, because it {reason}")
        elif target.variable not in flat.controls:
            made.left_out[key] = f"it {reason}"
    if len(set(chosen.values())) < len(chosen):
        twice = next(t for t in chosen.values() if list(chosen.values()).count(t) > 1)
        raise Error(f"'{twice.name}' is varied twice, in different spellings")
    return chosen


def holes(flat: Flat, target: Selection) -> Any:
    """The places in a selection of the elements that have no equation."""
    return np.flatnonzero(~flat.written(target.variable)[list(target.offsets)])


def _trials(
    made: Opening, chosen: Mapping[str, Selection], ranges: Ranges
) -> Iterator[list[Setting]]:
    """Ends of the inputs' ranges, one by one and together, under no scenario, each, and all."""
    job, flat = made.job, made.job.flat
    shaping = {k: t for k, t in chosen.items() if job.shaped_by([flat.variables[t.variable.name]])}
    targets = [_within(flat, target) for target in shaping.values()]
    ends: list[list[Setting]] = []
    for (key, own), target, start in zip(
        shaping.items(), targets, job.at_start([t.variable for t in targets]), strict=True
    ):
        assert own.variable.declaration
        bounds = Bounds(*ranges[key]) if key in ranges else own.variable.declaration.bounds
        values = _ends(start[list(target.offsets), 0], bounds)
        ends.append([Setting(target, end) for end in values])
    # A length may rise with some inputs and fall with others.
    lows, highs = ([pair[side] for pair in ends] for side in (0, 1))
    corners = [[], lows, highs, *([end] for end in (*lows, *highs))]
    corners += [[*highs, low] for low in lows]
    yield from corners
    for ticked in [*([name] for name in made.switches), made.switches] if made.switches else ():
        yield from ([*corner, *made.switching_on(ticked)] for corner in corners[:3])


def _ends(values: Floats, bounds: Bounds) -> list[Floats]:
    """From half of each value to twice it, where no range is stated."""
    stated = (bounds.low, values / 2), (bounds.high, 2 * values)
    return [
        np.full(len(values), end) if end is not None and math.isfinite(end) else otherwise
        for end, otherwise in stated
    ]


def _with_room(job: Job, imposed: Imposition, trials: Sequence[Sequence[Setting]]) -> Job:
    """With delays that are long enough for all the trials. A run checks that it fits."""
    flat = job.flat
    elastic = [extent for extent in flat.extents if extent.elastic]
    needs = [*flat.rings.values(), *(extent.variable for extent in elastic)]
    most = np.zeros(len(needs))
    for trial in trials if needs else ():
        found = replace(job, settings=(*job.settings, *trial)).at_start(needs)
        most = np.fmax(most, [np.fmax(values, 0).max() for values in found])
    lags, sizes = np.split(most, [len(flat.rings)])
    if (job.grid.last + 2) * sum(ring.size for ring in flat.rings) <= CHEAP_RINGS:
        lags[:] = math.inf
    grown = {
        extent.variable.name: int(size)
        for extent, size in zip(elastic, sizes, strict=True)
        if extent.size < size <= limits.DIMENSION_ELEMENTS
    }
    if grown:
        job = _resized(job, imposed, grown)
    rings = (job.flat.variables[ring.name] for ring in flat.rings)
    return replace(job, lags=dict(zip(rings, lags.tolist(), strict=True)))


def _resized(job: Job, imposed: Imposition, sizes: Mapping[str, int]) -> Job:
    base = job.structure.base
    structure = base.resized(tuple(sorted({**base.sizes, **sizes}.items())))
    structure = structure.under(imposed.stages) if imposed.stages else structure
    flat = structure.flat
    return replace(
        job,
        structure=structure,
        settings=tuple(settings.adopted(flat, setting) for setting in job.settings),
        outputs=tuple(t._replace(variable=flat.variables[t.variable.name]) for t in job.outputs),
    )
