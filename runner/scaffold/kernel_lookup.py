"""Compile the file named on the command line, and choose one of its kernels."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path

from specrun.kernels.compile import compile_module, contents_of, list_kernels
from specrun.kernels.module import Kernel, ModuleSource, ModuleVariable
from specrun.kernels.names import matches, split_name
from specrun.plan.sources import read_source
from specrun.results import Position, mistake, suggest
from specrun.scaffold.draft import Draft
from specrun.target import cpu_target

# The argument to try for a template parameter, keyed by a pattern for its declaration.
_ARGUMENTS = {r"(typename|class)\b.*": "float", r"(const )?bool\b.*": "true", ".*": "256"}


@dataclass(frozen=True)
class FoundKernel:
    """The chosen kernel and its module. `guess` is set if template arguments had to be made up."""

    source: ModuleSource
    kernel: Kernel
    ptx: str | None
    variables: tuple[ModuleVariable, ...]
    guess: str = ""

    def module_entry(self, draft: Draft) -> dict[str, object]:
        source = self.source
        entry: dict[str, object] = {"file": draft.path_to(Path(source.origin.file))}
        entry |= {"defines": dict(source.defines)} if source.defines else {}
        entry |= (
            {"include": [draft.path_to(Path(folder)) for folder in source.include]} if source.include else {}
        )
        return entry | ({"arch": source.arch} if source.arch else {})


def open_module(file: Path, defines: list[str], include: list[Path], arch: str | None) -> ModuleSource:
    for folder in include:
        if not folder.is_dir():
            raise mistake(f"there is no folder `{folder}`", None, "`--include` takes a folder of headers.")
    macros = tuple(
        (name, value if equals else "1") for name, equals, value in (each.partition("=") for each in defines)
    )
    return replace(read_source(file, None), defines=macros, include=tuple(map(str, include)), arch=arch)


def choose_kernel(source: ModuleSource, name: str | None) -> FoundKernel:
    target, file = cpu_target(), source.origin.file
    contents, known = contents_of(source, target), list_kernels(source, target)
    name = name or _only_kernel(known, file)
    guess = ""
    templates = [template for template in contents.templates if matches(name, split_name(template)[0])]
    if templates and sum(matches(name, kernel.name) for kernel in contents.kernels) != 1:
        name, guess = example_instance(templates[0]), f"these values suit the template `{templates[0]}`."
    module = compile_module(source, {name: Position(file)}, {}, target)
    if name not in module.kernels:
        raise mistake(
            f"`{file}` has no kernel `{name}`",
            None,
            module.hints.get(name) or suggest(name, known, "kernels"),
        )
    return FoundKernel(source, module.kernels[name], module.ptx, contents.variables, guess)


def _only_kernel(known: tuple[str, ...], file: str) -> str:
    if not known:
        raise mistake(f"`{file}` has no kernel", None, "A kernel is a function marked `__global__`.")
    if len({split_name(name)[0] for name in known}) > 1:
        detail = f"They are {', '.join(f'`{name}`' for name in known)}."
        fix = f'Name one after the file, as in `specrun init {file} "{known[0]}"`.'
        raise mistake(f"`{file}` has several kernels", None, fix, detail=detail)
    return split_name(known[0])[0]


def example_instance(template: str) -> str:
    """Turn `scale<typename T, int N, bool Wide = true>` into `scale<float, 256>`."""
    base, parameters, _ = split_name(template)
    arguments = []
    for parameter in parameters[1:-1].partition("=")[0].split(",")[: -1 if "=" in parameters else None]:
        arguments.append(
            next(value for form, value in _ARGUMENTS.items() if re.fullmatch(form, parameter.strip()))
        )
    return f"{base}<{', '.join(arguments)}>"
