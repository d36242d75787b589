"""The machine code of a module's kernels, compiled when first needed and cached on disk.

A kernel starts as unoptimized code, which compiles quickly. It is optimized once it has run for about as long
as optimizing would take, even in the middle of a launch. Likewise it is compiled for the wide engine, which
takes longer still.
"""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from specrun.devices.cpu.codegen import jit
from specrun.devices.cpu.lowering.metadata import (
    ENTRY,
    InitializedVariable,
    InstructionSite,
    KernelMetadata,
    WideMetadata,
    encode,
)
from specrun.devices.cpu.runtime import library
from specrun.kernels import cache as disk
from specrun.kernels.module import Module
from specrun.results import Finding, Position, Problem, mistake

if TYPE_CHECKING:
    from specrun.ptx.syntax import PtxModule

NEEDS_GPU = "Run it on a GPU. To skip the case where there is none, add `requires: {device: cuda}`."
_MAX_REFUSALS = 5
# Estimated times for each PTX statement: to optimize it, and to run it unoptimized.
_SECONDS_TO_OPTIMIZE = 1e-3
_SECONDS_TO_RUN = 2e-9
_MIN_SECONDS_TO_OPTIMIZE = 0.03
# Compiling for the wide engine takes more than linear time. A statement costs double in a kernel this long.
_SECONDS_TO_WIDEN, _LONG_KERNEL = 2e-3, 1000
_MIN_SECONDS_TO_WIDEN, _MAX_SECONDS_TO_WIDEN = 0.15, 120
# A shorter launch gains less from the wide engine than it costs to start one.
_MIN_WIDE_LAUNCH = 2e-3


def _code_name(symbol: str, optimized: bool, tolerated: tuple[int, ...]) -> str:
    return " ".join(("optimized" if optimized else "unoptimized", symbol, *map(str, tolerated)))


def _wide_code_name(symbol: str) -> str:
    return f"wide {symbol}"


class LoadedModule:
    """A PTX module on the cpu device, which compiles its kernels on demand.

    Findings that have no source line in the module point to `position`.
    """

    def __init__(self, module: Module, position: Position) -> None:
        if module.ptx is None:
            fix = f"Give the module as CUDA source or PTX. Or: {NEEDS_GPU[0].lower()}{NEEDS_GPU[1:]}"
            raise mistake(
                "the cpu device runs PTX, and this module has none", position, fix, kind="unsupported"
            )
        self.module, self._text, self._position = module, module.ptx, position
        self._key = disk.digest(jit.version(), module.ptx)
        self._kernels: dict[tuple[str, tuple[int, ...]], LoadedKernel] = {}

    @cached_property
    def _program(self) -> PtxModule:
        from specrun.ptx.parser import parse

        program = parse(self._text)
        if program.address_size != 64:
            title = "the cpu device runs only PTX with `.address_size 64`"
            raise mistake(title, self.module.ptx_origin or self._position, kind="unsupported")
        return program

    @cached_property
    def variables(self) -> list[InitializedVariable]:
        def make() -> list[bytes]:
            from specrun.devices.cpu.lowering.variables import module_variables

            return [encode(module_variables(self._program))]

        return InitializedVariable.decode_all(self._cached("variables", make)[0])

    def kernel(self, symbol: str, allows_race: Callable[[Position], bool] | None = None) -> LoadedKernel:
        """Return a kernel. It is compiled anew for each set of lines at which races are allowed."""
        sites = self.kernel(symbol).metadata.sites if allows_race else []
        tolerated = tuple(
            number
            for number, site in enumerate(sites)
            if allows_race and any(map(allows_race, self.positions_of(site)))
        )
        if (symbol, tolerated) not in self._kernels:
            self._kernels[symbol, tolerated] = LoadedKernel(self, symbol, tolerated)
        return self._kernels[symbol, tolerated]

    def stored(self, name: str) -> list[bytes] | None:
        """Return a compilation result from the disk cache, if it is there."""
        return disk.load(jit.SECTION, disk.digest(self._key, name))

    def _cached(self, name: str, make: Callable[[], list[bytes]]) -> list[bytes]:
        if not (parts := self.stored(name)):
            with self._errors_as_findings():
                parts = make()
            disk.store(jit.SECTION, disk.digest(self._key, name), parts)
        return parts

    def build(self, symbol: str, optimized: bool, tolerated: tuple[int, ...] = ()) -> list[bytes]:
        """Return a kernel's encoded metadata and its object code."""

        def make() -> list[bytes]:
            from specrun.devices.cpu.lowering.functions import lower

            unit, metadata = lower(self._program, symbol, optimized, frozenset(tolerated))
            return [encode(metadata), jit.object_code(str(unit), optimize=optimized)]

        return self._cached(_code_name(symbol, optimized, tolerated), make)

    def build_wide(self, symbol: str) -> list[bytes]:
        """Return a kernel's `WideMetadata` and object code, or two empty parts if it needs single threads."""

        def make() -> list[bytes]:
            from specrun.devices.cpu.lowering.wide.steps import lower_wide

            lowered = lower_wide(self._program, symbol)
            return (
                [encode(lowered[1]), jit.object_code(str(lowered[0]), optimize=True)]
                if lowered
                else [b"", b""]
            )

        return self._cached(_wide_code_name(symbol), make)

    @contextmanager
    def _errors_as_findings(self) -> Iterator[None]:
        from specrun.devices.cpu.lowering.functions import UnsupportedInstructions
        from specrun.ptx.syntax import PtxError

        try:
            yield
        except PtxError as error:
            title = f"the cpu device cannot compile line {error.line} of this PTX: {error.message}"
            position = self.position_of(InstructionSite("", error.line, "", 0, True)) or self._position
            raise mistake(title, position, NEEDS_GPU, kind="unsupported") from None
        except UnsupportedInstructions as refused:
            first_of_each = {(site.mnemonic, why): site for site, why in reversed(refused.reasons)}
            findings = [self._unsupported_finding(site, why) for (_, why), site in first_of_each.items()]
            findings.sort(key=lambda finding: finding.position.line if finding.position else 0)
            raise Problem(*findings[:_MAX_REFUSALS]) from None

    def _unsupported_finding(self, site: InstructionSite, why: str) -> Finding:
        title = f"the cpu device cannot run `{site.mnemonic}`"
        detail = f"It is on line {site.ptx_line} of the PTX. {why}".strip()
        return Finding("unsupported", title, self.position_of(site) or self._position, detail, NEEDS_GPU)

    def positions_of(self, site: InstructionSite) -> list[Position]:
        """Return a site's source line, and then those of the calls that were inlined to give it."""
        callers = (site._replace(file=file, line=line) for file, line in site.callers)
        return list(filter(None, map(self.position_of, (site, *callers))))

    def position_of(self, site: InstructionSite) -> Position | None:
        """Return a site's source line.

        For a module given as PTX, return the PTX line unless its source file exists.
        """
        origin = self.module.ptx_origin
        if site.line and not site.in_library and (not origin or Path(site.file).is_file()):
            return Position(site.file, site.line)
        return origin and Position(origin.file, max(origin.line, 1) + site.ptx_line - 1)


@dataclass(frozen=True, eq=False)
class WideKernel:
    """A kernel's machine code for the wide engine."""

    metadata: KernelMetadata
    wide: WideMetadata
    code: jit.LoadedObject
    entry: int


class LoadedKernel:
    """A kernel's machine code in this process. `entry` changes when the kernel is optimized.

    `seconds_per_thread` is what its last launch in the one-thread engine took, or 0.
    """

    def __init__(self, module: LoadedModule, symbol: str, tolerated: tuple[int, ...] = ()) -> None:
        self.module, self._symbol, self._tolerated = module, symbol, tolerated
        optimized = module.stored(_code_name(symbol, True, tolerated))
        metadata, code = optimized or module.build(symbol, False, tolerated)
        self.metadata = KernelMetadata.decode(metadata)
        self._is_optimized = bool(optimized)
        self._seconds = self.seconds_per_thread = self.compile_seconds = 0.0
        self._wide: list[WideKernel | None] = []
        # Threads that started in the unoptimized code also finish in it, so it is never unloaded.
        self._loaded = [jit.LoadedObject(code)]
        self.entry = self._loaded[-1].address(ENTRY)

    def prepare(self, threads: int) -> None:
        """Optimize before a launch if running each statement once in each thread would already repay it."""
        self._optimize_if_worthwhile(self._seconds_to_run_once(threads))

    def _seconds_to_run_once(self, threads: int) -> float:
        return threads * self.metadata.statement_count * _SECONDS_TO_RUN

    def add_run_time(self, seconds: float) -> None:
        self._seconds += seconds
        self._optimize_if_worthwhile(self._seconds)

    def _optimize_if_worthwhile(self, seconds: float) -> None:
        if seconds > _MIN_SECONDS_TO_OPTIMIZE + self.metadata.statement_count * _SECONDS_TO_OPTIMIZE:
            self.optimize()

    def optimize(self) -> None:
        if not self._is_optimized:
            started = time.monotonic()
            self._loaded.append(jit.LoadedObject(self.module.build(self._symbol, True, self._tolerated)[1]))
            self.entry, self._is_optimized = self._loaded[-1].address(ENTRY), True
            self.compile_seconds += time.monotonic() - started

    def estimate(self, threads: int, if_unknown: float) -> float:
        """Return the seconds that a launch would take in the one-thread engine.

        For a kernel that has not run, that is the time for each statement once, but at least `if_unknown`.
        """
        return threads * self.seconds_per_thread or max(self._seconds_to_run_once(threads), if_unknown)

    def is_worth_widening(self, estimate: float) -> bool:
        """Whether the wide engine should take a launch that would last so many seconds in the other."""
        if estimate < _MIN_WIDE_LAUNCH:
            return False
        count = self.metadata.statement_count
        cost = _MIN_SECONDS_TO_WIDEN + count * _SECONDS_TO_WIDEN * (1 + count / _LONG_KERNEL)
        repays = cost < min(estimate + self._seconds, _MAX_SECONDS_TO_WIDEN)
        return repays or bool(self._wide or self.module.stored(_wide_code_name(self._symbol)))

    def widen(self) -> WideKernel | None:
        """Return the code for the wide engine, or None if the kernel needs single threads."""
        if not self._wide:
            started, wide = time.monotonic(), None
            metadata, code = self.module.build_wide(self._symbol)
            if code:
                library.load(True)
                loaded = jit.LoadedObject(code)
                wide = WideKernel(
                    self.metadata, WideMetadata(*json.loads(metadata)), loaded, loaded.address(ENTRY)
                )
            self._wide.append(wide)
            self.compile_seconds += time.monotonic() - started
        return self._wide[0]
