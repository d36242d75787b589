"""Sentences about what is checked, and how closely."""

from __future__ import annotations

from collections.abc import Iterator

from specrun.data.dataset import Dataset
from specrun.dtypes import Scalar, leaves
from specrun.explain.data import contents, joined
from specrun.plan import expected
from specrun.plan.expected import Assertion, Check, Expectation, ToleranceSpec
from specrun.results import counted
from specrun.tolerance import DEFAULT_RTOL

_FAULTS = {
    "out_of_bounds": "reaches outside its memory",
    "misaligned": "makes a misaligned access",
    "trap": "stops at a failed `assert` or a trap",
    "timeout": "runs past its time limit",
    "race": "has two threads race for the same bytes",
    "uninitialized": "uses a value that was never written",
    "barrier": "has a barrier that some threads never reach",
    "ownership": "breaks a buffer's `owner`",
}


def about_verdict(verdict: expected.FinalChecks, dataset: Dataset) -> Iterator[str]:
    if fault := verdict.fault:
        where = f", in `{fault.buffer}`" if fault.buffer else ""
        yield f"The case passes only if a kernel {_FAULTS[fault.kind]}{where}."
        return
    yield from (about_check(check, dataset) for check in verdict.checks)
    if verdict.printed:
        lines = joined([f"`{line}`" for line in verdict.printed.lines])
        yield (
            f"The kernels must print {lines}, in any order, and no more."
            if lines
            else "Nothing may be printed."
        )
    if inputs := [f"`{name}`" for name, buffer in dataset.buffers.items() if buffer.read_only]:
        yield f"{joined(inputs)} must not change."


def about_check(check: Check, dataset: Dataset) -> str:
    if isinstance(check, Assertion):
        return f"`{check.formula}` must be true."
    sentences = [f"`{check.target.text}` must equal {_wanted(check, dataset)}.", _closeness(check, dataset)]
    if check.any_order:
        sentences.append("The order does not matter.")
    if amount := check.allowance.amount:
        share = (
            f"{amount:g}% of the values" if check.allowance.is_percentage else counted(int(amount), "value")
        )
        sentences.append(f"Up to {share} may be wrong.")
    return " ".join(sentences)


def _wanted(check: Expectation, dataset: Dataset) -> str:
    match check.wanted:
        case expected.ExpectedData(recipe):
            return contents(recipe)
        case expected.ExpectedFormula(formula):
            uses_data = formula.names & dataset.items.keys() and "final" not in formula.text
            return f"`{formula}`" + (", worked out from the data at the start" if uses_data else "")
        case expected.SameAs(other):
            return f"what `{other.text}` holds at that time"
        case expected.Unchanged():
            return "what it held at the start"
        case expected.Golden():
            return "the output that `--update` recorded"
        case expected.PythonReference(file, function):
            return f"what `{function}` in {file} returns, which needs `--allow-python`"


def _closeness(check: Expectation, dataset: Dataset) -> str:
    if check.leeway.exact:
        return "Every bit must be the same."
    scalars = _scalars(check, dataset)
    rules = {scalar.name: _rule(scalar, check.leeway) for scalar in scalars}
    if len(set(rules.values())) == 1:
        return f"Each value {next(iter(rules.values()))}."
    return " ".join(f"Each {name} value {rule}." for name, rule in rules.items())


def _scalars(check: Expectation, dataset: Dataset) -> list[Scalar]:
    """The types of the fields that the target takes in."""
    path = tuple(part.partition("[")[0].strip() for part in check.target.text.split(".")[1:])
    every = list(leaves(dataset.items[check.target.name].type))
    return [scalar for fields, scalar in every if fields[: len(path)] == path] or [
        scalar for _, scalar in every
    ]


def _rule(scalar: Scalar, leeway: ToleranceSpec) -> str:
    if not scalar.is_float:
        return "must match exactly"
    if not leeway.is_given:
        leeway = (
            ToleranceSpec(DEFAULT_RTOL[scalar.name]) if scalar.name in DEFAULT_RTOL else ToleranceSpec(ulp=1)
        )
    ways = []
    if leeway.rtol:
        floor = "that share of a typical value" if leeway.atol is None else leeway.atol and f"{leeway.atol:g}"
        ways.append(f"be off by {_share(leeway.rtol)}" + (f", plus {floor}" if floor else ""))
    elif leeway.atol:
        ways.append(f"be off by {leeway.atol:g}")
    if leeway.ulp:
        ways.append(f"be off by {counted(leeway.ulp, 'smallest step')} of {scalar.name}")
    if leeway.decimals is not None:
        ways.append(f"differ beyond {counted(leeway.decimals, 'decimal place')}")
    return f"may {', or '.join(ways)}" if ways else "must match exactly"


def _share(rtol: float) -> str:
    return f"1 part in {1 / rtol:,.0f}" if 1e-18 < rtol < 1e-3 else f"{rtol * 100:g}%"
