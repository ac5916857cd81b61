"""A module to a flat model: the passes, in order."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from sdcore import ir
from sdcore.compiler import traits
from sdcore.compiler.flatten import components, schedule
from sdcore.compiler.flatten.definitions import Home
from sdcore.compiler.flatten.draft import Draft
from sdcore.compiler.flatten.resolve import resolve
from sdcore.compiler.flatten.scope import Namespace, Scope
from sdcore.errors import Fault, Report
from sdcore.ir import links
from sdcore.ir.build import op
from sdcore.ir.dimensions import Dimension
from sdcore.ir.flat import Controls, Flat, Timing
from sdcore.support import limits
from sdcore.support.arrays import Mask
from sdcore.syntax import dates, tree
from sdcore.syntax.binding import Declared
from sdcore.syntax.instants import Instants


@limits.compiling()
def flatten(module: tree.Module, sizes: Mapping[str, int] | None = None) -> Flat:
    """`sizes` gives the room for each dimension whose size is computed."""
    module = traits.lower(module)
    scope = _begin(module, sizes or {})
    draft, clock = scope.draft, scope.draft.clock
    instants = Instants(module, draft.calendar)
    draft.report.diagnostics += instants.doubts()
    tasks = components.declare(module.body, scope, Home())
    tasks.append(partial(_define_settings, module.clock, scope))
    for task in tasks:
        with draft.report:
            task()
    controls: list[ir.Variable] = []
    for hidden in (clock.start_time, clock.stop_time, clock.dt, clock.save_every):
        controls.append(hidden if (named := _control(draft, hidden)) in controls else named)
    _check_equations(draft, changing=_define_time(scope))
    initial, step = schedule.order(draft.equations, clock.now, draft.report)
    draft.report.finish()
    return Flat(
        _as_written(draft.variables, module),
        tuple(draft.equations),
        initial,
        step,
        draft.tables,
        draft.modes,
        draft.rings,
        tuple(draft.extents),
        draft.checks,
        draft.expansions,
        draft.model.dimensions,
        tuple(draft.delays),
        clock,
        Controls(*controls),
        module.clock,
        draft.calendar,
        draft.shapes,
        frozenset(instants.names),
        draft.heirs,
        tuple(draft.usages),
    )


def dimensions_of(module: tree.Module) -> Mapping[str, Dimension]:
    """Those that can be worked out, by key, even if the model has faults."""
    scope = _begin(module, {})
    kept = [item for item in module.body if isinstance(item, tree.Dimension | tree.Variable)]
    components.declare([item for item in kept if not getattr(item, "dims", ())], scope, Home())
    return scope.names.dimensions


def _begin(module: tree.Module, sizes: Mapping[str, int]) -> Scope:
    model = Namespace(Declared(module.body))
    times = (ir.Variable(f"#{n}", 1, "held" if n == "now" else "aux") for n in Timing._fields)
    clock, report = Timing(*times), Report(module.faults)
    calendar = dates.calendar_of(module, report)
    draft = Draft(sizes, report, resolve, module.clock, model, clock, calendar)
    draft.variables |= {variable.name: variable for variable in clock}
    return Scope(draft, model)


def _as_written(
    variables: Mapping[str, ir.Variable], module: tree.Module
) -> dict[str, ir.Variable]:
    """The declared variables in the order of the text, which results keep, and then the rest."""
    places = {id(item): place for place, item in enumerate(module.body)}
    ordered = sorted(variables.values(), key=lambda v: places.get(id(v.declaration), len(places)))
    return {variable.name: variable for variable in ordered}


def _define_settings(line: tree.Clock, scope: Scope) -> None:
    clock, tolerances = scope.draft.clock, line.tolerances or (tree.TOLERANCE,)
    settings = {
        clock.start_time: line.start,
        clock.stop_time: line.stop,
        clock.dt: line.step,
        clock.save_every: line.save or tree.Name("std.dt"),
        clock.relative: tolerances[0],
        clock.absolute: tolerances[-1],
        clock.shortest: tree.Number(1),  # until a call's method says
    }
    for variable, expr in settings.items():
        there = replace(scope, path=variable.name, site=expr.span or line.span)
        there.assign(ir.Ref(variable), "value", there.resolve(expr))


def _control(draft: Draft, hidden: ir.Variable) -> ir.Variable:
    """The user's own variable, if the time line just names one."""
    for equation in reversed(draft.equations):
        if equation.variable is hidden and isinstance(equation.value, ir.Ref):
            named = equation.value.variable
            if named.declaration and not named.dims:
                return named
    return hidden


def _define_time(scope: Scope) -> set[ir.Variable]:
    """Count it from the start, since sums of a fixed step would drift. Gives all that changes."""
    clock = scope.draft.clock
    now, start, dt = map(ir.Ref, (clock.now, clock.start_time, clock.dt))
    scope.assign(now, "init", start)
    scope.assign(ir.Ref(clock.time), "value", now)
    if clock.dt in (changing := links.changing(scope.draft.equations, clock.now)):
        scope.assign(now, "next", op("+", now, dt))
    else:
        scope.assign(now, "value", op("+", start, op("*", ir.Step(), dt)))
    return changing


def _check_equations(draft: Draft, changing: set[ir.Variable]) -> None:
    masks, sound = links.started(draft.equations), not draft.report.diagnostics

    def started(equation: ir.Equation) -> Mask:
        mask = masks.get(equation.variable, np.zeros(equation.variable.size, bool))
        return np.asarray(mask[equation.elements()])

    for equation in draft.equations:
        name = equation.variable.name
        with draft.report:
            for node in equation.reads:
                if node.variable.kind == "table" and not isinstance(node, ir.Lookup):
                    table = node.variable.name if node.variable.declaration else "lookup(points, x)"
                    message = f"the table '{table}' is used as a value"
                    raise Fault.table(message, equation.span, f"Call it: {table}(x).")
            if equation.role in ("rate", "next") and sound and (unset := ~started(equation)).any():
                element = equation.variable.label(int(equation.elements()[unset][0]))
                message = f"'{element}' has no initial value"
                raise Fault.incomplete(message, equation.span, "Add an init line.")
            # Under a scenario a parameter may change, and those that follow from it.
            if (
                equation.variable.kind == "param"
                and equation.variable in changing
                and not draft.heirs
            ):
                message = f"the parameter '{name}' changes during the run"
                remedy = "Declare it as an aux, or fix it at the start with initial(...)."
                raise Fault.usage(message, equation.span, remedy)
