"""Loads the specs of a file, validates each, and merges it with the spec that it extends."""

from __future__ import annotations

from itertools import chain
from pathlib import Path

from specrun.results import Finding, Position, Problem, mistake
from specrun.spec.document.builder import MAX_NESTING
from specrun.spec.document.nodes import MapNode, Node, ScalarNode
from specrun.spec.document.reader import read_file, read_text
from specrun.spec.models.forms import Text, pairs_fix, shown
from specrun.spec.models.spec import Spec


def documents_in(file: str, named_at: Position | None = None, text: str | None = None) -> list[Node]:
    reading = read_file(file, named_at) if text is None else read_text(text, file)
    if reading.findings:
        raise Problem(*reading.findings, *chain.from_iterable(map(_mistakes_in, reading.documents)))
    if not reading.documents:
        mend = "`specrun init` writes a first spec for a kernel file."
        raise mistake(f"`{file}` is empty", named_at or Position(file, 1), mend)
    return reading.documents


def name_of(document: Node, file: str) -> str:
    """A spec's name, read before validation because error reports need it too. It is not inherited."""
    name = document.get("name") if isinstance(document, MapNode) else None
    return (isinstance(name, ScalarNode) and name.text.strip()) or Path(file).stem


def spec_of(document: Node, extended_by: tuple[Path, ...] = ()) -> Spec:
    spec = _validated(document)
    if not spec.extends:
        return spec
    lineage = (*extended_by, Path(spec.at.file).resolve())
    return _base(spec.extends, lineage).overridden_by(spec)


def _validated(document: Node) -> Spec:
    if not isinstance(document, MapNode):
        mend = (
            pairs_fix(document)
            or "A spec has keys such as `modules`, `buffers` and `expect` at the left edge."
        )
        raise mistake(f"this is not a spec, but {shown(document)}", document.at, mend)
    return Spec.from_node(document, "spec")


def _mistakes_in(document: Node) -> tuple[Finding, ...]:
    try:
        _validated(document)
    except Problem as problem:
        return problem.findings
    return ()


def _base(name: Text, lineage: tuple[Path, ...]) -> Spec:
    path = name.folder / name.text
    documents = documents_in(str(path), name.at)
    if path.resolve() in lineage:
        raise mistake(
            f"`{name.text}` leads back to this spec", name.at, "Specs cannot extend each other in a circle."
        )
    if len(lineage) > MAX_NESTING:
        raise mistake(f"more than {MAX_NESTING} specs extend each other", name.at, kind="limit")
    if len(documents) > 1:
        mend = "Move the one to extend into a file of its own."
        raise mistake(f"`{name.text}` holds {len(documents)} specs", name.at, mend)
    return spec_of(documents[0], lineage)
