"""Putting work off: to the steps that are saved, or into the one branch that reads it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from sdcore import ir
from sdcore.ir import Equation, Expr, Statement, Variable, build
from sdcore.ir.program import Program

MOST = 100  # statements under one guard, which bounds the search for them
DEEPEST = 4  # guards within one another, each of which sends its results through memory
LARGEST = 100  # nodes of an equation that is written into another, which keeps that shallow
SKIP, LOOKUP = 6, 8  # in nodes: a guard's own work, and a table's


def sink(program: Program) -> Program:
    return _into_branches(_into_saving(program))


def _nested(statements: Iterable[Statement]) -> list[Statement]:
    """These and all within them."""
    found = list(statements)
    for statement in found:
        if not isinstance(statement, Equation):
            found += statement.body
    return found


def _reads(statements: Iterable[Statement]) -> list[Variable]:
    found: list[Variable] = []
    for statement in _nested(statements):
        if isinstance(statement, Equation):
            found += [node.variable for node in statement.reads]
        elif isinstance(statement, ir.Repeat):
            found.append(statement.more.variable)
        elif isinstance(statement, ir.When):
            found += _variables(statement.test)
    return found


def _depth(statements: Iterable[Statement]) -> int:
    return max((1 + _depth(s.body) for s in statements if isinstance(s, ir.When)), default=0)


def _written(statement: Statement) -> set[Variable]:
    return {equation.variable for equation in ir.equations([statement])}


def _variables(expr: Expr) -> list[Variable]:
    return [node.variable for node in ir.walk(expr) if isinstance(node, ir.Reading)]


def _is_tied(statement: Statement, program: Program) -> bool:
    """A loop that counts on blanks past its limit needs its first step in full."""
    axes = (axis for e in ir.equations([statement]) for axis in program.limited(e))
    return not all(program.limits[axis].exact for axis in axes)


def _into_saving(program: Program) -> Program:
    needed = {*program.state, *program.rings, *_reads(program.advance + program.finish)}
    needed.update(limit.elements for limit in program.limits.values())
    overwritten = set[Variable]()
    staying, moved = list[Statement](), list[Statement]()
    for statement in reversed(program.evaluate):
        read, written = {*_reads([statement])}, _written(statement)
        free = needed.isdisjoint(written) and overwritten.isdisjoint(read | written)
        if free and not _is_tied(statement, program):
            moved.append(statement)
        else:
            staying.append(statement)
            needed |= read
            overwritten |= written
    return replace(program, evaluate=(*staying[::-1],), save=(*moved[::-1], *program.save))


def _into_branches(program: Program) -> Program:
    step = Step(program)
    for at in range(len(step.statements)):
        step.guard(at)
    count = len(program.evaluate)
    evaluate, advance = (
        tuple(statement for at in places for statement in step.placed.get(at, ()))
        for places in (range(count), range(count, len(step.statements)))
    )
    return replace(program, evaluate=evaluate, advance=advance)


class Step:
    """A step's statements. Each takes along those that only one of its branches needs."""

    def __init__(self, program: Program) -> None:
        self.statements = program.evaluate + program.advance
        self.placed = {at: [statement] for at, statement in enumerate(self.statements)}
        self.readers = Counter(_reads(self.statements + program.save + program.finish))
        tied = (s for s in self.statements if program.limits and _is_tied(s, program))
        self.readers.update((*program.state, *program.rings))
        self.readers.update(equation.variable for equation in ir.equations(tied))
        self.writers: dict[Variable, list[int]] = defaultdict(list)
        for at, statement in enumerate(self.statements):
            for variable in _written(statement):
                self.writers[variable].append(at)

    def guard(self, at: int) -> None:
        if isinstance(reader := self.statements[at], Equation):
            guards: list[Statement] = []
            value = self._visit(reader.value, at, guards, looped=bool(reader.axes))
            self.placed[at] = [*guards, reader.with_value(value)]

    def _visit(self, expr: Expr, at: int, guards: list[Statement], looped: bool) -> Expr:
        """The expression with what moves into it. What moves just before it joins `guards`."""
        if not expr.args:
            return expr
        if type(expr) is not ir.Op or expr.name != "if":
            looped |= type(expr) is ir.Reduce
            return build.rebuild(expr, [self._visit(arg, at, guards, looped) for arg in expr.args])
        parts = [test := self._visit(expr.args[0], at, guards, looped)]
        for arm, taken in zip(expr.args[1:], (test, ir.Op("not", (test,))), strict=True):
            inner: list[Statement] = []
            arm = self._visit(arm, at, inner, looped)
            room = MOST - len(_nested(inner))
            own = self._needed_only_by([*_variables(arm), *_reads(inner)], at, room)
            body = [*self._at(own), *inner]
            if body and not looped and all(map(self._is_used_once, body)):
                arm = _written_in(arm, {e.variable: e.value for e in ir.equations(body)})
            elif body and _pays(test, body):
                self.readers.update(_variables(test))
                guards.append(ir.When(taken, tuple(body)))
            else:
                guards += inner
                own = []
            for place in own:
                del self.placed[place]
            parts.append(arm)
        return build.rebuild(expr, parts)

    def _at(self, places: Iterable[int]) -> list[Statement]:
        return [statement for place in places for statement in self.placed[place]]

    def _is_used_once(self, statement: Statement) -> bool:
        if not isinstance(statement, Equation) or statement.role != "value":
            return False
        variable = statement.variable
        once = variable.size == self.readers[variable] == len(self.writers[variable]) == 1
        return once and ir.cost(statement) < LARGEST

    def _needed_only_by(self, reads: list[Variable], at: int, room: int) -> list[int]:
        """The places of the nearest statements that these reads alone need, and that can wait."""
        seen, places = Counter(reads), set[int]()
        for variable in reads:
            group = self._group(variable, seen, at) - places
            size = len(_nested(statements := self._at(group)))
            if not 0 < size <= room or _depth(statements) >= DEEPEST:
                continue
            places |= group
            room -= size
            seen.update(more := _reads(statements))
            reads += more
        for place in places:
            for variable in _reads(self.placed[place]):
                if any(place < w < at and w not in places for w in self.writers.get(variable, ())):
                    return []
        return sorted(places)

    def _group(self, variable: Variable, seen: Counter[Variable], at: int) -> set[int]:
        """The statements that give a variable, unless anything unseen needs what they give."""
        variables, places = [variable], set[int]()
        for each in variables:
            for place in {*self.writers.get(each, ())} - places:
                if place >= at or place not in self.placed or len(places) > MOST:
                    return set()
                places.add(place)
                variables += _written(self.statements[place])
        inner = Counter(_reads(self._at(places)))
        return places if all(seen[v] + inner[v] >= self.readers[v] for v in variables) else set()


def _written_in(expr: Expr, values: Mapping[Variable, Expr]) -> Expr:
    def rule(node: ir.Indexed) -> Expr:
        found = values.get(node.variable) if isinstance(node, ir.Ref | ir.Gather) else None
        return _written_in(found, values) if found else node

    return build.rewrite(expr, rule)


def _pays(test: Expr, body: list[Statement]) -> bool:
    if len(_nested(body)) > MOST or ir.free_axes(test):
        return False
    return sum(map(ir.cost, body)) + LOOKUP * _lookups(body) > SKIP + ir.cost(test)


def _lookups(body: list[Statement]) -> int:
    return sum(type(node) is ir.Lookup for e in ir.equations(body) for node in e.reads)
