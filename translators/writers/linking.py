"""Putting back the links to files from which a model's values were read."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from sdcore.errors import Error, Report
from sdcore.syntax import tree
from sdcore.syntax.dates import calendar_of
from sdcore.syntax.links import filed, link_of
from sdcore.syntax.tree import Equation, Link, Variable, key
from sdcore.translators.data import constants
from sdcore.translators.data.columns import Terms
from sdcore.translators.data.series import identity, read_series


class Linker:
    """Paths become relative to `folder`. What a link would not bring back stays written in."""

    def __init__(self, module: tree.Module, folder: Path) -> None:
        self.clock, self.folder = module.clock, folder.resolve()
        self.dated = calendar_of(module, Report()) is not None
        self.kept: dict[str, list[str]] = defaultdict(list)  # the variables, by file
        terms = Terms(module.clock.units)
        self.series = cache(lambda file, sheet: read_series(file, terms=terms, sheet=sheet))

    @property
    def notes(self) -> Iterator[str]:
        for file, names in self.kept.items():
            which = f"'{names[0]}'" + (f" and {len(names) - 1} more" if names[1:] else "")
            yield f"the values of {which} are written in, and no longer follow {Path(file).name}"

    def linked(self, node: Any) -> Any:
        if isinstance(node, tree.Module | tree.Component):
            return replace(node, body=tuple(map(self.linked, node.body)))
        if isinstance(node, tree.Dimension) and (link := _present(node.link)):
            return replace(node, elements=(), file=self._path(link), sheet=link.sheet)
        if not (isinstance(node, Variable) and _files(node)):
            return node
        for file in _files(new := self._by_name(self._by_address(node))):
            self.kept[file].append(node.name)
        return new

    def _path(self, link: Link) -> str:
        path = Path(link.file).resolve()
        near = path.drive == self.folder.drive
        return Path(os.path.relpath(path, self.folder) if near else path).as_posix()

    def _by_address(self, item: Variable) -> Variable:
        if self.dated and item.kind == "data":  # `cells` gives a calendar no series
            return item
        equations: dict[int, Equation] = {}
        for equation in item.equations:
            link = _present(link_of(equation.value))
            if link and link.equation and tree.reads_cells(call := link.equation.value):
                call = replace(call, args=(tree.Text(self._path(link)), *call.args[1:]))
                whole = link.equation.where == item.dims and len(set(item.dims)) == len(item.dims)
                where = () if whole else link.equation.where
                equations[id(link)] = replace(link.equation, value=call, where=where)
            else:
                equations[id(equation)] = equation
        return replace(item, equations=tuple(equations.values()))

    def _by_name(self, item: Variable) -> Variable:
        candidate = _as_data(item) if self.clock.method == "euler" else item
        if not (found := filed(candidate)):
            return item
        new, link = found
        if key(link.heading) != key(item.name) or not _present(link):
            return item
        if link.vendors and not self._reads_alike(new, candidate):
            return item
        order = None if new.order == self.clock.order else new.order
        return replace(new, file=self._path(link), order=order)

    def _reads_alike(self, new: Variable, old: Variable) -> bool:
        """Whether `from` finds in a file what a vendor's own reader found."""
        with suppress(Error):
            if new.kind == "data":
                found = {identity(n): s for n, s in self.series(new.file, new.sheet).items()}
                labels = (
                    f"{old.name}[{','.join(e.where)}]".removesuffix("[]") for e in old.equations
                )
                points = [
                    (s := found.get(identity(label))) and (*map(tuple, s[:2]),) for label in labels
                ]
                return [e.value for e in old.equations] == [p and tree.Points(*p) for p in points]
            if new.kind == "param" and not new.dims:
                again = constants.fill(tree.Module((new,), self.clock))
                return not again.faults and again.body[0].equations == old.equations  # type: ignore[union-attr]
        return False


def _files(item: Variable) -> Collection[str]:
    """Those that any of its values were read from."""
    links = filter(None, map(link_of, tree.walk(*tree.expressions(item))))
    return {link.file: None for link in links}


def _present(link: Link | None) -> Link | None:
    """A file that has gone since it was read, as a temporary one has, is no place for values."""
    return link if link and os.path.isfile(link.file) else None


def _as_data(item: Variable) -> Variable:
    """An auxiliary that only reads imported points at the time is a data series."""
    modes, equations = set(), []
    for equation in item.equations:
        match equation.value:
            case tree.Call(
                tree.Name("lookup" | "std.lookup"),
                (tree.Points(link=Link()) as points, tree.Name("time" | "std.time"), *how),
            ):
                modes |= {mode.value for mode in how if isinstance(mode, tree.Text)} or {
                    "interpolate"
                }
                equations.append(replace(equation, value=points))
    if item.kind != "aux" or len(modes) != 1 or len(equations) < len(item.equations):
        return item
    return replace(item, kind="data", equations=tuple(equations), mode=modes.pop())
