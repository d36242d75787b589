"""How quickly `specrun ui` shows a result of a million rows, beside one of a thousand, in Chromium.

Run it with `python benchmarks/ui_rows.py`. Each time is from a click until the page shows the outcome.
"""

import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

SIZES = (1000, 1_000_000)
ROUNDS = 5
KERNEL = """\
__global__ void twice(const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = 2 * x[i] + (i % 100 == 7);
}
"""
SPEC = f"""\
matrix: {{n: {list(SIZES)}}}
modules: {{main: {{file: twice.cu}}}}
buffers:
  x: {{type: f32, shape: n, random: {{min: 0, max: 1}}}}
  y: {{like: x}}
launches: [{{kernel: twice, threads: n, args: [x, y, n]}}]
expect: {{y: {{formula: 2 * x}}}}
"""


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def times_for(page: Page, size: int) -> dict[str, float]:
    def click(selector: str, rows: str) -> float:
        def action() -> None:
            page.locator(selector).dispatch_event("click")
            page.wait_for_function(
                "rows => document.querySelector('main').textContent.includes(rows)", arg=rows
            )

        return seconds(action)

    def download() -> None:
        with page.expect_download() as started:
            page.get_by_text("Download .xlsx").click()
        started.value.path()

    first, last = f"Rows 1 to 100 of {size:,}", f"to {size:,} of {size:,}"
    opening = click(f".row a:has-text('n={size}]')", first)
    jumps = [
        click(f"button:text-is('{name}')", rows) for name, rows in [("Last", last), ("First", first)] * ROUNDS
    ]
    return {
        "open the case, with its plot and first rows": opening,
        "go to another page of rows (median)": statistics.median(jumps),
        "download the workbook": seconds(download),
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        Path(folder, "twice.cu").write_text(KERNEL)
        Path(folder, "rows.yaml").write_text(SPEC)
        command = [sys.executable, "-m", "specrun", "ui", folder, "--no-browser", "--device", "cpu"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                address = next(filter(None, (re.search(r"http://\S+", line) for line in server.stdout)))[0]
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(bypass_csp=True)
                page.set_default_timeout(300_000)
                page.goto(address)
                page.get_by_role("button", name="Run all").click()
                page.get_by_text("2 of 2 cases need attention").wait_for()
                columns = [times_for(page, size) for size in SIZES]
            finally:
                server.send_signal(signal.SIGINT)
    print(f"| action | {' | '.join(f'{size:,} rows' for size in SIZES)} |\n| --- | --- | --- |")
    for action in columns[0]:
        print(f"| {action} | {' | '.join(f'{column[action]:.2f} s' for column in columns)} |")


if __name__ == "__main__":
    main()
