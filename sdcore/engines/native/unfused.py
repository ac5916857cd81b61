"""The bits of a fused multiply-add, on a target that has none.

Working them out takes ten times as long as a plain product and sum. So a function is first worked
out plainly, and only again if it ends so near a rounding boundary that the last bit is in doubt.
"""

from typing import Any

from sdcore.engines.native.assembler import Value


def plain(a: Value, b: Any, c: Any) -> Value:
    return a * b + c


def cancelling(a: Value, b: Value, c: Value) -> Value:
    """For a `c` that takes away most of the product. The factors are split as by Dekker."""
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    return (a_high * b_high + c) + a_high * b_low + a_low * b_high + a_low * b_low


def emulated(a: Value, b: Any, c: Any) -> Value:
    function, operands = a.function, a.function.alike(a, b, c)
    return function.call(function.module.once("sd.fma", _emulated, *operands), *operands)


def in_doubt(high: Value, low: Value, rounded: Value) -> Value:
    """Whether the sum could round otherwise, if terms of the size `rounded` had done so."""
    margin = high.function.intrinsic("fabs", rounded) * 2.0**-51
    return high + (low - margin) < high + (low + margin)


def _halves(x: Value) -> tuple[Value, Value]:
    spread = x * (2.0**27 + 1)
    high = spread - (spread - x)
    return high, x - high


def _sum(a: Value, b: Value) -> tuple[Value, Value]:
    """With its rounding error."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _emulated(a: Value, b: Value, c: Value) -> Value:
    """Boldo and Melquiond's way: the small parts are added with rounding to odd."""
    product = a * b
    total, rest = _sum(c, product)
    small, lost = _sum(rest, cancelling(a, b, -product))
    bits = small.cast("bitcast", "i64")
    odd = (bits - ((bits ^ lost.cast("bitcast", "i64")) >> 63)) | 1
    inexact = a.function.binary("!=", lost, 0.0)
    return total + a.function.select(inexact, odd.cast("bitcast", "double"), small)
