"""The fingerprint by which a golden knows that its case, and not just the kernel, has changed."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from specrun.data.contents import Contents
from specrun.dtypes import Scalar
from specrun.kernels.module import Parameter
from specrun.plan.model import Launch, Plan
from specrun.values import decode


@dataclass(frozen=True)
class InputFingerprint:
    """Hashes of what a case gives its kernels. Grids and blocks are left out: tuning them changes no result.

    A kernel may widen or reorder its parameters while the spec stays the same. So `arguments` holds them only
    roughly, and the exact `parameters` count only while the `signatures` are as they were.
    """

    data: str
    arguments: str
    signatures: str
    parameters: str

    def change_from(self, recorded: InputFingerprint) -> str | None:
        if self.data != recorded.data:
            return "data or shapes"
        is_comparable = self.signatures == recorded.signatures
        if self.arguments != recorded.arguments or (is_comparable and self.parameters != recorded.parameters):
            return "arguments"
        return None


def inputs_of(plan: Plan, contents: Contents) -> InputFingerprint:
    # How a template uses its scratch buffers is its own affair, and may vary with the device.
    scratch = plan.dataset.scratch
    launches = [
        each for each in plan.launches if scratch.isdisjoint(link[1] for link in _links(each, 0, None))
    ]
    return InputFingerprint(
        data=contents.fingerprint()[:16],
        arguments=_hash(
            sorted(_rough(launch, each) for each in launch.kernel.parameters) for launch in launches
        ),
        signatures=_hash(list(map(_signature, launch.kernel.parameters)) for launch in launches),
        parameters=_hash((launch.parameters.hex(), _links(launch, 0, None)) for launch in launches),
    )


def _hash(items: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for item in items:
        digest.update(repr(item).encode())
    return digest.hexdigest()[:16]


def _signature(parameter: Parameter) -> tuple[object, ...]:
    is_float = isinstance(parameter.type, Scalar) and parameter.type.is_float
    return parameter.name, parameter.offset, parameter.size, is_float


def _links(launch: Launch, start: int, size: int | None) -> list[tuple[object, ...]]:
    """The buffers and arrays that a range of the parameters refers to."""
    stop = len(launch.parameters) if size is None else start + size
    within = (link for link in launch.relocations if start <= link.offset < stop)
    return sorted((link.offset - start, *vars(link.target).values()) for link in within)


def _rough(launch: Launch, parameter: Parameter) -> str:
    content, dtype = launch.parameters[parameter.offset :][: parameter.size], parameter.type
    if links := _links(launch, parameter.offset, parameter.size):
        return repr((links, content.rstrip(b"\0").hex()))
    if not isinstance(dtype, Scalar) or dtype.kind == "complex" or dtype.size != parameter.size:
        return content.hex()
    with np.errstate(over="ignore"):
        return repr(float(np.float32(float(decode(dtype, np.frombuffer(content, dtype.storage))[0]))))
