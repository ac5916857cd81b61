"""Bounded, weighted least squares."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from sdcore.experiments.fitting import jumps, uncertainty
from sdcore.experiments.fitting.observations import Observations
from sdcore.experiments.fitting.result import Fit
from sdcore.experiments.fitting.trials import SEARCHES, Trials, evolve
from sdcore.experiments.fitting.walking import walk
from sdcore.support.arrays import Floats, Mask

FURTHER_STARTS = 3
SAMPLE_PER_PARAMETER = 32
REWEIGHTINGS = 8
FULL_STEPS = 20
TOLERANCE = 1e-10
EXACT = 1e-7  # of a series' scale: residuals this small are rounding
SAME_VALLEY = 1e-3  # of each parameter's size


class Rejoined(Exception):
    """A descent has come to where an earlier one ended."""


class Descent(NamedTuple):
    """Where a local search ended, with the weighted residuals there and their Jacobian."""

    x: Floats
    fun: Floats
    jac: Floats
    converged: bool

    @property
    def cost(self) -> float:
        return float(self.fun @ self.fun)

    def times(self, factors: Floats) -> "Descent":
        return self._replace(fun=self.fun * factors, jac=self.jac * factors[:, None])


def _cost(data: Observations, errors: Floats, values: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return (((values - data.values[:, None]) / errors[:, None]) ** 2).mean(0)


def fit(trials: Trials, data: Observations, search: str, limit: int | None) -> Fit:
    trials.watch(list(zip(data.names, data.times, strict=True)))
    with trials.showing("Fitting", SEARCHES[search]):
        best, explored = _search(trials, data, search, limit)
        best, errors = _reweighted(trials, data, best, limit)
        each = data.each(errors)
        jumps.mark(trials, best.x, each, np.linalg.norm(best.jac / each[:, None], axis=0))
    simulated, converged = data.values + best.fun, explored and best.converged
    doubt = uncertainty.assess(trials, best.x, data, errors, simulated, best.jac * ~trials.jumping)
    return Fit(trials.model, trials, best.x, converged, data, simulated, errors, doubt)


def _search(
    trials: Trials, data: Observations, search: str, limit: int | None
) -> tuple[Descent, bool]:
    """The best of the local searches, and whether a global one before them had converged."""
    scales, explored = data.each(data.scales), True
    cost = partial(_cost, data, scales)

    def improved(best: Descent | None, start: Floats) -> Descent | None:
        if trials.stepped.any():  # slopes across the steps lead a long way in few runs
            rough = _descend(trials, data, scales, start, limit, np.ones_like(trials.stepped))
            best = better(best, rough.x) if rough else best
        return better(best, start)

    def better(best: Descent | None, start: Floats) -> Descent | None:
        try:
            start = trials.snapped(start)
            other = _descend(trials, data, scales, start, limit, ~trials.stepped, best)
        except Rejoined:
            return best
        return other if not best or (other and other.cost < best.cost * (1 - 1e-6)) else best

    best = None if search == "global" else improved(None, trials.start)
    exact = best and np.sqrt(np.mean(best.fun**2)) < EXACT
    if search == "multistart" and trials.bounded and not exact:
        points = trials.sample(SAMPLE_PER_PARAMETER * len(trials.names))[:, 1:]
        for point in points.T[cost(trials(points)).argsort()[:FURTHER_STARTS]]:
            best = improved(best, point)
        # Slopes cannot lead a parameter that acts in jumps, such as a pipeline's delay.
        if best and not best.jac.any(0).all():
            search = "global"
    if search == "global":
        evolved = evolve(trials, cost, limit, tol=0.01, atol=1e-4)
        best, explored = improved(best, evolved.x), bool(evolved.success)
    if not best:
        raise trials.hopeless()
    return _walked(trials, data, scales, best, limit, np.full(len(best.x), not exact)), explored


def _walked(
    trials: Trials,
    data: Observations,
    errors: Floats,
    best: Descent,
    limit: int | None,
    which: Mask,
) -> Descent:
    """Go on from where slopes have led, which may be level ground or the edge of a jump."""

    def descended(x: Floats) -> Descent:
        return _descend(trials, data, errors, x, limit, ~trials.stepped) or best

    cost = partial(_cost, data, errors)
    x, ended = walk(trials, cost, lambda x: descended(x).x, best.x, which, limit)
    best = best if x is best.x else descended(x)
    return best._replace(converged=best.converged and ended)


def _descend(
    trials: Trials,
    data: Observations,
    errors: Floats,
    start: Floats,
    limit: int | None,
    free: Mask,
    rival: Descent | None = None,
) -> Descent | None:
    """Never worse than the start, or None if that fails. Each value's Jacobian is run with it."""
    latest: dict[bytes, Descent] = {}

    def evaluate(x: Floats) -> Descent:
        if (key := x.tobytes()) not in latest:
            values, slopes = trials.slopes_across_steps(x)
            here = Descent(x, (values - data.values) / errors, slopes / errors[:, None], True)
            near = rival and (abs(x - rival.x) < SAME_VALLEY * trials.size(x)).all()
            if rival and near and rival.converged and here.cost >= rival.cost:
                raise Rejoined
            latest[key] = here
            if len(latest) > 2:  # a descent may end on the step before its last try
                del latest[next(iter(latest))]
        return latest[key]

    # SciPy moves a start off the bounds; moving it further here makes sure that one is tried.
    margin = 1e-6 * trials.size(start) * free
    with np.errstate(all="ignore"):
        first = evaluate(start)
        best = evaluate(np.clip(start, trials.low + margin, trials.high - margin))
        if not np.isfinite(best.cost):
            return None
        # With a parameter that has no slope, SciPy's steps would never shorten to fit the valley.
        moving = np.zeros_like(free)
        while (roused := free & ~moving & best.jac.any(0)).any():
            moving |= roused
            best = _least(trials, evaluate, best, moving, limit or 200 * len(start))
        best = first._replace(converged=best.converged) if first.cost <= best.cost else best
    # SciPy only comes near a bound. On it the model may jump, and the others fit differently.
    bound = np.where(best.x - trials.low < trials.high - best.x, trials.low, trials.high)
    if (held := abs(best.x - bound) < margin).any():
        edge = _descend(trials, data, errors, np.where(held, bound, best.x), limit, free & ~held)
        if edge and edge.cost < best.cost * (1 - TOLERANCE):
            return edge
    return best


def _least(
    trials: Trials, evaluate: Callable[[Floats], Descent], start: Descent, moving: Mask, limit: int
) -> Descent:
    def at(part: Floats) -> Descent:
        x = start.x.copy()
        x[moving] = part
        return evaluate(x)

    bounds = np.array([trials.low, trials.high])[:, moving]
    best = _full_steps(at, start, moving, bounds, min(limit, FULL_STEPS))
    if best.converged:
        return best
    # SciPy stops once a step is small beside the largest parameter. Powers of two scale exactly.
    units = 2.0 ** np.frexp(trials.size(best.x)[moving])[1]
    found = least_squares(
        lambda part: at(part * units).fun,
        best.x[moving] / units,
        lambda part: at(part * units).jac[:, moving] * units,
        bounds / units,
        x_scale="jac",
        ftol=TOLERANCE,
        xtol=TOLERANCE,
        gtol=TOLERANCE**1.5,
        max_nfev=limit,
    )
    return at(found.x * units)._replace(converged=found.status > 0)


def _full_steps(
    at: Callable[[Floats], Descent], here: Descent, moving: Mask, bounds: Floats, steps: int
) -> Descent:
    """Gauss-Newton, for as long as it gains what it promises.

    Near a fit, that takes fewer runs than a trust region, and far less work between them.
    """
    for _ in range(steps):
        x, slopes, cost = here.x[moving], here.jac[:, moving], here.cost
        lengths = np.linalg.norm(slopes, axis=0)
        if not (lengths.all() and np.isfinite(lengths).all()):
            break
        step = np.linalg.lstsq(slopes / lengths, -here.fun, uncertainty.SINGULAR)[0] / lengths
        promised = np.square(slopes @ step).sum()
        if promised <= TOLERANCE * cost / 100 or (abs(step) <= TOLERANCE * abs(x)).all():
            return here._replace(converged=True)
        inside = ((bounds[0] < x + step) & (x + step < bounds[1])).all()
        if not (inside and (there := at(x + step)).cost < cost - promised / 2):
            break
        here = there
    return here._replace(converged=False)


def _reweighted(
    trials: Trials, data: Observations, best: Descent, limit: int | None
) -> tuple[Descent, Floats]:
    """Weigh each series by the scatter of its own residuals, which gives the most likely fit.

    A short series could be matched exactly and so take all the weight. It is given the relative
    scatter of all series together instead. The descent comes back without weights.
    """
    errors, unknowns = data.scales, len(best.x)
    weights = data.each(errors)
    long = data.counts > 2 * unknowns + 2
    for _ in range(REWEIGHTINGS):
        relative = best.fun * data.each(errors / data.scales)
        # A series that fixes a parameter by itself loses a degree of freedom to it.
        leverage = np.square(uncertainty.basis(best.jac)).sum(1)
        freedom = np.maximum(data.counts - data.totals(leverage), 1e-9)
        squares = data.totals(relative**2)
        scatter = np.sqrt(np.where(long, squares / freedom, squares.sum() / freedom.sum()))
        estimate = np.where(data.known, data.scales, data.scales * np.maximum(scatter, EXACT))
        change, errors = estimate / errors, estimate
        if data.weighted or change.max() < 1.01 * change.min():
            break
        best, weights = best.times(weights / data.each(errors)), data.each(errors)
        best = _descend(trials, data, weights, best.x, limit, ~trials.stepped) or best
        best = _walked(trials, data, weights, best, limit, trials.stepped | ~best.jac.any(0))
    return best.times(weights), errors
