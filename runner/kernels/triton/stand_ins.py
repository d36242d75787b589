"""Objects that answer in place of a GPU, a tensor and PyTorch, while Triton prepares a launch."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from math import prod
from types import ModuleType, SimpleNamespace
from typing import Any

import triton.language as tl
from triton.backends.compiler import GPUTarget

from specrun.dtypes import dense_strides
from specrun.kernels.triton.messages import TYPE_NAMES, TensorValue
from specrun.target import WARP_SIZE, Target

# The address of every buffer. Only its alignment matters.
_BASE_ADDRESS = 1 << 32


class DriverStandIn:
    """Triton's driver, as far as it describes the device. It cannot launch."""

    def __init__(self, target: Target, capability: int) -> None:
        self._capability = capability
        properties = {
            "max_shared_mem": target.max_shared,
            "max_num_regs": 65536,
            "multiprocessor_count": target.multiprocessors,
            "warpSize": WARP_SIZE,
        }
        self.utils = SimpleNamespace(get_device_properties=lambda device=0: properties)

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", self._capability, WARP_SIZE)

    def get_device_capability(self, device: object = None) -> tuple[int, int]:
        return divmod(self._capability, 10)

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: object = None) -> int:
        return 0

    def get_active_torch_device(self) -> SimpleNamespace:
        return SimpleNamespace(type="cuda", index=0)


def triton_type(name: str) -> Any:
    return tl.str_to_ty(TYPE_NAMES[name][0], None)


@dataclass
class TensorStandIn:
    """A tensor without values, for Triton's launcher and for a kernel's heuristics and hooks."""

    value: TensorValue
    is_zeroed: bool = False

    @property
    def dtype(self) -> Any:
        return getattr(sys.modules.get("torch") or TorchStandIn(), TYPE_NAMES[self.value.type][1])

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def dim(self) -> int:
        return self.ndim

    def data_ptr(self) -> int:
        return _BASE_ADDRESS + self.value.offset

    def element_size(self) -> int:
        return int(self.dtype.itemsize)

    def numel(self) -> int:
        return prod(self.shape)

    def size(self, axis: int | None = None) -> int | tuple[int, ...]:
        return self.shape if axis is None else self.shape[axis]

    def stride(self, axis: int | None = None) -> int | tuple[int, ...]:
        return self.value.strides if axis is None else self.value.strides[axis]

    def is_contiguous(self) -> bool:
        axes = zip(self.shape, self.value.strides, dense_strides(self.shape), strict=True)
        return all(length == 1 or stride == dense for length, stride, dense in axes)

    def zero_(self) -> TensorStandIn:
        self.is_zeroed = True
        return self


@dataclass(frozen=True)
class _TorchType:
    name: str
    itemsize: int

    @property
    def is_floating_point(self) -> bool:
        return "float" in self.name

    def __str__(self) -> str:
        return f"torch.{self.name}"


class TorchStandIn(ModuleType):
    """The module `torch` where PyTorch is not installed. It has the element types, for comparing with."""

    def __init__(self) -> None:
        super().__init__("torch")
        self.__spec__ = ModuleSpec("torch", None)
        self.Tensor, self.dtype, self.cuda = TensorStandIn, _TorchType, ModuleType("torch.cuda")
        for ours, (_, name) in TYPE_NAMES.items():
            setattr(self, name, _TorchType(name, max(triton_type(ours).primitive_bitwidth // 8, 1)))


def supply_torch() -> None:
    if not find_spec("torch"):
        sys.modules["torch"] = TorchStandIn()


def describe_device_to_torch(driver: DriverStandIn) -> None:
    """Make PyTorch, if the file has imported it, report the device that the kernel is compiled for."""
    if torch := sys.modules.get("torch"):
        torch.cuda.get_device_capability = driver.get_device_capability
        torch.cuda.current_device = driver.get_current_device
