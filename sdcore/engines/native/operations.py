"""The primitives as LLVM instructions."""

from functools import partial
from typing import Any

from sdcore.engines.native import elementary
from sdcore.engines.native.assembler import COMPARISONS, FLOAT, Function, Value
from sdcore.ir import runtime

INTRINSICS = {"abs": "fabs", "floor": "floor", "ceil": "ceil", "trunc": "trunc", "sqrt": "sqrt"}
OWN: dict[str, Any] = {
    "exp": elementary.exp,
    "ln": elementary.ln,
    "ln_gamma": elementary.ln_gamma,
    "^": elementary.power,
}
C_NAMES = {name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "erfc")}
C_NAMES |= {"arcsin": "asin", "arccos": "acos", "arctan": "atan", "rem": "fmod"}


def apply(function: Function, name: str, *args: Any) -> Value:
    """An arithmetic primitive, over values or Python numbers."""
    if name in FLOAT or name in COMPARISONS:
        return function.binary(name, *args)
    if name in ("min", "max"):
        return extreme(function, "<" if name == "min" else ">", *args)
    if name in INTRINSICS:
        return function.intrinsic(INTRINSICS[name], *args)
    first, *_ = values = function.alike(*args)
    if name == "neg":
        return -first
    if name == "scale":
        zero = function.binary("==", first, 0.0) | function.binary("==", values[1], 0.0)
        return function.select(zero, 0.0, first * values[1])
    if name == "mantissa":
        fraction = first.cast("bitcast", "i64") & runtime.FRACTION_BITS
        return (fraction | runtime.ONE_BITS).cast("bitcast", "double")
    if name == "exponent":
        biased = (first.cast("bitcast", "i64") >> 52) & 0x7FF
        return (biased | (0x433 << 52)).cast("bitcast", "double") - (2.0**52 + 1023)
    define = OWN.get(name) or partial(elementary.library, C_NAMES[name])
    shared = function.module.once(f"sd.{name.replace('^', 'power')}", define, *values)
    return function.call(shared, *values)


def apply_where(wanted: Value, name: str, *args: Any) -> Value:
    """Like `apply`, but the C library is called only for the lanes whose bits are `wanted`."""
    function = wanted.function
    wide = [isinstance(arg, Value) and arg.wide for arg in args]
    if name in OWN and wide[0]:
        args = (function.select(function.mask(wanted), args[0], elementary.USUAL), *args[1:])
    if name not in C_NAMES or not any(wide):
        return apply(function, name, *args)
    values = (wanted, *function.alike(*args))
    define = partial(_library_where, C_NAMES[name])
    return function.call(function.module.once(f"sd.{name}.where", define, *values), *values)


def _library_where(name: str, wanted: Value, *args: Value) -> Value:
    function = wanted.function

    def result(lane: int) -> Value:
        own = [arg.lane(lane) for arg in args]
        call = partial(function.external, name, *own)
        return function.branch((wanted & 2**lane) > 0, call, lambda: own[0])

    return function.by_lane(True, result)


def extreme(function: Function, test: str, a: Any, b: Any) -> Value:
    """NaN wins. One instruction does that when the first operand is known not to be NaN."""
    if not isinstance(b, Value):
        if b == 0:  # of two zeros the second wins, whether or not it is known when compiling
            low, high = (a, b) if test == "<" else (b, a)
            return function.select(function.binary("!>=", low, high), a, b)
        a, b = b, a
    keep = function.binary(test, a, b)
    if isinstance(a, Value) or a != a:
        keep |= function.binary("!=", a, a)
    return function.select(keep, a, b)


def whole(value: Value, low: Any, high: Any) -> Value:
    """An integer within bounds, whatever the value."""
    function = value.function
    value = function.select(value >= low, value, low)
    return function.select(value <= high, value, high).cast("fptosi", "i64")


def draw(keys: Value, stream: int, element: Value, step: Value) -> Value:
    bits: Value = runtime.random_bits(keys, stream, element, step)
    return bits.cast("bitcast", "double") - (1 - 2.0**-53)
