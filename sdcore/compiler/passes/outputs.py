"""The statements that hand results out."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sdcore import ir
from sdcore.compiler.passes import spoiling
from sdcore.ir import Const, Equation, Expr, Index, Ref, Variable, build
from sdcore.ir.build import op
from sdcore.ir.flat import Flat
from sdcore.ir.program import Column, Request
from sdcore.support.arrays import Floats
from sdcore.syntax.tree import NA


class Saving(NamedTuple):
    row: Variable
    constants: Variable
    columns: tuple[Column | Floats, ...]
    save: tuple[Equation, ...]
    finish: tuple[Equation, ...]


class Shown(NamedTuple):
    """What results show in place of a variable's own value."""

    means: Mapping[Variable, Variable]  # of a flow over the last step
    flags: Mapping[Variable, Variable]  # of where `na` has spoilt it
    exposed: set[Variable]  # to `na`
    unavailable: set[Variable]  # may be `na` itself

    def value(self, variable: Variable, index: Index, own: Expr) -> Expr:
        value = own
        if variable in self.means:
            value = op("if", ir.Step(), Ref(self.means[variable], index), own)
        if variable in self.flags:
            missing = op("or", Ref(self.flags[variable], index), op("==", own, Const(NA)))
        elif variable in self.exposed:
            missing = spoiling.is_huge(own)
        elif variable in self.unavailable:
            missing = op("==", own, Const(NA))
        else:
            return value
        return op("if", missing, build.NAN, value)


def plan(
    request: Request,
    flat: Flat,
    shown: Shown,
    changing: set[Variable],
    known: Mapping[Variable, Floats],
) -> Saving:
    row, constants = Variable("#row", 0), Variable("#constants", 1)
    columns: list[Column | Floats] = []
    copies: dict[Variable, list[Equation]] = {row: [], constants: []}
    for name, element in request.outputs:
        variable = flat.variables[name]
        size = variable.size if element is None else 1
        cells = Index.dense([ir.Axis(size)])
        index = Index(element or 0, cells.terms)
        if variable in known:
            values = known[variable]
            spoilt = abs(values) > spoiling.HUGE if variable in shown.exposed else values == NA
            if (flags := shown.flags.get(variable)) and flags in known:  # as a run would have them
                spoilt = (known[flags] != 0) | (values == NA)
            values = values if request.raw else np.where(spoilt, np.nan, values)
            if not request.dense:
                columns.append(values[index.base : index.base + size])
                continue
            value = build.constant(values, index)
        else:
            value = shown.value(variable, index, Ref(variable, index))
        store = row if request.dense or variable in changing else constants
        columns.append(Column("series" if store is row else "constants", store.size, size))
        target = Index(store.size, cells.terms)
        copies[store].append(Equation(store, "value", tuple(cells.terms), target, value))
        store.size += size
    return Saving(row, constants, tuple(columns), tuple(copies[row]), tuple(copies[constants]))
