"""A user's template can do what a built-in one does, and its mistakes are reported at its own lines."""

from pathlib import Path

import pytest

from specrun.data.contents import Contents
from specrun.data.declare import declare
from specrun.kernels.templates import sandbox
from specrun.kernels.templates.render import render
from specrun.results import Problem
from specrun.spec.cases import load
from specrun.target import cpu_target

DATA = """
params: {n: 4, T: f16, flag: true, sizes: [1, 2]}
types: {Pair: {id: u8, pos: "f32[3]"}}
let: {ramp: range(6)}
buffers:
  x: {type: f32, shape: [2, 3], fill: 1}
  y: {like: x}
  values: {type: i16x2, shape: 5}
  empty: {type: f32, shape: 0}
  one: {type: u8, shape: 1}
  p: {type: Pair, shape: 6}
"""


@pytest.fixture
def rendered(write):
    def rendered(module):
        (case,) = load(str(write("spec.yaml", f"modules:\n  main: {module}{DATA}")), {})
        dataset = declare(case)
        return render("main", case.body.modules["main"], dataset, Contents(dataset).scope(), cpu_target())

    return rendered


@pytest.fixture
def own(write, rendered):
    def own(text, settings="{}"):
        write("own.cu.j2", text)
        return rendered(f"{{template: own.cu.j2, with: {settings}}}")

    return own


def finding_of(render, *arguments):
    with pytest.raises(Problem) as raised:
        render(*arguments)
    (finding,) = raised.value.findings
    return finding


@pytest.mark.parametrize(
    ("text", "want"),
    [
        ("{{ n }} {{ flag }} {{ sizes[1] }} {{ params.T }}", "4 true 2 f16"),
        ("{{ buffers.x.ctype }} {{ buffers.x.shape[1] }} {{ buffers.x.size }}", "float 3 6"),
        ("{{ buffers.values.ctype }} {{ buffers.values.count }}", "short2 10"),
        (
            "{% for f in types.Pair.fields %}{{ f.ctype }} {{ f.name }}@{{ f.offset }};{% endfor %}",
            "unsigned char id@0;float pos@4;",
        ),
        ("{{ half + 1 }} {{ name }} {{ word }} {{ listed | sum }}", "3 k_4 n 3"),
        ("{% macro m() %}\n  1\n{% endmacro %}#define A {{ m() | trim }} + 2", "#define A 1 + 2"),
        ("#define A \\\n  {% if flag %}{% endif %}\nint b;", "#define A \\\n\nint b;"),
        ("{{ type(T).ctype }} h;", "#include <cuda_fp16.h>\n\n__half h;"),
        ("{% raw %}int a[1][1] = {{1}};{% endraw %}", "int a[1][1] = {{1}};"),
    ],
)
def test_a_template_sees_params_types_buffers_and_settings(own, text, want):
    result = own(text, '{half: "{{ n / 2 }}", name: "k_{{ n }}", word: n, listed: "{{ sizes }}"}')
    assert (result.source.code.strip(), result.launches) == (want, None)


def test_each_rendered_line_knows_its_template_line(own, write):
    write("macros.j2", "{% macro twice(text) %}\n{{ text }}\n{{ text }}\n{% endmacro %}")
    source = own(
        '{% import "macros.j2" as m %}\n{% for k in range(2) %}\nk{{ k }}\n{% endfor %}{{ m.twice("t") }}last'
    ).source
    places = [(Path(at.file).name, at.line) for at in source.lines]
    lines = [pair for pair in zip(source.code.splitlines(), places, strict=True) if pair[0]]
    assert lines == [
        *(("k0", ("own.cu.j2", 3)), ("k1", ("own.cu.j2", 3))),
        *(("t", ("macros.j2", 2)), ("t", ("macros.j2", 3)), ("last", ("own.cu.j2", 4))),
    ]


@pytest.mark.parametrize(
    ("text", "want"),
    [
        ("a\n{%- for k in range(2) %}\nk{{ k }};\n{%- endfor %}\nb", [1, 3, 3, 5]),
        ("a\n{%- for k in range(2) %}\n  {{ k }}\n{%- endfor %}\nb", [1, 3, 3, 5]),
        ("a\n{%- if not flag %}\nb\n{%- else %}\nc\nd\n{%- endif %}\ne", [1, 5, 6, 8]),
        ("a\n{% if not flag %}\nb\n{% endif %}c{% if flag %};{% endif %}\n", [1, 4]),
    ],
)
def test_a_line_before_a_tag_that_strips_white_space_keeps_its_own_place(own, text, want):
    assert [at.line for at in own("//\n" + text).source.lines[1:]] == [line + 1 for line in want]


def test_a_changed_template_is_read_again(own):
    assert [own(text).source.code for text in ("a\n", "b\n")] == ["a\n", "b\n"]


def test_a_compile_error_points_at_the_template(run_case, write):
    write(
        "own.cu.j2",
        "{% for k in range(5) %}\nconstexpr int c{{ k }} = 1;\n{% endfor %}\n"
        "__global__ void k(int* y) { *y = c9; }\n",
    )
    result = run_case(
        """
        modules: {main: {template: own.cu.j2}}
        buffers: {y: {type: i32, shape: 1}}
        launches: [{kernel: k, threads: 1, args: [y]}]
        expect: {y: 1}
        """
    )
    (finding,) = result.findings
    assert (finding.kind, Path(finding.position.file).name, finding.position.line) == (
        "compile",
        "own.cu.j2",
        4,
    )


def test_a_function_that_is_not_there_is_reported_at_its_name_in_the_spec(run_case):
    result = run_case(
        """
        buffers: {y: {type: i32, shape: 1}}
        modules: {main: {template: function, with: {call: nope, from: [1], to: y}}}
        expect: {y: 1}
        """
    )
    (finding,) = result.findings
    assert (finding.kind, Path(finding.position.file).name, finding.position.line) == (
        "compile",
        "spec.yaml",
        2,
    )


def test_a_template_of_ones_own_brings_settings_scratch_and_launches(run_case, write, device):
    write(
        "twice.cu.j2",
        """
        {#---
        settings:
          from: {kind: input}
          to: {kind: output}
          step: {kind: whole, min: 1, default: 10}
        ---#}
        __global__ void add(const {{ from.ctype }}* x, {{ to.ctype }}* y) {
          y[threadIdx.x] = x[threadIdx.x] + {{ step }};
        }
        {% set between = scratch("between", from.type, from.shape) %}
        {% do launch("add", grid=1, block=to.size, args=[from, between]) %}
        {% do launch("add", grid=1, block=to.size, args=[between, to]) %}
        """,
    )
    result = run_case(
        """
        modules: {main: {template: twice.cu.j2, with: {from: main__between, to: y}}}
        buffers: {main__between: {type: i32, values: [1, 2]}, y: {type: i32, shape: 2}}
        expect: {y: [21, 22]}
        """,
        device,
    )
    assert result.status == "passed", result.findings


@pytest.mark.parametrize(
    ("line", "kind", "says"),
    [
        ("{{ sizez }}", "spec", "Did you mean `sizes`?"),
        ("{{ buffers.z.ctype }}", "spec", "`z` is undefined"),
        ("{% if nope %}{% endif %}", "spec", "`nope` is undefined"),
        ("{% for %}", "spec", "cannot be read"),
        ("int a[1][2] = {{1, 2}, {3}};", "spec", "{% raw %}"),
        ("{{ 1 // 0 }}", "spec", "divides by zero"),
        ("{{ T + 1 }}", "spec", "cannot be computed"),
        ("{{ ''.__class__.__mro__ }}", "spec", "sandbox"),
        ("{{ launch.__self__._settings }}", "spec", "sandbox"),
        ("{% include '../spec.yaml' %}", "spec", "cannot leave it"),
        ("{% do launch('k', thread=1) %}", "spec", "`threads`"),
        ("{% do scratch('s', 'f32', 1.5) %}", "spec", "whole numbers"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "limit", "too deeply"),
        (
            "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
            "limit",
            "seconds",
        ),
        ("{% for a in range(10 ** 9) %}{% endfor %}", "limit", "too large"),
        ("{{ 9 ** (9 ** 9) }}", "limit", "bits"),
        ("{{ 'a' * 10 ** 12 }}", "limit", "of text"),
        ("{{ 'a' | center(10 ** 12) }}", "limit", "of text"),
        ("{{ 'a'.ljust(10 ** 12) }}", "limit", "of text"),
        ("{{ '%999999999999d' % 1 }}", "limit", "too wide"),
        ("{{ '{:999999999999}'.format(1) }}", "limit", "too wide"),
        ("{{ [[0] * 10 ** 5] * 10 ** 5 }}", "limit", "of text"),
        (
            "{% set s = namespace(t='ab') %}{% for _ in range(60) %}{% set s.t = s.t ~ s.t %}{% endfor %}",
            "limit",
            "of text",
        ),
        ("{% for _ in range(9999) %}{{ 'a' * 10 ** 6 }}{% endfor %}", "limit", "of text"),
    ],
)
def test_a_mistake_in_a_template_is_reported_at_its_line(own, monkeypatch, line, kind, says):
    if says == "seconds":
        monkeypatch.setattr(sandbox, "MAX_SECONDS", 0.2)
    finding = finding_of(own, f"// one\n// two\n{line}\n// four\n")
    assert (finding.kind, Path(finding.position.file).name, finding.position.line) == (kind, "own.cu.j2", 3)
    assert says in finding.message


def test_a_mistake_in_a_description_is_reported_at_its_line(own):
    finding = finding_of(own, "{#---\nsettings:\n  to: {kind: outptu}\n---#}\n")
    assert (finding.position.line, finding.mend) == (3, "Did you mean `output`?")


@pytest.mark.parametrize(
    ("template", "settings", "says"),
    [
        ("reduse", "", "Did you mean `reduce`?"),
        ("nowhere.j2", "", "there is no file"),
        ("reduce", "form: x, to: one", "Did you mean `from`?"),
        ("reduce", "from: x", "needs `to`"),
        ("reduce", "from: xx, to: one", "Did you mean `x`?"),
        ("reduce", "from: x, to: one, op: mean", "`sum`, `min` or `max`"),
        ("reduce", "from: x, to: y", "the shape [1]"),
        ("reduce", "from: p, to: one", "needs numbers"),
        ("reduce", "from: empty, to: one, op: min", "is empty"),
        ("scan", "from: x, to: y, exclusive: yes", "`exclusive: true`"),
        ("transpose", "from: x, to: y", "the shape [3, 2]"),
        ("matmul", "a: x, b: x, to: y", "cannot be multiplied"),
        ("stencil", "from: x, to: x, weights: [[1]]", "overwritten"),
        ("stencil", "from: x, to: y, weights: [1, 2, 1]", "as many axes"),
        ("histogram", "from: x, to: y, min: 1, max: 1", "greater than `min`"),
        ("sample", "from: x, at: x, to: y", "takes an array"),
        ("chunked", "to: y, formula: 1, tile: 33", "from 1 to 32"),
        ("function", "call: 'f(0); g', from: [x], to: y", "a C++ name"),
        ("function", "call: f, from: [x, values], to: y", "has 5 elements"),
        ("map", "to: y, formula: x / sum(x)", "the `reduce` template"),
        ("map", "to: y, formula: x ^ 2", "`**`"),
        ("map", "to: y, formula: x + z", "`z` is not defined"),
        ("map", "to: y, formula: x + thread", "`thread` is not defined"),
        ("map", "to: y, formula: x.T", "the shape [3, 2]"),
        ("map", "to: y, formula: '(x + ramp[1])[0]'", "cannot index the result"),
        ("map", "to: x, formula: 'x[::-1]'", "while they are being written"),
        ("map", "to: one, formula: 256", "does not fit `one`"),
    ],
)
def test_settings_are_checked_like_the_rest_of_a_spec(rendered, template, settings, says):
    finding = finding_of(rendered, f"{{template: {template}, with: {{{settings}}}}}")
    assert (finding.kind, Path(finding.position.file).name, finding.position.line) == ("spec", "spec.yaml", 2)
    assert says in finding.message
