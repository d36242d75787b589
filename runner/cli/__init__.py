"""The `specrun` command."""

import gc
import io
import os
import sys
from contextlib import suppress

from specrun.cli.prespawn import prespawn_worker


def main() -> None:
    # Most objects live until the run ends, so frequent garbage collection would only waste time.
    gc.set_threshold(200_000, 20, 100)
    # Otherwise pydantic reads the metadata of every installed package, in search of plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # Otherwise importing NumPy sets a thread spinning on every core for 0.1 s, here and in each worker.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    prespawn_worker(sys.argv[1:])
    from specrun.cli.app import build_app

    try:
        build_app("".join(sys.argv[1:2]))(prog_name="specrun")
    except SystemExit as ending:
        if not isinstance(ending.code, int):
            raise
        _exit_at_once(ending.code)


def _exit_at_once(code: int) -> None:
    """Run the exit handlers and exit, without waiting for compiler threads or freeing each object."""
    import atexit

    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(code)
