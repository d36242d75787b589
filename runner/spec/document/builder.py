"""Build nodes from the parser's events: positions, anchors, merge keys, duplicate keys and limits."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice
from typing import Any

import yaml

from specrun.results import Finding, Position, Problem, mistake, suggest
from specrun.spec.document import syntax_hints
from specrun.spec.document.nodes import InvalidNode, ListNode, MapNode, Node, ScalarNode
from specrun.spec.document.parser_errors import explain_parser_error
from specrun.spec.document.scalars import scalar_value
from specrun.spec.document.source_text import SourceText
from specrun.spec.document.yaml_pitfalls import check_plain_text

MAX_NODES = 2_000_000
MAX_NESTING = 64
# More would not be read, and a file that is not a spec may have an error on every line.
MAX_MISTAKES = 50

_STANDARD_TAG = "tag:yaml.org,2002:"
_TEXT_TAGS = ("!", _STANDARD_TAG + "str")
_TAGS = {*_TEXT_TAGS, *(_STANDARD_TAG + name for name in ("int", "float", "bool", "null", "seq", "map"))}


@dataclass(slots=True)
class _Open:
    """A list or mapping that has not ended yet."""

    node: ListNode | MapNode
    start: Any
    nodes_before: int
    key: ScalarNode | None = None
    height: int = 1


@dataclass(frozen=True, slots=True)
class _Anchored:
    """A node with an anchor, and the size and depth that each alias of it adds to the document."""

    node: Node
    size: int
    height: int


class NodeBuilder:
    """Builds the node trees of a file.

    Recoverable errors go to `findings`; others raise `Typo` or `Problem`.
    """

    def __init__(self, source: SourceText) -> None:
        self.source = source
        self.documents: list[Node] = []
        self.findings: list[Finding] = []
        self._open: list[_Open] = []
        self._anchors: dict[str, _Anchored] = {}
        self._nodes = 0

    def build(self) -> None:
        handlers = {
            yaml.ScalarEvent: self._scalar,
            yaml.AliasEvent: self._alias,
            yaml.SequenceStartEvent: self._start,
            yaml.MappingStartEvent: self._start,
            yaml.SequenceEndEvent: self._end,
            yaml.MappingEndEvent: self._end,
        }
        try:
            self._count_ahead()
            for event in yaml.parse(self.source.text, yaml.CSafeLoader):
                if handler := handlers.get(type(event)):
                    handler(event)
        except yaml.MarkedYAMLError as error:
            if "nesting" in (error.problem or ""):
                # The parser looks ahead, and so meets its own, higher limit first.
                self._check_nesting(MAX_NESTING + 1, self._place(error.problem_mark, error.problem_mark))
            brackets = [entry.start.start_mark.index for entry in self._open if entry.start.flow_style]
            raise explain_parser_error(self.source, error, brackets) from None

    def _count_ahead(self) -> None:
        """Counting is several times faster than building, so a text that may be too long is counted first."""
        text = self.source.text
        if sum(map(text.count, ",:\n")) > MAX_NODES:
            events = yaml.parse(text, yaml.CSafeLoader)
            nodes = (event for event in events if isinstance(event, yaml.NodeEvent))
            for beyond in islice(nodes, MAX_NODES, None):
                self._count(MAX_NODES + 1, self._place(beyond.start_mark, beyond.end_mark))

    def _scalar(self, event: Any) -> None:
        text, style = event.value, event.style or ""
        if event.tag:
            self._check_tag(event)
        if not text and not style:
            self._blank(event)
            return
        is_plain = not style and event.tag not in _TEXT_TAGS
        scalar = ScalarNode(text, scalar_value(text) if is_plain else text, self._place_of_text(event), style)
        parent = self._open[-1] if self._open else None
        if parent and not style:
            key = parent.key.text if parent.key else None
            is_key = key is None and isinstance(parent.node, MapNode)
            check_plain_text(self.source, scalar, event.end_mark.index, parent.start.flow_style, is_key, key)
        # Long text counts for more, or aliases could multiply it without bound.
        size = 1 + len(text) // 64
        self._count(size, scalar.at)
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(scalar, size, 0)
        self._attach(scalar, 0)

    def _blank(self, event: Any) -> None:
        if not self._open:
            return
        parent = self._open[-1]
        if parent.key:
            at, name = parent.key.at, f"`{parent.key.text[:60]}`"
            mend = f"Write its value after the colon, or indented on the lines below. Or remove {name}."
            if parent.start.flow_style and self.source.text[event.start_mark.index - 1] != ":":
                mend = (
                    "Inside `{...}`, each entry is `key: value`. Put quotes around a value that has a comma."
                )
        else:
            mark = event.start_mark
            at, name = self.source.place(mark.line + 1, max(mark.column, 1), 1), "this entry"
            mend = "Fill it in, or remove it."
        self._report(Finding("spec", f"{name} has no value", at, mend=mend))
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(InvalidNode(at), 1, 0)
        self._attach(InvalidNode(at), 0)

    def _alias(self, event: Any) -> None:
        at = self._place(event.start_mark, event.end_mark)
        if not (found := self._anchors.get(event.anchor)):
            mend = suggest(event.anchor, self._anchors, "anchors")
            mend = mend if mend.startswith("Did") else f"Mark the value to repeat with `&{event.anchor}`."
            raise mistake(f"`*{event.anchor}` repeats a value that is not complete above it", at, mend)
        self._count(found.size, at)
        self._check_nesting(found.height, at)
        self._attach(found.node, found.height)

    def _start(self, event: Any) -> None:
        if event.tag:
            self._check_tag(event)
        parent = self._open[-1] if self._open else None
        in_brackets = bool(parent and parent.start.flow_style)
        if event.flow_style and (
            typo := syntax_hints.placeholder(self.source, event.start_mark.index, in_brackets)
        ):
            raise typo
        at = self._place(event.start_mark, event.end_mark)
        self._check_nesting(1, at)
        node = MapNode(at) if isinstance(event, yaml.MappingStartEvent) else ListNode(at)
        self._anchors.pop(event.anchor, None)
        self._open.append(_Open(node, event, self._nodes))
        self._count(1, at)

    def _end(self, event: Any) -> None:
        ended = self._open.pop()
        node, start = ended.node, ended.start
        if isinstance(node, MapNode):
            node.typed = self._as_one_line(node, start)
            self._merge_into(node)
        if start.flow_style:
            node.at = self._place(start.start_mark, event.end_mark)
        elif self._open and self._open[-1].key:
            node.at = self._open[-1].key.at
        elif isinstance(node, MapNode) and node:
            node.at = node.where_key(next(iter(node)))
        if start.anchor:
            self._anchors[start.anchor] = _Anchored(node, self._nodes - ended.nodes_before, ended.height)
        self._attach(node, ended.height)

    def _attach(self, node: Node, height: int) -> None:
        if not self._open:
            self.documents.append(node)
            self._anchors = {}
            return
        parent = self._open[-1]
        if height >= parent.height:
            parent.height = height + 1
        if isinstance(parent.node, ListNode):
            parent.node.add(node, node.at)
        elif parent.key:
            self._add_entry(parent.node, parent.key, node)
            parent.key = None
        elif isinstance(node, ScalarNode):
            parent.key = node
        else:
            raise mistake(
                "a key must be a name", node.at, "Put a name before the colon, in quotes if it has brackets."
            )

    def _add_entry(self, mapping: MapNode, key: ScalarNode, value: Node) -> None:
        if key.text not in mapping:
            mapping.add(key.text, value, key.at, value.at)
            return
        mend = f"The first is on line {mapping.where_key(key.text).line}. Join the two, or remove one."
        self._report(Finding("spec", f"`{key.text[:60]}` is given twice", key.at, mend=mend))

    def _merge_into(self, mapping: MapNode) -> None:
        if (merged := mapping.pop("<<", None)) is None:
            return
        at = mapping.places.pop("<<")[0]
        own = dict(mapping)
        mapping.clear()
        for source in merged if isinstance(merged, ListNode) else [merged]:
            if not isinstance(source, MapNode):
                raise mistake(
                    "`<<` copies the entries of a mapping", at, "Name one by its anchor: `<<: *name`."
                )
            for key, value in source.items():
                mapping.setdefault(key, value)
                mapping.places.setdefault(key, source.places[key])
        mapping.update(own)

    def _as_one_line(self, mapping: MapNode, start: Any) -> str:
        """The text of a list item such as `sum: 3`, which may have been meant as text."""
        offset = start.start_mark.index
        if len(mapping) != 1 or not self._open or self._open[-1].key or self.source.text[offset] in "{&":
            return ""
        ((key, value),) = mapping.items()
        if not isinstance(value, ScalarNode) or value.style or value.at.line != mapping.where_key(key).line:
            return ""
        return self.source.text[
            offset : offset + value.at.column - 1 - start.start_mark.column + len(value.text)
        ]

    def _place(self, start: Any, end: Any) -> Position:
        length = end.column - start.column if end.line == start.line else 1
        return self.source.place(start.line + 1, start.column + 1, length)

    def _place_of_text(self, event: Any) -> Position:
        start, end, text = event.start_mark, event.end_mark, event.value
        if event.style in ("|", ">"):
            first, last = self.source.line_around(self.source.line_around(start.index)[1] + 1)
            line = self.source.text[first:last]
            return self.source.place(start.line + 2, len(line) - len(line.lstrip()) + 1, len(line.strip()))
        if end.line != start.line:
            return self.source.place(
                start.line + 1,
                start.column + 1,
                self.source.end_of_line(start.index) - start.index,
            )
        quote = 1 if event.style else 0
        if text and (not quote or self.source.text.startswith(text, end.index - 1 - len(text))):
            return self.source.place(start.line + 1, end.column + 1 - quote - len(text), len(text))
        return self._place(start, end)

    def _check_tag(self, event: Any) -> None:
        if event.tag not in _TAGS:
            title = "a value that starts with `!` is a tag in YAML, and a spec has none"
            mend = "In a formula, write `not` for `!`. Put other such text in quotes."
            raise mistake(title, self._place(event.start_mark, event.start_mark), mend)

    def _report(self, finding: Finding) -> None:
        if len(self.findings) >= MAX_MISTAKES:
            raise Problem(finding)
        self.findings.append(finding)

    def _count(self, nodes: int, at: Position) -> None:
        self._nodes += nodes
        if self._nodes > MAX_NODES:
            raise _limit(f"this spec holds more than {MAX_NODES:,} values", at, "Keep large data in a file.")

    def _check_nesting(self, height: int, at: Position) -> None:
        if len(self._open) + height > MAX_NESTING:
            raise _limit(f"this is nested more than {MAX_NESTING} levels deep", at, "Use fewer levels.")


def _limit(title: str, at: Position, mend: str) -> Problem:
    return mistake(title, at, mend, kind="limit")
