"""The values that a caller gives in `params`, in the forms that programs take."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from numbers import Real
from typing import Any, Self
from zlib import crc32

import numpy as np

from sdcore import ir
from sdcore.errors import Error
from sdcore.ir import runtime
from sdcore.ir.flat import Flat
from sdcore.ir.program import Override
from sdcore.ir.tables import Curve, curve, segments
from sdcore.running.values import dates, labelled, labels, names
from sdcore.running.values.names import Selection
from sdcore.support.arrays import Floats, Integers
from sdcore.syntax.tree import key


class Rank(IntEnum):
    """How a setting stands to a scenario. Those of a higher rank win."""

    GIVEN = auto()  # by the call, and then changed by the scenario
    SCENARIO = auto()
    FINAL = auto()


@dataclass(frozen=True)
class Setting:
    """`values` is (elements,), or (elements, runs), or a curve for each element.

    A series that differs between runs has `times`, and then (times * elements, runs).
    """

    target: Selection
    values: Floats | tuple[Curve, ...]
    times: Floats | None = None
    rank: Rank = Rank.GIVEN

    @property
    def per_run(self) -> bool:
        return isinstance(self.values, np.ndarray) and self.values.ndim == 2

    @property
    def is_plain(self) -> bool:
        """Whether it is a number for each element, alike in all runs."""
        return isinstance(self.values, np.ndarray) and self.values.ndim == 1

    @property
    def override(self) -> Override:
        name, elements = self.target.variable.name, self.target.elements
        if isinstance(self.values, tuple):
            return Override(name, elements, "series")
        points = 0 if self.times is None else len(self.times)
        return Override(name, elements, "per run" if self.per_run else "fixed", points)

    def only(self, places: Integers) -> Self:
        """For some of its elements."""
        target = self.target._replace(elements=tuple(np.take(self.target.offsets, places).tolist()))
        if isinstance(self.values, tuple):
            return replace(self, target=target, values=tuple(self.values[at] for at in places))
        return replace(self, target=target, values=self.values[places])


@dataclass(frozen=True)
class Alike:
    """A value for all runs. A sequence in it is neither a range nor one value for each run."""

    value: Any


def read(
    flat: Flat, params: Mapping[str, Any] | None, ensemble: bool = False, unit: str = ""
) -> list[Setting]:
    """Settings of whole variables come first, so that those of single elements win.

    `unit` is that of the model's time.
    """
    if not hasattr(params := {} if params is None else params, "items"):
        raise Error("params takes a dictionary from names to values")
    if ensemble:
        labels.check_same_runs(params.items())
    settings: dict[Selection, Setting] = {}
    for name, value in params.items():
        target, alike = names.parameter(flat, name), isinstance(value, Alike)
        try:
            value = undated(flat, target, _stacked(value.value if alike else value))
            if not target.variable.declaration:  # the stages of a delay, perhaps of another order
                value = np.resize(value, target.size)
            elif unit and not isinstance(value, int | float):
                labelled.check_unit(target, value, unit)
            own = _settings(flat, target, value, ensemble and not alike)
            found = [_effective(flat, setting) for setting in own]
        except (TypeError, ValueError, OverflowError) as error:
            raise _unusable(target, error) from error
        for setting in found:
            if settings.setdefault(setting.target, setting) is not setting:
                raise Error(f"'{setting.target.name}' is set twice")
    # A variable's elements stay together, which makes one input of them.
    order = {v: at for at, v in enumerate(dict.fromkeys(v for v, _ in settings))}
    return sorted(settings.values(), key=lambda s: (-s.target.size, order[s.target.variable]))


def _stacked(value: Any) -> Any:
    """A list of pandas series over time has one for each run. As an array, it would lose them."""

    def is_timed(item: Any) -> bool:
        if not hasattr(type(item), "to_xarray") or item.ndim > 1:
            return False
        return labels.is_time(str(item.index.name)) or dates.are_dates(item.index)

    if not (isinstance(value, list) and value and all(map(is_timed, value))):
        return value
    import pandas as pd

    return pd.concat(value, axis=1, keys=range(len(value)), names=["run"], sort=True)


def undated(flat: Flat, target: Selection, value: Any) -> Any:
    """A value for a variable, with times in place of its dates."""
    if not flat.calendar:
        return value
    from sdcore.running.values.numbering import numbered

    variable = target.variable
    if key(variable.name) in flat.instants and isinstance(value, Real | list | tuple | np.ndarray):
        cells = value if np.iterable(value) else [value]
        flat.calendar.check_counts([cell for cell in cells if isinstance(cell, Real)])
    words = {key(variable.name), *(key(d.name) for d in variable.dims)}

    def is_known(word: str) -> bool:
        return key(word) in words or any(key(word) in d.positions for d in variable.dims)

    return numbered(value, flat.calendar, is_known, timed=variable.kind != "table")


def adopted(flat: Flat, setting: Setting) -> Setting:
    """A setting that was not read from `params`, and may be for other sizes of the dimensions."""
    variable, values = flat.variables[setting.target.variable.name], setting.values
    target = Selection(variable, setting.target.elements)
    if (
        not variable.declaration and len(values) != target.size and setting.times is None
    ):  # its dimension has changed size
        values = np.resize(np.asarray(values), target.size)
    try:
        return _effective(flat, replace(setting, target=target, values=values))
    except ValueError as error:
        raise _unusable(target, error) from error


def check_fit(flat: Flat, setting: Setting) -> None:
    """Values for other sizes of the dimensions would land on other elements, or other variables."""
    old, chosen = setting.target
    new = flat.variables[old.name]
    if old.shape != new.shape and any(
        chosen is None or at >= new.size or old.label(at) != new.label(at)
        for at in setting.target.offsets
    ):
        raise Error(
            f"'{setting.target.name}' is given for the shape {old.shape}, which this call changes "
            f"to {new.shape}; fix the sizes in the model with edit(), or give it in params"
        )


def moved(flat: Flat, setting: Setting) -> Setting:
    """For the same variable in the model under a scenario."""
    target = setting.target._replace(variable=flat.variables[setting.target.variable.name])
    return replace(setting, target=target)


def beneath(flat: Flat, target: Selection) -> Selection:
    """What a call's value replaces: a variable's own equations, before a scenario changes it."""
    heirs = flat.heirs.get(target.variable)
    return target._replace(variable=heirs[0]) if heirs else target


def is_single(name: Any, value: Any) -> bool:
    """Whether an entry of `params` fits whatever sizes the dimensions have."""
    return isinstance(value, Real) and "[" not in str(name)


def _unusable(target: Selection, error: Exception) -> Error:
    return Error(f"cannot use this value for '{target.name}': {error}")


def sampled(flat: Flat, params: Mapping[str, Any], seed: int, runs: Integers) -> list[Setting]:
    """Draws from SciPy distributions, which depend on seed, run, name and element alone."""
    drawn, keys = [], runtime.run_keys(seed, runs)
    for name, value in params.items():
        target, quantile = names.select(flat, name, "parameter"), getattr(value, "ppf", None)
        stream = crc32(key(target.variable.name).encode())
        with np.errstate(over="ignore"):
            shares = runtime.draw(keys, stream, list(target.offsets), 0)
        try:  # a distribution's own arrays run along the elements
            values = np.asarray((quantile or value.icdf)(shares.T), float).T
        except (TypeError, ValueError) as error:
            raise Error(f"cannot sample the distribution for '{name}': {error}") from error
        if np.isnan(values).any():
            raise Error(f"the distribution for '{name}' gives NaN; check its arguments")
        drawn.append(Setting(target, values))
    return drawn


def _effective(flat: Flat, setting: Setting) -> Setting:
    """Refuse what would not take effect wherever the variable is read."""
    target, values = setting.target, setting.values
    variable = target.variable
    series = isinstance(values, tuple) or setting.times is not None
    if variable in flat.shapes:
        raise ValueError("its points are worked out, so set what they are worked out from")
    if variable.kind == "table":
        if not series:
            raise ValueError("a table takes points, such as [(0, 0), (1, 1)]")
        return setting
    if series or target.elements is not None:
        roles: tuple[ir.Role, ...] = ("value",) if series else ("value", "init")
        if not flat.written(variable, roles).take(target.offsets).any():
            raise ValueError("it takes a number, not a series" if series else "it has no equation")
    if variable in flat.looked_up and not isinstance(values, tuple):
        if setting.per_run:
            raise ValueError("the model reads it at other times, so it cannot differ between runs")
        return replace(_curves(flat, target, [0], np.reshape(values, (-1, 1))), rank=setting.rank)
    return setting


def _settings(flat: Flat, target: Selection, value: Any, ensemble: bool) -> list[Setting]:
    if isinstance(value, int | float):
        return _numbers(flat, target, np.full(target.size, value, float))
    if hasattr(type(value), "data_vars") or callable(value) or hasattr(type(value), "rvs"):
        raise ValueError("give numbers or a series; distributions are for ensemble()")
    if dates.is_date(value):
        raise ValueError(f"it is a date, but {dates.UNDATED}")
    if value is None or isinstance(value, str | bytes):
        raise ValueError(f"{value!r} is not a number")
    if isinstance(value, Mapping):
        if parts := labelled.by_element(flat, target, value):
            return [s for part, v in parts.items() for s in _settings(flat, part, v, ensemble)]
        xs, ys = labelled.numbers(list(value.items())).reshape(-1, 2).T
        return [_curves(flat, target, xs, ys)]
    if hasattr(type(value), "to_xarray"):
        value = labelled.from_pandas(flat, target, value, ensemble)
    elif hasattr(value, "dims"):
        value = labelled.from_xarray(value)
    if not isinstance(value, labelled.Block):
        return _plain(flat, target, value, ensemble)
    target, rows, times = labelled.aligned(flat, target, value)
    if times is None:
        return _numbers(flat, target, rows)
    return [(_curves if rows.ndim == 2 else _per_run)(flat, target, times, rows)]


def _plain(flat: Flat, target: Selection, value: Any, ensemble: bool) -> list[Setting]:
    """Numbers without labels: their shape says what they mean."""
    variable, array = target.variable, labelled.numbers(value)
    pairs = array.ndim == 2 and array.shape[1] == 2
    pairs &= array.shape != variable.shape or target.size == 1 or variable.kind == "table"
    inline = inline_tables(flat, variable) if pairs else []
    # For an array, other rows of two may be meant as runs or as elements.
    spelt = pairs and all(isinstance(row, tuple) for row in value)
    spelt &= not (ensemble and target.size == 2)
    if spelt or (pairs and (target.size == 1 or variable.kind in ("table", "data") or inline)):
        if len(array) == 2 and _are_columns(value):
            raise ValueError(
                "it could be two points, or the xs and then the ys; write [(x1, y1), (x2, y2)]"
            )
        if len(inline) == 1:
            if target.elements is not None:
                raise ValueError("its elements share one table, so name the whole variable")
            target = Selection(inline[0])
        return [_curves(flat, target, array[:, 0], array[:, 1])]
    if array.ndim == 0:
        return _numbers(flat, target, np.full(target.size, array))
    if ensemble:
        if target.size > 1 or array.ndim > 1:
            raise ValueError(
                "a plain sequence means one value per run, which is ambiguous for an array. "
                "Name one element, or pass an xarray.DataArray with named dimensions"
            )
        return _numbers(flat, target, array[None, :])
    shape = variable.shape if target.elements is None else (target.size,)
    if array.shape not in (shape, (target.size,)):
        raise ValueError(
            f"it has the shape {array.shape}, not {shape}. A series over time is a list of "
            "(time, value) pairs, and values for several runs are for ensemble()"
        )
    return _numbers(flat, target, array.ravel())


def inline_tables(flat: Flat, variable: ir.Variable) -> list[ir.Variable]:
    """Those within a variable's equations."""
    return [table for table in flat.tables if table.owner is variable and not table.declaration]


def _are_columns(value: Any) -> bool:
    """Whether two sequences are put together as `(xs, ys)` would be."""
    arrays = isinstance(value, list) and hasattr(value[0], "dtype")
    return arrays or (isinstance(value, tuple) and not isinstance(value[0], tuple))


def _numbers(flat: Flat, target: Selection, values: Floats) -> list[Setting]:
    """NaN is no value, and would pass every comparison unseen."""
    if (gaps := np.isnan(values)).any():
        # Results show an element that has no equation as NaN.
        defined = [e.elements().ravel() for e in flat.definitions[target.variable]]
        gaps[~np.isin(target.offsets, np.concatenate([np.empty(0), *defined]))] = False
        if gaps.any() or target.size == 1:
            element, *run = map(int, np.unravel_index(gaps.argmax(), gaps.shape))
            label = target.variable.label(target.offsets[element])
            where = f" for '{label}'" if target.size > 1 else ""
            where += f" in run {run[0]}" if run else ""
            raise ValueError(f"it is NaN or missing{where}; give a number, or leave it out")
    return [Setting(target, values)]


def _curves(flat: Flat, target: Selection, xs: Any, ys: Any) -> Setting:
    """`ys` has a row per element, or one for all. NaN leaves a gap."""
    xs, ys = np.asarray(xs, float), np.broadcast_to(ys, (target.size, len(xs)))
    if target.variable in flat.controls:
        raise ValueError("it takes a number, not a series over time")
    curves = tuple(curve(xs[~np.isnan(row)], row[~np.isnan(row)]) for row in ys)
    if not all(len(points.xs) and np.isfinite(points).all() for points in curves):
        raise ValueError("a series needs at least one point, and all must be finite")
    return Setting(target, curves)


def _per_run(flat: Flat, target: Selection, xs: Any, ys: Floats) -> Setting:
    """`ys` is (elements, times, runs). A gap gets the value that its run's series has there."""
    mode = flat.modes.get(target.variable, "interpolate")
    if mode == "raw" or target.variable.kind == "table" or target.variable in flat.controls:
        raise ValueError("its points must be the same in all runs; use scenarios")
    order = np.argsort(xs, kind="stable")
    xs, ys = np.asarray(xs, float)[order], ys.transpose(1, 0, 2)[order]
    for element, run in np.argwhere(~np.isfinite(ys).all(axis=0)):
        own = ys[:, element, run]
        (points,) = _curves(flat, Selection(target.variable, (0,)), xs, own).values
        rows = segments(points, mode)
        _, _, x, y, slope = rows[rows[:, 0].searchsorted(xs, "right") - 1].T
        np.copyto(own, y + slope * (xs - x), where=np.isnan(own))
    if not np.isfinite(xs).all():
        raise ValueError("its times must be finite")
    return Setting(target, ys.reshape(-1, ys.shape[-1]), xs)


def tables_under(flat: Flat, given: Iterable[Setting]) -> dict[ir.Variable, Mapping[int, Curve]]:
    """The points of every table and data series, with those that are given in their place."""
    changed = {table: {**flat.tables.get(table, {}), **own} for table, own in curves(given).items()}
    return {**flat.tables, **changed}


def curves(settings: Iterable[Setting]) -> dict[ir.Variable, dict[int, Curve]]:
    found: dict[ir.Variable, dict[int, Curve]] = {}
    for setting in settings:
        own = setting.values
        if (times := setting.times) is not None:  # the table says which of them has come
            own = (Curve(times, np.arange(len(times), dtype=float)),) * setting.target.size
        if isinstance(own, tuple):
            points = zip(setting.target.offsets, own, strict=True)
            found.setdefault(setting.target.variable, {}).update(points)
    return found
