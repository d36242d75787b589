"""Find a template, and read its description: the YAML between `{#---` and `---#}` at its top."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from specrun.confinement import require_readable
from specrun.encoding import decode_text
from specrun.resources import TEMPLATES
from specrun.results import Position, Problem, mistake, suggest
from specrun.spec.document.nodes import MapNode, Node, PositionedDict
from specrun.spec.document.reader import read_text
from specrun.spec.models.base import Key, SpecModel, empty_mapping, keys_of, nested
from specrun.spec.models.forms import FLAG, PROSE, WORD, ValueForm, choice, named, several
from specrun.spec.models.modules import ModuleSpec
from specrun.target import format_size

SUFFIX = ".cu.j2"
MAX_BYTES = 2**20
KINDS = (
    *("input", "output", "inputs", "array", "formula", "whole", "number", "numbers"),
    *("flag", "choice", "type", "identifier", "file", "any"),
)

_FRONT = re.compile(r"\s*\{#---(.*?\n)\s*---#\}", re.DOTALL)


def _read_value(node: Node, key: str) -> object:
    """Read a value as it would be read under `with`."""
    return keys_of(ModuleSpec)["with"].form.read(MapNode.of(key, node), key)[key]


_VALUE = ValueForm(_read_value, {})


class SettingDeclaration(SpecModel):
    """One entry under `settings` in a template's description."""

    NOUN = "a template's setting"

    kind: Annotated[str, Key(choice(*KINDS), "What the setting takes.", "whole")]
    about: Annotated[str, Key(PROSE, "What it means.", "The side of a tile.")] = ""
    default: Annotated[Any, Key(_VALUE, "Its value when a spec leaves it out.", 16)] = None
    optional: Annotated[bool, Key(FLAG, "It may be left out, and is then `none`.", True)] = False
    choices: Annotated[
        tuple[str, ...], Key(several(WORD, least=1), "The words of a choice.", ["a", "b"])
    ] = ()
    min: Annotated[Any, Key(_VALUE, "The least number.", 1)] = None
    max: Annotated[Any, Key(_VALUE, "The greatest number.", 32)] = None

    @property
    def is_required(self) -> bool:
        return self.default is None and not self.optional

    @property
    def bounds(self) -> str:
        if self.min is None:
            return "" if self.max is None else f"up to {self.max:,}"
        return f"from {self.min:,} " + ("up" if self.max is None else f"to {self.max:,}")

    @classmethod
    def conflicts(cls, node: MapNode) -> Iterator[Problem]:
        if getattr(node.get("kind"), "text", "") == "choice" and "choices" not in node:
            yield cls.lacks(node, "choices")
        for key in ("min", "max"):
            if key in node and not isinstance(getattr(node[key], "value", None), int | float):
                yield mistake(f"`{key}` takes a plain number", node.where(key), f"Write it as in `{key}: 1`.")


class TemplateDescription(SpecModel):
    """The YAML at the top of a template: its purpose, its settings and an example."""

    NOUN = "a template's description"

    about: Annotated[str, Key(PROSE, "What the template does, in a line.", "Adds two buffers.")] = ""
    settings: Annotated[
        PositionedDict[SettingDeclaration],
        Key(named(nested(SettingDeclaration)), "What `with` takes.", {"to": {"kind": "output"}}),
    ] = Field(default_factory=empty_mapping)
    example: Annotated[str, Key(PROSE, "A spec that uses the template.", "modules: ...")] = ""


@dataclass(frozen=True)
class Template:
    """A template file. Without a `description`, it accepts any settings, as they are written."""

    name: str
    path: Path
    description: TemplateDescription | None

    @property
    def is_built_in(self) -> bool:
        return self.path.parent == TEMPLATES


@cache
def built_in_names() -> tuple[str, ...]:
    return tuple(sorted(path.name.removesuffix(SUFFIX) for path in TEMPLATES.glob(f"*{SUFFIX}")))


def find_template(name: str, folder: Path, position: Position | None) -> Template:
    """Find a built-in template by its name, or a .j2 file in `folder`."""
    if name.lower().endswith(".j2"):
        path = folder / name
    elif name in built_in_names():
        path = TEMPLATES / f"{name}{SUFFIX}"
    else:
        fix = f"{suggest(name, built_in_names(), 'templates')} The name of your own file must end in `.j2`."
        raise mistake(f"there is no built-in template `{name}`", position, fix)
    return Template(name, path, _describe(read_file(path, position), str(path)))


def read_file(path: Path, position: Position | None) -> str:
    """Return the text of a template, or of a file that it includes."""
    require_readable(path, position)
    try:
        if not path.is_file():
            fix = "Check the name. It is relative to the folder of the spec that names it."
            raise mistake(f"there is no file `{path}`", position, fix)
        if path.stat().st_size > MAX_BYTES:
            title = f"`{path}` is larger than {format_size(MAX_BYTES)}"
            raise mistake(
                title, position, "Move most of it into a header, and `#include` that.", kind="limit"
            )
        # Characters outside ASCII occur only in comments, so replacing undecodable ones does no harm.
        text = decode_text(path.read_bytes())
    except OSError as error:
        raise mistake(f"`{path}` cannot be read: {(error.strerror or '').lower()}", position) from None
    if "\0" in text:
        raise mistake(f"`{path}` is not UTF-8 text", position, "Save it again with the encoding UTF-8.")
    return text


@lru_cache(maxsize=64)
def _describe(text: str, file: str) -> TemplateDescription | None:
    if not (front := _FRONT.match(text)):
        return None
    reading = read_text("\n" * text.count("\n", 0, front.start(1)) + front[1], file)
    if reading.findings:
        raise Problem(*reading.findings)
    return (
        TemplateDescription.from_node(reading.documents[0], "the description") if reading.documents else None
    )
