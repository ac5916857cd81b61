"""A reader's function records, read backwards: from a call in `.sd` to the format's own."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping
from functools import cache
from typing import NamedTuple

from sdcore import ir
from sdcore.ir.flat import Expansion
from sdcore.syntax import tree
from sdcore.syntax.library import in_library, library_component, library_index
from sdcore.syntax.parser import parse_expression
from sdcore.syntax.tree import key
from sdcore.translators.functions import Foreign
from sdcore.translators.writers.facts import Facts, Row
from sdcore.translators.writers.spellings import Spelling

STATE = frozenset({"stock", "state", "past"})

Argument = ir.Expr | ir.Variable | Row  # a variable is a table
parsed = cache(parse_expression)


class Native(NamedTuple):
    """A formula in the target's functions that means the same as a call of the library."""

    name: str  # of the chief function in it
    formula: tree.Expr
    arguments: Mapping[str, Argument]  # by their names in the formula
    repeated: Container[str]  # those that it has more than once
    random: bool
    stateful: bool


def is_standard(call: Expansion) -> bool:
    """Whether it calls the standard library, and no component of the model's own."""
    return in_library(call.component.span)


@cache
def ingredients(name: str) -> frozenset[str]:
    """The kinds of variable and the builtins that a function comes down to."""
    if name not in library_index():
        return frozenset([name])
    component = library_component(name)
    nodes = (node for expr in tree.expressions(component) for node in tree.walk(expr))
    called = {key(node.function.name) for node in nodes if isinstance(node, tree.Call)} - {name}
    kinds = [item.kind for item in component.body if isinstance(item, tree.Variable)]
    return frozenset(kinds).union(*map(ingredients, called))


class Natives:
    """Records whose meaning is a single call, with each argument a parameter or a literal."""

    def __init__(self, records: Iterable[Foreign], spellings: Iterable[Spelling] = ()) -> None:
        self.spellings: dict[str, list[Spelling]] = defaultdict(list)
        for spelling in spellings:
            self.spellings[spelling.component].append(spelling)
        self.records: dict[str, list[Foreign]] = defaultdict(list)
        for record in sorted(records, key=lambda record: len(record.parameters)):
            call = record.meaning and record.template
            if not isinstance(call, tree.Call):
                continue
            given = [*call.args, *(value for _, value in call.keywords)]
            names = [a.name for a in given if isinstance(a, tree.Name) and not a.subscripts]
            literals = sum(isinstance(a, tree.Number | tree.Text) for a in given)
            if len(set(names) & set(record.parameters)) + literals == len(given):
                self.records[key(call.function.name)].append(record)
        self.builtin = cache(self._builtin)

    def _builtin(self, name: str, count: int, *literals: tree.Expr) -> str | None:
        """The function that passes `count` arguments on to a builtin, in order."""
        for record in self.records.get(name, ()):
            passed = (*map(tree.Name, record.parameters), *literals)
            if len(record.parameters) == count and tree.children(record.template)[1:] == passed:
                return record.name
        return None

    def component(self, call: Expansion, facts: Facts) -> Native | None:
        name = key(call.component.name)
        if not is_standard(call) or not (name in self.records or name in self.spellings):
            return None
        if (arguments := _arguments(call, facts)) is None:
            return None
        forms = itertools.chain(
            (_from_record(call, record) for record in self.records.get(name, ())),
            (_from_spelling(call, spelling, facts) for spelling in self.spellings.get(name, ())),
        )
        for formula in filter(None, forms):
            nodes = list(tree.walk(formula))
            used = Counter(n.name for n in nodes if isinstance(n, tree.Name))
            wanted = [key(p.name) for p in call.component.parameters if key(p.name) in used]
            if arguments.keys() >= set(wanted):
                chief = next((n.function.name for n in nodes if isinstance(n, tree.Call)), name)
                passed, parts = {p: arguments[p] for p in wanted}, ingredients(name)
                repeated, stateful = {p for p in wanted if used[p] > 1}, bool(parts & STATE)
                return Native(chief, formula, passed, repeated, "random" in parts, stateful)
        return None


def _arguments(call: Expansion, facts: Facts) -> dict[str, Argument] | None:
    """None unless each table and array is one that a format can name."""
    found: dict[str, Argument | None] = {
        name: facts.argument(call, value) for name, value in call.arguments.items()
    }
    for parameter in call.component.parameters:
        name = key(parameter.name)
        if len(parameter.dims) > 1:
            return None
        if parameter.dims and name in call.given:
            found[name] = facts.row(call.arguments[name])
    known = {name: value for name, value in found.items() if value is not None}
    return known if len(known) == len(found) else None


def _from_record(call: Expansion, record: Foreign) -> tree.Expr | None:
    """The record's own call, over the component's parameters. A seed that it ignores is zero."""
    assert isinstance(record.template, tree.Call)
    defaults = {key(p.name): p.default for p in call.component.parameters}
    passed = dict(zip(defaults, record.template.args, strict=False))
    passed |= {key(name): value for name, value in record.template.keywords}
    found: dict[str, tree.Expr] = dict.fromkeys(record.parameters, tree.Number(0))
    count = record.counts[0]
    for parameter, default in defaults.items():
        wanted, value = passed.get(parameter), call.arguments.get(parameter)
        if isinstance(wanted, tree.Name):
            if value or parameter in call.given:
                found[wanted.name] = tree.Name(parameter)
            if parameter in call.given:
                count = max(count, record.parameters.index(wanted.name) + 1)
        elif (wanted or parameter in call.given) and not _is(value, wanted or default):
            return None
    return tree.Call(tree.Name(record.name), tuple(found.values())[:count])


def _from_spelling(call: Expansion, spelling: Spelling, facts: Facts) -> tree.Expr | None:
    formula = parsed(spelling.formula)
    used = {node.name for node in tree.names(formula)}
    for parameter in call.component.parameters:
        name = key(parameter.name)
        if name == "order" and spelling.order:
            if not _is(call.arguments.get(name), tree.Number(spelling.order)):
                return None
        elif name in call.given - used and not _is(call.arguments.get(name), parameter.default):
            return None
    return formula if spelling.when(call.arguments, facts) else None


def _is(value: ir.Expr | None, literal: tree.Expr | None) -> bool:
    return isinstance(value, ir.Const) and literal == tree.Number(value.value)
