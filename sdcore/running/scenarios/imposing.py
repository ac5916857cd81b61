"""A scenario as a call needs it: lines for the compiler, and all its numbers as settings.

A plain value needs no line unless another line depends on what it replaces. Scenarios that differ
only in their numbers come to the same lines, and so share their code.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from sdcore import ir
from sdcore.compiler.scenarios import Stages
from sdcore.compiler.scenarios.layers import Line, substituted
from sdcore.errors import Error, Fault, ModelError
from sdcore.ir import graph
from sdcore.ir.flat import Flat
from sdcore.running.scenarios import Scenario, Step
from sdcore.running.values import names, numerals, settings
from sdcore.running.values.names import Selection
from sdcore.running.values.settings import Rank, Setting
from sdcore.syntax import dates, tree
from sdcore.syntax.tree import Expr, Name, key

ONE_POINT = tree.Points((0.0,), (0.0,))  # of an input, until its setting replaces it


class Entry(NamedTuple):
    """One thing that a step changes: by a `change`, or else by a `value` as `params` has it."""

    name: str
    target: Selection
    value: Any = None
    change: tree.Change | None = None

    @property
    def scheduled(self) -> bool:
        return bool(self.change and (self.change.start or self.change.until))

    @property
    def reads(self) -> set[str]:
        """The keys of the names in its value."""
        return {key(name.name) for name in tree.names(self.change.value)} if self.change else set()

    @property
    def plain(self) -> bool:
        return not self.change or (self.value is not None and not self.scheduled)


def entries(flat: Flat, step: Step) -> list[Entry]:
    """Elements win over their arrays, as in `params`, and a schedule wins over both."""
    if isinstance(step, dict):
        found = [Entry(name, names.parameter(flat, name), value) for name, value in step.items()]
        if len({entry.target for entry in found}) < len(found):
            settings.read(flat, step)  # which says what is set twice
    else:
        if doubts := numerals.within(flat, (part for c in step for part in Line(c).parts)):
            raise ModelError(*doubts)
        found = [_entry(flat, change) for change in step]
    return sorted(found, key=lambda entry: 0 if entry.scheduled else -entry.target.size)


def _entry(flat: Flat, change: tree.Change) -> Entry:
    labels = [_label(subscript) for subscript in change.target.subscripts]
    name = change.target.name + (f"[{','.join(labels)}]" if labels else "")
    try:
        target = names.select(flat, name)
    except Error as error:
        raise Fault.unknown(str(error), change.target.span) from error
    start, until = (_number(flat, time) for time in (change.start, change.until))
    if start is not None and until is not None and until <= start:
        message = "the change would end before it begins"
        raise Fault.usage(
            message, change.span, "It holds from the one time until before the other."
        )
    change = replace(
        change, target=Name(target.variable.name, tuple(map(Name, labels)), span=change.target.span)
    )
    if target.variable not in flat.shapes:
        return Entry(name, target, _plain(flat, target.variable, change), change)
    if isinstance(points := change.value, tree.Points):  # no setting can replace worked-out points
        xs, ys = (tuple(map(tree.Number, side)) for side in (points.xs, points.ys))
        change = replace(change, value=tree.Pairs(xs, ys, span=points.span))
    return Entry(name, target, None, change)


def _plain(flat: Flat, variable: ir.Variable, change: tree.Change) -> Any:
    """The line's value as `params` would have it, or None if it is an expression."""
    match change.value:
        case tree.Points(xs, ys):
            return list(zip(xs, ys, strict=True))
        case tree.Pairs():
            parts = [_number(flat, part) for part in tree.children(change.value)]
            return None if None in parts else list(zip(parts[::2], parts[1::2], strict=True))
    lined = variable.kind == "table" or change.start or change.until
    return None if lined else _number(flat, change.value)


def _label(subscript: Expr) -> str:
    if isinstance(subscript, tree.Number):
        return f"{subscript.value:.15g}"
    if isinstance(subscript, Name):
        return subscript.name
    message = "a scenario's subscript must be an element or a subrange"
    raise Fault.subscripts(message, subscript.span)


def _number(flat: Flat, expr: Expr | None) -> float | None:
    if isinstance(expr, tree.Date):
        return dates.time_of(expr, flat.calendar)
    if isinstance(expr, Name) and key(expr.name) == "inf" and "inf" not in flat.public:
        return math.inf  # as a value that a call gives, it is taken to be meant
    return expr.value if isinstance(expr, tree.Number) else None


@dataclass
class Imposition:
    scenario: Scenario
    stages: Stages = ()
    plain: list[Entry] = field(default_factory=list)
    inputs: dict[str, tuple[tuple[int, ...] | None, Any]] = field(default_factory=dict)
    changed: set[str] = field(default_factory=set)  # the names of its variables
    declared: int = 0  # helpers

    def settings(self, flat: Flat, changed: Flat) -> list[Setting]:
        """For the model as it stands, and with the stages applied."""
        found = [own for entry in self.plain for own in self.read(flat, entry)]
        for name, (elements, values) in self.inputs.items():
            found.append(Setting(Selection(changed.variables[name], elements), values))
        return [settings.adopted(changed, replace(s, rank=Rank.SCENARIO)) for s in found]

    def sizing(self) -> Imposition:
        """Without the values that must be shaped for the sizes that the others give."""
        return replace(self, plain=[e for e in self.plain if settings.is_single(e.name, e.value)])

    def read(self, flat: Flat, entry: Entry) -> Iterator[Setting]:
        varies = Error("a scenario has the same values in all its runs; put what varies in params")
        if hasattr(entry.value, "ppf") or hasattr(entry.value, "icdf"):
            raise varies
        for setting in settings.read(flat, {entry.name: entry.value}):
            if setting.per_run:
                raise varies
            kept = self.kept(flat, entry, setting.target)
            if kept.all():
                yield setting
            elif kept.any():
                yield setting.only(np.flatnonzero(kept))

    def kept(self, flat: Flat, entry: Entry, target: Selection) -> Any:
        """Which of the target's elements the entry reaches."""
        relative = key(entry.target.variable.name) in entry.reads
        kept = np.ones(target.size, bool)
        for name in () if relative or entry.scheduled else self.scenario.spared:
            if (spared := names.parameter(flat, name)).variable.name == entry.target.variable.name:
                kept &= ~np.isin(target.offsets, spared.offsets)
        return kept


def impose(flat: Flat, scenario: Scenario, limits: bool = True) -> Imposition:
    """With `limits`, a flow keeps its limit under a line that only gives it a value."""
    made = Imposition(scenario)
    entangled: set[ir.Variable] = set()  # what lines have changed or read so far
    for step in scenario.steps:
        own = entries(flat, step)
        made.changed |= {entry.target.variable.name for entry in own}
        if lined := [entry for entry in own if not entry.plain]:
            entangled |= involved(flat, lined)
        written = {entry.target.variable for entry in own if entry.change and limits}
        entangled |= {variable for variable in written if is_limited(flat, variable)}
        made.plain += [e for e in own if e.plain and e.target.variable not in entangled]
        rest = [e for e in own if e.target.variable in entangled]
        if stage := tuple(line for entry in rest for line in Lifting(made, flat, entry).lines()):
            made.stages += (stage,)
    return made


def discarded(flat: Flat, scenario: Scenario) -> Iterator[str]:
    """The elements that a scenario sets for the whole run, whatever they would have been."""
    made, relative = Imposition(scenario), set()
    for entry in (entry for step in scenario.steps for entry in entries(flat, step)):
        relative |= entry.reads
        if not entry.scheduled and key(entry.target.variable.name) not in relative:
            offsets = np.array(entry.target.offsets)[made.kept(flat, entry, entry.target)]
            yield from map(entry.target.variable.label, offsets.tolist())


def is_limited(flat: Flat, flow: ir.Variable) -> bool:
    """Whether a trait bounds it. What leaves a conveyor or a queue has no equation to bound."""
    if not flow.declaration or flow.kind not in ("flow", "aux", "param"):
        return False
    limited = bool(flow.declaration.trait("nonnegative"))
    for stock in flat.public.values():
        if (item := stock.declaration) and item.kind == "stock" and item.traits:
            prefix = stock.name.removesuffix(item.name)  # an instance's
            inflow, outflow = (
                key(flow.name) in {key(prefix + name.name) for name in side}
                for side in (item.inflows, item.outflows)
            )
            if outflow and (item.trait("conveyor") or item.trait("queue")):
                return False
            limited |= inflow or outflow
    return limited


def involved(flat: Flat, lined: Sequence[Entry]) -> set[ir.Variable]:
    """The variables that lines change or read, and those from which the constants follow."""
    parts = (part for entry in lined if entry.change for part in Line(entry.change).parts)
    read = filter(None, (flat.public.get(key(name.name)) for name in tree.names(*parts)))
    steady: Mapping[ir.Variable, Sequence[ir.Variable]] = {
        variable: causes
        for variable, causes in flat.causes.direct.items()
        if variable not in flat.changing
    }
    return graph.reachable(read, steady) | {entry.target.variable for entry in lined}


class Lifting:
    """Takes the numbers out of one entry, and leaves the names of inputs in their place."""

    def __init__(self, made: Imposition, flat: Flat, entry: Entry) -> None:
        self.made, self.flat, self.entry = made, flat, entry
        self.variable = entry.target.variable
        self.change = entry.change or tree.Change(Name(self.variable.name), ONE_POINT)
        self.declared: list[tree.Variable] = []

    def lines(self) -> Iterator[Line]:
        target = self.entry.target
        if self.entry.value is not None or not self.entry.change:
            for setting in self.made.read(self.flat, self.entry):
                yield self._given(setting)
        elif (kept := self.made.kept(self.flat, self.entry, target)).any():
            # An equation takes an element that is named like its dimension for the dimension.
            named = zip(Line(self.change).where, self.variable.dims, strict=False)
            exact = kept.all() and not any(key(n) == key(d.name) in d.positions for n, d in named)
            reached = None if exact else np.array(target.offsets)[kept].tolist()
            value = self._lifted(self.change.value)
            value = self._shaped(value) if isinstance(value, tree.Pairs) else value
            yield self._line(self.change.target, value, reached)

    def _line(self, target: Name, value: Expr, reached: Sequence[int] | None) -> Line:
        start, until = (t and self._lifted(t) for t in (self.change.start, self.change.until))
        mask = None
        if reached is not None:
            mask = self._input("aux", 1.0 * np.isin(range(self.variable.size), reached))
        inputs, self.declared = tuple(self.declared), []
        return Line(tree.Change(target, value, start, until, span=self.change.span), inputs, mask)

    def _given(self, setting: Setting) -> Line:
        """A value that `params` could have is read as there, into an input of its own."""
        (variable, elements), values = setting.target, setting.values
        whole = replace(self.change.target, subscripts=())
        if variable is not self.variable:  # the table in its equation
            values = tuple(values) * self.variable.size
        # Only a series with a schedule may begin late, as a data series may.
        if variable.kind == "table":
            value = self._input("table", values, elements, ONE_POINT)
        elif isinstance(values, tuple) and (self.entry.scheduled or variable.kind == "data"):
            value = self._input("data", values, elements, ONE_POINT)
        else:
            value = self._input("aux", values, elements, whole)
        return self._line(whole, value, elements)

    def _shaped(self, points: tree.Pairs) -> Name:
        """Points that are worked out mean what plain ones would."""
        tabled = self.variable.kind == "table" or settings.inline_tables(self.flat, self.variable)
        kind: tree.Kind = "table" if tabled else "data"
        return self._declare(kind, points, Line(self.change).where)

    def _lifted(self, expr: Expr) -> Expr:
        def rule(node: Expr) -> Expr | None:
            if (number := _number(self.flat, node)) is not None:
                return replace(self._input("param", np.array([number])), span=node.span)
            listed = isinstance(node, tree.List) and not tree.children(node)
            return self._list(node) if listed and node not in passed else None  # type: ignore[arg-type]

        passed = [n for c in tree.walk(expr) if isinstance(c, tree.Call) for n in tree.walk(c)]
        return substituted(expr, rule)

    def _list(self, values: tree.List) -> Name:
        """A list runs over the last dimensions. The compiler checks the shape of its stand-in."""
        target = self.entry.target
        blank = replace(values, items=(0.0,) * len(values.items))
        numbers = np.resize(np.array(values.items, float), target.size)
        return self._input("aux", numbers, target.elements, blank, Line(self.change).where)

    def _input(
        self,
        kind: tree.Kind,
        values: Any,
        elements: tuple[int, ...] | None = None,
        default: Expr = tree.Number(0),  # noqa: B008
        where: tuple[str, ...] = (),
    ) -> Name:
        name = self._declare(kind, default, where)
        self.made.inputs[name.name] = elements, values
        return name

    def _declare(self, kind: tree.Kind, value: Expr, where: tuple[str, ...]) -> Name:
        self.made.declared += 1
        name = f"{self.variable.name}#given{self.made.declared}"
        mode = self.flat.modes.get(self.variable, "interpolate")
        equation = tree.Equation("value", value, where)
        self.declared.append(tree.Variable(kind, name, (), (equation,), mode=mode))
        return Name(name)
