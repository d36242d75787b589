"""Convert between plain values and the nodes of a spec, to build an entry of `cases` from parts of both."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from specrun.results import Position, mistake
from specrun.spec.case import Case
from specrun.spec.document.nodes import ListNode, MapNode, Node, ScalarNode
from specrun.spec.files import documents_in, name_of, spec_of
from specrun.spec.models.spec import CaseBody


@dataclass(frozen=True)
class CaseOrigin:
    """Where a case is from: the number of its document, that spec, and its entry of `cases` if it has one."""

    document: int
    spec: CaseBody
    entry: CaseBody | None

    @classmethod
    def of(cls, case: Case) -> CaseOrigin:
        for number, document in enumerate(documents_in(case.spec)):
            if document.at == case.position:
                return cls(number, spec_of(document), None)
            if case.id.startswith(f"{name_of(document, case.spec)}["):
                spec = spec_of(document)
                if entry := next((each for each in spec.cases if each.at == case.position), None):
                    return cls(number, spec, entry)
        raise mistake("the spec has changed since it was read", case.position, "Run the command again.")


class WrittenNodes:
    """Finds the mapping that a model of a spec was read from."""

    def __init__(self) -> None:
        self._by_file: dict[str, dict[Position, MapNode]] = {}

    def at(self, position: Position) -> MapNode:
        if position.file not in self._by_file:
            mappings = (each for document in documents_in(position.file) for each in _mappings_in(document))
            self._by_file[position.file] = {each.at: each for each in mappings}
        return self._by_file[position.file][position]


def _mappings_in(node: Node) -> Iterator[MapNode]:
    if isinstance(node, MapNode | ListNode):
        for inner in node.values() if isinstance(node, MapNode) else node:
            yield from _mappings_in(inner)
    if isinstance(node, MapNode):
        yield node


def changed(node: MapNode, values: Mapping[str, object], without: Collection[str] = ()) -> MapNode:
    """A copy of a mapping with some keys left out, and with others set to these values or nodes."""
    copy = MapNode(node.at)
    for key, inner in node.items():
        if key not in without:
            copy.add(key, inner, *node.places[key])
    for key, value in values.items():
        copy.add(key, node_of(value, node.at), node.at, node.at)
    return copy


def node_of(value: object, at: Position) -> Node:
    if isinstance(value, ScalarNode | MapNode | ListNode):
        return value
    if isinstance(value, Mapping):
        return changed(MapNode(at), value)
    if isinstance(value, list):
        return ListNode(at, (node_of(each, at) for each in value), [at] * len(value))
    if isinstance(value, int | float):
        return ScalarNode(str(value).lower(), value, at)
    return ScalarNode(str(value), str(value), Position(at.file, at.line), '"')


def plain(node: Node) -> object:
    """The value that `flow_yaml` writes as the same node."""
    if isinstance(node, MapNode):
        return {key: plain(inner) for key, inner in node.items()}
    if isinstance(node, ListNode):
        return list(map(plain, node))
    assert isinstance(node, ScalarNode)
    return str(node.value) if isinstance(node.value, float) and not math.isfinite(node.value) else node.value
