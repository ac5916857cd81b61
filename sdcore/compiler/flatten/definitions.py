"""Declarations to dimensions, variables and the equations of their pieces."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from sdcore import ir
from sdcore.compiler.flatten import references, shapes
from sdcore.compiler.flatten.scope import Member, Scope
from sdcore.errors import Fault, Span, suggest
from sdcore.ir import build, dimensions, tables
from sdcore.ir.dimensions import Binding, Dimension
from sdcore.ir.flat import Extent
from sdcore.support import limits
from sdcore.support.arrays import Floats, Integers
from sdcore.syntax import tree
from sdcore.syntax.library import in_library
from sdcore.syntax.tree import key

Dims = tuple[tuple[str, Dimension], ...]


@dataclass(frozen=True)
class Home:
    """Where the variables of a file or an instance are kept."""

    prefix: str = ""
    dims: tuple[Dimension, ...] | None = ()  # of the enclosing `use` lines; None hides them
    size: int = 1  # how many instances share each variable
    index: ir.Index = ir.ORIGIN  # which of them this is
    shared: dict[str, ir.Variable] | None = None  # among the components of one `use`

    def nest(self, name: str, dims: Dims) -> Home:
        own = tuple(dimension for _, dimension in dims)
        size = self.size * math.prod(len(dimension.elements) for dimension in own)
        visible = None if self.dims is None else self.dims + own
        return Home(f"{self.prefix}{name}.", visible, size, self.index, self.shared)


def declare_dimensions(body: Sequence[tree.Declaration], scope: Scope, place: Home) -> None:
    """Parents come first. A dimension may be declared again, with the same elements."""
    items = [item for item in body if isinstance(item, tree.Dimension)]
    waiting = {key(item.name): item for item in reversed(items)}

    def add(item: tree.Dimension) -> None:
        def parent(name: str, span: Span | None) -> Dimension:
            if key(name) in waiting:
                add(waiting[key(name)])
            return scope.names.dimension(name, span)

        waiting.pop(key(item.name), None)
        if item.between:
            numbers = _numbers(item, scope, place)
            dimension = Dimension(item.name, tuple(map(str, map(int, numbers.tolist()))), numbers)
            if _is_elastic(item):
                scope.draft.loops[dimension] = {}
        elif item.parent:
            whole = parent(item.parent, item.span)
            positions = [_position(element, whole, item.span) for element in item.elements]
            elements = tuple(whole.elements[at] for at in positions)
            dimension = Dimension(item.name, elements, whole.numbers[positions], parent=whole)
        elif first := scope.names.declared.parent(item):
            whole = parent(first, item.span)
            dimension = Dimension(item.name, whole.elements, whole.numbers, parent=whole)
        else:
            dimension = Dimension(item.name, item.elements, dimensions.counting(len(item.elements)))
        if not _is_elastic(item) and len(dimension.positions) < len(dimension.elements):
            message = f"'{item.name}' repeats an element"
            raise Fault.duplicate(message, item.span, "List each element once.")
        if scope.names.dimensions.setdefault(key(item.name), dimension).keys != dimension.keys:
            message = f"'{item.name}' is declared twice"
            raise Fault.duplicate(message, item.span, "Rename one of the two.")

    for item in items:
        with scope.draft.report:
            add(item)
    for item in items:
        for mapping in item.mappings:
            with scope.draft.report:
                source = scope.names.dimension(item.name, item.span)
                target = scope.names.dimension(mapping.target, item.span)
                groups = [_elements(name, target, scope, item.span) for name in mapping.order]
                pairs = dimensions.pair(source, target, groups or [target.keys], item.span)
                source.mappings.append((target, pairs))


def _is_elastic(item: tree.Dimension) -> bool:
    return item.hidden or in_library(item.span)


def _numbers(item: tree.Dimension, scope: Scope, place: Home) -> Floats:
    """The elements of `first..last`. A computed end gets the room that a probe asked for."""
    assert item.between
    first, last = (scope.resolve(end) for end in item.between)
    if not isinstance(first, ir.Const) or not float(first.value).is_integer():
        message = f"'{item.name}' must start at a whole number"
        raise Fault.subscripts(message, item.span, "Write 1..last.")
    count = build.op("+", build.op("floor", build.op("-", last, first)), build.ONE)
    if isinstance(count, ir.Const):
        size = count.value
    else:
        variable = scope.hide(f"{place.prefix}#{item.name}", count, role="init").variable
        guess = _defaults(count, scope)
        usual = guess.value if isinstance(guess, ir.Const) else 1
        size = scope.draft.sizes.get(variable.name, usual)
        elastic = _is_elastic(item)
        name = scope.owner.name if scope.owner and elastic else item.name
        scope.draft.extents.append(Extent(variable, size, name, elastic, place.prefix))
    if not 1 <= size <= limits.DIMENSION_ELEMENTS:
        what = "the order" if in_library(item.span) else f"the size of '{item.name}'"
        message = f"{what} must be from 1 to {limits.DIMENSION_ELEMENTS:,} elements, not {size:g}"
        with scope.draft.report:
            remedy = "Change what it is worked out from."
            raise Fault.limit(message, scope.site or item.span, remedy)
        size = 1
    return first.value + np.arange(size, dtype=float)


def _defaults(expr: ir.Expr, scope: Scope, depth: int = 0) -> ir.Expr:
    """With parameters' declared values put in, which usually saves a second pass."""

    def rule(node: ir.Indexed) -> ir.Expr:
        match node:
            case ir.Ref(
                ir.Variable(declaration=tree.Variable("param", dims=(), equations=(only,)))
            ):
                if depth < 4 and all(map(simple, tree.walk(only.value))):
                    return _defaults(scope.resolve(only.value), scope, depth + 1)
        return node

    def simple(node: tree.Expr) -> bool:
        if isinstance(node, tree.Name):
            return isinstance(entry := scope.names.entry(node), Member) and not entry.dims
        return isinstance(node, tree.Number | tree.Apply)

    return build.rewrite(expr, rule)


def _position(element: str, dimension: Dimension, span: Span | None) -> int:
    if key(element) not in dimension.positions:
        remedy = suggest(element, dimension.elements, "Use one of its elements or subranges.")
        raise Fault.unknown(f"'{element}' is not an element of '{dimension.name}'", span, remedy)
    return dimension.positions[key(element)]


def _elements(name: str, dimension: Dimension, scope: Scope, span: Span | None) -> Sequence[str]:
    """The keys of an element or a subrange."""
    subrange = scope.names.axis(name)
    if subrange is dimension:
        return dimension.keys
    if not subrange or key(name) in dimension.positions:
        return [dimension.keys[_position(name, dimension, span)]]
    for element in subrange.elements:
        _position(element, dimension, span)
    return subrange.keys


def pieces(
    equations: Sequence[tree.Equation], dims: Dims, scope: Scope
) -> Iterator[tuple[tree.Equation, list[Binding], ir.Index]]:
    """Share out the elements among the equations, in boxes: their loops, and what they index."""
    if not dims and len(equations) == 1 and not equations[0].where:
        yield equations[0], [], ir.ORIGIN
        return
    known: dict[tuple[str, int], Integers] = {}

    def along(name: str, axis: int, span: Span | None) -> Integers:
        if (name, axis) not in known:
            dim = dims[axis][1]
            elements = _elements(name, dim, scope, span)
            known[name, axis] = np.array([dim.positions[element] for element in elements])
        return known[name, axis]

    def positions(names: Sequence[str], span: Span | None) -> list[Integers]:
        if not names:
            return [np.arange(len(dimension.elements)) for _, dimension in dims]
        if len(names) != len(dims):
            wanted = ", ".join(dimension.name for _, dimension in dims)
            message = f"{len(names)} subscripts are given for {len(dims)} dimensions"
            raise Fault.subscripts(message, span, f"The dimensions are [{wanted}].")
        return [along(name, axis, span) for axis, name in enumerate(names)]

    claimed = [positions(equation.where, equation.span) for equation in equations]
    owner = np.full([len(dimension.elements) for _, dimension in dims], -1, np.int32)
    whole: dict[tuple[str, ...], tree.Equation] = {}
    for number, (equation, box) in enumerate(zip(equations, claimed, strict=True)):
        identity = tuple(map(key, equation.where))
        if not equation.excepts and whole.setdefault(identity, equation) is not equation:
            message = "these elements already have an equation"
            raise Fault.duplicate(message, equation.span, "Keep only one.")
        spared = [_cells(positions(names, equation.span)) for names in equation.excepts]
        before = [owner[cells] for cells in spared]
        owner[_cells(box)] = number
        for cells, previous in zip(spared, before, strict=True):
            owner[cells] = previous
    owned = np.bincount(owner.ravel() + 1, minlength=len(equations) + 1)[1:].tolist()
    for number, (equation, box) in enumerate(zip(equations, claimed, strict=True)):
        written = equation.where or [name for name, _ in dims]
        parts: Sequence[Sequence[Integers | None]] = [[None] * len(box)]
        if owned[number] < math.prod(map(len, box)):
            parts = build.boxes(np.asarray(owner[_cells(box)] == number))
        for part in parts:
            loops = [*map(_loop, written, dims, box, part)]
            index = ir.ORIGIN
            for loop in loops:
                index = index.nest(len(loop.dimension.keys), loop.index(loop.dimension))
            yield equation, loops, index


def _loop(name: str, dim: tuple[str, Dimension], named: Integers, kept: Integers | None) -> Binding:
    """Over the elements that a subscript has `named`, or those of them that are `kept`."""
    declared, dimension = dim
    positions, keys = named if kept is None else named[kept], dimension.keys
    if len(positions) < len(keys) or (positions[1:] < positions[:-1]).any():
        keys = tuple([keys[at] for at in positions.tolist()])
    written = None if kept is None else (len(named), kept)
    return Binding(dimension, keys, (key(name), declared), ir.Axis(len(keys)), written)


def _cells(box: Sequence[Integers]) -> tuple[Integers, ...]:
    """As `np.ix_`, without its checks, which take most of its time."""
    return tuple([at.reshape(-1, *[1] * (len(box) - 1 - axis)) for axis, at in enumerate(box)])


def declare(item: tree.Variable, scope: Scope, place: Home) -> Member:
    if key(item.name) in scope.names.values:
        message = f"'{item.name}' is declared twice"
        remedy = "Rename one of the two. To overrule an import, begin your line with `replace`."
        raise Fault.duplicate(message, item.span, remedy)
    dims: Dims = ()
    with scope.draft.report:
        dims = tuple((key(name), scope.names.dimension(name, item.span)) for name in item.dims)
    whole = place.nest("", dims)
    name = place.prefix + item.name
    mode = item.mode if item.kind in ("table", "data") else None
    variable = place.shared.get(name) if place.shared else None
    shape = whole.size, _labels(whole.dims)
    alike = variable and (variable.size, _labels(variable.dims)) == shape
    if variable and alike and scope.draft.modes.get(variable) == mode:
        if variable.kind != item.kind:
            variable.kind = "aux"
    else:
        declaration = None if whole.dims is None or item.hidden else item
        shown = whole.dims or () if declaration or item.owner else ()
        variable = ir.Variable(name, whole.size, item.kind, shown, declaration, scope.owner)
        variable.instance = place.prefix
        scope.draft.add(variable)
        if place.shared is not None:
            place.shared[variable.name] = variable
    if mode:
        scope.draft.modes[variable] = mode
        shapes.declare(variable, [equation.value for equation in item.equations], scope)
    member = scope.names.values[key(item.name)] = Member(variable, dims, place.index)
    return member


def _labels(dims: Sequence[Dimension] | None) -> list[tuple[str, ...]]:
    return [dimension.keys for dimension in dims or ()]


def _enter(scope: Scope, variable: ir.Variable, path: str, span: Span | None) -> Scope:
    there = scope.copy()
    there.path, there.helpers, there.draws = path, itertools.count(), itertools.count()
    there.owner = variable if variable.declaration else scope.owner
    there.site = scope.site if in_library(span) else span
    return there


def define(item: tree.Variable, member: Member, scope: Scope, place: Home) -> None:
    if len(member.dims) != len(item.dims):
        return  # an unknown dimension, already reported
    variable, equations = member.variable, _with_flows(item)
    if item.owner:
        scope = _serving(item, variable, scope, place)
    if len(set(map(key, item.dims))) < len(item.dims) and not all(e.where for e in equations):
        remedy = "Declare a second axis over the same elements: dim Other = Dimension"
        raise Fault.duplicate(f"'{item.name}' has one dimension twice", item.span, remedy)
    if item.kind == "data":  # elements without points of their own may get them at run time
        unset = tree.Equation("value", tree.Points((), ()), span=item.span)
        equations = equations if any(not e.where for e in equations) else (unset, *equations)
    roles = {equation.role for equation in equations}
    needed = "init" if item.kind in ("stock", "state") else "value"
    if needed not in roles and "init" not in roles:
        remedy = "Add an indented line: init 0" if needed == "init" else "Add: = value"
        problem = "initial value" if needed == "init" else "equation"
        raise Fault.incomplete(f"'{item.name}' has no {problem}", item.span, remedy)
    for role in sorted(roles):
        chosen = [equation for equation in equations if equation.role == role]
        for equation, loops, index in pieces(chosen, member.dims, scope):
            name = item.owner if item.inherits else item.name  # which keys its random draws
            path = place.prefix + name + ("" if role == "value" else f"#{role}")
            there = _enter(scope, variable, path, equation.span or item.span).within(loops)
            target = ir.Ref(variable, place.index.nest(variable.size // place.size, index))
            with scope.draft.report:
                if item.kind == "table" or isinstance(equation.value, tree.Points | tree.Pairs):
                    _tabulate(item, equation.value, target, there)
                else:
                    there.assign(target, role, there.resolve(equation.value))


def _serving(item: tree.Variable, variable: ir.Variable, scope: Scope, place: Home) -> Scope:
    """A scenario's helper belongs to the variable that is changed, as does all that it makes."""
    variable.owner = owner = scope.draft.variables[place.prefix + item.owner]
    if item.inherits and variable not in scope.draft.heirs.setdefault(owner, []):
        scope.draft.heirs[owner].append(variable)
    return replace(scope, owner=owner)


def _with_flows(item: tree.Variable) -> tuple[tree.Equation, ...]:
    """A stock's equations, with its flows as the first rate."""
    whole = any(e.role == "rate" and not e.where for e in item.equations)
    if whole or not (item.inflows or item.outflows):
        return item.equations
    terms = [("+", flow) for flow in item.inflows] + [("-", flow) for flow in item.outflows]
    first: tree.Expr = terms[0][1] if item.inflows else tree.Apply("neg", (terms[0][1],))
    net = reduce(lambda total, term: tree.Apply(term[0], (total, term[1])), terms[1:], first)
    return (tree.Equation("rate", net, span=item.span), *item.equations)


def inline_table(points: tree.Points | tree.Pairs, scope: Scope) -> ir.Ref:
    """A table for points within an expression. Those that are worked out follow its loops."""
    there = scope if shapes.is_shaped(points) else replace(scope, axes=())
    table = there.declare(scope.fresh("table"), "table")
    shapes.declare(table.variable, [points], scope)
    _store(points, table, there)
    return table


def _curve(points: tree.Points | tree.Pairs, scope: Scope) -> tables.Curve:
    if isinstance(points, tree.Points):
        curve = tables.curve(points.xs, points.ys)
    else:
        parts = [scope.resolve(part) for part in tree.children(points)]
        numbers = [part.value if isinstance(part, ir.Const) else math.nan for part in parts]
        curve = tables.curve(numbers[::2], numbers[1::2])
    if not np.isfinite(curve).all():
        message = "the table has a point that is not finite"
        raise Fault.table(message, points.span, "Remove the point.")
    return curve


def _tabulate(item: tree.Variable, points: tree.Expr, target: ir.Ref, scope: Scope) -> None:
    if item.kind not in ("table", "data") or not isinstance(points, tree.Points | tree.Pairs):
        remedy = f"Write: table {item.name} = (0, 0), (1, 1)"
        raise Fault.table("points belong to tables and data series", points.span, remedy)
    _store(points, target, scope)
    if item.kind == "data":
        now = ir.Ref(scope.draft.clock.now)
        scope.assign(target, "value", shapes.look_up(target, now, item.mode, scope, points.span))


def _store(points: tree.Points | tree.Pairs, target: ir.Ref, scope: Scope) -> None:
    if target.variable in scope.draft.shapes:
        shapes.define(target, points, scope)
    elif points.xs:
        elements = target.index.grid(scope.axes).ravel().tolist()
        stored = scope.draft.tables.setdefault(target.variable, {})
        stored.update(dict.fromkeys(elements, _curve(points, scope)))


def check(item: tree.Check, scope: Scope, place: Home) -> None:
    """A check has an element for each that its condition varies along."""
    free = references.free_dimensions(item.condition, scope)
    loops = [
        Binding.whole(dimension, name)
        for name, dimension in free.items()
        if not any(name in binding.names for binding in scope.bindings)
    ]
    there = _enter(scope, ir.Variable("check"), place.prefix + "#check", item.span).within(loops)
    condition = there.resolve(item.condition)
    if isinstance(condition, ir.Const) and condition.value:
        return
    target = there.declare(there.path, "check")
    if not scope.axes:
        target.variable.dims = tuple(loop.dimension for loop in loops)
    there.assign(target, "value", condition)
    scope.draft.checks[target.variable] = (item, there.site)
