import datetime

import numpy as np
import openpyxl
import pytest

from specrun.data.conversion import ConversionTarget
from specrun.data.file_source import FileSource
from specrun.data.files import file_recipe
from specrun.dtypes import SCALARS
from specrun.results import Position

CLEAN = "Item,Price,Count\nbolt,0.25,8\nnut,-1.125,1\nwasher,1234.5,3\n"
PRICES = [0.25, -1.125, 1234.5]
SAVED = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "copied from a web page": f"```csv\n{CLEAN}```\n",
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "excel's hint": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'Item,Price\na,"0,25"\nb,"-1,125"\nc,"1234,5"\n',
    "one column of decimal commas": "Price\n0,25\n-1,125\n1234,5\n",
    "titles": "Price\nOrders, March; checked,,\n,,\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "trailing delimiters": "Item,Price\na,0.25,\nb,-1.125,\nc,1234.5,\n",
    "case and spaces": CLEAN.replace("Price", " PRICE\u00a0").replace(",", " , "),
    "text over two lines": CLEAN.replace("bolt", '"bolt,\n""long"""'),
    "thousands": CLEAN.replace("1234.5", '"1,234.50"'),
    "german thousands": "Item;Price\na;0,25\nb;-1,125\nc;1.234,5\n",
    "french thousands": "Item;Price\na;0,25\nb;\u22121,125\nc;1\u202f234,5 €\n",
    "other spellings": "Price\n25%\n-1.125E+00\n$+1234.5\n",
}


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_sheet_as_people_save_it_gives_the_clean_result(write, numbers_of, text):
    write("a.csv", text.encode())
    assert numbers_of("type: f64, file: a.csv, column: Price").tolist() == PRICES


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('Item,Price\na,2.5\nb,"1,000"\n', "cell B3 (row 3, column `Price`) of `a.csv` is ambiguous"),
        ("Item;Price\na;1,000\n", "could mean 1000 or 1.0"),
        ("Item;Price\na;0,5\nb;1.234\n", "could mean 1234 or 1.234"),
        ("Price\n1,000\n", "ambiguous"),
        ("Item,Price\na,1,000\n", "row 2 of `a.csv` has 3 cells, but the header has 2"),
        ("Item,Price,Note\na,1,\nb,1,000,\n", "row 3 of `a.csv` has 4 cells"),
        ("Title\n\nItem,Price\na,\nb,1\n", "cell B4 (row 4, column `Price`) of `a.csv` is blank"),
        ("Item,Price\na,1\nb\n", "B3"),
        ("Item,Price\na,#DIV/0!\n", "`#DIV/0!`, which is not a number"),
        ("Item,Price\na,1_000\n", "not a number"),
        ("Item,Price\na,1.2.3\n", "not a number"),
        ("Item,Price\na,TBD\nb,1\n", "cell B2 (row 2, column `Price`) of `a.csv` holds `TBD`"),
        ("Price\n1\n#N/A\n", "cell A3"),
        ("Price\n1\n1O\n", "cell A3"),
        ("Item,Price\na,1\nb,-\n", "cell B3"),
        ("Item,Price\na,=A1*2\n", "never calculated"),
        ("Item,Price\na,North\nb,South\n", "`codes: {North: 0}`"),
        ("Item\tPrice\na\t1.500\n", "could mean 1500 or 1.5"),
        ('Item,Price\na,"€1,250"\n', "could mean 1250 or 1.25"),
        ('Price,Item\n1,"a\n2,b\n', "line 2 of `a.csv` has a quotation mark"),
        ("Orders\nItem;Prices\na;1,5\n", "Did you mean `Prices`?"),
        ("price,PRICE\n1,2\n", "columns A and B"),
        ("Item,Price\n", "no rows"),
        ("\n", "is empty"),
    ],
)
def test_what_could_be_misread_is_named(write, refusal_of, text, words):
    write("a.csv", text.encode())
    assert words in refusal_of("type: f64, file: a.csv, column: Price")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8"])
def test_text_is_read_in_the_encodings_that_windows_saves(write, numbers_of, encoding):
    write("a.csv", "Item,Prix payé (€)\nécrou,1.5 €\n".encode(encoding))
    assert numbers_of("type: f64, file: a.csv, column: Prix payé (€)").tolist() == [1.5]


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        *(("(2.50)", -2.5), ("($2.50)", -2.5), ("$ (2.50)", -2.5), ("2.50-", -2.5), ("-$2.50", -2.5)),
        *(("$-", 0), (" $ -   ", 0), ("$1,250", 1250), ("£12,500", 12500), ("USD 1,250", 1250)),
        *(("2.5 EUR", 2.5), ("CHF 1'250.50", 1250.5), ("12,34,567.5", 1234567.5), ("₹1,23,456", 123456)),
    ],
)
def test_amounts_are_read_as_accounts_write_them(write, numbers_of, cell, number):
    write("a.csv", f'Item,Price\na,"{cell}"\n')
    assert numbers_of("type: f64, file: a.csv, column: Price").tolist() == [number]


def test_the_spec_can_settle_the_decimal_mark(write, numbers_of):
    write("a.txt", "Item\tPrice\na\t1.500\n")
    assert numbers_of("type: f64, file: a.txt, column: Price, decimal: point").tolist() == [1.5]
    assert numbers_of("type: f64, file: a.txt, column: Price, decimal: comma").tolist() == [1500]


def test_minus_zero_keeps_its_sign(write, numbers_of):
    write("a.csv", "x\n-0\n0\n")
    for source in ("file: a.csv", "values: [-0, 0]"):
        assert np.signbit(numbers_of(f"type: f32, {source}")).tolist() == [True, False]
        assert numbers_of(f"type: u8, {source}").tolist() == [0, 0]


REPORT = """\
Item,Price,Count,Rate
,EUR,pcs,%
North
bolt,1.5,8,20
nut,2.5,1,20
Subtotal,4,9,
South
Total Care,7,2,20
South total,7,2,20
Grand total,11,11,
Average,3.67,3.67,20

"* Prices are net, and final",,,
Source: the shop, March
"""


def test_units_headings_totals_and_footnotes_are_left_out_and_named(write, contents_of):
    write("a.csv", REPORT)
    contents = contents_of("buffers: {x: {type: f64, file: a.csv, column: [Price, Count]}}")
    assert contents.initial("x").array.tolist() == [[1.5, 8], [2.5, 1], [7, 2]]
    assert contents.dataset.items["x"].initial.notes == (
        "left out of `a.csv`: row 2 (units); rows 3, 7 (a heading); rows 6, 9, 10 (a total); "
        "row 11 (an average); rows 13, 14 (a footnote)",
    )


def test_a_row_that_is_only_called_like_a_summary_is_data(write, numbers_of):
    write("a.csv", "Case,x,Rate\nlow,1,2\nhigh,5,2\naverage,4,2\ntotal,7,2\n")
    assert numbers_of("type: f64, file: a.csv, column: x").tolist() == [1, 5, 4, 7]


def test_categories_become_numbers_through_codes(write, numbers_of, refusal_of):
    write("a.csv", "Region,Count\nNorth,2\n south ,1\nNorth,\n")
    source = "type: i32, file: a.csv, column: Region, codes: "
    assert numbers_of(source + "{North: 3, South: 5}").tolist() == [3, 5, 3]
    assert "cell A3 (row 3, column `Region`) of `a.csv` holds `south`, which has no code" in refusal_of(
        source + "{North: 3}"
    )


def test_a_cell_is_found_by_its_label_or_its_address(write, numbers_of, refusal_of):
    write("a.csv", "Rate:,,20%\nFee,TBD\n\nx,y\n1,2\n")
    assert numbers_of("type: f64, file: a.csv, cell: rate").tolist() == [0.2]
    assert numbers_of("type: f64, file: a.csv, cell: B5").tolist() == [2]
    assert "cell B2 of `a.csv` holds `TBD`" in refusal_of("type: f64, file: a.csv, cell: Fee")
    assert "Did you mean `Rate`?" in refusal_of("type: f64, file: a.csv, cell: Rat")


def test_several_columns_give_rows_vectors_or_structs(write, numbers_of, refusal_of):
    write("a.csv", CLEAN)
    want = [[8, 0.25], [1, -1.125], [3, 1234.5]]
    assert numbers_of("type: f32, file: a.csv, column: [Count, Price]").tolist() == want
    assert numbers_of("type: f32x2, file: a.csv, column: [Count, Price]").tolist() == want
    structs = numbers_of("type: P, file: a.csv", "types: {P: {count: u8, price: f64}}")
    assert list(map(list, structs.tolist())) == want
    assert "`Item`, `Price`, `Count`" in refusal_of("type: f32, file: a.csv")


def test_a_bare_table_needs_no_column(write, numbers_of):
    write("a.csv", "1,2\n3,4\n")
    assert numbers_of("type: i32, file: a.csv").tolist() == [[1, 2], [3, 4]]


def test_integers_stay_exact_and_a_misfit_names_its_cell(write, numbers_of, refusal_of):
    write("a.csv", "n\n18446744073709551615\n2.0\n0x10\nTRUE\n")
    assert numbers_of("type: u64, file: a.csv, column: n").tolist() == [2**64 - 1, 2, 16, 1]
    assert "cell A2" in refusal_of("type: u32, file: a.csv, column: n")


def test_a_scale_turns_decimals_into_whole_numbers(write, numbers_of, refusal_of):
    write("a.csv", "price\n0.29\n1.1\n")
    assert numbers_of("type: i32, file: a.csv, scale: 100").tolist() == [29, 110]
    assert "not a whole number" in refusal_of("type: i32, file: a.csv, scale: 10")


def test_a_column_ends_early_only_if_its_shape_says_so(write, numbers_of, refusal_of):
    write("a.csv", "x,sum\n1,3\n2,\n")
    assert numbers_of("type: f32, shape: 1, file: a.csv, column: sum").tolist() == [3]
    assert "give its length as `shape`" in refusal_of("type: f32, file: a.csv, column: sum")
    assert "gives 2, in rows 2 to 3" in refusal_of("type: f32, shape: 1, file: a.csv, column: x")


def test_a_workbook_is_searched_for_the_sheet_with_the_column(tmp_path, numbers_of, refusal_of):
    rows = [
        [],
        ["Orders"],
        [None, "price ", 2024],
        [None, 0.25, 0],
        [],
        [None, "-1.125", 1],
        [None, 1234.5, 2],
    ]
    workbook(tmp_path / "a.xlsx", Notes=[["About"]], Empty=[], March=rows)
    assert numbers_of("type: f64, file: a.xlsx, column: Price").tolist() == PRICES
    assert numbers_of("type: i32, file: a.xlsx, column: 2024").tolist() == [0, 1, 2]
    workbook(tmp_path / "b.xlsx", March=rows, April=[["Price"], [datetime.date(2026, 1, 2)]], May=rows)
    assert numbers_of("type: f64, file: b.xlsx, column: Price, sheet: may").tolist() == PRICES
    assert "`March` and `May`" in refusal_of("type: f64, file: b.xlsx, column: Price")
    assert "Did you mean `March`?" in refusal_of("type: f64, file: b.xlsx, column: Price, sheet: Mrach")
    assert "cell A2 (row 2, column `Price`) of sheet `April` of `b.xlsx` is a date" in refusal_of(
        "type: f64, file: b.xlsx, column: Price, sheet: April"
    )


def test_values_know_their_row_label_and_decimals(write):
    source = FileSource(write("a.csv", "Title\n\n" + CLEAN), columns=("Price",), label="item")
    recipe = file_recipe(source, ConversionTarget("x", SCALARS["f32"], None, Position("spec.yaml")))
    assert (recipe.place(1), recipe.decimals) == ("row 5 (nut)", 3)
