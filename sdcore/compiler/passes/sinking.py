"""Putting work off: to the steps that are saved, or into the one branch that reads it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from sdcore import ir
from sdcore.ir import Equation, Expr, Statement, Variable, build
from sdcore.ir.program import Program

DEEPEST = 8  # equations within one another, which keeps expressions shallow


def sink(program: Program) -> Program:
    return _into_branches(_into_saving(program))


def _reads(statements: Iterable[Statement]) -> Iterator[Variable]:
    for statement in statements:
        if isinstance(statement, Equation):
            yield from (node.variable for node in statement.reads)
        else:
            yield from _reads(statement.body)
            yield from [statement.more.variable] if isinstance(statement, ir.Repeat) else []


def _into_saving(program: Program) -> Program:
    needed = {*program.state, *program.rings, *_reads(program.advance + program.finish)}
    overwritten = set[Variable]()
    staying, moved = list[Statement](), list[Statement]()
    for statement in reversed(program.evaluate):
        read, written = {*_reads([statement])}, {e.variable for e in ir.equations([statement])}
        free = needed.isdisjoint(written) and overwritten.isdisjoint(read | written)
        if free and not program.limited(statement):  # which needs its first step in full
            moved.append(statement)
        else:
            staying.append(statement)
            needed |= read
            overwritten |= written
    return replace(program, evaluate=(*staying[::-1],), save=(*moved[::-1], *program.save))


def _into_branches(program: Program) -> Program:
    """Only single numbers move, and only if they have one reader."""
    statements = list[Statement | None](program.evaluate)
    readers = Counter(_reads(program.evaluate + program.save + program.advance + program.finish))
    readers.update(program.state)
    writes = [(e.variable, at) for at, s in enumerate(program.evaluate) for e in ir.equations([s])]
    last_write, writers = dict(writes), Counter(variable for variable, _ in writes)

    def definition(variable: Variable, before: int) -> Equation | None:
        at = last_write.get(variable, before)
        if at >= before or readers[variable] != 1 or writers[variable] != 1 or variable.size != 1:
            return None
        found = statements[at]
        if not isinstance(found, Equation) or found.role != "value":
            return None
        return found if all(last_write.get(n.variable, -1) < at for n in found.reads) else None

    def visit(expr: Expr, at: int, optional: bool, depth: int) -> Expr:
        if type(expr) is ir.Ref and optional and depth < DEEPEST:
            if found := definition(expr.variable, at):
                statements[last_write[expr.variable]] = None
                return visit(found.value, at, True, depth + 1)
            return expr
        if type(expr) is ir.Reduce:
            return expr
        choice = type(expr) is ir.Op and expr.name == "if"
        parts = enumerate(expr.args)
        args = [visit(arg, at, optional or (choice and n > 0), depth) for n, arg in parts]
        return build.rebuild(expr, args)

    for at in reversed(range(len(statements))):
        if isinstance(reader := statements[at], Equation) and not reader.axes:
            statements[at] = reader.with_value(visit(reader.value, at, False, 0))
    return replace(program, evaluate=tuple(filter(None, statements)))
