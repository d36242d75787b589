"""Read a spec file into documents."""

import re
from dataclasses import dataclass
from pathlib import Path

from specrun.confinement import require_readable
from specrun.encoding import decode_text
from specrun.results import Finding, Position, Problem, mistake, suggest
from specrun.spec.document.builder import NodeBuilder
from specrun.spec.document.nodes import Node
from specrun.spec.document.source_text import SourceText, Typo
from specrun.target import format_size

MAX_BYTES = 16 * 2**20

# Each typo costs another parse of the file, so fewer are reported for a long file.
_MOST_TYPOS = 20
_MOST_READ_AGAIN = 2**20
# Characters that libyaml rejects, or that only libyaml treats as a line break.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
# A spec that was copied from a web page together with the lines around its box.
_FENCED = re.compile(r"(\s*+)```\w*(\n.*\n)```\s*", re.DOTALL)
# YAML 1.2 allows a tab on an empty line, and libyaml does not.
_TABBED_EMPTY_LINE = re.compile(r"(?m)^ *+\t[ \t]*+$")
_SAVE_AS_UTF8 = "Save it again as plain text, with the encoding UTF-8."


@dataclass(frozen=True)
class ParsedFile:
    """The documents of a file. If there are `findings`, the documents are used only to find more errors."""

    documents: list[Node]
    findings: list[Finding]


def read_file(file: str, named_at: Position | None = None) -> ParsedFile:
    """Parse a spec file. `named_at` is the position of the `extends` that refers to it, if any."""
    path, at = Path(file), named_at or Position(file)
    require_readable(path, at)
    try:
        if not path.is_file():
            raise _no_file(path, at)
        if path.stat().st_size > MAX_BYTES:
            title = f"`{file}` is larger than {format_size(MAX_BYTES)}"
            raise mistake(title, at, "Keep large data in a file of its own, under `file`.", kind="limit")
        return read_text(decode_text(path.read_bytes()), file)
    except OSError as error:
        raise mistake(f"`{file}` cannot be read: {(error.strerror or '').lower()}", at) from None


def read_text(text: str, file: str) -> ParsedFile:
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1] + fenced[2]
    source = SourceText(file, _TABBED_EMPTY_LINE.sub("", text.lstrip("\ufeff")))
    _check_printable(source)
    typos: list[Finding] = []
    while True:
        builder = NodeBuilder(source)
        try:
            builder.build()
        except Typo as typo:
            typos.append(typo.finding)
            if typo.corrected is None or len(typos) >= min(_MOST_TYPOS, _MOST_READ_AGAIN // (len(text) + 1)):
                return ParsedFile([], typos)
            source = typo.corrected
        except Problem as problem:
            return ParsedFile([], [*typos, *builder.findings, *problem.findings])
        else:
            return ParsedFile(builder.documents, [*typos, *builder.findings])


def as_plain_yaml(text: str) -> str:
    """The text with spaces in place of what `read_text` ignores, so that every position stays."""
    if fenced := _FENCED.fullmatch(text):
        text = (" " * fenced.start(2) + fenced[2]).ljust(len(text))
    return _TABBED_EMPTY_LINE.sub(lambda found: " " * len(found[0]), text)


def _no_file(path: Path, at: Position) -> Problem:
    if path.exists():
        return mistake(f"`{path}` is not a file", at, "Name a spec file.")
    nearest = suggest(path.name, (other.name for other in path.parent.glob("*.y*ml")), "specs")
    mend = nearest if nearest.startswith("Did") else "Check the name, and the folder that it starts from."
    return mistake(f"there is no file `{path}`", at, mend)


def _check_printable(source: SourceText) -> None:
    if found := _UNPRINTABLE.search(source.text):
        title = f"here is an invisible character (U+{ord(found[0]):04X}) that a spec cannot hold"
        mend = _SAVE_AS_UTF8 if found[0] == "\0" else "Delete it, or type the line again."
        raise mistake(title, source.position(*found.span()), mend)
