"""A call made ready to run: its program, its time grid and its values."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np

from sdcore.errors import Error, ModelError
from sdcore.ir import Variable
from sdcore.ir.flat import Flat
from sdcore.ir.program import Column, Request, Variant
from sdcore.running import enforcing, grid
from sdcore.running.grid import Grid
from sdcore.running.plans import Plan, Structure
from sdcore.running.runner import Runner
from sdcore.running.values import dates, names, reach, settings
from sdcore.running.values.dates import Time
from sdcore.running.values.names import Selection
from sdcore.running.values.settings import Rank, Setting
from sdcore.support import limits
from sdcore.support.arrays import Floats, Integers
from sdcore.syntax.tree import METHODS, Method

if TYPE_CHECKING:
    from sdcore.running.scenarios.imposing import Imposition

Params = Mapping[str, Any] | None
Names = Iterable[str] | str | None

CONTROL_OPTIONS = ("start", "stop", "dt", "save_every")
RESIZES = 8  # passes allowed for dimensions whose sizes depend on one another


class Options(TypedDict, total=False):
    """What every way of running a model accepts. None means the model's own setting."""

    times: Iterable[Time] | None
    seed: int
    start: Time | None
    stop: Time | None
    dt: float | None
    save_every: float | None
    method: str | None
    engine: str
    scenario: Any


@dataclass(frozen=True)
class Job(Variant):
    structure: Structure
    settings: tuple[Setting, ...]
    runs: Integers  # the number of each run, which keys its random draws
    seed: int = 0
    engine: str = "numpy"
    outputs: tuple[Selection, ...] = ()
    grid: Grid = Grid(np.zeros(1, np.int64), np.zeros(1))  # noqa: RUF009
    lags: Mapping[Variable, float] = field(default_factory=dict)  # the longest of each ring
    stops: bool = True  # whether `while` lines end its runs
    directions: Floats | None = None  # of forward slopes, as (elements, runs)
    scenario: str = ""  # in words
    changed: frozenset[str] = frozenset()  # the variables that it sets

    @property
    def flat(self) -> Flat:
        return self.structure.flat

    @property
    def endings(self) -> list[Variable]:
        """The conditions of the model's `while` lines."""
        return [v for v, (check, _) in self.flat.checks.items() if check.ends and not self.initial]

    @cached_property
    def in_force(self) -> tuple[Setting, ...]:
        """The settings as a program takes them. Some keep `while` lines true, unless runs stop."""
        given, held = self.settings, [] if self.stops else self.endings
        if self.flat.heirs:
            given = tuple(
                s
                if s.rank is Rank.FINAL
                else replace(s, target=settings.beneath(self.flat, s.target))
                for s in given
            )
        return *given, *(Setting(Selection(v), np.ones(v.size)) for v in held)

    @cached_property
    def openings(self) -> Mapping[Variable, int]:
        return self.structure.openings(self.opened)

    @cached_property
    def overriding(self) -> Sequence[Setting]:
        """Those in force that the program is specialised to. The rest are in `open_values`."""
        if not self.opened:
            return self.in_force
        special = {s.target.variable for s in self.in_force if not s.is_plain}
        taken = self.openings.keys() - special
        return [s for s in self.in_force if s.target.variable not in taken]

    def open_values(self) -> Floats:
        """The input of the open parameters, which is NaN where they are not set."""
        starts = self.openings
        values = np.full(sum(variable.size for variable in starts), np.nan)
        special = {setting.target.variable for setting in self.overriding}
        for setting in self.in_force:
            variable, elements = setting.target
            if variable not in special:
                own = values[starts[variable] :][: variable.size]
                own[slice(None) if elements is None else list(elements)] = setting.values
        return values

    @cached_property
    def request(self) -> Request:
        outputs = tuple((v.name, at[0] if at else None) for v, at in self.outputs)
        overrides = tuple(s.override for s in self.overriding if s.target.variable.kind != "table")
        variant = {name: getattr(self, name) for name in Variant.__annotations__}
        return Request(outputs, overrides, **variant)

    def plan(self) -> Plan:
        return self.structure.plan(self.request)

    def left_open(self) -> Job:
        """The same job, with a plan that serves all that differ only in their parameters."""
        return replace(self, opened=self.structure.open_names)

    def showing(self, variables: Iterable[Variable]) -> Job:
        """The same runs, with just these variables in every row, whatever their values."""
        return replace(self, outputs=tuple(map(Selection, variables)), dense=True, watched=False)

    def following_na(self) -> Job:
        """The job in a form that is sure of which stocks `na` spoils."""
        return self if self.plan().program.flagged else replace(self, flagged=True)

    def part(self, positions: slice | Integers) -> Job:
        """Some of the runs."""
        chosen = [
            replace(s, values=s.values[:, positions]) if s.per_run else s  # type: ignore[call-overload]
            for s in self.settings
        ]
        directions = None if self.directions is None else self.directions[:, positions]
        return replace(
            self, settings=tuple(chosen), runs=self.runs[positions], directions=directions
        )

    def shaped_by(self, variables: Iterable[Variable]) -> bool:
        """Whether the time grid or the size of a buffer depends on any of the variables."""
        heirs = (heir for v in variables for heir in (v, *self.flat.heirs.get(v, ())))
        return not self.flat.shaping.isdisjoint(heirs)

    def starting(self, variables: Sequence[Variable]) -> Job:
        """The same runs, with only the initial values of these variables."""
        wanted = tuple(map(Selection, variables))
        settings = self.settings
        if settings and not self.flat.heirs:  # numbers that cannot matter need no code of their own
            behind = self.structure.behind(tuple(variables))
            settings = tuple(s for s in settings if s.target.variable in behind or not s.is_plain)
        given = self.structure, settings, self.runs, self.seed
        return Job(*given, outputs=wanted, method=self.method, initial=True, opened=self.opened)

    def at_start(self, variables: Sequence[Variable]) -> list[Floats]:
        """Initial values as (elements, runs), or (elements, 1) if all runs are alike."""
        probe = self.starting(variables)
        program = probe.plan().program
        values = np.empty((0, 0))
        if program.constants.size > 1:
            probe = probe if program.constants in program.varying else probe.part(slice(1))
            values = Runner(probe).run().constants
        return [
            values[c.start : c.start + c.size] if isinstance(c, Column) else c[:, None]
            for c in program.columns
        ]


@dataclass(frozen=True)
class Call:
    """A call's arguments, read once. It can be settled many times, with further settings."""

    structure: Structure
    params: Params  # to be read again if the dimensions change size
    settings: Sequence[Setting]  # what `params` come to
    outputs: Names
    controls: Mapping[int, float]  # the time options, by their place in CONTROL_OPTIONS
    times: Floats | None
    seed: int
    method: Method
    engine: str
    ensemble: bool  # whether `params` may differ between runs
    imposition: Imposition | None = None  # of its scenario
    opened: bool = False  # whether its jobs leave their parameters open

    def settle(
        self,
        further: Sequence[Setting] = (),
        runs: Integers | None = None,
        *,
        dense: bool = False,
        checked: bool = True,
    ) -> Job:
        """Work out the sizes and the time grid. The `further` settings win over the call's own.

        In an ensemble without `runs`, the values say how many there are. Unless `checked`,
        parameters that break a check are let through, and their runs then fail.
        """
        job, controls, lags = self._sized(further, runs, checked=checked)
        enforcing.supplied(job)
        flat = job.flat
        longest = {r: float(np.fmax(lag, 0).max()) for r, lag in zip(flat.rings, lags, strict=True)}
        outputs = tuple(names.outputs(flat, self.outputs))
        # A vendor's model keeps its numbers, and so runs on past a value that nobody asked for.
        watched = self.outputs is not None or not flat.line.rules
        given = (s for s in job.settings if isinstance(s.values, np.ndarray))
        endless = tuple(s.target.variable.name for s in given if np.isinf(s.values).any())
        job = replace(
            job, outputs=outputs, dense=dense, lags=longest, watched=watched, endless=endless
        )
        job = _with_grid(job, controls, self.times)
        start, stop = (float(values[0, 0]) for values in controls[:2])
        reach.check(job, (start, max(stop, job.grid.times[-1])))
        return job

    def at_start(self, targets: Sequence[Selection]) -> Floats:
        """The initial values of single elements, before a scenario changes them."""
        job = replace(self, imposition=None)._sized((), None, checked=False)[0]
        values = job.at_start([job.flat.variables[target.variable.name] for target in targets])
        return np.array([v[min(t.offsets), 0] for t, v in zip(targets, values, strict=True)])

    def _job(self, structure: Structure, given: list[Setting], runs: Integers | None) -> Job:
        """With the time options and the scenario."""
        flat, made = structure.flat, self.imposition
        for place, value in self.controls.items():
            control = Selection(flat.controls[place])
            given.append(Setting(control, np.array([value]), rank=Rank.FINAL))
        _refuse_repeats(flat, given, made.changed if made else ())
        numbers = _runs(given, runs, ensemble=self.ensemble)
        job = Job(structure, tuple(given), numbers, self.seed, self.engine, method=self.method)
        if not made:
            return job.left_open() if self.opened else job
        changed = structure.under(made.stages) if made.stages else structure
        given = [settings.moved(changed.flat, setting) for setting in given]
        given = sorted([*given, *made.settings(flat, changed.flat)], key=lambda s: s.rank)
        job = replace(job, structure=changed, settings=tuple(given))
        job = replace(job, scenario=made.scenario.text, changed=frozenset(made.changed))
        return job.left_open() if self.opened else job

    def _sized(
        self, further: Sequence[Setting], runs: Integers | None, *, checked: bool
    ) -> tuple[Job, list[Floats], list[Floats]]:
        """The job, once its dimensions have their sizes, with its controls and its rings' lags."""
        structure, own = self.structure.base, self.settings
        for _ in range(RESIZES):
            given = [*own, *(settings.adopted(structure.flat, setting) for setting in further)]
            if self.ensemble:  # a design stands for `params`, where elements win over arrays
                given.sort(key=lambda setting: -setting.target.size)
            job = self._job(structure, given, runs)
            flat = job.flat
            steady = (c for c, (line, _) in flat.checks.items() if not line.ends)
            tested = [check for check in steady if checked and check not in flat.changing]
            groups = [flat.controls, tested, flat.rings.values(), [e[0] for e in flat.extents]]
            values = iter(job.at_start([variable for group in groups for variable in group]))
            controls, verdicts, lags, sizes = ([next(values) for _ in group] for group in groups)
            enforcing.enforce(job, dict(zip(tested, verdicts, strict=True)))
            needed = _sizes(flat, sizes)
            if all(extent.size == needed[extent.variable.name] for extent in flat.extents):
                for setting in further:
                    settings.check_fit(flat, setting)
                return job, controls, lags
            structure = structure.resized(tuple(sorted({**structure.sizes, **needed}.items())))
            own = _read_params(structure, self.params, ensemble=self.ensemble)
        raise Error("the sizes of the model's computed dimensions depend on themselves")


def read_call(
    structure: Structure,
    params: Params,
    outputs: Names,
    options: Options,
    *,
    ensemble: bool = False,
) -> Call:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise Error(f"unknown option '{min(unknown)}'; use {', '.join(Options.__annotations__)}")
    structure = structure.base
    if structure.doubts:
        raise ModelError(*structure.doubts)
    method: Any = str(options.get("method") or structure.module.clock.method).lower()
    if method not in METHODS:
        raise Error(f"unknown method '{method}'; choose one of {', '.join(METHODS)}")
    seed, engine = whole_number("seed", options.get("seed", 0)), options.get("engine") or "native"
    given: list[Any] = [options.get(name) for name in CONTROL_OPTIONS]
    calendar = structure.flat.calendar
    for at, name in enumerate(CONTROL_OPTIONS[:2]):
        given[at] = None if given[at] is None else dates.time(name, given[at], calendar)
    try:
        controls = {at: float(value) for at, value in enumerate(given) if value is not None}
    except (TypeError, ValueError) as error:
        raise Error(f"dt and save_every take numbers: {error}") from error
    times = None if (asked := options.get("times")) is None else grid.read_times(asked, calendar)
    if isinstance(outputs, Iterable) and not isinstance(outputs, str):
        outputs = list(outputs)
    params, made = _apart(structure, params, options.get("scenario"))
    if (made or isinstance(params, Mapping)) and not all(e.elastic for e in structure.flat.extents):
        # Single numbers may resize the dimensions that the other values are shaped for.
        entries = params if isinstance(params, Mapping) else {}
        sizing = {name: value for name, value in entries.items() if settings.is_single(name, value)}
        if made or len(sizing) < len(entries):
            own = _read_params(structure, sizing, ensemble=False)
            early = made and made.sizing()
            probe = Call(
                structure, sizing, own, [], controls, None, seed, method, engine, False, early
            )
            structure = probe._sized((), None, checked=False)[0].structure.base
    own = _read_params(structure, params, ensemble=ensemble)
    params = None if params is None else dict(params.items())
    return Call(
        structure, params, own, outputs, controls, times, seed, method, engine, ensemble, made
    )


def _apart(structure: Structure, params: Params, scenario: Any) -> tuple[Params, Imposition | None]:
    """A call's `params` and its scenario, which may have been passed in their place."""
    if scenario is None and (params is None or isinstance(params, dict)):
        return params, None
    from sdcore.running import scenarios
    from sdcore.running.scenarios.imposing import impose

    params, found = scenarios.apart(structure, params, scenario)
    return params, impose(structure.flat, found) if found else None


def prepare(
    structure: Structure,
    params: Params,
    outputs: Names,
    options: Options,
    runs: Integers | None = None,
    *,
    checked: bool = True,
) -> Job:
    """Read and settle a call whose values are alike in all runs."""
    return read_call(structure, params, outputs, options).settle(runs=runs, checked=checked)


def _read_params(structure: Structure, params: Params, *, ensemble: bool) -> list[Setting]:
    unit = structure.module.clock.units
    found = settings.read(structure.flat, params, ensemble=ensemble, unit=unit)
    if not ensemble and (varied := [s.target.name for s in found if s.per_run]):
        raise Error(f"'{min(varied)}' has a value per run; use ensemble() for that")
    return found


def _refuse_repeats(flat: Flat, given: Sequence[Setting], changed: Container[str]) -> None:
    """What a scenario has `changed` may be set both before that and after."""
    seen: set[tuple[Selection, bool]] = set()
    for setting in given:
        target = setting.target
        identity = target, setting.rank is Rank.FINAL and target.variable.name in changed
        if identity in seen and target.variable in flat.controls:
            raise Error("a time setting is given both in params and as an option")
        if identity in seen:
            raise Error(f"'{target.name}' is set twice")
        seen.add(identity)


def whole_number(name: str, value: Any, least: int = 0) -> int:
    if not isinstance(value, int | np.integer) or not least <= value < 2**63:
        raise Error(f"{name} must be a whole number from {least} up, not {value!r}")
    return int(value)


def _runs(given: Sequence[Setting], runs: Integers | None, *, ensemble: bool) -> Integers:
    counts = {s.target.name: np.shape(s.values)[1] for s in given if s.per_run}
    if runs is None:
        if ensemble and not counts:
            raise Error("say how many runs to make: give runs=, or a sequence for a parameter")
        runs = np.arange(next(iter(counts.values()), 1))
    for name, count in counts.items():
        if count != len(runs) or not count:
            raise Error(f"'{name}' has {count} values, for {len(runs)} runs")
    return runs


def _sizes(flat: Flat, values: Sequence[Floats]) -> dict[str, int]:
    sizes = {}
    for extent, needed in zip(flat.extents, values, strict=True):
        if not ((needed >= 1) & (needed <= limits.DIMENSION_ELEMENTS)).all():
            what = "order in" if extent.elastic else "size of"
            raise Error(
                f"the {what} '{extent.name}' must be from 1 to {limits.DIMENSION_ELEMENTS:,}"
            )
        if np.ptp(needed) and not extent.elastic:
            raise Error(f"the size of '{extent.name}' cannot differ between runs or elements")
        sizes[extent.variable.name] = int(needed.max())
    return sizes


def _with_grid(job: Job, controls: Sequence[Floats], times: Floats | None) -> Job:
    """Controls that do not change become inputs, so that one program serves every time grid."""
    flat = job.flat
    differ = Error("the runs of an ensemble must share their start, stop, step and saving interval")
    if any(values.size > 1 and np.ptp(values) for values in controls):
        raise differ
    start, stop, dt, save = (float(values[0, 0]) for values in controls)
    given = {setting.target.variable for setting in job.settings}
    moving = [c for c in flat.controls[1:] if c in flat.changing and c not in given]
    spent = set(flat.controls) - flat.heirs.keys()
    inputs = [s for s in job.settings if s.target.variable not in spent] + [
        Setting(Selection(control), values[0, :1], rank=Rank.FINAL)
        for control, values in zip(flat.controls, controls, strict=True)
        if control not in moving
    ]
    decimal = any(float(np.float32(value)) != value for value in (start, dt))
    rounded = decimal and flat.line.rules == "vensim" and flat.controls.dt not in moving
    job = replace(job, settings=tuple(inputs), rounded=rounded)
    if not moving:
        return replace(job, grid=grid.fixed(start, stop, dt, save, times, flat.calendar))
    # The grid is found by running the controls alone, further each time, until they end.
    clock = replace(job.part(slice(1)), stops=False).showing([flat.clock.now, *flat.controls[1:]])
    steps = grid.count_steps(start, max(start, stop), dt, save) + 1
    while True:
        grid.check_size(32 * steps)
        runner = Runner(clock, saves=np.arange(grid.check_steps(steps)))
        if len(job.runs) > 1 and runner.program.row in runner.program.varying:
            raise differ
        if found := grid.walked(runner.run().series[..., 0], times, flat.calendar):
            return replace(job, grid=found)
        steps *= 4
