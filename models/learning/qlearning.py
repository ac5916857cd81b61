"""Q-learning on the allocation grid, with many independent runs at once."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sdcore.errors import Error, suggest
from sdcore.models.learning.grid import BLOCKED, EXPONENTS, Grid
from sdcore.running.job import whole_number
from sdcore.support import limits
from sdcore.support.arrays import Floats, Integers, Mask
from sdcore.support.deferred import xr

RESULT_BYTES_PER_PERIOD = 128  # of one run, with the temporaries of results()


class Tunable(NamedTuple):
    """`low`, `high` and `step` guide sliders. A `fixed` one cannot change once a run exists."""

    default: float
    low: float
    high: float
    step: float
    doc: str
    fixed: bool = False


PARAMETERS = {
    "grid_size": Tunable(12, 3, 30, 1, "Units of resource to divide (N)", fixed=True),
    "delay": Tunable(0, 0, 3, 1, "Periods before activity 1 pays off", fixed=True),
    "learning_rate": Tunable(0.9, 0, 1, 0.01, "Weight of the newest experience"),
    "discount": Tunable(0.5, 0, 1, 0.01, "Weight of what the next state is worth"),
    "exploration": Tunable(0.3, 0, 1, 0.01, "Weight of each move that has earned nothing yet"),
    "greed": Tunable(4, 0, 10, 0.1, "How strongly the best valued action is preferred"),
    "exponent_1": Tunable(EXPONENTS[0], 0, 1, 0.01, "The payoff's exponent for activity 1"),
    "exponent_2": Tunable(EXPONENTS[1], 0, 1, 0.01, "That for activity 2. Activity 3 has the rest"),
}


class QLearning:
    """Runs that start at random locations with every Q at 0, and advance on request."""

    def __init__(
        self, params: Mapping[str, float] | None = None, *, runs: int = 1, seed: int = 0
    ) -> None:
        defaults = {name: parameter.default for name, parameter in PARAMETERS.items()}
        self._params = defaults | _checked(params or {})
        self.grid = Grid.of(int(self._params["grid_size"]), int(self._params["delay"]))
        self.set({})
        runs = whole_number("runs", runs, 1)
        _check_memory(8 * runs * self.grid.successors.size, "runs, a smaller grid or less delay")
        self.q = np.zeros((runs, *self.grid.successors.shape))  # (run, state, action)
        self._random = np.random.default_rng(whole_number("seed", seed))
        self._states = [self._random.choice(self.grid.starts, runs)]
        self._rewards = [self._payoffs[self._states[0]]]

    @property
    def time(self) -> int:
        return len(self._states) - 1

    @property
    def params(self) -> dict[str, float]:
        return dict(self._params)

    def set(self, params: Mapping[str, float]) -> None:
        """Change parameters from the next period on. What has been learned stays."""
        changed = self._params | _checked(params)
        for name, parameter in PARAMETERS.items():
            if parameter.fixed and changed[name] != self._params[name]:
                raise Error(f"'{name}' cannot change during a run; start a new one")
        first, second = changed["exponent_1"], changed["exponent_2"]
        if first + second > 1 + 1e-6:
            raise Error(
                f"the payoff's exponents must sum to 1, but exponent_1 = {first:g} and "
                f"exponent_2 = {second:g} already make {first + second:g}"
            )
        self._payoffs = self.grid.payoffs((first, second, max(0, 1 - first - second)))
        self._params = changed

    def advance(self, until: int) -> None:
        """Run on to the end of period `until`."""
        until = whole_number("until", until, self.time)
        _check_memory(RESULT_BYTES_PER_PERIOD * until * (len(self.q) + 2), "runs or periods")
        while self.time < until:
            self._step()

    def fork(self) -> QLearning:
        """An independent copy, which meets the same random draws."""
        return copy.deepcopy(self)

    def results(self) -> xr.Dataset:
        """The payoff, the distance travelled and the shares of each run so far."""
        share = self.grid.shares()[np.transpose(self._states)]
        strides = np.linalg.norm(np.diff(share, axis=1, prepend=share[:, :1]), axis=2)
        return xr.Dataset(
            {
                "payoff_percent": (("run", "time"), 100 * np.transpose(self._rewards)),
                "distance": (("run", "time"), strides.cumsum(axis=1)),
                "share": (("run", "time", "Activity"), share),
            },
            {
                "run": np.arange(len(self.q)),
                "time": ("time", np.arange(self.time + 1), {"units": "period"}),
                "Activity": ["1", "2", "3"],
            },
        )

    def _step(self) -> None:
        run, state = np.arange(len(self.q)), self._states[-1]
        action = self._choose(self.q[run, state], self.grid.successors[state] != BLOCKED)
        reached = self.grid.successors[state, action]
        reward = self._payoffs[reached]
        # No Q is negative and blocked actions stay at 0, so they cannot raise the maximum.
        worth = reward + self._params["discount"] * self.q[run, reached].max(axis=1)
        rate = self._params["learning_rate"]
        self.q[run, state, action] = (1 - rate) * self.q[run, state, action] + rate * worth
        self._states.append(reached)
        self._rewards.append(reward)

    def _choose(self, q: Floats, feasible: Mask) -> Integers:
        chances = probabilities(q, feasible, self._params["exploration"], self._params["greed"])
        edges = chances.cumsum(axis=1)
        return (edges > self._random.random((len(q), 1)) * edges[:, -1:]).argmax(axis=1)


def probabilities(q: Floats, feasible: Mask, exploration: float, greed: float) -> Floats:
    """The chance of each action, along the last axis.

    Each feasible action valued at 0 has the weight `exploration`. The others share the weight
    `1 - exploration`, in proportion to Q to the power `greed`.
    """
    exploration = min(max(exploration, 1e-12), 1 - 1e-12)  # either kind may be all there is
    valued = q > 0
    with np.errstate(invalid="ignore"):
        appeal = np.where(valued, (q / q.max(axis=-1, keepdims=True)) ** greed, 0)
        exploiting = (1 - exploration) * appeal / appeal.sum(axis=-1, keepdims=True)
    weights = np.where(valued, exploiting, exploration * feasible)
    return weights / weights.sum(axis=-1, keepdims=True)


def _checked(params: Mapping[str, float]) -> dict[str, float]:
    for name, value in params.items():
        if name not in PARAMETERS:
            remedy = suggest(str(name), PARAMETERS, f"Choose from: {', '.join(PARAMETERS)}.")
            raise Error(f"unknown parameter '{name}'. {remedy}")
        fraction = PARAMETERS[name].high == 1
        number = isinstance(value, int | float | np.integer | np.floating)
        if not (number and 0 <= value < math.inf) or (fraction and value > 1):
            allowed = "from 0 to 1" if fraction else "that is finite and not negative"
            raise Error(f"'{name}' must be a number {allowed}, not {value!r}")
        if PARAMETERS[name].fixed and value % 1:
            raise Error(f"'{name}' must be a whole number, not {value!r}")
    return dict(params)


def _check_memory(size: int, remedy: str) -> None:
    if size > limits.BUFFER_BYTES:
        limit = limits.BUFFER_BYTES >> 30
        raise Error(f"Q-learning needs more than the limit of {limit} GiB; use fewer {remedy}")
