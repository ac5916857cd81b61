"""A flat model and a request to a program: override, fold, prune, hoist and integrate."""

from collections.abc import Callable, Sequence

from sdcore import ir
from sdcore.compiler.passes import (
    hoist,
    integrate,
    outputs,
    points,
    shortening,
    simplify,
    sinking,
    stretches,
)
from sdcore.compiler.passes.health import Health
from sdcore.compiler.passes.intent import Intent
from sdcore.compiler.passes.opening import leave_open
from sdcore.compiler.passes.overriding import override
from sdcore.compiler.passes.rounding import rounded
from sdcore.compiler.passes.simplify import Phases
from sdcore.compiler.passes.spoiling import Flags
from sdcore.ir import Statement, Variable, graph, links
from sdcore.ir.flat import Flat
from sdcore.ir.program import Input, Limit, Program, Request
from sdcore.support import limits


@limits.compiling()
def specialise(flat: Flat, request: Request) -> Program:
    return points.narrow(sinking.sink(_derived(flat, request)))


def _derived(flat: Flat, request: Request) -> Program:
    program, inputs = _values(flat, request)
    if not (request.derived or request.carried):
        return program
    from sdcore.compiler.passes import adjoints, carrying, tangents

    first_spare = sum(given.variable.size for given in inputs if given.per_run)
    if request.carried:
        return carrying.carry(program, request.carried, first_spare)
    assert request.derived
    numbers = [(o.name, o.elements) for o in request.overrides if o.kind != "series"]
    by_target = dict(zip(numbers[::-1], inputs[::-1], strict=True))  # a scenario's come later
    varied = [by_target[target] for target in request.derived.along]
    if request.derived.mode == "reverse":
        return adjoints.reverse(program, varied)
    return tangents.forward(program, varied, first_spare)


def _values(flat: Flat, request: Request) -> tuple[Program, list[Input]]:
    """The program without derivatives, and all inputs, whether or not it reads them."""
    scheme = integrate.METHODS[request.method]
    wanted = [flat.variables[name] for name, _ in request.outputs]
    phases, roots = _whole(flat, request, wanted)
    phases, opened = leave_open(phases, request.opened, flat)
    phases, inputs = override(phases, request, flat)
    last = Input(opened, False, sum(given.variable.size for given in inputs if not given.per_run))
    if request.rounded:
        phases = rounded(phases, flat)
    usages = shortening.usages(flat, request, roots)
    roots += [usage.counter for usage in usages]
    phases = simplify.prune(phases, roots)
    phases, shown = _shown(phases, flat, request, wanted)
    watched = flat.watched(request.outputs) if request.watched else {}
    intent = Intent(flat.open_ended(request.endless) if watched else ())
    phases = phases.expand(intent.equations) if intent.of else phases
    phases, known = simplify.fold(phases)
    live = graph.reachable(roots, links.needs(phases.equations()))
    stocks = dict.fromkeys(e.variable for e in ir.equations(phases.updates) if e.role == "rate")
    spoilable = [stock for stock in stocks if stock in shown.exposed and stock in live]
    roots += [*shown.means.values(), *(intent.of[v] for v in watched if v in intent.of)]
    roots += [shown.flags[v] for v in (*wanted, *spoilable) if v in shown.flags]
    phases = simplify.prune(phases, roots)

    changing = set() if request.initial else links.changing(phases.equations(), flat.clock.now)
    setup = _only(phases.step, lambda variable: variable not in changing)
    evaluate = _only(phases.step, changing.__contains__)
    flags = {v: flag for v, flag in shown.flags.items() if flag not in known or v in known}
    saving = outputs.plan(request, flat, shown._replace(flags=flags), changing, known)
    health = Health(saving.constants, changing, known)
    checks = {} if request.initial else flat.checks
    health.checks(check for check, (line, _) in checks.items() if not line.ends)
    health.stocks(e for e in ir.equations(phases.updates) if e.role == "rate")
    health.outputs(watched, intent.of)
    spoilt = {stock: health.spoilt(stock, shown.flags.get(stock)) for stock in spoilable}
    tally = health.tally(saving.save) if _is_swept_unwatched(request, inputs) else None
    stopping = health.verdict([check for check, (line, _) in checks.items() if line.ends])
    advance = (*health.step, *integrate.advance(scheme, evaluate, phases.updates, known, flat))
    lengths: dict[ir.Axis, Limit] = {}
    (evaluate, advance), hoisted = hoist.invariants(
        [stretches.walked(phase, lengths) for phase in ((*evaluate, *stopping), advance)]
    )

    state = _state(phases)
    initial = simplify.prune(
        Phases(phases.initial, (), ()), roots if request.initial else state
    ).initial
    initial, setup, evaluate, advance = map(
        hoist.repeats, ((*initial, *health.start), setup + hoisted, evaluate, advance)
    )
    counters = shortening.Counters.of(usages, known)
    initial = (*counters.start, *counters.counting(initial))
    setup = (*counters.entry, *counters.counting(setup))
    evaluate, advance = counters.counting(evaluate), (*advance, *counters.step)
    save, finish = (*saving.save, *health.save), (*saving.finish, *health.end)
    code = (initial, setup, evaluate, save, advance, finish)
    equations = [equation for phase in code for equation in ir.equations(phase)]
    read = {node.variable for equation in equations for node in equation.reads}
    used = [given for given in (*inputs, last) if given.variable in read]
    program = Program(
        tuple(used),
        *code,
        saving.row,
        saving.constants,
        saving.columns,
        links.varying(equations, [given.variable for given in used if given.per_run]),
        (*state, *(equation.variable for equation in (*health.start, *counters.start))),
        known,
        spoilt,
        all(stock in shown.flags for stock in spoilable),
        tally,
        limits=counters.limits | lengths,
    )
    return program, inputs


def _is_swept_unwatched(request: Request, inputs: Sequence[Input]) -> bool:
    return not (request.watched or request.raw) and any(given.per_run for given in inputs)


def _whole(flat: Flat, request: Request, wanted: list[Variable]) -> tuple[Phases, list[Variable]]:
    """The model's equations, and the variables that the request needs of them."""
    if request.initial:
        return Phases(flat.initial, (), ()), list(wanted)
    updates = tuple(e for e in flat.equations if e.role in ("rate", "next", "push"))
    roots = [*wanted, *flat.checks, flat.clock.dt, flat.clock.now]
    if integrate.METHODS[request.method].adaptive:  # every stock has a say in the step
        roots += [flat.clock.relative, flat.clock.absolute]
        roots += [equation.variable for equation in updates if equation.role == "rate"]
    return Phases(flat.initial, flat.step, updates), roots


def _shown(
    phases: Phases, flat: Flat, request: Request, wanted: list[Variable]
) -> tuple[Phases, outputs.Shown]:
    """With the equations that only results need: flags for `na`, and the means of flows."""
    if request.raw:
        return phases, outputs.Shown({}, {}, set(), set())
    exposure = flat.exposure
    replaced = {flat.variables[o.name] for o in request.overrides if o.elements is None}
    gaps = {v for v in exposure.of_data if v not in replaced or flat.modes.get(v) == "raw"}
    exposed = exposure.reached(gaps | exposure.written)
    flags = Flags(
        exposure, exposed if request.flagged else exposure.reached(gaps | exposure.contained)
    )
    phases = phases.expand(flags.equations) if flags.of else phases
    means = {}
    if flat.line.averaged and request.method != "euler" and not request.initial:
        for flow in dict.fromkeys(v for v in wanted if v.kind == "flow" and v in flat.changing):
            start, rate = integrate.mean(flow, flat.clock.dt)
            phases = Phases((*phases.initial, start), phases.step, (*phases.updates, rate))
            means[flow] = rate.variable
    return phases, outputs.Shown(means, flags.of, exposed, exposure.unavailable)


def _state(phases: Phases) -> list[Variable]:
    """The variables with elements whose initial values outlast the start."""
    unset = {e.variable: e.variable.size for e in ir.equations(phases.initial) if e.role == "init"}
    for equation in ir.equations(phases.step):
        if equation.variable in unset:
            unset[equation.variable] -= equation.elements().size
    return [variable for variable, count in unset.items() if count]


def _only(
    statements: Sequence[Statement], wanted: Callable[[Variable], bool]
) -> tuple[Statement, ...]:
    return ir.transform(statements, lambda e: e if wanted(e.variable) else None)
