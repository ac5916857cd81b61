"""A run that can be stopped, changed, copied and continued.

Between calls a run is only its state, so each call is free to use whichever program the settings
then need.
"""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, Self, Unpack

import numpy as np

import sdcore
from sdcore.errors import Error, RunError
from sdcore.ir import Variable
from sdcore.running import failure, gaps, packing, results, steps
from sdcore.running.job import Call, Job, Names, Options, Params, read_call, whole_number
from sdcore.running.plans import Structure
from sdcore.running.runner import Outcome, Runner, State
from sdcore.running.values import dates, names, reach, settings
from sdcore.running.values.names import Selection
from sdcore.running.values.settings import Rank, Setting
from sdcore.support import progress
from sdcore.support.arrays import Floats, Integers
from sdcore.support.deferred import xr


def start(
    model: sdcore.Model,
    params: Params = None,
    outputs: Names = None,
    *,
    run: int = 0,
    **options: Unpack[Options],
) -> Simulation:
    """A run that waits at its start. It takes the arguments of `Model.run`."""
    runs = np.array([whole_number("run", run)])
    return Simulation(read_call(model.structure, params, outputs, options), runs)


@dataclass(frozen=True)
class Leg:
    """A stretch of a run under one job's settings, and the `changes` that it began with."""

    job: Job
    first: int
    changes: tuple[Setting, ...] = ()


class Journey(NamedTuple):
    state: State  # at its last step
    outcome: Outcome  # with the rows saved before its last step, and then that step's own


class Simulation:
    """Advancing in any number of stages gives the same bits as one run. It can be pickled."""

    def __init__(self, call: Call, runs: Integers) -> None:
        job = call.settle(runs=runs, dense=True)
        given = {setting.target.variable.name for setting in call.settings}
        # These time settings came from the model or the options, and so may follow a change.
        self._derived = {control.name for control in job.flat.controls} - given
        self._call = replace(call, structure=job.structure.base, params=None, settings=())
        self._begin(job)

    @property
    def time(self) -> float:
        return float(self._times[self._step])

    @property
    def date(self) -> np.datetime64:
        """The present time as a date, in a model whose time line has dates."""
        if not (calendar := self._job.flat.calendar):
            raise Error(f"the run has no date, since {dates.UNDATED}")
        return calendar.date(self.time)

    @property
    def finished(self) -> bool:
        return self._stopped or self._step == len(self._times) - 1

    def __repr__(self) -> str:
        return f"<sdcore.Simulation at time {self._now} of {self._when(-1)}>"

    def __getstate__(self) -> tuple[Structure, bytes]:
        return self._job.structure, packing.pack(vars(self) | {"_past": ((), self._rows()[:-1])})

    def __setstate__(self, state: tuple[Structure, bytes]) -> None:
        vars(self).update(packing.unpack(state[1], state[0]))

    def __getitem__(self, name: str) -> Any:
        """An output's present value: a number, or an array in the variable's shape."""
        wanted, first = names.select(self._job.flat, name), 0
        cells: dict[int, int] = {}
        for target in self._job.outputs:
            if target.variable is wanted.variable:
                cells |= {offset: at for at, offset in enumerate(target.offsets, first)}
            first += target.size
        if not cells.keys() >= set(wanted.offsets):
            raise Error(f"'{name}' is not among the outputs that this run was started with")
        values = self._present[[cells[offset] for offset in wanted.offsets]]
        if wanted.elements is None and wanted.variable.dims:
            return values.reshape(wanted.variable.shape)
        return values if len(values) > 1 else float(values[0])

    def advance(self, until: dates.Time | None = None) -> Self:
        """Go on to the last step that is not after `until`, or to the end."""
        last = len(self._times) - 1
        if until is not None:
            time = dates.time("until", until, self._job.flat.calendar)
            place = steps.locate(self._times, np.array([time]))[0]
            if time > self._times[-1] and np.isnan(place):
                raise Error(f"the run ends at {self._when(-1)}; start it with stop={until}")
            if not place >= self._step:
                wanted = self._job.flat.when(time)
                raise Error(f"the run is at {self._now} and cannot go back to {wanted}; fork it")
            last = int(place)
        if not self._stopped:
            self._go(self._legs, self._state, last)
        return self

    def set(self, params: Mapping[str, Any]) -> Self:
        """Change values from the present step on. A stock takes the value and carries on from it.

        At the start, this is as if the run had been started with them. They win over a scenario.
        """
        old = self._job
        given = [
            replace(s, rank=Rank.FINAL) if s.target.variable.name in old.changed else s
            for own in settings.read(old.structure.base.flat, params, unit=old.flat.line.units)
            for s in [settings.moved(old.flat, own)]
        ]
        if controls := [s.target.name for s in given if s.target.variable in old.flat.controls]:
            raise Error(f"'{controls[0]}' is a time setting, which is fixed once a run is started")
        job = replace(old, settings=_merged(old.settings, given))
        if not self._step:
            self._begin(self._prepared(job, checked=True))
            return self
        if self._stopped:
            raise Error(f"the model stopped the run at {self._now}; fork it before then")
        self._check_effect(given)
        if old.shaped_by(setting.target.variable for setting in given):
            job = self._reshaped(job)
        legs = [*self._legs, Leg(job.following_na(), self._step, tuple(given))]
        self._go(legs, self._carried(legs).changed(given), self._step)
        return self

    def fork(self) -> Simulation:
        """An independent copy, with the same past and the same noise to come."""
        twin = object.__new__(Simulation)
        vars(twin).update(vars(self))
        return twin

    def results(self) -> xr.Dataset:
        """The saved times so far. A parameter that has been changed is a series."""
        job = replace(self._job, grid=self._job.grid.until(self._step))
        count = len(job.grid.saves)
        dataset = results.dataset(Outcome.of(job, self._rows()[:count, :, None]))
        steady = {
            name: values.isel(time=0)
            for name in (t.name for t in job.outputs if t.variable.kind == "param")
            if count > 1 and (values := dataset.variables[name])[1:].equals(values[:-1])
        }
        return dataset.assign(steady)

    @property
    def _job(self) -> Job:
        return self._legs[-1].job

    @property
    def _step(self) -> int:
        return self._state.step

    @property
    def _now(self) -> str:
        return self._when(self._step)

    def _when(self, step: int) -> str:
        return self._job.flat.when(self._times[step])

    def _check_effect(self, given: list[Setting]) -> None:
        """Refuse what cannot take hold of a run that is under way."""
        job = self._job
        for setting in given:
            variable, item = setting.target.variable, setting.target.variable.declaration
            if item and (item.trait("conveyor") or item.trait("queue")):
                raise Error(
                    f"'{variable.name}' holds its contents in order of arrival, which one number "
                    "cannot say; set it before the first step, or change the flows into it"
                )
            if variable.kind == "param" and variable not in job.flat.felt:
                (now,) = job.at_start([variable])
                if not np.array_equal(now[list(setting.target.offsets), 0], setting.values):
                    raise Error(
                        f"'{variable.name}' is read only as the run starts, so it can no longer "
                        "change anything; set the stock itself, or start a new run"
                    )
        reach.check_change(job, given, (self.time, self._times[-1]))

    def _rows(self) -> Floats:
        blocks, earlier = [self._present[None]], self._past
        while earlier:
            earlier, block = earlier
            blocks.append(block)
        return np.concatenate(blocks[::-1])

    def _begin(self, job: Job) -> None:
        job, times = job.following_na(), steps.times(job)
        journey = _travel(job, len(times) - 1, None, 0)
        if journey.outcome.failed[0]:
            raise RunError(str(failure.explain(job)[1]))
        # The rows before the present step, as a chain of pairs that forks can share.
        self._past: tuple[Any, ...] = ()
        self._times, self._spoilt, self._undefined = times, False, False
        self._arrive([Leg(job, 0)], journey)

    def _go(self, legs: list[Leg], state: State, last: int) -> None:
        """Nothing is changed in place, nor at all unless the steps succeed."""
        job, end = legs[-1].job, len(self._times) - 1
        journey = _travel(job, end, state, last)
        if journey.outcome.failed[0]:
            raise self._failure(legs, state, last)
        if journey.outcome.stopped[0] and (stop := journey.outcome.stops[0]) < last:
            journey = _travel(job, end, state, int(stop))
        self._arrive(legs, journey)

    def _arrive(self, legs: list[Leg], journey: Journey) -> None:
        self._legs, (self._state, outcome) = legs, journey
        rows = outcome.series[..., 0]
        self._present, self._stopped = rows[-1], bool(outcome.stopped[0])
        if len(rows) > 1:
            self._past = self._past, rows[:-1]
        if self._stopped:
            line = _broken(self._job, len(self._times) - 1, self._state, self._step)
            warnings.warn(f"the model stopped the run at time {self._now}: {line}", stacklevel=4)
        if not self._spoilt and outcome.spoilt:
            self._spoilt = True
            gaps.warn_of_spoiling(outcome)
        if not self._undefined and (found := gaps.undefined(outcome)):
            self._undefined, name = True, next(iter(found)).name
            message = f"'{name}' became NaN or infinite by time {self._now}"
            warnings.warn(message, RuntimeWarning, stacklevel=4)

    def _prepared(self, job: Job, *, checked: bool) -> Job:
        """The job as if its settings had been there from the start."""
        given = [s for s in job.settings if s.target.variable.name not in self._derived]
        given = [setting for setting in given if setting.rank is not Rank.SCENARIO]
        return self._call.settle(given, job.runs, dense=True, checked=checked)

    def _reshaped(self, job: Job) -> Job:
        """With room for the longer delays that new settings may need."""
        fresh = self._prepared(job, checked=False)
        if not np.array_equal(steps.times(fresh), self._times):
            raise Error("that would change the time steps, which are fixed once a run is started")
        needed = {ring.name: lag for ring, lag in fresh.lags.items()}
        return replace(job, lags={r: max(lag, needed[r.name]) for r, lag in job.lags.items()})

    def _carried(self, legs: list[Leg]) -> State:
        """The state that the newest leg's program needs.

        The compiler folds what no call overrides, and drops state that then has no effect. If a new
        setting gives such state an effect, the past is run again with that setting left open.
        """
        job, before = legs[-1].job, legs[-2].job
        folded = before.plan().program.known
        values = {v.name: own[:, None] for v, own in folded.items()} | dict(self._state.values)
        program = job.plan().program
        kept = program.state + program.rings
        if job.lags != before.lags or any(variable.name not in values for variable in kept):
            replayed = dict(self._replayed(legs).values)
            values = replayed | values | {ring.name: replayed[ring.name] for ring in program.rings}
        return self._state._replace(values=values)

    def _replayed(self, legs: list[Leg]) -> State:
        """The past, run again by programs that leave open all that the newest leg sets."""
        newest, state = legs[-1].job, None
        opened = {setting.target.variable for setting in newest.in_force}
        for leg, following in pairwise(legs):
            known = leg.job.plan().program.known
            pinned = [
                Setting(Selection(v), known[v], rank=Rank.FINAL) for v in known if v in opened
            ]
            given = (*pinned, *leg.job.settings)
            again = replace(leg.job, settings=given, lags=newest.lags, flagged=newest.flagged)
            state = state and state.changed(leg.changes)
            state = _travel(again, len(self._times) - 1, state, following.first).state
        assert state
        return state

    def _failure(self, legs: list[Leg], state: State, last: int) -> RunError:
        job = legs[-1].job
        if len(legs) == 1:
            error = RunError(str(failure.explain(job)[1]))
        else:
            cause = _cause(job, len(self._times) - 1, state, last)
            error = RunError(f"{cause} by time {self._when(last)}; the run stays at {self._now}")
        error.results = self.results()
        return error


def _merged(old: tuple[Setting, ...], new: list[Setting]) -> tuple[Setting, ...]:
    """Later settings win. One that is set again keeps its place, and so keeps its program."""
    merged: dict[int, Setting] = {}
    places: dict[tuple[Variable, Rank], dict[Selection, int]] = defaultdict(dict)
    tops: dict[tuple[Variable, Rank], Integers] = {}  # the place of each element's last setting
    for place, setting in enumerate((*old, *new)):
        target, group = setting.target, (setting.target.variable, setting.rank)
        if group not in tops:
            tops[group] = np.full(target.variable.size, -1)
        own, chosen = places[group], list(target.elements) if target.elements else slice(None)
        if place >= len(old):
            covered = [*own] if target.elements is None else [target] if target in own else []
            gone = [own.pop(each) for each in covered]
            for each in gone:
                del merged[each]
            place = top if (top := int(tops[group][chosen].max())) in gone else place
        merged[place], own[target], tops[group][chosen] = setting, place, place
    return tuple(merged[place] for place in sorted(merged))


def _travel(job: Job, end: int, state: State | None, last: int) -> Journey:
    """From `state`, or the start, to step `last`. The whole run's last step is `end`."""
    first, saves = state.step if state else 0, job.grid.saves
    wanted = np.append(saves[saves.searchsorted(first) : saves.searchsorted(last)], last)
    runner = Runner(job, saves=wanted, end=end, work=last - first + 1)
    runner.state = state
    with progress.bar("Running") as advance:
        outcome = runner.advance(last, advance)
    assert runner.state
    return Journey(runner.state, outcome)


def _cause(job: Job, end: int, state: State, last: int) -> str:
    """Which stock or check failed, for a run whose changes rule out simply running it again."""
    after = _travel(job, end, state, last).state.values
    for variable in job.plan().program.state:
        bad = ~np.isfinite(after[variable.name][:, 0])
        if variable.kind == "stock" and bad.any():
            name = variable.label(int(bad.argmax())) if variable.declaration else None
            return f"'{name or (variable.owner or variable).name}' became NaN or infinite"
    if check := _broken(replace(job, stops=False), end, state, last):
        return f"the check '{check}' failed"
    return "an output became NaN or infinite"


def _broken(job: Job, end: int, state: State, last: int) -> str | None:
    """The first `check` or `while` line that is false from `state` to step `last`."""
    runner = Runner(job.showing(job.flat.checks), saves=np.arange(state.step, last + 1), end=end)
    runner.state = state
    _, columns = np.nonzero(runner.advance(last).series[..., 0] == 0)
    if not len(columns):
        return None
    lines = [line for check, (line, _) in job.flat.checks.items() for _ in range(check.size)]
    line = lines[columns[0]]
    return line.doc or (line.condition.span.text if line.condition.span else None)
