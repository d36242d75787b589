"""Checks the names of params, `let` values, buffers, arrays and loop variables, which share one namespace."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, cast

from specrun.formula.parsing.formula import RESERVED
from specrun.results import Finding, Position, Problem, suggest
from specrun.spec.document.nodes import PositionedDict
from specrun.spec.models.base import keys_of
from specrun.spec.models.expectations import ExpectationSpec
from specrun.spec.models.launches import LaunchSpec
from specrun.spec.models.spec import CaseBody

# For each name in use: what kind of thing it names, and its position.
_Taken = Mapping[str, tuple[str, Position]]


def check_names(body: CaseBody) -> None:
    groups: dict[str, PositionedDict[Any]] = {
        "a param": cast("PositionedDict[Any]", body.params).overridden_by(body.matrix),
        "a `let`": body.let,
        "a buffer": body.buffers,
        "an array": body.arrays,
    }
    taken: _Taken = {}
    findings: list[Finding] = []
    for noun, entries in groups.items():
        findings += _invalid_names(entries, noun, taken)
        taken = _with(taken, entries, noun)
    findings += _invalid_loop_names(body.launches, taken)
    findings += _stray_settings(body, taken)
    findings += _misspelt_words(body, taken)
    findings += _unknown_variations(body, taken)
    if findings:
        raise Problem(*findings)


def _stray_settings(body: CaseBody, taken: _Taken) -> Iterator[Finding]:
    """Find a key such as `atol` that is indented like the buffers under `expect`, and so looks like one."""
    for key in body.expect:
        if key in keys_of(ExpectationSpec) and key not in taken:
            mend = "Put it under the buffer's name, as in `y: {values: [1, 2], atol: 0.01}`."
            title = f"`{key}` belongs to the expectation of one buffer"
            yield Finding("spec", title, body.expect.where_key(key), mend=mend)


def _misspelt_words(body: CaseBody, taken: _Taken) -> Iterator[Finding]:
    """Find a misspelt `golden` or `unchanged`, which would be read as a formula."""
    for expectation in body.expect.values():
        formula = expectation.formula
        if formula and formula.as_name and formula.names and formula.as_name not in taken:
            mend = suggest(formula.as_name, ("golden", "unchanged", *taken), "words and names")
            yield Finding("spec", f"`{formula.as_name}` is not defined", formula.position, mend=mend)


def _unknown_variations(body: CaseBody, taken: _Taken) -> Iterator[Finding]:
    known = [name for name in taken if name not in body.let]
    for key in body.vary:
        name, at = key.partition(".")[0], body.vary.where_key(key)
        if name in body.let:
            mend = "Vary the params or buffers that its formula uses."
            yield Finding("spec", f"`{name}` is a `let`, which cannot vary by itself", at, mend=mend)
        elif name not in taken or (name != key and name not in (*body.buffers, *body.arrays)):
            mend = suggest(key, known, "params and buffers")
            yield Finding("spec", f"`vary` names `{key}`, which is not a param or a buffer", at, mend=mend)


def _with(taken: _Taken, entries: PositionedDict[Any], noun: str) -> _Taken:
    return {**taken, **{name: (noun, entries.where_key(name)) for name in entries}} if entries else taken


def _invalid_loop_names(launches: Iterable[LaunchSpec], taken: _Taken) -> Iterator[Finding]:
    for launch in launches:
        yield from _invalid_names(launch.for_, "a loop's counter", taken)
        if launch.launches:
            yield from _invalid_loop_names(launch.launches, _with(taken, launch.for_, "a loop's counter"))


def _invalid_names(entries: PositionedDict[Any], noun: str, taken: _Taken) -> Iterator[Finding]:
    for name in entries:
        at = entries.where_key(name)
        if name in RESERVED:
            title = f"{noun} cannot be called `{name}`, which has a meaning of its own in formulas"
            yield Finding("spec", title, at, mend="Choose another name.")
        elif not name.isidentifier():
            mend = "A name has only letters, digits and `_`, and does not start with a digit."
            yield Finding("spec", f"{noun} cannot be called `{name}`", at, mend=mend)
        elif name in taken:
            other, there = taken[name]
            place = f"line {there.line}" + ("" if there.file == at.file else f" of {there.file}")
            mend = "Rename one of them: a formula could not tell them apart."
            yield Finding("spec", f"`{name}` is already {other}, on {place}", at, mend=mend)
