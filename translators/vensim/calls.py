"""The right side of an equation, with Vensim's functions put in `.sd`'s terms."""

import math
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from sdcore.errors import Fault, ModelError, Report, suggest
from sdcore.syntax import tree
from sdcore.syntax.tree import Expr, key
from sdcore.translators.functions import Foreign
from sdcore.translators.vensim import functions
from sdcore.translators.vensim.catalogue import Catalogue, source_kind, subscripted
from sdcore.translators.vensim.data_equations import DataEquations, as_read
from sdcore.translators.vensim.equations import Definition
from sdcore.translators.vensim.functions import FUNCTIONS, READERS, REFUSED
from sdcore.translators.vensim.helpers import Helper
from sdcore.translators.vensim.outline import Listing, called
from sdcore.translators.vensim.simultaneous import closed_loop, iteration

FAULTY = tree.Number(math.nan)  # stands in for what is in the report, so that reading goes on

# The arguments that may name an array by its first element, and which subscript that is.
VECTORS = {
    "allocate_available": {0: -1, 1: -2},
    "allocate_by_priority": {0: -1, 1: -1},
    "depreciate_by_schedule": {1: -1, 2: -1},
    "find_market_price": {0: -1, 1: -2, 2: -1, 3: -2},
    "marketp": {0: -1, 1: -1},
    "vector_lookup": {0: -1},
    "vector_rank": {0: -1},
    "vector_reorder": {0: -1},
    "vector_sort_order": {0: -1},
}


class Shift(NamedTuple):
    """A SHIFT IF TRUE: the level's elements, and the other arguments."""

    level: tree.Name
    args: tuple[Expr, ...]


def unshifted(name: str) -> str:
    return f"{name} before shift"


def output_name(macro: str, output: str) -> str:
    """The component that gives one of a macro's further outputs."""
    return f"{macro}: {output}"


@cache
def _template(text: str, parameters: tuple[str, ...]) -> Foreign:
    return Foreign(f"({', '.join(parameters)})", text)


class Calls:
    def __init__(self, catalogue: Catalogue, calendar: dict[str, float], report: Report) -> None:
        self.catalogue, self.calendar, self.report = catalogue, calendar, report
        self.data = DataEquations(catalogue, self.build, lambda expr: tree.rewrite(expr, self.rule))
        self.shifts: list[Shift] = []
        self.ignored: set[str] = set()
        self.block = catalogue.outline.main  # the model or the macro at hand
        self.subject = tree.Name("")  # the left side of the equation at hand

    def build(self, text: str, **parts: Expr) -> Expr:
        """An `.sd` expression with parts put in."""
        span = next((part.span for part in parts.values() if part.span), None)
        call = tree.Call(tree.Name(""), tuple(parts.values()), span=span)
        return self.apply(_template(text, tuple(parts)), call)

    def apply(self, record: Foreign, call: tree.Call) -> Expr:
        self.ignored |= record.ignored(call)
        return record.translate(call, self.catalogue.values, self.catalogue.callables)

    def translate(self, piece: Definition, expr: Expr) -> Expr:
        """The right side of an equation, or a part of it."""
        self.subject = tree.Name(piece.name.name, tuple(map(tree.Name, piece.where)))
        if source_kind(piece) == "computed":
            piece = replace(piece, value=expr)
            if self.block.macro:
                return self.data.in_macro(piece, self.block)
            return self.data.value(piece)
        if called(expr) == "simultaneous" and not self.block.macro:
            return self.simultaneous(expr)  # type: ignore[arg-type]
        return tree.rewrite(expr, self.rule)

    def simultaneous(self, call: tree.Call) -> Expr:
        functions.SIMULTANEOUS.check(call)
        closed = closed_loop(call.args[0], self.subject, self.catalogue)
        loop, first = (tree.rewrite(part, self.rule) for part in (closed, call.args[1]))
        return iteration(loop, first, Helper(self.catalogue, call.span))

    def rule(self, node: Expr) -> Expr:
        if type(node) is tree.Name and not (node.outer or self.catalogue.broken):
            return node
        if not isinstance(node, (tree.Name, tree.Each, tree.Call)):
            return node
        with self.report:
            if isinstance(node, tree.Name):
                return self.name(node)
            repeating = self.catalogue.subscripts.repeating
            if isinstance(node, tree.Each) and key(node.name) in repeating:
                message = f"'{node.name}' repeats an element, so '!' on it is not supported"
                remedy = "Use a range that lists each element once."
                raise Fault.unsupported(message, node.span, remedy)
            return self.call(node) if isinstance(node, tree.Call) else node
        return FAULTY

    def name(self, name: tree.Name) -> tree.Name:
        if name.outer:  # a dollar sign is also an ordinary letter
            own = key(name.name) in self.catalogue.values
            name = replace(name, name=name.name if own else name.name[:-1].rstrip(), outer=not own)
        if key(name.name) in self.catalogue.broken:
            raise ModelError
        return name

    def call(self, call: tree.Call) -> Expr:
        name, catalogue = called(call), self.catalogue
        if call.keywords:
            return self.output(call)
        if name in catalogue.outline.macros:
            return replace(call, args=self.arguments(call, catalogue.outline.macros[name]))
        if name in catalogue.callables and len(call.args) == 1:
            return call
        if name in FUNCTIONS:
            return self.builtin(call)
        function = self.name(call.function)
        if key(function.name) in catalogue.values:
            return replace(call, function=function)
        if name in READERS or name in ("active_initial", "simultaneous"):
            message = f"{function.name} must be all of its equation"
            raise Fault.unsupported(message, call.span, "Give it a variable of its own.")
        known = [record.name for record in functions.RECORDS] + sorted(catalogue.callables)
        remedy = REFUSED.get(name.upper().replace("_", " "))
        remedy = remedy or suggest(function.name, known, "Define it as a macro or a lookup.")
        message = f"the function '{function.name}' is not supported"
        raise Fault.unsupported(message, function.span, remedy)

    def arguments(self, call: tree.Call, block: Listing) -> tuple[Expr, ...]:
        """A macro's arguments, and then each series as the macro's data equations read it."""
        assert block.macro
        if len(call.args) != len(block.macro.inputs):
            name, inputs = block.macro.name.name, block.macro.inputs
            message = f"{name} takes {len(inputs)} arguments, not {len(call.args)}"
            raise Fault.arguments(message, call.span, f"Write {name}({', '.join(inputs)}).")
        read = block.read_arguments(call)
        if self.block.macro:
            return (*call.args, *(as_read(arg, mode, self.block) for arg, mode in read))
        return (*call.args, *(self.data.now(arg, mode) for arg, mode in read))

    def output(self, call: tree.Call) -> Expr:
        """One of the outputs that a call names after its colon."""
        number = call.keywords[0][1]
        place = int(number.value) if isinstance(number, tree.Number) else 0
        block = self.catalogue.outline.macros.get(called(call))
        if block and block.macro and 0 < place <= len(block.macro.outputs):
            name = output_name(block.macro.name.name, block.macro.outputs[place - 1])
            args = self.arguments(call, block)
            return tree.Call(replace(call.function, name=name), args, span=call.span)
        if called(call) == "delayp" and place == 1:
            return self.apply(functions.PIPELINE, call)
        message = f"'{call.function.name}' does not have so many outputs"
        raise Fault.arguments(message, call.span, "Remove the names after the colon.")

    def builtin(self, call: tree.Call) -> Expr:
        name = called(call)
        record = FUNCTIONS[name]
        record.check(call)
        args, first = list(call.args), next(iter(call.args), None)
        if first is FAULTY:
            return FAULTY
        for place, subscript in VECTORS.get(name, {}).items():
            if isinstance(array := args[place], tree.Name):
                args[place] = self.whole(array, subscript)
        seeded = record.parameters[-1:] == ["seed"] and "noise_seed" in self.catalogue.pieces
        if seeded:
            args[-1] = self.stream(args[-1])
        if name == "invert_matrix" and isinstance(first, tree.Name):
            record, args[0] = self.matrix(first)
        elif name == "vector_select":
            record = self.selection(call)
        elif name == "sample_if_true":
            args[:2] = [self.remembering(arg, args[2]) for arg in args[:2]]
        elif name == "shift_if_true":
            args[0] = self.shift(call)
        call = replace(call, args=tuple(args))
        if record.parameters[:1] == ["series"] and not self.block.macro:
            return self.data.query(call, lambda query: self.apply(record, query))
        result = self.apply(record, call)
        if isinstance(result, tree.Call) and record.parameters[:1] == ["queue"]:
            return replace(result, args=result.args[:-1] + self.queue(args[0]))
        if isinstance(result, tree.Call) and name == "get_time_value" and args[2] != tree.Number(0):
            dates = tuple((word, tree.Number(value)) for word, value in self.calendar.items())
            return replace(result, keywords=dates)
        return result

    def stream(self, seed: Expr) -> Expr:
        """A draw's seed. Zero stands for the model's NOISE SEED."""
        common = tree.Name("NOISE SEED", outer=True, span=seed.span)
        if isinstance(seed, tree.Number):
            return seed if seed.value else common
        return self.build("if seed == 0 then common else seed", seed=seed, common=common)

    def whole(self, array: tree.Name, place: int) -> tree.Name:
        """An array that is named by an element, as the range that runs on from there."""
        name, *labels = subscripted(array)
        dims, subscripts = self.catalogue.dims.get(name, ()), list(array.subscripts)
        if len(dims) == len(labels) >= -place and labels[place] in self.catalogue.subscripts.homes:
            onward = self.catalogue.subscripts.onward(dims[place], labels[place])
            subscripts[place] = tree.Each(onward, span=array.span)
        return replace(array, subscripts=tuple(subscripts))

    def matrix(self, matrix: tree.Name) -> tuple[Foreign, Expr]:
        """Rows and columns go by their places, whatever the argument's last subscripts say."""
        ends = tuple(replace(end, span=matrix.span) for end in self.subject.subscripts[-2:])
        if subscripted(matrix)[-2:] == subscripted(self.subject)[:-3:-1]:
            return functions.TRANSPOSED_INVERSE, matrix
        return FUNCTIONS["invert_matrix"], replace(matrix, subscripts=matrix.subscripts[:-2] + ends)

    def remembering(self, expr: Expr, start: Expr) -> Expr:
        """In SAMPLE IF TRUE, a variable's own name stands for its value one step ago."""

        def rule(node: Expr) -> Expr:
            own = isinstance(node, tree.Name) and subscripted(node) == subscripted(self.subject)
            return self.build("previous(x, start)", x=node, start=start) if own else node

        return tree.rewrite(expr, rule)

    def selection(self, call: tree.Call) -> Foreign:
        nodes = (node for arg in call.args[:2] for node in tree.walk(arg))
        marks = {key(node.name) for node in nodes if isinstance(node, tree.Each)}
        return functions.SELECT_OVER_SEVERAL if len(marks) > 1 else FUNCTIONS["vector_select"]

    def shift(self, call: tree.Call) -> Expr:
        """Note the shift, and give the stock that holds the level before it."""
        first = call.args[0]
        if isinstance(first, tree.Name) and first.subscripts:
            pieces = self.catalogue.pieces.get(key(first.name), [])
            if {called(piece.value) for piece in pieces} == {"integ"}:
                self.shifts.append(Shift(self.whole(first, -1), call.args[1:]))
                return replace(first, name=unshifted(first.name))
        remedy = "Name the first element of an array that INTEG defines."
        raise Fault.arguments("SHIFT IF TRUE needs a level with subscripts", call.span, remedy)

    def queue(self, name: Expr) -> tuple[Expr, ...]:
        """The arguments of the equation that defines a queue, as QUEUE FIFO ATTRIB has them."""
        piece = self.catalogue.definition(name) if isinstance(name, tree.Name) else None
        call = piece.value if piece else name
        if not isinstance(call, tree.Call) or not called(call).startswith("queue_fifo"):
            message = "this is not a queue"
            raise Fault.arguments(message, name.span, "Name a variable that QUEUE FIFO defines.")
        if any("queue" in called(node) for arg in call.args for node in tree.walk(arg)):
            remedy = "Give that part a variable of its own."
            message = "a queue's own equation cannot use QUEUE functions"
            raise Fault.unsupported(message, call.span, remedy)
        FUNCTIONS.get(called(call), FUNCTIONS["queue_fifo"]).check(call)
        args = tuple(tree.rewrite(arg, self.rule) for arg in call.args)
        if len(args) > 5:
            return args
        inflow, outflow, profile, start, ages = args
        zero = tree.Number(0)
        return inflow, outflow, zero, zero, profile, profile, start, zero, ages
