from hypothesis import given, settings
from hypothesis import strategies as st

from specrun.dtypes import QUANTIZED, SCALARS, Struct, VectorType, c_array, lay_out, round_up, vector
from specrun.kernels.module import HandleType, PointerType
from tests.kernels.compiling import compiled

HEADERS = "#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n#include <cuda_fp8.h>\n#include <cuComplex.h>\n"


def described(dtype):
    if isinstance(dtype, PointerType):
        return f"{'const ' * dtype.const}{described(dtype.pointee)} *"
    if isinstance(dtype, HandleType):
        return dtype.of
    if isinstance(dtype, Struct):
        return {field.name: (field.offset, described(field.type)) for field in dtype.fields}
    return dtype and dtype.name


def test_every_kind_of_parameter_is_described():
    expected = {
        "bool": "bool",
        "const uint16_t": "u16",
        "unsigned __int128": "u128",
        "Real": "f64",
        "Mode": "u8",
        "int4": "i32x4",
        "dim3": "u32x3",
        "half": "f16",
        "__nv_bfloat162*": "bf16x2 *",
        "__nv_fp8_e5m2": "f8e5m2",
        "cuDoubleComplex*": "c128 *",
        "const Real* __restrict__": "const f64 *",
        "float* const": "f32 *",
        "const int* const*": "const const i32 * *",
        "const void*": "const None *",
        "cudaTextureObject_t": "texture",
        "cudaSurfaceObject_t": "surface",
        "const __grid_constant__ Job": {
            "tag": (0, "i8"),
            "data": (8, "const f32 *"),
            "grid": (16, "i16[2][3]"),
        },
        "Either": None,
        "Flags": None,
    }
    types = """
        typedef double Real;
        enum class Mode : unsigned char { Off, On = 200 };
        struct Tagged { char tag; };
        struct Job : Tagged { const float* data; short grid[2][3]; };
        union Either { int whole; float real; };
        struct Flags { int a : 3, b : 5; };
        """
    listed = ", ".join(f"{spelling} p{index}" for index, spelling in enumerate(expected))
    parameters = compiled(f"{HEADERS}{types}__global__ void k({listed}) {{}}").kernels["k"].parameters
    assert (
        dict(zip(expected, (described(parameter.type) for parameter in parameters), strict=True)) == expected
    )
    assert [parameter.name for parameter in parameters] == [f"p{index}" for index in range(len(expected))]
    assert [parameters[index].spelling for index in (2, 11)] == ["unsigned __int128", "const Real*"]


def test_a_struct_that_points_to_itself_is_described():
    code = "struct Node { Node* next; int value; };\n__global__ void k(Node* list) { list->value = 1; }"
    node = compiled(code).kernels["k"].parameters[0].type.pointee
    assert (node.name, node.size, node.field("next").type.pointee.name) == ("Node", 16, "Node")


def test_a_kernels_limits_are_known():
    kernel = compiled(
        """
        __global__ void __launch_bounds__(128) __cluster_dims__(2, 1, 1) k(int* y) {
          __shared__ int tile[100];
          tile[y[0]] = 1;
          y[0] = tile[y[1]];
        }
        """
    ).kernels["k"]
    assert (kernel.static_shared, kernel.max_threads, kernel.required_cluster) == (400, 128, (2, 1, 1))
    assert 0 < kernel.registers < 32


def test_parameters_may_be_larger_than_four_kibibytes():
    code = "struct Table { char bytes[9000]; };\n__global__ void k(Table t, int* y) { *y = t.bytes[*y]; }"
    assert [(p.offset, p.size) for p in compiled(code).kernels["k"].parameters] == [(0, 9000), (9000, 8)]


VECTORS = [
    vector(SCALARS[name], lanes)
    for name in ("u8", "i16", "i32", "f32", "u64", "f64")
    for lanes in (1, 2, 3, 4)
]
# C++ has no members or parameters of the quantized types.
IN_CPP = [scalar for name, scalar in SCALARS.items() if name not in QUANTIZED]
PLAIN = st.sampled_from([*IN_CPP, *VECTORS, vector(SCALARS["f16"], 2)])


@st.composite
def structs(draw):
    """Structs that may hold the earlier ones, each with the alignment that it asks for."""
    made = []
    for number in range(6):
        member = st.one_of(PLAIN, st.sampled_from([struct for struct, _ in made])) if made else PLAIN
        shape = st.lists(st.integers(1, 3), min_size=1, max_size=2).map(tuple)
        members = draw(st.lists(st.one_of(member, st.builds(c_array, PLAIN, shape)), min_size=1, max_size=4))
        align = draw(st.sampled_from([1, 1, 8, 16]))
        made.append(
            (lay_out(f"S{number}", [(f"m{at}", dtype) for at, dtype in enumerate(members)], align), align)
        )
    return made


def declaration(dtype, name):
    if isinstance(dtype, VectorType) and dtype.name.endswith("]"):
        return f"{dtype.element.ctype} {name}" + "".join(f"[{length}]" for length in dtype.shape)
    return f"{dtype.ctype} {name}"


@settings(max_examples=15, derandomize=True, deadline=None)
@given(structs(), st.lists(PLAIN, min_size=6, max_size=6))
def test_layouts_and_parameter_offsets_agree_with_the_compiler(made, scalars):
    code = HEADERS
    for struct, align in made:
        members = "".join(f"{declaration(field.type, field.name)}; " for field in struct.fields)
        code += f"struct {f'__align__({align})' * (align == struct.align)} {struct.name} {{ {members}}};\n"
        code += f"static_assert(alignof({struct.name}) == {struct.align});\n"
    types = [dtype for scalar, (struct, _) in zip(scalars, made, strict=True) for dtype in (scalar, struct)]
    code += (
        f"__global__ void k({', '.join(declaration(dtype, f'p{at}') for at, dtype in enumerate(types))}) {{}}"
    )
    end = 0
    for dtype, parameter in zip(types, compiled(code).kernels["k"].parameters, strict=True):
        assert (parameter.offset, parameter.size) == (round_up(end, dtype.align), dtype.size)
        end = parameter.offset + parameter.size
        if isinstance(dtype, Struct):
            reported = [(field.name, field.offset, field.type.size) for field in parameter.type.fields]
            assert reported == [(field.name, field.offset, field.type.size) for field in dtype.fields]


def test_a_kernel_in_an_unnamed_namespace_has_its_types():
    code = "namespace { struct S { int a; }; template <class T> __global__ void k(T* y, S s) { *y = s.a; } }"
    y, s = compiled(code, "k<float>").kernels["k<float>"].parameters
    assert (y.spelling, s.name, s.type.fields[0].name) == ("float*", "s", "a")
