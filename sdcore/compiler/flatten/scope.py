"""What names mean at one place in a model, while it is being flattened."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from operator import attrgetter

from sdcore import ir
from sdcore.compiler.flatten.draft import Draft
from sdcore.errors import Fault, Span, suggest
from sdcore.ir.dimensions import Binding, Dimension
from sdcore.syntax import tree
from sdcore.syntax.binding import Declared, Meaning, Value, label_word
from sdcore.syntax.tree import key


@dataclass(eq=False)
class Member:
    """A variable as one instance sees it: `dims` are its own, in the block that `outer` picks."""

    variable: ir.Variable
    dims: tuple[tuple[str, Dimension], ...]  # each with the key of the name that declared it
    outer: ir.Index


@dataclass(eq=False)
class Argument:
    """What a caller passed. It is resolved in the caller's scope, when first used."""

    expr: tree.Expr
    scope: Scope
    name: str
    shared: bool  # used more than once, so worth a variable
    value: ir.Expr | None = None
    resolving: bool = False


@dataclass(eq=False)
class Namespace:
    """What the model's names, or those of one instance of a component, have come to."""

    declared: Declared
    parent: Namespace | None = None
    values: dict[str, Member | Argument] = field(default_factory=dict)
    dimensions: dict[str, Dimension] = field(default_factory=dict)

    def chain(self) -> list[Namespace]:
        return [self, self.parent] if self.parent else [self]

    def entry(self, name: tree.Name, meaning: Meaning | None = None) -> Member | Argument | None:
        """The variable or argument that a name means."""
        if not isinstance(found := meaning or self.declared.meaning(name), Value):
            return None
        home = self.parent if self.parent and found.home is not self.declared else self
        return home.values.get(key(name.name))

    def axis(self, name: str) -> Dimension | None:
        found = self.dimensions.get(label_word(name))
        return self.parent.axis(name) if self.parent and not found else found

    def dimension(self, name: str, span: Span | None) -> Dimension:
        if not (found := self.axis(name)):
            known = [d.name for namespace in self.chain() for d in namespace.dimensions.values()]
            remedy = suggest(name, known, f"Declare it: dim {name} = first, second")
            raise Fault.unknown(f"unknown dimension '{name}'", span, remedy)
        return found


@dataclass(eq=False, slots=True)
class Scope:
    """A place in an equation, with the loops around it."""

    draft: Draft
    names: Namespace
    bindings: tuple[Binding, ...] = ()  # the loops that names can see
    axes: tuple[ir.Axis, ...] = ()  # all loops, with those of enclosing instances
    inherited: tuple[ir.Axis, ...] = ()  # just those of enclosing instances
    element: ir.Index = ir.ORIGIN  # which element is being defined
    path: str = ""  # of the variable; with `draws` and `element` it keys random numbers
    helpers: Iterator[int] = field(default_factory=itertools.count)
    draws: Iterator[int] = field(default_factory=itertools.count)  # calls that make any
    owner: ir.Variable | None = None
    site: Span | None = None  # the user's equation, even while inside the standard library
    depth: int = 0

    def copy(self) -> Scope:
        """Several times as fast as `replace`, for what is done to every equation."""
        return Scope(*_FIELDS(self))

    def resolve(self, expr: tree.Expr) -> ir.Expr:
        return self.draft.resolve(expr, self)

    def within(self, bindings: Sequence[Binding]) -> Scope:
        """The scope inside further loops."""
        if not bindings:
            return self
        element = self.element
        for binding in bindings:
            size = len(binding.dimension.elements)
            element = element.nest(size, binding.index(binding.dimension))
            loops, skipped = self.draft.loops.get(binding.dimension), size - len(binding.keys)
            if loops is not None and binding.keys == binding.dimension.keys[skipped:]:
                loops[binding.axis] = skipped
        axes = self.axes + tuple(b.axis for b in bindings if b.axis.size > 1)
        inner = self.copy()
        inner.bindings, inner.axes, inner.element = (*self.bindings, *bindings), axes, element
        return inner

    def fresh(self, word: str, drawing: bool = False) -> str:
        """A name for something that this equation creates.

        Names key random numbers, so what draws is counted apart from the compiler's helpers.
        """
        return f"{self.path}#{word}{next(self.draws if drawing else self.helpers)}"

    def declare(self, name: str, kind: ir.Kind = "aux") -> ir.Ref:
        """A hidden variable with an element for each position of the loops."""
        variable = ir.Variable(name, ir.count(self.axes), kind, owner=self.owner)
        return ir.Ref(self.draft.add(variable), ir.Index.dense(self.axes))

    def assign(self, target: ir.Ref, role: ir.Role, value: ir.Expr) -> None:
        equation = ir.Equation(target.variable, role, self.axes, target.index, value, self.site)
        self.draft.equations.append(equation)

    def hide(
        self, name: str, value: ir.Expr, kind: ir.Kind = "aux", role: ir.Role = "value"
    ) -> ir.Ref:
        """Put a value in a hidden variable, over just the axes that it varies along."""
        used = ir.free_axes(value)
        narrow = replace(self, axes=tuple(axis for axis in self.axes if axis in used))
        target = narrow.declare(name, kind)
        narrow.assign(target, role, value)
        return target


_FIELDS = attrgetter(*(each.name for each in fields(Scope)))
