"""The functions that the compiler itself provides, one record each. The rest are in `stdlib`."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import combinations

from sdcore import ir
from sdcore.compiler.flatten import references, shapes
from sdcore.compiler.flatten.scope import Scope
from sdcore.errors import Fault
from sdcore.ir import build, tables
from sdcore.ir.build import op
from sdcore.ir.dimensions import Binding, Dimension
from sdcore.ir.flat import Delay, Usage
from sdcore.ir.primitives import PRIMITIVES, UnitRule
from sdcore.support import limits
from sdcore.syntax import tree


@dataclass(frozen=True)
class Builtin:
    parameters: str  # as the reference shows them
    doc: str
    units: UnitRule
    expand: Callable[[tree.Call, Scope], ir.Expr]
    counts: range | None = None  # of unnamed arguments, where it is not one per parameter

    def takes(self, call: tree.Call) -> bool:
        counts = self.counts or [len(self.parameters.split())]
        named = all(f" {keyword}=" in self.parameters for keyword, _ in call.keywords)
        return len(call.args) in counts and named

    def call(self, call: tree.Call, scope: Scope) -> ir.Expr:
        if not self.takes(call):
            name = call.function.name
            remedy = f"Write {name}({self.parameters})."
            raise Fault.arguments(f"wrong arguments for '{name}'", call.span, remedy)
        return self.expand(call, scope)


def _primitive(name: str, call: tree.Call, scope: Scope) -> ir.Expr:
    return op(name, *[scope.resolve(arg) for arg in call.args])


def _reduction(name: str, call: tree.Call, scope: Scope) -> ir.Expr:
    combine = references.REDUCTIONS[name]
    if len(call.args) > 1:
        if call.keywords:
            raise Fault.arguments("'over' goes with one argument", call.span, "Nest the calls.")
        last = call.args[-1]
        if (
            combine in ("+", "*")
            and isinstance(last, tree.Name)
            and scope.names.declared.axis(last)
        ):
            raise Fault.arguments(
                f"'{last.name}' is a dimension", last.span, f"Write over={last.name}."
            )
        count = len(call.args)
        value = reduce(partial(op, combine), [scope.resolve(arg) for arg in call.args])
    else:
        axes, body = _reduced(call, scope)
        count, value = ir.count(axes), build.reduce(combine, axes, body)
    return op("/", value, ir.Const(float(count))) if name == "mean" else value


def _reduced(call: tree.Call, scope: Scope) -> tuple[list[ir.Axis], ir.Expr]:
    """The loops of a reduction, and its argument within them."""
    argument, name = call.args[0], call.function.name
    free = references.free_dimensions(argument, scope)
    over = references.reduced(call, free, scope)
    if over is free and not isinstance(argument, tree.Name):
        for a, b in combinations(free.values(), 2):
            if a.related(b) and a.keys != b.keys:
                message = f"'{name}' could run over {a.name}, over {b.name}, or over both"
                raise Fault.subscripts(message, call.span, f"Say which, as in over={a.name}.")
    loops = [Binding.whole(dimension, called) for called, dimension in over.items()]
    bare = references.bare_dimensions(argument, scope)
    for loop in loops:
        loop.stands_for = _stands_for(loop, bare, [*over], loop.names[0] in free, call)
    body = scope.within(loops).resolve(argument)
    used = ir.free_axes(body)
    if not free and any(axis in scope.inherited for axis in used):
        remedy = "Give the component's parameter a dimension, as in x[Item], to take it whole."
        raise Fault.subscripts(f"'{name}' is given one element at a time here", call.span, remedy)
    # A component may have taken some of the dimensions whole.
    every = over is not free or build.is_static(body)
    axes = [loop.axis for loop in loops if every or loop.axis in used]
    if ir.count({*axes, *used}) > limits.ELEMENTS:
        message = f"'{name}' loops over more than the limit of {limits.ELEMENTS:,} elements"
        raise Fault.limit(message, call.span, "Use smaller dimensions.")
    return axes, body


def _stands_for(
    loop: Binding, bare: Mapping[str, Dimension], over: Sequence[str], named: bool, call: tree.Call
) -> str:
    """In sum(x, over=Coast), x follows Coast in place of Region, even if that is on the left."""
    wider = [
        name
        for name, dimension in bare.items()
        if name not in over and dimension.root is loop.dimension.root and dimension.holds(loop.keys)
        if len(dimension.keys) > len(loop.keys) or not named
    ]
    if loop.names[0].endswith("!") or not wider:
        return ""
    if len(wider) > 1:
        message = f"'{loop.dimension.name}' could take the place of more than one dimension"
        raise Fault.subscripts(message, call.span, "Write the subscripts out.")
    return wider[0]


def _size(call: tree.Call, scope: Scope) -> ir.Expr:
    name = call.args[0]
    if not isinstance(name, tree.Name | tree.Each):
        raise Fault.arguments("'size' takes a dimension", name.span, "Write size(Dimension).")
    return ir.Const(float(len(scope.names.dimension(name.name, name.span).elements)))


def _position(call: tree.Call, scope: Scope) -> ir.Expr:
    name = call.args[0]
    if not isinstance(name, tree.Name | tree.Each):
        raise Fault.arguments(
            "'position' takes a dimension", name.span, "Write position(Dimension)."
        )
    return references.position(name, scope, counted=True)


def _initial(call: tree.Call, scope: Scope) -> ir.Expr:
    value = scope.resolve(call.args[0])
    return (
        value if build.is_static(value) else scope.hide(scope.fresh("initial"), value, role="init")
    )


def _held(call: tree.Call, scope: Scope) -> ir.Expr:
    value = scope.resolve(call.args[0])
    if isinstance(value, ir.Ref) and value.variable is scope.draft.clock.time:
        return ir.Ref(scope.draft.clock.now)
    steady = isinstance(value, ir.Ref) and value.variable.kind in ("param", "held", "state")
    if steady or build.is_static(value):
        return value
    return scope.hide(scope.fresh("held"), value, "held")


def _varies(call: tree.Call, scope: Scope) -> ir.Expr:
    """The answer depends on a call's overrides, so here it only records what it is about."""
    subject = scope.hide(scope.fresh("subject"), scope.resolve(call.args[0]))
    return scope.hide(scope.fresh("varies"), ir.Ref(subject.variable), "varies", "init")


def _integrable(call: tree.Call, scope: Scope) -> ir.Expr:
    """The limit depends on a call's method, so here it is only given a place."""
    if scope.draft.line.rules:  # a vendor's model keeps its numbers, even unstable ones
        return build.ONE
    clock = scope.draft.clock
    least = op("*", ir.Ref(clock.shortest), op("*", ir.Ref(clock.dt), ir.Const(1 - 1e-6)))
    return op("not", op("<", scope.resolve(call.args[0]), least))


def _in_steps(call: tree.Call, scope: Scope) -> ir.Expr:
    """Also notes the delay, for the check that it is not shorter than the step."""
    time, *stages = (scope.resolve(arg) for arg in call.args)
    each = op("/", time, *stages) if stages else time
    scope.draft.delays.append(Delay(scope.owner, scope.site, scope.axes, each, not stages))
    return op("/", time, ir.Ref(scope.draft.clock.dt))


def _in_use(call: tree.Call, scope: Scope) -> ir.Expr:
    """Also notes that loops along the dimension can stop there."""
    name, count = call.args[0], scope.resolve(call.args[1])
    dimension = scope.names.axis(name.name) if isinstance(name, tree.Name) else None
    if not dimension or dimension not in scope.draft.loops:
        message = "'in_use' takes one of the library's computed dimensions"
        raise Fault.arguments(message, call.span, "Leave the call out; it only saves time.")
    if not (isinstance(count, ir.Ref) and count.variable.values is None):
        count = scope.hide(scope.fresh("count"), count)
    own, loops = f"{scope.fresh('use')}.{len(scope.draft.usages)}", scope.draft.loops[dimension]
    scope.draft.usages.append(Usage(own, count.variable, len(dimension.elements), loops))
    return count


def _random(call: tree.Call, scope: Scope) -> ir.Expr:
    digest = hashlib.sha256(tree.key(scope.fresh("random", drawing=True)).encode()).digest()
    return ir.Draw(int.from_bytes(digest[:7]), scope.element)


def _past(call: tree.Call, scope: Scope) -> ir.Expr:
    value, lag, longest = (scope.resolve(arg) for arg in call.args)
    ring = scope.declare(scope.fresh("past"), "ring")
    scope.assign(ring, "push", value)
    room = scope.hide(scope.fresh("longest"), longest, role="init")
    scope.draft.rings[ring.variable] = room.variable
    return ir.Past(ring.variable, ring.index, (lag,))


def _variable(expr: tree.Expr, scope: Scope, kinds: tuple[ir.Kind, ...] = ()) -> ir.Ref | None:
    """The element that an argument names. None if it has a fault that was already reported."""
    faults = len(scope.draft.report.diagnostics)
    target = scope.resolve(expr)
    if len(scope.draft.report.diagnostics) > faults:
        return None
    if not isinstance(target, ir.Ref) or (kinds and target.variable.kind not in kinds):
        what = "a table or data series" if kinds else "a variable"
        text = f"'{expr.span.text}'" if expr.span else "this argument"
        raise Fault.arguments(
            f"{text} is not {what}", expr.span, f"Name {what}, with fixed subscripts."
        )
    return target


def look_up(call: tree.Call, scope: Scope) -> ir.Expr:
    table = _variable(call.args[0], scope, ("table", "data"))
    at = scope.resolve(call.args[1])
    if not table:
        return build.NAN
    mode = scope.draft.modes.get(table.variable, "interpolate")
    if len(call.args) > 2:
        given = call.args[2]
        if not isinstance(given, tree.Text) or given.value not in tables.MODES:
            modes = ", ".join(f'"{name}"' for name in tables.MODES)
            raise Fault.table("unknown way to read a table", given.span, f"Use one of {modes}.")
        mode = given.value
    return shapes.look_up(table, at, mode, scope, call.span)


def _offset(call: tree.Call, scope: Scope) -> ir.Expr:
    origin = _variable(call.args[0], scope)
    move = op("trunc", scope.resolve(call.args[1]))
    if not origin:
        return build.NAN
    move = scope.hide(scope.fresh("offset"), move) if move.args else move
    axes = list(origin.index.terms)
    base = build.array(origin.index.grid(axes), axes)
    last = ir.Const(origin.variable.size - 1.0)
    inside = op("and", op(">=", move, op("neg", base)), op("<=", move, op("-", last, base)))
    value = build.gather(origin.variable, origin.index, move, None)
    return op("if", inside, value, ir.Const(tree.NA))


def _reducing(name: str, what: str, units: UnitRule = "same") -> Builtin:
    doc = f"The {what} of several arguments, or of one over its dimensions."
    return Builtin("x, ..., over=Dimension", doc, units, partial(_reduction, name), range(1, 999))


BUILTINS = {
    **{
        name: Builtin(", ".join("xy"[: p.arity]), p.doc, p.units, partial(_primitive, name))
        for name, p in PRIMITIVES.items()
        if p.doc
    },
    "sum": _reducing("sum", "sum"),
    "prod": _reducing("prod", "product", "product"),
    "mean": _reducing("mean", "mean"),
    "min": _reducing("min", "least"),
    "max": _reducing("max", "greatest"),
    "size": Builtin("Dimension", "The number of elements.", "free", _size),
    "position": Builtin("Dimension", "The present element's place, from 1.", "free", _position),
    "initial": Builtin("x", "The value at the start of the run.", "same", _initial),
    "held": Builtin("x", "The value at the start of the step, in every stage.", "same", _held),
    "varies": Builtin("x", "Whether x can change during the run.", "free", _varies),
    "integrable": Builtin(
        "time_constant", "Whether the step is short enough to follow it.", "free", _integrable
    ),
    "in_steps": Builtin(
        "delay_time, stages",
        "The delay's length in steps. `check` reports it if a stage is shorter than one.",
        "free",
        _in_steps,
        range(1, 3),
    ),
    "in_use": Builtin(
        "Dimension, n",
        "n. With it the library says that only the first n slots of a belt or a queue are in use.",
        "free",
        _in_use,
    ),
    "random": Builtin("", "A draw between 0 and 1, for each element and step.", "free", _random),
    "past": Builtin(
        "x, steps, longest",
        "The value from 1 to `longest` steps ago. It has no meaning before the start of the run.",
        "first",
        _past,
    ),
    "lookup": Builtin(
        'table, x, "mode"',
        "Reads a table, a data series or points at x.",
        "table",
        look_up,
        range(2, 4),
    ),
    "offset": Builtin(
        "x[...], n",
        "The element n places on in storage order, or `na` outside the variable.",
        "first",
        _offset,
    ),
}
