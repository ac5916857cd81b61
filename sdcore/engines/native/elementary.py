"""`exp`, `ln`, `ln_gamma` and `^` for any width. LLVM would call a library for each lane.

Each lane's result depends on that lane alone. Arguments outside the usual range go to the C
library, which settles the special cases.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from sdcore.engines.native import unfused
from sdcore.engines.native.assembler import Function, Value

# The first part has 32 bits, so its product with an exponent is exact.
LN2_HIGH, LN2_LOW = float.fromhex("0x1.62e42feep-1"), float.fromhex("0x1.a39ef35793c76p-33")
ROUNDER = 1.5 * 2**52  # adding it leaves the nearest integer in the low bits
SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
SMALLEST, LARGEST = 2.0**-1022, 1.7976931348623157e308
EXP_RANGE = 700  # results within it are normal numbers
STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156)
STIRLING_FROM = 8  # where its first term left out is below the rounding
USUAL = 10.0  # an argument for lanes whose result is not wanted, which needs no library
POWER_RANGE = 64  # larger exponents would magnify the logarithm's error past one ulp


Fma = Callable[[Value, Any, Any], Value]
Estimate = tuple[Value, Callable[[], Value]]  # with a test of whether its last bit is in doubt


def _fused(a: Value, b: Any, c: Any) -> Value:
    return a.function.intrinsic("fma", a, b, c)


def _cancelling(a: Value, b: Value, c: Value) -> Value:
    return (_fused if a.function.module.fused else unfused.cancelling)(a, b, c)


def _as_fused(function: Function, estimate: Callable[[Fma], Estimate]) -> Value:
    """The same bits on any target, since a model may test the result for equality."""
    if function.module.fused:
        return estimate(_fused)[0]
    result, doubt = estimate(unfused.plain)
    return function.branch(
        doubt(), lambda: estimate(unfused.emulated)[0], lambda: result, rare=True
    )


def _polynomial(fma: Fma, x: Value, coefficients: Sequence[Any]) -> Any:
    """Estrin's scheme, whose chain of dependent operations is short."""
    while len(coefficients) > 1:
        pairs = zip(coefficients[::2], coefficients[1::2], strict=False)
        odd_one = coefficients[-1:] if len(coefficients) % 2 else []
        coefficients = [*(fma(x, high, low) for low, high in pairs), *odd_one]
        x = x * x
    return coefficients[0]


def _exp(fma: Fma, high: Value, low: Any, rounded: Callable[[], Any] = float) -> Estimate:
    """e to the power high + low, as 2^n times a Taylor series.

    `rounded` gives the size of the terms that were rounded on the way to `low`.
    """
    shifted = fma(high, 1 / math.log(2), ROUNDER)
    n = shifted - ROUNDER
    exact, small = fma(n, -LN2_HIGH, high), fma(n, -LN2_LOW, low)
    r = exact + small
    linear = 1 + r
    lost = fma((exact - r) + small, linear, (1 - linear) + r)
    series = _polynomial(fma, r, [1 / math.factorial(k) for k in range(2, 14)])
    tail = fma(r * r, series, lost)
    scaled = (linear + tail).cast("bitcast", "i64") + (shifted.cast("bitcast", "i64") << 52)
    return scaled.cast("bitcast", "double"), lambda: unfused.in_doubt(
        linear, tail, tail + rounded()
    )


def _ln(fma: Fma, x: Value) -> tuple[Value, Value]:
    """The logarithm as a sum of two doubles: n ln 2 + 2 artanh((m - 1) / (m + 1)), x = m 2^n."""
    bits = x.cast("bitcast", "i64")
    biased = (bits + ((0x3FF << 52) - SQRT_HALF_BITS)) >> 52
    m = (bits - ((biased - 0x3FF) << 52)).cast("bitcast", "double")
    n = (biased | (0x433 << 52)).cast("bitcast", "double") - (2.0**52 + 0x3FF)
    above, below = m - 1, m + 1
    inverse = 1 / below
    s = above * inverse
    s_low = fma(-s, m - (below - 1), _cancelling(-s, below, above)) * inverse
    square = s * s
    series = _polynomial(fma, square, [2 / k for k in range(3, 25, 2)])
    whole, twice = n * LN2_HIGH, s + s
    high = whole + twice
    small = fma(n, LN2_LOW, fma(s_low, fma(square, 2, 2), (whole - high) + twice))
    return high, fma(s * square, series, small)


def library(name: str, *args: Value) -> Value:
    function = args[0].function
    return function.by_lane(
        args[0].wide, lambda lane: function.external(name, *(arg.lane(lane) for arg in args))
    )


def _unless_unusual(usual: Value, result: Value, name: str, *args: Value) -> Value:
    function = result.function
    return function.branch(
        function.any(~usual),
        lambda: function.select(usual, result, library(name, *args)),
        lambda: result,
        rare=True,
    )


def exp(x: Value) -> Value:
    result = _as_fused(x.function, lambda fma: _exp(fma, x, 0))
    return _unless_unusual(x.function.intrinsic("fabs", x) < EXP_RANGE, result, "exp", x)


def ln(x: Value) -> Value:
    def estimate(fma: Fma) -> Estimate:
        high, low = _ln(fma, x)
        return high + low, lambda: unfused.in_doubt(high, low, low)

    result = _as_fused(x.function, estimate)
    return _unless_unusual((x >= SMALLEST) & (x <= LARGEST), result, "log", x)


def ln_gamma(x: Value) -> Value:
    """Stirling's series."""
    fma: Fma = _fused if x.function.module.fused else unfused.plain
    inverse, (high, low) = 1 / x, _ln(fma, x)
    series = _polynomial(fma, inverse * inverse, STIRLING)
    result = fma(x - 0.5, high + low - 1, fma(inverse, series, (math.log(2 * math.pi) - 1) / 2))
    return _unless_unusual((x >= STIRLING_FROM) & (x < 1e300), result, "lgamma", x)


def power(x: Value, y: Value) -> Value:
    size = partial(x.function.intrinsic, "fabs")

    def estimate(fma: Fma) -> Estimate:
        high, low = _ln(fma, x)
        product = y * (total := high + low)
        rest = fma(y, (high - total) + low, _cancelling(y, total, -product))
        result, doubt = _exp(fma, product, rest, lambda: size(y * low))
        usual = (x >= SMALLEST) & (x <= LARGEST) & (size(y) <= POWER_RANGE)
        return _unless_unusual(usual & (size(product) < EXP_RANGE), result, "pow", x, y), doubt

    return _as_fused(x.function, estimate)
