"""The values and tolerances that the user gives `init`, in place of those that it drafted."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from specrun.results import mistake, suggest
from specrun.scaffold.guesses import without_guess_about
from specrun.scaffold.tolerances import set_tolerance
from specrun.spec.document.yaml_text import KeyPath, YamlText, as_yaml

# Where a draft has its numbers. An argument that names a param is found as that param.
_PLACES: tuple[KeyPath, ...] = (
    (0, "params"),
    (0, "let"),
    (0, "launches", 0, "args"),
    (0, "modules", "main", "with"),
)


@dataclass(frozen=True)
class DraftOverrides:
    """The arguments of `--set`, by param or parameter, and of `--tolerance`, by output."""

    values: Mapping[str, str] = field(default_factory=dict)
    tolerances: Mapping[str, str] = field(default_factory=dict)

    def applied_to(self, text: str) -> str:
        for name, value in self.values.items():
            spec = YamlText(text)
            if not (path := (known := settable(spec)).get(name)):
                raise mistake(
                    f"the test has no number `{name}` to set", None, suggest(name, known, "numbers")
                )
            line = spec.line_of(spec.entry(path))
            text = without_guess_about(spec.with_value(path, as_yaml(value)), line)
        for name, choice in self.tolerances.items():
            if name not in (outputs := _keys_under(YamlText(text), (0, "expect"))):
                raise mistake(f"the test checks no output `{name}`", None, suggest(name, outputs, "outputs"))
            text = set_tolerance(text, outputs[name], choice)
        return text


def settable(spec: YamlText) -> dict[str, KeyPath]:
    """The path of each value that `--set` can replace, by its name."""
    data = _keys_under(spec, (0, "buffers")) | _keys_under(spec, (0, "arrays"))
    found = {name: path for place in reversed(_PLACES) for name, path in _keys_under(spec, place).items()}
    return {name: path for name, path in found.items() if spec.source(spec.entry(path)) not in data}


def _keys_under(spec: YamlText, path: KeyPath) -> dict[str, KeyPath]:
    section = spec.find(path)
    return (
        {str(each.path[-1]): each.path for each in section.children()}
        if section and section.is_mapping
        else {}
    )
