"""Tables. A way of reading that the target lacks is built from tables that only interpolate."""

from functools import cache

import numpy as np

from sdcore import ir
from sdcore.ir import tables
from sdcore.ir.tables import Curve
from sdcore.running.values import settings
from sdcore.support.arrays import Integers
from sdcore.syntax import tree
from sdcore.syntax.tree import Expr, Number
from sdcore.translators.writers import arithmetic, ranges
from sdcore.translators.writers.plain import Roles
from sdcore.translators.writers.variables import Variables

EXTRAPOLATED = "inside + min(x - first, 0) * before + max(x - last, 0) * after"


def _derive(curve: Curve | None, mode: str, part: str) -> Curve:
    """A stepwise reading is `levels(trunc(steps(x)))`: the step's number, and then its level."""
    if curve is None or not len(curve.xs):
        level = np.zeros(1) if part == "steps" else tables.segments(curve, mode)[0, 3:4]
        return Curve(np.zeros(1), level)
    if part == "table":
        return tables.curve(curve.ys, curve.xs) if mode == "invert" else curve
    if mode == "forward":  # numbered from the end, so that rounding down moves forward
        numbers = np.arange(len(curve.xs), dtype=float)
        return Curve(curve.xs, numbers[::-1]) if part == "steps" else Curve(numbers, curve.ys[::-1])
    rows = tables.segments(curve, mode)
    breaks, numbers = rows[1:, 0], np.arange(len(rows), dtype=float)
    if part == "steps":
        return Curve(np.append(breaks[0] - max(1, abs(breaks[0])), breaks), numbers)
    return Curve(numbers, rows[:, 3])


def _parted(curve: Curve, early: bool) -> Curve:
    """Of two points at one x, move one a hair aside, so that every tool reads the `early` one
    there, or else the late one.
    """
    if len(set(curve.xs.tolist())) == len(curve.xs):
        return curve
    xs, ys = curve.xs.copy(), curve.ys
    twice, gap = np.flatnonzero(np.diff(xs) == 0), np.spacing(max(1, np.abs(xs).max()))
    xs[twice + early] += gap if early else -gap
    # A table is level beyond a jump at its end, so extrapolation must not take the jump's slope.
    if 0 in twice:
        xs, ys = np.append(xs[0] - 2 * gap, xs), np.append(ys[0], ys)
    if len(curve.xs) - 2 in twice:
        xs, ys = np.append(xs, xs[-1] + 2 * gap), np.append(ys, ys[-1])
    return Curve(xs, ys)


def points(curve: Curve) -> tree.Points:
    xs, ys = curve.xs.tolist(), curve.ys.tolist()
    if len(xs) == 1:  # some tools need two
        xs, ys = [xs[0], xs[0] + max(1, abs(xs[0]))], ys * 2
    return tree.Points(tuple(xs), tuple(ys))


class Lookups:
    def __init__(self, variables: Variables) -> None:
        self.variables, self.flat, self.target = variables, variables.flat, variables.target
        self.overrides = settings.curves(variables.job.settings)
        self.curves = cache(self._curves)

    def _curves(self, table: ir.Variable) -> tuple[list[Curve | None], Integers]:
        """Each element's points, and the number of the first element that has the same."""
        known = {**self.flat.tables.get(table, {}), **self.overrides.get(table, {})}
        curves = [known.get(at) for at in range(table.size)]
        firsts: dict[int, int] = {}
        return curves, np.array([firsts.setdefault(id(c), at) for at, c in enumerate(curves)])

    def curve(self, table: ir.Variable, index: ir.Index) -> Curve | None:
        curves, alike = self.curves(table)
        return curves[int(ranges.uniform(alike, index))]

    def carried(self, mode: str) -> str:
        """How a table that is meant to be read this way is declared."""
        return mode if mode in self.target.table_modes else "interpolate"

    def roles(self, table: ir.Variable, index: ir.Index, mode: str, part: str = "table") -> Roles:
        curve = _derive(self.curve(table, index), mode, part)
        early = self.flat.line.rules == "vensim" and table.kind != "data" and mode != "invert"
        if (mode, part) == ("forward", "steps"):
            early = True
        elif part != "table" or mode == "hold":
            return {"value": points(curve)}
        if early != self.target.early:
            curve = _parted(curve, early)
        return {"value": points(curve)}

    def table(self, table: ir.Variable, index: ir.Index, mode: str, part: str = "table") -> Expr:
        variables = self.variables
        if variables.is_awaited(table):
            what = f"it looks up '{table.name}', which has no values"
            raise variables.refuse(what, "Give them with data= (--data).")
        own = part == "table" and mode == self.carried(self.flat.modes.get(table, ""))
        if own and table.kind == "table" and table.declaration and table not in variables.apart:
            dims = [variables.ranges.written[dimension] for dimension in table.dims]
            return tree.Name(variables.spelled[table], variables.ranges.subscripts(dims, index))
        return variables.helper(
            (table, ranges.identity(index), mode, part),
            part,
            index.terms,
            lambda chosen: self.roles(table, ranges.view(index, chosen), mode, part),
            mode=self.carried(mode if part == "table" else ""),
        )

    def read(self, node: ir.Lookup, index: ir.Index, x: Expr) -> Expr:
        table, mode = node.variable, node.mode

        def at(value: Expr, mode: str, part: str = "table") -> Expr:
            name = self.table(table, index, mode, part)
            assert isinstance(name, tree.Name)
            return tree.Call(name, (value,))

        if mode in ("interpolate", *self.target.table_modes):
            return at(x, mode)
        # PySD lacks these functions, so they are kept only where the model itself asked for them.
        native = self.target.natives.builtin("lookup", 2, tree.Text(mode))
        if native and table.kind == "table" and mode != self.flat.modes.get(table, mode):
            return arithmetic.call(native, self.table(table, index, "interpolate"), x)
        if mode == "invert":
            return at(x, mode)
        if mode != "extrapolate":
            step = arithmetic.apply("trunc", [at(x, mode, "steps")], self.target)
            return at(step, mode, "levels")
        low, high = tables.segments(self.curve(table, index), mode)[[0, -1]]
        ends = {"first": low[2], "before": low[4], "last": high[2], "after": high[4]}
        values = {name: Number(float(value)) for name, value in ends.items()}
        inside = {"x": x, "inside": at(x, "interpolate")}
        return arithmetic.formula(EXTRAPOLATED, values | inside, self.target)
