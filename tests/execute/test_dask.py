"""Against a real scheduler and real workers, all on the loopback address."""

import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest

import specrun
from tests.execute import specs
from tests.execute.specs import eventually, statuses, suite, workers_of
from tests.explore.exploring import KERNELS, explore

distributed = pytest.importorskip("distributed")

LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Dask(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.workers = []

    def start(self, workers):
        file = self.folder / "scheduler.json"
        self.scheduler = self._spawn("scheduler", "--port", "0", "--scheduler-file", file)
        eventually(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.client = self.enter_context(distributed.Client(self.address, set_as_default=False))
        options = ["--no-nanny", "--nthreads", "1", "--local-directory", self.folder]
        self.workers = [self._spawn("worker", self.address, *options) for _ in range(workers)]
        eventually(lambda: len(self.client.nthreads()) == workers)
        return self

    def _spawn(self, *arguments):
        command = [sys.executable, "-m", "dask", *map(str, arguments), *LOCAL]
        log = self.enter_context((self.folder / "log").open("a"))
        process = subprocess.Popen(command, cwd=self.folder, env=os.environ, stdout=log, stderr=log)
        self.callback(process.wait)
        self.callback(process.kill)
        return process


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Dask(tmp_path_factory.mktemp("dask")) as dask:
        yield dask.start(workers=2)


@pytest.fixture
def own_cluster(tmp_path_factory):
    with Dask(tmp_path_factory.mktemp("dask")) as dask:
        yield dask


def test_a_cluster_gives_the_results_of_a_local_run(cluster, write, device):
    each = {"a": specs.sizes(*range(1, 30)), "b": specs.FAILS, "c": specs.spins(0.3), "d": specs.BROKEN}
    folder = suite(write, **each, e=specs.SKIPS, f=specs.XFAILS)
    here, there = (specrun.apply(folder, device=device, scheduler=at) for at in (None, cluster.address))
    assert statuses(here) == statuses(there)
    assert here.cases[29].findings == there.cases[29].findings != ()
    assert there.cases[30].findings[0].kind == "timeout"
    assert there.summary == {"passed": 29, "failed": 2, "error": 1, "skipped": 1, "xfailed": 1}


def test_exploring_on_a_cluster_finds_what_a_local_run_finds(cluster):
    spec = [str(KERNELS / "sizes.yaml")]
    here, there = (explore(spec, "vector_tail", tries=20, scheduler=at) for at in (None, cluster.address))
    assert [case.status for case in there.cases] == ["failed", "passed"]
    assert [case.exploration for case in here.cases] == [case.exploration for case in there.cases]
    assert here.coverage == there.coverage


def test_a_worker_reads_its_own_copy_of_a_file_which_is_sent_once(cluster, write, tmp_path):
    n = 3_000_000
    np.save(tmp_path / "x.npy", np.arange(n, dtype=np.float32))
    notes = tmp_path / "notes"
    write(
        "ref.py",
        f"""
        from pathlib import Path
        def plus(x):
            with open({str(notes)!r}, "a") as notes:
                print(__file__, Path(__file__).with_name("x.npy").stat().st_mtime_ns, file=notes)
            return x + 1
        """,
    )
    spec = specs.by_python("plus").replace("n: 8", f"n: {n}").replace("formula: i", "file: x.npy")
    spec = spec.replace('plus"}', 'plus", exact: true}')
    folder = suite(write, a=spec + "matrix: {turn: [1, 2, 3]}")
    run = specrun.apply(folder, device="cpu", scheduler=cluster.address, allow_python=True, jobs=1)
    assert run.summary["passed"] == 3
    (note,) = set(notes.read_text().splitlines())
    assert note.startswith(str(cluster.folder))
    assert not list(cluster.folder.rglob("x.npy"))


def test_goldens_and_saved_data_are_written_by_the_client(cluster, write, tmp_path):
    folder = suite(write, a=specs.sizes(4, 5).replace("{formula: x + 1}", "golden"))
    remote = {"device": "cpu", "scheduler": cluster.address}
    missing = specrun.apply(folder, **remote).cases[0].findings[0]
    assert missing.kind == "golden_missing" and str(cluster.folder) not in missing.message
    assert specrun.apply(folder, update=True, save=tmp_path / "saved", **remote).exit_code == 0
    assert [1, 2, 3, 4] in [np.load(file).tolist() for file in tmp_path.glob("saved/*/*.npy")]
    assert specrun.apply(folder, device="cpu").exit_code == specrun.apply(folder, **remote).exit_code == 0
    write("kernels.cu", specs.KERNELS.replace("+= amount", "-= amount"))
    assert [case.findings[0].kind for case in specrun.apply(folder, **remote).cases] == ["mismatch"] * 2


def test_a_cluster_without_the_device_is_exit_3(cluster, write):
    run = specrun.apply(suite(write, a=specs.PASSES), device="cuda:99", scheduler=cluster.address)
    assert run.exit_code == 3 and "cannot serve --device cuda:99" in run.message


def stalling_suite(write, tmp_path):
    """The case with n=6 waits, the first time that it is run, until its process is ended."""
    write(
        "ref.py",
        f"""
        import os, pathlib, time
        def plus(x, n):
            flag = pathlib.Path({str(tmp_path / "stalled")!r})
            if n == 6 and not flag.exists():
                flag.write_text(str(os.getppid()))
                time.sleep(300)
            return x + 1
        """,
    )
    return suite(write, a=specs.sizes(*range(1, 21)).replace("{formula: x + 1}", '{python: "ref.py:plus"}'))


def run_and_kill_the_stalled_worker(dask, write, tmp_path):
    options = {"device": "cpu", "scheduler": dask.address, "allow_python": True}
    flag = tmp_path / "stalled"
    with ThreadPoolExecutor(1) as executor:
        running = executor.submit(specrun.apply, stalling_suite(write, tmp_path), **options)
        pid = int(eventually(lambda: flag.exists() and flag.read_text()))
        (worker,) = (worker for worker in dask.workers if worker.pid == pid)
        (beneath,) = workers_of(pid)
        worker.kill()
        eventually(lambda: not specs.is_running(beneath))
        return running.result()


def test_the_death_of_a_worker_loses_no_case_and_counts_none_twice(own_cluster, write, tmp_path):
    run = run_and_kill_the_stalled_worker(own_cluster.start(workers=2), write, tmp_path)
    assert statuses(run) == [(f"a[n={n}]", "passed") for n in range(1, 21)]


def test_the_death_of_the_last_worker_ends_the_run(own_cluster, write, tmp_path):
    run = run_and_kill_the_stalled_worker(own_cluster.start(workers=1), write, tmp_path)
    assert run.exit_code == 3 and "no worker with a suitable device left" in run.message


def test_the_death_of_the_scheduler_ends_the_run(own_cluster, write, tmp_path):
    options = {"device": "cpu", "scheduler": own_cluster.start(workers=1).address, "allow_python": True}
    with ThreadPoolExecutor(1) as executor:
        running = executor.submit(specrun.apply, stalling_suite(write, tmp_path), **options)
        eventually((tmp_path / "stalled").exists)
        own_cluster.client.close()
        own_cluster.scheduler.kill()
    assert running.result().exit_code == 3 and "was lost" in running.result().message


def test_a_cluster_without_workers_is_exit_3(own_cluster, write):
    run = specrun.apply(suite(write, a=specs.PASSES), scheduler=own_cluster.start(workers=0).address)
    assert run.exit_code == 3 and "has no workers" in run.message


def test_an_unreachable_scheduler_is_exit_3(write, command):
    suite(write, a=specs.PASSES)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        done = command("apply", ".", "--scheduler", f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
    assert done.returncode == 3
    assert "No Dask scheduler answers" in done.stdout and not done.stderr
