"""The settings of a run, shared by the command line, the Python API and the pytest plugin."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from specrun.target import DEFAULT_ORDERS, parse_size

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from specrun.value_tables import TableRequest


@dataclass(frozen=True)
class CaseFilter:
    """Which cases to run, and the params to override in them (`sets`). `shard` is (2, 8) for `2/8`.

    Each of `ids` is a whole id, or `SPEC::ID`.
    """

    keywords: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    shard: tuple[int, int] | None = None
    sets: Mapping[str, str] = field(default_factory=dict)
    ids: frozenset[str] = frozenset()


@dataclass(frozen=True)
class RunSettings:
    """The options of one run of a suite.

    `record` says which new goldens to record, and `pending` is a folder to keep them in instead. `timed` is
    set by `specrun bench`. `buffers` overrides the initial values of buffers, by name.
    """

    case_filter: CaseFilter = field(default_factory=CaseFilter)
    device: str = "auto"
    jobs: int | None = None
    scheduler: str | None = None
    fail_fast: bool = False
    record: Literal["all", "missing"] | None = None
    pending: Path | None = None
    save: Path | None = None
    tables: TableRequest | None = None
    memory_limit: int | None = None
    sanitize: bool = False
    timed: bool = False
    fail_on_skip: bool = False
    allow_python: bool = False
    strict: bool = False
    orders: int = DEFAULT_ORDERS
    buffers: Mapping[str, NDArray[Any]] = field(default_factory=dict)


def rerun_options(settings: RunSettings) -> list[str]:
    """The command-line options that a rerun needs: those that can change a case's status."""
    options = [
        word for name, value in settings.case_filter.sets.items() for word in ("--set", f"{name}={value}")
    ]
    values = {
        "--device": settings.device != "auto" and settings.device,
        "--scheduler": settings.scheduler,
        "--memory-limit": settings.memory_limit,
        "--orders": settings.orders != DEFAULT_ORDERS and str(settings.orders),
    }
    flags = {
        "--sanitize": settings.sanitize,
        "--fail-on-skip": settings.fail_on_skip,
        "--allow-python": settings.allow_python,
        "--strict": settings.strict,
    }
    options += [word for name, value in values.items() if value for word in (name, str(value))]
    return options + [name for name, given in flags.items() if given]


class BadOption(ValueError):
    """An option has an invalid value. The message says what is valid."""


def read_device(text: str | None) -> str:
    source = "" if text else " (from SPECRUN_DEVICE)"
    text = text or os.environ.get("SPECRUN_DEVICE") or "auto"
    device = text.strip().lower()
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]{1,4})?", device):
        raise BadOption(f"`{text}`{source} is not a device. Use auto, cpu, cuda, or cuda:N for GPU number N.")
    return device


def read_shard(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    found = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise BadOption(f"`{text}` is not a shard. Write 2/8 for the second of eight; the first is 1/8.")
    return int(found[1]), int(found[2])


def read_sets(texts: Iterable[str]) -> dict[str, str]:
    sets = {}
    for text in texts:
        name, _, value = (part.strip() for part in text.partition("="))
        if not name or not value:
            raise BadOption(f"`--set {text}` needs a name and a value, as in --set n=5.")
        sets[name] = value
    return sets


def read_memory_limit(text: str | int | None) -> int | None:
    if text is None:
        return None
    size = parse_size(str(text))
    if not size:
        raise BadOption(f"`{text}` is not a memory limit. Write a size above zero, such as 512MiB or 4GiB.")
    return size


def read_jobs(count: str | int | None) -> int | None:
    if count is None or count == "auto":
        return None
    if not re.fullmatch(r"[1-9][0-9]{0,2}", str(count)):
        raise BadOption(f"`{count}` is not a number of workers. Give 1 to 999, or auto.")
    return int(count)


def read_orders(count: str | int | None) -> int:
    if count is None:
        return DEFAULT_ORDERS
    if not re.fullmatch(r"[0-9]{1,6}", str(count)):
        raise BadOption(f"`{count}` is not a number of orders. Give 0 to 999999, as in --orders 20.")
    return int(count)
