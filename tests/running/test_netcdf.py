"""Saved results are the NetCDF that xarray itself would write."""

import h5py
import pytest
import xarray as xr

import sdcore
from sdcore.io import export, hdf

TEXT = """
time: day = 2020-01-01 to 2020-01-04
dim Town = north, süd
param share[Town] = [1, 2]
param gap = na
param pace = 2  "How fast, in °/day."
aux `größe/kopf`[Town] = share * pace * time
dim Other = Town
aux pairs[Town, Other] = 1
"""


@pytest.mark.parametrize("kind", ["dated", "swept", "plain"])
def test_results_read_back_as_from_xarray(kind, tmp_path):
    model = sdcore.parse(TEXT.replace("2020-01-0", "") if kind == "plain" else TEXT)
    results = model.ensemble({"pace": [1, 2, 3]}) if kind == "swept" else model.run()
    results.attrs.update(model="größe.sd", seed=2**62, params="")
    assert hdf.is_plain(results)
    export.write_netcdf(results, ours := tmp_path / "ours.nc")
    export.storable(results).to_netcdf(theirs := tmp_path / "theirs.nc", engine="h5netcdf")
    found, expected = (xr.load_dataset(path, engine="h5netcdf") for path in (ours, theirs))
    xr.testing.assert_identical(found, expected)
    assert list(found) == list(expected)
    with h5py.File(ours) as file, h5py.File(theirs) as other:
        assert dict(other.attrs).items() <= dict(file.attrs).items()
        for name in found.dims:
            assert set(file[name].attrs) == set(other[name].attrs)
            assert file[name].dtype == other[name].dtype
        for name in found:
            assert set(file[name].attrs) == set(other[name].attrs)
            for at, dim in enumerate(found[name].dims):
                assert h5py.h5ds.is_attached(file[name].id, file[dim].id, at)


@pytest.mark.filterwarnings("error::xarray.SerializationWarning")
def test_a_swept_name_may_have_spaces(tmp_path):
    model = sdcore.parse("time = 0 to 1\nparam `birth rate/head` = 1\naux x = `birth rate/head`")
    results = model.ensemble({"birth rate/head": [1, 2]})
    export.write_netcdf(results, path := tmp_path / "sweep.nc")
    xr.testing.assert_identical(sdcore.read_results(path), results)


@pytest.mark.parametrize("text", ["aux `.` = time", "dim `.` = a, b\naux x[`.`] = time"])
def test_a_name_may_be_a_dot(tmp_path, text):
    results = sdcore.parse(f"time = 0 to 1\n{text}").run()
    export.write_netcdf(results, path := tmp_path / "dot.nc")
    xr.testing.assert_identical(sdcore.read_results(path), results)


@pytest.mark.parametrize("text", ["aux `a\0b` = time", "dim D = `a\0b`, c\naux x[D] = time"])
def test_a_name_is_not_cut_short_at_a_null(tmp_path, text):
    with pytest.raises(sdcore.Error, match="null character"):
        export.write_netcdf(sdcore.parse(f"time = 0 to 1\n{text}").run(), tmp_path / "null.nc")


def test_a_dimension_may_serve_thousands_of_variables(tmp_path):
    results = xr.Dataset({f"x{at}": ("time", [at, 0.5]) for at in range(4200)}, {"time": [0, 1]})
    export.write_netcdf(results, path := tmp_path / "many.nc")
    with h5py.File(path) as file:
        assert h5py.h5ds.is_attached(file["x4199"].id, file["time"].id, 0)
        assert file["x4199"][0] == 4199
