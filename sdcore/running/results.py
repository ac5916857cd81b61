"""A job's numbers as users get them: an xarray Dataset, or columns for a table."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from sdcore.errors import RunError
from sdcore.ir import Variable
from sdcore.ir.flat import Flat
from sdcore.ir.program import Column, Program
from sdcore.running import failure, gaps, steps
from sdcore.running.job import Job
from sdcore.running.runner import Outcome
from sdcore.running.values import names
from sdcore.running.values.names import Selection
from sdcore.running.values.settings import Rank, Setting
from sdcore.support import limits
from sdcore.support.arrays import Floats, Mask
from sdcore.support.deferred import pd

if TYPE_CHECKING:
    import xarray as xr


def raise_failure(outcome: Outcome) -> None:
    """Raise if a single run failed, and warn if its numbers have gaps."""
    if outcome.failed[0]:
        step, diagnostic = failure.explain(outcome.job)
        error = RunError(str(diagnostic))
        error.results = dataset(_until(outcome, step))
        raise error
    gaps.warn_of_spoiling(outcome)
    gaps.warn_of_arithmetic(outcome)


def concluded(outcome: Outcome) -> Outcome:
    """A single run as far as its model let it go. Raise if it failed."""
    raise_failure(outcome)
    if not outcome.stopped[0]:
        return outcome
    step, diagnostic = failure.explain(outcome.job, int(outcome.stops[0]))
    warnings.warn(diagnostic.message, stacklevel=3)
    return _until(outcome, step)


def _until(outcome: Outcome, step: int) -> Outcome:
    job = replace(outcome.job, grid=outcome.job.grid.until(step))
    return replace(outcome, job=job, series=outcome.series[: len(job.grid.saves)])


def first_failure(job: Job, failed: Mask) -> str:
    return failure.explain(job.part(np.flatnonzero(failed)[:1]))[1].message


def describe_failures(job: Job, failed: Mask) -> str:
    count = f"{failed.sum()} of {len(failed)} runs failed"
    return f"{count}. In run {failed.argmax()}, {first_failure(job, failed)}"


def warn_of_failures(outcome: Outcome) -> None:
    if outcome.failed.any():
        warnings.warn(describe_failures(outcome.job, outcome.failed), RuntimeWarning, stacklevel=3)
    gaps.warn_of_spoiling(outcome)


def attributes(variable: Variable) -> dict[str, str]:
    assert variable.declaration
    return {"units": variable.declaration.units, "doc": variable.declaration.doc}


def clock(flat: Flat, times: Floats) -> dict[str, Any]:
    """The coordinates along time."""
    coords: dict[str, Any] = {"time": ("time", times, {"units": flat.line.units})}
    if flat.calendar:
        coords["date"] = "time", flat.calendar.dates(times)
    return coords


def labelled(job: Job, target: Selection, coords: dict[str, Any]) -> tuple[list[str], list[int]]:
    """The dimensions and shape of a selection's values. Their labels are added to `coords`."""
    if target.elements is not None or not target.variable.dims:
        return [], []
    dims = names.dimension_names(job.flat, target.variable)
    for name, dimension in zip(dims, target.variable.dims, strict=True):
        coords.setdefault(name, list(dimension.elements))
    return dims, list(target.variable.shape)


def dataset(outcome: Outcome, *, ensemble: bool = False) -> xr.Dataset:
    """The arrays are views of the kernel's output. Values that are all alike are stored once."""
    job = outcome.job
    identity = (ensemble, job.runs.tobytes(), job.grid.times.tobytes())
    if (blank := _blanks.get(outcome.program)) is None or blank.identity != identity:
        blank = _blanks[outcome.program] = Blank(outcome, identity, ensemble=ensemble)
    cut_short = ensemble and bool(outcome.stopped.any())
    results = blank.filled(outcome, ensemble=ensemble, cut_short=cut_short)
    if not ensemble:
        return results
    coords: dict[str, Any] = {}
    coords |= swept(job, results.variables, coords) | {"failed": ("run", outcome.failed)}
    if job.endings:
        times = np.full(len(job.runs), np.nan)
        if cut_short:
            times[outcome.stopped] = steps.times(job)[outcome.stops[outcome.stopped].astype(int)]
        coords["stopped"] = "run", times
    added, indexes = _coordinates({n: c for n, c in coords.items() if n not in results.xindexes})
    variables, indexes = {**results.variables, **added}, {**results.xindexes, **indexes}
    return type(results)._construct_direct(
        variables, {*results.coords, *added}, None, None, indexes
    )


def _coordinates(entries: Mapping[str, Any]) -> tuple[dict[Any, xr.Variable], dict[Any, Any]]:
    """With their indexes, from a dimension's labels or from (dimensions, values, attributes)."""
    import xarray as xr
    from xarray.indexes import PandasIndex

    variables, indexes = {}, {}
    for name, entry in entries.items():
        dim, values, *rest = entry if isinstance(entry, tuple) else (name, entry)
        values = np.array(values)
        if dim == name:
            values.flags.writeable = False  # since results share an index's values
            indexes[name] = index = PandasIndex(pd.Index(values), dim, values.dtype)
            variables.update(index.create_variables())
            variables[name].attrs.update(*rest)
        else:
            variables[name] = xr.Variable(dim, values, dict(*rest), fastpath=True)
    return variables, indexes


class Place(NamedTuple):
    """Where a variable of the results comes from, and what it looks like."""

    output: int
    column: int | None  # of the series, if that is all there is to it
    full: tuple[int, int, int]  # runs, times and elements
    shape: list[int]
    dims: tuple[str, ...]
    attributes: dict[str, str]


class Blank:
    """A Dataset without values.

    Its parts are known to fit, so xarray's checks are passed over. They take ten times as long as
    the rest, and import Dask wherever it is installed.
    """

    @limits.compiling()
    def __init__(self, outcome: Outcome, identity: object, *, ensemble: bool) -> None:
        self.identity, self.places = identity, dict[str, Place]()
        job = outcome.job
        runs, times = len(job.runs), len(job.grid.times)
        coords: dict[str, Any] = {"run": job.runs} if ensemble else {}
        coords |= clock(job.flat, job.grid.times)
        reserved = _reserved(job) if ensemble else names.clock_names(job.flat)
        for number, target in enumerate(job.outputs):
            column = outcome.program.columns[number]
            start = (
                column.start if isinstance(column, Column) and column.store == "series" else None
            )
            timed = start is not None or target.variable.kind != "param"
            counted = ensemble and (timed or target.variable in outcome.program.varying)
            dims, shape = labelled(job, target, coords)
            start = None if dims or ensemble else start
            if timed:
                dims, shape = ["time", *dims], [times, *shape]
            if counted:
                dims, shape = ["run", *dims], [runs, *shape]
            name = f"{target.name}_" if target.name in reserved else target.name
            full = runs if counted else 1, times if timed else 1, target.size
            about = attributes(target.variable)
            self.places[name] = Place(number, start, full, shape, tuple(dims), about)
        self.coords, self.indexes = _coordinates(coords)
        self.sizes: dict[Any, int] | None = None

    def filled(self, outcome: Outcome, *, ensemble: bool, cut_short: bool) -> xr.Dataset:
        import xarray as xr

        variables, first = {}, outcome.series[:, :, 0].T
        for name, (output, column, full, shape, dims, about) in self.places.items():
            if column is not None:
                values = first[column]
            else:
                values = outcome.values(output).transpose(2, 0, 1)[: full[0]]
                if values.shape != full or not isinstance(outcome.program.columns[output], Column):
                    values = np.broadcast_to(values, full) if ensemble else np.full(full, values)
                if cut_short and "time" in dims:
                    late = outcome.job.grid.saves[:, None] > outcome.stops[:, None, None]
                    values = np.where(late, np.nan, values)
                values = values.reshape(shape)
            variables[name] = xr.Variable(dims, values, about, fastpath=True)
        variables |= {n: own.copy(deep=n not in self.indexes) for n, own in self.coords.items()}
        # Each result has its own indexes, since a DataFrame that is made from it may rename them.
        indexes: dict[Any, Any] = {
            name: type(own)(own.index.view(), name, own.coord_dtype, fastpath=True)
            for name, own in self.indexes.items()
        }
        sizes = self.sizes and dict(self.sizes)
        made = xr.Dataset._construct_direct(variables, {*self.coords}, sizes, None, indexes)
        self.sizes = self.sizes or dict(made.sizes)
        return made


_blanks: WeakKeyDictionary[Program, Blank] = WeakKeyDictionary()


def _reserved(job: Job) -> tuple[str, ...]:
    """An ensemble's own coordinates. A variable of such a name gets an underscore."""
    return (*names.clock_names(job.flat), "run", "failed", *(["stopped"] if job.endings else []))


def swept(job: Job, variables: Mapping[Any, xr.Variable], coords: dict[str, Any]) -> dict[str, Any]:
    """Each run's parameters. One ends in `_set` if the results have it as a series, or changed."""
    found, reserved = {}, _reserved(job)
    for setting, used in _used([s for s in job.settings if s.rank is Rank.GIVEN]):
        variable, elements = setting.target
        parts = (
            [setting.target] if elements is None else [Selection(variable, (e,)) for e in elements]
        )
        for part, values in zip(parts, np.split(used, len(parts)), strict=True):
            dims, shape = labelled(job, part, coords)
            shown = variables.get(name := f"{part.name}_" if part.name in reserved else part.name)
            taken = shown is not None and ("time" in shown.dims or variable.name in job.changed)
            entry = (["run", *dims], values.T.reshape(-1, *shape), attributes(variable))
            found[f"{part.name}_set" if taken else name] = entry
    return found


def _used(given: list[Setting]) -> list[tuple[Setting, Floats]]:
    """Each setting that has numbers for each run, with those of later ones where they win."""
    found = []
    counts = Counter(setting.target.variable for setting in given)
    winners: dict[tuple[Variable, int], Any] = {}
    for setting in reversed(given):
        variable, values = setting.target.variable, setting.values
        timed = isinstance(values, tuple) or setting.times is not None
        numbers = np.full(setting.target.size, np.nan) if timed else np.array(values)
        shown = setting.per_run and not timed
        for at, offset in enumerate(setting.target.offsets if counts[variable] > 1 else ()):
            winner = winners.setdefault((variable, offset), numbers[at])
            if shown:
                numbers[at] = winner
        if shown:
            found.append((setting, numbers))
    return found[::-1]


def columns(outcome: Outcome) -> Iterator[tuple[str, Floats]]:
    """A single run's elements, each as a series over the saved times."""
    for number, target in enumerate(outcome.job.outputs):
        values = np.broadcast_to(
            outcome.values(number)[..., 0], (len(outcome.job.grid.times), target.size)
        )
        yield from zip(target.labels, values.T, strict=True)
