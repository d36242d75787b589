"""Export a case's modules: CUDA C++ as source for nvcc, and the rest as files that the program loads."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from specrun.export.folder import ExportFiles
from specrun.export.rendering import render
from specrun.kernels import names
from specrun.kernels.builders.cuda_source import device_code
from specrun.kernels.compile import digest_of, list_kernels
from specrun.kernels.compiler import cutlass, toolkit
from specrun.kernels.compiler.options import architecture_for, settings_of
from specrun.kernels.cpp import libraries
from specrun.kernels.cpp.defines import hide_user_defines
from specrun.kernels.cpp.dialect import needs_cpp20
from specrun.kernels.cpp.includes import CppFile, Include, TranslationUnit
from specrun.kernels.cpp.rewrite import device_text, uses_supplied_names
from specrun.kernels.cpp.selection import DeviceCodeSelection
from specrun.kernels.module import Kernel, Module, ModuleSource, ModuleVariable
from specrun.kernels.reflection import cubin
from specrun.plan.model import Plan
from specrun.results import Position, mistake
from specrun.target import Target

_STANDARD_HEADER = re.compile(r"[a-z_]+|(std\w+|math|float|limits|assert|string|inttypes)\.h")
_NOT_FOR_NVCC = "--device-as-default-execution-space"
_LEFT_OUT = "left_out.h"


@dataclass(frozen=True)
class ExportedSymbol:
    """A kernel or module variable, like `Symbol` in support/case.h.

    `address` is the name of the C++ variable that contains its address, if nvcc compiles it.
    """

    name: str
    address: str = ""
    file: str = ""
    symbol: str = ""


@dataclass
class ModuleExporter:
    """Adds a plan's modules to an export, and collects the `sources` and `flags` of the nvcc command.

    With `precompiled`, every module is exported as specrun compiled it, and nvcc compiles no kernel.
    """

    files: ExportFiles
    target: Target
    precompiled: bool
    symbols: dict[tuple[str, str], ExportedSymbol] = field(default_factory=dict)
    sources: list[str] = field(default_factory=list)
    flags: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)
    _kernel_names: set[str] = field(default_factory=set)

    def add_all(self, plan: Plan, sources: Mapping[str, ModuleSource]) -> None:
        modules: dict[str, Module] = {}
        used: dict[str, dict[str, Kernel | ModuleVariable]] = {}
        uses: list[tuple[Module, Kernel | ModuleVariable]] = [
            *((launch.module, launch.kernel) for launch in plan.launches),
            *((binding.module, binding.variable) for binding in plan.bindings.values()),
        ]
        for module, each in uses:
            modules[module.key] = module
            used.setdefault(module.key, {})[each.symbol] = each
        by_digest = {digest_of(source): name for name, source in sources.items()}
        for key, module in modules.items():
            name = by_digest[module.source_digest]
            self._add(name, sources[name], module, list(used[key].values()))

    def _add(
        self, name: str, source: ModuleSource, module: Module, used: list[Kernel | ModuleVariable]
    ) -> None:
        if source.language != "cuda":
            self._add_image(name, module, used)
            return
        if reason := _beyond_one_file(source, module):
            self._add_precompiled(name, reason, module, used)
            return
        unit, selection = device_code(source, list(map(_expression, used)), self.target)
        flags = _flags(source, unit, self.target)
        folder = self.files.reserve("kernels", name.replace(".", "-"))
        main = _SourceCopier(unit, selection, self.files, folder).copy(_file_name(name, source))
        if self.precompiled or _NOT_FOR_NVCC in flags or (self.sources and flags != self.flags):
            self._add_precompiled(name, "has options that this nvcc command cannot share", module, used)
            return
        if uses_supplied_names(unit, selection):
            self._add_precompiled(name, "uses names that specrun supplies and nvcc lacks", module, used)
            return
        addresses = {}
        for each in used:
            stem = re.sub(r"\W+", "_", each.name, flags=re.ASCII).strip("_")
            address = f"address_{len(self.symbols)}_{stem}"
            addresses[address] = _expression(each)
            self.symbols[module.key, each.symbol] = ExportedSymbol(each.name, address)
        text = render(
            "module.cu.j2",
            name=name,
            main=main.removeprefix("kernels/"),
            defines=unit.defines,
            implied=libraries.implied_headers(selection.undeclared, unit.included),
            uses_std="std" in selection.words,
            renamed=self._clashing_names(source),
            number=len(self.sources) + 1,
            addresses=addresses,
        )
        self.sources.append(self.files.put(f"{folder}.cu", text))
        self.flags = flags

    def _clashing_names(self, source: ModuleSource) -> list[str]:
        """The kernel names that an earlier module also uses. They must be renamed, or linking fails."""
        own = {names.split_name(name)[0].rpartition("::")[2] for name in list_kernels(source, self.target)}
        shared = own & self._kernel_names
        self._kernel_names |= own
        return sorted(shared)

    def _add_precompiled(
        self, name: str, reason: str, module: Module, used: list[Kernel | ModuleVariable]
    ) -> None:
        if not self.precompiled:
            self.notes.append(f"`{name}` {reason}, so it is precompiled.")
        self._add_image(name, module, used)

    def _add_image(self, name: str, module: Module, used: list[Kernel | ModuleVariable]) -> None:
        is_cubin, is_binary = module.image.startswith(cubin.MAGIC), b"\0" in module.image
        suffix = "cubin" if is_cubin else "fatbin" if is_binary else "ptx"
        path = self.files.put(self.files.reserve("kernels", f"{name}.{suffix}"), module.image)
        for each in used:
            self.symbols[module.key, each.symbol] = ExportedSymbol(each.name, file=path, symbol=each.symbol)


def _beyond_one_file(source: ModuleSource, module: Module) -> str | None:
    """Why a copy of a module's source would not give nvcc its kernels, or None."""
    if source.link:
        return "is linked from several files"
    if any(key != kernel.name for key, kernel in module.kernels.items()):
        return "is launched with deduced template arguments or with arguments in C++"
    return "uses CUTLASS" if any(cutlass.contains(Path(file)) for file in module.files) else None


def _expression(each: Kernel | ModuleVariable) -> str:
    """The C++ expression for its address. A spec may use a mangled name or omit template arguments."""
    full = names.demangle(each.symbol)
    if isinstance(each, ModuleVariable):
        return f"&{full if each.name == each.symbol else each.name}"
    if each.name != each.symbol and (written := names.kernel_expression(each.name)):
        return written
    base, arguments, parameters = names.split_name(full)
    return (each.name == each.symbol and parameters and names.kernel_expression(full)) or base + arguments


def _flags(source: ModuleSource, unit: TranslationUnit, target: Target) -> tuple[str, ...]:
    settings = settings_of(source)
    flags = list(settings.flags)
    if any(needs_cpp20(file.text) for file in unit.files.values()):
        flags = [flag for flag in flags if not flag.startswith("--std")] + ["--std=c++20"]
    lines = [] if "--device-debug" in flags else ["-lineinfo"]
    arch = architecture_for(settings.architecture, source, target)
    # With `-arch=sm_90a`, nvcc also compiles for plain sm_90, which lacks `wgmma`.
    chosen = f"-gencode=arch=compute_{arch},code=sm_{arch}" if arch.suffix else f"-arch=sm_{arch}"
    return (chosen, *lines, *flags)


def _file_name(name: str, source: ModuleSource) -> str:
    own = PurePosixPath(source.origin.file)
    return own.name if not source.lines and own.suffix not in (".yaml", ".yml") else f"{name}.cu"


class _SourceCopier:
    """Copies a source and its headers to one folder, line for line, with the host code blanked out."""

    def __init__(
        self, unit: TranslationUnit, selection: DeviceCodeSelection, files: ExportFiles, folder: str
    ) -> None:
        self.unit, self.selection, self.files, self.folder = unit, selection, files, folder
        self.paths: dict[str, str] = {}
        self.substitutes: dict[str, str] = {}

    def copy(self, main_name: str) -> str:
        for path, file in self.unit.files.items():
            name = main_name if file is self.unit.main else PurePosixPath(path).name
            self.paths[path] = self.files.reserve(self.folder, name)
        for path, file in self.unit.files.items():
            text = device_text(file, self.selection, self._header)
            if (nothing := f'"{libraries.EMPTY_HEADER}"') in text:
                text = text.replace(nothing, self._substitute(_LEFT_OUT, render("left_out.h.j2")))
            self.files.put(
                self.paths[path], re.sub(r"(?<![\\ ]) +$", "", text.removesuffix("\n"), flags=re.MULTILINE)
            )
        for name, path in self.unit.computed.items():
            self._forward(name, path)
        return self.paths[self.unit.main.path]

    def _forward(self, name: str, path: str) -> None:
        """Add a forwarding header, so that `#include MACRO` finds the copy under the original name."""
        original, copy = PurePosixPath(self.folder, name), PurePosixPath(self.paths[path])
        if original == copy:
            return
        if ".." in original.parts or name.startswith("/") or str(original) in self.files.contents:
            title = f"the header `{name}`, which a macro names, cannot be exported"
            raise mistake(title, Position(path), "Name it in an `#include` line.", kind="unsupported")
        up = "../" * (len(original.parts) - len(copy.parts))
        self.files.put(str(original), render("include.h.j2", header=f'"{up}{copy.name}"'))

    def _header(self, include: Include, file: CppFile) -> str:
        if include.path:
            return f'"{PurePosixPath(self.paths[include.path]).name}"'
        if not self._is_needed(include.name):
            return self._substitute(_LEFT_OUT, render("left_out.h.j2"))
        plain = render("include.h.j2", header=f"<{include.name}>")
        if (text := hide_user_defines(plain, self.unit)).strip() == plain.strip():
            return f"<{include.name}>"
        return self._substitute(f"without-macros-{include.name}", text)

    def _is_needed(self, header: str) -> bool:
        if not toolkit.has_header(header):
            is_used = (
                header.startswith(("thrust/", "cub/")) and header.partition("/")[0] in self.selection.words
            )
            return is_used or header in libraries.REPLACED or bool(_STANDARD_HEADER.fullmatch(header))
        return not libraries.is_unused(header, self.selection.words)

    def _substitute(self, name: str, text: str) -> str:
        if name not in self.substitutes:
            self.substitutes[name] = self.files.put(self.files.reserve(self.folder, name), text)
        return f'"{PurePosixPath(self.substitutes[name]).name}"'
