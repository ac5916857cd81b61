"""NetCDF for results with many variables, each of which would take xarray milliseconds.

The coordinates and attributes come first. The variables are then added in NetCDF-4's own way:
as HDF5 datasets that are linked both ways with their dimensions' scales.
"""

from collections import defaultdict
from io import BytesIO
from typing import Any

import h5netcdf
import h5py
import numpy as np
import xarray as xr
from h5py import h5a, h5d, h5p, h5s, h5t

TEXT, SCALES = h5py.string_dtype(), h5py.vlen_dtype(h5py.ref_dtype)
USERS = np.dtype([("dataset", h5py.ref_dtype), ("dimension", "u4")], align=True)
ORDERED = h5p.CRT_ORDER_TRACKED | h5p.CRT_ORDER_INDEXED


def is_plain(data: xr.Dataset) -> bool:
    """Whether all its variables are numbers along labelled dimensions, with only text beside."""
    variables = [data.variables[name] for name in data.data_vars]
    notes = (note for variable in variables for note in variable.attrs.values())
    return (
        data.sizes.keys() <= data.coords.keys()
        and all(variable.dtype == float and variable.size for variable in variables)
        and all(isinstance(note, str) and "\0" not in note for note in notes)
    )


def write(data: xr.Dataset, stream: BytesIO) -> None:
    _write_frame(data.drop_vars(list(data.data_vars)), stream)
    further = {str(n): set(c.dims) for n, c in data.coords.items() if n not in data.dims}
    with h5py.File(stream, "r+") as file:
        writer = Writer(file, [str(dim) for dim in data.dims])
        for name in data.data_vars:
            variable = data.variables[name]
            beside = " ".join(sorted(n for n, dims in further.items() if dims <= {*variable.dims}))
            writer.add(str(name), variable, {"coordinates": beside} if beside else {})
        writer.finish()


def _write_frame(frame: xr.Dataset, stream: BytesIO) -> None:
    """Only what needs encoding is left to xarray, whose writer first imports Dask if it can."""
    axes = frame.variables
    notes = [
        *frame.attrs.values(),
        *(note for axis in axes.values() for note in axis.attrs.values()),
    ]
    simple = all(axis.dims == (name,) and axis.dtype.kind in "fiU" for name, axis in axes.items())
    if not (simple and {*map(type, notes)} <= {str, int}):
        frame.to_netcdf(stream, engine="h5netcdf")
        return
    with h5netcdf.File(stream, "w") as file:
        file.dimensions = frame.sizes
        file.attrs.update(frame.attrs)
        for name, axis in axes.items():
            values = axis.values.astype(TEXT) if axis.dtype.kind == "U" else axis.values
            blank = np.nan if axis.dtype.kind == "f" else None
            made = file.create_variable(name, axis.dims, values.dtype, values, blank)
            made.attrs.update(axis.attrs)


class Writer:
    def __init__(self, file: Any, dims: list[str]) -> None:
        self.file, self.scales = file, {dim: file[dim] for dim in dims}
        self.numbers = {dim: scale.attrs["_Netcdf4Dimid"] for dim, scale in self.scales.items()}
        self.users: dict[str, list[tuple[Any, int]]] = defaultdict(list)
        self.types: dict[int, tuple[Any, Any]] = {}
        self.layout, self.link = h5p.create(h5p.DATASET_CREATE), h5p.create(h5p.LINK_CREATE)
        self.layout.set_fill_value(np.array(np.nan))
        self.layout.set_attr_creation_order(ORDERED)
        self.layout.set_obj_track_times(False)
        self.link.set_char_encoding(h5t.CSET_UTF8)

    def add(self, name: str, variable: xr.Variable, notes: dict[str, str]) -> None:
        dims, space = [str(dim) for dim in variable.dims], h5s.create_simple(variable.shape)
        made = h5d.create(
            self.file.id, name.encode(), h5t.IEEE_F64LE, space, self.layout, self.link
        )
        made.write(h5s.ALL, h5s.ALL, np.require(variable.values, requirements="C"))
        if dims:
            scales, reference = np.empty(len(dims), SCALES), h5py.h5r.create(made, b".", 0)
            for at, dim in enumerate(dims):
                scales[at] = np.array([self.scales[dim].ref], h5py.ref_dtype)
                self.users[dim].append((reference, at))
            self._note(made, "DIMENSION_LIST", scales, SCALES)
            self._note(made, "_Netcdf4Coordinates", [self.numbers[dim] for dim in dims], "i4")
        self._note(made, "_FillValue", [np.nan], "f8")
        for word, text in {**variable.attrs, **notes}.items():
            self._note(made, word, text, TEXT)

    def _note(self, dataset: Any, name: str, value: Any, kind: Any) -> None:
        array = np.asarray(value, kind)
        if id(kind) not in self.types:
            self.types[id(kind)] = h5t.py_create(kind, logical=True), h5t.py_create(kind)
        stored, held = self.types[id(kind)]
        space = h5s.create_simple(array.shape)
        h5a.create(dataset, name.encode(), stored, space).write(array, held)

    def finish(self) -> None:
        for dim, users in self.users.items():
            notes = self.scales[dim].attrs
            earlier = [tuple(user) for user in notes.get("REFERENCE_LIST", ())]
            notes["REFERENCE_LIST"] = np.array([*earlier, *users], USERS)
