"""A skipped header may have defined a name that an `#if` tests, which then selects other code."""

import pytest

from specrun.kernels.compile import clear_memory_cache
from tests.kernels.compiling import compiled, refused, stored_by

BRANCHES = """
    #include "settings.h"
    #define KNOWN 1
    __global__ void k(int* y) {
    #if !KNOWN
    #if NEVER_REACHED
    #endif
      *y = 1;
    #elif TILE > 8  /* a comment
                       of two lines */
      *y = 2;
    #elif KNOWN
      *y = 7;
    #elif ALSO_NEVER_REACHED
    #endif
    #ifdef FAST
    #endif
    }
    """


def warned(module):
    return [(warning.title.split("`")[1], warning.position.line) for warning in module.warnings]


def test_each_undefined_name_that_is_reached_is_warned_about_also_from_the_cache():
    for _ in range(2):
        module = compiled(BRANCHES)
        assert (stored_by(module), warned(module)) == (7, [("TILE", 8), ("FAST", 15)])
        assert "`settings.h`" in module.warnings[0].detail
        clear_memory_cache()


def test_defining_or_undefining_the_name_settles_it():
    module = compiled(BRANCHES, defines=(("TILE", "16"),), options=("-UFAST",))
    assert (stored_by(module), warned(module)) == (2, [])


def test_errors_keep_their_lines():
    assert refused(BRANCHES + "__device__ int f() { return nope; }").position.line == 18


QUIET = {
    "only standard headers are skipped": "#include <vector>\n#ifndef N\n#define N 7\n#endif",
    "the test comes first": '#ifndef N\n#define N 7\n#endif\n#include "settings.h"',
    "an include guard": '#include "settings.h"\n#ifndef K_H\n#define K_H\nconst int N = 7;\n#endif',
    "host code": '#include "settings.h"\n#ifdef LOUD\nvoid log() {}\n#endif\nconst int N = 7;',
    "a default for host code": '#include "settings.h"\n#ifndef OPEN\n#define OPEN fopen\n#endif\n#define N 7',
    "another platform": '#include "settings.h"\n#if !defined(USE_ROCM) && !_WIN32\nconst int N = 7;\n#endif',
    "a default after a library": "#include <torch/extension.h>\n#ifndef N\n#define N 7\n#endif",
}


@pytest.mark.parametrize("code", QUIET.values(), ids=QUIET)
def test_a_test_that_no_skipped_header_can_affect_is_quiet(code):
    assert warned(compiled(code + "\n__global__ void k(int* y) { *y = N; }")) == []


def test_a_default_after_a_header_of_ones_own_warns_and_fails_under_strict(write, run_case):
    write(
        "k.cu", '#include "settings.h"\n#ifndef N\n#define N 7\n#endif\n__global__ void k(int* y) { *y = N; }'
    )
    spec = """
        modules: {main: {file: k.cu}}
        buffers: {y: {type: i32, shape: 1}}
        launches: [{kernel: k, grid: 1, block: 1, args: [y]}]
        expect: {y: [7]}
        """
    case = run_case(spec)
    assert (case.status, warned(case)) == ("passed", [("N", 2)])
    assert run_case(spec, strict=True).status == "failed"
