"""Writing results to files."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import orjson

from sdcore.support import files
from sdcore.support.arrays import Floats
from sdcore.support.calendars import Dates
from sdcore.support.deferred import xr

Columns = Sequence[tuple[str, Floats | Dates]]
SEPARATORS = {".csv": ",", ".tab": "\t", ".tsv": "\t"}
CELLS_AT_ONCE, BAND_ROWS = 2**18, 128
SLASH = "\N{DIVISION SLASH}"


def as_text(cell: str) -> str:
    """Keep a spreadsheet from taking a name for a formula."""
    return "'" + cell if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def print_table(columns: Columns, stream: TextIO, separator: str = ",") -> None:
    """Numbers keep all their digits. NaN is an empty cell. Dates may be the second column."""
    header = [as_text(name) for name, _ in columns]
    csv.writer(stream, delimiter=separator, lineterminator="\n").writerow(header)
    dates = [_spelled(values) for _, values in columns if values.dtype.kind == "M"]
    columns = [(name, values) for name, values in columns if values.dtype.kind != "M"]
    for first, block in _blocks([values for _, values in columns]):
        # JSON has the same numbers, and its writer is ten times as fast as Python's.
        cells: Any = block
        if (infinite := np.isinf(block)).any():  # which JSON lacks
            cells = block.astype(object)
            cells[infinite] = block[infinite].astype(str).tolist()
            cells = cells.tolist()
        text = orjson.dumps(cells, option=orjson.OPT_SERIALIZE_NUMPY).replace(b"],[", b"\n")
        commas = bytes.maketrans(b",", separator.encode())
        text = text.replace(b"null", b"") if np.isnan(block).any() else text
        lines = text.translate(commas, b'[]"').decode()
        for own in dates:
            parts = (line.partition(separator) for line in lines.split("\n"))
            pairs = zip(parts, own[first : first + len(block)], strict=True)
            lines = "\n".join(f"{a}{separator}{date}{b}{c}" for (a, b, c), date in pairs)
        stream.write(lines + "\n")


def _blocks(columns: Sequence[Any]) -> Iterator[tuple[int, Floats]]:
    """A few rows at a time, with the number of the first. Each column is visited seldom."""
    rows = max(1, CELLS_AT_ONCE // len(columns))
    band = max(rows, BAND_ROWS)
    for top in range(0, len(columns[0]), band):
        cells = np.array([values[top : top + band] for values in columns]).T
        for first in range(0, len(cells), rows):
            yield top + first, np.ascontiguousarray(cells[first : first + rows])


def _spelled(dates: Any) -> list[str]:
    """As spreadsheets read them, and with times of day only if any has one."""
    days = dates.astype("datetime64[D]")
    texts = np.datetime_as_string(days if (days == dates).all() else dates).tolist()
    return [text.replace("NaT", "").replace("T", " ") for text in texts]


def write_table(columns: Columns, path: Path) -> None:
    with files.replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        print_table(columns, file, SEPARATORS[path.suffix.lower()])


def unslashed(dataset: xr.Dataset) -> xr.Dataset:
    """NetCDF names cannot hold a slash, so the division slash stands in for it."""
    return dataset.rename(
        {n: str(n).replace("/", SLASH) for n in dataset.variables if "/" in str(n)}
    )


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
    if isinstance(data, xr.Dataset) and hdf.is_plain(data := _listable(unslashed(data))):
        hdf.write(data, content)
    else:
        data.to_netcdf(content, engine="h5netcdf")
    return content.getbuffer()


def write_netcdf(data: xr.Dataset | xr.DataTree, path: Path) -> None:
    content = netcdf(data)
    with files.replacing(path) as scratch:
        scratch.write_bytes(content)
