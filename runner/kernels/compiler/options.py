"""Validate a module's `options`, `defines` and `arch`. Only options known to write no file are allowed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from specrun.kernels.compiler import toolkit
from specrun.kernels.module import ModuleSource
from specrun.results import Problem, mistake, suggest
from specrun.target import Target

_BOOLEAN = "true|false"
_NUMBERS = r"\d+(,\d+)*"
_PTXAS = r"-v|--verbose|(-O|--opt-level=)[0-3]|-d[ls]cm=[a-z]{2}|--?maxrregcount=\d+|--?warn-[a-z-]+|-Werror"

# NVRTC's name for an option, its other names, and the pattern of its value if it takes one.
_ALLOWED = {
    "use_fast_math": ((), ""),
    "ftz": ((), _BOOLEAN),
    "fmad": ((), _BOOLEAN),
    "prec-div": ((), _BOOLEAN),
    "prec-sqrt": ((), _BOOLEAN),
    "std": ((), r"c\+\+(17|20)"),
    "maxrregcount": ((), r"\d{1,3}"),
    "device-debug": (("G",), ""),
    "dopt": ((), "on"),
    "restrict": ((), ""),
    "extra-device-vectorization": ((), ""),
    "device-as-default-execution-space": (("default-device",), ""),
    "diag-error": ((), _NUMBERS),
    "diag-suppress": ((), _NUMBERS),
    "diag-warn": ((), _NUMBERS),
    "ptxas-options": (("Xptxas",), f"({_PTXAS})(,({_PTXAS}))*"),
    "define-macro": (("D",), "(?s:.+)"),
    "undefine-macro": (("U",), r"\w+"),
}
_NAMES = {alias: name for name, (aliases, _) in _ALLOWED.items() for alias in (name, *aliases)}

# Always on, or of use only to the host compiler and the linker.
_IGNORED = re.compile(
    r"O[0-3]|g|w|m64|disable-warnings|lineinfo|generate-line-info|device-int128|(expt-)?extended-lambda"
    r"|expt-relaxed-constexpr|Xcompiler|compiler-options|rdc|relocatable-device-code|Wno-[\w-]+"
)
_WRITES_FILES = re.compile(r".*(pch|time|trace|keep|save|output|dump|dependenc).*|o|M[DFM]*")
_HAS_SPEC_KEY = {
    **dict.fromkeys(("I", "include-path"), "List the folder under `include`."),
    **dict.fromkeys(("include", "pre-include"), "Write an `#include` line in the source."),
    **dict.fromkeys(("gencode", "generate-code", "code"), "Give the module an `arch`, such as `sm_90`."),
}
_ARCH = re.compile(r"(?:(?:sm|compute)_?)?(\d{1,2})\.?(\d)([af]?)", re.IGNORECASE)


@dataclass(frozen=True)
class Architecture:
    """A GPU architecture such as `sm_90a`.

    `suffix` is `a` for code that runs only on this exact architecture, and `f` for code that runs on its
    family.
    """

    number: int
    suffix: str = ""

    def __str__(self) -> str:
        return f"{self.number}{self.suffix}"

    def runs_natively_on(self, target: Target) -> bool:
        major, minor = divmod(self.number, 10)
        if self.suffix == "a":
            return (major, minor) == target.compute
        return major == target.compute[0] and minor <= target.compute[1]

    def compiles_for(self, target: Target) -> bool:
        """Whether the driver can compile PTX of this architecture for the device."""
        return self.runs_natively_on(target) if self.suffix else divmod(self.number, 10) <= target.compute


@dataclass(frozen=True)
class CompileSettings:
    """A module's validated options, in NVRTC's spelling."""

    flags: tuple[str, ...]
    defines: tuple[tuple[str, str], ...]
    architecture: Architecture | None


def settings_of(source: ModuleSource) -> CompileSettings:
    flags, defines, arch = [], list(source.defines), source.arch
    for written, name, value in _split(source):
        if name in ("arch", "gpu-architecture"):
            arch = None if value == "native" else value
        elif _NAMES.get(name) == "define-macro":
            macro, equals, body = value.partition("=")
            defines.append((macro, body if equals else "1"))
        elif not _IGNORED.fullmatch(name) and not (name == "std" and value in ("c++11", "c++14")):
            flags.append(_flag(written, name, value, source))
    for macro, _ in defines:
        if not re.fullmatch(r"[A-Za-z_]\w*(\([\w, .]*\))?", macro):
            raise _option_error(
                f"`{macro}` cannot be the name of a macro", source, "Use letters, digits and `_`."
            )
    one_line_each = tuple((macro, " ".join(body.splitlines())) for macro, body in defines)
    return CompileSettings(tuple(flags), one_line_each, None if arch is None else _architecture(arch, source))


def parse_architecture(text: str) -> Architecture | None:
    match = _ARCH.fullmatch(text.strip())
    return Architecture(int(match[1] + match[2]), match[3].lower()) if match else None


def architecture_for(asked: Architecture | None, source: ModuleSource, target: Target) -> Architecture:
    """Return the requested architecture, or else the device's, or the nearest that NVRTC supports."""
    if asked and not asked.compiles_for(target):
        raise unsupported(
            asked, source, target, "Add `requires: {compute: ...}` to skip the case on such devices."
        )
    preferred = asked or Architecture(10 * target.compute[0] + target.compute[1])
    known = toolkit.architectures()
    nearest = max((number for number in known if number <= preferred.number), default=min(known))
    if nearest == preferred.number:
        return preferred
    is_same_family = nearest // 10 == preferred.number // 10
    if preferred.suffix == "a" or (preferred.suffix and not is_same_family):
        title = f"specrun's compiler cannot compile for `sm_{preferred}`"
        fix = "Build a cubin with a newer nvcc, and give that as the module's `file`."
        raise mistake(title, source.declared or source.origin, fix, kind="unsupported")
    return Architecture(nearest, preferred.suffix)


def unsupported(architecture: Architecture, source: ModuleSource, target: Target, fix: str) -> Problem:
    title = f"this module is built for `sm_{architecture}`, which this device cannot run"
    detail = f"The device has compute capability {target.compute[0]}.{target.compute[1]}."
    return mistake(title, source.declared or source.origin, fix, detail=detail, kind="unsupported")


def _architecture(text: str, source: ModuleSource) -> Architecture:
    if found := parse_architecture(text):
        return found
    raise _option_error(f"`{text}` is not a GPU architecture", source, "Write it like `sm_80` or `sm_90a`.")


def _split(source: ModuleSource) -> Iterator[tuple[str, str, str]]:
    """Yield each option as written, its name, and its value, which follows an `=` or is the next word."""
    pieces = (option.split() if not option.startswith("-D") else [option] for option in source.options)
    words = [word for piece in pieces for word in piece]
    while words:
        written = words.pop(0)
        if joined := re.fullmatch(r"-([DUI])\s*(.+)", written, re.DOTALL):
            yield written, joined[1], joined[2]
            continue
        name, equals, value = written.lstrip("-").partition("=")
        if not equals and words and _is_value(words[0], of=name):
            value = words.pop(0)
        yield written, name, value


def _is_value(word: str, of: str) -> bool:
    if of in ("rdc", "relocatable-device-code"):
        return word in ("true", "false")
    if of in _NAMES:
        return bool(_ALLOWED[_NAMES[of]][1])
    return of in ("arch", "gpu-architecture", "Xcompiler", "compiler-options")


def _flag(written: str, name: str, value: str, source: ModuleSource) -> str:
    if name in _HAS_SPEC_KEY:
        raise _option_error(f"`{written}` does not belong in `options`", source, _HAS_SPEC_KEY[name])
    if name not in _NAMES and _WRITES_FILES.fullmatch(name):
        raise _option_error(
            f"the option `{written}` writes files, which a spec may not do", source, "Leave it out."
        )
    if name not in _NAMES:
        fix = suggest(f"--{name}", (f"--{known}" for known in _ALLOWED), "options")
        raise _option_error(f"`{written}` is not a compiler option that a spec may use", source, fix)
    name = _NAMES[name]
    pattern = _ALLOWED[name][1]
    if not re.fullmatch(pattern, value):
        fix = (
            "Write `=true` or `=false` after it."
            if pattern == _BOOLEAN
            else "docs/modules.md lists the options."
        )
        raise _option_error(f"the option `--{name}` cannot be `{value}`", source, fix)
    return f"--{name}={value}" if pattern else f"--{name}"


def _option_error(title: str, source: ModuleSource, fix: str) -> Problem:
    return mistake(title, source.declared or source.origin, fix)
