"""The GET functions that read files. What they read becomes part of the model."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING

import numpy as np

from sdcore.errors import Error, Fault, ModelError, suggest
from sdcore.support import limits
from sdcore.support.files import PathLike
from sdcore.syntax import tree
from sdcore.syntax.tree import Expr, key
from sdcore.translators.data.paths import find_file
from sdcore.translators.data.points import Series, identity
from sdcore.translators.vensim.catalogue import subscripted
from sdcore.translators.vensim.equations import Definition
from sdcore.translators.vensim.functions import READERS
from sdcore.translators.vensim.outline import called
from sdcore.translators.vensim.subscripts import Subscripts

if TYPE_CHECKING:
    from sdcore.translators.data.sheets import Library


class Files:
    def __init__(
        self,
        folder: Path,
        given: Mapping[str, PathLike],
        listed: Sequence[str],
        strings: Mapping[tuple[str, ...], str],
    ) -> None:
        """An alias means what the caller has `given`, or else what the settings have `listed`."""
        self.folder, self.strings = folder, strings
        pairs = (line.partition("=")[::2] for line in listed)
        self.aliases = {_alias(alias): path for alias, path in pairs if path}
        self.aliases |= {_alias(alias): str(Path(path).absolute()) for alias, path in given.items()}
        self.dataset = cache(self._dataset)

    @cached_property
    def library(self) -> "Library":
        """Most models read no files, and need not wait for the readers to be imported."""
        from sdcore.translators.data.sheets import Library

        return Library(self.folder)

    def elements(self, call: tree.Call) -> list[str]:
        """The elements of a range: the cells that are not blank, across and then down."""
        from sdcore.translators.data import cells
        from sdcore.translators.data.sheets import position

        if called(call) not in READERS or not called(call).endswith("subscript"):
            raise Fault.unsupported("a range cannot be computed", call.span, "List its elements.")
        with self.blame(call) as (file, tab, first, last, prefix):
            book = self.library.open(self.path(file))
            sheet, rows, columns = cells.area(book, tab, first)
            if position(first):
                row, column = position(last) or (None, None)
                rows = range(rows[0], sheet.height if row is None else min(sheet.height, row + 1))
                columns = range(columns[0], sheet.width if column is None else column + 1)
            names = [sheet.text(row, column) for row in rows for column in columns]
            if not any(names):
                raise Error(f"{sheet.name} has no names from '{first}' to '{last}'")
            return [prefix + name for name in names if name]

    def equations(self, piece: Definition, subscripts: Subscripts) -> list[tree.Equation]:
        """Those that hold what a GET function reads."""
        from sdcore.translators.data import cells

        call, span = piece.value, piece.span
        assert isinstance(call, tree.Call)
        _, origin, what = called(call).split("_")
        left = subscripts.labels(piece.where, span)
        with self.blame(call) as args:
            if what == "subscript":
                raise Error("it defines a range, so it must follow a colon")
            if origin != "vdf":
                # In `.sd` the first cell comes before the row or column of the times.
                texts = tuple(map(tree.Text, (*args[:2], *args[:1:-1])))
                own = (name for names in (piece.where, *piece.excepts) for name in names)
                ranges = {
                    key(n): subscripts.members(n, span) for n in own if key(n) in subscripts.ranges
                }
                value: Expr = tree.Call(tree.Name("cells"), texts)
                whole = tree.Equation("value", value, piece.where, piece.excepts, span=span)
                return cells.read(whole, piece.where, self.library.open(self.path(args[0])), ranges)
            labels = list(left)
            series = self.series(args[0], args[1], len(labels), subscripts)
            link = tree.Link(self.path(args[0]))  # which `.sd` cannot keep
            if what == "constants":
                numbers = tuple(_value_at(each, float(args[2])) for each in series)
                value = tree.List(numbers, span=span) if numbers[1:] else tree.Number(*numbers)
                value = replace(value, link=link)
                return [tree.Equation("value", value, piece.where, piece.excepts, span=span)]
            spared = {label for names in piece.excepts for label in subscripts.labels(names, span)}
            points = (_rescaled(each, float(args[2]), float(args[3])) for each in series)
            return [
                tree.Equation("value", replace(own, span=span, link=link), label, span=span)
                for label, own in zip(labels, points, strict=True)
                if label not in spared
            ]

    @contextmanager
    def blame(self, call: tree.Call) -> Iterator[list[str]]:
        """The call's arguments. What goes wrong in using them is a fault of the call."""
        record = READERS[called(call)]
        record.check(call)
        try:
            yield [self.literal(arg) for arg in call.args]
        except ModelError:
            raise
        except (Error, ValueError) as error:
            raise Fault.file(f"{record.name}: {error}", call.span) from error

    def literal(self, arg: Expr) -> str:
        match arg:
            case tree.Text(value) | tree.Number(value):
                return str(value)
            case tree.Name() if subscripted(arg) in self.strings:
                return self.strings[subscripted(arg)]
        remedy = "Write text in single quotes, a string variable or a plain number."
        raise Fault.unsupported("the argument is not known when the file is read", arg.span, remedy)

    def path(self, name: str) -> str:
        """An alias that nothing defines is often the file's own name."""
        return self.aliases.get(_alias(name), name[1:]) if name.startswith("?") else name

    def _dataset(self, name: str) -> dict[str, Series]:
        from sdcore.translators.data.series import read_series

        name = self.path(name)
        name += "" if PureWindowsPath(name).suffix else ".vdf"
        found = read_series(find_file(self.folder, name))
        return {identity(label): series for label, series in found.items()}

    def series(self, file: str, name: str, count: int, subscripts: Subscripts) -> list[Series]:
        """The name's ranges are the model's, but its elements need only be in the file."""
        labels = [""]
        if match := re.fullmatch(r"(.*)\[(.*)\]\s*", name):
            name = match[1]
            for part in match[2].split(","):
                elements = subscripts.elements.get(key(part), [part])
                if len(labels) * len(elements) > limits.DIMENSION_ELEMENTS:
                    raise Error(f"it reads at most {limits.DIMENSION_ELEMENTS:,} elements")
                labels = [f"{label},{element}" for label in labels for element in elements]
        if len(labels) != count:
            raise Error(f"'{name}' does not have the {count} elements that the left side has")
        dataset = self.dataset(file)
        labels = [f"{name}[{label[1:]}]" if label else name for label in labels]
        found = [dataset.get(identity(label)) for label in labels]
        if not any(found):
            raise Error(f"{file} has no '{labels[0]}'. {suggest(labels[0], dataset)}".strip(". "))
        return [each or Series(np.empty(0), np.empty(0)) for each in found]


def _alias(name: str) -> str:
    return name.strip().removeprefix("?").casefold()


def _value_at(series: Series, time: float) -> float:
    if not len(series.values):
        return tree.NA
    return float(series.values[0] if series.constant else np.interp(time, *series))


def _rescaled(series: Series, start: float, slope: float) -> tree.Points:
    times = np.zeros(1) if series.constant else series.times
    times = start + slope * times if slope > 0 else times
    return tree.Points(tuple(times.tolist()), tuple(series.values.tolist()))
