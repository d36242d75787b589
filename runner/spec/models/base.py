"""The base class of all spec models. It rejects unknown keys, keeps positions and words the errors."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Self, TypeVar

from pydantic import BaseModel, ConfigDict, InstanceOf, ValidationError
from pydantic_core import CoreSchema, core_schema

from specrun.results import Position, Problem, mistake
from specrun.spec.document.builder import MAX_MISTAKES
from specrun.spec.document.nodes import MapNode, Node, PositionedDict
from specrun.spec.models.forms import Schema, ValueForm, listed, pairs_fix, wrong_form
from specrun.spec.models.unknown_keys import unknown_key


@dataclass(frozen=True, eq=False)
class Key:
    """Annotates a model's field with the form of its value, a description and an example."""

    form: ValueForm[Any]
    description: str
    example: object

    def __get_pydantic_core_schema__(self, _source: object, _handler: object) -> CoreSchema:
        return core_schema.with_info_plain_validator_function(self._validate)

    def _validate(self, node: Node, info: core_schema.ValidationInfo) -> object:
        try:
            return self.form.read(node, key_of(info.field_name or ""))
        except Problem as problem:
            raise ValueError(problem) from None  # pydantic goes on to the next field only after a ValueError


def key_of(field: str) -> str:
    """The spec key of a field.

    A key that Python reserves, such as `for`, is a field with a trailing underscore.
    """
    return field.removesuffix("_")


class SpecModel(BaseModel):
    """A validated mapping of a spec. `at` is its position, and `places` has those of its keys and values."""

    model_config = ConfigDict(
        strict=True, frozen=True, extra="forbid", defer_build=True, alias_generator=key_of
    )

    NOUN: ClassVar[str]
    SHORT_FORM: ClassVar[Schema | None] = None
    WITHOUT: ClassVar[tuple[str, ...]] = ()

    at: InstanceOf[Position]
    places: Any

    def where(self, key: str) -> Position:
        """The place of a key's value, or of the whole mapping if the key was left out."""
        found: tuple[Position, Position] | None = self.places.get(key_of(key))
        return found[1] if found else self.at

    def has(self, key: str) -> bool:
        """Whether the spec gives this key, and does not leave it to its default."""
        return key_of(key) in self.places

    @classmethod
    def expand(cls, node: Node, key: str) -> Node:
        """Turn a short form into the mapping that it stands for."""
        return node

    @classmethod
    def conflicts(cls, node: MapNode) -> Iterator[Problem]:
        """Errors in the combination of keys, such as two that exclude each other."""
        return iter(())

    @classmethod
    def from_node(cls, node: Node, key: str) -> Self:
        node = cls.expand(node, key)
        keys = keys_of(cls)
        if not isinstance(node, MapNode):
            mend = pairs_fix(node) or f"The keys of {cls.NOUN} are {listed(keys, 'and')}."
            raise wrong_form(node, key, "`key: value` pairs", mend)
        unknown = [name for name in node if name not in keys][: MAX_MISTAKES + 1]
        problems = [unknown_key(node, name, keys, cls.NOUN) for name in unknown]
        # A misspelt key may be the very one that seems to be missing.
        problems = problems or [*cls._missing(node), *cls.conflicts(node)]
        given = {name: value for name, value in node.items() if name in keys}
        try:
            model = cls.model_validate(given | {"at": node.at, "places": node.places})
        except ValidationError as error:
            refusals = [entry["ctx"]["error"] for entry in error.errors() if entry["type"] == "value_error"]
            problems += [refusal.args[0] for refusal in refusals]
        if problems:
            raise Problem(*(finding for problem in problems for finding in problem.findings))
        return model

    @classmethod
    def _missing(cls, node: MapNode) -> Iterator[Problem]:
        return (cls.lacks(node, key) for key in required_keys_of(cls) if key not in node)

    @classmethod
    def lacks(cls, node: MapNode, key: str) -> Problem:
        about = keys_of(cls)[key]
        mend = f"Add it, as in `{key}: {about.example}`."
        return mistake(f"{cls.NOUN} needs `{key}`", node.at, mend, detail=about.description)


M = TypeVar("M", bound=SpecModel)


@cache
def keys_of(model: type[SpecModel]) -> Mapping[str, Key]:
    return {
        key_of(name): about
        for name, field in model.model_fields.items()
        for about in field.metadata
        if isinstance(about, Key) and name not in model.WITHOUT
    }


@cache
def required_keys_of(model: type[SpecModel]) -> tuple[str, ...]:
    required = (key_of(name) for name, field in model.model_fields.items() if field.is_required())
    return tuple(key for key in required if key in keys_of(model))


def reference(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def nested(model: type[M]) -> ValueForm[M]:
    return ValueForm(model.from_node, reference(model.__name__))


def only_one(node: MapNode, keys: tuple[str, ...], noun: str) -> Iterator[Problem]:
    given = [key for key in node if key in keys]
    if len(given) > 1:
        title = f"{noun} cannot have both `{given[0]}` and `{given[1]}`"
        yield mistake(title, node.where_key(given[1]), "Keep one of them.")


def only_with(node: MapNode, keys: tuple[str, ...], needed: str) -> Iterator[Problem]:
    for key in keys:
        if key in node and needed not in node:
            mend = f"Add `{needed}`, or remove `{key}`."
            yield mistake(f"`{key}` has no meaning without `{needed}`", node.where_key(key), mend)


def empty_mapping() -> PositionedDict[Any]:
    """The default of a mapping that a spec leaves out."""
    return PositionedDict(Position(""))
