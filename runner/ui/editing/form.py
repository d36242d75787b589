"""The form for a spec's text: sections of groups of fields. Keys that have no field stay in the text."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

import yaml

from specrun.scaffold.tolerances import tolerance_choice
from specrun.spec.document.yaml_text import KeyPath, YamlEntry, YamlText, flow_yaml
from specrun.spec.models.base import Key, SpecModel, key_of
from specrun.spec.models.data import BufferSpec
from specrun.spec.models.expectations import ExpectationSpec
from specrun.spec.models.launches import LaunchSpec
from specrun.spec.models.modules import ModuleSpec
from specrun.spec.models.variations import RangeSpec
from specrun.ui.advice import for_the_page
from specrun.ui.case_pages import Json

# For each key with a form: its heading, and the model that describes the keys of its entries.
_SECTIONS: dict[str, tuple[str, type[SpecModel] | None]] = {
    "params": ("Params", None),
    "matrix": ("Values to try", None),
    "cases": ("Cases", None),
    "let": ("Values that follow from the data", None),
    "modules": ("Code under test", ModuleSpec),
    "buffers": ("Data", BufferSpec),
    "arrays": ("Textures and surfaces", None),
    "launches": ("Launches and sizes", LaunchSpec),
    "expect": ("Expected values", ExpectationSpec),
    "vary": ("Ranges for specrun explore", RangeSpec),
}
_ALWAYS_SHOWN = ("params", "buffers", "expect")
# The keys of a spec that have one value each. They share the last section.
_SINGLE_KEYS = ("description", "tags")
_ITEM_NOUNS = {"launches": "Launch", "cases": "Case"}


def form_for(spec: YamlText) -> list[Json]:
    sections = []
    for document in (each for each in spec.documents if each.is_mapping):
        prefix = f"Spec {int(document.path[0]) + 1}: " if spec.documents[1:] else ""
        for key, (heading, model) in _SECTIONS.items():
            path = (*document.path, key)
            if (section := spec.find(path)) or key in _ALWAYS_SHOWN:
                groups = [_group(spec, entry, model) for entry in section.children()] if section else []
                sections.append({"heading": prefix + heading, "key": key, "path": path, "groups": groups})
        if groups := [
            _group(spec, each, None) for each in document.children() if each.path[-1] in _SINGLE_KEYS
        ]:
            sections.append({"heading": f"{prefix}About", "key": "", "path": (), "groups": groups})
    return sections


def path_at(spec: YamlText, offset: int) -> KeyPath:
    """The path of the innermost entry that contains a character of the text."""
    path: KeyPath = ()
    entries = spec.documents
    while found := next((each for each in entries if each.key_start <= offset <= each.end), None):
        path, entries = found.path, list(found.children())
    return path


def path_of_line(spec: YamlText, line: int) -> KeyPath:
    """The path of the entry whose key begins a line."""
    *above, own = [*spec.text.split("\n"), ""][:line]
    return path_at(spec, sum(len(each) + 1 for each in above) + len(own) - len(own.lstrip(" -")))


def _group(spec: YamlText, entry: YamlEntry, model: type[SpecModel] | None) -> Json:
    name, keys = entry.path[-1], _keys_of(model) if model else {}
    fields = [
        {
            "path": each.path,
            "line": spec.line_of(each),
            "label": " ".join(map(str, each.path[len(entry.path) :])),
            "text": each.node.value if isinstance(each.node, yaml.ScalarNode) else spec.source(each),
            **(keys.get(str(each.path[-1]), {}) if len(each.path) == len(entry.path) + 1 else {}),
        }
        for each in _editable(spec, entry)
    ]
    written = {each.path[-1] for each in entry.children()}
    return {
        "name": f"{_ITEM_NOUNS.get(str(entry.path[1]), 'Item')} {name + 1}"
        if isinstance(name, int)
        else name,
        "path": entry.path,
        "fields": fields,
        "more_keys": {
            key: each["about"] for key, each in keys.items() if key not in written and entry.is_mapping
        },
        "tolerance": tolerance_choice(spec, entry.path) if model is ExpectationSpec else None,
    }


def _editable(spec: YamlText, entry: YamlEntry) -> Iterator[YamlEntry]:
    """The values that fit on one line. One with an anchor or a tag is left to the YAML."""
    source = spec.source(entry)
    is_block = isinstance(entry.node, yaml.CollectionNode) and not entry.node.flow_style
    if entry.is_mapping or (is_block and all(each.is_mapping for each in entry.children())):
        for child in entry.children():
            yield from _editable(spec, child)
    elif source and not is_block and "\n" not in source and not source.startswith(("&", "!")):
        yield entry


@cache
def _keys_of(model: type[SpecModel]) -> dict[str, Json]:
    """Each key of a model, with the sentence and the example that the JSON Schema has for it."""
    return {
        key_of(name): {"about": for_the_page(key.description)[0], "example": _as_typed(key.example)}
        for name, field in model.model_fields.items()
        for key in field.metadata
        if isinstance(key, Key)
    }


def _as_typed(example: object) -> str:
    return example if isinstance(example, str) else flow_yaml(example)
