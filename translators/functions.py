"""Another dialect's function as one record: what it is called with, and the same in `.sd`."""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from sdcore.errors import Fault
from sdcore.syntax import tree
from sdcore.syntax.parser import parse_expression
from sdcore.syntax.tree import Expr, key

# Stands for an argument that a call leaves empty.
OMITTED = tree.Text("")


@dataclass(frozen=True)
class Foreign:
    """Parameters from a `[` on are optional. The meaning passes those by keyword, or not at all."""

    signature: str
    meaning: str
    note: str = ""  # where results can differ from the vendor's

    @cached_property
    def name(self) -> str:
        return self.signature.partition("(")[0]

    @cached_property
    def parameters(self) -> list[str]:
        return re.findall(r"\w+", self.signature.partition("(")[2])

    @cached_property
    def counts(self) -> range:
        """How many arguments it takes."""
        optional = re.findall(r"\w+", self.signature.partition("[")[2])
        return range(len(self.parameters) - len(optional), len(self.parameters) + 1)

    @cached_property
    def template(self) -> Expr:
        return parse_expression(self.meaning)

    def ignored(self, call: tree.Call) -> set[str]:
        """The keys of the names in those arguments that have no effect here."""
        if self._used.issuperset(self.parameters):
            return set()
        pairs = zip(self.parameters, call.args, strict=False)
        unused = (arg for name, arg in pairs if name not in self._used)
        return {key(node.name) for node in tree.names(*unused)}

    @cached_property
    def _used(self) -> set[str]:
        return {node.name for node in tree.names(self.template)}

    def check(self, call: tree.Call) -> None:
        if len(call.args) not in self.counts:
            count = " to ".join(map(str, sorted({self.counts[0], self.counts[-1]})))
            message = f"{self.name} takes {count} arguments, not {len(call.args)}"
            raise Fault.arguments(message, call.span, f"Write {self.signature}.")

    def translate(self, call: tree.Call, values: Container[str], callables: Container[str]) -> Expr:
        """The model's own `values` and `callables` must not capture the template's names."""
        self.check(call)
        arguments: dict[str, Expr] = dict.fromkeys(self.parameters, OMITTED)
        arguments.update(zip(self.parameters, call.args, strict=False))

        def builtin(name: tree.Name, taken: Container[str]) -> tree.Name:
            spelled = f"std.{name.name}" if key(name.name) in taken else name.name
            return tree.Name(spelled, span=call.span)

        def rule(node: Expr) -> Expr:
            if isinstance(node, tree.Name):
                return arguments.get(node.name) or builtin(node, values)
            if isinstance(node, tree.Call):
                function = builtin(node.function, callables)
                keywords = tuple(pair for pair in node.keywords if pair[1] is not OMITTED)
                return tree.Call(function, node.args, keywords, span=call.span)
            if isinstance(node, tree.Apply):
                return tree.Apply(node.operator, node.args, span=call.span)
            return replace(node, span=call.span)

        return tree.rewrite(self.template, rule)


def table(records: Iterable[Foreign]) -> str:
    """The records as a Markdown table, for the manual."""
    rows = (
        f"| `{record.signature}` | {record.meaning and f'`{record.meaning}`'} | {record.note} |"
        for record in records
    )
    return "\n".join(["| Function | In `.sd` | Note |", "|---|---|---|", *rows])
