"""The distributions that `prior` and `observe` take. Formulas are in the language."""

from typing import NamedTuple


class Distribution(NamedTuple):
    """Its draw is the library's function of the same name, which also gives the defaults."""

    parameters: tuple[str, ...]
    density: str  # the logarithm at x, with all constants, for x from `low` to `high`
    low: str = "-inf"
    high: str = "inf"
    share: str = ""  # what lies from `least` to `most`, where that has a closed form
    standard: tuple[str, str] = ("0", "1")  # its centre and spread, once its bounds are removed
    counts: bool = False
    typical: str = ""  # its mean, median or centre, unless that is its first parameter
    invalid: str = ""  # the arguments for which there is no such distribution, if not NaN anyway

    @property
    def checked(self) -> str:
        return f"if {self.invalid} then nan else {self.density}" if self.invalid else self.density


def _times_ln(a: str, b: str) -> str:
    return f"(if {a} == 0 then 0 else ({a}) * ln({b}))"


def _normal(x: str, mean: str, sd: str) -> str:
    return f"-0.5 * (({x} - {mean}) / {sd}) ^ 2 - (ln({sd}) + 0.5 * ln(2 * pi))"


def _normal_share(x: str, mean: str, sd: str) -> str:
    """Counted from the nearer tail, where rounding loses nothing."""
    a, b = (f"({x.format(end)} - {mean}) / {sd}" for end in ("least", "most"))
    upper, lower = f"normal_cdf(-{a}) - normal_cdf(-{b})", f"normal_cdf({b}) - normal_cdf({a})"
    return f"if {a} > 0 then {upper} else {lower}"


def _lognormal(parameters: tuple[str, ...], centre: str, spread: str) -> Distribution:
    density = f"if x > 0 then {_normal('ln(x)', centre, spread)} - ln(x) else -inf"
    share = _normal_share("ln({})", centre, spread)
    return Distribution(parameters, density, "0", share=share, standard=(centre, spread))


def _failures(parameters: tuple[str, ...], size: str, p: str, q: str, invalid: str) -> Distribution:
    ways = f"ln_gamma(x + {size}) - ln_gamma({size}) - ln_gamma(x + 1)"
    density = f"{ways} + {size} * ln({p}) + {_times_ln('x', q)}"
    typical = f"{size} * ({q}) / ({p})"
    return Distribution(parameters, density, "0", counts=True, typical=typical, invalid=invalid)


# The parameters that have the units of what is drawn. The others are pure numbers.
IN_OWN_UNITS = {"mean", "sd", "median", "centre", "scale", "low", "high", "trials"}
_VARIANCE = "ln(1 + (sd / mean) ^ 2)"
# Beyond these, the distributions are as good as Poisson and normal, and rounding would swamp them.
_SIZE = "(if size <= 1e8 then size else min(size, 1e8 + 1e4 * mean))"
_FREEDOM = "min(freedom, 1e8)"

DISTRIBUTIONS = {
    "normal": Distribution(
        ("mean", "sd"),
        _normal("x", "mean", "sd"),
        share=_normal_share("{}", "mean", "sd"),
        standard=("mean", "sd"),
    ),
    "lognormal": _lognormal(
        ("mean", "sd"), f"(ln(mean) - {_VARIANCE} / 2)", f"sqrt({_VARIANCE})"
    )._replace(invalid="sd < 0"),
    "lognormal_by_median": _lognormal(("median", "sigma"), "ln(median)", "sigma"),
    "student_t": Distribution(
        ("freedom", "centre", "scale"),
        f"ln_gamma(({_FREEDOM} + 1) / 2) - ln_gamma({_FREEDOM} / 2)"
        f" - ln(sqrt({_FREEDOM} * pi) * scale)"
        f" - ({_FREEDOM} + 1) / 2 * ln(1 + ((x - centre) / scale) ^ 2 / {_FREEDOM})",
        typical="centre",
        standard=("centre", "scale"),
    ),
    "cauchy": Distribution(
        ("centre", "scale"),
        "-ln(pi * scale) - ln(1 + ((x - centre) / scale) ^ 2)",
        share="(arctan((most - centre) / scale) - arctan((least - centre) / scale)) / pi",
        standard=("centre", "scale"),
    ),
    "gamma": Distribution(
        ("shape", "scale"),
        f"{_times_ln('shape - 1', 'x')} - x / scale - (ln_gamma(shape) + shape * ln(scale))",
        "0",
        standard=("ln(shape * scale)", "1"),
        typical="shape * scale",
        invalid="shape <= 0",
    ),
    "beta": Distribution(
        ("a", "b"),
        f"{_times_ln('a - 1', 'x')} + {_times_ln('b - 1', '1 - x')}"
        " + (ln_gamma(a + b) - ln_gamma(a) - ln_gamma(b))",
        "0",
        "1",
        typical="a / (a + b)",
        invalid="a <= 0 or b <= 0",
    ),
    "exponential": Distribution(
        ("mean",),
        "-x / mean - ln(mean)",
        "0",
        share="exp(-least / mean) - exp(-most / mean)",
        standard=("ln(mean)", "1"),
    ),
    "uniform": Distribution(
        ("low", "high"),
        "-ln(high - low)",
        "low",
        "high",
        "(most - least) / (high - low)",
        typical="(low + high) / 2",
    ),
    "poisson": Distribution(
        ("mean",),
        f"{_times_ln('x', 'mean')} - mean - ln_gamma(x + 1)",
        "0",
        counts=True,
        invalid="mean < 0",
    ),
    "binomial": Distribution(
        ("trials", "p"),
        "ln_gamma(floor(trials) + 1) - ln_gamma(x + 1) - ln_gamma(floor(trials) - x + 1)"
        f" + {_times_ln('x', 'p')} + {_times_ln('floor(trials) - x', '1 - p')}",
        "0",
        "trials",
        counts=True,
        typical="trials * p",
        invalid="p < 0 or p > 1",
    ),
    "negative_binomial": _failures(
        ("successes", "p"), "successes", "p", "1 - p", "successes <= 0 or p > 1"
    ),
    "negative_binomial_by_mean": _failures(
        ("mean", "size"),
        _SIZE,
        f"{_SIZE} / ({_SIZE} + mean)",
        f"mean / ({_SIZE} + mean)",
        "mean < 0 or size <= 0",
    ),
}
