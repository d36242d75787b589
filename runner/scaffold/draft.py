"""A spec being written: its entries, with the comments that explain them and mark each guess."""

from __future__ import annotations

import os
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from specrun.formula.parsing.formula import RESERVED
from specrun.resources import SCHEMAS
from specrun.spec.document.yaml_text import flow_yaml
from specrun.spec.guesses import GUESS_MARK

CHECK_GUESSES = " Check each line marked GUESS."
_WIDTH = 100
_SECTIONS = {
    "requires": "The case is skipped on a device that lacks this.",
    "params": "Numbers with a name. Change one here, or for a single run with `--set NAME=VALUE`.",
    "let": "Names for values that follow from the data.",
    "types": "The kernel's structs.",
    "modules": "The code under test.",
    "buffers": "The data in the GPU's memory.",
    "arrays": "The data behind textures and surfaces.",
    "launches": "What runs, and with how many threads.",
    "expect": "What must be true afterwards.",
    "vary": "The inputs that `specrun explore` may try. Make these ranges what the kernel really accepts.",
}


@dataclass(frozen=True)
class DraftEntry:
    """A YAML key with its value, or with the entries `below` it.

    `about` and `guess` become comments above it. `is_item` makes it begin an item of a list.
    """

    key: str
    value: object = None
    about: str = ""
    guess: str = ""
    below: tuple[DraftEntry, ...] = ()
    is_item: bool = False


@dataclass
class Draft:
    """The spec being written, by section.

    File names in it are relative to `folder`, where it will be saved. `variable_sizes` has the params for
    which other sizes fit the launch and the buffers too, each with the least and the greatest to try.
    """

    title: str
    folder: Path
    sections: dict[str, list[DraftEntry]] = field(default_factory=lambda: {name: [] for name in _SECTIONS})
    has_goldens: bool = False
    variable_sizes: dict[str, tuple[int, int]] = field(default_factory=dict)
    _names: set[str] = field(default_factory=lambda: set(RESERVED))

    def add(self, section: str, entry: DraftEntry) -> None:
        self.sections[section].append(entry)

    def expect_golden(self, name: str, guess: str = "") -> None:
        self.has_goldens = True
        about = (
            f"`{name}` must equal what `--update` recorded. If you know the answer, write `{{formula: ...}}`."
        )
        self.add("expect", DraftEntry(name, "golden", about, guess))

    def new_name(self, preferred: str) -> str:
        """Return an unused name for a param or buffer that resembles this one and is valid in formulas."""
        name = re.sub(r"\W+", "_", preferred).strip("_") or "data"
        name = name if name.isidentifier() else f"column_{re.sub('[^0-9A-Za-z_]', '', name)}"
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name

    def path_to(self, file: Path) -> str:
        return os.path.relpath(file.parent.resolve() / file.name, self.folder.resolve())

    @property
    def guesses(self) -> list[str]:
        return [guess for entries in self.sections.values() for guess in _guesses(entries)]

    def text(self) -> str:
        lines = heading(self.title, bool(self.guesses))
        for name, entries in self.sections.items():
            if entries:
                lines += ["", *comment(_SECTIONS[name]), f"{name}:"]
                lines += [line for entry in entries for line in _lines(entry, "  ")]
        return "\n".join([*lines, ""])


def heading(title: str, has_guesses: bool) -> list[str]:
    advice = CHECK_GUESSES if has_guesses else ""
    return [
        f"# yaml-language-server: $schema={(SCHEMAS / 'spec.schema.json').as_uri()}",
        *comment(title + advice),
    ]


def comment(text: str, indent: str = "") -> list[str]:
    printable = "".join(char if char.isprintable() else " " for char in text)
    start = f"{indent}# "
    return textwrap.wrap(
        printable, _WIDTH, initial_indent=start, subsequent_indent=start, break_on_hyphens=False
    )


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def _guesses(entries: list[DraftEntry] | tuple[DraftEntry, ...]) -> Iterator[str]:
    for entry in entries:
        yield from filter(None, [sentence(entry.guess)])
        yield from _guesses(entry.below)


def _lines(entry: DraftEntry, indent: str) -> Iterator[str]:
    yield from comment(entry.about, indent)
    yield from comment(entry.guess and GUESS_MARK + sentence(entry.guess), indent)
    dash = "-" if entry.is_item else ""
    key = f"{flow_yaml(entry.key)}:" if entry.key else ""
    value = "" if entry.below and entry.value is None else flow_yaml(entry.value)
    yield indent + " ".join(filter(None, (dash, key, value)))
    for inner in entry.below:
        yield from _lines(inner, indent + "  ")
