"""Many scenarios in one structure, each behind a switch, for those who cannot compile."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sdcore.compiler.scenarios.layers import Line, all_of
from sdcore.errors import Error
from sdcore.ir import Variable
from sdcore.ir.flat import Flat
from sdcore.running.scenarios import Scenario
from sdcore.running.scenarios.imposing import Imposition, Lifting, entries, involved, is_limited
from sdcore.syntax import tree


class Switch(NamedTuple):
    gates: Sequence[str]  # hidden parameters, which are 0 unless they are set
    changes: set[Variable]
    involves: set[Variable]  # those, and all that its lines read

    def commutes(self, other: "Switch") -> bool:
        return self.changes.isdisjoint(other.involves) and other.changes.isdisjoint(self.involves)


def switched(flat: Flat, earlier: Imposition, scenario: Scenario) -> tuple[Imposition, Switch]:
    """What is imposed so far, and then the lines of a scenario, which hold only if it is on."""
    made = replace(earlier, scenario=scenario, inputs=dict(earlier.inputs))
    steps = [entries(flat, step) for step in scenario.steps]
    every = [entry for step in steps for entry in step]
    gates: list[str] = []

    def gated(line: Line) -> Line:
        gates.append(name := f"{line.change.target.name}#gate{len(made.stages)}.{len(gates)}")
        gate = tree.Variable("param", name, (), (tree.Equation("value", tree.Number(0)),))
        mask = all_of([tree.Name(name), *filter(None, [line.mask])])
        return replace(line, inputs=(*line.inputs, gate), mask=mask)

    for entry in every:
        variable = entry.target.variable
        if reason := flat.why_fixed(variable):
            raise Error(f"it changes '{variable.name}', which {reason}")
        if not variable.declaration or (not entry.change and is_limited(flat, variable)):
            raise Error(f"its value for '{variable.name}' cannot be switched on and off")
    for step in steps:
        if stage := tuple(gated(line) for e in step for line in Lifting(made, flat, e).lines()):
            made.stages += (stage,)
    switch = Switch(gates, {entry.target.variable for entry in every}, involved(flat, every))
    return replace(made, scenario=earlier.scenario), switch
