"""The fingerprint of a case's inputs. It tells a changed case (a stale golden) from a changed kernel."""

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
    """Hashes of what a case passes to its kernels. Grid and block sizes are left out, so tuning is free.

    A kernel may widen or reorder its parameters while the spec stays the same. So `arguments` hashes them
    sorted and rounded to f32, and the exact `parameters` are compared only while `signatures` is equal.
    """

    data: str
    arguments: str
    signatures: str
    parameters: str

    def change_from(self, recorded: InputFingerprint) -> str | None:
        """Name what differs from the recorded inputs, or return None."""
        if self.data != recorded.data:
            return "data or shapes"
        is_comparable = self.signatures == recorded.signatures
        if self.arguments != recorded.arguments or (is_comparable and self.parameters != recorded.parameters):
            return "arguments"
        return None


def fingerprint_inputs(plan: Plan, contents: Contents) -> InputFingerprint:
    # Launches on a template's scratch buffers are left out, because they may vary with the device.
    scratch = plan.dataset.scratch
    launches = [
        each
        for each in plan.launches
        if scratch.isdisjoint(relocation[1] for relocation in _relocations(each, 0, None))
    ]
    return InputFingerprint(
        data=contents.fingerprint()[:16],
        arguments=_hash(
            sorted(_approximate(launch, each) for each in launch.kernel.parameters) for launch in launches
        ),
        signatures=_hash(list(map(_signature, launch.kernel.parameters)) for launch in launches),
        parameters=_hash((launch.parameters.hex(), _relocations(launch, 0, None)) for launch in launches),
    )


def _hash(items: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for item in items:
        digest.update(repr(item).encode())
    return digest.hexdigest()[:16]


def _signature(parameter: Parameter) -> tuple[object, ...]:
    is_float = isinstance(parameter.type, Scalar) and parameter.type.is_float
    return parameter.name, parameter.offset, parameter.size, is_float


def _relocations(launch: Launch, start: int, size: int | None) -> list[tuple[object, ...]]:
    """The buffers and arrays that a range of the parameters refers to."""
    stop = len(launch.parameters) if size is None else start + size
    within = (relocation for relocation in launch.relocations if start <= relocation.offset < stop)
    return sorted((relocation.offset - start, *vars(relocation.target).values()) for relocation in within)


def _approximate(launch: Launch, parameter: Parameter) -> str:
    """An argument's value as text that stays the same if the parameter's type is widened."""
    content, dtype = launch.parameters[parameter.offset :][: parameter.size], parameter.type
    if relocations := _relocations(launch, parameter.offset, parameter.size):
        return repr((relocations, content.rstrip(b"\0").hex()))
    if not isinstance(dtype, Scalar) or dtype.kind == "complex" or dtype.size != parameter.size:
        return content.hex()
    with np.errstate(over="ignore"):
        return repr(float(np.float32(float(decode(dtype, np.frombuffer(content, dtype.storage))[0]))))
