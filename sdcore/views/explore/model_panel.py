"""The panel that every model gets."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import numpy as np

import sdcore
from sdcore import ir
from sdcore.analysis import inspection
from sdcore.errors import Error
from sdcore.io.export import Columns
from sdcore.ir import Variable
from sdcore.running import results, scenarios
from sdcore.running.job import Job, Options, prepare, read_call
from sdcore.running.opening import execute_open
from sdcore.running.runner import Outcome
from sdcore.running.scenarios import Scenario
from sdcore.running.scenarios.imposing import discarded
from sdcore.running.values import names, settings
from sdcore.sketch import Sketch, View
from sdcore.support.arrays import Floats
from sdcore.support.calendars import spelled
from sdcore.syntax.tree import NA, Bounds, Date, key, walk
from sdcore.views.diagram import marks, svg
from sdcore.views.diagram.atlas import Atlas
from sdcore.views.explore.panel import FAN_RUNS, Ask, Chart, Curves, Slider, round_step

FEATURED = "The author's sliders"
FIRST_CHARTS = 6
LINES = 12  # in one chart
ELEMENT_SLIDERS = 40  # a larger array gets one slider, which scales it


class ModelPanel:
    """Sliders for a model's parameters, and the runs that they ask for."""

    def __init__(
        self,
        model: sdcore.Model,
        sketch: Sketch,
        charts: Sequence[Chart],
        params: Mapping[str, Any],
        options: Options,
        scenario: str | None = None,
    ) -> None:
        self.model, self.sketch, self.options = model, sketch, options
        self.atlas = Atlas(model.flat, sketch.views)
        flat = model.flat
        names.outputs(flat, [chart.name for chart in charts])
        self.charts = charts or self._first_charts()
        job = prepare(model.structure, params, [], options)
        self.sized, self.times = job.flat.variables, job.grid.times
        targets = {name: names.select(job.flat, name) for name in params}
        # Spelt as the sliders are, which then take their place.
        self.params = {target.name: params[name] for name, target in targets.items()}
        self.stated = {t.name: flat.variables[t.variable.name] for t in targets.values()}
        curves = {s.target.variable.name for s in job.settings if s.times is not None}
        curves |= {table.name for table in settings.curves(job.settings)}
        listed = self.atlas.network.variables
        parameters = [v for v in listed if v.kind == "param" and v.name not in curves]
        starts = job.at_start([self.sized[v.name] for v in parameters])
        self.defaults = {v: start[:, 0] for v, start in zip(parameters, starts, strict=True)}
        sizes = [extent.variable for extent in flat.extents if not extent.elastic]
        # These follow what they are computed from, until their own slider is moved.
        self.followers = [v for v in parameters if sizes or not flat.is_number(v)]
        self.sliders = {s.name: (s, v, at) for v in parameters for s, at in self._sliders(v)}
        self.scenarios = {name: own for name, own in model.scenarios.items() if own}
        self.ticked = []
        if scenario is not None:
            opening = scenarios.read(model.structure, scenario)
            self.scenarios[opening.name], self.ticked = opening, [opening.name]
            prepare(model.structure, params, [], {**options, "scenario": self._sum(self.ticked)})

    def describe(self) -> dict[str, Any]:
        sliders = [slider for slider, _, _ in self.sliders.values()]
        sliders.sort(key=lambda slider: slider.group != FEATURED)
        nodes = (node for equation in self.model.flat.equations for node in ir.walk(equation.value))
        return {
            "title": self.model.path.name if self.model.path else "Model",
            "time_units": self.model.module.clock.units,
            "dated": self.model.flat.calendar is not None,
            "sliders": [slider._asdict() for slider in sliders],
            "charts": [chart._asdict() for chart in self.charts],
            "scenarios": [self._entry(name) for name in self.scenarios],
            "ticked": self.ticked,
            "variables": [variable.name for variable in self.model.flat.public.values()],
            "seed": self.options.get("seed", 0),
            "stochastic": any(isinstance(node, ir.Draw) for node in nodes),
            "views": list(self.atlas.views),
            "groups": self.atlas.drawable,
        }

    def entry(self, name: str) -> dict[str, Any]:
        return asdict(inspection.describe(self.model, name))

    def run(self, ask: Ask) -> tuple[Floats, list[Curves]]:
        wanted = [names.select(self.model.flat, name).variable.name for name in ask.outputs]
        outcome = self._execute(ask, wanted, FAN_RUNS if ask.fan else 1)
        job, found = outcome.job, []
        for number, name in enumerate(ask.outputs):
            target = names.select(job.flat, name)
            paths = any(chart.triangle and chart.name == name for chart in self.charts)
            variable, shown = target.variable, list(target.offsets)[: 3 * LINES if paths else LINES]
            shape = len(job.grid.times), len(shown), len(job.runs)
            values = np.broadcast_to(outcome.values(number)[:, shown], shape)[..., ~outcome.failed]
            labels = [variable.label(at).removeprefix(variable.name)[1:-1] for at in shown]
            units = results.attributes(variable)["units"]
            found.append(Curves(values, labels, units, target.size - len(shown)))
        if calendar := job.flat.calendar:  # in milliseconds, as the page counts dates
            return calendar.dates(job.grid.times).astype("datetime64[ms]").astype(float), found
        return job.grid.times, found

    def table(self, ask: Ask) -> Columns:
        outcome = self._execute(ask, ask.outputs or None, 1)
        return results.table(outcome)

    def following(self, ask: Ask) -> dict[str, float]:
        """Where the sliders of computed parameters stand, if they have not been moved."""
        if not self.followers:
            return {}
        job = self._job(ask, [], 1)
        own = (settings.beneath(job.flat, names.select(job.flat, v.name)) for v in self.followers)
        starts = job.at_start([target.variable for target in own])
        return {
            label: value
            for variable, start in zip(self.followers, starts, strict=True)
            for at, value in enumerate(start[:ELEMENT_SLIDERS, 0].tolist())
            if (label := job.flat.variables[variable.name].label(at)) in self.sliders
            and label not in ask.values
            and math.isfinite(value)
        }

    def settings(self, ask: Ask) -> str:
        """A changes file, as `--data` reads."""
        job = prepare(self.model.structure, self._params(ask), [], self.options)
        known = {variable.name for variable in self.defaults}
        given = [s for s in job.settings if s.target.variable.name in known and s.times is None]
        values = {
            (s.target.variable, at): value
            for s in given
            for at, value in zip(s.target.offsets, np.ravel(s.values).tolist(), strict=True)
        }
        under = " ".join(self._sum(ask.scenarios).name.split())
        return (f"# For the scenario {under}\n" if ask.scenarios else "") + "".join(
            f'"{variable.name}"{variable.label(at).removeprefix(variable.name)} = {value!r}\n'
            for (variable, at), value in values.items()
            if math.isfinite(value)
        )

    def _job(self, ask: Ask, outputs: Sequence[str] | None, runs: int) -> Job:
        """With every parameter open, so that no slider compiles."""
        call = read_call(self.model.structure, self._params(ask), outputs, self._options(ask))
        return replace(call, opened=True).settle(runs=np.arange(runs))

    def _execute(self, ask: Ask, outputs: Sequence[str] | None, runs: int) -> Outcome:
        job = self._job(ask, outputs, runs)
        if outputs:  # start with tuned code, which would otherwise be compiled in mid-drag
            job.plan().kernel(job.engine, runs, math.inf)
        outcome = execute_open(job)
        results.raise_failure(outcome)
        return outcome

    def _options(self, ask: Ask) -> Options:
        scenario = self._sum(ask.scenarios) if ask.scenarios else None
        return {**self.options, "seed": ask.seed, "scenario": scenario}

    def _sum(self, ticked: Sequence[str]) -> Scenario:
        """As on the command line, what --set gives is not discarded."""
        if unknown := [name for name in ticked if name not in self.scenarios]:
            raise Error(f"there is no scenario '{unknown[0]}'")
        total = scenarios.read(self.model.structure, [self.scenarios[name] for name in ticked])
        return replace(total, spared=tuple(self.params))

    def _entry(self, name: str) -> dict[str, Any]:
        """A scenario, with the sliders whose values it discards."""
        scenario = self._sum([name])
        docs = [item.doc for item in self.model.module.scenarios if item.name == name]
        try:
            fixed = list(discarded(self.model.flat, scenario))
        except Error:  # which shows when it is ticked
            fixed = []
        return {"name": name, "doc": "\n".join([*docs, scenario.text]).strip(), "fixes": fixed}

    def _params(self, ask: Ask) -> dict[str, Any]:
        """What the command sets and the sliders that were moved, as `Model.run` takes them."""
        if unknown := ask.values.keys() - self.sliders.keys():
            raise Error(f"'{min(unknown)}' has no slider")
        scales = [self.sliders[name][1] for name in ask.values if self.sliders[name][2] is None]
        params = {**self.params, **ask.values}
        for variable in scales:
            del params[f"{variable.name}[*]"]
        for variable in sorted(scales, key=self._order.index):
            job = prepare(self.model.structure, params, [], {**self.options, "seed": ask.seed})
            sized = job.flat.variables[variable.name]
            start = job.at_start([sized])[0][:, 0]
            scaled = np.where(start == NA, NA, start * ask.values[f"{variable.name}[*]"])
            params = {n: value for n, value in params.items() if self.stated.get(n) is not variable}
            params[variable.name] = scaled.reshape(sized.shape)
        return params

    @cached_property
    def _order(self) -> list[Variable]:
        """Each variable after those that it starts from."""
        return [equation.variable for equation in ir.equations(self.model.flat.initial)]

    def draw(self, view: View) -> str:
        job = prepare(self.model.structure, self.params, [], self.options, np.arange(1))
        return svg.draw(marks.marked([view], self.model.flat, job)[0], self.model.flat)

    def _first_charts(self) -> list[Chart]:
        """What the author put on graphs, or else the most used stocks and then the flows."""
        public, network = self.model.flat.public, self.atlas.network
        stems = (name.partition("[")[0].strip('" ') for name in self.sketch.charted)
        graphed = [public.get(key(stem)) for stem in stems]
        chosen = [v for v in graphed if v and v.kind != "table"]
        for kinds in ("stock", "state"), ("flow",), ("aux", "data"):
            if not any(graphed) and len(chosen) < FIRST_CHARTS // 2:
                best = [v for v in network.foremost if v.kind in kinds][:FIRST_CHARTS]
                chosen += [v for v in network.variables if v in best]
        return [Chart(variable.name) for variable in dict.fromkeys(chosen)][:FIRST_CHARTS]

    @cached_property
    def _authors_bounds(self) -> dict[str, Bounds]:
        return {key(name.strip('"')): bounds for name, bounds in self.sketch.sliders.items()}

    def _sliders(self, variable: Variable) -> Iterator[tuple[Slider, int | None]]:
        """Each with the element that it sets. None scales them all."""
        item, sized = variable.declaration, self.sized[variable.name]
        assert item
        about = item.doc, item.group, variable.name
        if sized.size > ELEMENT_SLIDERS:
            yield Slider(f"{variable.name}[*]", 1, 0, 2, 0.01, "times each value", *about), None
            return
        dated = any(isinstance(n, Date) for e in item.equations for n in walk(e.value))
        origin = self.model.flat.calendar if dated else None
        units = f"{origin.unit}s from {spelled(origin.origin)}" if origin else item.units
        for at, value in enumerate(self.defaults[variable].tolist()):
            if math.isfinite(value) and value != NA:
                name = sized.label(at)
                own = self._authors_bounds.get(key(name))
                low, high = self._range(value, own or item.bounds, item.units, bool(origin))
                step = (own or item.bounds).increment or round_step(low, high)
                slider = Slider(name, value, low, high, step, units, *about)
                yield slider._replace(group=FEATURED) if own else slider, at

    def _range(self, value: float, bounds: Bounds, units: str, dated: bool) -> tuple[float, float]:
        """From zero to twice the value, where the author gives no range. A date spans the run."""
        low, high = sorted((0, 2 * value or 1))
        start, stop = float(self.times[0]), float(self.times[-1])
        timely = key(units) == key(self.model.module.clock.units)
        if dated or (timely and stop - start < start <= value < 10 * stop):
            low, high = start, stop
        if bounds.low is not None and math.isfinite(bounds.low):
            low = bounds.low
        if bounds.high is not None and math.isfinite(bounds.high):
            high = bounds.high
        return low, high if high > low else low + (abs(low) or 1)
