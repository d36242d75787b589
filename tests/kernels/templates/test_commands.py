"""`specrun templates` and `specrun render`."""

import textwrap
from pathlib import Path

import pytest

from specrun.kernels.templates.description import built_in_names, find_template

pytestmark = pytest.mark.in_process

MAP = """
    matrix: {n: [2, 3]}
    modules: {main: {template: map, with: {to: y, formula: i * 2.5}}}
    buffers: {y: {type: f32, shape: n}}
    expect: {y: {formula: i * 2.5}}
"""


def test_every_template_is_listed_with_its_settings(command):
    listing = command("templates").stdout
    assert len(built_in_names()) == 10
    assert all(f"\n{name} " in f"\n{listing}" for name in built_in_names())
    assert "with: from, to, op, exclusive" in listing


def test_a_page_explains_the_settings_and_ends_with_the_example(command):
    page, example = command("templates", "scan").stdout.split("Example:\n")
    assert "[sum | min | max; default: sum]" in page
    assert textwrap.dedent(example) == find_template("scan", Path(), None).description.example


def test_every_example_passes(run_spec, device):
    examples = {name: find_template(name, Path(), None).description.example for name in built_in_names()}
    results = run_spec("---\n".join(f"name: {name}\n{text}" for name, text in examples.items()), device)
    assert {result.id: result.findings for result in results} == dict.fromkeys(examples, ())


def test_an_unknown_template_is_an_error(command):
    done = command("templates", "scna")
    assert (done.returncode, "Did you mean `scan`?" in done.stderr) == (2, True)


def test_render_prints_one_source_that_stands_alone(command, write, run_case):
    write("map.yaml", MAP)
    source = command("render", "map.yaml").stdout
    assert source.count("__global__") == 1
    write("map.cu", source)
    result = run_case(
        """
        modules: {main: {file: map.cu}}
        buffers: {y: {type: f32, shape: 3}}
        launches: [{kernel: map, threads: 256, args: [y, 3]}]
        expect: {y: [0, 2.5, 5]}
        """
    )
    assert result.status == "passed", result.findings


def test_render_reports_mistakes_apart_from_the_source(command, write):
    write("map.yaml", MAP.replace("to: y", "to: z"))
    done = command("render", "map.yaml")
    assert (done.returncode, done.stdout) == (2, "")
    assert "there is no buffer `z`" in done.stderr
