import pytest

from specrun.kernels.compile import list_kernels
from specrun.target import cpu_target
from tests.kernels.compiling import IN_THE_SPEC, compiled, refused, source_of

CODE = """
    extern "C" __global__ void plain() {}
    static __global__ void hidden() {}
    namespace { __global__ void unnamed() {} }
    namespace ops {
    __constant__ float weights[3];
    static __device__ int counter;
    extern "C" __global__ void flat() {}
    template <typename T, unsigned N = 2> __global__ void scale(T* y) { *y *= N + counter; }
    }
    __global__ void twin(int*) {}
    __global__ void twin(const float*, size_t) {}
    void launcher() {}
    """


def test_kernels_are_found_by_their_source_names():
    symbols = {
        "plain": "plain",
        "hidden": "_Z6hiddenv",
        "ops::flat": "flat",
        "ops::scale<float, 2 * 4>": "_ZN3ops5scaleIfLj8EEEvPT_",
        "ops::scale<uint8_t>": "_ZN3ops5scaleIhLj2EEEvPT_",
        "ops::scale<decltype(short{})>": "_ZN3ops5scaleIsLj2EEEvPT_",
        "twin(int *)": "_Z4twinPi",
        "twin(const float* x, size_t n)": "_Z4twinPKfm",
        "_Z4twinPi": "_Z4twinPi",
    }
    kernels = compiled(CODE, *symbols, "unnamed").kernels
    assert {name: kernels[name].symbol for name in symbols} == symbols
    assert kernels["unnamed"].position.line == 3


def test_names_that_the_module_lacks_are_absent():
    module = compiled(
        CODE, "plain", "plian", "nowhere::k", "other<int>", "launcher", "a b", "x\n#error", variables=["nope"]
    )
    assert list(module.kernels) == ["plain"]
    assert not module.variables
    assert "host function" in module.hints["launcher"]


def test_the_list_has_every_kernel_and_template():
    names = (
        "plain",
        "hidden",
        "unnamed",
        "flat",
        "twin(int*)",
        "twin(float const*, unsigned long)",
        "ops::scale",
    )
    assert list_kernels(source_of(CODE), cpu_target()) == names


@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("twin", "twin(int*)"),
        ("twin(double*)", "twin(int*)"),
        ("ops::scale", "ops::scale<typename T, unsigned N = 2>"),
        ("ops::scale<f32, 2>", "f32"),
    ],
)
def test_a_name_that_fits_no_single_kernel_shows_the_choices(name, says):
    finding = refused(CODE, name)
    assert finding.position == IN_THE_SPEC
    assert says in finding.message


def test_variables_have_their_size_and_type():
    module = compiled(CODE, "ops::scale<int>", variables=["ops::weights", "ops::counter"])
    found = {name: (variable.size, variable.type.name) for name, variable in module.variables.items()}
    assert found == {"ops::weights": (12, "f32[3]"), "ops::counter": (4, "i32")}
    # Nothing writes the static one, so the optimizer would take it for zero if it were not asked for.
    assert f"[{module.variables['ops::counter'].symbol}]" in module.ptx
