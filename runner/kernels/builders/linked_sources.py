"""Build a module from a source and the files under its `link`, each compiled alone as with `nvcc -rdc`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from specrun.kernels.builders.build import Build
from specrun.kernels.builders.ptx_linker import LinkedPtx, LinkError, link_ptx
from specrun.kernels.builders.ptx_source import build_ptx
from specrun.kernels.cache import digest
from specrun.kernels.module import Kernel, ModuleSource, ModuleVariable
from specrun.kernels.names import demangle, demangle_all
from specrun.results import Problem, mistake
from specrun.target import Target

_Named = TypeVar("_Named", Kernel, ModuleVariable)
_UNDEFINED_FIX = "Add the file that defines it to the module's `link`. A `static` one is private to its file."


def sources_of(source: ModuleSource) -> list[ModuleSource]:
    """Return the main source and each linked one, which has the same settings."""
    return [source, *(replace(source, code=each.code, origin=each.origin, lines=()) for each in source.link)]


def link_builds(source: ModuleSource, builds: Sequence[Build], target: Target) -> Build:
    linked = _link(source, builds)
    assembled = _assemble(source, linked.text, target)
    resources = {kernel.symbol: kernel for kernel in assembled.kernels}
    parts = list(zip(builds, linked.renamed, strict=True))
    kernels = {each.symbol: each for build, new in parts for each in _renamed(build.kernels, new)}
    variables = {each.symbol: each for build, new in parts for each in _renamed(build.variables, new)}
    symbols = {
        text: new.get(symbol, symbol) for build, new in parts for text, symbol in build.symbols.items()
    }
    errors = {text: error for build in builds for text, error in build.expression_errors.items()}
    return Build(
        key=digest(linked.text),
        ptx=linked.text,
        image=assembled.image,
        kernels=tuple(
            replace(
                each, registers=resources[symbol].registers, static_shared=resources[symbol].static_shared
            )
            for symbol, each in kernels.items()
        ),
        variables=tuple(variables.values()),
        symbols=symbols,
        expression_errors={text: error for text, error in errors.items() if text not in symbols},
        templates=tuple(dict.fromkeys(name for build in builds for name in build.templates)),
        host_functions=tuple(name for build in builds for name in build.host_functions),
        notes=tuple(dict.fromkeys(note for build in builds for note in build.notes)),
        warnings=tuple(dict.fromkeys(warning for build in builds for warning in build.warnings)),
        calls={
            key: replace(call, symbol=new.get(call.symbol, call.symbol))
            for build, new in parts
            for key, call in build.calls.items()
        },
    )


def _renamed(items: Sequence[_Named], new: Mapping[str, str]) -> list[_Named]:
    return [replace(item, symbol=new.get(item.symbol, item.symbol)) for item in items]


def _link(source: ModuleSource, builds: Sequence[Build]) -> LinkedPtx:
    try:
        return link_ptx([build.ptx or "" for build in builds])
    except LinkError as error:
        name, position = demangle(error.symbol), source.declared or source.origin
        if not error.files:
            raise mistake(f"no file defines `{name}`", position, _UNDEFINED_FIX, kind="compile") from None
        first, second = (sources_of(source)[number].origin.file for number in error.files)
        fix = "Keep one definition, or make both `static` or `inline`."
        raise mistake(
            f"both `{first}` and `{second}` define `{name}`", position, fix, kind="compile"
        ) from None


def _assemble(source: ModuleSource, ptx: str, target: Target) -> Build:
    try:
        return build_ptx(ModuleSource("ptx", ptx, source.origin, declared=source.declared), target)
    except Problem as problem:
        position = source.declared or source.origin
        findings = (
            replace(
                each,
                title=demangle_all(each.title),
                position=position,
                mend=_UNDEFINED_FIX * ("Unresolved" in each.title),
            )
            for each in problem.findings
        )
        raise Problem(*findings) from None
