import re

import openpyxl
import pytest
import yaml

import specrun
from specrun.kernels.templates.description import built_in_names
from specrun.results import Problem

pytestmark = pytest.mark.in_process

INDEX = "int i = blockIdx.x * blockDim.x + threadIdx.x;"
FAHRENHEIT = f"""
    #include <stdio.h>
    __global__ void convert(const float* celsius, float* fahrenheit, int n) {{
      {INDEX}
      if (i < n) fahrenheit[i] = celsius[i] * 1.8f + 32;
    }}
    int main() {{ convert<<<1, 1>>>(0, 0, 0); }}
    """
TEMPERATURES = "Place,Celsius,Fahrenheit\nOslo,-40,-40\nLima,20,68\nDoha,45,113\n"


def verdict(spec, **options):
    """The status and the messages under `--strict`, since a draft must get no warning either."""
    cases = specrun.apply([spec], device="cpu", strict=True, **options).cases
    (status,) = {case.status for case in cases}
    return status, [finding.message for case in cases for finding in case.findings]


def test_from_a_kernel_file_and_a_sheet_to_a_verdict_in_two_commands(write, command):
    write("convert.cu", FAHRENHEIT)
    write("temperatures.csv", TEMPERATURES)
    assert command("init", "convert.cu", "--from", "temperatures.csv").returncode == 0
    assert command("apply", "convert.yaml").returncode == 0

    write("convert.cu", FAHRENHEIT.replace("celsius[i] *", "fminf(celsius[i], 40) *"))
    wrong = command("apply", "convert.yaml")
    assert wrong.returncode == 1
    assert "Doha" in wrong.stdout
    assert "Lima" not in wrong.stdout


def test_it_never_overwrites_a_file(write, command):
    write("convert.cu", FAHRENHEIT)
    mine = write("convert.yaml", "mine")
    for more in ([], ["-o", "convert.yaml"]):
        refused = command("init", "convert.cu", *more)
        assert (refused.returncode, "already exists" in refused.stderr) == (2, True)
    assert mine.read_text() == "mine"


def test_the_spec_links_the_schema_and_marks_its_guesses(init):
    text = init(FAHRENHEIT).read_text()
    assert re.match(r"# yaml-language-server: \$schema=file://.*spec\.schema\.json\n", text)
    assert re.search(r"# GUESS: .*\n +n: 1000\n", text)
    assert yaml.safe_load(text)["expect"] == {"fahrenheit": "golden"}


# Each has a `+ 1` that can be spoilt.
KERNELS = {
    "in place": f"void k(int n, float a, const float* x, float* y) {{ {INDEX}"
    " if (i < n) y[i] += a * x[i] + 1; }",
    "no const": f"void k(float* a, float* in, float* c, size_t N) {{ {INDEX}"
    " if (i < N) c[i] = a[i] * in[i] + 1; }",
    "no length": f"void k(const int* pi, int* out, int k) {{ {INDEX} out[i] = pi[i] * k + 1; }}",
    "odd names": f"void k(double* y, int steps, int upto) {{ {INDEX} if (i < upto) y[i] = steps + 1; }}",
    "one block": "void k(const short* x, bool* odd) { odd[threadIdx.x] = (x[threadIdx.x] + 1) % 2; }",
    "a grid stride": f"void k(const half* x, float2* y, long count) {{ {INDEX}"
    " for (; i < count; i += gridDim.x * blockDim.x) y[i] = make_float2(x[i], i + 1); }",
    "an image": "void k(const uchar4* image, float* grey, int width, int height) {"
    " int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;"
    " if (x < width && y < height) grey[y * width + x] = image[y * width + x].y + 1; }",
    "a matrix product": "void k(const float* a, const float* b, float* c, int M, int N, int K) {"
    " int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;"
    " if (row >= M || col >= N) return; float sum = 0;"
    " for (int j = 0; j < K; j++) sum += a[row * K + j] * b[j * N + col]; c[row * N + col] = sum + 1; }",
    "an atomic sum": f"void k(const int* x, int* sum, int n) {{ {INDEX}"
    " if (i < n) atomicAdd(sum, x[i] + 1); }",
    "block sums": f"void k(const int* x, int* sums, int n) {{ {INDEX} extern __shared__ int s[];"
    " s[threadIdx.x] = i < n ? x[i] : 0; __syncthreads(); if (!threadIdx.x) sums[blockIdx.x] = s[7] + 1; }",
    "structs": f"void k(Body* bodies, Step step, int n) {{ {INDEX}"
    " if (i < n) bodies[i].at[1] += step.by.y * step.speeds[i] + 1; }",
    "a constant": f"void k(float* y, unsigned n) {{ {INDEX} if (i < n) y[i] = weights[i % 3] + 1; }}",
    "a nameless parameter": f"void k(int* y, float, int n) {{ {INDEX} if (i < n) y[i] = i + 1; }}",
    "a texture": f"void k(cudaTextureObject_t t, float* y, int n) {{ {INDEX}"
    " if (i < n) y[i] = tex2D<float>(t, i, 0) + 1; }",
}
DECLARATIONS = """
#include <cuda_fp16.h>
struct Body { unsigned char kind; double at[3]; };
struct Step { float2 by; const float* speeds; };
__constant__ float weights[3];
__global__ """


@pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)
def test_without_a_sheet_it_records_and_then_notices_a_change(kernel, init, write):
    spec = init(DECLARATIONS + kernel)
    assert verdict(spec)[0] == "failed"
    assert verdict(spec, update=True) == ("passed", [])
    assert verdict(spec) == ("passed", [])
    write("kernel.cu", DECLARATIONS + kernel.replace("+ 1", "+ 2"))
    assert verdict(spec)[0] == "failed"


def test_a_template_gets_arguments_to_start_with(init):
    spec = init(f"template <class T, int N, bool B = false> __global__ void k(T* y) {{ {INDEX} y[i] = N; }}")
    assert 'kernel: "k<float, 256>"' in spec.read_text()
    assert verdict(spec, update=True) == ("passed", [])


def test_ptx_tells_its_pointers_by_their_use(init):
    from tests.kernels.compiling import compiled

    spec = init(compiled(FAHRENHEIT).ptx, file="kernel.ptx")
    assert [buffer["type"] for buffer in yaml.safe_load(spec.read_text())["buffers"].values()] == [
        "f32",
        "f32",
    ]
    assert verdict(spec, update=True) == ("passed", [])


AXPY = (
    f"__global__ void k(int n, float a, const float* d_x, float* y) {{ {INDEX}"
    " if (i < n) y[i] += a * d_x[i]; }"
)
SCALE = f"__global__ void k(const float* unitPrice, float* out) {{ {INDEX} out[i] = unitPrice[i] * 1.19f; }}"
SHEETS = {
    "before and after": (AXPY, "a,x,y,Expected y\n3,1,10,13\n3,2,20,26\n"),
    "a setting in one cell": (AXPY, "y_out,y_in,X,A\n13,10,1,3\n26,20,2,\n39,30,3,\n"),
    "a setting above the table": (AXPY, "a,3\n\nid,x,y,result\n1,1,10,13\n2,2,20,26\n"),
    "a setting for each row": (AXPY, "a,x,y,answer\n3,1,10,13\n4,2,20,28\n"),
    "only answers for a sum": (AXPY, "a,x,y\n3,1,3\n3,2,6\n"),
    "rounded to cents": (
        SCALE,
        "Order 7\n\n Unit Price (€) ;Gross\n9,99;11,89\n1234,56;1469,13\n2,13;2,53\n",
    ),
    "other names": (SCALE, 'No.,"net: #1, {x}",null\n1,100,119\n2,200,238\n'),
    "more rows than a block": (
        SCALE,
        "price,out\n" + "".join(f"{100 * k},{119 * k}\n" for k in range(1, 301)),
    ),
    "one block for each row": (
        "__global__ void k(int* a, int* c) { c[blockIdx.x] = a[blockIdx.x] * 10; }",
        "a,c\n1,10\n2,20\n",
    ),
    "one thread for all rows": (
        "__global__ void k(int n, int* x) { for (int i = 0; i < n; i++) x[i] = x[i] * 10; }",
        "first,then\n1,10\n2,20\n",
    ),
    "a single total": (
        f"__global__ void k(const int* x, int* total, int n) {{ {INDEX}"
        " if (i < n) atomicAdd(total, x[i] * 1); }",
        "x,total\n1,6\n2,\n3,\n",
    ),
    "a struct's fields": (
        "struct P { int count; double mass; };\n"
        f"__global__ void k(const P* p, double* all, int n) {{ {INDEX}"
        " if (i < n) all[i] = p[i].count * p[i].mass; }",
        "mass,count,all\n1.5,2,3\n2.5,4,10\n",
    ),
}


@pytest.mark.parametrize(("code", "sheet"), SHEETS.values(), ids=SHEETS)
def test_columns_find_their_parameters(code, sheet, init, write):
    spec = init(code, sheet=sheet)
    assert verdict(spec) == ("passed", [])
    write("kernel.cu", re.sub(r"\* (d_x\[|1|p\[)", r"* 2 * \1", code))
    assert verdict(spec)[0] == "failed"


def test_a_workbook_with_several_sheets_needs_one_named(write, command, tmp_path):
    workbook = openpyxl.Workbook()
    for page, answer in ((workbook.active, 0), (workbook.create_sheet("Run 2"), 68)):
        page.append(["celsius", "fahrenheit"])
        page.append([20, answer])
    workbook.save(tmp_path / "runs.xlsx")
    write("convert.cu", FAHRENHEIT)
    assert "--sheet" in command("init", "convert.cu", "--from", "runs.xlsx").stderr
    assert command("init", "convert.cu", "--from", "runs.xlsx", "--sheet", "Run 2").returncode == 0
    assert verdict(tmp_path / "convert.yaml") == ("passed", [])


def test_answers_with_few_digits_get_no_tolerance(init):
    assert "decimals" not in init(SCALE, sheet="price,out\n0.1,0.12\n0.2,0.24\n").read_text()


@pytest.mark.parametrize(
    ("code", "kernel", "sheet", "says"),
    [
        (FAHRENHEIT, "konvert", None, "Did you mean `convert`?"),
        (FAHRENHEIT + "__global__ void other(int*) {}", None, None, "`convert`, `other`"),
        ("union U { int a[3]; }; __global__ void k(U u, int* y) {}", None, None, "12 bytes"),
        ("int main() {}", None, None, "has no kernel"),
        ("__global__ void k(const int* x) {}", None, None, "no output"),
        (FAHRENHEIT, None, "a,b,c\n1,2,3\n", "no column for the kernel's input `celsius`"),
        (FAHRENHEIT, None, "celsius,fahrenheit\n1,2\nwarm,3\n4,5\n", "cell A3"),
        (FAHRENHEIT, None, "only,words\nare,here\n", "no column of numbers"),
    ],
)
def test_what_cannot_be_drafted_says_why_and_writes_nothing(code, kernel, sheet, says, init, tmp_path):
    with pytest.raises(Problem, match=re.escape(says)):
        init(code, kernel, sheet)
    assert not (tmp_path / "my specs").exists()


@pytest.mark.parametrize("name", built_in_names())
def test_each_template_runs_as_drafted(name, init):
    assert verdict(init(template=name)) == ("passed", [])


def test_a_template_takes_its_data_from_a_sheet(init):
    spec = init(template="map", sheet=TEMPERATURES, formula="celsius * 9 / 5 + 32")
    assert verdict(spec) == ("passed", [])
    spec.write_text(spec.read_text().replace("+ 32", "+ 31"))
    assert verdict(spec)[0] == "failed"


def test_a_reduction_takes_its_one_answer_from_a_sheet(init):
    assert verdict(init(template="reduce", sheet="Rain (mm),Expected\n1.5,7\n2.5,\n3,\n")) == ("passed", [])


@pytest.mark.parametrize(("name", "answers"), [("scan", (0, 1, 5)), ("stencil", (3, 8, 5))])
def test_a_template_whose_example_has_an_output_like_its_input_takes_a_sheet(init, name, answers):
    rows = "".join(f"{x},{y}\n" for x, y in zip((1, 4, 9), answers, strict=True))
    assert verdict(init(template=name, sheet=f"x,Expected\n{rows}")) == ("passed", [])


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("in place", {"n": {"min": 1, "max": 5000}}),
        ("an image", {"width": {"min": 1, "max": 96}, "height": {"min": 1, "max": 96}}),
        ("no length", {}),
        ("a matrix product", {}),
    ],
)
def test_only_the_sizes_that_the_drafted_buffers_can_follow_vary(name, sizes, init):
    draft = yaml.safe_load(init(DECLARATIONS + KERNELS[name]).read_text())
    assert {key: each for key, each in draft["vary"].items() if key in draft["params"]} == sizes
    assert draft["vary"].keys() - sizes.keys() == {
        key for key, each in draft["buffers"].items() if "random" in each
    }


def test_a_table_never_gets_shorter_than_it_was_drafted(init):
    code = f"__global__ void k(const float* t, const int* at, float* y, int n) {{ {INDEX}"
    spec = init(code + " if (i < n) y[i] = t[at[i]]; }")
    assert yaml.safe_load(spec.read_text())["vary"]["n"] == {"min": 1000, "max": 5000}


def test_a_column_varies_within_the_values_of_its_sheet(init):
    spec = init(FAHRENHEIT, sheet=TEMPERATURES)
    assert yaml.safe_load(spec.read_text())["vary"] == {"celsius": {"min": -40, "max": 45}}
