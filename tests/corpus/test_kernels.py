"""Mistakes that people make in kernels, and correct code that looks like one.

The lines that begin with `//|` above a kernel are its case, as a YAML mapping of launch keys and spec keys.
The default launch is one block of 256 threads, and `arguments.yaml` gives each parameter its data by name.
An expectation that is plain text is a formula.

A kernel under `wrong/` is wrong if `BAD` is 1, and is its own correct twin if `BAD` is 0. `finds` is the kind
of its first finding. If it has lines marked `// here`, that finding must be at one, or be called from one.
`missed` says why the cpu device cannot see the mistake; docs/cpu-device.md lists those under its limits.
"""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
import yaml

import specrun

FOLDER = Path(__file__).parent
ARGUMENTS = yaml.safe_load((FOLDER / "arguments.yaml").read_text())
KERNEL = re.compile(r"((?:^//\|.*\n)+)__global__ void (\w+)\(([^)]*)\).*\n(?:.*\n)*?}\n", re.MULTILINE)
SPEC_KEYS = ("params", "arrays")


@dataclass
class Kernel:
    file: Path
    name: str
    finds: str | None
    missed: str | None
    marked_lines: set[int]
    case: dict


@cache
def kernels_of(file):
    text = file.read_text()
    kernels = [
        read_kernel(file, found, text.count("\n", 0, found.start())) for found in KERNEL.finditer(text)
    ]
    assert len(kernels) == text.count("__global__")
    return kernels


def read_kernel(file, found, lines_before):
    header, name, parameters = found.groups()
    keys = yaml.safe_load("{" + header.replace("//|", "") + "}")
    names = re.findall(r"(\w+)(?:,|$)", parameters)
    case = {key: keys.pop(key) for key in SPEC_KEYS if key in keys}
    case["name"] = name
    case["buffers"] = {each: ARGUMENTS["buffers"][each] for each in names if each in ARGUMENTS["buffers"]}
    case["buffers"] |= keys.pop("buffers", {})
    case["expect"] = {
        target: {"formula": check} if isinstance(check, str) and check != "unchanged" else check
        for target, check in keys.pop("expect").items()
    }
    finds, missed = keys.pop("finds", None), keys.pop("missed", None)
    geometry = {} if keys.keys() & {"threads", "grid"} else {"grid": 1, "block": 256}
    case["launches"] = [{"kernel": name, "args": names} | geometry | keys]
    lines = enumerate(found[0].splitlines(), lines_before + 1)
    marked = {number for number, line in lines if line.endswith("// here")}
    return Kernel(file, name, finds, missed, marked, case)


def each_kernel(folder):
    kernels = [kernel for file in sorted((FOLDER / folder).glob("*.cu")) for kernel in kernels_of(file)]
    return pytest.mark.parametrize("kernel", kernels, ids=lambda kernel: f"{kernel.file.stem}-{kernel.name}")


def write_spec(folder, file, bad):
    spec = {
        "params": ARGUMENTS["params"] | {"BAD": bad},
        "types": ARGUMENTS["types"],
        "modules": {"main": {"file": str(file), "defines": {"BAD": bad}}},
        "cases": [kernel.case for kernel in kernels_of(file)],
    }
    (folder / "spec.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))
    return folder / "spec.yaml"


@pytest.fixture(scope="module")
def result_of(tmp_path_factory):
    """A kernel's result under `--strict`. All the kernels of a file are compiled and run together."""

    @cache
    def results(file, device, bad):
        path = write_spec(tmp_path_factory.mktemp("corpus"), file, bad)
        cases = specrun.apply(path, device=device, strict=True, jobs=1).cases
        assert len(cases) == len(kernels_of(file)), describe(cases[0])
        return {kernel.name: case for kernel, case in zip(kernels_of(file), cases, strict=True)}

    return lambda kernel, device, bad=0: results(kernel.file, device, bad)[kernel.name]


def describe(result):
    return "\n".join(f"{each.kind} at {each.position}: {each.message}" for each in result.findings)


@each_kernel("wrong")
def test_a_wrong_kernel_gets_its_finding(result_of, kernel, request):
    if kernel.missed:
        request.applymarker(pytest.mark.xfail(reason=kernel.missed, strict=True))
    result = result_of(kernel, "cpu", bad=1)
    assert result.status == "failed", describe(result)
    finding = result.findings[0]
    assert finding.kind == kernel.finds, describe(result)
    if kernel.marked_lines:
        callers = [note.position for note in finding.notes if "called" in note.text]
        lines = {
            place.line for place in (finding.position, *callers) if Path(place.file).name == kernel.file.name
        }
        assert lines & kernel.marked_lines, describe(result)


@each_kernel("wrong")
def test_its_correct_twin_passes(result_of, kernel, device):
    result = result_of(kernel, device)
    assert result.status == "passed", describe(result)


@each_kernel("idioms")
def test_a_correct_idiom_passes_with_no_warning(result_of, kernel, device):
    result = result_of(kernel, device)
    assert result.status == "passed", describe(result)


def test_a_trap_that_the_compiler_made_is_explained(result_of):
    kernels = {kernel.name: kernel for kernel in kernels_of(FOLDER / "wrong" / "lucky.cu")}
    (finding,) = result_of(kernels["atomic_on_a_local_variable"], "cpu", bad=1).findings
    assert "the compiler put it" in finding.mend
