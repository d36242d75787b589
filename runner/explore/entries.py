"""The entry of `cases` that repeats a try under `apply`, and adding it to the spec."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from specrun.encoding import decode_text
from specrun.explore.inputs.answers import TOLERANCES
from specrun.explore.inputs.nodes import WrittenNodes, changed, plain
from specrun.explore.inputs.space import InputSpace, TryInputs
from specrun.files import rewrite_text
from specrun.results import CaseResult, mistake
from specrun.spec.case import Case
from specrun.spec.cases import load
from specrun.spec.document.nodes import MapNode
from specrun.spec.document.yaml_text import YamlText, flow_yaml
from specrun.spec.files import documents_in, spec_of
from specrun.spec.models.sheet_keys import SheetParamSpec

# A spec without `cases` has one case, which needs an entry of its own once there are others.
_AS_WRITTEN = {"name": "as written"}


@dataclass(frozen=True)
class CaseEntry:
    """An entry for the `cases` of one document in the file `spec`.

    Its name is derived from its other keys.
    """

    spec: str
    document: int
    keys: Mapping[str, Any]

    @classmethod
    def of(cls, space: InputSpace, inputs: TryInputs, overridden: Collection[str]) -> CaseEntry:
        """The case's own entry, if it has one, with the try's params and data. `overridden` is from --set."""
        case, body = space.case, space.case.body
        own = space.written.at(case.position) if space.origin.entry else MapNode(case.position)
        params = inputs.setting.case.params
        named = (*body.matrix, *overridden, *inputs.setting.params)
        declarations, outdated = space.declarations(inputs), space.answers.missing
        sections: dict[str, Mapping[str, object]] = {
            "params": {name: value for name, value in params.items() if name in named},
            "buffers": {name: node for name, node in declarations.items() if name in body.buffers},
            "arrays": {name: node for name, node in declarations.items() if name in body.arrays},
            "expect": {
                key: changed(space.written.at(each.at), {"golden": True}, set(each.places) - set(TOLERANCES))
                if not each.places.keys().isdisjoint(TOLERANCES)
                else "golden"
                for key, each in body.expect.items()
                if each.kind != "golden" and any(each is other for other in outdated)
            },
        }
        merged = {
            key: changed(old if isinstance(old := own.get(key), MapNode) else MapNode(own.at), values)
            for key, values in sections.items()
            if values
        }
        keys = plain(changed(own, {**merged, **_row_condition(case)}, ("name", "description", "matrix")))
        assert isinstance(keys, dict)
        name = f"found {hashlib.sha256(flow_yaml(keys).encode()).hexdigest()[:6]}"
        return cls(case.spec, space.origin.document, {"name": name, **keys})

    def keep(self) -> bool:
        """Add it to its spec, and return False if it is there already. Raises `Problem` or `OSError`."""
        path, at = Path(self.spec).resolve(), (self.document, "cases")
        old = path.read_bytes()
        text, documents = decode_text(old), documents_in(self.spec)
        if len(documents) <= self.document:
            raise mistake("the file has changed since it was read", None)
        cases = spec_of(documents[self.document]).cases
        if any(each.name == self.keys["name"] for each in cases):
            return False
        earlier: list[Any] = []
        if not YamlText(text).find(at):
            # A list of its own replaces the one that the spec inherits.
            earlier = [plain(WrittenNodes().at(each.at)) for each in cases] or [_AS_WRITTEN]
        for item in (*earlier, self.keys):
            text = YamlText(text).with_item(at, item)
        if _valid_cases(self.spec, text) <= _valid_cases(self.spec, None):
            raise mistake("the spec would not be valid with it", None)
        rewrite_text(path, text, old)
        return True


def _row_condition(case: Case) -> dict[str, str]:
    """A param from a sheet's column chooses the rows, so the entry selects its value and does not set it."""
    from_sheets = (name for name, param in case.body.params.items() if isinstance(param, SheetParamSpec))
    values = {name: case.params[name] for name in from_sheets} if case.sheet_rows else {}
    parts = [f"{name} == {value!r}" for name, value in values.items() if not isinstance(value, list)]
    if parts and case.body.where_:
        parts.append(f"({case.body.where_.text})")
    return {"where": " and ".join(parts)} if parts else {}


def _valid_cases(spec: str, text: str | None) -> int:
    return sum(not isinstance(case, CaseResult) for case in load(spec, {}, text))
