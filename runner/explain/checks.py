"""Sentences that describe a case's checks and their tolerances."""

from __future__ import annotations

from collections.abc import Iterator

from specrun.data.dataset import Dataset
from specrun.dtypes import Scalar, leaves
from specrun.explain.data import describe_contents, join_words
from specrun.plan import expected
from specrun.plan.expected import Assertion, Check, Expectation, ToleranceSpec
from specrun.results import counted
from specrun.tolerance import DEFAULT_RTOL

_FAULTS = {
    "out_of_bounds": "reads or writes outside its buffers",
    "misaligned": "reads or writes at a misaligned address",
    "trap": "stops at a failed `assert` or a trap",
    "timeout": "runs past its time limit",
    "race": "has a race, in which two threads use the same memory in no fixed order and one writes it",
    "uninitialized": "uses a value that was never written",
    "barrier": "has a barrier that some threads never reach",
    "ownership": "lets an element have more writers than the buffer's `owner` allows",
}


def describe_final_checks(verdict: expected.FinalChecks, dataset: Dataset) -> Iterator[str]:
    if fault := verdict.fault:
        where = f", in `{fault.buffer}`" if fault.buffer else ""
        yield f"The case passes only if a kernel {_FAULTS[fault.kind]}{where}."
        return
    yield from (describe_check(check, dataset) for check in verdict.checks)
    if verdict.printed:
        lines = join_words([f"`{line}`" for line in verdict.printed.lines])
        yield (
            f"The kernels must print {lines}, in any order, and nothing else."
            if lines
            else "The kernels must print nothing."
        )
    if inputs := [f"`{name}`" for name, buffer in dataset.buffers.items() if buffer.read_only]:
        yield f"{join_words(inputs)} must not change."


def describe_check(check: Check, dataset: Dataset) -> str:
    if isinstance(check, Assertion):
        return f"`{check.formula}` must be true."
    sentences = [
        f"`{check.target.text}` must equal {_expected_values(check, dataset)}.",
        _describe_tolerance(check, dataset),
    ]
    if check.any_order:
        sentences.append("The order does not matter.")
    if amount := check.allowance.amount:
        share = (
            f"{amount:g}% of the values" if check.allowance.is_percentage else counted(int(amount), "value")
        )
        sentences.append(f"Up to {share} may be wrong.")
    return " ".join(sentences)


def _expected_values(check: Expectation, dataset: Dataset) -> str:
    match check.expected:
        case expected.ExpectedData(recipe):
            return describe_contents(recipe)
        case expected.ExpectedFormula(formula):
            uses_data = formula.names & dataset.items.keys() and "final" not in formula.text
            return f"`{formula}`" + (", computed from the starting values" if uses_data else "")
        case expected.SameAs(other):
            return f"the values that `{other.text}` has at that point"
        case expected.Unchanged():
            return "its own starting values"
        case expected.Golden():
            return "its golden, which is the output that `--update` recorded"
        case expected.PythonReference(file, function):
            return f"the result of the Python function `{function}` in {file} (this needs `--allow-python`)"


def _describe_tolerance(check: Expectation, dataset: Dataset) -> str:
    if check.tolerance.exact:
        return "Every bit must be the same."
    scalars = _scalars(check, dataset)
    rules = {scalar.name: _tolerance_phrase(scalar, check.tolerance) for scalar in scalars}
    if len(set(rules.values())) == 1:
        return f"Each value {next(iter(rules.values()))}."
    return " ".join(f"Each {name} value {rule}." for name, rule in rules.items())


def _scalars(check: Expectation, dataset: Dataset) -> list[Scalar]:
    """The scalar types of the fields that the check covers."""
    path = tuple(part.partition("[")[0].strip() for part in check.target.text.split(".")[1:])
    every = list(leaves(dataset.items[check.target.name].type))
    return [scalar for fields, scalar in every if fields[: len(path)] == path] or [
        scalar for _, scalar in every
    ]


def _tolerance_phrase(scalar: Scalar, tolerance: ToleranceSpec) -> str:
    """The end of a sentence that begins "Each value"."""
    if not scalar.is_float:
        most = int(tolerance.within or 0) if scalar.kind in ("int", "uint") else 0
        return f"may be off by {most:,}" if most else "must match exactly"
    if not tolerance.is_given:
        tolerance = (
            ToleranceSpec(DEFAULT_RTOL[scalar.name]) if scalar.name in DEFAULT_RTOL else ToleranceSpec(ulp=1)
        )
    ways = []
    amount = f"its own element of `{tolerance.atol_formula}`" if tolerance.atol_formula else ""
    amount = amount or (f"{tolerance.atol:g}" if tolerance.atol else "")
    if tolerance.rtol:
        share = _share(tolerance.rtol)
        if tolerance.atol is None:
            amount = f"at most {share} of a typical value (less for much smaller values)"
        ways.append(f"be off by {share} of its expected value" + (f", plus {amount}" if amount else ""))
    elif amount:
        ways.append(f"be off by {amount}")
    if tolerance.ulp:
        ways.append(f"be off by {counted(tolerance.ulp, 'step')} between neighbouring {scalar.name} values")
    if tolerance.decimals is not None:
        ways.append(f"differ only after {counted(tolerance.decimals, 'decimal place')}")
    return f"may {', or '.join(ways)}" if ways else "must match exactly"


def _share(rtol: float) -> str:
    return f"1 part in {1 / rtol:,.0f}" if 1e-18 < rtol < 1e-3 else f"{rtol * 100:g}%"
