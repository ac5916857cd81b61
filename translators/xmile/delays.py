"""A DELAY of zero passes its input on at once, which would be circular in a feedback loop."""

from collections.abc import Sequence
from dataclasses import replace

from sdcore.compiler.traits.influences import Influences
from sdcore.ir import graph
from sdcore.syntax import tree
from sdcore.syntax.binding import Declared
from sdcore.syntax.tree import Expr, key

PIPELINE = ("pipeline", "std.pipeline")


def cut_loops(body: Sequence[tree.Declaration]) -> tuple[tree.Declaration, ...]:
    """Make a delay wait at least one step where its time is a positive number, or in a loop."""
    piped = {id(item) for item in body if isinstance(item, tree.Variable) and _has_pipeline(item)}
    if not piped:
        return tuple(body)
    looped = set(graph.cyclic(Influences(body, Declared(body)).edges))

    def waiting(item: tree.Declaration) -> tree.Declaration:
        if not isinstance(item, tree.Variable) or id(item) not in piped:
            return item

        def rule(node: Expr) -> Expr:
            match node:
                case tree.Call(tree.Name(name), (_, time)) if name in PIPELINE:
                    positive = isinstance(time, tree.Number) and time.value > 0
                    if positive or key(item.name) in looped:
                        return replace(node, function=tree.Name("std.delay_fixed"))
            return node

        equations = [replace(e, value=tree.rewrite(e.value, rule)) for e in item.equations]
        return replace(item, equations=tuple(equations))

    return tuple(map(waiting, body))


def _has_pipeline(item: tree.Variable) -> bool:
    return any(name.name in PIPELINE for name in tree.names(*(e.value for e in item.equations)))
