"""What a draft takes from the user's sheet or pictures."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from specrun.scaffold.sizes import Sizes


@dataclass(frozen=True)
class FileBinding:
    """The spec keys that read one value from a file, and what was guessed about them.

    `shape` is set where the buffer needs one that the draft's usual shape does not give.
    """

    keys: Mapping[str, object]
    guess: str = ""
    shape: object = None


@dataclass(frozen=True)
class FileData:
    """By parameter name: where its initial value comes from (`given`), and its expected one (`answers`).

    `origin` names the file in messages.
    """

    origin: str
    sizes: Sizes
    given: Mapping[str, FileBinding] = field(default_factory=dict)
    answers: Mapping[str, FileBinding] = field(default_factory=dict)
