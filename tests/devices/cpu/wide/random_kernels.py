"""Seeded random kernels that branch, loop, share memory and synchronize. About half of them have a fault."""

import random

import yaml

PRELUDE = """
#include <cuda_pipeline.h>
#include <mma.h>
using namespace nvcuda::wmma;
__device__ __align__(16) unsigned variable[1536];
__constant__ unsigned table[4] = {9, 8, 7, 6};
"""
HEAD = """
__global__ void k{number}(const unsigned* x, unsigned* y, unsigned* fresh, unsigned* out) {{
__shared__ __align__(16) unsigned s[512];
extern __shared__ __align__(16) unsigned dynamic[];
const unsigned n = {threads}, t = threadIdx.y * blockDim.x + threadIdx.x, b = blockIdx.x;
unsigned v = x[b * n + t], w = t, own[4] = {{1, 2, 3, 4}};
unsigned *g = y + b * 512, *f = fresh + b * 512, *d = variable + b * 512, *either = x[b] & 2 ? s : g;
"""
BLOCKS = {32: [32], 33: [33], 48: [16, 3], 64: [64], 96: [8, 12], 100: [100]}
# Indices below n. Those of the first list give each thread its own element.
OWN = ["t", "t", "t", "n - 1 - t", "(t + 1) % n", "(t + 32) % n"]
ANY = ["t / 2", "t % 8", "t / 8", "0", "v % n", "(t ^ 1) % n", "t & ~31", "b"]
CONDITIONS = ["t < 16", "t & 1", "v & 4", "t == 0", "t >= 32", "b == 1", "w > v", "t % 5 < 2", "x[b] & 1"]
COUNTS = ["3", "v % 4", "t / 16", "b + 1", "x[1] % 3"]
VALUES = ["v + w", "v * 3 + 1", "w ^ v >> 3", "7", "t", "b", "x[t] + x[t + 8]", "x[w % 64]", "own[v % 4]"]
VALUES += ["table[w % 4]", "__ldg(g + t)", "v / (w % 128)"]
ARRAYS = ["s"] * 4 + ["g"] * 3 + ["f", "d", "either", "dynamic"]
TYPES = ["unsigned"] * 5 + ["unsigned char", "unsigned short", "unsigned long long", "uint4"]
COLLECTIVES = [
    "v += __shfl_xor_sync(~0u, w, 4);",
    "w = __shfl_down_sync(~0u, v, 1, 8);",
    "w ^= __ballot_sync(~0u, v & 1);",
    "v += __syncthreads_count(w & 1);",
    "w += __shfl_sync(t & 16 ? 0xffff0000 : 0xffff, v, 1, 16);",
    "w += __activemask();",
    "__syncwarp(t & 16 ? 0xffff0000 : 0xffff);",
    "w += __match_any_sync(~0u, v & 3);",
]
# Each takes an array. The first warp moves a matrix.
FRAGMENT = "if (t < 32) {{ fragment<accumulator, 16, 16, 16, int> m; "
MATRICES = [
    FRAGMENT + "fill_fragment(m, v); store_matrix_sync((int*){}, m, 16, mem_row_major); }}",
    FRAGMENT + "load_matrix_sync(m, (int*){}, 16, mem_col_major); v += m.x[3]; }}",
]
WAITS = ["", "__pipeline_commit();", "__pipeline_commit(); __pipeline_wait_prior(1);"]
WAITS += ["__pipeline_commit(); __pipeline_wait_prior(0);"] * 4


class Writer(random.Random):
    def access(self):
        array, type = self.choice(self.arrays), self.choice(self.types)
        array = "y" if self.random() < 0.02 else array
        writes = self.random() < 0.5
        index = self.choice(OWN if self.random() < (0.85 if writes else 0.5) else ANY)
        index += " + 450" * (self.random() < 0.01)
        place, value = f"(({type}*){array})[{index}]", self.choice(VALUES)
        if self.random() < 0.05:
            return self.choice(MATRICES).format(array)
        if self.random() < 0.1 and array in ("s", "dynamic") and type in ("unsigned", "uint4"):
            source = f"({type}*){self.choice('xxxg')} + ({self.choice(ANY)})"
            return f"__pipeline_memcpy_async(&{place}, {source}, sizeof({type})); {self.choice(WAITS)}"
        if self.random() < 0.12:
            return self.choice(
                [
                    f"atomicAdd(&{array}[{self.choice(ANY)}], {value});",
                    f"atomicMax(&{array}[{index}], {value});",
                    f"atomicAdd((float*)&{array}[{self.choice(ANY)}], v % 1000 * 0.1f);",
                ]
            )
        if type == "uint4":
            return (
                f"{place} = make_uint4(v, w, 1, t);"
                if writes
                else f"{{ uint4 q = {place}; v += q.x ^ q.y + q.z ^ q.w; }}"
            )
        if not writes and self.random() < 0.3:
            return f"v += {place} + (&{place})[1] * 3 + (&{place})[8];"
        return f"{place} {self.choice(['=', '=', '+='])} {value};" if writes else f"v += {place};"

    def statement(self, depth, in_loop):
        roll = self.random()
        if roll < 0.4:
            after = ["__syncthreads();"] * 6 + ["__syncwarp();", ""]
            return self.access() + "\n" + (self.choice(after) if not depth or self.random() < 0.04 else "")
        if roll < 0.55 and depth < 3:
            otherwise = f" else {self.block(depth + 1, in_loop)}" if self.random() < 0.5 else ""
            return f"if ({self.choice(CONDITIONS)}) {self.block(depth + 1, in_loop)}{otherwise}"
        if roll < 0.66 and depth < 3:
            count = self.choice(COUNTS)
            body = self.block(depth + ("v" in count or "t" in count or depth > 0), True)
            return f"#pragma unroll 1\nfor (unsigned k = 0, end = {count}; k < end; k++, w += k) {body}"
        if roll < 0.72 and depth:
            jump = self.choice(["break", "continue"]) if in_loop else "return"
            return f"if ({self.choice(CONDITIONS)}) {jump};"
        if roll < 0.8 and (not depth or self.random() < 0.1):
            return self.choice(COLLECTIVES)
        return f"{self.choice(['v', 'w', 'own[w % 4]'])} = {self.choice(VALUES)};"

    def block(self, depth, in_loop):
        return "{\n" + "\n".join(self.statement(depth, in_loop) for _ in range(self.randint(1, 2))) + "\n}"

    def kernel(self, number, threads):
        self.types, self.arrays = self.sample(TYPES, 2), self.sample(ARRAYS, 2)
        start = "for (unsigned k = t; k < 512; k += n) s[k] = dynamic[k] = k;\n__syncthreads();\n" * (
            self.random() < 0.8
        )
        body = "\n".join(self.statement(0, False) for _ in range(self.randint(3, 7)))
        return HEAD.format(number=number, threads=threads) + start + body + "\nout[b * n + t] += v ^ w;\n}\n"


def write_spec(folder, seed, count):
    """Write a spec with some cases, each of which launches one or two kernels."""
    writer, source, cases = Writer(seed), PRELUDE, []
    for number in range(count):
        threads = writer.choice(list(BLOCKS))
        source += writer.kernel(number, threads)
        launch = {"kernel": f"k{number}", "grid": writer.choice([1, 3]), "block": BLOCKS[threads]}
        launch |= {"shared": 2048, "args": ["x", "y", writer.choice(["fresh"] * 9 + ["y"]), "out"]}
        earlier = cases[-1]["launches"][-1:] if cases and writer.random() < 0.3 else []
        cases.append({"name": f"k{number}", "launches": [*map(dict, earlier), launch]})
    spec = {
        "modules": {"main": {"file": "random.cu"}},
        "buffers": {
            "x": {"type": "u32", "shape": 512, "random": {"min": 0, "max": 1000}},
            "y": {"type": "u32", "shape": 1536, "random": {"min": 0, "max": 1000}},
            "fresh": {"type": "u32", "shape": 1536},
            "out": {"type": "u32", "shape": 300, "fill": 0},
        },
        "expect": {"out": 0},
        "cases": cases,
    }
    (folder / "random.cu").write_text(source)
    (folder / "random.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))
    return folder / "random.yaml"
