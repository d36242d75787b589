"""Write the arguments of a Triton launch as the program gave them, for a spec that is bound to the source."""

from __future__ import annotations

from typing import Any

from specrun.dtypes import Scalar, find_type
from specrun.kernels.module import ModuleSource
from specrun.kernels.triton.compile import ask_triton, capability_for, type_in_signature
from specrun.kernels.triton.messages import TritonRequest
from specrun.record.captures import TritonCall, Unrecordable
from specrun.record.specs.arguments import RecordedArgument, plain_number
from specrun.record.specs.pointers import PointerUse, TensorMapUse
from specrun.scaffold.draft import Draft, DraftEntry
from specrun.target import Target


def triton_arguments(
    call: TritonCall, source: ModuleSource, draft: Draft, target: Target
) -> list[RecordedArgument]:
    """What an autotuner chose is written too, so that the spec runs the config that the program ran."""
    request = TritonRequest(source, call.kernel, target, capability_for(source, target), source.origin)
    computed = ask_triton(request).description.heuristics
    return [
        RecordedArgument(name, _value(name, value, draft))
        for name, value in call.arguments.items()
        if name not in computed
    ]


def _value(name: str, value: Any, draft: Draft) -> Any:
    match value:
        case {"tensor": {"address": 0}}:
            raise Unrecordable(f"`{name}` is an empty tensor, which has no address")
        case {"tensor": array}:
            return PointerUse(array["address"], name.removesuffix("_ptr"), pointee=_element(name, array))
        case {"descriptor": array, "box": box, "fill": fill}:
            return TensorMapUse(
                array["address"],
                name.removesuffix("_desc"),
                pointee=_element(name, array),
                shape=tuple(array["shape"]),
                strides=tuple(array["strides"]),
                settings={"box": box} | ({"fill": fill} if fill != "zero" else {}),
            )
        case {"type": kind} if dtype := type_in_signature({"int1": "i1"}.get(kind, kind)) or find_type(kind):
            return dtype.name
        case {"function": function}:
            return function
        case str() if "'" not in value:
            return f"'{value}'"
        case list() if all(isinstance(item, int | float) for item in value):
            param = draft.new_name(name)
            draft.add("params", DraftEntry(param, value))
            return param
        case None | int() | float():
            return plain_number(value)
    raise Unrecordable(
        f"a spec cannot give a Triton kernel the value of `{name}`. Record it without `--source`"
    )


def _element(name: str, array: dict[str, Any]) -> Scalar:
    if not isinstance(dtype := find_type(array["type"]), Scalar):
        raise Unrecordable(f"`{name}` is a tensor of {array['type']}, a type that a spec lacks")
    return dtype
