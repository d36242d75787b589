"""Drafts from sheets: they pass a correct kernel, follow later edits, and never blame it for the sheet."""

import re

import openpyxl
import pytest

import specrun
from specrun.results import Problem
from specrun.scaffold.data_files import DataFiles
from specrun.scaffold.sheets.pairing import ColumnChoices

INDEX = "int i = blockIdx.x * blockDim.x + threadIdx.x;"
TAX = f"""__global__ void k(const float* price, float* result, float rate, int n) {{
  {INDEX} if (i < n) result[i] = price[i] * (1 + rate); }}"""
ADD = f"""__global__ void k(const float* a, const float* b, float* sum, int n) {{
  {INDEX} if (i < n) sum[i] = a[i] + b[i]; }}"""


def statuses(spec):
    return {case.id: case.status for case in specrun.apply([spec], device="cpu", strict=True).cases}


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return DataFiles(path)


def test_a_constant_column_stays_bound_to_the_sheet(init, write):
    rows = "Price,Rate,Result\n10,0.5,15\n20,0.5,30\n"
    spec = init(TAX, sheet=rows)
    assert statuses(spec) == {"test": "passed"}
    write("data.csv", rows.replace("0.5", "0.25"))
    assert statuses(spec) == {"test": "failed"}
    write("data.csv", rows + "8,0.25,10\n4,0.5,6\n8,1,15\n")
    assert statuses(spec) == {
        "test[rate=0.5]": "passed",
        "test[rate=0.25]": "passed",
        "test[rate=1]": "failed",
    }


def test_a_cell_above_the_header_stays_bound_to_the_sheet(init, write):
    rows = "Rate,0.5\n\nPrice,Result\n10,15\n20,30\n"
    spec = init(TAX, sheet=rows)
    assert statuses(spec) == {"test": "passed"}
    write("data.csv", "Orders\n" + rows.replace("0.5", "0.25"))
    assert statuses(spec) == {"test": "failed"}


def test_one_answer_for_rows_with_several_rates_is_the_sheets_fault(init, write):
    code = TAX.replace("result[i] = price[i] * (1 + rate)", "atomicAdd(result, price[i] * rate)")
    spec = init(code, sheet="Price,Rate,Result\n1,2,12\n2,2,\n3,2,\n")
    assert statuses(spec) == {"test": "passed"}
    write("data.csv", "Price,Rate,Result\n1,2,15\n2,2,\n3,2,\n1,3,\n")
    assert set(statuses(spec).values()) == {"error"}


@pytest.mark.parametrize("header", ["Result,Expected Result", "Result,Expected", "Actual,Correct total"])
def test_an_expected_column_wins(header, init):
    right, wrong = "1,0.5,0,1.5\n", "1,0.5,1.5,7\n"
    spec = init(TAX, sheet=f"Price,Rate,{header}\n{right}")
    assert statuses(spec) == {"test": "passed"}
    spec.unlink()
    assert statuses(init(TAX, sheet=f"Price,Rate,{header}\n{wrong}")) == {"test": "failed"}


@pytest.mark.parametrize(
    ("code", "sheet", "says"),
    [
        (TAX, "Price,Rate,Expected,Correct\n1,1,2,3\n", "could be in the column `Expected` or `Correct`"),
        (TAX, "Price,Rate,Net,Gross\n1,1,2,3\n", "The columns that are left are `Net` and `Gross`"),
        (TAX, "Price,Rate,Result\n1,1,TBD\n2,1,TBD\n", "cell C2"),
        (TAX, "Price,Rate,Gross\n1,1,=A2*2\n2,1,=A3*2\n", "cell C2"),
        (TAX, "Price,Rate,Expected\n1,1,\n2,1,\n", "cell C2"),
        (TAX, "Price,Rate,Expected\n1,1,about two\n2,1,four\n", "cell C2"),
        (TAX, "Rate,TBD\n\nPrice,Result\n1,2\n", "cell B1"),
        (ADD, "a,b,sum\n1,2,3\n4,,4\n", "cell B3"),
        (ADD, "a,b,sum\n1,2,3\n4,,4\n5,,5\n6,,6\n", "cell B3"),
        (ADD, "a,b,sum\n1,2,3\n4,1,\n", "cell C3"),
    ],
)
def test_a_sheet_in_doubt_is_refused_with_its_cause(code, sheet, says, init):
    with pytest.raises(Problem, match=re.escape(says)) as raised:
        init(code, sheet=sheet)
    assert "--update" not in str(raised.value)


def test_the_user_can_choose_the_columns(init, write):
    sheet = write("data.csv", "Cost,Net,Rate,Gross,Other\n5,1,1,2,9\n")
    choices = ColumnChoices({"price": "net"}, {"result": "Gross"})
    assert statuses(init(TAX, files=DataFiles(sheet, choices=choices))) == {"test": "passed"}


GROUPS = {
    "a thread for each group of equal size": (
        f"""__global__ void k(const float* x, float* sums, int size, int groups) {{ {INDEX}
          if (i < groups) {{
          float s = 0; for (int j = 0; j < size; j++) s += x[i * size + j]; sums[i] = s; }} }}""",
        "x,sums\n1,6\n2,15\n3,\n4,\n5,\n6,\n",
    ),
    "a thread for each group, which looks at all rows": (
        f"""__global__ void k(const float* x, const int* group, float* sums, int n, int n_groups) {{ {INDEX}
          if (i >= n_groups) return;
          float s = 0; for (int j = 0; j < n; j++) if (group[j] == i) s += x[j]; sums[i] = s; }}""",
        "x,group,sums\n1,0,5\n2,1,2\n3,2,8\n4,0,\n5,2,\n",
    ),
    "a block for each group": (
        """__global__ void k(const float* x, float* sums, int cols) {
          for (int j = threadIdx.x; j < cols; j += blockDim.x)
            atomicAdd(sums + blockIdx.x, x[blockIdx.x * cols + j]); }""",
        "x,Expected sums\n1,6\n2,15\n3,\n4,\n5,\n6,\n",
    ),
    "a thread for each row, with categories": (
        f"""enum Region {{ kSouth, kNorth }};
        __global__ void k(const int* region, int* count, int n) {{
          {INDEX} if (i < n) atomicAdd(count + region[i], 1); }}""",
        "Region,Expected count\nNorth,1\nSouth,4\nNorth,\nNorth,\nNorth,\n",
    ),
}


@pytest.mark.parametrize(("code", "sheet"), GROUPS.values(), ids=GROUPS)
def test_a_kernel_over_groups_gets_each_length_right(code, sheet, init, write):
    spec = init(code, sheet=sheet)
    assert statuses(spec) == {"test": "passed"}, spec.read_text()
    write("data.csv", re.sub(r",\d+\n", ",99\n", sheet, count=1))
    assert statuses(spec) == {"test": "failed"}


@pytest.mark.parametrize("header", ["Price,Rate (%),Result\n", "Price,Rate,Result\nEUR,%,EUR\n"])
def test_percentages_are_scaled_as_a_printed_guess(header, init):
    spec = init(TAX, sheet=f"{header}10,50,15\n20,50,30\nTotal,,45\n")
    assert "GUESS: `Rate" in spec.read_text()
    (case,) = specrun.apply([spec], device="cpu", strict=True).cases
    assert case.status == "passed" and "(a total)" in case.notes[0]


def test_inputs_settings_and_answers_may_be_on_different_sheets(init, tmp_path):
    inputs = [["Item", "Price"], ["bolt", 10], ["nut", 20]]
    answers = [["Item", "Price", "Gross"], ["bolt", 10, 15], ["nut", 20, 30]]
    settings = [["Setting", "Value"], ["Rate", 0.5]]
    spec = init(TAX, files=workbook(tmp_path / "a.xlsx", Orders=inputs, Settings=settings, Expected=answers))
    assert statuses(spec) == {"test": "passed"}
    workbook(tmp_path / "a.xlsx", Orders=inputs, Settings=settings, Expected=[answers[0], *answers[:0:-1]])
    (case,) = specrun.apply([spec], device="cpu", strict=True).cases
    assert case.status == "error" and "different orders" in case.findings[0].title


def test_the_answers_may_be_in_another_file(init, write):
    files = DataFiles(write("in.csv", "a,b\n1,2\n3,4\n"), answers=write("out.csv", "value\n3\n7\n"))
    assert statuses(init(ADD, files=files)) == {"test": "passed"}


def test_a_draft_stays_right_when_rows_are_added(init, write):
    spec = init(
        "__global__ void k(const int* x, int* y) { y[threadIdx.x] = 2 * x[threadIdx.x]; }", sheet="x,y\n1,2\n"
    )
    write("data.csv", "x,y\n1,2\n2,4\n3,6\n")
    assert statuses(spec) == {"test": "passed"}
