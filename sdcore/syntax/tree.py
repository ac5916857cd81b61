"""The one syntax tree that every dialect is read into. Spans take no part in equality."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from functools import lru_cache
from operator import attrgetter
from typing import Any, Literal, TypeGuard, TypeVar, cast, dataclass_transform, get_args

from sdcore.errors import Diagnostic, Span

T = TypeVar("T")

# Vensim's "not available": a finite number, so that models can test for it with `=`.
NA = -(2.0**110)

Kind = Literal["param", "aux", "flow", "stock", "state", "table", "data"]
Role = Literal["value", "init", "rate", "next"]
Method = Literal["euler", "rk2", "midpoint", "rk4", "midpoint_auto", "rk4_auto"]
METHODS: tuple[Method, ...] = get_args(Method)
Rules = Literal["vensim", "xmile"]
Order = Literal["dmy", "mdy", "ymd"]  # of the day, the month and the year in a file's dates
MODES = ("interpolate", "extrapolate", "hold", "forward", "raw")  # of reading a table
TIME_NAMES = ("time", "dt", "start_time", "stop_time", "save_every")
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
CONSTANTS = {"pi": math.pi, "na": NA, "nan": math.nan, "inf": math.inf}


@lru_cache(maxsize=1 << 16)
def key(name: str) -> str:
    """A name's identity: case is ignored, and runs of spaces and underscores are alike."""
    return "_".join(unicodedata.normalize("NFC", name).casefold().replace("_", " ").split())


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(kind: type[T]) -> type[T]:
    """A frozen dataclass to the type checker. A real one is slow to define and to instantiate."""
    made: Any = dataclass(slots=True, eq=False)(kind)
    identity = attrgetter("__class__", *(each.name for each in fields(made) if each.compare))
    made.__eq__ = lambda own, other: type(own) is type(other) and identity(own) == identity(other)
    made.__hash__ = lambda own: hash(identity(own))
    return cast(type[T], made)


@record
class Node:
    span: Span | None = field(default=None, compare=False, repr=False, kw_only=True)


@record
class Link:
    """The file that some values were read from."""

    file: str
    heading: str = ""  # the name that they were found by
    sheet: str = ""
    order: Order | None = None
    # The call of `cells` that read them, or what serves the elements that the file leaves out.
    equation: Equation | None = None
    vendors: bool = False  # they were found by a vendor's rules, which `from` may not share


@record
class Linkable(Node):
    link: Link | None = field(default=None, compare=False, repr=False, kw_only=True)


@record
class Number(Linkable):
    value: float


@record
class Date(Linkable):
    """A time, which the model's calendar turns into a number."""

    value: datetime


@record
class Text(Node):
    value: str


@record
class Name(Node):
    """A variable, dimension or element. `outer` (written `name$`) skips a component's own names."""

    name: str
    subscripts: tuple[Expr, ...] = ()
    outer: bool = False


@record
class Each(Node):
    """`Dimension!`: an axis that the enclosing reduction or component call takes whole."""

    name: str


@record
class Apply(Node):
    """An operator as `.sd` spells it; `neg` is the unary minus, and `if` has three arguments."""

    operator: str
    args: tuple[Expr, ...]


@record
class Call(Node):
    """A call of a table, a component or a builtin."""

    function: Name
    args: tuple[Expr, ...]
    keywords: tuple[tuple[str, Expr], ...] = ()


@record
class List(Linkable):
    """One item per element, last dimension fastest. `shape` is the nesting, if it was written."""

    items: tuple[float | Expr, ...]
    shape: tuple[int, ...] = field(default=(), compare=False)


@record
class Points(Linkable):
    xs: tuple[float, ...]
    ys: tuple[float, ...]


@record
class Pairs(Node):
    """Points that are not all plain numbers."""

    xs: tuple[Expr, ...]
    ys: tuple[Expr, ...]


Expr = Number | Date | Text | Name | Each | Apply | Call | List | Points | Pairs


@record
class Equation(Node):
    """Defines the elements in `where` (all, if empty) less `excepts`. Later equations win."""

    role: Role
    value: Expr
    where: tuple[str, ...] = ()
    excepts: tuple[tuple[str, ...], ...] = ()


@record
class Bounds:
    low: float | None = None
    high: float | None = None
    increment: float | None = None
    # The ends that are written as dates. Loading gives them their numbers.
    dates: tuple[Date | None, Date | None] = field(default=(None, None), repr=False)


CONVEYOR_FLAGS = ("discrete", "exponential", "successive", "ordered", "single", "whole")
# The traits that each kind of variable may have, with the options of each.
TRAITS: dict[str, dict[str, tuple[str, ...]]] = {
    "stock": {
        "nonnegative": (),
        "conveyor": (
            *("transit", "longest", "capacity", "limit", "sample", "arrest", "contents"),
            *CONVEYOR_FLAGS,
        ),
        "queue": ("contents",),
    },
    "flow": {
        "nonnegative": (),
        "leak": ("from", "to", "whole"),
        "spread": ("even", "destination", "source", "profile"),
        "overflow": (),
    },
}
# The options that take no value.
FLAGS = (*CONVEYOR_FLAGS, "even", "destination", "source")


@record
class Trait(Node):
    """A line such as `conveyor transit 3, discrete`. A flag's value is None."""

    name: str
    options: tuple[tuple[str, Expr | None], ...] = ()


@record
class Prior(Node):
    """What is believed of a parameter before the data. `low` and `high` cut the distribution."""

    distribution: Call
    low: Expr | None = None
    high: Expr | None = None


FILED = ("param", "table", "data")  # the kinds that `from` can read


@record
class Variable(Node):
    kind: Kind
    name: str
    dims: tuple[str, ...] = ()
    equations: tuple[Equation, ...] = ()
    units: str = ""
    doc: str = ""
    group: str = ""
    bounds: Bounds = Bounds()
    inflows: tuple[Name, ...] = ()
    outflows: tuple[Name, ...] = ()
    mode: str = "interpolate"  # of a table or data series
    has_mode: bool = field(default=False, compare=False, repr=False)  # its line names that
    file: str = ""  # where a data series, a parameter or a table comes from
    sheet: str = field(default="", repr=False)
    order: Order | None = field(default=None, repr=False)
    heading: str = field(default="", compare=False)  # its name there
    traits: tuple[Trait, ...] = ()
    prior: Prior | None = None
    hidden: bool = False  # made by the compiler, and left out of results
    # Of a scenario's helper: the variable that it serves, and whether it has that one's equations.
    owner: str = field(default="", repr=False)
    inherits: bool = field(default=False, repr=False)

    def trait(self, name: str) -> Trait | None:
        return next((trait for trait in self.traits if trait.name == name), None)


@record
class Mapping:
    """Pairs a dimension's elements with `order` (elements or subranges), or else with `target`."""

    target: str
    order: tuple[str, ...] = ()


@record
class Dimension(Linkable):
    """Listed elements, a subrange of `parent`, a second axis over it, or the numbers `between`."""

    name: str
    elements: tuple[str, ...] = ()
    parent: str = ""
    between: tuple[Expr, Expr] | None = None
    mappings: tuple[Mapping, ...] = ()
    doc: str = ""
    hidden: bool = False
    file: str = field(default="", repr=False)  # that lists its elements
    sheet: str = field(default="", repr=False)


@record
class Use(Node):
    """A named instance of a component. Each equation's value is a call."""

    name: str
    dims: tuple[str, ...]
    equations: tuple[Equation, ...]
    doc: str = ""


@record
class Check(Node):
    """A condition that must hold. With `ends`, the run is over once it does not."""

    condition: Expr
    doc: str = ""
    ends: bool = False


@record
class Observe(Node):
    """How each point of a data series scatters about the model."""

    data: Name
    distribution: Call
    doc: str = ""


@record
class Parameter(Node):
    name: str
    dims: tuple[str, ...] = ()
    default: Expr | None = None
    units: str = ""


@record
class Component(Node):
    """Equations with parameters. One with a `result` can be called inside an expression."""

    name: str
    parameters: tuple[Parameter, ...]
    body: tuple[Declaration, ...] = ()
    result: Expr | None = None
    doc: str = ""
    units: str = ""  # of the result


@record
class Import(Node):
    path: str
    alias: str = ""


Named = Variable | Dimension | Use | Component


@record
class Replacement(Node):
    """`replace` and a declaration. Like imports, these are gone once the files are joined."""

    declaration: Named


Declaration = Named | Check | Observe | Import | Replacement


TOLERANCE = Number(0.001)  # of an adaptive method by default, as in Vensim


@record
class Clock(Node):
    """The time grid. A control value that is a plain name makes that variable the control."""

    start: Expr = Number(0)
    stop: Expr = Number(100)
    step: Expr = Number(1)
    save: Expr | None = None
    units: str = ""
    method: Method = "euler"
    tolerances: tuple[Expr, ...] = ()  # of an adaptive method: relative, and then absolute
    rules: Rules | None = None  # of the tool whose numbers the model keeps
    averaged: bool = False  # results show a flow's mean over each Runge-Kutta step
    origin: Date | None = None  # of time 0, if that is not the first date of the start
    order: Order | None = field(default=None, repr=False)
    # Which of the optional fields the line gives.
    stated: frozenset[str] = field(default=frozenset(), compare=False, repr=False)


@record
class Change(Node):
    """A scenario's line. It holds for `start <= time < until`, of which either may be open."""

    target: Name
    value: Expr
    start: Expr | None = None
    until: Expr | None = None


@record
class Part(Node):
    """The name of a scenario in a sum."""

    name: str


@record
class Scenario(Node):
    """Its `parts` in order, and then its own changes."""

    name: str
    changes: tuple[Change, ...]
    doc: str = ""
    parts: tuple[Part, ...] = ()


@record
class Origin:
    """A vendor's file that a model has equations from. It also has their diagram."""

    path: str
    prefix: str = ""  # that its names got on import
    datasets: tuple[str, ...] = ()  # that its settings list


@record
class Module:
    """A model. `faults` are those found in reading it; the compiler adds its own to the report."""

    body: tuple[Declaration, ...]
    clock: Clock = Clock()
    synonyms: tuple[tuple[str, ...], ...] = ()  # of units
    scenarios: tuple[Scenario, ...] = ()
    faults: tuple[Diagnostic, ...] = ()
    # The keys of names that a translator left out, as arguments that have no effect here.
    ignored: frozenset[str] = field(default=frozenset(), compare=False, repr=False)
    origins: tuple[Origin, ...] = field(default=(), compare=False, repr=False)
    # The keys of declarations that are no longer their first author's.
    replaced: frozenset[str] = field(default=frozenset(), compare=False, repr=False)

    @property
    def is_statistical(self) -> bool:
        return any(type(item) is Observe or getattr(item, "prior", None) for item in self.body)


def is_tabled(item: Declaration) -> bool:
    """Whether it has constants, elements or cells that are yet to be read from a file."""
    if isinstance(item, Variable) and any(reads_cells(e.value) for e in item.equations):
        return True
    return bool(getattr(item, "file", "")) and getattr(item, "kind", "") != "data"


def reads_cells(expr: Expr) -> TypeGuard[Call]:
    """No function of a model's own takes text, so none can hide this one."""
    if type(expr) is not Call or not expr.args or type(expr.args[0]) is not Text:
        return False
    return key(expr.function.name).removeprefix("std.") == "cells"


def children(expr: Expr) -> tuple[Expr, ...]:
    # These run on every node, and `match` takes several times as long to tell the kinds apart.
    if type(expr) is Name:
        return expr.subscripts
    if type(expr) is Apply:
        return expr.args
    if type(expr) is Call:
        return (expr.function, *expr.args, *[value for _, value in expr.keywords])
    if type(expr) is List:
        return tuple([item for item in expr.items if isinstance(item, Node)])
    if type(expr) is Pairs:
        return tuple(part for pair in zip(expr.xs, expr.ys, strict=True) for part in pair)
    return ()


def walk(*exprs: Expr) -> Iterator[Expr]:
    """The expressions and everything within them, in reading order."""
    pending = list(exprs[::-1])
    while pending:
        yield (node := pending.pop())
        if inner := children(node):
            pending += inner[::-1]


def names(*exprs: Expr) -> list[Name]:
    """The names within expressions, those of functions among them, in reading order."""
    return [node for node in walk(*exprs) if isinstance(node, Name)]


def terms(expr: Expr) -> Iterator[tuple[int, Expr]]:
    """The terms of a sum in reading order, each with its sign. Zeros are left out."""
    pending = [(1, expr)]
    while pending:
        sign, term = pending.pop()
        if isinstance(term, Apply) and term.operator in ("+", "-", "neg"):
            pending.append((sign if term.operator == "+" else -sign, term.args[-1]))
            pending += [(sign, arg) for arg in term.args[:-1]]
        elif term != Number(0):
            yield sign, term


def rewrite(expr: Expr, rule: Callable[[Expr], Expr]) -> Expr:
    """Apply `rule` from the leaves up. A call's function name is left to the rule for the call."""
    if type(expr) is Name:
        if expr.subscripts:
            subscripts = tuple([rewrite(subscript, rule) for subscript in expr.subscripts])
            expr = Name(expr.name, subscripts, expr.outer, span=expr.span)
    elif type(expr) is Apply:
        args = tuple([rewrite(arg, rule) for arg in expr.args])
        expr = Apply(expr.operator, args, span=expr.span)
    elif type(expr) is Call:
        args = tuple([rewrite(arg, rule) for arg in expr.args])
        keywords = tuple([(name, rewrite(value, rule)) for name, value in expr.keywords])
        expr = Call(expr.function, args, keywords, span=expr.span)
    elif type(expr) is List:
        items = [rewrite(i, rule) if isinstance(i, Node) else i for i in expr.items]
        expr = replace(expr, items=tuple(items))
    elif type(expr) is Pairs:
        xs, ys = (tuple([rewrite(part, rule) for part in side]) for side in (expr.xs, expr.ys))
        expr = Pairs(xs, ys, span=expr.span)
    return rule(expr)


def expressions(declaration: Declaration) -> Iterator[Expr]:
    """The whole expressions that a declaration holds."""
    match declaration:
        case Variable():
            yield from (equation.value for equation in declaration.equations)
            yield from declaration.inflows + declaration.outflows
            yield from (value for t in declaration.traits for _, value in t.options if value)
            if prior := declaration.prior:
                yield from filter(None, (prior.distribution, prior.low, prior.high))
        case Observe():
            yield from (declaration.data, declaration.distribution)
        case Use():
            yield from (equation.value for equation in declaration.equations)
        case Dimension():
            yield from declaration.between or ()
        case Check():
            yield declaration.condition
        case Replacement():
            yield from expressions(declaration.declaration)
        case Component():
            yield from (p.default for p in declaration.parameters if p.default)
            yield from (expr for inner in declaration.body for expr in expressions(inner))
            if declaration.result:
                yield declaration.result
