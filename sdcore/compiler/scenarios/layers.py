"""The hidden variables that scenarios put between a variable's own equations and its readers."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from sdcore import ir
from sdcore.compiler.traits.network import formula
from sdcore.ir.flat import Flat
from sdcore.syntax import tree
from sdcore.syntax.binding import Declared, Label, Value
from sdcore.syntax.tree import Expr, Name, key


@dataclass(frozen=True)
class Line:
    """A change whose numbers are the names of `inputs`, which a call sets.

    Its target is spelt as the flat model has it, with a name for each subscript.
    """

    change: tree.Change
    inputs: tuple[tree.Variable, ...] = ()
    mask: Expr | None = None  # of inputs, and true for the elements that it reaches

    @property
    def parts(self) -> list[Expr]:
        return [part for part in (self.change.value, self.change.start, self.change.until) if part]

    @property
    def where(self) -> tuple[str, ...]:
        return tuple(label.name for label in tree.names(*self.change.target.subscripts))


def substituted(expr: Expr, rule: Callable[[Expr], Expr | None]) -> Expr:
    """Replace the outermost parts for which the rule gives something. Subscripts are left."""
    if (new := rule(expr)) is not None:
        return new
    match expr:
        case tree.Apply():
            return replace(expr, args=tuple([substituted(arg, rule) for arg in expr.args]))
        case tree.Call():
            args = tuple([substituted(arg, rule) for arg in expr.args])
            named = [(k, v if k == "over" else substituted(v, rule)) for k, v in expr.keywords]
            return replace(expr, args=args, keywords=tuple(named))
        case tree.List():
            items = [substituted(i, rule) if isinstance(i, tree.Node) else i for i in expr.items]
            return replace(expr, items=tuple(items))
        case tree.Pairs():
            xs, ys = (tuple([substituted(p, rule) for p in side]) for side in (expr.xs, expr.ys))
            return replace(expr, xs=xs, ys=ys)
    return expr


def scheduled(time: Expr, start: Expr | None, until: Expr | None) -> list[Expr]:
    """The tests of a schedule. A multiple of a decimal step may fall just short of its bound."""
    tests = (("now + dt / 1e6 >= bound", start), ("now + dt / 1e6 < bound", until))
    return [formula(test, now=time, bound=bound) for test, bound in tests if bound]


def during(line: Line) -> Expr | None:
    """A schedule is decided as each step begins, so that no Runge-Kutta stage sees a jump."""
    tests = scheduled(formula("held(time)"), line.change.start, line.change.until)
    return formula("held(test)", test=all_of(tests)) if tests else None


def all_of(tests: Sequence[Expr]) -> Expr:
    return tree.Apply("and", (tests[0], all_of(tests[1:]))) if tests[1:] else tests[0]


def is_curve(flat: Flat, variable: ir.Variable) -> bool:
    """Whether equations read it at points of their own choice."""
    return variable.kind == "table" or variable in flat.looked_up or variable in flat.shapes


def heir(name: str) -> str:
    return f"{name}#own"


class Layers:
    def __init__(self, module: tree.Module, flat: Flat) -> None:
        self.flat, self.names = flat, Declared(module.body)
        self.declared = {key(v.name): v for v in module.body if isinstance(v, tree.Variable)}
        self.top: dict[ir.Variable, str] = {}  # the latest layer of each variable with an heir
        self.dims: dict[ir.Variable, tuple[str, ...]] = {}  # of its helpers
        self.owners: dict[str, ir.Variable] = {}  # of heirs and helpers
        self.helpers: dict[str, tree.Variable] = {}
        self.inputs: set[str] = set()  # the helpers that a call sets
        self.others: list[tree.Declaration] = []  # what else the helpers need
        self._count = itertools.count(1)

    def target(self, line: Line) -> ir.Variable:
        return self.flat.variables[line.change.target.name]

    def variable(self, name: Name) -> ir.Variable | None:
        """The model's variable that a name means."""
        valued = isinstance(self.names.meaning(name), Value)
        return self.flat.public.get(key(name.name)) if valued else None

    def renamed(self, expr: Expr, rule: Callable[[Expr], Expr | None]) -> Expr:
        """As `substituted`, but an element or a dimension is never taken for a variable."""
        labels = {id(name) for name, meaning in self.names.bind(expr) if isinstance(meaning, Label)}

        def within(node: Expr) -> Expr | None:
            if id(node) in labels:
                return node
            if isinstance(node, Name) and node.subscripts:
                parts = tuple([substituted(part, within) for part in node.subscripts])
                node = replace(node, subscripts=parts)
                return rule(node) or node
            return rule(node)

        return substituted(expr, within)

    def kind(self, name: Name) -> str:
        found = self.helpers.get(name.name) or self.variable(name)
        return found.kind if found else ""

    def fresh(self, variable: ir.Variable, word: str) -> str:
        return f"{variable.name}#{word}{next(self._count)}"

    def open(self, variable: ir.Variable) -> None:
        """Give a variable an heir."""
        if variable in self.top:
            return
        self.top[variable], self.owners[heir(variable.name)] = heir(variable.name), variable
        item = self.declared.get(key(variable.name))
        dims = list(item.dims) if item else [dimension.name for dimension in variable.dims]
        for place, name in enumerate(dims):
            if key(name) in map(key, dims[:place]):  # an equation for all needs a second axis
                dims[place], elements = self.fresh(variable, "axis"), variable.dims[place].elements
                self.others.append(tree.Dimension(dims[place], elements, name, hidden=True))
        self.dims[variable] = tuple(dims)

    def add(self, variable: ir.Variable, item: tree.Variable) -> Name:
        """A helper, which has the variable's dimensions unless it is a parameter.

        Scenarios of one form share their code, so it is located at the variable and not the line.
        """
        assert variable.declaration
        span, initial = variable.declaration.span, variable.is_state
        equations = [replace(e, role="init" if initial else e.role) for e in item.equations]
        self.owners[item.name] = variable
        self.helpers[item.name] = replace(
            item,
            dims=() if item.kind == "param" else self.dims[variable],
            equations=tuple(self._located(variable, replace(e, span=span)) for e in equations),
            hidden=True,
            owner=variable.name,
            span=span,
        )
        return Name(item.name)

    def define(self, variable: ir.Variable, word: str, *equations: tree.Equation) -> Name:
        return self.add(variable, tree.Variable("aux", self.fresh(variable, word), (), equations))

    def _located(self, variable: ir.Variable, equation: tree.Equation) -> tree.Equation:
        """Where a variable has one dimension twice, its helpers need their subscripts spelt out."""
        if len(set(variable.dims)) == len(variable.dims):
            return equation
        labels = tuple(map(Name, equation.where or self.dims[variable]))

        def rule(node: Expr) -> Name | None:
            if not isinstance(node, Name) or node.subscripts or self.kind(node) == "param":
                return None
            own = self.owners.get(node.name) is variable
            return replace(node, subscripts=labels) if own else None

        return replace(equation, value=substituted(equation.value, rule))

    def push(self, line: Line, value: Expr) -> None:
        variable = self.target(line)
        below = Name(self.top[variable])
        if tests := [*filter(None, (line.mask, during(line)))]:
            value = tree.Apply("if", (all_of(tests), value, below))
        rest = [tree.Equation("value", below)] if line.where else []
        layer = self.define(variable, "layer", *rest, tree.Equation("value", value, line.where))
        self.top[variable] = layer.name

    def shown(self, variable: ir.Variable, item: tree.Variable) -> tuple[tree.Equation, ...]:
        """The equations that make a variable its top layer. Elements that have none get none."""
        role: tree.Role = "init" if variable.is_state else "value"
        pieces = [e for e in item.equations if e.role in ("value", "init")]
        if item.kind == "data" or any(not e.where for e in pieces):
            pieces = [tree.Equation(role, tree.Number(0), self.whole(variable), span=item.span)]
        top = Name(self.top[variable])
        distinct = {(tuple(map(key, e.where)), e.excepts): e for e in pieces}.values()
        return tuple(self._located(variable, replace(e, role=role, value=top)) for e in distinct)

    def whole(self, variable: ir.Variable) -> tuple[str, ...]:
        return () if len(set(variable.dims)) == len(variable.dims) else self.dims[variable]
