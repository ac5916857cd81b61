"""What the page needs from whatever it explores."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from sdcore.errors import Error
from sdcore.support.arrays import Floats, Integers

FAN_RUNS = 48
CHART_POINTS = 2_500
LINES = 12  # in one chart

Json = dict[str, Any]


@dataclass(frozen=True)
class Slider:
    name: str
    value: float
    low: float
    high: float
    step: float
    units: str = ""
    doc: str = ""
    group: str = ""
    variable: str = ""  # the one to show when its name is clicked
    kind: Literal["slider", "switch", "radio", "number"] = "slider"
    rivals: Sequence[str] = ()  # the radio buttons of its group, itself among them
    restarts: bool = False  # it cannot change in the middle of a run
    resizes: bool = False  # it may change which sliders there are
    # For a date: some values and their dates in milliseconds, between which both run evenly.
    calendar: tuple[list[float], list[float]] | None = None


@dataclass(frozen=True)
class Chart:
    """A variable over time, or on a `triangle` as shares of three, its last dimension."""

    name: str
    title: str = ""
    doc: str = ""
    triangle: bool = False
    zero: str = ""  # what to say in place of 0, if that stands for no value
    fan: bool = True
    lines: int = LINES


@dataclass(frozen=True)
class Preset:
    """A button that sets some sliders, and puts the others back."""

    title: str
    values: Mapping[str, float]


@dataclass(frozen=True)
class Presentation:
    """How a page introduces its model. What is left out comes from the model itself."""

    title: str = ""
    charts: Sequence[Chart] = ()
    introduction: str = ""
    presets: Sequence[Preset] = ()
    opening: Mapping[str, float] = field(default_factory=dict)  # sliders that start out moved
    show: Literal["one", "fan", "mean"] = "fan"  # of a noisy model's runs
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)  # of sliders, to list first
    glossary: Mapping[str, str] = field(default_factory=dict)  # what the lines' labels mean
    shares: Sequence[str] = ()  # sliders for three parts of 1, of which the last may have none
    lines: int = LINES  # in a chart that is added


@dataclass(frozen=True)
class Ask:
    """A run that the page asks for. `values` holds only the sliders that were moved."""

    values: Mapping[str, float] = field(default_factory=dict)
    outputs: Sequence[str] = ()
    seed: int = 0
    fan: bool = False
    # For a run that can pause: how far it has come, and the values from each pause on.
    until: int = 0
    changes: Sequence[tuple[int, Mapping[str, float]]] = ()
    scenarios: Sequence[str] = ()  # that are ticked
    lines: int | None = None  # to draw of each output; an export has all elements and all times
    follow: bool = False  # whether to say where the sliders of computed parameters stand


class Curves(NamedTuple):
    values: Floats  # (times, elements, runs)
    header: str  # the variable's name as a spreadsheet can take it
    labels: Sequence[str]
    units: str = ""
    omitted: int = 0  # elements


@dataclass(frozen=True)
class Answer:
    time: Floats
    series: Sequence[Curves | None]  # for each output, if the model has it
    dates: Floats | None = None  # in milliseconds
    following: Mapping[str, float] = field(default_factory=dict)
    stopped: str = ""  # why the first run ended early


class Panel(Protocol):
    def describe(self) -> Json:
        """The presentation, the sliders, and what else the page can offer."""

    def run(self, ask: Ask) -> Answer: ...

    def settings(self, ask: Ask) -> str:
        """Text from which the run can be repeated."""


def exact_seed(seed: int) -> int:
    """JavaScript would round a larger one, and so make other draws."""
    if seed >= 2**53:
        raise Error(f"the seed of a page or a module must be below 2^53, and {seed} is not")
    return seed


def drawn_rows(count: int) -> Integers:
    """Those of the saved times that a chart shows."""
    return np.linspace(0, count - 1, min(count, CHART_POINTS)).round().astype(int)


def round_step(low: float, high: float) -> float:
    """A power of ten that divides a range into one hundred to one thousand steps."""
    return 10.0 ** max(-300, math.floor(math.log10(min(high - low, 1e300))) - 2)
