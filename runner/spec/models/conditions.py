"""When a case does not run, or is known to fail: `requires`, `skip` and `xfail`."""

import re
from typing import Annotated, ClassVar, Literal, get_args

from specrun.formula.parsing.formula import Formula
from specrun.results import FAULT_KINDS, FailureKind, mistake
from specrun.spec.document.nodes import MapNode, Node, ScalarNode
from specrun.spec.models.base import Key, SpecModel
from specrun.spec.models.forms import (
    ANY_SCALAR,
    FLAG,
    FORMULA,
    SIZE,
    WORD,
    Schema,
    ValueForm,
    choice,
    several,
    wrong_form,
)

_DEVICE = choice("cpu", "cuda")
_FAILURES = several(choice(*FAULT_KINDS, *get_args(FailureKind)), least=1)
_NO_REASONS = ("no", "n", "off", "false", "yes", "y", "on", "true", "null", "~", "0", "1", "")


def _read_compute(node: Node, key: str) -> tuple[int, int]:
    text = node.text if isinstance(node, ScalarNode) else ""
    if found := re.fullmatch(r"(\d\d?)(?:\.(\d))?", text) or re.fullmatch(r"sm_(\d\d?)(\d)", text):
        major, minor = int(found[1]), int(found[2] or 0)
        if major < 30:
            return major, minor
    raise wrong_form(node, key, "a compute capability", "Write it with a point, as in `compute: 9.0`.")


class Requirements(SpecModel):
    """The `requires` key: what must be there, or the case is skipped. `memory` evaluates to bytes."""

    NOUN = "`requires`"

    device: Annotated[Literal["cpu", "cuda"] | None, Key(_DEVICE, "The only device to run on.", "cuda")] = (
        None
    )
    compute: Annotated[
        tuple[int, int] | None,
        Key(ValueForm(_read_compute, ANY_SCALAR), "The least compute capability.", 9.0),
    ] = None
    memory: Annotated[Formula | None, Key(SIZE, "The least memory.", "4GiB")] = None
    packages: Annotated[
        tuple[str, ...], Key(several(WORD), "Python packages that must be installed.", ["nvidia-cutlass"])
    ] = ()
    allow_python: Annotated[bool, Key(FLAG, "Skips the case without `--allow-python`.", True)] = False


class Skip(SpecModel):
    """The `skip` key: why a case does not run, and under which conditions."""

    NOUN = "`skip`"
    SHORT_FORM: ClassVar[Schema | None] = {"type": "string"}

    reason: Annotated[str, Key(WORD, "Why, in a few words.", "needs the new driver")]
    if_: Annotated[Formula | None, Key(FORMULA, "Applies only when this is true.", "n > 1000")] = None
    device: Annotated[Literal["cpu", "cuda"] | None, Key(_DEVICE, "Applies only on this device.", "cpu")] = (
        None
    )

    @classmethod
    def expand(cls, node: Node, key: str) -> Node:
        if isinstance(node, ScalarNode) and node.text.strip().lower() in _NO_REASONS:
            mend = f"Say why, as in `{key}: waits for a fix`. To run the case as usual, remove `{key}`."
            raise mistake(f"`{key}` takes a reason, and `{node.text}` is none", node.at, mend)
        return MapNode.of("reason", node) if isinstance(node, ScalarNode) else node


class ExpectedFailure(Skip):
    """The `xfail` key: why a case is known to fail. With no `kind`, it covers any failure."""

    NOUN = "`xfail`"

    kind: Annotated[tuple[str, ...], Key(_FAILURES, "Covers only this kind of failure.", "mismatch")] = ()
