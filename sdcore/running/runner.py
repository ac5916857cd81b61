"""Running a job. Only this module knows where a kernel keeps its inputs, state and verdicts."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sdcore.engines import Batch, Kernel, Machine
from sdcore.engines.storage import aligned, claiming
from sdcore.errors import Error
from sdcore.ir import Variable, runtime
from sdcore.ir.program import Column, Program
from sdcore.running import grid
from sdcore.running.slices import SLICE_COST, Progress, drive, spans
from sdcore.running.values import settings
from sdcore.running.values.names import Selection
from sdcore.running.values.settings import Setting
from sdcore.support import limits
from sdcore.support.arrays import Floats, Integers, Mask
from sdcore.support.progress import bar

if TYPE_CHECKING:
    from sdcore.running.job import Job


@dataclass(frozen=True)
class Outcome:
    """A job's numbers. The rows of a run that a `while` line stopped are NaN after the stop."""

    job: Job
    program: Program
    series: Floats  # (times, columns, runs)
    constants: Floats  # (columns, runs), of which the first is each run's verdict: see Health

    @classmethod
    def of(cls, job: Job, series: Floats, constants: Floats | None = None) -> Outcome:
        """From numbers that were kept or sent. Without `constants`, all runs count as sound."""
        sound = np.zeros((1, series.shape[-1]))
        return cls(job, job.plan().program, series, sound if constants is None else constants)

    @property
    def failed(self) -> Mask:
        return np.isnan(self.constants[0])

    @property
    def stopped(self) -> Mask:
        return self.constants[0] > 0

    @property
    def stops(self) -> Floats:
        """The step at which each run was stopped, or infinity."""
        return np.where(self.stopped, self.constants[0] - 1, np.inf)

    @property
    def spoilt(self) -> list[Variable]:
        """The stocks that `na` has reached in any run."""
        if not (places := self.program.spoilt):
            return []
        reached = self.constants[list(places.values())].any(axis=1)
        return list(compress(places, np.asarray(reached)))

    @property
    def uneventful(self) -> bool:
        """For a single run: whether it reached the end with no stock spoilt."""
        return not (self.constants[0, 0] or self.spoilt)

    def values(self, output: int) -> Floats:
        """A view as (times, elements, runs). The first and last may have length 1."""
        column = self.program.columns[output]
        if not isinstance(column, Column):
            return column[None, :, None]
        store = self.series if column.store == "series" else self.constants[None]
        return store[:, column.start : column.start + column.size]


class State(NamedTuple):
    """All that a job's runs need in order to go on from a step. It is never changed in place."""

    step: int
    values: Mapping[str, Floats]  # by name, as (elements, runs), or (elements, 1) if all are alike

    def take(self, runs: Integers) -> State:
        """The state of these runs, which may repeat."""
        values = {name: v[:, runs] if v.shape[1] > 1 else v for name, v in self.values.items()}
        return State(self.step, values)

    def changed(self, given: Iterable[Setting]) -> State:
        """With new numbers, alike in all runs, for those of the variables that are state."""
        values: dict[str, Floats] = {}
        for setting in given:
            name = setting.target.variable.name
            if name in self.values and isinstance(setting.values, np.ndarray):
                if name not in values:
                    values[name] = self.values[name].copy()
                values[name][list(setting.target.offsets)] = setting.values[:, None]
        return self._replace(values={**self.values, **values})


class Runner:
    """A job, compiled and with room for its results, which each call overwrites.

    `run` goes from the start to the end. `advance` goes on from `state`, which is None before the
    first step, and may be kept and assigned again, to this runner or to one of a similar job.
    """

    job: Job
    kernel: Kernel
    batch: Batch

    def __init__(
        self,
        job: Job,
        *,
        inputs: Sequence[Selection] = (),
        saves: Integers | None = None,
        end: int | None = None,
        work: float | None = None,
        threads: int | None = None,
    ) -> None:
        """`inputs` are the targets of the settings that `set_inputs` replaces.

        `saves` are the steps to save, if not the job's. `end` is the furthest step that any runner
        will take this state to, which sizes the delays. `work` is the steps expected in all.
        """
        self._inputs, self._saves = inputs, job.grid.saves if saves is None else saves
        self._last = int(self._saves[-1])
        self._end = self._last if end is None else end
        self._work = self._last + 1 if work is None else work
        self._threads = 1 if job.engine == "numpy" else threads
        self._cells = np.empty(0, np.int64)  # where the inputs lie in the batch
        self.state: State | None = None
        self._bind(job)

    def set_inputs(self, values: Floats) -> None:
        """As (elements,), or as (elements, runs) if the job has them for each run."""
        if values.ndim == 1:
            self.batch.fixed[self._cells] = values
        else:
            self.batch.per_run[self._cells] = values.take(self._lanes, axis=1)

    def run(self, progress: Progress | None = None) -> Outcome:
        self._from_start(self._last, progress)
        # The fast program only sees that `na` may have reached a stock. A slower one can tell.
        if not self.program.flagged and self.outcome.spoilt:
            exact = replace(self.job, flagged=True)
            return Runner(exact, saves=self._saves, threads=self._threads).run()
        return self._concluded()

    def again(self) -> Outcome:
        """Make the one run once more, in tuned code if the plan has some by now."""
        kernel = self._plan.kernel(self.job.engine, 1, self._last + 1)
        if kernel is not self.kernel:
            self.kernel, self._machine = kernel, kernel.machine(self.batch)
        return self.run()

    def advance(self, last: int, progress: Progress | None = None) -> Outcome:
        """Evaluate the steps from that of `state` to `last`, and fill in their rows."""
        if not self.program.flagged:  # the past cannot be run again, so follow `na` from the start
            self._bind(self.job.following_na())
        values = self._from_state(self.state, last, progress)
        self.state = State(last, values)
        return self._concluded()

    def leg(self, first: int, last: int) -> Outcome:
        """For a program that hands its state on: take all runs through these steps."""
        self._machine.run(self._runs, first, last, fresh=True)
        return self.outcome

    def handed(self, name: str) -> int:
        """The place among the constants of a variable of the state that is handed on."""
        assert self.program.handed
        return self.program.handed.places[name] - self.program.handed.size

    def take_over(self, other: Runner, runs: Integers | None = None, cleared: str = "") -> None:
        """Go on from where these `runs` of a runner ended, with a `cleared` variable at zero."""
        assert self.program.handed
        cells = slice(-self.program.handed.size, None)
        source, target = other.batch.constants[cells], self.batch.per_run[cells]
        if runs is None and source.shape == target.shape:
            target[:] = source
        else:
            chosen = self._lanes if runs is None else runs
            chosen = chosen if len(chosen) == len(self._lanes) else chosen[self._lanes]
            source.take(chosen, 1, target, "clip")
        if cleared:
            self.batch.per_run[self.handed(cleared)] = 0

    def reseed(self, seed: int) -> None:
        self.batch.keys[:] = runtime.run_keys(seed, self.job.runs[self._lanes])

    def bare(self) -> tuple[Machine, Floats]:
        """A machine that has made the whole run in one call, and a view of the inputs in it."""
        self._machine.run(self._runs, 0, self._last, fresh=True)
        first, last = self._cells[[0, -1]]
        assert np.array_equal(self._cells, np.arange(first, last + 1))
        return self._machine, self.batch.fixed[first : last + 1]

    def read(self, variable: Variable) -> Floats:
        """The elements of a variable where a job of one run has got to."""
        return self._machine.read(variable)[: variable.size, 0]

    def _bind(self, job: Job) -> None:
        plan, count, rows = job.plan(), len(job.runs), len(self._saves)
        self.program = program = plan.program
        self._plan = plan
        if count == 1:  # a single run's results have a value at every time, even if all are alike
            grid.check_size(rows * sum(t.size for t in job.outputs if t.variable.kind != "param"))
        grid.check_size(count * (rows * program.row.size + program.constants.size))
        longest = program.lags(job.lags)
        lags = [min(self._end, longest.get(ring, 0)) for ring in program.rings]
        rings = tuple(2 ** math.ceil(math.log2(lag + 2)) for lag in lags)
        series = aligned((rows, program.row.size, 1)) if count == 1 else None
        with claiming(series):
            self.kernel = kernel = plan.kernel(job.engine, count, self._work)
        slots = sum(ring.size * size for ring, size in zip(program.rings, rings, strict=True))
        if 8 * slots * min(kernel.block, count + kernel.lanes - 1) > limits.BUFFER_BYTES:
            raise Error(
                f"the pipeline delays need more than the limit of {limits.BUFFER_BYTES >> 30} GiB; "
                "use a longer step or shorter delays"
            )
        # The run in each lane. Spare lanes repeat the last run.
        self._lanes = lanes = np.minimum(np.arange(count + -count % kernel.lanes), count - 1)
        arrays = [s.values for s in job.overriding if isinstance(s.values, np.ndarray)]
        arrays += [job.open_values()] if job.opened else []
        arrays += [] if job.directions is None else [job.directions]
        arrays += [np.zeros((program.handed.size, count))] if program.handed else []
        per_run = np.concatenate([np.empty((0, count)), *(a for a in arrays if a.ndim == 2)])
        keys = np.zeros(len(lanes), np.uint64)
        if plan.draws:
            keys = runtime.run_keys(job.seed, job.runs[lanes])
        self.batch = batch = Batch(
            np.concatenate([np.empty(0), *(a for a in arrays if a.ndim == 1)]),
            per_run.take(lanes, axis=1),
            keys,
            *plan.tables(settings.curves(job.in_force)),
            rings,
            self._saves,
            aligned((rows, program.row.size, len(lanes))) if series is None else series,
            aligned((program.constants.size, len(lanes))),
        )
        vars(self).pop("_machine", None)
        self.job = job = self._with_live_inputs(job) if self._inputs else job
        self.outcome = Outcome(job, program, batch.series[..., :count], batch.constants[:, :count])
        self._runs, self._endings = range(count), job.endings if job.stops and not job.raw else []
        cost = program.step_cost * (self._last + 1) * len(lanes)
        self._brief = cost < SLICE_COST or (count == 1 and self._last <= 1)  # fits one slice
        self._brief |= bool(program.slopes and program.slopes.tapes)  # there is one way back

    def _with_live_inputs(self, job: Job) -> Job:
        """The job with views of the batch for its numbers, so that it follows `set_inputs`."""
        stores = {1: self.batch.fixed, 2: self.batch.per_run[:, : len(job.runs)]}
        used, live = {1: 0, 2: 0}, []
        cells: dict[Selection, Integers] = {}  # of the call's own, and not of a scenario's
        for setting in job.settings:
            if isinstance(setting.values, np.ndarray):
                rank = setting.values.ndim
                first, used[rank] = used[rank], used[rank] + len(setting.values)
                cells.setdefault(setting.target, np.arange(first, used[rank]))
                setting = replace(setting, values=stores[rank][first : used[rank]])
            live.append(setting)
        self._cells = np.concatenate([cells[target] for target in self._inputs])
        return replace(job, settings=tuple(live))

    @cached_property
    def _machine(self) -> Machine:
        return self.kernel.machine(self.batch)

    def _from_start(self, last: int, progress: Progress | None = None) -> None:
        if not self._brief:
            drive(self.kernel, self.batch, last, self.program.step_cost, self._threads, progress)
            return
        self._machine.run(self._runs, 0, last, fresh=True)
        if progress:
            progress(1)

    def _from_state(
        self, state: State | None, last: int, progress: Progress | None = None
    ) -> dict[str, Floats]:
        """A machine holds one block of runs, so each block's state is moved in and out."""
        program, machine, size = self.program, self._machine, self.kernel.block
        first, held = (state.step, state.values) if state else (0, {})
        blocks: dict[Variable, list[Floats]] = {v: [] for v in program.state + program.rings}
        for start in self._runs[::size]:
            runs = self._lanes[start : start + size]
            for variable in blocks if state else ():
                values = held[variable.name]
                if variable in program.varying:  # a single column stands for all runs
                    values = values.take(runs, axis=1, mode="clip")
                machine.write(variable, values)
            for step, end in spans(first, last, program.step_cost * self.kernel.lanes):
                machine.run(range(start, start + len(runs)), step, end, step == first and not state)
                if progress:
                    progress((end - step) / max(1, last - first) * len(runs) / len(self._lanes))
            for variable, parts in blocks.items():
                values = machine.read(variable)
                if variable in program.varying and values.shape[1] < len(runs):
                    values = values.repeat(len(runs), axis=1)
                parts.append(values)
        return {
            v.name: np.concatenate(parts, axis=1)[:, : len(self._runs)]
            if v in program.varying
            else parts[0]
            for v, parts in blocks.items()
        }

    def _concluded(self) -> Outcome:
        """A kernel runs on past a `while` line, and what it saves after that means nothing."""
        outcome = self.outcome
        if self._endings and outcome.stopped.any():
            np.copyto(outcome.series, np.nan, where=self._saves[:, None, None] > outcome.stops)
        return outcome


def execute(job: Job, threads: int | None = None, progress: Progress | None = None) -> Outcome:
    runner = Runner(job, threads=threads)
    with nullcontext(progress) if progress else bar("Running") as advance:
        return runner.run(advance)
