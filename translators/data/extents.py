"""How far a zipped workbook's cells reach, found without building any sheet."""

import re
from collections.abc import Iterable, Iterator

Cells = Iterator[tuple[int, int]]  # the row and the column, from 1, of cells with contents

XLSX_TAG = re.compile(rb"<(?:\w++:)?(row|c)(?=[\s/>])(?:[^<>]*?\sr\s*=\s*.(\w{1,30}))?[^<>]*+>")
# A cell with contents that does not plainly have an address of so few letters and digits.
XLSX_FAR = rb'<(?:\w++:)?+c(?=[\s/>])(?! r="[A-Z]{1,%d}+[1-9]\d{,%d}+")[^<>]*+(?<!/)>'
ODS_TAG = re.compile(rb"<table:(?:covered-)?table(-row|-cell)(?=[\s/>])([^<>]*+)>")
ODS_REPEAT = re.compile(rb"number-(?:rows|columns)-repeated\s*=\s*.\+?(\d{1,30})")
XLSB_RECORD = re.compile(rb"([\x80-\xff]?.)([\x80-\xff]{0,3}.)", re.DOTALL)  # its type and size
XLSB_ROW, XLSB_CELLS = 0, range(2, 12)


def exceeds(name: str, content: bytes, limit: int) -> bool:
    """Whether the rectangle from A1 that covers all contents in this part has more cells."""
    if name == "content.xml":
        return any(_area(_ods(each)) > limit for each in re.split(rb"<table:table[\s>]", content))
    if re.search(r"(?i)sheets/.*\.bin$", name):
        return _area(_xlsb(content)) > limit
    for letters in (2, 3, 1):  # short addresses settle it, which is far quicker than counting
        digits = len(str(limit // column_number("Z" * letters))) - 1
        if digits and not re.search(XLSX_FAR % (letters, digits - 1), content):
            return False
    return _area(_xlsx(content)) > limit


def column_number(letters: str) -> int:
    """1 for A, and 27 for AA."""
    return sum((ord(letter) - 64) * 26**n for n, letter in enumerate(reversed(letters)))


def _area(cells: Iterable[tuple[int, int]]) -> int:
    height = width = 0
    for row, column in cells:
        height, width = max(height, row), max(width, column)
    return height * width


def _xlsx(xml: bytes) -> Cells:
    """A row or a cell without an address follows the one before it."""
    row = column = 0
    numbers = {b"": 0}  # of the columns met so far
    for tag in XLSX_TAG.finditer(xml):
        address = tag[2] or b""
        letters = address.rstrip(b"0123456789")
        own = int(address[len(letters) :] or 0)
        if tag[1] == b"row":
            row, column = own or row + 1, 0
            continue
        if letters not in numbers:
            numbers[letters] = column_number(letters.decode().upper())
        column = numbers[letters] or column + 1
        if not tag[0].endswith(b"/>"):
            yield own or row, column


def _ods(xml: bytes) -> Cells:
    row = column = 0
    for tag in ODS_TAG.finditer(xml):
        count = int(repeat[1]) if (repeat := ODS_REPEAT.search(tag[2])) else 1
        row, column = (row + count, 0) if tag[1] == b"-row" else (row, column + count)
        if b"value" in tag[2]:
            yield row, column


def _xlsb(content: bytes) -> Cells:
    row = at = 0
    while record := XLSB_RECORD.match(content, at):
        kind, size = (sum((b & 127) << 7 * n for n, b in enumerate(g)) for g in record.groups())
        place = int.from_bytes(content[record.end() : record.end() + 4], "little") + 1
        at = record.end() + size
        if kind == XLSB_ROW:
            row = place
        elif kind in XLSB_CELLS:
            yield row, place
