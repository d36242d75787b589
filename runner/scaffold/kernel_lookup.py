"""Compile the file named on the command line, and choose one of its kernels."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from specrun.dtypes import find_type
from specrun.kernels.compile import compile_module, contents_of, list_kernels
from specrun.kernels.cpp.tokens import on_one_line
from specrun.kernels.module import Kernel, ModuleSource, ModuleVariable
from specrun.kernels.names import matches, split_name
from specrun.kernels.triton.compile import require_triton
from specrun.plan.sources import read_source
from specrun.results import Position, Problem, mistake, suggest
from specrun.scaffold.draft import Draft
from specrun.scaffold.source_launch import SourceLaunch, find_launch
from specrun.target import cpu_target

# The argument to try for a template parameter, keyed by a pattern for its declaration.
_ARGUMENTS = {r"(typename|class)\b.*": "float", r"(const )?bool\b.*": "true", ".*": "256"}


@dataclass(frozen=True)
class FoundKernel:
    """The chosen kernel and its module.

    `guess` is set if template arguments had to be chosen, and `launch` if the file launches the kernel.
    """

    source: ModuleSource
    kernel: Kernel
    ptx: str | None
    variables: tuple[ModuleVariable, ...]
    guess: str = ""
    launch: SourceLaunch | None = None


def module_entry(source: ModuleSource, draft: Draft) -> dict[str, object]:
    entry: dict[str, object] = {"file": draft.path_to(Path(source.origin.file))}
    entry |= {"defines": dict(source.defines)} if source.defines else {}
    entry |= {"include": [draft.path_to(Path(folder)) for folder in source.include]} if source.include else {}
    return entry | ({"arch": source.arch} if source.arch else {})


def open_module(
    file: Path, defines: list[str], include: list[Path], arch: str | None, allow_python: bool = False
) -> ModuleSource:
    for folder in include:
        if not folder.is_dir():
            raise mistake(f"there is no folder `{folder}`", None, "`--include` takes a folder of headers.")
    macros = tuple(
        (name, value if equals else "1") for name, equals, value in (each.partition("=") for each in defines)
    )
    source = replace(read_source(file, None), defines=macros, include=tuple(map(str, include)), arch=arch)
    if source.language == "triton":
        require_triton(None, allow_python)
    return source


def choose_kernel(source: ModuleSource, name: str | None) -> FoundKernel:
    target, file = cpu_target(), source.origin.file
    contents, known = contents_of(source, target), list_kernels(source, target)
    name = name or only_kernel(known, file)
    guess, launch = "", find_launch(source, split_name(name)[0])
    templates = [template for template in contents.templates if matches(name, split_name(template)[0])]
    if templates and sum(matches(name, kernel.name) for kernel in contents.kernels) != 1:
        name, guess = _first_instance(source, templates[0], launch)
    module = compile_module(source, {name: Position(file)}, {}, target)
    if name not in module.kernels:
        raise mistake(
            f"`{file}` has no kernel `{name}`",
            None,
            module.hints.get(name) or suggest(name, known, "kernels"),
        )
    return FoundKernel(source, module.kernels[name], module.ptx, contents.variables, guess, launch)


def only_kernel(known: tuple[str, ...], file: str) -> str:
    if not known:
        raise mistake(f"`{file}` has no kernel", None, "A kernel is a function marked `__global__`.")
    if len({split_name(name)[0] for name in known}) > 1:
        detail = f"They are {', '.join(f'`{name}`' for name in known)}."
        fix = f'Name one after the file, as in `specrun init {file} "{known[0]}"`.'
        raise mistake(f"`{file}` has several kernels", None, fix, detail=detail)
    return split_name(known[0])[0]


def _first_instance(source: ModuleSource, template: str, launch: SourceLaunch | None) -> tuple[str, str]:
    """Return the first likely instance of a template that compiles, and a sentence about that guess."""
    base, parameters, _ = split_name(template)
    made_up = _example_arguments(parameters)
    guesses = {f"{base}<{', '.join(made_up)}>": f"these values suit the template `{template}`."}
    if launch and launch.template_arguments:
        sentence = f"the launch on line {launch.line} uses these values for the template `{template}`."
        guesses = {f"{base}<{', '.join(each)}>": sentence for each in _written(launch, made_up)} | guesses
    problems = []
    for name, guess in guesses.items():
        try:
            compile_module(source, {name: Position(source.origin.file)}, {}, cpu_target())
            return name, guess
        except Problem as problem:
            problems.append(problem)
    cause = problems[-1].findings[0]
    raise mistake(
        f"specrun guessed `{name}` for the template `{template}`, and that does not compile",
        cause.position,
        f'Give the real arguments, as in `specrun init {source.origin.file} "{name}"`.',
        detail=f"The compiler says: {cause.title}" if cause.kind == "compile" else "",
    )


def _written(launch: SourceLaunch, made_up: list[str]) -> Iterator[list[str]]:
    """Yield the launch's template arguments, and then the same with guesses for the launcher's own names."""
    numbers = map(launch.number, launch.template_arguments)
    texts = [
        on_one_line(tokens) if number is None else str(number)
        for tokens, number in zip(launch.template_arguments, numbers, strict=True)
    ]
    yield [*texts, *made_up[len(texts) :]]
    is_plain = [bool(text.isdigit() or text in ("true", "false") or find_type(text)) for text in texts]
    yield [texts[at] if at < len(texts) and is_plain[at] else each for at, each in enumerate(made_up)]


def _example_arguments(parameters: str) -> list[str]:
    """Turn `<typename T, int N, bool Wide = true>` into `float` and `256`."""
    required = parameters[1:-1].partition("=")[0].split(",")[: -1 if "=" in parameters else None]
    return [
        next(value for form, value in _ARGUMENTS.items() if re.fullmatch(form, parameter.strip()))
        for parameter in required
    ]
