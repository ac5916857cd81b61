"""Writing results to files."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import orjson

from sdcore.errors import Error
from sdcore.ir.program import Column
from sdcore.running.runner import Outcome
from sdcore.support import files
from sdcore.support.arrays import Floats
from sdcore.support.deferred import xr

SEPARATORS = {".csv": ",", ".tab": "\t", ".tsv": "\t"}
CELLS_AT_ONCE = 2**15  # whose text stays in the processor's cache
WIDE = 32  # cells, from which a call for each row is quicker than finding the rows in the text
SLASH, DOT = "\N{DIVISION SLASH}", "\N{ONE DOT LEADER}"


def as_text(cell: str) -> str:
    """Keep a spreadsheet from taking a name for a formula."""
    return "'" + cell if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def print_table(outcome: Outcome, stream: TextIO, separator: str = ",") -> None:
    """A single run. Numbers keep all their digits, and NaN is an empty cell."""
    job, calendar = outcome.job, outcome.job.flat.calendar
    names = [as_text(label) for target in job.outputs for label in target.labels]
    if calendar:
        names = ["date", *(f"{name}_" if name == "date" else name for name in names)]
    csv.writer(stream, delimiter=separator, lineterminator="\n").writerow(["time", *names])
    dates = iter(_spelled(calendar.dates(job.grid.times)) if calendar else ())
    for block in _blocks(outcome):
        text = _lines(block).replace(",", separator)
        if calendar:
            parts = (line.partition(separator) for line in text.split("\n"))
            text = "\n".join(f"{a}{separator}{next(dates)}{b}{c}" for a, b, c in parts)
        stream.writelines([text, "\n"])


def _blocks(outcome: Outcome) -> Iterator[Floats]:
    """A few rows at a time, each with its time first."""
    times, series = outcome.job.grid.times, outcome.series[..., 0]
    # Each row is picked from a source that has its time, its series and then all constants.
    places, constants, end = [0], [], 1 + series.shape[1]
    for number, column in enumerate(outcome.program.columns):
        if isinstance(column, Column) and column.store == "series":
            places += range(1 + column.start, 1 + column.start + column.size)
        else:
            constants.append(own := outcome.values(number)[0, :, 0])
            places += range(end, end + len(own))
            end += len(own)
    rows, order = max(1, CELLS_AT_ONCE // len(places)), np.array(places)
    source = np.tile(np.concatenate([np.zeros(1 + series.shape[1]), *constants]), (rows, 1))
    for top in range(0, len(times), rows):
        part = source[: len(times) - top]
        part[:, 0] = times[top : top + rows]
        part[:, 1 : 1 + series.shape[1]] = series[top : top + rows]
        yield part.take(order, axis=1)


def _lines(block: Floats) -> str:
    """JSON has the same numbers, and its writer is ten times as fast as Python's."""
    dumps, finite = partial(orjson.dumps, option=orjson.OPT_SERIALIZE_NUMPY), np.isfinite(block)
    if not finite.all() and (infinite := np.isinf(block)).any():  # which JSON lacks
        cells = block.astype(object)
        cells[infinite] = block[infinite].astype(str).tolist()
        text = dumps(cells.tolist())[2:-2].replace(b"],[", b"\n").replace(b'"', b"")
    elif block.shape[1] < WIDE:
        text = dumps(block)[2:-2].replace(b"],[", b"\n")
    else:
        text = b"\n".join([memoryview(dumps(row))[1:-1] for row in block])
    return (text if finite.all() else text.replace(b"null", b"")).decode()


def _spelled(dates: Any) -> list[str]:
    """As spreadsheets read them, and with times of day only if any has one."""
    days = dates.astype("datetime64[D]")
    texts = np.datetime_as_string(days if (days == dates).all() else dates).tolist()
    return [text.replace("NaT", "").replace("T", " ") for text in texts]


def write_table(outcome: Outcome, path: Path) -> None:
    with files.replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        print_table(outcome, file, SEPARATORS[path.suffix.lower()])


def storable(dataset: xr.Dataset) -> xr.Dataset:
    """A NetCDF name cannot hold a slash or be a dot, so signs that look alike stand in."""
    names = {name: str(name) for name in dataset.variables}
    labels = (own.values.flat for own in dataset.coords.values() if own.dtype.kind in "UO")
    if ended := next((t for t in map(str, chain(names, *labels)) if "\0" in t), None):
        raise Error(f"NetCDF cannot hold the name {ended!r}; take the null character out of it")
    stored = {name: DOT if own == "." else own.replace("/", SLASH) for name, own in names.items()}
    return dataset.rename({name: own for name, own in stored.items() if own != names[name]})


def _listable(dataset: xr.Dataset) -> xr.Dataset:
    """NetCDF lists coordinates as words, so one with a space is saved as a marked variable."""
    spaced = [n for n in dataset.coords if n not in dataset.dims and str(n).split() != [n]]
    marked = {name: dataset.variables[name].copy() for name in spaced}
    for variable in marked.values():
        variable.attrs["sdcore_coordinate"] = "true"
    return dataset.assign_coords(marked).reset_coords(spaced) if spaced else dataset


def netcdf(data: xr.Dataset | xr.DataTree) -> memoryview:
    """HDF5 crashes the process if a write fails, so it writes only to memory."""
    from sdcore.io import hdf

    content = io.BytesIO()
    if isinstance(data, xr.Dataset) and hdf.is_plain(data := _listable(storable(data))):
        hdf.write(data, content)
    else:
        data.to_netcdf(content, engine="h5netcdf")
    return content.getbuffer()


def write_netcdf(data: xr.Dataset | xr.DataTree, path: Path) -> None:
    content = netcdf(data)
    with files.replacing(path) as scratch:
        scratch.write_bytes(content)
