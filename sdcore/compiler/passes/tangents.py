"""Forward derivatives: each variable gets a twin that holds its slope along one direction.

The pass works on a finished program, so the slopes are exact for the run as it is stepped, under
any method. The direction is an input that differs between runs, which puts directions in lanes.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial, reduce
from itertools import accumulate
from typing import Any

from sdcore import ir
from sdcore.compiler.passes import hoist, points
from sdcore.ir import Equation, Expr, Ref, Variable, build, graph, links, tables
from sdcore.ir.build import ONE, ZERO, op
from sdcore.ir.primitives import PRIMITIVES
from sdcore.ir.program import PHASES, Column, Input, Program, Slopes
from sdcore.syntax import tree
from sdcore.syntax.parser import parse_expression

Pair = tuple[Expr, Expr | None]  # a value, and its slope unless that is zero
Keep = Callable[[Expr, Expr | None], Expr]


def forward(program: Program, varied: Sequence[Input], first: int) -> Program:
    """A row holds the outputs and then their slopes. The direction's inputs begin at `first`."""
    row, width = program.row, program.row.size
    program, slopes = linearised(program, varied, row, first)
    row.size *= 2

    def beside(equation: Equation) -> Equation:
        if equation.variable is not slopes.twins[row]:
            return equation
        index = ir.Index(equation.index.base + width, equation.index.terms)
        return Equation(row, "value", equation.axes, index, equation.value)

    further = (c._replace(start=c.start + width) for c in program.columns if isinstance(c, Column))
    save = ir.transform(program.save, beside)
    return completed(program, save=save, columns=(*program.columns, *further), slopes=slopes)


def linearised(
    program: Program, varied: Sequence[Input], goal: Variable, first: int = 0
) -> tuple[Program, Slopes]:
    """The program with twins for all that lies on a slope from an input to the goal."""
    sources, users = defaultdict(list), defaultdict(list)
    for equation in program.equations:
        for node in sloping(equation.value):
            sources[equation.variable].append(node.variable)
            users[node.variable].append(equation.variable)
    inputs, felt = [given.variable for given in varied], graph.reachable([goal], sources)
    moved = graph.reachable(inputs, users) & felt
    twins = {v: _twin(v) for v in (*inputs, goal, *filter(moved.__contains__, program.variables))}
    code: Any = {
        name: ir.expand(getattr(program, name), partial(_paired, twins)) for name in PHASES
    }
    (code["evaluate"], code["advance"]), fixed = hoist.invariants(
        [code["evaluate"], code["advance"]]
    )
    code["setup"] += fixed
    starts = accumulate((variable.size for variable in inputs), initial=first)
    directions = (Input(twins[v], True, start) for v, start in zip(inputs, starts, strict=False))
    state = (*program.state, *(twins[v] for v in program.state if v in twins))
    slopes = Slopes(twins, *_jumps(program, inputs, goal, felt))
    return replace(program, **code, inputs=(*program.inputs, *directions), state=state), slopes


def _jumps(
    program: Program, inputs: Sequence[Variable], goal: Variable, felt: set[Variable]
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The places of the inputs that reach the goal only in jumps, and of those with both ways."""
    needs = links.needs(program.equations)
    needed = graph.reachable([goal], needs)
    tested = (v for e in program.equations if e.variable in needed for v in _tested(e.value))
    # Most tests of what changes are guards and limits, which make corners and no jumps.
    changing = {e.variable for e in ir.equations(program.evaluate + program.advance)}
    switching = graph.reachable((v for v in tested if v not in changing), needs) & felt
    return (
        tuple(at for at, v in enumerate(inputs) if v in needed and v not in felt),
        tuple(at for at, v in enumerate(inputs) if v in switching),
    )


def _tested(expr: Expr) -> Counter[Variable]:
    """What an expression reads in a way that has no slope."""
    read = Counter(node.variable for node in ir.walk(expr) if isinstance(node, ir.Reading))
    return read - Counter(node.variable for node in sloping(expr))


def completed(program: Program, **changes: Any) -> Program:
    """With further changes, and what then differs between runs worked out afresh."""
    program = replace(program, **changes)
    per_run = (given.variable for given in program.inputs if given.per_run)
    return replace(program, varying=links.varying(program.equations, per_run))


def _twin(variable: Variable) -> Variable:
    kind: ir.Kind = variable.kind if variable.kind in ("ring", "input") else "aux"
    return Variable(f"{variable.name}#slope", variable.size, kind)


def sloping(expr: Expr) -> Iterator[ir.Reading]:
    """What an expression reads in a way that has a slope."""
    for node in (pending := [expr]):
        if isinstance(node, Ref | ir.Gather | ir.Past):
            yield node
        elif isinstance(node, ir.Op):
            pending += [a for a, rule in zip(node.args, _rules(node), strict=True) if rule]
        elif isinstance(node, ir.Reduce) or (
            type(node) is ir.Lookup and node.mode in tables.SLOPES
        ):
            pending += node.args


def _rules(node: ir.Op) -> tuple[str, ...]:
    return PRIMITIVES[node.name].slopes or ("",) * len(node.args)


def _paired(twins: Mapping[Variable, Variable], equation: Equation) -> list[Equation]:
    """The slope goes first, since an equation may overwrite what it reads."""
    if equation.variable not in twins:
        return [equation]
    before: list[Equation] = []
    nodes = ir.walk(equation.value)
    own = {*equation.axes, *(a for node in nodes if type(node) is ir.Reduce for a in node.axes)}

    def keep(expr: Expr, when: Expr | None) -> Expr:
        if not expr.args:
            return expr
        expr = unless_unused(expr, when)
        return hoist.aside(expr, [a for a in ir.free_axes(expr) if a in own], "#part", before)

    # A point's parts are worked out already, and its twin is a point too if its test stays.
    tangent = Tangent(twins) if points.point(equation) else Tangent(twins, keep)
    value, slope = tangent.pair(equation.value, None)
    twin = Equation(
        twins[equation.variable], equation.role, equation.axes, equation.index, slope or ZERO
    )
    return [*before, twin, equation.with_value(value)]


def unless_unused(expr: Expr, when: Expr | None) -> Expr:
    """What is taken out of a conditional can still be skipped where its branch is not taken."""
    skippable = when and expr.args and set(ir.free_axes(when)) <= set(ir.free_axes(expr))
    return op("if", when, expr, ZERO) if when and skippable else expr


class Tangent:
    """The slopes of expressions. `keep` may put a value that is used again into a variable."""

    def __init__(self, twins: Mapping[Variable, Variable], keep: Keep = lambda x, _: x) -> None:
        self.twins, self.keep = twins, keep

    def pair(self, expr: Expr, when: Expr | None = None) -> Pair:
        """`when` is true wherever the expression is used."""
        if not any(node.variable in self.twins for node in sloping(expr)):
            return expr, None
        match expr:
            case ir.Op("if"):
                return self._choice(expr, when)
            case ir.Op():
                return self._operation(expr, when)
            case ir.Reduce():
                return self._reduction(expr, when)
            case ir.Lookup():
                at, slope = self.pair(expr.args[0], when)
                assert slope
                value = replace(expr, args=(self.keep(at, when),))
                return value, op("scale", slope, replace(value, mode=tables.SLOPES[expr.mode]))
        assert isinstance(expr, ir.Reading)
        if not isinstance(expr, Ref):
            expr = replace(expr, args=(self.keep(expr.args[0], when),))
        return expr, replace(expr, variable=self.twins[expr.variable])

    def _choice(self, expr: ir.Op, when: Expr | None) -> Pair:
        test = self.keep(expr.args[0], when)
        a, da = self.pair(expr.args[1], test)
        b, db = self.pair(expr.args[2], op("not", test))
        return op("if", test, a, b), op("if", test, da or ZERO, db or ZERO)

    def _operation(self, expr: ir.Op, when: Expr | None) -> Pair:
        rules = _rules(expr)
        pairs = [
            self.pair(a, when) if r else (a, None) for a, r in zip(expr.args, rules, strict=True)
        ]
        terms = [(_parsed(rule), d) for rule, (_, d) in zip(rules, pairs, strict=True) if d]
        used = {name.name for formula, _ in terms for name in tree.names(formula)}
        values = {
            n: self.keep(v, when) if n in used else v
            for n, (v, _) in zip("xy", pairs, strict=False)
        }
        value = build.rebuild(expr, list(values.values()))
        values["z"] = value = self.keep(value, when) if "z" in used else value
        slopes = (_filled(formula, {**values, "d": d}) for formula, d in terms)
        return value, reduce(partial(op, "+"), slopes)

    def _reduction(self, expr: ir.Reduce, when: Expr | None) -> Pair:
        def total(terms: Expr, name: str = "+") -> Expr:
            return build.reduce(name, expr.axes, terms)

        x, slope = self.pair(expr.args[0], when)
        assert slope
        if expr.name == "+":
            return total(x), total(slope)
        x = self.keep(x, when)
        value = self.keep(total(x, expr.name), when)
        if expr.name == "*":  # the product of the other factors, of which any may be zero
            zeros = self.keep(total(op("not", x)), when)
            safe = op("if", x, x, ONE)
            rest = op("/", self.keep(total(safe, "*"), when), safe)
            return value, total(
                op("scale", slope, op("if", op("==", zeros, op("not", x)), rest, ZERO))
            )
        chosen = op("==", x, value)  # elements that tie share the slope
        return value, op("*", total(op("if", chosen, slope, ZERO)), op("/", ONE, total(chosen)))


_parsed = cache(parse_expression)


def _filled(formula: tree.Expr, values: Mapping[str, Expr]) -> Expr:
    match formula:
        case tree.Number(value):
            return ir.Const(value)
        case tree.Name(name):
            return values[name] if name in values else ir.Const(tree.CONSTANTS[name])
        case tree.Call(tree.Name("digamma"), (x,)):
            return _digamma(_filled(x, values))
        case tree.Apply(name, args) | tree.Call(tree.Name(name), args):
            return op(name, *(_filled(arg, values) for arg in args))
    raise AssertionError(formula)


def _digamma(x: Expr) -> Expr:
    """For x > 0, to 2e-14: ten steps of the recurrence, and then the asymptotic series."""
    *steps, far = (op("+", x, ir.Const(float(step))) for step in range(11))
    series = "ln(x) - 0.5 / x - r * (1/12 - r * (1/120 - r * (1/252 - r * (1/240 - r / 132))))"
    start = _filled(_parsed(series), {"x": far, "r": op("/", ONE, op("*", far, far))})
    return reduce(partial(op, "-"), (op("/", ONE, step) for step in steps), start)
