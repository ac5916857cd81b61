"""One Vensim equation, parsed but not yet translated."""

import re
from collections.abc import Iterator

from sdcore.errors import Fault, Span
from sdcore.support import limits
from sdcore.syntax import tree
from sdcore.syntax.expressions import NUMBER, Dialect, ExpressionParser
from sdcore.syntax.tree import Expr
from sdcore.translators.vensim.sections import CONTINUATION, tidy

LETTERS = r"(?:[\w$'&%#]++|[^\0-\x7f])++"  # a range up to the last character is slow to compile
MODES = {
    ":interpolate:": "interpolate",
    ":hold backward:": "hold",
    ":look forward:": "forward",
    ":raw:": "raw",
}
REALITY_CHECKS = (":the condition:", ":test input:")
KEYWORDS = (
    *MODES,
    *REALITY_CHECKS,
    *(":except:", ":macro:", ":end of macro:", ":na:", ":is:", ":ignore:"),
)
OUTPUT = "output"
BLANK = r"\s+|\\\n|\{(?:[^{}]++|\{[^{}]*+\})*+\}"

VENSIM = Dialect(
    blank=BLANK,
    name=rf"(?:[^\W\d]|[^\0-\xa0])(?:(?:[ \t]|\\\n)*+{LETTERS})*+",
    quoted=r'"(?:[^"\\]|\\[\s\S])*+"',
    text=r"'[^']*+'",
    symbol=rf"(?i:{'|'.join(KEYWORDS)}|:and:|:or:|:not:)|<->|->|<>|<=|>=|==|:=",
    spellings={
        **{keyword: keyword for keyword in KEYWORDS},
        ":and:": "and",
        ":or:": "or",
        ":not:": "not",
        "=": "==",
        "==": "===",
        "<>": "!=",
    },
    unquote=lambda text: CONTINUATION.sub("", text[1:-1]).replace('\\"', '"'),
    plain=tidy,
)
# Numbers that stand alone, as in an array's values.
VALUE = rf"(?:[-+](?:{BLANK})*+)?{NUMBER}|(?i::na:)"
NUMBERS = re.compile(rf"(?:(?:{VALUE})(?:[,;]|{BLANK})*+)++")
VALUES = re.compile(f"({VALUE})|{BLANK}")
BLANKS, COMMENT = re.compile(BLANK), re.compile(r"\{[^{}]*+\}")
TABLE = re.compile(rf"\((?:{BLANK})*+\[")


@tree.record
class SubscriptRange:
    """A subscript range. Its members may be other ranges."""

    name: str
    members: tuple[str, ...] | tree.Call
    mappings: tuple[tree.Mapping, ...]
    span: Span


@tree.record
class Definition:
    name: tree.Name
    where: tuple[str, ...]
    excepts: tuple[tuple[str, ...], ...]
    sign: str  # "=", ":=", "(" for a lookup, or "" for data from outside
    value: Expr
    mode: str
    span: Span


@tree.record
class MacroStart:
    name: tree.Name
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


class MacroEnd:
    pass


Statement = SubscriptRange | Definition | MacroStart | MacroEnd


class EquationParser(ExpressionParser):
    def __init__(self, span: Span) -> None:
        super().__init__(VENSIM, *span)
        self.subject = ""  # the name being defined, which a fault further on does not change
        self.has_outputs = False  # whether a call has named any after a colon

    def statements(self) -> Iterator[Statement]:
        """An entry's equation, after any macro marks, which have no `~` or `|` of their own."""
        while self.token.kind != "end":
            if self.accept(":end of macro:"):
                yield MacroEnd()
            elif self.accept(":macro:"):
                yield self.macro()
            else:
                yield from self.equation()
                return

    def macro(self) -> MacroStart:
        start = self.token.start
        name = tree.Name(self.identifier(), span=self.since(start))
        self.subject = name.name
        self.expect("(")
        inputs = self.separated(self.identifier) if self.token.kind != ")" else ()
        outputs = self.separated(self.identifier) if self.accept(":") else ()
        self.expect(")")
        return MacroStart(name, inputs, outputs)

    def equation(self) -> list[Statement]:
        start = self.token.start
        name = tree.Name(self.identifier(), span=self.since(start))
        self.subject = name.name
        if self.accept("<->"):
            return [SubscriptRange(name.name, (self.identifier(),), (), self.since(start))]
        if self.accept(":"):
            return [self.range(name.name, start)]
        where = self.selection() if self.token.kind == "[" else ()
        if self.token.kind in REALITY_CHECKS:
            return []
        excepts = self.exceptions()
        mode = MODES[self.take().kind] if self.token.kind in MODES else ""
        excepts += self.exceptions()
        sign = {"===": "=", "==": "=", ":is:": "=", "end": ""}.get(self.token.kind, self.token.kind)
        value: Expr = tree.Points((), ())
        if sign == "(":
            value = self.table()
        elif sign in ("=", ":="):
            self.take()
            value = self.numbers(",;") or self.expression()
            if isinstance(value, tree.List) and len(value.items) == 1:
                value = tree.Number(*value.items, span=value.span)  # type: ignore[arg-type]
        if not self.accept(":ignore:"):  # causes in the sketch that the equation does not use
            self.expect("end")
        return [Definition(name, where, excepts, sign, value, mode, self.since(start))]

    def exceptions(self) -> tuple[tuple[str, ...], ...]:
        return self.separated(self.selection) if self.accept(":except:") else ()

    def selection(self) -> tuple[str, ...]:
        self.expect("[")
        return self.separated(self.identifier, "]")

    def range(self, name: str, start: int) -> SubscriptRange:
        restart = self.consumed
        members: tuple[str, ...] | tree.Call
        if self.token.kind == "name" and isinstance(call := self.primary(), tree.Call):
            members = call
        else:
            self.seek(restart)
            members = tuple(member for run in self.separated(self.members) for member in run)
        mappings = self.separated(self.mapping) if self.accept("->") else ()
        self.expect("end")
        return SubscriptRange(name, members, mappings, self.since(start))

    def members(self) -> list[str]:
        """One name, or a numbered run such as (a1-a9)."""
        start = self.token.start
        if not self.accept("("):
            return [self.identifier()]
        first = re.fullmatch(r"(.*?)(\d{1,9})", self.identifier())
        self.expect("-")
        last = re.fullmatch(r"(.*?)(\d{1,9})", self.identifier())
        self.expect(")")
        numbers = range(int(first[2]), int(last[2]) + 1) if first and last else range(0)
        if not (first and 0 < len(numbers) <= limits.DIMENSION_ELEMENTS):
            remedy = f"Write (a1-a9), with at most {limits.DIMENSION_ELEMENTS:,} elements."
            raise Fault.syntax("this is not a run of numbered elements", self.since(start), remedy)
        return [f"{first[1]}{number:0{len(first[2])}}" for number in numbers]

    def mapping(self) -> tree.Mapping:
        if not self.accept("("):
            return tree.Mapping(self.identifier())
        target = self.identifier()
        self.expect(":")
        return tree.Mapping(target, self.separated(self.identifier, ")"))

    def numbers(self, separators: str) -> tree.List | None:
        """A run of numbers, if it has one of the separators."""
        start = self.token.start
        match = NUMBERS.match(self.source.text, start, self.limit)
        if not match or not re.search(f"[{separators}]", COMMENT.sub("", match[0])):
            return None
        self.seek(match.end())
        values = (BLANKS.sub("", value) for value in VALUES.findall(match[0]) if value)
        items = tuple(tree.NA if value[0] == ":" else float(value) for value in values)
        return tree.List(items, span=self.since(start))

    def table(self) -> Expr:
        """Points in brackets, after the display range if there is one."""
        start = self.token.start
        self.expect("(")
        if self.token.kind == "[":
            while self.token.kind not in ("]", "end"):
                self.take()
            self.expect("]")
            self.accept(",")
        if self.token.kind == "name":
            value = self.expression()
        elif self.token.kind == "(":
            runs = self.separated(lambda: self.points() or self.listed_points(")"))
            xs = tuple(x for run in runs for x in run.xs)
            ys = tuple(y for run in runs for y in run.ys)
            value = tree.Points(xs, ys, span=self.since(start))
        else:
            value = self.listed_points()
        self.expect(")")
        return value

    def listed_points(self, close: str = "") -> tree.Points:
        """All the xs and then all the ys: a lookup's old form, or one oddly spaced point."""
        if close:
            self.expect("(")
        if not (values := self.numbers(",")):
            raise self.unexpected("points", "Write (x,y) pairs.")
        if close:
            self.expect(close)
        numbers = tuple(item for item in values.items if isinstance(item, float))
        half, odd = divmod(len(numbers), 2)
        if odd:
            raise Fault.table("the lookup has an x without a y", values.span, "Write (x,y) pairs.")
        return tree.Points(numbers[:half], numbers[half:], span=values.span)

    def reference(self) -> tree.Name | tree.Each:
        name = super().reference()
        if isinstance(name, tree.Name) and name.name.endswith("$"):
            return tree.Name(name.name, name.subscripts, outer=True, span=name.span)
        return name

    def primary(self) -> Expr:
        kind, _, start, _ = self.token
        if kind == ":na:":
            self.take()
            return tree.Number(tree.NA, span=self.since(start))
        if kind == "(" and TABLE.match(self.source.text, start):
            return self.table()
        return super().primary()

    def call(self, function: tree.Name | tree.Each, start: int) -> Expr:
        """The outputs that a call names after a colon become its keywords."""
        if isinstance(function, tree.Each):
            return super().call(function, start)
        args: tuple[Expr, ...] = ()
        match tree.key(function.name):
            case "tabbed_array":
                if not (values := self.numbers(r"\d:")):
                    raise self.unexpected("numbers")
                self.expect(")")
                return values
            case "with_lookup":
                args = (self.expression(),)
                self.expect(",")
                args += (self.table(),)
            case "a_function_of":
                self.seek(self.limit)
                return tree.Call(function, (), span=self.since(start))
            case _ if self.token.kind not in (")", ":"):
                args = self.separated(self.expression)
        outputs = self.separated(self.reference) if self.accept(":") else ()
        self.expect(")")
        self.has_outputs |= bool(outputs)
        keywords = tuple((OUTPUT, output) for output in outputs)
        return tree.Call(function, args, keywords, span=self.since(start))
