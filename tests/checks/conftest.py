import textwrap

import pytest

KERNELS = """
__global__ void copy(const void* from, void* to, int bytes) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < bytes) static_cast<char*>(to)[i] = static_cast<const char*>(from)[i];
}
"""


@pytest.fixture
def leaves(run_case, write, device):
    """Run a kernel that leaves the contents of `x` in `y`: all of them, or the first `written` values."""
    write("copy.cu", KERNELS)

    def leaves(x, checks, y="", written=None, **options):
        size = "sizeof(x)" if written is None else f"sizeof(x) // size(x) * ({written})"
        spec = f"""
            modules:
              main: {{file: copy.cu}}
            buffers:
              x: {{{x}}}
              y: {{like: x, {y}}}
            launches:
              - {{kernel: copy, threads: "{size} + 1", args: [x, y, "{size}"]}}
            """
        return run_case(textwrap.dedent(spec) + textwrap.dedent(checks), device, **options)

    return leaves


@pytest.fixture
def launch(run_case, device):
    """Run a spec whose only module is this source. Its first line is line 4 of the spec."""

    def launch(source, rest, **options):
        source = textwrap.indent(textwrap.dedent(source).strip(), " " * 6)
        spec = f"modules:\n  main:\n    source: |\n{source}\n{textwrap.dedent(rest)}"
        return run_case(spec, device, **options)

    return launch
