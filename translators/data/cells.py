"""Values that are read from a sheet by their address: `cells(...)`, and Vensim's GET functions."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress, product
from typing import Any

from sdcore.errors import Error, Fault
from sdcore.ir.dimensions import Dimension
from sdcore.support import traces
from sdcore.syntax import tree
from sdcore.syntax.tree import key
from sdcore.translators.data.sheets import BROKEN, Area, Book, Library, Sheet, address, position

Axis = tuple[float, ...]

USAGE = 'Write cells("file", "sheet", "B2"). Points also need the row or column of x: "1".'


def read(
    equation: tree.Equation,
    places: Sequence[str],
    book: Book,
    ranges: Mapping[str, Sequence[str]],
) -> list[tree.Equation]:
    """The equations that hold what a call of `cells` reads, for the `places` on its left.

    `ranges` has the elements of each dimension, by key.
    """

    def labels(names: Sequence[str]) -> list[tuple[str, ...]]:
        return list(product(*(ranges.get(key(name), [name]) for name in names)))

    call: Any = equation.value
    tab, cell, *axis = (text.value for text in call.args[1:])
    link = tree.Link(str(book.path.absolute()), equation=equation)
    elements, span = labels(places), equation.span
    if axis:
        spared = {tuple(map(key, label)) for names in equation.excepts for label in labels(names)}
        found = zip(elements, _series(book, tab, axis[0], cell, len(elements)), strict=True)
        return [
            tree.Equation("value", tree.Points(xs, ys, span=span, link=link), label, span=span)
            for label, (xs, ys) in found
            if not spared or tuple(map(key, label)) not in spared
        ]
    across = next((len(ranges[key(name)]) for name in places[::-1] if key(name) in ranges), 1)
    numbers = tuple(_numbers(book, tab, cell, len(elements) // across, across))
    if len(numbers) == 1:
        return [replace(equation, value=tree.Number(numbers[0], link=link))]
    return [replace(equation, value=tree.List(numbers, span=span, link=link))]


def filled(item: tree.Variable, library: Library, dims: Mapping[str, Dimension]) -> tree.Variable:
    ranges, equations = {word: dimension.elements for word, dimension in dims.items()}, []
    for equation in item.equations:
        if not tree.reads_cells(call := equation.value):
            equations.append(equation)
            continue
        texts = [arg.value for arg in call.args if isinstance(arg, tree.Text)]
        counts = {"table": (4,), "data": (3, 4)}.get(item.kind, (3,))
        if len(texts) < len(call.args) or len(texts) not in counts or call.keywords:
            message = f"this {item.kind} takes {counts[-1]} texts in cells"
            raise Fault.arguments(message, call.span, USAGE)
        equations += read(equation, equation.where or item.dims, library.open(texts[0]), ranges)
    return replace(item, equations=tuple(equations))


def area(book: Book, tab: str, reference: str) -> Area:
    """A named range, or one cell."""
    if area := book.named(reference, tab):
        return area
    sheet = book.sheet(tab)
    row, column = position(reference.partition(":")[0]) or (None, None)
    if row is None or column is None:
        raise Error(f"'{reference}' is neither a cell nor a named range of {sheet.name}")
    return Area(sheet, range(row, row + 1), range(column, column + 1))


def _numbers(book: Book, tab: str, cell: str, down: int, across: int) -> list[float]:
    """The last range runs across, or down if the cell ends in a star."""
    sheet, rows, columns = area(book, tab, cell.strip().removesuffix("*"))
    turned = "*" in cell or (down == len(columns) == 1 and len(rows) == across)
    top, left = rows[0], columns[0]
    height, width = (across, down) if turned else (down, across)
    if top + height > sheet.height or left + width > sheet.width:
        corners = [address(top, left), address(top + height - 1, left + width - 1)]
        raise Error(f"{sheet.name} ends before {':'.join(dict.fromkeys(corners))}")
    steps = ((j, i) if turned else (i, j) for i in range(down) for j in range(across))
    cells = [(top + i, left + j) for i, j in steps]
    values = [sheet.number(*place) for place in cells]
    if gaps := [place for place, value in zip(cells, values, strict=True) if value is None]:
        _refuse_errors(sheet, gaps)
        traces.warn(f"{sheet.place(*gaps[0])} holds no number, and is read as 0")
    return [value or 0.0 for value in values]


def _refuse_errors(sheet: Sheet, cells: Sequence[tuple[int, int]]) -> None:
    if broken := [place for place in cells if BROKEN.fullmatch(sheet.text(*place))]:
        raise Error(f"{sheet.place(*broken[0])} holds the error {sheet.text(*broken[0])}")


def _series(book: Book, tab: str, axis: str, cell: str, count: int) -> Iterator[tuple[Axis, Axis]]:
    """Series that lie side by side, along a row number, a column letter or a range of times."""
    sheet, rows, columns = area(book, tab, cell)
    first = (rows[0], columns[0])
    if named := book.named(axis, tab):
        across = len(named.columns) > 1 or (len(named.rows) == 1 and len(rows) == count)
        cells = [(row, column) for row in named.rows for column in named.columns]
        times = _times(named.sheet, cells)
    else:
        match position(axis):
            case (int(row), None):
                across, cells = True, [(row, column) for column in range(first[1], sheet.width)]
            case (None, int(column)):
                across, cells = False, [(row, column) for row in range(first[0], sheet.height)]
            case _:
                raise Error(f"'{axis}' is not a row, a column or a named range of {sheet.name}")
        times = _times(sheet, cells)
    if not times:
        raise Error(f"{sheet.name} has no times in '{axis}' for the values from {cell} on")
    if (first[0] + count > sheet.height) if across else (first[1] + count > sheet.width):
        raise Error(f"{sheet.name} ends before the {count} series from {cell} on")
    xs, along = tuple(times.values()), [first[across] + at for at in times]
    gaps: list[tuple[int, int]] = []
    for line in range(count):
        block = ([first[0] + line], along) if across else (along, [first[1] + line])
        ys: list[Any] = sheet.numbers(*block)
        if None in ys:
            gaps += (place for place, y in zip(product(*block), ys, strict=True) if y is None)
            given = [y is not None for y in ys]
            yield tuple(compress(xs, given)), tuple(compress(ys, given))
        else:
            yield xs, tuple(ys)
    _refuse_errors(sheet, gaps)
    if mistyped := next((place for place in gaps if re.search(r"\d", sheet.text(*place))), None):
        message = f"'{sheet.text(*mistyped)}' is not a number, and is read as a gap"
        traces.warn(f"{sheet.place(*mistyped)}: {message}")


def _times(sheet: Sheet, cells: Sequence[tuple[int, int]]) -> dict[int, float]:
    """The time at each place that has one. An earlier time after a gap begins another table."""
    times: dict[int, float] = {}
    for place, cell in enumerate(cells):
        if (time := sheet.number(*cell)) is not None:
            if times and place - 1 not in times and time <= times[next(reversed(times))]:
                break
            times[place] = time
    _refuse_errors(
        sheet,
        [cell for at, cell in enumerate(cells) if at not in times and (at - 1 in times or not at)],
    )
    return times
