"""What is known of a call's arguments before the run, which decides how the call can be written."""

import math
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from sdcore import ir
from sdcore.ir import build, links
from sdcore.ir.flat import Expansion, Flat
from sdcore.running.job import Job
from sdcore.support.arrays import Floats


class Row(NamedTuple):
    """An argument that is the whole last dimension of a variable."""

    source: ir.Ref
    axis: ir.Axis


def control(job: Job, variable: ir.Variable) -> float:
    """The value of a time setting that does not change. A job has them among its inputs."""
    own = (s.values for s in reversed(job.settings) if s.target.variable is variable)
    return float(np.ravel(next(own))[0])


class Facts:
    """`flat` is the job's own, or one with the same sizes."""

    def __init__(self, job: Job, flat: Flat) -> None:
        self.job, self.flat, self.euler = job, flat, job.method == "euler"
        self.span = cache(self._span)

    @cached_property
    def dt(self) -> float:
        return self.value(ir.Ref(self.flat.controls[2]))

    def value(self, node: ir.Expr) -> float:
        """Its value under the present parameters. NaN if that changes, or differs by element."""
        low, high = self.span(node)
        return low if low == high else math.nan

    def on_step(self, time: float) -> bool:
        steps = (time - self.value(ir.Ref(self.flat.controls[0]))) / self.dt
        return math.isfinite(steps) and abs(steps - round(steps)) < 1e-9

    def changes(self, node: ir.Expr) -> bool:
        probe = self._probe(node)
        return links.ticks(probe) or any(n.variable in self.flat.changing for n in probe.reads)

    def _span(self, node: ir.Expr) -> tuple[float, float]:
        """The least and the greatest value that it can have."""
        match node:
            case ir.Const():
                return node.value, node.value
            case ir.Ref() if (values := self._fixed(node.variable.name)) is not None:
                return float(values.min()), float(values.max())
            case ir.Ref() if not node.variable.declaration:
                own = self.flat.definitions.get(node.variable, [])
                if [equation.role for equation in own] == ["value"]:
                    return self.span(own[0].value)
            case ir.Op(name="max"):
                spans = [self.span(arg) for arg in node.args]
                return max(low for low, _ in spans), max(high for _, high in spans)
            case ir.Op() if not any(math.isnan(self.value(arg)) for arg in node.args):
                folded = build.op(node.name, *(ir.Const(self.value(arg)) for arg in node.args))
                if isinstance(folded, ir.Const):
                    return folded.value, folded.value
        return -math.inf, math.inf

    def _fixed(self, name: str) -> Floats | None:
        """Most that matter are plain numbers, for which nothing needs to be compiled."""
        flat = self.job.flat
        variable = flat.variables.get(name)
        if not variable or variable in flat.changing or variable.kind == "table":
            return None
        if variable in flat.controls:
            return np.array([control(self.job, variable)])
        if not variable.declaration:
            return None
        given = any(setting.target.variable is variable for setting in self.job.settings)
        match flat.definitions[variable]:
            case [ir.Equation(value=ir.Const(value))] if variable.size == 1 and not given:
                return np.array([value])
        return self._starts[name]

    @cached_property
    def _starts(self) -> dict[str, Floats]:
        """The values of the variables that never change."""
        flat = self.job.flat
        fixed = [v for v in flat.variables.values() if v not in flat.changing and v.kind != "table"]
        fixed = [v for v in fixed if v.declaration]
        return {v.name: values for v, values in zip(fixed, self.job.at_start(fixed), strict=True)}

    def argument(self, call: Expansion, value: ir.Expr) -> ir.Expr | ir.Variable | None:
        """The value, or the table that the call looks up. None if a format cannot name that."""
        if not isinstance(value, ir.Ref) or (table := value.variable) not in self.flat.looked_up:
            return value
        if table.kind == "table":
            return (
                table if table.size == 1 and self.flat.modes.get(table) == "interpolate" else None
            )
        reads = self.flat.causes.behind([self._probe(call.result)])
        looked_up = any(isinstance(n, ir.Lookup) and n.variable is table for _, n in reads)
        return None if looked_up else value

    def _probe(self, expr: ir.Expr) -> ir.Equation:
        return ir.Equation(self.flat.clock.time, "value", (), ir.ORIGIN, expr)

    def row(self, argument: ir.Expr) -> Row | None:
        if not isinstance(argument, ir.Ref):
            return None
        fill = self.flat.definitions[argument.variable][0]
        source = fill.value
        if not (fill.axes and isinstance(source, ir.Ref) and source.variable.dims):
            return None
        steps = list(source.index.terms.get(fill.axes[-1], ()))
        whole = source.variable.declaration and steps == list(range(source.variable.shape[-1]))
        return Row(source, fill.axes[-1]) if whole else None
