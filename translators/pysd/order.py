"""Makes PySD read the inputs of fixed delays and samples before it moves anything on.

PySD updates these one after another, and works out their inputs only then, so one may see
another's next value. But it keeps a variable's value for the step once a stock's rate has read it.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from sdcore.syntax import tree
from sdcore.syntax.tree import Expr
from sdcore.translators.writers import arithmetic
from sdcore.translators.writers.arithmetic import ZERO
from sdcore.translators.writers.plain import Definition, FreshNames, Piece, Target, TargetFunction

NAME = "inputs of fixed delays"
DOC = "Always zero. It makes PySD read these variables before it advances any delay or sample."
LATE = {"DELAY FIXED": 1, "SAMPLE IF TRUE": 2}  # how many of their first arguments are inputs


def _is_late(piece: Piece) -> bool:
    value = piece.roles.get("value")
    return "next" in piece.roles or (isinstance(value, tree.Call) and value.function.name in LATE)


def _with_inputs(piece: Piece, change: Callable[[Expr], Expr]) -> Piece:
    roles = dict(piece.roles)
    if "next" in roles:
        roles["next"] = change(roles["next"])
    value = roles.get("value")
    if isinstance(value, tree.Call) and isinstance(value.function, TargetFunction):
        count = LATE.get(value.function.name, 0)
        args = (*map(change, value.args[:count]), *value.args[count:])
        roles["value"] = replace(value, args=args)
    return Piece(piece.where, roles)


def in_order(
    definitions: Sequence[Definition], names: FreshNames, target: Target
) -> list[Definition]:
    """The definitions, and a stock that reads all those inputs if there are any."""
    inputs: list[Expr] = []
    added: list[Definition] = []

    def named(owner: Definition, piece: Piece, expr: Expr) -> Expr:
        """A smooth within an input has no name to be read by, so the input gets one."""
        called = {node.function.name for node in tree.walk(expr) if isinstance(node, tree.Call)}
        if called.intersection(target.nestable or ()):
            name = names.fresh(f"{owner.name} input")
            about = tree.Variable("aux", name, group=owner.about.group)
            added.append(Definition(name, about, owner.dims, [Piece(piece.where, {"value": expr})]))
            expr = tree.Name(name, piece.subscripts)
        inputs.append(expr)
        return expr

    changed = [
        replace(d, pieces=[_with_inputs(p, partial(named, d, p)) for p in d.pieces])
        if any(map(_is_late, d.pieces))
        else d
        for d in definitions
    ]
    definitions = [*changed, *added]
    # A model that was converted before has such a stock already.
    earlier = [
        p.roles.get("rate", ZERO) for d in definitions if d.name.startswith(NAME) for p in d.pieces
    ]
    wanted = {n.name for n in tree.names(*inputs)} - {n.name for n in tree.names(*earlier)}
    reads = [
        _one_element(d)
        for d in definitions
        if d.name in wanted and d.pieces and d.about.kind not in ("param", "table")
    ]
    if not reads:
        return list(definitions)
    tests = [tree.Apply("==", (read, read)) for read in reads]
    rate = tree.Apply("if", (arithmetic.combine("and", tests, target), ZERO, ZERO))
    about = tree.Variable("stock", NAME, units="1", doc=DOC, group="Control")
    stock = Definition(names.fresh(NAME), about, (), [Piece((), {"rate": rate, "init": ZERO})])
    return [*definitions, stock]


def _one_element(definition: Definition) -> Expr:
    """PySD works out whole arrays, so any element will do."""
    first = (at if isinstance(at, str) else at.elements[0] for at in definition.pieces[0].where)
    return tree.Name(definition.name, tuple(map(tree.Name, first)))
