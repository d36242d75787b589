"""The checks of mbarriers, bulk copies, `wgmma` and clusters, on the kernels of hopper.cu."""

import re
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

import specrun
from tests.devices.cpu.kernels import messages

SOURCE = Path(__file__).with_name("hopper.cu")
HEADERS = Path(__file__).parents[3] / "specs" / "kernels"
FLAWS = re.findall(r"\w+", re.search(r"enum Flaw \{(.*?)\}", SOURCE.read_text(), re.S)[1])
X = "x: {type: f32, shape: [4, 32], formula: i}"
BOXES = "{tensor_map: x, box: [2, 32]}, {tensor_map: y, box: [2, 32]}"
# For each kernel: its buffers, its launch, its arguments before `flaw`, and the value of `y`.
KERNELS = {
    "ring": (X + ", y: {type: f32, shape: 32}", "grid: 1, block: 64", "x, y", "4 * i + 192"),
    "doubled": (X + ", y: {type: f32, shape: [4, 32]}", "grid: 1, block: 64", BOXES + ", x", "2 * x"),
    "product": (
        "a: {type: u32, shape: 1, fill: 0x3C003C00}, y: {type: f32, shape: 512}",
        "grid: 1, block: 128",
        "a, y",
        "32",
    ),
    "neighbours": (
        "y: {type: i32, shape: 256}",
        "grid: [2, 2, 2], cluster: [2, 2, 1], block: 32",
        "y",
        "10 * (i // 32 % 4) + (i // 32 + 3) % 4",
    ),
    "message": ("y: {type: i32, shape: 1}", "grid: 2, block: 1", "y", "7"),
    "multicast": (X + ", y: {type: f32, shape: [2, 32]}", "grid: 2, block: 32", "x, y", "i % 32"),
    "library": (X + ", y: {type: f32, shape: 32}", "grid: 1, block: 32", "x, y", "i"),
}
FINDINGS = {
    "ring": {
        "NOT_INITIALIZED": "barrier: is used before it is initialized",
        "INITIALIZED_LATE": "barrier: is used before it is initialized",
        "COUNT_OF_ZERO": "barrier: a count that it cannot store",
        "READ_BEFORE_WAIT": "race: ",
        "WAIT_NOT_REPEATED": "race: ",
        "SAME_PARITY": "race: ",
        "FREED_EARLY": "race: ",
        "MORE_BYTES_EXPECTED": "barrier: expects 256 bytes, but 128 arrive",
        "FEWER_BYTES_EXPECTED": "barrier: expects 64 bytes, but 128 arrive",
        "ARRIVAL_MISSING": "barrier: expects 32 arrivals, but gets 31",
        "ODD_SIZE": "misaligned: not a multiple of 16 bytes",
        "COPY_PAST_END": "out_of_bounds: `x`",
    },
    "doubled": {
        "STORE_NOT_FENCED": "race: `fence.proxy.async` is missing",
        "STORE_NOT_SYNCHRONIZED": "race: ",
        "TILE_REUSED": "race: cp.async.bulk.wait_group.read",
        "STORE_NOT_AWAITED": "race: a block ends while an asynchronous operation",
        "LOAD_NOT_FENCED": "race: overwrites stores",
        "TILE_MISALIGNED": "misaligned: a multiple of 128 bytes",
        "BOX_MISALIGNED": "misaligned: a multiple of 16 bytes within its row",
        "NEGATIVE_STORE": "out_of_bounds: at a negative coordinate",
        "NOT_A_MAP": "trap: not a valid tensor map",
        "MAP_COPIED": "out_of_bounds: __grid_constant__",
        "TILE_TOO_SMALL": "out_of_bounds: `small`",
    },
    "product": {
        "TILES_NOT_FENCED": "race: `fence.proxy.async` is missing",
        "NO_FENCE": "race: no `wgmma.fence`",
        "NOT_COMMITTED": "race: an accumulator is used before",
        "SUMS_READ_EARLY": "race: an accumulator is used before",
        "TILE_OVERWRITTEN": "race: A `wgmma` reads its tiles until",
        "A_OVERWRITTEN": "race: a register of A is overwritten",
        "WARP_LEAVES": "barrier: warpgroup",
        "DESCRIPTOR_OF_ZERO": "out_of_bounds: points to no shared array",
        "DESCRIPTOR_PAST_END": "out_of_bounds: `b`",
    },
    "neighbours": {
        "NOT_BEGUN": "race: is known to have begun",
        "BLOCK_BARRIER": "race: Call `sync()` on the cluster",
        "ENDED": "race: may have ended",
        "NO_SUCH_RANK": "out_of_bounds: not in the cluster",
        "ARRIVES_TWICE": "barrier: twice",
        "NEVER_ARRIVES": "barrier: without having arrived",
    },
    "message": {
        "BLOCK_SCOPE_RELEASE": "race: `.cluster` scope",
        "BLOCK_SCOPE_ACQUIRE": "race: `.acquire.cluster`",
        "REMOTE_WAIT": "out_of_bounds: that of another block",
    },
    "multicast": {
        "OTHER_NOT_READY": "race: is known to have begun",
        "ONE_RECEIVER": "barrier: expects 128 bytes, but 0 arrive",
    },
}
WARNINGS = {"LOAD_NOT_FENCED", "BLOCK_SCOPE_ACQUIRE"}


@dataclass
class Variant:
    kernel: str
    flaw: str = "NONE"

    def write(self, write, mode="unoptimized"):
        buffers, launch, args, y = KERNELS[self.kernel]
        module = {"file": str(SOURCE), "arch": "sm_90a", "include": [str(HEADERS)]}
        launch = f"{{kernel: {self.kernel}, {launch}, args: [{args}, {FLAWS.index(self.flaw)}]}}"
        spec = {
            "requires": {"compute": 9.0},
            "modules": {"main": module | {"options": ["-G"] * (mode == "debug")}},
            "buffers": yaml.safe_load(f"{{{buffers}}}"),
            "launches": [yaml.safe_load(launch)],
            "expect": {"y": {"formula": y}},
        }
        return write("spec.yaml", yaml.safe_dump(spec, sort_keys=False))


@pytest.mark.parametrize("mode", ["unoptimized", "debug"])
@pytest.mark.parametrize("kernel", KERNELS)
def test_the_correct_kernel_has_no_finding(on_cpu, kernel, mode):
    result = on_cpu(Variant(kernel), mode)
    assert (result.status, result.warnings) == ("passed", ()), messages(result)


@pytest.mark.gpu
@pytest.mark.parametrize("kernel", KERNELS)
def test_the_correct_kernel_passes_on_a_gpu(write, kernel):
    (result,) = specrun.apply([Variant(kernel).write(write)], device="cuda").cases
    assert result.status in ("passed", "skipped"), messages(result)


@pytest.mark.parametrize(
    ("kernel", "flaw"), [(kernel, flaw) for kernel in FINDINGS for flaw in FINDINGS[kernel]]
)
def test_a_flaw_is_found_at_its_lines(on_cpu, kernel, flaw):
    result = on_cpu(Variant(kernel, flaw))
    (finding,) = result.findings + result.warnings
    kind, says = FINDINGS[kernel][flaw].split(": ", 1)
    assert (result.status == "passed") == (flaw in WARNINGS)
    assert finding.kind == kind and says in finding.message, messages(result)
    lines = enumerate(SOURCE.read_text().splitlines(), 1)
    marked = {number for number, line in lines if flaw in line.partition("//")[2].split()}
    assert marked <= {each.position.line for each in (finding, *finding.notes) if each.position}


def test_every_flaw_is_tested():
    assert [flaw for flaws in FINDINGS.values() for flaw in flaws] == FLAWS[1:]
