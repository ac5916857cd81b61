"""A flat model while it is being written."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from sdcore import ir
from sdcore.errors import Error, Report, Span
from sdcore.ir.dimensions import Dimension
from sdcore.ir.flat import Delay, Expansion, Extent, Shape, Timing, Usage
from sdcore.ir.tables import Curve
from sdcore.support import limits
from sdcore.support.calendars import Calendar
from sdcore.syntax import tree
from sdcore.syntax.tree import Check, Expr

if TYPE_CHECKING:
    from sdcore.compiler.flatten.scope import Namespace


@dataclass
class Draft:
    sizes: Mapping[str, int]  # the room to give each computed dimension
    report: Report
    resolve: Callable[[Expr, Any], ir.Expr]  # is passed in, since its module imports this one
    line: tree.Clock
    model: Namespace
    clock: Timing
    calendar: Calendar | None
    variables: dict[str, ir.Variable] = field(default_factory=dict)
    equations: list[ir.Equation] = field(default_factory=list)
    tables: dict[ir.Variable, dict[int, Curve]] = field(default_factory=dict)
    modes: dict[ir.Variable, str] = field(default_factory=dict)
    shapes: dict[ir.Variable, Shape] = field(default_factory=dict)
    most_points: dict[ir.Variable, int] = field(default_factory=dict)  # of any element
    rings: dict[ir.Variable, ir.Variable] = field(default_factory=dict)
    extents: list[Extent] = field(default_factory=list)
    checks: dict[ir.Variable, tuple[Check, Span | None]] = field(default_factory=dict)
    expansions: dict[ir.Expr, Expansion] = field(default_factory=dict)
    namesakes: Counter[str] = field(default_factory=Counter)
    delays: list[Delay] = field(default_factory=list)
    heirs: dict[ir.Variable, list[ir.Variable]] = field(default_factory=dict)
    loops: dict[Dimension, dict[ir.Axis, int]] = field(default_factory=dict)  # along elastic ones
    usages: list[Usage] = field(default_factory=list)
    elements: int = 0
    instances: int = 0  # within the outermost call

    def add(self, variable: ir.Variable) -> ir.Variable:
        """Register a variable. A hidden one whose name is taken gets a number."""
        self.elements += variable.size
        if self.elements > limits.ELEMENTS or len(self.variables) >= limits.VARIABLES:
            raise Error(
                f"with '{(variable.owner or variable).name}' the model passes the limit of "
                f"{limits.ELEMENTS:,} elements or {limits.VARIABLES:,} variables"
            )
        if variable.name in self.variables:
            self.namesakes[variable.name] += 1
            variable.name += f"#{self.namesakes[variable.name]}"
        self.variables[variable.name] = variable
        return variable
