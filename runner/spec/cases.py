"""Expand a spec file into its cases."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from specrun.formula.evaluation.evaluate import evaluate_condition
from specrun.results import CaseResult, Finding, Position, Problem, mistake
from specrun.spec.case import Case
from specrun.spec.document.builder import MAX_MISTAKES
from specrun.spec.document.nodes import Node
from specrun.spec.files import documents_in, name_of, spec_of
from specrun.spec.matrix import Matrix, matrices_of, shown
from specrun.spec.models.spec import CaseBody
from specrun.spec.names import check_names
from specrun.spec.params import ParamResolver

MAX_CASES = 100_000
_MOST_BEFORE_WHERE = 10 * MAX_CASES


@dataclass(frozen=True)
class _CaseGroup:
    """The cases that share a body: one entry of `cases`, or a spec that has none."""

    spec: str
    name: str
    entry: tuple[str, ...]
    body: CaseBody
    matrix: Matrix

    def id_for(self, values: Mapping[str, object]) -> str:
        return _id(self.name, (*self.entry, *(f"{name}={shown(values[name])}" for name in self.matrix.shown)))


def load(path: str, sets: Mapping[str, str], text: str | None = None) -> list[Case | CaseResult]:
    """The cases of a file, with an error result in place of each invalid one.

    `sets` has the text of each `--set`. A spec ignores those that name none of its params.
    `text` is used in place of the file's contents, for a spec that is not saved yet.
    """
    try:
        documents = documents_in(path, text=text)
        groups = [group for document in documents for group in _case_groups(document, path, sets)]
        loaded = _expand(groups)
        if not loaded and not sets and isinstance(groups[0], _CaseGroup):
            mend = "Loosen the condition, or add values to `matrix` that meet it."
            raise mistake("`where` is never true, so no case would run", groups[0].body.where("where"), mend)
        return loaded
    except Problem as problem:
        return [_error(Path(path).stem, path, problem.findings)]


def _case_groups(document: Node, path: str, sets: Mapping[str, str]) -> Iterator[_CaseGroup | CaseResult]:
    name = name_of(document, path)
    try:
        spec = spec_of(document)
    except Problem as problem:
        yield _error(name, path, problem.findings)
        return
    for number, entry in enumerate(spec.cases or [None], 1):
        body = spec.overridden_by(entry) if entry else spec
        label = (entry.name or str(number),) if entry else ()
        try:
            check_names(body)
            yield from (_CaseGroup(path, name, label, body, each) for each in matrices_of(body, entry, sets))
        except Problem as problem:
            yield _error(_id(name, label), path, problem.findings)


def _expand(groups: list[_CaseGroup | CaseResult]) -> list[Case | CaseResult]:
    _check_count([group for group in groups if isinstance(group, _CaseGroup)])
    loaded: list[Case | CaseResult] = []
    first_with_id: dict[str, Case] = {}
    for group in groups:
        for case in _cases_of(group) if isinstance(group, _CaseGroup) else [group]:
            if isinstance(case, Case):
                _check_unique(case, first_with_id.setdefault(case.id, case))
                if len(loaded) >= MAX_CASES:
                    raise _too_many(case.body)
            loaded.append(case)
    return loaded


def _cases_of(group: _CaseGroup) -> Iterator[Case | CaseResult]:
    """Expand a group's matrix. An error that several combinations share is reported only for the first."""
    body = group.body
    reported: set[tuple[Finding, ...]] = set()
    for terms in group.matrix:
        resolver = ParamResolver(terms, body.types)
        try:
            if body.where_ and not evaluate_condition(body.where_, resolver.scope_for(body.where_)):
                continue
            params, structs = resolver.everything()
            case_id, rows = group.id_for(params), group.matrix.sheet_rows
            yield Case(case_id, group.spec, body.at, body.tags, params, structs, body, rows, terms)
        except Problem as problem:
            if problem.findings not in reported:
                yield _error(group.id_for(terms), group.spec, problem.findings)
            reported.add(problem.findings)


def _check_count(groups: list[_CaseGroup]) -> None:
    """Reject too many cases before any is built, as far as `where` allows counting them."""
    certain = possible = 0
    may_be_too_many = sum(group.matrix.size for group in groups) > MAX_CASES
    for group in groups if may_be_too_many else ():
        where, possible = group.body.where_, possible + group.matrix.size
        if possible <= _MOST_BEFORE_WHERE:
            certain += (group.matrix.count_where(where) or 0) if where else group.matrix.size
        if certain > MAX_CASES or possible > _MOST_BEFORE_WHERE:
            raise _too_many(group.body)


def _too_many(body: CaseBody) -> Problem:
    mend = "Shorten the lists under `matrix`: their lengths multiply."
    return mistake(f"this file gives more than {MAX_CASES:,} cases", body.where("matrix"), mend, kind="limit")


def _check_unique(case: Case, first: Case) -> None:
    if first is case:
        return
    title = f"two cases have the id `{case.id}`"
    if first.body is case.body:
        raise mistake(title, case.body.where("matrix"), "Remove the value that stands twice under `matrix`.")
    raise mistake(
        title, case.position, f"The first is on line {first.position.line}. Give each its own `name`."
    )


def _id(name: str, parts: tuple[str, ...]) -> str:
    return f"{name}[{','.join(parts)}]" if parts else name


def _error(case_id: str, path: str, findings: Iterable[Finding]) -> CaseResult:
    def place(finding: Finding) -> tuple[bool, str, int, int]:
        at = finding.position or Position(path)
        return finding.kind != "limit", at.file, at.line, at.column

    ordered = sorted(dict.fromkeys(findings), key=place)
    notes = ("There are more mistakes than are shown.",) if len(ordered) > MAX_MISTAKES else ()
    return CaseResult(case_id, path, "error", tuple(ordered[:MAX_MISTAKES]), notes=notes)
