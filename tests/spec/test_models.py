import pytest

from specrun.spec.models import arguments


def test_each_kind_of_argument_has_its_class(case):
    found = case("""
        launches:
          - kernel: k
            threads: [n, 2]
            args: [n * 4, null, {u64: 5}, {cast: x}, {slice: x}, {texture: a, filter: linear}, {surface: a}]
    """)
    (launch,) = found.body.launches
    kinds = ["Formula", "Null", "Typed", "Cast", "Slice", "Texture", "Surface"]
    assert [type(argument).__name__ for argument in launch.args] == [f"{kind}Argument" for kind in kinds]
    assert (launch.args[5].filter, launch.args[5].address) == ("linear", "clamp")
    assert [formula.text for formula in launch.threads] == ["n", "2"]


def test_a_struct_field_may_hold_a_texture_and_may_be_called_texture(case):
    found = case("launches: [{kernel: k, threads: 1, args: [{Job: {texture: {texture: img}, out: null}}]}]")
    fields = found.body.launches[0].args[0].value
    assert isinstance(fields["texture"], arguments.TextureArgument) and fields["out"] is None


@pytest.mark.parametrize(
    ("short", "kind"),
    [
        ("[1, 2]", "values"),
        ("0", "fill"),
        ("golden", "golden"),
        ("unchanged", "unchanged"),
        ("2 * x", "formula"),
    ],
)
def test_short_expectations_become_the_long_form(case, short, kind):
    expectation = case(f"expect:\n  y[0:2]: {short}").body.expect["y[0:2]"]
    assert (expectation.kind, expectation.target.text, expectation.at.line) == (kind, "y[0:2]", 2)


def test_a_long_list_keeps_plain_numbers_and_each_position(case):
    items = "".join(f"      - {number}\n" for number in range(100_000))
    values = case(f"buffers:\n  x:\n    type: i32\n    values:\n{items}").body.buffers["x"].values
    assert values == list(range(100_000)) and values.where(99_999).line == 100_004


def test_defines_and_printed_lines_keep_their_text(case):
    body = case("""
        modules: {main: {file: k.cu, defines: {A: 1.0, B: 010, C: true, D: NULL, E: 1e3}}}
        expect_printed:
          - 1.50
          - sum: 007
          - "a, b"
    """).body
    assert [text.text for text in body.modules["main"].defines.values()] == [
        "1.0",
        "010",
        "true",
        "NULL",
        "1e3",
    ]
    assert body.expect_printed == ("1.50", "sum: 007", "a, b")


@pytest.mark.parametrize("source", ["random: {min: 0, max: 1, seed: 7}", "random: permutation, seed: 7"])
def test_a_seed_stands_inside_random_or_beside_it(case, source):
    assert case(f"buffers: {{x: {{type: i32, {source}}}}}").body.buffers["x"].random_seed.text == "7"


def test_requirements_are_read_as_people_write_them(case):
    requires = case("requires: {compute: 8.6, memory: 4GiB}").body.requires
    assert (requires.compute, requires.memory.text) == ((8, 6), str(4 * 2**30))


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("buffers: {x: {type: f32, fill: 1, values: [1]}}", "both `fill` and `values`"),
        ("buffers: {x: {shape: 1}}", "needs `type`"),
        ("buffers: {x: {type: f32, column: A}}", "without `file`"),
        ("buffers: {x: {type: f32, random: {min: 0}}}", "needs `max`"),
        ("buffers: {x: {type: f32, random: {min: 0, max: 1, std: 1}}}", "one way"),
        ("arrays: {x: {format: f32, pointers: [a]}}", "not a key of an array"),
        ("modules: {m: {file: a.cu, source: x}}", "both `file` and `source`"),
        ("launches: [{kernel: k, grid: 1, block: 1, threads: 1}]", "both `grid` and `threads`"),
        ("launches: [{kernel: k, threads: [1, 1, 1, 1]}]", "at most 3"),
        ("launches: [{kernel: k, threads: 1, cooperative: yes}]", "`true` or `false`"),
        ("expect: {y: {rtol: 1}}", "what to expect"),
        ("expect: {y: {golden: false}}", "what to expect"),
        ("expect: {y: {fill: 1, exact: true, atol: 1}}", "both `exact` and `atol`"),
        ("expect_fault: mismatch", "`out_of_bounds`"),
        ("xfail: {reason: r, kind: compile}", "`mismatch`"),
        ("skip: no", "takes a reason"),
        ("allow: [out_of_bounds]", "`race`"),
        ("cases: [{name: a, extends: b.yaml}]", "not a key of a case"),
    ],
)
def test_keys_that_do_not_fit_together_are_refused(findings, text, says):
    (finding,) = findings(text)
    assert says in finding.title


def test_mistakes_at_every_depth_are_reported_at_once(findings):
    found = findings("""
        tag: slow
        buffers:
          x: {type: f32, formula: 1 +}
          y: {type: f32, values: [1, 2 3, 4 5]}
        launches:
          - launches:
              - {kernel: k, threads: 1, args: [{texture: t, filter: cubic}]}
    """)
    assert [finding.position.line for finding in found] == [1, 3, 4, 4, 7]
