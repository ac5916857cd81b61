"""A model as an XMILE 1.0 file."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, replace
from typing import ClassVar

from lxml import etree

import sdcore
from sdcore.compiler.flatten import flatten
from sdcore.errors import Error
from sdcore.ir.dimensions import Dimension
from sdcore.running.job import Job
from sdcore.sketch import View
from sdcore.syntax import tree
from sdcore.syntax.printer import ATOM, BREAK, ExpressionPrinter, digits, listed, quoted
from sdcore.syntax.tree import Expr, key
from sdcore.translators.functions import Foreign
from sdcore.translators.writers import diagram, facts, plain, spellings, stocks
from sdcore.translators.writers.expanding import Expander, default_job
from sdcore.translators.writers.natives import Natives
from sdcore.translators.writers.plain import Definition, Piece, Target
from sdcore.translators.xmile import sketch_writer
from sdcore.translators.xmile.functions import RECORDS
from sdcore.translators.xmile.sketch_writer import add, label
from sdcore.translators.xmile.variables import (
    CONVEYOR_FLAGS,
    CONVEYOR_VALUES,
    LEAKS_OF_INFLOW,
    SPREADS,
)
from sdcore.translators.xmile.vendors import STELLA_FORMS

NAMESPACE = "http://docs.oasis-open.org/xmile/ns/XMILE/v1.0"
ISEE = "http://iseesystems.com/XMILE"
KEYWORDS = ("if", "then", "else", "and", "or", "not", "mod", "self")
BARE = re.compile(r"[^\W\d_]\w*")  # a name that needs no quotes
GRAPH_TYPES = {"interpolate": "continuous", "extrapolate": "extrapolate", "hold": "discrete"}
METHODS = {"euler": "Euler", "rk2": "RK2", "rk4": "RK4", "rk4_auto": "RK45,RK4"}

# What Stella reads otherwise than the standard is left to the spellings.
DISPUTED = {record.name for record in STELLA_FORMS}
AGREED = [
    *(record for record in RECORDS if record.name not in (*DISPUTED, "ENDVAL")),
    Foreign("MAX(a, b)", "max(a, b)"),
    Foreign("MIN(a, b)", "min(a, b)"),
]
XMILE = Target(
    "XMILE",
    Natives(AGREED, spellings.XMILE),
    {"time": "TIME", "dt": "DT", "start_time": "STARTTIME", "stop_time": "STOPTIME"},
    {
        "rem": "(if x < 0 then -1 else 1) * MOD(abs(x), abs(y))",  # tools differ on MOD below zero
        "random": "RANDOM(0, 1)",
        "past": "DELAY(x, max(steps, 1) * dt, 0)",
    },
    {"+": "SUM", "*": "PROD", "min": "MIN", "max": "MAX"},
    constants=("INF", "NAN"),
    reserved=(*KEYWORDS, *(record.name for record in RECORDS), "std", "isee"),
    table_modes=("extrapolate", "hold"),
    seeds=False,  # in Stella, calls with one seed would draw the same numbers
)
STELLA = replace(
    XMILE,
    title="Stella",
    natives=Natives([*AGREED, *STELLA_FORMS], spellings.XMILE),
    formulas={**XMILE.formulas, "rem": "MOD(x, y)"},
)


def write(
    model: sdcore.Model, views: Sequence[View] = (), stella: bool = False
) -> tuple[str, list[str]]:
    """The file's text, and notes on what will behave differently.

    A file for Stella follows its rules and uses its additions. Any other keeps to the schema.
    """
    job, target = default_job(model), STELLA if stella else XMILE
    if model.path and model.path.suffix.lower() in (".xmile", ".stmx", ".itmx", ".xml"):
        target = replace(target, reserved=(), seeds=True)  # as the author's tool had them
    module, traits = stocks.without_traits(model.module)
    expander = Expander(job, flatten(module, job.structure.sizes) if traits else job.flat, target)
    traits = stocks.renamed(traits, expander.new_names)
    stops = _stops(expander)
    definitions, flows = stocks.connect(expander.model(), expander.names, traits)
    root = etree.Element("xmile", version="1.0", nsmap={None: NAMESPACE, "isee": ISEE})
    header = add(root, "header")
    add(header, "name", model.path.stem if model.path else "model")
    # The vendor says whose rules a file follows.
    add(header, "vendor", "sdcore, for isee systems' Stella" if stella else "sdcore")
    add(header, "product", "sdcore", version=sdcore.__version__)
    options = _options(header, definitions, traits)
    if stops:
        add(options, "uses_event_posters")
    _specs(root, job, stella)
    _units(root, module.synonyms)
    _dimensions(root, expander.ranges.dimensions)
    body = add(root, "model")
    variables = add(body, "variables")
    writer = _Variables(flows, {name: variable.traits for name, variable in traits.items()}, stella)
    for definition in definitions:
        if definition.pieces:
            node = writer.add(variables, definition)
            if definition.name in stops:
                _stop_event(node, stops[definition.name])
    _groups(variables, definitions)
    pages = diagram.pages(expander, definitions, flows, views, writer.causes())
    sketch_writer.write(body, pages, writer.name, writer.standalone, stella)
    if stella:
        _sliders(body.findall("views")[0], definitions, writer)
    if job.method == "rk4_auto" and stella:
        expander.notes.append("Stella has no adaptive method, and will use RK4 with a fixed step")
    elif job.flat.line.tolerances:
        expander.notes.append("the tolerances are left out, since XMILE has no place for them")
    text = etree.tostring(root, encoding="unicode", pretty_print=True)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}', expander.notes


def _stops(expander: Expander) -> dict[str, str]:
    """A variable for each `while` line, with the line's message."""
    ends = {v: line for v, (line, _) in expander.flat.checks.items() if line.ends}
    starts = expander.job.at_start(expander.job.endings) if ends else []
    if not all(verdict.all() for verdict in starts):
        expander.notes.append("a `while` line fails at the start, where no event can stop a run")
    return {expander.going(check): line.doc for check, line in ends.items()}


def _stop_event(node: etree._Element, message: str) -> None:
    poster = add(node, "event_poster", min="0", max="1")
    threshold = add(poster, "threshold", value="0.5", direction="decreasing")
    add(add(threshold, "event", sim_action="stop"), "text_box", message)


def _sliders(views: etree._Element, definitions: Iterable[Definition], printer: _Variables) -> None:
    """Stella keeps increments on the sliders of its interface."""
    stepped = [d for d in definitions if d.pieces and None not in astuple(d.about.bounds)[:3]]
    view = add(views, "view", type="interface") if stepped else views
    for row, definition in enumerate(stepped):
        low, high, increment = map(digits, astuple(definition.about.bounds)[:3])
        place = {"x": "20", "y": str(20 + 70 * row), "width": "300", "height": "50"}
        slider = add(view, "slider", min=low, max=high, increment=increment, **place)
        first = tuple(tree.Name(dimension.elements[0]) for dimension in definition.dims)
        add(slider, "entity", name=printer.reference(tree.Name(definition.name, first)))


def _options(
    header: etree._Element, definitions: Iterable[Definition], marked: Mapping[str, tree.Variable]
) -> etree._Element:
    """What a tool must be able to do to run the file."""
    options = add(header, "options", namespace="std, isee")
    traits = [trait for variable in marked.values() for trait in variable.traits]
    used = {word for trait in traits for word in (trait.name, *dict(trait.options))}
    for trait, extras in (("conveyor", ("arrest", "leak")), ("queue", ("overflow",))):
        if trait in used:
            add(options, f"uses_{trait}", **{extra: "true" for extra in extras if extra in used})
    if rank := max((len(definition.dims) for definition in definitions), default=0):
        add(options, "uses_arrays", max_dimensions=str(rank))
    add(options, "has_model_view")
    return options


def _specs(root: etree._Element, job: Job, stella: bool) -> None:
    flat, clock = job.flat, job.structure.module.clock
    for word, control in zip(("stop_time", "dt", "save_every"), flat.controls[1:], strict=True):
        if control in flat.changing:
            name = control.name if control.declaration else word
            raise Error(
                f"'{name}' cannot be written for XMILE: it changes during the run. "
                "Make it constant, or save the model as .sd, .mdl or .py."
            )
    start, stop, dt, save = (digits(facts.control(job, control)) for control in flat.controls)
    options = {"time_units": clock.units} if clock.units else {}
    if stella:
        options[f"{{{ISEE}}}save_interval"] = save
    if stella or clock.averaged:
        options[f"{{{ISEE}}}instantaneous_flows"] = "false" if clock.averaged else "true"
    method = plain.method(job.method, METHODS, XMILE)
    specs = add(root, "sim_specs", method=method.split(",")[-1] if stella else method, **options)
    for tag, value in (("start", start), ("stop", stop), ("dt", dt)):
        add(specs, tag, value)
    if save != dt and not stella:  # the standard has an interval only for exports
        data = add(root, "data")
        add(add(data, "export", resource="results.csv", enable="false", interval=save), "all")


def _units(root: etree._Element, synonyms: Sequence[Sequence[str]]) -> None:
    if synonyms:
        units = add(root, "model_units")
        for first, *others in synonyms:
            unit = add(units, "unit", name=first)
            for other in others:
                add(unit, "alias", other)


def _dimensions(root: etree._Element, dimensions: Sequence[Dimension]) -> None:
    if not dimensions:
        return
    parent = add(root, "dimensions")
    for dimension in dimensions:
        node, size = add(parent, "dim", name=label(dimension.name)), len(dimension.elements)
        if dimension.elements == tuple(map(str, range(1, size + 1))):
            node.set("size", str(size))
        else:
            for element in dimension.elements:
                add(node, "elem", name=label(element))


def _groups(parent: etree._Element, definitions: Iterable[Definition]) -> None:
    grouped = sorted((d for d in definitions if d.about.group), key=lambda d: d.about.group)
    for title, members in itertools.groupby(grouped, lambda definition: definition.about.group):
        group = add(parent, "group", name=title)
        for member in members:
            add(group, "entity", name=label(member.name))


class _XmilePrinter(ExpressionPrinter):
    spellings: ClassVar = {"==": "=", "!=": "<>", "and": "AND", "or": "OR", "not": "NOT"}

    def name(self, name: str) -> str:
        joined = "_".join(name.split())
        bare = BARE.fullmatch(joined) and key(name) not in KEYWORDS
        return joined if bare else quoted(joined)

    def number(self, value: float) -> str:
        return digits(value) if math.isfinite(value) else digits(value).upper()

    def each(self, name: str) -> str:
        return "*"

    def choice(self, condition: Expr, chosen: Expr, other: Expr) -> str:
        return f"IF {self.text(condition)} THEN {self.operand(chosen, 1)} ELSE {self.text(other)}"

    def call(self, call: tree.Call) -> str:
        match call.function, call.args:
            case plain.TargetFunction(name="MOD"), (a, b):
                return f"({self.operand(a, ATOM)} MOD {self.operand(b, ATOM)})"
            case plain.TargetFunction(name=name), args:
                return f"{name}({listed(map(self.text, args))})"
        return f"LOOKUP({self.text(call.function)}, {self.text(call.args[0])})"

    def array(self, array: tree.List) -> str:
        return listed(self.text(i) if isinstance(i, tree.Node) else digits(i) for i in array.items)


class _Variables(_XmilePrinter):
    def __init__(
        self,
        flows: dict[str, stocks.Flows],
        traits: dict[str, tuple[tree.Trait, ...]],
        stella: bool,
    ) -> None:
        self.flows, self.traits, self.stella = flows, traits, stella
        self.standalone: set[str] = set()  # the tables that are written as no variable's
        self.connected = {name for sides in flows.values() for _, name in sides}
        # A conveyor or a queue sets its outflows itself, but for leaks.
        self.driven = {
            name
            for stock, sides in flows.items()
            if any(trait.name in ("conveyor", "queue") for trait in traits.get(stock, ()))
            for side, name in sides
            if side == "outflow" and not any(t.name == "leak" for t in traits.get(name, ()))
        }

    def causes(self) -> dict[str, list[str]]:
        """What the settings of conveyors read."""
        return {
            name: [v.name for trait in traits for _, v in trait.options if isinstance(v, tree.Name)]
            for name, traits in self.traits.items()
        }

    def add(self, parent: etree._Element, definition: Definition) -> etree._Element:
        name, about = definition.name, definition.about
        flow = name in self.connected or about.kind == "flow"
        tag = "stock" if name in self.flows else "flow" if flow else "aux"
        # A table on its own can have nothing but points, and no place in Stella's diagram.
        bare = not (self.stella or definition.dims or about.units or about.doc)
        if about.kind == "table" and bare:
            tag = "gf"
            self.standalone.add(name)
        node = add(parent, tag, name=label(name))
        if definition.dims:
            dimensions = add(node, "dimensions")
            for dimension in definition.dims:
                add(dimensions, "dim", name=label(dimension.name))
        for piece in definition.pieces if name not in self.driven else ():
            if piece.ranges or not piece.where:
                self.equation(node, piece, about.mode)
            else:
                subscript = ", ".join(self.label(place.name) for place in piece.subscripts)
                self.equation(add(node, "element", subscript=subscript), piece, about.mode)
        for side, other in sorted(self.flows.get(name, ()), key=lambda flow: flow[0]):
            add(node, side, self.name(other))
        for trait in self.traits.get(name, ()):
            self.trait(node, trait)
        for tag, text in (("units", about.units), ("doc", about.doc)):
            if text:
                add(node, tag, text)
        low, high = about.bounds.low, about.bounds.high
        if low is not None and high is not None:
            add(node, "range", min=self.number(low), max=self.number(high))
        return node

    def label(self, element: str) -> str:
        return element if element.isascii() and element.isdigit() else self.name(element)

    def reference(self, name: tree.Name) -> str:
        if not name.subscripts:
            return self.name(name.name)
        places = [self.label(s.name) if isinstance(s, tree.Name) else "*" for s in name.subscripts]
        return f"{self.name(name.name)}[{', '.join(places)}]"

    def equation(self, node: etree._Element, piece: Piece, mode: str) -> None:
        match piece.roles:
            case {"value": tree.Points() as points} if node.tag == "gf":
                self.graph(node, points, mode)
            case {"value": tree.Points() as points}:
                add(node, "eqn", digits(points.xs[0]))
                self.graph(add(node, "gf"), points, mode)
            case {
                "value": tree.Call(
                    plain.TargetFunction(plain.WITH_POINTS),
                    (x, tree.Points() as points, tree.Text(mode)),
                )
            }:
                add(node, "eqn", self.text(x))
                self.graph(add(node, "gf"), points, mode)
            case {"value": value}:
                add(node, "eqn", self.text(value))
                if "init" in piece.roles:
                    add(node, "init_eqn", self.text(piece.roles["init"]))
            case {"rate": _, "init": init}:
                add(node, "eqn", self.text(init))
            case {"next": following, "init": init}:
                add(node, "eqn", f"PREVIOUS({self.text(following)}, {self.text(init)})")
            case roles:
                add(node, "eqn", f"INIT({self.text(roles['init'])})")

    def graph(self, node: etree._Element, points: tree.Points, mode: str) -> None:
        node.set("type", GRAPH_TYPES[mode])
        low, high = min(points.ys), max(points.ys)
        add(node, "yscale", min=digits(low), max=digits(high if high > low else low + 1))
        add(node, "xpts", ",".join(map(digits, points.xs)))
        add(node, "ypts", ",".join(map(digits, points.ys)))

    def trait(self, node: etree._Element, trait: tree.Trait) -> None:
        options = {word: self.text(value) if value else "" for word, value in trait.options}
        if "contents" in options:
            node.findall("eqn")[0].text = options["contents"].replace(BREAK, " ")
        match trait.name:
            case "conveyor":
                flags = {name: "true" for name, word in CONVEYOR_FLAGS.items() if word in options}
                if self.stella or "successive" in options:  # Stella's default is the other one
                    flags[f"{{{ISEE}}}{LEAKS_OF_INFLOW}"] = str("successive" not in options).lower()
                single = str("single" in options).lower()
                conveyor = add(node, "conveyor", one_at_a_time=single, **flags)
                for tag, word in CONVEYOR_VALUES.items():
                    if word in options:
                        add(conveyor, tag, options[word])
            case "leak":
                add(node, "leak")
                for name, word in (("leak_start", "from"), ("leak_end", "to")):
                    if word in options:
                        node.set(name, options[word])
                if "whole" in options:
                    add(node, "leak_integers")
            case "spread":
                way = next((name for name, word in SPREADS.items() if word in options), "dist")
                node.set(f"{{{ISEE}}}spreadflow", way)
                if "profile" in options:
                    add(node, f"{{{ISEE}}}distrib_eq", options["profile"])
            case name:
                add(node, {"nonnegative": "non_negative"}.get(name, name))
