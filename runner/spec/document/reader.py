"""Read a spec file into documents."""

import re
from dataclasses import dataclass
from pathlib import Path

from specrun.results import Finding, Position, Problem, mistake, suggest
from specrun.spec.document.builder import NodeBuilder
from specrun.spec.document.nodes import Node
from specrun.spec.document.source_text import SourceText, Typo
from specrun.target import format_size

MAX_BYTES = 16 * 2**20

# Each slip costs another reading, so a long file is given fewer.
_MOST_SLIPS = 20
_MOST_READ_AGAIN = 2**20
# What libyaml refuses, and what it alone takes for the end of a line.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_SAVE_AS_UTF8 = "Save it again as plain text, with the encoding UTF-8."


@dataclass(frozen=True)
class ParsedFile:
    """With `findings`, the documents serve only to find further mistakes."""

    documents: list[Node]
    findings: list[Finding]


def read_file(file: str, named_at: Position | None = None) -> ParsedFile:
    """`named_at` is where another spec asks for this file."""
    path, at = Path(file), named_at or Position(file)
    try:
        if not path.is_file():
            raise _no_file(path, at)
        if path.stat().st_size > MAX_BYTES:
            title = f"`{file}` is larger than {format_size(MAX_BYTES)}"
            raise mistake(title, at, "Keep large data in a file of its own, under `file`.", kind="limit")
        return read_text(path.read_text("utf-8-sig"), file)
    except UnicodeDecodeError as error:
        at = Position(file, error.object.count(b"\n", 0, error.start) + 1)
        raise mistake(f"`{file}` is not UTF-8 text", at, _SAVE_AS_UTF8) from None
    except OSError as error:
        raise mistake(f"`{file}` cannot be read: {(error.strerror or '').lower()}", at) from None


def read_text(text: str, file: str) -> ParsedFile:
    # YAML 1.2 allows a tab on an empty line, and libyaml does not.
    page = SourceText(file, re.sub(r"(?m)^ *+\t[ \t]*+$", "", text.lstrip("\ufeff")))
    _check_printable(page)
    slips: list[Finding] = []
    while True:
        builder = NodeBuilder(page)
        try:
            builder.build()
        except Typo as slip:
            slips.append(slip.finding)
            if slip.mended is None or len(slips) >= min(_MOST_SLIPS, _MOST_READ_AGAIN // (len(text) + 1)):
                return ParsedFile([], slips)
            page = slip.mended
        except Problem as problem:
            return ParsedFile([], [*slips, *builder.findings, *problem.findings])
        else:
            return ParsedFile(builder.documents, [*slips, *builder.findings])


def _no_file(path: Path, at: Position) -> Problem:
    if path.exists():
        return mistake(f"`{path}` is not a file", at, "Name a spec file.")
    nearest = suggest(path.name, (other.name for other in path.parent.glob("*.y*ml")), "specs")
    mend = nearest if nearest.startswith("Did") else "Check the name, and the folder that it starts from."
    return mistake(f"there is no file `{path}`", at, mend)


def _check_printable(page: SourceText) -> None:
    if found := _UNPRINTABLE.search(page.text):
        title = f"here is an invisible character (U+{ord(found[0]):04X}) that a spec cannot hold"
        mend = _SAVE_AS_UTF8 if found[0] == "\0" else "Delete it, or type the line again."
        raise mistake(title, page.position(*found.span()), mend)
