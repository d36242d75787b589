"""The `specrun` command."""

import gc
import io
import os
import sys
from contextlib import suppress

from specrun.cli.prespawn import prespawn_worker


def main() -> None:
    # A run makes many objects that live to its end, and looking among them for garbage only costs.
    gc.set_threshold(200_000, 20, 100)
    # Else pydantic reads the metadata of every installed package, in search of plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # Else importing NumPy sets a thread spinning on every core for 0.1 s, here and in each worker.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    prespawn_worker(sys.argv[1:])
    from specrun.cli.app import app

    try:
        app(prog_name="specrun")
    except SystemExit as ending:
        if not isinstance(ending.code, int):
            raise
        _exit_at_once(ending.code)


def _exit_at_once(code: int) -> None:
    """Do what is due at exit, but neither wait for a compiler's thread nor free each object in turn."""
    import atexit

    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(code)
