"""A model as a Vensim `.mdl` file."""

from __future__ import annotations

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

import sdcore
from sdcore import ir
from sdcore.errors import Error
from sdcore.ir.dimensions import Dimension
from sdcore.ir.flat import Flat
from sdcore.running.job import Job
from sdcore.sketch import View
from sdcore.syntax import tree
from sdcore.syntax.printer import ATOM, BREAK, ExpressionPrinter, digits, fill, listed, wrap
from sdcore.syntax.tree import Expr, key
from sdcore.translators.pysd import order as pysd_order
from sdcore.translators.vensim import reader, sketch_writer
from sdcore.translators.vensim.equations import MODES
from sdcore.translators.vensim.functions import READERS, RECORDS, REFUSED, SIMULTANEOUS
from sdcore.translators.vensim.sketch_writer import words
from sdcore.translators.writers import diagram, plain, rounding, spellings, stocks
from sdcore.translators.writers.expanding import Expander, default_job
from sdcore.translators.writers.natives import Natives
from sdcore.translators.writers.plain import NO_DATA, Definition, FreshNames, Piece, Target

CONTROLS = {
    "start_time": "INITIAL TIME",
    "stop_time": "FINAL TIME",
    "dt": "TIME STEP",
    "save_every": "SAVEPER",
}
TOLERANCES = {"relative": "RELATIVE TOLERANCE", "absolute": "ABSOLUTE TOLERANCE"}
METHODS = {"euler": "0"} | {method: code for code, method in reader.METHODS.items()}
DATA_KEYWORDS = {mode: keyword.upper() for keyword, mode in MODES.items()}
# What stands for infinity: a number of single precision, unless the model's own come near that.
HUGE, HUGER, NEAR_HUGE = 1e38, 1e300, 1e30
WIDTH = 84
BARE = re.compile(r"[^\W\d_][\w ]*")  # a name that needs no quotes
NESTABLE = (
    *("SMOOTH", "SMOOTHI", "SMOOTH3", "SMOOTH3I", "DELAY1", "DELAY1I", "DELAY3", "DELAY3I"),
    *("TREND", "FORECAST", "NPV", "NPVE"),
)
VECTORS = (
    *("ALLOCATE AVAILABLE", "ALLOCATE BY PRIORITY", "INVERT MATRIX"),
    *("VECTOR RANK", "VECTOR REORDER"),
)
# Those that PySD has, and works out by Vensim's rules.
IN_PYSD = (
    *NESTABLE[:8],
    *("ABS", "ARCCOS", "ARCSIN", "ARCTAN", "COS", "COSH", "EXP", "INTEGER", "LN", "LOG", "MAX"),
    *("MIN", "SIN", "SINH", "SQRT", "TAN", "TANH", "XIDZ", "ZIDZ", "STEP", "RAMP", "DELAY FIXED"),
)
RESERVED = (
    *(record.name for record in (*RECORDS, *READERS.values(), SIMULTANEOUS)),
    *REFUSED,
    *("ACTIVE INITIAL", "TABBED ARRAY"),
)
# Their bounds may be infinite, which the spellings allow for.
UNBOUNDED = ("RANDOM NORMAL", "RANDOM TRIANGULAR")

VENSIM = Target(
    "Vensim",
    Natives((r for r in RECORDS if r.name not in UNBOUNDED), spellings.VENSIM),
    {"time": "Time", **CONTROLS, **TOLERANCES},
    {
        "random": "`RANDOM UNIFORM`(0, 1, 0)",
        "past": "`DELAY FIXED`(x, steps * dt, 0)",
        "held": "`SAMPLE IF TRUE`(1, x, x)",
    },
    {"+": "SUM", "*": "PROD", "min": "VMIN", "max": "VMAX"},
    NESTABLE,
    {
        key(record.template.function.name): record
        for record in RECORDS
        if record.name in VECTORS and isinstance(record.template, tree.Call)
    },
    reserved=RESERVED,
    early=True,
    rounds=True,
    subranges=True,
)
PYSD = replace(
    VENSIM,
    title="PySD",
    natives=Natives(r for r in RECORDS if r.name in IN_PYSD),
    scalars=True,
    early=False,
)


def write(model: sdcore.Model, views: Sequence[View] = ()) -> tuple[str, list[str]]:
    """The file's text, and notes on what will behave differently."""
    job = default_job(model, dict.fromkeys((v.name for v in model.flat.unsupplied), 0))
    method = plain.method(job.method, METHODS, VENSIM)
    # Names that Vensim saved are names that it takes.
    from_vensim = model.path and model.path.suffix.lower() in (".mdl", ".vmf", ".vmfx")
    expander = Expander(job, job.flat, replace(VENSIM, reserved=()) if from_vensim else VENSIM)
    definitions = pysd_order.in_order(_definitions(expander), expander.names, VENSIM)
    printer, groups = _Printer(huge=_huge(job.flat)), defaultdict(list, {"": list[Definition]()})
    for definition in definitions:
        groups[definition.about.group].append(definition)
    ranges = _ranges(expander.ranges.dimensions, expander.names, printer)
    entries = [_entry([line]) for line in ranges]
    for title, members in groups.items():
        entries += _group(title, members, printer)
    settings = [
        *(f"22:{','.join(map(words, names))}" for names in model.module.synonyms),
        f"15:0,0,0,{method},0,0",
    ]
    drawn = [d for d in definitions if not d.name.startswith(pysd_order.NAME)]
    body = model.module.body
    marked = {v.name: v for v in body if isinstance(v, tree.Variable) and v.traits}
    flows = stocks.named_flows(drawn, stocks.renamed(marked, expander.new_names))
    pages = diagram.pages(expander, drawn, flows, views)
    sketch = sketch_writer.write(pages, printer.name)
    text = "{UTF-8}\n" + "\n".join(entries) + sketch + "\n".join(settings) + "\n"
    notes = [*expander.notes, *printer.notes, *rounding.gained(job)]
    if job.flat.line.averaged:
        notes.append("Vensim shows a flow's present value, and not its mean over the step")
    return text, notes


def for_pysd(job: Job) -> tuple[str, dict[str, str]]:
    """One run, with its overrides and its draws, and the name in the file of each element.

    PySD pastes a file's text into Python, so this holds none of the model's own words.
    """
    expander = Expander(job, job.flat, PYSD)
    definitions, controls = _definitions(expander), {key(n): n for n in CONTROLS.values()}
    names = {d.name: controls.get(key(d.name), f"v{at}") for at, d in enumerate(definitions)}
    printer = _Printer(names, HUGER)
    entries = [_entry([printer.equation(d.name, p)]) for d in definitions for p in d.pieces]
    labels = {label: names[name] for label, name in expander.labels.items()}
    return "{UTF-8}\n" + "\n".join(entries) + sketch_writer.write([], printer.name), labels


def _definitions(expander: Expander) -> list[Definition]:
    own = set(map(key, expander.spelled.values()))
    wanted = CONTROLS | TOLERANCES if expander.flat.line.tolerances else CONTROLS
    return expander.model([hidden for hidden, name in wanted.items() if key(name) not in own])


def _huge(flat: Flat) -> float:
    nodes = (node for equation in flat.equations for node in ir.walk(equation.value))
    numbers = (node.value for node in nodes if isinstance(node, ir.Const))
    large = any(NEAR_HUGE < abs(number) < math.inf and number != tree.NA for number in numbers)
    return HUGER if large else HUGE


class _Printer(ExpressionPrinter):
    spellings: ClassVar = {"==": "=", "!=": "<>", "and": ":AND:", "or": ":OR:", "not": ":NOT:"}

    def __init__(self, aliases: Mapping[str, str] | None = None, huge: float = HUGE) -> None:
        self.aliases, self.huge = aliases or {}, huge
        self.notes: dict[str, None] = {}
        self.subject = ""  # the variable being written

    def reference(self, name: tree.Name) -> str:
        return self.aliases.get(name.name) or super().reference(name)

    def call(self, call: tree.Call) -> str:
        if not isinstance(call.function, plain.TargetFunction):
            return super().call(call)
        match (name := call.function.name), call.args:
            case plain.WITH_POINTS, (x, tree.Points() as points, _):
                return f"WITH LOOKUP({self.text(x)},{BREAK}{self.table(points)})"
            case "SMOOTHI" | "SMOOTH3I", (x, t, tree.Number(start)) if abs(start) < 1e15:
                return f"{name}({listed([self.text(x), self.text(t), repr(float(start))])})"
        return f"{name}({listed(map(self.text, call.args))})"

    def name(self, name: str) -> str:
        name = " ".join(name.split())
        if BARE.fullmatch(name):
            return name
        if re.search(r'\\(?:"|$|\\\\---)', name):
            raise Error(f"Vensim cannot spell the name '{name}'. Remove its backslash.")
        return '"' + name.replace('"', '\\"') + '"'

    def number(self, value: float) -> str:
        if not math.isfinite(value):
            what, written = (
                ("infinite", digits(self.huge)) if math.isinf(value) else ("NaN", ":NA:")
            )
            self.notes[f"a number in '{self.subject}' is {what}, and is written as {written}"] = (
                None
            )
        if math.isnan(value) or value == tree.NA:
            return ":NA:"
        value = math.copysign(self.huge, value) if math.isinf(value) else value
        # PySD truncates the input of a smooth that starts at a number without a point.
        return repr(float(value)) if self.aliases else digits(value)

    def choice(self, condition: Expr, chosen: Expr, other: Expr) -> str:
        return f"IF THEN ELSE({listed(map(self.text, (condition, chosen, other)))})"

    def level(self, expr: Expr, text: str) -> int:
        called = isinstance(expr, tree.Apply) and expr.operator == "if"
        return ATOM if called else super().level(expr, text)

    def array(self, array: tree.List) -> str:
        numbers, width = [digits(item) for item in array.items], array.shape[-1]  # type: ignore[arg-type]
        rows = [listed(numbers[at : at + width]) for at in range(0, len(numbers), width)]
        return f";{BREAK}".join(rows) + (";" if len(array.shape) > 1 else "")

    def table(self, points: tree.Points) -> str:
        low, high = ((digits(end(points.xs)), digits(end(points.ys))) for end in (min, max))
        return f"([({','.join(low)})-({','.join(high)})],{BREAK}{self.points(points)})"

    def equation(self, name: str, piece: Piece, mode: str = "") -> str:
        self.subject, left = name, self.text(tree.Name(name, piece.subscripts))
        if piece.roles == NO_DATA:
            return f"{left} {DATA_KEYWORDS.get(mode, ':INTERPOLATE:')}"
        if isinstance(points := piece.roles.get("value"), tree.Points):
            return left + self.table(points)
        match {role: self.text(expr) for role, expr in piece.roles.items()}:
            case {"value": value, "init": init}:
                right = f"ACTIVE INITIAL({listed([value, init])})"
            case {"value": right}:
                pass
            case {"rate": rate, "init": init}:
                right = f"INTEG({listed([rate, init])})"
            case {"next": following, "init": init}:
                right = f"DELAY FIXED({listed([following, 'TIME STEP', init])})"
            case roles:
                right = f"INITIAL({roles['init']})"
        return f"{left} ={BREAK}{right}"


def _entry(equations: Sequence[str], about: tree.Variable | None = None) -> str:
    about = about or tree.Variable("aux", "")
    units = "Dmnl" if about.units == "1" else words(about.units).replace("[", "").replace("]", "")
    if about.bounds != tree.Bounds():
        ends = [about.bounds.low, about.bounds.high, *filter(None, [about.bounds.increment])]
        units += f" [{','.join('?' if end is None else digits(end) for end in ends)}]"
    doc = " \\\n\t\t".join(wrap(words(about.doc), WIDTH))
    body = " ~~|\n".join(fill(equation, "", "\t\t", WIDTH) for equation in equations)
    return f"{body}\n\t~\t{units.strip()}\n\t~\t{doc}\n\t|\n"


def _ranges(dimensions: Sequence[Dimension], names: FreshNames, printer: _Printer) -> Iterator[str]:
    first: dict[tuple[str, ...], str] = {}
    families: list[dict[str, str]] = []
    for dimension in dimensions:
        name = printer.name(dimension.name)
        if (same := first.setdefault(dimension.keys, name)) != name:
            yield f"{name} <-> {same}"
            continue
        yield f"{name}:{BREAK}{listed(map(printer.name, dimension.elements))}"
        related = [family for family in families if family.keys() & dimension.keys]
        families = [family for family in families if family not in related]
        own = zip(dimension.keys, dimension.elements, strict=True)
        families.append(dict(itertools.chain(*(family.items() for family in related), own)))
    # Ranges that share elements must lie within one that has them all.
    whole = set(map(frozenset, first))
    for family in (family for family in families if frozenset(family) not in whole):
        yield f"{names.fresh('all elements')}:{BREAK}{listed(map(printer.name, family.values()))}"


def _group(title: str, definitions: Sequence[Definition], printer: _Printer) -> Iterator[str]:
    if title:
        stars = "*" * 56
        yield f"{stars}\n\t.{words(title).replace('*', '')}\n{stars}~\n\t|\n"
    for definition in definitions:
        name, about = definition.name, definition.about
        if equations := [printer.equation(name, piece, about.mode) for piece in definition.pieces]:
            yield _entry(equations, about)
