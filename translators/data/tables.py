"""Tables laid out by people: where the header is, and which way time runs."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sdcore.errors import Error
from sdcore.running.values import clocks, dates, labels
from sdcore.support import traces
from sdcore.support.arrays import Floats
from sdcore.syntax.tree import key
from sdcore.translators.data import columns, dated
from sdcore.translators.data.columns import NO_MODEL, DataColumn, Terms
from sdcore.translators.data.points import Series, identity
from sdcore.translators.data.sheets import BROKEN, HEADER_ROWS, Book, Cell, Sheet, filled

# A blank corner above the times is what pandas writes.
CORNER = re.compile(r"variables?|names?|series|", re.IGNORECASE)
GAP = re.compile(r"[-–—.?]+|:?n/?a:?|n\.[ad]\.|nan|null|none|missing|#(?!\d).*", re.I)  # noqa: RUF001
TOTAL = re.compile(r"(?:grand |sub)?totale?s?:?|sum(?:me|a)?:?|somme|gesamt|合计|合計|итого", re.I)
QUANTITY = re.compile(r"[-+]?\d[\d.,]* ?[^\W\d]\D*|\(\d[\d.,]*\)")  # `12 kg`, `3k` or `(5)`


class Lines(NamedTuple):
    """A sheet as lines, one for each series, whether these are its columns or its rows."""

    sheet: Sheet
    across: bool

    @property
    def shape(self) -> tuple[int, int]:
        """The number of lines, and of places in each."""
        sheet = self.sheet
        return (sheet.height, sheet.width) if self.across else (sheet.width, sheet.height)

    def at(self, line: int, place: int) -> tuple[int, int]:
        return (line, place) if self.across else (place, line)

    def cells(self, line: int, places: Sequence[int]) -> list[Cell]:
        return self.sheet.cells([line], places) if self.across else self.sheet.cells(places, [line])

    def text(self, line: int, place: int) -> str:
        """A name, without the mark that keeps a spreadsheet from taking it for a formula."""
        return re.sub(r"^'(?=\s*[-=+@])", "", self.sheet.text(*self.at(line, place)))

    def column(self, line: int, heading: str, places: Sequence[int], terms: Terms) -> DataColumn:
        """NaN stands for a gap."""
        cells, words = self.cells(line, places), []
        for number, cell in enumerate(cells if str in map(type, cells) else ()):
            if isinstance(cell, str):
                cells[number] = None
                if BROKEN.fullmatch(cell) or not GAP.fullmatch(cell):
                    words.append(places[number])
        tagging = words or key(heading) in terms.dimensions
        texts = [self.text(line, place) for place in places] if tagging else ()
        if not words:
            return DataColumn(heading, np.array(cells, float), texts)
        mixed = any(cell is not None for cell in cells) or any(map(BROKEN.fullmatch, texts))
        fault = self.fault(line, words[0], "is not a number; leave the cell empty for a gap")
        try:
            for place in words:
                self.sheet.number(*self.at(line, place))
        except Error as doubt:
            fault, mixed = doubt, True
        unread = not (mixed or terms.only_data or terms.needs(heading))
        if unread and all(QUANTITY.fullmatch(self.text(line, place)) for place in words):
            note = self.fault(line, words[0], "and those after it are read as words, not numbers")
            traces.warn(str(note))
        return DataColumn(heading, None, texts, fault, mixed)

    def fault(self, line: int, place: int, problem: str) -> Error:
        return Error(
            f"{self.sheet.place(*self.at(line, place))}: '{self.text(line, place)}' {problem}"
        )


def read_table(path: Path, terms: Terms = NO_MODEL, only: str = "") -> dict[str, Series]:
    """The series on all the sheets that have times, or on the `only` one."""
    book, found = Book(path), {}
    homes: dict[str, str] = {}
    sheets = [book.chosen(only)] if only else list(map(book.sheet, book.names))
    for sheet in sheets:
        if layout := (_dated_layout if terms.calendar else _layout)(sheet, terms):
            view, line, head = layout
            for name, series in _series(view, _clock(view, line, head, terms), head, terms):
                if identity(name) in homes and series is not columns.UNREAD:
                    both = " and ".join(dict.fromkeys([homes[identity(name)], sheet.name]))
                    raise Error(f"'{name}' is given twice in {both}; keep one")
                found[name], homes[identity(name)] = series, sheet.name
    if not found:
        views = (view for sheet in sheets for view in (sheet, sheet.turned()))
        if not terms.calendar and any(dated.header(view, terms) is not None for view in views):
            raise dated.Undated(f"{path} has dates, but {dates.UNDATED}")
        clock = "dates" if terms.calendar else "numbers headed 'time'"
        raise Error(
            f"{path} has no series. It needs a column or a row of {clock}, "
            "and beside it one for each series, headed by its name"
        )
    return found


def _dated_layout(sheet: Sheet, terms: Terms) -> tuple[Lines, int, int] | None:
    """The same as `_layout`, with the model's times in place of whatever tells of them."""
    assert terms.calendar
    if (head := dated.header(view := sheet, terms)) is None:
        head = dated.header(view := sheet.turned(), terms)
    if head is None and (layout := _layout(sheet, terms)):
        view, head = view if layout[0].across else sheet, layout[2]
    if head is None and (head := dated.worded_header(view := sheet)) is None:
        return None
    view, first = dated.timed(view, head, terms)
    return Lines(view.turned() if view.across else view, view.across), first, head


def _layout(sheet: Sheet, terms: Terms) -> tuple[Lines, int, int] | None:
    """Which way time runs, the line of the times, and the place of the names in each line."""
    rows = list(islice(filled(sheet), HEADER_ROWS))
    headings: list[Callable[[str], object]] = [
        labels.TIME.fullmatch,
        terms.is_time,
        CORNER.fullmatch,
    ]
    for heading in headings:
        for number, row in enumerate(rows):
            cells, later = sheet.rows[row], rows[number + 1 : number + 4]
            words = list(takewhile(lambda cell: not isinstance(cell, float), cells))
            for column, word in enumerate(words):
                if not heading(str(word or "")):
                    continue
                below = [text for r in later if (text := sheet.text(r, column))]
                if len(words) < len(cells):
                    # Names follow, each with values. Otherwise this is a note such as `Year, 2020`.
                    named = below and not _starts_number(below[0]) and has_number(sheet, later)
                    if named and not _is_word(sheet.text(later[0], len(words))):
                        return Lines(sheet, across=True), row, column
                elif any(words[column + 1 :]) or (word and any(words[:column])):
                    corner = heading is not headings[-1] or not any(words[: column + 1])
                    if corner and any(map(_starts_number, below)):  # units may come between
                        return Lines(sheet, across=False), column, row
    return None


def _clock(view: Lines, first: int, head: int, terms: Terms) -> int:
    """The line of the times, among those of numbers whose headings could be theirs."""
    sheet, (lines, length) = view.sheet, view.shape

    def numbers(line: int) -> list[float]:
        return [c for c in view.cells(line, range(head + 1, length)) if isinstance(c, float)]

    def counts_rows(line: int) -> bool:
        own = numbers(line)
        return not (view.across or view.text(line, head)) and own == list(range(len(own)))

    rivals = [
        line
        for line in range(first if view.across else 0, lines)
        if line == first
        or (terms.is_time(view.text(line, head)) and not _apart(view, line, first, head))
        or (line == 0 and not view.text(line, head) and not counts_rows(line))
    ]
    if not labels.TIME.fullmatch(view.text(first, head)):
        # A dimension may be called Year.
        rivals = [n for n in rivals if key(view.text(n, head)) not in terms.dimensions] or rivals
        rivals = [line for line in rivals if numbers(line)] or [first]
    try:
        headings = [view.text(line, head) for line in rivals]
        clock = rivals[labels.clock(headings, terms.unit, terms.names)]
        if terms.variables and not (view.across or view.text(clock, head)):
            strays = [n for n in range(clock + 1, lines) if not terms.knows(view.text(n, head))]
            if labels.may_count_rows(numbers(clock), rivalled=any(map(numbers, strays))):
                raise ValueError(f"the first column {labels.ROW_NUMBERS}; head the times 'time'")
        for place in takewhile(
            lambda p: not _is_numeric(sheet, *view.at(clock, p)), range(head + 1, length)
        ):
            labels.check_unit(view.text(clock, head), terms.unit, view.text(clock, place))
        heading, places = view.text(clock, head), range(head + 1, length)
        beside = ([c for c in view.cells(n, places) if dates.is_date(c)] for n in range(lines))
        cyclic = labels.unit_named(heading) in clocks.CYCLES
        parts = cyclic and any(clocks.are_parts(heading, numbers(clock), own) for own in beside)
        if parts or clocks.are_compact(heading, numbers(clock)):
            raise dated.Undated(f"{sheet.name} has dates, but {dates.UNDATED}")
        return clock
    except ValueError as error:
        raise Error(f"{sheet.name}: {error}") from error


def _apart(view: Lines, line: int, clock: int, head: int) -> bool:
    """Whether a column begins a table alongside the first."""
    return line > clock + 1 and not view.across and not view.text(line - 1, head)


def _starts_number(text: str) -> bool:
    """True of dates too, so that they are refused as times and not overlooked."""
    return bool(re.fullmatch(r"[-+.]?\d[-+\d\s.,:/eETQ]*", text))


def _is_word(text: str) -> bool:
    return text[:1].isalpha() and not GAP.fullmatch(text)


def has_number(sheet: Sheet, rows: Sequence[int]) -> bool:
    return any(isinstance(cell, float) for row in rows for cell in sheet.rows[row])


def check_widths(sheet: Sheet, header: int, rows: Iterable[int]) -> None:
    """A number beyond the header's end means that the cells of its row have slipped."""
    width = len(sheet.rows[header])
    for row in rows:
        if any(isinstance(cell, float) for cell in sheet.rows[row][width:]):
            raise Error(
                f"{sheet.name}: row {row + 1} has more cells than the header. "
                "Give each column a name, and put numbers that hold a comma in quotes"
            )


def _is_numeric(sheet: Sheet, row: int, column: int) -> bool:
    return isinstance(sheet.cell(row, column), float)


def _series(view: Lines, clock: int, head: int, terms: Terms) -> Iterator[tuple[str, Series]]:
    sheet, (lines, length) = view.sheet, view.shape
    named = [n for n in range(clock if view.across else 0, lines) if view.text(n, head)]
    blocks: dict[int, list[int]] = {clock: (own := [])}
    for line in named:
        if not _heads_times(view, line, clock, head, terms):
            own.append(line)
        elif line > clock:  # data with other times follow under a further line of times
            blocks[line] = own = []
    headings = {line: view.text(line, head) for own in blocks.values() for line in own}
    valued = [n for n in headings if any(_is_numeric(sheet, *view.at(n, p)) for p in range(length))]
    headings |= zip(valued, _without_run_name([headings[line] for line in valued]), strict=True)
    for first, own in blocks.items():
        places, times = _times(view, first, own, range(head + 1, length))
        if not (own or view.across) and view.cells(first, places) != view.cells(clock, places):
            raise view.fault(first, head, "has no series after it; put times before their values")
        check_widths(sheet, *((first, own) if view.across else (head, places)))
        for line in own:
            _check_named(view, line + 1, head, places)
        found = [view.column(line, headings[line], places, terms) for line in own]
        if all(column.values is not None for column in found):
            times = _unrounded(times)
        yield from columns.series(times, found, terms, sheet.name)


def _heads_times(view: Lines, line: int, clock: int, head: int, terms: Terms) -> bool:
    """A heading like the first, or another word for time that begins a table alongside."""
    heading = view.text(line, head)
    worded = _apart(view, line, clock, head) and terms.is_time(heading)
    worded = worded and not terms.needs(heading)
    return worded or identity(heading) == identity(view.text(clock, head))


def _check_named(view: Lines, line: int, head: int, places: Sequence[int]) -> None:
    """Numbers right beside a series, with no name, come of a merged heading or a split number."""
    if not view.text(line, head):
        for place, cell in zip(places, view.cells(line, places), strict=True):
            if isinstance(cell, float):
                raise view.fault(line, place, "has no name; head each series with its own")


def _times(view: Lines, clock: int, lines: list[int], places: range) -> tuple[list[int], Floats]:
    """The places that have a time. Others, such as units and footnotes, must hold no numbers."""
    found: dict[int, float] = {}
    other = None  # the place of a header with other names
    for place, cell in zip(places, view.cells(clock, places), strict=True):
        if isinstance(cell, float):
            if other is not None:
                raise view.fault(clock, other, "begins another table; put it beside the first")
            found[place] = cell
        elif TOTAL.fullmatch(str(cell)):
            continue
        elif any(_is_numeric(view.sheet, *view.at(line, place)) for line in lines):
            view.sheet.number(*view.at(clock, place))  # raises if it is doubtful
            if str(cell).casefold() == "final" and len(found) > 1:  # Stella's last row
                *_, before, last = found.values()
                found[place] = 2 * last - before
            elif dates.is_date(cell):
                raise dated.Undated(
                    str(view.fault(clock, place, f"is a date, but {dates.UNDATED}"))
                )
            else:
                raise view.fault(
                    clock, place, "is not a time; write a number, or a date like 2024-03-01"
                )
        elif found and cell and (labels.is_time(cell) or CORNER.fullmatch(cell)):
            names = ((view.text(line, place), view.text(line, places[0] - 1)) for line in lines)
            if any(identity(new) != identity(old) for new, old in names):
                other = place
    return list(found), np.array(list(found.values()))


def _unrounded(times: Floats) -> Floats:
    """An export's six digits may be too few to tell its steps apart."""
    if not np.isfinite(times).all() or np.diff(times).all() or times[0] == times[-1]:
        return times
    even = np.linspace(times[0], times[-1], len(times))
    return even if np.allclose(times, even, rtol=5e-6, atol=0) else times


def _without_run_name(names: list[str]) -> list[str]:
    """Vensim may end each name in ` : run`, and Stella begin it with `Run 1: `."""
    pattern = re.compile(r" : [^:]*$|^Run \d+: ")
    if len({found and found[0] for found in map(pattern.search, names)}) > 1:
        return names
    return [pattern.sub("", name, 1).strip() for name in names]
