"""Run NVRTC in a pool of server processes.

Within one process NVRTC parses only one program at a time, however many threads call it. It also cannot be
interrupted, and its crashes would end specrun.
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
from specrun.target import host_cores

if TYPE_CHECKING:
    from specrun.kernels.compiler.nvrtc_server import Answer, Request

TIME_LIMIT = 600
_MAX_SERVERS = 16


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
    fix = "Look for a template, macro or unrolled loop that grows without end."
    if status == -signal.SIGALRM:
        return mistake(f"this module was still compiling after {TIME_LIMIT} s", position, fix, kind="limit")
    return mistake(
        "the compiler crashed, or ran out of memory, on this module", position, fix, kind="compile"
    )


class _Server:
    """One process that runs nvrtc_server.py."""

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
        """Send a request and return the answer, or None if the server has exited."""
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
        """Close the pipes, which ends the server, and return its exit status."""
        with suppress(OSError), self._process:
            pass
        return self._process.wait()


class _Pool:
    """Starts servers on demand, at most one for each core, and reuses idle ones."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forget all servers. A forked child must not use its parent's."""
        self._idle: list[_Server] = []
        self._capacity = threading.Semaphore(min(host_cores(), _MAX_SERVERS))

    def ask(self, request: Request) -> Answer | int:
        """Return the answer, or the exit status of the server if it died on this request."""
        with self._capacity:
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
                # An idle server exits by itself with status 0, and then the request is sent to another.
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
os.register_at_fork(after_in_child=_pool.reset)
