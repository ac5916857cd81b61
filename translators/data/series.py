"""Series over time from any source, and a results file as a Dataset."""

from __future__ import annotations

import itertools
import os
import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sdcore.errors import Error
from sdcore.running.values import numbering
from sdcore.support import limits, traces
from sdcore.support.arrays import Floats
from sdcore.support.calendars import Calendar, Dates
from sdcore.support.files import PathLike, beginning, read_text
from sdcore.translators.data import frames
from sdcore.translators.data.columns import NO_MODEL, Terms
from sdcore.translators.data.dat import read_dat
from sdcore.translators.data.dated import Undated
from sdcore.translators.data.points import Axes, Series, identity
from sdcore.translators.data.sheets import WORKBOOKS
from sdcore.translators.data.tables import read_table

if TYPE_CHECKING:
    import xarray as xr

__all__ = ["Series", "identity", "read_results", "read_series"]

TEXT_TABLES = (".csv", ".tab", ".tsv", ".txt")
SMALLER = "save fewer variables or times in the file"


def read_series(
    source: Any, run: str | None = None, terms: Terms = NO_MODEL, sheet: str = ""
) -> dict[str, Series]:
    """A series for each element, from a file, a pandas object or an xarray object."""
    _check_run(source, run)
    if isinstance(source, str | os.PathLike):
        if sheet:
            return read_table(Path(source), terms, sheet)
        if Path(source).suffix.lower() != ".nc":
            return _read_file(Path(source), run, terms)[0]
        source = _read_netcdf(Path(source))
    pandas = hasattr(type(source), "to_xarray")  # an instance would search its columns too
    if not pandas and not hasattr(type(source), "to_netcdf"):
        raise Error(f"expected a file name, a DataFrame or a Dataset, not {type(source).__name__}")
    try:
        if terms.calendar:
            source = numbering.numbered(source, terms.calendar, terms.knows)
        return (frames.from_pandas if pandas else frames.from_xarray)(source, terms)
    except (TypeError, ValueError) as error:
        raise Error(f"cannot read series from this {type(source).__name__}: {error}") from error


def read_results(path: PathLike, run: str | None = None, order: str = "") -> xr.Dataset:
    """Gaps are NaN. Where a file does not name dimensions, each element is a variable."""
    import xarray as xr

    _check_run(path, run)
    if Path(path).suffix.lower() == ".nc":
        return _read_netcdf(Path(path))
    try:
        calendar, (series, arrays) = None, _read_file(Path(path), run)
    except Undated:
        calendar = Calendar(datetime(2000, 1, 1), "day", order)
        series, arrays = _read_file(Path(path), run, Terms("day", calendar=calendar))
    axes = {id(each.times): each.times for each in series.values()}
    times = np.unique(np.concatenate([np.empty(0), *axes.values()]))
    limits.check_memory(8 * len(times) * len(series), f"the series in {path}", SMALLER)
    reserved = {"time", *map(identity, arrays), *map(identity, series)}
    coords: dict[str, Any] = {"time": times}
    if calendar and len(times):
        coords["time"] = "time", times - times[0], {"units": "day"}
        coords["date"] = "time", calendar.dates(times)
    elif (saved := _saved_dates(Path(path), times)) is not None:
        coords["date"] = "time", saved
    # Vensim writes a constant once, at the first time. In a table of ours an empty cell is NaN.
    once = not (calendar or beginning(Path(path)).startswith((b"time,", b"time\t")))
    variables = {}
    for name, own in arrays.items():
        labels = itertools.product(*(elements for _, elements in own))
        members = [series.pop(f"{name}[{','.join(label)}]", None) for label in labels]
        dims: list[str] = []
        for dim, elements in own:
            while (identity(dim) in reserved and not dim.endswith("_")) or dim in dims:
                dim += "_"
            dims.append(dim)
            coords[dim] = list(elements)
        if any(members):
            shape = [len(coords[dim]) for dim in dims]
            variables[name] = _variable(members, times, dims, shape, once)
    variables |= {name: _variable([each], times, [], [], once) for name, each in series.items()}
    try:
        return xr.Dataset({f"{n}_" if n in coords else n: v for n, v in variables.items()}, coords)
    except ValueError as error:
        raise Error(f"{path} is damaged: its arrays do not fit their dimensions") from error


def _saved_dates(path: Path, times: Floats) -> Dates | None:
    """Those that `sdcore run` writes beside the times."""
    if not re.match(rb"time[,\t]date[,\t]", beginning(path)):
        return None
    with suppress(KeyError, ValueError):
        rows = re.findall(r"(?m)^([^,\t\n]+)[,\t](\d{4}-[^,\t\n]+)", read_text(path))
        known = {float(time): date for time, date in rows}
        return np.array([known[time] for time in times.tolist()], "datetime64[s]")
    return None


def _variable(
    members: list[Series | None], times: Any, dims: list[str], shape: list[int], once: bool
) -> Any:
    values, timed = np.full((len(times) or 1, len(members)), np.nan), False
    for column, each in zip(values.T, members, strict=True):
        first_only = (
            each and once and len(each.times) == 1 and each.times[0] == times[0] < times[-1]
        )
        if each and (each.constant or first_only):
            column[:] = each.values
        elif each:
            column[np.searchsorted(times, each.times)], timed = each.values, len(times) > 0
    return (
        (["time", *dims], values.reshape(-1, *shape)) if timed else (dims, values[0].reshape(shape))
    )


def _check_run(source: Any, run: str | None) -> None:
    if run is not None and not str(source).lower().endswith(".isdb"):
        raise Error("run= and --run choose among the runs in Stella's .isdb files only")


def _read_file(
    path: Path, run: str | None, terms: Terms = NO_MODEL
) -> tuple[dict[str, Series], dict[str, Axes]]:
    suffix = path.suffix.lower()
    if suffix in (".vdf", ".vdfx"):
        from sdcore.translators.vensim.binary.results import read_vdf

        return read_vdf(path)
    if suffix == ".isdb":
        from sdcore.translators.xmile.results import read_isdb

        return read_isdb(path, run), {}
    if suffix == ".dat":
        return read_dat(path), {}
    if suffix in TEXT_TABLES + WORKBOOKS:
        return read_table(path, terms), {}
    known = ", ".join((".vdf", ".vdfx", ".isdb", ".dat", ".nc", *TEXT_TABLES, *WORKBOOKS))
    raise Error(f"cannot tell what kind of data {path} holds; its name must end in one of {known}")


def _read_netcdf(path: Path) -> xr.Dataset:
    import xarray as xr

    engine = "scipy" if beginning(path).startswith(b"CDF") else "h5netcdf"
    try:
        with xr.open_dataset(
            path, engine=engine, decode_times=False, decode_timedelta=False
        ) as dataset:
            limits.check_memory(dataset.nbytes, "its values", SMALLER)
            dataset.load()
    except Exception as error:  # the libraries raise many kinds for a damaged file
        raise Error(f"cannot read {path} as NetCDF: {error}") from error
    traces.have_read(path)  # again, in case it changed while the library was reading it
    dataset = numbering.decoded(dataset)
    # The rest undoes what `export.netcdf` does to names that NetCDF cannot hold.
    marked = [n for n, own in dataset.variables.items() if "sdcore_coordinate" in own.attrs]
    for name in marked:
        del dataset.variables[name].attrs["sdcore_coordinate"]
    slash, dot = "\N{DIVISION SLASH}", "\N{ONE DOT LEADER}"
    names = {n: str(n).replace(slash, "/") for n in dataset.variables if slash in str(n)}
    names |= {dot: "."} if dot in dataset.variables else {}
    return dataset.set_coords(marked).rename(names)
