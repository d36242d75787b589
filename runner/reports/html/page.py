"""Build the HTML report. The run is embedded as JSON, and page.js inserts its strings only as text."""

from __future__ import annotations

import base64
import hashlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, astuple
from importlib.resources import files

from jinja2 import Environment

from specrun.reports.coverage import one_sided_branches, totals
from specrun.reports.findings import place
from specrun.reports.rerun import rerun_command
from specrun.reports.source_lines import SourceFiles
from specrun.reports.text import harmless, one_line
from specrun.results import CaseResult, FileCoverage, Finding, Picture, Position, RunCoverage, RunResult

# The files that `specrun ui` uses too.
SHARED_SCRIPTS = ("viewers.js", "images.js", "findings.js")
SHARED_STYLE = "findings.css"

# A picture takes up to 60 kB. The limit keeps the page quick to open when many cases fail.
_MAX_PICTURES = 200
_MAX_IMAGE_BYTES = 40 << 20
_MAX_PRINTED = 10_000
_CONTEXT_LINES = 2


def html_report(
    run: RunResult, options: Sequence[str] | None = (), words: Mapping[str, str] | None = None
) -> str:
    """`options` are those of the rerun commands, or None for none. `words` replaces the names of statuses."""
    words = words or {}
    page_data = PageData(run, options)
    data = {
        "device": run.device and f"{run.device.kind}: {run.device.name}",
        "seconds": run.seconds,
        "message": "The run was interrupted." if run.interrupted else harmless(run.message),
        "summary": list(run.summary.items()),
        "warnings": len(run.warnings),
        "words": words,
        "cases": [page_data.case(case) for case in run.cases],
        "excerpts": page_data.excerpts,
        "coverage": run.coverage and _coverage(run.coverage),
    }
    page, style = _asset("page.html"), "\n".join(map(_asset, (SHARED_STYLE, "page.css")))
    script = "\n".join(['"use strict";', *map(_asset, (*SHARED_SCRIPTS, "page.js"))])
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    title = ", ".join(
        f"{count:,} {words.get(status, status)}" for status, count in run.summary.items() if count
    )
    template = Environment(autoescape=True, keep_trailing_newline=True).from_string(page)
    return template.render(title=title or "no cases", style=style, script=script, digest=digest, data=data)


def _coverage(coverage: RunCoverage) -> dict[str, object]:
    """For each file, every line with its number, its text, its state and a remark."""
    sources = SourceFiles()

    def listing(file: FileCoverage) -> list[tuple[int, str, str, str]]:
        remarks = one_sided_branches(file)
        states = {line: "run" if has_run else "not-run" for line, has_run in file.lines.items()}
        states |= dict.fromkeys(remarks, "one-sided")
        return [
            (line.number, line.before, states.get(line.number, ""), remarks.get(line.number, ""))
            for line in sources.around(Position(file.file, 1), max(file.lines) + _CONTEXT_LINES)
        ]

    listings = [
        {"name": place(Position(file.file)), "totals": totals([file]), "lines": listing(file)}
        for file in coverage.files
    ]
    return {"totals": totals(coverage.files), "notes": list(map(harmless, coverage.notes)), "files": listings}


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


class PageData:
    """Converts cases to the page's JSON. Source excerpts are shared, since many cases fail at one line.

    `may_quote` says whether the lines of a file may be shown.
    """

    def __init__(
        self,
        run: RunResult,
        options: Sequence[str] | None,
        may_quote: Callable[[str], bool] = lambda file: True,
    ) -> None:
        self._may_quote = may_quote
        self.excerpts: list[dict[str, object]] = []
        self._numbers: dict[Position, int] = {}
        self._sources = SourceFiles()
        self._options = options
        self._image_bytes = 0
        self._pictured = _pictures_to_show(run)

    def case(self, case: CaseResult) -> dict[str, object]:
        cut = "...\n" if len(case.printed) > _MAX_PRINTED else ""
        return {
            "id": one_line(case.id),
            "spec": one_line(case.spec),
            "status": case.status,
            "seconds": round(case.seconds, 4),
            "remarks": [harmless(remark) for remark in (case.reason, *case.notes) if remark],
            "printed": cut + harmless(case.printed[-_MAX_PRINTED:]),
            "findings": [self._finding(each) | self._image(each, case) for each in case.findings],
            "warnings": [self._finding(warning) for warning in case.warnings],
            "tries": case.exploration.tries if case.exploration else 0,
            "entry": harmless(case.exploration.entry) if case.exploration else "",
            "rerun": rerun_command(case, self._options)
            if case.findings and self._options is not None
            else "",
        }

    def _finding(self, finding: Finding) -> dict[str, object]:
        places = [("", finding.position), *((note.text, note.position) for note in finding.notes)]
        picture = finding.picture
        return {
            "kind": finding.kind,
            "title": harmless(finding.title),
            "detail": harmless(finding.detail),
            "mend": harmless(finding.mend),
            "places": [(harmless(text), self._excerpt(position)) for text, position in places if position],
            "picture": _picture(picture) if picture and id(picture) in self._pictured else bool(picture),
        }

    def _image(self, finding: Finding, case: CaseResult) -> dict[str, object]:
        """The full-size image of a mismatch, if it has one and the page has room for it."""
        title = finding.title.replace(" ", "")
        named = (table for table in case.tables if f"`{table.name.partition(' ')[0]}`" in title)
        table = min(named, key=lambda table: table.wrong != finding.count, default=None)
        if finding.kind not in ("mismatch", "unwritten"):
            return {}
        if not (table and (image := table.image)):
            return {}
        files = {side: getattr(image, side).read_bytes() for side in ("expected", "got", "difference")}
        if self._image_bytes + (size := sum(map(len, files.values()))) > _MAX_IMAGE_BYTES:
            return {}
        self._image_bytes += size
        sources = {
            side: f"data:image/png;base64,{base64.b64encode(png).decode()}" for side, png in files.items()
        }
        return {"image": asdict(image) | sources, "picture": False}

    def _excerpt(self, position: Position) -> int:
        if position not in self._numbers:
            self._numbers[position] = len(self.excerpts)
            around = self._sources.around(position, _CONTEXT_LINES) if self._may_quote(position.file) else []
            lines = [astuple(line) for line in around]
            self.excerpts.append({"place": place(position), "line": position.line, "lines": lines})
        return self._numbers[position]


def _pictures_to_show(run: RunResult) -> set[int]:
    """The ids of the pictures to include, taken from each spec in turn so that every spec gets some."""
    by_spec: dict[str, list[int]] = {}
    for case in run.cases:
        by_spec.setdefault(case.spec, []).extend(id(each.picture) for each in case.findings if each.picture)
    ranked = sorted(each for pictures in by_spec.values() for each in enumerate(pictures))
    return {picture for _, picture in ranked[:_MAX_PICTURES]}


def _picture(picture: Picture) -> dict[str, object]:
    return {
        "shape": picture.shape,
        "rows": picture.rows,
        "columns": picture.columns,
        "want": [_number(value) for value in picture.want],
        "got": [_number(value) for value in picture.got],
        # The difference is computed before rounding, which could hide a small one.
        "off": [
            _number(got - want) if got != want and (wrong or math.isfinite(want)) else 0
            for got, want, wrong in zip(picture.got, picture.want, picture.wrong, strict=True)
        ],
        "wrong": picture.wrong,
    }


def _number(value: float) -> float | str:
    """A rounded number. JSON has no NaN or infinity, so those become strings that JavaScript can convert."""
    if math.isfinite(value):
        return float(f"{value:.7g}")
    return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
