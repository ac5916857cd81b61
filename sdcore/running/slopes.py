"""Exact slopes of a job's outputs, for values that are set again and again."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sdcore import ir
from sdcore.errors import Error
from sdcore.ir.program import Derived
from sdcore.running.grid import Grid
from sdcore.running.job import Job
from sdcore.running.runner import Outcome, Runner
from sdcore.running.values import settings
from sdcore.running.values.names import Selection
from sdcore.support import limits
from sdcore.support.arrays import Floats, Mask

WIDEST = 8  # times a plain step's work, which taping an ordinary model stays below


class Jacobian:
    """The slopes of all outputs at all saved times, by forward mode, with a lane for each input.

    The job's settings have numbers for the `inputs`, alike in all its runs. If it has several
    runs, which then differ in noise or in other settings, each gets its own slopes.
    """

    def __init__(
        self, job: Job, inputs: Sequence[Selection], threads: int | None = 1, work: float = math.inf
    ) -> None:
        self.count, runs = sum(target.size for target in inputs), np.arange(len(job.runs))
        job = _derived(job.part(runs.repeat(self.count)), inputs, "forward")
        job = replace(job, directions=np.tile(np.eye(self.count), len(runs)))
        self.runner = Runner(job, inputs=inputs, work=work, threads=threads)
        self.jumping = jumping(self.runner.job, inputs)
        self.switching = _switching(self.runner.job, inputs)

    def __call__(self, x: Floats) -> tuple[Floats, Floats, Outcome]:
        """Values as (times, outputs, runs), and slopes as (times, outputs, runs, inputs)."""
        self.runner.set_inputs(x)
        outcome = self.runner.run()
        times, width, _ = outcome.series.shape
        values, slopes = np.split(outcome.series.reshape(times, width, -1, self.count), 2, axis=1)
        return values[..., 0], np.where(np.isnan(values), np.nan, slopes), outcome

    def of_state(self, x: Floats, variables: Sequence[ir.Variable]) -> list[Floats]:
        """The slopes of stocks, registers and rings at the last step, as (elements, inputs)."""
        runner = self.runner
        runner.set_inputs(x)
        runner.state = None
        runner.advance(runner.job.grid.last)
        assert runner.state and runner.program.slopes
        twins, held = runner.program.slopes.twins, runner.state.values
        return [held[twins[v].name] if v in twins else np.zeros((v.size, 1)) for v in variables]


class Gradient:
    """The slopes of a job's one output at its last saved time, for the cost of a few runs.

    It goes by reverse mode. Where the length of a step's work is not known, as with an adaptive
    method, or the tape would be too long or too wide, it goes by forward mode.
    """

    def __init__(self, job: Job, inputs: Sequence[Selection], threads: int | None = 1) -> None:
        job = replace(job, grid=Grid(job.grid.saves[-1:], job.grid.times[-1:]))
        self.count = sum(target.size for target in inputs)
        self.forward = None if _is_reversible(job, inputs) else Jacobian(job, inputs, threads)
        self.runner = (
            self.forward.runner
            if self.forward
            else Runner(_derived(job, inputs, "reverse"), inputs=inputs, work=math.inf)
        )
        self.jumping = jumping(self.runner.job, inputs)
        self.switching = _switching(self.runner.job, inputs)

    def __call__(self, x: Floats) -> tuple[Floats, Floats, Outcome]:
        """Values as (runs,), and slopes as (runs, inputs)."""
        if self.forward:
            values, slopes, outcome = self.forward(x)
            return values[0, 0], slopes[0, 0], outcome
        self.runner.set_inputs(x)
        outcome = self.runner.run()
        values, slopes = outcome.series[0, 0], outcome.constants[-self.count :].T
        return values, np.where(np.isnan(values)[:, None], np.nan, slopes), outcome

    def bare(self, x: Floats) -> tuple[Any, list[Floats]]:
        """For a job of one run: its machine, and views of its inputs, value, slopes and verdict."""
        outcome, (machine, inputs) = self(x)[2], self.runner.bare()
        slopes = outcome.series[0, 1] if self.forward else outcome.constants[-self.count :, 0]
        return machine, [inputs, outcome.series[0, 0, :1], slopes, outcome.constants[0, :1]]


def _derived(job: Job, inputs: Sequence[Selection], mode: str) -> Job:
    if timing := [target.name for target in inputs if target.variable in job.flat.controls]:
        raise Error(f"'{timing[0]}' is a time setting, and results have no slope along it")
    beneath = [settings.beneath(job.flat, target) for target in inputs]
    along = tuple((target.variable.name, target.elements) for target in beneath)
    return replace(job, dense=True, derived=Derived(mode, along))  # type: ignore[arg-type]


def _is_reversible(job: Job, inputs: Sequence[Selection]) -> bool:
    plain = job.plan().program
    if any(isinstance(statement, ir.Repeat) for statement in plain.advance):
        return False
    taped = _derived(job, inputs, "reverse").plan().program
    # The tape has every slot of a delay or a belt in every step, where a run visits only a few.
    if taped.step_cost > plain.step_cost * max(WIDEST, sum(target.size for target in inputs)):
        return False
    slots = 2 * (job.grid.last + 2) * min(len(job.runs), 16)
    return 8 * slots * sum(ring.size for ring in taped.rings) <= limits.BUFFER_BYTES


def jumping(job: Job, inputs: Sequence[Selection]) -> list[Selection]:
    """The inputs that move the outputs only in jumps, or by moving the time grid."""
    job = job if job.derived else _derived(job, inputs, "forward")
    flat, slopes = job.flat, job.plan().program.slopes
    assert slopes
    return [t for at, t in enumerate(inputs) if at in slopes.jumping or t.variable in flat.timing]


def _switching(job: Job, inputs: Sequence[Selection]) -> Mask:
    """Which elements of the other inputs may move the outputs in jumps, beside their slopes."""
    slopes, only = job.plan().program.slopes, jumping(job, inputs)
    assert slopes
    found = [at in slopes.switching and target not in only for at, target in enumerate(inputs)]
    return np.repeat(found, [target.size for target in inputs])
