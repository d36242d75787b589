"""Drafts that need a choice from the user."""

import openpyxl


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
