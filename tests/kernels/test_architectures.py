"""Code for `sm_100a` runs on that architecture alone, so its `a` must never be lost."""

from dataclasses import replace

import pytest

from specrun.kernels.reflection.cubin import read_cubin
from specrun.target import cpu_target
from tests.kernels.compiling import compiled, refused

KERNEL = "__global__ void k() {}"


def gpu(compute):
    return replace(cpu_target(), kind="cuda", compute=compute)


@pytest.mark.parametrize("arch", ["100", "100a"])
def test_a_cubin_tells_whether_it_is_for_one_architecture(arch):
    image = compiled(KERNEL, arch=f"sm_{arch}", target=gpu((10, 0))).image
    assert str(read_cubin(image).architecture) == arch


def test_a_specific_architecture_that_the_compiler_lacks_is_refused():
    assert "`sm_107a`" in refused(KERNEL, arch="sm_107a", target=gpu((10, 7))).title
