"""Spreadsheet files: through calamine, or through xlrd for the old binary format."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from sdcore.errors import Error
from sdcore.support import limits
from sdcore.support.files import read_bytes
from sdcore.translators.data.extents import column_number, exceeds

Rows = list[list[Any]]  # from A1 on: floats, texts and `Dated`. An error such as `#N/A` is its text
Names = Iterator[tuple[int, str, str]]  # a sheet's number, or -1 for all, a name and its formula

UNCOMPUTED = "#UNCOMPUTED!"  # stands for a formula that no spreadsheet has worked out
FIRST_DAY = datetime(1899, 12, 30)  # day 0 of a spreadsheet's dates
FORMULA = re.compile(
    rb'<c r="([A-Z]{1,3})(\d{1,7})"([^<>]*+)>\s*+<f\b[^<>]*+>(?:[^<>]*+</f>)?\s*+(?:<v>([^<>]*+))?'
)


class Dated(NamedTuple):
    """A number that is shown as a date, a time of day or a duration."""

    text: str
    days: float

    def __str__(self) -> str:
        return self.text


class Workbook:
    def __init__(self, path: Path) -> None:
        self.path, content = path, read_bytes(path)
        with self._reading():
            if not content.startswith((b"PK", b"\xd0\xcf")):
                raise ValueError("it is none; if it is text, end its name in .csv")
            self._file = Zipped(content) if content.startswith(b"PK") else Binary(content)
        self.sheets: list[str] = self._file.sheets

    def cells(self, sheet: str) -> Rows:
        with self._reading():
            return self._file.cells(sheet)

    @cached_property
    def ranges(self) -> dict[tuple[str, str], str]:
        """The formula of each defined name, by sheet (empty for the whole book) and name."""
        with self._reading():
            return {
                (self.sheets[scope].strip().casefold() if scope >= 0 else "", name.casefold()): text
                for scope, name, text in self._file.names()
            }

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # a panic in calamine is not an Exception
            raise Error(f"cannot read {self.path} as a workbook: {error}") from error


class Zipped:
    def __init__(self, content: bytes) -> None:
        from python_calamine import CalamineWorkbook

        self.archive = zipfile.ZipFile(io.BytesIO(content))
        members = self.archive.infolist()
        if sum(member.file_size for member in members) > limits.UNPACKED_BYTES:
            raise ValueError(
                f"it unpacks to more than the limit of {limits.UNPACKED_BYTES >> 20} MiB"
            )
        # Calamine holds a sheet as a full rectangle, and ends the process if that does not fit.
        if any(exceeds(m.filename, self.archive.read(m), limits.SHEET_CELLS) for m in members):
            raise ValueError(
                f"a sheet spans more than the limit of {limits.SHEET_CELLS:,} cells; "
                "delete the stray cells far from A1"
            )
        self.book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        self.sheets = self.book.sheet_names

    def cells(self, sheet: str) -> Rows:
        from python_calamine import CellError

        rows = _rows(self.book, sheet)
        stored = None
        for r, row in enumerate(rows):
            if {float, str}.issuperset(map(type, row)):
                continue
            for c, cell in enumerate(row):
                if isinstance(cell, int):
                    row[c] = float(cell)
                elif isinstance(cell, CellError):
                    row[c] = cell.value
                elif isinstance(cell, date | time | timedelta):
                    stored = stored or _rows(self._unformatted, sheet)
                    row[c] = Dated(str(cell), _days(stored[r][c]))
        for r, c in self._uncomputed(sheet):
            rows += ([] for _ in range(r + 1 - len(rows)))
            rows[r] += [""] * (c + 1 - len(rows[r]))
            rows[r][c] = UNCOMPUTED
        return rows

    @cached_property
    def _unformatted(self) -> Any:
        """The book without its styles. Calamine's dates are rounded, and shifted early in 1900."""
        from python_calamine import CalamineWorkbook

        with zipfile.ZipFile(content := io.BytesIO(), "w") as copy:
            for name in dict.fromkeys(self.archive.namelist()):
                if not name.lower().startswith("xl/styles."):
                    copy.writestr(name, self.archive.read(name))
        content.seek(0)
        return CalamineWorkbook.from_filelike(content)

    def _uncomputed(self, sheet: str) -> list[tuple[int, int]]:
        """Where a program wrote formulas without their values, which calamine gives as blanks."""
        if "xl/workbook.xml" not in self.archive.namelist():
            return []
        formulas = FORMULA.findall(self.archive.read(self._parts[sheet]))
        # Some programs write 0 for every formula, and ask the spreadsheet to work them out.
        asked = self._contents.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
        zeros = asked and all(value in (b"", b"0") for *_, value in formulas)
        return [
            (int(row) - 1, column_number(letters.decode()) - 1)
            for letters, row, attributes, value in formulas
            if zeros or not (value or b't="str"' in attributes or b"inlineStr" in attributes)
        ]

    @cached_property
    def _contents(self) -> ElementTree.Element:
        return ElementTree.fromstring(self.archive.read("xl/workbook.xml"))

    @cached_property
    def _parts(self) -> dict[str, str]:
        """The member of the archive that holds each sheet."""
        members = {name.lower().removeprefix("xl/"): name for name in self.archive.namelist()}
        links = ElementTree.fromstring(self.archive.read(members["_rels/workbook.xml.rels"]))
        targets = {link.get("Id"): link.get("Target", "").lower() for link in links}
        return {
            sheet.get("name", ""): members[targets[link].lstrip("/").removeprefix("xl/")]
            for sheet in self._contents.iterfind("{*}sheets/{*}sheet")
            for attribute, link in sheet.items()
            if attribute.endswith("}id") and link in targets
        }

    def names(self) -> Names:
        """Calamine's Python binding does not give these."""
        if "xl/workbook.xml" not in self.archive.namelist():
            raise ValueError("named ranges are read only from .xlsx, .xlsm and .xls files")
        for name in self._contents.iterfind(".//{*}definedName"):
            yield int(name.get("localSheetId", -1)), name.get("name", ""), name.text or ""


def _rows(book: Any, sheet: str) -> Rows:
    found = book.get_sheet_by_name(sheet, load_merged_cells=False)
    return found.to_python(skip_empty_area=False, preserve_errors=True)


def _days(cell: float | date | time | timedelta) -> float:
    """OpenDocument stores dates and times as such, where Excel stores a count of days."""
    if isinstance(cell, time):
        cell = datetime.combine(FIRST_DAY, cell)
    if isinstance(cell, date):
        cell = datetime.fromisoformat(cell.isoformat()) - FIRST_DAY
    return cell / timedelta(days=1) if isinstance(cell, timedelta) else float(cell)


class Binary:
    """Calamine would read these too, but a damaged one can make it take gigabytes."""

    def __init__(self, content: bytes) -> None:
        import olefile
        import xlrd

        # xlrd's own reader of the container follows a damaged chain of sectors for ever.
        container = olefile.OleFileIO(io.BytesIO(content))
        stream = container.openstream("Workbook" if container.exists("Workbook") else "Book").read()
        if not stream or stream.startswith(olefile.MAGIC):
            raise ValueError("it holds no sheets")
        self.book = xlrd.open_workbook(
            file_contents=stream, on_demand=True, ragged_rows=True, logfile=io.StringIO()
        )
        self.sheets = self.book.sheet_names()

    def cells(self, sheet: str) -> Rows:
        import xlrd

        def value(cell: Any) -> Any:
            if cell.ctype == xlrd.XL_CELL_DATE:
                shown = xlrd.xldate_as_datetime(cell.value, self.book.datemode)
                return Dated(str(shown), cell.value)
            if cell.ctype == xlrd.XL_CELL_ERROR:
                return xlrd.error_text_from_code[cell.value]
            return float(cell.value) if isinstance(cell.value, int) else cell.value

        return [list(map(value, row)) for row in self.book.sheet_by_name(sheet).get_rows()]

    def names(self) -> Names:
        yield from ((n.scope, n.name, n.result.text) for n in self.book.name_obj_list if n.result)
