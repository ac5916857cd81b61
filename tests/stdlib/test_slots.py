"""Belts, queues and windows against simulations that keep a plain list of their batches."""

from fractions import Fraction

import numpy as np
import pytest

import sdcore

HEAD = """
time = 0 to 150 step 0.5
aux wait = 6 + 4 * sin(time / 3) + step(50, 40) - step(50, 70)
aux x = (2 + sin(time)) * (time % 50 < 30)
table even = (0, 1), (1, 1)
"""
DT = Fraction(1, 2)


def run(text, engine, *names):
    results = sdcore.parse(HEAD + text).run(engine=engine)
    return [[Fraction(value) for value in results[name].values] for name in names]


def assert_same(found, expected):
    """Also that what should be zero is exactly so."""
    np.testing.assert_allclose(np.array(found, float), np.array(expected, float), rtol=1e-11)


def belt(batches, inflows, paces, keeps):
    """A batch is its amount, and the places of its back and its front on a belt from 0 to 1."""
    for inflow, pace, kept in zip(inflows, paces, keeps, strict=True):
        out, staying = 0, []
        for amount, back, front in [*batches, (inflow * DT, -pace, 0)]:
            gone = amount * min(1, max(0, (front + pace - 1) / (front - back)))
            out += gone
            if back + pace < 1:
                staying.append(((amount - gone) * kept, back + pace, min(1, front + pace)))
        batches = staying
        yield out / DT


def test_an_ordered_belt_changes_its_speed_as_a_whole(engine):
    text = "flow on = x\nflow y\nstock belt\n init 5\n inflow on\n outflow y\n"
    y, x, wait = run(text + " conveyor transit wait, ordered", engine, "y", "x", "wait")
    assert_same(y, [*belt([(5, 0, 1)], x, [DT / w for w in wait], [1] * len(x))])


@pytest.mark.parametrize("leak", ["0", "0.1 * sin(time)", "1.9", "2 * (time == 20)"])
def test_vensims_conveyor_leaks_from_all_that_is_on_it(leak, engine):
    text = f"aux leak = {leak}\naux y = delay_conveyor(x, min(wait, 9), leak, even, 10, 2)"
    y, x, wait, leaks = run(text, engine, "y", "x", "wait", "leak")
    paces = [DT / min(w, 9) for w in (2, *wait[:-1])]
    assert_same(y, [*belt([(10, 0, 1)], x, paces, [1 - leak * DT for leak in leaks])])


def test_a_belt_stays_exact_over_a_long_run():
    text = """
time = 0 to 50000 step 0.1
aux x = exp(-rem(step_number, 200)) * (rem(step_number, 200) < 150) * (time < 49990)
aux y = delay_conveyor(x, 0.7, 0.5, even, 0, 0.7)
table even = (0, 1), (1, 1)
"""
    results = sdcore.parse(text).run()
    np.testing.assert_allclose(results["y"][7:], results["x"][:-7] * 0.95**7, rtol=1e-14)


@pytest.mark.parametrize("options", ["single", "whole", "single, whole"])
def test_a_conveyor_takes_batches_from_the_front_of_its_queue(options, engine):
    text = f"""
flow arriving = floor(4 * x) / 4
flow served
flow done
stock waiting
    inflow arriving
    outflow served
    queue contents [2, 1, 3]
stock belt
    init 0
    inflow served
    outflow done
    conveyor transit 4, capacity 6, {options}
"""
    served, *others = run(text, engine, "served", "arriving", "belt", "done")
    queue, expected = [2, 1, 3], []
    for arriving, load, done in zip(*others, strict=True):
        queue += [arriving * DT] if arriving else []
        room, taken = 6 - load + done * DT, 0
        while queue and queue[0] <= room - taken and not (taken and "single" in options):
            taken += queue.pop(0)
        if queue and not taken and "whole" not in options:
            queue[0], taken = queue[0] - room, room
        expected.append(taken / DT)
    assert served == expected


@pytest.mark.parametrize("total", [0, 7, 90])
def test_how_much_of_a_queue_adds_up_to_a_total(total, engine):
    text = f"""
aux out = 1.7 * (time % 20 > 5)
aux change = 0.1 * cos(time)
aux y = queue_measure(8, {total}, 0, x, out, wait, change, even, even, 9, 2, 1.5)
"""
    y, *series = run(text, engine, "y", "x", "out", "wait", "change")
    queue, owed, expected = [(3, 2)] * 3, 0, []
    for inflow, outflow, attribute, change in zip(*series, strict=True):
        left, found = total, 0
        for amount, value in queue:
            found += min(amount, max(0, left / value))
            left -= amount * value
        expected.append(found)
        owed, waiting, queue = owed + outflow * DT, [*queue, (inflow * DT, attribute)], []
        for amount, value in waiting:
            taken = min(owed, amount)
            owed -= taken
            queue.append((amount - taken, value + change * DT))
    assert_same(y, expected)


@pytest.mark.parametrize(
    ("start", "end"),
    [("10", "40"), ("-5", "inf"), ("time - wait", "time - 1"), ("5 + step(7, 90)", "3 * wait")],
)
def test_a_window_holds_the_steps_between_its_ends(start, end, engine):
    measures = {"total": lambda xs: sum(xs) / 2, "mean": np.mean, "max": max, "min": min}
    text = f"aux a = {start}\naux b = {end}\n"
    text += "\n".join(f"aux {name}_x = window_{name}(x, a, b)" for name in measures)
    results = sdcore.parse(HEAD + text).run(engine=engine)
    times, x = results["time"].values, results["x"].values
    a, b = (np.broadcast_to(results[name], times.shape)[:, None] for name in "ab")
    inside = (times > a - 0.25) & (times < b + 0.25) & (times <= times[:, None])
    for name, measure in measures.items():
        expected = [measure(x[row]) if row.any() else np.nan for row in inside]
        np.testing.assert_allclose(results[f"{name}_x"], expected, rtol=1e-14)


@pytest.mark.parametrize("factor", [101.0, 1e9, 1e-9])
def test_a_belt_keeps_any_share_that_floats_can_hold(factor, engine):
    steps = 40 if factor == 101 else 10
    text = f"aux y = delay_conveyor(1, {steps / 2}, {2 * (1 - factor)}, even, 0, {steps / 2})"
    y = sdcore.parse(HEAD + text).run(engine=engine)["y"]
    np.testing.assert_allclose(y[steps:], (1 - (1 - factor)) ** steps, rtol=1e-13)


@pytest.mark.parametrize(
    "arguments",
    [
        "3 * (time - 9) / (time - 9), 0",
        "3, if time == 8 or time == 8.5 then sqrt(-time) else 0",
        "3, -1e90",
    ],
)
def test_a_belt_does_not_hide_what_is_not_a_number(arguments, engine):
    text = f"aux y = if time == 10 then delay_conveyor(1, {arguments}, even, 0, 3) else 0"
    with pytest.raises(sdcore.Error, match=r"NaN|infinite"):
        sdcore.parse(HEAD + text).run(None, "y", engine=engine)


@pytest.mark.parametrize("inflow", ["(time - 3) / (time - 3)", "1 / abs(time - 3)"])
@pytest.mark.parametrize(("trait", "equation"), [("nonnegative", "= 0.5"), ("queue", "")])
def test_a_bad_inflow_fails_a_limited_stock_and_does_not_empty_it(inflow, trait, equation, engine):
    text = (
        f"flow i = {inflow}\nflow o {equation}\nstock s\n init 9\n inflow i\n outflow o\n {trait}"
    )
    with pytest.raises(sdcore.Error, match="reached the stock 's'"):
        sdcore.parse(HEAD + text).run(None, "s", engine=engine)


BELT = "flow y\nstock belt\n init 1\n inflow on\n outflow y\n conveyor transit "
QUEUED = (
    "flow arriving = x\nflow on\nstock waiting\n inflow arriving\n outflow on\n"
    f" queue contents [2, 1, 3]\n{BELT}3, capacity 90, "
)


@pytest.mark.parametrize(
    ("text", "share"),
    [
        ("aux y = delay_conveyor(x, 5, 0.1, even, 3, 2)", 0.9**5),
        ("aux y = delay_conveyor(x, 2.5 + 0 * time, 0.1, even, 3, 7)", (0.9**2 + 0.9**3) / 2),
        (f"flow on = x\n{BELT}3.5 + 0 * time, ordered", 1),
        (QUEUED + "whole", 1),
        (QUEUED + "single", 1),
    ],
)
def test_a_belt_can_start_at_rest(text, share):
    head = "time = 0 to 12\ntable even = (0, 1), (1, 1)\naux x = 2 - s / 4\n"
    model = sdcore.parse(f"{head}{text}\nstock s\n init 0\n rate y - s")
    np.testing.assert_allclose(model.run(model.equilibrium())["s"], 2 * share / (1 + share / 4))


def test_an_even_leak_leaves_a_loops_score_as_a_factor_would():
    def scores(delay):
        text = f"aux y = {delay}\ntable even = (0, 1), (1, 1)\nstock x\n init 1\n rate y - 0.1 * x"
        found = sdcore.parse(f"time = 0 to 9 step 0.5\n{text}").dominance()["score"]
        return np.sort(found.values[:, 5:], axis=0)

    leaking = scores("delay_conveyor(x, 2, 0.2, even, 0, 2)")
    np.testing.assert_allclose(leaking, scores("0.9 ^ 4 * pipeline(x, 2, 0)"))


def test_a_belt_can_be_set_as_slow_as_it_began():
    head = "time = 0 to 40\nparam k = 2\ntable even = (0, 1), (1, 1)\n"
    simulation = sdcore.parse(head + "aux y = delay_conveyor(1, k, 0, even, 0, 8)").start()
    y = simulation.advance(10).set({"k": 8}).advance().results()["y"]
    np.testing.assert_allclose(y[11:], [2 / 8] * 8 + [1] * 22)


GROWING = "time = 0 to end\naux end = if time < 2 then 4 else 30\naux x = 1 + time\n"


@pytest.mark.parametrize(
    "text",
    [
        "aux y = window_total(x, 0, time)",
        "aux y = delay_material(x, 9, 0)",
        "aux y = delay_information(x, 1 + 8 * (time == 1), 0)",
        "aux y = queue_measure(2, 0, 0, x, 0, 0, 0, even, even, 0, 0, 1)",
        f"flow on = x\n{BELT}9 + time, ordered",
        QUEUED + "single",
    ],
)
def test_a_run_that_outgrows_its_room_fails(text):
    with pytest.raises(sdcore.Error, match="run has outgrown"):
        sdcore.parse(f"{GROWING}table even = (0, 1), (1, 1)\n{text}").run()


def test_a_short_delay_has_room_however_long_the_run_gets():
    y = sdcore.parse(GROWING + "aux y = delay_material(x, 2 + 0 * time, 0)").run()["y"]
    np.testing.assert_array_equal(y, [0, 0, *range(1, 30)])


def test_a_window_refuses_steps_of_different_lengths():
    text = "time = 0 to 9 step h\naux h = 1 + (time > 2)\naux y = window_total(1, 0, 5)"
    with pytest.raises(sdcore.Error, match="steps of one length"):
        sdcore.parse(text).run()


STRETCHED = {
    "history": "aux y = history(time ^ 2, 1)",
    "moving total": "aux y = moving_total(time, 1 + floor(time / 2))",
    "rate of return": "aux y = rate_of_return(1, 1, -3, 0)",
    "leaking conveyor": """
flow arriving = 1 + time
flow y
flow lost = 0.1
    leak
stock belt
    init 0
    inflow arriving
    outflow y, lost
    conveyor transit 1 + floor(time / 2)""",
}


@pytest.mark.parametrize("name", STRETCHED)
def test_nothing_else_is_wrong_after_the_first_stop_time(name):
    text = "\naux ending = if time < 2 then 4 else 40\n" + STRETCHED[name]
    with pytest.raises(sdcore.RunError, match="outgrown") as caught:
        sdcore.parse("time = 0 to ending" + text).run(outputs="y")
    found = caught.value.results.y.values[:-1]
    expected = sdcore.parse("time = 0 to 40" + text).run(outputs="y").y.values
    assert len(found) > 3
    np.testing.assert_allclose(found, expected[: len(found)], 1e-12)
