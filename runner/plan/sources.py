"""Prepares a spec's modules for the compiler: reads files, renders templates and fills in `{{ }}`."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from specrun.confinement import require_readable
from specrun.data.buffers import Buffer
from specrun.data.dataset import Dataset
from specrun.formula.evaluation.evaluate import interpolate
from specrun.formula.scope import Scope
from specrun.kernels.module import Language, ModuleSource
from specrun.results import Position, mistake, suggest
from specrun.spec.models.forms import Text
from specrun.spec.models.launches import LaunchSpec
from specrun.spec.models.modules import ModuleSpec
from specrun.target import Target

LANGUAGES: dict[str, Language] = {
    **dict.fromkeys((".cu", ".cuh", ".h", ".hpp", ".cpp", ".cc", ".c"), "cuda"),
    ".ptx": "ptx",
    ".cubin": "binary",
    ".fatbin": "binary",
}
# Python is kept apart because it runs on the host, so the browser page must not accept it as an upload.
TRITON_SUFFIX = ".py"
_ALL_LANGUAGES: dict[str, Language] = {**LANGUAGES, TRITON_SUFFIX: "triton"}


@dataclass(frozen=True)
class PreparedModule:
    """A module ready to compile. A template may bring scratch buffers and launches of its own."""

    source: ModuleSource
    position: Position
    scratch: tuple[Buffer, ...] = ()
    launches: tuple[LaunchSpec, ...] | None = None


def prepare(name: str, module: ModuleSpec, dataset: Dataset, scope: Scope, target: Target) -> PreparedModule:
    prepared = _origin(name, module, dataset, scope, target)
    if not (module.defines or module.include or module.arch or module.options or module.link):
        return prepared
    source = prepared.source
    if source.language == "triton" and (module.defines or module.options):
        key = "defines" if module.defines else "options"
        mend = "Give constexprs, and options such as `num_warps`, in the launch's `args`."
        raise mistake(f"a Triton module takes no `{key}`", module.where(key), mend)
    defines = tuple((macro, _filled(value, scope)) for macro, value in module.defines.items())
    source = replace(
        source,
        declared=module.at,
        defines=source.defines + defines,
        include=source.include + tuple(_folder(folder, scope) for folder in module.include),
        arch=interpolate(module.arch, scope, module.where("arch")) if module.arch else source.arch,
        options=source.options + tuple(_filled(option, scope) for option in module.options),
        link=_linked(module, source, scope),
    )
    return replace(prepared, source=source)


def _linked(module: ModuleSpec, main: ModuleSource, scope: Scope) -> tuple[ModuleSource, ...]:
    sources = {os.path.realpath(main.origin.file): main}
    for name in module.link:
        source = read_source(_path(name, scope), name.at)
        if {source.language, main.language} != {"cuda"}:
            raise mistake("`link` joins only files of CUDA C++", name.at, "Name the .cu files.")
        sources.setdefault(os.path.realpath(source.origin.file), source)
    return tuple(sources.values())[1:]


def _origin(name: str, module: ModuleSpec, dataset: Dataset, scope: Scope, target: Target) -> PreparedModule:
    if module.source:
        return PreparedModule(ModuleSource("cuda", module.source.text, module.source.at), module.at)
    if module.ptx:
        return PreparedModule(ModuleSource("ptx", module.ptx.text, module.ptx.at), module.at)
    if module.file:
        return PreparedModule(read_source(_path(module.file, scope), module.file.at), module.at)
    for problem in dataset.broken.values():
        raise problem  # A template sees every buffer.
    from specrun.kernels.templates.render import render

    rendered = render(name, module, dataset, scope, target)
    return PreparedModule(rendered.source, module.at, rendered.scratch, rendered.launches)


def read_source(path: Path, position: Position | None) -> ModuleSource:
    require_readable(path, position)
    language = _ALL_LANGUAGES.get(path.suffix.lower())
    if language is None:
        mend = "Write `template:` in place of `file:`." if path.suffix == ".j2" else _ENDINGS
        raise mistake(f"specrun cannot tell what kind of module `{path.name}` is", position, mend)
    try:
        with path.open("rb", buffering=0) as file:  # each case reads it anew
            return ModuleSource(language, file.readall(), Position(str(path), 1))
    except (OSError, ValueError) as error:
        if path.parent.is_dir() and not os.path.lexists(path):
            others = (file.name for file in path.parent.iterdir() if file.suffix.lower() in _ALL_LANGUAGES)
            raise mistake(
                f"there is no file `{path}`", position, suggest(path.name, others, "modules")
            ) from None
        title = f"`{path}` cannot be read: {getattr(error, 'strerror', error)}"
        raise mistake(title, position, "A path starts from the folder of the spec that holds it.") from None


_ENDINGS = "Its name must end in .cu, .cuh, .py, .ptx, .cubin or .fatbin."


def _filled(text: Text, scope: Scope) -> str:
    return interpolate(text.text, scope, text.at)


def _path(text: Text, scope: Scope) -> Path:
    return _joined(text, _filled(text, scope))


@lru_cache(maxsize=256)
def _joined(text: Text, name: str) -> Path:
    return text.folder / name


def _folder(text: Text, scope: Scope) -> str:
    folder = _path(text, scope)
    require_readable(folder, text.at)
    if not folder.is_dir():
        mend = "`include` lists folders, starting from the folder of the spec."
        raise mistake(f"there is no folder `{folder}`", text.at, mend)
    return str(folder)
