"""Making and remaking expressions. Constants are folded on the way, with the same rounding."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sdcore import ir
from sdcore.ir import Axis, Const, Expr, Index, Op, Ref, runtime
from sdcore.ir.primitives import PRIMITIVES
from sdcore.support.arrays import Floats, Integers, Mask

ZERO, ONE, NAN = Const(0.0), Const(1.0), Const(np.nan)

# Past this many elements, a folded array may not be larger than its largest argument.
SMALL_ARRAY = 4096


def constant(values: Floats, index: Index) -> Expr:
    """Known values, read through an index."""
    return known(Ref(ir.Variable("constant", len(values), "constant", values=values), index))


def known(ref: Ref) -> Expr:
    """A single number in place of a reference that only ever reads that number."""
    if not ref.index.terms:
        values = ref.variable.values
        return ref if values is None else Const(float(values[ref.index.base]))
    values = static(ref, list(ref.index.terms))
    if values is not None and (values.view(np.int64) == values.view(np.int64).flat[0]).all():
        return Const(float(values.flat[0]))
    return ref


def array(values: Any, axes: Sequence[Axis]) -> Expr:
    """Known values that broadcast over `axes`."""
    flat = np.broadcast_to(values, [axis.size for axis in axes]).astype(float).ravel()
    return constant(flat, Index.dense(axes))


def is_static(expr: Expr) -> bool:
    return isinstance(expr, Const) or (isinstance(expr, Ref) and expr.variable.values is not None)


def static(expr: Expr, axes: Sequence[Axis]) -> Floats | None:
    """The values of a folded expression, in an array that broadcasts over `axes`."""
    if isinstance(expr, Const):
        return np.array(expr.value, ndmin=len(axes))
    if isinstance(expr, Ref) and expr.variable.values is not None:
        return np.asarray(expr.variable.values[expr.index.grid(axes)])
    return None


def function(name: str) -> Any:
    """A primitive, as a function of arrays."""
    return operator.attrgetter(PRIMITIVES[name].numpy)(runtime)


def op(name: str, *args: Expr) -> Expr:
    first, last = args[0], args[-1]
    if name == "if" and isinstance(first, Const):
        return args[1] if first.value else last
    if all(map(is_static, args)) and PRIMITIVES[name].exact:
        axes = list({axis: 0 for a in args if isinstance(a, Ref) for axis in a.index.terms})
        sizes = [ir.count(arg.index.terms) for arg in args if isinstance(arg, Ref)]
        if ir.count(axes) <= max([SMALL_ARRAY, *sizes]):
            with np.errstate(all="ignore"):
                values = function(name)(*[static(arg, axes) for arg in args])
            return array(values, axes) if axes else Const(float(values))
    for fixed, other in ((last, first), (first, last)):
        if not isinstance(fixed, Const):
            continue
        if fixed.value == 1 and (name == "*" or (name == "/" and fixed is last)):
            return other
        if name in ("and", "or"):
            decided = bool(fixed.value) == (name == "or")
            return Const(float(name == "or")) if decided else Op("!=", (other, ZERO))
    return Op(name, args)


def reduce(name: str, axes: Sequence[Axis], body: Expr, *, ordered: bool = True) -> Expr:
    axes = tuple(axis for axis in axes if axis.size > 1)
    if not axes:
        return body
    if is_static(body):
        outer = [axis for axis in ir.free_axes(body) if axis not in axes]
        values: Any = static(body, [*axes, *outer])
        values = np.broadcast_to(values, [axis.size for axis in (*axes, *outer)])
        with np.errstate(all="ignore"):
            rows = values.reshape(-1, *values.shape[len(axes) :])
            return array(function(name).accumulate(rows)[-1], outer)
    return ir.Reduce(name, axes, (body,), ordered)


def gather(variable: ir.Variable, index: Index, move: Expr, reach: Integers | None) -> Expr:
    """A computed reference, or a plain one where the move is known and follows one axis."""
    axes = ir.free_axes(move) if is_static(move) else None
    if axes is not None and len(axes) <= 1:
        moves: Any = static(move, axes)
        if (np.abs(moves) <= variable.size).all():
            moves = moves.astype(np.int64)
            moved = index.nest(1, Index.along(axes[0], moves) if axes else Index(int(moves)))
            low = moved.base + sum(table.min() for table in moved.terms.values())
            high = moved.base + sum(table.max() for table in moved.terms.values())
            if low >= 0 and high < variable.size:
                return known(Ref(variable, moved))
    return ir.Gather(variable, index, (move,), reach)


def rebuild(expr: Expr, args: Sequence[Expr]) -> Expr:
    """The same node over other arguments."""
    if all(map(operator.is_, args, expr.args)):
        return expr
    match expr:
        case Op(written=True) if not all(map(is_static, args)):
            return Op(expr.name, tuple(args), written=True)
        case Op():
            return op(expr.name, *args)
        case ir.Reduce():
            return reduce(expr.name, expr.axes, args[0], ordered=expr.ordered)
        case ir.Gather():
            return gather(expr.variable, expr.index, args[0], expr.reach)
        case ir.Lookup():
            return ir.Lookup(expr.variable, expr.index, tuple(args), expr.mode)
    assert isinstance(expr, ir.Past)
    return ir.Past(expr.variable, expr.index, tuple(args))


def rewrite(expr: Expr, rule: Callable[[Any], Expr]) -> Expr:
    """Apply `rule` to each node that has an index, from the leaves up."""
    if expr.args:
        expr = rebuild(expr, [rewrite(arg, rule) for arg in expr.args])
    return rule(expr) if isinstance(expr, ir.Indexed) else expr


def point_at(node: ir.Indexed, index: Index, variable: ir.Variable | None = None) -> Expr:
    """The same node with another index, and perhaps another variable."""
    if isinstance(node, ir.Draw):
        return ir.Draw(node.stream, index)
    variable = variable or node.variable
    match node:
        case Ref():
            return known(Ref(variable, index))
        case ir.Gather():
            return gather(variable, index, node.args[0], node.reach)
        case ir.Lookup():
            return ir.Lookup(variable, index, node.args, node.mode)
    return ir.Past(variable, index, node.args)


def select(expr: Expr, choices: ir.Choices) -> Expr:
    """The expression at some of its axes' positions."""

    def rule(node: ir.Indexed) -> Expr:
        index = node.index.select(choices)
        return node if index is node.index else point_at(node, index)

    return rewrite(expr, rule)


def set_cell(target: Ref, value: Expr) -> ir.Equation:
    """An equation for a single cell."""
    return ir.Equation(target.variable, "value", (), target.index, value)


def restrict(equation: ir.Equation, choices: ir.Choices, loop: Axis | None = None) -> ir.Equation:
    """Part of an equation. Axes that `loop` takes over are no longer its own."""
    axes = [choices[axis][0] if axis in choices else axis for axis in equation.axes]
    return ir.Equation(
        equation.variable,
        equation.role,
        tuple(axis for axis in axes if axis.size > 1 and axis is not loop),
        equation.index.select(choices),
        select(equation.value, choices),
        equation.span,
        equation.move and select(equation.move, choices),
    )


def boxes(mask: Mask) -> list[tuple[Integers, ...]]:
    """Split the true cells into a few products of positions, one list of positions per axis."""
    if mask.all():
        return [tuple(np.arange(size) for size in mask.shape)]
    if not mask.any():
        return []
    if mask.ndim == 1:
        return [(np.flatnonzero(mask),)]
    alike: dict[bytes, list[int]] = {}
    for position in np.flatnonzero(mask.reshape(len(mask), -1).any(axis=1)):
        alike.setdefault(mask[position].tobytes(), []).append(int(position))
    return [(np.array(rows), *rest) for rows in alike.values() for rest in boxes(mask[rows[0]])]


def choose(axes: Sequence[Axis], box: Sequence[Integers]) -> dict[Axis, tuple[Axis, Any]]:
    """New axes for those that a box narrows."""
    pairs = zip(axes, box, strict=True)
    return {axis: (Axis(len(kept)), kept) for axis, kept in pairs if len(kept) < axis.size}
