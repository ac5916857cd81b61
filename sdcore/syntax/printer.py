"""The syntax tree as text: expressions for any dialect, and whole `.sd` files."""

import math
import re
import textwrap
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from sdcore.support import calendars
from sdcore.syntax import tree
from sdcore.syntax.expressions import PRECEDENCE
from sdcore.syntax.parser import PARAMETER_UNITS, PLAIN_NAME, PLAIN_UNITS, RESERVED
from sdcore.syntax.tree import Expr

WIDTH = 100
INDENT = "    "
# Marks a space at which a long line may be broken. Names and texts never hold a line feed.
BREAK = "\n"
LINE = "\r"  # marks one at which it must be
NO_POINTS, UNBOUNDED = tree.Points((), ()), tree.Bounds()
ATOM = max(PRECEDENCE.values()) + 1
PLAIN = re.compile(PLAIN_NAME)
ZEROS = re.compile(r"0{6}$|\de")


def digits(value: float) -> str:
    """The shortest text that reads back as the same number."""
    return repr(float(value)).removesuffix(".0")


def fill(text: str, margin: str, continued: str, width: int = WIDTH) -> str:
    """Lay text out in lines, breaking it only at its marks."""
    if LINE in text:
        first, *rest = text.split(LINE)
        parts = [fill(first, margin, continued), *(fill(p, continued, continued) for p in rest)]
        return "\n".join(parts)
    if len(margin) + len(text) <= width:
        return margin + text.replace(BREAK, " ")
    pieces = text.split(BREAK)
    lines, opened = [margin + pieces[0]], [piece.count("(") - piece.count(")") for piece in pieces]
    for at, piece in enumerate(pieces[1:], 1):
        # What is in brackets stays together, if a line of its own has room for it.
        length, depth, end = len(piece) + 1, opened[at], at + 1
        while depth > 0 and length <= width and end < min(len(pieces), at + width // 2):
            length, depth, end = length + len(pieces[end]) + 1, depth + opened[end], end + 1
        length = length if len(continued) + length <= width else len(piece) + 1
        if len(lines[-1]) + length <= width:
            lines[-1] += " " + piece
        else:
            lines.append(continued + piece)
    return "\n".join(lines)


def wrap(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)


def listed(items: Iterable[str]) -> str:
    return f",{BREAK}".join(items)


def quoted(text: str, mark: str = '"') -> str:
    escaped = text.replace("\\", "\\\\").replace(mark, "\\" + mark)
    return mark + escaped.replace("\r\n", "\n").replace("\r", "\n").replace("\n", "\\n") + mark


class ExpressionPrinter:
    """Writes `.sd`, and other dialects override its parts.

    Brackets are kept wherever tools disagree about precedence.
    """

    spellings: ClassVar[Mapping[str, str]] = {}

    def __init__(self, taken: Container[str] = ()) -> None:
        self.taken = taken  # keys of the model's own names, which hide built-in constants

    def name(self, name: str) -> str:
        plain = PLAIN.fullmatch(name) and name.lower() not in RESERVED
        return name if plain else quoted(name, "`")

    def number(self, value: float) -> str:
        if math.isfinite(value) and value != tree.NA:
            return digits(value)
        word = "na" if value == tree.NA else digits(abs(value))
        word = f"std.{word}" if word in self.taken else word
        return f"-{word}" if value == -math.inf else word

    def choice(self, condition: Expr, chosen: Expr, other: Expr) -> str:
        test, value = self.operand(condition, 1), self.operand(chosen, 1)
        return f"if {test}{BREAK}then {value}{BREAK}else {self.text(other)}"

    def each(self, name: str) -> str:
        return self.name(name) + "!"

    def reference(self, name: tree.Name) -> str:
        subscripts = f"[{', '.join(map(self.text, name.subscripts))}]" if name.subscripts else ""
        return self.name(name.name) + ("$" if name.outer else "") + subscripts

    def call(self, call: tree.Call) -> str:
        named = [f"{self.name(name)}={self.text(value)}" for name, value in call.keywords]
        return f"{self.text(call.function)}({listed([*map(self.text, call.args), *named])})"

    def points(self, points: tree.Points | tree.Pairs) -> str:
        show: Any = digits if isinstance(points, tree.Points) else self.text
        pairs = zip(points.xs, points.ys, strict=True)
        return listed([f"({show(x)}, {show(y)})" for x, y in pairs])

    def array(self, array: tree.List) -> str:
        rows = [self.text(i) if isinstance(i, tree.Node) else self.number(i) for i in array.items]
        for size in reversed(array.shape or (len(rows),)):
            rows = [f"[{listed(rows[at : at + size])}]" for at in range(0, len(rows), size)]
        return rows[0]

    def text(self, expr: Expr) -> str:
        # This runs on every node, and `match` takes several times as long to tell the kinds apart.
        if isinstance(expr, tree.Name):
            return self.reference(expr)
        if isinstance(expr, tree.Apply):
            return self.applied(expr.operator, expr.args)
        if isinstance(expr, tree.Number):
            return self.number(expr.value)
        match expr:
            case tree.Call():
                return self.call(expr)
            case tree.Date():
                return calendars.spelled(expr.value)
            case tree.Text():
                return quoted(expr.value)
            case tree.Each():
                return self.each(expr.name)
            case tree.List():
                return self.array(expr)
        return f"({self.points(expr)})"

    def applied(self, operator: str, args: Sequence[Expr]) -> str:
        if len(args) == 2:
            return self.binary(operator, *args)
        if operator == "if":
            return self.choice(*args)
        sign = "-" if operator == "neg" else f"{self.spellings.get('not', 'not')} "
        return sign + self.operand(args[0], ATOM)

    def value(self, expr: Expr) -> str:
        if isinstance(expr, tree.Points | tree.Pairs):
            return self.points(expr)
        text = self.text(expr)
        match expr:  # a long choice has a line for each part
            case tree.Apply("if", (condition, chosen, other)) if len(text) > WIDTH - 8:
                test, value = self.operand(condition, 1), self.operand(chosen, 1)
                return f"if {test}{LINE}then {value}{LINE}else {self.value(other)}"
        return text

    def change(self, change: tree.Change) -> str:
        bounds = (("from", change.start), ("until", change.until))
        schedule = "".join(f" {word} {self.text(time)}" for word, time in bounds if time)
        return f"{self.text(change.target)} = {self.value(change.value)}{schedule}"

    def binary(self, operator: str, left: Expr, right: Expr) -> str:
        level = PRECEDENCE[operator]
        above = ATOM if operator == "^" else PRECEDENCE["not"] if operator == "or" else level + 1
        chained = operator in "+-*/%" or (
            isinstance(left, tree.Apply) and left.operator == operator and operator in ("and", "or")
        )
        first, second = self.operand(left, level if chained else above), self.operand(right, above)
        second = f"({second})" if second.startswith("-") and operator in "+-*/%" else second
        return f"{first}{BREAK}{self.spellings.get(operator, operator)} {second}"

    def operand(self, expr: Expr, least: int) -> str:
        """In brackets, unless it binds at least as tightly as `least`."""
        text = self.text(expr)
        return text if self.level(expr, text) >= least else f"({text})"

    def level(self, expr: Expr, text: str) -> int:
        if isinstance(expr, tree.Apply):
            return PRECEDENCE.get(expr.operator, 0)
        return PRECEDENCE["neg"] if text.startswith("-") else ATOM


def print_expression(expr: Expr) -> str:
    return ExpressionPrinter().text(expr).replace(BREAK, " ")


def print_change(change: tree.Change) -> str:
    return ExpressionPrinter().change(change).replace(BREAK, " ").replace(LINE, " ")


def print_module(module: tree.Module, remarks: Mapping[str, Sequence[str]] | None = None) -> str:
    """`remarks` go below the line of their group. Those of "" head the file."""
    return "\n".join(_ModulePrinter(module, dict(remarks or {})).lines()) + "\n"


def _with_equation(head: str, equation: str, options: str, margin: str) -> str:
    """An equation that is too long for the line begins on the next."""
    if len(f"{margin}{head} {equation}{options}") <= WIDTH:
        return f"{head} {equation}"
    return f"{head} ={LINE}{equation.removeprefix('= ')}"


def _declared(body: Iterable[tree.Declaration]) -> Iterator[str]:
    for item in body:
        yield getattr(item, "name", "")
        if isinstance(item, tree.Dimension):
            yield from item.elements
        elif isinstance(item, tree.Component):
            yield from (parameter.name for parameter in item.parameters)
            yield from _declared(item.body)


class _ModulePrinter(ExpressionPrinter):
    def __init__(self, module: tree.Module, remarks: dict[str, Sequence[str]]) -> None:
        super().__init__(set(map(tree.key, _declared(module.body))))
        self.module, self.remarks, self.group = module, remarks, ""

    def number(self, value: float) -> str:
        """Long runs of zeros become a power of ten."""
        text = super().number(value)
        if not ZEROS.search(text) or not math.isfinite(value):
            return text
        return np.format_float_scientific(value, trim="-", exp_digits=1).replace("+", "")

    def remarked(self, group: str) -> list[str]:
        texts = self.remarks.pop(group, ())
        return [f"# {line}" for text in texts for line in textwrap.wrap(text, WIDTH - 2)]

    def lines(self) -> Iterator[str]:
        if opening := self.remarked(""):
            yield from (*opening, "")
        yield self.clock(self.module.clock)
        for names in self.module.synonyms:
            yield "unit " + ", ".join(map(self.name, names))
        before: tuple[object, ...] = ()
        for item in self.module.body:
            heading = self.heading(item)
            text = "\n".join(self.declaration(item, ""))
            # Single lines of one kind stay together.
            kind = (type(item), getattr(item, "kind", ""))
            if kind != before or "\n" in text or heading:
                yield from (*heading, "")
            yield text
            before = () if "\n" in text else kind
        for scenario in self.module.scenarios:
            yield ""
            yield from self.scenario(scenario)

    def scenario(self, item: tree.Scenario) -> Iterator[str]:
        parts = " + ".join(self.name(part.name) for part in item.parts)
        head = f"scenario {self.name(item.name)}" + (f" = {parts}" if parts else "")
        yield from self.described(head, item.doc, "")
        yield from (fill(self.change(change), INDENT, INDENT * 2) for change in item.changes)

    def heading(self, item: tree.Declaration) -> list[str]:
        """A group line, if the declaration begins another group."""
        members = item.body if isinstance(item, tree.Component) else [item]
        group = next((m.group for m in members if isinstance(m, tree.Variable)), self.group)
        changed, self.group = group != self.group, group
        return ["", f"group {quoted(group)}", *self.remarked(group)] if changed else []

    def clock(self, clock: tree.Clock) -> str:
        start, stop, step = map(self.text, (clock.start, clock.stop, clock.step))
        options = {
            "save": clock.save and self.text(clock.save),
            "method": clock.method != "euler" and clock.method,
            "tolerance": " absolute ".join(map(self.text, clock.tolerances)),
            "flows": clock.averaged and "averaged",
            "rules": clock.rules,
            "origin": clock.origin and self.text(clock.origin),
            "dates": clock.order,
        }
        line = f"time{self.units(clock.units)} = {start} to {stop} step {step}"
        line += "".join(f" {word} {value}" for word, value in options.items() if value)
        return line.replace(BREAK, " ")

    def units(self, units: str, pattern: re.Pattern[str] = PLAIN_UNITS) -> str:
        plain = pattern.fullmatch(f" {units}") and units == units.strip()
        return f": {units if plain else quoted(units, '`')}" if units else ""

    def labels(self, labels: Iterable[str]) -> str:
        return listed(n if re.fullmatch("[0-9]+", n) else self.name(n) for n in labels)

    def selection(self, labels: Sequence[str]) -> str:
        return f"[{self.labels(labels)}]".replace(BREAK, " ") if labels else ""

    def described(self, head: str, doc: str, margin: str) -> Iterator[str]:
        """A declaration's first line, and its comment beside or below it."""
        line = fill(head, margin, margin + INDENT * 2)
        if doc and len(line) + len(doc) + 4 <= WIDTH:
            line, doc = f"{line}  {quoted(doc)}", ""
        yield line
        # The parser joins the lines of a comment with single spaces.
        parts = wrap(doc, WIDTH - 12)
        for part in parts if " ".join(parts) == doc else [doc]:
            yield margin + INDENT + quoted(part)

    def declaration(self, item: tree.Declaration, margin: str) -> Iterator[str]:
        match item:
            case tree.Variable():
                yield from self.variable(item, margin)
            case tree.Use():
                head = f"use {self.name(item.name)}{self.selection(item.dims)}"
                yield from self.defined(head, item, "", margin)
            case tree.Dimension():
                yield from self.described(self.dimension(item), item.doc, margin)
            case tree.Check():
                line = f"{'while' if item.ends else 'check'} {self.text(item.condition)}"
                yield from self.described(line, item.doc, margin)
            case tree.Observe():
                line = f"observe {self.text(item.data)} ~ {self.text(item.distribution)}"
                yield from self.described(line, item.doc, margin)
            case tree.Component():
                parameters = listed(map(self.parameter, item.parameters))
                result = f"{BREAK}= {self.text(item.result)}" if item.result else ""
                head = f"component {self.name(item.name)}({parameters}){self.units(item.units)}"
                yield from self.described(head + result, item.doc, margin)
                for inner in item.body:
                    yield from self.declaration(inner, margin + INDENT)

    def parameter(self, parameter: tree.Parameter) -> str:
        default = f" = {self.text(parameter.default)}" if parameter.default else ""
        units = self.units(parameter.units, PARAMETER_UNITS)
        return self.name(parameter.name) + self.selection(parameter.dims) + units + default

    def dimension(self, item: tree.Dimension) -> str:
        members = self.labels(item.elements)
        if item.between:
            members = "..".join(self.operand(end, 1) for end in item.between)
        elif item.parent:
            members = f"{self.name(item.parent)}({members})"
        mappings = listed(
            self.name(mapping.target) + (f"({self.labels(mapping.order)})" if mapping.order else "")
            for mapping in item.mappings
        )
        line = f"dim {self.name(item.name)}{self.source(item) or f' = {members}'}"
        return f"{line}{BREAK}-> {mappings}" if mappings else line

    def source(self, item: tree.Variable | tree.Dimension) -> str:
        sheet = f" sheet {quoted(item.sheet)}" if item.sheet else ""
        return f" from {quoted(item.file)}{sheet}" if item.file else ""

    def variable(self, item: tree.Variable, margin: str) -> Iterator[str]:
        head = f"{item.kind} {self.name(item.name)}{self.selection(item.dims)}"
        options = self.source(item) + (f" dates {item.order}" if item.order else "")
        if item.mode != "interpolate" and item.kind in ("table", "data"):
            options += f" {item.mode}"
        if item.bounds != UNBOUNDED:
            low, high, increment = (
                digits(limit) if limit is not None and math.isfinite(limit) else "?"
                for limit in (item.bounds.low, item.bounds.high, item.bounds.increment)
            )
            limits = zip(item.bounds.dates, (low, high), strict=True)
            low, high = (self.text(date) if date else number for date, number in limits)
            options += f" in {low}..{high}" + ("" if increment == "?" else f" by {increment}")
        head += self.units(item.units)
        yield from self.defined(head, item, options, margin)
        for word, flows in (("inflow", item.inflows), ("outflow", item.outflows)):
            if flows:
                line = f"{word} {listed(map(self.text, flows))}"
                yield fill(line, margin + INDENT, margin + INDENT * 2)
        if prior := item.prior:
            ends = "..".join(
                self.operand(end, 1) if end else "?" for end in (prior.low, prior.high)
            )
            line = f"prior {self.text(prior.distribution)} in {ends}".removesuffix(" in ?..?")
            yield fill(line, margin + INDENT, margin + INDENT * 2)
        for trait in item.traits:
            settings = (f"{word} {self.text(v)}" if v else word for word, v in trait.options)
            line = f"{trait.name} {listed(settings)}".rstrip()
            yield fill(line, margin + INDENT, margin + INDENT * 2)

    def defined(
        self, head: str, item: tree.Variable | tree.Use, options: str, margin: str
    ) -> Iterator[str]:
        # A data series has no points unless it is given some.
        lines = [self.equation(e, item.dims) for e in item.equations if e.value != NO_POINTS]
        if lines and lines[0].startswith("="):
            head = _with_equation(head, lines.pop(0), options, margin)
        yield from self.described(head + options, item.doc, margin)
        yield from (fill(line, margin + INDENT, margin + INDENT * 2) for line in lines)

    def equation(self, equation: tree.Equation, dims: Sequence[str]) -> str:
        excepts = ", ".join(map(self.selection, equation.excepts))
        role = "=" if equation.role == "value" else equation.role
        where = equation.where or (dims if excepts else ())
        words = (self.selection(where), excepts and f"except {excepts}", role)
        return " ".join([*filter(None, words), self.value(equation.value)])
