import pytest

from specrun.results import CaseResult


def ids(cases):
    return [case.id for case in cases]


def test_cases_are_crossed_with_the_matrix_and_where_drops_some(cases):
    found = cases("""
        name: sum
        matrix: {n: [1, 2 ** 3], T: [float, unsigned char]}
        where: n > least
        cases:
          - {name: all, params: {least: 0}}
          - {name: large, params: {least: 1}}
    """)
    assert ids(found) == [
        *(f"sum[all,n={n},T={T}]" for n in (1, 8) for T in ("float", "unsigned char")),
        *(f"sum[large,n=8,T={T}]" for T in ("float", "unsigned char")),
    ]
    assert found[0].body is found[3].body


def test_overrides_go_extends_file_matrix_case_set(case, write):
    write("_base.yaml", "params: {a: 1, b: 1, c: 1, d: 1, e: 1, digits: 10000*a + 1000*b + 100*c + 10*d + e}")
    found = case(
        """
        extends: _base.yaml
        params: {b: 2, c: 2, d: 2, e: 2}
        matrix: {c: [3], d: [3, 33], e: [3, 33]}
        cases: [{name: one, params: {d: 4, e: 4}}]
        """,
        e="5",
    )
    assert (found.id, found.params["digits"]) == ("spec[one,c=3,d=4,e=5]", 12345)


def test_mappings_merge_one_level_down_and_lists_are_replaced(case, write):
    write(
        "base/_base.yaml",
        """
        name: base
        tags: [a]
        requires: {compute: 8.0, device: cuda}
        modules: {main: {file: k.cu}}
        buffers: {x: {type: f32, fill: 1, shape: 2}, y: {like: x}}
        assert: [true, true]
        """,
    )
    found = case("""
        extends: base/_base.yaml
        requires: {compute: 9.0}
        buffers: {x: {type: i32, file: x.npy}}
        assert: [false]
    """)
    body = found.body
    assert (found.id, found.tags, list(body.buffers), len(body.assert_)) == ("spec", ("a",), ["x", "y"], 1)
    assert (body.buffers["x"].kind, body.buffers["x"].shape) == ("file", None)
    assert (body.requires.device, body.requires.compute) == ("cuda", (9, 0))
    assert body.modules["main"].file.folder == body.buffers["x"].file.folder / "base"


def test_specs_cannot_extend_each_other_in_a_circle(findings, write):
    write("_other.yaml", "extends: spec.yaml")
    assert "leads back" in findings("extends: _other.yaml")[0].title


def test_a_mistake_in_the_base_points_at_the_base(findings, write):
    base = write("_base.yaml", "\nname: a\nbufers: {}")
    position = findings("extends: _base.yaml")[0].position
    assert (position.file, position.line) == (str(base), 2)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("n * 2", 8), ("2 ** 10", 1024), ("n", 4), ('"7"', 7), ("inf", float("inf")), ("sizeof(f64)", 8)],
        *[("range(n)", [0, 1, 2, 3]), ("[n, float, [1]]", [4, "float", [1]]), ("sizeof(Pair)", 16)],
        *[(word, word) for word in ("float", "unsigned char", "a-b.npy", "p", "max", "i", "float*", "no")],
        ('"x_{{ n }}.npy"', "x_4.npy"),
    ],
)
def test_text_is_a_formula_only_if_it_uses_a_param_or_is_constant(case, text, value):
    found = case(f"params:\n  p: {text}\n  n: 4\ntypes: {{Pair: {{a: u8, b: f64}}}}").params["p"]
    assert (found, type(found)) == (value, type(value))


def test_a_cast_waits_for_the_param_that_names_its_type(case):
    params = case('params: {n: T(300), max: "max([n, 1])", T: U, U: u8}').params
    assert (params["n"], params["max"]) == (44, 44)


def test_a_word_used_as_a_number_is_a_mistake(findings):
    (finding,) = findings("params:\n  n: many\n  m: n * 2")
    assert finding.position.line == 3 and "word" in finding.message


def test_params_in_a_circle_are_named(findings):
    assert findings("params: {a: b + 1, b: a + 1}")[0].detail == "`a` needs `b` needs `a`"


def test_an_axis_may_be_a_formula(cases):
    assert ids(cases("params: {top: 3}\nmatrix: {n: 2 ** range(top)}")) == [
        "spec[n=1]",
        "spec[n=2]",
        "spec[n=4]",
    ]


@pytest.mark.parametrize(
    ("sets", "wanted"),
    [
        ({"n": "5"}, ["spec[n=5]"]),
        ({"n": "[5, 6]"}, ["spec[n=5]", "spec[n=6]"]),
        ({"T": "unsigned int", "n": "2 * 4"}, ["spec[n=8,T=unsigned int]"]),
        ({"other": "1"}, ["spec[n=1]", "spec[n=2]"]),
    ],
)
def test_set_replaces_a_param_or_an_axis(cases, sets, wanted):
    assert ids(cases("params: {T: float}\nmatrix: {n: [1, 2]}", **sets)) == wanted


def test_set_gives_one_shape_to_an_axis_of_shapes(cases):
    assert ids(cases("matrix: {size: [[1, 2], [3, 4]]}", size="[5, 6]")) == ["spec[size=[5,6]]"]


@pytest.mark.parametrize(
    "text", ["matrix: {n: [1, 1]}", "cases: [{name: a}, {name: a}]", "tags: a\n---\ntags: b"]
)
def test_two_cases_with_one_id_are_a_mistake(findings, text):
    assert "two cases have the id" in findings(text)[0].title


def test_a_broken_document_or_combination_leaves_the_others(load_text):
    found = load_text("name: a\nbufers: {}\n---\nname: b\nmatrix: {n: [0, 1]}\nparams: {m: 1 // n}")
    assert [(entry.id, isinstance(entry, CaseResult)) for entry in found] == [
        ("a", True),
        ("b[n=0]", True),
        ("b[n=1]", False),
    ]


def test_a_mistake_that_every_combination_shares_is_reported_once(findings):
    assert len(findings("matrix: {n: range(100)}\nparams: {m: 1 // 0}")) == 1


def test_a_where_that_drops_everything_is_a_mistake(findings):
    assert "`where`" in findings("matrix: {n: [1, 2]}\nwhere: n > 2")[0].title


def test_structs_nest_in_any_order_and_use_params(case):
    structs = case("""
        params: {T: double, lanes: 3}
        types:
          Outer: {tag: u8, inner: Inner}
          Inner: {fields: {a: u8, b: "T[lanes]"}, align: 32}
    """).structs
    assert [field.offset for field in structs["Inner"].fields] == [0, 8]
    assert ([field.offset for field in structs["Outer"].fields], structs["Outer"].size) == ([0, 32], 64)


def test_a_struct_cannot_hold_itself(findings):
    assert "depends on itself" in findings("types: {Node: {next: Node}}")[0].title


@pytest.mark.parametrize(
    "text",
    [
        "params: {i: 1}",
        "params: {x: 1}\nbuffers: {x: {type: f32}}",
        "let: {x: 1}\narrays: {x: {format: f32}}",
        "buffers: {my-data: {type: f32}}",
        "params: {n: 1}\nlaunches: [{for: {n: [1]}, module: m}]",
        "launches: [{for: {k: [1]}, launches: [{for: {k: [1]}, module: m}]}]",
    ],
)
def test_names_are_unique_and_usable_in_formulas(findings, text):
    assert "name" in findings(text)[0].mend


def test_a_later_version_is_refused_by_name_and_alone(findings):
    (finding,) = findings("version: 2\nnew_key: 1")
    assert "version 2" in finding.title


def test_too_many_cases_after_where_are_refused_before_any_is_built(write, monkeypatch):
    from specrun.spec import cases

    monkeypatch.setattr(cases, "_cases_of", None)
    text = "matrix: {a: range(500), b: range(500), T: [f32]}\nwhere: a * 500 + b <= 100000 and b >= 0"
    (result,) = cases.load(str(write("spec.yaml", text)), {})
    assert result.findings[0].title == "this file gives more than 100,000 cases"
