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
