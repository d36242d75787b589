"""Declare the data of a spec's text, with no kernel and no device."""

import textwrap

import pytest

from specrun.data.contents import Contents
from specrun.data.declare import declare
from specrun.dtypes import Struct
from specrun.results import CaseResult, Problem
from specrun.spec.cases import load
from specrun.values import decode


@pytest.fixture
def contents_of(write):
    def contents_of(text, **given):
        (case,) = load(str(write("spec.yaml", textwrap.dedent(text))), {})
        if isinstance(case, CaseResult):
            raise Problem(*case.findings)
        return Contents(declare(case, given))

    return contents_of


@pytest.fixture
def numbers_of(contents_of):
    """The contents of a buffer `x` with these settings."""

    def numbers_of(settings, rest="", **given):
        data = contents_of(f"{rest}\nbuffers:\n  x: {{{settings}}}\n", **given).initial("x")
        return data.array if isinstance(data.type, Struct) else decode(data.type, data.array)

    return numbers_of


@pytest.fixture
def refusal_of(numbers_of):
    """The message for a buffer `x` with these settings."""

    def refusal_of(settings, rest="", kind="spec", **given):
        with pytest.raises(Problem) as raised:
            numbers_of(settings, rest, **given)
        (finding,) = raised.value.findings
        assert (finding.kind, finding.position.line > 0) == (kind, True)
        return finding.message

    return refusal_of
