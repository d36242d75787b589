"""An edit changes its own characters of a spec, and no others."""

import pytest
import yaml

from specrun.results import Problem
from specrun.ui.editing.editor import edit

BLOCK = "params:   # größe\n    n:  4   # four\n    m: 5\n\n# Next.\nexpect: {y: golden}\n"


@pytest.mark.parametrize(
    ("action", "path", "value", "old", "new"),
    [
        ("set", ("params", "n"), "n * 2", ":  4 ", ":  n * 2 "),
        ("set", ("params", "n"), "[1,2]", ":  4 ", ":  [1,2] "),
        ("add", ("params", "k"), "1e-3", "m: 5\n", "m: 5\n    k: 1e-3\n"),
        ("add", ("expect", "y[0]"), "1", "golden}", 'golden, "y[0]": 1}'),
        ("add", ("let", "k"), "1", "golden}\n", "golden}\nlet: {k: 1}\n"),
        ("remove", ("params", "n"), "", "    n:  4   # four\n", ""),
        ("remove", ("expect", "y"), "", "expect: {y: golden}\n", ""),
        ("tolerance", ("expect", "y"), "1%", "y: golden", "y: {golden: true, rtol: 0.01}"),
    ],
)
def test_only_the_edited_characters_change(action, path, value, old, new):
    assert edit(BLOCK, action, (0, *path), value)["text"] == BLOCK.replace(old, new)


@pytest.mark.parametrize(
    "typed", ["a, b", "x: 1", "1 # two", "[1], m: [2]", "[1", "*a", "{{ n }}", '"', "", "}"]
)
def test_typed_text_stays_one_value(typed):
    text = edit("params: {n: 1, k: 2}\n", "set", (0, "params", "n"), typed)["text"]
    assert yaml.safe_load(text) == {"params": {"n": typed, "k": 2}}


@pytest.mark.parametrize("key", "abc")
@pytest.mark.parametrize("text", ["l:\n- {a: 1, b: [2], c: 3}\n", "l:\n- a: 1\n  b:\n  - 2\n  c: 3\n"])
def test_any_key_can_be_removed(text, key):
    left = {name: value for name, value in {"a": 1, "b": [2], "c": 3}.items() if name != key}
    assert yaml.safe_load(edit(text, "remove", (0, "l", 0, key))["text"]) == {"l": [left]}


def test_a_value_that_an_alias_shares_has_no_field_and_is_not_added_twice():
    text = "params: {n: &size 4, m: *size, k: 1}\n"
    groups = edit(text, "read")["form"][0]["groups"]
    assert [field["text"] for group in groups for field in group["fields"]] == ["1"]
    with pytest.raises(Problem, match="already"):
        edit(text, "add", (0, "params", "k"), "2")


def test_a_grey_level_follows_the_scale_and_is_not_offered_where_its_size_is_unknown():
    text = "buffers: {y: {type: f32}}\nexpect: {y: {file: a.png, scale: 1 / 255, rtol: 1}}\n"
    path = (0, "expect", "y")
    assert edit(text, "tolerance", path, "grey-level")["text"] == text.replace("rtol: 1", "within: 1 / 255")
    with pytest.raises(Problem, match="not a tolerance"):
        edit(text.replace("a.png", "a.npy"), "tolerance", path, "grey-level")


@pytest.mark.parametrize(
    "text", ["```yaml\ncases:\n- params: {n: 1}\n```\n", "cases:\n\t\n- params: {n: 1}\n"]
)
def test_a_case_has_a_field_even_in_a_spec_that_was_pasted_from_a_chat(text):
    (cases,) = (section for section in edit(text, "read")["form"] if section["key"] == "cases")
    (field,) = cases["groups"][0]["fields"]
    assert (field["label"], field["line"]) == ("params n", 3)
    assert edit(text, "set", field["path"], "2")["text"] == text.replace("n: 1", "n: 2")


def test_a_tolerance_settles_only_the_guess_about_rounding():
    guess = "  # GUESS: The answers are in `B`.{}\n"
    text = "expect:\n{}  y: {{fill: 1, decimals: {}}}\n"
    drafted = text.format(guess.format(" The answers for `y` were\n  # rounded to 2 decimals."), 2)
    assert edit(drafted, "tolerance", (0, "expect", "y"), "4-decimals")["text"] == text.format(
        guess.format(""), 4
    )


def test_a_range_has_fields_and_goes_with_its_buffer():
    text = "buffers: {p: 1, x: 2}\nvary:\n  p.mass: {min: 1, max: 2}\n  x: [0, 1]  # flags\n"
    (section,) = (each for each in edit(text, "read")["form"] if each["key"] == "vary")
    assert [field["text"] for group in section["groups"] for field in group["fields"]] == ["1", "2", "[0, 1]"]
    assert "nan" in section["groups"][0]["more_keys"]
    assert (
        edit(text, "remove", (0, "buffers", "p"))["text"] == "buffers: {x: 2}\nvary:\n  x: [0, 1]  # flags\n"
    )
