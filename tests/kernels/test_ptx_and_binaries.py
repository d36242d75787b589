import shutil
import subprocess
from dataclasses import replace

import pytest

from specrun.results import Position
from specrun.target import cpu_target
from tests.kernels.compiling import compiled, refused

PTX = """\
// Écrit à la main; .entry decoy() {
.version 7.0
.target sm_75
.address_size 64
.const .align 4 .b8 table[12];
.visible .entry k(.param .u64 .ptr .global .align 16 data, .param .u8 flag, .param .b32 by,
                  .param .align 8 .b8 pair[16], .param .f32 gain) .reqntid 32, 2 {
  .reg .b32 %r<2>;
  mov.u32 %r0, %tid.x;
  ret;
}
"""
CUDA = """
    __constant__ float weights[3];
    namespace ops { template <class T, unsigned N> __global__ void scale(char c, T* y) { *y *= N * c; } }
    template __global__ void ops::scale<float, 4>(char, float*);
    __global__ void twin(int*) {}
    __global__ void twin(const unsigned*, size_t) {}
    """
NAMES = ("ops::scale<float, 4>", "ops::scale", "twin(int*)", "twin(const unsigned *, size_t)")
GPU = replace(cpu_target(), kind="cuda")
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="only nvcc makes fatbins")


def test_the_signature_comes_from_the_entry():
    module = compiled(
        PTX, "k", "decoy", language="ptx", variables=["table"], origin=Position("spec.yaml", 4, 7)
    )
    (kernel,) = module.kernels.values()
    assert [(p.name, p.offset, p.size, p.type and p.type.name, p.from_ptx) for p in kernel.parameters] == [
        ("data", 0, 8, "u64", True),
        ("flag", 8, 1, "u8", True),
        ("by", 12, 4, None, True),
        ("pair", 16, 16, None, True),
        ("gain", 32, 4, "f32", True),
    ]
    assert (kernel.required_block, kernel.position.line) == ((32, 2, 1), 9)
    assert module.variables["table"].size == 12
    assert module.image.isascii()


@pytest.mark.parametrize(
    ("right", "wrong", "line"),
    [("mov.u32", "mvo.u32", 9), ("%r0,", "%r7,", 9), ("ret;\n}", "ret;", 10), (".version 7.0\n", "", 2)],
)
def test_bad_ptx_is_a_compile_error_at_its_line(right, wrong, line):
    finding = refused(PTX.replace(right, wrong), language="ptx")
    assert (finding.kind, finding.position.line) == ("compile", line)


def test_ptx_for_a_later_gpu_is_unsupported():
    assert refused(PTX.replace("sm_75", "sm_120"), language="ptx").kind == "unsupported"


def test_old_ptx_may_use_instructions_that_are_now_retired():
    old = PTX.replace("7.0", "6.0").replace("sm_75", "sm_60").replace("ret;", "shfl.up.b32 %r1, %r0, 1, 0;")
    assert len(compiled(old, language="ptx").kernels["k"].parameters) == 5


@pytest.mark.parametrize("language", ["ptx", "binary"])
def test_mangled_kernels_are_found_by_their_source_names(language):
    built = compiled(CUDA, *NAMES[:1], *NAMES[2:])
    module = compiled(
        built.ptx if language == "ptx" else built.image, *NAMES, language=language, variables=["weights"]
    )
    assert [module.kernels[name].symbol for name in NAMES] == [
        "_ZN3ops5scaleIfLj4EEEvcPT_",
        "_ZN3ops5scaleIfLj4EEEvcPT_",
        "_Z4twinPi",
        "_Z4twinPKjm",
    ]
    assert [(p.offset, p.size) for p in module.kernels["ops::scale"].parameters] == [(0, 1), (8, 8)]
    assert module.variables["weights"].size == 12


def test_a_cubin_for_another_gpu_is_unsupported():
    cubin = compiled(CUDA).image
    assert refused(cubin, language="binary", target=replace(GPU, compute=(8, 6))).kind == "unsupported"


def test_a_damaged_binary_is_refused_in_plain_words():
    cubin = compiled(CUDA).image
    for image in (
        b"",
        b"just text",
        b"\x50\xed\x55\xba\x01\x00\x10\x00" + b"\xff" * 8,
        cubin[:60],
        cubin[:-9],
    ):
        assert "cannot be used" in refused(image, language="binary").title


@needs_nvcc
@pytest.mark.parametrize(
    ("options", "has_ptx"),
    [
        (["-arch=sm_90", "--no-compress"], True),
        (["-arch=sm_90", "-Xfatbin=-compress-all", "--compress-mode=speed"], True),
        (["-arch=sm_80"], True),
        (["-gencode=arch=compute_90,code=sm_90", "-Xfatbin=-compress-all"], False),
    ],
)
def test_a_fatbin_gives_its_kernels_and_its_ptx(options, has_ptx, write):
    source = write("kernels.cu", CUDA)
    fatbin = source.with_suffix(".fatbin")
    subprocess.run(["nvcc", "-fatbin", *options, source, "-o", fatbin], check=True)
    module = compiled(fatbin, "ops::scale<float, 4>", language="binary", target=GPU)
    assert [(p.offset, p.size) for p in module.kernels["ops::scale<float, 4>"].parameters] == [(0, 1), (8, 8)]
    assert (".entry _Z4twinPi" in (module.ptx or "")) == has_ptx
    assert module.image == fatbin.read_bytes()


def test_ptx_for_32_bits_is_refused_as_such():
    finding = refused(PTX.replace("address_size 64", "address_size 32"), language="ptx")
    assert ("32-bit" in finding.title, finding.position.line) == (True, 4)


def test_a_name_is_found_without_the_tags_that_numba_adds():
    symbol = "_ZN8__main__5scaleB2v1B4cw51Ex"
    module = compiled(PTX.replace(".entry k(", f".entry {symbol}("), "__main__::scale", language="ptx")
    assert module.kernels["__main__::scale"].symbol == symbol
