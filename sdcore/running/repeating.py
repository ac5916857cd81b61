"""Single runs. Most of a brief one is spent in getting ready, so one like the last skips that."""

from __future__ import annotations

import threading

import numpy as np

from sdcore.running import enforcing
from sdcore.running.job import Job, Names, Options, Params, prepare, whole_number
from sdcore.running.opening import run_once
from sdcore.running.plans import Structure
from sdcore.running.runner import Outcome, Runner
from sdcore.running.slices import SLICE_COST, importing_meanwhile
from sdcore.running.values import names

BRIEF_BYTES = 2**20  # of results. Each call copies them, and the model holds on to one set.
NUMBERS = {int, float, np.float64}
SIMPLE = {*NUMBERS, str, type(None)}


class Repeater(threading.local):
    """Runs a model, and remembers each thread's last call."""

    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        self.form: object = None
        self.repeat: Repeat | None = None

    def run(self, params: Params, outputs: Names, run: int, options: Options) -> Outcome:
        form = _form(params, outputs, run, options)
        again = form is not None and form == self.form
        if again and self.repeat and (outcome := self.repeat.run(params)):
            return outcome
        runs = np.array([whole_number("run", run)])
        job = prepare(self.structure, params, outputs, options, runs)
        with importing_meanwhile("xarray"):
            outcome = run_once(job)
        self.form, self.repeat = form, Repeat.of(outcome, params) if again else None
        return outcome


def _form(params: Params, outputs: Names, run: int, options: Options) -> object:
    """All of a call but its parameters' values, if those are finite numbers and it is simple."""
    if params is None:
        params = {}
    if type(params) is not dict or not NUMBERS.issuperset(map(type, params.values())):
        return None
    listed = outputs if isinstance(outputs, list | tuple) else [outputs]
    rest = [run, *listed, *options.values()]
    kinds = [type(outputs), *map(type, rest)]
    finite = all(abs(value) < 1e300 for value in params.values())
    return ([*params], [*options], kinds, rest) if finite and {*kinds[1:]} <= SIMPLE else None


class Repeat:
    """A job that is ready for other numbers."""

    def __init__(self, job: Job, targets: list[names.Selection]) -> None:
        self.sizes = [target.size for target in targets]
        self.runner = Runner(job, inputs=targets, work=0)

    @staticmethod
    def of(outcome: Outcome, params: Params) -> Repeat | None:
        """If a brief run went well by its own plan, and its numbers changed nothing but inputs."""
        job = outcome.job
        cost = outcome.program.step_cost * job.grid.last
        if not outcome.uneventful or outcome.series.nbytes > BRIEF_BYTES or cost > SLICE_COST:
            return None
        shared = job.structure.demand(job.request).waste < 1
        if shared or job.scenario or (params and job.flat.calendar):
            return None
        targets = [names.parameter(job.flat, name) for name in params or ()]
        plain = {setting.target for setting in job.settings if setting.is_plain}
        if plain.issuperset(targets) and not job.shaped_by(t.variable for t in targets):
            return Repeat(job, targets)
        return None

    def run(self, params: Params) -> Outcome | None:
        """None if there is something to report."""
        if params:
            self.runner.set_inputs(np.array([*params.values()], float).repeat(self.sizes))
        if not (own := self.runner.again()).uneventful:
            return None
        enforcing.supplied(own.job)
        return Outcome(own.job, own.program, own.series.copy(), own.constants.copy())
