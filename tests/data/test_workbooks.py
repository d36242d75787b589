"""Workbooks in each format, with cells that have an error or a formula in place of a number."""

import zipfile

import openpyxl
import pytest
import xlsxwriter
import xlwt

SOURCE = "type: f64, file: {}, column: Price"
ODS = """<?xml version="1.0" encoding="UTF-8"?>
<office:document-content xmlns:office="urn:oasis:names:tc:opendocument:xmlns:office:1.0"
  xmlns:table="urn:oasis:names:tc:opendocument:xmlns:table:1.0"
  xmlns:text="urn:oasis:names:tc:opendocument:xmlns:text:1.0"
  xmlns:calcext="urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0">
<office:body><office:spreadsheet><table:table table:name="Data">{}</table:table></office:spreadsheet>
</office:body>
</office:document-content>"""
ODS_ERROR = (
    'table:formula="of:=NA()" office:value-type="string" office:string-value="" calcext:value-type="error"'
)


def save_xlsx(path, cells):
    book = openpyxl.Workbook()
    for cell in cells:
        book.active.append([cell])
    book.save(path)


def save_xls(path, cells):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    for row, cell in enumerate(cells):
        sheet.row(row).set_cell_error(0, "#N/A!") if cell == "#N/A" else sheet.write(row, 0, cell)
    book.save(str(path))


def save_ods(path, cells):
    def row(cell):
        kind = 'office:value-type="string"' if isinstance(cell, str) else 'office:value-type="float"'
        attributes = (
            ODS_ERROR
            if cell == "#N/A"
            else kind
            if isinstance(cell, str)
            else f'{kind} office:value="{cell}"'
        )
        inside = f"<table:table-cell {attributes}><text:p>{cell}</text:p></table:table-cell>"
        return f"<table:table-row>{inside}</table:table-row>"

    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", ODS.format("".join(map(row, cells))))


FORMATS = {"a.xlsx": save_xlsx, "a.xlsm": save_xlsx, "a.xls": save_xls, "a.ods": save_ods}


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_is_read(name, tmp_path, numbers_of):
    FORMATS[name](tmp_path / name, ["Price", 1.5, 0, -3])
    assert numbers_of(SOURCE.format(name)).tolist() == [1.5, 0, -3]


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(("cells", "address"), [([1, "#N/A", 3], "A3"), ([1, 2, "#N/A"], "A4")])
def test_a_row_with_only_an_error_does_not_vanish(name, cells, address, tmp_path, refusal_of):
    FORMATS[name](tmp_path / name, ["Price", *cells])
    message = refusal_of(SOURCE.format(name))
    assert f"cell {address} " in message and "holds `#N/A`" in message


def save_formulas(path, *results):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["x", "Price"])
        for row, result in enumerate(results, 1):
            sheet.write(row, 0, row - 1)
            sheet.write_formula(row, 1, f"=A{row + 1}*2", None, result)


def test_formulas_that_a_script_left_at_zero_are_refused(tmp_path, refusal_of, numbers_of):
    save_formulas(tmp_path / "a.xlsx", 0, 0)
    message = refusal_of(SOURCE.format("a.xlsx"))
    assert "cell B2 " in message and "`=A2*2`, which was never calculated" in message
    assert numbers_of("type: f64, file: a.xlsx, column: x").tolist() == [0, 1]


def test_formulas_with_their_results_are_read(tmp_path, numbers_of):
    save_formulas(tmp_path / "a.xlsx", 0, 2)
    assert numbers_of(SOURCE.format("a.xlsx")).tolist() == [0, 2]


def test_a_formula_with_no_result_does_not_vanish(tmp_path, refusal_of):
    save_xlsx(tmp_path / "a.xlsx", ["Price", 1, "=A2*2"])
    assert "cell A3 " in refusal_of(SOURCE.format("a.xlsx"))


@pytest.mark.parametrize("name", FORMATS)
def test_a_damaged_workbook_is_named(name, tmp_path, refusal_of):
    FORMATS[name](tmp_path / name, ["Price", 1])
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:300])
    assert "is damaged" in refusal_of(SOURCE.format(name))
