"""Reading a series that differs from run to run.

The runs share its times. The variable's table has those, and gives the number of each point. The
values are an input for each run, with a block of all the elements for each point.
"""

from sdcore import ir
from sdcore.ir import Const, Equation, Expr, Ref, Variable, build
from sdcore.ir.build import ONE, ZERO, op


def follow(
    equation: Equation,
    position: ir.Lookup,
    source: Variable,
    slot: Expr,
    shape: tuple[int, int],
) -> tuple[list[Equation], Expr]:
    """The equations that must come first, and the value, which rounds as a table's does."""
    helpers: list[Equation] = []
    points, elements = shape

    def kept(word: str, value: Expr) -> Ref:
        variable = Variable(f"{equation.variable.name}#{word}", ir.count(equation.axes))
        index = ir.Index.dense(equation.axes)
        helpers.append(Equation(variable, "value", equation.axes, index, value, equation.span))
        return Ref(variable, index)

    def y(point: Expr) -> Expr:
        move = op("+", op("*", point, Const(float(elements))), slot)
        return build.gather(source, ir.ORIGIN, move, None)

    def x(point: Expr) -> Expr:
        return ir.Lookup(position.variable, position.index, (op("+", point, ONE),), "x")

    if position.mode in ("hold", "forward") or points == 1:
        return helpers, y(position)
    extended, last = position.mode == "extrapolate", Const(points - 1.0)
    within = ir.Lookup(position.variable, position.index, position.args, "interpolate")
    low = kept("low", op("min", op("floor", within), Const(points - 2.0) if extended else last))
    high, begin = kept("high", op("min", op("+", low, ONE), last)), kept("begin", x(low))
    width, since = kept("width", op("-", x(high), begin)), op("-", position.args[0], begin)
    slope = op("if", op(">", width, ZERO), op("/", op("-", y(high), y(low)), width), ZERO)
    return helpers, op("+", y(low), op("*", slope, since if extended else op("max", since, ZERO)))
