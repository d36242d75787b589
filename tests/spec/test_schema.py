import json
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

from specrun.resources import SCHEMAS
from specrun.spec.document.nodes import MapNode, ScalarNode
from specrun.spec.document.reader import read_file, read_text
from specrun.spec.models.base import keys_of
from specrun.spec.schema import schema_text, spec_models, spec_schema

ROOT = Path(__file__).parents[2]
SCHEMA = spec_schema()
VALIDATOR = Draft7Validator(SCHEMA)


def plain(node):
    if isinstance(node, ScalarNode):
        return node.value
    if isinstance(node, MapNode):
        return {key: plain(value) for key, value in node.items()}
    return [plain(item) for item in node]


def test_the_shipped_schema_is_current():
    shipped = (SCHEMAS / "spec.schema.json").read_text()
    assert shipped == schema_text(), "run: specrun schema > schemas/spec.schema.json"


def test_the_command_prints_a_valid_schema(command):
    printed = json.loads(command("schema").stdout)
    Draft7Validator.check_schema(printed)
    assert printed == SCHEMA


@pytest.mark.parametrize("model", list(spec_models()), ids=lambda model: model.__name__)
def test_every_key_has_a_description_and_an_example_that_both_readers_accept(model):
    for key, about in keys_of(model).items():
        assert about.description.endswith(".")
        Draft7Validator({"allOf": [about.form.schema], "definitions": SCHEMA["definitions"]}).validate(
            about.example
        )
        about.form.read(read_text(json.dumps(about.example), "example").documents[0], key)


def test_it_accepts_every_example_spec():
    paths = sorted((ROOT / "specs").rglob("*.yaml"))
    assert paths
    for path in paths:
        for document in read_file(str(path)).documents:
            VALIDATOR.validate(plain(document))


def test_it_accepts_every_key_and_short_form():
    for document in read_file(str(Path(__file__).with_name("every_key.yaml"))).documents:
        VALIDATOR.validate(plain(document))


@pytest.mark.parametrize(
    "spec",
    [
        {"bufers": {}},
        {"buffers": {"x": {"type": "f32", "valeus": [1]}}},
        {"buffers": {"x": [1, 2]}},
        {"launches": [{"kernel": "k", "threads": [1, 1, 1, 1]}]},
        {"expect": {"y": {"fill": 1, "exact": "yes"}}},
        {"expect_fault": "overflow"},
        {"version": 2},
    ],
)
def test_it_refuses_what_specrun_refuses(spec):
    assert not VALIDATOR.is_valid(spec)
