"""Each screen, in a real browser."""

import numpy as np
import openpyxl
import pytest
import yaml
from PIL import Image

from tests.execute import specs

expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = "<img src=x onerror=alert(1)>"
RACE = """
    modules:
      main:
        source: |
          __global__ void swap(int* x) {
            __shared__ int part[64];
            part[threadIdx.x] = threadIdx.x;
            x[threadIdx.x] = part[63 - threadIdx.x];
          }
    buffers: {x: {type: i32, shape: 64}}
    launches: [{kernel: swap, grid: 1, block: 64, args: [x]}]
    expect: {x: {formula: 63 - i}}
    """
GOLDEN = specs.PASSES.replace("{formula: x + 1}", "golden")
DOUBLE = """
    __global__ void twice(const float* price, float* total, int n) {
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) total[i] = 2 * price[i];
    }
    """


def click(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def test_a_run_shows_statuses_rows_and_both_sides_of_a_race(ui, put, page):
    page.goto(ui.address())
    expect(page.get_by_text("There is no test here yet")).to_be_visible()
    one_wrong = specs.PASSES.replace("n: 8", "n: 1000000").replace("x + 1}", "x + 1 + 1000 * (i == 765432)}")
    specs.suite(put, big=one_wrong, broken=specs.BROKEN, good=f'name: "{MARKUP}"\n{specs.PASSES}', race=RACE)
    expect(page.locator(".row .id")).to_have_text(["big", "broken", MARKUP, "race"])
    click(page, "Run all")
    expect(page.locator("#run")).to_contain_text("Finished")
    expect(page.locator("#run code")).to_have_text("specrun apply . --device cpu")
    expect(page.locator(".chip")).to_have_text(["1 error", "2 failed", "1 passed"])

    page.reload()
    page.locator(".row a").first.click()
    cells = page.locator(".values tbody tr").first.locator("td")
    expect(cells.last).to_have_text("FAIL")
    assert cells.all_inner_texts()[:5] == ["765432", "765432", "765433", "766433", "1000"]
    expect(page.locator("figure.plot")).to_have_count(2)
    click(page, "Last")
    expect(page.locator(".values tbody tr").last.locator("td").first).to_have_text("999999")

    page.keyboard.press("j")
    expect(page.locator("main")).to_contain_text("Did you mean buffers?")
    page.keyboard.press("j")
    expect(page.locator("h2")).to_contain_text(MARKUP)
    page.get_by_text("Plot", exact=True).click()
    expect(page.locator("details .scale").first).to_have_text("index 0 to 7 across, 1 to 8 up")
    with page.expect_download() as download:
        page.get_by_text("Download .xlsx").click()
    with download.value.path().open("rb") as file:
        assert [row[3] for row in openpyxl.load_workbook(file).worksheets[1].values] == ["Got", *range(1, 9)]
    page.keyboard.press("j")
    expect(page.locator(".at-fault .number")).to_have_text(["6", "7"])

    click(page, "2 failed")
    page.get_by_label("Search").fill("race")
    expect(page.locator(".row .id")).to_have_text(["race"])
    put("race.yaml", RACE.replace("= threadIdx.x;", "= threadIdx.x; __syncthreads();"))
    expect(page.locator(".notice")).to_contain_text("changed since this run")
    click(page, "Run 1 shown")
    expect(page.locator("h2 .badge")).to_have_text("passed")


def test_stop_ends_a_kernel_that_hangs_and_keeps_earlier_results(ui, put, page):
    specs.suite(put, a=specs.PASSES, b=specs.spins(600))
    page.goto(ui.address())
    expect(page.locator(".row")).to_have_count(2)
    click(page, "Run all")
    expect(page.locator("#run")).to_contain_text("1 of 2 done")
    assert ui.post("run", device="cpu")["findings"][0]["title"] == "a run is in progress"
    click(page, "Stop")
    expect(page.locator("#run")).to_contain_text("Stopped")
    expect(page.locator(".row .why")).to_have_text(["passed", "not run"])


def test_goldens_are_accepted_rejected_and_restored(ui, put, page):
    def recorded():
        return [np.load(file).tolist() for file in ui.folder.glob("a.golden/*/*.npy")]

    def decide(key, waiting):
        page.keyboard.press(key)
        expect(page.locator(".spec").first).to_have_text(f"{waiting} to review")

    specs.suite(put, a=GOLDEN)
    page.goto(ui.address("review"))
    click(page, "Run all tests")
    expect(page.locator("h2")).to_have_text("newa · x")
    expect(page.locator("figure.plot")).to_have_count(1)
    decide("a", 0)
    assert recorded() == [list(range(1, 9))]
    assert ui.get("case", spec="a.yaml", id="a")["is_outdated"]

    put("kernels.cu", specs.KERNELS.replace("+= amount", "-= amount"))
    click(page, "Run all tests")
    expect(page.locator("h2 .badge")).to_have_text("changed")
    expect(page.locator("figure.plot")).to_have_count(2)
    decide("r", 0)
    decide("u", 1)
    assert recorded() == [list(range(1, 9))]
    click(page, "Accept all")
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    assert recorded() == [list(range(-1, 7))]
    decide("u", 1)
    assert recorded() == [list(range(1, 9))]

    (ui.folder / "a.yaml").unlink()
    expect(page.locator("h2 .badge")).to_have_text("unused")
    decide("a", 0)
    assert recorded() == []
    decide("u", 1)
    assert recorded() == [list(range(1, 9))]


def test_a_form_changes_only_its_own_value_and_never_overwrites_in_silence(ui, put, page):
    text = "# Why.\nx-own:   [1,2]  # no form\n" + specs.PASSES
    file = specs.suite(put, a=text) / "a.yaml"
    page.goto(ui.address("edit?spec=a.yaml"))
    expect(page.locator(".told")).to_contain_text("What it will do")
    page.get_by_label("x type", exact=True).fill("f33")
    expect(page.locator(".entry .mistake")).to_contain_text("f33")
    expect(page.get_by_label("x type", exact=True)).to_have_attribute("aria-invalid", "true")
    page.get_by_label("x type", exact=True).fill("f32")
    page.get_by_label("n", exact=True).fill("12")
    page.get_by_label("Tolerance of x").select_option("To the cent")
    edited = text.replace("n: 8", "n: 12").replace("x + 1}", "x + 1, decimals: 2}")
    expect(page.get_by_label("YAML")).to_have_value(edited)
    page.reload()
    expect(page.get_by_label("n", exact=True)).to_have_value("12")

    put("a.yaml", text + "# From a colleague.\n")
    click(page, "Save")
    expect(page.locator("dialog")).to_contain_text("From a colleague")
    click(page, "Cancel")
    assert "colleague" in file.read_text()
    page.keyboard.press("Control+s")
    click(page, "Replace it with mine")
    expect(page.get_by_text("Saved", exact=True)).to_be_visible()
    assert file.read_text() == edited


def test_a_new_test_from_a_sheet_shows_how_it_was_read(ui, put, page):
    def drop(text):
        file = {"name": "orders.csv", "mimeType": "text/csv", "buffer": text.encode()}
        page.get_by_label("Upload: Sheet or picture").set_input_files(file)

    put("twice.cu", DOUBLE)
    put("orders.csv", "mine\n")
    page.goto(ui.address("new"))
    page.get_by_label("Kernel or template", exact=True).select_option("twice.cu")
    drop("Item,Price,Total\npen,1,2\nink,2,TBD\n")
    expect(page.locator(".problem")).to_contain_text("cell C3")
    expect(page.locator(".sheet .wrong")).to_have_text("TBD")
    expect(page.get_by_role("button", name="Create and run")).to_be_disabled()

    drop(f"Orders\nItem,Price,Total,Agreed\n{MARKUP},$1.50,3,3\nink,2,4,5\ncap,4,8,8\nTotal,7.5,15,16\n")
    expect(page.locator(".left-out .remark")).to_have_text(
        ["left out: above the header", "left out: a total"]
    )
    expect(page.locator(".read-as")).to_have_text("= 1.5")
    expect(page.locator(".wizard")).not_to_contain_text("--answer")
    page.get_by_label("Column for total").select_option("Agreed")
    expect(page.locator(".bindings")).to_contain_text("the column Agreed")
    page.get_by_label("Tolerance of total").select_option("To the cent")
    guesses = page.locator(".guess").count()
    click(page, "Confirm")
    click(page, "Create and run")
    expect(page.locator("tr.wrong")).to_contain_text("ink")
    expect(page.locator(".values")).to_contain_text(MARKUP)
    text = (ui.folder / "twice.yaml").read_text()
    assert text.count("GUESS:") == guesses - 1
    answers = {"file": "orders-2.csv", "column": "Agreed", "label": "Item", "decimals": 2}
    assert yaml.safe_load(text)["expect"]["total"] == answers
    assert (ui.folder / "orders.csv").read_text() == "mine\n"


def test_a_new_test_from_a_template_and_pasted_values(ui, put, page):
    paste = """(input, text) => {
        const clipboardData = new DataTransfer();
        clipboardData.setData("text/plain", text);
        input.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
    }"""
    put("map.yaml", "# mine\n")
    page.goto(ui.address("new"))
    page.get_by_label("Kernel or template", exact=True).select_option("template:map")
    page.get_by_label("Sheet or picture", exact=True).select_option(label="Type or paste values")
    page.get_by_label("Row 2, column 1").evaluate(paste, "1\t3\n2\t6\n")
    page.get_by_label("Row 4, column 1").press_sequentially("10")
    page.get_by_label("Row 4, column 2").fill("30")
    page.get_by_label("Formula").fill("3 * x")
    expect(page.locator(".wizard .command")).to_contain_text("--from map.csv --formula '3 * x'")
    click(page, "Create and run")
    expect(page.locator("dialog")).to_contain_text("never overwrites")
    click(page, "Close")
    page.get_by_label("Name", exact=True).fill("triple")
    click(page, "Create and run")
    expect(page.locator("h2")).to_have_text("passedtriple")
    assert (ui.folder / "triple.csv").read_text() == "x,expected\n1,3\n2,6\n10,30\n"


def test_a_new_test_from_pictures_shows_the_wrong_pixel(ui, page):
    pixels = np.arange(64 * 64, dtype=np.uint8).reshape(64, 64)
    answers = 255 - pixels
    answers[3, 5] = 7
    Image.fromarray(pixels).save(ui.folder / "in.png")
    Image.fromarray(answers).save(ui.folder / "out.png")
    page.goto(ui.address("new"))
    page.get_by_label("Kernel or template", exact=True).select_option("template:map")
    page.get_by_label("Sheet or picture", exact=True).select_option("in.png")
    page.get_by_label("Right answers", exact=True).select_option("out.png")
    page.get_by_label("Formula").fill("255 - pixel")
    expect(page.get_by_label("Tolerance of result")).to_have_value("grey-level")
    click(page, "Create and run")
    click(page, "Zoom in")
    click(page, "Zoom in")
    page.locator("img.got").hover(position={"x": 22, "y": 14})
    expect(page.locator(".image .readout")).to_contain_text("row 3, column 5")
    expect(page.locator(".image .readout")).to_contain_text("(wrong)")
