"""Single runs that set now these parameters and now those, without a compile for each."""

from contextlib import suppress
from dataclasses import replace

from sdcore.errors import Error
from sdcore.running.job import Job
from sdcore.running.runner import Outcome, execute

COMPILING_PAYS = 100_000  # evaluations of each node, which take as long as compiling it
FEWEST_EVALUATIONS = 2_000  # that a call counts for, since it has other costs


def execute_open(job: Job) -> Outcome:
    """An open plan runs the sectors that a switch would have pruned, whose faults do not count."""
    closed = replace(job, opened=())
    with suppress(Error):
        outcome = execute(job)
        if not (outcome.failed.any() or outcome.spoilt):
            return replace(outcome, job=closed)
    return execute(closed)


def run_once(job: Job) -> Outcome:
    """The first set of names gets code of its own, and another does once it has been much used."""
    demand = job.structure.demand(job.request)
    if demand.waste >= 1:
        return execute(job)
    wide = job.left_open()
    shared = job.structure.demand(wide.request)
    if len(wide.overriding) < len(job.overriding) and _steady(job):
        if shared.pioneer:
            evaluations = max(FEWEST_EVALUATIONS, shared.pioneer.breadth * job.grid.last)
            demand.waste += evaluations / COMPILING_PAYS
            return execute_open(wide) if demand.waste < 1 else execute(job)
        shared.pioneer = job.plan()
    demand.waste = 1
    return execute(job)


def _steady(job: Job) -> bool:
    """Whether no parameter changes. If one may, what is set decides which results have a time."""
    given = all(s.is_plain or s.target.variable.kind in ("table", "data") for s in job.settings)
    return given and not any(variable.kind == "param" for variable in job.flat.changing)
