"""Vensim's rounding of the time, where a model and the format that it is saved in disagree."""

from dataclasses import replace

import numpy as np

from sdcore import ir
from sdcore.compiler.passes.rounding import Rounding, single
from sdcore.ir.build import op
from sdcore.ir.flat import Flat
from sdcore.running.job import Job
from sdcore.translators.writers.facts import control


def _clock(job: Job) -> tuple[float, float]:
    return control(job, job.flat.controls.start), control(job, job.flat.controls.dt)


def written_out(job: Job, flat: Flat) -> tuple[Flat, Rounding | None]:
    """The model with the rounded twins of its formulas of the time, if its run needs them."""
    if not job.rounded:
        return flat, None
    start, dt = map(ir.Const, _clock(job))
    time = op("+", single(start), op("*", ir.Step(), single(dt)))
    if job.method != "euler":
        now = op("+", start, op("*", ir.Step(), dt))
        time = op("+", time, op("-", ir.Ref(flat.clock.time), now))
    values = [equation for equation in flat.equations if equation.role == "value"]
    rounding = Rounding(values, flat, time)
    twins = [twin for equation in values for twin in rounding.twin(equation)]
    variables = {**flat.variables, **{twin.name: twin for twin in rounding.twins.values()}}
    return replace(flat, variables=variables, equations=(*flat.equations, *twins)), rounding


def gained(job: Job) -> list[str]:
    """A note, if Vensim will round the time where the model's own run does not."""
    flat = job.flat
    if job.rounded or flat.controls.dt in flat.changing:
        return []
    if all(float(np.float32(value)) == value for value in _clock(job)):
        return []
    rounding = Rounding([e for e in flat.equations if e.role == "value"], flat, ir.Step())
    stepped = (e for e in flat.equations if e.role != "init" and e.variable not in flat.checks)
    jumping = (e.variable for e in stepped if any(map(rounding.jumps, ir.walk(e.value))))
    if not (names := ", ".join(dict.fromkeys(repr((v.owner or v).name) for v in jumping))):
        return []
    return [
        f"Vensim rounds a decimal time, so the comparisons and remainders of it in {names} can "
        "turn a step earlier or later; end the time line with `rules vensim` to see that here"
    ]
