"""Arguments and names of files whose bytes are not UTF-8."""

import os
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import sdcore
from sdcore.cli import main

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="others have no such names")
ODD = b"caf\xe9".decode(errors="surrogateescape")
SHOWN = "caf\N{REPLACEMENT CHARACTER}"


@pytest.fixture
def call(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(f"{ODD}.sd").write_text("time = 0 to 1\nparam a = 1\nstock s\n  init 0\n  rate a")
    return lambda *args: CliRunner().invoke(main, args, catch_exceptions=False)


@pytest.mark.parametrize("option", ["--title", "--scenario"])
def test_a_page_refuses_such_text(call, option):
    result = call("publish", f"{ODD}.sd", option, f"a = 2 # {ODD}")
    assert result.exit_code == 1
    assert f"{SHOWN}' is not UTF-8" in result.output


def test_a_model_may_have_such_a_name(call):
    assert call("publish", f"{ODD}.sd").exit_code == 0
    assert f"<title>{SHOWN}</title>" in Path(f"{ODD}.html").read_text("utf-8")
    assert call("run", f"{ODD}.sd", "-o", "out.nc").exit_code == 0
    assert sdcore.read_results("out.nc").attrs["model"] == f"{SHOWN}.sd"


def test_a_written_model_cannot_link_to_such_a_name(call):
    Path(f"{ODD}.csv").write_text("time,d\n0,1\n1,2\n")
    Path("in.sd").write_text("time = 0 to 1\ndata d")
    assert "not UTF-8" in call("convert", "in.sd", "out.sd", "--data", f"{ODD}.csv").output
    assert not os.path.exists("out.sd")
