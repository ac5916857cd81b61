"""Helpers that are used once go back into the equation that uses them, and the rest get names."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import chain

from sdcore.ir import graph
from sdcore.syntax import tree
from sdcore.syntax.tree import Expr
from sdcore.translators.writers.arithmetic import call, finished
from sdcore.translators.writers.plain import WITH_POINTS, Definition, FreshNames, Piece

LARGEST_INLINED = 40  # nodes


def _needed(definitions: Sequence[Definition]) -> tuple[list[Definition], Counter[str]]:
    read = {definition.name: definition.reads() for definition in definitions}
    live = graph.reachable([d.name for d in definitions if not d.helper], read)
    kept = [definition for definition in definitions if definition.name in live]
    return kept, Counter(chain.from_iterable(read[definition.name] for definition in kept))


def _mapped(piece: Piece, change: Callable[[Expr], Expr]) -> Piece:
    return Piece(piece.where, {role: change(expr) for role, expr in piece.roles.items()})


def _inlined(definitions: Sequence[Definition]) -> list[Definition]:
    definitions, uses = _needed(definitions)
    single = {d.name: d for d in definitions if d.helper and len(d.pieces) == 1}

    @cache
    def value(name: str) -> Expr | None:
        helper = single[name]
        roles = helper.pieces[0].roles
        if helper.alone or helper.about.kind == "table" or roles.keys() != {"value"}:
            return None
        if uses[name] > 1 and not isinstance(roles["value"], tree.Name | tree.Number):
            return None
        expr = inline(helper.pieces[0]).roles["value"]
        return expr if len([*tree.walk(expr)]) <= LARGEST_INLINED else None

    def inline(piece: Piece) -> Piece:
        if any(name in single and value(name) for own in piece.reads.values() for name in own):
            return _mapped(piece, partial(tree.rewrite, rule=rule))
        return piece

    def rule(node: Expr) -> Expr:
        return (isinstance(node, tree.Name) and node.name in single and value(node.name)) or node

    # If a helper that is used twice only names another, that other is used twice too.
    for name in [name for name in single if uses[name] > 1]:
        uses.update(_aliased(single, name))
    for name in reversed(single):  # the ends of long chains first, to keep the recursion shallow
        value(name)
    kept = [d for d in definitions if not (d.name in single and value(d.name))]
    for definition in kept:
        definition.pieces = [*map(inline, definition.pieces)]
    return kept


def _aliased(single: dict[str, Definition], name: str) -> Iterator[str]:
    """The helpers that a helper is merely another name for."""
    while name in single:
        value = single[name].pieces[0].roles.get("value")
        if not isinstance(value, tree.Name) or len(single[name].pieces[0].roles) > 1:
            return
        yield (name := value.name)


def _adopted(definitions: Sequence[Definition]) -> list[Definition]:
    """An equation that only names a helper takes the helper's place."""
    definitions, uses = _needed(definitions)
    single = {d.name: d for d in definitions if d.helper and len(d.pieces) == 1}

    def adopt(piece: Piece, owner: Definition) -> Piece:
        value = piece.roles.get("value")
        table = single.get(value.function.name) if isinstance(value, tree.Call) else None
        if table and isinstance(value, tree.Call) and uses[table.name] == len(piece.roles) == 1:
            points = (table.pieces[0].roles["value"], tree.Text(table.about.mode))
            return Piece(piece.where, {"value": call(WITH_POINTS, *value.args, *points)})
        helper = single.get(value.name) if isinstance(value, tree.Name) else None
        if not helper or uses[helper.name] > 1 or len(piece.roles) > 1:
            return piece
        inner = adopt(helper.pieces[0], helper)
        # The elements of one array are all levels, or none of them is.
        fits = len(owner.pieces) == 1 or (inner.roles.keys() == {"value"} and not helper.alone)
        return Piece(piece.where, inner.roles) if fits and inner.ranges == piece.ranges else piece

    adopted = {d: [adopt(piece, d) for piece in d.pieces] for d in definitions}
    for definition, pieces in adopted.items():
        definition.pieces = pieces
    return definitions


def tidy(definitions: Sequence[Definition], names: FreshNames) -> list[Definition]:
    """The definitions that remain. They are changed in place."""
    definitions, _ = _needed(_adopted(_inlined(definitions)))
    final = {}
    for helper in (definition for definition in definitions if definition.helper):
        word = helper.name.partition(" ")[2]
        wish = word[1:] if word.startswith("/") else f"{helper.about.name} {word}".strip()
        final[helper.name] = names.fresh(wish)

    def finish(old: Piece) -> Piece:
        new = _mapped(old, partial(finished, names=final))
        new.reads = {role: [*map(final.get, own, own)] for role, own in old.reads.items()}
        return new

    for definition in definitions:
        definition.name = final.get(definition.name, definition.name)
        definition.pieces = [*map(finish, definition.pieces)]
    return definitions
