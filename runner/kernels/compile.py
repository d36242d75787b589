"""Compile a source to a module: consult the caches, run its language's builder, and look up names."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TypeVar

from specrun.confinement import is_readable
from specrun.kernels import cache as disk
from specrun.kernels import names
from specrun.kernels.builders.build import Build, BuildRequest, deserialize_build, serialize_build
from specrun.kernels.calls import KernelCall, describe_argument
from specrun.kernels.compiler import cutlass, toolkit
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
    source: ModuleSource,
    requested: Mapping[str, Position],
    variables: Mapping[str, Position],
    target: Target,
    calls: Sequence[KernelCall] = (),
) -> Module:
    """Compile a source, and look up these kernels and variables. Names that it lacks are left out.

    The kernel that a call selects is listed under the call's key.
    """
    key = (source, tuple(requested), tuple(variables), target.kind, target.compute, tuple(calls))
    if (known := _modules.get(key)) is None or not known[1].is_current():
        known = _modules[key] = _module(source, requested, variables, target, calls)
    return known[0]


def names_to_deduce(
    source: ModuleSource,
    requested: Mapping[str, Position],
    variables: Mapping[str, Position],
    target: Target,
    calls: Sequence[KernelCall],
) -> set[str]:
    """Return the requested names that fit a template or several overloads, but do not select one kernel."""
    build, _ = _build(source, _request(source, requested, variables, calls), target)
    found = set()
    for name in requested:
        base, _, parameters = names.split_name(name)
        count = len(_candidates(build.kernels, name, _kernel_expression(source, name), build))
        is_template = any(names.matches(base, template) for template in build.templates)
        if not parameters and (count > 1 or (is_template and not count)):
            found.add(name)
    return found


def list_kernels(source: ModuleSource, target: Target) -> tuple[str, ...]:
    """Return the names by which a spec can launch the module's kernels and kernel templates."""
    build, _ = _build(source, BuildRequest(), target)
    templates = (names.split_name(template)[0] for template in build.templates)
    return tuple(
        dict.fromkeys([*names.shortest_names([kernel.name for kernel in build.kernels]), *templates])
    )


def contents_of(source: ModuleSource, target: Target) -> Build:
    """Return everything in a module, with each kernel under its shortest unambiguous name."""
    build, _ = _build(source, BuildRequest(), target)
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


def _kernel_expression(source: ModuleSource, name: str) -> str | None:
    return names.kernel_expression(name) if source.language == "cuda" else None


def _variable_expression(source: ModuleSource, name: str) -> str | None:
    return names.variable_expression(name) if source.language == "cuda" else None


def _request(
    source: ModuleSource, kernels: Iterable[str], variables: Iterable[str], calls: Sequence[KernelCall]
) -> BuildRequest:
    texts = {_kernel_expression(source, name) for name in kernels}
    texts |= {_variable_expression(source, name) for name in variables}
    return BuildRequest(tuple(sorted(filter(None, texts))), tuple(calls))


def _module(
    source: ModuleSource,
    requested: Mapping[str, Position],
    variables: Mapping[str, Position],
    target: Target,
    calls: Sequence[KernelCall],
) -> tuple[Module, disk.FileDependencies]:
    build, reads = _build(source, _request(source, requested, variables, calls), target)
    problems, kernels, found_variables = Problems(), {}, {}
    for name, position in requested.items():
        with problems.gather():
            if kernel := _find(build.kernels, name, _kernel_expression(source, name), build, position):
                kernels[name] = kernel
            else:
                _refuse_bad_instance(name, _kernel_expression(source, name), build, position)
    for call in calls:
        with problems.gather():
            if kernel := _called(call, build):
                kernels[call.key] = kernel
    for name, position in variables.items():
        with problems.gather():
            if variable := _find(build.variables, name, _variable_expression(source, name), build, position):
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
        files=(
            source.origin.file,
            *(each.origin.file for each in source.link),
            *(path for path, content in reads.digests.items() if content),
        ),
        notes=build.notes,
        warnings=build.warnings,
        source_digest=digest_of(source),
        hints={
            name: hint.format(name)
            for name in {*requested, *(call.kernel for call in calls)} - kernels.keys()
            if name in build.host_functions
        },
    )
    return module, reads


def _called(call: KernelCall, build: Build) -> Kernel | None:
    """Return the kernel that a call selects, or None if the module has none of that name."""
    if resolved := build.calls.get(call.key):
        kernel = next(kernel for kernel in build.kernels if kernel.symbol == resolved.symbol)
        parameters = (
            replace(each, value=resolved.values.get(at)) for at, each in enumerate(kernel.parameters)
        )
        return replace(kernel, name=call.kernel, parameters=tuple(parameters))
    base = names.split_name(call.kernel)[0]
    given = f"The arguments have the types ({', '.join(map(describe_argument, call.arguments))})."
    if any(names.matches(base, template) for template in build.templates):
        _refuse_bad_instance(
            call.kernel, None, build, call.position, f"Its template arguments cannot be deduced. {given}"
        )
    _find(build.kernels, call.kernel, None, build, call.position)
    _refuse_bad_instance(call.kernel, None, build, call.position, given)
    return None


def _candidates(among: Sequence[_Named], name: str, expression: str | None, build: Build) -> list[_Named]:
    symbol = build.symbols.get(expression or "", name)
    return [item for item in among if item.symbol == symbol and item.name != name] or [
        item for item in among if names.matches(name, item.name)
    ]


def _find(
    among: Sequence[_Named], name: str, expression: str | None, build: Build, position: Position
) -> _Named | None:
    found = _candidates(among, name, expression, build)
    if len(found) > 1:
        choices = ", ".join(f'`"{choice}"`' for choice in names.shortest_names([item.name for item in found]))
        raise mistake(
            f"this module has several kernels called `{name}`", position, f"Write one of {choices}."
        )
    return replace(found[0], name=name) if found else None


def _refuse_bad_instance(
    name: str, expression: str | None, build: Build, position: Position, detail: str = ""
) -> None:
    """Raise an error if the kernel exists, but not with these template arguments or parameters."""
    base, arguments, _ = names.split_name(name)
    error = build.expression_errors.get(expression or "", "")
    is_compile_error = bool(error) and "instance of" not in error
    detail = f"The compiler says: {error}." if is_compile_error else detail
    if templates := [template for template in build.templates if names.matches(base, template)]:
        title = f"`{name}` does not fit the kernel's template" if arguments else f"`{name}` is a template"
        fix = f"Give a value for each part of `{'` or `'.join(templates)}`, and put the whole name in quotes."
        raise mistake(title, position, fix, detail=detail, kind="compile" if is_compile_error else "spec")
    if same_named := [kernel.name for kernel in build.kernels if names.matches(base, kernel.name)]:
        choices = ", ".join(f'`"{choice}"`' for choice in names.shortest_names(same_named))
        raise mistake(f"this module has no kernel `{name}`", position, f"It has {choices}.", detail=detail)


def _build(
    source: ModuleSource, request: BuildRequest, target: Target
) -> tuple[Build, disk.FileDependencies]:
    settings = settings_of(source)
    slot = _slots.setdefault((source, request, target.kind, target.compute), _CacheSlot())
    with slot.lock:
        if slot.outcome is None or not slot.reads.is_current():
            try:
                slot.outcome = _cached_build(source, settings, request, target, slot)
            except Problem as problem:
                slot.outcome = problem
        if isinstance(slot.outcome, Problem):
            raise Problem(*slot.outcome.findings)
        return slot.outcome, slot.reads


def _cached_build(
    source: ModuleSource,
    settings: CompileSettings,
    request: BuildRequest,
    target: Target,
    slot: _CacheSlot,
) -> Build:
    if source.language == "binary":
        from specrun.kernels.builders.binary import build_binary

        return build_binary(source, target)
    if source.language == "triton":
        from specrun.kernels.triton.outline import kernels_in

        # Only the names are known so far, because each launch is compiled for its own arguments.
        kernels = tuple(Kernel(name, name, (), position) for name, position in kernels_in(source).items())
        return Build(digest_of(source), None, b"", kernels, ())
    place = (os.getcwd(), source.origin, source.lines, source.include, source.link)  # noqa: PTH109
    key = disk.digest(
        _version(), source.language, source.code, repr((place, settings, request, target.compute))
    )
    slot.reads = disk.FileDependencies()
    if (
        (parts := disk.load("modules", key))
        and slot.reads.matches_digests(json.loads(parts[0]))
        and all(is_readable(path) for path, content in slot.reads.digests.items() if content)
    ):
        return deserialize_build(parts[1:])
    slot.reads = disk.FileDependencies()
    build = _fresh_build(source, settings, request, target, slot.reads)
    disk.store("modules", key, [json.dumps(slot.reads.digests).encode(), *serialize_build(build)])
    return build


def _fresh_build(
    source: ModuleSource,
    settings: CompileSettings,
    request: BuildRequest,
    target: Target,
    reads: disk.FileDependencies,
) -> Build:
    if source.language == "ptx":
        from specrun.kernels.builders.ptx_source import build_ptx

        return build_ptx(source, target)
    from specrun.kernels.builders.cuda_source import build_cuda

    return build_cuda(source, settings, request, target, reads)


_SOURCE_FOLDERS = (".", "builders", "compiler", "cpp", "cpp/include", "reflection", "../ptx")


@cache
def _version() -> str:
    """Return text that changes with the compiler, and with specrun's own code that affects a build."""
    folders = (Path(__file__).parent / name for name in _SOURCE_FOLDERS)
    files = sorted(
        (entry.path, entry.stat()) for folder in folders for entry in os.scandir(folder) if entry.is_file()
    )
    stamps = [(name, stat.st_size, stat.st_mtime_ns) for name, stat in files]
    return toolkit.identity() + repr((stamps, cutlass.installed_folders()))
