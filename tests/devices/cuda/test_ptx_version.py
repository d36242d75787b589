import pytest

from specrun.devices.cuda.ptx_version import for_driver

PTX = """.version {}
.target sm_80
.address_size 64
.visible .entry seven(.param .u64 y) {{
  .reg .u64 %a;
  ld.param.u64 %a, [y];
  st.u32 [%a], 7;
  ret;
}}
"""


# The pairs are from the release notes in the PTX manual.
@pytest.mark.parametrize(
    ("driver", "declared", "loaded"),
    [
        (12040, "8.8", "8.4"),
        (12060, "8.8", "8.5"),
        (12080, "8.8", "8.7"),
        (13000, "9.2", "9.0"),
        (13020, "8.0", "8.0"),
    ],
)
def test_ptx_is_declared_no_newer_than_the_driver(driver, declared, loaded):
    assert for_driver(PTX.format(declared).encode(), driver) == PTX.format(loaded).encode()


def test_a_binary_with_ptx_inside_is_left_alone():
    image = b"\x7fELF\2\1\1\0\n" + PTX.format("9.9").encode()
    assert for_driver(image, 13000) == image


def test_ptx_of_a_newer_compiler_runs(run_case, write, device):
    write("seven.ptx", PTX.format("9.9"))
    spec = """
        modules: {main: {file: seven.ptx}}
        buffers: {y: {type: u32, shape: 1}}
        launches: [{kernel: seven, grid: 1, block: 1, args: [y]}]
        expect: {y: 7}
        """
    assert run_case(spec, device).status == "passed"
