"""Primitives in a target's terms: as its own functions, or as formulas over those that it has."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import reduce

from sdcore import ir
from sdcore.ir import build
from sdcore.ir.primitives import PRIMITIVES
from sdcore.syntax import tree
from sdcore.syntax.tree import Expr, Number
from sdcore.translators.writers.natives import parsed
from sdcore.translators.writers.plain import Target, TargetFunction

ZERO, ONE = Number(0), Number(1)
NEUTRAL = {"min": Number(math.inf), "max": Number(-math.inf)}
LOGICAL = {"if": 1, "and": 2, "or": 2, "not": 1}  # how many of their first arguments are truths
LONGEST_CHAIN = 100  # of terms in a sum, before brackets keep it shallow

# The trapezoid rule with step 1/2 on erfc's integral, less its pole: exact to double precision.
_TERMS = " + ".join(f"exp({-k * k / 4}) / ({k * k / 4} + x * x)" for k in range(1, 13))
_TAIL = (
    f"abs(x) * exp(-x * x) / 3.141592653589793 * (0.5 / (x * x) + {_TERMS})"
    " - (if abs(x) < 6 then 2 / (exp(12.566370614359172 * abs(x)) - 1) else 0)"
)
FORMULAS = {
    "floor": "trunc(x) - (x < trunc(x))",
    "ceil": "-floor(-x)",
    "trunc": "if x < 0 then -floor(-x) else floor(x)",
    "rem": "x - y * trunc(x / y)",
    "exponent": "floor(ln(abs(x)) / 0.6931471805599453)",
    "mantissa": "abs(x) / 2 ^ exponent(x)",
    "sinh": "(exp(x) - exp(-x)) / 2",
    "cosh": "(exp(x) + exp(-x)) / 2",
    "tanh": "1 - 2 / (exp(2 * min(x, 20)) + 1)",
    "erfc": "if abs(x) < 0.01 then 1 - 1.1283791670955126 * x * (1 - x * x / 3 + x ^ 4 / 10)"
    f" else 2 * (x < 0) + (if x < 0 then -1 else 1) * ({_TAIL})",
}


def call(name: str, *args: Expr) -> Expr:
    return tree.Call(TargetFunction(name), args)


def is_operator(name: str) -> bool:
    return name in PRIMITIVES and not PRIMITIVES[name].doc


def is_direct(name: str, target: Target) -> bool:
    """Whether the target says it without repeating an argument."""
    return is_operator(name) or bool(target.natives.builtin(name, PRIMITIVES[name].arity))


def apply(name: str, args: Sequence[Expr], target: Target) -> Expr:
    """Numbers are folded, so that of a choice between elements only the chosen one is written."""
    if Number in map(type, args) and (simpler := _folded(name, args)):
        return simpler
    if is_operator(name):
        return tree.Apply(name, tuple(args))
    if native := target.natives.builtin(name, len(args)):
        return call(native, *args)
    text = target.formulas.get(name) or FORMULAS[name]
    return formula(text, dict(zip("xy", args, strict=False)), target)


def _folded(name: str, args: Sequence[Expr]) -> Expr | None:
    first, last = args[0], args[-1]
    if all(isinstance(arg, Number) for arg in args):
        numbers = (ir.Const(float(arg.value)) for arg in args if isinstance(arg, Number))
        if isinstance(value := build.op(name, *numbers), ir.Const):
            return Number(value.value)
    if name == "if" and isinstance(first, Number):
        return args[1] if first.value else last
    if (name, last) in (("+", ZERO), ("-", ZERO), ("*", ONE), ("/", ONE)):
        return first
    if (name, first) in (("+", ZERO), ("*", ONE)):
        return last
    if name in NEUTRAL and NEUTRAL[name] in args:
        return last if first == NEUTRAL[name] else first
    for known, other in ((first, last), (last, first)) if name in ("and", "or") else ():
        if isinstance(known, Number):
            decided = bool(known.value) == (name == "or")
            return Number(float(name == "or")) if decided else condition(other)
    return None


def formula(text: str | Expr, values: Mapping[str, Expr], target: Target) -> Expr:
    def filled(node: Expr) -> Expr:
        if isinstance(node, tree.Name):
            return values[node.name]
        if isinstance(node, tree.Apply):
            return apply(node.operator, [*map(filled, node.args)], target)
        if not isinstance(node, tree.Call):
            return node
        name, args = node.function.name, [*map(filled, node.args)]
        return apply(name, args, target) if name in PRIMITIVES else call(name, *args)

    return filled(parsed(text) if isinstance(text, str) else text)


def combine(name: str, terms: Sequence[Expr], target: Target) -> Expr:
    if len(terms) > (LONGEST_CHAIN if is_operator(name) else 2):
        half = len(terms) // 2
        terms = [combine(name, terms[:half], target), combine(name, terms[half:], target)]
    return reduce(lambda total, term: apply(name, (total, term), target), terms)


def choose(selector: Expr, cases: Sequence[int], value: Callable[[int], Expr]) -> Expr:
    """The value for the last case at or below the selector, found by halving."""
    if len(cases) == 1:
        return value(cases[0])
    half = len(cases) // 2
    below = tree.Apply("<", (selector, Number(cases[half])))
    sides = (choose(selector, side, value) for side in (cases[:half], cases[half:]))
    return tree.Apply("if", (below, *sides))


def _is_truth(expr: Expr) -> bool:
    return isinstance(expr, tree.Apply) and PRIMITIVES[expr.operator].truth


def condition(expr: Expr) -> Expr:
    return expr if _is_truth(expr) else tree.Apply("!=", (expr, ZERO))


def finished(expr: Expr, names: Mapping[str, str], truth: bool = False) -> Expr:
    """With new `names`, and as a `truth` or a number, which not every tool takes for each other."""
    if isinstance(expr, tree.Apply):
        logical = LOGICAL.get(expr.operator, 0)
        args = [finished(arg, names, at < logical) for at, arg in enumerate(expr.args)]
        expr = tree.Apply(expr.operator, tuple(args))
        if PRIMITIVES[expr.operator].truth:
            return expr if truth else tree.Apply("if", (expr, ONE, ZERO))
    elif isinstance(expr, tree.Call):
        function, *args = [finished(part, names) for part in (expr.function, *expr.args)]
        assert isinstance(function, tree.Name)
        expr = tree.Call(function, tuple(args))
    elif isinstance(expr, tree.Name) and expr.name in names:
        expr = tree.Name(names[expr.name], expr.subscripts)
    return condition(expr) if truth else expr
