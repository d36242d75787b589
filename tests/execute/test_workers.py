import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import specrun
from specrun.execute.workers.process import end_warm_workers
from tests.execute import specs
from tests.execute.specs import eventually, is_running, statuses, suite, workers_of


def test_an_endless_loop_fails_its_own_case_only(write, device):
    folder = suite(write, a=specs.PASSES, b=specs.spins(0.3), c=specs.PASSES)
    run = specrun.apply(folder, device=device, jobs=1)
    assert statuses(run) == [("a", "passed"), ("b", "failed"), ("c", "passed")]
    (finding,) = run.cases[1].findings
    assert finding.kind == "timeout"
    assert "`spin`" in finding.title and "0.3 s" in finding.title


def test_the_parent_ends_a_launch_that_its_device_does_not_stop(write):
    end_warm_workers()
    folder = suite(write, a=specs.PASSES, b=specs.spins(4), c=specs.PASSES)
    specrun.apply(folder / "a.yaml", device="cpu")
    (worker,) = workers_of()
    busy = worker.cpu_times().user
    with ThreadPoolExecutor(1) as executor:
        running = executor.submit(specrun.apply, folder, device="cpu", jobs=1)
        eventually(lambda: worker.cpu_times().user > busy + 0.7)
        worker.suspend()
    assert not running.result().message
    assert statuses(running.result()) == [("a", "passed"), ("b", "failed"), ("c", "passed")]
    assert running.result().cases[1].findings[0].kind == "timeout"
    assert not worker.is_running()


def test_a_timeout_can_be_expected_or_known(write, device):
    expected = specs.spins(0.2, "expect_fault: timeout")
    known = specs.spins(0.2, "expect: {x: 0}\nxfail: {reason: never ends, kind: timeout}")
    other = specs.spins(0.2, "expect_fault: trap")
    run = specrun.apply(suite(write, a=expected, b=known, c=other), device=device)
    assert statuses(run) == [("a", "passed"), ("b", "xfailed"), ("c", "failed")]


def test_the_timeout_does_not_count_the_time_spent_on_checks(write):
    write("ref.py", "import time\ndef slow(x):\n    time.sleep(2.5)\n    return x + 1\n")
    spec = specs.by_python("slow").replace("threads: n", "threads: n, timeout: 2")
    assert statuses(specrun.apply(suite(write, a=spec), device="cpu", allow_python=True)) == [("a", "passed")]


def test_the_run_goes_on_after_a_wild_write(write, device):
    wild = specs.spins(60).replace("spin", "wild")
    run = specrun.apply(suite(write, a=wild, b=specs.sizes(1, 2, 3)), device=device, jobs=1)
    assert [case.status for case in run.cases] == ["failed", "passed", "passed", "passed"]
    assert run.cases[0].findings[0].kind == "out_of_bounds"


def test_a_crash_is_laid_to_its_own_case_in_the_middle_of_a_batch(write):
    write("ref.py", "import os\ndef dies(x, n):\n    return os.abort() if n == 4 else x + 1\n")
    spec = specs.sizes(*range(1, 9)).replace("{formula: x + 1}", '{python: "ref.py:dies"}')
    run = specrun.apply(suite(write, a=spec), device="cpu", jobs=1, allow_python=True)
    assert [case.id for case in run.cases if case.status != "passed"] == ["a[n=4]"]
    assert len(run.cases) == 8
    assert run.cases[3].findings[0].kind == "crash"
    assert "signal 6" in run.cases[3].findings[0].title


def test_a_worker_that_cannot_be_replaced_ends_the_run_with_what_finished(write, monkeypatch):
    write("ref.py", "import os, time\ndef dies(x):\n    time.sleep(1)\n    os.abort()\n")
    folder = suite(write, a=specs.PASSES, b=specs.by_python("dies"), c=specs.PASSES, d=specs.SKIPS)
    specrun.apply(folder / "a.yaml", device="cpu")
    monkeypatch.setattr("sys.executable", shutil.which("false"))
    run = specrun.apply(folder, device="cpu", jobs=1, allow_python=True)
    assert statuses(run) == [("a", "passed"), ("b", "failed"), ("d", "skipped")]
    assert "ended with status 1 while starting" in run.message


def test_an_unforeseen_exception_at_a_workers_start_ends_the_run(write, monkeypatch):
    monkeypatch.setattr("specrun.execute.workers.channel.acquire_worker", lambda slot: 1 / 0)
    run = specrun.apply(suite(write, a=specs.PASSES), device="cpu")
    assert (run.exit_code, run.cases) == (3, ())
    assert "could not be started" in run.message


def test_results_and_their_order_do_not_depend_on_the_number_of_workers(write, device):
    slow_first = specs.sizes(500_000, *range(1, 30)).replace("x + 1}", "x + 1, exact: true}")
    folder = suite(write, a=slow_first, b=specs.sizes(3, 4, amount=2), c=specs.BROKEN, d=specs.SKIPS)
    one, three = (specrun.apply(folder, device=device, jobs=jobs) for jobs in (1, 3))
    assert [(case.id, case.findings) for case in one.cases] == [
        (case.id, case.findings) for case in three.cases
    ]
    assert one.summary == three.summary == {"passed": 30, "failed": 2, "error": 1, "skipped": 1, "xfailed": 0}


def test_a_warm_worker_sees_the_new_folder_and_the_new_files(write, tmp_path, monkeypatch):
    end_warm_workers()
    spec = specs.PASSES.replace("{formula: x + 1}", "{file: want.csv, column: x}")
    seen = []
    for folder, first in (("one", 1), ("two", 5), ("one", 7), ("two", 1)):
        write(f"{folder}/kernels.cu", specs.KERNELS)
        write(f"{folder}/a.yaml", spec)
        write(f"{folder}/want.csv", "\n".join(map(str, ["x", first, *range(2, 9)])))
        monkeypatch.chdir(tmp_path / folder)
        seen.append((specrun.apply("a.yaml", device="cpu").cases[0].status, workers_of()))
    assert [status for status, _ in seen] == ["passed", "failed", "failed", "passed"]
    assert len(seen[0][1]) == 1 and all(workers == seen[0][1] for _, workers in seen)


def test_a_warm_worker_that_died_is_not_blamed_on_a_case(write):
    folder = suite(write, a=specs.PASSES)
    specrun.apply(folder, device="cpu")
    for worker in workers_of():
        worker.kill()
    eventually(lambda: not workers_of())
    assert statuses(specrun.apply(folder, device="cpu")) == [("a", "passed")]


def test_an_edited_module_beneath_a_python_reference_is_read_again(write, monkeypatch, tmp_path):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    write("ref.py", "import amounts\ndef plus(x):\n    return x + amounts.AMOUNT\n")
    folder = suite(write, a=specs.by_python("plus"))
    for amount, status in (("1", "passed"), ("20", "failed")):
        write("amounts.py", f"AMOUNT = {amount}")
        assert statuses(specrun.apply(folder, device="cpu", allow_python=True)) == [("a", status)]


def test_an_unforeseen_exception_in_planning_becomes_a_result(write, monkeypatch):
    monkeypatch.setattr("specrun.execute.suite.planning.plan_case", lambda *_, **__: 1 / 0)
    run = specrun.apply(suite(write, a=specs.sizes(1, 2)), device="cpu")
    assert [case.findings[0].kind for case in run.cases] == ["crash", "crash"]
    assert run.exit_code == 1


@pytest.fixture
def spinning(write, device):
    """The command, in the midst of an endless kernel, after one case has passed."""
    folder = suite(write, a=specs.PASSES, b=specs.spins(500), c=specs.PASSES)
    arguments = ["apply", ".", "--device", device, "-j", "1", "--json", "result.json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([sys.executable, "-m", "specrun", *arguments], cwd=folder, **pipes) as process:
        try:
            assert any(line.startswith("passed") for line in process.stdout)
            (worker,) = workers_of(process.pid)
            busy = worker.cpu_times().user
            eventually(lambda: worker.cpu_times().user > busy + 0.5)
            yield process, worker
        finally:
            process.kill()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_reports_what_finished_and_leaves_no_process(spinning, tmp_path, ending):
    process, worker = spinning
    for _ in range(3):
        process.send_signal(ending)
        time.sleep(0.005)
    output = process.stdout.read()
    assert process.wait() == 130
    assert not worker.is_running()
    assert "Interrupted: 2 cases did not finish." in output and "Traceback" not in output
    result = json.loads((tmp_path / "result.json").read_text())
    assert result["interrupted"] and [case["id"] for case in result["cases"]] == ["a"]


def test_a_worker_dies_with_its_parent(spinning):
    process, worker = spinning
    process.kill()
    eventually(lambda: not is_running(worker), seconds=20)


def test_a_worker_imports_neither_pydantic_nor_the_users_files(write, tmp_path):
    write("numpy.py", "raise SystemExit('not the real one')")
    write("ref.py", "import sys\ndef plus(x):\n    assert 'pydantic' not in sys.modules\n    return x + 1\n")
    suite(write, a=specs.by_python("plus"))
    arguments = [sys.executable, "-P", "-m", "specrun", "apply", "a.yaml", "--allow-python"]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_many_cases_on_several_workers_keep_their_order_and_leave_no_extra_worker(write, device, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: range(8))
    sizes = range(1, 251)
    folder = suite(write, a=specs.sizes(*sizes), b=specs.FAILS, c=specs.sizes(*sizes))
    run = specrun.apply(folder, device=device)
    passes = {name: [(f"{name}[n={n}]", "passed") for n in sizes] for name in "ac"}
    assert statuses(run) == [*passes["a"], ("b", "failed"), *passes["c"]]

    eventually(lambda: len(workers_of()) <= 2)  # one stays warm for each device
