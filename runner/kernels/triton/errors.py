"""Turn an exception from the user's Python, or from Triton's compiler, into a finding at a `.py` line."""

from __future__ import annotations

import gc
import re
import sys
import traceback

from triton.compiler.errors import CompilationError, CompileTimeAssertionFailure
from triton.runtime.errors import OutOfResources
from triton.runtime.jit import JITCallable

from specrun.kernels.triton.loading import position_of, user_files
from specrun.kernels.triton.messages import TritonRequest
from specrun.kernels.triton.stand_ins import TensorStandIn, TorchStandIn
from specrun.results import Finding, Note, Position

_COMPILER_ERROR = re.compile(r"^(.+\.py):(\d+):\d+: error: (.+)", re.MULTILINE)


def finding_of(error: BaseException, request: TritonRequest, log: str) -> Finding:
    """`log` is what was written to standard error, where Triton's later stages report."""
    launch = (Note("for this launch", request.position),) if request.arguments is not None else ()
    if isinstance(error, CompilationError):
        return _compile_error(error, request, launch)
    if isinstance(error, OutOfResources):
        title = f"`{request.kernel}` needs more {error.name} than a block can have"
        detail = f"It needs {error.required:,}, and the limit is {error.limit:,}."
        fix = "Make its block sizes, `num_stages` or `num_warps` smaller."
        return Finding("limit", title, request.position, detail, fix)
    files = user_files(request.source)
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in files]
    if frames:
        position = Position(frames[-1].filename, frames[-1].lineno or 0)
        return Finding("compile", f"this line raised {_summary(error)}", position, mend=_fix(error))
    if found := _COMPILER_ERROR.search(log):
        return Finding("compile", found[3], Position(found[1], int(found[2])), notes=launch)
    return Finding("compile", f"Triton cannot compile this launch: {_summary(error)}", request.position)


def _summary(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".strip().removesuffix(":")


def _fix(error: BaseException) -> str:
    missing = getattr(error, "name", None) if isinstance(error, ImportError) else None
    owner = getattr(error, "obj", None)
    if isinstance(owner, TensorStandIn):
        return "Heuristics and hooks see a buffer's type, shape and strides, but not its values."
    uses_torch = (missing or getattr(owner, "__name__", "")).partition(".")[0] == "torch"
    if uses_torch and isinstance(sys.modules.get("torch"), TorchStandIn):
        return "The kernel depends on this line, which needs PyTorch itself: run `pip install torch`."
    if missing:
        return f"Install `{missing}`, or list the folder that it is in under the module's `include`."
    return ""


def _compile_error(error: CompilationError, request: TritonRequest, notes: tuple[Note, ...]) -> Finding:
    """Triton wraps the error of a called function in one for each call. The innermost has the cause."""
    files, chain = user_files(request.source), [error]
    while isinstance(chain[-1].__cause__, CompilationError):
        chain.append(chain[-1].__cause__)
    functions = {each.src: each for each in gc.get_objects() if issubclass(type(each), JITCallable)}
    places = []
    for each in chain:
        if each.src in functions and (start := position_of(functions[each.src])).file in files:
            places.append(Position(start.file, start.line + getattr(each.node, "lineno", 1) - 1))
    cause = chain[-1]
    title = str(cause.__cause__ or cause.error_message or "")
    title = re.sub(r"(?s)^\w+\((['\"])(.*)\1\)$", r"\2", title)
    if isinstance(cause, CompileTimeAssertionFailure):
        title = f"this `static_assert` failed: {title}".removesuffix(": ")
    title, _, detail = (title or "Triton cannot compile this line").partition("\n")
    calls = (Note("called from here", place) for place in reversed(places[:-1]))
    return Finding(
        "compile", title, places[-1] if places else request.position, detail, notes=(*calls, *notes)
    )
