"""Ask a server process to compile a Triton launch, and make a module of each result."""

from __future__ import annotations

import os
import pickle
import re
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from specrun.dtypes import SCALARS, TENSOR_MAP, DType
from specrun.kernels.cache import FileDependencies, digest
from specrun.kernels.compiler import nvrtc
from specrun.kernels.compiler.options import Architecture, settings_of, unsupported
from specrun.kernels.compiler.servers import ServerPool
from specrun.kernels.module import Kernel, Module, ModuleSource, Parameter, pointer_type
from specrun.kernels.reflection.cubin import read_cubin
from specrun.kernels.triton.messages import (
    TYPE_NAMES,
    PassedValue,
    Specialization,
    TritonAnswer,
    TritonRequest,
)
from specrun.ptx.line_info import with_files_as_given
from specrun.results import Position, Problem, mistake
from specrun.target import Target

_SCALARS = {"i1": SCALARS["bool"], **{theirs: SCALARS[ours] for ours, (theirs, _) in TYPE_NAMES.items()}}
_INLINE_ASSEMBLY = re.compile(r"// begin inline asm.*?// end inline asm", re.DOTALL)
_MAX_ANSWERS = 256

_pool: ServerPool[bytes] = ServerPool(
    lambda: [sys.executable, "-P", "-m", "specrun.kernels.triton.server", str(nvrtc.TIME_LIMIT)]
)
_answers: dict[str, tuple[TritonAnswer, FileDependencies]] = {}


def require_triton(position: Position | None, allow_python: bool) -> None:
    if not allow_python:
        fix = "If you trust the file, add `--allow-python` to the command."
        raise mistake("a Triton module is Python, and loading it runs code on this computer", position, fix)
    if not find_spec("triton"):
        fix = "Run `pip install 'specrun[triton]'`."
        raise mistake(
            "a `.py` module needs Triton, which is not installed", position, fix, kind="unsupported"
        )


def capability_for(source: ModuleSource, target: Target) -> int:
    """The compute capability to compile for, as in 90."""
    if asked := settings_of(source).architecture:
        if not asked.compiles_for(target):
            raise unsupported(asked, source, target, "Leave out `arch`, to compile for the device.")
        return asked.number
    return 10 * target.compute[0] + target.compute[1]


def ask_triton(request: TritonRequest) -> TritonAnswer:
    context = str(Path.cwd()), dict(os.environ)
    key = digest(repr((context, request)))
    if (known := _answers.get(key)) and known[1].is_current():
        return known[0]
    pickled = _pool.ask((*context, pickle.dumps(request)))
    if isinstance(pickled, int):
        title = f"Python or Triton crashed on this module, or was still busy after {nvrtc.TIME_LIMIT} s"
        fix = "Check that `python -c 'import triton'` works, and that the version is 3.6 or later."
        raise mistake(title, request.position, fix, kind="compile")
    answer: TritonAnswer | Problem = pickle.loads(pickled)
    if isinstance(answer, Problem):
        raise answer
    reads = FileDependencies()
    for file in answer.files:
        reads.read(file)
    if len(_answers) >= _MAX_ANSWERS:
        _answers.clear()
    _answers[key] = answer, reads
    return answer


def module_of(request: TritonRequest, answer: TritonAnswer, chosen: Specialization) -> tuple[Module, Kernel]:
    binary = chosen.binary
    (compiled,) = read_cubin(binary.cubin).kernels
    declared = map(_parameter, chosen.passed, compiled.parameters)
    hidden = (
        replace(each, type=pointer_type(None), is_hidden=True)
        for each in compiled.parameters[len(chosen.passed) :]
    )
    kernel = replace(
        compiled,
        name=request.kernel,
        parameters=(*declared, *hidden),
        position=answer.description.position,
        constants=tuple(chosen.constants.items()),
    )
    ptx = with_files_as_given(_with_true_lines(binary.ptx), answer.files)
    # Triton's PTX may be too new for the driver, so it is loaded only if the cubin is for another GPU.
    is_native = Architecture(request.capability).runs_natively_on(request.target)
    module = Module(
        key=digest(ptx, binary.cubin),
        ptx=ptx,
        image=binary.cubin if is_native else binary.ptx.encode(),
        kernels={request.kernel: kernel},
        files=answer.files,
    )
    return module, kernel


def _with_true_lines(ptx: str) -> str:
    """Remove the `.loc` lines in inline assembly. LLVM counts its lines on, as if they were in the source."""
    return _INLINE_ASSEMBLY.sub(lambda match: re.sub(r"\.loc\s.*", "", match[0]), ptx)


def type_in_signature(kind: str) -> DType | None:
    """The type that Triton's signatures write as `*fp32`, `i64` or `tensordesc`."""
    if kind.startswith("*"):
        return pointer_type(_SCALARS.get(kind.lstrip("*k")), const=kind.startswith("*k"))
    return TENSOR_MAP if kind == "tensordesc" else _SCALARS.get(kind)


def _parameter(passed: PassedValue, placed: Parameter) -> Parameter:
    return replace(placed, name=passed.name, spelling=passed.type, type=type_in_signature(passed.type))
