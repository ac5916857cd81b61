"""Calls of components. Macros, stateful builtins and `use` lines all expand here."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from sdcore import ir
from sdcore.compiler.flatten import definitions, references
from sdcore.compiler.flatten.definitions import Home
from sdcore.compiler.flatten.scope import Argument, Member, Namespace, Scope
from sdcore.errors import Error, Fault, suggest
from sdcore.ir import dimensions
from sdcore.ir.dimensions import Binding, Dimension
from sdcore.ir.flat import Expansion
from sdcore.support import limits
from sdcore.syntax import tree
from sdcore.syntax.binding import Declared
from sdcore.syntax.library import in_library
from sdcore.syntax.tree import key

Body = Sequence[tree.Declaration]
Task = Callable[[], object]


def evaluate(argument: Argument) -> ir.Expr:
    if argument.value is None:
        if argument.resolving:
            message = "this default depends on itself"
            raise Fault.loop(message, argument.expr.span, "Give it a value.")
        argument.resolving = True
        try:
            value = argument.scope.resolve(argument.expr)
        finally:
            argument.resolving = False
        if argument.shared and (value.args or type(value) is ir.Draw):
            value = argument.scope.hide(argument.name, value)
        argument.value = value
    return argument.value


def call(callee: Declared, call: tree.Call, scope: Scope) -> ir.Expr:
    """Expand a call inside an expression into hidden variables and a result."""
    component = callee.component
    assert component
    if component.result is None:
        remedy = f"Write: use name = {component.name}(...), and then name.variable"
        raise Fault.arguments(f"'{component.name}' has no single result", call.span, remedy)
    given = _match(callee, call)
    taken = _take(callee, call, given, scope)
    outer = _without_taken(taken, given, scope)
    # The name keys the draws within, so it leaves out the alias of the component's import.
    drawing = callee.draws or scope.names.declared.draws
    prefix = scope.fresh(component.name.rpartition(".")[2], drawing) + "."
    place = Home(prefix, None, ir.count(outer.axes), ir.Index.dense(outer.axes))
    inner, tasks = _instantiate(callee, given, taken, outer, place)
    for task in tasks:
        task()
    # The result is read in the caller's loops, which also answer to the component's names.
    renamed = [
        Binding(axis.dimension, tuple(found[1]), (axis.own,), found[0].axis)
        for axes in taken.values()
        for axis in axes
        if (found := dimensions.find(scope.bindings, axis.loop.rstrip("!"), axis.dimension))
    ]
    bindings = (*scope.bindings, *renamed[::-1])
    there = replace(inner, bindings=bindings, axes=scope.axes, element=scope.element)
    faults = scope.draft.report.diagnostics
    known = len(faults)
    result = there.resolve(component.result)
    if callee.is_library:  # users can mend only their own call
        faults[known:] = [
            replace(f, span=call.span) if in_library(f.span) else f for f in faults[known:]
        ]
    _evaluate_rest(inner)
    entries = inner.names.values.items()
    read = {name: a.value for name, a in entries if isinstance(a, Argument) and a.value}
    read |= {n: ir.Ref(a.variable) for n, a in entries if n in taken and isinstance(a, Member)}
    marked = copy.copy(result)  # the result may be a node that others share
    scope.draft.expansions[marked] = Expansion(component, read, frozenset(given), result)
    return marked


def declare(body: Body, scope: Scope, place: Home) -> list[Task]:
    """Make the names of a model or an instance known. The tasks then write their equations."""
    tasks: list[Task] = []

    def variables(arrays: bool) -> None:
        for item in body:
            if isinstance(item, tree.Variable) and bool(item.dims) == arrays:
                with scope.draft.report:
                    member = definitions.declare(item, scope, place)
                    tasks.append(partial(definitions.define, item, member, scope, place))

    variables(arrays=False)  # first, since a range such as 1..count may name one
    definitions.declare_dimensions(body, scope, place)
    variables(arrays=True)
    declared = scope.names.declared
    for item in body:
        with scope.draft.report:
            match item:
                case tree.Check():
                    tasks.append(partial(definitions.check, item, scope, place))
                case tree.Use() if declared.instances[key(item.name)].declaration is item:
                    tasks += _use(item, scope, place)
                case tree.Component() if declared.components[key(item.name)].component is item:
                    pass
                case tree.Use() | tree.Component():
                    message = f"'{item.name}' is declared twice"
                    raise Fault.duplicate(message, item.span, "Rename one of the two.")
    return tasks


def _use(use: tree.Use, scope: Scope, place: Home) -> list[Task]:
    dims = tuple((key(name), scope.names.dimension(name, use.span)) for name in use.dims)
    whole = place.nest(use.name, dims)
    tasks: list[Task] = []
    shared: dict[str, ir.Variable] = {}
    if not use.equations:
        message = f"'{use.name}' has no component"
        raise Fault.incomplete(message, use.span, "Add: = Component(arguments)")
    for equation, loops, index in definitions.pieces(use.equations, dims, scope):
        call = equation.value
        if not isinstance(call, tree.Call):
            message = "'use' needs a component"
            raise Fault.arguments(message, call.span, "Write: = Component(arguments)")
        declared = scope.names.declared
        if not isinstance(callee := declared.callee(call.function), Declared):
            raise references.unknown(call.function, declared.component_names(), "function")
        there = replace(scope.within(loops), path=whole.prefix, site=equation.span)
        given = _match(callee, call)
        taken = _take(callee, call, given, there)
        block = place.index.nest(whole.size // place.size, index)
        part = replace(whole, index=block, shared=shared)
        inner, more = _instantiate(callee, given, taken, there, part)
        tasks += [*more, partial(_evaluate_rest, inner)]
        for name, entry in inner.names.values.items():
            if isinstance(entry, Member) and entry.variable.name in shared:
                member = Member(entry.variable, dims + entry.dims, place.index)
                scope.names.values.setdefault(f"{key(use.name)}.{name}", member)
    return tasks


def _evaluate_rest(inner: Scope) -> None:
    """Arguments that the component never reads may still have faults."""
    for entry in inner.names.values.values():
        if isinstance(entry, Argument) and entry.scope.names is not inner.names:
            evaluate(entry)


def _match(callee: Declared, call: tree.Call) -> dict[str, tree.Expr]:
    """The argument given for each parameter, by key."""
    spelled, function = [parameter.name for parameter in callee.parameters], call.function.name
    usage = f"Write {function}({', '.join(spelled)})."
    if len(call.args) > len(spelled):
        raise Fault.arguments(f"too many arguments for '{function}'", call.span, usage)
    known = list(map(key, spelled))
    left = known[len(call.args) :]
    for name, _ in call.keywords:
        if key(name) not in known:
            remedy = suggest(name, spelled, usage)
            raise Fault.arguments(f"'{name}' is not a parameter of '{function}'", call.span, remedy)
        if key(name) not in left:
            raise Fault.arguments(f"'{name}' is given twice for '{function}'", call.span, usage)
        left.remove(key(name))
    for parameter in callee.parameters:
        if parameter.default is None and key(parameter.name) in left:
            remedy = f"{usage} {callee.component.doc if callee.component else ''}".strip()
            raise Fault.arguments(f"'{function}' needs '{parameter.name}'", call.span, remedy)
    return callee.arguments(call)


@dataclass
class Taken:
    """An axis that a parameter takes whole."""

    own: str  # the component's name for it
    loop: str  # the argument's name for it
    dimension: Dimension


def _take(
    callee: Declared, call: tree.Call, given: dict[str, tree.Expr], scope: Scope
) -> dict[str, list[Taken]]:
    """Pair each parameter's dimensions with its argument's.

    A name that is no dimension where the component is written stands for whichever the argument
    has: those marked with `!`, or else its last.
    """
    taken: dict[str, list[Taken]] = {}
    seen: dict[str, Taken] = {}
    home = None if callee.is_library else scope.draft.model
    for parameter in callee.parameters:
        if not parameter.dims:
            continue
        argument = given.get(key(parameter.name))
        free = references.free_dimensions(argument, scope) if argument else {}
        marked = references.marked(free)
        offered = list((marked or free).items())[-len(parameter.dims) :]
        axes = taken[key(parameter.name)] = []
        for place, own in enumerate(map(key, parameter.dims)):
            declared = home.axis(own) if home else None
            earlier = Taken(own, own, declared) if declared else seen.get(own)
            if len(offered) == len(parameter.dims) and (marked or not declared):
                axis = Taken(own, *offered[place])
            else:
                axis = earlier  # type: ignore[assignment]
            size = len(axis.dimension.elements) if axis else None
            if not axis or (earlier and len(earlier.dimension.elements) != size):
                raise Fault.arguments(
                    f"'{call.function.name}' needs an array over [{', '.join(parameter.dims)}] "
                    f"for '{parameter.name}'",
                    argument.span if argument else parameter.span,
                    "Pass a variable with that many dimensions, of matching sizes.",
                )
            axes.append(axis)
            seen.setdefault(own, axis)
    return taken


def _without_taken(
    taken: dict[str, list[Taken]], given: dict[str, tree.Expr], scope: Scope
) -> Scope:
    """Drop the caller's loops over what is taken whole, so that one instance serves them all."""
    if not taken:
        return scope

    def loop(name: str, dimension: Dimension) -> Binding | None:
        found = dimensions.find(scope.bindings, name, dimension)
        return found[0] if found else None

    needed = {
        loop(name, dimension)
        for parameter, argument in given.items()
        for name, dimension in references.free_dimensions(argument, scope).items()
        if name not in [axis.loop for axis in taken.get(parameter, ())]
    }
    spare = {loop(a.loop.rstrip("!"), a.dimension) for axes in taken.values() for a in axes}
    # An argument that is a parameter of the calling component may vary along any outer loop.
    dropped = {b.axis for b in spare - needed if b and b.axis not in scope.inherited}
    terms = {axis: table for axis, table in scope.element.terms.items() if axis not in dropped}
    return replace(
        scope,
        bindings=tuple(binding for binding in scope.bindings if binding.axis not in dropped),
        axes=tuple(axis for axis in scope.axes if axis not in dropped),
        element=ir.Index(scope.element.base, terms),
    )


def _instantiate(
    callee: Declared,
    given: dict[str, tree.Expr],
    taken: dict[str, list[Taken]],
    caller: Scope,
    place: Home,
) -> tuple[Scope, list[Task]]:
    draft, component = caller.draft, callee.component
    assert component
    draft.instances = draft.instances + 1 if caller.depth else 0
    if caller.depth >= limits.CALL_DEPTH or draft.instances > limits.INSTANCES:
        raise Error(
            f"{caller.site or component.name}: '{component.name}' calls itself, or expands past "
            f"the limits of {limits.CALL_DEPTH} levels and {limits.INSTANCES:,} calls"
        )
    names = Namespace(callee, None if callee.is_library else draft.model)
    inner = replace(caller, names=names, depth=caller.depth + 1, inherited=caller.axes)
    tasks: list[Task] = []
    for parameter in component.parameters:
        name, label = key(parameter.name), place.prefix + "#" + parameter.name
        expr, scope = (given[name], caller) if name in given else (callee.default(parameter), inner)
        assert expr
        if name not in taken:
            names.values[name] = Argument(expr, scope, label, callee.uses[name] > 1)
            continue
        for axis in taken[name]:
            names.dimensions.setdefault(axis.own, names.axis(axis.own) or axis.dimension)
        there = scope.within([Binding.whole(axis.dimension, axis.loop) for axis in taken[name]])
        array = there.declare(label)
        dims = tuple((axis.own, names.dimensions[axis.own]) for axis in taken[name])
        names.values[name] = Member(array.variable, dims, ir.Index.dense(caller.axes))
        tasks.append(partial(_fill, array, expr, there))
    return inner, tasks + declare(component.body, inner, place)


def _fill(array: ir.Ref, expr: tree.Expr, scope: Scope) -> None:
    scope.assign(array, "value", scope.resolve(expr))
