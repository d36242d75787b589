"""Runs inside a recorded Python program, and describes its arrays and its Triton call at a launch.

The driver knows only the allocator's pools, and nothing of types or constexprs. This file is sent as text to
the program's own Python, which may be older than specrun's and need not have specrun. It imports no library
that the program has not imported.
"""

from __future__ import annotations

import gc
import json
import sys
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any

# Triton adds these to every call's options. They are kept only if they are turned on.
_NOT_OPTIONS = ("debug", "instrumentation_mode", "fpsan_homomorphic_casts")


def write_description(path: str, symbol: str, addresses: list[int]) -> None:
    # A new thread is free of the launching one's modes, such as torch.compile's hook on every Python call.
    thread = threading.Thread(target=_write, args=(path, symbol, addresses, sys._getframe()))
    thread.start()
    thread.join()


def _write(path: str, symbol: str, addresses: list[int], frame: FrameType) -> None:
    def is_reached(start: int, size: int) -> bool:
        return any(start <= address <= start + size for address in addresses)

    try:
        description = {
            "arrays": [array for array in _arrays() if is_reached(*array["storage"])],
            "pools": [pool for pool in _pools() if is_reached(*pool["range"])],
            "triton": _triton_call(frame, symbol),
        }
    except Exception as error:  # which must not reach the program
        description = {"error": repr(error)}  # type: ignore[dict-item]
    with open(path, "w") as file:  # noqa: PTH123
        json.dump(description, file)


def _arrays() -> Iterator[dict[str, Any]]:
    """Every tensor and array on a GPU, with the range of memory that it keeps alive."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    tensors = {torch.Tensor, torch.nn.Parameter} if torch else set()
    kinds = {id(kind) for kind in tensors | ({cupy.ndarray} if cupy else set())}
    for each in [each for each in gc.get_objects() if id(type(each)) in kinds] if kinds else ():
        try:
            if type(each) not in tensors:
                whole = each.base if isinstance(each.base, type(each)) else each
                yield {"storage": (whole.data.ptr, _reach(whole)), "array": _array(each)}
            elif each.is_cuda:
                storage = each.untyped_storage()
                yield {"storage": (storage.data_ptr(), storage.nbytes()), "array": _array(each)}
        except (AttributeError, NotImplementedError, RuntimeError):
            continue  # It is sparse, has no storage, or is still being constructed.


def _reach(array: Any) -> int:
    last = sum((length - 1) * array.strides[axis] for axis, length in enumerate(array.shape))
    return int(last + array.itemsize) if array.size else 0


def _array(array: Any) -> dict[str, Any]:
    if hasattr(array, "data_ptr"):
        address, strides = array.data_ptr(), array.stride()
    else:
        address, strides = array.data.ptr, [stride // array.itemsize for stride in array.strides]
    kind = str(array.dtype).rpartition(".")[2]
    return {"address": address, "type": kind, "shape": list(array.shape), "strides": list(strides)}


def _pools() -> Iterator[dict[str, Any]]:
    """PyTorch's pools with the blocks in use. An operator's new output has a block but no Python object."""
    torch = sys.modules.get("torch")
    if not (torch and torch.cuda.is_initialized() and torch.cuda.get_allocator_backend() == "native"):
        return
    for segment in torch.cuda.memory_snapshot():
        address, blocks = segment["address"], []
        for block in segment["blocks"]:
            if block["state"] != "inactive":
                blocks.append((address, block["requested_size"]))
            address += block["size"]
        yield {"range": (segment["address"], segment["total_size"]), "blocks": blocks}


def _triton_call(frame: FrameType | None, symbol: str) -> dict[str, Any] | None:
    """Describe the call of `JITFunction.run` that is making this launch, if there is one."""
    while frame and not (frame.f_code.co_name == "run" and "bound_args" in frame.f_code.co_varnames):
        frame = frame.f_back
    names = frame.f_locals if frame else {}
    if getattr(names.get("kernel"), "name", None) != symbol:
        return None
    function, kernel, given = names["self"].fn, names["kernel"], names["bound_args"]
    options = {key: value for key, value in names["kwargs"].items() if key not in _NOT_OPTIONS or value}
    return {
        "kernel": function.__name__,
        "grid": [int(side) for side in names["grid"]],
        "arguments": {
            name: _value(value)
            for name, value in {**given, **options}.items()
            if name in given or value is not None
        },
        "parameters": [
            leaf for name, kind in kernel.src.signature.items() for leaf in _leaves(name, kind, given[name])
        ],
        "ptx": kernel.asm["ptx"],
    }


def _value(value: Any) -> Any:
    kinds = {kind.__name__ for kind in type(value).__mro__}
    if "constexpr" in kinds:
        return _value(value.value)
    if value is None or isinstance(value, (int, float, str)):
        return value
    if isinstance(value, (tuple, list)):
        return [_value(item) for item in value]
    if "TensorDescriptor" in kinds:
        layout = {"shape": list(value.shape), "strides": list(value.strides)}
        return {"descriptor": _array(value.base) | layout, "box": value.block_shape, "fill": value.padding}
    if "Tensor" in kinds:
        return {"tensor": _array(value)}
    if "dtype" in kinds:
        return {"type": str(value)}
    return {"function": value.__name__} if "JITFunction" in kinds else {"other": type(value).__name__}


def _leaves(name: str, kind: Any, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(kind, tuple):
        for index, inner in enumerate(kind):
            yield from _leaves(f"{name}_{index}", inner, value[index])
    elif kind.startswith("tensordesc"):
        yield name, "tensordesc"
        yield from _leaves(f"{name}_shape", ("i32",) * len(value.shape), value.shape)
        yield from _leaves(f"{name}_stride", ("i64",) * len(value.shape), value.strides)
    elif kind != "constexpr":
        yield name, kind
