"""A conveyor as registers: a belt with a slat for each step of the transit time.

Slat 1 is at the exit. In each step the leaks take their part, slat 1 leaves, the others move up,
and what came in is put on. The formulas for one slat are in `stdlib/flows.sd`.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from sdcore.compiler.traits.network import ZERO, FlowNetwork, Gate, formula, total
from sdcore.errors import Fault
from sdcore.syntax import tree
from sdcore.syntax.tree import Expr, Name, Number, Variable, key


class Conveyor:
    def __init__(self, network: FlowNetwork, stock: Variable) -> None:
        self.network, self.stock = network, stock
        self.options = network.options[key(stock.name)]
        outflows = [network.flow(name, stock) for name in stock.outflows]
        self.leaks = [flow for flow in outflows if flow.trait("leak")]
        exits = [flow for flow in outflows if not flow.trait("leak")]
        if len(exits) > 1 or "transit" not in self.options:
            problem = "more than one outflow that is no leak" if exits[1:] else "no transit time"
            remedy = "Give it a transit time and one outflow, and mark any others as leaks."
            raise Fault.flows(f"the conveyor '{stock.name}' has {problem}", stock.span, remedy)
        if any(network.spare(name, stock) for name in stock.outflows):
            message = f"an outflow of '{stock.name}' has more dimensions than the conveyor"
            raise Fault.flows(message, stock.span, "Give both the same dimensions.")
        self.exit = exits[0] if exits else None
        self.slat = f"{stock.name}#slat"
        # The names in the formulas below.
        self.names: dict[str, Expr] = {
            "level": Name(stock.name, span=stock.span),
            "slat": Name(self.slat),
            "discrete": Number("discrete" in self.options),
            "arrest": ZERO,
            "sample": Number(1),
        }
        for word in ("transit", "capacity", "limit", "sample", "arrest"):
            if value := self.options.get(word):
                self.hide(word, value=formula("held(x)", x=value))
        latched = "sample(sample, transit)" if "sample" in self.options else "transit"
        self.hide("duration", value=self.formula(latched))
        self.hide("steps", value=self.formula("_steps(duration)"))

    def formula(self, text: str, **given: Expr) -> Expr:
        return formula(text, **self.names | given)

    def hide(self, word: str, owner: str = "", *, slats: bool = False, **roles: Expr) -> Name:
        dims = (*self.stock.dims, self.slat) if slats else self.stock.dims
        name = f"{owner or self.stock.name}#{word}"
        self.names[word] = found = self.network.hide(name, dims, self.stock.span, **roles)
        return found

    def at(self, array: Name, slat: Expr) -> Name:
        return Name(array.name, (*map(Name, self.stock.dims), slat))

    def stopped(self, flow: Variable | None) -> Expr:
        """Whether a flow has nowhere to go, since it leads to a conveyor that is arrested."""
        target = self.network.targets.get(key(flow.name)) if flow else None
        if target and "arrest" in self.network.options[key(target.name)]:
            return Name(f"{target.name}#arrest")
        return ZERO if flow else Number(1)

    def build(self, *, inspected: bool) -> None:
        """It needs slats if it is `inspected`, that is, if any equation looks at them."""
        network, stock = self.network, self.stock
        self.admit()
        varying = network.influences.varies(key(f"{stock.name}#transit"))
        spread = any(network.flow(name, stock).trait("spread") for name in stock.inflows)
        special = self.options.keys() & {"longest", "arrest", "contents"}
        if self.exit and self.exit.equations:
            message = f"'{self.exit.name}' is set by the conveyor '{stock.name}'"
            raise Fault.flows(message, self.exit.span, "Remove its equation, or mark it as a leak.")
        plain = not (spread or special or inspected or self.leaks)
        plain = plain and self.stopped(self.exit) is ZERO
        inflow = total(network.terms(stock.inflows, stock))
        if varying and "ordered" in self.options:
            if not (plain and self.exit) or "discrete" in self.options:
                message = (
                    f"a changing transit time in the FIFO conveyor '{stock.name}' is supported "
                    "only with one outflow, and no other options than a capacity and a limit"
                )
                remedy = "Let material keep its own time instead."
                raise Fault.unsupported(message, stock.span, remedy)
            text = "_ordered_exit(inflow, duration, level)"
            network.drive(self.exit, self.formula(text, inflow=inflow))
        elif self.exit and plain:
            text = (
                f"{'_timed_exit' if varying else '_pipeline_exit'}(inflow, steps, level, discrete)"
            )
            network.drive(self.exit, self.formula(text, inflow=inflow))
        else:
            self.measure(varying)
            self.belt()

    def admit(self) -> None:
        """Limit the inflows, but for those that other conveyors push in."""
        network, stock = self.network, self.stock
        sources = {name: network.sources.get(key(name.name)) for name in stock.inflows}
        pushed = [name for name, source in sources.items() if source and source.trait("conveyor")]
        free = [name for name in stock.inflows if name not in pushed]
        rates = []
        if "arrest" in self.options:
            rates.append(self.formula("if arrest then 0 else inf"))
        if "limit" in self.options:
            text = "_allowance(limit, used)" if "discrete" in self.options else "limit"
            used = total(network.terms(free, stock))
            rates.append(self.hide("allowance", value=self.formula(text, used=used)))
        network.gates += [Gate(stock, rate, free) for rate in rates]
        if "capacity" in self.options:
            room = self.formula("(capacity - held(level)) / dt")
            network.gates.append(Gate(stock, room, free, stock.outflows, pushed))

    def measure(self, varying: bool) -> None:
        """Declare the slats. A run needs no more of them than it has steps."""
        longest = self.options.get("longest")
        least = "_steps(longest)" if longest else "_run_steps()" if varying else "1"
        room = self.formula(f"max(max(steps), max({least}))", longest=longest or ZERO)
        size = self.network.hide(f"{self.stock.name}#size", (), self.stock.span, init=room)
        slats = tree.Dimension(self.slat, between=(Number(1), size), hidden=True)
        self.network.added.append(replace(slats, span=self.stock.span))
        self.hide("depth", value=self.formula("_depth(steps, size)", size=size))
        self.hide("used", value=self.formula("in_use(slat, steps)"))

    def belt(self) -> None:
        slats, basis = (Name(f"{self.stock.name}#{word}") for word in ("slats", "basis"))
        self.names |= {"slats": slats, "basis": basis, "blocked": self.stopped(self.exit)}
        left, retained = self.leak(slats)
        self.hide("shape", slats=True, init=self.shape(retained))
        self.hide("weight", init=self.formula("sum(shape, over=slat)"))
        if "contents" in self.options:
            self.network.start_at(self.stock, self.names["weight"])
        moved = "_moved(slat, size(slat), here, behind, blocked)"
        behind = self.formula("slat + 1")
        advanced = self.formula(moved, here=left, behind=self.at(left, behind))
        self.hide("moved", slats=True, value=advanced)
        self.hide("added", slats=True, value=total(map(self.placed, self.stock.inflows)))
        first = self.formula("shape * safe_divide(level, weight)")
        following = self.formula("if arrest then slats else moved + added")
        self.hide("slats", slats=True, init=first, next=following)
        if self.leaks and "exponential" not in self.options:
            # What a linear leak would take from each slat in a step, at a fraction of 1.
            text = f"if arrest then basis else {moved} + added / steps"
            first = self.formula("safe_divide(slats, retained) / steps", retained=retained)
            following = self.formula(text, here=basis, behind=self.at(basis, behind))
            self.hide("basis", slats=True, init=first, next=following)
        if self.exit:
            text = "if arrest or blocked then 0 else first / dt"
            self.network.drive(self.exit, self.formula(text, first=self.at(left, Number(1))))

    def leak(self, left: Name) -> tuple[Name, Expr]:
        """What the leaks leave on each slat, and the share of a steady inflow that reaches it."""
        exponential = "exponential" in self.options
        zones: dict[tuple[Expr, Expr], list[Expr]] = defaultdict(list)
        successive = "successive" in self.options and not exponential
        for flow in sorted(self.leaks, key=self.zone_start) if successive else self.leaks:
            options = self.network.options[key(flow.name)]
            start, end = options.get("from") or ZERO, options.get("to") or Number(1)
            equations = flow.equations or (tree.Equation("value", ZERO, span=flow.span),)
            given = self.network.hide_equations(f"{flow.name}#given", flow.dims, equations)
            fraction = self.formula("held(max(0, given))", given=given)
            if successive:
                lost = total(
                    self.formula("f * _zone_before(at, steps, a, b)", f=f, at=start, a=a, b=b)
                    for (a, b), earlier in zones.items()
                    for f in earlier
                )
                fraction = self.formula("f * max(0, 1 - lost)", f=fraction, lost=lost)
            zones[start, end].append(self.hide("fraction", owner=flow.name, value=fraction))
            rate = "slats * dt" if exponential else "basis * steps / _zone_slats(steps, start, end)"
            active = "not (arrest or stopped) and _in_zone(slat, depth, start, end)"
            zone = {"start": start, "end": end, "left": left, "stopped": self.stopped(flow)}
            taken = self.formula(f"if {active} then min(left, fraction * {rate}) else 0", **zone)
            if "whole" in options:
                self.hide("wanted", flow.name, slats=True, value=taken)
                exposed = self.formula(f"({active}) * left", **zone)
                self.hide("open", flow.name, slats=True, value=exposed)
                share = "_whole_share(sum(wanted, over=slat), sum(open, over=slat))"
                self.hide("share", flow.name, value=self.formula(share))
                taken = self.formula("open * share")
            taken = self.hide("taken", flow.name, slats=True, value=taken)
            left = self.hide("left", flow.name, slats=True, value=total([left], [taken]))
            self.network.drive(flow, self.formula("sum(taken, over=slat) / dt"))
        retained: Expr = Number(1)
        for (start, end), fractions in zones.items():
            passed = "_zone_passed(slat, steps, start, end)"
            text = (
                f"retained * max(0, 1 - f * dt) ^ {passed}"
                if exponential
                else f"max(0, retained - f * {passed} / _zone_slats(steps, start, end))"
            )
            leaked = total(fractions)
            retained = self.formula(text, retained=retained, f=leaked, start=start, end=end)
        return left, retained

    def zone_start(self, leak: Variable) -> float:
        start = self.network.options[key(leak.name)].get("from") or ZERO
        if not isinstance(start, Number):
            message = f"the zone of '{leak.name}' must begin at a plain number"
            raise Fault.flows(message, start.span, "Write one, or remove 'successive'.")
        return start.value

    def listed(self, contents: Sequence[float | Expr]) -> Expr:
        """Each slat's part of a list of amounts."""
        stock, count = self.stock, Number(len(contents))
        item = tree.Dimension(f"{stock.name}#item", between=(Number(1), count), hidden=True)
        self.network.added.append(replace(item, span=stock.span))
        equations = [
            tree.Equation("init", value, (*stock.dims, str(number)), span=stock.span)
            for number, amount in enumerate(contents, 1)
            for value in [amount if isinstance(amount, tree.Node) else Number(amount)]
        ]
        dims = (*stock.dims, item.name)
        amounts = self.network.hide_equations(f"{stock.name}#contents", dims, equations)
        amount = self.at(amounts, self.formula("_listed_item(slat, steps, count)", count=count))
        text = "amount * _listed_share(slat, steps, discrete, count)"
        return self.formula(text, amount=amount, count=count)

    def shape(self, retained: Expr) -> Expr:
        """The first contents of each slat, or their proportions."""
        if contents := self.network.contents(self.stock):
            return self.listed(contents)
        return self.formula("retained * _filled(slat, steps, discrete)", retained=retained)

    def placed(self, name: Name) -> Expr:
        """How much of an inflow is put on each slat."""
        flow, options = self.network.flow(name, self.stock), self.network.options[key(name.name)]
        source = self.network.sources.get(key(name.name))
        volume = self.formula("inflow * dt", inflow=self.network.term(name, self.stock))
        if "source" in options and source and flow.trait("leak"):
            taken, other = Name(f"{flow.name}#taken"), Name(f"{source.name}#slat")
            far = "sum(if other > depth or depth == 1 then taken else 0, over=other)"
            self.hide("far", flow.name, value=self.formula(far, taken=taken, other=other))
            return self.formula(
                "if slat == depth then far else if slat > depth then 0 "
                "else _moved(slat, size(other), first, behind, 1)",
                other=other,
                first=self.at(taken, Number(1)),
                behind=self.at(taken, self.formula("slat + 1")),
            )
        if "even" in options:
            return self.formula("if slat <= depth then volume / depth else 0", volume=volume)
        if "destination" in options:
            weight = self.names["moved"]
        elif profile := options.get("profile"):
            weight = self.formula("_profile(slat, depth, table)", table=profile)
        else:
            return self.formula("if slat == depth then volume else 0", volume=volume)
        self.hide("weights", flow.name, slats=True, value=weight)
        self.hide("weighed", flow.name, value=self.formula("sum(weights, over=slat)"))
        text = "volume * if weighed > 0 then weights / weighed else slat == depth"
        return self.formula(text, volume=volume)
