"""Whatever a file holds, loading it gives cases or findings."""

from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from specrun.results import CaseResult
from specrun.spec.cases import load

VALID = Path(__file__).with_name("every_key.yaml").read_text()
PIECES = [
    *"\n\t ,:-[]{}()<>\"'#&*!|?%@`\\=\0\u00a0\u201c\u201d\u2028\ufeffé",
    *(": ", "- ", "\n  ", "\n---\n", "<<: ", "*floats", "&a ", "*a", "{{ n }}", "!!str ", "|\n", "[]", "{}"),
    *("null", "true", "000", "1e999", ".nan", "-1", "0", "i", "n", "x", '""', "2 ** 99", "Particle"),
    *("extends: spec.yaml", "params", "matrix", "cases", "types", "values", "fields", "where", "texture"),
]
pieces = st.lists(st.sampled_from(PIECES), max_size=3).map("".join)
edits = st.lists(st.tuples(st.integers(0, len(VALID)), st.integers(0, 12), pieces), min_size=1, max_size=3)
seeded = settings(derandomize=True, deadline=None, max_examples=300, suppress_health_check=list(HealthCheck))


def check_loads(folder, content):
    path = folder / "spec.yaml"
    path.write_bytes(content)
    loaded = load(str(path), {})
    assert loaded
    for entry in loaded:
        if isinstance(entry, CaseResult):
            assert entry.findings
            for finding in entry.findings:
                assert finding.kind in ("spec", "limit")
                assert finding.position.line <= len(content.splitlines()) + 1


def test_the_spec_that_is_edited_loads():
    loaded = load(str(Path(__file__).with_name("every_key.yaml")), {})
    assert len(loaded) == 8 and not any(isinstance(entry, CaseResult) for entry in loaded)


@seeded
@given(edits)
def test_an_edited_spec_never_ends_in_a_traceback(tmp_path, changes):
    text = VALID
    for start, length, piece in changes:
        text = text[:start] + piece + text[start + length :]
    check_loads(tmp_path, text.encode())


@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join).map(str.encode) | st.binary(max_size=40))
def test_no_text_ends_in_a_traceback(tmp_path, content):
    check_loads(tmp_path, content)
