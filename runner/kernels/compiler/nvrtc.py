"""Run NVRTC in a pool of server processes.

Within one process NVRTC parses only one program at a time, however many threads call it. It also cannot be
interrupted, and its crashes would end specrun.
"""

from __future__ import annotations

import signal
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from specrun.kernels.compiler import toolkit
from specrun.kernels.compiler.servers import ServerPool
from specrun.results import Position, Problem, mistake

if TYPE_CHECKING:
    from specrun.kernels.compiler.nvrtc_server import Answer

TIME_LIMIT = 600


@dataclass(frozen=True)
class NvrtcProgram:
    """A source to compile, with the text of each header that it includes, by name."""

    name: str
    text: str
    position: Position
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class NvrtcOutput:
    """The result of one compile.

    `symbols` maps each name expression to its symbol. `cubin` is empty for a `compute_` architecture.
    """

    succeeded: bool
    log: str
    ptx: str
    cubin: bytes
    symbols: Mapping[str, str]


def run(program: NvrtcProgram, options: Sequence[str], expressions: Sequence[str] = ()) -> NvrtcOutput:
    # NVRTC's own cache would start the driver, and write below the home folder.
    no_cache = ["--no-cache"] if toolkit.installed().version >= (12, 9) else []
    options = [*no_cache, *(f"-I{folder}" for folder in toolkit.include_folders()), *options]
    headers = {_encode(name): _encode(text) for name, text in program.headers.items()}
    lists = list(map(_encode, options)), list(map(_encode, expressions))
    answer = _pool.ask((bytes(Path.cwd()), _encode(program.name), _encode(program.text), headers, *lists))
    if isinstance(answer, int):
        raise _stopped(answer, program.position)
    succeeded, log, ptx, cubin, symbols = answer
    lowered = dict(zip(expressions, map(_text, symbols), strict=True))
    return NvrtcOutput(succeeded, _text(log), _text(ptx), cubin, lowered)


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _text(content: bytes) -> str:
    return content.rstrip(b"\0").decode("utf-8", "replace")


def _stopped(status: int, position: Position) -> Problem:
    fix = "Look for a template, macro or unrolled loop that grows without end."
    if status == -signal.SIGALRM:
        return mistake(f"this module was still compiling after {TIME_LIMIT} s", position, fix, kind="limit")
    return mistake(
        "the compiler crashed, or ran out of memory, on this module", position, fix, kind="compile"
    )


def _server_command() -> list[str]:
    script = Path(__file__).with_name("nvrtc_server.py")
    return [sys.executable, "-I", "-S", *map(str, (script, TIME_LIMIT, *toolkit.libraries()))]


_pool: ServerPool[Answer] = ServerPool(_server_command)
