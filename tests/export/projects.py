"""Specs with every kind of argument, and every kind of module."""

from specrun.devices.cuda.probe import gpus
from tests.export.conftest import build

ARGUMENTS = """
    types:
      Job: {scale: f64, to: ptr}
    modules:
      main:
        source: |
          #include <cooperative_groups.h>
          #include <cuda_fp16.h>
          struct Job { double scale; double* to; };
          __constant__ int offsets[2];
          __device__ int launches = 10;
          __global__ void values(bool yes, signed char small, unsigned long long large, float real,
                                 __half half, int2 pair, Job job, const float* nothing, const int* view,
                                 const int* slice, size_t count, int** table) {
            double all[] = {1.0 * yes, 1.0 * small, 1.0 * (large >> 60), real, (float)half, 1.0 * pair.y,
                            job.scale, 1.0 * !nothing, 1.0 * *view, 1.0 * slice[count - 1],
                            1.0 * *table[1], 1.0 * offsets[1]};
            for (int k = 0; k < 12; k++) job.to[k] = all[k];
          }
          __global__ void images(cudaTextureObject_t plane, cudaTextureObject_t layers,
                                 cudaTextureObject_t line, cudaTextureObject_t doubles,
                                 cudaSurfaceObject_t volume, float* to) {
            to[0] = tex2D<float>(plane, 1.5f, 0.25f);
            to[1] = tex1DLayered<float2>(layers, 1.5f, 1).y;
            to[2] = tex1Dfetch<int>(line, 2);
            int2 halves = tex1D<int2>(doubles, 1.5f);
            to[3] = __hiloint2double(halves.y, halves.x);
            for (int k = 0; k < 8; k++) surf3Dwrite(k, volume, 4 * (k & 1), k >> 1 & 1, k >> 2);
          }
          __global__ void roomy(int* to) {
            extern __shared__ int room[];
            room[20000] = cooperative_groups::this_cluster().num_blocks();
            if (!blockIdx.x) to[0] = room[20000], to[1] = ++launches, to[2] = 0xa5a5a5a5;
          }
    buffers:
      x: {type: i32, values: [5, 6, 7, 8]}
      table: {type: ptr, pointers: [x, "x[2:]"], access: read}
      offsets: {type: i32, values: [1, 2], symbol: offsets}
      numbers: {type: f64, shape: 12}
      fetched: {type: f32, shape: 4}
      state: {type: i32, shape: 3}
      empty: {type: i32, shape: 0}
    arrays:
      plane: {format: f32, values: [[0, 10], [20, 30]]}
      layers: {format: u8, channels: 2, layered: true, shape: [2, 2], values: [0, 0, 0, 0, 0, 0, 0, 51]}
      doubles: {format: f64, values: [1, 2.5]}
      volume: {format: i32, shape: [2, 2, 2]}
    launches:
      - kernel: values
        threads: 1
        args: [true, -3, 2 ** 64 - 1, 0.5, 1.5, {i32x2: [1, 2]}, {Job: {scale: 9, to: numbers}}, null,
               "x[1:]", {slice: x}, table]
      - kernel: images
        threads: 1
        args:
          - {texture: plane, filter: linear, coords: normalized, address: wrap}
          - {texture: layers, read: normalized}
          - {texture: x}
          - {texture: doubles}
          - {surface: volume}
          - fetched
      - {kernel: roomy, grid: 4, block: 1, cluster: 2, shared: 100000, repeat: 40, args: [state]}
    expect:
      numbers: [1, -3, 15, 0.5, 1.5, 2, 9, 1, 6, 8, 7, 2]
      fetched: [5, 0.2, 7, 2.5]
      volume: {formula: i}
      state: [2, 50, -1515870811]
    """

_FILES = {
    "app/program.cu": """
        #include <cublas_v2.h>
        #include <iostream>
        #include <cuda_fp16.h>
        #include "../common/step.cuh"
        #include <factor.h>
        #define EXTRA "more/extra.h"
        #include EXTRA
        namespace ns {
        template <class V> __global__ void scaled(V* to) { *to = step(N) * FACTOR + MORE; }
        }
        __global__ void add(int* to) { *to = step(T); }
        static __global__ void twin(int* to) { *to = std::max(3, 4); }
        static __global__ void twin(float* to) { *to = 5; }
        int main() {
          cublasHandle_t handle;
          add<<<1, 1>>>(nullptr);
          std::cout << "host" << std::endl;
        }
        """,
    "app/more/extra.h": "#define MORE 100\n",
    "common/step.cuh": "#pragma once\n__device__ int step(int x) { return x + 1; }\n",
    "headers/factor.h": "constexpr int FACTOR = 3;\n",
    "binary.cu": '__device__ int seed;\nextern "C" __global__ void seeded(int* to) { *to = seed; }\n',
}

_MODULES = """
    modules:
      app: {file: app/program.cu, include: [headers], defines: {N: 6, T: 1}}
      other: {file: app/program.cu, include: [headers], defines: {N: 6, T: 20}}
      fast:
        source: "__global__ void halve(int* to) { *to = 8.0f / 2; }"
        options: [--use_fast_math]
      binary: {file: binary.cubin}
      made: {template: map, with: {to: doubled, formula: 2 * y}}
    buffers:
      seed: {type: i32, values: [77], symbol: seed}
      y: {type: i32, shape: 6}
      doubled: {like: y}
    launches:
      - {module: app, kernel: "ns::scaled<int>", threads: 1, args: ["y[0:]"]}
      - {module: app, kernel: add, threads: 1, args: ["y[1:]"]}
      - {module: other, kernel: add, threads: 1, args: ["y[2:]"]}
      - {module: app, kernel: "twin(int*)", threads: 1, args: ["y[3:]"]}
      - {kernel: halve, threads: 1, args: ["y[4:]"]}
      - {kernel: seeded, threads: 1, args: ["y[5:]"]}
      - {module: made}
    expect:
      doubled: [242, 4, 42, 8, 8, 154]
    """


def write_modules(write):
    paths = {name: write(name, text) for name, text in _FILES.items()}
    major, minor = next((gpu.compute for gpu in gpus()), (9, 0))
    build("nvcc", "-cubin", f"-arch=sm_{major}{minor}", "binary.cu", cwd=paths["binary.cu"].parent)
    return write("spec.yaml", _MODULES)


# The kernel adds the 4-bit values of `q` to a matrix with columns first, and copies them to `r`.
LAYOUTS = """
modules:
  main:
    source: |
      __global__ void k(const float* x, const unsigned char* q, float* y, unsigned char* r, char* odd) {
        int row = blockIdx.x, column = threadIdx.x;
        signed char pair = q[row * 4 + column / 2];
        y[row * 9 + column] = x[column * 5 + row] + ((signed char)(pair << (column %% 2 ? 0 : 4)) >> 4);
        if (column %% 2) r[row * 3 + column / 2] = pair;
        if (!row && !column) odd[0] = 0x3f, odd[1] = 0x07;
        %s
      }
buffers:
  x: {type: f32, shape: [3, 6], strides: [1, 5], offset: 3, formula: i}
  q: {type: i4, shape: [3, 6], strides: [8, 1], formula: "i %% 16 - 8"}
  y: {type: f32, shape: [3, 6], strides: [9, 1], offset: 1}
  r: {type: u4, shape: [3, 6]}
  odd: {type: f4e2m1, shape: 3}
launches: [{kernel: k, grid: 3, block: 6, args: [x, q, y, r, odd]}]
expect: {y: {formula: x + q}, r: {formula: "q & 15"}, odd: [-6, 1.5, 6]}
assert: ["all(r == bits(final(q)))"]
"""
LAYOUT_CASES = {
    "correct": ("", "passed"),
    "a wrong half": ("if (row == 2 && column == 5) r[8] ^= 16;", "failed assertion mismatch"),
}
