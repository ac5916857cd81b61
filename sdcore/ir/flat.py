"""The flat model, and what can be told from its equations."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple, get_args

import numpy as np

from sdcore import ir
from sdcore.errors import Span
from sdcore.ir import build, graph, links
from sdcore.ir.causes import Causes
from sdcore.ir.dimensions import Dimension
from sdcore.ir.exposure import Exposure, made_from
from sdcore.ir.tables import Curve, segments
from sdcore.support.arrays import Floats, Integers, Mask
from sdcore.support.calendars import Calendar, when
from sdcore.syntax import tree
from sdcore.syntax.tree import NA, Check, Component, key

ROLES: tuple[ir.Role, ...] = get_args(ir.Role)


class Controls(NamedTuple):
    start: ir.Variable
    stop: ir.Variable
    dt: ir.Variable
    save: ir.Variable


class Timing(NamedTuple):
    """The hidden variables that the time line defines."""

    now: ir.Variable  # the time at the start of the step
    time: ir.Variable  # the same, but moved on in Runge-Kutta stages
    start_time: ir.Variable
    stop_time: ir.Variable
    dt: ir.Variable
    save_every: ir.Variable
    relative: ir.Variable  # tolerance
    absolute: ir.Variable
    shortest: ir.Variable  # the time constant, in steps, that a call's method can follow


class Delay(NamedTuple):
    """How long a pipeline takes, or one stage of a delay, at each position of `axes`."""

    variable: ir.Variable | None
    span: Span | None
    axes: tuple[ir.Axis, ...]
    time: ir.Expr
    pipeline: bool
    stock: ir.Variable | None = None  # that it drains


class Extent(NamedTuple):
    """A dimension whose size is the initial value of `variable`, and the room it was given."""

    variable: ir.Variable
    size: float
    name: str
    elastic: bool  # the standard library's equations allow for spare room; users' may not
    instance: str  # of the component that declares it


class Usage(NamedTuple):
    """Of an elastic dimension's `room`, only as many elements as `counter` says are in use."""

    name: str
    counter: ir.Variable
    room: int
    loops: Mapping[ir.Axis, int]  # along it, each with the position at which it starts


class Shape(NamedTuple):
    """The hidden variables of a table whose points are worked out, each with all its elements.

    An element with fewer points than the others repeats its last.
    """

    xs: list[ir.Variable]
    ys: list[ir.Variable]
    slopes: list[ir.Variable]  # from each point on; the last has that of the one before
    points: ir.Variable  # how many there are

    @property
    def variables(self) -> list[ir.Variable]:
        return [*self.xs, *self.ys, *self.slopes, self.points]


class Expansion(NamedTuple):
    """A call of a component: each argument that it read, which were given, and what it came to."""

    component: Component
    arguments: Mapping[str, ir.Expr]
    given: frozenset[str]
    result: ir.Expr


@dataclass(frozen=True, eq=False)
class Flat:
    """A model with components expanded, names resolved and equations in order."""

    variables: Mapping[str, ir.Variable]
    equations: tuple[ir.Equation, ...]
    initial: tuple[ir.Statement, ...]  # every variable's value at the start
    step: tuple[ir.Statement, ...]  # the values that follow from the state
    tables: Mapping[ir.Variable, Mapping[int, Curve]]  # the points of each element
    modes: Mapping[ir.Variable, str]  # how each table and data series is read
    rings: Mapping[ir.Variable, ir.Variable]  # each ring buffer, and its longest lag in steps
    extents: tuple[Extent, ...]
    checks: Mapping[ir.Variable, tuple[Check, Span | None]]
    expansions: Mapping[ir.Expr, Expansion]  # lets writers put calls back
    dimensions: Mapping[str, Dimension]  # by key
    delays: tuple[Delay, ...]  # those that are counted in steps
    clock: Timing
    controls: Controls  # the user's own variables, where the time line just names one
    line: tree.Clock
    calendar: Calendar | None  # if the time line has dates
    shapes: Mapping[ir.Variable, Shape]
    instants: frozenset[str]  # with a calendar, the keys of the parameters that are times
    # Under a scenario, what has each changed variable's own equations, and then any copies of that.
    heirs: Mapping[ir.Variable, Sequence[ir.Variable]]
    usages: tuple[Usage, ...]

    def studied(self) -> Flat:
        """With what every run asks of it worked out, so that it is kept with that."""
        _ = self.public, self.changing, self.unsupplied
        return self

    @cached_property
    def public(self) -> dict[str, ir.Variable]:
        """The variables that users know, by key."""
        return {key(v.name): v for v in self.variables.values() if v.declaration}

    @cached_property
    def causes(self) -> Causes:
        return Causes(self)

    @cached_property
    def changing(self) -> set[ir.Variable]:
        return links.changing(self.equations, self.clock.now)

    @cached_property
    def shaping(self) -> set[ir.Variable]:
        """What the time grid and the sizes of buffers and dimensions depend on."""
        roots = [*self.controls, *self.rings.values(), *(e.variable for e in self.extents)]
        return graph.reachable(roots, links.needs(self.equations))

    def is_number(self, variable: ir.Variable) -> bool:
        """Whether it is worked out from written numbers alone."""
        nodes = (node for e in self.definitions[variable] for node in ir.walk(e.value))
        return variable not in self.changing and all(
            isinstance(node, ir.Ref) and node.variable.kind == "constant"
            for node in nodes
            if isinstance(node, ir.Indexed)
        )

    @cached_property
    def timing(self) -> set[ir.Variable]:
        """What the time grid depends on."""
        return graph.reachable(self.controls, links.needs(self.equations))

    @cached_property
    def sizing(self) -> set[ir.Variable]:
        """What the sizes of the model's own dimensions depend on."""
        roots = (extent.variable for extent in self.extents if not extent.elastic)
        return graph.reachable(roots, links.needs(self.equations))

    def end_to_end(self, names: Sequence[str]) -> dict[ir.Variable, int]:
        """Where each of these variables starts, if their elements follow one another."""
        variables = [self.variables[name] for name in names]
        starts = accumulate((variable.size for variable in variables), initial=0)
        return dict(zip(variables, starts, strict=False))

    def why_fixed(self, variable: ir.Variable) -> str:
        """What it settles before a run can begin, if anything."""
        if variable in self.timing:
            return "sets the time steps"
        return "sets the size of a dimension" if variable in self.sizing else ""

    @cached_property
    def felt(self) -> set[ir.Variable]:
        """All but the variables that matter only through initial values."""
        stepwise = [equation for equation in self.equations if equation.role != "init"]
        read = {node.variable for equation in self.equations for node in equation.reads}
        unread = (v for v in self.public.values() if v not in read)
        return graph.reachable([*self.changing, *unread], links.needs(stepwise))

    @cached_property
    def ring_starts(self) -> dict[ir.Variable, ir.Variable]:
        """For each constant that an equation gives in place of a ring's past, that ring."""
        starts: dict[ir.Variable, ir.Variable] = {}
        for equation in self.equations if self.rings else ():
            read = [n.variable for n in made_from(equation.value) if isinstance(n, ir.Reading)]
            for ring in filter(self.rings.__contains__, read):
                pushed = {node.variable for e in self.definitions[ring] for node in e.reads}
                fixed = (v for v in read if v in self.definitions and v not in self.changing)
                starts |= {v: ring for v in fixed if v.size == ring.size and v not in pushed}
        return starts

    @cached_property
    def looked_up(self) -> set[ir.Variable]:
        """The tables and data series that other equations read at a point of their own choice."""
        reads = ((e.variable, node) for e in self.equations for node in e.reads)
        return {n.variable for v, n in reads if type(n) is ir.Lookup and n.variable is not v}

    def when(self, time: float) -> str:
        return when(time, self.calendar)

    def segments(self, table: ir.Variable, points: Curve | None, mode: str) -> Floats:
        """The rows that an element of a table or data series has with these points."""
        if table.kind == "data":
            return segments(points, mode)
        return segments(points, mode, np.nan, early=self.line.rules == "vensim")

    @cached_property
    def exposure(self) -> Exposure:
        return Exposure(self.equations, set(self.unsupplied))

    @cached_property
    def _undefined(self) -> list[ir.Variable]:
        """The variables whose equations have a `nan`, or give `inf` as a value."""

        def is_meant(equation: ir.Equation) -> bool:
            nodes = [node for node in made_from(equation.value) if node is not build.NAN]
            if any(np.isnan(_numbers(node)).any() for node in nodes if build.is_static(node)):
                return True
            if not equation.variable.declaration:
                return False
            results = [equation.value]
            for node in results:
                results += node.args[1:] if isinstance(node, ir.Op) and node.name == "if" else ()
            endless = (np.isinf(_numbers(n)).any() for n in results if build.is_static(n))
            return any(map(is_out_of_range, nodes)) or any(endless)

        return [equation.variable for equation in self.equations if is_meant(equation)]

    def open_ended(self, endless: Iterable[str] = ()) -> set[ir.Variable]:
        """What may be meant to be NaN or infinite, if the `endless` are set to `inf`."""
        sources = [*self._undefined, *(self.variables[name] for name in endless)]
        if not sources:
            return set()
        stocks = {equation.variable for equation in self.equations if equation.role == "rate"}
        users = links.dependents([e for e in self.equations if e.variable not in stocks])
        return graph.reachable(sources, users) - stocks

    def watched(self, outputs: Iterable[tuple[str, int | None]]) -> dict[ir.Variable, Integers]:
        """The elements of the outputs that must be finite. Stocks are watched in any case."""
        asked: dict[ir.Variable, Mask] = {}
        for name, element in outputs:
            variable = self.variables[name]
            if variable.declaration and variable.kind != "stock":
                mask = asked.setdefault(variable, np.zeros(variable.size, bool))
                mask[slice(None) if element is None else element] = True
        found = {}
        for variable in asked:
            if len(elements := np.flatnonzero(self.written(variable) & asked[variable])):
                found[variable] = elements
        return found

    def written(self, variable: ir.Variable, roles: tuple[ir.Role, ...] = ROLES) -> Mask:
        """The elements that have an equation in one of these roles."""
        if (variable, roles) not in self._written:
            mask = np.zeros(variable.size, bool)
            for equation in self.definitions[variable]:
                mask[equation.elements()] |= equation.role in roles
            self._written[variable, roles] = mask
        return self._written[variable, roles]

    @cached_property
    def _written(self) -> dict[object, Mask]:
        return {}

    @cached_property
    def _trusting(self) -> list[ir.Equation]:
        """The equations that do not test for `na`. One that does is taken to expect it."""
        return [
            equation
            for equation in self.equations
            if not any(type(n) is ir.Const and n.value == NA for n in ir.walk(equation.value))
        ]

    @cached_property
    def unsupplied(self) -> dict[ir.Variable, tuple[set[int], bool]]:
        """Elements of data series that are read but have no points, and if all stocks need them."""
        empty = {}
        for variable in (v for v in self.modes if v.kind == "data"):
            own = (e.elements() for e in self.definitions[variable] if type(e.value) is ir.Lookup)
            elements = {at for some in own for at in some.ravel().tolist()}
            if missing := elements - self.tables.get(variable, {}).keys():
                empty[variable] = missing
        if not empty:
            return {}
        trusting = self._trusting
        found: dict[ir.Variable, set[int]] = {}
        readers: dict[ir.Variable, list[ir.Variable]] = {}
        for equation in trusting:
            for node in equation.reads:
                if node.variable in empty and node.variable is not equation.variable:
                    read = node.index.grid(list(node.index.terms)).ravel().tolist()
                    if missing := empty[node.variable].intersection(read):
                        found.setdefault(node.variable, set()).update(missing)
                        readers.setdefault(node.variable, []).append(equation.variable)
        stocks = {equation.variable for equation in self.equations if equation.role == "rate"}
        users = links.dependents(trusting)
        return {
            series: (missing, bool(stocks) and stocks <= graph.reachable(readers[series], users))
            for series, missing in found.items()
        }

    @cached_property
    def definitions(self) -> dict[ir.Variable, list[ir.Equation]]:
        found: dict[ir.Variable, list[ir.Equation]] = {v: [] for v in self.variables.values()}
        for equation in self.equations:
            found[equation.variable].append(equation)
        return found


def is_out_of_range(node: ir.Expr) -> bool:
    """A subscript that is known to be out of range is like an element without an equation."""
    return node.args[-1:] == (build.NAN,) and build.is_static(node.args[0])


def _numbers(static: ir.Expr) -> Any:
    return static.variable.values if isinstance(static, ir.Ref) else build.static(static, ())
