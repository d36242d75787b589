"""Changes one value in the text of a YAML file, and leaves every other character as it is.

Writing the document out again would keep comments at best, and would reformat spacing and long lines.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import yaml

from specrun.results import Problem, mistake
from specrun.spec.document.reader import as_plain_yaml, read_text
from specrun.spec.document.scalars import scalar_value

# The number of the document, and then a key or an index for each level.
KeyPath = tuple[int | str, ...]

_PLAIN = re.compile(
    r"(?!(true|false|null|inf|nan)$)[^\W\d][\w./()+*-]*( [\w./()+*-]+)*|\.\./[\w./-]+", re.IGNORECASE
)


@dataclass(frozen=True)
class YamlEntry:
    """A value with its key, which is None in a list. It spans the characters from `start` to `end`."""

    path: KeyPath
    key: yaml.Node | None
    node: yaml.Node

    @property
    def start(self) -> int:
        return int(self.node.start_mark.index)

    @property
    def end(self) -> int:
        """A block's own end is at the next key, after any comments, so its last value's end is used."""
        node = self.node
        while isinstance(node, yaml.CollectionNode) and not node.flow_style:
            node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
        return int(node.end_mark.index)

    @property
    def key_start(self) -> int:
        return int((self.key or self.node).start_mark.index)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.node, yaml.MappingNode)

    def children(self) -> Iterator[YamlEntry]:
        """The entries written here. An alias is skipped, since its value is written somewhere else."""
        after = self.start
        for index, item in enumerate(self.node.value if isinstance(self.node, yaml.CollectionNode) else ()):
            key, node = item if self.is_mapping else (None, item)
            if node.start_mark.index >= after and (not key or isinstance(key, yaml.ScalarNode)):
                yield YamlEntry((*self.path, key.value if key else index), key, node)
                after = node.start_mark.index + 1


class YamlText:
    """A text with its parsed documents. If it is not valid YAML, it has none."""

    def __init__(self, text: str) -> None:
        self.text = text
        try:
            read_text(text, "")  # which enforces the limits on size and nesting
            nodes = list(yaml.compose_all(as_plain_yaml(text), yaml.CSafeLoader))
        except (yaml.YAMLError, Problem):
            nodes = []
        self.documents = [YamlEntry((number,), None, node) for number, node in enumerate(nodes)]

    def find(self, path: KeyPath) -> YamlEntry | None:
        found = None
        for depth in range(1, len(path) + 1):
            entries = found.children() if found else iter(self.documents)
            if not (found := next((each for each in entries if each.path == path[:depth]), None)):
                break
        return found

    def entry(self, path: KeyPath) -> YamlEntry:
        if not (found := self.find(path)):
            raise mistake(f"the spec has no `{path[-1]}` here", None, "Make this change in the YAML.")
        return found

    def source(self, entry: YamlEntry) -> str:
        return self.text[entry.start : entry.end]

    def line_of(self, entry: YamlEntry) -> int:
        return self.text.count("\n", 0, entry.key_start) + 1

    def with_value(self, path: KeyPath, source: str) -> str:
        """Set the value at a path to this YAML. Keys that are missing are added."""
        if found := self.find(path):
            return self._spliced(found.start, found.end, source)
        line = f"{flow_yaml(path[-1])}: {source}"
        if not self.find(path[:-1]) and len(path) > 2:
            return self.with_value(path[:-1], f"{{{line}}}")
        parent = self.entry(path[:-1])
        last = [*parent.children()][-1:]
        if not parent.is_mapping or (
            parent.node.value and (not last or last[0].node is not parent.node.value[-1][1])
        ):
            raise mistake(f"`{path[-1]}` cannot be added here", None, "Make this change in the YAML.")
        if getattr(parent.node, "flow_style", False):
            at = last[0].end if last else parent.end - 1
            return self._spliced(at, at, f", {line}" if last else line)
        at = self._line_end(parent.end - 1)
        return self._spliced(at, at, f"\n{' ' * parent.node.value[0][0].start_mark.column}{line}")

    def with_item(self, path: KeyPath, item: Mapping[str, object]) -> str:
        """Add a mapping at the end of the list at a path, in the list's own style.

        A missing list is added.
        """
        found = self.find(path)
        if not found:
            parent = self.entry(path[:-1])
            if getattr(parent.node, "flow_style", False):
                return self.with_value(path, flow_yaml([item]))
            indent = " " * (parent.node.value[0][0].start_mark.column + 2)
            return self.with_value(path, f"\n{block_item(item, indent)}").replace(
                f"{path[-1]}: \n", f"{path[-1]}:\n"
            )
        if not isinstance(found.node, yaml.SequenceNode) or not found.node.value:
            raise mistake(f"`{path[-1]}` is not a list", None, "Make this change in the YAML.")
        if found.node.flow_style:
            at = self.text.rindex("]", found.start, found.end)
            at = max((each.end for each in found.children()), default=at)
            return self._spliced(at, at, f", {flow_yaml(item)}")
        at = self._line_end(found.end - 1)
        return self._spliced(at, at, f"\n{block_item(item, ' ' * found.node.start_mark.column)}")

    def without(self, path: KeyPath) -> str:
        """Remove a key. If it is the only one of its mapping, the mapping's own key is removed too."""
        entry, parent = self.entry(path), self.entry(path[:-1])
        siblings = list(parent.children())
        if len(parent.node.value) == 1 and parent.key:
            return self.without(path[:-1])
        place = [each.path for each in siblings].index(path)
        line_start = self.text.rfind("\n", 0, entry.key_start) + 1
        if (
            not getattr(parent.node, "flow_style", False)
            and not self.text[line_start : entry.key_start].strip()
        ):
            return self._spliced(line_start, self._line_end(entry.end - 1) + 1, "")
        if comma := re.compile(r"\s*,\s*|\s*\n\s*(?=[^\s}])").match(self.text, entry.end):
            return self._spliced(entry.key_start, comma.end(), "")
        before = re.search(r",\s*\Z", self.text[: entry.key_start]) if place else None
        return self._spliced(before.start() if before else entry.key_start, entry.end, "")

    def _line_end(self, offset: int) -> int:
        return (self.text + "\n").index("\n", offset)

    def _spliced(self, start: int, end: int, new: str) -> str:
        return self.text[:start] + new + self.text[end:]


def as_yaml(typed: str) -> str:
    """The YAML for what was typed in a field: a number or a list as it is, and other text in quotes."""
    typed = typed.strip()
    if not isinstance(scalar_value(typed), str):
        return typed
    if typed.startswith(("[", "{")) and not typed.startswith("{{"):
        documents = YamlText(typed).documents
        if (
            len(documents) == 1
            and documents[0].end == len(typed)
            and getattr(documents[0].node, "flow_style", False)
        ):
            return typed
    return flow_yaml(typed)


def flow_yaml(value: object) -> str:
    """Format a value as YAML on one line, with quotes wherever it could be misread."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{flow_yaml(key)}: {flow_yaml(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(flow_yaml, value)) + "]"
    if isinstance(value, str) and _PLAIN.fullmatch(value):
        return value
    return json.dumps(value, ensure_ascii=isinstance(value, str) and not value.isprintable())


def block_item(item: Mapping[str, object], indent: str = "") -> str:
    """Format a mapping as an item of a list, with a line for each key and for each mapping within those."""
    lines = []
    for key, value in item.items():
        if isinstance(value, Mapping) and any(isinstance(inner, Mapping) for inner in value.values()):
            lines += [
                f"{key}:",
                *(f"  {flow_yaml(name)}: {flow_yaml(inner)}" for name, inner in value.items()),
            ]
        else:
            lines.append(f"{key}: {flow_yaml(value)}")
    return "\n".join(f"{indent}{'  ' if number else '- '}{line}" for number, line in enumerate(lines))
