"""Drafts that need a choice from the user, and the command that does the same."""

import json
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


def test_a_draft_is_checked_and_its_sheet_is_shown_as_the_spec_will_read_it(ui, put):
    code = "__global__ void k(const int* zone, float* y, float tax) { y[threadIdx.x] = *zone + tax; }"
    put("k.cu", f"enum Zone {{ kNear = 3, kFar }};\n{code}\n")

    def upload(text):
        return json.loads(ui.send(ui.path("upload", name="rows.csv"), text.encode())[1])

    test = {"file": "k.cu", "data": upload("Zone,Tax (%),y\nFar,19,4.19\nNear,19,3.19\n")}
    draft = ui.post("new/preview", test=test)
    cells = draft["sheets"][0]["rows"][1]["cells"]
    assert [(cell["value"], cell["scale"]) for cell in cells] == [("4", ""), ("19", "0.01"), ("4.19", "")]
    assert draft["mistakes"] == [] and ".specrun-ui" not in draft["explanations"][0]
    assert "were rounded" in str(draft["guesses"])

    draft = ui.post("new/preview", test=test | {"values": {"tax": "19%"}, "tolerances": {"y": "1%"}})
    assert [(each["path"][-1], "`0.19`" in each["mend"]) for each in draft["mistakes"]] == [("tax", True)]
    assert "were rounded" not in str(draft["guesses"])

    def problem(**change):
        return ui.post("new/preview", test=test | change)["problem"]["findings"][0]["title"]

    assert problem(data=upload("Zone,y\n")) == "`rows.csv` has no column of numbers"
    assert problem(data=None, expected=test["data"]) == "the right answers need inputs"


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
