"""Convert between plain values and the nodes of a spec, to build an entry of `cases` from parts of both."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping

from specrun.results import Position
from specrun.spec.document.nodes import ListNode, MapNode, Node, ScalarNode
from specrun.spec.files import documents_in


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
