"""The expression parser that all dialects share. A dialect is a table of its spellings."""

import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from sdcore.errors import Fault, ModelError, Source, Span
from sdcore.support import limits
from sdcore.syntax.tree import COMPARISONS, Apply, Call, Each, Expr, Name, Number, Points, Text

T = TypeVar("T")

NUMBER = r"(?:\d+(?:\.(?!\.)\d*)?|\.\d+)(?:[eE][-+]?\d+)?"

# Power binds tighter than the unary minus, so -2^2 is -4.
PRECEDENCE = {
    "or": 1,
    "and": 2,
    "not": 3,
    **dict.fromkeys(COMPARISONS, 4),
    **dict.fromkeys(["+", "-"], 5),
    **dict.fromkeys(["*", "/", "%"], 6),
    "neg": 7,
    "^": 8,
}


@dataclass
class Dialect:
    """Regular expressions for each kind of token, and what the tokens mean."""

    blank: str  # one piece of white space or one comment
    name: str
    quoted: str
    text: str
    symbol: str
    spellings: Mapping[str, str]  # lower-case words and symbols, to the `.sd` symbols they mean
    unquote: Callable[[str], str]  # of quoted names and texts
    precedence: Mapping[str, int] = field(default_factory=PRECEDENCE.copy)
    date: str = "(?!)"  # by default there are none
    plain: Callable[[str], str] = sys.intern  # from an unquoted name as it is written to the name

    def __post_init__(self) -> None:
        gap = f"(?:{self.blank})*+"
        self.token = re.compile(
            f"{gap}(?:(?P<date>{self.date})|(?P<number>{NUMBER})"
            f"|(?P<name>{self.name})|(?P<quoted>{self.quoted})"
            rf"|(?P<text>{self.text})|(?P<symbol>{self.symbol}|[\s\S])|(?P<end>))"
        )
        signed = f"{gap}([-+]?{NUMBER}){gap}"
        self.point = re.compile(rf"\({signed},{signed}\)")
        self.next_point = re.compile(rf"{gap},{gap}\({signed},{signed}\)")


class Token(NamedTuple):
    kind: str  # date, number, name, quoted, text, end, or the symbol itself
    text: str
    start: int
    end: int


_named_tuple = tuple.__new__  # twice as fast as the class's own, and there is one for each token


class ExpressionParser:
    """Precedence climbing over one stretch of a source. Dialects extend `primary`."""

    def __init__(
        self, dialect: Dialect, source: Source, start: int = 0, end: int | None = None
    ) -> None:
        limits.allow_nesting()
        self.dialect, self.source = dialect, source
        self.limit = len(source.text) if end is None else end
        self.depth = 0
        self.seek(start)

    def seek(self, position: int) -> None:
        """Make the first token at or after `position` the current one."""
        self.consumed = position
        match = self.dialect.token.match(self.source.text, position, self.limit)
        assert match and match.lastgroup  # the pattern matches anything, even nothing
        kind = match.lastgroup
        text, end = match[kind], match.end()
        if kind == "name":
            kind = self.dialect.spellings.get(text.lower(), kind)
        elif kind == "symbol":
            kind = self.dialect.spellings.get(text.lower(), text)
        self.token: Token = _named_tuple(Token, (kind, text, end - len(text), end))

    def take(self) -> Token:
        token = self.token
        self.seek(token.end)
        return token

    def accept(self, kind: str) -> bool:
        if self.token.kind != kind:
            return False
        self.seek(self.token.end)
        return True

    def expect(self, kind: str) -> None:
        if not self.accept(kind):
            raise self.unexpected("the end of the equation" if kind == "end" else f"'{kind}'")

    def unexpected(self, wanted: str, remedy: str = "") -> ModelError:
        kind, text, start, end = self.token
        if kind == "end":
            start = end = self.consumed
        found = "nothing" if kind == "end" else f"'{text[:40]}'"
        usual = "Look for a missing operator, bracket or comma."
        remedy = remedy or ("Write == to compare." if kind == "=" else usual)
        span = Span(self.source, start, end)
        return Fault.syntax(f"expected {wanted} but found {found}", span, remedy)

    def since(self, start: int) -> Span:
        return _named_tuple(Span, (self.source, start, self.consumed))

    def separated(self, item: Callable[[], T], close: str = "") -> tuple[T, ...]:
        """Items between commas, and the closing bracket if there is one."""
        if close and self.accept(close):
            return ()
        items = [item()]
        while self.accept(",") and not (close and self.token.kind == close):
            items.append(item())
        if close:
            self.expect(close)
        return tuple(items)

    def whole(self) -> Expr:
        """An expression that fills the rest of the stretch."""
        expr = self.expression()
        self.expect("end")
        return expr

    def expression(self, floor: int = 0) -> Expr:
        precedence, start, depth = self.dialect.precedence, self.token.start, self.depth
        self.deepen()
        left = self.unary() if self.token.kind in ("-", "+", "not") else self.primary()
        while (operator := self.token.kind) != "not" and precedence.get(operator, 0) > floor:
            self.take()
            self.deepen()
            # One level less groups powers rightwards.
            right = self.expression(precedence[operator] - (operator == "^"))
            left = Apply(operator, (left, right), span=self.since(start))
        self.depth = depth
        return left

    def deepen(self) -> None:
        self.depth += 1
        if self.depth > limits.NESTING:
            message = f"the expression is nested deeper than the limit of {limits.NESTING:,} levels"
            remedy = "Split it into several variables."
            raise Fault.limit(message, Span(self.source, self.token.start, self.token.end), remedy)

    def unary(self) -> Expr:
        kind, _, start, _ = self.take()
        operator = "not" if kind == "not" else "neg"
        operand = self.expression(self.dialect.precedence[operator])
        if kind == "+":
            return operand
        if kind == "-" and isinstance(operand, Number):
            return Number(-operand.value, span=self.since(start))
        return Apply(operator, (operand,), span=self.since(start))

    def primary(self) -> Expr:
        kind, text, start, _ = self.token
        if kind in ("name", "quoted"):
            name = self.reference()
            return self.call(name, start) if self.continues("(") else name
        if self.accept("number"):
            return Number(float(text), span=self.since(start))
        if self.accept("text"):
            return Text(self.dialect.unquote(text), span=self.since(start))
        if self.accept("if"):
            condition = self.expression()
            self.expect("then")
            chosen = self.expression()
            self.expect("else")
            return Apply("if", (condition, chosen, self.expression()), span=self.since(start))
        if kind != "(":
            raise self.unexpected("a value")
        if points := self.points():
            return points
        self.take()
        inner = self.expression()
        self.expect(")")
        return inner

    def continues(self, bracket: str) -> bool:
        """Consume a bracket that belongs to the name before it."""
        return self.accept(bracket)

    def identifier(self) -> str:
        kind, text, _, end = self.token
        if kind not in ("name", "quoted"):
            raise self.unexpected("a name")
        self.seek(end)
        return self.dialect.unquote(text) if kind == "quoted" else self.dialect.plain(text)

    def reference(self) -> Name | Each:
        start = self.token.start
        name = self.identifier()
        if self.token.kind not in ("!", "$", "["):
            return Name(name, span=self.since(start))
        if self.accept("!"):
            return Each(name, span=self.since(start))
        outer = self.accept("$")
        subscripts = self.separated(self.subscript, "]") if self.continues("[") else ()
        return Name(name, subscripts, outer, span=self.since(start))

    def subscript(self) -> Expr:
        return self.expression()

    def call(self, function: Name | Each, start: int) -> Expr:
        if isinstance(function, Each):
            raise Fault.syntax("a dimension cannot be called", function.span, "Remove the '!'.")
        arguments = self.separated(self.argument, ")")
        args = tuple(value for keyword, value in arguments if not keyword)
        if any(not keyword for keyword, _ in arguments[len(args) :]):
            message = "an unnamed argument follows a named one"
            raise Fault.syntax(message, self.since(start), "Put the named arguments last.")
        return Call(function, args, arguments[len(args) :], span=self.since(start))

    def argument(self) -> tuple[str, Expr]:
        value = self.expression()
        if isinstance(value, Name) and not value.subscripts and self.accept("="):
            return value.name, self.expression()
        return "", value

    def points(self) -> Points | None:
        """A run of (x, y) pairs. Tables can be most of a file, so this bypasses the tokens."""
        text, start = self.source.text, self.token.start
        match = self.dialect.point.match(text, start, self.limit)
        if not match:
            return None
        xs, ys = [], []
        while match:
            xs.append(float(match[1]))
            ys.append(float(match[2]))
            end = match.end()
            match = self.dialect.next_point.match(text, end, self.limit)
        self.seek(end)
        return Points(tuple(xs), tuple(ys), span=self.since(start))
