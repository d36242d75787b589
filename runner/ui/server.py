"""Serves the page on 127.0.0.1 until Ctrl-C."""

from __future__ import annotations

import os
import secrets
import socket
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from starlette.applications import Starlette

from specrun.execute.settings import BadOption
from specrun.ui.folder import confine_specs, is_inside, remove_scratch
from specrun.ui.guard import RequestGuard
from specrun.ui.review import GoldenReview
from specrun.ui.routes import routes
from specrun.ui.runs import RunControl
from specrun.ui.suite import SuiteView


@dataclass(frozen=True)
class ServerOptions:
    """The arguments of `specrun ui`. With a `port` of 0, any free port is used."""

    folder: Path
    port: int
    opens_browser: bool
    device: str
    pending: Path | None
    readable: tuple[Path, ...]
    allow_python: bool


def serve(options: ServerOptions) -> None:
    pending = options.pending and options.pending.resolve()
    os.chdir(options.folder)
    confine_specs(options.readable)
    if pending and not is_inside(pending):
        raise BadOption(f"`{options.pending}` is outside `{options.folder}`. Move it into that folder.")
    try:
        listener = socket.create_server(("127.0.0.1", options.port))
    except OSError as error:
        reason = os.strerror(error.errno or 0).lower()
        raise BadOption(
            f"Port {options.port} cannot be used: {reason}. Choose another with --port."
        ) from None
    key, port = secrets.token_urlsafe(24), listener.getsockname()[1]
    address = f"http://127.0.0.1:{port}/?key={key}"
    suite, runs = SuiteView(), RunControl(options.allow_python, options.readable)
    review = GoldenReview(suite, pending and pending.relative_to(Path.cwd()), options.allow_python)

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        remove_scratch()
        stop = threading.Event()
        watcher = threading.Thread(target=suite.watch_files, args=(stop,), daemon=True)
        watcher.start()
        print(
            f"specrun ui is serving {Path.cwd()} at\n\n    {address}\n\nPress Ctrl-C to end it.", flush=True
        )
        if options.opens_browser:
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        yield
        stop.set()
        runs.stop()
        watcher.join()
        remove_scratch()

    app = Starlette(routes=routes(suite, runs, review, options.device), lifespan=lifespan)
    config = uvicorn.Config(
        RequestGuard(app, key, port), log_level="warning", ws="none", timeout_graceful_shutdown=2
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
