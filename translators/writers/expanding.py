"""A flat model to a plain one. Calls that the target has stay calls; the rest is written out."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache, partial

import numpy as np

import sdcore
from sdcore import ir
from sdcore.ir import graph, links, runtime, tables
from sdcore.ir.flat import Flat
from sdcore.running.job import Job, prepare
from sdcore.syntax import tree
from sdcore.syntax.tree import Expr, Number, key
from sdcore.translators.writers import arithmetic, lookups, ranges, rounding
from sdcore.translators.writers.arithmetic import ONE, ZERO
from sdcore.translators.writers.facts import Facts, Row
from sdcore.translators.writers.natives import Argument, Native, is_standard
from sdcore.translators.writers.plain import NO_DATA, Definition, Roles, Target
from sdcore.translators.writers.ranges import Range, Split, view
from sdcore.translators.writers.tidying import tidy
from sdcore.translators.writers.variables import Variables
from sdcore.translators.writers.vectors import vector_call

LONGEST_VARYING_DELAY = 2_000  # steps, each of which takes an equation


def default_job(model: sdcore.Model, params: Mapping[str, float] | None = None) -> Job:
    """The run that gives computed dimensions and delay buffers their sizes."""
    return prepare(model.structure, params, None, {}, np.arange(1), checked=False)


class Expander(Variables):
    """`flat` is the job's own, or one with the same sizes."""

    def __init__(self, job: Job, flat: Flat, target: Target) -> None:
        flat, self.rounding = (flat, None) if target.rounds else rounding.written_out(job, flat)
        super().__init__(job, flat, target)
        self.lookups = lookups.Lookups(self)
        self.facts = Facts(job, flat)
        self.clock = {name: tree.Name(own) for name, own in target.clock.items()}
        self.spelling = cache(self._spelling)
        self.random: dict[str, None] = {}
        self.expanded: set[ir.Variable] = set()  # the hidden variables that were written out
        self.labels: dict[str, str] = {}  # what each element of a scalar model is called
        unheld = [e for e in flat.equations if e.role == "value" and e.variable.kind != "held"]
        stocks = [equation.variable for equation in flat.equations if equation.role == "rate"]
        moving = [] if job.method == "euler" else [flat.clock.time, *stocks]
        # These change within a Runge-Kutta step.
        self.staged = graph.reachable(moving, links.dependents(unheld))

    def model(self, extra: Iterable[str] = ()) -> list[Definition]:
        """All that the model declares, and the `extra` hidden variables of the clock."""
        for variable, name in self.spelled.items():
            assert variable.declaration
            mode = (about := variable.declaration).mode
            mode = self.lookups.carried(mode) if variable.kind == "table" else mode
            same = (name, mode) == (about.name, about.mode)
            self.declared(variable, name, about if same else replace(about, name=name, mode=mode))
        for hidden in extra:
            variable, name = getattr(self.flat.clock, hidden), self.target.clock[hidden]
            about = tree.Variable("aux", name, units=self.job.structure.module.clock.units)
            self.declared(variable, name, replace(about, group="Control"))
        if self.random and not self.target.scalars:
            self.notes.append(
                f"the random draws of {', '.join(map(repr, self.random))} keep their "
                "distributions, but will be other numbers"
            )
        if sizing := self.sizing():
            self.notes.append(
                f"arrays or delays are written out for the present value of {', '.join(sizing)}; "
                "to change it, convert again"
            )
        return tidy(self.definitions, self.names)

    def going(self, check: ir.Variable) -> str:
        """Define a variable that is 1 while a `while` line lets the run go on, and then 0."""

        def write(chosen: ir.Choices) -> Roles:
            cells = [self.reference(check, ir.Index(at)) for at in range(check.size)]
            return {"value": arithmetic.condition(arithmetic.combine("and", cells, self.target))}

        name = self.names.fresh("run goes on")
        self.define(Definition(name, tree.Variable("aux", name)), (), write)
        return name

    def sizing(self) -> list[str]:
        """The parameters behind the sizes of what was written out."""
        instances = {variable.instance for variable in self.expanded}
        sizes = [e.variable for e in self.flat.extents if not e.elastic or e.instance in instances]
        sizes += [self.flat.rings[ring] for ring in self.expanded & self.flat.rings.keys()]
        needed = graph.reachable(sizes, links.needs(self.flat.equations))
        return [repr(v.name) for v in self.spelled if v in needed and v.kind == "param"]

    def declared(self, variable: ir.Variable, name: str, about: tree.Variable) -> None:
        def write(index: ir.Index, chosen: ir.Choices) -> Roles:
            if self.is_awaited(variable):
                return NO_DATA
            if variable.kind == "table":
                return self.lookups.roles(variable, view(index, chosen), about.mode)
            return self.roles(variable, view(index, chosen))

        def collect(chosen: ir.Choices) -> Roles:
            part = self.element(variable, ranges.fixed(view(whole, chosen)))
            return {"value": part} if part else {}

        places = [Range(len(d.elements), self.ranges.written[d]) for d in variable.dims]
        whole = ir.Index.dense(places)
        if variable not in self.apart:
            self.define(Definition(name, about), places, partial(write, whole))
            self.labels[variable.name] = name
            return
        if variable.kind == "table":
            return
        for offset in range(variable.size):
            if part := self.element(variable, offset):
                self.define(Definition(part.name, about), (), partial(write, ir.Index(offset)))
        if not self.target.scalars:
            self.define(Definition(name, replace(about, kind="aux")), places, collect)

    def element(self, variable: ir.Variable, offset: int) -> tree.Name | None:
        """The variable that stands for one element of an array that is taken apart."""
        if not self.defined(variable, ir.Index(offset)):
            return None
        if (label := variable.label(offset)) not in self.labels:
            words = label[len(variable.name) + 1 : -1].replace(",", " ")
            self.labels[label] = self.names.fresh(f"{variable.name} {words}")
        return tree.Name(self.labels[label])

    def roles(self, variable: ir.Variable, index: ir.Index) -> Roles:
        covering = list(self.covering(variable, index))
        roles: dict[str, Expr] = {}
        for equation, at in covering:
            value, only = equation.value, len(covering) == 1 and equation.role == "value"
            if variable.kind == "held" and any(n.variable in self.staged for n in equation.reads):
                if "held" not in self.target.formulas:
                    raise self.refuse(
                        "it holds a value through the stages of a Runge-Kutta step",
                        "Use the Euler method, or save the model as .sd, .mdl or .py.",
                    )
                roles["value"] = self.formula("held", x=self.shared(value, at))
            elif only and (
                array := self.numbers(value, at, index) or self.vector(value, at, index)
            ):
                roles["value"] = array
            else:
                roles[equation.role] = self.lower(value, at, whole=only)
        if variable.kind == "stock" and roles.keys() == {"init"}:
            roles["rate"] = ZERO
        if roles.keys() & {"rate", "next"}:
            roles.setdefault("init", Number(math.nan))
        self.current.alone |= variable.kind == "held" and bool(self.staged)
        return roles

    def numbers(self, value: ir.Expr, at: ir.Choices, index: ir.Index) -> tree.List | None:
        """An array of plain numbers, as a row or a grid over the ranges on the left."""
        if not (self.target.subranges and isinstance(value, ir.Ref) and index.terms):
            return None
        if (values := value.variable.values) is None or self.current.helper:
            return None
        axes = list(index.terms)
        if len(axes) > 2:
            raise Split(axes[0])
        grid = np.broadcast_to(values[view(value.index, at).grid(axes)], [a.size for a in axes])
        plain = np.isfinite(grid).all() and tree.NA not in grid and np.ptp(grid)
        return tree.List(tuple(grid.ravel().tolist()), grid.shape) if plain else None

    def vector(self, value: ir.Expr, at: ir.Choices, index: ir.Index) -> Expr | None:
        call, left = self.flat.expansions.get(value), list(index.terms)
        record = call and is_standard(call) and self.target.vectors.get(call.component.name)
        if not (call and record and left) or self.current.helper:
            return None
        # Only the whole of the last dimensions will do.
        rank = max(len(parameter.dims) for parameter in call.component.parameters)
        along = [axis for axis in left[-rank:] if isinstance(axis, Range)]
        if len(along) < rank or tuple(a.dimension for a in along) != self.current.dims[-rank:]:
            return None
        return vector_call(record, call, along, at, self.flat, self.lower)

    def formula(self, name: str, **values: Expr) -> Expr:
        return self.filled(self.target.formulas[name], values)

    def filled(self, formula: str | Expr, values: Mapping[str, Expr]) -> Expr:
        return arithmetic.formula(formula, {**self.clock, **values}, self.target)

    def _spelling(self, node: ir.Expr) -> Native | None:
        """The target's own way to say a call."""
        call = self.flat.expansions[node]
        # Where an array is an argument and the result too, it is one of the target's `vectors`.
        if key(call.component.name) in self.target.vectors:
            return None
        native = self.target.natives.component(call, self.facts)
        rows = [a for a in native.arguments.values() if isinstance(a, Row)] if native else []
        return None if any(row.source.variable in self.apart for row in rows) else native

    def lower(self, node: ir.Expr, at: ir.Choices, whole: bool = False) -> Expr:
        """The expression where `at` says. It is `whole` if nothing else is in its equation."""
        while call := self.flat.expansions.get(node):
            native = self.spelling(node)
            if native and not (native.random and self.target.scalars):
                return self.native(node, native, at, whole)
            node = call.result
        if self.rounding and self.rounding.jumps(node):
            node = self.rounding.rounded(node)
        if type(node) is ir.Ref:  # most are one of these two, and `match` is slow
            return self.reference(node.variable, view(node.index, at))
        if type(node) is ir.Op:
            return self.operation(node, at)
        match node:
            case ir.Const():
                return Number(node.value)
            case ir.Step():
                return self.step_number()
            case ir.Reduce():
                return self.reduction(node, at)
            case ir.Gather():
                return self.gather(node, at)
            case ir.Lookup():
                return self.lookups.read(node, view(node.index, at), self.shared(node.args[0], at))
            case ir.Past():
                return self.past(node, at)
        assert isinstance(node, ir.Draw)
        return self.draw(node.stream, ranges.fixed(view(node.index, at)))

    def set_apart(
        self,
        node: ir.Expr,
        at: ir.Choices,
        word: str,
        write: Callable[[ir.Choices], Expr],
        alone: bool = False,
    ) -> Expr:
        """A helper for a node, over the ranges that it varies along."""
        used = {axis: at[axis] for axis in self.free_axes(node)}

        def roles(chosen: ir.Choices) -> Roles:
            inner = {
                axis: (chosen[via][0], positions[chosen[via][1]])
                for axis, (via, positions) in used.items()
                if via in chosen
            }
            return {"value": write(used | inner)}

        identity = (node, word, *((via, positions.tobytes()) for via, positions in used.values()))
        return self.helper(identity, word, (via for via, _ in used.values()), roles, alone)

    def free_axes(self, node: ir.Expr) -> list[ir.Axis]:
        """The axes that a node varies along, with those that only a call's arguments have."""
        if call := self.flat.expansions.get(node):
            passed = native.arguments.values() if (native := self.spelling(node)) else ()
            parts = [call.result, *(a for a in passed if not isinstance(a, ir.Variable | Row))]
        else:
            parts = list(node.args)
        own = list(node.index.terms) if isinstance(node, ir.Indexed) else []
        found = dict.fromkeys(own + [axis for part in parts for axis in self.free_axes(part)])
        return [axis for axis in found if not (isinstance(node, ir.Reduce) and axis in node.axes)]

    def shared(self, node: ir.Expr, at: ir.Choices) -> Expr:
        """An expression that may be written several times."""
        if not node.args or _summing(at):
            return self.lower(node, at)
        return self.set_apart(node, at, "part", partial(self.lower, node))

    def native(self, node: ir.Expr, native: Native, at: ir.Choices, whole: bool) -> Expr:
        def write(at: ir.Choices) -> Expr:
            passed = native.arguments.items()
            values = {p: self.argument(a, at, p in native.repeated) for p, a in passed}
            values |= {} if self.target.seeds else {"seed": ZERO}
            return self.filled(native.formula, values)

        nestable = self.target.nestable is None or native.name in self.target.nestable
        alone = native.stateful and not nestable
        if native.stateful and (summed := _summing(at)):
            raise Split(summed)
        if native.random:  # each draw has to be written exactly once
            self.random[self.current.about.name] = None
            for axis in self.free_axes(node):
                if isinstance(at[axis][0], Range):
                    raise Split(at[axis][0])
        if native.random or (alone and not whole):
            return self.set_apart(node, at, native.name.lower(), write, alone=True)
        self.current.alone |= alone
        return write(at)

    def argument(self, value: Argument, at: ir.Choices, repeated: bool) -> Expr:
        if isinstance(value, ir.Variable):
            return self.lookups.table(value, ir.ORIGIN, "interpolate")
        if not isinstance(value, Row):
            return self.shared(value, at) if repeated else self.lower(value, at)
        # Vensim is given the first element, and XMILE a wildcard.
        first = self.lower(value.source, {**at, value.axis: ranges.point(0)})
        if self.target.subranges or not isinstance(first, tree.Name):
            return first
        return replace(first, subscripts=(*first.subscripts[:-1], tree.Each("")))

    def reference(self, variable: ir.Variable, index: ir.Index) -> Expr:
        if variable.values is not None:
            return Number(float(ranges.uniform(variable.values, index)))
        clock = self.flat.clock
        variable = clock.time if variable is clock.now and not self.staged else variable
        hidden = clock._fields[clock.index(variable)] if variable in clock else ""
        if own := self.target.clock.get(hidden):
            return tree.Name(own)
        if not self.defined(variable, index):
            return Number(math.nan)
        if variable in self.apart:
            return self.element(variable, ranges.fixed(index)) or Number(math.nan)
        if variable.declaration and not variable.dims:
            return tree.Name(self.spelled[variable])
        if variable.declaration:
            dims = [self.ranges.written[dimension] for dimension in variable.dims]
            return tree.Name(self.spelled[variable], self.ranges.subscripts(dims, index))
        self.expanded.add(variable)
        return self.helper(
            (variable, ranges.identity(index)),
            self.last_words(variable),
            index.terms,
            lambda chosen: self.roles(variable, view(index, chosen)) or {"value": Number(math.nan)},
        )

    def operation(self, node: ir.Op, at: ir.Choices) -> Expr:
        name, target = node.name, self.target
        if not arithmetic.is_direct(name, target):
            if name not in arithmetic.FORMULAS and name not in target.formulas:
                raise self.refuse(f"there is no function like {name}")
            return arithmetic.apply(name, [self.shared(arg, at) for arg in node.args], target)
        first = self.lower(node.args[0], at)
        # What is never read must not be written, or a recurrence would refer to itself.
        if isinstance(first, Number) and name == "if":
            return self.lower(node.args[1 if first.value else 2], at)
        if name == "*" and node.args[0] is node.args[1] and not isinstance(first, Number):
            return tree.Apply("^", (first, Number(2)))
        return arithmetic.apply(name, [first, *[self.lower(a, at) for a in node.args[1:]]], target)

    def reduction(self, node: ir.Reduce, at: ir.Choices) -> Expr:
        body = node.args[0]
        if outer := _summing(at):
            raise Split(outer)
        summed = [self.ranges.summed(axis, body) for axis in node.axes]
        simple = self.target.subranges or isinstance(body, ir.Ref)
        if simple and len(set(summed) - {None}) == len(summed) and not self.target.scalars:
            over = {a: (r, np.arange(a.size)) for a, r in zip(node.axes, summed, strict=True) if r}
            try:
                value = self.lower(body, {**at, **over})
                marked = {part for part in tree.walk(value) if isinstance(part, tree.Each)}
                sayable = self.target.subranges or isinstance(value, tree.Name)
                if len(marked) == len(summed) and sayable:
                    return arithmetic.call(self.target.reductions[node.name], value)
            except Split as split:
                if split.axis not in summed:
                    raise
        self.spend(ir.count(node.axes) // 10)
        places = itertools.product(*[map(ranges.point, range(axis.size)) for axis in node.axes])
        terms = [self.lower(body, {**at, **dict(zip(node.axes, p, strict=True))}) for p in places]
        return arithmetic.combine(node.name, terms, self.target)

    def gather(self, node: ir.Gather, at: ir.Choices) -> Expr:
        """A computed subscript becomes a choice among the elements that it can reach."""
        variable, index = node.variable, view(node.index, at)

        def moved(move: int) -> Expr:
            offsets = index.grid(list(index.terms)) + move
            if offsets.min() >= 0 and offsets.max() < variable.size:
                return self.reference(variable, ir.Index(index.base + move, index.terms))
            offset = min(max(ranges.fixed(index) + move, 0), variable.size - 1)
            return self.reference(variable, ir.Index(offset))

        # Where only the position decides, each element gets its own plain reference.
        if isinstance(move := self.lower(node.args[0], at), Number):
            return moved(int(move.value) if math.isfinite(move.value) else 0)
        reach = np.arange(variable.size) - ranges.fixed(index) if node.reach is None else node.reach
        self.spend(len(reach) // 5)
        return arithmetic.choose(self.shared(node.args[0], at), np.unique(reach).tolist(), moved)

    def past(self, node: ir.Past, at: ir.Choices) -> Expr:
        ring, lag = node.variable, node.args[0]

        def delayed(steps: int | None, at: ir.Choices) -> Expr:
            ((push, there),) = self.covering(ring, view(node.index, at))
            count = self.lower(lag, at) if steps is None else Number(steps)
            return self.formula("past", x=self.shared(push.value, there), steps=count)

        def tap(steps: int | None) -> Expr:
            word = f"{steps} steps ago" if steps else "delayed"
            return self.set_apart(node, at, word, partial(delayed, steps), alone=True)

        if not self.facts.changes(lag):
            return tap(None)
        self.expanded.add(ring)
        lags = {variable.name: steps for variable, steps in (self.job.lags or {}).items()}
        longest = math.ceil(min(lags.get(ring.name, math.inf), self.job.grid.last))
        if longest > LONGEST_VARYING_DELAY:
            raise self.refuse(f"its delay varies over more than {LONGEST_VARYING_DELAY:,} steps")
        return arithmetic.choose(self.shared(lag, at), range(1, max(longest, 1) + 1), tap)

    def step_number(self) -> Expr:
        def roles(chosen: ir.Choices) -> Roles:
            return {"init": ZERO, "next": tree.Apply("+", (self.step_number(), ONE))}

        return self.helper("step number", "/step number", (), roles)

    def draw(self, stream: int, element: int) -> Expr:
        def recorded(chosen: ir.Choices) -> Roles:
            steps = np.arange(self.job.grid.last + 1, dtype=np.uint64)
            keys = runtime.run_keys(self.job.seed, self.job.runs[:1])
            draws = runtime.draw(keys, stream, element, steps)  # type: ignore[arg-type]
            return {"value": lookups.points(tables.curve(steps.astype(float), draws))}

        self.random[self.current.about.name] = None
        if not self.target.scalars:
            roles = {"value": self.formula("random")}
            return self.helper((stream, element), "draw", (), lambda chosen: roles, alone=True)
        table = self.helper((stream, element), "draws", (), recorded, mode="interpolate")
        assert isinstance(table, tree.Name)
        return tree.Call(table, (self.step_number(),))


def _summing(at: ir.Choices) -> Range | None:
    return next((via for via, _ in at.values() if isinstance(via, Range) and via.summed), None)
