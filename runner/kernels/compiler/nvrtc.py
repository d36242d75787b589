"""Runs NVRTC in processes of its own.

Within one process it parses only one program at a time, whatever the threads, and it can neither be
interrupted nor survive its own crash.
"""

from __future__ import annotations

import atexit
import marshal
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from specrun.kernels.compiler import toolkit
from specrun.results import Position, Problem, mistake

if TYPE_CHECKING:
    from specrun.kernels.compiler.nvrtc_server import Answer, Request

TIME_LIMIT = 600
_MAX_SERVERS = 16


@dataclass(frozen=True)
class NvrtcProgram:
    """A source text, and the headers that are handed over with it by name."""

    name: str
    text: str
    position: Position
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class NvrtcOutput:
    """`symbols` maps each name expression to its symbol. `cubin` is empty for a `compute_` architecture."""

    succeeded: bool
    log: str
    ptx: str
    cubin: bytes
    symbols: Mapping[str, str]


def run(program: NvrtcProgram, options: Sequence[str], expressions: Sequence[str] = ()) -> NvrtcOutput:
    # NVRTC's own cache would start the driver, and write below the home folder.
    options = ["--no-cache", *(f"-I{folder}" for folder in toolkit.include_folders()), *options]
    headers = {_encode(name): _encode(text) for name, text in program.headers.items()}
    lists = list(map(_encode, options)), list(map(_encode, expressions))
    answer = _pool.ask((_encode(program.name), _encode(program.text), headers, *lists))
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
    mend = "Look for a template, macro or unrolled loop that grows without end."
    if status == -signal.SIGALRM:
        return mistake(f"this module was still compiling after {TIME_LIMIT} s", position, mend, kind="limit")
    return mistake(
        "the compiler crashed, or ran out of memory, on this module", position, mend, kind="compile"
    )


class _Server:
    def __init__(self) -> None:
        script = Path(__file__).with_name("nvrtc_server.py")
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", script, str(TIME_LIMIT), *toolkit.libraries()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            # Ctrl-C is for specrun to handle, and must not look like a crash of the compiler.
            process_group=0,
        )

    def ask(self, request: Request) -> Answer | None:
        """None if the server has ended."""
        requests, answers, message = self._process.stdin, self._process.stdout, marshal.dumps(request)
        assert requests and answers
        try:
            requests.write(len(message).to_bytes(8, "little") + message)
            requests.flush()
            answer: Answer = marshal.loads(answers.read(int.from_bytes(answers.read(8), "little")))
        except (OSError, EOFError, ValueError):
            return None
        return answer

    def close(self) -> int:
        """Hanging up ends it. The result is its exit status."""
        with suppress(OSError), self._process:
            pass
        return self._process.wait()


class _Pool:
    def __init__(self) -> None:
        self.start_afresh()

    def start_afresh(self) -> None:
        """A forked child must not talk to its parent's servers."""
        self._idle: list[_Server] = []
        self._places = threading.Semaphore(min(len(os.sched_getaffinity(0)), _MAX_SERVERS))

    def ask(self, request: Request) -> Answer | int:
        """The answer, or the exit status of a server that the request brought down."""
        with self._places:
            while True:
                server, is_new = self._take()
                answer = None
                try:
                    answer = server.ask(request)
                finally:
                    status = 0 if answer else server.close()
                if answer:
                    self._idle.append(server)
                    return answer
                # One that has been idle for a while ends by itself, with status 0.
                if is_new or status:
                    return status

    def _take(self) -> tuple[_Server, bool]:
        try:
            return self._idle.pop(), False
        except IndexError:
            return _Server(), True

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()


_pool = _Pool()
atexit.register(_pool.close)
os.register_at_fork(after_in_child=_pool.start_afresh)
