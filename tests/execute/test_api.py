import numpy as np
import pytest

import specrun
from tests.execute import specs
from tests.execute.specs import statuses, suite

SUMS = specs.PASSES.replace("{formula: x + 1}", "[11, 11, 11, 11, 11, 11, 11, 11]")


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def verdict(write, array, device="cpu"):
    return specrun.apply(suite(write, a=SUMS), device=device, buffers={"x": array}).cases[0].status


def test_a_buffer_takes_its_contents_from_any_dlpack_array(write, device):
    tens = np.full(16, 10, np.float32)[::2]
    assert verdict(write, tens, device) == verdict(write, OnlyDlpack(tens), device) == "passed"
    assert verdict(write, OnlyDlpack(tens + 1), device) == "failed"
    assert tens.tolist() == [10] * 8


@pytest.mark.gpu
def test_a_buffer_takes_its_contents_from_cupy(write):
    import cupy

    assert verdict(write, cupy.asarray(np.full(8, 10, np.float32)), "cuda") == "passed"


def test_a_buffer_takes_its_contents_from_pytorch(write, device):
    torch = pytest.importorskip("torch")
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a PyTorch build with CUDA")
    for dtype in (torch.float32, torch.bfloat16, torch.float8_e4m3fn):
        tens = torch.full((16,), 10.0, device=device, requires_grad=True).to(dtype)[::2]
        assert verdict(write, tens, device) == "passed"
    assert verdict(write, torch.full((8,), 11.0, device=device), device) == "failed"


def test_contents_for_no_buffer_or_of_the_wrong_size_are_errors(write):
    folder = suite(write, a=specs.PASSES)
    assert verdict(write, np.zeros(7, np.float32)) == "error"
    run = specrun.apply(folder, device="cpu", buffers={"y": np.zeros(8, np.float32)})
    assert run.exit_code == 2 and "`y`" in run.cases[0].findings[0].message


def test_params_replace_those_of_the_spec(write):
    run = specrun.apply(suite(write, a=specs.FAILS), device="cpu", params={"amount": 1})
    assert statuses(run) == [("a[amount=1]", "passed")]


@pytest.mark.parametrize(
    "option", [{"device": "gpu"}, {"shard": "0/2"}, {"jobs": 0}, {"memory_limit": "lots"}]
)
def test_a_senseless_option_raises(option):
    with pytest.raises(ValueError, match="is not a"):
        specrun.apply([], **option)


def test_a_list_is_not_an_array():
    with pytest.raises(TypeError, match="`x` needs a NumPy"):
        specrun.apply([], buffers={"x": [1, 2]})


def test_an_array_from_before_dlpack_1_is_taken(device):
    from specrun.execute.dlpack import to_host

    values = pytest.importorskip("cupy").arange(3.0) if device == "cuda" else np.arange(3.0)

    class Old:
        def __dlpack__(self, stream=None):
            return values.__dlpack__(stream=stream)

        def __dlpack_device__(self):
            return values.__dlpack_device__()

    assert to_host("x", Old()).tolist() == [0, 1, 2]
