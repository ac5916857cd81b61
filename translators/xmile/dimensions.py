"""The model's dimensions, and the further axes that arrays with one dimension twice need."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache

from sdcore.errors import Fault, Span, suggest
from sdcore.support import limits
from sdcore.syntax import tree
from sdcore.syntax.tree import key
from sdcore.translators.xmile.document import Node
from sdcore.translators.xmile.expressions import XMILE

Names = tuple[str, ...]


class Dimensions:
    def __init__(self, nodes: Iterable[Node]) -> None:
        self.declared: dict[str, tree.Dimension] = {}
        self.places: dict[str, dict[str, int]] = {}  # each dimension's elements, counted from 1
        self._axes: dict[tuple[str, int], str] = {}
        # Many variables have the same dimensions and elements.
        self.where, self._own_axes = cache(self._where), dict[Names, Names]()
        # A bare name's subscripts: by the left side, its dimensions, and whether it is transposed.
        self.paired: dict[tuple[Names, Names, bool], tuple[tree.Expr, ...]] = {}
        for node in nodes:
            if key(node.name) not in self.declared:  # a module's file repeats the model's
                self._declare(node)

    def _declare(self, node: Node) -> None:
        if mapping := node.find("map"):
            raise mapping.unsupported(f"Vensim's mapping of '{node.name}'", "Open the .mdl file.")
        elements = tuple(element.name for element in node.all("elem"))
        size = len(elements) or node.number(node.get("size"))
        if size != int(size) or not 1 <= size <= limits.DIMENSION_ELEMENTS:
            remedy = f"It can have from 1 to {limits.DIMENSION_ELEMENTS:,}."
            raise Fault.limit(f"'{node.name}' would have {size:g} elements", node.span, remedy)
        labels = elements or map(str, range(1, int(size) + 1))
        self.places[key(node.name)] = {key(label): at for at, label in enumerate(labels, 1)}
        self.declared[key(node.name)] = tree.Dimension(
            node.name,
            elements,
            between=None if elements else (tree.Number(1), tree.Number(size)),
            mappings=tuple(tree.Mapping(XMILE.unquote(to.text)) for to in node.all("maps_to")),
            span=node.span,
        )

    def __contains__(self, name: str) -> bool:
        return key(name) in self.places

    def elements(self, name: str, span: Span | None = None) -> dict[str, int]:
        if (places := self.places.get(key(name))) is None:
            known = (dimension.name for dimension in self.declared.values())
            remedy = suggest(name, known, "Declare it in <dimensions>.")
            raise Fault.unknown(f"unknown dimension '{name}'", span, remedy)
        return places

    def labels(self, name: str) -> Sequence[str]:
        return self.declared[key(name)].elements or list(self.elements(name))

    def label(self, name: str, written: str) -> str:
        """An element's name, which may be written as its number."""
        places = self.elements(name)
        numbered = key(written) not in places and written.isdecimal() and len(written) < 9
        if numbered and 0 < int(written) <= len(places):
            return self.labels(name)[int(written) - 1]
        return written

    def _where(self, dims: Names, subscript: str) -> Names:
        """The elements that the `subscript` of an <element> lists."""
        written = list(map(XMILE.unquote, subscript.split(",")))
        return (*map(self.label, dims, written), *written[len(dims) :])

    def axis(self, name: str, turn: int) -> str:
        """The name of a dimension's first, second or later use, counted from 0."""
        name = self.declared[key(name)].name
        if turn and (name, turn) not in self._axes:
            second = f"{name} {turn + 1}"
            while key(second) in self.declared:
                second += " again"
            self.declared[key(second)] = tree.Dimension(second, (name,))
            self._axes[name, turn] = second
        return self._axes.get((name, turn), name)

    def axes(self, dims: Sequence[str], span: Span | None) -> tuple[str, ...]:
        """A variable's dimensions, each under a name of its own."""
        if (dims := tuple(dims)) not in self._own_axes:
            turns: Counter[str] = Counter()
            names = []
            for name in dims:
                self.elements(name, span)
                names.append(self.axis(name, turns[key(name)]))
                turns[key(name)] += 1
            self._own_axes[dims] = tuple(names)
        return self._own_axes[dims]

    def related(self, first: str, second: str) -> bool:
        """Whether a loop over `first` picks elements of `second` by name or through a mapping."""
        one, other = self.declared[key(first)], self.declared[key(second)]
        if one is other:
            return True
        pairs = ((one, other), (other, one))
        mapped = any(key(m.target) == key(b.name) for a, b in pairs for m in a.mappings)
        return mapped or self.elements(first).keys() <= self.elements(second).keys()

    def exceeds(self, first: str, second: str) -> bool:
        """Whether `first` has the named elements of `second`, and more."""
        named = self.declared[key(second)].elements
        return bool(named) and self.elements(first).keys() > self.elements(second).keys()

    def shared(self, first: str, second: str) -> list[str]:
        """The named elements that two dimensions both have."""
        return [e for e in self.declared[key(first)].elements if key(e) in self.elements(second)]

    def flattened(self, axes: Sequence[str], size: int) -> str:
        """A numbered dimension that runs through all elements of several."""
        name = " by ".join(axes) + " (flat)"
        between = (tree.Number(1), tree.Number(size))
        self.declared.setdefault(key(name), tree.Dimension(name, between=between))
        return name

    def qualified(self, name: str) -> tuple[str, str] | None:
        """The two parts of `Dimension.element`."""
        dimension, _, element = name.partition(".")
        known = key(element) in self.places.get(key(dimension), ())
        return (dimension, element) if known else None
