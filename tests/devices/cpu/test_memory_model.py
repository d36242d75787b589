"""Scopes, copies in flight, the read-only cache, layout and the stack: each wrong kernel beside its twin.

A kernel is wrong when `BAD` is 1, at the line marked `here`, and the other side is marked `there`.
"""

import re
from dataclasses import replace
from pathlib import Path

import pytest

import specrun
from tests.devices.cpu.kernels import Example, messages

COPY = "#include <cuda_pipeline.h>\n#define copy(to, from) __pipeline_memcpy_async(to, from, 4)\n"
COPY += "#define wait() (__pipeline_commit(), __pipeline_wait_prior(0))"
TILE = "__shared__ int tile[64];\n"
BLOCKS = "grid: 2, block: 1"
MBARRIER = (
    "__shared__ long long bar; unsigned at = __cvta_generic_to_shared(&bar);\n"
    'if (!t) asm volatile("mbarrier.init.shared.b64 [%0], 64;" :: "r"(at) : "memory");\n__syncthreads();\n'
)
ARRIVE = 'asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" :: "r"(at) : "memory");\n'
AWAIT = (
    'asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }"'
    ' :: "r"(at) : "memory");\n'
)


def pair(kind, says, body, expect="y: 1", launch="grid: 1, block: 64", before=""):
    """`x` counts from 0, `y` starts as ones, and `z` as zeros.

    Most examples leave `y` as it is, since only their accesses matter, so a weak check is allowed.
    """
    source = (
        f"{before}\n__global__ void k(const int* x, int* y, int* z) {{\nint t = threadIdx.x;\n{body}\n}}\n"
    )
    buffers = "x: {type: i32, shape: 64, formula: i}, y: {like: x, fill: 1}, z: {like: x, fill: 0}"
    return kind, says, Example(source, buffers, launch, expect, "{allow: [weak_check]}")


def message_passing(publish, receive):
    return (
        f"if (!blockIdx.x) {{\nz[1] = 1; // there\n{publish}\n}} else {{\n{receive}\ny[0] = z[1]; // here\n}}"
    )


def build(example, bad):
    return replace(example, source=example.source.replace("BAD", str(int(bad))))


FAULTS = {
    "a block's atomic after a device's": pair(
        "race",
        "block scope",
        "if (!blockIdx.x) atomicAdd(z, 1); // there\n"
        "else BAD ? atomicAdd_block(z, 1) : atomicAdd_system(z, 1); // here",
        launch=BLOCKS,
    ),
    "a device's atomic after a block's": pair(
        "race",
        "block scope",
        "if (!blockIdx.x) atomicMax_block(z + !BAD, 1); // there\nelse atomicAdd(z, 1); // here",
        launch="grid: 2, block: 32",
    ),
    "a reader's fence for the block": pair(
        "race",
        "block scope",
        message_passing(
            "__threadfence(); atomicExch(z, 1);",
            "while (!atomicAdd(z, 0)) {} BAD ? __threadfence_block() : __threadfence();",
        ),
        launch=BLOCKS,
    ),
    "a cluster's fence between blocks": pair(
        "race",
        "`z[1]`",
        message_passing(
            'if (BAD) asm volatile("fence.acq_rel.cluster;" ::: "memory"); else __threadfence();\n'
            "atomicExch(z, 1);",
            "while (!atomicAdd(z, 0)) {} __threadfence();",
        ),
        launch=BLOCKS,
    ),
    "atomics of two sizes": pair(
        "race",
        "different sizes",
        "if (!t) atomicAdd((unsigned long long*)z, 1); // there\nif (!BAD) __syncthreads();\n"
        "if (t == 40) atomicAdd(z + 1, 1); // here",
    ),
    "__ldg of a thread's own write": pair(
        "race",
        "read-only cache",
        "z[t] = 1; // there\n__syncthreads();\ny[t] = BAD ? __ldg(z + x[t]) : z[x[t]]; // here",
    ),
    "a copy's source is written": pair(
        "race",
        "asynchronously reads",
        TILE + "copy(tile + t, y + t); // there\nif (!BAD) wait();\n__syncthreads();\n"
        "y[63 - t] = 2; // here\nwait(); z[t] = tile[t];",
        "z: 1",
        before=COPY,
    ),
    "a copy's target is written": pair(
        "race",
        "asynchronously writes",
        TILE + "copy(tile + t, x + t); // there\nif (!BAD) wait();\n"
        "tile[x[t]] = 1; // here\nwait(); y[t] = tile[t];",
        before=COPY,
    ),
    "two copies to one place": pair(
        "race",
        "its own target",
        TILE + "copy(tile + t, x + t); // there\nif (!BAD) wait();\n"
        "copy(tile + t, x + 1); // here\nwait(); y[t] = tile[t];",
        before=COPY,
    ),
    "a copy whose barrier nobody waits at": pair(
        "uninitialized",
        "does not wait for copies",
        f"{TILE}{MBARRIER}copy(tile + t, x + 1); // there\n{ARRIVE}if (BAD) __syncthreads(); else {AWAIT}"
        "y[t] = tile[63 - t]; // here",
        before=COPY,
    ),
    "a copy whose barrier only others wait at": pair(
        "race",
        "Wait for the copy",
        f"{TILE}{MBARRIER}copy(tile + t, x + 1); // there\n{ARRIVE}__syncthreads();\n"
        f"if (!BAD || t < 32) {AWAIT}y[t] = tile[t]; // here",
        before=COPY,
    ),
    "bytes after an int used as doubles": pair(
        "misaligned",
        "`__align__(8)`",
        "__shared__ int first; __shared__ __align__(BAD ? 1 : 8) char raw[512];\nif (!t) first = x[1];\n"
        "((double*)raw)[t] = 1; // here\n__syncthreads(); y[t] = ((double*)raw)[t ^ first];",
    ),
    "another thread's local array": pair(
        "out_of_bounds",
        "another thread's local memory",
        "__shared__ int* rows[64]; int own[4] = {1, 1, 1, 1};\nrows[t] = own; __syncthreads();\n"
        "y[t] = rows[x[t] ^ BAD][x[1]]; // here\n__syncthreads();",
    ),
    "recursion past 1 KiB": pair(
        "trap",
        "larger `stack`",
        "y[t] = down(BAD ? 200 : 10, y);",
        before="__device__ __noinline__ int down(int n, int* y) {\n"
        "return n ? y[threadIdx.x * down(n - 1, y)] : 1; } // here",
    ),
    "an index that overflows": pair(
        "out_of_bounds", "overflow", "y[t] = x[1 + (long long)(x[t + !t] << 31) * 2 * BAD]; // here"
    ),
    "a wrong stride": pair(
        "race",
        "check the stride",
        "z[threadIdx.y * (8 - BAD) + t] = x[t] + 1; // here",
        launch="grid: 1, block: [8, 8]",
    ),
}

WARNINGS = {
    "a flag with no fence after it": pair(
        "race",
        "no fence on the reader's side",
        "if (!blockIdx.x) { z[1] = 1; __threadfence(); atomicExch(z, 1); } else {\n"
        "while (!atomicAdd(z, 0)) {} // there\nif (!BAD) __threadfence();\ny[0] = z[1]; // here\n}",
        launch=BLOCKS,
    ),
    "a ticket that is never compared": pair(
        "race",
        "never compared",
        "z[1 + blockIdx.x] = 1; __threadfence();\nint ticket = atomicAdd(z, 1); // there\n"
        "__threadfence(); z[8 + blockIdx.x] = ticket;\nif (BAD ? blockIdx.x : ticket)\n"
        "y[0] = z[2 - blockIdx.x]; // here",
        launch=BLOCKS,
    ),
    "volatile lanes": pair(
        "race",
        "`volatile`",
        "__shared__ volatile int s[64];\ns[t] = 1; if (!BAD) __syncwarp();\ny[t] = s[t ^ 1]; // here",
    ),
    "a WMMA load of what lanes wrote": pair(
        "race",
        "WMMA",
        "using namespace nvcuda::wmma; __shared__ __align__(32) int s[256];\n"
        "fragment<accumulator, 16, 16, 16, int> c;\nfor (int i = t; i < 256; i += 32) s[i] = 1;\n"
        "if (!BAD) __syncwarp();\nload_matrix_sync(c, s, 16, mem_row_major); // here\ny[t] = c.x[0];",
        launch="grid: 1, block: 32",
        before="#include <mma.h>",
    ),
    "warps at different barriers": pair(
        "barrier",
        "different `__syncthreads()`",
        "if (!BAD || t < 32) { z[t] = 1;\n__syncthreads(); // there\n"
        "y[t] = x[1]; } else { atomicAdd(z + t, 1);\n"
        "__syncthreads(); // here\natomicOr(z + t, 2); }",
    ),
    "a remainder by zero": pair("division_by_zero", "divided by zero", "z[t] = 7 % (x[t] + !BAD); // here"),
}


def assert_names_its_lines(finding, kind, says, example):
    assert finding.kind == kind and says in finding.message, finding.message
    assert finding.position.line in example.marked()
    assert example.marked("there") <= {note.position.line for note in finding.notes}


@pytest.mark.parametrize(("kind", "says", "example"), FAULTS.values(), ids=FAULTS)
def test_the_wrong_kernel_fails_and_its_twin_is_clean(on_cpu, kind, says, example):
    assert_names_its_lines(on_cpu(build(example, True), "optimized").findings[0], kind, says, example)
    twin = on_cpu(build(example, False))
    assert twin.status == "passed" and not twin.warnings, messages(twin)


@pytest.mark.parametrize(("kind", "says", "example"), WARNINGS.values(), ids=WARNINGS)
def test_the_unsafe_kernel_warns_and_its_twin_is_clean(on_cpu, kind, says, example):
    unsafe = on_cpu(replace(build(example, True), more="{allow: [nondeterministic, weak_check]}"))
    assert unsafe.status == "passed", messages(unsafe)
    assert_names_its_lines(unsafe.warnings[0], kind, says, example)
    twin = on_cpu(build(example, False))
    assert twin.status == "passed" and not twin.warnings, messages(twin)


def test_correct_synchronization_is_clean_in_every_order(write, device):
    source = Path(__file__).with_name("synchronization.cu")
    kernels = re.findall(r"^KERNEL\((\w+)\)", source.read_text(), re.MULTILINE)
    spec = f"""
        modules: {{main: {{file: "{source}", arch: sm_80}}}}
        matrix: {{name: [{", ".join(kernels)}]}}
        buffers: {{x: {{type: i32, shape: 256, formula: i}}, y: {{like: x}}, z: {{like: x, fill: 0}}}}
        launches: [{{kernel: "{{{{ name }}}}", grid: 4, block: 64, args: [x, y, z]}}]
        expect: {{y: {{formula: i}}}}
    """
    result = specrun.apply(write("spec.yaml", spec), device=device, strict=True, jobs=1)
    assert [messages(case) for case in result.cases] == [""] * 7


def test_a_stale_read_names_the_arguments_that_are_one_buffer(on_cpu):
    source = (
        "__global__ void k(const int* __restrict__ from, int* __restrict__ to) {\n"
        "int t = threadIdx.x; to[t] = 2; __syncthreads(); to[t + 2] = from[1 - t]; }"
    )
    example = Example(source, "y: {type: i32, shape: 4, fill: 0}", "grid: 1, block: 2, args: [y, y]", "y: 2")
    assert "passes `y` as `from` and `to`" in on_cpu(example).findings[0].detail


@pytest.mark.parametrize("stack", ["16KiB", 8192])
def test_a_larger_stack_lets_a_recursion_go_deeper(on_cpu, stack):
    example = build(FAULTS["recursion past 1 KiB"][2], True)
    assert on_cpu(replace(example, launch=f"{example.launch}, stack: {stack}")).status == "passed"


@pytest.mark.gpu
def test_a_larger_stack_lets_a_recursion_go_deeper_on_a_gpu(write):
    example = build(FAULTS["recursion past 1 KiB"][2], True)
    spec = replace(example, launch=f"{example.launch}, stack: 16KiB").write(write)
    (result,) = specrun.apply(spec, device="cuda").cases
    assert result.status == "passed", messages(result)


def test_a_grid_sync_is_told_to_be_cooperative(on_cpu):
    before = "#include <cooperative_groups.h>"
    (finding,) = on_cpu(pair("", "", "cooperative_groups::this_grid().sync();", before=before)[2]).findings
    assert "`cooperative: true`" in finding.mend


@pytest.mark.parametrize("mode", ["optimized", "debug"])
def test_narrow_atomics_are_not_blamed_for_the_rest_of_their_word(on_cpu, mode):
    source = """
        #include <cuda/atomic>
        __global__ void k(unsigned char* bytes, short* halves) {
          int t = threadIdx.x;
          cuda::atomic_ref<unsigned char, cuda::thread_scope_device>(bytes[t % 3 * 2]).fetch_add(1);
          cuda::atomic_ref<short, cuda::thread_scope_device>(halves[t % 2 * 2]).fetch_sub(100);
          if (t == 7) bytes[1] = bytes[3] = 10, halves[1] = -1500;
        }"""
    buffers = "bytes: {type: u8, shape: 5, fill: 0}, halves: {type: i16, shape: 3, fill: 0}"
    result = on_cpu(Example(source, buffers, "grid: 1, block: 30", "bytes: 10, halves: -1500"), mode)
    assert result.status == "passed", messages(result)


@pytest.mark.parametrize("mode", ["optimized", "debug"])
def test_a_fault_in_a_helper_lists_its_callers(on_cpu, mode):
    before = (
        "__device__ int inner(const int* p) { return p[threadIdx.x]; }\n"
        "__device__ __noinline__ int middle(const int* p) { return inner(p + 1); }\n"
        "__device__ int outer(const int* p) { return middle(p); }"
    )
    (finding,) = on_cpu(pair("", "", "y[t] = outer(x);", before=before)[2], mode).findings
    assert [finding.position.line, *(note.position.line for note in finding.notes)] == [1, 2, 3, 6]


def test_a_look_before_an_atomic_can_be_allowed_by_its_line(on_cpu):
    body = "if (x[t] > z[0])\natomicMax(z, x[t]);\nif (BAD) y[0] = t;"
    example = pair("", "", body, '"z[0]": 63')[2]
    entry = "allow: [{kind: race, line: 3}]"
    assert entry in on_cpu(build(example, False)).findings[0].mend
    allowed = replace(example, more=f"{{{entry}}}")
    assert on_cpu(build(allowed, False), "optimized").status == "passed"
    assert on_cpu(build(allowed, True)).findings[0].position.line == 5
    elsewhere = replace(example, more="{allow: [{kind: race, line: 3, file: other.cu}]}")
    assert on_cpu(build(elsewhere, False)).status == "failed"


def test_an_uninitialized_read_can_be_allowed_by_its_line(on_cpu):
    body = "if (t > 15) return;\ny[t] += __shfl_down_sync(0xffff, x[t], 16);\n"
    body += "if (BAD) z[t] = __shfl_xor_sync(0xffff, x[t], 16);"
    example = pair("", "", body, "y: 1, z: 0")[2]
    finding = on_cpu(build(example, False)).findings[0]
    assert (finding.kind, finding.position.line) == ("uninitialized", 4)
    allowed = replace(example, more="{allow: [{kind: uninitialized, line: 4}]}")
    assert on_cpu(build(allowed, False)).status == "passed"
    finding = on_cpu(build(allowed, True)).findings[0]
    assert (finding.kind, finding.position.line) == ("uninitialized", 5)
