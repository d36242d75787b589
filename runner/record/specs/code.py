"""Choose the code that a recorded spec runs: the user's source, or the module that the program loaded."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from specrun.kernels.cache import digest
from specrun.kernels.compile import compile_module, list_kernels
from specrun.kernels.module import Kernel, ModuleSource, ModuleVariable, Parameter
from specrun.kernels.names import demangle, is_qualified_name, split_name
from specrun.kernels.reflection.cubin import read_cubin
from specrun.record.captures import CapturedLaunch, Unrecordable
from specrun.record.module_images import ModuleImage
from specrun.record.specs.arguments import is_whole_map
from specrun.record.specs.signatures import loaded_parameters
from specrun.results import Position, Problem
from specrun.target import Target

MODULES_FOLDER = "modules"
# Larger PTX is a whole library's, and would take long to compile on each machine.
_LARGEST_PTX = 4 << 20
_LONGEST_NAME = 80
_PTX_TARGET = re.compile(r"^\s*\.target\s+sm_(\d+)(\d)(a?)", re.MULTILINE)


@dataclass(frozen=True)
class KernelCode:
    """A kernel in a module that a spec can name. `source.origin.file` is the module's file.

    `variables` are listed by their symbols in the program. Unless the module `is_source`, the file has yet to
    be written, and the parameters' types are inferred. A Triton source has no `parameters`.
    """

    source: ModuleSource
    name: str
    symbol: str
    parameters: tuple[Parameter, ...]
    ptx: str | None
    variables: Mapping[str, ModuleVariable] = field(default_factory=dict)
    requires: Mapping[str, object] = field(default_factory=dict)

    @property
    def is_source(self) -> bool:
        return self.source.language in ("cuda", "triton")


def kernel_names(source: ModuleSource, target: Target) -> frozenset[str]:
    """The names of a source's kernels, without template arguments. Raises `Problem` on a compile error."""
    return frozenset(split_name(name)[0] for name in list_kernels(source, target))


def base_name(launch: CapturedLaunch) -> str:
    return launch.triton.kernel if launch.triton else split_name(demangle(launch.symbol))[0]


def code_choices(
    launch: CapturedLaunch,
    image: ModuleImage,
    variables: Sequence[int],
    sources: Sequence[ModuleSource],
    folder: Path,
    target: Target,
) -> Iterator[KernelCode]:
    """The modules to try, best first: the sources that have the kernel, or else what the program loaded.

    `variables` are the regions of the variables that the spec needs.
    """
    having = [source for source in sources if base_name(launch) in kernel_names(source, target)]
    if not having:
        yield from _loaded(launch, image, folder)
    for source in having:
        if source.language != "triton":
            yield _in_source(launch, image, variables, source, target)
        elif launch.triton:
            yield KernelCode(source, launch.triton.kernel, launch.symbol, (), launch.triton.ptx)
        else:
            raise Unrecordable("it was not launched as `kernel[grid](...)`, so its constexprs are unknown")


def _in_source(
    launch: CapturedLaunch, image: ModuleImage, needed: Sequence[int], source: ModuleSource, target: Target
) -> KernelCode:
    architecture = read_cubin(image.cubin).architecture if image.cubin else None
    if architecture and architecture.suffix and not source.arch:
        source = replace(source, arch=f"sm_{architecture}")
    position, full_name = Position(source.origin.file), demangle(launch.symbol)
    variables = {
        symbol: name if is_qualified_name(name := demangle(symbol)) else symbol
        for symbol in (launch.regions[index].variable for index in needed)
        if symbol
    }
    reason = "it has no such instance"
    for name in dict.fromkeys(("".join(split_name(full_name)[:2]), full_name)):
        try:
            module = compile_module(
                source, {name: position}, dict.fromkeys(variables.values(), position), target
            )
        except Problem as problem:
            reason = problem.findings[0].title
            continue
        kernel: Kernel | None = module.kernels.get(name)
        if kernel and _takes_arguments(kernel, launch):
            found = {
                key: module.variables[each] for key, each in variables.items() if each in module.variables
            }
            return KernelCode(source, name, kernel.symbol, kernel.parameters, module.ptx, found)
        reason = "its parameters there are not those that the program passed" if kernel else reason
    raise Unrecordable(f"it cannot be bound to `{source.origin.file}`: {reason}")


def _takes_arguments(kernel: Kernel, launch: CapturedLaunch) -> bool:
    return len(kernel.parameters) == len(launch.parameters) and all(
        parameter.size == len(launch.parameters[index]) or is_whole_map(launch, index, parameter)
        for index, parameter in enumerate(kernel.parameters)
    )


def _loaded(launch: CapturedLaunch, image: ModuleImage, folder: Path) -> Iterator[KernelCode]:
    ptx = launch.triton.ptx if launch.triton else image.ptx
    variables = {
        region.variable: ModuleVariable(region.variable, region.variable, region.size)
        for region in launch.regions
        if region.variable
    }

    def code(content: bytes, text: str | None, requires: dict[str, object]) -> KernelCode:
        file = folder / MODULES_FOLDER / f"{digest(content)[:12]}.{'ptx' if text else 'cubin'}"
        source = ModuleSource("ptx" if text else "binary", content, Position(str(file), 1))
        name, parameters = _loaded_name(launch.symbol, content), loaded_parameters(launch, ptx)
        return KernelCode(source, name, launch.symbol, parameters, ptx, variables, requires)

    if ptx and (len(ptx) <= _LARGEST_PTX or not image.cubin):
        needs = _PTX_TARGET.search(ptx)
        yield code(ptx.encode(), ptx, {"compute": float(f"{needs[1]}.{needs[2]}")} if needs else {})
    if image.cubin:
        with suppress(ValueError):
            number = read_cubin(image.cubin).architecture.number
            yield code(image.cubin, None, {"device": "cuda", "compute": number / 10})


def _loaded_name(symbol: str, module: bytes) -> str:
    """The name in the source if it is short and no overload can share it, and otherwise the symbol."""
    base, arguments, _ = split_name(demangle(symbol))
    stem = re.escape(f"{len(last := base.rpartition('::')[2])}{last}").encode()
    alike = {demangle(each.decode()) for each in re.findall(rb"\b_Z\w*?" + stem + rb"\w*", module)}
    overloads = {name for name in alike if split_name(name)[:2] == (base, arguments) and name.endswith(")")}
    name = base + arguments
    return name if len(overloads) == 1 and len(name) <= _LONGEST_NAME and "{" not in name else symbol
