import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner

from sdcore.cli import main

MODEL = """
time = 0 to 2
dim Region = north, south
param gain[Region] = [1, 2]
aux `=1+1` = na
stock level[Region]: widget
    init 0
    rate gain
scenario idle
    gain = 0
"""


@pytest.fixture
def sdcore_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.sd").write_text(MODEL)
    return lambda *args: CliRunner().invoke(main, ["run", *args], catch_exceptions=False)


@pytest.mark.parametrize("width", [1, 40, 2**15])
@pytest.mark.parametrize(("odd", "text"), [("1", "1.0"), ("nan", ""), ("-inf", "-inf")])
def test_narrow_and_wide_tables_mix_constants_and_series(sdcore_run, tmp_path, width, odd, text):
    model = f"time = 0 to 2\ndim N = 1..{width}\nparam a = {odd}\naux b[N] = N + time\nparam c = 7"
    (tmp_path / "wide.sd").write_text(model)
    sdcore_run("wide.sd", "-o", "out.tab")
    places = range(1, width + 1)
    assert [line.split("\t") for line in (tmp_path / "out.tab").read_text().split("\n")] == [
        ["time", "a", *(f"b[{n}]" for n in places), "c"],
        *([f"{t}.0", text, *(f"{n + t}.0" for n in places), "7.0"] for t in range(3)),
        [""],
    ]


def test_csv_and_plot(sdcore_run, tmp_path):
    options = ["--set", "gain[south]=5", "--output", "level", "-o", "out.csv", "--plot", "out.png"]
    assert sdcore_run("model.sd", *options).exit_code == 0
    assert pd.read_csv("out.csv").to_dict("list") == {
        "time": [0, 1, 2],
        "level[north]": [0, 1, 2],
        "level[south]": [0, 5, 10],
    }
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


def test_netcdf(sdcore_run):
    assert sdcore_run("model.sd", "--set", "gain=[3, 4]", "-o", "out.nc").exit_code == 0
    saved = xr.load_dataset("out.nc")
    assert saved.level[-1].values.tolist() == [6, 8]
    assert saved.attrs["model"] == "model.sd"


def test_a_scenario_with_a_change(sdcore_run):
    options = ["--scenario", "idle", "--set", "gain[south]=1", "--output", "level"]
    assert sdcore_run("model.sd", *options).output.splitlines()[-1] == "2.0,0.0,2.0"


def test_names_do_not_become_formulas(sdcore_run):
    lines = sdcore_run("model.sd", "--output", "=1+1").output.splitlines()
    assert lines[:2] == ["time,'=1+1", "0.0,"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.sd"], "cannot read missing.sd"),
        (["sri"], "Did you mean 'sir'"),
        (["model.sd", "--set", "gian=1"], "Did you mean 'gain'"),
        (["model.sd", "--set", "gain"], "NAME=VALUE"),
        (["model.sd", "--set", "gain=lots"], "not a number"),
        (["model.sd", "--dt", "soon"], "not a valid float"),
        (["model.sd", "-o", "out.docx"], ".csv"),
        (["model.sd", "-o", "nowhere/out.csv"], "cannot write"),
    ],
)
def test_a_users_error_exits_1(sdcore_run, arguments, message):
    result = sdcore_run(*arguments)
    assert result.exit_code == 1
    assert message in result.output


def test_an_input_is_never_overwritten(sdcore_run, tmp_path):
    (tmp_path / "sales.csv").write_text(content := "time,sales\n0,1\n9,2\n")
    (tmp_path / "sales.sd").write_text('data sales from "sales.csv"')
    assert "inputs" in sdcore_run("sales.sd", "-o", "sales.csv").output
    assert (tmp_path / "sales.csv").read_text() == content


def test_a_run_that_its_model_stops_is_written_up_to_there(tmp_path):
    (path := tmp_path / "m.sd").write_text("time = 0 to 9\naux y = 2 * time\nwhile y < 4")
    with pytest.warns(UserWarning):
        result = CliRunner().invoke(main, ["run", str(path)])
    assert (result.exit_code, result.stdout.split()[-1]) == (0, "2.0,4.0")
