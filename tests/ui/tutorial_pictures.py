"""Follows the tutorial and takes its pictures: `python -m tests.ui.tutorial_pictures`."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import expect, sync_playwright

from tests.test_docs import BLOCK, FILE_NAME
from tests.ui.serving import serving

DOCS = Path(__file__).parents[2] / "docs"


def first_version_of(name):
    blocks = (text for _, text in BLOCK.findall((DOCS / "tutorial.md").read_text("utf-8")))
    return next(text for text in blocks if (found := FILE_NAME.match(text)) and found[1] == name)


def follow_the_tutorial(page, ui):
    def take(name, height):
        page.set_viewport_size({"width": 1100, "height": height})
        page.locator("#folder").evaluate("folder => folder.textContent = ''")
        page.screenshot(path=DOCS / name)

    page.goto(ui.address("new"))
    page.get_by_label("Kernel or template", exact=True).select_option("convert.cu")
    page.get_by_label("Sheet or picture", exact=True).select_option("readings.csv")
    expect(page.locator(".bindings")).to_contain_text("the column Fahrenheit")
    take("ui-new-test.png", 1120)
    page.get_by_role("button", name="Create and run").click()
    expect(page.locator("tr.wrong")).to_contain_text("Oslo")
    expect(page.locator("#run")).to_contain_text("Finished")
    take("ui-result.png", 1000)


if __name__ == "__main__":
    expect.set_options(timeout=90_000)
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        for name in ("convert.cu", "readings.csv"):
            Path(folder, name).write_text(first_version_of(name))
        with serving(folder) as ui:
            follow_the_tutorial(
                playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(), ui
            )
