"""Stocks, flows, auxiliaries and tables to declarations."""

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from sdcore.compiler.traits.network import total
from sdcore.errors import Fault
from sdcore.syntax import tree
from sdcore.syntax.tree import Expr, Name, Trait
from sdcore.translators.xmile import containers, graphs
from sdcore.translators.xmile.document import Node
from sdcore.translators.xmile.equations import Equations, Vocabulary
from sdcore.translators.xmile.expressions import XMILE
from sdcore.translators.xmile.project import Entity

Options = list[tuple[str, Expr | None]]

CONVEYOR_VALUES = {
    "len": "transit",
    "capacity": "capacity",
    "in_limit": "limit",
    "sample": "sample",
    "arrest": "arrest",
}
CONVEYOR_DEFAULTS = {"capacity": math.inf, "in_limit": math.inf, "sample": 1, "arrest": 0}
CONVEYOR_FLAGS = {
    "discrete": "discrete",
    "exponential_leak": "exponential",
    "batch_integrity": "whole",
    "fifo": "ordered",
}
# Unless this is set, Stella's leaks take their fraction of what earlier zones have left.
LEAKS_OF_INFLOW = "ignore_earlier_zone_losses"
SPREADS = {"even": "even", "dest": "destination", "source": "source"}
UNBOUNDED = tree.Bounds()


class VariableReader:
    def __init__(self, names: Vocabulary, entities: list[Entity]) -> None:
        self.names = names
        # The flows that a conveyor or queue sets, whatever equation Stella has saved with them.
        self.driven: dict[Entity, Entity] = {}
        self.leaks: set[Entity] = set()
        for stock in entities:
            conveyor = stock.mark("conveyor")
            if stock.source or not (conveyor or stock.mark("queue")):
                continue
            flows = [flow for _, flow in self.flows(stock, "outflow") if flow]
            marked = [flow for flow in flows if flow.mark("leak")]
            self.leaks.update((marked or flows[1:]) if conveyor else ())
            self.driven |= {flow: stock for flow in flows if flow not in self.leaks}

    def flows(self, stock: Entity, side: str) -> Iterator[tuple[Name, Entity | None]]:
        for node in stock.node.all(side):
            name = XMILE.unquote(node.text)
            flow = self.names.find(name, stock.prefix)
            yield Name(flow.name if flow else stock.prefix + name, span=node.span), flow

    def declare(self, entity: Entity) -> list[tree.Variable]:
        """The variable, and any that it needs beside it."""
        node, equations = entity.node, Equations(self.names, entity)
        if not entity.source:
            _refuse_unsupported(entity)
        variable = self.described(entity, "flow" if node.tag == "flow" else "aux")
        if entity.source:
            value = Name(entity.source.name, span=node.span)
            if entity.source.node.tag == "gf":
                return []  # it is only ever looked up, and that goes to its source
            kind = variable.kind if entity.origin.node.tag == "flow" else "aux"
            return [replace(variable, kind=kind, equations=(tree.Equation("value", value),))]
        if node.tag == "gf":
            return [self.table(entity)]
        if node.get("kind") == "string":  # Vensim's texts play no part in a run
            return []
        if entity in self.driven:
            return [variable, *self.converted(entity, equations)]
        if not (found := tuple(self.equations(entity, equations))):
            remedy = "Connect it, or write one." if node.get("access") == "input" else "Write one."
            raise Fault.incomplete(f"'{entity.name}' has no equation", node.span, remedy)
        if node.tag == "stock":
            variable = replace(variable, equations=found)
            settings = list(self.settings(entity, equations))
            if amounts := _gathered(variable) if entity.mark("conveyor") else []:
                listed = tree.List(tuple(Name(amount.name) for amount in amounts))
                variable = replace(variable, equations=(tree.Equation("init", listed),))
            return [self.stock(entity, variable, equations), *settings, *amounts]
        if node.tag == "flow":
            traits = tuple(self.flow_traits(entity, equations))
            flow = replace(variable, equations=found, traits=traits)
            return [flow, *self.converted(entity, equations)]
        constant = all(e.role == "value" and is_plain(e.value) for e in found)
        return [replace(variable, kind="param" if constant else "aux", equations=found)]

    def described(self, entity: Entity, kind: tree.Kind) -> tree.Variable:
        node, bounds = entity.node, UNBOUNDED
        if given := node.find("range"):
            with suppress(ValueError):  # a range only guides sliders
                bounds = tree.Bounds(float(given.get("min")), float(given.get("max")))
        return tree.Variable(
            kind,
            entity.name,
            self.names.dimensions.axes(entity.dims, node.span),
            units=" ".join(node.setting("units").split()),
            doc=" ".join(node.setting("doc").replace("\\n", " ").split()),
            group=entity.group,
            bounds=bounds,
            traits=(Trait("overflow"),) if node.find("overflow") else (),
            span=node.span,
        )

    def parts(self, entity: Entity) -> Iterator[tuple[tuple[str, ...], Node]]:
        """The variable's own node and its elements', each with the elements that it is for."""
        yield (), entity.node
        for element in entity.node.all("element"):
            yield self.names.dimensions.where(entity.dims, element.get("subscript")), element

    def equations(self, entity: Entity, equations: Equations) -> Iterator[tree.Equation]:
        """An element takes from the variable the equation or graphical function that it lacks."""
        whole = entity.node
        role: tree.Role = "init" if whole.tag == "stock" else "value"
        if len(listed := whole.all("eqn")) > 1:
            yield from self.listed(entity, listed, role, equations)
            return
        partly, common = _partly(entity), _written(whole, equations)
        shared, graphed = whole.find("gf"), whole.find("element", "gf")
        for where, part in self.parts(entity):
            value = (_written(part, equations) if where else None) or common
            if graph := part.find("gf") or shared:
                value = self.look_up(graph, value or equations.value(Name("std.time")), entity)
            elif graphed and not where:
                continue
            if value and where and partly and _nonnegative(entity, part):
                value = self.names.builtin("max", tree.Number(0), value)
            if value:
                span = (part.find("eqn") or part).span
                yield tree.Equation(role, value, where, span=span)
            if role == "value" and (start := equations.read(part.find("init_eqn"))):
                yield tree.Equation("init", start, where, span=part.span)
            if role == "init" and (rate := equations.read(part.find("netflow"))):
                yield tree.Equation("rate", rate, where, span=part.span)
            elif where and (part.find("inflow") or part.find("outflow")):
                inflows, outflows = (
                    filter(None, map(equations.read, whole.all(side) + part.all(side)))
                    for side in ("inflow", "outflow")
                )
                yield tree.Equation("rate", total(inflows, outflows), where, span=part.span)

    def listed(
        self, entity: Entity, nodes: list[Node], role: tree.Role, equations: Equations
    ) -> Iterator[tree.Equation]:
        """Some converters write one <eqn> after another, for the elements in order."""
        labels = [self.names.dimensions.labels(dim) for dim in entity.dims]
        if (size := math.prod(map(len, labels))) != len(nodes):
            message = f"'{entity.name}' has {len(nodes)} equations for {size} elements"
            remedy = "Give each element an <element> of its own."
            raise Fault.subscripts(message, entity.node.span, remedy)
        for where, node in zip(itertools.product(*labels), nodes, strict=True):
            if value := equations.read(node):
                yield tree.Equation(role, value, where, span=node.span)

    def look_up(self, graph: Node, at: Expr, entity: Entity) -> Expr:
        named = None if graph.children else self.names.find(graph.name, entity.prefix)
        if named:
            return tree.Call(Name(self.names.table(named)), (at,), span=graph.span)
        mode = () if graphs.mode(graph) == "interpolate" else (tree.Text(graphs.mode(graph)),)
        call = self.names.builtin("lookup", graphs.points(graph), at, *mode)
        return replace(call, span=graph.span)

    def table(self, entity: Entity) -> tree.Variable:
        found = []
        for where, part in self.parts(entity):
            if graph := part if part.find("ypts") else part.find("gf"):
                found.append((where, graph))
        found = found or [((), entity.node)]
        modes = {graphs.mode(graph) for _, graph in found if graph.tag == "gf"}
        if len(modes) > 1:
            what = f"looking up '{entity.name}', whose graphical functions differ in type,"
            raise entity.node.unsupported(what, "Give every element the same type.")
        return replace(
            self.described(entity, "table"),
            name=self.names.table(entity),
            equations=tuple(
                tree.Equation("value", graphs.points(graph), where, span=graph.span)
                for where, graph in found
            ),
            mode=modes.pop() if modes else graphs.mode(entity.node),
        )

    def stock(self, entity: Entity, variable: tree.Variable, equations: Equations) -> tree.Variable:
        inflows, outflows = (list(self.flows(entity, side)) for side in ("inflow", "outflow"))
        inflows = [(_arriving(name, flow), flow) for name, flow in inflows]
        ins, outs = (tuple(name for name, _ in side) for side in (inflows, outflows))
        variable = replace(variable, kind="stock", inflows=ins, outflows=outs)
        paired = ([_paired(*flow, equations) for flow in side] for side in (inflows, outflows))
        if (rate := total(*paired)) != total(ins, outs):
            if _limits_flows(entity):
                what = f"a flow over other elements than '{entity.name}', which limits its flows,"
                raise entity.node.unsupported(what, "Give both the same dimensions.")
            with_rate = (tree.Equation("rate", rate, span=variable.span), *variable.equations)
            return replace(variable, equations=with_rate, inflows=(), outflows=())
        options: Options = []
        if conveyor := entity.mark("conveyor"):
            name, options = "conveyor", list(self.conveyor(entity, conveyor, equations))
        elif entity.mark("queue"):
            name = "queue"
        elif _nonnegative(entity):
            return replace(variable, traits=(Trait("nonnegative"),))
        else:
            return variable
        start, *others = variable.equations
        if isinstance(start.value, tree.List) and not others:
            options.append(("contents", start.value))
            variable = replace(variable, equations=())
        return replace(variable, traits=(Trait(name, tuple(options), span=variable.span),))

    def conveyor(
        self, entity: Entity, node: Node, equations: Equations
    ) -> Iterator[tuple[str, Expr | None]]:
        for tag, option in CONVEYOR_VALUES.items():
            if entity.node.find("element", "conveyor", tag):
                yield option, Name(f"{entity.name} conveyor {option}", span=node.span)
            elif value := equations.read(node.find(tag)):
                yield option, value
        yield from ((flag, None) for name, flag in CONVEYOR_FLAGS.items() if node.flag(name))
        leaks = [flow for _, flow in self.flows(entity, "outflow") if flow in self.leaks and flow]
        staggered = len({leak.node.get("leak_start", "0") for leak in leaks}) > 1
        if staggered and not node.flag(LEAKS_OF_INFLOW, not self.names.vendor.stella):
            yield "successive", None
        sources = (self.driven.get(flow) for _, flow in self.flows(entity, "inflow") if flow)
        queued = any(source and source.mark("queue") for source in sources)
        if queued and node.flag("one_at_a_time", node.flag("discrete")):
            yield "single", None

    def settings(self, entity: Entity, equations: Equations) -> Iterator[tree.Variable]:
        """An array for each setting that a conveyor's elements give one by one."""
        for tag, option in CONVEYOR_VALUES.items():
            if not entity.node.find("element", "conveyor", tag):
                continue
            found = [tree.Equation("value", tree.Number(CONVEYOR_DEFAULTS.get(tag, math.nan)))]
            for where, part in self.parts(entity):
                if value := equations.read(part.find("conveyor", tag)):
                    found.append(tree.Equation("value", value, where, span=part.span))
            name = f"{entity.name} conveyor {option}"
            variable = self.described(entity, "aux")
            yield replace(variable, name=name, equations=tuple(found), units="", doc="")

    def flow_traits(self, entity: Entity, equations: Equations) -> Iterator[Trait]:
        node = entity.node
        if entity in self.leaks:
            options: Options = [
                (option, tree.Number(node.number(text)))
                for option, name in (("from", "leak_start"), ("to", "leak_end"))
                if (text := node.get(name))
            ]
            options += [("whole", None)] if node.find("leak_integers") else []
            yield Trait("leak", tuple(options), span=node.span)
        elif _nonnegative(entity) and not _partly(entity):
            yield Trait("nonnegative")
        spread = node.get("spreadflow", "beginning")
        if spread in SPREADS:
            yield Trait("spread", ((SPREADS[spread], None),), span=node.span)
        elif spread == "dist":
            name = XMILE.unquote(node.setting("distrib_eq"))
            profile = self.names.find(name, entity.prefix)
            if not profile or not profile.origin.has_graph:
                what = "spreading an inflow by anything but a graphical function"
                raise node.unsupported(what, "Give its distribution as one.")
            table = Name(self.names.table(profile.origin))
            yield Trait("spread", (("profile", table),), span=node.span)
        elif spread != "beginning":
            raise node.unsupported(f"spreading an inflow as '{spread}'", "Choose another way.")

    def converted(self, flow: Entity, equations: Equations) -> list[tree.Variable]:
        """A flow with a multiplier arrives in other units than it leaves in."""
        if not (factor := equations.read(flow.node.find("multiplier"))):
            return []
        value = tree.Apply("*", (Name(flow.name), factor))
        variable = replace(self.described(flow, "flow"), name=_converted(flow), units="")
        return [replace(variable, equations=(tree.Equation("value", value),))]


def _written(part: Node, equations: Equations) -> Expr | None:
    node = part.find("eqn")
    listed = containers.listed_contents(equations, node)
    return listed or equations.read(part.find("leak")) or equations.read(node)


def _paired(name: Name, flow: Entity | None, stock: Equations) -> Expr:
    """A flow as its stock reads it. The compiler sums one that has more dimensions."""
    if not flow or len(flow.dims) > len(stock.entity.dims):
        return name
    reference, guards = stock.reference(name, name.name, flow)
    return guards.around(reference, stock.names.invalid)


def _limits_flows(stock: Entity) -> bool:
    return bool(stock.mark("conveyor") or stock.mark("queue") or _nonnegative(stock))


def _gathered(stock: tree.Variable) -> list[tree.Variable]:
    """Where each element lists its contents, an array for each place in the lists."""
    lists = [e.value.items for e in stock.equations if isinstance(e.value, tree.List)]
    if not lists or not stock.equations[-1].where:
        return []
    if len(lists) < len(stock.equations) or len(set(map(len, lists))) > 1:
        message = (
            f"contents of different lengths in the elements of '{stock.name}' are not supported"
        )
        raise Fault.unsupported(message, stock.span, "List as many amounts for each element.")
    return [
        tree.Variable(
            "aux",
            f"{stock.name} contents {place}",
            stock.dims,
            tuple(
                replace(e, role="value", value=tree.Number(a) if isinstance(a, float | int) else a)
                for e, a in zip(stock.equations, amounts, strict=True)
            ),
            group=stock.group,
            span=stock.span,
        )
        for place, amounts in enumerate(zip(*lists, strict=True), 1)
    ]


def _arriving(name: Name, flow: Entity | None) -> Name:
    return replace(name, name=_converted(flow)) if flow and flow.node.find("multiplier") else name


def _converted(flow: Entity) -> str:
    return f"{flow.name} converted"


def is_plain(value: Expr) -> bool:
    """Whether it is a number, or a list of them."""
    return isinstance(value, tree.Number | tree.List) and not tree.children(value)


def _nonnegative(entity: Entity, element: Node | None = None) -> bool:
    """An element's own mark, or else the variable's, or else the nearest <behavior>'s."""
    holders = [element or entity.node.find("element"), entity.node]
    for behavior in entity.behaviors:
        holders += [behavior.find(entity.node.tag), behavior]
    marks = (holder.find("non_negative") for holder in holders if holder)
    return next((mark.text.lower() != "false" for mark in marks if mark), False)


def _partly(entity: Entity) -> bool:
    """Whether only some elements are non-negative."""
    elements = entity.node.all("element") if entity.node.find("element", "non_negative") else ()
    return len({_nonnegative(entity, element) for element in elements}) > 1


def _refuse_unsupported(entity: Entity) -> None:
    node = entity.node
    if oven := entity.mark("oven"):
        raise oven.unsupported(f"the oven '{entity.name}'", "Model it as a conveyor with a limit.")
    for tag in ("conveyor", "queue", "leak"):
        if not node.find("element", tag):
            continue
        marks = (element.find(tag) for element in node.all("element"))
        if len({mark and frozenset(mark.element.items()) for mark in marks}) > 1:
            what = f"a {tag} that is not of one kind for all elements of '{entity.name}'"
            raise node.unsupported(what, "Split the array, or set it up as a whole.")
    flow = node.find("element", "inflow") or node.find("element", "outflow")
    if flow and _limits_flows(entity):
        what = f"a flow for one element of '{entity.name}', which limits its flows,"
        raise flow.unsupported(what, "List it for the whole stock.")
    if exception := node.find("except"):
        raise exception.unsupported(f"Vensim's :EXCEPT: in '{entity.name}'", "Open the .mdl file.")
    if node.tag == "stock" and _partly(entity):
        what = f"making only some elements of '{entity.name}' non-negative"
        raise node.unsupported(what, "Mark the whole array.")
