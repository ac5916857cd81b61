import datetime
import re
import struct
import zipfile

import openpyxl
import pytest
from openpyxl.workbook.defined_name import DefinedName

import sdcore
from sdcore.support import limits
from sdcore.translators.data.extents import exceeds
from sdcore.translators.data.sheets import Book, Library, address, find_file, position


def text_sheet(folder, text):
    (folder / "t.csv").write_text(text, encoding="utf-8")
    return Book(folder / "t.csv").sheet()


@pytest.fixture
def workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "First"
    book.active["B2"], book.active["C2"], book.active["D2"] = 1, " 2,5 ", "#N/A"
    book.active["B3"] = datetime.date(2000, 1, 1)
    second = book.create_sheet("Bob's data")
    second["A1"] = 7
    book.defined_names["Block"] = DefinedName("Block", attr_text="First!$B$2:$C$3")
    second.defined_names["Block"] = DefinedName("Block", attr_text="'Bob''s data'!$A$1")
    book.save(tmp_path / "Book.xlsx")
    return tmp_path / "Book.xlsx"


@pytest.mark.parametrize(("name", "place"), [("A1", (0, 0)), ("Z9", (8, 25)), ("AAA3", (2, 702))])
def test_cell_addresses(name, place):
    assert (position(name), address(*place)) == (place, name)


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("1.5,2", [1.5, 2]),
        ("1,5;2", [1.5, 2]),
        ("1.234,5;2.000", [1234.5, 2000]),
        ('"1,234.5","2,000"', [1234.5, 2000]),
        ("1\u00a0234,5\t\u22122e3", [1234.5, -2000]),
        ("sep=|\n1|2", [1, 2]),
        ("12.5%,$3", [0.125, 3]),
        ("a[x,y],,b", ["a[x,y]", None, "b"]),
        ("1_000,1.2.3", ["1_000", "1.2.3"]),
    ],
)
def test_numbers_as_people_write_them(tmp_path, text, row):
    assert text_sheet(tmp_path, text).rows == [row]


@pytest.mark.parametrize("text", ["0;1.234", '0,"1,234"', "0\t1,234\t2.5\t3,5"])
def test_a_doubtful_number_is_refused(tmp_path, text):
    with pytest.raises(sdcore.Error, match=r"cell B1: '1.234' could mean"):
        text_sheet(tmp_path, text).number(0, 1)


def test_workbook_cells(workbook):
    sheet = Book(workbook).sheet("first")
    assert [sheet.number(1, column) for column in range(5)] == [None, 1, 2.5, None, None]
    assert sheet.text(1, 1) == "1"
    assert sheet.number(2, 1) == 36526  # as Excel counts days


def test_a_sheets_own_name_hides_the_workbooks(workbook):
    book = Book(workbook)
    assert book.named("block")[1:] == (range(1, 3), range(1, 3))
    assert book.named("block", "Bob's data").sheet.rows == [[7]]
    assert book.named("other") is None


def test_a_missing_sheet_is_named(workbook):
    with pytest.raises(sdcore.Error, match=r"no sheet 'Frist'.*'First'"):
        Book(workbook).sheet("Frist")


def test_a_workbook_is_opened_once(workbook):
    library = Library(workbook.parent)
    assert library.open("book.XLSX") is library.open(".\\Book.xlsx")


def test_windows_paths(tmp_path):
    (tmp_path / "Données").mkdir()
    (path := tmp_path / "Données" / "In.csv").touch()
    for name in ("DONNÉES\\in.CSV", "C:\\Users\\me\\model\\Données\\In.csv"):
        assert find_file(tmp_path, name).samefile(path)
    with pytest.raises(sdcore.Error, match=r"cannot find the file 'In.csv'"):
        find_file(tmp_path, "In.csv")


def test_a_workbook_that_unpacks_too_far(workbook, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 2**20)
    with zipfile.ZipFile(workbook, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/more.xml", b" " * 2**21)
    with pytest.raises(sdcore.Error, match="unpacks to more than"):
        Book(workbook)


def test_a_stray_cell_in_the_far_corner(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(sdcore.Error, match="stray cells"):
        Book(tmp_path / "far.xlsx")


@pytest.mark.parametrize(
    ("addresses", "cells"),
    [
        (["ZZ9999"], 702 * 9999),
        (["ZZ1", "A99999"], 702 * 99999),
        (["XFD1", "A999"], 16384 * 999),
        (["XFD1", "A9999"], 16384 * 9999),
        (["Z1048576"], 26 * 1048576),
    ],
)
def test_the_limit_on_cells_is_exact_for_addresses_of_any_length(addresses, cells):
    xml = "".join(f'<c r="{at}"><v>1</v></c>' for at in addresses) + '<c r="XFD1048576" s="1"/>'
    assert exceeds("sheet1.xml", xml.encode(), cells - 1)
    assert not exceeds("sheet1.xml", xml.encode(), cells)


def ods(rows):
    names = ("office", "table", "text")
    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in names)
    table = f'<table:table table:name="S">{rows}</table:table>'
    body = f"<office:body><office:spreadsheet>{table}</office:spreadsheet></office:body>"
    return {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest/>",
        "content.xml": f"<office:document-content {spaces}>{body}</office:document-content>",
    }


def zipped(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


ODS_CELL = '<table:table-cell office:value-type="float" office:value="7"/>'
ODS_BLANKS = '<table:table-cell table:number-columns-repeated="16000"/>'
ODS_MANY = '<table:table-row table:number-rows-repeated="1000000">{}</table:table-row>'


@pytest.mark.parametrize(
    "members",
    [
        ods(ODS_MANY.format(ODS_BLANKS + ODS_CELL)),
        {"xl/worksheets/sheet1.bin": struct.pack("<2BI2BIId", 0, 4, 10**6, 5, 16, 16000, 0, 7)},
        {"xl/worksheets/sheet1.xml": "<x:c s='1' r='xfd1048576'><x:v>7</x:v></x:c>"},
        {"xl/worksheets/sheet1.xml": '<row r="1000000">' + "<c/>" * 99 + "<c><v>7</v></c></row>"},
    ],
    ids=["ods", "xlsb", "other spelling", "no addresses"],
)
def test_a_stray_cell_in_other_forms(tmp_path, members):
    with pytest.raises(sdcore.Error, match="stray cells"):
        Book(zipped(tmp_path / "far.xlsx", members))


def test_blank_cells_to_the_end_of_an_ods_sheet_do_not_count(tmp_path):
    rows = f"<table:table-row>{ODS_CELL}{ODS_BLANKS}</table:table-row>{ODS_MANY.format(ODS_BLANKS)}"
    assert Book(zipped(tmp_path / "t.ods", ods(rows))).sheet().rows == [[7]]


@pytest.mark.parametrize("size", [0, 10, 1000])
def test_a_workbook_cut_short(workbook, size):
    workbook.write_bytes(workbook.read_bytes()[:size])
    with pytest.raises(sdcore.Error, match="as a workbook"):
        Book(workbook)


@pytest.mark.parametrize(
    "content", [b"time,x\n0,1\n" * 200, bytes.fromhex("d0cf11e0a1b11ae1") * 300]
)
def test_an_old_workbook_that_is_none(tmp_path, content):
    (tmp_path / "old.xls").write_bytes(content)
    with pytest.raises(sdcore.Error, match="as a workbook"):
        Book(tmp_path / "old.xls")


@pytest.mark.parametrize("shown", ["h:mm", "[h]:mm:ss", "yyyy-mm-dd"])
def test_a_cells_format_does_not_change_its_number(tmp_path, shown):
    stored = [0, 0.25, 1 / 7, 1.5, 30, 59, 60, 61, 45000.125]
    book = openpyxl.Workbook()
    book.active.append(stored)
    for cell in book.active[1]:
        cell.number_format = shown
    book.save(tmp_path / "t.xlsx")
    sheet = Book(tmp_path / "t.xlsx").sheet()
    assert [sheet.number(0, at) for at in range(len(stored))] == pytest.approx(stored, rel=1e-15)


def test_a_model_reads_a_comma_between_commas_as_thousands(tmp_path):
    (tmp_path / "t.csv").write_text('950,"2,340"')
    assert Library(tmp_path).open("t.csv").sheet(",").rows == [[950, 2340]]
    (tmp_path / "u.csv").write_text('"0,5","2,340"')
    assert Library(tmp_path).open("u.csv").sheet(",").rows == [[0.5, 2.34]]


def with_formula(folder, saved):
    """A1 holds a formula, and `saved` in place of the empty value that openpyxl leaves."""
    book = openpyxl.Workbook()
    book.active["A1"] = "=2*3"
    book.save(folder / "t.xlsx")
    with zipfile.ZipFile(folder / "t.xlsx") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    part = "xl/worksheets/sheet1.xml"
    members[part] = re.sub(rb"<v ?/>|<v></v>", saved, members[part])
    return Book(zipped(folder / "t.xlsx", members)).sheet()


@pytest.mark.parametrize("saved", [b"", b"<v/>", b"<v></v>", b"<v>0</v>"])
def test_a_formula_that_was_never_worked_out(tmp_path, saved):
    assert with_formula(tmp_path, b"<v>6</v>").number(0, 0) == 6
    with pytest.raises(sdcore.Error, match="cell A1 holds a formula without a saved value"):
        with_formula(tmp_path, saved).number(0, 0)
