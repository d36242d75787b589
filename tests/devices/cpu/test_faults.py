"""Each kernel is wrong in one way, at the line marked `here`. A race's other side is marked `there`."""

from dataclasses import replace

import pytest

from specrun.devices.cpu.host import runtime_host
from specrun.devices.cpu.runtime.check import clocks
from specrun.devices.cpu.runtime.state import TICK
from tests.devices.cpu import test_correct_kernels
from tests.devices.cpu.kernels import MODES, Example, messages


def wrong(kind, says, body, launch="grid: 1, block: 64", y="fill: 0", before=""):
    source = f"{before}\n__global__ void k(const int* x, int* y) {{\n  int t = threadIdx.x;\n{body}\n}}\n"
    buffers = f"x: {{type: i32, shape: 64, formula: i}}, y: {{type: i32, shape: [8, 8], {y}}}"
    return kind, says, Example(source, buffers, launch, "y: 1")


TILE = "__shared__ int tile[64];\n"
PUBLISH = "if (blockIdx.x == 0) {\n y[1] = 5; // there\n %s\n} else {\n %s\n y[2] = y[1]; // here\n}"
TWO_BLOCKS = "grid: 2, block: 1"

FAULTS = {
    "before the start": wrong("out_of_bounds", "reads `x[-1]`", "y[t] = x[t - 1]; // here"),
    "far past the end": wrong(
        "out_of_bounds", "`y[1000000000]`", "y[(x[t] + 1) * 1000000000ll] = 1; // here"
    ),
    "a counter reset by a block that may not be the last": wrong(
        "race",
        "`y[0, 0]`",
        "y[1 + blockIdx.x] = atomicAdd(y, 1); // there\nif (blockIdx.x == 1) y[0] = 0; // here",
        TWO_BLOCKS,
    ),
    "null pointer": wrong("out_of_bounds", "null pointer", "*(int*)(size_t)x[0] = 1; // here"),
    "wild pointer": wrong("out_of_bounds", "no buffer", "*(int*)(0x7ffd12345678 + x[0]) = 1; // here"),
    "into the next shared array": wrong(
        "out_of_bounds",
        "`first[32]`",
        "__shared__ int first[32], second[32];\nsecond[t % 32] = 0; __syncthreads();\nfirst[t] = 1; // here\n"
        "__syncthreads(); y[t] = first[x[0]] + second[x[0]];",
    ),
    "no dynamic shared memory": wrong(
        "out_of_bounds",
        "with `shared`",
        "extern __shared__ int tile[];\ntile[t] = 1; // here\n__syncthreads(); y[t] = tile[0];",
    ),
    "into the next local array": wrong(
        "out_of_bounds",
        "local array",
        "int a[8] = {}, b[8] = {};\na[x[8]] = 1; // here\nb[x[7]] = 2;\ny[t] = a[x[1]] + b[x[1]];",
    ),
    "past a constant": wrong(
        "out_of_bounds",
        "`table[4]`",
        "y[t] = table[t]; // here",
        before="__constant__ int table[4] = {1, 1, 1, 1};",
    ),
    "inside a library call": wrong("out_of_bounds", "`y[64]`", "atomicAdd(y + t + 1, 1); // here"),
    "after free": wrong(
        "out_of_bounds", "freed", "volatile int* p = (int*)malloc(8); free((void*)p);\ny[t] = *p; // here"
    ),
    "misaligned in shared memory": wrong(
        "misaligned",
        "8 bytes",
        TILE + "tile[t] = 1; __syncthreads();\ny[t] = *(long long*)(tile + x[1]) % 3; // here",
    ),
    "failed assert": wrong("trap", "`t < 40`", "assert(t < 40); // here"),
    "trap": wrong("trap", "thread 9 of", "if (t == 9) __trap(); // here"),
    "endless recursion": wrong(
        "trap",
        "stack",
        "y[t] = down(x[1], y);",
        before="__device__ __noinline__ int down(int n, int* y) {\n"
        "return n ? y[down(n + 1, y)] : 0; } // here",
    ),
    "endless loop": wrong(
        "timeout", "0.2 s", "while (!*(volatile int*)y) {} // here", "grid: 9, block: 64, timeout: 0.2"
    ),
    "read before a neighbour's write": wrong(
        "race",
        "`tile[1]`",
        TILE
        + "tile[t] = t; __syncthreads();\nint next = tile[(t + 1) % 64]; // there\ntile[t] = next; // here\n"
        "__syncthreads(); y[t] = tile[0];",
    ),
    "a shuffle orders nothing": wrong(
        "race",
        "`tile[0]`",
        TILE + "tile[t] = t; __syncthreads();\nint first = tile[t / 32 * 32]; // there\n"
        "first += __shfl_xor_sync(~0u, first, 1);\ntile[t] = first + 1; // here\n"
        "__syncthreads(); y[t] = tile[0];",
    ),
    "__syncwarp between warps": wrong(
        "race",
        "`tile[32]`, which thread 0 of block 0 reads",
        TILE + "tile[t] = 0; __syncthreads();\ntile[t] = t + 1; // here\n__syncwarp();\n"
        "y[t] = tile[t ^ 32]; // there",
    ),
    "__syncwarp of other lanes": wrong(
        "race",
        "`y[0, 0]`",
        "if (t == 0) y[0] = 1; // there\nif (t < 16) __syncwarp(0xFFFF); else __syncwarp(0xFFFF0000);\n"
        "if (t == 16) y[0] = 2; // here",
        "grid: 1, block: 32",
    ),
    "__syncthreads between blocks": wrong(
        "race",
        "block 1",
        "if (!t && !blockIdx.x) y[0] = 0; // there\n__syncthreads();\natomicAdd(y, 1); // here",
        "grid: 2, block: 64",
    ),
    "a byte of a word": wrong(
        "race", "`y[0, 0]`", "if (!t) y[0] = -1; // there\nif (t == 1) ((char*)y)[3] = 1; // here"
    ),
    "a flag with no fence": wrong(
        "race", "`y[0, 1]`", PUBLISH % ("atomicExch(y, 1);", "while (!atomicAdd(y, 0)) {}"), TWO_BLOCKS
    ),
    "a fence for the block only": wrong(
        "race",
        "`y[0, 1]`",
        PUBLISH % ("__threadfence_block(); atomicExch(y, 1);", "while (!atomicAdd(y, 0)) {}"),
        TWO_BLOCKS,
    ),
    "a release that nothing acquires": wrong(
        "race",
        "`y[0, 1]`",
        PUBLISH
        % (
            'asm volatile("st.release.gpu.u32 [%0], 1;" :: "l"(y) : "memory");',
            "while (!atomicAdd(y, 0)) {}",
        ),
        TWO_BLOCKS,
    ),
    "a write after the fence": wrong(
        "race",
        "`y[0, 1]`",
        "__threadfence();\n"
        + PUBLISH % ("atomicExch(y, 1);", "while (!atomicAdd(y, 0)) {} __threadfence();"),
        TWO_BLOCKS,
    ),
    "an output that is added to": wrong("uninitialized", "`y[0, 0]`", "atomicAdd(y + t, 1); // here", y=""),
    "half a local array": wrong(
        "uninitialized",
        "local array",
        "int a[8];\nfor (int at = 0; at < x[4]; at++) a[at] = 1;\ny[t] = a[t % 8]; // here",
    ),
    "a sum with no start": wrong(
        "uninitialized",
        "variable",
        "int sum;\nfor (int at = 0; at < x[3]; at++) sum += x[at]; y[t] = sum; // here",
    ),
    "an unset index": wrong(
        "uninitialized",
        "`tile[63]`",
        TILE + "if (t < 63) tile[t] = 1; __syncthreads();\ny[t] = x[tile[t]]; // here",
    ),
    "a lane that is not there": wrong(
        "uninitialized",
        "shuffle",
        "y[t] = 1 + __shfl_down_sync(~0u, 0, 4); // here",
        "grid: 1, block: 60",
        y="fill: 1",
    ),
    "a copy that is not waited for": wrong(
        "uninitialized",
        "`tile[0]`",
        TILE + "__pipeline_memcpy_async(tile + t, x + 1, 4); __pipeline_commit(); __syncthreads();\n"
        "y[t] = tile[t]; // here",
        before="#include <cuda_pipeline.h>",
    ),
    "a shuffle that some lanes skip": wrong(
        "barrier", "never reach", "if (t < 5) t = __shfl_sync(~0u, t, 0); // here\n__syncthreads(); y[t] = 1;"
    ),
    "a mask without the caller": wrong("barrier", "lane 16", "y[t] = __shfl_sync(0xFFFF, 1, 0); // here"),
    "a barrier for too many": wrong("barrier", "96 threads", 'asm volatile("bar.sync 1, 96;"); // here'),
    "two warps own an element": wrong(
        "ownership",
        "two different warps",
        "if (t < 32) y[t] = 1; // there\n__syncthreads();\ny[63 - t] = 1; // here",
        y="owner: warp",
    ),
    "a const buffer is written": wrong(
        "modified", "`x[1]`", "y[t] = 1;\nconst_cast<int*>(x)[t] = 0; // here"
    ),
}


@pytest.mark.parametrize(("kind", "says", "example"), FAULTS.values(), ids=FAULTS)
@pytest.mark.parametrize("mode", MODES)
def test_the_fault_is_named_at_its_line(on_cpu, kind, says, example, mode):
    result = on_cpu(example, mode)
    assert result.findings and result.findings[0].kind == kind, messages(result)
    finding = result.findings[0]
    assert says in finding.message
    assert finding.position.file.endswith("k.cu") and finding.position.line in example.marked(), messages(
        result
    )
    assert finding.thread is not None and finding.block is not None
    if others := example.marked("there"):
        assert {note.position.line for note in finding.notes} == others


def test_a_fence_does_not_make_a_ticket_of_an_update_whose_result_is_unused(on_cpu):
    body = "__threadfence(); atomicAdd(y, 1); if (blockIdx.x == 1) y[1] = y[0];"
    assert on_cpu(wrong("", "", body, TWO_BLOCKS)[2]).findings[0].kind == "race"


def test_a_finding_names_its_thread_block_and_index(on_cpu):
    body = "if (blockIdx.y == 1 && threadIdx.y == 2) y[t + 61] = 1;"
    (finding,) = on_cpu(wrong("", "", body, "grid: [1, 2], block: [4, 3]")[2]).findings
    assert (finding.buffer, finding.first_index) == ("y", (64,))
    assert (finding.thread, finding.block) == ((3, 2, 0), (0, 1, 0))


@pytest.mark.parametrize(("y", "more"), [("fill: 1, allow: [race]", "{}"), ("fill: 1", "{allow: [race]}")])
def test_a_race_that_is_allowed_passes(on_cpu, y, more):
    example = wrong("", "", "y[0] = t == 63 ? 1 : t;", y=y)[2]
    assert on_cpu(replace(example, more=more)).status == "passed"


def test_an_owner_may_be_a_whole_warp(on_cpu):
    example = wrong("", "", "y[t] = 2; __syncwarp(); y[t ^ 1] = 1;", y="owner: warp")[2]
    assert on_cpu(example).status == "passed"


@pytest.mark.parametrize(
    ("module", "limit", "value"),
    [(runtime_host, "LAST_STAMP", 400 * TICK), (clocks, "SPARE_CLOCKS", clocks.MAX_CLOCKS - 200)],
)
@pytest.mark.parametrize("name", ["spin lock", "cooperative grid", "last block finishes", "barrier objects"])
def test_running_out_of_stamps_or_clocks_blames_nothing(on_cpu, monkeypatch, module, limit, value, name):
    on_cpu(wrong("", "", "")[2])  # The runtime is compiled with the real limits.
    monkeypatch.setattr(module, limit, value)
    result = on_cpu(test_correct_kernels.EXAMPLES[name])
    assert result.status == "passed", messages(result)


@pytest.mark.parametrize(
    ("statement", "says"),
    [
        ("multimem.st.relaxed.gpu.global.b32 [a], r;", "`multimem.st.relaxed.gpu.global.b32`"),
        ("mov.u32 r, %pm0;", "`%pm0`"),
    ],
)
def test_what_is_not_covered_is_refused_before_the_launch(on_cpu, statement, says):
    source = f".visible .entry k(.param .u64 y) {{\n.reg .u32 r; .reg .u64 a;\n{statement} // here\n}}"
    example = Example(source, "y: {type: i32, shape: 1}", "grid: 1, block: 1", "y: 1")
    example.source = ".version 8.1\n.target sm_90a\n.address_size 64\n" + example.source
    (finding,) = on_cpu(example).findings
    assert finding.kind == "unsupported" and says in finding.message
    assert {finding.position.line} == example.marked()
