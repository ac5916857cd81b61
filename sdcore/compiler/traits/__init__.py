"""Stocks and flows with traits, rewritten as plain equations.

Every limit acts on a flow, and every stock stays the integral of its flows, so material is kept.
"""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

from sdcore.compiler.traits import belts
from sdcore.compiler.traits.conveyors import Conveyor
from sdcore.compiler.traits.influences import CLOCK, Influences, Link
from sdcore.compiler.traits.network import ZERO, FlowNetwork, Gate, formula, numbered, total
from sdcore.errors import Fault, Report
from sdcore.ir import graph
from sdcore.syntax import tree
from sdcore.syntax.binding import Declared
from sdcore.syntax.tree import Declaration, Expr, Name, Variable, key


def lower(module: tree.Module) -> tree.Module:
    """The module with equations that do what its traits say."""
    report, names, body = Report(module.faults), Declared(module.body), []
    for item in module.body:
        if isinstance(item, tree.Component) and _needs_lowering(item.body):
            influences = Influences(item.body, Declared(item.body, names, item))
            influences.edges |= {key(parameter.name): {CLOCK} for parameter in item.parameters}
            item = replace(item, body=_lower(item.body, influences, report))
        body.append(item)
    lowered = _lower(body, Influences(body, names), report) if _needs_lowering(body) else body
    return replace(module, body=tuple(lowered), faults=tuple(report.diagnostics))


def _needs_lowering(body: Sequence[Declaration]) -> bool:
    variables = [item for item in body if isinstance(item, Variable)]
    ranks = {key(variable.name): len(variable.dims) for variable in variables}
    return any(
        variable.traits
        or any(
            not flow.subscripts and ranks.get(key(flow.name), 0) > len(variable.dims)
            for flow in variable.inflows + variable.outflows
        )
        for variable in variables
    )


def _lower(
    body: Sequence[Declaration], influences: Influences, report: Report
) -> tuple[Declaration, ...]:
    written = {key(item.name): item for item in reversed(body) if isinstance(item, Variable)}
    network = FlowNetwork(dict(written), influences)
    stocks = [item for item in body if isinstance(item, Variable) and item.kind == "stock"]
    discrete = {key(stock.name): stock for stock in stocks if _is_discrete(stock)}
    inspected = belts.inspected(body) if discrete else set()
    for flow in written.values():
        with report:
            _one_way(network, flow)
    for stock in stocks:
        with report:
            if stock.trait("conveyor"):
                Conveyor(network, stock).build(inspected=key(stock.name) in inspected)
            elif stock.traits:
                _supply(network, stock)
    with report:
        _limit(network)
    _hold(network, stocks)
    for stock in stocks:
        _integrate(network, stock)
    kept = [
        network.variables[key(item.name)]
        if isinstance(item, Variable) and written[key(item.name)] is item
        else item
        for item in body
    ]
    return tuple(belts.rewritten(item, discrete) for item in (*kept, *network.added))


def _is_discrete(stock: Variable | None) -> bool:
    return bool(stock and (stock.trait("conveyor") or stock.trait("queue")))


def _one_way(network: FlowNetwork, flow: Variable) -> None:
    source, target = network.sources.get(key(flow.name)), network.targets.get(key(flow.name))
    for name, needed in (("leak", "conveyor"), ("overflow", "queue")):
        if flow.trait(name) and not (source and source.trait(needed)):
            message = f"the {name} '{flow.name}' is not an outflow of a {needed}"
            raise Fault.flows(message, flow.span, f"List it as one, or remove '{name}'.")
    if _is_discrete(source) or flow.kind in ("stock", "state", "table", "data"):
        return
    if _is_discrete(target) or flow.trait("nonnegative"):
        network.wrap(flow.name, lambda value: formula("max(0, value)", value=value))


def _supply(network: FlowNetwork, stock: Variable) -> None:
    """The outflows of a non-negative stock or a queue share what it holds and what comes in."""
    flows = [network.flow(name, stock) for name in stock.outflows]
    if stock.trait("queue"):
        if batches := network.batches(stock):
            network.start_at(stock, tree.Number(sum(batches)))
        for flow in flows:
            if flow.equations or network.spare(Name(flow.name), stock):
                remedy = "Give it the queue's dimensions and no equation."
                message = f"'{flow.name}' is set by the queue '{stock.name}'"
                raise Fault.flows(message, flow.span, remedy)
            network.drive(flow, ZERO)
    rate = formula("held(level) / dt", level=Name(stock.name, span=stock.span))
    backward = [name for name in stock.inflows if _two_way(network, name, stock)]
    credits = [name for name in stock.inflows if name not in backward]
    claims = (*backward, *stock.outflows)
    network.gates.append(Gate(stock, rate, claims, credits, backward=backward, supply=True))


def _two_way(network: FlowNetwork, inflow: Name, stock: Variable) -> bool:
    """Whether an inflow can run backwards. It then draws on the stock before the outflows do."""
    flow = None if inflow.subscripts else network.variables.get(key(inflow.name))
    if not flow or flow.kind not in ("flow", "aux") or network.spare(inflow, stock):
        return False
    ends = (stock, network.sources.get(key(flow.name)))
    return not flow.trait("nonnegative") and not any(map(_is_discrete, ends))


def _order(network: FlowNetwork) -> set[Link]:
    """Which other flows each flow's limit can take into account without making a loop.

    Outflows are served in their order, except that one which is computed from a later outflow
    is served after it. An inflow then adds to the supply wherever that makes no loop.
    """
    influences = network.influences
    pairs: list[Link] = []
    others: list[Link] = []
    for gate in network.gates:
        names = [key(network.flow(flow, gate.stock).name) for flow in gate.flows]
        pairs += [(later, earlier) for earlier, later in itertools.combinations(names, 2)]
        others += itertools.product(names, [key(n.name) for n in (*gate.debits, *gate.credits)])
        for name in names:
            influences.edges[name] |= influences.reads(gate.rate)
    links = influences.admit(pairs)
    links |= influences.admit(pair[::-1] for pair in pairs if pair not in links)
    # Arrays that read each other as wholes may still have an order element by element.
    links |= {pair for pair in pairs if pair[::-1] not in links}
    return links | influences.admit(others)


def _limit(network: FlowNetwork) -> None:
    links = _order(network)
    supplies: dict[str, Expr] = {}
    rooms: dict[tuple[str, bool], list[tuple[Expr, Variable]]] = defaultdict(list)
    for gate, flow in ((g, flow) for g in network.gates for flow in g.flows):
        name = key(flow.name)
        forward = [other for other in gate.flows if other not in gate.backward]
        credits, debits = (
            network.terms((other for other in side if (name, key(other.name)) in links), gate.stock)
            for side in ((*gate.credits, *gate.backward), (*gate.debits, *forward))
        )
        most = total([gate.rate, *credits], debits)
        if gate.supply and gate.stock.trait("queue"):
            supplies[name] = formula("max(0, most)", most=most)
        else:
            most = network.scarcest(flow, gate.stock, most)
            rooms[name, flow in gate.backward].append((most, gate.stock))
    for name in supplies:
        limits = rooms.pop((name, False), [])
        _serve(network, network.variables[name], supplies, [most for most, _ in limits])
    for (name, backward), limits in rooms.items():
        _restrict(network, network.variables[name], limits, backward)


def _least(values: Sequence[Expr]) -> Expr:
    return reduce(lambda a, b: formula("min(a, b)", a=a, b=b), values)


def _restrict(
    network: FlowNetwork, flow: Variable, limits: Sequence[tuple[Expr, Variable]], backward: bool
) -> None:
    """Elements of a flow that draw on one element of a stock share it in proportion."""
    name, shares = Name(flow.name), [most for most, _ in limits]
    if any(network.spare(name, stock) for _, stock in limits):
        wanted = network.hide_equations(f"{flow.name}#wanted", flow.dims, flow.equations)
        network.drive(flow, wanted)
        share = partial(formula, "if part > 0 then most * part / whole else 0", part=wanted)
        drawn = formula("max(0, part)", part=wanted)
        shares = [share(most=most, whole=network.term(name, of, drawn)) for most, of in limits]
    text = "0 - limited(0 - wanted, most)" if backward else "limited(wanted, most)"
    network.wrap(flow.name, lambda wanted: formula(text, wanted=wanted, most=_least(shares)))


def _serve(
    network: FlowNetwork, flow: Variable, supplies: dict[str, Expr], rooms: list[Expr]
) -> None:
    """An outflow takes all that it can. An overflow waits for the one before to be blocked."""
    queue, value = network.sources[key(flow.name)], supplies[key(flow.name)]
    place = [key(name.name) for name in queue.outflows].index(key(flow.name))
    take = partial(_batches, network, queue, supplies)
    room = _least([*rooms, formula("inf")])
    value = take(place, room) or (formula("limited(a, b)", a=value, b=room) if rooms else value)
    if flow.trait("overflow") and place and (offered := take(place - 1, formula("inf"))):
        text = "if served < offered then value else 0"
        value = formula(text, served=queue.outflows[place - 1], offered=offered, value=value)
    network.drive(flow, value)


def _batches(
    network: FlowNetwork, queue: Variable, supplies: dict[str, Expr], place: int, room: Expr
) -> Expr | None:
    """What an outflow takes, if it leads to a conveyor that tells the queue's batches apart."""
    name = key(queue.outflows[place].name)
    options = network.options[key(network.targets[name].name)] if name in network.targets else {}
    if not options.keys() & {"single", "whole"}:
        return None
    ends = list(itertools.accumulate(network.batches(queue)))
    return formula(
        "_batches(available, room, single, whole, level, inflow, outflow, earlier, ends, count,"
        " previous(0, 1))",
        available=supplies[name],
        room=room,
        single=tree.Number("single" in options),
        whole=tree.Number("whole" in options),
        level=Name(queue.name),
        inflow=total(network.terms(queue.inflows, queue)),
        outflow=total(queue.outflows),
        earlier=total(queue.outflows[:place]),
        ends=numbered(ends or [0]),
        count=tree.Number(len(ends)),
    )


def _hold(network: FlowNetwork, stocks: Sequence[Variable]) -> None:
    """Conveyors and queues move once a step, so their flows hold through Runge-Kutta stages.

    A non-negative stock that feeds one holds its other flows too, or they could overdraw it.
    """
    suppliers: dict[str, list[str]] = defaultdict(list)
    for flow, source in network.sources.items():
        if source.traits and flow in network.targets:
            suppliers[key(network.targets[flow].name)].append(key(source.name))
    held = graph.reachable((key(s.name) for s in stocks if _is_discrete(s)), suppliers)
    flows = {key(f.name) for s in stocks if key(s.name) in held for f in s.inflows + s.outflows}
    for name in flows & network.variables.keys():
        if network.variables[name].kind in ("flow", "aux"):
            network.wrap(name, lambda value: formula("held(value)", value=value))


def _integrate(network: FlowNetwork, stock: Variable) -> None:
    """Give a stock its rate, where that is more than its flows' plain sum."""
    flows = stock.inflows + stock.outflows
    if not (flows and (stock.traits or any(network.spare(flow, stock) for flow in flows))):
        return
    inflows = network.terms(stock.inflows, stock)
    rate = total(inflows, network.terms(stock.outflows, stock))
    if stock.traits and stock.outflows:
        text = "settled(net, level, inflow)"
        rate = formula(text, net=rate, level=Name(stock.name), inflow=total(inflows))
    stock = network.variables[key(stock.name)]
    equations = (tree.Equation("rate", rate, span=stock.span), *stock.equations)
    network.variables[key(stock.name)] = replace(stock, equations=equations)
