"""A bad formula gets a message at the right column, and never a traceback or a hang."""

import contextlib
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from specrun.formula.evaluation.evaluate import evaluate_condition, evaluate_integer
from specrun.formula.library.functions import FUNCTIONS, SPECIAL_FORMS
from specrun.formula.scope import Scope
from specrun.results import Problem
from tests.formula.working import formula, refusal, stored, value

NAMES = {"n": 1000, "x": stored("f32", np.arange(6)), "m": np.ones((2, 3)), "mode": "fast"}


@pytest.mark.parametrize(
    ("text", "culprit", "says"),
    [
        ("n + nn", "nn", "Did you mean `n`?"),
        ("1 + sqr(x)", "sqr", "Did you mean `sqrt`?"),
        ("1 + x ^ 2", "1 + x ^ 2", "`**`"),
        ("2 * mode", "mode", "`mode` is the word `fast`, not a number"),
        ("sqrt(mode) < 1", "mode", "`mode` is the word `fast`"),
        ("2 * factor", "factor", "under `params`"),
        ("n + x[2:9]", "x[2:9]", "beyond 6 values"),
        ("x[6]", "x[6]", "from 0 to 5"),
        ("x[n / 300]", "x[n / 300]", "`cdiv(a, b)`"),
        ("1 + (x + m)", "x + m", "[6] and [2, 3]"),
        ("m @ m", "m @ m", "as many columns"),
        ("sum(m, axis=2)", "sum(m, axis=2)", "no axis 2"),
        ("sum(m, dim=1)", "sum(m, dim=1)", "no argument `dim`"),
        ("min(n, 256)", "min(n, 256)", "`minimum(a, b)`"),
        ("max(x[:0])", "max(x[:0])", "no values"),
        ("n // (n - 1000)", "n // (n - 1000)", "divides by zero"),
        ("i + 1", "i", "has no meaning here"),
        ("final(x)", "final(x)", "`expect`"),
        ("np.sqrt(x)", "np.sqrt", "Write `sqrt(...)`"),
        ("x.__class__", "x.__class__", "has no `.__class__`"),
        ("len(__import__('os').getcwd())", "getcwd", "not a function"),
        ("2n", "2n", "`2 * n`"),
        ("1,000", ",", "without commas"),
        ("[1,000]", "000", "without commas"),
        ("n > 1 && n < 5", "&&", "Write `and`"),
        ("n \N{MULTIPLICATION SIGN} 2", "\N{MULTIPLICATION SIGN}", "Write `*`"),
        ("1 if n = 2 else 3", "=", "`==`"),
        ("1 if n", "if", "no `else`"),
        ("=2 * x", "=", "Leave out the `=`"),
        ("sum((x)", "(", "never closed"),
        ("n +", "+", "ends after"),
    ],
)
def test_a_mistake_is_pointed_at(text, culprit, says):
    finding, pointed_at = refusal(text, **NAMES)
    assert (finding.kind, pointed_at) == ("spec", culprit)
    assert says in finding.message


@pytest.mark.parametrize(
    "text",
    [
        *("9 ** 9 ** 9", "1 << 10 ** 12", "range(9) ** 10 ** 9", "prod(range(1, 10 ** 6))", "9" * 5000),
        *(
            "range(10 ** 15)",
            "range(10 ** 30)",
            "range(10 ** 6)[:, None] * range(10 ** 6)",
            "pad(x, 10 ** 13)",
        ),
        *("bincount([10 ** 14])", "tril(range(10 ** 6))", "tile(x, 10 ** 13)", "repeat(x, 10 ** 13)"),
        *("convolve(range(10 ** 6), range(10 ** 6))", "einsum('i,j,k->', range(n * n), range(n), range(n))"),
        *("m[zeros([10 ** 6, 1]), zeros(10 ** 6)]", "zeros([0, 10 ** 10, 10 ** 10])"),
        *("(" * 100 + "1" + ")" * 100, "-" * 5000 + "1", "x" + "[:]" * 5000, "1" + "+1" * 100_000),
    ],
    ids=lambda text: text[:40],
)
def test_huge_work_is_refused_before_it_starts(text):
    assert refusal(text, **NAMES)[0].kind == "limit"


def test_a_long_sum_is_no_deep_nesting():
    assert value("1" + " + 1" * 5000) == 5001


def test_a_whole_number_may_not_have_a_remainder():
    scope = Scope(NAMES)
    assert evaluate_integer(formula("n / 250"), scope, "`grid`") == 4
    with pytest.raises(Problem, match=r"(?s)`grid` must be a whole number, and is 3\.90625.*cdiv.*//"):
        evaluate_integer(formula("n / 256"), scope, "`grid`")


def test_a_condition_is_one_boolean():
    scope = Scope(NAMES)
    assert evaluate_condition(formula("n % 3"), scope) is True
    with pytest.raises(Problem, match=r"all\("):
        evaluate_condition(formula("x > 0"), scope)
    with pytest.raises(Problem, match="is the number 15"):
        evaluate_condition(formula("sum(x)"), scope, strict=True)


def is_numeric(result):
    """A Python number, or an array in one of the types that formulas compute in."""
    if not isinstance(result, np.ndarray):
        return type(result) in (bool, int, float, complex)
    if result.dtype == object:
        return all(type(item) is int for item in result.flat)
    return result.dtype.name in ("bool", "int64", "uint64", "float64", "complex128")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *(("n // 3", int), ("n / 250", float), ("n > 1", bool), ("2 ** -1", float), ("1j * 1j", complex)),
        *(("sum(x > 1)", int), ("floor(2.5)", float), ("u8(2.5)", int), ("true + true", int)),
        *(("x + 1", np.float64), ("i // 2", np.int64), ("i / 1", np.float64), ("x > 1", np.bool_)),
        *(("i + 2 ** 63", np.uint64), ("i + 2 ** 64", np.object_), ("x * 1j", np.complex128)),
    ],
)
def test_a_result_has_the_type_that_the_manual_gives_it(text, expected):
    result = value(text, (6,), **NAMES)
    assert (result.dtype.type if isinstance(result, np.ndarray) else type(result)) is expected


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.text("nxm01.e_ ()[],:'=<>!+-*/%@&|^~ifand\n\0é²٣{", max_size=12) | st.text(max_size=8))
def test_any_text_gives_a_value_or_a_problem(text):
    with contextlib.suppress(Problem):
        assert is_numeric(value(text, (6,), **NAMES))


LEAVES = (
    *("x", "m", "n", "i", "mode", "0", "1", "-1", "2", "0.5", "nan", "inf", "1j", "true", "null", "'same'"),
    *("[]", "[1, 2]", "[[1], [2, 3]]", "2 ** 63", "-2 ** 63", "10 ** 400", "[2 ** 70, -1]", "x[:0]", "1e300"),
)
OPERATORS = ("+", "-", "*", "/", "//", "%", "**", "@", "<<", ">>", "&", "^", "<", "==", "and", "or")
CALLED = (*FUNCTIONS, *SPECIAL_FORMS, "u8", "i128", "f16", "bf16", "c64", "bool")


def nonsense(rng, depth):
    if not depth or rng.random() < 0.2:
        return f"({rng.choice(LEAVES)})"
    a, b, c = (nonsense(rng, depth - 1) for _ in range(3))
    name, keyword = rng.choice(CALLED), rng.choice(("axis", "keepdims", "mode", "rtol", "ulp", "ddof"))
    calls = (f"{name}({a})", f"{name}({a}, {b})", f"{name}({a}, {b}, {c})", f"{name}({a}, {keyword}={b})")
    indexed = (
        f"{a}[{b}]",
        f"{a}[{b}:{c}]",
        f"{a}[{b}, {c}]",
        f"{a}[::{b}]",
        f"{a}.T",
        f"{a}.real",
        f"[{a}, {b}]",
    )
    others = (f"({a} if {b} else {c})", f"(-{a})", f"(~{a})", f"(not {a})")
    return rng.choice((*calls * 2, *indexed, *others, *[f"({a} {rng.choice(OPERATORS)} {b})"] * 6))


@pytest.mark.filterwarnings("error")
def test_any_well_formed_formula_gives_a_value_or_a_problem():
    rng, worked = random.Random(3), 0
    for number in range(12_000):
        with contextlib.suppress(Problem):
            text = nonsense(rng, 1 + number % 2)
            assert is_numeric(value(text, (6,), **NAMES)), text
            worked += 1
    assert worked > 2000
