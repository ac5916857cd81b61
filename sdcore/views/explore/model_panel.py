"""The panel that every model gets."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

import sdcore
from sdcore import ir
from sdcore.analysis import inspection
from sdcore.errors import Error
from sdcore.io.export import as_text
from sdcore.io.loading import read_sketch
from sdcore.ir import Variable
from sdcore.ir.flat import Flat
from sdcore.running import failure, results, scenarios
from sdcore.running.job import Job, Options, prepare, read_call
from sdcore.running.opening import execute_open
from sdcore.running.runner import Outcome
from sdcore.running.scenarios import Scenario
from sdcore.running.scenarios.imposing import discarded
from sdcore.running.values import names, settings
from sdcore.running.values.names import Selection
from sdcore.running.values.settings import Setting
from sdcore.sketch import View
from sdcore.support.files import legible
from sdcore.syntax.tree import NA, key
from sdcore.views.diagram import marks, svg
from sdcore.views.diagram.atlas import Atlas
from sdcore.views.explore.controls import ELEMENT_SLIDERS, FEATURED, Controls, milliseconds
from sdcore.views.explore.panel import (
    FAN_RUNS,
    Answer,
    Ask,
    Chart,
    Curves,
    Json,
    Presentation,
    Slider,
    exact_seed,
)

FIRST_CHARTS = 6


class ModelPanel:
    """Sliders for a model's parameters, and the runs that they ask for."""

    def __init__(
        self,
        model: sdcore.Model,
        presentation: Presentation,
        params: Mapping[str, Any],
        options: Options,
        vary: Sequence[str] | None = None,
    ) -> None:
        """The scenario in the options is one to open on. `vary` is all parameters by default."""
        self.model, flat = model, model.flat
        self.options: Options = {**options, "scenario": None}
        self.sketch = read_sketch(model.structure)
        self.atlas = Atlas(flat, self.sketch.views)
        job = prepare(model.structure, params, [], self.options)
        self.seed = exact_seed(job.seed)
        # Spelt as the sliders are, which then take their place.
        self.params = {names.select(job.flat, name).name: value for name, value in params.items()}
        curves = {s.target.variable.name for s in job.settings if s.times is not None}
        curves |= {table.name for table in settings.curves(job.settings)}
        listed = [v for v in self.atlas.network.variables if v.kind == "param"]
        self.vary = [v.name for v in listed if v.name not in curves] if vary is None else vary
        self.controls = Controls(job, self.vary, self.sketch)
        self._resized = lru_cache(16)(self._resize)
        # These follow what they are computed from, until their own slider is moved.
        self.followers = [
            name
            for name in self.controls.defaults
            if flat.sizing or not flat.is_number(flat.variables[name])
        ]
        self.scenarios = {name: own for name, own in model.scenarios.items() if own}
        self.ticked = []
        if opening := scenarios.read(model.structure, options.get("scenario")):
            self.scenarios[opening.name], self.ticked = opening, [opening.name]
            prepare(model.structure, params, [], {**options, "scenario": self.sum(self.ticked)})
        charts = [chart for chart in presentation.charts if has_output(job.flat, chart.name)]
        self.presentation = replace(
            presentation,
            title=presentation.title or (legible(model.path.stem) if model.path else "Model"),
            charts=charts or self._first_charts(),
            opening={n: v for n, v in presentation.opening.items() if n not in self.params},
        )

    def describe(self) -> Json:
        flat = self.model.flat
        nodes = (node for equation in flat.equations for node in ir.walk(equation.value))
        return asdict(self.presentation) | {
            "time_units": self.model.module.clock.units,
            "sliders": [asdict(slider) for slider in self._listed(self.controls)],
            "resizable": bool(flat.sizing),
            "scenarios": [self._scenario(name) for name in self.scenarios],
            "ticked": self.ticked,
            "variables": [variable.name for variable in flat.public.values()],
            "outputs": [target.name for target in names.outputs(flat, None)],
            "seed": self.seed,
            "runs": FAN_RUNS if any(isinstance(node, ir.Draw) for node in nodes) else 1,
            "views": list(self.atlas.views),
            "layouts": self.atlas.drawable,
            "around": True,
            "settings": "cin",
        }

    def sliders(self, ask: Ask) -> list[Slider]:
        """Those that there are at the sizes that `ask` gives the dimensions."""
        return self._listed(self._controls(ask))

    def entry(self, name: str) -> Json:
        return asdict(inspection.describe(self.model, name))

    def run(self, ask: Ask) -> Answer:
        flat = self._controls(ask).flat
        known = [name for name in ask.outputs if has_output(flat, name)]
        wanted = [names.select(flat, name).variable.name for name in known]
        outcome = self._execute(ask, wanted, FAN_RUNS if ask.fan else 1)
        job, kept, stopped = outcome.job, ~outcome.failed, ""
        if outcome.stopped[0]:
            stopped = failure.explain(job, int(outcome.stops[0]))[1].message
        rows = job.grid.saves <= (outcome.stops.max() if outcome.stopped.all() else math.inf)
        found = {}
        for number, name in enumerate(known):
            target = names.select(job.flat, name)
            shown = list(target.offsets[: ask.lines])
            shape = len(rows), len(shown), len(job.runs)
            values = np.broadcast_to(outcome.values(number)[:, shown], shape)[rows][..., kept]
            found[name] = Curves(values, **heading(job.flat, target, ask.lines))
        times, calendar = job.grid.times[rows], job.flat.calendar
        return Answer(
            times,
            [found.get(name) for name in ask.outputs],
            milliseconds(calendar, times) if calendar else None,
            self._following(job) if ask.follow else {},
            stopped,
        )

    def settings(self, ask: Ask) -> str:
        """A changes file, as `--data` reads."""
        job = self._job(ask, [])
        given = (s for s in job.settings if s.rank is settings.Rank.GIVEN and s.times is None)
        values = {
            (s.target.variable, at): value
            for s in given
            if s.target.variable.name in self.controls.defaults
            for at, value in zip(s.target.offsets, np.ravel(s.values).tolist(), strict=True)
        }
        under = " ".join(self.sum(ask.scenarios).name.split())
        return (f"# For the scenario {under}\n" if ask.scenarios else "") + "".join(
            f'"{variable.name}"{variable.label(at).removeprefix(variable.name)} = {value!r}\n'
            for (variable, at), value in values.items()
            if math.isfinite(value)
        )

    def draw(self, views: Sequence[View], *, signs: bool = True) -> list[str]:
        job = prepare(self.model.structure, self.params, [], self.options, np.arange(1))
        flat = self.model.flat
        return [svg.draw(view, flat) for view in marks.marked(views, flat, job if signs else None)]

    def sum(self, ticked: Sequence[str]) -> Scenario:
        """They are made in the order of their list. What --set gives is not discarded."""
        if unknown := [name for name in ticked if name not in self.scenarios]:
            raise Error(f"there is no scenario '{unknown[0]}'")
        parts = [own for name, own in self.scenarios.items() if name in ticked]
        return replace(scenarios.read(self.model.structure, parts), spared=tuple(self.params))

    def _listed(self, controls: Controls) -> list[Slider]:
        """The presentation's groups come first, and then the author's choice."""
        groups = self.presentation.groups
        moved = {name: group for group, members in groups.items() for name in members}
        places = {group: at for at, group in enumerate([*groups, FEATURED])}
        sliders = (control.slider for control in controls.named.values())
        grouped = (replace(s, group=moved.get(s.variable, s.group)) for s in sliders)
        return sorted(grouped, key=lambda slider: places.get(slider.group, len(places)))

    def _controls(self, ask: Ask) -> Controls:
        named = self.controls.named
        sizes = [(n, v) for n, v in ask.values.items() if n in named and named[n].slider.resizes]
        if not (sizes or (self.model.flat.sizing and ask.scenarios)):
            return self.controls
        return self._resized(tuple(sizes), tuple(ask.scenarios))

    def _resize(self, sizes: tuple[tuple[str, float], ...], ticked: tuple[str, ...]) -> Controls:
        options = self._options(Ask(seed=self.seed, scenarios=ticked))
        job = prepare(self.model.structure, self.params | dict(sizes), [], options)
        resized = Controls(job, self.vary, self.sketch)
        # A slider's own move must not change its range, or the value that it goes back to.
        resized.named |= {n: c for n, c in self.controls.named.items() if n in resized.named}
        return resized

    def _following(self, job: Job) -> dict[str, float]:
        """The values that the run gave to computed parameters, before its scenarios."""
        if not self.followers:
            return {}
        variables = [job.flat.variables[name] for name in self.followers]
        own = [settings.beneath(job.flat, Selection(v)).variable for v in variables]
        return {
            variable.label(at): value
            for variable, start in zip(variables, job.at_start(own), strict=True)
            for at, value in enumerate(start[:ELEMENT_SLIDERS, 0].tolist())
            if math.isfinite(value)
        }

    def _execute(self, ask: Ask, outputs: Sequence[str], runs: int) -> Outcome:
        job = self._job(ask, outputs, runs)
        if ask.lines:  # start with tuned code, which would otherwise be compiled in mid-drag
            job.plan().kernel(job.engine, runs, math.inf)
        outcome = execute_open(job)
        results.raise_failure(outcome)
        return outcome

    def _options(self, ask: Ask) -> Options:
        scenario = self.sum(ask.scenarios) if ask.scenarios else None
        return {**self.options, "seed": ask.seed, "scenario": scenario}

    def _scenario(self, name: str) -> Json:
        """A scenario, with the sliders whose values it discards."""
        scenario = self.sum([name])
        docs = [item.doc for item in self.model.module.scenarios if item.name == name]
        try:
            fixed = list(discarded(self.model.flat, scenario))
        except Error:  # which shows when it is ticked
            fixed = []
        return {"name": name, "doc": "".join(docs), "text": scenario.text, "fixes": fixed}

    def _job(self, ask: Ask, outputs: Sequence[str], runs: int = 1) -> Job:
        """With what the command sets and the sliders that were moved. No slider compiles."""
        named = self._controls(ask).named
        if unknown := ask.values.keys() - named.keys():
            raise Error(f"'{min(unknown)}' has no slider")
        scales = [named[n].slider.variable for n in ask.values if named[n].element is None]
        params = {**self.params, **ask.values}
        factors = {name: params.pop(f"{name}[*]") for name in scales}
        call = read_call(self.model.structure, params, outputs, self._options(ask))
        call, numbers = replace(call, opened=True), np.arange(runs)
        scaled: list[Setting] = []
        for name in sorted(scales, key=self.order.index):
            scaled.append(_scaled(call.settle(scaled, numbers, checked=False), name, factors[name]))
            taken = scaled[-1].target.name, scaled[-1].target.elements  # which may not be set twice
            others = [s for s in call.settings if (s.target.name, s.target.elements) != taken]
            call = replace(call, settings=others)
        return call.settle(scaled, numbers)

    @cached_property
    def order(self) -> list[str]:
        """Each variable after those that it starts from."""
        equations = ir.equations(self.model.flat.initial)
        return list(dict.fromkeys(equation.variable.name for equation in equations))

    def _first_charts(self) -> list[Chart]:
        """What the author put on graphs, or else the most used stocks and then the flows."""
        public, network = self.model.flat.public, self.atlas.network
        stems = (name.partition("[")[0].strip('" ') for name in self.sketch.charted)
        graphed = [public.get(key(stem)) for stem in stems]
        chosen: list[Variable] = [v for v in graphed if v and v.kind != "table"]
        for kinds in ("stock", "state"), ("flow",), ("aux", "data"):
            if not any(graphed) and len(chosen) < FIRST_CHARTS // 2:
                best = [v for v in network.foremost if v.kind in kinds][:FIRST_CHARTS]
                chosen += [v for v in network.variables if v in best]
        return [Chart(variable.name) for variable in dict.fromkeys(chosen)][:FIRST_CHARTS]


def _scaled(job: Job, name: str, factor: float) -> Setting:
    """A multiple of an array's values in each run. Elements that have none are left as they are."""
    variable = job.flat.variables[name]
    (start,) = job.at_start([settings.beneath(job.flat, Selection(variable)).variable])
    known = np.flatnonzero(~np.isnan(start).all(axis=1))
    values = np.where(np.isnan(start), NA, start * factor)[known]
    target = Selection(variable, None if len(known) == variable.size else tuple(known.tolist()))
    return Setting(target, values if values.shape[1] > 1 else values[:, 0])


def has_output(flat: Flat, name: str) -> bool:
    try:
        return bool(names.outputs(flat, name))
    except Error:
        return False


def heading(flat: Flat, target: Selection, lines: int | None = None) -> Json:
    """What a chart and a table say of the first `lines` elements of an output."""
    variable, shown = target.variable, target.offsets[:lines]
    taken = variable.name == "date" and flat.calendar
    return {
        "header": "date_" if taken else as_text(variable.name),
        "labels": [",".join(variable.subscripts(at)) for at in shown],
        "units": results.attributes(variable)["units"],
        "omitted": target.size - len(shown),
    }
