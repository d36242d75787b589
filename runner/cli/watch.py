"""`specrun apply --watch`."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import TYPE_CHECKING

from specrun.cli.report_files import ReportFiles
from specrun.execute.settings import RunSettings, rerun_options
from specrun.execute.suite import run
from specrun.execute.suite.watch import WatchedFiles
from specrun.reports.findings import place
from specrun.reports.terminal import Terminal
from specrun.results import Position

if TYPE_CHECKING:
    from specrun.plan.model import Plan


def watch_and_run(paths: list[str], settings: RunSettings, outputs: ReportFiles, verbose: bool) -> int:
    """Run after each save until Ctrl-C, and return the exit code of the last run."""
    written = (settings.save, settings.pending, outputs.xlsx, outputs.coverage)
    watched = WatchedFiles(paths, ignored=[path for path in written if path])
    code = 130
    with suppress(KeyboardInterrupt):
        while True:
            plans: list[Plan] = []
            terminal = Terminal(outputs.stream, rerun_options(settings), verbose=verbose)
            watched.mark()
            with outputs.collecting_values(settings) as collecting:
                result = run.apply(paths, collecting, terminal, plans.append, outputs.runner_type)
                terminal.run_ended(result)
                code = outputs.write(result, rerun_options(settings))
            if result.interrupted:
                break
            watched.learn(plans, result)
            print("\nWatching for changes. Ctrl-C ends it.", file=outputs.stream, flush=True)
            changed = sorted(watched.wait())
            names = ", ".join(place(Position(str(file))) for file in changed[:3])
            more = ", ..." if len(changed) > 3 else ""
            print(f"\n{time.strftime('%X')} changed: {names}{more}", file=outputs.stream, flush=True)
    return code
