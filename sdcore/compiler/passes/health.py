"""The statements that tell whether a run failed, and which stocks `na` has spoilt."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial, reduce

from sdcore import ir
from sdcore.compiler.passes import spoiling
from sdcore.ir import Equation, Expr, Ref, Variable, build
from sdcore.ir.build import NAN, ONE, ZERO, op, set_cell
from sdcore.support.arrays import Floats, Integers


class Health:
    """Gathers statements for the start, each step, each saved row and the end.

    The first of the `constants` ends as the run's verdict: NaN if it failed, 0 if it reached the
    end, and otherwise the number of steps that it had evaluated when a `while` line stopped it.
    """

    def __init__(
        self, constants: Variable, changing: set[Variable], known: Mapping[Variable, Floats]
    ) -> None:
        self.constants, self.changing, self.known = constants, changing, known
        self.start: list[Equation] = []
        self.step: list[Equation] = []  # before the state moves on
        self.save: list[Equation] = []
        self.end: list[Equation] = []
        self.terms: list[Expr] = [ZERO]  # each is zero while the run is sound, else NaN

    @cached_property
    def broken(self) -> Ref:
        """Remembers what went wrong in earlier steps."""
        self.terms[0] = total = self._total("#broken")
        return total

    def _total(self, name: str) -> Ref:
        self.start.append(Equation(variable := Variable(name), "init", (), ir.ORIGIN, ZERO))
        return Ref(variable)

    def _fails(self, check: Variable, value: Expr) -> Expr:
        axis = ir.Axis(check.size)
        return _any_order([axis], op("if", self._read(check, [axis]), ZERO, value))

    def checks(self, checks: Iterable[Variable]) -> None:
        for check in checks:
            self.terms.append(self._fails(check, NAN))
            if check in self.changing:
                self.step.append(_add(self.broken, self.terms[-1]))

    def stocks(self, rates: Iterable[Equation]) -> None:
        """A stock that is not finite stays so, and so is looked at only at the end."""
        for rate in rates:
            level = Ref(rate.variable, rate.index)
            self.terms.append(_any_order(rate.axes, op("*", level, ZERO)))

    def outputs(
        self, watched: Mapping[Variable, Integers], meant: Mapping[Variable, Variable]
    ) -> None:
        """These elements must be finite in every row, but where their flags excuse them."""
        series: list[Expr] = []
        for variable, elements in watched.items():
            axis = ir.Axis(len(elements))
            index, flags = ir.Index.along(axis, elements), meant.get(variable)
            value = op("*", self._read(variable, index), ZERO)
            value = op("if", self._read(flags, index), ZERO, value) if flags else value
            terms = self.terms if self.changing.isdisjoint((variable, flags)) else series
            terms.append(_any_order([axis], value))
        self.save += [_add(self.broken, total) for total in _sums(series)]

    def verdict(self, endings: Sequence[Variable]) -> list[Equation]:
        """Conclude. What this returns follows each step's values, and notes the first stop."""
        sums, verdict = _sums(self.terms), Ref(Variable("#verdict"))
        self.end += [set_cell(verdict, ZERO), *(_add(verdict, total) for total in sums)]
        if not endings:
            self.end.append(set_cell(Ref(self.constants), verdict))
            return []
        # A run goes on beside the others after its stop, so it is judged at that step.
        stop, due = self._total("#stop"), Ref(Variable("#due"))
        self.end.append(set_cell(Ref(self.constants), op("if", stop, stop, verdict)))
        ended = reduce(partial(op, "+"), (self._fails(ending, ONE) for ending in endings))
        judged = (_add(stop, op("if", due, n, ZERO)) for n in (op("+", ir.Step(), ONE), *sums))
        return [set_cell(due, op("and", op("not", stop), ended)), *judged]

    def spoilt(self, stock: Variable, flags: Variable | None) -> int:
        """The place among the constants of whether `na` has spoilt a stock, or may have."""
        axis = ir.Axis(stock.size)
        found = _any_order([axis], op("abs", self._read(flags or stock, [axis])))
        if not flags:  # a huge value may drain away, but stays in the sum of all steps
            seen = self._total(f"{stock.name}#huge")
            self.step.append(_add(seen, found))
            found = spoiling.is_huge(op("+", seen, found))
        return self._reported(found)

    def tally(self, saved: Iterable[Equation]) -> int:
        """The place of the sum of all rows. If it is finite, nobody need look through them."""
        total = self._total("#tally")
        terms = [_any_order(equation.axes, _unless_missing(equation.value)) for equation in saved]
        self.save += [_add(total, part) for part in _sums(terms)]
        return self._reported(total)

    def _reported(self, value: Expr) -> int:
        place, self.constants.size = self.constants.size, self.constants.size + 1
        self.end.append(set_cell(Ref(self.constants, ir.Index(place)), value))
        return place

    def _read(self, variable: Variable, where: ir.Index | Sequence[ir.Axis]) -> Expr:
        index = where if isinstance(where, ir.Index) else ir.Index.dense(where)
        if variable in self.known:
            return build.constant(self.known[variable], index)
        return Ref(variable, index)


def _unless_missing(shown: Expr) -> Expr:
    """A value as it is before `na` is shown as NaN."""
    return shown.args[2] if type(shown) is ir.Op and shown.args[1:2] == (NAN,) else shown


def _any_order(axes: Sequence[ir.Axis], term: Expr) -> Expr:
    return build.reduce("+", axes, term, ordered=False)


def _add(total: Ref, term: Expr) -> Equation:
    return set_cell(total, op("+", total, term))


def _sums(terms: list[Expr]) -> list[Expr]:
    """Sums of up to 32, each a balanced tree, so that no addition waits long for another."""
    for _ in range(5):
        pairs = zip(terms[::2], terms[1::2], strict=False)
        terms = [op("+", a, b) for a, b in pairs] + terms[len(terms) // 2 * 2 :]
    return terms
