"""The server process that loads NVRTC. It reads requests on standard input, and answers on standard output.

It is run as a script, and imports nothing of specrun's, so that it starts in a few milliseconds.
"""

import ctypes
import marshal
import os
import select
import signal
import sys
import threading

TYPE_CHECKING = False  # importing `typing` would slow the start
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_IDLE_SECONDS = 10

# The current folder, a program's name and text, its headers by name, the options, and the name expressions.
Request = tuple[bytes, bytes, bytes, dict[bytes, bytes], list[bytes], list[bytes]]
# Whether it compiled, the log, the PTX, the cubin, and a symbol for each name expression.
Answer = tuple[bool, bytes, bytes, bytes, list[bytes]]


def answer_requests(answer_to: "Callable[[Any], Any]", time_limit: int) -> None:
    """Serve until the server is idle or its parent ends. Triton's server uses this loop too."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    while select.select([0], [], [], _IDLE_SECONDS)[0]:
        size = int.from_bytes(sys.stdin.buffer.read(8), "little")
        request = marshal.loads(sys.stdin.buffer.read(size))
        signal.alarm(time_limit)
        answer = marshal.dumps(answer_to(request))
        signal.alarm(0)
        answers.write(len(answer).to_bytes(8, "little") + answer)
        answers.flush()


def _end_with_parent() -> None:
    """Exit as soon as the parent's end of the pipe closes, even in the middle of a compile."""
    hang_up = select.poll()
    hang_up.register(0, select.POLLHUP)
    hang_up.poll()
    os._exit(0)


def _compile(nvrtc: ctypes.CDLL, request: Request) -> Answer:
    folder, name, text, headers, options, expressions = request
    # NVRTC makes the paths in its line information absolute, and the parent may have changed its folder.
    if os.access(folder, os.X_OK):
        os.chdir(folder)
    program = ctypes.c_void_p()
    contents, names = _array(list(headers.values())), _array(list(headers))
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), text, name, len(headers), contents, names)
    for expression in expressions:
        nvrtc.nvrtcAddNameExpression(program, expression)
    failed = nvrtc.nvrtcCompileProgram(program, len(options), _array(options))
    log, ptx, cubin = (_fetch(nvrtc, program, what) for what in ("ProgramLog", "PTX", "CUBIN"))
    symbols = [_symbol(nvrtc, program, expression) for expression in expressions]
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return not failed, log, ptx, cubin, symbols


def _array(strings: list[bytes]) -> "ctypes.Array[ctypes.c_char_p]":
    return (ctypes.c_char_p * len(strings))(*strings)


def _fetch(nvrtc: ctypes.CDLL, program: ctypes.c_void_p, what: str) -> bytes:
    size = ctypes.c_size_t()
    nvrtc[f"nvrtcGet{what}Size"](program, ctypes.byref(size))
    content = ctypes.create_string_buffer(size.value)
    if size.value:
        nvrtc[f"nvrtcGet{what}"](program, content)
    return content.raw


def _symbol(nvrtc: ctypes.CDLL, program: ctypes.c_void_p, expression: bytes) -> bytes:
    symbol = ctypes.c_char_p()
    nvrtc.nvrtcGetLoweredName(program, expression, ctypes.byref(symbol))
    return symbol.value or b""


if __name__ == "__main__":
    *_, library = map(ctypes.CDLL, sys.argv[2:])
    answer_requests(lambda request: _compile(library, request), int(sys.argv[1]))
