"""A plain model: what is left when components are expanded, and what all targets can say."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from sdcore.errors import Error
from sdcore.ir.dimensions import Dimension
from sdcore.syntax import tree
from sdcore.translators.functions import Foreign
from sdcore.translators.writers.natives import Natives

Roles = Mapping[str, tree.Expr]

NO_DATA: Roles = {"value": tree.Points((), ())}  # a series that is to be given later
# A whole equation that reads a table of its own calls this with the input, the points and the mode.
WITH_POINTS = "WITH LOOKUP"


class TargetFunction(tree.Name):
    """The name of one of the target's own functions, which a variable may share."""


@dataclass
class Piece:
    """The equations, by role, of some elements. Each subscript is an element or a dimension."""

    where: tuple[str | Dimension, ...]
    roles: Roles

    @cached_property
    def reads(self) -> dict[str, list[str]]:
        """The names in each equation."""
        return {role: [n.name for n in tree.names(expr)] for role, expr in self.roles.items()}

    @property
    def subscripts(self) -> tuple[tree.Name, ...]:
        return tuple(tree.Name(at if isinstance(at, str) else at.name) for at in self.where)

    @property
    def ranges(self) -> set[Dimension]:
        return {place for place in self.where if isinstance(place, Dimension)}


@dataclass(eq=False)
class Definition:
    """One of the model's variables, or a `helper` that stands for part of an equation."""

    name: str
    about: tree.Variable  # has its kind, units, comment, range and group
    dims: tuple[Dimension, ...] = ()
    pieces: list[Piece] = field(default_factory=list)
    helper: bool = False
    alone: bool = False  # its value must be the whole of an equation

    def reads(self, *, initial: bool = True) -> list[str]:
        """The names in its equations. Those of initial values count only with `initial`."""
        found: list[str] = []
        for piece in self.pieces:
            for role, names in piece.reads.items():
                found += names if initial or role != "init" else ()
        return found


@dataclass(frozen=True)
class Target:
    """What a file format can say. Formulas are in `.sd`, but may call the format's functions."""

    title: str
    natives: Natives
    clock: Mapping[str, str]  # the flat model's hidden variables, to the format's own names
    formulas: Mapping[str, str]  # for primitives, and for `random`, `past` and `held`
    reductions: Mapping[str, str]  # by primitive
    nestable: Iterable[str] | None = None  # the functions with state that may be nested; None: all
    vectors: Mapping[str, Foreign] = field(default_factory=dict)  # by the component that it calls
    reserved: tuple[str, ...] = ()  # words that cannot be names
    constants: tuple[str, ...] = ()  # the names of numbers, which no variable may hide
    table_modes: tuple[str, ...] = ()  # the ways of reading that a table can carry itself
    early: bool = False  # of two points of a table at one x, the first counts
    rounds: bool = False  # the tool is left to round the time, so no rounding is written out
    seeds: bool = True  # draws pass their seeds on
    subranges: bool = False  # equations may cover parts of dimensions, and sum any expression
    scalars: bool = False  # every element is a variable of its own, and draws are recorded


def method(name: str, spellings: Mapping[str, str], target: Target) -> str:
    """How a target spells an integration method."""
    if name not in spellings:
        remedy = f"Change the time line to one of: {', '.join(spellings)}."
        raise Error(f"{target.title} does not have the method '{name}'. {remedy}")
    return spellings[name]


class FreshNames:
    """Hands out names that differ from all before them."""

    def __init__(self, taken: Iterable[str]) -> None:
        self.taken = set(map(tree.key, taken))
        self.counts: dict[str, int] = {}

    def fresh(self, wish: str) -> str:
        name = wish
        while tree.key(name) in self.taken:
            self.counts[wish] = self.counts.get(wish, 1) + 1
            name = f"{wish} {self.counts[wish]}"
        self.taken.add(tree.key(name))
        return name
