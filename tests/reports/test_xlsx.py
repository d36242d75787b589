"""The workbook, read back with another library."""

import openpyxl
import pytest

pytestmark = pytest.mark.in_process

SPEC = """
params:
  rate: {file: orders.csv, column: Rate}
modules:
  main:
    source: |
      __global__ void tax(const float* price, float* total, float rate) {
        total[threadIdx.x] = fabsf(price[threadIdx.x]) * (1 + rate);
      }
buffers:
  price: {type: f32, file: orders.csv, column: Price}
  total: {like: price}
launches:
  - {kernel: tax, grid: 1, block: len(price), args: [price, total, rate]}
expect:
  total: {file: orders.csv, column: Total, label: Item, atol: 0.01}
"""
ORDERS = "Item,Price,Rate,Total\n=1+1,0.1,1,0.2\n007,-4,1,-8\nhttp://x,2,0.5,3\n"


@pytest.fixture
def report(write, command, tmp_path):
    def report(spec):
        write("spec.yaml", spec)
        command("apply", "spec.yaml", "--device=cpu", "--xlsx", "out.xlsx")
        return openpyxl.load_workbook(tmp_path / "out.xlsx")

    return report


def test_every_row_has_its_inputs_results_and_verdict(write, report):
    write("orders.csv", ORDERS)
    summary, values = report(SPEC).worksheets
    assert [row[2:6] for row in summary.iter_rows(2, 3, values_only=True)] == [
        ("failed", 2, 1, 0),
        ("passed", 1, 0, 0),
    ]
    assert list(values.values) == [
        (
            "Case",
            "Row in sheet",
            "Label",
            "Price",
            "rate",
            "Got",
            "Expected",
            "Difference",
            "Allowed difference",
            "Result",
        ),
        ("spec[rate=1]", 2, "=1+1", 0.1, 1, 0.2, 0.2, 0, 0.01, "pass"),
        ("spec[rate=1]", 3, "007", -4, 1, 8, -8, 16, 0.01, "FAIL"),
        ("spec[rate=0.5]", 4, "http://x", 2, 0.5, 3, 3, 0, 0.01, "pass"),
    ]
    assert {cell.data_type for cell in values["C"]} == {"s"}


def test_values_that_a_cell_cannot_hold_become_text(report):
    _, wide, unwritten = report("""
        modules: {main: {source: "__global__ void k(long long* a, float* b) { a[0] = 1ll << 60; b[0] = 1; }"}}
        buffers: {a: {type: i64, shape: [1, 1]}, b: {type: f32, shape: 2}}
        launches: [{kernel: k, grid: 1, block: 1, args: [a, b]}]
        expect: {a: 2 ** 60 + 1, b: 1}
        """).worksheets
    assert list(wide.values)[1][1:] == ("[0, 0]", str(2**60), str(2**60 + 1), 1, 0, "FAIL")
    assert [(row[2], row[-1]) for row in unwritten.values][1:] == [(1, "pass"), ("nan", "FAIL")]


def test_the_users_own_workbook_is_never_overwritten(command, tmp_path):
    openpyxl.Workbook().save(tmp_path / "orders.xlsx")
    before = (tmp_path / "orders.xlsx").read_bytes()
    run = command("apply", ".", "--xlsx", "orders.xlsx")
    assert run.returncode == 2 and "is not a report" in run.stderr
    assert (tmp_path / "orders.xlsx").read_bytes() == before
