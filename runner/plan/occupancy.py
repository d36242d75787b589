"""How many blocks of a kernel fit on one multiprocessor, by the rules of CUDA's `cuda_occupancy.h`."""

from __future__ import annotations

from specrun.dtypes import round_up
from specrun.kernels.module import Kernel
from specrun.target import WARP_SIZE, Target

_REGISTERS = 65536
_REGISTER_UNIT = 256
# A multiprocessor's registers are split evenly among its partitions, and each warp uses just one.
_PARTITIONS = 4


def blocks_by_registers(threads: int, kernel: Kernel) -> int:
    """How many blocks the registers suffice for. With 0, the kernel cannot be launched."""
    per_warp = round_up((kernel.registers or 1) * WARP_SIZE, _REGISTER_UNIT)
    warps = _REGISTERS // _PARTITIONS // per_warp * _PARTITIONS
    return warps // -(-threads // WARP_SIZE)


def resident_blocks(threads: int, dynamic_shared: int, kernel: Kernel, target: Target) -> int:
    # From compute capability 8.0 on, CUDA sets 1 KiB of shared memory aside in each block.
    reserved, unit = (1024, 128) if target.compute >= (8, 0) else (0, 256)
    shared = round_up(dynamic_shared + kernel.static_shared + reserved, unit)
    return min(
        _most_blocks(target.compute),
        target.threads_per_multiprocessor // round_up(threads, WARP_SIZE),
        target.shared_per_multiprocessor // max(shared, 1),
        blocks_by_registers(threads, kernel),
    )


def _most_blocks(compute: tuple[int, int]) -> int:
    match compute:
        case (8, 9) | (10, 1) | (11, 0) | (12, _):
            return 24
        case (8, 0):
            return 32
        case (7, 5) | (8, _):
            return 16
    return 32
