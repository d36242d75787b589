import pytest

TRIANGLE = """
__global__ void lower(float* y, int wrong) {
  int row = blockIdx.x, column = threadIdx.x;
  if (column <= row && row * 4 + column != -wrong) y[row * 4 + column] = row * 4 + column == wrong ? 0 : 5;
}
"""
SPEC = """
buffers:
  y: {{type: f32, shape: [4, 4]}}
let:
  mask: tril(ones([4, 4])) > 0
launches:
  - {{kernel: lower, grid: 4, block: 4, args: [y, {wrong}]}}
expect:
  "{target}": 5
"""


@pytest.mark.parametrize("target", ["y[mask]", "y[[1, 2, 3], [0, 1, 1]]"])
@pytest.mark.parametrize(("wrong", "kind"), [(99, None), (9, "mismatch"), (-9, "unwritten")])
def test_a_mask_or_a_list_is_a_target_and_findings_give_the_index_in_the_buffer(launch, target, wrong, kind):
    result = launch(TRIANGLE, SPEC.format(wrong=wrong, target=target))

    assert [(each.kind, each.first_index) for each in result.findings] == ([(kind, (2, 1))] if kind else [])


def test_a_mask_of_another_shape_is_refused(launch):
    result = launch(TRIANGLE, SPEC.format(wrong=99, target="y[mask[1:]]"))

    assert result.status == "error"
    assert "a mask of shape [3, 4] cannot pick from [4, 4]" in result.findings[0].title
