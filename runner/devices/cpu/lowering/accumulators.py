"""The registers that a `wgmma` uses while it is in flight: its accumulators, and A if it is in registers.

Each has a tag with the group and the site of the last `wgmma` that used it. Compilers rename such registers
with `mov` even in flight, so a `mov` passes the tag on, and any other use is checked against it.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import TYPE_CHECKING

from specrun.devices.cpu.codegen import python_subset
from specrun.devices.cpu.codegen.ir import I64, Value
from specrun.devices.cpu.runtime.addresses import LOCAL, NUMBER_SHIFT
from specrun.devices.cpu.runtime.check import in_flight
from specrun.devices.cpu.runtime.exits import misuse
from specrun.devices.cpu.runtime.state import SITE_SHIFT, AsyncQueues, Misuse, Thread
from specrun.ptx.analysis.def_use import read_by, written_by
from specrun.ptx.analysis.graphs import reachable
from specrun.ptx.syntax import Instruction, Vector, names_in

if TYPE_CHECKING:
    from specrun.devices.cpu.lowering.frame import Frame

_GROUP_SHIFT = 32
_MOST_BYTES = 4 * 128


def _is_product(instruction: Instruction) -> bool:
    return instruction.opcode == "wgmma" and "mma_async" in instruction.modifiers


def _a_registers(product: Instruction) -> list[str]:
    return [name for a in product.operands[1:2] if isinstance(a, Vector) for name in names_in(a)]


class Accumulators:
    """The tags of one function's registers. A function with no `wgmma` has none, and pays nothing."""

    def __init__(self, frame: Frame, instructions: Sequence[Instruction]) -> None:
        self._frame, self._scratch = frame, list[Value]()
        products = list(filter(_is_product, instructions))
        moves = [
            (source, target)
            for each in (instructions if products else ())
            if each.opcode == "mov"
            for source in read_by(each)
            for target in written_by(each)
        ]
        results = reachable((name for each in products for name in written_by(each)), moves)
        self._renamed = {source for source, _ in moves}
        self._results = {name: frame.code.cell(I64, 0) for name in sorted(results)}
        inputs = {name for each in products for name in _a_registers(each)} - self._renamed
        self._inputs = {name: frame.code.cell(I64, 0) for name in sorted(inputs)}

    def scratch(self) -> Value:
        """Return room on the stack for the accumulators of one `wgmma`, which all of a function's share."""
        if not self._scratch:
            self._scratch.append(self._frame.code.reserve(_MOST_BYTES))
        return self._scratch[0]

    def check(self, instruction: Instruction) -> None:
        """Emit the checks of an instruction's registers, and update their tags."""
        if not self._results:
            return
        frame, targets = self._frame, written_by(instruction)
        sources = [self._results[name].get() for name in read_by(instruction) if name in self._results]
        tag = frame.code.constant(I64, 0)
        if _is_product(instruction):
            a = _a_registers(instruction)
            self._require_complete([self._results[name].get() for name in a if name in self._results])
            tag = frame.call(in_flight.open_group, in_flight.PRODUCTS) + 1 << _GROUP_SHIFT | frame.site
            for name in self._inputs.keys() & a:
                self._inputs[name].set(tag)
        elif instruction.opcode == "mov" and read_by(instruction):
            tag = _latest([tag, *sources])
        else:
            if sources:
                self._require_complete(sources, self._is_spill(instruction))
            overwritten = [name for name in targets if name in self._results and name not in self._renamed]
            self._require_complete([self._results[name].get() for name in overwritten])
            inputs = [self._inputs[name].get() for name in targets if name in self._inputs]
            self._require_complete(inputs, kind=Misuse.A_IN_FLIGHT)
        for name in targets:
            if name in self._results:
                self._results[name].set(tag)

    def _is_spill(self, instruction: Instruction) -> Value | bool:
        """Whether it stores to the thread's own memory, as debug code does. ptxas then adds a wait."""
        if instruction.opcode != "st" or {"global", "shared", "shared::cta"}.intersection(
            instruction.modifiers
        ):
            return False
        if {"local", "param", "param::func"}.intersection(instruction.modifiers):
            return True
        return (self._frame.address(instruction.operands[0], "generic")[0] >> NUMBER_SHIFT).eq(LOCAL)

    def _require_complete(
        self, tags: list[Value], unless: Value | bool = False, kind: Misuse = Misuse.ACCUMULATOR_IN_FLIGHT
    ) -> None:
        if not tags or unless is True:
            return
        frame, tag = self._frame, _latest(tags)
        queues = frame.field(Thread, "queues").get()
        completed = python_subset.field(queues, AsyncQueues, "completed_products", in_kernel=False).get()
        is_in_flight = tag >> _GROUP_SHIFT > completed
        with frame.code.when(
            is_in_flight & ~unless if isinstance(unless, Value) else is_in_flight, rarely=True
        ):
            frame.call(misuse, kind, frame.site << SITE_SHIFT, 0, tag % (1 << _GROUP_SHIFT))


def _latest(tags: list[Value]) -> Value:
    return reduce(lambda first, second: first.intrinsic("umax", second), tags)
