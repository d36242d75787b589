"""Run a command with the recorder's library injected into it and into its child processes."""

from __future__ import annotations

import ctypes
import signal
import socket
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from specrun.record.capture.injection import SlotTable, build_library, find_cupti
from specrun.record.capture.recorder import CaptureSummary, Recorder
from specrun.record.capture.selection import CaptureSettings
from specrun.results import mistake


def capture_program(
    command: Sequence[str], environment: Mapping[str, str], settings: CaptureSettings, capture: Path
) -> tuple[int, CaptureSummary]:
    """Run the command to its end, and fill the folder `capture`. The exit code is as a shell gives it."""
    with tempfile.TemporaryDirectory(prefix="specrun-") as name, socket.socket(socket.AF_UNIX) as listener:
        folder = Path(name)
        injected = {
            "CUDA_INJECTION64_PATH": str(build_library(folder)),
            "SPECRUN_RECORD_FOLDER": name,
            "SPECRUN_RECORD_CUPTI": find_cupti(),
        }
        recorder = Recorder(capture, settings, SlotTable(folder))
        try:
            # The driver would ignore in silence a library that it cannot load.
            ctypes.CDLL(injected["CUDA_INJECTION64_PATH"])
            listener.bind(str(folder / "socket"))
        except OSError as error:
            fix = "Set TMPDIR to a folder with a short path, on a disk that programs may run from."
            raise mistake(f"`record` cannot work in `{folder.parent}`: {error}", None, fix) from None
        listener.listen()
        connections: dict[threading.Thread, socket.socket] = {}
        server = threading.Thread(target=_serve, args=(listener, recorder, connections), daemon=True)
        server.start()
        try:
            code = _run(command, {**environment, **injected})
        finally:
            # A child process may outlive the command. It is let go, and runs on unrecorded.
            listener.shutdown(socket.SHUT_RDWR)
            server.join()
            for thread, connection in list(connections.items()):
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
                thread.join()
        return code, recorder.summary()


def _serve(
    listener: socket.socket, recorder: Recorder, connections: dict[threading.Thread, socket.socket]
) -> None:
    def handle(connection: socket.socket) -> None:
        recorder.handle(connection)
        del connections[threading.current_thread()]

    with suppress(OSError):  # which is how `accept` ends when the listener is shut down
        while True:
            connection, _ = listener.accept()
            thread = threading.Thread(target=handle, args=(connection,), daemon=True)
            connections[thread] = connection
            thread.start()


def _run(command: Sequence[str], environment: Mapping[str, str]) -> int:
    try:
        program = subprocess.Popen(command, env=environment, close_fds=False)
    except OSError as error:
        fix = "Write the command as you would run it, such as `./app` or `python train.py`."
        raise mistake(f"`{command[0]}` cannot be run: {error.strerror}", None, fix) from None
    # Ctrl-C reaches the program from the terminal. Either signal ends only it, so its launches are kept.
    handlers = {
        signal.SIGINT: signal.signal(signal.SIGINT, lambda *_: None),
        signal.SIGTERM: signal.signal(signal.SIGTERM, lambda *_: program.terminate()),
    }
    try:
        code = program.wait()
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return 128 - code if code < 0 else code
