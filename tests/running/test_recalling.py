"""A model that comes from the cache is the one that its files would give now."""

import os
import pickle
import re
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
import xarray as xr

import sdcore
from sdcore.io import loading, recalling
from sdcore.running import plans
from sdcore.support import cache, files, limits, records, shelves

ROOT = Path(sdcore.__file__).parents[1]
SKETCHLESS = "INITIAL TIME = 0 ~~|\nFINAL TIME = 2 ~~|\nTIME STEP = 1 ~~|\nSAVEPER = 1 ~~|\n"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("SDCORE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(recalling, "WORTH_KEEPING", 0)
    monkeypatch.chdir(tmp_path)


def write(name, text):
    """A file that is there already keeps its time of writing."""
    path = Path(name)
    old = path.stat() if path.exists() else None
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, "utf-8")
    if old:
        os.utime(path, ns=(old.st_atime_ns, old.st_mtime_ns))


def warm(path, **arguments):
    """The model, which must come from the cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loading, "_read", lambda *_: pytest.fail("the model was read again"))
        return sdcore.load(path, **arguments)


def last(path, **arguments):
    """The last value of x, which is the same cold and warm."""
    cold = sdcore.load(path, **arguments).run()
    xr.testing.assert_identical(warm(path, **arguments).run(), cold)
    return float(cold["x"].values.ravel()[-1])


@pytest.mark.parametrize("name", ["sir", "learning"])
def test_nothing_is_compiled_twice(name, monkeypatch):
    path = loading.example_path(name)
    cold = sdcore.load(path)
    results = cold.run()
    for target in "flatten.flatten", "passes.specialise":
        monkeypatch.setattr(f"sdcore.compiler.{target}", None)
    monkeypatch.setattr("sdcore.engines.native.assemble.assemble", None)
    model = warm(path)
    assert model.module == cold.module
    xr.testing.assert_identical(model.run(), results)


def test_a_resized_model_is_kept(monkeypatch):
    write("m.sd", "time = 0 to 1\nparam n = 2\ndim D = 1..n\nparam p[D] = D\naux x = sum(p)")
    assert sdcore.load("m.sd").run({"n": 4})["x"][0] == 10
    monkeypatch.setattr(plans, "_flattened", None)
    assert warm("m.sd").run({"n": 4})["x"][0] == 10
    assert warm("m.sd").run({"n": 2})["x"][0] == 3


@pytest.mark.parametrize(
    ("model", "other", "text", "arguments"),
    [
        ("", "m.sd", "aux x = {}", {}),
        ('import "a.sd"', "a.sd", "aux x = {}", {}),
        ('data x from "d.csv"', "d.csv", "time,x\n0,{0}\n100,{0}\n", {}),
        ("data x", "d.csv", "time,x\n0,{0}\n100,{0}\n", {"data": "d.csv"}),
        ('param x from "p.csv"', "p.csv", "name,value\nx,{}\n", {}),
    ],
)
def test_any_file_may_change_and_keep_its_size_and_time(model, other, text, arguments):
    write("m.sd", model)
    for value in 1, 2, 1:
        write(other, text.format(value))
        assert last("m.sd", **arguments) == value


def test_a_changes_file_may_change():
    write("m.mdl", "x = 7 ~~|\n" + SKETCHLESS)
    assert last("m.mdl") == 7
    for value in 1, 2:
        write("c.cin", f"x = {value}\n")
        assert last("m.mdl", data=["c.cin"]) == value


def test_a_workbook_or_netcdf_file_may_change():
    write("m.sd", "time = 0 to 1\ndata x")
    for value in 1.0, 2.0:
        data = xr.Dataset({"x": ("time", [value] * 2)}, {"time": [0.0, 1.0]})
        data.to_netcdf("d.nc", engine="h5netcdf")
        data.to_dataframe().to_excel("d.xlsx")
        assert last("m.sd", data="d.nc") == last("m.sd", data=Path("d.xlsx")) == value
        assert sdcore.load("m.sd", data=data).run()["x"][0] == value


def test_a_file_that_fits_better_may_appear():
    write("m.mdl", "x = GET DIRECT CONSTANTS('C:\\old\\in\\c.csv', ',', 'A1') ~~|\n" + SKETCHLESS)
    for value, name in enumerate(["c.csv", "IN/c.csv"]):
        write(name, f"{value}\n")
        assert last("m.mdl") == value
    shutil.rmtree("IN")
    os.unlink("c.csv")
    with pytest.raises(sdcore.Error, match="cannot find the file"):
        sdcore.load("m.mdl")


def test_an_alias_is_part_of_the_call():
    write("m.mdl", "x = GET DIRECT CONSTANTS('?in', ',', 'A1') ~~|\n" + SKETCHLESS)
    for value in 1, 2:
        write(f"{value}.csv", f"{value}\n")
        assert last("m.mdl", files={"?in": f"{value}.csv"}) == value


def test_the_same_name_in_another_folder_is_another_model(monkeypatch):
    for name in "ab":
        write(f"{name}/m.mdl", "x = 1 ~~|\n" + SKETCHLESS)
        with monkeypatch.context() as patch:
            patch.chdir(name)
            assert Path(sdcore.load("m.mdl").module.origins[0].path).parent.name == name


def test_warnings_and_errors_are_the_same():
    write("c.csv", "1,,3\n")
    equations = "D: a, b, c ~~|\nc0[D] = GET DIRECT CONSTANTS('c.csv', ',', 'A1') ~~|\n"
    write("m.mdl", equations + "x = INTEG(1 / c0[b], 0) ~~|\n" + SKETCHLESS)
    seen = []
    for load in sdcore.load, warm:
        with warnings.catch_warnings(record=True, action="always") as caught:
            model = load("m.mdl")
        with pytest.raises(sdcore.RunError, match=r"m\.mdl:3") as error:
            model.run()
        seen.append(([str(warning) for warning in caught], str(error.value)))
    assert seen[0] == seen[1] and "holds no number" in seen[0][0][0]


def test_a_command_still_spares_its_inputs():
    write("m.sd", 'data x from "d.csv"')
    write("d.csv", "time,x\n0,1\n100,1\n")
    sdcore.load("m.sd")
    token = files.inputs.set(set())
    try:
        warm("m.sd")
        with pytest.raises(sdcore.Error, match="one of this command's inputs"):
            files.check_writable("d.csv")
    finally:
        files.inputs.reset(token)


def test_the_deepest_expression_is_kept():
    write("m.sd", "time = 0 to 1\naux x = " + " + ".join(["time"] * (limits.NESTING - 1)))
    assert last("m.sd") == limits.NESTING - 1


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:-1] + b"?"])
def test_any_entry_may_be_damaged_or_gone(damage):
    write("m.sd", "time = 0 to 1\ntable t = (0, 0), (1, 4)\naux x = t(time)")
    assert last("m.sd") == 4
    for entry in list(cache.folder().iterdir()):
        entry.write_bytes(damage(entry.read_bytes()))
        assert last("m.sd") == 4
        entry.unlink()
        assert last("m.sd") == 4


@pytest.mark.skipif(os.name != "posix", reason="needs modes")
def test_an_entry_that_others_can_write_is_not_read():
    cache.write(cache.folder(), "name", b"content")
    assert cache.read("name")[0] == b"content"
    (cache.folder() / "name.bin").chmod(0o666)
    assert cache.read("name") is None


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_an_entry_that_is_a_link_is_not_read():
    cache.write(cache.folder(), "name", b"content")
    entry = cache.folder() / "name.bin"
    entry.symlink_to(entry.rename(Path("elsewhere").absolute()))
    assert cache.read("name") is None


def test_a_file_may_change_while_a_library_reads_it(monkeypatch):
    def save(value):
        xr.Dataset({"x": ("time", [value] * 2)}, {"time": [0, 1]}).to_netcdf(
            "d.nc", engine="h5netcdf"
        )

    def late(*arguments, real=xr.open_dataset, **options):
        save(2.0)
        return real(*arguments, **options)

    write("m.sd", "time = 0 to 1\ndata x")
    save(1.0)
    first = Path("d.nc").read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(xr, "open_dataset", late)
        sdcore.load("m.sd", data="d.nc")
    Path("d.nc").write_bytes(first)
    assert last("m.sd", data="d.nc") == 1


@pytest.mark.parametrize("value", [print, Path, sdcore.Model, sdcore.errors.suggest])
def test_an_entry_can_name_only_records(value):
    with pytest.raises(pickle.UnpicklingError, match="is no record"):
        records.load(pickle.dumps(value), ())


def test_an_edit_of_sdcore_itself_is_noticed():
    shutil.copytree(ROOT / "sdcore", "sdcore")
    shutil.copytree(ROOT / "translators", "sdcore/translators")
    write("m.sd", "time = 0 to 1\naux x = own(1)")
    script = "import sdcore.io.recalling as r, sdcore; r.WORTH_KEEPING = 0; "
    script += "print(float(sdcore.load('m.sd').run()['x'][0]))"
    for value in 1, 2:
        write("sdcore/stdlib/own.sd", f"\ncomponent own(a) = a * {value}\n")
        assert float(subprocess.check_output([sys.executable, "-c", script])) == value
        assert len(list(cache.folder().iterdir())) > 4 * value


def test_readers_leave_traces():
    """What they find or say by other means, a model from the cache would miss."""
    untraced = r"warnings\.warn|\.(is_file|is_dir|glob|read_text|read_bytes|stat)\(|\.exists\(\)"
    paths = [*ROOT.glob("translators/**/*.py"), *ROOT.glob("sdcore/syntax/*.py")]
    readers = (p for p in paths if not {"writers", "pysd", "library.py"} & set(p.parts))
    texts = {p.name: re.sub(r"\bfiles\.\w+", "", p.read_text("utf-8")) for p in readers}
    assert [name for name, text in texts.items() if re.search(untraced, text)] == []


def test_making_room_spares_the_users_own_files(monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 4 * cache.LEAST_BYTES)
    monkeypatch.setattr(cache, "_allowance", 0)
    write(own := cache.folder() / "analysis.py", "print(1)")
    for number in range(9):
        cache.remembered([str(number)], bytes)
    assert own.exists()
    assert len(list(cache.folder().iterdir())) <= 5


def test_a_model_that_is_only_loaded_is_kept_at_the_exit():
    write("m.sd", "time = 0 to 1\naux x = 3 * time")
    script = "import sdcore.io.recalling as r, sdcore; r.WORTH_KEEPING = 0; sdcore.load('m.sd')"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert warm("m.sd").run()["x"][-1] == 3


def test_what_a_model_works_out_before_it_is_written_is_left_out():
    write("m.sd", "time = 0 to 1\naux x = 3 * time")
    assert sdcore.load("m.sd").flat.causes  # which is no record
    assert warm("m.sd").run()["x"][-1] == 3


def test_unwritten_entries_do_not_pile_up():
    write("m.sd", "time = 0 to 1\n" + "".join(f"aux x{n} = {n} * time\n" for n in range(40)))
    model = sdcore.load("m.sd")
    for n in range(40):
        assert model.run(outputs=f"x{n}", engine="numpy")[f"x{n}"][-1] == n
        assert len(shelves._arrears) <= shelves.MOST_ARREARS
