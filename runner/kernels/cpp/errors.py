"""Turn the compiler's errors into findings at the user's lines, and say when host code is the cause."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from specrun.kernels.calls import CppExpression, KernelCall
from specrun.kernels.compiler import toolkit
from specrun.kernels.compiler.diagnostics import (
    Diagnostic,
    assembler_errors,
    diagnostics,
    in_backticks,
    problem_of,
)
from specrun.kernels.cpp.call_code import IN_A_LAUNCH
from specrun.kernels.cpp.includes import TranslationUnit
from specrun.kernels.cpp.libraries import STANDARD_HEADER, SYSTEM_HEADER
from specrun.kernels.cpp.selection import DeviceCodeSelection
from specrun.kernels.cpp.tokens import words_in
from specrun.kernels.module import ModuleSource
from specrun.kernels.names import demangle_all
from specrun.ptx.line_info import line_files, source_of_line, with_files_as_given
from specrun.results import Finding, Note, Position, Problem, mistake

_UNKNOWN_NAME = re.compile(
    r'identifier "(\w+)" is undefined|has no member "(\w+)"|"[^"(]*?(\w+)[(<].*deleted function'
)
_FOLLOWS_FROM_ANOTHER = re.compile(
    'name expression|<error-type>|type "void" is not allowed|"__global__" does not apply here'
)
_SYNTAX = re.compile("expected |unrecognized token")
_HOST_FIXES = {
    "function": "Write `__device__` before its definition if the GPU is meant to run it.",
    "prototype": "Write `__device__` before its definition if the GPU is meant to run it.",
    "variable": "Make it `const` or `__device__`, or pass it to the kernel as an argument.",
}
_FIXES = {
    'cannot open source file "cut(e|lass)/': (
        "Install CUTLASS with `pip install nvidia-cutlass`, or list its `include` folder under `include`."
    ),
    "cannot open source file": "Put the header beside the source, or list its folder under `include`.",
    "unrecognized token": "Retype this character: pasted text can bring curly quotes and special spaces.",
    "device-side kernel launch|kernel launch from": "specrun cannot run a kernel that launches another.",
    '"cuda(Stream|Event|Graph|Device|Malloc|Free|Mem|Get|Peek)\\w*" is undefined': (
        "specrun cannot run a kernel that calls the CUDA runtime, or launches another."
    ),
    '"__(shfl(_up|_down|_xor)?|ballot|any|all)" is undefined': (
        "CUDA now has only the form that ends in `_sync`, whose first argument is a mask of lanes."
    ),
    "Unresolved extern": "List the file that defines it under the module's `link`.",
    "uses too much shared data": "Above 48 KiB, make it `extern __shared__` and give the launch `shared`.",
}


@dataclass(frozen=True)
class CompileErrorReporter:
    """Explains a failed compile. `absent` are the missing headers that a stub replaced."""

    source: ModuleSource
    unit: TranslationUnit
    selection: DeviceCodeSelection
    absent: list[str]
    calls: Sequence[KernelCall]

    def problem(self, log: str) -> Problem:
        """Explain errors in the C++. The log must use the main file's own line numbers."""
        errors = [self._first_cause(error) for error in diagnostics(log) if error.is_error]
        causes = [error for error in errors if not _FOLLOWS_FROM_ANOTHER.search(error.message + error.detail)]
        # After a syntax error, the rest of its line is misread.
        syntax_errors = [error for error in causes if _SYNTAX.match(error.message)]
        first_columns = {(error.file, error.line): error.column for error in reversed(syntax_errors)}
        causes = [
            error
            for error in causes
            if error.column <= first_columns.get((error.file, error.line), error.column)
        ]
        findings = [self._finding(error) for error in causes or errors]
        if not findings and "At end of source" in log:
            end = self.source.place(self.unit.main.text.rstrip().count("\n") + 1)
            fix = "Look for a missing `}`, `)`, `;` or `*/`."
            findings = [Finding("compile", "the source ends in the middle of something", end, mend=fix)]
        return problem_of(findings or [self._whole_log(log)])

    def backend_problem(self, log: str, ptx: str) -> Problem:
        """Explain why the optimizer or the assembler rejected valid C++."""
        # The assembler cannot read the `\"` that the compiler writes in a `.file` line.
        if path := next((path for path in line_files(ptx).values() if '"' in path), None):
            title = f'the CUDA compiler cannot take the `"` in the path `{path}`'
            return mistake(
                title, Position(self.source.origin.file), "Rename that file or folder.", kind="compile"
            )
        ptx = with_files_as_given(ptx, [*self.unit.files, *(line.file for line in self.source.lines)])
        findings = []
        for line, message in assembler_errors(log):
            title = in_backticks(demangle_all(message))
            position = source_of_line(ptx, line) or self._named_in(title)
            findings.append(Finding("compile", title, position, mend=_fix_for(message)))
        for error in diagnostics(log):
            if error.is_error:
                position = Position(error.file, error.line, error.column)
                findings.append(Finding("compile", in_backticks(error.message), position, error.detail))
        return problem_of(findings or [self._whole_log(log)])

    def _whole_log(self, log: str) -> Finding:
        lines = [line for line in log.splitlines() if re.search("error|fatal", line, re.IGNORECASE)]
        detail = "\n".join(lines or log.splitlines())[:2000]
        return Finding(
            "compile", "this module does not compile", self.source.place(1), detail, _fix_for(detail)
        )

    def _named_in(self, message: str) -> Position:
        for name in re.findall(r"`(?:\w+::)*(\w+)", message):
            for found in self.selection.named(name):
                return self._user_position(found.file.position(found.names[0].start, len(found.name)))
        return self.source.place(1)

    def _first_cause(self, error: Diagnostic) -> Diagnostic:
        """If the error is about a declaration that was dropped, return the error that it was dropped for."""
        quoted = words_in(" ".join(re.findall(r'"(.*?)"', error.message)))
        if "complete object type" in error.message and (file := self.unit.files.get(error.file)):
            around = self.selection.around(file, file.offset(error.line, error.column))
            quoted = {word for declaration in around for word in declaration.words}
        for declaration, cause in self.selection.causes.items():
            if declaration.kind in ("class", "shared", "function", "device") and quoted & {
                name.text for name in declaration.names
            }:
                return cause
        return error

    def _finding(self, error: Diagnostic) -> Finding:
        places = [(text, self._position(file, line)) for text, file, line in error.uses]
        notes = tuple(Note(f"in the {in_backticks(text)}", place) for text, place in places if place)
        position = self._position(error.file, error.line, error.column)
        error = replace(error, message=re.sub(r'"specrun/files/\w+" ', "", error.message))
        detail = in_backticks(error.detail)
        if position is None:
            # The user can fix only their own line, the one that led into the library.
            header = error.file.rpartition("/include/")[2]
            detail = f"{detail}\nThe compiler found this in {header}, line {error.line}."
            position, notes = (notes[0].position, notes[1:]) if notes else (self.source.place(1), notes)
        finding = Finding(
            "compile",
            in_backticks(error.message),
            position,
            detail.strip(),
            _fix_for(error.message),
            notes[:3],
        )
        return self._with_cause(finding, error)

    def _with_cause(self, finding: Finding, error: Diagnostic) -> Finding:
        unknown = _UNKNOWN_NAME.search(error.message)
        name = unknown[unknown.lastindex or 0] if unknown else ""
        for found in self.selection.named(name):
            if found.kind in _HOST_FIXES:
                note = Note(
                    f"`{name}` is declared here",
                    self._user_position(found.file.position(found.names[0].start, len(name))),
                )
                title = f"`{name}` is host code, which a kernel cannot use"
                if "texture" in found.words:
                    title = f"`{name}` is a texture reference, which CUDA no longer has"
                    return replace(finding, title=title, notes=(note,), mend="Pass a `cudaTextureObject_t`.")
                return replace(finding, title=title, notes=(note,), mend=_HOST_FIXES[found.kind])
        if finding.mend:
            return finding
        missing = [
            f"`{header}`"
            for header in self.absent
            if not STANDARD_HEADER.fullmatch(header)
            and ("/" in header or not SYSTEM_HEADER.fullmatch(header))
        ]
        if "curand_kernel.h" in self.absent and re.search("curand", error.message, re.IGNORECASE):
            package = "nvidia-curand-cu12" if toolkit.installed().version < (13, 0) else "nvidia-curand"
            return replace(finding, mend=f"Install cuRAND's headers with `pip install {package}`.")
        if name.isupper():
            fix = f"If the program's build sets it as a macro, add `defines: {{{name}: ...}}` to the module."
            finding = replace(finding, mend=fix)
        if missing and re.search("undefined|namespace|no member|not a template", error.message):
            fix = f"It may come from a header that was not found: {', '.join(missing[:8])}. "
            return replace(
                finding, mend=f"{fix}If so, list its folder under `include`. {finding.mend}".strip()
            )
        return finding

    def _position(self, path: str, line: int, column: int = 0) -> Position | None:
        if path.startswith(IN_A_LAUNCH):
            return self._in_a_launch(path.removeprefix(IN_A_LAUNCH), line)
        if not (file := self.unit.files.get(path)) or file.is_library:
            return None
        word = re.compile(r"\w+|.?").match(file.text, file.offset(line, column))
        return self._user_position(Position(path, line, column, len(word[0]) if word and column else 0))

    def _in_a_launch(self, path: str, line: int) -> Position:
        places = [
            each.position for call in self.calls for each in call.arguments if isinstance(each, CppExpression)
        ]
        places += [call.position for call in self.calls]
        return next(
            (place for place in places if (place.file, place.line) == (path, line)), Position(path, line)
        )

    def _user_position(self, position: Position) -> Position:
        if position.file != self.unit.main.path:
            return position
        return self.source.place(position.line, position.column, position.length)


def _fix_for(message: str) -> str:
    return next((fix for pattern, fix in _FIXES.items() if re.search(pattern, message)), "")
