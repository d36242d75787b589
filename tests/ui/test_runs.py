"""Runs that go badly, and restarts. These need no browser, so they run beside a GPU too."""

import json
import signal
import time
from contextlib import suppress

import psutil
import pytest

from tests.execute import specs
from tests.execute.specs import eventually
from tests.ui.serving import serving

GOLDEN = specs.PASSES.replace("{formula: x + 1}", "golden")
WILD = f"params: {{n: 1}}{specs.HEAD}launches: [{{kernel: wild, threads: 1, args: [x]}}]\nexpect: {{x: 0}}\n"
TRITON = """
    import triton
    import triton.language as tl

    @triton.jit
    def copy(x_ptr, y_ptr, n, BLOCK: tl.constexpr):
        at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(y_ptr + at, tl.load(x_ptr + at, mask=at < n), mask=at < n)
    """


def spinning_workers(ui, done):
    """The server's workers, once the cases before the one that spins are done."""
    eventually(lambda: sum(ui.progress()["counts"].values()) == done)
    time.sleep(0.3)
    assert not ui.progress()["ended"]
    return eventually(lambda: specs.workers_of(ui.process.pid))


def all_end(processes):
    eventually(lambda: not any(map(specs.is_running, processes)), 30)


@pytest.mark.gpu
def test_the_gpu_is_offered_by_its_name_and_runs_a_case(ui, put):
    name = ui.get("about")["devices"]["cuda:0"].removeprefix("GPU 0: ")
    specs.suite(put, right=specs.PASSES, wrong=specs.FAILS)
    ui.start(device="cuda:0")
    eventually(lambda: ui.progress()["ended"])
    assert ui.progress()["device"] == f"cuda: {name}"
    assert ui.statuses() == {"right": "passed", "wrong": "failed"}
    rows = ui.get("rows", spec="wrong.yaml", id="wrong", table=0)
    assert [row[rows["headings"].index("Got")] for row in rows["rows"]] == [str(i + 2) for i in range(8)]


def test_a_fault_or_a_dead_worker_costs_one_case_and_stop_ends_a_spinning_kernel(ui, put, device):
    specs.suite(put, a=WILD, b=specs.PASSES, c=specs.spins(600))
    ui.start(device=device)
    workers = spinning_workers(ui, 2)
    ui.post("stop")
    eventually(lambda: ui.progress()["ended"], 30)
    all_end(workers)
    assert ui.statuses() == {"a": "failed", "b": "passed", "c": "unrun"}
    (fault,) = ui.get("case", spec="a.yaml", id="a")["page"]["findings"]
    assert "--device" not in fault["mend"]
    assert fault["action"] == ("cpu" if device == "cuda" else "")

    ui.start("b.yaml", "c.yaml", device=device)
    spinning_workers(ui, 1)
    while not ui.progress()["ended"]:
        for worker in specs.workers_of(ui.process.pid):
            with suppress(psutil.NoSuchProcess):
                worker.kill()
        time.sleep(0.5)
    assert ui.progress()["message"] == ""
    assert ui.statuses()["b"] == "passed"
    assert "ended by signal 9" in ui.get("case", spec="c.yaml", id="c")["why"]


def test_a_kernel_that_hangs_costs_one_case(ui, put):
    specs.suite(put, a=specs.spins(0.2), b=specs.PASSES)
    ui.run()
    assert ui.statuses() == {"a": "failed", "b": "passed"}
    assert [each["kind"] for each in ui.get("case", spec="a.yaml", id="a")["page"]["findings"]] == ["timeout"]


def test_a_killed_server_leaves_no_kernel_running_and_the_next_has_its_results_and_undo(write):
    folder = specs.suite(write, a=GOLDEN, b=specs.by_python("plus"), c=specs.spins(600))
    write("ref.py", "open('ran', 'w').close()\ndef plus(x): return x + 1\n")
    write("copy.py", TRITON)
    with serving(folder, exit_code=-signal.SIGKILL) as ui:
        assert ui.post("spec/check", spec="b.yaml", text=specs.by_python("plus"))["cases"] == 1
        (refused,) = ui.post("new/preview", test={"file": "copy.py"})["kernel_problem"]["findings"]
        assert "started again with `--allow-python`" in refused["mend"]
        ui.start()
        spinning_workers(ui, 2)
        assert not (folder / "ran").exists()
        ui.post("review/accept", names=[item["name"] for item in ui.get("review")["items"]])
        children = psutil.Process(ui.process.pid).children(recursive=True)
        ui.process.kill()
        all_end(children)
    assert len(list(folder.glob("a.golden/*/*.npy"))) == 1

    with serving(folder, "--allow-python") as ui:
        assert not list(folder.glob(".specrun-ui/scratch-*"))
        assert ui.statuses() == {"a": "failed", "b": "error", "c": "unrun"}
        assert "--allow-python" in json.dumps(ui.get("case", spec="b.yaml", id="b")["page"]["findings"])
        assert ui.get("review")["undo"] == "accepting `x` of a"
        assert ui.post("review/undo") is None
        assert not (folder / "a.golden").exists()
        assert [item["status"] for item in ui.get("review")["items"]] == ["new"]
        ui.run("b.yaml")
        assert ui.statuses()["b"] == "passed"
        assert (folder / "ran").exists()
        assert ui.get("new/sources")["kernel_files"] == ["copy.py", "kernels.cu"]
