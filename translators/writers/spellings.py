"""Library functions that a vendor has under other terms than the reader's records can give back."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

from sdcore import ir
from sdcore.syntax.tree import NA
from sdcore.translators.writers.facts import Facts

Arguments = Mapping[str, ir.Expr]


class Spelling(NamedTuple):
    """A formula over a component's parameters. Those that it leaves out must have their defaults.

    The first that fits is taken, where none of the reader's records does.
    """

    component: str
    formula: str
    when: Callable[[Arguments, Facts], bool] = lambda arguments, facts: True
    order: int | None = None  # the only one that it is for


def _euler(arguments: Arguments, facts: Facts) -> bool:
    return facts.euler


def _lasts_a_step(arguments: Arguments, facts: Facts) -> bool:
    """Whether each stage of a delay does. Vendors lengthen or drop stages that are shorter."""
    order = facts.value(arguments["order"]) if "order" in arguments else 1
    return order % 1 == 0 and facts.span(arguments["delay_time"])[0] >= order * facts.dt


def _fixed_stages(arguments: Arguments, facts: Facts) -> bool:
    return _lasts_a_step(arguments, facts) and not facts.changes(arguments["delay_time"])


def _stepwise_stages(arguments: Arguments, facts: Facts) -> bool:
    """Whether stages that move once a step are the same as stocks."""
    return facts.euler and _fixed_stages(arguments, facts)


def _starts_on_a_step(arguments: Arguments, facts: Facts) -> bool:
    """Only a plain number will do: a parameter may be moved to between two steps."""
    start = arguments["start"]
    return isinstance(start, ir.Const) and facts.on_step(start.value)


def _whole_steps(arguments: Arguments, facts: Facts) -> bool:
    start, width, every = (facts.value(arguments[name]) for name in ("start", "width", "every"))
    return all(map(facts.on_step, (start, start + width, start + every)))


def _repeats(arguments: Arguments, facts: Facts) -> bool:
    return _whole_steps(arguments, facts) and facts.value(arguments["every"]) > 0


def _shape_from_one(arguments: Arguments, facts: Facts) -> bool:
    shape = arguments["shape"]
    return isinstance(shape, ir.Const) and 1 <= shape.value < math.inf


def _draw(name: str, *arguments: str) -> str:
    """Vensim's draws begin with finite bounds and end with a seed."""
    return f"`RANDOM {name}`(max(low, -1e38), min(high, 1e38), {', '.join(arguments)}, seed)"


def _staged(component: str, name: str, when: Callable[[Arguments, Facts], bool]) -> list[Spelling]:
    return [
        Spelling(component, f"{name}{suffix}(input, delay_time{more}{init})", when, order)
        for suffix, more, order in (("1", "", 1), ("3", "", 3), ("N", ", order", None))
        for init in ("", ", init")
    ]


VENSIM = [
    Spelling("beta", _draw("BETA", "a, b, 0, 1")),
    Spelling("binomial", _draw("BINOMIAL", "p, trials, 0, 1")),
    Spelling("exponential", _draw("EXPONENTIAL", "0, mean")),
    Spelling("gamma", _draw("GAMMA", "shape, 0, scale"), _shape_from_one),
    # Vensim's has no shape below 1. This power of a uniform draw lowers the shape by 1.
    Spelling(
        "gamma",
        "`RANDOM GAMMA`(0, 1e38, shape + 1, 0, scale, seed)"
        " * `RANDOM UNIFORM`(0, 1, seed) ^ (1 / shape)",
    ),
    Spelling("negative_binomial", _draw("NEGATIVE BINOMIAL", "p, successes, 0, 1")),
    Spelling("normal", "`RANDOM NORMAL`(-1e38, 1e38, mean, sd, 0)"),
    Spelling("poisson", _draw("POISSON", "mean, 0, 1")),
    Spelling("random_stream", "`RANDOM UNIFORM`(0, 1, seed)"),
    Spelling(
        "table_draw", "`RANDOM LOOKUP`(density, max(low, -1e38), min(high, 1e38), 0, 1, seed)"
    ),
    Spelling("triangular", _draw("TRIANGULAR", "first, peak, last")),
    Spelling("truncated_normal", _draw("NORMAL", "mean, sd")),
    Spelling("truncated_uniform", "`RANDOM UNIFORM`(max(first, low), min(last, high), seed)"),
    Spelling("uniform", "`RANDOM UNIFORM`(low, high, 0)"),
    Spelling("weibull", _draw("WEIBULL", "shape, 0, scale * exp(ln_gamma(1 + 1 / shape))")),
    Spelling("is_nan", f"x == {NA}"),
    Spelling("npv", "NPV(stream, discount_rate, init, 1)"),
    Spelling("npv_at_end", "NPVE(stream, discount_rate, init, 1)"),
    Spelling("pipeline", "`DELAY FIXED`(input, delay_time, init)", _fixed_stages),
    Spelling("pulse", "PULSE(start, dt)", _whole_steps),
    Spelling("pulse", "PULSE(start, width)", _whole_steps),
    Spelling("pulse", "`PULSE TRAIN`(start, max(width, dt), every, min(until, 1e38))", _repeats),
    Spelling("delay", "`DELAY N`(input, delay_time, init, order)", _stepwise_stages),
    Spelling("smooth", "`SMOOTH N`(input, delay_time, init, order)", _stepwise_stages),
]

# Each of these means the same by the standard's rules and by Stella's.
XMILE = [
    *_staged("delay", "DELAY", _lasts_a_step),
    Spelling("smooth", "SMTHN(input, delay_time, order)", _lasts_a_step),
    Spelling("smooth", "SMTHN(input, delay_time, order, init)", _lasts_a_step),
    Spelling("delay_n", "DELAYN(input, delay_time, order, init)", _stepwise_stages),
    Spelling("smooth_n", "SMTHN(input, delay_time, order, init)", _stepwise_stages),
    *(
        Spelling(component, f"DELAY(input, delay_time{init})", _fixed_stages)
        for component in ("pipeline", "delay_fixed", "delay_information")
        for init in ("", ", init")
    ),
    Spelling("delay_fixed", "DELAY(input, INIT(max(delay_time, dt)), init)"),
    Spelling(
        "delay_material",
        f"if DELAY(input, delay_time, init) == {NA} then missing"
        " else DELAY(input, delay_time, init)",
        _fixed_stages,
    ),
    Spelling("impulse", "PULSE(volume, first, every)"),
    Spelling("normal", "NORMAL(mean, sd)"),
    Spelling("normal_cdf", "NORMALCDF(-99, x)"),
    Spelling("poisson", "POISSON(mean / dt)"),
    Spelling("poisson", "POISSON(mean / dt, seed, low, high)"),
    *(
        Spelling(component, f"RAMP(slope, start{end})", _euler)
        for component in ("ramp", "continuous_ramp")
        for end in ("", ", end")
    ),
    Spelling("random_stream", "RANDOM(0, 1)"),
    Spelling("step", "STEP(height, start)", _starts_on_a_step),
    Spelling("step", "STEP(height, start_time + dt * floor((start - start_time) / dt + 0.5))"),
    Spelling("step_from", "STEP(height, start)", _starts_on_a_step),
    Spelling("uniform", "RANDOM(low, high)"),
]
