"""Fixtures for running specs as a user would: on the cpu device always, and on a GPU where there is one."""

import contextlib
import gc
import os
import shutil
import subprocess
import sys
import textwrap

import pytest

import specrun


def pytest_addoption(parser):
    parser.addoption("--exhaustive", action="store_true", help="run whole lists where tests take a sample")


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a GPU")
    config.addinivalue_line("markers", "in_process: `command` starts no process, unless it is given `env`")
    os.environ.pop("SPECRUN_DEVICE", None)
    # Many containers set this, and each worker or command that a test starts would compile specrun again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False


def pytest_collection_finish():
    # The collected tests live until the end, so each garbage collection would search them in vain.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)


def pytest_unconfigure():
    gc.unfreeze()


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        from specrun.devices.cuda.probe import has_gpu_hardware

        if not has_gpu_hardware():
            pytest.skip("needs a GPU")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ.setdefault("SPECRUN_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture
def write(tmp_path):
    """Write dedented text, or bytes, to a file of the test's folder."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = textwrap.dedent(content).lstrip("\n").encode()
        path.write_bytes(content)
        return path

    return write


@pytest.fixture
def run_spec(write):
    """Run the text of a spec, and return its cases' results."""

    def run_spec(text, device="cpu", **options):
        return specrun.apply([write("spec.yaml", text)], device=device, **options).cases

    return run_spec


@pytest.fixture
def run_case(run_spec):
    """As `run_spec`, for a spec with one case."""

    def run_case(text, device="cpu", **options):
        (case,) = run_spec(text, device, **options)
        return case

    return run_case


def run_in_process(arguments, folder, input=None):
    """Run a command with this process's imports and its warm worker, which saves about a second."""
    from typer.testing import CliRunner

    from specrun.cli.app import build_app

    with pytest.MonkeyPatch.context() as patch, contextlib.chdir(folder):
        patch.setattr("specrun.execute.workers.process.retire_warm_workers", lambda: None)
        patch.setattr("signal.signal", lambda number, handler: None)
        done = CliRunner().invoke(build_app(), arguments, input, prog_name="specrun", catch_exceptions=False)
    return subprocess.CompletedProcess(arguments, done.exit_code, done.stdout, done.stderr)


@pytest.fixture
def command(tmp_path, request):
    """Run the real command in the test's folder."""

    def command(*arguments, env=None, **options):
        if request.node.get_closest_marker("in_process") and not env and options.keys() <= {"input"}:
            return run_in_process(list(map(str, arguments)), tmp_path, **options)
        return subprocess.run(
            [sys.executable, "-m", "specrun", *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
            timeout=600,
            **options,
        )

    return command


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("needs Chromium: apt-get install chromium")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])
