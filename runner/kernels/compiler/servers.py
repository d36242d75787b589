"""A pool of server processes, each of which runs a compiler and answers one request at a time."""

from __future__ import annotations

import atexit
import marshal
import os
import subprocess
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Generic, TypeVar

from specrun.target import host_cores

_MAX_SERVERS = 16
_Answer = TypeVar("_Answer")


class _ServerProcess(Generic[_Answer]):
    """One server process."""

    def __init__(self, command: Sequence[str]) -> None:
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            # Ctrl-C is for specrun to handle, and must not look like a crash of the compiler.
            process_group=0,
        )

    def ask(self, request: Any) -> _Answer | None:
        """Send a request and return the answer, or None if the server has exited."""
        requests, answers, message = self._process.stdin, self._process.stdout, marshal.dumps(request)
        assert requests and answers
        try:
            requests.write(len(message).to_bytes(8, "little") + message)
            requests.flush()
            answer: _Answer = marshal.loads(answers.read(int.from_bytes(answers.read(8), "little")))
        except (OSError, EOFError, ValueError):
            return None
        return answer

    def close(self) -> int:
        """Close the pipes, which ends the server, and return its exit status."""
        with suppress(OSError), self._process:
            pass
        return self._process.wait()


class ServerPool(Generic[_Answer]):
    """Starts servers on demand, at most one for each core, and reuses idle ones."""

    def __init__(self, command: Callable[[], Sequence[str]]) -> None:
        self._command = command
        self.reset()
        atexit.register(self.close)
        os.register_at_fork(after_in_child=self.reset)

    def reset(self) -> None:
        """Forget all servers. A forked child must not use its parent's."""
        self._idle: list[_ServerProcess[_Answer]] = []
        self._capacity = threading.Semaphore(min(host_cores(), _MAX_SERVERS))

    def ask(self, request: object) -> _Answer | int:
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

    def _take(self) -> tuple[_ServerProcess[_Answer], bool]:
        try:
            return self._idle.pop(), False
        except IndexError:
            return _ServerProcess(self._command()), True

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()
