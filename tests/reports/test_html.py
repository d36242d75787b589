"""The page, in a real browser."""

import math

import pytest

from specrun.reports.html.page import html_report
from specrun.results import CaseResult, Finding, Note, Picture, Position, RunResult
from specrun.target import cpu_target
from tests.execute import specs

pytestmark = pytest.mark.in_process

PIXEL = "(canvas, [x, y]) => [...canvas.getContext('2d').getImageData(x, y, 1, 1).data]"


@pytest.fixture
def show(browser, tmp_path):
    """Open the report of some cases. The page may raise no error, and ask for nothing but itself."""
    page = browser.new_page(offline=True)
    errors, requests = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    file = tmp_path / "report.html"

    def show(*cases):
        if cases:
            file.write_text(html_report(RunResult(cpu_target(), cases)), "utf-8")
        page.goto(file.as_uri())
        return page

    yield show
    assert not errors and requests == [file.as_uri()]
    page.close()


def mismatch(picture, name="a"):
    return CaseResult(name, "a.yaml", "failed", (Finding("mismatch", "`y` is wrong", picture=picture),))


def one_wrong_cell(shape, rows, columns, cell, got=99.0):
    want = tuple(float(index % 7) for index in range(rows * columns))
    wrong = tuple(int(index == cell) for index in range(rows * columns))
    return Picture(shape, rows, columns, want, (*want[:cell], got, *want[cell + 1 :]), wrong)


def test_a_real_run_shows_its_worst_cases_first_with_the_lines_at_fault(write, command, show):
    specs.suite(write, a=specs.PASSES, b=specs.FAILS, c=specs.spins(9).replace("spin", "wild"))
    command("apply", ".", "--device", "cpu", "--html", "report.html")
    page = show()
    assert page.locator(".row .id").all_inner_texts() == ["b", "c", "a"]
    assert "x: {formula: x + 1}" in page.inner_text(".at-fault") and page.locator("canvas").count() == 2
    assert page.inner_text("#rerun") == "specrun apply ./b.yaml --device cpu"
    page.locator(".row").nth(1).click()
    assert "x[1ll << 33] = 1;" in page.inner_text(".at-fault")


def test_one_wrong_value_among_a_hundred_million_shows_in_the_heat_map(show):
    page = show(mismatch(one_wrong_cell((10_000, 10_000), 48, 48, cell=48 * 47 + 3)))
    difference = page.locator("canvas").last
    assert difference.evaluate(PIXEL, [3, 47]) == [103, 0, 13, 255] != difference.evaluate(PIXEL, [4, 47])
    cell = difference.bounding_box()["width"] / 48
    difference.hover(position={"x": 3.5 * cell, "y": 47.4 * cell})
    assert page.inner_text(".readout") == "row 9,792 to 9,999, column 625 to 833: 1 wrong; got 99, expected 5"


def test_nan_is_drawn_in_a_colour_of_its_own(show):
    page = show(mismatch(one_wrong_cell((4, 4), 4, 4, cell=5, got=math.nan)))
    assert page.locator("canvas").nth(1).evaluate(PIXEL, [1, 1]) == [255, 0, 208, 255]
    assert "Magenta is NaN" in page.inner_text(".readout")


def test_ten_thousand_cases_can_be_filtered_and_paged(show, tmp_path):
    failed = [mismatch(one_wrong_cell((999,), 1, 256, n % 256), f"bad[n={n}]") for n in range(3000)]
    page = show(*(CaseResult(f"good[n={n}]", "b.yaml", "passed") for n in range(7000)), *failed)
    assert (tmp_path / "report.html").stat().st_size < 5_000_000
    assert page.locator(".row").count() == 200
    page.click("#more")
    assert page.locator(".row").count() == 400
    page.fill("#filter", "N=2999]")
    assert page.locator(".row .id").all_inner_texts() == ["bad[n=2999]", "good[n=2999]"]
    assert "too many pictures" in page.inner_text("#case")
    page.click("#statuses .passed")
    assert page.locator(".row .id").all_inner_texts() == ["good[n=2999]"]


def test_names_and_printed_text_stay_text(show, write):
    evil = "</script><!--<b id=evil>{{ 7 * 7 }}</b>"
    position = Position(str(write("a.yaml", evil)), 1, 3, 20)
    finding = Finding("trap", evil, position, evil, evil, (Note(evil, position),))
    page = show(CaseResult(evil, evil, "failed", (finding,), notes=(evil,), printed=evil))
    assert page.locator("#evil").count() == 0
    assert page.inner_text("#printed") == page.inner_text(".row .id") == evil


def test_an_image_is_shown_at_its_true_size_and_colour(write, command, show):
    write(
        "spec.yaml",
        """
        modules: {main: {source: "__global__ void k(unsigned char* y) { y[(7 * 40 + 33) * 3 + 1] = 255; }"}}
        buffers: {y: {type: u8, shape: [30, 40, 3], formula: "[200, 100, 50]"}}
        launches: [{kernel: k, grid: 1, block: 1, args: [y]}]
        expect: {y: unchanged}
        """,
    )
    command("apply", ".", "--device", "cpu", "--html", "report.html")
    page = show()
    page.get_by_label("Full size").click()
    sizes = page.locator(".image img").evaluate_all("all => all.map(img => [img.naturalWidth, img.height])")
    assert sizes == [[40, 30]] * 3
    for _ in range(3):
        page.get_by_label("Zoom in").click()
    page.locator("img.got").hover(position={"x": 33.5 * 8, "y": 7.5 * 8})
    assert (
        page.inner_text(".readout") == "row 7, column 33: got (200, 255, 50), expected (200, 100, 50) (wrong)"
    )
    page.get_by_label("Slider").click()
    page.get_by_label("Blend").fill("25")
    assert "25%" in page.locator("img.got").evaluate("img => img.style.clipPath")
