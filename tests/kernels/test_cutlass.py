"""CUTLASS's headers are compiled as they are. A small stand-in for them keeps these tests quick."""

import pytest

from specrun.kernels.compiler import cutlass, nvrtc
from tests.kernels.compiling import compiled, refused, stored_by

HEADERS = {
    "cutlass/cutlass.h": """
        #pragma once
        #define CUTLASS_DEVICE __forceinline__ __device__
        namespace cutlass { struct half_t { unsigned short storage; }; }
        """,
    "cute/tensor.hpp": """
        #include "cutlass/cutlass.h"
        #include <cuda/std/type_traits>
        #include "printing.hpp"
        namespace cute {
        inline int four() { return 4; }
        template <class T> CUTLASS_DEVICE void put(T* y, int at) {
          static_assert(cuda::std::is_integral_v<T>, "integers only");
          y[at] = four() + three();
        }
        }
        """,
    "cute/printing.hpp": """
        #include <iostream>
        inline void show(std::ostream& out) { out << 1; }
        namespace cute { CUTLASS_DEVICE int three() { return 3; } }
        """,
}
KERNEL = """
    #include <cute/tensor.hpp>
    CUTLASS_DEVICE int zero() { return 0; }
    template <class T> __global__ void k(T* y, const cutlass::half_t* h, int at) {
      cute::put(y, zero());
    }
    """


@pytest.fixture
def folder(write):
    paths = [write(f"include/{name}", text) for name, text in HEADERS.items()]
    return (str(paths[0].parent.parent),)


def test_only_a_header_that_fails_loses_its_host_code(folder):
    module = compiled(KERNEL, "k<int>", include=folder)
    assert stored_by(module) == 7
    assert [(each.name, each.spelling) for each in module.kernels["k<int>"].parameters][2] == ("at", "int")
    assert module.kernels["k<int>"].parameters[1].type.pointee.name == "f16"


def test_an_error_in_the_library_is_shown_at_the_users_line(folder):
    finding = refused(KERNEL, "k<float>", include=folder)
    assert (finding.position.file, finding.position.line) == ("kernel.cu", 4)
    assert "integers only" in finding.title and "cute/tensor.hpp" in finding.detail


def test_a_fault_in_the_library_is_shown_at_the_users_line(folder, write, run_case):
    write("k.cu", KERNEL.replace("zero());", "at);"))
    case = run_case(
        """
        modules: {main: {file: k.cu, include: [include]}}
        buffers: {y: {type: i32, shape: 1}}
        launches: [{kernel: "k<int>", grid: 1, block: 1, args: [y, null, 1]}]
        expect: {y: [7]}
        """
    )
    assert (case.findings[0].position.file.endswith("k.cu"), case.findings[0].position.line) == (True, 4)


def test_without_the_library_the_error_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr(cutlass, "installed_folders", lambda: ())
    assert "pip install nvidia-cutlass" in refused(KERNEL + "// not cached", "k<int>").mend


@pytest.fixture
def compiles(monkeypatch):
    """Whether each compile was one for debug information."""
    made, run = [], nvrtc.run
    monkeypatch.setattr(nvrtc, "run", lambda *given: made.append("-G" in given[1]) or run(*given))
    return made


PLAIN = """
    #include "cutlass/cutlass.h"
    %s
    namespace ops { template <class T, int N>
    __global__ void
    k(const T* __restrict__ x, cutlass::half_t* h, void* raw, unsigned char const* bytes, float4 v, char c,
      unsigned long long big, bool on, T scale, short s, double d) {}
    }
    """


def test_a_plain_signature_needs_one_compile_and_is_described_as_by_two(folder, compiles):
    name = "ops::k<float, 2>"
    plain = compiled(PLAIN % "", name, include=folder).kernels[name]
    assert compiles == [False]
    with_variable = compiled(PLAIN % "__device__ int count;", name, include=folder).kernels[name]
    assert compiles == [False, False, True]
    assert plain == with_variable and plain.position.line == 5


@pytest.mark.parametrize(
    ("kernel", "name", "described"),
    [
        ("__global__ void k(cudaTextureObject_t a) {}", "k", lambda dtype: dtype.of == "texture"),
        ("template <class T> __global__ void k(T a) {}", "k<P>", lambda dtype: dtype.fields[0].name == "n"),
        ('extern "C" { __global__ void k(float a) {} }', "k", lambda dtype: dtype.name == "f32"),
    ],
)
def test_any_other_signature_still_gets_its_types(kernel, name, described, folder):
    code = f'#include "cutlass/cutlass.h"\nstruct P {{ int n; }};\n{kernel}'
    (parameter,) = compiled(code, name, include=folder).kernels[name].parameters
    assert parameter.name == "a" and described(parameter.type)
