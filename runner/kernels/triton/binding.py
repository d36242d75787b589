"""Turn a launch's `args` into the keyword arguments of a Triton launch, and check their names."""

from __future__ import annotations

import difflib
from collections.abc import Mapping
from typing import Any

from triton.backends.nvidia.compiler import CUDAOptions
from triton.runtime.jit import JITCallable
from triton.tools.tensor_descriptor import TensorDescriptor

from specrun.dtypes import find_type
from specrun.kernels.module import source_text
from specrun.kernels.triton.messages import (
    TYPE_NAMES,
    DescriptorValue,
    KernelDescription,
    TensorValue,
    TritonArgument,
    TritonRequest,
    TritonValue,
    WordValue,
)
from specrun.kernels.triton.stand_ins import TensorStandIn, triton_type
from specrun.results import Problems, counted, mistake, suggest

# The device decides these, and the module's `arch` is the way to ask for another.
_NOT_OPTIONS = {"arch", "backend_name", "warp_size"}


def words_in(request: TritonRequest) -> set[str]:
    return {each.value.text for each in request.arguments or () if isinstance(each.value, WordValue)}


def keyword_arguments(
    request: TritonRequest, kernel: KernelDescription, names: Mapping[str, Any]
) -> dict[str, Any]:
    """`names` are the globals of the kernel's file."""
    given, problems = _by_name(request, kernel), Problems()
    known = [
        *kernel.parameters,
        *(key for key in CUDAOptions.__dataclass_fields__ if key not in _NOT_OPTIONS),
    ]
    for name, argument in given.items():
        if name not in known:
            title = f"`{request.kernel}` has no parameter called `{name}`, and Triton has no such option"
            problems.add(mistake(title, argument.position, suggest(name, known, "parameters and options")))
        elif name in kernel.heuristics:
            title = f"`{name}` is computed by the `triton.heuristics` of `{request.kernel}`"
            problems.add(mistake(title, argument.position, "Leave it out."))
        elif isinstance(word := argument.value, WordValue) and not _takes_word(request, kernel, name, word):
            fix = "Name a buffer or a param, or write a number. Text goes in two pairs of quotes: \"'text'\"."
            close = difflib.get_close_matches(word.text, ["true", "false", *request.known_names], 1)
            title = f"nothing is called `{word.text}`"
            problems.add(mistake(title, argument.position, f"Did you mean `{close[0]}`?" if close else fix))
    problems.stop_if_any()
    filled = {*given, *kernel.defaults, *kernel.supplied}
    if missing := [f"`{name}`" for name in kernel.parameters if name not in filled]:
        title = f"this launch gives `{request.kernel}` no {', '.join(missing)}"
        raise mistake(
            title, request.position, "Add an argument for each.", detail=_signature(request, kernel)
        )
    return {name: _python_value(each.value, request, names) for name, each in given.items()}


def _by_name(request: TritonRequest, kernel: KernelDescription) -> dict[str, TritonArgument]:
    arguments = request.arguments or ()
    if all(each.name for each in arguments):
        return {each.name: each for each in arguments}
    free = [name for name in kernel.parameters if name not in kernel.supplied]
    if len(arguments) > len(free):
        takes = counted(len(free), "argument")
        title = f"`{request.kernel}` takes {takes}, but this launch gives {len(arguments)}"
        fix = "Remove the others. To give an option such as `num_warps`, write `args` as a mapping by name."
        raise mistake(title, request.position, fix, detail=_signature(request, kernel))
    return dict(zip(free, arguments, strict=False))


def _signature(request: TritonRequest, kernel: KernelDescription) -> str:
    return f"The kernel is {request.kernel}({', '.join(kernel.parameters)})."


def _takes_word(request: TritonRequest, kernel: KernelDescription, name: str, word: WordValue) -> bool:
    """Whether a word is meant as one. Triton takes any text as true, so a misspelt name must not pass."""
    if name in kernel.parameters and name not in kernel.constexprs:
        return False
    is_misspelt = difflib.get_close_matches(word.text, ["true", "false", *request.known_names], 1, 0.75)
    return _is_quoted_in_file(word.text, request) or bool(find_type(word.text)) or not is_misspelt


def _is_quoted_in_file(text: str, request: TritonRequest) -> bool:
    code = source_text(request.source.code, request.source.origin)
    return f'"{text}"' in code or f"'{text}'" in code


def _python_value(value: TritonValue, request: TritonRequest, names: Mapping[str, Any]) -> Any:
    match value:
        case TensorValue():
            return TensorStandIn(value)
        case DescriptorValue(tensor, box, padding):
            base = TensorStandIn(tensor)
            return TensorDescriptor(base, list(tensor.shape), list(tensor.strides), list(box), padding)
        case tuple():
            return tuple(_python_value(each, request, names) for each in value)
        case WordValue(text) if not _is_quoted_in_file(text, request):
            if isinstance(names.get(text), JITCallable):
                return names[text]
            dtype = find_type(text)
            return triton_type(dtype.name) if dtype and dtype.name in TYPE_NAMES else text
        case WordValue(text):
            return text
    return value
