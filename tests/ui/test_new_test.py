"""Drafts that need a choice from the user, and the command that does the same."""

import shlex

import openpyxl
import pytest
import yaml

from specrun.ui.new_test import NewTest


def test_a_workbook_with_inputs_on_two_sheets_asks_which_one(ui):
    book = openpyxl.Workbook()
    book.active.title = "May"
    for sheet in (book.active, book.create_sheet("June")):
        for row in (("x", "expected"), (1, 2), (3, 6)):
            sheet.append(row)
    book.save(ui.folder / "months.xlsx")
    test = {"name": "a", "template": "map", "formula": "2 * x", "data": "months.xlsx"}
    unclear = ui.post("new/preview", test=test)
    assert unclear["problem"]["findings"][0]["mend"].startswith("Choose one sheet of the workbook")
    assert [sheet["worksheet"] for sheet in unclear["sheets"]] == ["May", "June"]
    assert ui.post("new/create", test=test | {"worksheet": "June"}) == "a.yaml"
    assert "sheet: June" in (ui.folder / "a.yaml").read_text()


def test_the_command_that_is_shown_writes_the_same_spec(ui, put, command, tmp_path):
    (ui.folder / "inc").mkdir()
    put("inc/gain.h", "#define GAIN 3\n")
    code = "__global__ void k(const T* x, T* y, T tax) { y[threadIdx.x] = GAIN * x[threadIdx.x] + tax; }"
    put("k.cu", f'#include "gain.h"\n{code}\n')
    put("rows.csv", "x,y,z\n1,3.5,0\n2,6.5,0\n")
    test = {"file": "k.cu", "data": "rows.csv", "include": ["inc"], "answers": {"y": "y"}}
    assert "under Macros" in ui.post("new/preview", test=test)["kernel_problem"]["findings"][0]["mend"]
    test |= {"name": "a", "macros": "T = float", "values": {"tax": "0.5"}, "tolerances": {"y": "cent"}}
    shown = shlex.split(ui.post("new/preview", test=test)["command"])
    ui.post("new/create", test=test)
    from_the_page = (ui.folder / "a.yaml").read_text()
    spec = yaml.safe_load(from_the_page)
    assert spec["modules"]["main"] == {"file": "k.cu", "defines": {"T": "float"}, "include": ["inc"]}
    assert (spec["params"], spec["expect"]["y"]["decimals"]) == ({"tax": 0.5}, 2)
    assert "`tax` is" not in from_the_page
    for name in ("inc", "k.cu", "rows.csv"):
        (ui.folder / name).rename(tmp_path / name)
    assert command(*shown[1:]).returncode == 0
    assert (tmp_path / "a.yaml").read_text() == from_the_page


@pytest.mark.parametrize(
    ("typed", "macros"),
    [
        (" TILE=16  FAST ", ["TILE=16", "FAST"]),
        ("-DA=1, b = 2", ["A=1", "b=2"]),
        ("T=unsigned int N=4", ["T=unsigned int", "N=4"]),
    ],
)
def test_macros_are_read_as_people_type_them(typed, macros):
    assert NewTest(macros=typed).defines == macros
