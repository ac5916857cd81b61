"""What one kind of call asks of a flat model, and the program that answers it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from sdcore import ir
from sdcore.ir import Statement, Variable
from sdcore.support.arrays import Floats
from sdcore.syntax.tree import Method

PHASES = ("initial", "setup", "evaluate", "save", "advance", "finish")
USUAL_LIMIT, USUAL_EXACT = 128, 8  # elements, for estimates of cost


class Override(NamedTuple):
    """Elements (all, if None) that a call sets: alike in all runs, per run, or over time."""

    name: str
    elements: tuple[int, ...] | None
    kind: Literal["fixed", "per run", "series"]
    points: int = 0  # of a series for each run


class Derived(NamedTuple):
    """Asks for slopes along some of the overrides, each named with its elements."""

    mode: Literal["forward", "reverse"]
    along: tuple[tuple[str, tuple[int, ...] | None], ...]


class Carried(NamedTuple):
    """Asks for a program that hands its state on through the batch."""

    resumed: bool  # it takes steps from a given state. If not, it only gives the first state.
    lags: tuple[tuple[str, int], ...]  # how many steps of each ring belong to the state


@dataclass(frozen=True, kw_only=True)
class Variant:
    """The choices that a job hands to the compiler as they are."""

    method: Method = "euler"
    dense: bool = False  # save constants in every row too
    initial: bool = False  # only the values at the start are wanted
    watched: bool = False  # the run fails if an output is NaN or infinite
    flagged: bool = False  # follow every `na` exactly, and not only the gaps of data
    raw: bool = False  # give values as equations read them, `na` among them
    rounded: bool = False  # round a decimal time as Vensim does
    endless: tuple[str, ...] = ()  # the overrides that have `inf` among their values
    opened: tuple[str, ...] = ()  # variables that follow one input, but where that is NaN
    derived: Derived | None = None
    carried: Carried | None = None


@dataclass(frozen=True)
class Request(Variant):
    """All that code is specialised to. It holds no values."""

    outputs: tuple[tuple[str, int | None], ...]  # variables, each whole or one element
    overrides: tuple[Override, ...] = ()


class Input(NamedTuple):
    """Where an override's values start, among the per-run inputs or the fixed ones."""

    variable: Variable
    per_run: bool
    start: int


class Column(NamedTuple):
    """Where an output's `size` values lie: in each saved row, or once among the constants."""

    store: Literal["series", "constants"]
    start: int
    size: int


class Slopes(NamedTuple):
    """What a program with derivatives has beside its values."""

    twins: Mapping[Variable, Variable]  # hold the slopes. A ring's twin is as long as that ring.
    jumping: tuple[int, ...]  # the places of the overrides that move the outputs only in jumps
    switching: tuple[int, ...]  # those of the overrides that may move them in jumps too
    tapes: frozenset[Variable] = frozenset()  # rings as long as the run


class Limit(NamedTuple):
    """A loop that starts at the element `first` need not go past so many elements."""

    elements: Variable
    first: int
    exact: bool = False  # it must not: the rest are left over from other steps, and not blank


class Handed(NamedTuple):
    """The state at the end of the constants, and of the per-run inputs if it is resumed."""

    size: int
    places: Mapping[str, int]  # of each variable within it


@dataclass(frozen=True, eq=False)
class Program:
    """An engine runs `initial` and `setup`, then `evaluate`, `save` and `advance` in each step.

    It stops before the last step's `advance`, and runs `finish`. To carry on, perhaps with other
    inputs, it does the same without `initial`.
    """

    inputs: tuple[Input, ...]  # those that are read
    initial: tuple[Statement, ...]
    setup: tuple[Statement, ...]
    evaluate: tuple[Statement, ...]
    save: tuple[Statement, ...]  # fills `row`
    advance: tuple[Statement, ...]
    finish: tuple[Statement, ...]  # fills `constants`, whose first element is NaN if the run failed
    row: Variable
    constants: Variable
    columns: tuple[Column | Floats, ...]  # one per output; an array if it is known already
    varying: frozenset[Variable]  # those that can differ between runs
    state: tuple[Variable, ...]  # with `rings`, all that one step hands to the next
    known: Mapping[Variable, Floats]  # variables that were folded away
    spoilt: Mapping[Variable, int]  # where among the constants it says if `na` reached a stock
    flagged: bool  # whether that is sure. If not, the stock was only seen to be huge.
    tally: int | None = None  # where among the constants the sum of all rows is
    limits: Mapping[ir.Axis, Limit] = field(default_factory=dict)
    slopes: Slopes | None = None
    handed: Handed | None = None

    @cached_property
    def equations(self) -> tuple[ir.Equation, ...]:
        return tuple(e for phase in PHASES for e in ir.equations(getattr(self, phase)))

    @cached_property
    def variables(self) -> tuple[Variable, ...]:
        """Those that need storage."""
        found = dict.fromkeys(given.variable for given in self.inputs)
        for equation in self.equations:
            found[equation.variable] = None
            for node in equation.reads:
                if node.variable.values is None and not isinstance(node, ir.Lookup):
                    found[node.variable] = None
        return tuple(v for v in found if v is not self.row and v is not self.constants)

    @cached_property
    def rings(self) -> tuple[Variable, ...]:
        return tuple(variable for variable in self.variables if variable.kind == "ring")

    def lags(self, own: Mapping[Variable, float]) -> Mapping[Variable, float]:
        """How far back each ring is read, if the model's `own` rings are read so far."""
        if not self.slopes:
            return own
        twins = {twin: own[ring] for ring, twin in self.slopes.twins.items() if ring in own}
        return {**own, **twins, **dict.fromkeys(self.slopes.tapes, math.inf)}

    @cached_property
    def tables(self) -> dict[tuple[Variable, str], int]:
        """Each table and way of reading it, with the number of its first element among all."""
        first: dict[tuple[Variable, str], int] = {}
        total = 0
        for equation in self.equations:
            for node in equation.reads:
                if isinstance(node, ir.Lookup) and (node.variable, node.mode) not in first:
                    first[node.variable, node.mode] = total
                    total += node.variable.size
        return first

    def studied(self) -> Program:
        """With what every run asks of it worked out, so that it is kept with that."""
        _ = self.rings, self.tables, self.step_cost, self.nodes, self.is_finite
        return self

    @cached_property
    def is_finite(self) -> bool:
        """Whether all the outputs that are known already are."""
        known = [column for column in self.columns if not isinstance(column, Column)]
        return bool(np.isfinite(np.concatenate([[], *known])).all())

    @cached_property
    def nodes(self) -> int:
        return sum(len(ir.walk(equation.value)) for equation in self.equations)

    @cached_property
    def step_cost(self) -> int:
        """Roughly the operations in one step of one run."""
        statements = (*self.evaluate, *self.save, *self.advance)
        return 1 + sum(ir.cost(s) // max([1, *self._spare(s)]) for s in statements)

    def _spare(self, statement: Statement) -> Iterator[int]:
        """By which factors its loops are usually shorter than their room."""
        for axis in self.limited(statement):
            yield axis.size // (USUAL_EXACT if self.limits[axis].exact else USUAL_LIMIT)

    def limited(self, statement: Statement) -> list[ir.Axis]:
        """Its loops that have limits."""
        if not (self.limits and isinstance(statement, ir.Equation)):
            return []
        sums = (node for node in ir.walk(statement.value) if type(node) is ir.Reduce)
        axes = (*statement.axes, *(axis for node in sums for axis in node.axes))
        return [axis for axis in axes if axis in self.limits]
