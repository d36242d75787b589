from tests.devices.cpu.kernels import on_cpu

__all__ = ["on_cpu"]
