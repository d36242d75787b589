"""Takes the pictures of the docs: `python -m tests.ui.doc_pictures`."""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import expect, sync_playwright

from tests.test_docs import BLOCK, FILE_NAME
from tests.ui.serving import serving

DOCS = Path(__file__).parents[2] / "docs"
# A part of an example's kernel, and what takes its place to make it wrong.
BUGS = {
    "mandelbrot": ("fmaf(y, pitch", "fmaf(y % 32, pitch"),
    "matmul": ("    __syncthreads();\n    for", "    for"),
    "saxpy": ("+ y[i]", "+ (i % 400 == 7 ? 0 : y[i])"),
}
EXAMPLES = (*BUGS, "compaction", "convolution", "histogram", "reduction")


def first_version_of(name):
    blocks = (text for _, text in BLOCK.findall((DOCS / "tutorial.md").read_text("utf-8")))
    return next(text for text in blocks if (found := FILE_NAME.match(text)) and found[1] == name)


def take(page, name, height, width=1100):
    page.set_viewport_size({"width": width, "height": height})
    page.locator("#folder").evaluate_all("all => all.forEach(folder => folder.textContent = '')")
    page.screenshot(path=DOCS / name)


def follow_the_tutorial(page, folder):
    for name in ("convert.cu", "readings.csv"):
        (folder / name).write_text(first_version_of(name))
    with serving(folder) as ui:
        page.goto(ui.address("new"))
        page.get_by_label("Kernel or template", exact=True).select_option("convert.cu")
        page.get_by_label("Sheet or picture", exact=True).select_option("readings.csv")
        expect(page.locator(".bindings")).to_contain_text("the column Fahrenheit")
        take(page, "ui-new-test.png", 1138)
        for _ in range(2):
            page.get_by_role("button", name="Confirm").first.click()
        page.get_by_role("button", name="Create and run").click()
        expect(page.locator("#run")).to_contain_text("Finished")
        expect(page.locator("tr.wrong")).to_contain_text("Oslo")
        take(page, "ui-result.png", 800)
        page.set_viewport_size({"width": 1280, "height": 720})
        page.get_by_role("link", name="Edit", exact=True).click()
        expect(page.locator(".told")).to_contain_text("What it will do")
        page.get_by_label("Tolerance of fahrenheit").select_option("Within 1%")
        expect(page.locator(".told")).to_contain_text("1%")
        page.get_by_label("fahrenheit column", exact=True).focus()
        take(page, "ui-editor.png", 720, 1280)


def show_wrong_examples(page, folder):
    shutil.copytree(DOCS.parent / "specs", folder, dirs_exist_ok=True)
    for name, (right, wrong) in BUGS.items():
        kernel = folder / "kernels" / f"{name}.cu"
        assert right in kernel.read_text()
        kernel.write_text(kernel.read_text().replace(right, wrong))
    options = ["--device", "cpu", "--html", "report.html", "--pending", "pending"]
    specs = [f"{name}.yaml" for name in EXAMPLES]
    subprocess.run([sys.executable, "-m", "specrun", "apply", *specs, *options], cwd=folder, check=False)
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto((folder / "report.html").as_uri())
    take(page, "report.png", 800, 1280)
    with serving(folder, "--pending", folder / "pending") as ui:
        page.goto(ui.address("review"))
        expect(page.locator("img.got")).to_have_js_property("complete", True)
        take(page, "ui-review.png", 720, 1280)


if __name__ == "__main__":
    expect.set_options(timeout=90_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for visit in (follow_the_tutorial, show_wrong_examples):
            with TemporaryDirectory() as folder:
                visit(browser.new_page(), Path(folder))
