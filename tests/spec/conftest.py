import pytest

from specrun.results import CaseResult
from specrun.spec.case import Case
from specrun.spec.cases import load


@pytest.fixture
def load_text(write):
    def load_text(text, **sets):
        return load(str(write("spec.yaml", text)), sets)

    return load_text


@pytest.fixture
def cases(load_text):
    """The cases of a spec that has no mistake."""

    def cases(text, **sets):
        loaded = load_text(text, **sets)
        assert [entry.findings for entry in loaded if isinstance(entry, CaseResult)] == []
        return loaded

    return cases


@pytest.fixture
def case(cases):
    def case(text, **sets):
        (only,) = cases(text, **sets)
        return only

    return case


@pytest.fixture
def findings(load_text):
    """The findings of a spec that gives no case."""

    def findings(text, **sets):
        loaded = load_text(text, **sets)
        assert loaded and not any(isinstance(entry, Case) for entry in loaded)
        return [finding for entry in loaded for finding in entry.findings]

    return findings
