"""The nodes of a YAML document, and lists and mappings that remember their positions."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self, TypeVar

from specrun.results import Position

T = TypeVar("T")


@dataclass(slots=True)
class ScalarNode:
    """A YAML scalar. `text` is as typed, and `at` is where it begins: inside the quotes, or below a `|`."""

    text: str
    value: bool | int | float | str | None
    at: Position
    style: str = ""


@dataclass(slots=True)
class InvalidNode:
    """A placeholder for a value whose error has been reported, so that it causes no second error."""

    at: Position


class PositionedList(list[T]):
    """A list that knows where it and each of its items were written."""

    def __init__(self, at: Position, items: Iterable[T] = (), places: Iterable[Position] = ()) -> None:
        super().__init__(items)
        self.at = at
        self.places = list(places)

    def add(self, item: T, at: Position) -> None:
        self.append(item)
        self.places.append(at)

    def where(self, index: int) -> Position:
        return self.places[index]


class PositionedDict(dict[str, T]):
    """A mapping that knows where it and each of its keys and values were written."""

    def __init__(self, at: Position) -> None:
        super().__init__()
        self.at = at
        self.places: dict[str, tuple[Position, Position]] = {}

    def add(self, key: str, value: T, key_at: Position, value_at: Position) -> None:
        self[key] = value
        self.places[key] = (key_at, value_at)

    def where_key(self, key: str) -> Position:
        return self.places[key][0] if key in self.places else self.at

    def where(self, key: str) -> Position:
        """The place of a key's value, or of the whole mapping if it lacks the key."""
        return self.places[key][1] if key in self.places else self.at

    def overridden_by(self, other: PositionedDict[T]) -> Self:
        merged = type(self)(other.at)
        merged.update(self | other)
        merged.places = self.places | other.places
        return merged


class ListNode(PositionedList["Node"]):
    """A YAML sequence."""


class MapNode(PositionedDict["Node"]):
    """A YAML mapping. If it is a list item with a single `key: value`, `typed` has that text."""

    typed = ""

    @classmethod
    def of(cls, key: str, value: Node) -> MapNode:
        """A mapping with one entry, which expands a short form such as `y: golden`."""
        node = cls(value.at)
        node.add(key, value, value.at, value.at)
        return node


Node = ScalarNode | InvalidNode | ListNode | MapNode
