"""A mistake in a buffer hides no other mistake, and causes none."""

import pytest

SPEC = """
    modules:
      main: {source: "__global__ void add(float* data, unsigned char amount) { *data += amount; }"}
    buffers:
      x: {%s}
      y: {like: x}
    launches:
      - {kernel: %s, threads: size(x), args: [x, 1]}
      - {kernel: add, threads: 1, args: ["y[0:]", %s]}
    expect:
      y: {same_as: x}
      %s: {formula: x + 1}
    """


def test_mistakes_in_a_buffer_a_launch_and_a_check_come_together(run_case):
    case = run_case(SPEC % ("type: flot, values: [1]", "ad", 300, "z"))
    assert sorted(finding.position.line for finding in case.findings) == [4, 7, 8, 11]


@pytest.mark.parametrize(
    "buffer", ["type: flot, values: [1]", "type: f32, shape: -1", "type: f32, file: none.npy", "like: y"]
)
def test_what_uses_a_mistaken_buffer_is_not_blamed(run_case, buffer):
    (finding,) = run_case(SPEC % (buffer, "add", 1, "x")).findings
    assert finding.position.line == 4
