"""The entries of a case's `allow`: kinds of finding, anywhere or at one source line."""

from collections.abc import Iterator
from typing import Annotated, ClassVar

from specrun.results import Problem, mistake
from specrun.spec.document.nodes import MapNode, Node, ScalarNode
from specrun.spec.models.base import Key, SpecModel, only_with
from specrun.spec.models.forms import WORD, Schema, ValueForm, choice, wrong_form

ALLOWED_KINDS = ("race", "uninitialized", "nondeterministic", "weak_check")


def _read_line(node: Node, key: str) -> int:
    if isinstance(node, ScalarNode) and type(node.value) is int and node.value > 0:
        return node.value
    raise wrong_form(node, key, "a line number", "Give the line that the finding shows, as in `line: 40`.")


_LINE = ValueForm(_read_line, {"type": "integer", "minimum": 1})


class AllowSpec(SpecModel):
    """An entry of `allow`."""

    NOUN = "an entry of `allow`"
    SHORT_FORM: ClassVar[Schema | None] = {"enum": list(ALLOWED_KINDS)}

    kind: Annotated[str, Key(choice(*ALLOWED_KINDS), "The kind of finding to tolerate.", "race")]
    line: Annotated[int | None, Key(_LINE, "Tolerate it only at this source line.", 40)] = None
    file: Annotated[str | None, Key(WORD, "The file that has the line, if not any.", "kernels.cu")] = None

    @classmethod
    def expand(cls, node: Node, key: str) -> Node:
        if isinstance(node, MapNode):
            return node
        choice(*ALLOWED_KINDS).read(node, key)
        return MapNode.of("kind", node)

    @classmethod
    def conflicts(cls, node: MapNode) -> Iterator[Problem]:
        if "line" not in node:
            yield from only_with(node, ("file",), "line")
        elif isinstance(kind := node.get("kind"), ScalarNode) and kind.text in (
            "nondeterministic",
            "weak_check",
        ):
            title = f"`{kind.text}` is about a whole case, and has no line"
            yield mistake(title, node.where_key("line"), f"Write `allow: [{kind.text}]`.")
