"""A file's statements, sorted into the model's variables, its macros and its subscript ranges."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from sdcore.errors import Fault, ModelError, Report, Source
from sdcore.syntax import tree
from sdcore.syntax.tree import Expr, key
from sdcore.translators.vensim import equations, sections
from sdcore.translators.vensim.equations import OUTPUT, Definition, MacroStart, SubscriptRange
from sdcore.translators.vensim.sections import Passage


@dataclass
class Listing:
    """The equations of the model or of one macro, and the fullest entry of each variable."""

    macro: MacroStart | None = None
    variables: dict[str, list[Definition]] = field(default_factory=dict)
    entries: dict[str, Passage] = field(default_factory=dict)
    # The inputs of a macro that data equations read, each with such an equation's keyword.
    readings: list[tuple[str, str]] = field(default_factory=list)

    def add(self, piece: Definition, entry: Passage) -> None:
        name = key(piece.name.name)
        pieces = self.variables.setdefault(name, [])
        # Vensim writes a stand-in before an equation that disagrees with the sketch.
        if len(pieces) == 1 and called(pieces[0].value) == "a_function_of":
            pieces.clear()
        if not pieces or called(piece.value) != "a_function_of":
            pieces.append(piece)
        fullest = self.entries.setdefault(name, entry)
        if len(entry.units) + len(entry.doc) > len(fullest.units) + len(fullest.doc):
            self.entries[name] = entry

    def read_arguments(self, call: tree.Call) -> list[tuple[Expr, str]]:
        """The readings, with a call's arguments in place of the inputs."""
        inputs = map(key, self.macro.inputs if self.macro else ())
        given = dict(zip(inputs, call.args, strict=False))
        return [(given[name], mode) for name, mode in self.readings if name in given]


@dataclass
class Outline:
    main: Listing = field(default_factory=Listing)
    macros: dict[str, Listing] = field(default_factory=dict)
    ranges: list[SubscriptRange] = field(default_factory=list)
    strings: dict[tuple[str, ...], str] = field(default_factory=dict)  # by name and elements
    broken: set[str] = field(default_factory=set)  # names whose faults are in the report


def called(expr: Expr) -> str:
    """The key of the function, if the expression is a call."""
    return key(expr.function.name) if isinstance(expr, tree.Call) else ""


def read_outline(source: Source, report: Report) -> Outline:
    outline = Outline()
    block = outline.main
    for entry in sections.entries(source):
        parser = equations.EquationParser(entry.equation)
        try:
            for statement in parser.statements():
                match statement:
                    case MacroStart(name):
                        block = outline.macros[key(name.name)] = Listing(statement)
                    case equations.MacroEnd():
                        block.readings = list(dict.fromkeys(_readings(block, outline)))
                        block = outline.main
                    case SubscriptRange():
                        outline.ranges.append(statement)
                    case Definition(name, where, value=tree.Text(text)):
                        outline.strings[tuple(map(key, (name.name, *where)))] = text
                    case Definition():
                        pieces = _with_outputs(statement) if parser.has_outputs else [statement]
                        for piece in pieces:
                            own = piece.name is statement.name
                            block.add(piece, entry if own else entry._replace(units="", doc=""))
        except ModelError as error:
            report.diagnostics += error.diagnostics
            outline.broken.add(key(parser.subject))
    if block.macro:
        with report:
            message = "the macro has no end"
            raise Fault.incomplete(message, block.macro.name.span, "Add :END OF MACRO:")
    return outline


def _readings(block: Listing, outline: Outline) -> Iterator[tuple[str, str]]:
    """What a macro's own data equations read, and what those of the macros that it calls do."""
    inputs = set(map(key, block.macro.inputs if block.macro else ()))
    for piece in itertools.chain(*block.variables.values()):
        for node in tree.walk(piece.value):
            read = [(node, piece.mode or "interpolate")] if piece.sign == ":=" else []
            if isinstance(node, tree.Call) and (inner := outline.macros.get(called(node))):
                read += inner.read_arguments(node)
            names = ((key(n.name), mode) for n, mode in read if isinstance(n, tree.Name))
            yield from ((name, mode) for name, mode in names if name in inputs)


def _with_outputs(piece: Definition) -> Iterator[Definition]:
    """An equation, and one for each output that it names: the same call, with its place."""
    outputs = []

    def rule(node: Expr) -> Expr:
        if not isinstance(node, tree.Call):
            return node
        for place, (_, output) in enumerate(node.keywords, 1):
            if not isinstance(output, tree.Name):
                raise Fault.syntax("an output cannot end in '!'", output.span, "Name a variable.")
            where = tuple(s.name for s in output.subscripts if isinstance(s, tree.Name))
            value = replace(node, keywords=((OUTPUT, tree.Number(place)),))
            name = replace(output, subscripts=())
            outputs.append(replace(piece, name=name, where=where or piece.where, value=value))
        return replace(node, keywords=())

    yield replace(piece, value=tree.rewrite(piece.value, rule))
    yield from outputs
