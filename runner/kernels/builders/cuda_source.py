"""Compile CUDA C++.

Two compiles run side by side: the real one, and one with `-G` whose DWARF has the parameters' types. A source
that uses CUTLASS does without the second if its signatures are plain.
"""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass, replace
from importlib import import_module

from specrun.kernels.builders.build import Build, BuildRequest
from specrun.kernels.builders.plain_signatures import PlainSignatures, only_given_in_cpp
from specrun.kernels.builders.resolved_calls import resolve_calls
from specrun.kernels.cache import FileDependencies, digest
from specrun.kernels.compiler import nvrtc
from specrun.kernels.compiler.diagnostics import Diagnostic, diagnostics
from specrun.kernels.compiler.options import CompileSettings, architecture_for, settings_of
from specrun.kernels.cpp.call_code import IN_A_LAUNCH, words_of, write_calls
from specrun.kernels.cpp.conditionals import undefined_names
from specrun.kernels.cpp.defines import library_options
from specrun.kernels.cpp.dialect import needs_cpp20
from specrun.kernels.cpp.errors import CompileErrorReporter
from specrun.kernels.cpp.includes import TranslationUnit
from specrun.kernels.cpp.libraries import ABSENT, PRELUDE, SYSTEM_HEADER, standard_names_in
from specrun.kernels.cpp.rewrite import DevicePrograms
from specrun.kernels.cpp.selection import DeviceCodeSelection, is_about_host_code
from specrun.kernels.cpp.tokens import words_in
from specrun.kernels.module import Kernel, ModuleSource, ModuleVariable
from specrun.kernels.reflection.cubin import read_cubin
from specrun.kernels.reflection.signatures import DebugInfo
from specrun.ptx.line_info import line_files, with_files_as_given
from specrun.results import Finding, Position
from specrun.target import Target

# The file that NVRTC names in an error about a name expression. The first expression is on line 2.
_NAME_MAP = "__nv_name_map"
_DEFAULT_DEVICE = "--device-as-default-execution-space"
_CANNOT_OPEN = re.compile(r'cannot open source file "(.+)"')
_GLOBAL_VARIABLE = re.compile(r"^\.global [. \w]* (_Z\w+)[^;\n]*;$", re.MULTILINE)


def build_cuda(
    source: ModuleSource,
    settings: CompileSettings,
    request: BuildRequest,
    target: Target,
    reads: FileDependencies,
) -> Build:
    if not source.link:
        return _Compilation(source, settings, request, target, reads).build()
    from specrun.kernels.builders.linked_sources import link_builds, sources_of

    parts = [_Compilation(each, settings, request, target, reads) for each in sources_of(source)]
    with ThreadPoolExecutor() as executor:
        return link_builds(source, list(executor.map(_Compilation.build, parts)), target)


def device_code(
    source: ModuleSource, expressions: Sequence[str], target: Target
) -> tuple[TranslationUnit, DeviceCodeSelection]:
    """Compile a source, and return its files and the declarations that turned out to be device code."""
    request = BuildRequest(tuple(expressions))
    compilation = _Compilation(source, settings_of(source), request, target, FileDependencies())
    compilation.build()
    return compilation.unit, compilation.selection


@dataclass(frozen=True)
class _Described:
    """A module's kernels and variables with their types, and the log of the debug compile, if it had one."""

    kernels: list[Kernel]
    variables: list[ModuleVariable]
    debug_log: str = ""


class _Compilation:
    """One source's compile, retried for as long as its errors are ones that specrun can remove."""

    def __init__(
        self,
        source: ModuleSource,
        settings: CompileSettings,
        request: BuildRequest,
        target: Target,
        reads: FileDependencies,
    ) -> None:
        self._source, self._settings, self._target = source, settings, target
        self._architecture = architecture_for(settings.architecture, source, target)
        self._request = request
        self._expression_errors: dict[str, str] = {}
        self._standard_names: set[str] = set()
        self.unit = TranslationUnit(source, settings.defines, reads)
        self._select()
        macros = library_options(settings.defines)
        self._options = ["-default-device", "--device-int128", f"--pre-include={PRELUDE}", *macros]
        self._options += ["-rdc=true"] if source.link else []

    def build(self) -> Build:
        while True:
            programs = DevicePrograms(
                self._source, self.unit, self.selection, self._standard_names, self._calls
            )
            placed, plain = programs.real(), self._plain_signatures(programs)
            # With `-G` nothing is inlined, and a CuTe kernel then compiles ten times as slowly.
            only_signatures = self.unit.uses_cutlass
            executor = ThreadPoolExecutor(2)
            debugging = (
                None if plain else executor.submit(self._debug, programs.for_debugging(only_signatures))
            )
            # `_finish` needs the PTX parser, whose import costs no time while NVRTC is working.
            importing = executor.submit(import_module, "specrun.ptx.parser")
            executor.shutdown(wait=False)
            full = self._full(placed, "sm")
            debug, _ = debugging.result() if debugging else None, importing.result()
            if full.succeeded:
                return self._finish(full, self._described(full, debug, plain, programs), placed)
            if debug is None or (only_signatures and debug.succeeded):
                debug = self._full(programs.for_debugging(), "compute")
            found = diagnostics(debug.log)
            if not self._recover_from([error for error in found if error.is_error]):
                reporter = CompileErrorReporter(
                    self._source, self.unit, self.selection, self._missing_headers(debug), self._request.calls
                )
                if debug.succeeded:
                    raise reporter.backend_problem(full.log, self._full(placed, "compute").ptx)
                raise reporter.problem(debug.log)

    def _plain_signatures(self, programs: DevicePrograms) -> PlainSignatures | None:
        if not self.unit.uses_cutlass or programs.may_test_undefined_names:
            return None
        plain = PlainSignatures(self.selection, self._library_types())
        return plain if plain.look_plain else None

    def _select(self) -> None:
        roots = words_in(" ".join(self._request.expressions)) | words_of(self._request.calls, self.unit)
        self.selection = DeviceCodeSelection(self.unit, roots, _DEFAULT_DEVICE in self._settings.flags)
        self._standard_names |= self._standard_names_written()
        self._calls = write_calls(self._request.calls, self.unit, self.selection)

    def _standard_names_written(self) -> set[str]:
        """Return the names of `std` in the user's device code. Each that an error reveals costs a compile."""
        own = (found for found in self.selection.kept if not found.members and not found.file.is_library)
        text = " ".join(found.file.text[found.start : found.end] for found in own)
        return standard_names_in("", text) & self.selection.undeclared

    @property
    def _expressions(self) -> list[str]:
        """The name expressions that the compiler has not rejected, in the order in which it reads them."""
        texts = (*self._request.expressions, *(call.expression for call in self._calls.calls))
        return sorted(set(texts) - self._expression_errors.keys())

    def _debug(self, program: nvrtc.NvrtcProgram) -> nvrtc.NvrtcOutput:
        options = [*self._optimizing_flags(), "-G", f"-arch=compute_{self._architecture}"]
        return nvrtc.run(program, options, self._expressions)

    def _optimized_ptx(self, program: nvrtc.NvrtcProgram, ptx: str) -> str:
        """Return PTX in which the values of C++ arguments are constants, even if the module has `-G`."""
        if not self._calls.values or "--device-debug" not in self._settings.flags:
            return ptx
        return nvrtc.run(program, [*self._optimizing_flags(), f"-arch=compute_{self._architecture}"]).ptx

    def _optimizing_flags(self) -> list[str]:
        return [flag for flag in self._flags() if not flag.startswith(("--dopt", "--device-debug"))]

    def _full(self, program: nvrtc.NvrtcProgram, kind: str) -> nvrtc.NvrtcOutput:
        return nvrtc.run(
            program,
            [*self._flags(), "-lineinfo", f"-arch={kind}_{self._architecture}"],
            self._expressions,
        )

    def _flags(self) -> list[str]:
        flags = [flag for flag in self._settings.flags if flag != _DEFAULT_DEVICE]
        if any(needs_cpp20(file.text) for file in self.unit.files.values() if not file.is_library):
            flags = [flag for flag in flags if not flag.startswith("--std")] + ["--std=c++20"]
        return self._options + flags

    def _recover_from(self, errors: list[Diagnostic]) -> bool:
        """Remove the causes of errors that are not the user's, and return whether to compile again."""
        for error in errors:
            header, asked_by = _CANNOT_OPEN.match(error.message), self.unit.files.get(error.file)
            if header and asked_by and self.unit.add_computed(header[1], asked_by):
                self._select()
                return True
        failed = (self.unit.files.get(error.file) for error in errors if is_about_host_code(error))
        if verbatim := {file for file in failed if file and file.is_verbatim}:
            for file in verbatim:
                file.scan_in_full()
            self._select()
            return True
        missed = {
            name for error in errors for name in standard_names_in(error.message, self._line_of(error))
        } - self._standard_names
        if missed and ("std" in self.selection.words or self.unit.uses_cutlass):
            self._standard_names |= missed
            return True
        if self.selection.drop_host_code(errors):
            return True
        if not errors or any(error.file != _NAME_MAP for error in errors):
            return False
        expressions = self._expressions
        for error in errors:
            expression = expressions[min(max(error.line - 2, 0), len(expressions) - 1)]
            self._expression_errors.setdefault(expression, error.message)
        return True

    def _line_of(self, error: Diagnostic) -> str:
        if error.file.startswith(IN_A_LAUNCH):
            return self._calls.text
        file = self.unit.files.get(error.file)
        return file.text[file.offset(error.line, 1) :].partition("\n")[0] if file else ""

    def _missing_headers(self, output: nvrtc.NvrtcOutput) -> list[str]:
        """Return the missing headers that the compiler reached, and that were replaced by a stub."""
        files = (found.file for found in diagnostics(output.log) if found.file.startswith(ABSENT))
        return list(dict.fromkeys(file.removeprefix(ABSENT) for file in files))

    def _described(
        self,
        full: nvrtc.NvrtcOutput,
        debug: nvrtc.NvrtcOutput | None,
        plain: PlainSignatures | None,
        programs: DevicePrograms,
    ) -> _Described:
        """Return the user's kernels and variables with their types, by the quickest way."""
        from specrun.kernels.reflection.ptx_entries import with_ptx_types

        cubin = read_cubin(full.cubin, before_linking=bool(self._source.link))
        stores = {value.symbol for call in self._calls.calls for value in call.values}
        untyped = with_ptx_types((each for each in cubin.kernels if each.symbol not in stores), full.ptx)
        variables = [found for found in cubin.variables if self._is_own(found, full)]
        if plain and not variables:
            given = (only_given_in_cpp(each.symbol, self._calls.calls, full.symbols) for each in untyped)
            if len(kernels := list(filter(None, map(plain.describe, untyped, given)))) == len(untyped):
                return _Described([self._placed(kernel) for kernel in kernels], [])
        log = debug.log if debug else ""
        # The back end may fail only with `-G`, on code that the signatures do not need.
        if debug is None or not debug.succeeded:
            debug = self._debug(programs.for_debugging(only_signatures=True))
        signatures, files = DebugInfo(debug.ptx, self._library_types()), line_files(debug.ptx)
        kernels = []
        for kernel in untyped:
            file, line = signatures.line_of(kernel)
            position = Position(files[file], line) if file in files else None
            kernels.append(self._placed(replace(signatures.describe_kernel(kernel), position=position)))
        return _Described(kernels, list(map(signatures.describe_variable, variables)), log)

    def _finish(self, full: nvrtc.NvrtcOutput, described: _Described, program: nvrtc.NvrtcProgram) -> Build:
        # Another part of a linked module may use a variable that this part does not.
        kept = {variable.symbol for variable in described.variables}
        ptx = full.ptx if self._source.link else _without_unused_variables(full.ptx, kept)
        optimized_ptx = self._optimized_ptx(program, ptx)
        image = full.cubin if self._architecture.runs_natively_on(self._target) else full.ptx.encode()
        declarations = self.selection.outermost
        return Build(
            key=digest(image, full.ptx),
            ptx=with_files_as_given(ptx, [*self.unit.files, *(line.file for line in self._source.lines)]),
            image=image,
            kernels=tuple(sorted(described.kernels, key=_order)),
            variables=tuple(described.variables),
            symbols=full.symbols,
            expression_errors=self._expression_errors,
            templates=tuple(
                dict.fromkeys(found.template for found in declarations if found.is_kernel and found.template)
            ),
            host_functions=tuple(found.name for found in declarations if found.kind == "function"),
            notes=self._notes(self._missing_headers(full)) + self._overridden(full),
            warnings=tuple(self._warnings(described.debug_log)),
            calls=resolve_calls(self._calls.calls, described.kernels, full.symbols, optimized_ptx),
        )

    def _library_types(self) -> dict[str, str]:
        """Map the libraries' narrow floats to specrun's, unless the user has a class of the same name."""
        return {
            name: dtype
            for types in self.unit.library_types
            for dtype, full_name in types.items()
            for name in [full_name.rpartition("::")[2]]
            if all(found.file.is_library or found.kind != "class" for found in self.selection.named(name))
        }

    def _warnings(self, debug_log: str) -> Iterator[Finding]:
        for found in undefined_names(debug_log):
            file = self.unit.files.get(found.file)
            if file and f"--undefine-macro={found.name}" not in self._settings.flags:
                place = file.position(found.offset, len(found.name))
                yield found.warning(
                    self._source.place(*astuple(place)[1:]) if file is self.unit.main else place
                )

    def _is_own(self, variable: ModuleVariable, full: nvrtc.NvrtcOutput) -> bool:
        """Return whether a variable is the user's. libcu++ adds a thousand that no spec asks for."""
        return variable.symbol in full.symbols.values() or bool(
            self.selection.named(variable.name.rpartition("::")[2])
        )

    def _placed(self, kernel: Kernel) -> Kernel:
        """Change a kernel's position from the compiler's spelling of its file to the user's."""
        if place := kernel.position:
            for path in self.unit.files:
                if os.path.abspath(path) == os.path.abspath(place.file):  # noqa: PTH100
                    is_main = path == self.unit.main.path
                    position = self._source.place(place.line) if is_main else Position(path, place.line)
                    return replace(kernel, position=position)
        return replace(kernel, position=None)

    def _notes(self, absent: list[str]) -> tuple[str, ...]:
        """Note each missing header that is named in quotes: it is the user's, and may have set a macro."""
        quoted = {
            include.name for file in self.unit.files.values() for include in file.includes if include.quoted
        }
        own = (name for name in absent if name in quoted and not SYSTEM_HEADER.fullmatch(name))
        return tuple(f"`{name}` was not found, and the module was compiled without it." for name in own)

    def _overridden(self, output: nvrtc.NvrtcOutput) -> tuple[str, ...]:
        """Note each define that the source overrides. A `matrix` over it would test only one value."""
        redefined = re.findall(r'incompatible redefinition of macro "(\w+)"', output.log)
        note = "The source sets `{}` itself, so its value in `defines` is not used."
        return tuple(note.format(name) for name, _ in self._settings.defines if name in redefined)


def _without_unused_variables(ptx: str, kept: set[str]) -> str:
    """Blank the libraries' constants that no code uses. The cpu device would allocate each of them."""
    uses = Counter(re.findall(r"\b_Z\w+", ptx))
    return _GLOBAL_VARIABLE.sub(lambda found: found[0] * (uses[found[1]] > 1 or found[1] in kept), ptx)


def _order(kernel: Kernel) -> tuple[str, int, str]:
    position = kernel.position or Position("")
    return position.file, position.line, kernel.name
