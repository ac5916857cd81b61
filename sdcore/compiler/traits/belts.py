"""What other equations see of a conveyor or a queue."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from sdcore.compiler.traits.network import formula
from sdcore.syntax import tree
from sdcore.syntax.library import library_component
from sdcore.syntax.tree import Declaration, Expr, Name, Variable, key

# The library's functions of a conveyor, in terms of its slats. The last one filled has age 0.
READINGS = {
    "aged": "sum(if slat <= depth and slat <= depth - least / dt + 1e-6 "
    "and slat > depth - max(most, least + dt) / dt + 1e-6 then load else 0, over=slat)",
    "slat": "sum(if slat == floor(place) then load else 0, over=slat)",
    "slats": "depth",
}


def inspected(body: Iterable[Declaration]) -> set[str]:
    """The keys of the names whose slats some equation reads."""
    nodes = (node for item in body for expr in tree.expressions(item) for node in tree.walk(expr))
    return {key(subject.name) for node in nodes if (subject := _subject(node))}


def _function(call: tree.Call) -> str:
    return key(call.function.name).removeprefix("std.")


def _subject(node: Expr) -> Name | None:
    if isinstance(node, tree.Call) and node.args and _function(node) in READINGS:
        return node.args[0] if isinstance(node.args[0], Name) else None
    return None


def rewritten(item: Declaration, stocks: Mapping[str, Variable]) -> Declaration:
    """Read the stocks' slats where asked, and hold their contents through Runge-Kutta stages."""

    def read(node: Expr) -> Expr:
        subject = _subject(node)
        stock = subject and stocks.get(key(subject.name))
        if not (isinstance(node, tree.Call) and subject and stock and stock.trait("conveyor")):
            return node
        return _reading(node, subject, stock)

    def hold(node: Expr) -> Expr:
        moving = isinstance(node, Name) and key(node.name) in stocks
        return formula("held(level)", level=node) if moving else node

    def changed(expr: Expr, *, holding: bool) -> Expr:
        if not any(isinstance(n, Name) and key(n.name) in stocks for n in tree.walk(expr)):
            return expr
        expr = tree.rewrite(expr, read)
        return tree.rewrite(expr, hold) if holding else expr

    if not stocks:
        return item
    if isinstance(item, tree.Check):
        return replace(item, condition=changed(item.condition, holding=False))
    if isinstance(item, Variable | tree.Use):
        values = [(e, changed(e.value, holding=e.role != "init")) for e in item.equations]
        if any(new is not e.value for e, new in values):
            return replace(item, equations=tuple(replace(e, value=new) for e, new in values))
    return item


def _reading(call: tree.Call, subject: Name, stock: Variable) -> Expr:
    parameters = library_component(_function(call)).parameters
    names = [parameter.name for parameter in parameters]
    given = {p.name: formula("inf") for p in parameters if p.default}
    given |= dict(zip(names, call.args, strict=False)) | {key(k): v for k, v in call.keywords}
    if given.keys() != set(names) or len(call.args) > len(names):
        return call  # the call of the component has the message for this
    slat, element = Name(f"{stock.name}#slat"), subject.subscripts or (*map(Name, stock.dims),)
    return formula(
        READINGS[_function(call)],
        **given,
        slat=slat,
        depth=replace(subject, name=f"{stock.name}#depth"),
        load=replace(subject, name=f"{stock.name}#slats", subscripts=(*element, slat)),
    )
