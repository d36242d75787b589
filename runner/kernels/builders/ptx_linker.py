"""Link the PTX of separately compiled files into one module, which both devices can then load.

This works on the text that NVRTC writes under `-rdc`, where every symbol is `.visible`, `.weak`, `.extern`
or private to its file.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

_HEADER = re.compile(r".*?\.address_size\s+64\n", re.DOTALL)
_STRINGS = re.compile(r"\.section\s+\.debug_str\s*\{([^}]*)\}")
_FILE = re.compile(r'^\s*\.file\s+(\d+)\s+".*\n', re.MULTILINE)
_FILE_NUMBER = re.compile(r"(\.file\s+|\.loc\s+|\binlined_at\s+)(\d+)")
_PUNCTUATION = re.compile(r'"[^"\n]*"|//[^\n]*|\}\s*;|[{};]')
_SYMBOL = re.compile(r'"[^"\n]*"|(?<![\w$%.])[A-Za-z_$][\w$]*')
_HEAD = re.compile(
    r"(?:\s|//[^\n]*)*(?P<linkage>\.(?:visible|weak|extern|common)\s+)?(?P<space>\.\w+)"
    r"(?:\s*\([^)]*\)|\s*\.\w+|\s+\d+)*\s+(?P<name>[\w$]+)"
)


class LinkError(Exception):
    """A symbol that two files define, or that none does. `files` are the numbers of those that define it."""

    def __init__(self, symbol: str, files: tuple[int, ...]) -> None:
        super().__init__(symbol, files)
        self.symbol, self.files = symbol, files


@dataclass(frozen=True)
class LinkedPtx:
    """The linked module. `renamed` has, for each file, the new names of its private symbols that clashed."""

    text: str
    renamed: tuple[Mapping[str, str], ...]


@dataclass(frozen=True)
class _TopLevelItem:
    """A function, a prototype or a variable at the top level of a file's PTX."""

    text: str
    name: str
    linkage: str
    space: str

    @property
    def is_function(self) -> bool:
        return self.space in (".func", ".entry")

    @property
    def is_definition(self) -> bool:
        return self.text.endswith("}") if self.is_function else self.linkage != ".extern"


def link_ptx(parts: Sequence[str]) -> LinkedPtx:
    names = [{each.name for each in _statements(part)} for part in parts]
    renamed, texts, files_before = [], [], 0
    for number, part in enumerate(parts):
        private = {each.name for each in _statements(part) if not each.linkage}
        clashes = private & set().union(*names[:number], *names[number + 1 :])
        renamed.append({name: f"{name}_of_file_{number}" for name in clashes})
        texts.append(_relabeled(part, renamed[-1], files_before))
        files_before += max(map(int, _FILE.findall(part)), default=0)
    statements = [(number, each) for number, text in enumerate(texts) for each in _statements(text)]
    definitions = _definitions(statements)
    declarations = {each.name: each for _, each in statements if not each.is_definition}
    for each in declarations.values():
        if each.name not in definitions and each.space in (".global", ".const"):
            raise LinkError(each.name, ())
    # PTX needs every name declared before its first use.
    pieces = [
        each.text.replace(".extern", definitions[name].linkage, 1) if name in definitions else each.text
        for name, each in declarations.items()
        if each.is_function or name not in definitions
    ]
    variables = (each for each in definitions.values() if not each.is_function)
    pieces += [each.text for each in sorted(variables, key=lambda each: each.name not in declarations)]
    pieces += [each.text for each in definitions.values() if each.is_function]
    pieces += ["\n", *(match[0] for text in texts for match in _FILE.finditer(text))]
    if strings := "".join(body for text in texts for body in _STRINGS.findall(text)):
        pieces.append(f"\t.section\t.debug_str\n\t{{{strings}}}\n")
    header = _HEADER.match(parts[0])
    return LinkedPtx((header[0] if header else "") + "".join(pieces), tuple(renamed))


def _definitions(statements: Sequence[tuple[int, _TopLevelItem]]) -> dict[str, _TopLevelItem]:
    """Choose each symbol's definition. Templates and inline functions are weak, and may be in many files."""
    chosen: dict[str, tuple[int, _TopLevelItem]] = {}
    for number, each in statements:
        if not each.is_definition:
            continue
        first, earlier = chosen.setdefault(each.name, (number, each))
        if first != number and each.linkage == ".visible":
            if earlier.linkage == ".visible":
                raise LinkError(each.name, (first, number))
            chosen[each.name] = number, each
    return {name: each for name, (_, each) in chosen.items()}


def _relabeled(ptx: str, renamed: Mapping[str, str], files_before: int) -> str:
    """Rename private symbols, and make the file numbers and labels of the line information unique."""
    ptx = _SYMBOL.sub(lambda match: renamed.get(match[0], match[0]), ptx)
    ptx = ptx.replace("$L__info_string", f"$L__info_{files_before}_string")
    return _FILE_NUMBER.sub(lambda match: f"{match[1]}{int(match[2]) + files_before}", ptx)


def _statements(ptx: str) -> Iterator[_TopLevelItem]:
    body = _FILE.sub("", _STRINGS.sub("", _HEADER.sub("", ptx, count=1)))
    start = depth = 0
    for mark in _PUNCTUATION.finditer(body):
        depth += (mark[0] == "{") - mark[0].startswith("}")
        if depth == 0 and mark[0][0] in "};":
            text, start = body[start : mark.end()], mark.end()
            if head := _HEAD.match(text):
                yield _TopLevelItem(text, head["name"], (head["linkage"] or "").strip(), head["space"])
