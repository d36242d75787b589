"""Guard zones are known bytes on both sides of a buffer. Changes to them reveal out-of-bounds writes."""

from collections.abc import Sized
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from specrun.data.buffers import Buffer
from specrun.data.layouts import MemoryLayout
from specrun.dtypes import DType, Scalar, base_type
from specrun.plan.model import Launch
from specrun.results import Finding, counted

# A multiple of the buffers' alignment, so that a buffer starts aligned behind its zone.
GUARD_BYTES = 8192


@lru_cache(maxsize=512)
def pattern(dtype: DType, zone: int) -> NDArray[np.uint8]:
    """The bytes of a guard zone. Each zone is different, or `y[n] = x[n]` would change nothing.

    Around floats they are signaling NaNs, which any arithmetic changes, even `y[n] += 0`.
    """
    place = np.arange(GUARD_BYTES)
    zone_bytes: NDArray[np.uint8] = ((place * 89 + place // 251 + zone * 53 + 150) % 251 + 2).astype(np.uint8)
    scalar = base_type(dtype)
    if isinstance(scalar, Scalar) and scalar.kind == "float" and scalar.size > 1:
        words = zone_bytes.view(f"<u{scalar.size}")
        exponent = (1 << 8 * scalar.size - 1) - (1 << scalar.mantissa)
        words |= exponent | 1
        words &= ~words.dtype.type(1 << scalar.mantissa - 1)
    return zone_bytes


def stray_writes(
    buffer: Buffer, before: NDArray[np.bool_], after: NDArray[np.bool_], launch: Launch | None
) -> Finding:
    """The finding for the bytes that changed in the zones before and after a buffer."""
    size, length = buffer.type.size, buffer.nbytes // buffer.type.size
    offsets = np.concatenate([np.flatnonzero(after) + buffer.nbytes, np.flatnonzero(before) - GUARD_BYTES])
    elements = np.unique(offsets // size)
    first = int(offsets[0]) // size
    side = "past the end" if first >= 0 else "before the start"
    reach = f"`{buffer.name}[{first}]` was written"
    if len(elements) > 1:
        reach = f"{counted(len(elements), 'place')} from index {elements[0]} to {elements[-1]} were written"
    detail = f"{reach}, and `{buffer.name}` has {counted(length, 'element')}."
    fix = "Check the kernel's bounds test and the length that it is given."
    return _finding(buffer, launch, side, detail, fix, elements, first)


def writes_outside(
    buffer: Buffer, layout: MemoryLayout, offsets: NDArray[np.int64], launch: Launch | None
) -> Finding:
    """The finding for the bytes that changed around and between the elements of a buffer with a layout."""
    first, elements = int(offsets[0]), np.unique(offsets // buffer.type.size)
    side, place = layout.describe_outside(buffer.name, first)
    others = f", and {len(elements) - 1:,} more" if len(elements) > 1 else ""
    detail = f"It wrote {place}{others}. {layout.describe(buffer.name)}"
    return _finding(
        buffer, launch, side, detail, layout.advice(buffer.name), elements, layout.element_at(first)
    )


def _finding(
    buffer: Buffer, launch: Launch | None, side: str, detail: str, fix: str, elements: Sized, first: int
) -> Finding:
    return Finding(
        "out_of_bounds",
        f"{f'`{launch.kernel.name}`' if launch else 'a kernel'} wrote {side} of `{buffer.name}`",
        (launch.kernel.position or launch.position) if launch else buffer.position,
        detail=detail,
        mend=f"{fix} --device cpu names the line.",
        buffer=buffer.name,
        count=len(elements),
        first_index=(first,),
        launch=launch.label if launch else None,
    )
