"""Made-up values of each type, for the inputs and settings that nothing else gives."""

from __future__ import annotations

import re
from collections.abc import Callable

import numpy as np

from specrun.dtypes import TENSOR_MAP, DType, Scalar, Struct, VectorType, base_type, lay_out
from specrun.kernels.module import PointerType
from specrun.scaffold.draft import Draft, DraftEntry

# The number for a setting, by its name. Any other is 2, which unlike 0 or 1 shows in the results.
_BY_NAME = {r".*(offset|start|begin|first|base)": 0, r".*(stride|step|inc.?)": 1, r".*eps(ilon)?": 1e-5}
# Integers stay above zero and below any length, since they may be divisors or indices.
_INTEGER_RANGE = {"min": 1, "max": 30}
FLOAT_RANGE = {"min": -1, "max": 1}


def random_source(dtype: DType) -> dict[str, object]:
    base = base_type(dtype)
    if isinstance(base, Struct):
        return {"fields": {field.name: random_source(field.type) for field in base.fields}}
    if base.kind == "ptr":
        return {"fill": 0}
    bounds = FLOAT_RANGE if base.is_float else {"min": 0, "max": 1} if base.kind == "bool" else _INTEGER_RANGE
    return {"random": bounds}


def setting(name: str, dtype: DType, new_buffer: Callable[[str, PointerType], str]) -> object:
    if isinstance(dtype, PointerType):
        return new_buffer(name, dtype)
    if isinstance(dtype, Struct):
        return {field.name: setting(field.name, field.type, new_buffer) for field in dtype.fields}
    if isinstance(dtype, VectorType):
        items = np.empty(dtype.shape, object)
        for index in np.ndindex(dtype.shape):
            items[index] = setting(name, dtype.element, new_buffer)
        return items.tolist()
    if dtype.kind == "bool":
        return True
    number = next((value for pattern, value in _BY_NAME.items() if re.fullmatch(pattern, name.lower())), 2)
    return float(number) if dtype.is_float else int(number)


def type_name(dtype: DType, draft: Draft) -> str:
    """Return a type's name in a spec, and add the structs within it to the draft's `types`."""
    if isinstance(dtype, Scalar) or dtype == TENSOR_MAP:
        return dtype.name
    if isinstance(dtype, VectorType):
        return type_name(dtype.element, draft) + dtype.name.removeprefix(dtype.element.name)
    name = re.sub(r"\W+", "_", dtype.name).strip("_") or f"Unnamed{dtype.size}"
    if all(entry.key != name for entry in draft.sections["types"]):
        fields = {field.name: type_name(field.type, draft) for field in dtype.fields}
        is_natural = lay_out(name, [(field.name, field.type) for field in dtype.fields]).size == dtype.size
        draft.add(
            "types", DraftEntry(name, fields if is_natural else {"fields": fields, "align": dtype.align})
        )
    return name
