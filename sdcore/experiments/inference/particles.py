"""The bootstrap particle filter, with a particle in each lane."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Unpack

import numpy as np

import sdcore
from sdcore.compiler.statistics import EARLIER, PRIOR
from sdcore.engines.native.weighing import Scales
from sdcore.errors import Error
from sdcore.experiments.inference.draws import NOTHING_OBSERVED
from sdcore.experiments.inference.problem import Problem
from sdcore.ir.program import Carried
from sdcore.running import results
from sdcore.running.grid import Grid
from sdcore.running.job import Job, Names, Options, Params, whole_number
from sdcore.running.runner import Outcome, Runner
from sdcore.running.values import names
from sdcore.running.values.names import Selection
from sdcore.support import progress
from sdcore.support.arrays import Floats, Integers
from sdcore.support.calendars import when
from sdcore.support.deferred import xr
from sdcore.syntax.tree import NA

Seen = Callable[[int, Integers | None], object]  # is told of each observation, and who survived it

QUANTILES = (0.025, 0.25, 0.5, 0.75, 0.975)
FEWEST = 10  # effective particles at an observation, below which an estimate is rough


def particle_filter(
    model: sdcore.Model,
    params: Params = None,
    outputs: Names = None,
    *,
    particles: int = 10_000,
    **options: Unpack[Options],
) -> Filtered:
    """Follow a noisy model through its `observe` lines, with so many `particles`.

    `outputs` are what its states and its forecast show; the stocks and registers by default.
    """
    problem = Problem(model, params, options, unknowns=False)
    if not problem.points:
        raise Error(NOTHING_OBSERVED)
    return Filtered(problem, outputs, whole_number("particles", particles, 2))


class Swarm:
    """Groups of particles, which stop together after each observation and may then be drawn anew.

    Random keys stay with the lanes, so that the copies of a particle part ways.
    """

    def __init__(
        self, job: Job, stops: Integers, groups: int, inputs: Sequence[Selection] = ()
    ) -> None:
        self.stops, self.groups, self._seed = stops.tolist(), groups, job.seed
        lags = tuple(
            (r.name, max(1, math.ceil(min(n, job.grid.last)))) for r, n in job.lags.items()
        )
        self.first, self.runner = (
            Runner(replace(job, carried=Carried(resumed, lags)), inputs=inputs, work=math.inf)
            for resumed in (False, True)
        )
        constants = self.runner.outcome.constants
        self.scales = Scales(constants[self.runner.handed(EARLIER)], constants[0], groups)
        self.effective = np.zeros((len(stops), groups))  # particles at each observation
        self.lost = np.zeros(len(stops))  # the share that had failed, or gave NaN

    def run(self, seed: int, seen: Seen | None = None, always: bool = False) -> Floats:
        """The log likelihood of each group. Unless `always`, even weights are carried on."""
        runner, scales, random = self.runner, self.scales, np.random.default_rng(seed)
        if seed != self._seed:
            self._seed = seed
            for own in (self.first, runner):
                own.reseed(seed)
        self.first.leg(0, 0)
        runner.take_over(self.first)
        step, size = 0, len(runner.job.runs) // self.groups
        offsets = random.random((len(self.stops), self.groups))
        found, drawn = np.empty((len(self.stops), *scales.found.shape)), []
        for number, stop in enumerate(self.stops):
            runner.leg(step, stop)
            scales.weigh()
            found[number], step = scales.found, stop + 1
            uneven = any(
                2 * total**2 < size * square for _, total, square, _ in found[number].tolist()
            )
            if anew := always or uneven or stop == self.stops[-1]:
                drawn.append(number)
                scales.draw(offsets[number])
                runner.take_over(runner, scales.survivors, cleared=EARLIER)
            else:
                runner.take_over(runner)
            if seen:
                seen(number, scales.survivors if anew else None)
        most, sums, squares, failed = found.transpose(2, 0, 1)
        possible = np.logical_and.accumulate(most > -np.inf)
        self.effective = np.where(possible, sums**2 / squares, 0)
        self.lost = failed.sum(axis=1) / len(runner.job.runs)
        return np.where(possible[-1], (most + np.log(sums / size))[drawn].sum(axis=0), -np.inf)


class Filtered:
    """`log_likelihood` has all constants. `effective` counts the particles that each time left."""

    def __init__(self, problem: Problem, outputs: Names, particles: int) -> None:
        self._problem, self._runs, flat = problem, np.arange(particles), problem.model.flat
        states = [v.name for v in flat.public.values() if v.is_state]
        self._outputs = names.outputs(flat, (states or None) if outputs is None else outputs)
        job = problem.job("own", None, [EARLIER], runs=self._runs)
        swarm = Swarm(job, problem.steps, 1)

        with progress.bar("Filtering", len(problem.steps)) as advance:
            self.log_likelihood = float(swarm.run(job.seed, lambda *_: advance(1))[0])
        if not swarm.effective.all():
            time = when(problem.times[problem.steps[swarm.effective.argmin()]], flat.calendar)
            raise Error(f"no particle could have given what was observed at time {time}")
        if swarm.lost.any():
            time = when(problem.times[problem.steps[swarm.lost.argmax()]], flat.calendar)
            message = f"{swarm.lost.max():.2%} of the particles failed or gave NaN by time {time}"
            warnings.warn(f"{message}, and count as impossible", RuntimeWarning, stacklevel=3)
        self._effective = swarm.effective[:, 0]
        if self._effective.min() < min(FEWEST, particles / 10):
            time = when(problem.times[problem.steps[self._effective.argmin()]], flat.calendar)
            message = f"only {self._effective.min():.0f} particles fit the data at time {time}"
            warnings.warn(
                f"{message}, so the estimates are rough; use more", RuntimeWarning, stacklevel=3
            )

    @cached_property
    def effective(self) -> xr.DataArray:
        coords = results.clock(self._problem.model.flat, self._problem.times[self._problem.steps])
        return xr.DataArray(self._effective, coords, ["time"], "effective particles")

    @cached_property
    def states(self) -> xr.Dataset:
        """The mean and quantiles at each saved time, given the data up to then."""
        runs = self._particles
        labels = ["mean", "std", *(f"{100 * share:g}%" for share in QUANTILES)]
        shares = runs.quantile(QUANTILES, "run").rename(quantile="statistic").drop_vars("statistic")
        moments = [part.expand_dims("statistic") for part in (runs.mean("run"), runs.std("run"))]
        table = xr.concat([*moments, shares], "statistic")
        for name, values in table.items():
            values.attrs = runs[name].attrs
        return table.assign_coords(
            statistic=labels, quantile=("statistic", [np.nan, np.nan, *QUANTILES])
        )

    @cached_property
    def forecast(self) -> xr.Dataset:
        """The particles as an ensemble, from the last observation to the end of the run."""
        return self._particles.sel(time=slice(self._problem.times[self._problem.steps[-1]], None))

    @cached_property
    def _particles(self) -> xr.Dataset:
        """The filter again, keeping the outputs and with even weights throughout."""
        problem = self._problem
        saves = np.union1d(problem.saves, problem.steps)
        job = problem.job("own", None, [EARLIER], saves, self._runs)
        wanted = [
            target._replace(variable=job.flat.variables[target.variable.name])
            for target in self._outputs
        ]
        swarm = Swarm(job := replace(job, outputs=(*wanted, *job.outputs)), problem.steps, 1)

        def keep(number: int, survivors: Integers | None) -> None:
            row = swarm.runner.outcome.series[saves.searchsorted(problem.steps[number])]
            row[:] = row[:, survivors]

        swarm.run(job.seed, keep, always=True)
        outcome = swarm.runner.outcome
        if problem.steps[-1] < saves[-1]:
            outcome = swarm.runner.leg(int(problem.steps[-1]) + 1, int(saves[-1]))
        shown = replace(job, outputs=tuple(wanted), grid=Grid(saves, problem.times[saves]))
        series = np.where(outcome.series[:, :-1] == NA, np.nan, outcome.series[:, :-1])
        return results.dataset(Outcome.of(shown, series), ensemble=True).drop_vars("failed")

    def __repr__(self) -> str:
        return (
            f"<sdcore.Filtered: log likelihood {self.log_likelihood:.6g} from {len(self._runs):,} "
            f"particles, of which at least {self._effective.min():,.0f} were effective>"
        )


def estimator(
    problem: Problem, like: Floats, particles: int, seed: int
) -> Callable[[Floats], Floats]:
    """Estimates the log density at as many free points as `like` has, with new noise each time."""
    groups, random = like.shape[1], np.random.default_rng(seed)
    job = problem.job("free", like.repeat(particles, axis=1), [PRIOR, EARLIER])
    swarm = Swarm(job, problem.steps, groups, problem.inputs(job, "free"))

    def density(x: Floats) -> Floats:
        for runner in (swarm.first, swarm.runner):
            runner.set_inputs(x.repeat(particles, axis=1))
        heights = (
            swarm.run(int(random.integers(2**63))) + swarm.runner.outcome.series[0, 0, ::particles]
        )
        return np.where(np.isfinite(heights), heights, -np.inf)

    return density
