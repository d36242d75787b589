"""Load specs, and pick the cases that the user asked for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from specrun.execute.case.internal_errors import result_of_exception
from specrun.execute.settings import CaseFilter
from specrun.execute.suite.discovery import find_specs
from specrun.results import CaseResult, Finding, Position, counted, suggest
from specrun.spec.case import Case
from specrun.spec.cases import load


@dataclass(frozen=True)
class SelectedCases:
    """Cases in the order of their files, with a result in place of each broken one."""

    cases: tuple[Case | CaseResult, ...]
    why_none: str = ""

    @property
    def broken(self) -> tuple[CaseResult, ...]:
        return tuple(case for case in self.cases if isinstance(case, CaseResult))


def select_cases(paths: Sequence[str], choice: CaseFilter) -> SelectedCases:
    loaded = [case for spec in find_specs(paths) for case in load_spec(spec, choice)]
    if not loaded:
        return SelectedCases((), _why_nothing_loaded(paths))
    if unknown := unknown_params(loaded, choice):
        return SelectedCases((*(case for case in loaded if isinstance(case, CaseResult)), *unknown))
    matching = [case for case in loaded if _matches(case, choice)]
    if not matching:
        return SelectedCases((), _why_nothing_matches(loaded, choice))
    if not choice.shard:
        return SelectedCases(tuple(matching))
    number, count = choice.shard
    why_none = f"Shard {number}/{count} is empty: the suite has only {counted(len(matching), 'case')}."
    cases = _shard(matching, number, count)
    return SelectedCases(cases, "" if cases else why_none)


def load_spec(spec: str, choice: CaseFilter) -> list[Case | CaseResult]:
    try:
        return load(spec, choice.sets)
    except Exception as error:
        return [result_of_exception(error, Path(spec).stem, spec, Position(spec))]


def _matches(case: Case | CaseResult, choice: CaseFilter) -> bool:
    named = not choice.keywords or any(keyword in case.id for keyword in choice.keywords)
    if isinstance(case, CaseResult):
        # A broken case's tags are unknown, as are a broken file's cases: they may be the ones meant.
        return named or "[" not in case.id
    return named and (not choice.tags or any(tag in case.tags for tag in choice.tags))


def _shard(cases: list[Case | CaseResult], number: int, count: int) -> tuple[Case | CaseResult, ...]:
    """Deal the cases out in sorted order, which depends on neither the order nor the spelling of paths."""
    files = {spec: Path(spec).resolve() for spec in {case.spec for case in cases}}
    ranked = sorted(range(len(cases)), key=lambda index: (files[cases[index].spec], cases[index].id))
    return tuple(cases[index] for index in sorted(ranked[number - 1 :: count]))


def unknown_params(loaded: list[Case | CaseResult], choice: CaseFilter) -> list[CaseResult]:
    cases = [case for case in loaded if not isinstance(case, CaseResult)]
    if not choice.sets or not cases:
        return []
    known = dict.fromkeys(name for case in cases for name in case.params)
    findings = {
        name: Finding("spec", f"--set names `{name}`, which is no param", mend=suggest(name, known, "params"))
        for name in choice.sets
        if name not in known
    }
    return [CaseResult(f"--set {name}", cases[0].spec, "error", (found,)) for name, found in findings.items()]


def _why_nothing_loaded(paths: Sequence[str]) -> str:
    return (
        f"There is no case in {', '.join(paths) or 'an empty list of paths'}. "
        "Specs are .yaml or .yml files whose names do not begin with `_` or `.`."
    )


def _why_nothing_matches(loaded: list[Case | CaseResult], choice: CaseFilter) -> str:
    tags = dict.fromkeys(tag for case in loaded if not isinstance(case, CaseResult) for tag in case.tags)
    if choice.tags and not any(tag in tags for tag in choice.tags):
        return f"No case has the tag `{choice.tags[0]}`. {suggest(choice.tags[0], tags, 'tags')}"
    keywords = " or ".join(f"`{keyword}`" for keyword in choice.keywords)
    with_tag = " with that tag" if choice.tags else ""
    return f"No case{with_tag} has {keywords} in its id. --list shows the ids, such as `{loaded[0].id}`."
