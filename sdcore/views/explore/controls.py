"""The sliders, switches and number boxes of a model's parameters."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sdcore.ir import Variable
from sdcore.running.job import Job
from sdcore.running.values import names, settings
from sdcore.running.values.names import Selection
from sdcore.sketch import SWITCH, Sketch
from sdcore.support.arrays import Floats
from sdcore.support.calendars import MONTHS, Calendar
from sdcore.syntax.tree import NA, Bounds, Date, key, walk
from sdcore.views.explore.panel import Slider, round_step

FEATURED = "Main controls"
ELEMENT_SLIDERS = 40  # a larger array gets one slider, which scales it


class Control(NamedTuple):
    slider: Slider
    element: int | None  # None scales them all


class Controls:
    """Those of one job, whose dimensions have their sizes."""

    def __init__(self, job: Job, vary: Sequence[str], sketch: Sketch) -> None:
        self.flat, self.times = job.flat, job.grid.times
        self._authors = {key(name.strip('"')): own for name, own in sketch.sliders.items()}
        self._typed = {key(name.strip('"')) for name in sketch.typed}
        targets = [names.select(job.flat, name, "parameter") for name in vary]
        variables = list(dict.fromkeys(target.variable for target in targets))
        own = [settings.beneath(job.flat, Selection(variable)).variable for variable in variables]
        starts = zip(variables, job.at_start(own), strict=True)
        self.defaults = {variable.name: start[:, 0] for variable, start in starts}
        self.named = {
            slider.name: Control(replace(slider, resizes=target.variable in self.flat.sizing), at)
            for target in targets
            for slider, at in self._controls(target)
        }
        for group in sketch.radios:
            self._join(group)

    def _join(self, group: Sequence[str]) -> None:
        """Switches become radio buttons, if all are there and just one is on."""
        keys = {key(name.strip('"')) for name in group}
        found = {
            n: c for n, c in self.named.items() if c.slider.kind == "switch" and key(n) in keys
        }
        if len(found) == len(group) and sum(c.slider.value for c in found.values()) == 1:
            for name, (slider, at) in found.items():
                self.named[name] = Control(replace(slider, kind="radio", rivals=list(found)), at)

    def _controls(self, target: Selection) -> Iterator[Control]:
        variable, item = target.variable, target.variable.declaration
        assert item
        if target.elements is None and variable.size > ELEMENT_SLIDERS:
            about = "times each value", item.doc, item.group, variable.name
            yield Control(Slider(f"{variable.name}[*]", 1, 0, 2, 0.01, *about), None)
            return
        for at in target.offsets:
            if math.isfinite(value := float(self.defaults[variable.name][at])) and value != NA:
                yield Control(self._slider(variable, variable.label(at), value), at)

    def _slider(self, variable: Variable, name: str, value: float) -> Slider:
        item = variable.declaration
        assert item
        device = next((n for n in (key(name), key(variable.name)) if n in self._authors), "")
        own = self._authors.get(device, Bounds())
        bounds = item.bounds if own == Bounds() else own
        dated = any(isinstance(n, Date) for e in item.equations for n in walk(e.value))
        low, high = self._range(value, bounds, item.units, dated)
        step, group = bounds.increment or round_step(low, high), FEATURED if device else item.group
        slider = Slider(name, value, low, high, step, item.units, item.doc, group, variable.name)
        if dated and (calendar := self.flat.calendar):
            step = bounds.increment or (1 if high - low >= 4 else step)
            return replace(slider, step=step, units="", calendar=_knots(calendar, slider))
        if bounds == SWITCH and value in (0, 1):
            return replace(slider, kind="switch")
        return replace(slider, kind="number") if device in self._typed else slider

    def _range(self, value: float, bounds: Bounds, units: str, dated: bool) -> tuple[float, float]:
        """From zero to twice the value, where the author gives no range. A date spans the run."""
        low, high = sorted((0, 2 * value or 1))
        start, stop = float(self.times[0]), float(self.times[-1])
        timely = key(units) == key(self.flat.line.units)
        if dated or (timely and stop - start < start <= value < 10 * stop):
            low, high = start, stop
        if bounds.low is not None and math.isfinite(bounds.low):
            low = bounds.low
        if bounds.high is not None and math.isfinite(bounds.high):
            high = bounds.high
        return low, high if high > low else low + (abs(low) or 1)


def milliseconds(calendar: Calendar, times: Floats) -> Floats:
    """Dates as the page counts them."""
    return calendar.dates(times).astype("datetime64[ms]").astype(float)


def _knots(calendar: Calendar, slider: Slider) -> tuple[list[float], list[float]]:
    """Months differ in length, so each needs a knot. Other units need only the ends."""
    per_unit = MONTHS.get(calendar.unit, 1)
    first = math.floor(min(slider.low, slider.value) * per_unit)
    last = math.ceil(max(slider.high, slider.value) * per_unit)
    count = min(last - first, 12_000) + 1 if calendar.unit in MONTHS else 2
    times = np.linspace(first, last, count) / per_unit
    return times.tolist(), milliseconds(calendar, times).tolist()
