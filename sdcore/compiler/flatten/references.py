"""Names and subscripts to index maps."""

import math
import re
from collections.abc import Iterable, Sequence

import numpy as np

from sdcore import ir
from sdcore.compiler.flatten.scope import Member, Scope
from sdcore.errors import Fault, ModelError, Span, suggest
from sdcore.ir import Const, Index, build, dimensions
from sdcore.ir.build import op
from sdcore.ir.dimensions import Dimension
from sdcore.syntax import tree
from sdcore.syntax.binding import Declared, Label, Value, label_word
from sdcore.syntax.tree import key

REDUCTIONS = {"sum": "+", "prod": "*", "mean": "+", "min": "min", "max": "max"}


def loop_name(expr: tree.Name | tree.Each) -> str:
    return label_word(expr.name) + ("!" if isinstance(expr, tree.Each) else "")


def follow(
    bindings: Sequence[dimensions.Binding], name: str, wanted: Dimension, span: Span | None
) -> dimensions.Match:
    """The loop that drives a dimension, and the dimension's element at each of its positions."""
    if found := dimensions.find(bindings, name, wanted):
        return found
    message = f"the equation does not say which element of '{wanted.name}' to use"
    remedy = f"Add {wanted.name} to the dimensions on the left, write a subscript, or sum over it."
    raise Fault.subscripts(message, span, remedy)


def position(expr: tree.Name | tree.Each, scope: Scope, counted: bool = False) -> ir.Expr:
    """A dimension used as a number, or else `counted` from 1."""
    wanted = scope.names.dimension(expr.name, expr.span)
    binding, keys = follow(scope.bindings, loop_name(expr), wanted, expr.span)
    numbers = dimensions.counting(len(wanted.keys)) if counted else wanted.numbers
    return build.constant(numbers, binding.index(wanted, keys))


def element_number(name: tree.Name, scope: Scope) -> ir.Expr:
    """An element used as a number, on which the dimensions that have it must agree."""
    word = label_word(name.name)
    homes = {
        float(dimension.numbers[dimension.positions[word]]): dimension.name
        for namespace in scope.names.chain()
        for dimension in namespace.dimensions.values()
        if word in dimension
    }
    if len(homes) > 1:
        message = f"'{name.name}' has different places in {' and '.join(homes.values())}"
        remedy = "Compare it with one of the dimensions, or write its number."
        raise Fault.subscripts(message, name.span, remedy)
    return Const(*homes) if homes else build.NAN  # its dimension's fault has been reported


def compared(expr: tree.Expr, other: tree.Expr, scope: Scope) -> ir.Expr:
    """One side of a comparison. Beside a dimension, an element counts as in that dimension."""
    declared = scope.names.declared
    if axis := declared.axis(other):
        dimension = scope.names.dimension(axis.word, other.span)
        if element := declared.compared(expr, dimension):
            return Const(float(dimension.numbers[dimension.positions[element.word]]))
    return scope.resolve(expr)


def unknown(name: tree.Name, known: Iterable[str], what: str = "name") -> ModelError:
    """The error for a name that means nothing here."""
    spelled = name.name.removeprefix("std.")
    known = (other for other in known if other != spelled)  # which an aliased file cannot see
    remedy = suggest(spelled, known, "Define it, or correct the spelling.")
    if staged := re.fullmatch(r"(smooth|delay)(\d+)", key(name.name)):
        remedy = f"Write {staged[1]}(input, time, order={staged[2]})."
    return Fault.unknown(f"unknown {what} '{spelled}'", name.span, remedy)


def fixed_subscript(
    subscript: tree.Expr, dimension: Dimension, name: tree.Name, scope: Scope
) -> Index | None:
    """The index for an element or a dimension. None if the subscript has to be computed."""
    if isinstance(subscript, tree.Number) and f"{subscript.value:.15g}" in dimension.positions:
        return Index(dimension.positions[f"{subscript.value:.15g}"])
    if not isinstance(subscript, tree.Name | tree.Each) or tree.children(subscript):
        return None
    declared, loops = scope.names.declared, [binding.names[0] for binding in scope.bindings]
    label = declared.label(subscript, dimension, loop_name(subscript) in loops)
    if label and label.is_element:
        return Index(dimension.positions[label.word])
    if not label:
        meaning = declared.meaning(subscript)
        if isinstance(meaning, Value) or meaning in ("time", "step_number"):
            return None
        message = f"'{subscript.name}' is not an element of '{dimension.name}'"
        remedy = suggest(subscript.name, dimension.elements, "Use one of its elements.")
        raise Fault.unknown(message, subscript.span, remedy)
    wanted = scope.names.dimension(subscript.name, subscript.span)
    binding, keys = follow(scope.bindings, loop_name(subscript), wanted, subscript.span)
    if not dimension.holds(keys):
        loop = dimensions.Binding(wanted, tuple(keys), (key(wanted.name),), binding.axis)
        if not (mapped := dimensions.find([loop], key(dimension.name), dimension)):
            message = f"'{name.name}' is defined over '{dimension.name}', not '{wanted.name}'"
            remedy = f"Use '{dimension.name}' or a subrange of it, or map one onto the other."
            raise Fault.subscripts(message, subscript.span, remedy)
        keys = mapped[1]
    return binding.index(dimension, keys)


def reference(member: Member, name: tree.Name, scope: Scope) -> ir.Expr:
    """A variable's element. Without subscripts, each dimension follows the loop of its name."""
    if name.subscripts and len(name.subscripts) != len(member.dims):
        dims = ", ".join(dimension.name for _, dimension in member.dims)
        message = f"'{name.name}' has {len(member.dims)} dimensions, not {len(name.subscripts)}"
        remedy = f"Write {name.name}[{dims}]." if dims else "Remove the subscripts."
        raise Fault.subscripts(message, name.span, remedy)
    index, unused = member.outer, list(scope.bindings)
    computed: list[tuple[int, tree.Expr]] = []
    for place, (declared, dimension) in enumerate(member.dims):
        if not name.subscripts:
            binding, keys = _implied(called(declared, dimension, scope), dimension, unused, name)
            unused.remove(binding)  # one loop over two dimensions would read the diagonal unasked
            inner: Index | None = binding.index(dimension, keys)
        elif not (inner := fixed_subscript(name.subscripts[place], dimension, name, scope)):
            computed.append((place, name.subscripts[place]))
        index = index.nest(len(dimension.elements), inner or ir.ORIGIN)
    return _computed(member, index, computed, scope) if computed else ir.Ref(member.variable, index)


def _implied(
    loop: str, dimension: Dimension, loops: Sequence[dimensions.Binding], name: tree.Name
) -> dimensions.Match:
    """What a dimension follows where no subscript is written: a stand-in, or a related loop."""
    rivals = [binding for binding in loops if loop in (binding.names[0], binding.stands_for)]
    if rivals and rivals[-1].stands_for == loop:
        return follow(rivals[-1:], loop, dimension, name.span)
    related = [b for b in loops if loop in b.names or b.dimension.related(dimension)]
    return follow(related, loop, dimension, name.span)


def _computed(
    member: Member, index: Index, computed: Sequence[tuple[int, tree.Expr]], scope: Scope
) -> ir.Expr:
    """The element at `index`, moved by the subscripts at some places. It is NaN outside."""
    inside: ir.Expr = build.ONE
    move: ir.Expr | None = None
    reach = np.zeros(1, np.int64)
    for place, subscript in computed:
        dimension = member.dims[place][1]
        stride = math.prod(len(later.elements) for _, later in member.dims[place + 1 :])
        number = scope.resolve(subscript)
        if number.args:
            number = scope.hide(scope.fresh("subscript"), number)
        at, within = _place(op("trunc", number), dimension, scope)
        if isinstance(subscript, tree.Number) and isinstance(within, Const) and not within.value:
            raise Fault.unknown(
                f"'{dimension.name}' has no element {subscript.value:g}",
                subscript.span,
                f"Its elements count from {dimension.numbers[0]:g} to {dimension.numbers[-1]:g}.",
            )
        inside = op("and", inside, within)
        offset = op("*", op("if", within, at, build.ZERO), Const(float(stride)))
        move = op("+", move, offset) if move else offset
        reach = (reach[:, None] + stride * np.arange(len(dimension.elements))).ravel()
    assert move
    return op("if", inside, build.gather(member.variable, index, move, reach), build.NAN)


def _place(number: ir.Expr, dimension: Dimension, scope: Scope) -> tuple[ir.Expr, ir.Expr]:
    """The position of the element that counts as `number`, and whether there is one."""
    numbers = dimension.numbers - dimension.numbers.min()
    at = op("-", number, Const(float(dimension.numbers.min())))
    within = op("and", op(">=", at, build.ZERO), op("<=", at, Const(float(numbers.max()))))
    if (np.diff(numbers) == 1).all():
        return at, within
    places = np.full(int(numbers.max()) + 1, -1.0)  # a subrange with gaps, or in another order
    places[numbers.astype(int)] = np.arange(len(numbers))
    table = ir.Variable("constant", len(places), "constant", values=places)
    at = build.gather(table, ir.ORIGIN, at, None)
    at = scope.hide(scope.fresh("subscript"), at) if at.args else at
    return at, op("and", within, op(">=", at, build.ZERO))


def called(declared: str, dimension: Dimension, scope: Scope) -> str:
    """The name of the loop that a variable's dimension follows when no subscript is written."""
    visible = scope.names.axis(declared) is dimension
    return declared if visible else key(dimension.name)


def free_dimensions(expr: tree.Expr, scope: Scope) -> dict[str, Dimension]:
    """The dimensions that an expression varies along, by the name of the loop each would follow."""
    declared = scope.names.declared
    if isinstance(expr, tree.Name | tree.Each) and not tree.children(expr):
        meaning = declared.meaning(expr)
        if isinstance(meaning, Label) and not meaning.is_element:
            return {loop_name(expr): scope.names.dimension(expr.name, expr.span)}
        return bare_dimensions(expr, scope)
    found: dict[str, Dimension] = {}
    for child in tree.children(expr):
        if isinstance(expr, tree.Name) and isinstance(child, tree.Name) and declared.axis(child):
            found[loop_name(child)] = scope.names.dimension(child.name, child.span)
            continue
        # The part with the most dimensions decides which come last.
        part = free_dimensions(child, scope)
        in_order = isinstance(expr, tree.Name) or len(part) > len(found)
        fewer, more = (found, part) if in_order else (part, found)
        found = {name: dim for name, dim in fewer.items() if name not in more} | more
    if not isinstance(expr, tree.Call):
        return found
    callee = declared.callee(expr.function)
    if callee in REDUCTIONS and len(expr.args) == 1:
        taken = reduced(expr, found, scope)
    elif callee == "size":
        taken = found
    else:
        whole = isinstance(callee, Declared) and any(p.dims for p in callee.parameters)
        taken = marked(found) if whole else {}
    return {name: dimension for name, dimension in found.items() if name not in taken}


def bare_dimensions(expr: tree.Expr, scope: Scope) -> dict[str, Dimension]:
    """The dimensions of the variables that an expression names without subscripts."""
    names = (n for n in tree.walk(expr) if isinstance(n, tree.Name) and not n.subscripts)
    members = (entry for n in names if isinstance(entry := scope.names.entry(n), Member))
    return {called(name, dim, scope): dim for member in members for name, dim in member.dims}


def marked(free: dict[str, Dimension]) -> dict[str, Dimension]:
    return {name: dimension for name, dimension in free.items() if name.endswith("!")}


def reduced(call: tree.Call, free: dict[str, Dimension], scope: Scope) -> dict[str, Dimension]:
    """What a reduction runs over: what `over` names, or else what is marked, or else all."""
    over = dict(call.keywords).get("over")
    if over is None:
        return marked(free) or free
    found = {}
    for item in over.items if isinstance(over, tree.List) else [over]:
        if not isinstance(item, tree.Name | tree.Each):
            message = "'over' takes dimensions"
            raise Fault.arguments(message, over.span, "Write over=A or over=[A, B].")
        found[loop_name(item)] = scope.names.dimension(item.name, item.span)
    return found
