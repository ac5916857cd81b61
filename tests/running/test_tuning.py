"""Short runs go on in quick code while the tuned code is compiled."""

import gc
import os
import subprocess
import sys
import threading

import pytest

import sdcore
from sdcore.engines.native import assemble, jit
from sdcore.running import plans
from sdcore.running.job import prepare
from sdcore.support import errands

MODEL = "time = 0 to 10\nparam k = 2\nstock s\n    init 0\n    rate k"
SCRIPT = f"""
import os, time, sdcore
from sdcore.engines.native import jit
from sdcore.running import plans
plans.TUNING_PAYS, compile_for = 1, jit.compile_for
def slowly(text, tuned, *host):
    with jit._lock:
        time.sleep(0.5 * tuned)
    code = compile_for(text, tuned, *host)
    print("tuned" if tuned else "quick", flush=True)
    return code
jit.compile_for = slowly
model = sdcore.parse({MODEL!r})
for _ in range(plans.FIRST_CALLS + 1):
    model.run()
"""
CTRL_C = """
import signal
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.1)
"""
LONG_RUN = """
try:
    model.run(stop=1e6)
except KeyboardInterrupt:
    pass
"""
FORK = """
if not os.fork():
    print(float(model.run({"k": 3}).s[-1]), flush=True)
    os._exit(0)
os.wait()
"""


@pytest.fixture
def model(monkeypatch, tmp_path):
    monkeypatch.setenv("SDCORE_CACHE", str(tmp_path))
    monkeypatch.setattr(plans, "TUNING_PAYS", 1)
    yield sdcore.parse(MODEL)
    errands.finish()


def before_tuning(monkeypatch, action):
    compile_for = jit.compile_for

    def compiled(text, tuned, *host):
        if tuned:
            action()
        return compile_for(text, tuned, *host)

    monkeypatch.setattr(jit, "compile_for", compiled)


def test_runs_go_on_and_a_long_one_waits_for_the_same_compile(model, monkeypatch):
    ready, waits = threading.Event(), []
    before_tuning(monkeypatch, lambda: waits.append(ready.wait(60)))
    assert [float(model.run({"k": k}).s[-1]) for k in range(9)] == list(range(0, 90, 10))
    plan = prepare(model.structure, {"k": 1}, None, {}).plan()
    assert not plan.kernel("native", 1, 10).tuned
    ready.set()
    assert plan.kernel("native", 1, 1e9).tuned and waits == [True]
    assert model.run({"k": 5}).s[-1] == 50


def test_tuning_that_fails_troubles_only_a_run_that_needs_it(model, monkeypatch):
    before_tuning(monkeypatch, lambda: 1 / 0)
    for _ in range(9):
        assert model.run().s[-1] == 20
        errands.finish()
    with pytest.raises(ZeroDivisionError):
        prepare(model.structure, None, None, {}).plan().kernel("native", 1, 1e9)


def test_tuning_leaves_the_collector_to_the_user(model, monkeypatch):
    seen = []
    monkeypatch.setattr(assemble, "_entry", spying(assemble._entry, seen))
    for _ in range(plans.FIRST_CALLS + 1):
        model.run()
    errands.finish()
    assert seen == [False, True]


def spying(function, seen):
    return lambda *arguments: (seen.append(gc.isenabled()), function(*arguments))


def printed(script, cache):
    settings = os.environ | {"SDCORE_CACHE": str(cache)}
    command = [sys.executable, "-c", script]
    return subprocess.check_output(command, env=settings, text=True, timeout=120).split()


def test_an_exit_waits_for_tuning(tmp_path):
    assert printed(SCRIPT, tmp_path) == ["quick", "tuned"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("before", ["", CTRL_C, CTRL_C + LONG_RUN])
def test_a_process_that_is_forked_during_tuning_can_compile(tmp_path, before):
    assert printed(SCRIPT + before + FORK, tmp_path) == ["quick", "tuned", "quick", "30.0"]
