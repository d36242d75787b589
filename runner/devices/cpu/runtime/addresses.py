"""The layout of device addresses. The high bits identify an object, and its bounds apply to the access.

An object is in the middle of its address range, so an out-of-bounds pointer still identifies it.
"""

from specrun.devices.cpu.codegen.native import inlined
from specrun.devices.cpu.codegen.primitives import lshr

# A generic address is an allocation's number, and an offset from ORIGIN.
NUMBER_SHIFT = 40
ORIGIN = 1 << 39
MAX_ALLOCATIONS = 1 << 20

# The lowest allocation numbers are reserved. Buffers start at FIRST_FREE.
SHARED, LOCAL, FUNCTION, PARAMETERS, GRID_WORKSPACE, FIRST_FREE = range(1, 7)
SHARED_BASE, LOCAL_BASE, FUNCTION_BASE = (number << NUMBER_SHIFT for number in (SHARED, LOCAL, FUNCTION))
WINDOW_SIZE = 1 << 32

# Shared and local addresses fit 32 bits: the slot of a variable, and an offset from that space's origin.
SHARED_SHIFT = 19
SHARED_ORIGIN = 1 << 17
# In a kernel with `wgmma`, the bits below this one are the address on the GPU, as descriptors need.
DESCRIPTOR_REACH = 1 << 18
# The lowest bit of the rank in the addresses of distributed shared memory, if the slots leave it free.
RANK_SHIFT = 24
# Padding after a block's shared addresses, so that a small constant offset needs no bounds check of its own.
WINDOW_SLACK = 1 << 18
LOCAL_SHIFT = 20
LOCAL_ORIGIN = 1 << 18
MAX_LOCALS = (WINDOW_SIZE >> LOCAL_SHIFT) - 1

# The 32-bit form of constant and parameter addresses, for kernels that keep them in 32-bit registers.
SHORT_SHIFT = 18
SHORT_ORIGIN = 1 << 17


def start_of(number: int) -> int:
    return (number << NUMBER_SHIFT) + ORIGIN


def without_rank(address: int, rank_shift: int) -> int:
    """Return an address of distributed shared memory as block 0 has it, and any other address unchanged."""
    is_distributed = rank_shift and 0 <= address - SHARED_BASE < WINDOW_SIZE
    return SHARED_BASE + address % (1 << rank_shift) if is_distributed else address


@inlined
def swizzled(address: int, width: int, base: int) -> int:
    """Apply the swizzle of `width` bytes, as TMA and `wgmma` do. A width of 16 changes nothing.

    The index of each 16-byte chunk is XORed with that of its 128-byte row, counted from `base`.
    """
    return address ^ (lshr(address, 7) - base << 4) & width - 16
