"""The pointers and tensor maps among a launch's arguments, before they have buffers to refer to."""

from __future__ import annotations

from dataclasses import dataclass, field

from specrun.dtypes import SCALARS, DType, Scalar
from specrun.record.captures import CapturedLaunch, CapturedTensorMap, Unrecordable

# By their values of CUtensorMapDataType and CUtensorMapSwizzle. A spec has none of the later ones.
_MAP_TYPES = ("u8", "u16", "u32", "i32", "u64", "i64", "f16", "f32", "f64", "bf16")
_SWIZZLES = (0, 32, 64, 128)


@dataclass(frozen=True)
class PointerUse:
    """A pointer, with the name that its buffer should have and what the signature says about it.

    `place` is the index of its parameter and the offset in that. Triton's hidden argument `is_scratch`.
    A tensor map or one of PyTorch's accessors has a `shape` too, with `strides` that count elements.
    """

    address: int
    name: str
    place: tuple[int, int] | None = None
    pointee: DType | None = None
    const: bool = False
    is_scratch: bool = False
    shape: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()


@dataclass(frozen=True, kw_only=True)
class TensorMapUse(PointerUse):
    """A tensor map, with its axes in a spec's order."""

    pointee: Scalar
    settings: dict[str, object] = field(default_factory=dict)

    @classmethod
    def of(cls, encoded: CapturedTensorMap, name: str) -> TensorMapUse:
        if encoded.interleave or encoded.data_type >= len(_MAP_TYPES) or encoded.swizzle >= len(_SWIZZLES):
            raise Unrecordable(f"the tensor map `{name}` has a type, swizzle or interleave that a spec lacks")
        element = SCALARS[_MAP_TYPES[encoded.data_type]]
        # The hardware ignores the step along the contiguous axis.
        steps = [*reversed(encoded.element_strides[1:]), 1]
        settings = {
            "box": list(reversed(encoded.box)),
            "swizzle": _SWIZZLES[encoded.swizzle],
            "element_strides": max(steps) > 1 and steps,
            "fill": encoded.fill and "nan",
        }
        return cls(
            encoded.address,
            name,
            pointee=element,
            shape=encoded.shape[::-1],
            strides=(*(stride // element.size for stride in reversed(encoded.strides)), 1),
            settings={key: value for key, value in settings.items() if value},
        )


def region_at(launch: CapturedLaunch, address: int, is_end: bool = False) -> int | None:
    """The index of the region that an address points into, or else of the one that it is the end of."""
    inside = (at for at, region in enumerate(launch.regions) if address in region and not is_end)
    ending = (at for at, region in enumerate(launch.regions) if address == region.address + region.size)
    return next(inside, next(ending, None))
