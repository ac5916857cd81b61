import os
import subprocess
import sys

import llvmlite.binding as llvm
import numpy as np
import pytest

import sdcore
from sdcore.engines.native import jit, kernel
from sdcore.engines.native.assemble import assemble
from sdcore.running.job import prepare
from sdcore.support import cache

ELF_AARCH64 = 183


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SDCORE_CACHE", str(tmp_path))
    return tmp_path / "code"


def peak(**params):
    return float(sdcore.example("sir").run(params).infected.max())


def test_the_code_compiles_for_arm():
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    model = sdcore.parse("""
        table t = (0, 0), (1, 1)
        stock x
            init 1
            rate t(x) ^ normal() + exp(ln(pipeline(x, 2 + uniform()))) + sin(x)
    """)
    program = prepare(model.structure, None, None, {}).plan().program
    for lanes in (1, 4):
        text = assemble(program, lanes, tuned=True).text
        code = jit.compile_for(text, True, "aarch64-unknown-linux-gnu", "generic", "+neon")
        assert code[18] == ELF_AARCH64


def test_new_values_need_no_new_code(folder):
    assert peak(duration=8) > peak(duration=5)
    sdcore.example("sir").run({"duration": 6}, stop=50, dt=0.25)
    assert len(list(folder.iterdir())) == 1


def test_a_damaged_cache_is_rebuilt(folder):
    expected = peak()
    (entry,) = folder.iterdir()
    whole = entry.read_bytes()
    for damaged in (b"", whole[:100], whole[:200] + bytes(len(whole) - 200)):
        entry.write_bytes(damaged)
        assert peak() == expected
        assert entry.read_bytes() == whole


def test_runs_need_no_cache(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SDCORE_CACHE", str(tmp_path / "file" / "cache"))
    assert peak() > 1000


@pytest.mark.skipif(os.name != "posix", reason="tests POSIX permissions")
def test_the_cache_is_private(folder):
    peak()
    assert folder.stat().st_mode & 0o777 == 0o700
    folder.chmod(0o777)
    assert cache.folder() is None


def test_the_cache_is_bounded(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 5000)
    monkeypatch.setattr(cache, "LEAST_BYTES", 1)
    monkeypatch.setattr(cache, "_allowance", 0)
    for number in range(20):
        cache.remembered([str(number)], lambda: bytes(1000))
    assert 0 < sum(entry.stat().st_size for entry in folder.iterdir()) <= 5000


def test_processes_can_fill_the_cache_at_once(folder):
    command = [sys.executable, "-P", "-m", "sdcore", "run", "sir", "--output", "infected"]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    (output,) = {process.communicate()[0] for process in processes}
    assert np.loadtxt(output.splitlines()[1:], delimiter=",")[:, 1].max() == peak()


def test_names_stay_out_of_code(engine):
    names = ["__import__('os').abort()", "x = 1; y", 'a" { ret void }', "np", "step", "%v1", "\\n"]
    text = "\n".join(f"aux `{name}` = time + {number}" for number, name in enumerate(names))
    results = sdcore.parse(text).run(times=[1], engine=engine)
    assert [float(array[0]) for array in results.values()] == list(range(1, 8))


def test_large_results_bypass_the_caches_unchanged(monkeypatch):
    monkeypatch.setattr(kernel, "CACHED_BYTES", 0)
    model = sdcore.parse("time = 0 to 5\ndim D = 1..9\nparam a = 1\naux y[D] = a * time + D")
    a = np.arange(43.0)
    expected = a[:, None, None] * np.arange(6)[:, None] + np.arange(1, 10)
    assert np.array_equal(model.ensemble({"a": a}, threads=2).y, expected)
