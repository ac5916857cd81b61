"""From one step's values to the next step's state, as plain statements."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sdcore import ir
from sdcore.compiler.passes import points
from sdcore.ir import Const, Equation, Expr, Ref, Statement, Variable, build, graph, links
from sdcore.ir.build import ONE, ZERO, op, set_cell
from sdcore.ir.flat import Flat
from sdcore.support.arrays import Floats
from sdcore.syntax.tree import Method

MOST_PARTS = 4096  # of one step. A jump in a rate may never meet the tolerance.
FEW_NODES = 32  # of a rate that costs nothing to keep aside
ROUND_OFF = Const(1e-12)  # of a stock, below which two tries cannot be told apart


class Scheme(NamedTuple):
    """Stages after the first: each looks `ahead` along the previous stage's rates."""

    ahead: tuple[float, ...]
    weights: tuple[float, ...]  # of all stages
    shortest: float = 1  # the time constant, in steps, below which a stock overshoots
    adaptive: bool = False


MIDPOINT, RK4 = Scheme((0.5,), (0, 1)), Scheme((0.5, 0.5, 1), (1, 2, 2, 1))
METHODS: dict[Method, Scheme] = {
    "euler": Scheme((), (1,)),
    "rk2": Scheme((1,), (1, 1)),
    "midpoint": MIDPOINT,
    "rk4": RK4,
    "midpoint_auto": MIDPOINT._replace(shortest=0, adaptive=True),
    "rk4_auto": RK4._replace(shortest=0, adaptive=True),
}


def advance(
    scheme: Scheme,
    evaluate: Sequence[Statement],
    updates: Sequence[Statement],
    known: Mapping[Variable, Floats],
    flat: Flat,
) -> tuple[Statement, ...]:
    """All new values are worked out from the old state before any of it is replaced."""

    def setting(variable: Variable) -> Expr:
        return Const(float(known[variable][0])) if variable in known else Ref(variable)

    equations, dt = list(ir.equations(updates)), setting(flat.clock.dt)
    state = {equation.variable for equation in equations}
    before: list[Statement] = []
    quotients: list[Statement] = []  # side by side, so that an engine can divide several at once
    after: list[Statement] = []
    staged = bool(scheme.ahead)
    for equation in equations:
        target, value = Ref(equation.variable, equation.index), equation.value
        if equation.role == "push":
            before.append(equation)
        elif equation.role == "next" and (found := points.point(equation)):
            after.append(_assign(target, equation, points.settled(equation, found, before)))
        elif equation.role == "next" or not staged:
            entangled = any(
                node.variable in state and not equation.writes(node) for node in equation.reads
            )
            divides = type(value) is ir.Op and value.name == "/" and ir.cost(equation) <= FEW_NODES
            if staged or entangled or divides:
                value = _scratch(equation, "new")
                (quotients if divides else before).append(_assign(value, equation, equation.value))
            if equation.role == "rate":
                value = op("+", target, op("*", dt, value))
            after.append(_assign(target, equation, value))
    rates = [equation for equation in equations if equation.role == "rate"]
    if staged and rates:
        stepper = RungeKutta(scheme, evaluate, rates, flat.clock.time)
        before += [_assign(_level(rate), rate, ZERO) for rate in rates if _is_mean(rate)]
        if scheme.adaptive:
            before += stepper.halving(
                dt, setting(flat.clock.relative), setting(flat.clock.absolute)
            )
        else:
            before += [*stepper.rates(), *stepper.step(dt)]
    return (*quotients, *before, *after)


def mean(flow: Variable, dt: Variable) -> tuple[Equation, Equation]:
    """The start and the rate of a stock that holds a flow's mean over the last step."""
    variable, axis = Variable(f"{flow.name}#mean", flow.size, "mean"), ir.Axis(flow.size)
    axes, index = (axis,) if flow.size > 1 else (), ir.Index.dense([axis])
    return (
        Equation(variable, "init", axes, index, ZERO),
        Equation(variable, "rate", axes, index, op("/", Ref(flow, index), Ref(dt))),
    )


def _is_mean(rate: Equation) -> bool:
    return rate.variable.kind == "mean"


def _level(rate: Equation) -> Ref:
    return Ref(rate.variable, rate.index)


def _scratch(equation: Equation, word: str) -> Ref:
    variable = Variable(f"{equation.variable.name}#{word}", ir.count(equation.axes))
    return Ref(variable, ir.Index.dense(equation.axes))


def _assign(target: Ref, like: Equation, value: Expr) -> Equation:
    return Equation(target.variable, "value", like.axes, target.index, value, like.span)


class RungeKutta:
    """The statements that move the stocks on. A stage repeats only what stocks or time change."""

    def __init__(
        self,
        scheme: Scheme,
        evaluate: Sequence[Statement],
        rates: Sequence[Equation],
        time: Variable,
    ) -> None:
        self.scheme, self.time = scheme, time
        self.present = {rate: _scratch(rate, "rate") for rate in rates}
        unheld = [e for e in ir.equations(evaluate) if e.variable.kind != "held"]
        moved = graph.reachable([time, *(e.variable for e in rates)], links.dependents(unheld))
        read = (node.variable for equation in rates for node in equation.reads)
        repeated = moved & graph.reachable(read, links.needs(unheld))
        self.stage = ir.transform(evaluate, lambda e: e if e.variable in repeated else None)

    def values(self, later: Expr) -> tuple[Statement, ...]:
        """Work out what the rates read, at a time so much later than the step's start."""
        return ir.transform(
            self.stage,
            lambda e: e.with_value(op("+", e.value, later)) if e.variable is self.time else e,
        )

    def rates(self) -> list[Equation]:
        """The present rates, from values that are already worked out."""
        return [_assign(target, rate, rate.value) for rate, target in self.present.items()]

    def step(self, length: Expr, elapsed: Expr | None = None) -> list[Statement]:
        """One step, from the present rates."""
        weights, stage = self.scheme.weights, ir.Axis(len(self.scheme.ahead))
        ahead = op("*", build.array(self.scheme.ahead, [stage]), length)
        weight = build.array(weights[1:], [stage])
        begin, move, gather, end = [], [], [], []
        for equation, rate in self.present.items():
            stock = _level(equation)
            origin, total = (_scratch(equation, word) for word in ("origin", "total"))
            average = op("/", total, Const(float(sum(weights))))
            first = op("*", Const(float(weights[0])), rate)
            slope = _assign(rate, equation, equation.value)
            begin += [_assign(origin, equation, stock), _assign(total, equation, first)]
            move += [_assign(stock, equation, op("+", origin, op("*", ahead, rate)))]
            gather += [slope, _assign(total, equation, op("+", total, op("*", weight, rate)))]
            end += [_assign(stock, equation, op("+", origin, op("*", length, average)))]
        values = self.values(op("+", elapsed, ahead) if elapsed else ahead)
        return [*begin, ir.Loop(stage, (*move, *values, *gather)), *end]

    def halving(self, dt: Expr, relative: Expr, absolute: Expr) -> list[Statement]:
        """Cross `dt` in 1, 2, 4 or more parts, until the stocks agree with the try before.

        The relative tolerance is of a stock's change. A run that has settled keeps its result
        while the others of its block go on.
        """
        parts, part, length, elapsed, unsettled, apart, more = (
            Ref(Variable(f"#{name}"))
            for name in ("parts", "part", "length", "elapsed", "unsettled", "apart", "more")
        )
        may_halve = op("<", parts, Const(float(MOST_PARTS)))
        begin, rewind, compare, end = [], [], [], []
        for equation, rate in self.present.items():
            stock = _level(equation)
            start, first, best = (_scratch(equation, word) for word in ("old", "first", "best"))
            begin += [_assign(start, equation, stock), _assign(best, equation, build.NAN)]
            begin += [_assign(first, equation, equation.value)]  # which all tries share
            rewind += [_assign(stock, equation, start), _assign(rate, equation, first)]
            if not _is_mean(equation):
                floor = op("max", absolute, op("*", ROUND_OFF, op("abs", start)))
                allowed = op("max", floor, op("*", relative, op("abs", op("-", stock, start))))
                close = op("<=", op("-", op("abs", op("-", stock, best)), allowed), ZERO)
                # A stock that began the step as NaN or infinite has nothing to gain.
                differs = op("and", op("not", close), op("==", op("*", start, ZERO), ZERO))
                compare += [
                    set_cell(apart, op("+", apart, build.reduce("+", equation.axes, differs)))
                ]
            # If even the try before the last has overflowed, the last cannot be trusted.
            trusted = op("if", may_halve, stock, op("+", stock, op("*", best, ZERO)))
            compare += [_assign(best, equation, op("if", unsettled, trusted, best))]
            end += [_assign(stock, equation, best)]
        one_part = (
            set_cell(elapsed, op("*", part, length)),
            ir.When(part, (*self.values(elapsed), *self.rates())),  # the first part has its rates
            *self.step(length, elapsed),
            set_cell(part, op("+", part, ONE)),
            set_cell(more, op("<", part, parts)),
        )
        one_try: tuple[Statement, ...] = (
            *rewind,
            set_cell(part, ZERO),
            set_cell(length, op("/", dt, parts)),
            ir.Repeat(one_part, more),
            set_cell(apart, ZERO),
            *compare,
            set_cell(unsettled, op("and", unsettled, op("and", apart, may_halve))),
            set_cell(parts, op("+", parts, parts)),
        )
        return [
            *begin,
            set_cell(parts, ONE),
            set_cell(unsettled, ONE),
            ir.Repeat(one_try, unsettled),
            *end,
        ]
