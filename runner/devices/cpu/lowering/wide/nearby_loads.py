"""Loads at constant offsets from one register, as an unrolled loop has them.

Their lanes' addresses all have the same pattern, so it is found once, together with one bounds check for the
whole range of offsets. Each load is then a few vector loads in the kernel's own code.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from specrun.devices.cpu.codegen.builder import IrModule
from specrun.devices.cpu.codegen.ir import I64, PTR, Type, Value, integer
from specrun.devices.cpu.lowering.wide.access_routines import GROUP, AccessKind, AccessRoutine, in_all
from specrun.ptx.syntax import Address, Instruction
from specrun.target import WARP_SIZE

# The lanes of each group access consecutive bytes, or the same bytes.
_CONSECUTIVE, _REPEATED = 1, 2
# The pattern, and a host pointer for each group.
_LAYOUT = Type(f"{{i64{', ptr' * (WARP_SIZE // GROUP)}}}", 0)


def offset_ranges(instructions: Sequence[Instruction]) -> dict[tuple[int, int], tuple[int, int]]:
    """For the span of each load that shares its register with others, return their first and last offset."""
    alike: dict[tuple[str | None, str], list[tuple[tuple[int, int], int]]] = defaultdict(list)
    for each in instructions:
        if each.opcode == "ld" and isinstance(address := each.operands[1], Address) and not address.rest:
            alike[address.base, each.mnemonic].append((each.span, address.offset))
    ranges: dict[tuple[int, int], tuple[int, int]] = {}
    for loads in alike.values():
        spans, offsets = zip(*loads, strict=True)
        if len(set(offsets)) > 1:
            ranges |= dict.fromkeys(spans, (min(offsets), max(offsets)))
    return ranges


def bytes_type(kind: AccessKind, lanes: int = WARP_SIZE) -> Type:
    """The type that has the bytes of some lanes, side by side."""
    element = min(kind.size, 4)
    return Type(f"<{lanes * kind.size // element} x {integer(8 * element)}>", 0)


def define_nearby_load(unit: IrModule, kind: AccessKind, shared_cell: int) -> None:
    """Define a function that returns the loaded bytes.

    It takes a core, the active lanes, the register's value, the first and the last offset, and its own.
    """
    layout = unit.define(f"layout.{kind.symbol}", _LAYOUT, [I64, kind.address_type, I64, I64])
    # The regions that it reads never change. So LLVM may merge its calls, and move them out of loops.
    layout.attributes += " noinline memory(none) willreturn speculatable"
    _NearbyLoad(layout, kind, shared_cell).find_layout()
    parameters = [I64, integer(WARP_SIZE), kind.address_type, I64, I64, I64]
    load = unit.define(f"nearby.{kind.symbol}", bytes_type(kind), parameters)
    load.attributes += " alwaysinline"
    _NearbyLoad(load, kind, shared_cell).load(layout.name)


class _NearbyLoad(AccessRoutine):
    """Emits the body of one of the two functions."""

    def find_layout(self) -> None:
        """Every lane counts, active or not, so that the result does not depend on the mask."""
        code, (_, base, first, last) = self.code, self.code.parameters
        base = code.emit(base.type, f"freeze {base}")
        lowest, highest = (base + each.resize(base.type.wide(False)) for each in (first, last))
        start, data, size = self.unrecorded_part(lowest.in_lane(0))
        fits = self.fits(lowest, lowest - start, size) & self.fits(highest, highest - start, size)
        steps = base - base.from_lanes([lane & -GROUP for lane in range(WARP_SIZE)])
        repeated = in_all(steps.eq(0)).select(code.constant(I64, _REPEATED), 0)
        pattern = in_all(steps.eq(self.steps(GROUP))).select(_CONSECUTIVE, repeated)
        pointers = (data.at((lowest - start).in_lane(lane)) for lane in range(0, WARP_SIZE, GROUP))
        layout = Value(code, _LAYOUT, "undef")
        for index, part in enumerate((in_all(fits).select(pattern, 0), *pointers)):
            layout = code.emit(_LAYOUT, f"insertvalue {layout}, {part}, {index}")
        code.do(f"ret {layout}")

    def load(self, find_layout: str) -> None:
        code, kind = self.code, self.kind
        core, lanes, base, first, last, offset = code.parameters
        layout = code.call(find_layout, _LAYOUT, core, base, first, last)
        pattern = code.emit(I64, f"extractvalue {layout}, 0")
        pointers = [
            code.emit(PTR, f"extractvalue {layout}, {1 + group}").at(offset - first)
            for group in range(WARP_SIZE // GROUP)
        ]
        is_aligned = (offset - first & kind.size - 1).eq(0)
        for each, lanes_read in ((_CONSECUTIVE, GROUP), (_REPEATED, 1)):
            with code.when(pattern.eq(each) & is_aligned):
                loaded = self._joined([at.load(bytes_type(kind, lanes_read)) for at in pointers], lanes_read)
                with code.when(self.is_poisoned(loaded), rarely=True):
                    code.jump(f"checked.{each}")
                    code.start(code.label())
                code.do(f"ret {loaded}")
                code.start(f"checked.{each}")
        host = code.call(kind.symbol, I64, core, lanes, base + offset.resize(base.type.wide(False)))
        code.do(f"ret {host.cast('inttoptr', PTR).load(bytes_type(kind))}")

    def _joined(self, groups: list[Value], lanes_read: int) -> Value:
        """Return the bytes of the whole warp, given those of each group's first `lanes_read` lanes."""
        per_lane, lanes = max(self.kind.size // 4, 1), GROUP
        repeats = [at % (lanes_read * per_lane) for at in range(GROUP * per_lane)]
        parts = [each.shuffle(each, repeats, bytes_type(self.kind, GROUP)) for each in groups]
        while len(parts) > 1:
            lanes *= 2
            parts = [
                low.shuffle(high, range(lanes * per_lane), bytes_type(self.kind, lanes))
                for low, high in zip(parts[::2], parts[1::2], strict=True)
            ]
        return parts[0]
