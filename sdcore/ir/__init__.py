"""The flat form that passes and engines share: array assignments over a few kinds of node.

Nodes are compared by identity. Passes make new ones, and change none that another has made.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Literal

import numpy as np

from sdcore.errors import Span
from sdcore.ir.primitives import PRIMITIVES
from sdcore.support.arrays import Floats, Integers
from sdcore.syntax.tree import Kind as DeclaredKind
from sdcore.syntax.tree import Variable as Declaration

if TYPE_CHECKING:
    from sdcore.ir.dimensions import Dimension

SHORT_TABLE = 512

# How an equation gives a value. A `push` feeds a ring buffer, and `add` adds to what is there.
Role = Literal["value", "init", "rate", "next", "push", "add"]
Kind = (
    DeclaredKind
    | Literal[
        "held",  # keeps its value through the stages of a Runge-Kutta step
        "ring",  # a buffer of past values
        "check",  # must be true
        "varies",  # whether what it reads can change, which a call's overrides decide
        "mean",  # a flow's, over the last step
        "input",  # holds a call's override
        "constant",  # has its `values` from the start
    ]
)


@dataclass(eq=False, slots=True)
class Axis:
    """A loop variable that counts from zero."""

    size: int


@lru_cache(4096)
def _shared(content: bytes, scale: int) -> Integers:
    table = np.frombuffer(content, np.int64) * scale
    table.flags.writeable = False
    return table


def _scaled(table: Integers, scale: int) -> Integers:
    """A model has thousands of short tables, but few distinct ones."""
    return _shared(table.tobytes(), scale) if len(table) <= SHORT_TABLE else table * scale


@dataclass(eq=False, slots=True)
class Index:
    """An offset into flat storage: `base`, plus one table entry for each axis.

    Tables express subranges, mappings, shifts, diagonals and transposes alike.
    """

    base: int = 0
    terms: Mapping[Axis, Integers] = field(default_factory=dict)

    @staticmethod
    def along(axis: Axis, table: Sequence[int] | Integers) -> Index:
        if axis.size == 1:
            return Index(int(table[0]))
        return Index(0, {axis: _scaled(np.asarray(table, np.int64), 1)})

    @staticmethod
    def dense(axes: Iterable[Axis]) -> Index:
        """Consecutive offsets, with the last axis fastest."""
        index = ORIGIN
        for axis in axes:
            index = index.nest(axis.size, Index.along(axis, np.arange(axis.size)))
        return index

    def nest(self, size: int, inner: Index) -> Index:
        """The index of element `inner` within block `self`, where blocks hold `size` elements."""
        base = self.base * size
        if not self.terms:
            return Index(base + inner.base, inner.terms) if base else inner
        terms = {axis: _scaled(table, size) for axis, table in self.terms.items()}
        for axis, table in inner.terms.items():
            terms[axis] = terms[axis] + table if axis in terms else table
        return Index(base + inner.base, terms)

    def grid(self, axes: Sequence[Axis]) -> Integers:
        """Every offset, in an array that broadcasts over `axes`."""
        offsets = np.array(self.base, np.int64, ndmin=len(axes))
        for axis, table in self.terms.items():
            offsets = offsets + table.reshape([-1 if axis is other else 1 for other in axes])
        return offsets

    def select(self, choices: Choices) -> Index:
        if not any(axis in choices for axis in self.terms):
            return self
        index = Index(self.base, {a: t for a, t in self.terms.items() if a not in choices})
        for axis, table in self.terms.items():
            if axis in choices:
                replacement, positions = choices[axis]
                index = index.nest(1, Index.along(replacement, table[positions]))
        return index


ORIGIN = Index()

# For some axes: the axis that takes over, and which of the old positions it visits.
Choices = Mapping[Axis, tuple[Axis, Integers]]


@dataclass(eq=False, slots=True)
class Variable:
    """Flat storage. Those without a declaration are hidden from users."""

    name: str
    size: int = 1
    kind: Kind = "aux"
    dims: tuple[Dimension, ...] = ()
    declaration: Declaration | None = None
    owner: Variable | None = None  # the user's variable whose equation made this one
    values: Floats | None = None
    instance: str | None = None  # of the component that declares it, as the prefix of its name

    def __repr__(self) -> str:
        return f"<{self.kind} {self.name}>"

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(dimension.elements) for dimension in self.dims)

    @property
    def is_state(self) -> bool:
        """Whether a call's value gives only its start."""
        return self.kind in ("stock", "state")

    def subscripts(self, element: int) -> tuple[str, ...]:
        """The labels of a flat offset."""
        labels: tuple[str, ...] = ()
        for dimension in reversed(self.dims):
            element, position = divmod(element, len(dimension.elements))
            labels = (dimension.elements[position], *labels)
        return labels

    def label(self, element: int) -> str:
        """`name[north,young]` for a flat offset."""
        return f"{self.name}[{','.join(self.subscripts(element))}]" if self.dims else self.name


@dataclass(eq=False, slots=True)
class Const:
    value: float
    args = ()


@dataclass(eq=False, slots=True)
class Step:
    """The number of steps taken so far."""

    args = ()


@dataclass(eq=False, slots=True)
class Op:
    name: str
    args: tuple[Expr, ...]
    written: bool = False  # a comparison of the modeller's own, and not of the library


@dataclass(eq=False, slots=True)
class Reduce:
    """Combines its one argument over `axes` with the binary primitive `name`."""

    name: str
    axes: tuple[Axis, ...]
    args: tuple[Expr, ...]
    ordered: bool = True  # if not, the result's rounding does not matter


@dataclass(eq=False, slots=True)
class Ref:
    variable: Variable
    index: Index = ORIGIN
    args = ()


@dataclass(eq=False, slots=True)
class Gather:
    """A reference moved by its one argument, and clamped to the variable's storage.

    `reach` lists the moves that can occur, for ordering. None means any.
    """

    variable: Variable
    index: Index
    args: tuple[Expr, ...]
    reach: Integers | None = None


@dataclass(eq=False, slots=True)
class Lookup:
    """A table read at its one argument. `mode` names a rule in `tables.MODES`."""

    variable: Variable
    index: Index
    args: tuple[Expr, ...]
    mode: str


@dataclass(eq=False, slots=True)
class Past:
    """What was pushed into a ring buffer as many steps ago as its one argument says."""

    variable: Variable
    index: Index
    args: tuple[Expr, ...]


@dataclass(eq=False, slots=True)
class Draw:
    """A number uniform in (0, 1) that is a function of seed, run, stream, element and step."""

    stream: int
    index: Index
    args = ()


Expr = Const | Step | Op | Reduce | Ref | Gather | Lookup | Past | Draw
Reading = Ref | Gather | Lookup | Past
Indexed = Reading | Draw


@dataclass(eq=False, slots=True)
class Equation:
    """`variable[index] = value`, at every position of `axes`."""

    variable: Variable
    role: Role
    axes: tuple[Axis, ...]
    index: Index
    value: Expr
    span: Span | None = None
    move: Expr | None = None  # where it writes: as a Gather reads, or for a ring as a Past does
    reads: tuple[Reading, ...] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        nodes = walk(self.value) + walk(self.move) if self.move else walk(self.value)
        self.reads = tuple([node for node in nodes if isinstance(node, Reading)])

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.size for axis in self.axes)

    def elements(self) -> Integers:
        """The offsets that it writes: in its own shape, after any enclosing loop's axis."""
        return self.index.grid(self._enclosed)

    @property
    def _enclosed(self) -> list[Axis]:
        return [*(axis for axis in self.index.terms if axis not in self.axes), *self.axes]

    def with_value(self, value: Expr) -> Equation:
        if value is self.value:
            return self
        return Equation(
            self.variable, self.role, self.axes, self.index, value, self.span, self.move
        )

    def writes(self, node: Expr) -> bool:
        """Whether a node reads just the element being written."""
        return (
            isinstance(node, Ref)
            and node.variable is self.variable
            and node.index.terms.keys() == self.index.terms.keys()
            and np.array_equal(node.index.grid(self._enclosed), self.elements())
        )


@dataclass(eq=False, slots=True)
class Loop:
    """Equations that must be interleaved, position by position."""

    axis: Axis
    body: tuple[Statement, ...]


@dataclass(eq=False, slots=True)
class Repeat:
    """Runs its body, and again while `more` is true in any of the runs that go together."""

    body: tuple[Statement, ...]
    more: Ref


@dataclass(eq=False, slots=True)
class When:
    """Where `test` is false, its body changes nothing that is needed, so an engine may skip it."""

    test: Expr
    body: tuple[Statement, ...]


Statement = Equation | Loop | Repeat | When


def walk(expr: Expr) -> list[Expr]:
    nodes = [expr]
    for node in nodes:
        nodes += node.args
    return nodes


def free_axes(expr: Expr) -> list[Axis]:
    used: dict[Axis, object] = {}
    bound: list[Axis] = []
    for node in walk(expr):
        if type(node) is Reduce:
            bound += node.axes
        elif isinstance(node, Indexed):
            used.update(node.index.terms)
    return [axis for axis in used if axis not in bound]


def count(axes: Iterable[Axis]) -> int:
    return math.prod([axis.size for axis in axes])


def equations(statements: Iterable[Statement]) -> Iterator[Equation]:
    for statement in statements:
        if isinstance(statement, Equation):
            yield statement
        else:
            yield from equations(statement.body)


def transform(
    statements: Iterable[Statement], rule: Callable[[Equation], Equation | None]
) -> tuple[Statement, ...]:
    """Replace each equation, or drop it where the rule gives None."""
    return expand(statements, lambda equation: (new,) if (new := rule(equation)) else ())


def expand(
    statements: Iterable[Statement], rule: Callable[[Equation], Iterable[Equation]]
) -> tuple[Statement, ...]:
    """Replace each equation by any number of them."""
    kept: list[Statement] = []
    for statement in statements:
        if isinstance(statement, Equation):
            kept += rule(statement)
        elif body := expand(statement.body, rule):
            kept.append(replace(statement, body=body))
    return tuple(kept)


def cost(item: Statement | Expr) -> int:
    """The number of nodes evaluated, where a library function counts as a dozen."""
    if type(item) is Ref or type(item) is Const:  # most are
        return 1
    if isinstance(item, Loop):
        return item.axis.size * sum(map(cost, item.body))
    if isinstance(item, Repeat):  # whose rounds are not known ahead, and usually few
        return 2 * sum(map(cost, item.body))
    if isinstance(item, When):
        return sum(map(cost, item.body))
    if isinstance(item, Equation):
        return count(item.axes) * cost(item.value)
    inner = sum([cost(arg) for arg in item.args])
    slow = isinstance(item, Op) and (item.name == "rem" or not PRIMITIVES[item.name].exact)
    return (12 if slow else 1) + inner * (count(item.axes) if isinstance(item, Reduce) else 1)
