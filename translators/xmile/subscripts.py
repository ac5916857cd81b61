"""XMILE's subscripts, which go by position, to `.sd`'s, which go by name."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce

from sdcore.errors import Fault, Span
from sdcore.syntax import tree
from sdcore.syntax.tree import Apply, Each, Expr, Name, Number, key
from sdcore.translators.xmile.dimensions import Dimensions


@dataclass
class Reduction:
    """What the argument of SUM or its like runs over, filled in as the argument is read."""

    explicit: bool  # it has a wildcard or a range, so bare names do not stand for whole arrays
    marked: set[str]  # the dimensions that those run over, by key
    sizes: dict[str, int] = field(default_factory=dict)  # of the axes
    firsts: dict[int, tuple[Each, Expr]] = field(default_factory=dict)  # ranges' loops and starts
    conditions: list[Expr] = field(default_factory=list)  # that keep the loops within the ranges

    @property
    def condition(self) -> Expr | None:
        return both(self.conditions) if self.conditions else None


@dataclass
class Guards:
    """The conditions under which a reference has an element."""

    inside: list[Expr] = field(default_factory=list)  # its computed subscripts are in range
    paired: list[Expr] = field(default_factory=list)  # a wider dimension is at one of its elements

    def around(self, reference: Expr, invalid: Expr) -> Expr:
        for conditions, otherwise in ((self.inside, invalid), (self.paired, Number(0))):
            if conditions:
                args = (both(conditions), reference, otherwise)
                reference = Apply("if", args, span=reference.span)
        return reference


def both(conditions: Sequence[Expr]) -> Expr:
    return reduce(lambda a, b: Apply("and", (a, b)), conditions)


def spans(subscript: Expr) -> bool:
    """Whether a subscript is a wildcard or a range."""
    is_range = isinstance(subscript, Apply) and subscript.operator == ":"
    return is_range or isinstance(subscript, Each)


@dataclass
class SubscriptReader:
    """Reads references in the equation of a variable over the dimensions `left`."""

    dimensions: Dimensions
    left: tuple[str, ...]
    value: Callable[[Expr], Expr]  # translates a computed subscript
    is_variable: Callable[[str], bool]
    builtin: Callable[..., Expr]  # makes a call
    span: Span

    def __post_init__(self) -> None:
        self.axes = self.dimensions.axes(self.left, None)

    def position(self, dimension: str) -> Expr:
        """A dimension's present element, as a number."""
        return self.builtin("position", Name(dimension, span=self.span))

    def follows(self, dim: str) -> bool:
        """Whether the left side says which element of a dimension is meant."""
        related, exceeds = self.dimensions.related, self.dimensions.exceeds
        return any(related(loop, dim) or exceeds(loop, dim) for loop in self.left)

    def reference(
        self, name: Name, dims: tuple[str, ...], within: Reduction | None, transposed: bool
    ) -> tuple[Name, Guards]:
        if name.subscripts and len(name.subscripts) != len(dims):
            return name, Guards()  # the compiler has the message for this
        own, bare = self.dimensions.axes(dims, name.span), not (name.subscripts or within)
        if bare and (case := (self.left, dims, transposed)) in self.dimensions.paired:
            return Name(name.name, self.dimensions.paired[case], span=name.span), Guards()
        written = name.subscripts or [self._implied(dim, within, name.span) for dim in dims]
        turns: Counter[str] = Counter()
        found: list[Expr] = []
        guards = Guards()
        pairs = list(zip(written, dims, strict=True))
        for subscript, dim in pairs[::-1] if transposed else pairs:
            found.append(
                self._by_name(subscript, dim, within, guards)
                or self._fixed(subscript, dim, within, turns)
                or self._computed(subscript, dim, within, turns, guards.inside)
            )
        subscripts = tuple(found[::-1] if transposed else found)
        if not name.subscripts and subscripts == tuple(map(Name, own)):
            subscripts = self._narrowed(own, dims)
            if bare:
                self.dimensions.paired[case] = subscripts
        return Name(name.name, subscripts, span=name.span), guards

    def _narrowed(self, axes: Sequence[str], dims: Sequence[str]) -> tuple[Name, ...]:
        """The subscripts that a bare name needs where the left side has only part of its elements.

        There are none if the left side has its dimensions, or if the pairing is not clear.
        """
        found, dimensions = [], self.dimensions
        free = [(a, d) for a, d in zip(self.axes, self.left, strict=True) if a not in axes]
        for axis, dim in zip(axes, dims, strict=True):
            loops = [] if axis in self.axes else free
            related = ((a, d) for a, d in loops if dimensions.related(d, dim))
            parts = [a for a, d in related if dimensions.shared(d, dim)]
            found.append(parts[0] if len(parts) == 1 else axis)
        clear = len(set(found)) == len(found)
        return tuple(map(Name, found)) if clear and found != list(axes) else ()

    def _on_left(self, dim: str, turn: int = 0) -> str | None:
        """The left side's axis for a use of a dimension."""
        same = [a for a, d in zip(self.axes, self.left, strict=True) if key(d) == key(dim)]
        return same[min(turn, len(same) - 1)] if same else None

    def _implied(self, dim: str, within: Reduction | None, span: Span | None) -> Expr:
        whole = within and (not within.explicit or key(dim) in within.marked)
        return Each("", span=span) if whole else Name(dim, span=span)

    def _by_name(
        self, subscript: Expr, dim: str, within: Reduction | None, guards: Guards
    ) -> Expr | None:
        """The element that a loop over a wider dimension is at. None if there is no such loop."""
        dimensions, elements = self.dimensions, self.dimensions.elements(dim)
        if not isinstance(subscript, Name) or subscript.name not in dimensions:
            return None
        loops = [loop for loop in self.left if key(loop) == key(subscript.name)]
        if not (loops or within or any(dimensions.related(loop, dim) for loop in self.left)):
            loops = [loop for loop in self.left if dimensions.exceeds(loop, subscript.name)]
        if not loops or not dimensions.exceeds(loops[0], dim) or key(subscript.name) in elements:
            return None
        wider = dimensions.elements(loops[0])
        places = tuple(float(elements.get(element, 0)) for element in wider)
        table = tree.Points(tuple(map(float, wider.values())), places)
        index = self.builtin("lookup", table, self.position(loops[0]))
        guards.paired.append(Apply(">", (index, Number(0))))
        return index

    def _fixed(
        self, subscript: Expr, dim: str, within: Reduction | None, turns: Counter[str]
    ) -> Expr | None:
        """An element or a loop. None for what must be computed."""
        span, elements = subscript.span, self.dimensions.elements(dim)
        match subscript:
            case Each() if within:
                return self._each(subscript.name or dim, within, turns)
            case Each():
                return self._fixed(Name(subscript.name or dim, span=span), dim, None, turns)
            case Apply("@"):
                at = self.left_position(subscript)
                related = self.dimensions.related(self.left[at], dim)
                return Name(self.axes[at], span=span) if related else None
            case Number(value) if f"{value:.15g}" in elements:
                return subscript
            case Name(name, ()) if name in self.dimensions and key(name) not in elements:
                axis = self._on_left(name, turns[key(name)])
                driven = axis or any(self.dimensions.related(loop, name) for loop in self.left)
                if within and not driven:
                    return self._each(name, within, turns)
                if not self.dimensions.related(name, dim):
                    if shared := self.dimensions.shared(name, dim):
                        raise Fault.subscripts(
                            f"'{name}' and '{dim}' share only some elements, such as "
                            f"'{shared[0]}', so they could pair by name or by position",
                            span,
                            "Give each element an equation, or write @1 for the position.",
                        )
                    return None
                turns[key(name)] += 1
                return Name(axis or name, span=span)
            case Name(name, ()):
                home, element = self.dimensions.qualified(name) or (dim, name)
                akin = self.dimensions.related(home, dim) or self.dimensions.exceeds(home, dim)
                if key(element) in elements and akin:
                    clashes = element in self.dimensions
                    return Number(elements[key(element)]) if clashes else Name(element, span=span)
                if not (self.is_variable(name) or self.dimensions.qualified(name)):
                    return subscript  # no element, which the compiler reports
        return None

    def _each(self, dim: str, within: Reduction, turns: Counter[str]) -> Each:
        size = len(self.dimensions.elements(dim))
        axis = self.dimensions.axis(dim, turns[f"*{key(dim)}"])
        turns[f"*{key(dim)}"] += 1
        within.sizes[axis] = size
        return Each(axis)

    def left_position(self, at: Apply) -> int:
        """The place on the left side that `@n` means, counted from 0."""
        number = at.args[0]
        if not isinstance(number, Number) or number.value not in range(1, len(self.left) + 1):
            remedy = f"The variable has {len(self.left)} dimensions, counted from 1."
            raise Fault.subscripts("'@' names no dimension of this variable", at.span, remedy)
        return int(number.value) - 1

    def _number(self, subscript: Expr, dim: str) -> Expr:
        elements = self.dimensions.elements(dim)
        if isinstance(subscript, Name) and key(subscript.name) in elements:
            return Number(elements[key(subscript.name)])
        if isinstance(subscript, Number) and (label := f"{subscript.value:.15g}") in elements:
            return Number(elements[label])
        if isinstance(subscript, Name) and subscript.name in self.dimensions:
            return self.position(subscript.name)
        return self.value(subscript)

    def _computed(
        self,
        subscript: Expr,
        dim: str,
        within: Reduction | None,
        turns: Counter[str],
        conditions: list[Expr],
    ) -> Expr:
        if isinstance(subscript, Apply) and subscript.operator == ":":
            first, last = (self._number(end, dim) for end in subscript.args)
            turn = turns[":"]
            turns[":"] += 1
            if within and turn not in within.firsts:
                loop = self._each(dim, within, turns)
                within.firsts[turn] = (loop, first)
                within.conditions += [Apply(">=", (loop, first)), Apply("<=", (loop, last))]
                return loop
            # A later range moves in step with the first, or else with the left side.
            if within:
                leader, start = within.firsts[turn]
                index: Expr = Apply("+", (Apply("-", (leader, start)), first))
            elif turn < len(self.axes):
                index = Apply("+", (Apply("-", (self.position(self.axes[turn]), Number(1))), first))
            else:
                remedy = "Sum over it, or give this variable a dimension of that size."
                raise Fault.subscripts("a range is used as a single value", subscript.span, remedy)
        else:
            index = self._number(subscript, dim)
        size = len(self.dimensions.elements(dim))
        if not (isinstance(index, Number) and 1 <= index.value <= size):
            conditions += [Apply(">=", (index, Number(1))), Apply("<", (index, Number(size + 1)))]
            return Number(1) if isinstance(index, Number) else index
        return index
