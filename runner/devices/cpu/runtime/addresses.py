"""How device addresses are made. Each names the object that it points into, whose bounds then apply.

An object lies in the middle of its share of the addresses, so a pointer that strays still names it.
"""

# A generic address is an allocation's number, and an offset from ORIGIN.
NUMBER_SHIFT = 40
ORIGIN = 1 << 39
MAX_ALLOCATIONS = 1 << 20

# The first numbers are not those of buffers.
SHARED, LOCAL, FUNCTION, PARAMETERS, GRID_WORKSPACE, FIRST_FREE = range(1, 7)
SHARED_BASE, LOCAL_BASE, FUNCTION_BASE = (number << NUMBER_SHIFT for number in (SHARED, LOCAL, FUNCTION))
WINDOW_SIZE = 1 << 32

# Shared and local addresses fit 32 bits: the slot of a variable, and an offset from that space's origin.
SHARED_SHIFT = 19
SHARED_ORIGIN = 1 << 17
# A block's shared addresses are followed by this many more, so a constant offset needs no check of its own.
WINDOW_SLACK = 1 << 18
LOCAL_SHIFT = 20
LOCAL_ORIGIN = 1 << 18
MAX_LOCALS = (WINDOW_SIZE >> LOCAL_SHIFT) - 1

# So do the addresses of constants and parameters, when a kernel keeps them in 32-bit registers.
SHORT_SHIFT = 18
SHORT_ORIGIN = 1 << 17


def start_of(number: int) -> int:
    return (number << NUMBER_SHIFT) + ORIGIN
