"""Ask a recorded program's Python interpreter, if it has one, what it knows about a launch."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from specrun.record.capture.injection import StoppedThread
from specrun.record.captures import PythonArray, TritonCall

_SCRIPT = Path(__file__).with_name("in_python.py")

# An address and a size.
MemoryRange = tuple[int, int]


@dataclass(frozen=True)
class StoredArray:
    """An array, with the memory of the array that it is a view of."""

    storage: MemoryRange
    array: PythonArray


@dataclass(frozen=True)
class AllocatorPool:
    """One allocation of PyTorch's caching allocator, with the blocks of it that are in use."""

    range: MemoryRange
    blocks: tuple[MemoryRange, ...]


@dataclass(frozen=True)
class PythonObjects:
    """What `in_python.py` found. It is empty for a program that is not Python."""

    arrays: tuple[StoredArray, ...] = ()
    pools: tuple[AllocatorPool, ...] = ()
    triton: TritonCall | None = None
    error: str = ""


_JSON = TypeAdapter(PythonObjects)


def python_objects(thread: StoppedThread, symbol: str, addresses: list[int], folder: Path) -> PythonObjects:
    """The objects that these addresses may point into. The answer passes through a file in `folder`."""
    if not (thread.call("Py_IsInitialized") or 0) & 0xFFFF_FFFF:
        return PythonObjects()
    answer = folder.resolve() / "python.json"
    script = f"{_SCRIPT.read_text('utf-8')}\nwrite_description({str(answer)!r}, {symbol!r}, {addresses!r})"
    statement = f"exec(compile({script!r}, '<specrun record>', 'exec'), {{}})"
    state = (thread.call("PyGILState_Ensure") or 0) & 0xFFFF_FFFF
    thread.call("PyRun_SimpleStringFlags", statement.encode(), 0)
    thread.call("PyGILState_Release", state)
    if not answer.exists():
        return PythonObjects(error="it gave no answer")
    objects = _JSON.validate_json(answer.read_bytes())
    answer.unlink()
    return objects
