"""Tolerances in words, and the keys of an expectation that each stands for."""

from __future__ import annotations

from pathlib import Path

from specrun.data.images import IMAGE_SUFFIXES
from specrun.dtypes import Scalar, base_type, find_type
from specrun.results import mistake
from specrun.scaffold.guesses import without_guess_about
from specrun.spec.document.yaml_text import KeyPath, YamlEntry, YamlText

_KEYS = ("rtol", "atol", "within", "ulp", "decimals", "exact")
# The guesses that a chosen tolerance settles. They end the comment above an expectation.
_GUESSED = r"(The answers for \S+ were rounded|Every pixel must be exactly right|A pixel may be off by).*"
# Each name that `init --tolerance` takes, and the same in words.
TOLERANCES = {
    "usual": "The usual for its type",
    "exact": "Exact",
    "cent": "To the cent",
    "4-decimals": "To four decimals",
    "0.1%": "Within 0.1%",
    "1%": "Within 1%",
    "grey-level": "One grey level",
    "off-by-one": "Off by one (a grey level)",
}
_FOR_ALL: dict[str, dict[str, str]] = {"usual": {}, "exact": {"exact": "true"}}
_FOR_FLOATS = {
    "cent": {"decimals": "2"},
    "4-decimals": {"decimals": "4"},
    "0.1%": {"rtol": "0.001"},
    "1%": {"rtol": "0.01"},
}


def tolerance_choice(spec: YamlText, path: KeyPath) -> dict[str, object]:
    """The choices for an expectation, and the `current` one, which is empty if its keys match none."""
    choices, written = _choices(spec, path), _written(spec, spec.entry(path))
    keys = {"within" if key == "atol" else key: value for key, value in written.items() if key in _KEYS}
    return {
        "choices": [(name, TOLERANCES[name]) for name in choices],
        "current": next((name for name in choices if choices[name] == keys), ""),
    }


def set_tolerance(text: str, path: KeyPath, choice: str) -> str:
    spec = YamlText(text)
    if (keys := (choices := _choices(spec, path)).get(choice)) is None:
        raise mistake(
            f"`{choice}` is not a tolerance for `{path[-1]}`", None, f"Use one of {', '.join(choices)}."
        )
    if keys:
        text = in_long_form(spec, path)
    for key in _written(spec, spec.entry(path)).keys() & _KEYS:
        text = YamlText(text).without((*path, key))
    for key, value in keys.items():
        text = YamlText(text).with_value((*path, key), value)
    return without_guess_about(text, spec.line_of(spec.entry(path)), _GUESSED)


def in_long_form(spec: YamlText, path: KeyPath) -> str:
    """Write an expectation such as `golden` or `[1, 2]` as a mapping, which can take more keys."""
    entry = spec.entry(path)
    source = spec.source(entry)
    if entry.is_mapping:
        return spec.text
    if source.startswith("- "):
        raise mistake(f"`{path[-1]}` is a list on several lines", None, "Put `values:` above it in the YAML.")
    if source in ("golden", "unchanged"):
        return spec.with_value(path, f"{{{source}: true}}")
    return spec.with_value(path, f"{{{'values' if source.startswith('[') else 'fill'}: {source}}}")


def _written(spec: YamlText, entry: YamlEntry | None) -> dict[str, str]:
    entries = entry.children() if entry and entry.is_mapping else ()
    return {str(each.path[-1]): spec.source(each).strip("\"'") for each in entries}


def _choices(spec: YamlText, path: KeyPath) -> dict[str, dict[str, str]]:
    """A grey level is offered only where its size is known: 1 would allow anything from black to white."""
    written, is_integer = _written(spec, spec.entry(path)), _is_integer(spec, path)
    is_picture = Path(written.get("file", "")).suffix.lower() in IMAGE_SUFFIXES
    choices = _FOR_ALL | ({} if is_integer else _FOR_FLOATS)
    if is_picture:
        return choices | {"grey-level": {"within": written.get("scale", "1")}}
    return choices | ({"off-by-one": {"within": "1"}} if is_integer else {})


def _is_integer(spec: YamlText, path: KeyPath) -> bool:
    buffer = _written(spec, spec.find((path[0], "buffers", path[-1])))
    like = _written(spec, spec.find((path[0], "buffers", buffer.get("like", ""))))
    dtype = find_type((like | buffer).get("type", ""))
    scalar = dtype and base_type(dtype)
    return isinstance(scalar, Scalar) and scalar.kind in ("int", "uint")
