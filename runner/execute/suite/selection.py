"""Load specs, and pick the cases that the user asked for."""

from __future__ import annotations

import os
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
    """The selected cases in file order, with an error result in place of each one that cannot be loaded.

    If there are none, `why_none` explains why.
    """

    cases: tuple[Case | CaseResult, ...]
    why_none: str = ""

    @property
    def broken(self) -> tuple[CaseResult, ...]:
        return tuple(case for case in self.cases if isinstance(case, CaseResult))


def select_cases(paths: Sequence[str], case_filter: CaseFilter) -> SelectedCases:
    loaded = [case for spec in find_specs(paths) for case in load_spec(spec, case_filter)]
    if not loaded:
        return SelectedCases((), _why_nothing_loaded(paths))
    if unknown := unknown_params(loaded, case_filter):
        return SelectedCases((*(case for case in loaded if isinstance(case, CaseResult)), *unknown))
    matching = [case for case in loaded if _matches(case, case_filter)]
    if not matching:
        return SelectedCases((), _why_nothing_matches(loaded, case_filter))
    if not case_filter.shard:
        return SelectedCases(tuple(matching))
    number, count = case_filter.shard
    why_none = f"Shard {number}/{count} is empty: the suite has only {counted(len(matching), 'case')}."
    cases = _shard(matching, number, count)
    return SelectedCases(cases, "" if cases else why_none)


def load_spec(spec: str, case_filter: CaseFilter) -> list[Case | CaseResult]:
    try:
        return load(spec, case_filter.sets)
    except Exception as error:
        return [result_of_exception(error, Path(spec).stem, spec, Position(spec))]


def qualified_id(spec: str, case_id: str) -> str:
    """What `--case` takes to tell apart the cases of two specs that have the same id."""
    return f"{os.path.normpath(spec)}::{case_id}"


def _matches(case: Case | CaseResult, case_filter: CaseFilter) -> bool:
    named = (
        not (case_filter.keywords or case_filter.ids)
        or any(keyword in case.id for keyword in case_filter.keywords)
        or not case_filter.ids.isdisjoint((case.id, qualified_id(case.spec, case.id)))
    )
    if isinstance(case, CaseResult):
        # The tags of a broken case and the cases of a broken file are unknown, so they might match.
        return named or "[" not in case.id
    return named and (not case_filter.tags or any(tag in case.tags for tag in case_filter.tags))


def _shard(cases: list[Case | CaseResult], number: int, count: int) -> tuple[Case | CaseResult, ...]:
    """Select one shard by round robin in sorted order, so the order and spelling of paths do not matter."""
    files = {spec: Path(spec).resolve() for spec in {case.spec for case in cases}}
    ranked = sorted(range(len(cases)), key=lambda index: (files[cases[index].spec], cases[index].id))
    return tuple(cases[index] for index in sorted(ranked[number - 1 :: count]))


def unknown_params(loaded: list[Case | CaseResult], case_filter: CaseFilter) -> list[CaseResult]:
    """An error for each `--set` name that is not a param of any loaded case."""
    cases = [case for case in loaded if not isinstance(case, CaseResult)]
    if not case_filter.sets or not cases:
        return []
    known = dict.fromkeys(name for case in cases for name in case.params)
    findings = {
        name: Finding(
            "spec", f"--set names `{name}`, which is not a param", mend=suggest(name, known, "params")
        )
        for name in case_filter.sets
        if name not in known
    }
    return [CaseResult(f"--set {name}", cases[0].spec, "error", (found,)) for name, found in findings.items()]


def _why_nothing_loaded(paths: Sequence[str]) -> str:
    return (
        f"There is no case in {', '.join(paths) or 'an empty list of paths'}. "
        "Specs are .yaml or .yml files whose names do not begin with `_` or `.`."
    )


def _why_nothing_matches(loaded: list[Case | CaseResult], case_filter: CaseFilter) -> str:
    tags = dict.fromkeys(tag for case in loaded if not isinstance(case, CaseResult) for tag in case.tags)
    if case_filter.tags and not any(tag in tags for tag in case_filter.tags):
        return f"No case has the tag `{case_filter.tags[0]}`. {suggest(case_filter.tags[0], tags, 'tags')}"
    with_tag = " with that tag" if case_filter.tags else ""
    if case_filter.ids and not case_filter.keywords:
        ids = " or ".join(f"`{each}`" for each in sorted(case_filter.ids))
        return f"No case{with_tag} has the id {ids}. --list shows the ids, such as `{loaded[0].id}`."
    keywords = " or ".join(f"`{keyword}`" for keyword in case_filter.keywords)
    return f"No case{with_tag} has {keywords} in its id. --list shows the ids, such as `{loaded[0].id}`."
