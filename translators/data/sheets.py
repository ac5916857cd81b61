"""The one reader of tables: delimited text and workbooks, as grids of cells."""

import copy
import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, filterfalse, islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from sdcore.errors import Error, suggest
from sdcore.support import limits
from sdcore.support.files import read_text
from sdcore.translators.data import numbers
from sdcore.translators.data.extents import column_number
from sdcore.translators.data.paths import find_file
from sdcore.translators.data.workbooks import UNCOMPUTED, Dated, Workbook

Cell = float | str | None

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
HEADER_ROWS = 100  # searched for the header
SAMPLE_LINES, SAMPLE_WIDTH = 100, 500  # from which the separator is told
# What a formula leaves when it goes wrong. `#N/A` is written on purpose, for a gap.
BROKEN = re.compile(r"#(?!N/A)[A-Z][A-Z/0_]*[!?]|Err:\d+")


def position(reference: str) -> tuple[int | None, int | None] | None:
    """The row and column, counted from 0, of `B3`, `$B$3`, `B` or `3`. None for any other text."""
    match = re.fullmatch(r"\$?([A-Z]{0,3})\$?([1-9][0-9]{0,6})?", reference.strip().upper())
    if not match or not any(match.groups()):
        return None
    column = column_number(match[1])
    return (int(match[2]) - 1 if match[2] else None), (column - 1 if column else None)


def address(row: int, column: int) -> str:
    """`B3` for row 2 and column 1."""
    letters = ""
    while column >= 0:
        letters, column = chr(65 + column % 26) + letters, column // 26 - 1
    return f"{letters}{row + 1}"


class Sheet:
    """Cells counted from 0 at A1. Text that spells a number is one, and a blank cell is None."""

    def __init__(
        self, name: str, written: Sequence[Sequence[Any]], usual_mark: str = ".", in_doubt: str = ""
    ) -> None:
        """`in_doubt` is the decimal mark to take if the numbers do not show theirs."""
        self.name, self._written = name, written
        self.across = False  # whether its rows are the file's columns
        distinct = dict.fromkeys(chain.from_iterable(written))
        read = _read([cell for cell in distinct if type(cell) is not float], usual_mark, in_doubt)
        self.rows: list[list[Cell]] = [list(map(read.get, row, row)) for row in written]
        self.height, self.width = len(written), max(map(len, written), default=0)

    def cell(self, row: int, column: int) -> Cell:
        inside = row < self.height and column < len(self.rows[row])
        return self.rows[row][column] if inside else None

    def cells(self, rows: Sequence[int], columns: Sequence[int]) -> list[Cell]:
        """Across and then down."""
        grid = self.rows
        try:
            return [grid[row][column] for row in rows for column in columns]
        except IndexError:
            return [self.cell(row, column) for row in rows for column in columns]

    def text(self, row: int, column: int) -> str:
        """The cell as a name: `007` keeps its zeros, and a workbook's 2020 gets no decimals."""
        if (cell := self.cell(row, column)) is None:
            return ""
        written = self._written[row][column]
        return written.strip() if isinstance(written, str) else str(cell).removesuffix(".0")

    def number(self, row: int, column: int) -> float | None:
        """None for a blank or a word, and a day number for a date. Doubt is an error."""
        if not isinstance(cell := self.cell(row, column), str):
            return cell
        if isinstance(written := self._written[row][column], Dated):
            return written.days
        if cell == UNCOMPUTED:
            raise Error(
                f"{self.place(row, column)} holds a formula without a saved value. "
                "Open the workbook in a spreadsheet and save it, or write the number"
            )
        if found := numbers.readings(cell):
            meanings = " or ".join(f"{value:.15g}" for value in found.values())
            raise Error(
                f"{self.place(row, column)}: '{cell}' could mean {meanings}. "
                "Save the numbers without thousands separators and with decimal points"
            )
        return None

    def numbers(self, rows: Sequence[int], columns: Sequence[int]) -> list[float | None]:
        cells: list[Any] = self.cells(rows, columns)
        if str not in map(type, cells):
            return cells
        return [self.number(row, column) for row in rows for column in columns]

    def place(self, row: int, column: int) -> str:
        return f"{self.name}, cell {self.address(row, column)}"

    def address(self, row: int, column: int) -> str:
        return address(column, row) if self.across else address(row, column)

    def turned(self) -> "Sheet":
        """With its columns as rows. Messages still give the file's addresses."""
        other = copy.copy(self)
        other.rows = list(map(list, zip_longest(*self.rows)))
        other._written = list(zip_longest(*self._written))
        other.height, other.width, other.across = self.width, self.height, not self.across
        return other

    def changed(self, cells: Mapping[tuple[int, int], Cell]) -> "Sheet":
        other = copy.copy(self)
        other.rows, written = (list(map(list, rows)) for rows in (self.rows, self._written))
        other._written = written
        for (row, column), cell in cells.items():
            if column < len(written[row]):
                other.rows[row][column] = written[row][column] = cell
        return other


def filled(sheet: Sheet) -> Iterator[int]:
    return (r for r, row in enumerate(sheet.rows) if any(cell is not None for cell in row))


def _read(cells: list[Any], usual_mark: str, in_doubt: str) -> dict[Any, Cell]:
    """What each text or date means. Most are simple numbers, which are converted all at once."""
    texts = [cell for cell in cells if type(cell) is str]
    simple = list(filter(numbers.SIMPLE.fullmatch, texts))
    read: dict[Any, Cell] = dict(zip(simple, map(float, simple), strict=True))
    others = {text: text.strip() for text in filterfalse(read.__contains__, texts)}
    mark = numbers.decimal_mark(others.values(), usual_mark, simple) or in_doubt
    if mark != ".":
        others |= zip(simple, simple, strict=True)
    read |= {text: numbers.meaning(own, mark) if own else None for text, own in others.items()}
    read |= {cell: str(cell) for cell in cells if type(cell) is Dated}
    return read


class Area(NamedTuple):
    sheet: Sheet
    rows: range
    columns: range


class Book:
    """A workbook, or a text file as a book of one sheet. Each sheet is read at most once."""

    def __init__(self, path: Path, vendors: bool = False) -> None:
        """With `vendors`, "1,180" in a comma-separated file is 1180, as in Vensim and Stella."""
        self.path, self._vendors, self._workbook = path, vendors, None
        self._sheets: dict[str, Sheet] = {}
        if path.suffix.lower() in WORKBOOKS:
            self._workbook = Workbook(path)
        self.names: list[str] = self._workbook.sheets if self._workbook else [""]

    def sheet(self, name: str = "") -> Sheet:
        """The sheet of that name, or the first. For text, `name` may be the likely separator."""
        if not self._workbook:
            if not self._sheets:
                self._sheets[""] = _delimited(self.path, name, self._vendors)
            return self._sheets[""]
        alike = (n for n in self.names if not name or _fold(n) == _fold(name))
        if (found := name if name in self.names else next(alike, None)) is None:
            remedy = suggest(name, self.names, f"It has: {', '.join(self.names)}")
            raise Error(f"{self.path} has no sheet '{name}'. {remedy}")
        if found not in self._sheets:
            title = f"{self.path}, sheet '{found}'"
            self._sheets[found] = Sheet(title, self._workbook.cells(found))
        return self._sheets[found]

    def chosen(self, name: str) -> Sheet:
        """The sheet that a `sheet` clause names."""
        if not self._workbook:
            raise Error(f"{self.path} is no workbook, so it has no sheet '{name}'")
        return self.sheet(name)

    def named(self, name: str, sheet: str = "") -> Area | None:
        """The range called `name` on `sheet`, or else in the whole workbook."""
        ranges = self._workbook.ranges if self._workbook else {}
        formula = ranges.get((_fold(sheet), _fold(name))) or ranges.get(("", _fold(name)))
        if formula is None:
            return None
        home, _, cells = formula.rpartition("!")
        corners = [position(corner) for corner in cells.split(":")]
        first, last = corners[0], corners[-1]
        if not (home and first and last) or ("!" in home and "," in home):
            raise Error(f"the name '{name}' in {self.path} is {formula}, not one block of cells")
        found = self.sheet(home.strip("'").replace("''", "'"))
        rows = range(first[0] or 0, found.height if last[0] is None else last[0] + 1)
        columns = range(first[1] or 0, found.width if last[1] is None else last[1] + 1)
        return Area(found, rows, columns)


def _fold(name: str) -> str:
    return name.strip().casefold()


class Library:
    """The books that one model reads, each opened once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._paths: dict[str, Path] = {}
        self._books: dict[Path, Book] = {}

    def open(self, name: str) -> Book:
        if name not in self._paths:
            self._paths[name] = find_file(self.folder, name)
        if (path := self._paths[name]) not in self._books:
            self._books[path] = Book(path, vendors=True)
        return self._books[path]


def _delimited(path: Path, likely: str, vendors: bool) -> Sheet:
    text = read_text(path).rstrip("\x1a")  # DOS ends a file with this
    if "\0" in text:
        raise Error(f"{path} is not a table of text; save it as UTF-8, or end its name in .xlsx")
    usual = "," if path.suffix.lower() == ".csv" else "\t"
    candidates = [likely if len(likely) == 1 and likely not in '"\n\r' else usual, ",", "\t", ";"]
    if declared := re.match(r'"?sep=([^"\n])"?\n', text):  # Excel's hint, which it hides
        candidates, text = [declared[1]], text[declared.end() :]
    lines = islice(filter(str.strip, io.StringIO(text)), SAMPLE_LINES)
    sample = [line[:SAMPLE_WIDTH] for line in lines]
    likeliest, *others = dict.fromkeys(candidates)
    rivals = [other for other in others if any(other in line for line in sample)]
    try:
        separator = max([likeliest, *rivals], key=partial(_fit, sample)) if rivals else likeliest
        # An open quote would take in all that follows it, so a last row shows that none is.
        *rows, last = _split(io.StringIO(text.removesuffix("\n") + "\nend"), separator)
    except csv.Error as error:
        raise Error(f"cannot read {path} as a table: {error}; is a quote left open?") from error
    if last != ["end"]:
        raise Error(f"{path}, cell {address(len(rows), len(last) - 1)}: a quote is left open")
    if len(rows) * max(map(len, rows), default=0) > max(limits.SHEET_CELLS, len(text)):
        raise Error(f"{path} spans more than the limit of {limits.SHEET_CELLS:,} cells")
    if separator == "," and "[" in text:
        rows = [_rejoined(row) if "[" in "".join(row) else row for row in rows]
    in_doubt = "." if vendors and separator == "," else ""
    return Sheet(str(path), rows, "," if separator == ";" else ".", in_doubt)


def _split(lines: Any, separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")


def _rejoined(row: list[str]) -> list[str]:
    """Mend names such as `stock[a,b]`, which some programs write without quotes."""
    cells: list[str] = []
    opened = None
    for cell in row:
        cells.append(cell)
        if "[" in cell:
            opened = None if "]" in cell else len(cells) - 1
        elif "]" in cell and opened is not None:
            cells[opened:], opened = [",".join(cells[opened:])], None
    return cells


def _fit(lines: list[str], separator: str) -> tuple[int, int]:
    """How much of the text a separator turns into numbers, and then into how many cells."""
    # Each line is split alone, since it may have been cut short inside a quote.
    rows = (row for line in lines for row in _split([line], separator))
    cells = list(chain.from_iterable(row for row in rows if len(row) > 1))
    numeric = (cell for cell in cells if numbers.is_number(cell.strip()))
    return sum(map(len, numeric)), len(cells)
