"""Looking inside a model: its variables, what each depends on, and a summary for notebooks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from html import escape
from pathlib import PurePath
from textwrap import indent, shorten
from weakref import WeakKeyDictionary

import sdcore
from sdcore import ir
from sdcore.errors import Error
from sdcore.ir.flat import Flat
from sdcore.running.job import whole_number
from sdcore.running.values.names import select
from sdcore.support.deferred import pd
from sdcore.syntax import tree
from sdcore.syntax.tree import key
from sdcore.syntax.written import declarations, range_text, wording

KINDS = {
    "stock": "Stocks",
    "flow": "Flows",
    "state": "States",
    "param": "Parameters",
    "aux": "Auxiliaries",
    "table": "Tables",
    "data": "Data series",
}
LONGEST_EQUATION = 2000  # characters shown; a list of values or points can run to megabytes
SUMMARY_ROWS = 40  # of each kind

_entries: WeakKeyDictionary[Flat, dict[str, Entry]] = WeakKeyDictionary()


class Printed:
    """Shows itself at a prompt as `print` would."""

    def __repr__(self) -> str:
        return str(self)


@dataclass(frozen=True, repr=False)
class Entry(Printed):
    """One variable, as plain text. Its equation is in the dialect that its author wrote."""

    name: str
    kind: str
    dims: tuple[str, ...]
    units: str
    range: str
    doc: str
    group: str
    equation: str
    causes: tuple[str, ...]
    uses: tuple[str, ...]

    @property
    def label(self) -> str:
        return f"{self.name}[{', '.join(self.dims)}]" if self.dims else self.name

    def __str__(self) -> str:
        heading = f"{self.kind} {self.label}" + (f": {self.units}" if self.units else "")
        heading += f" in {self.range}" if self.range else ""
        lists = {"causes": self.causes, "uses": self.uses}
        details = [self.equation, self.doc]
        details += [f"{title}: {', '.join(names)}" for title, names in lists.items() if names]
        return "\n".join([heading, *(indent(detail, "    ") for detail in details if detail)])


@dataclass(frozen=True, repr=False)
class Tree(Printed):
    """A variable and its causes or uses. One that is `repeated` has its branches elsewhere."""

    name: str
    branches: list[Tree]
    repeated: bool = False

    def __str__(self) -> str:
        lines, pending = [], [(self, "", "")]
        while pending:
            node, lead, margin = pending.pop()
            lines.append(lead + (f"({node.name})" if node.repeated else node.name))
            for place, branch in enumerate(reversed(node.branches)):
                joint, rail = ("├── ", "│   ") if place else ("└── ", "    ")
                pending.append((branch, margin + joint, margin + rail))
        return "\n".join(lines)


def entries(model: sdcore.Model) -> Mapping[str, Entry]:
    """Every variable, by name."""
    flat = model.flat
    if flat not in _entries:
        written = {
            (item.span, item.name): item
            for item in declarations(model.module)
            if isinstance(item, tree.Variable)
        }
        _entries[flat] = {
            v.name: _entry(v, written.get((item.span, item.name), item), flat)
            for v in flat.public.values()
            if (item := v.declaration)
        }
    return _entries[flat]


def _entry(variable: ir.Variable, item: tree.Variable, flat: Flat) -> Entry:
    equation = "\n".join(_equation_lines(item))
    return Entry(
        variable.name,
        item.kind,
        tuple(dimension.name for dimension in variable.dims),
        item.units,
        range_text(item.bounds),
        item.doc,
        item.group,
        equation if len(equation) <= LONGEST_EQUATION else equation[:LONGEST_EQUATION] + " ...",
        tuple(cause.name for cause in flat.causes.direct[variable]),
        tuple(use.name for use in flat.causes.uses[variable]),
    )


def _equation_lines(item: tree.Variable) -> Iterator[str]:
    if item.file:
        yield f'from "{PurePath(item.file).name}"'
    for equation in item.equations:
        value = equation.value
        if isinstance(value, tree.Points) and not value.xs:
            continue
        words = [f"[{', '.join(equation.where)}]"] if equation.where else []
        words += [f"except [{', '.join(names)}]" for names in equation.excepts]
        yield " ".join([*words, "=" if equation.role == "value" else equation.role, wording(value)])
    for word, flows in (("inflow", item.inflows), ("outflow", item.outflows)):
        if flows:
            yield f"{word} {', '.join(flow.name for flow in flows)}"
    for trait in item.traits:
        options = (f"{name} {wording(value)}" if value else name for name, value in trait.options)
        yield f"{trait.name} {', '.join(options)}".rstrip()


def describe(model: sdcore.Model, name: str) -> Entry:
    """The equation, units, documentation, causes and uses of the variable `name`."""
    return entries(model)[select(model.flat, name).variable.name]


def variables(model: sdcore.Model, search: str = "", kind: str | None = None) -> pd.DataFrame:
    """A table of the variables of a `kind` that have each word of `search` in their text."""
    if kind is not None and kind not in KINDS:
        raise Error(f"unknown kind {kind!r}; choose one of {', '.join(KINDS)}")
    words = [key(word) or word for word in str(search).split()]
    rows = []
    for entry in entries(model).values():
        text = key(f"{entry.label} {entry.units} {entry.equation} {entry.doc} {entry.group}")
        if kind in (None, entry.kind) and all(word in text for word in words):
            rows.append(asdict(entry) | {"dims": ", ".join(entry.dims)})
    columns = ["name", "kind", "dims", "units", "equation", "range", "doc", "group"]
    return pd.DataFrame(rows, columns=columns).set_index("name")


def causes(model: sdcore.Model, name: str, depth: int = 2) -> Tree:
    """What the variable `name` depends on, `depth` links back."""
    return _tree(model, name, depth, "causes")


def uses(model: sdcore.Model, name: str, depth: int = 2) -> Tree:
    """What depends on the variable `name`, `depth` links on."""
    return _tree(model, name, depth, "uses")


def _tree(model: sdcore.Model, name: str, depth: int, direction: str) -> Tree:
    """Each variable opens once, nearest the root, so the tree grows only as the model does."""
    known, depth = entries(model), whole_number("depth", depth)
    root = Tree(describe(model, name).name, [])
    nodes, seen = [(root, 0)], {root.name}
    for node, level in nodes:
        if level < depth and not node.repeated:
            for other in getattr(known[node.name], direction):
                repeated = other in seen and bool(getattr(known[other], direction))
                node.branches.append(Tree(other, [], repeated))
                nodes.append((node.branches[-1], level + 1))
                seen.add(other)
    return root


def summary(model: sdcore.Model) -> str:
    """The model as HTML: its time line, its dimensions, and its variables by kind."""
    clock, known = model.module.clock, entries(model)

    def control(expr: tree.Expr) -> str:
        named = isinstance(expr, tree.Name) and model.flat.public.get(key(expr.name))
        return known[named.name].equation.removeprefix("= ") if named else wording(expr)

    time = f"{control(clock.start)} to {control(clock.stop)} {clock.units}".strip()
    time += f", step {control(clock.step)}, {clock.method}"
    title = model.path.name if model.path else "Model"
    parts = [f"<p><b>{escape(title)}</b>: {len(known):,} variables; time {escape(time)}</p>"]
    dimensions = [
        (d.name, str(len(d.elements)), ", ".join(d.elements[:SUMMARY_ROWS]))
        for d in model.flat.dimensions.values()
    ]
    parts.append(_section("Dimensions", ("Name", "Size", "Elements"), dimensions))
    for kind, heading in KINDS.items():
        rows = [
            (e.label, e.equation.removeprefix("= "), e.units, e.range, e.doc)
            for e in known.values()
            if e.kind == kind
        ]
        opened = kind in ("stock", "param") and len(rows) <= SUMMARY_ROWS // 2
        header = ("Name", "Equation", "Units", "Range", "Description")
        parts.append(_section(heading, header, rows, opened=opened))
    return f"<div>{''.join(parts)}</div>"


def _section(
    title: str, header: Sequence[str], rows: Sequence[Sequence[str]], *, opened: bool = False
) -> str:
    if not rows:
        return ""
    shown = rows[:SUMMARY_ROWS]
    filled = [column for column in range(len(header)) if any(row[column] for row in shown)]

    def line(tag: str, row: Sequence[str]) -> str:
        cells = (shorten(row[column].replace("\n", "; "), 120) for column in filled)
        left = f'<{tag} style="text-align:left">'
        return f"<tr>{''.join(f'{left}{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    table = line("th", header) + "".join(line("td", row) for row in shown)
    rest = f"<p>and {len(rows) - len(shown):,} more</p>" if len(rows) > len(shown) else ""
    # The classes keep a notebook from typesetting the text between two dollar signs.
    return (
        f"<details{' open' if opened else ''}><summary>{title} ({len(rows):,})</summary>"
        f'<table class="tex2jax_ignore mathjax_ignore">{table}</table>{rest}</details>'
    )
