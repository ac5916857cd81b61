"""Putting work off: to the steps that are saved, or into the one branch that reads it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from sdcore import ir
from sdcore.ir import Equation, Expr, Statement, Variable, build
from sdcore.ir.program import Program

MOST = 100  # equations under one guard, since a kernel cannot be split within it
LARGEST = 100  # nodes of an equation that is written into another, which keeps that shallow
SKIP, LOOKUP = 6, 8  # in nodes: a guard's own work, and a table's


def sink(program: Program) -> Program:
    return _into_branches(_into_saving(program))


def _reads(statements: Iterable[Statement]) -> Iterator[Variable]:
    for statement in statements:
        if isinstance(statement, Equation):
            yield from (node.variable for node in statement.reads)
        else:
            yield from _reads(statement.body)
            if isinstance(statement, ir.Repeat):
                yield statement.more.variable
            elif isinstance(statement, ir.When):
                yield from _variables(statement.test)


def _variables(expr: Expr) -> list[Variable]:
    return [node.variable for node in ir.walk(expr) if isinstance(node, ir.Reading)]


def _is_tied(statement: Statement, program: Program) -> bool:
    """A loop with a limit needs its first step in full."""
    return any(map(program.limited, ir.equations([statement])))


def _into_saving(program: Program) -> Program:
    needed = {*program.state, *program.rings, *_reads(program.advance + program.finish)}
    overwritten = set[Variable]()
    staying, moved = list[Statement](), list[Statement]()
    for statement in reversed(program.evaluate):
        read, written = {*_reads([statement])}, {e.variable for e in ir.equations([statement])}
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
            for variable in {equation.variable for equation in ir.equations([statement])}:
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
            own = self._needed_only_by([*_variables(arm), *_reads(inner)], at)
            body = [*(statement for place in own for statement in self.placed[place]), *inner]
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

    def _is_used_once(self, statement: Statement) -> bool:
        if not isinstance(statement, Equation) or statement.role != "value":
            return False
        variable = statement.variable
        once = variable.size == self.readers[variable] == len(self.writers[variable]) == 1
        return once and ir.cost(statement) < LARGEST

    def _needed_only_by(self, reads: list[Variable], at: int) -> list[int]:
        """The places of the statements that these reads alone need, and that can wait for them."""
        seen, places = Counter(reads), set[int]()
        for variable in reads:
            if len(places) > MOST:
                return []
            if not (group := self._group(variable, seen, at)) or places >= group:
                continue
            places |= group
            more = [*_reads(statement for place in group for statement in self.placed[place])]
            seen.update(more)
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
                variables += {e.variable for e in ir.equations([self.statements[place]])}
        inner = Counter(_reads(statement for p in places for statement in self.placed[p]))
        return places if all(seen[v] + inner[v] >= self.readers[v] for v in variables) else set()


def _written_in(expr: Expr, values: Mapping[Variable, Expr]) -> Expr:
    def rule(node: ir.Indexed) -> Expr:
        found = values.get(node.variable) if isinstance(node, ir.Ref | ir.Gather) else None
        return _written_in(found, values) if found else node

    return build.rewrite(expr, rule)


def _pays(test: Expr, body: list[Statement]) -> bool:
    if sum(1 for _ in ir.equations(body)) > MOST or ir.free_axes(test):
        return False
    return sum(map(ir.cost, body)) + LOOKUP * _lookups(body) > SKIP + ir.cost(test)


def _lookups(body: list[Statement]) -> int:
    return sum(type(node) is ir.Lookup for e in ir.equations(body) for node in e.reads)
