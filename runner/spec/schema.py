"""Generates the JSON Schema of a spec from the models, so that editors can complete and check specs."""

import json
from collections.abc import Iterator
from typing import Any

from specrun.dtypes import ARRAY_FORMATS, SCALARS
from specrun.spec.models.base import Key, SpecModel, keys_of, required_keys_of
from specrun.spec.models.forms import Schema, any_of
from specrun.spec.models.spec import CaseBody, Spec

# Editors offer examples as completions. These keys may also name a param, so they have no fixed choices.
_COMPLETIONS = {"type": tuple(SCALARS), "format": tuple(ARRAY_FORMATS)}


def schema_text() -> str:
    return json.dumps(spec_schema(), indent=2) + "\n"


def spec_schema() -> Schema:
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "specrun spec",
        "description": "A test of GPU kernels: what runs, on what data, and what must hold afterwards.",
        **_definition(Spec),
        "definitions": {model.__name__: _definition(model) for model in spec_models() if model is not Spec},
    }


def spec_models(parent: type[SpecModel] = SpecModel) -> Iterator[type[SpecModel]]:
    """All models of the spec format. Templates use models too, which are excluded."""
    for model in sorted(parent.__subclasses__(), key=lambda model: model.__name__):
        if model.__module__.startswith("specrun.spec."):
            yield model
            yield from spec_models(model)


def _definition(model: type[SpecModel]) -> Schema:
    long_form: dict[str, Any] = {
        "type": "object",
        "properties": {key: _property(key, about) for key, about in keys_of(model).items()},
        "additionalProperties": False,
    }
    if required := required_keys_of(model):
        long_form["required"] = list(required)
    if issubclass(model, CaseBody):
        long_form["patternProperties"] = {"^x-": {"description": "Ignored: a home for anchors."}}
    return any_of(long_form, model.SHORT_FORM) if model.SHORT_FORM else long_form


def _property(key: str, about: Key) -> Schema:
    # Draft 7 ignores whatever stands beside a `$ref`.
    form = {"allOf": [about.form.schema]} if "$ref" in about.form.schema else about.form.schema
    others = (word for word in _COMPLETIONS.get(key, ()) if word != about.example)
    return {"description": about.description, "examples": [about.example, *others], **form}
