"""Exporting a case, and running its program: on a GPU, or on the host over what the cpu device computed."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import specrun
from specrun.cli.app import build_app
from specrun.data.contents import Contents
from specrun.devices.protocol import Fault, SessionSettings
from specrun.export.program import SUPPORT
from specrun.plan.build import plan_case
from specrun.spec.cases import load


def needs(program):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")


def build(*words, cwd=None):
    done = subprocess.run(list(map(str, words)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def export(tmp_path):
    def export(spec, *options, folder="out"):
        arguments = ["export", str(spec), "-o", str(tmp_path / folder), *options]
        return CliRunner().invoke(build_app(), arguments, catch_exceptions=False)

    return export


@pytest.fixture(scope="session")
def support_object(tmp_path_factory):
    """The support code is the same in every export, so it is compiled once."""
    needs("nvcc")
    built = tmp_path_factory.mktemp("support") / "gpu.o"
    build("nvcc", "-c", SUPPORT / "gpu.cpp", "-o", built)
    return built


@pytest.fixture
def built(export, tmp_path, support_object):
    """Export a case, move it, build it as its first lines say, and run it from elsewhere."""

    def built(spec, *options, whole=False):
        exported = export(spec, *options)
        assert exported.exit_code == 0, exported.output
        folder = (tmp_path / "out").rename(tmp_path / "moved away")
        command = re.search(r"^// +(nvcc .*)", (folder / "case.cpp").read_text(), re.MULTILINE)[1]
        assert command in exported.output
        words = [
            support_object if word == "support/gpu.cpp" and not whole else word for word in command.split()
        ]
        build(*words, cwd=folder)
        return subprocess.run([folder / "case"], cwd="/", capture_output=True, text=True, timeout=120)

    return built


@pytest.fixture(scope="session")
def replay_object(tmp_path_factory):
    needs("g++")
    built = tmp_path_factory.mktemp("replay") / "replay.o"
    build("g++", "-std=c++17", "-c", f"-I{SUPPORT}", Path(__file__).with_name("replay.cpp"), "-o", built)
    return built


def in_memory(item, content):
    if not (layout := getattr(item, "layout", None)):
        return content.tobytes()
    image = np.zeros(layout.span, np.uint8)
    layout.write(image, np.frombuffer(content.tobytes(), np.uint8))
    return image.tobytes()


def record(spec, folder):
    """Write what replay.cpp reads: each buffer after each launch on the cpu device, under both poisons."""
    from specrun.devices.cpu.device import CpuDevice

    device = CpuDevice()
    plan = plan_case(load(str(spec), {})[0], device.target)
    for run in (0, 1):
        with device.open(plan, Contents(plan.dataset), SessionSettings(second_poison=bool(run))) as session:
            for number, launch in enumerate(plan.launches, 1):
                fault = ""
                try:
                    session.launch(launch)
                except Fault as error:
                    fault = error.findings[0].kind
                files = {
                    name: in_memory(item, session.read(name)) for name, item in plan.dataset.items.items()
                }
                for name, content in (
                    files | {"fault": fault.encode(), "printed": session.printed.encode()}
                ).items():
                    (folder / f"{run}-{number}-{name}").write_bytes(content)
                if fault:
                    break


@pytest.fixture
def replayed(export, tmp_path, replay_object):
    def replayed(spec):
        exported = export(spec, "--precompiled")
        assert exported.exit_code == 0, exported.output
        folder = tmp_path / "out"
        record(spec, folder)
        build("g++", "-std=c++17", "case.cpp", replay_object, "-o", "case", cwd=folder)
        return subprocess.run(["./case"], cwd=folder, capture_output=True, text=True, timeout=120)

    return replayed


@pytest.fixture
def agree():
    """Assert that a program's verdict is specrun's on a device, and return it with the kinds of finding."""

    def agree(program, spec, device, **options):
        result = specrun.apply([spec], device=device, **options)
        (case,) = result.cases
        said = f"{program.stdout}{program.stderr}\nspecrun: {case.findings}"
        status = re.search(r"^(PASSED|FAILED|XFAILED|ERROR|SKIPPED) ", program.stdout, re.MULTILINE)
        assert (program.returncode, status and status[1].lower()) == (result.exit_code, case.status), said
        kinds = set(re.findall(r"^  (\w+): ", program.stdout, re.MULTILINE))
        assert kinds == {finding.kind for finding in case.findings}, said
        return " ".join([case.status, *sorted(kinds)])

    return agree
