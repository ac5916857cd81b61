"""The flat model's variables as definitions. Hidden ones become helpers, as they are needed."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

import numpy as np

from sdcore import ir
from sdcore.errors import Error
from sdcore.ir import graph
from sdcore.ir.flat import Flat
from sdcore.running.job import Job
from sdcore.support.arrays import Integers
from sdcore.syntax import tree
from sdcore.syntax.tree import key
from sdcore.translators.writers import ranges
from sdcore.translators.writers.plain import Definition, FreshNames, Roles, Target
from sdcore.translators.writers.ranges import Range, Ranges, Split

EQUATIONS = 500_000  # the most that a written model may have
DEEPEST = 100  # helpers within helpers; the rest of a longer chain is worked out afterwards

Write = Callable[[ir.Choices], Roles]


class Variables:
    """Holds the definitions made so far, and knows which equations cover which elements."""

    def __init__(self, job: Job, flat: Flat, target: Target) -> None:
        self.job, self.flat, self.target = job, flat, target
        self.notes: list[str] = []
        self.definitions: list[Definition] = []
        self.open: list[Definition] = []  # those being worked out, innermost last
        self.put_off: list[Callable[[], None]] = []
        self.written = 0
        self.helpers: dict[object, tree.Expr] = {}
        self.owners, self.last_words = cache(self._owners), cache(last_words)
        # A table whose points are worked out is written as the arithmetic that reads them.
        public = _as_written(
            v for v in flat.public.values() if v.kind != "table" or v not in flat.shapes
        )
        dimensions = [*flat.dimensions.values(), *(d for v in public for d in v.dims)]
        self.names = FreshNames([*target.clock.values(), *target.constants, *target.reserved])
        self.spelled = self._spell_all(public)
        elements = {key(e): e for dimension in dimensions for e in dimension.elements}
        # In Vensim, elements share their names with everything else.
        changed = self._rename(elements.values()) if target.subranges else {}
        self.names.taken |= elements.keys()
        self.ranges = Ranges(dict.fromkeys(dimensions), self.names, target, changed)
        # PySD works out whole arrays at once, so one whose elements need each other is taken apart.
        apart = public if target.scalars else _recurrent(flat) if target.subranges else []
        mixed = filter(self._is_mixed, public)
        self.apart = {v for v in (*apart, *mixed) if v.dims and v.declaration}

    @property
    def new_names(self) -> dict[str, str]:
        """The written names of dimensions and variables, by the keys of their own."""
        dimensions = {key(old.name): new.name for old, new in self.ranges.written.items()}
        return dimensions | {key(variable.name): name for variable, name in self.spelled.items()}

    def _is_mixed(self, variable: ir.Variable) -> bool:
        """Whether only some of its elements are stocks or registers, which no target allows."""
        own = self.flat.definitions[variable]
        roles = {equation.role for equation in own}
        if variable.kind == "stock" and not self.target.subranges:
            starts = sum(ir.count(equation.axes) for equation in own if equation.role == "init")
            roles |= {"value"} if starts < variable.size else set()
        return len((roles | {"rate"} if variable.kind == "stock" else roles) - {"init"}) > 1

    def _spell_all(self, variables: Sequence[ir.Variable]) -> dict[ir.Variable, str]:
        hidden = ("start_time", "stop_time", "dt", "save_every")
        controls = {
            control
            for name, control in zip(hidden, self.flat.controls, strict=True)
            if key(self.target.clock.get(name, "")) == key(control.name)
        }
        tolerances = {key(t.name) for t in self.flat.line.tolerances if isinstance(t, tree.Name)}
        tolerances &= set(map(key, self.target.clock.values()))
        controls |= {variable for variable in variables if key(variable.name) in tolerances}
        changed = self._rename(v.name for v in variables if v not in controls)
        return {v: changed.get(key(v.name), v.name) for v in variables}

    def _rename(self, wishes: Iterable[str]) -> dict[str, str]:
        """Take the names that are free, and then give the others new ones, by key."""
        wishes = list(wishes)
        taken = [wish for wish in wishes if key(wish) in self.names.taken]
        self.names.taken |= set(map(key, wishes))
        changed = {wish: self.names.fresh(wish) for wish in taken}
        reason = f"that name is taken in {self.target.title}"
        self.notes += [f"'{a}' is written as '{b}', since {reason}" for a, b in changed.items()]
        return {key(wish): name for wish, name in changed.items()}

    def is_awaited(self, variable: ir.Variable) -> bool:
        """Whether it is a data series without points, in a format that can be given them later."""
        takes_data = self.target.subranges and not self.target.scalars
        return variable in self.flat.unsupplied and takes_data

    def refuse(self, what: str, remedy: str = "Save the model as .sd or .py.") -> Error:
        owner = self.current.about.name
        return Error(f"'{owner}' cannot be written for {self.target.title}: {what}. {remedy}")

    def spend(self, equations: int) -> None:
        self.written += equations
        if self.written > EQUATIONS:
            raise self.refuse(f"written out, the model passes the limit of {EQUATIONS:,} equations")

    def define(self, definition: Definition, places: Sequence[Range], write: Write) -> None:
        def counted(chosen: ir.Choices) -> Roles:
            self.spend(1)
            return write(chosen)

        def work_out() -> None:
            self.open.append(definition)
            definition.pieces = self.ranges.pieces(places, counted)
            self.open.pop()

        self.definitions.append(definition)
        definition.dims = tuple(place.dimension for place in places)
        if len(self.open) > DEEPEST:
            self.put_off.append(work_out)
            return
        work_out()
        while self.put_off and not self.open:
            self.put_off.pop()()

    @property
    def current(self) -> Definition:
        return self.open[-1]

    def helper(
        self,
        identity: object,
        word: str,
        axes: Iterable[ir.Axis],
        write: Write,
        alone: bool = False,
        mode: str = "",
    ) -> tree.Expr:
        """A reference to a helper, which is defined on first use and named at the end.

        One with a `mode` of reading is a table.
        """
        places = [axis for axis in dict.fromkeys(axes) if isinstance(axis, Range)]
        for place in places:
            if place.summed:
                raise Split(place)
        if identity not in self.helpers:
            name = f"\n{len(self.helpers)} {word}"  # no variable's name has this form
            self.helpers[identity] = tree.Name(name, tuple(place.subscript for place in places))
            owner = self.current.about
            kind: tree.Kind = "table" if mode else "aux"
            about = tree.Variable(kind, owner.name, group=owner.group, mode=mode or "interpolate")
            definition = Definition(name, about, helper=True, alone=alone)
            self.define(definition, places, write)
            roles = [piece.roles for piece in definition.pieces]
            if len(roles) == 1 and len(roles[0]) == 1:
                value = roles[0].get("value", roles[0].get("init"))
                if isinstance(value, tree.Number):
                    self.helpers[identity] = value
        return self.helpers[identity]

    def covering(
        self, variable: ir.Variable, index: ir.Index
    ) -> Iterator[tuple[ir.Equation, ir.Choices]]:
        """The equation of each role that gives these elements, and where in it they lie."""
        own = self.flat.definitions[variable]
        if variable.size == 1 and not (self.target.scalars or any(e.axes for e in own)):
            yield from ((equation, {}) for equation in {e.role: e for e in own}.values())
            return
        axes = list(index.terms)
        for equations, owner, cell in self.owners(variable):
            if (number := int(ranges.uniform(owner, index))) >= 0:
                equation = equations[number]
                places = ranges.coordinates(cell[index.grid(axes)], equation.shape, axes)
                yield equation, dict(zip(equation.axes, places, strict=True))

    def defined(self, variable: ir.Variable, index: ir.Index) -> bool:
        if not variable.dims:
            return True
        if not index.terms:
            return any(owner[index.base] >= 0 for _, owner, _ in self.owners(variable))
        offsets = index.grid(list(index.terms))
        known = np.any([owner[offsets] >= 0 for _, owner, _ in self.owners(variable)], axis=0)
        if known.any() != known.all():
            raise Split(next(iter(index.terms)))
        return bool(known.all())

    def _owners(self, variable: ir.Variable) -> list[tuple[list[ir.Equation], Integers, Integers]]:
        """For each role: its equations, and for each element which one has it, and where."""
        own, found = self.flat.definitions[variable], []
        for role in dict.fromkeys(equation.role for equation in own):
            equations = [equation for equation in own if equation.role == role]
            owner, cell = np.full((2, variable.size), -1)
            for number, equation in enumerate(equations):
                elements = equation.elements()
                owner[elements] = number
                cell[elements] = np.arange(elements.size).reshape(elements.shape)
            for offset, value in self._overrides(variable) if role in ("value", "init") else ():
                if owner[offset] >= 0:
                    owner[offset] = len(equations)
                    equations.append(ir.Equation(variable, role, (), ir.Index(offset), value))
            found.append((equations, owner, cell))
        return found

    def _overrides(self, variable: ir.Variable) -> Iterator[tuple[int, ir.Expr]]:
        for setting in self.job.settings if self.target.scalars else ():
            if setting.target.variable is variable:
                mode = self.flat.modes.get(variable, "interpolate")
                now = ir.Ref(self.flat.clock.now)
                for offset, value in zip(setting.target.offsets, setting.values, strict=True):
                    if isinstance(value, tuple):
                        yield offset, ir.Lookup(variable, ir.Index(offset), (now,), mode)
                    else:
                        yield offset, ir.Const(float(value))


def last_words(variable: ir.Variable) -> str:
    """Words to name a hidden variable by: the last two of its name, such as "smooth level"."""
    owner = variable.owner.name if variable.owner else ""
    words = re.findall(r"\w+", variable.name.removeprefix(owner))
    return " ".join(word.rstrip("0123456789").strip("_") for word in words[-2:]).strip()


def _as_written(variables: Iterable[ir.Variable]) -> list[ir.Variable]:
    """In the order of their files, and of the text within each."""
    places, files = {}, {"": 0}
    for variable in variables:
        span = variable.declaration and variable.declaration.span
        file, start = (span.source.name, span.start) if span else ("", 0)
        places[variable] = files.setdefault(file, len(files)), start
    return sorted(places, key=places.__getitem__)


def _recurrent(flat: Flat) -> list[ir.Variable]:
    """The variables that depend on themselves within a step, or at the start."""
    found = []
    for statements in (flat.initial, flat.step):
        edges: dict[ir.Variable, list[ir.Variable]] = {}
        for equation in ir.equations(statements):
            reads = [n.variable for n in equation.reads if isinstance(n, ir.Ref | ir.Gather)]
            edges.setdefault(equation.variable, []).extend(reads)
        found += graph.cyclic(edges)
    return found
