"""The result of compiling a source, and its serialized form in the disk cache."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import astuple, dataclass, field
from typing import Any

from specrun.dtypes import SCALARS, DType, Field, Struct, VectorType
from specrun.kernels.calls import KernelCall
from specrun.kernels.module import (
    CHAR,
    HandleType,
    Kernel,
    ModuleVariable,
    Parameter,
    ParameterValue,
    PointerType,
    handle_type,
    pointer_type,
)
from specrun.results import Finding, Position


@dataclass(frozen=True)
class BuildRequest:
    """What a spec needs from a CUDA source beyond its plain kernels: NVRTC name expressions, and calls."""

    expressions: tuple[str, ...] = ()
    calls: tuple[KernelCall, ...] = ()


@dataclass(frozen=True)
class ResolvedCall:
    """The kernel that a call selects, and the values of its C++ arguments by the parameter's index."""

    symbol: str
    values: Mapping[int, ParameterValue]


@dataclass(frozen=True)
class Build:
    """Everything that one compilation produced, before a spec's names are looked up in it.

    `kernels` and `variables` have their full source names. `symbols` maps each NVRTC name expression to its
    symbol, and `expression_errors` has the compiler's error for those that it rejected. `templates` are the
    kernel templates, as `name<parameters>`. `host_functions` are the functions that were left out.
    `calls` are listed by their keys.
    """

    key: str
    ptx: str | None
    image: bytes
    kernels: tuple[Kernel, ...]
    variables: tuple[ModuleVariable, ...]
    symbols: Mapping[str, str] = field(default_factory=dict)
    expression_errors: Mapping[str, str] = field(default_factory=dict)
    templates: tuple[str, ...] = ()
    host_functions: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[Finding, ...] = ()
    calls: Mapping[str, ResolvedCall] = field(default_factory=dict)


def serialize_build(build: Build) -> list[bytes]:
    fields = vars(build) | {
        "ptx": build.ptx is not None,
        "image": None,
        "kernels": [_kernel_to_json(kernel) for kernel in build.kernels],
        "variables": [vars(found) | {"type": _type_to_json(found.type)} for found in build.variables],
        "warnings": [astuple(warning)[:5] for warning in build.warnings],
        "calls": {key: _call_to_json(call) for key, call in build.calls.items()},
    }
    return [json.dumps(fields).encode(), (build.ptx or "").encode("utf-8", "surrogateescape"), build.image]


def deserialize_build(parts: list[bytes]) -> Build:
    fields = _with_tuples(json.loads(parts[0]))
    fields["ptx"] = parts[1].decode("utf-8", "surrogateescape") if fields["ptx"] else None
    fields["image"] = parts[2]
    fields["kernels"] = tuple(map(_kernel_from_json, fields["kernels"]))
    fields["variables"] = tuple(ModuleVariable(**_with_type(variable)) for variable in fields["variables"])
    fields["warnings"] = tuple(
        Finding(kind, title, Position(*position), *rest)
        for kind, title, position, *rest in fields["warnings"]
    )
    fields["calls"] = {key: _call_from_json(*call) for key, call in fields["calls"].items()}
    return Build(**fields)


def _call_to_json(call: ResolvedCall) -> list[Any]:
    return [call.symbol, [[at, value.content.hex(), value.pointers] for at, value in call.values.items()]]


def _call_from_json(symbol: str, values: list[Any]) -> ResolvedCall:
    return ResolvedCall(
        symbol,
        {
            at: ParameterValue(bytes.fromhex(text), tuple(map(tuple, pointers)))
            for at, text, pointers in values
        },
    )


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}


def _with_type(fields: dict[str, Any]) -> dict[str, Any]:
    return fields | {"type": _type_from_json(fields["type"])}


def _kernel_to_json(kernel: Kernel) -> dict[str, Any]:
    parameters = [
        vars(parameter) | {"type": _type_to_json(parameter.type)} for parameter in kernel.parameters
    ]
    return vars(kernel) | {"parameters": parameters, "position": kernel.position and astuple(kernel.position)}


def _kernel_from_json(fields: dict[str, Any]) -> Kernel:
    fields = _with_tuples(fields)
    fields["parameters"] = tuple(Parameter(**_with_type(parameter)) for parameter in fields["parameters"])
    fields["position"] = fields["position"] and Position(*fields["position"])
    return Kernel(**fields)


def _type_to_json(dtype: DType | None) -> Any:
    match dtype:
        case PointerType():
            return ["pointer", _type_to_json(dtype.pointee), dtype.const]
        case HandleType():
            return ["handle", dtype.of]
        case VectorType():
            return ["series", dtype.name, _type_to_json(dtype.element), dtype.shape, dtype.align, dtype.ctype]
        case Struct():
            fields = [[member.name, _type_to_json(member.type), member.offset] for member in dtype.fields]
            return ["struct", dtype.name, fields, dtype.size, dtype.align]
    return "char" if dtype == CHAR else dtype and dtype.name


def _type_from_json(stored: Any) -> Any:
    match stored:
        case ["pointer", pointee, const]:
            return pointer_type(_type_from_json(pointee), const)
        case ["handle", of]:
            return handle_type(of)
        case ["series", name, element, shape, align, ctype]:
            return VectorType(name, _type_from_json(element), tuple(shape), align, ctype)
        case ["struct", name, members, size, align]:
            fields = (Field(member, _type_from_json(dtype), offset) for member, dtype, offset in members)
            return Struct(name, tuple(fields), size, align)
    return CHAR if stored == "char" else stored and SCALARS[stored]
