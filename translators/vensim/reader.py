"""An `.mdl` file to the common syntax tree."""

import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from sdcore.errors import Fault, ModelError, Report, Source, Span, suggest
from sdcore.support.files import PathLike
from sdcore.syntax import tree
from sdcore.syntax.changes import Change
from sdcore.syntax.tree import Expr, key
from sdcore.translators.vensim import sections
from sdcore.translators.vensim.calls import FAULTY, Calls, output_name, unshifted
from sdcore.translators.vensim.catalogue import Catalogue, source_kind, subscripted
from sdcore.translators.vensim.data_equations import reading
from sdcore.translators.vensim.equations import Definition
from sdcore.translators.vensim.external import Files
from sdcore.translators.vensim.functions import READERS
from sdcore.translators.vensim.outline import Listing, called, read_outline
from sdcore.translators.vensim.subscripts import Subscripts

CONTROLS = ("initial_time", "final_time", "time_step", "saveper")
TOLERANCES = ("relative_tolerance", "absolute_tolerance")
# The fourth number of settings line 15. Difference, which is 2, has Euler's levels.
METHODS: dict[str, tree.Method] = {
    "1": "rk4_auto",
    "3": "midpoint",
    "4": "midpoint_auto",
    "5": "rk4",
}
METHOD_LINE, SYNONYM_LINE, ALIAS_LINE = 15, 22, 30
# The lines that give the date of time 0 and the unit of time, and what they usually say.
CALENDAR = {37: ("year", "2000"), 38: ("month", "1"), 39: ("day", "1"), 40: ("unit", "2")}

Settings = Mapping[int, list[str]]


def read_mdl(
    source: Source, folder: Path, files: Mapping[str, PathLike], changes: Iterable[Change] = ()
) -> tree.Module:
    """Faults do not stop it; they are on the module. Changed strings may name other files."""
    report, settings = Report(), sections.settings(source)
    outline = read_outline(source, report)
    for name, text, span in changes:
        if isinstance(text, str):
            with report:
                outline.strings[_string(name, outline.strings, span)] = text
    external = Files(folder, files, settings.get(ALIAS_LINE, []), outline.strings)
    catalogue = Catalogue(outline, Subscripts(outline.ranges, external.elements, report), report)
    translator = Translator(catalogue, external, Calls(catalogue, _calendar(settings), report))
    macros = [item for block in outline.macros.values() for item in translator.components(block)]
    variables = translator.with_shifts(translator.variables(outline.main))
    return tree.Module(
        (*catalogue.subscripts.declarations(), *macros, *catalogue.helpers, *variables),
        _clock(catalogue, settings),
        tuple(tuple(line.split(",")) for line in settings.get(SYNONYM_LINE, [])),
        faults=tuple(report.diagnostics),
        ignored=frozenset(translator.calls.ignored),
    )


def _string(name: str, strings: Collection[tuple[str, ...]], span: Span) -> tuple[str, ...]:
    found = tuple(key(part.strip('" ')) for part in re.split(r"[\[,]", name.removesuffix("]")))
    if found not in strings:
        remedy = suggest(name, (known[0] for known in strings), "Name one that :IS: defines.")
        raise Fault.unknown(f"'{name}' is not a string variable", span, remedy)
    return found


def _clock(catalogue: Catalogue, settings: Settings) -> tree.Clock:
    main = catalogue.outline.main
    present = {
        name: main.variables[name][0].name
        for name in (*CONTROLS, *TOLERANCES)
        if name in main.variables and name not in catalogue.broken
    }
    start, stop, step, save = map(present.get, CONTROLS)
    units = next((main.entries[name].units for name in CONTROLS if name in present), "")
    method = METHODS.get("".join(settings.get(METHOD_LINE, [""])[0].split(",")[3:4]), "euler")
    usual = tree.Clock()
    start_to_step = (start or usual.start, stop or usual.stop, step or usual.step)
    clock = tree.Clock(*start_to_step, save, units, method, rules="vensim")
    if method.endswith("_auto") and present.keys() & TOLERANCES:
        return replace(clock, tolerances=tuple(present.get(n, tree.TOLERANCE) for n in TOLERANCES))
    return clock


def _calendar(settings: Settings) -> dict[str, float]:
    given = {word: (settings.get(n, [usual])[0], usual) for n, (word, usual) in CALENDAR.items()}
    return {word: float(a) for word, (a, usual) in given.items() if a != usual and a.isdecimal()}


class Translator:
    def __init__(self, catalogue: Catalogue, files: Files, calls: Calls) -> None:
        self.catalogue, self.files, self.calls = catalogue, files, calls
        self.subscripts, self.report = catalogue.subscripts, calls.report

    def components(self, block: Listing) -> Iterator[tree.Component]:
        """A macro, and a copy of it for each further output."""
        assert block.macro
        name, body = block.macro.name, tuple(self.variables(block))
        inputs = (*block.macro.inputs, *itertools.starmap(reading, block.readings))
        parameters = tuple(map(tree.Parameter, inputs))
        titles = {output_name(name.name, output): output for output in block.macro.outputs}
        for title, result in {name.name: name.name, **titles}.items():
            value = self.calls.rule(replace(name, name=result, outer=False))
            yield tree.Component(title, parameters, body, value, span=name.span)

    def variables(self, block: Listing) -> list[tree.Variable]:
        self.calls.block, found = block, []
        for name in block.variables:
            if block.macro or name not in self.catalogue.broken:
                with self.report:
                    found.append(self.variable(block, name))
        return found

    def variable(self, block: Listing, name: str) -> tree.Variable:
        pieces, entry = block.variables[name], block.entries[name]
        dims = self.subscripts.dimensions(pieces) if block.macro else self.catalogue.dims[name]
        kinds = set(map(source_kind, pieces))
        computed = [p.value for p in pieces if not isinstance(p.value, tree.Number | tree.List)]
        stock = bool(computed) and all(_is_call(value, "integ") for value in computed)
        equations: list[tree.Equation] = []
        for piece in pieces:
            try:
                if piece.excepts:
                    piece = replace(piece, excepts=self.subscripts.exceptions(piece, dims))
                if called(piece.value) in READERS:
                    equations += self.files.equations(piece, self.subscripts)
                else:
                    parts = self.calls.data.split(piece) if piece.where else [piece]
                    equations += [e for part in parts for e in self.equations(part, stock)]
            except ModelError as error:
                self.report.diagnostics += error.diagnostics
                filler = tree.Points((), ()) if "table" in kinds else FAULTY
                role: tree.Role = "init" if stock else "value"
                equations.append(tree.Equation(role, filler, piece.where, span=piece.span))
        if dims and len(set(map(key, dims))) == len(dims):
            equations = [replace(e, where=()) if e.where == dims else e for e in equations]
        constant = all(isinstance(e.value, tree.Number | tree.List) for e in equations)
        kind: tree.Kind = "stock" if stock else "param" if constant else "aux"
        return tree.Variable(
            "table" if "table" in kinds else "data" if "data" in kinds else kind,
            pieces[0].name.name,
            dims,
            tuple(equations),
            entry.units,
            entry.doc,
            entry.group,
            entry.bounds,
            mode=next((p.mode for p in pieces if p.mode and "data" in kinds), "interpolate"),
            span=pieces[0].name.span,
        )

    def equations(self, piece: Definition, stock: bool) -> Iterator[tree.Equation]:
        value = piece.value
        roles: dict[tree.Role, Expr] = {"value": value}
        if isinstance(value, tree.Call) and stock:
            roles = {"init": value.args[1], "rate": value.args[0]}
        elif stock:  # some elements of a level may be constants
            roles = {"init": value, "rate": tree.Number(0)}
        elif isinstance(value, tree.Call) and _is_call(value, "active_initial"):
            roles = {"value": value.args[0], "init": value.args[1]}
        elif key(piece.name.name) == "initial_time":  # there is no time before it
            roles = {"value": tree.rewrite(value, _at_time_zero)}
        for role, expr in roles.items():
            expr = self.calls.translate(piece, expr)
            yield tree.Equation(role, expr, piece.where, piece.excepts, span=piece.span)

    def with_shifts(self, variables: list[tree.Variable]) -> Iterator[tree.Variable]:
        """A level that is shifted becomes a view of a stock, which takes up each shift."""
        for variable in variables:
            shifts = [s for s in self.calls.shifts if key(s.level.name) == key(variable.name)]
            if not shifts:
                yield variable
                continue
            level, stock = tree.Name(variable.name), tree.Name(unshifted(variable.name))
            jump = self.calls.build("held(level - stock) / dt", level=level, stock=stock)
            rates = [
                replace(e, value=tree.Apply("+", (e.value, jump))) if e.role == "rate" else e
                for e in variable.equations
            ]
            yield replace(variable, name=stock.name, equations=tuple(rates))
            views = [tree.Equation("init", stock), tree.Equation("value", stock)]
            for elements, args in shifts:
                where = subscripted(elements)[1:]
                place = self.calls.build("position(range)", range=tree.Name(where[-1]))
                value = tree.Call(tree.Name("std.shifted"), (stock, place, *args))
                views.append(tree.Equation("value", value, where, span=elements.span))
            yield replace(variable, kind="aux", equations=tuple(views))


def _is_call(expr: Expr, function: str) -> bool:
    return isinstance(expr, tree.Call) and called(expr) == function and len(expr.args) == 2


def _at_time_zero(node: Expr) -> Expr:
    return tree.Number(0) if isinstance(node, tree.Name) and key(node.name) == "time" else node
