"""Saying why the results of a run that did not fail have NaN in them."""

import math
import warnings
from dataclasses import replace
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from sdcore.ir import Variable
from sdcore.ir.flat import Flat
from sdcore.ir.program import Column, Program
from sdcore.running import failure
from sdcore.running.job import Job
from sdcore.running.runner import Outcome, execute
from sdcore.support.arrays import Integers, Mask

NAMED = 3  # variables in a message


class Suspects(NamedTuple):
    """The outputs of a program that have no reason to be NaN or infinite."""

    fixed: list[Variable]  # that are so in every run
    owners: list[Variable]  # of each row
    rows: Integers  # among the series, followed by the constants


_suspects: WeakKeyDictionary[Program, Suspects] = WeakKeyDictionary()


def warn_of_spoiling(outcome: Outcome) -> None:
    if stocks := outcome.spoilt:
        sources = " or ".join(map(repr, outcome.job.flat.exposure.sources(stocks)[:NAMED]))
        reached = list(dict.fromkeys(repr((stock.owner or stock).name) for stock in stocks))
        others = f" and {len(reached) - NAMED} more" if len(reached) > NAMED else ""
        warnings.warn(
            f"`na` from {sources} reached {', '.join(reached[:NAMED])}{others}. "
            "What it spoils is NaN in the results, and the rest is good",
            RuntimeWarning,
            stacklevel=5,
        )


def warn_of_arithmetic(outcome: Outcome) -> None:
    """A vendor's model runs on past faulty arithmetic in a variable that nobody asked for."""
    if not (found := undefined(outcome)):
        return
    runs = np.logical_or.reduce(list(found.values()))
    first = replace(outcome.job.part(np.flatnonzero(runs)[:1]), watched=True)
    if execute(first).failed[0]:
        message = failure.explain(first)[1].message
        if len(runs) > 1:
            count = f"{runs.sum()} of {len(runs)} runs have results that are NaN or infinite"
            message = f"{count}. In run {runs.argmax()}, {message}"
        warnings.warn(message, RuntimeWarning, stacklevel=5)


def undefined(outcome: Outcome) -> dict[Variable, Mask]:
    """The outputs, and their runs, that are not finite where nothing that is watched says why."""
    job, program = outcome.job, outcome.program
    if job.watched or not job.flat.line.rules:
        return {}
    if program.tally is None and program.is_finite and math.isfinite(_total(outcome)):
        return {}
    if program not in _suspects:
        _suspects[program] = _find_suspects(job, program)
    fixed, owners, rows = _suspects[program]
    sound = ~(outcome.failed | outcome.stopped)
    clean = program.tally is not None and np.isfinite(outcome.constants[program.tally, sound]).all()
    with np.errstate(all="ignore"):
        totals = np.concatenate([outcome.series[: 0 if clean else None].sum(0), outcome.constants])
    bad, found = ~np.isfinite(totals[rows]) & sound, dict.fromkeys(fixed, sound)
    for place in np.flatnonzero(bad.any(axis=1)):
        found[owners[place]] = found.get(owners[place], False) | bad[place]
    return found if sound.any() else {}


@np.errstate(all="ignore")
def _total(outcome: Outcome) -> float:
    return outcome.series.sum() + outcome.constants.sum()


def _find_suspects(job: Job, program: Program) -> Suspects:
    make = partial(_unexcused, job.flat, job.endless)
    unexcused, _ = job.structure.shelf.fetch(("unexcused", job.endless), make)
    fixed, owners, rows = [], [], []
    for (variable, _), column in zip(job.outputs, program.columns, strict=True):
        if (elements := unexcused.get(variable)) is None:
            continue
        if isinstance(column, Column):
            first = column.start + (0 if column.store == "series" else program.row.size)
            owners += [variable] * len(elements)
            rows += (first + elements).tolist()
        elif not np.isfinite(column[elements]).all():
            fixed.append(variable)
    return Suspects(fixed, owners, np.array(rows, np.int64))


def _unexcused(flat: Flat, endless: tuple[str, ...]) -> dict[Variable, Integers]:
    """The elements that have no reason to be NaN or infinite."""
    exposure = flat.exposure
    excused = exposure.reached(exposure.of_data | exposure.written) | flat.open_ended(endless)
    others = (v for v in flat.public.values() if v.kind not in ("data", "table"))
    return flat.watched((v.name, None) for v in others if v not in excused)
