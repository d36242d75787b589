import pytest

from specrun.results import Position
from tests.kernels.compiling import compiled, refused, stored_by

BROKEN = "__global__ void k(int* y) {\n  *y = missing;\n}\n"
DECLARED = Position("spec.yaml", 3, 3)


def test_an_error_has_its_file_line_and_column():
    finding = refused("int main() {\n} " + BROKEN)
    assert (finding.kind, finding.position) == ("compile", Position("kernel.cu", 3, 8, len("missing")))


def test_an_error_in_inline_source_points_into_the_spec():
    assert refused(BROKEN, origin=Position("spec.yaml", 10, 7)).position == Position("spec.yaml", 11, 14, 7)


def test_an_error_in_a_rendered_template_points_into_the_template():
    lines = tuple(Position("loop.cu.j2", line) for line in (4, 9, 5))
    assert refused(BROKEN, lines=lines).position == Position("loop.cu.j2", 9)


def test_an_error_in_a_header_names_the_header(write):
    header = write("broken.cuh", BROKEN)
    position = refused(write("main.cu", '#include "broken.cuh"')).position
    assert (position.file, position.line) == (str(header), 2)


@pytest.mark.parametrize("name", ['a"b.cu', '27" screen/k.cu'])
def test_a_quote_in_a_path_is_named_as_the_cause(name):
    finding = refused("__global__ void k(int* y) { *y = 1; }", origin=Position(name, 1))
    assert (name in finding.title, "Rename" in finding.mend) == (True, True)


def test_an_error_inside_a_library_points_at_the_line_that_uses_it():
    finding = refused("struct S {};\n__global__ void k(S* y) {\n  *y = std::max(y[0], y[1]);\n}")
    assert (finding.position.file, finding.position.line) == ("kernel.cu", 3)


def test_source_that_breaks_off_is_shown_its_last_line():
    finding = refused("__global__ void k(int* y) {\n  *y = 1;\n\n")
    assert (finding.position.line, "`}`" in finding.mend) == (2, True)


def test_an_unknown_type_is_reported_before_what_follows_from_it():
    assert "`Real`" in refused("__global__ void k(Real* y) {}").title


def test_an_absent_header_is_named_as_a_likely_cause():
    assert "`helper_math.h`" in refused("#include <helper_math.h>\n#include <vector>\n" + BROKEN).mend


@pytest.mark.parametrize(
    ("call", "says"), [("__shfl_down(1, 1)", "`_sync`"), ("cudaStreamDestroy(0)", "the CUDA runtime")]
)
def test_a_call_that_no_kernel_can_make_here_is_told_why(call, says):
    assert says in refused(f"__global__ void k() {{ {call}; }}").mend


def test_bad_inline_ptx_is_found_without_a_gpu():
    finding = refused(
        '__global__ void k() {\n\n  asm("mvo.b32 %r1, 1;");\n}', origin=Position("spec.yaml", 5, 3)
    )
    assert (finding.kind, finding.position.file, finding.position.line) == ("compile", "spec.yaml", 7)
    assert "mvo" in finding.title


def test_too_much_static_shared_memory_names_the_kernel_and_the_mend():
    finding = refused(
        "\n\n//\n__global__ void k(int* y) { __shared__ int s[20000]; s[*y] = 1; *y = s[y[1]]; }"
    )
    assert "`k(int*)`" in finding.title
    assert "extern __shared__" in finding.mend
    assert finding.position.line == 2


def test_line_info_and_asserts_name_the_spec():
    module = compiled("__global__ void k(int* y) {\n  assert(*y);\n}", origin=Position("my späc.yaml", 20, 7))
    assert '"my späc.yaml"' in module.ptx
    assert "\t1 21 9" in module.ptx


def test_line_info_follows_a_template_through_comments_and_macros():
    code = "#define SET(a, b) \\\n  a = b\n/* two\nlines */ __global__ void k(int* y) {\nSET(*y,\n7);\n}"
    module = compiled(code, lines=tuple(Position("t.cu.j2", 10 * line) for line in range(1, 8)))
    assert stored_by(module) == 7
    assert '"t.cu.j2"' in module.ptx
    assert "\t1 50 " in module.ptx


def test_subnormals_are_kept_unless_an_option_says_otherwise():
    code = "__global__ void k(float* y) { y[0] = y[1] * y[2]; }"
    assert ".ftz" not in compiled(code).ptx
    assert "mul.ftz" in compiled(code, options=("-O3", "--use_fast_math", "-Xptxas -v", "-std=c++20")).ptx


@pytest.mark.parametrize("rdc", ["-rdc", "-rdc true", "-rdc=true", "--relocatable-device-code false"])
def test_an_ignored_option_does_not_swallow_the_next(rdc):
    code = "__global__ void k(float* y) { y[0] = y[1] * y[2]; }"
    assert "mul.ftz" in compiled(code, options=(rdc, "--use_fast_math")).ptx


def test_defines_may_have_names_that_cudas_headers_use():
    code = """
        #include <mma.h>
        #include <cuda_fp16.h>
        __global__ void k(T* y) { *y = F(width) + sizeof(half); }
        """
    defines = (("T", "unsigned int"), ("width", "4"), ("a", "none"), ("F(x)", "x + 1"))
    assert stored_by(compiled(code, defines=defines)) == 7


def test_a_define_that_the_source_overrides_is_remarked_on():
    rest = "#include <cuda_fp16.h>\n__global__ void k(int* y) { *y = N; }"
    overridden = compiled("#define N 2\n" + rest, defines=(("N", "1"),))
    assert (stored_by(overridden), "`N`" in overridden.notes[0]) == (2, True)
    default = compiled("#ifndef N\n#define N 2\n#endif\n" + rest, defines=(("N", "1"),))
    assert (stored_by(default), default.notes) == (1, ())


def test_defines_for_cudas_headers_reach_them():
    code = "#include <cuda_fp16.h>\n__global__ void k(half* y) { *y = 1.f; }"
    assert compiled(code).kernels
    assert refused(code, defines=(("__CUDA_NO_HALF_CONVERSIONS__", "1"),)).kind == "compile"


def test_defines_come_from_both_keys():
    code = "__global__ void k(int* y) { *y = A + B + C; assert(0); }"
    module = compiled(code, defines=(("A", "1 + 2"), ("NDEBUG", "")), options=("-DB=3", "-D", "C"))
    assert stored_by(module) == 7


@pytest.mark.parametrize(
    "option",
    [
        "--time=out.csv",
        "-pch",
        "--create-pch=a.pch",
        "--fdevice-time-trace=t",
        "-o a",
        "--keep",
        "-Xptxas=-o,a",
        "@options",
    ],
)
def test_options_that_could_write_a_file_are_refused(option, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    finding = refused("__global__ void k() {}", options=(option,), declared=DECLARED)
    assert (finding.kind, finding.position) == ("spec", DECLARED)
    assert not list(tmp_path.iterdir())


def test_a_misspelt_option_gets_the_nearest():
    assert "--use_fast_math" in refused("", options=("--use-fast-math",)).mend


def test_arch_sets_the_architecture_and_one_too_new_is_unsupported():
    code = "__global__ void k(int* y) { *y = __CUDA_ARCH__; }"
    assert stored_by(compiled(code)) == 900
    assert compiled(code).image.startswith(b"\x7fELF")
    older = compiled(code, arch="sm_80")
    assert stored_by(older) == 800
    assert b".target sm_80" in older.image
    assert refused(code, arch="sm_100").kind == "unsupported"
    assert refused(code, arch="hopper").kind == "spec"
