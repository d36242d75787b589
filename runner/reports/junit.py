"""Write the result of a run as JUnit XML, in the dialect that GitHub Actions, GitLab and Jenkins all read."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from specrun.reports.findings import FindingRenderer
from specrun.reports.rerun import entry_lines, rerun_command
from specrun.reports.text import harmless, one_line
from specrun.results import CaseResult, Finding, RunResult

# GitLab refuses a file over 30 MB, or a text over 10 MB. Escaping makes up to 6 bytes of one character.
_MAX_FILE_BYTES = 29_000_000
_MAX_TEXT = 1_000_000
_MAX_MESSAGE = 1000


def junit_report(run: RunResult, options: Sequence[str] = ()) -> str:
    renderer = FindingRenderer()
    cases = (*run.cases, *_case_for_the_run(run))
    root = Element("testsuites", _totals(cases), name="specrun")
    for spec, group in groupby(cases, lambda case: case.spec):
        members = list(group)
        suite = SubElement(root, "testsuite", _totals(members), name=one_line(spec))
        if run.device:
            device = f"{run.device.kind}: {one_line(run.device.name)}"
            SubElement(SubElement(suite, "properties"), "property", name="device", value=device)
        suite.extend([_testcase(case, renderer, options) for case in members])
    indent(root)
    return _within_limits(root)


def _within_limits(root: Element) -> str:
    """The document, with its longest texts shortened until it fits."""
    texts = {each: each.text or "" for each in root.iter() if each.tag in ("failure", "error", "system-out")}
    messages = {each: each.attrib["message"] for each in root.iter() if "message" in each.attrib}
    limit = _MAX_TEXT
    while True:
        # Measuring a document that is sure to be too large would be slow.
        if not limit or sum(min(len(text), limit) for text in texts.values()) <= _MAX_FILE_BYTES:
            for element, text in texts.items():
                element.text = _shortened(text, limit)
            for element, message in messages.items():
                element.set("message", _shortened(message, min(limit, _MAX_MESSAGE)))
            document = f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "unicode")}\n'
            if not limit or len(document.encode()) <= _MAX_FILE_BYTES:
                return document
        limit //= 2


def _shortened(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    kept = limit // 2
    return f"{text[:kept]} [{len(text) - 2 * kept:,} characters left out] {text[len(text) - kept :]}"


def _case_for_the_run(run: RunResult) -> tuple[CaseResult, ...]:
    """An extra error case for a run that was interrupted or never began, so the file shows no success."""
    title = "the run was interrupted" if run.interrupted else run.message
    return (CaseResult("run", "specrun", "error", (Finding("unsupported", title),)),) if title else ()


def _totals(cases: Sequence[CaseResult]) -> dict[str, str]:
    return {
        "tests": str(len(cases)),
        "failures": str(sum(case.status == "failed" for case in cases)),
        "errors": str(sum(case.status == "error" for case in cases)),
        "skipped": str(sum(case.status in ("skipped", "xfailed") for case in cases)),
        "time": f"{sum(case.seconds for case in cases):.3f}",
    }


def _testcase(case: CaseResult, renderer: FindingRenderer, options: Sequence[str]) -> Element:
    spec = one_line(case.spec)
    # Jenkins splits this name at its last dot, into a package and a class.
    classname = spec.removesuffix(".yaml").removesuffix(".yml").replace("/", ".").lstrip(".")
    names = {"name": one_line(case.id), "classname": classname, "file": spec}
    element = Element("testcase", names, time=f"{case.seconds:.3f}")
    if case.status in ("skipped", "xfailed"):
        prefix = "expected to fail: " if case.status == "xfailed" else ""
        SubElement(element, "skipped", message=prefix + one_line(case.reason))
    elif case.status != "passed":
        first = case.findings[0]
        if first.position and first.position.file == case.spec and first.position.line:
            element.set("line", str(first.position.line))
        tag = "failure" if case.status == "failed" else "error"
        failure = SubElement(element, tag, type=first.kind, message=one_line(first.title))
        rerun = f"  rerun: {rerun_command(case, options)}"
        failure.text = "\n".join([renderer.case(case), *entry_lines(case), rerun])
    warnings = (renderer.warning(warning, case.id) for warning in case.warnings)
    if output := "\n".join([*warnings, *case.notes, case.printed]).strip("\n"):
        SubElement(element, "system-out").text = harmless(output)
    return element
