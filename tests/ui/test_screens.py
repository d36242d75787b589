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


def drop(page, target, *files):
    """Drag files in from outside the browser, as the operating system would."""
    target.scroll_into_view_if_needed()
    box, browser = target.bounding_box(), page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, files)), "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        browser.send(
            "Input.dispatchDragEvent", {"type": kind, "x": box["x"] + 9, "y": box["y"] + 9, "data": data}
        )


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
    expect(page.locator("details figure").first.locator(".axis span")).to_have_text(
        ["8", "4.5", "1", *"01234567"]
    )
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


def test_only_the_ticked_cases_run_and_a_second_tab_sees_the_run_and_stops_it(ui, put, page):
    spins = specs.spins(600).replace("params: {n: 1}", "matrix: {n: [1, 2]}")
    specs.suite(put, a=specs.sizes(1, 2), ba=spins)
    page.goto(ui.address())
    page.get_by_label("Select a[n=1]").check()
    page.get_by_label("Search").fill("ba")
    for key in ("Enter", "ArrowDown", "x"):
        page.keyboard.press(key)
    page.get_by_label("Search").clear()
    click(page, "Run 2 selected")
    expect(page.locator("#run code")).to_contain_text("--case 'a.yaml::a[n=1]' --case 'ba.yaml::ba[n=2]'")
    with page.expect_popup() as opened:
        page.evaluate("open('/')")
    other = opened.value
    expect(other.locator("#run")).to_contain_text("1 of 2 done")
    expect(other.locator(".row .why")).to_have_text(["passed", "not run", "not run", "running"])
    click(other, "Run all")
    expect(other.locator("dialog")).to_contain_text("a run is in progress")
    click(other, "Close")
    click(other, "Stop")
    for tab in (other, page):
        expect(tab.locator("#run")).to_contain_text("Stopped")
        expect(tab.locator(".row .why")).to_have_text(["passed", "not run", "not run", "not run"])


def test_new_changed_stale_and_unused_goldens_are_accepted_rejected_and_restored(ui, put, page):
    def recorded():
        return [np.load(file).tolist() for file in sorted(ui.folder.glob("*.golden/*/*.npy"))]

    def decide(key, waiting):
        page.keyboard.press(key)
        expect(page.locator(".spec").first).to_have_text(f"{waiting} to review")

    first = [list(range(1, 9))] * 2
    specs.suite(put, a=GOLDEN, b=GOLDEN)
    page.goto(ui.address("suite?spec=b.yaml"))
    click(page, "Run all")
    expect(page.locator(".mend")).to_have_text(
        "If the kernel is right, accept its values in the golden review."
    )
    expect(page.locator("#waiting")).to_have_text("2")
    page.get_by_text("Open the golden review").click()
    expect(page.locator("h2")).to_have_text("newb · x")
    expect(page.locator("figure.plot")).to_have_count(1)
    decide("a", 1)
    decide("a", 0)
    assert recorded() == first
    assert ui.get("case", spec="a.yaml", id="a")["is_outdated"]

    put("kernels.cu", specs.KERNELS.replace("+= amount", "-= amount"))
    put("b.yaml", GOLDEN.replace("amount: 1", "amount: 2"))
    click(page, "Run all tests")
    expect(page.locator(".row .why")).to_have_text(["changed", "stale"])
    expect(page.locator("figure.plot")).to_have_count(2)
    page.keyboard.press("j")
    expect(page.locator("main")).to_contain_text("changed after it was recorded")
    decide("r", 1)
    decide("u", 2)
    assert recorded() == first
    expect(page.locator("aside code").last).to_have_text("specrun golden review . --from .specrun-ui/pending")
    click(page, "Accept all")
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    assert recorded() == [list(range(-1, 7)), list(range(-2, 6))]
    decide("u", 2)
    assert recorded() == first

    (ui.folder / "a.yaml").unlink()
    expect(page.locator(".row .why")).to_have_text(["stale", "unused"])
    page.locator(".row button").last.click()
    decide("a", 1)
    assert recorded() == first[1:]
    decide("u", 2)
    assert recorded() == first


def test_a_form_changes_only_its_own_value_and_never_overwrites_in_silence(ui, put, page):
    text = "# Why.\nx-own:   [1,2]  # no form\n" + specs.PASSES
    file = specs.suite(put, a=text) / "a.yaml"
    page.goto(ui.address("edit?spec=a.yaml"))
    expect(page.locator(".told")).to_contain_text("What it will do")
    page.get_by_label("x type", exact=True).fill("f33")
    expect(page.locator(".entry .mistake")).to_contain_text("f33")
    expect(page.get_by_label("x type", exact=True)).to_have_attribute("aria-invalid", "true")
    page.get_by_label("x type", exact=True).fill("f32")
    expect(page.locator(".mistake")).to_have_count(0)
    page.get_by_label("amount", exact=True).fill("1,5")
    expect(page.locator(".entry .mistake").first).to_contain_text("a point before the decimals")
    expect(page.get_by_label("amount", exact=True)).to_have_attribute("aria-invalid", "true")
    click(page, "Undo")
    expect(page.get_by_label("amount", exact=True)).to_have_value("1")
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


def test_a_mistake_leads_to_its_field_and_a_sheet_is_shown_and_edited_beside_the_form(ui, put, page):
    sheet = put("rows.csv", "Prices\n\nx;note\n1,500;a\n2,25;b\n")
    text = specs.PASSES.replace("shape: n, formula: i", "file: rows.csv, column: x")
    specs.suite(put, a=text.replace("type: f32", "type: f33"))
    page.goto(ui.address("edit?spec=a.yaml&line=4"))
    expect(page.get_by_label("x type", exact=True)).to_be_focused()
    page.keyboard.type("f32")
    click(page, "rows.csv")
    expect(page.locator(".read-as")).to_have_text(["= 1.5", "= 2.25"])
    click(page, "Edit the values")
    page.get_by_label("Row 6, column 1").fill("3")
    click(page, "Use these values")
    expect(page.get_by_label("x file", exact=True)).to_have_value("rows-2.csv")
    expect(page.locator(".told")).to_contain_text("(1.5, 2.25, 3)")
    assert sheet.read_text() == "Prices\n\nx;note\n1,500;a\n2,25;b\n"


def test_a_new_test_from_a_sheet_shows_how_it_was_read(ui, put, write, page):
    put("orders.csv", "mine\n")
    page.goto(ui.address("new"))
    expect(page.get_by_label("Sheet or picture", exact=True)).to_contain_text("orders.csv")
    unfinished = write("orders.csv", "Item,Price,Total\npen,1,2\nink,2,TBD\n")
    drop(page, page.get_by_text("Tolerance and guesses"), write("twice.cu", DOUBLE), unfinished)
    expect(page.locator(".problem")).to_contain_text("cell C3")
    expect(page.locator(".sheet .wrong")).to_have_text("TBD")
    expect(page.get_by_role("button", name="Create and run")).to_be_disabled()

    rows = f"Orders\nItem,Price,Total,Agreed\n{MARKUP},$1.50,3,3\nink,2,4,5\ncap,4,8,8\nTotal,7.5,15,16\n"
    drop(page, page.locator(".drop").nth(1), write("orders.csv", rows))
    expect(page.locator(".left-out .remark")).to_have_text(
        ["left out: above the header", "left out: a total"]
    )
    expect(page.locator(".read-as")).to_have_text("= 1.5")
    expect(page.locator(".wizard")).not_to_contain_text("--answer")
    page.get_by_label("Column for total").select_option("Agreed")
    expect(page.locator(".bindings")).to_contain_text("the column Agreed")
    page.get_by_label("Tolerance of total").select_option("To the cent")
    expect(page.locator(".wizard .command")).to_contain_text("--tolerance total=cent")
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
    click(page, "Type or paste values")
    expect(page.get_by_label("Row 2, column 1")).to_be_focused()
    page.get_by_label("Row 2, column 1").evaluate(paste, "x\tright\n1\t3\n2\t6\n")
    page.get_by_label("Row 4, column 1").press_sequentially("10")
    page.get_by_label("Row 4, column 2").fill("30")
    page.get_by_label("Formula").fill("3 * y")
    expect(page.locator(".step").first.locator(".mistake")).to_contain_text("y is not defined")
    expect(page.get_by_role("button", name="Create and run")).to_be_disabled()
    page.get_by_label("Formula").fill("3 * x")
    expect(page.locator(".wizard .command")).to_contain_text("--from map-2.csv --formula '3 * x'")
    page.get_by_label("Name", exact=True).fill("map")
    click(page, "Create and run")
    expect(page.locator("dialog")).to_contain_text("never overwrites")
    click(page, "Close")
    page.get_by_label("Name", exact=True).fill("triple")
    click(page, "Create and run")
    expect(page.locator("h2")).to_have_text("passedtriple")
    assert (ui.folder / "triple.csv").read_text() == "x,right\n1,3\n2,6\n10,30\n"


def test_a_new_test_from_pictures_shows_the_wrong_pixel(ui, page):
    pixels = np.arange(64 * 64, dtype=np.uint8).reshape(64, 64)
    answers = 255 - pixels
    answers[3, 5] = 7
    Image.fromarray(pixels).save(ui.folder / "in.png")
    Image.fromarray(answers).save(ui.folder / "out.png")
    page.goto(ui.address("new"))
    page.get_by_label("Kernel or template", exact=True).select_option("template:map")
    page.get_by_label("Sheet or picture", exact=True).select_option("in.png")
    page.get_by_label("Upload: Right answers").set_input_files(ui.folder / "out.png")
    page.get_by_label("Formula").fill("255 - pixel")
    expect(page.get_by_label("Tolerance of result")).to_have_value("grey-level")
    click(page, "Create and run")
    expect(page.locator("#run")).to_contain_text("Finished")
    expect(page.locator(".chip")).to_have_text(["1 failed"])
    page.get_by_role("button", name="First wrong pixel").press("Enter")
    readout = page.locator(".image .readout")
    expect(readout).to_have_text("row 3, column 5: got about 58, expected about 7 (wrong)")
    page.keyboard.press("ArrowRight")
    expect(readout).to_have_text("row 3, column 6: got about 57, expected about 57")
    click(page, "Overlay")
    page.locator("img.difference").hover(position={"x": 5.5 * 8, "y": 3.5 * 8})
    expect(readout).to_contain_text("row 3, column 5")
