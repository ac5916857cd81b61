"""`exp`, `ln`, `ln_gamma` and `^` for any width. LLVM would call a library for each lane.

Each lane's result depends on that lane alone. Arguments outside the usual range go to the C
library, which settles the special cases.
"""

import math
from collections.abc import Sequence
from typing import Any

from sdcore.engines.native.assembler import Value

# The first part has 32 bits, so its product with an exponent is exact.
LN2_HIGH, LN2_LOW = float.fromhex("0x1.62e42feep-1"), float.fromhex("0x1.a39ef35793c76p-33")
ROUNDER = 1.5 * 2**52  # adding it leaves the nearest integer in the low bits
SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
SMALLEST, LARGEST = 2.0**-1022, 1.7976931348623157e308
EXP_RANGE = 700  # results within it are normal numbers
STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156)
STIRLING_FROM = 8  # where its first term left out is below the rounding
POWER_RANGE = 64  # larger exponents would magnify the logarithm's error past one ulp


def _fma(a: Value, b: Any, c: Any) -> Value:
    return a.function.intrinsic("fma", a, b, c) if a.function.module.fused else a * b + c


def _cancelling(a: Value, b: Value, c: Value) -> Value:
    """a * b + c, where c takes away most of the product. Unfused, it is by Dekker's splitting."""
    if a.function.module.fused:
        return _fma(a, b, c)

    def halves(x: Value) -> tuple[Value, Value]:
        spread = x * (2.0**27 + 1)
        high = spread - (spread - x)
        return high, x - high

    (a_high, a_low), (b_high, b_low) = halves(a), halves(b)
    return (a_high * b_high + c) + a_high * b_low + a_low * b_high + a_low * b_low


def _polynomial(x: Value, coefficients: Sequence[Any]) -> Any:
    """Estrin's scheme, whose chain of dependent operations is short."""
    while len(coefficients) > 1:
        pairs = zip(coefficients[::2], coefficients[1::2], strict=False)
        odd_one = coefficients[-1:] if len(coefficients) % 2 else []
        coefficients = [*(_fma(x, high, low) for low, high in pairs), *odd_one]
        x = x * x
    return coefficients[0]


def _exp(high: Value, low: Any) -> Value:
    """e to the power high + low, as 2^n times a Taylor series."""
    shifted = _fma(high, 1 / math.log(2), ROUNDER)
    n = shifted - ROUNDER
    exact, small = _fma(n, -LN2_HIGH, high), _fma(n, -LN2_LOW, low)
    r = exact + small
    linear = 1 + r
    lost = _fma((exact - r) + small, linear, (1 - linear) + r)
    series = _polynomial(r, [1 / math.factorial(k) for k in range(2, 14)])
    result = linear + _fma(r * r, series, lost)
    scaled = result.cast("bitcast", "i64") + (shifted.cast("bitcast", "i64") << 52)
    return scaled.cast("bitcast", "double")


def _ln(x: Value) -> tuple[Value, Value]:
    """The logarithm as a sum of two doubles: n ln 2 + 2 artanh((m - 1) / (m + 1)), x = m 2^n."""
    bits = x.cast("bitcast", "i64")
    biased = (bits + ((0x3FF << 52) - SQRT_HALF_BITS)) >> 52
    m = (bits - ((biased - 0x3FF) << 52)).cast("bitcast", "double")
    n = (biased | (0x433 << 52)).cast("bitcast", "double") - (2.0**52 + 0x3FF)
    above, below = m - 1, m + 1
    inverse = 1 / below
    s = above * inverse
    s_low = _fma(-s, m - (below - 1), _cancelling(-s, below, above)) * inverse
    square = s * s
    series = _polynomial(square, [2 / k for k in range(3, 25, 2)])
    whole, twice = n * LN2_HIGH, s + s
    high = whole + twice
    small = _fma(n, LN2_LOW, _fma(s_low, _fma(square, 2, 2), (whole - high) + twice))
    low = _fma(s * square, series, small)
    total = high + low
    return total, (high - total) + low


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
    return _unless_unusual(x.function.intrinsic("fabs", x) < EXP_RANGE, _exp(x, 0), "exp", x)


def ln(x: Value) -> Value:
    return _unless_unusual((x >= SMALLEST) & (x <= LARGEST), _ln(x)[0], "log", x)


def ln_gamma(x: Value) -> Value:
    """Stirling's series."""
    inverse = 1 / x
    series = _polynomial(inverse * inverse, STIRLING)
    result = _fma(x - 0.5, _ln(x)[0] - 1, _fma(inverse, series, (math.log(2 * math.pi) - 1) / 2))
    return _unless_unusual((x >= STIRLING_FROM) & (x < 1e300), result, "lgamma", x)


def power(x: Value, y: Value) -> Value:
    function = x.function
    high, low = _ln(x)
    product = y * high
    result = _exp(product, _fma(y, low, _cancelling(y, high, -product)))
    usual = (x >= SMALLEST) & (x <= LARGEST) & (function.intrinsic("fabs", y) <= POWER_RANGE)
    usual &= function.intrinsic("fabs", product) < EXP_RANGE
    return _unless_unusual(usual, result, "pow", x, y)
