"""A pytest file for each spec, and a test for each of its cases."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from specrun.devices.protocol import DeviceMissing
from specrun.execute import settings
from specrun.execute.suite.discovery import SPEC_SUFFIXES, is_ignored
from specrun.execute.suite.run import SuiteRunner
from specrun.execute.suite.selection import load_spec, unknown_params
from specrun.execute.workers.local_backend import device_for_process
from specrun.pytest_plugin.recognition import looks_like_spec
from specrun.reports.findings import FindingRenderer
from specrun.reports.rerun import rerun_command
from specrun.reports.text import harmless, one_line
from specrun.results import CaseResult, counted
from specrun.spec.case import Case

# As marks, these tags would change how pytest runs a test.
_PYTESTS_OWN_MARKS = {"skip", "skipif", "xfail", "parametrize", "usefixtures", "filterwarnings"}


class SpecPlugin:
    """The hooks that collect specs, and the settings and runner that all their tests share."""

    def __init__(self, config: pytest.Config) -> None:
        option = config.option
        try:
            self.settings = settings.RunSettings(
                case_filter=settings.CaseFilter(sets=settings.read_sets(option.specrun_set or ())),
                device=settings.read_device(option.specrun_device),
                record="all" if option.specrun_update else None,
                sanitize=option.specrun_sanitize,
                fail_on_skip=option.specrun_fail_on_skip,
                allow_python=option.specrun_allow_python,
                strict=option.specrun_strict,
            )
        except settings.BadOption as error:
            raise pytest.UsageError(str(error)) from None
        self.loaded: list[Case | CaseResult] = []
        self._config = config

    @cached_property
    def runner(self) -> SuiteRunner:
        runner = SuiteRunner(replace(self.settings, device=self._own_device()))
        self._config.add_cleanup(runner.close)
        return runner

    def _own_device(self) -> str:
        """Each xdist worker takes the next GPU. A missing one is reported by the first test."""
        if worker := getattr(self._config, "workerinput", None):
            with suppress(DeviceMissing):
                return device_for_process(
                    self.settings.device, int(re.sub(r"\D", "", worker["workerid"]) or 0)
                )
        return self.settings.device

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> SpecFile | None:
        if file_path.suffix.lower() not in SPEC_SUFFIXES or _is_hidden(file_path, parent.session):
            return None
        if not (parent.session.isinitpath(file_path) or looks_like_spec(file_path)):
            return None
        return SpecFile.from_parent(parent, path=file_path, plugin=self)

    def pytest_collection_modifyitems(self) -> None:
        for result in unknown_params(self.loaded, self.settings.case_filter):
            raise pytest.UsageError(result.findings[0].message)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        """Print the devices, notes and warnings.

        They are read from the test reports, so that this works under xdist.
        """
        reports = [report for group in terminalreporter.stats.values() for report in group]
        properties = [pair for report in reports for pair in getattr(report, "user_properties", ())]
        for device in sorted({value for name, value in properties if name == "specrun_device"}):
            terminalreporter.line(f"specrun: ran on {device}")
        for note in dict.fromkeys(value for name, value in properties if name == "specrun_note"):
            terminalreporter.line(f"specrun: {note}")
        by_cause = dict(reversed([value for name, value in properties if name == "specrun_warning"]))
        if by_cause:
            terminalreporter.section(f"specrun: {counted(len(by_cause), 'warning')}", yellow=True)
            terminalreporter.line("\n\n".join(reversed(by_cause.values())))


def _is_hidden(path: Path, session: pytest.Session) -> bool:
    """Whether the file, or a folder between it and the path that the user gave, is ignored."""
    for part in (path, *path.parents):
        if session.isinitpath(part):
            return False
        if is_ignored(part.name):
            return True
    return False


class SpecFile(pytest.File):
    """A spec file, which yields one test for each case."""

    def __init__(self, *, plugin: SpecPlugin, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._plugin = plugin

    def collect(self) -> Iterator[CaseItem]:
        # The path stays absolute, since other tests may change the current folder.
        for case in load_spec(os.fspath(self.path), self._plugin.settings.case_filter):
            self._plugin.loaded.append(case)
            item = CaseItem.from_parent(self, name=one_line(case.id), case=case, plugin=self._plugin)
            for tag in () if isinstance(case, CaseResult) else case.tags:
                item.extra_keyword_matches.add(tag)
                if tag not in _PYTESTS_OWN_MARKS and re.fullmatch(r"[^\W_][\w.+-]*", tag):
                    self._register(tag)
                    item.add_marker(tag)
            yield item

    def _register(self, tag: str) -> None:
        if (line := f"{tag}: a tag in a spec") not in self.config.getini("markers"):
            self.config.addinivalue_line("markers", line)


class CaseItem(pytest.Item):
    """The test for one case."""

    def __init__(self, *, case: Case | CaseResult, plugin: SpecPlugin, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._case, self._plugin = case, plugin

    def runtest(self) -> None:
        result = self._case if isinstance(self._case, CaseResult) else self._run(self._case)
        if result.printed:
            self.add_report_section("call", "stdout", harmless(result.printed))
        self.user_properties += [("specrun_note", harmless(f"{self.name}: {note}")) for note in result.notes]
        self.user_properties += [
            ("specrun_warning", (repr(warning.cause), FindingRenderer().warning(warning, result.id)))
            for warning in result.warnings
        ]
        if result.status == "skipped":
            raise pytest.skip.Exception(one_line(result.reason), _use_item_location=True)
        if result.status == "xfailed":
            pytest.xfail(one_line(result.reason))
        if result.status != "passed":
            rerun = rerun_command(result, settings.rerun_options(self._plugin.settings))
            pytest.fail(f"{FindingRenderer().case(result)}\n  rerun: {rerun}", pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        line = 0 if isinstance(self._case, CaseResult) else max(0, self._case.position.line - 1)
        return self.path, line, self.name

    def _run(self, case: Case) -> CaseResult:
        runner = self._plugin.runner
        try:
            (result,) = runner.run([case])
        except DeviceMissing as missing:
            raise pytest.fail.Exception(str(missing), pytrace=False) from None
        target = runner.backend.target
        self.user_properties.append(("specrun_device", f"{target.kind}: {target.name}"))
        return result
