"""Starts a worker before the command line is parsed, because that is the slowest part of a short run."""

import os
from collections.abc import Sequence

_NO_USE_FOR_IT = {"-h", "--help", "--list", "--scheduler", "--sanitize"}


def prespawn_worker(arguments: Sequence[str]) -> None:
    """Guess the device from the arguments and start its worker.

    If the guess is wrong, the worker is not used.
    """
    words = [word for argument in arguments for word in argument.split("=", 1)]
    if words[:1] not in (["apply"], ["explore"]) or len(words) == 1 or not _NO_USE_FOR_IT.isdisjoint(words):
        return
    device = os.environ.get("SPECRUN_DEVICE") or "auto"
    if "--device" in words[:-1]:
        device = words[words.index("--device") + 1]
    if device in ("auto", "cpu", "cuda"):
        from specrun.execute.workers.process import warm_up

        warm_up(device)
