"""The `.sd` language: declarations at the start of a line, with their details indented below."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, get_args

from sdcore.errors import Fault, ModelError, Report, Source, suggest
from sdcore.syntax import dates, tree
from sdcore.syntax.expressions import Dialect, ExpressionParser
from sdcore.syntax.tree import MODES, Declaration, Equation, Expr

KINDS = get_args(tree.Kind)
RESERVED = ("if", "then", "else", "and", "or", "not")
NAMED = (*KINDS, "dim", "use", "component")
DECLARATIONS = (*NAMED, "check", "while", "observe", "import", "replace")
NESTED = (*KINDS, "dim", "use", "check")  # in a component
FILE_SETTINGS = ("time", "group", "unit", "scenario")
OPTIONS = {"param": ("from", "dates")} | dict.fromkeys(("table", "data"), ("from", "dates", *MODES))
ROLES = {
    "stock": ("init", "rate"),
    "state": ("init", "next"),
    "aux": ("value", "init"),
    "flow": ("value", "init"),
}
MARKS = r"\u0300-\u036f\u0483-\u0489\u0591-\u05c7\u064b-\u065f\u0900-\u0eff\u3099\u309a"
WORD = rf"[^\W\d][\w{MARKS}]*"  # \w leaves out the marks that combine with a letter
PLAIN_NAME = rf"{WORD}(?:\.{WORD})*"
PLAIN_UNITS = re.compile(rf"(?:(?!\s(?:from|in|{'|'.join(MODES)})\b)[^=\"#`\n])*")

# What people write out of habit from other languages, or leave out, and what to do.
HABITS = {
    "**": "Write ^ for a power.",
    "<>": "Write != for 'not equal'.",
    "&": "Write and.",
    "|": "Write or.",
    "[*": "Write the dimension with a mark, as in x[Region!].",
    "'else'": "Every if needs an else.",
}
PARAMETER_UNITS = re.compile(r"(?:[^=\"#`\n,()]|\([^=\"#`\n,()]*\))*")

SD = Dialect(
    blank=r"\s+|#[^\n]*",
    name=PLAIN_NAME,
    quoted=r"`(?:[^`\\\n]|\\.)*+`",
    text=r'"(?:[^"\\\n]|\\.)*+"',
    symbol=r"[<>=!]=|\.\.|->",
    spellings={word: word for word in RESERVED},
    unquote=lambda text: re.sub(
        r'\\([\\"`n])', lambda m: "\n" if m[1] == "n" else m[1], text[1:-1]
    ),
    date=dates.LITERAL,
)


def parse_module(source: Source) -> tree.Module:
    """Parse a file. Faults do not stop it; they are on the module."""
    return Parser(source).module()


def parse_expression(text: str) -> Expr:
    return Parser(Source("<expression>", text)).whole()


class Parser(ExpressionParser):
    def __init__(self, source: Source) -> None:
        super().__init__(SD, source)
        self.report = Report()
        self.margin = -1  # the indentation of the declaration being read
        self.group = ""
        self.clock: tree.Clock | None = None
        self.synonyms: list[tuple[str, ...]] = []
        self.scenarios: list[tree.Scenario] = []

    def module(self) -> tree.Module:
        return tree.Module(
            self.block(-1),
            self.clock or tree.Clock(),
            tuple(self.synonyms),
            tuple(self.scenarios),
            tuple(self.report.diagnostics),
        )

    @property
    def indent(self) -> int | None:
        """The current token's indentation, if it begins a line."""
        kind, _, start, _ = self.token
        if kind == "end":
            return -1
        newline = self.source.text.rfind("\n", self.consumed, start)
        if newline < 0 and self.consumed:
            return None
        return len(self.source.text[newline + 1 : start].expandtabs(4))

    def lines_below(self, margin: int) -> Iterator[int]:
        """Stop at the start of each line that is indented past the margin."""
        while (indent := self.indent) is None or indent > margin:
            if indent is None:
                remedy = {
                    ",": "Put a list of values in square brackets.",
                    "name": "Look for a missing operator. Join a name's words with underscores.",
                }.get(self.token.kind, "")
                raise self.unexpected("the end of the line", remedy)
            yield indent

    def unexpected(self, wanted: str, remedy: str = "") -> ModelError:
        around = self.source.text[max(0, self.token.start - 1) : self.token.end + 1]
        habits = (advice for habit, advice in HABITS.items() if habit in around or habit == wanted)
        return super().unexpected(wanted, next(habits, remedy))

    def word(self, *words: str) -> str:
        """Consume one of the words if it is next on this line. They are not reserved."""
        found = self.token.text in words and self.indent is None
        return self.take().text if found else ""

    def block(self, outer: int) -> tuple[Declaration, ...]:
        body: list[Declaration] = []
        for margin in self.lines_below(outer):
            first, self.margin, self.depth = self.token, margin, 0
            try:
                declaration = self.declaration(nested=outer >= 0)
                if any(self.lines_below(margin)):
                    raise self.unexpected("a new declaration", "Remove the indentation.")
                body += [declaration] if declaration else []
            except ModelError as error:
                self.report.diagnostics += error.diagnostics
                body += self.recover(first.start, margin)
        return tuple(body)

    def recover(self, start: int, margin: int) -> list[Declaration]:
        """Skip a faulty declaration, but keep its name so that its uses are not reported too."""
        self.seek(start)
        keyword = self.take().text
        salvaged: list[Declaration] = []
        with Report():
            if keyword in KINDS:
                salvaged.append(tree.Variable("data", self.identifier(), self.selection()))
        while (indent := self.indent) is None or indent > margin:
            self.take()
        return salvaged

    def declaration(self, nested: bool) -> Declaration | None:
        keyword, start = self.token.text, self.token.start
        allowed = NESTED if nested else DECLARATIONS + FILE_SETTINGS
        if keyword not in allowed:
            remedy = suggest(keyword, allowed, f"Begin the line with one of: {', '.join(allowed)}.")
            raise self.unexpected("a declaration", remedy)
        self.take()
        match keyword:
            case "dim":
                return self.dimension()
            case "use":
                return self.use()
            case "component":
                return self.component()
            case "check" | "while":
                condition = self.expression()
                return tree.Check(condition, self.doc(), keyword == "while", span=condition.span)
            case "observe":
                data = self.flow()
                if not self.accept("~"):
                    raise self.unexpected("'~'", "Write: observe cases ~ poisson(infections)")
                distribution, span = self.distribution(), self.since(start)
                return tree.Observe(data, distribution, self.doc(), span=span)
            case "import":
                path = self.string()
                alias = self.identifier() if self.word("as") else ""
                return tree.Import(path, alias, span=self.since(start))
            case "replace":
                if self.token.text not in NAMED or self.indent is not None:
                    raise self.unexpected("a kind", "Write, for example: replace aux births = 0")
                named: Any = self.declaration(nested)
                return tree.Replacement(named, span=named.span)
            case "time":
                self.time(start)
            case "group":
                self.group = self.string()
            case "unit":
                self.synonyms.append(self.separated(self.identifier))
            case "scenario":
                self.scenario(start)
            case _:
                variable = self.variable(keyword)
                if nested and variable.prior:
                    remedy = "Declare the parameter in the model, and pass it as an argument."
                    raise Fault.unsupported(
                        "a component has no priors", variable.prior.span, remedy
                    )
                return variable
        return None

    def continues(self, bracket: str) -> bool:
        return self.token.kind == bracket and self.indent is None and self.accept(bracket)

    def primary(self) -> Expr:
        start, indent = self.token.start, self.indent
        if indent is not None and indent <= self.margin:
            message = "the expression is not finished"
            remedy = "Complete it, or indent the line that continues it."
            raise Fault.syntax(message, self.since(self.consumed - 1), remedy)
        if date := self.date():
            return date
        if self.token.kind == "(":
            return self.bracketed()
        if not self.accept("["):
            return super().primary()
        items = self.separated(self.expression, "]")
        if len(items) == 1 and isinstance(items[0], tree.Points | tree.Pairs):
            return items[0]
        values = (item.value if isinstance(item, tree.Number) else item for item in items)
        rows = [value if isinstance(value, tree.List) else tree.List((value,)) for value in values]
        if len({row.shape for row in rows}) != 1:
            message = "the list is empty or its rows differ in length"
            raise Fault.syntax(message, self.since(start), "Give one value for each element.")
        flat = tuple(item for row in rows for item in row.items)
        return tree.List(flat, (len(rows), *rows[0].shape), span=self.since(start))

    def bracketed(self) -> Expr:
        """An expression in brackets, or a run of (x, y) pairs."""
        start, pairs = self.token.start, []
        if not (plain := self.points()):
            self.take()
            first = self.expression()
            if not self.accept(","):
                self.expect(")")
                return first
            pairs.append((first, self.expression()))
            self.expect(")")
        end = self.consumed
        while self.accept(",") and self.accept("("):
            first = self.expression()
            if not self.accept(","):
                break  # it is the next argument of a call
            pairs.append((first, self.expression()))
            self.expect(")")
            end = self.consumed
        self.seek(end)
        if plain and not pairs:
            return plain
        numbers = zip(plain.xs, plain.ys, strict=True) if plain else ()
        xs, ys = zip(*(map(tree.Number, pair) for pair in numbers), *pairs, strict=True)
        return tree.Pairs(xs, ys, span=self.since(start))

    def expression(self, floor: int = 0) -> Expr:
        expr = super().expression(floor)
        if isinstance(expr, tree.Apply) and expr.operator in ("<", "<=", ">", ">="):
            left = expr.args[0]
            bare = left.span and expr.span and left.span.start == expr.span.start
            if bare and isinstance(left, tree.Apply) and left.operator in ("<", "<=", ">", ">="):
                message = "comparisons cannot be chained"
                raise Fault.syntax(message, expr.span, "Write a < b and b < c.")
        return expr

    def string(self) -> str:
        if self.token.kind != "text":
            raise self.unexpected("text in double quotes")
        return SD.unquote(self.take().text)

    def doc(self) -> str:
        """Text on the same line, or indented on the lines that follow."""
        lines = []
        while self.token.kind == "text" and (self.indent is None or self.indent > self.margin):
            lines.append(self.string())
        return " ".join(lines)

    def units(self, plain: re.Pattern[str] = PLAIN_UNITS) -> str:
        if not self.continues(":"):
            return ""
        if self.token.kind == "quoted":
            return self.identifier()
        match = plain.match(self.source.text, self.consumed)
        assert match  # the pattern also matches nothing
        self.seek(match.end())
        return match[0].strip()

    def label(self) -> str:
        if self.accept("-"):
            return "-" + self.label()
        return self.take().text if self.token.kind == "number" else self.identifier()

    def selection(self) -> tuple[str, ...]:
        return self.separated(self.label, "]") if self.continues("[") else ()

    def limit_value(self) -> float | None:
        if self.accept("?"):
            return None
        sign = -1 if self.accept("-") else 1
        if self.token.kind != "number":
            raise self.unexpected("a number", "Write a range as: in 0..1, or in 0..? if open.")
        return sign * float(self.take().text)

    def variable(self, kind: Any) -> tree.Variable:
        start = self.token.start
        name = self.identifier()
        span = self.since(start)
        variable = tree.Variable(kind, name, self.selection(), units=self.units(), span=span)
        roles = ROLES.get(kind, ("value",))
        equations = [self.equation(roles)] if self.token.kind == "=" else []
        variable = replace(self.options(variable), doc=self.doc(), group=self.group)
        for _ in self.lines_below(self.margin):
            if kind == "stock" and self.token.text in ("inflow", "outflow"):
                side = self.take().text + "s"
                flows: Any = {side: getattr(variable, side) + self.separated(self.flow)}
                variable = replace(variable, **flows)
            elif self.token.text == "prior":
                variable = replace(variable, prior=self.prior(variable))
            elif self.token.text in tree.TRAITS.get(kind, ()):
                variable = replace(variable, traits=(*variable.traits, self.trait(variable)))
            else:
                equations.append(self.equation(roles))
            if doc := self.doc():
                variable = replace(variable, doc=f"{variable.doc} {doc}".lstrip())
        flowing = variable.inflows or variable.outflows
        for rate in (equation for equation in equations if equation.role == "rate"):
            if variable.traits or (flowing and not rate.where):
                message = f"the flows of '{name}' set its rate"
                raise Fault.flows(message, rate.span, "Make this a flow.")
        return replace(variable, equations=tuple(equations))

    def options(self, variable: tree.Variable) -> tree.Variable:
        """The words that may follow a variable's first equation, in any order."""
        while word := self.word("in", *OPTIONS.get(variable.kind, ())):
            if word == "from":
                variable = replace(variable, file=self.string(), sheet=self.sheet())
            elif word == "dates":
                variable = replace(variable, order=self.one_of(word, get_args(tree.Order)))
            elif word == "in":
                variable = replace(variable, bounds=self.bounds())
            else:
                variable = replace(variable, mode=word, has_mode=True)
        return variable

    def sheet(self) -> str:
        return self.string() if self.word("sheet") else ""

    def bounds(self) -> tree.Bounds:
        low = None if (first := self.date()) else self.limit_value()
        self.expect("..")
        high = None if (last := self.date()) else self.limit_value()
        increment = self.limit_value() if self.word("by") else None
        return tree.Bounds(low, high, increment, (first, last))

    def date(self) -> tree.Date | None:
        kind, _, start, _ = self.token
        return dates.read(self.take().text, self.since(start)) if kind == "date" else None

    def distribution(self) -> tree.Call:
        if not isinstance(call := self.expression(), tree.Call):
            raise Fault.syntax("expected a distribution", call.span, "Write one like normal(0, 1).")
        return call

    def prior(self, variable: tree.Variable) -> tree.Prior:
        start = self.take().start
        if variable.kind != "param" or variable.prior:
            remedy = "For the start of a stock, give it a param."
            raise Fault.usage("only a param has a prior, and only one", self.since(start), remedy)
        distribution, low, high = self.distribution(), None, None
        if self.word("in"):
            low = None if self.accept("?") else self.expression()
            self.expect("..")
            high = None if self.accept("?") else self.expression()
        return tree.Prior(distribution, low, high, span=self.since(start))

    def trait(self, variable: tree.Variable) -> tree.Trait:
        start, name = self.token.start, self.take().text
        span, allowed = self.since(start), tree.TRAITS[variable.kind][name]
        if variable.trait(name) or (variable.traits and variable.kind == "stock"):
            message = f"'{variable.name}' is already marked '{variable.traits[-1].name}'"
            raise Fault.duplicate(message, span, "Keep one of the two lines.")
        options: dict[str, Expr | None] = {}
        while allowed and (self.accept(",") if options else self.indent is None):
            left = [word for word in allowed if word not in options]
            if (word := self.token.text) not in left:
                remedy = suggest(word, left, f"Choose from: {', '.join(left)}.")
                raise self.unexpected(f"an option of '{name}'", remedy)
            self.take()
            options[word] = None if word in tree.FLAGS else self.expression()
        return tree.Trait(name, tuple(options.items()), span=span)

    def flow(self) -> tree.Name:
        name = self.reference()
        if isinstance(name, tree.Each):
            raise Fault.syntax("a flow cannot end in '!'", name.span, "Name a flow.")
        return name

    def equation(self, roles: tuple[Any, ...]) -> Equation:
        start = self.token.start
        where = self.separated(self.label, "]") if self.accept("[") else ()
        excepts = self.separated(self.selection) if self.word("except") else ()
        spellings = {"=" if role == "value" else role: role for role in roles}
        if self.token.text not in spellings:
            wanted = " or ".join(f"'{spelling}'" for spelling in spellings)
            raise self.unexpected(wanted, f"Equations of this kind begin with {wanted}.")
        role = spellings[self.take().text]
        return Equation(role, self.expression(), where, excepts, span=self.since(start))

    def dimension(self) -> tree.Dimension:
        start = self.token.start
        dimension = tree.Dimension(self.identifier(), span=self.since(start))
        if self.word("from"):
            dimension = replace(dimension, file=self.string(), sheet=self.sheet())
        else:
            dimension = self.members(dimension)
        mappings = self.separated(self.mapping) if self.accept("->") else ()
        return replace(dimension, mappings=mappings, doc=self.doc())

    def members(self, dimension: tree.Dimension) -> tree.Dimension:
        self.expect("=")
        restart = self.consumed
        first = self.expression()
        if self.accept(".."):
            return replace(dimension, between=(first, self.expression()))
        self.seek(restart)
        elements = self.separated(self.label)
        if len(elements) == 1 and self.continues("("):
            return replace(dimension, parent=elements[0], elements=self.separated(self.label, ")"))
        return replace(dimension, elements=elements)

    def mapping(self) -> tree.Mapping:
        target = self.identifier()
        return tree.Mapping(target, self.separated(self.label, ")") if self.continues("(") else ())

    def use(self) -> tree.Use:
        start = self.token.start
        name = self.identifier()
        span, dims = self.since(start), self.selection()
        equations = [self.equation(("value",))] if self.token.kind == "=" else []
        doc = self.doc()
        equations += [self.equation(("value",)) for _ in self.lines_below(self.margin)]
        return tree.Use(name, dims, tuple(equations), doc, span=span)

    def component(self) -> tree.Component:
        start = self.token.start
        name = self.identifier()
        span = self.since(start)
        self.expect("(")
        parameters = self.separated(self.parameter, ")")
        units = self.units()
        result = self.expression() if self.accept("=") else None
        doc, body = self.doc(), self.block(self.margin)
        return tree.Component(name, parameters, body, result, doc, units, span=span)

    def parameter(self) -> tree.Parameter:
        start = self.token.start
        name, dims, units = self.identifier(), self.selection(), self.units(PARAMETER_UNITS)
        default = self.expression() if self.accept("=") else None
        return tree.Parameter(name, dims, default, units, span=self.since(start))

    def time(self, start: int) -> None:
        if self.clock:
            message = "the file has a second time line"
            raise Fault.duplicate(message, self.since(start), "Keep only one.")
        units = self.units()
        self.expect("=")
        first = self.expression()
        if not self.word("to"):
            raise self.unexpected("'to'", "Write: time = 0 to 100 step 0.25 save 1")
        last = self.expression()
        step = self.expression() if self.word("step") else tree.Number(1)
        save = self.expression() if self.word("save") else None
        chosen = self.choice("method", tree.METHODS)
        method: tree.Method = chosen or "euler"
        tolerances = [self.expression()] if self.word("tolerance") else []
        if tolerances and self.word("absolute"):
            tolerances.append(self.expression())
        if tolerances and not method.endswith("_auto"):
            message = f"the method '{method}' has a fixed step, and takes no tolerance"
            raise Fault.syntax(message, tolerances[0].span, "Write: method rk4_auto")
        averaged = bool(self.choice("flows", ("averaged",)))
        rules = self.choice("rules", get_args(tree.Rules))
        clock = tree.Clock(first, last, step, save, units, method, span=self.since(start))
        clock = replace(clock, tolerances=tuple(tolerances), rules=rules, averaged=averaged)
        if (origin := self.word("origin") and self.date()) is None:
            raise self.unexpected("a date", "Write: origin 2024-03-01")
        order = self.choice("dates", get_args(tree.Order))
        clock = replace(clock, origin=origin or None, order=order)
        given = {"units": units, "step": step.span, "save": save, "method": chosen}
        given |= {"averaged": averaged, "rules": rules, "order": order}
        self.clock = replace(clock, stated=frozenset(filter(given.get, given)))

    def choice(self, keyword: str, words: tuple[str, ...]) -> Any:
        """The word that follows a keyword, or None if the keyword is not next."""
        return self.one_of(keyword, words) if self.word(keyword) else None

    def one_of(self, keyword: str, words: tuple[str, ...]) -> Any:
        if not (word := self.word(*words)):
            raise self.unexpected(f"a word after '{keyword}'", f"Choose from: {', '.join(words)}.")
        return word

    def scenario(self, start: int) -> None:
        first = self.token.start
        name = self.identifier()
        span = self.since(first)
        parts: list[tree.Part] = []
        while self.continues("+" if parts else "="):
            first = self.token.start
            if self.indent is not None and self.indent <= self.margin:
                raise self.unexpected("a scenario's name", "Write: scenario both = one + other")
            parts.append(tree.Part(self.identifier(), span=self.since(first)))
        doc, changes = self.doc(), [self.change() for _ in self.lines_below(self.margin)]
        self.scenarios.append(tree.Scenario(name, tuple(changes), doc, tuple(parts), span=span))

    def change(self) -> tree.Change:
        first = self.token.start
        target = self.flow()
        if not self.accept("="):
            raise self.unexpected(
                "'='", "Write name = value. Join a name's words with underscores."
            )
        value = self.expression()
        start = self.expression() if self.word("from") else None
        until = self.expression() if self.word("until") else None
        if self.token.text in ("from", "to") and self.indent is None:
            raise self.unexpected("the end of the line", "Write: name = value from 10 until 20")
        return tree.Change(target, value, start, until, span=self.since(first))
