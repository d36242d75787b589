"""Compile a source to a module: consult the caches, run its language's builder, and look up names."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TypeVar

from specrun.kernels import cache as disk
from specrun.kernels import names
from specrun.kernels.builders.build import Build, deserialize_build, serialize_build
from specrun.kernels.compiler import toolkit
from specrun.kernels.compiler.options import CompileSettings, settings_of
from specrun.kernels.module import Kernel, Module, ModuleSource, ModuleVariable
from specrun.results import Position, Problem, Problems, mistake
from specrun.target import Target

_Named = TypeVar("_Named", Kernel, ModuleVariable)


@dataclass
class _CacheSlot:
    """One build in the memory cache. Its lock makes all threads that need it share a single compile."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    outcome: Build | Problem | None = None
    reads: disk.FileDependencies = field(default_factory=disk.FileDependencies)


_slots: dict[tuple[object, ...], _CacheSlot] = {}
_modules: dict[tuple[object, ...], tuple[Module, disk.FileDependencies]] = {}


def compile_module(
    source: ModuleSource, requested: Mapping[str, Position], variables: Mapping[str, Position], target: Target
) -> Module:
    """Compile a source, and look up these kernels and variables. Names that it lacks are left out."""
    key = (source, tuple(requested), tuple(variables), target.kind, target.compute)
    if (known := _modules.get(key)) is None or not known[1].is_current():
        known = _modules[key] = _module(source, requested, variables, target)
    return known[0]


def list_kernels(source: ModuleSource, target: Target) -> tuple[str, ...]:
    """Return the names by which a spec can launch the module's kernels and kernel templates."""
    build, _ = _build(source, (), target)
    templates = (names.split_name(template)[0] for template in build.templates)
    return tuple(
        dict.fromkeys([*names.shortest_names([kernel.name for kernel in build.kernels]), *templates])
    )


def contents_of(source: ModuleSource, target: Target) -> Build:
    """Return everything in a module, with each kernel under its shortest unambiguous name."""
    build, _ = _build(source, (), target)
    short = names.shortest_names([kernel.name for kernel in build.kernels])
    return replace(
        build, kernels=tuple(replace(k, name=name) for k, name in zip(build.kernels, short, strict=True))
    )


def digest_of(source: ModuleSource) -> str:
    return disk.digest(repr(replace(source, declared=None)))


def clear_memory_cache() -> None:
    """Free the modules held in memory. A changed header is noticed without this."""
    _slots.clear()
    _modules.clear()


def headers_read() -> set[str]:
    """Return every path where a compile, even a failed one, has looked for a header.

    `clear_memory_cache` resets it.
    """
    return {path for slot in list(_slots.values()) for path in list(slot.reads.digests)}


def _module(
    source: ModuleSource, requested: Mapping[str, Position], variables: Mapping[str, Position], target: Target
) -> tuple[Module, disk.FileDependencies]:
    is_cuda = source.language == "cuda"
    for_kernels = {name: names.kernel_expression(name) if is_cuda else None for name in requested}
    for_variables = {name: names.variable_expression(name) if is_cuda else None for name in variables}
    expressions = sorted({text for text in (*for_kernels.values(), *for_variables.values()) if text})
    build, reads = _build(source, expressions, target)
    problems, kernels, found_variables = Problems(), {}, {}
    for name, position in requested.items():
        with problems.gather():
            if kernel := _find(build.kernels, name, for_kernels[name], build, position):
                kernels[name] = kernel
            else:
                _refuse_bad_instance(name, for_kernels[name], build, position)
    for name, position in variables.items():
        with problems.gather():
            if variable := _find(build.variables, name, for_variables[name], build, position):
                found_variables[name] = variable
    problems.stop_if_any()
    hint = "`{}` is a host function. A kernel is a function marked `__global__`."
    module = Module(
        key=build.key,
        ptx=build.ptx,
        image=build.image,
        kernels=kernels,
        variables=found_variables,
        ptx_origin=source.origin if source.language == "ptx" else None,
        files=(source.origin.file, *(path for path, content in reads.digests.items() if content)),
        notes=build.notes,
        source_digest=digest_of(source),
        hints={
            name: hint.format(name)
            for name in requested.keys() - kernels.keys()
            if name in build.host_functions
        },
    )
    return module, reads


def _find(
    among: Sequence[_Named], name: str, expression: str | None, build: Build, position: Position
) -> _Named | None:
    symbol = build.symbols.get(expression or "", name)
    found = [item for item in among if item.symbol == symbol and item.name != name] or [
        item for item in among if names.matches(name, item.name)
    ]
    if len(found) > 1:
        choices = ", ".join(f'`"{choice}"`' for choice in names.shortest_names([item.name for item in found]))
        raise mistake(
            f"this module has several kernels called `{name}`", position, f"Write one of {choices}."
        )
    return replace(found[0], name=name) if found else None


def _refuse_bad_instance(name: str, expression: str | None, build: Build, position: Position) -> None:
    """Raise an error if the kernel exists, but not with these template arguments or parameters."""
    base, arguments, _ = names.split_name(name)
    error = build.expression_errors.get(expression or "", "")
    detail = "" if "instance of" in error or not error else f"The compiler says: {error}."
    if templates := [template for template in build.templates if names.matches(base, template)]:
        title = f"`{name}` does not fit the kernel's template" if arguments else f"`{name}` is a template"
        fix = f"Give a value for each part of `{'` or `'.join(templates)}`, and put the whole name in quotes."
        raise mistake(title, position, fix, detail=detail, kind="compile" if detail else "spec")
    if same_named := [kernel.name for kernel in build.kernels if names.matches(base, kernel.name)]:
        choices = ", ".join(f'`"{choice}"`' for choice in names.shortest_names(same_named))
        raise mistake(f"this module has no kernel `{name}`", position, f"It has {choices}.", detail=detail)


def _build(
    source: ModuleSource, expressions: Sequence[str], target: Target
) -> tuple[Build, disk.FileDependencies]:
    settings = settings_of(source)
    slot = _slots.setdefault((source, tuple(expressions), target.kind, target.compute), _CacheSlot())
    with slot.lock:
        if slot.outcome is None or not slot.reads.is_current():
            try:
                slot.outcome = _cached_build(source, settings, expressions, target, slot)
            except Problem as problem:
                slot.outcome = problem
        if isinstance(slot.outcome, Problem):
            raise Problem(*slot.outcome.findings)
        return slot.outcome, slot.reads


def _cached_build(
    source: ModuleSource,
    settings: CompileSettings,
    expressions: Sequence[str],
    target: Target,
    slot: _CacheSlot,
) -> Build:
    if source.language == "binary":
        from specrun.kernels.builders.binary import build_binary

        return build_binary(source, target)
    place = (os.getcwd(), source.origin, source.lines, source.include)  # noqa: PTH109
    key = disk.digest(
        _version(), source.language, source.code, repr((place, settings, expressions, target.compute))
    )
    slot.reads = disk.FileDependencies()
    if (parts := disk.load("modules", key)) and slot.reads.matches_digests(json.loads(parts[0])):
        return deserialize_build(parts[1:])
    slot.reads = disk.FileDependencies()
    build = _fresh_build(source, settings, expressions, target, slot.reads)
    disk.store("modules", key, [json.dumps(slot.reads.digests).encode(), *serialize_build(build)])
    return build


def _fresh_build(
    source: ModuleSource,
    settings: CompileSettings,
    expressions: Sequence[str],
    target: Target,
    reads: disk.FileDependencies,
) -> Build:
    if source.language == "ptx":
        from specrun.kernels.builders.ptx_source import build_ptx

        return build_ptx(source, target)
    from specrun.kernels.builders.cuda_source import build_cuda

    return build_cuda(source, settings, expressions, target, reads)


_SOURCE_FOLDERS = (".", "builders", "compiler", "cpp", "cpp/include", "reflection", "../ptx")


@cache
def _version() -> str:
    """Return text that changes with the compiler, and with specrun's own code that affects a build."""
    folders = (Path(__file__).parent / name for name in _SOURCE_FOLDERS)
    files = sorted(
        (entry.path, entry.stat()) for folder in folders for entry in os.scandir(folder) if entry.is_file()
    )
    return toolkit.identity() + repr([(name, stat.st_size, stat.st_mtime_ns) for name, stat in files])
