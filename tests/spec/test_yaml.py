import math

import pytest

from specrun.results import Position
from specrun.spec.cases import load
from specrun.spec.document.reader import read_text


def document(text):
    reading = read_text(text, "spec.yaml")
    assert reading.findings == []
    return reading.documents[0]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("1e-5", 1e-5), ("2E5", 2e5), ("010", 10), ("008", 8), ("0x10", 16), ("0o17", 15), ("-.5", -0.5)],
        *[("-.inf", -math.inf), ("true", True), ("FALSE", False), ("~", None), (str(2**128), 2**128)],
        *[(word, word) for word in ("no", "on", "y", "off", "1:30", "2001-01-01", "1_000")],
        *[('"5"', "5"), ("!!str 5", "5"), ("!!bool true", True), ("!!int 5", 5)],
    ],
)
def test_scalars_follow_yaml_1_2(text, value):
    found = document(f"key: {text}")["key"].value
    assert (found, type(found)) == (value, type(value))


def test_positions_count_letters_and_lie_inside_quotes():
    root = document('größe: {a: "x + 1", b: [10, 200]}\nsource: |\n\n  int x;\n')
    assert root["größe"]["a"].at == Position("spec.yaml", 1, 13, 5)
    assert root["größe"]["b"].where(1) == Position("spec.yaml", 1, 29, 3)
    assert root["größe"].where_key("b") == Position("spec.yaml", 1, 21, 1)
    assert root["source"].at.line == 3


def test_own_keys_win_over_merged_ones_and_earlier_merges_over_later():
    root = document("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}")
    assert {key: atom.value for key, atom in root["c"].items()} == {"x": 3, "y": 1, "z": 2}
    assert root["c"].where("z").line == 2


@pytest.mark.parametrize(
    ("line", "mended"),
    [
        ("x: {formula: sum(x, axis=1)}", 'x: {formula: "sum(x, axis=1)"}'),
        ("x: {formula: a[0] + 1, atol: 1}", 'x: {formula: "a[0] + 1", atol: 1}'),
        ("args: [n, x[16:48], y]", 'args: [n, "x[16:48]", y]'),
        ("args: [x[3:], y]", 'args: ["x[3:]", y]'),
        ("args: [x[:3], y]", 'args: ["x[:3]", y]'),
        ("args: [max(a, b)]", 'args: ["max(a, b)"]'),
        ("args: [{slice: x[1:2]}]", 'args: [{slice: "x[1:2]"}]'),
        ("expect: {y[0:2]: [1, 2]}", 'expect: {"y[0:2]": [1, 2]}'),
        ("P: {pos: f32[3]}", 'P: {pos: "f32[3]"}'),
        ("x: {formula: einsum('ij,jk', a, b)}", "x: {formula: \"einsum('ij,jk', a, b)\"}"),
        ("- {kernel: sum<float, 256>, grid: 1}", '- {kernel: "sum<float, 256>", grid: 1}'),
        ("- {kernel: sum<float, {{ n }}>}", '- {kernel: "sum<float, {{ n }}>"}'),
        ("- {kernel: sum<{{ T }}>}", '- {kernel: "sum<{{ T }}>"}'),
        ("- {kernel: twin(int*, int)}", '- {kernel: "twin(int*, int)"}'),
        ("file: {{ name }}.npy", 'file: "{{ name }}.npy"'),
        ("with: {op: {{ op }}}", 'with: {op: "{{ op }}"}'),
        ("formula: [1, 2] * x", 'formula: "[1, 2] * x"'),
        ("x: {formula: [1, 2] * x, atol: 1}", 'x: {formula: "[1, 2] * x", atol: 1}'),
        ("x: {type:f32}", "x: {type: f32}"),
        ("x: {shape:[1, 2]}", "x: {shape: [1, 2]}"),
        ("shape: [1,000]", "shape: [1000]"),
        ("x: {shape: 1,000,000}", "x: {shape: 1000000}"),
        ("x: {fill: 0,5}", "x: {fill: 0.5}"),
        ("file: \u201ca.cu\u201d", 'file: "a.cu"'),
        ("description: note: it adds, then scales", 'description: "note: it adds, then scales"'),
    ],
)
def test_a_slip_is_shown_with_the_line_as_it_was_meant(line, mended):
    (finding,) = read_text(line, "spec.yaml").findings
    assert finding.mend.endswith(f"`{mended}`")
    assert read_text(mended, "spec.yaml").findings == []


@pytest.mark.parametrize(
    "text", ["[1,0,2]", "[1,0.5]", "[1, 000]", "[a<b, c>d]", "[f(x), g(y)]", "{a: x < y, b: 1}", "[a::b, c]"]
)
def test_what_only_looks_like_a_slip_is_read(text):
    assert len(document(text)) == text.count(",") + 1


def test_slips_and_unknown_keys_are_reported_together(findings):
    found = findings("""
        buffers:
          x: {type:f32, formula: maximum(i, 2)}
          y: {type: f32, shap: 3}
          y: {type: f32}
        launches:
        expect: {x: {fill: 1, exact: yes}}
    """)
    assert [finding.position.line for finding in found] == [2, 2, 3, 4, 5, 6]


def test_a_slip_does_not_shift_the_carets_after_it(findings):
    line = "buffers: {x: {type:f32, formula: max(i, 2), shap: 3}}"
    columns = [finding.position.column for finding in findings(line)]
    assert columns == [line.index(word) + 1 for word in ("type", "max", "shap")]


CLEAN = "params:\n  n: 3\n\nmodules:\n  main:\n    source: |\n      int a;\n      int b;\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\n\n", "\n\t\n").encode(),
        CLEAN.replace("n: 3", "n :\t3\t ").encode(),
        CLEAN.encode() + b"---\n",
        CLEAN.encode() + b"...\n",
    ],
)
def test_a_file_saved_another_way_reads_the_same(case, saved):
    found = case(saved)
    source = found.body.modules["main"].source
    assert (found.params, source.text, source.at.line) == ({"n": 3}, "int a;\nint b;\n", 7)


def test_a_spec_copied_with_both_fences_is_read_as_it_is():
    from specrun.spec.document.reader import read_text

    parsed = read_text("```yaml\nname: a\n```\n", "a.yaml")
    assert not parsed.findings and parsed.documents[0].where("name").line == 2


def test_utf16_without_a_byte_order_mark_is_named_as_the_cause(findings):
    (finding,) = findings(("# größe\n" + CLEAN).encode("utf-16-le"))
    assert "UTF-8" in finding.mend


def alias_bomb():
    levels = (f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 12))
    return "\n".join(("x-0: &a0 [1]", *levels))


def deep_aliases():
    return "\n".join(("x-0: &a0 [1]", *(f"x-{n}: &a{n} [*a{n - 1}]" for n in range(1, 100))))


@pytest.mark.parametrize(
    "make",
    [
        alias_bomb,
        deep_aliases,
        lambda: "params: " + "[" * 100_000,
        lambda: "#" * (16 * 2**20 + 1),
        lambda: "matrix: {a: range(1000), b: range(1000)}",
        lambda: "matrix: {a: range(10 ** 12)}",
        lambda: "params: {n: " + "9" * 200_000 + "}",
        lambda: "params:\n" + "".join(f"  p{n}: p{n + 1} + 1\n" for n in range(500)) + "  p500: 1",
        lambda: "types:\n  T0: {a: u8}\n" + "".join(f"  T{n + 1}: {{a: T{n}, b: T{n}}}\n" for n in range(40)),
    ],
)
def test_input_past_a_limit_is_refused_as_a_limit(findings, make):
    assert findings(make())[0].kind == "limit"


def test_an_alias_to_itself_is_a_mistake(findings):
    assert "`*a`" in findings("params: &a {n: *a}")[0].title


def test_python_tags_are_refused(findings):
    assert "tag" in findings("name: !!python/object/apply:os.getcwd []")[0].title


def test_a_missing_file_and_a_folder_are_errors(tmp_path):
    assert "there is no file" in load(str(tmp_path / "none.yaml"), {})[0].findings[0].title
    assert "is not a file" in load(str(tmp_path), {})[0].findings[0].title
