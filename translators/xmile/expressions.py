"""XMILE's expressions, parsed but not yet translated.

What `.sd` lacks is kept as operators of its own spelling: `:` for a range, `@` for a position on
the left side, `'` for a transpose, `*.*` for an inner product, `//` for a safe division and `rem`
for Stella's MOD. A wildcard is an `Each`.
"""

import re
from collections.abc import Callable
from functools import lru_cache

from sdcore.errors import Span
from sdcore.syntax import tree
from sdcore.syntax.expressions import NUMBER, PRECEDENCE, Dialect, ExpressionParser
from sdcore.syntax.tree import Expr
from sdcore.translators.functions import OMITTED
from sdcore.translators.xmile.document import tidy

LETTER = r"(?:[\w$%&#?]++|[^\0-\xa0]|\\n)"
QUOTED = r'"(?:[^"\\]|\\[\s\S])*+"'
PART = rf"(?:{LETTER}++|{QUOTED})"
# Stella leaves some marks in names unquoted, though they may also be operators.
MARKED = re.compile(rf"['\\:!@|~`](?:{LETTER}|\.)*+")
MOST_MARKS = 8  # in one name
BARE_NUMBER = re.compile(f"-?{NUMBER}")


@lru_cache(1 << 16)
def _unquoted(text: str) -> str:
    return tidy(re.sub(QUOTED, lambda part: part[0][1:-1], text) if '"' in text else text)


XMILE = Dialect(
    blank=r"\s+|\{[^}]*+\}?",  # a comment that is not closed runs to the end
    name=rf"\.?{PART}(?:\.{PART})*+",
    quoted="(?!)",  # quotes may enclose any part of a qualified name
    text="(?!)",
    symbol=r"<>|[<>=!]=|//|\*\.\*",
    spellings={
        **{word: word for word in ("if", "then", "else", "and", "or", "not")},
        "mod": "%",
        "=": "==",
        "<>": "!=",
    },
    unquote=_unquoted,
    plain=_unquoted,
    precedence={
        **PRECEDENCE,
        **dict.fromkeys(["==", "!="], PRECEDENCE["<"] - 1),
        "//": PRECEDENCE["/"],
        "not": PRECEDENCE["neg"],
        "*.*": PRECEDENCE["^"] + 1,
    },
)


def parse(span: Span, dialect: Dialect, known: Callable[[str], bool]) -> Expr | None:
    """An equation, or a list of values. None if there is nothing but blanks and comments."""
    if BARE_NUMBER.fullmatch(text := span.text):  # most are, and need no parser
        return tree.Number(float(text), span=span)
    parser = XmileParser(dialect, span, known)
    items = []
    while parser.token.kind != "end":
        items.append(parser.expression())
        if not (parser.accept(",") or parser.accept(";")):
            parser.expect("end")
    if len(items) > 1:
        return tree.List(tuple(items), span=span)
    return items[0] if items else None


class XmileParser(ExpressionParser):
    def __init__(self, dialect: Dialect, span: Span, known: Callable[[str], bool]) -> None:
        super().__init__(dialect, *span)
        self.known = known

    def primary(self) -> Expr:
        kind, text, start, _ = self.token
        if kind == "@":
            self.take()
            return tree.Apply("@", (super().primary(),), span=self.since(start))
        if kind != "name" and text.lower() == "mod":  # it is also a function
            self.take()
            self.expect("(")
            dividend = self.expression()
            self.expect(",")
            divisor = self.expression()
            self.expect(")")
            return tree.Apply(kind, (dividend, divisor), span=self.since(start))
        value = super().primary()
        if self.token.kind not in ("[", "'"):
            return value
        if isinstance(value, tree.Name) and self.accept("["):  # a place in an arrayed container
            subscripts = (*value.subscripts, *self.separated(self.subscript, "]"))
            value = tree.Name(value.name, subscripts, span=self.since(start))
        while self.accept("'"):
            self.deepen()
            value = tree.Apply("'", (value,), span=self.since(start))
        return value

    def points(self) -> None:
        """XMILE has no points within equations."""

    def identifier(self) -> str:
        """A name runs on past such marks as far as the model has a name that does."""
        start, text = self.token.start, self.source.text
        name, end = super().identifier(), self.consumed
        for _ in range(MOST_MARKS):
            if not (more := MARKED.match(text, end, self.limit)):
                break
            end = more.end()
            if self.known(longer := _unquoted(text[start:end])):
                name = longer
                self.seek(end)
        return name

    def subscript(self) -> Expr:
        start = self.token.start
        if self.accept("*"):
            return tree.Each(self.identifier() if self.accept(":") else "", span=self.since(start))
        first = self.expression()
        if isinstance(first, tree.Name) and self.accept("."):
            self.expect("*")
            return tree.Each(first.name, span=self.since(start))
        if not self.accept(":"):
            return first
        if isinstance(first, tree.Name) and self.accept("*"):
            return tree.Each(first.name, span=self.since(start))
        return tree.Apply(":", (first, self.expression()), span=self.since(start))

    def argument(self) -> tuple[str, Expr]:
        return "", OMITTED if self.token.kind == "," else self.expression()
