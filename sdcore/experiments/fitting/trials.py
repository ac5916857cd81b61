"""Trying many sets of parameters at once, again and again, as an optimiser does."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sdcore.errors import Error
from sdcore.experiments import chunks, factors
from sdcore.running import arguments, results, steps
from sdcore.running.grid import Grid
from sdcore.running.job import Job, Options, read_call
from sdcore.running.runner import Outcome, Runner
from sdcore.running.slopes import Gradient, Jacobian
from sdcore.running.values import names
from sdcore.running.values.names import Selection
from sdcore.running.values.settings import Setting
from sdcore.support import progress
from sdcore.support.arrays import Floats, Mask

if TYPE_CHECKING:
    from sdcore.model import Model

SEARCHES = {"multistart": 100, "local": 30, "global": 120}  # with the batches they usually take
EXPECTED_BATCHES, EXPECTED_SLOPES = 100, 20  # which may make it worth compiling the faster code
BATCH_VALUES = 2**23  # the results of the trials that are run together: 64 MiB
INSIDE = 1e-3  # of a parameter's size: how far from a bound an endless slope is taken instead
FORWARD_INPUTS = 8  # one output's slopes along more inputs than this cost less by reverse mode

# From (layers, points, trials, replicates) to (layers, measures, trials). The first layer holds
# the values, and any others their slopes.
Summary = Callable[[Floats], Floats]


class Trials:
    """A model's parameters with their bounds, and its values at chosen points for any of them.

    Points are (parameters, trials). A failed trial is counted, and all its values are NaN.
    A parameter with an increment is only ever run at its steps.
    """

    def __init__(
        self,
        model: Model,
        params: factors.Ranges,
        guess: Mapping[str, Any] | None,
        options: Options,
        workers: chunks.Workers,
        replicates: int = 1,
        further: Sequence[Setting] = (),
    ) -> None:
        """Each trial is `replicates` runs, which differ in noise and in the `further` settings."""
        if options.get("times") is not None:
            raise Error("a search takes its times from what it aims at, so times= cannot be given")
        self.model, self.options = model, options
        self.workers, self.replicates, self._further = workers, replicates, further
        self.factors, self.fixed = factors.read(model.flat, params)
        self.held = {name: params[name] for name in self.fixed}  # type: ignore[index]
        for factor in self.factors:
            if factor.distribution is not None:
                raise Error(f"'{factor.name}' needs bounds as (low, high), not a distribution")
            if factor.target.variable in model.flat.controls:
                raise Error(f"'{factor.name}' is a time setting, which a search cannot vary")
        self.names = [factor.name for factor in self.factors]
        self.low, self.high = np.array([(f.low, f.high) for f in self.factors]).T
        self.bounded = bool(np.isfinite(self.high - self.low).all())
        self.increments = np.array([factor.increment for factor in self.factors], float)
        self.stepped = self.increments > 0
        self._has_steps = bool(self.stepped.any())
        self._call = read_call(model.structure, self.fixed, [], options)
        if isinstance(guess, Mapping):
            guess = {name: factors.timed(model.flat, name, own) for name, own in guess.items()}
        self.start = self.snapped(self._start(arguments.numbers("guess", guess)))
        self._least_size = np.minimum(self.high - self.low, np.maximum(abs(self.start), 1)) / 1000
        self._base = base = self._job(self.start[:, None])
        self._inputs = self._inputs_of(base)
        self._reshapes = base.shaped_by(target.variable for target in self._inputs)
        self.step_times = steps.times(base)
        self.evaluations = self.failures = 0
        self._runners: dict[int, Runner] = {}  # by the number of trials that each runs
        self._slopes: Jacobian | Gradient | None = None
        self.jumping = np.zeros_like(self.stepped)  # known once slopes have been asked for
        self.switching = np.zeros_like(self.stepped)  # have slopes, and may act in jumps too
        self._tick: Callable[[], None] = lambda: None

    def watch(self, series: Sequence[tuple[str, Floats]], summary: Summary | None = None) -> None:
        """Choose the points: single elements, each at its times. Between steps, interpolate.

        Trials give the `summary` of their points, or else the points of their one run.
        """
        self._summary = summary or (lambda layers: layers[..., 0])
        self._outputs = list(dict.fromkeys(name for name, _ in series))
        places = [steps.locate(self.step_times, times) for _, times in series]
        for (name, times), place in zip(series, places, strict=True):
            if (outside := np.isnan(place)).any():
                shown = (times[outside][0], self.step_times[0], self.step_times[-1])
                time, start, stop = map(self.model.flat.when, shown)
                raise Error(
                    f"'{name}' is wanted at time {time}, outside the run, which "
                    f"goes from {start} to {stop}"
                )
        at = np.concatenate(places)
        saves, rows = np.unique([np.floor(at), np.ceil(at)], return_inverse=True)
        columns = np.repeat([self._outputs.index(n) for n, _ in series], [*map(len, places)])
        self._before, self._after = rows.reshape(2, -1) * len(self._outputs) + columns
        self._weights = (at % 1)[:, None] if (at % 1).any() else None
        self._grid = Grid(saves.astype(np.int64), self.step_times[saves.astype(np.int64)])
        self._call = replace(self._call, times=self._grid.times)
        self._batch = max(1, BATCH_VALUES // (len(saves) * len(self._outputs) * self.replicates))

    def __call__(self, x: Floats) -> Floats:
        """As (measures, trials)."""
        if x.shape[1] > self._batch:
            return np.hstack([self(part) for part in np.array_split(x, 2, axis=1)])
        outcome = self._run(self.snapped(x))
        found = self._points(outcome.series[None], outcome.failed)
        return self._summary(found.reshape(1, -1, x.shape[1], self.replicates))[0]

    def snapped(self, x: Floats) -> Floats:
        if not self._has_steps:
            return x
        return np.array([f.snapped(own) for f, own in zip(self.factors, x, strict=True)])

    def size(self, x: Floats) -> Floats:
        return np.maximum(abs(x), self._least_size)

    def slopes(self, x: Floats) -> tuple[Floats, Floats]:
        """The measures at x, and their exact Jacobian. A parameter with an increment has none."""
        if self.stepped.all():
            values = self(x[:, None])[:, 0]
            return values, np.zeros((len(values), len(x)))
        layers, failed = self._layers(x)
        if not np.isfinite(layers[1:]).all():  # as with a root at zero, which may be a bound
            margin = INSIDE * self.size(x) * ~self.stepped
            inside = np.clip(x, self.low + margin, self.high - margin)
            if (inside != x).any() and not failed.any():
                layers[1:] = self._layers(inside)[0][1:]
            layers[1:][~np.isfinite(layers[1:])] = 0
        found = self._points(layers, failed)
        found = self._summary(found[:, :, None])[..., 0]
        return found[0], np.where(self.stepped, 0, found[1:].T)

    def slopes_across_steps(self, x: Floats) -> tuple[Floats, Floats]:
        """The same, with differences across increments. A side whose run fails stays at x.

        Between a parameter's steps, the values follow the slope across the nearest one.
        """
        if not self._has_steps:
            return self.slopes(x)
        asked, x = x, self.snapped(x)
        values, slopes = self.slopes(x)
        ends = np.clip([x + self.increments, x - self.increments], self.low, self.high)
        moved = np.diag(self.stepped)[:, self.stepped]
        around = self(np.hstack([np.where(moved, end[:, None], x[:, None]) for end in ends]))
        rises = (around - values[:, None]).reshape(len(values), 2, -1)
        up, down = np.where(np.isnan(rises[0]), 0, (ends - x)[:, self.stepped])
        rise = np.nan_to_num(rises[:, 0]) - np.nan_to_num(rises[:, 1])
        slopes[:, self.stepped] = rise / np.where(up > down, up - down, 1)
        return values + slopes @ (asked - x), slopes

    def sample(self, count: int) -> Floats:
        """The start, and points spread evenly between the bounds."""
        cube = factors.shares("sobol", len(self.factors), count, self.options.get("seed", 0))
        spread = [f.quantile(shares[1:]) for f, shares in zip(self.factors, cube, strict=True)]
        return np.column_stack([self.start, spread])

    def hopeless(self) -> Error:
        """For when no trial has worked."""
        job = self._shown(self._job(self.start[:, None]))
        failed = self.workers.run(job).failed
        cause = "an output that is aimed at is NaN or infinite"
        if failed.any():
            cause = results.first_failure(job, failed)
        return Error(f"every trial failed. With the starting values, {cause}")

    @contextmanager
    def showing(self, description: str, batches: int) -> Iterator[None]:
        """How long a search takes is not known, so the bar slows as it nears the end."""
        with progress.bar(description) as advance:
            left = 1.0

            def tick() -> None:
                nonlocal left
                left -= (share := min(1, 4 * left) / batches)
                advance(share)

            self._tick = tick
            try:
                yield
            finally:
                self._tick, self._runners, self._slopes = lambda: None, {}, None

    def _start(self, guess: Mapping[str, float]) -> Floats:
        """The model's own values, where they lie within the bounds."""
        targets = [factor.target for factor in self.factors]
        own = self._call.at_start(targets)
        with np.errstate(invalid="ignore"):
            middle = (self.low + self.high) / 2
        edge = np.clip(np.nan_to_num(own), self.low, self.high)
        start = np.where((edge == own) | ~np.isfinite(middle), edge, middle)
        for name, value in guess.items():
            for part in names.elements(names.select(self.model.flat, name, "parameter")):
                if part not in targets:
                    raise Error(f"there is a guess for '{name}', which is not being varied")
                at = targets.index(part)
                if not self.low[at] <= value <= self.high[at]:
                    raise Error(f"the guess for '{name}' must lie within its bounds")
                start[at] = value
        return start

    def _job(self, x: Floats) -> Job:
        """Every trial meets the same draws, so that only its parameters tell it from another.

        A flat `x` is one trial, whose runs share the work that depends on it alone.
        """
        count = 1 if x.ndim == 1 else x.shape[1]
        rows = x if x.ndim == 1 else x.repeat(self.replicates, 1)
        given = [
            replace(s, values=np.tile(np.asarray(s.values), count)) if s.per_run else s
            for s in self._further
        ]
        given += factors.per_run(self.factors, rows)
        runs = np.tile(np.arange(self.replicates), count)
        return replace(self._call.settle(given, runs, dense=True, checked=False), stops=False)

    def _inputs_of(self, job: Job) -> list[Selection]:
        variables = job.flat.variables
        return [Selection(variables[v.name], at) for v, at in (f.target for f in self.factors)]

    def _shown(self, job: Job) -> Job:
        flat = job.flat
        outputs = tuple(
            Selection(flat.variables[name]) if name in flat.variables else names.select(flat, name)
            for name in self._outputs
        )
        return replace(job, outputs=outputs, grid=job.grid if self._reshapes else self._grid)

    def _layers(self, x: Floats) -> tuple[Floats, Mask]:
        """Values and then slopes, as (layers, times, outputs, runs), and which runs failed."""
        if self._slopes is None or self._reshapes:
            self._slopes = self._differentiated(x)
        values, slopes, outcome = self._slopes(x)
        shape = len(self._grid.saves), len(self._outputs), self.replicates
        layers = np.empty((1 + len(x), *shape))
        layers[0], layers[1:] = values, slopes.reshape(*shape, -1).transpose(3, 0, 1, 2)
        return layers, outcome.failed[:: len(outcome.failed) // self.replicates]

    def _differentiated(self, x: Floats) -> Jacobian | Gradient:
        job = self._shown(self._job(x))
        inputs, threads = self._inputs_of(job), self.workers.threads
        single = len(self._outputs) == len(self._grid.saves) == 1
        found = (
            Gradient(job, inputs, threads)
            if single and len(x) > FORWARD_INPUTS
            else Jacobian(job, inputs, threads, work=EXPECTED_SLOPES * (self._grid.last + 1))
        )
        self.jumping |= np.array([own in found.jumping for own in inputs]) & ~self.stepped
        self.switching = found.switching & ~self.stepped
        return found

    def _points(self, layers: Floats, failed: Mask) -> Floats:
        """From (layers, times, outputs, runs) to (layers, points, runs)."""
        rows = layers.reshape(len(layers), -1, len(failed))
        found = rows.take(self._before, axis=1)
        if self._weights is not None:
            with np.errstate(all="ignore"):
                found += self._weights * (rows.take(self._after, axis=1) - found)
        if failed.any() or not np.isfinite(found[0]).all():
            failed |= ~np.isfinite(found[0]).all(0)
            found[0][:, failed] = np.nan
            self.failures += int(failed.sum())
        self.evaluations += len(failed)
        self._tick()
        return found

    def _run(self, x: Floats) -> Outcome:
        if self._reshapes or self.workers.client is not None:
            return self.workers.run(self._shown(self._job(x)))
        count = x.shape[1]
        alone = count * self.replicates == 1  # most searches make few such runs
        if count not in self._runners:
            self._runners[count] = Runner(
                self._shown(self._base.part(np.tile(np.arange(self.replicates), count))),
                inputs=self._inputs,
                work=None if alone else EXPECTED_BATCHES * (self._grid.last + 1),
                threads=self.workers.threads,
            )
        runner = self._runners[count]
        runner.set_inputs(x if self.replicates == 1 else x.repeat(self.replicates, 1))
        return runner.again() if alone else runner.run()


def evolve(
    trials: Trials,
    cost: Callable[[Floats], Floats],
    iterations: int | None,
    tol: float,
    atol: float,
    scaled: bool = False,
) -> Any:
    """SciPy's differential evolution, with each generation as one ensemble.

    `atol` is a share of the spread of the costs in the first generation, unless they are
    `scaled` already.
    """
    from scipy.optimize import differential_evolution

    def costs(x: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.nan_to_num(cost(trials(x)), nan=np.inf, posinf=np.inf)

    population = trials.sample(max(32, 16 * len(trials.names)))
    first = costs(population)
    if np.isinf(first).all():
        raise trials.hopeless()
    spread = 1 if scaled else np.ptp(np.quantile(first[np.isfinite(first)], [0, 0.25]))
    return differential_evolution(
        costs,
        np.column_stack([trials.low, trials.high]),
        maxiter=iterations or 1000,
        tol=tol,
        atol=atol * spread,
        rng=trials.options.get("seed", 0),
        polish=False,
        init=population.T,
        updating="deferred",
        vectorized=True,
    )
