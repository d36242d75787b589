"""Lower a kernel's basic blocks for a warp, each under the mask of the lanes that have reached it."""

from __future__ import annotations

from functools import partial

from specrun.devices.cpu.codegen.builder import Cell, IrModule
from specrun.devices.cpu.codegen.ir import I1, I32, I64, VOID, Value
from specrun.devices.cpu.lowering import table
from specrun.devices.cpu.lowering.functions import fused_blocks, lower_guarded
from specrun.devices.cpu.lowering.kernel import KernelLowering
from specrun.devices.cpu.lowering.metadata import ENTRY, WideMetadata
from specrun.devices.cpu.lowering.special_registers import LANE_REGISTERS
from specrun.devices.cpu.lowering.storage import set_up_storage
from specrun.devices.cpu.lowering.wide.access_routines import define_routine
from specrun.devices.cpu.lowering.wide.masked_registers import MaskedRegisters
from specrun.devices.cpu.lowering.wide.nearby_loads import define_nearby_load, offset_ranges
from specrun.devices.cpu.lowering.wide.warp_frame import NeedsThreads, WarpFrame
from specrun.devices.cpu.runtime.wide.cores import Core
from specrun.devices.cpu.runtime.wide.turns import refuel_warp
from specrun.ptx.analysis.barrier_intervals import apart_from_shared_writes
from specrun.ptx.analysis.control_flow import BasicBlock
from specrun.ptx.analysis.def_use import read_by
from specrun.ptx.analysis.divergence import END, JUMPS, FlowStep, WarpFlow, find_warp_flow
from specrun.ptx.analysis.register_uses import find_register_uses
from specrun.ptx.syntax import Instruction, PtxModule

# Besides arithmetic, the wide engine has the instructions whose results follow from their operands,
_UNIFORM = frozenset(
    ("mov", "cvta", "isspacep", "ld", "ldu", "st", "cp", "bar", "barrier", "createpolicy", *JUMPS)
) | {"prefetch", "prefetchu", "applypriority", "discard", "griddepcontrol"}
# and these, whose results also depend on the lane.
_BY_LANE = frozenset(
    ("shfl", "vote", "match", "redux", "elect", "activemask", "atom", "red", "addc", "subc", "madc")
) | {"mma", "wmma", "ldmatrix", "stmatrix", "movmatrix"}
_REFUSED_MODIFIERS = frozenset(("sp", "sp::ordered_metadata", "bulk", "mbarrier", "cluster", "arrive"))
# A kernel seldom reaches these, so it gives up only if it does.
_GIVES_UP = ("call", "trap", "brkpt", "brx")
# Room in the stack frame for each value, if none stays in a register.
_BYTES_PER_VALUE = 512


def lower_wide(program: PtxModule, symbol: str) -> tuple[IrModule, WideMetadata] | None:
    """Translate a kernel to IR that runs a warp. Return None if it needs the one-thread engine."""
    kernel = KernelLowering(program, program.functions[symbol], True, ())
    blocks, declared = fused_blocks(kernel, kernel.entry)
    instructions = [instruction for block in blocks for instruction in block.instructions]
    if "debug" in program.target or not all(map(_is_supported, instructions)):
        return None
    assert kernel.entry.body
    local = {name for name, variable in kernel.entry.body.variables.items() if variable.space == "local"}
    flow, uses = find_warp_flow(blocks, partial(_varies, local)), find_register_uses(blocks, set())
    code = kernel.unit.define(ENTRY, VOID, [I64], "external")
    code.is_wide = True
    registers = MaskedRegisters(code, declared, blocks[0].live_in, uses.bitwise, flow.varying)
    frame = WarpFrame(kernel, kernel.entry, code, registers, uses)
    frame.quiet = apart_from_shared_writes(blocks)
    try:
        set_up_storage(frame, instructions)
        _StepLowering(frame, registers, flow).lower()
    except (NeedsThreads, table.Unsupported):
        return None
    for kind in sorted(frame.routines, key=lambda kind: kind.symbol):
        define_routine(kernel.unit, kind, frame.shared_cell)
        if kind in frame.nearby_loads:
            define_nearby_load(kernel.unit, kind, frame.shared_cell)
    stack_size = sum(_BYTES_PER_VALUE * each.count + each.reserved for each in kernel.unit.functions.values())
    return kernel.unit, WideMetadata(
        stack_size,
        frame.has_barriers,
        frame.has_ordered_updates,
        frame.needs_block_order,
        frame.shared_cell,
        sorted(frame.stores),
    )


def _is_supported(instruction: Instruction) -> bool:
    form = table.find(instruction.opcode, instruction.modifiers)
    is_arithmetic = form is not None and ".arithmetic." in form.emit.__module__
    is_known = is_arithmetic or instruction.opcode in (*_UNIFORM, *_BY_LANE, *_GIVES_UP)
    return is_known and _REFUSED_MODIFIERS.isdisjoint(instruction.modifiers)


def _varies(local_variables: set[str], instruction: Instruction) -> bool:
    """Whether lanes with equal registers can get different results. Each has its own local memory."""
    names = set(read_by(instruction))
    is_local = "local" in instruction.modifiers or bool(
        instruction.opcode == "ld" and names & local_variables
    )
    return instruction.opcode in _BY_LANE or is_local or bool(names & LANE_REGISTERS)


def _gives_up(block: BasicBlock) -> bool:
    """Whether a block has an instruction of `_GIVES_UP` with no guard, or passes arguments to a call."""
    return any(
        (each.opcode in _GIVES_UP and not each.guard) or (each.opcode == "st" and "param" in each.modifiers)
        for each in block.instructions
    )


class _StepLowering:
    """Emits the steps of a `WarpFlow`. Each has a cell with the mask of the lanes that wait at it."""

    def __init__(self, frame: WarpFrame, registers: MaskedRegisters, flow: WarpFlow) -> None:
        self._frame, self._code, self._registers, self._flow = frame, frame.code, registers, flow
        self._labels = {place: self._code.label() for place in range(len(flow.steps))} | {END: frame.exit}
        self._waiting: list[Cell] = [self._code.cell(I32, 0, is_uniform=True) for _ in flow.steps]
        self._searches: dict[tuple[int, ...], str] = {}

    def lower(self) -> None:
        code = self._code
        self._waiting[0].set(self._frame.live.get())
        code.jump(self._labels[0])
        for place, step in enumerate(self._flow.steps):
            code.start(self._labels[place])
            code.lanes = self._registers.step_lanes = self._waiting[place].get()
            self._waiting[place].set(0)
            self._registers.kept, self._frame.has_unrecorded_load = step.kept, False
            if _gives_up(step.block):
                self._frame.give_up_if()
                code.do("unreachable")
            else:
                self._lower_block(step.block)
                self._leave(step)
        code.start(self._frame.exit)
        code.do("ret void")

    def _lower_block(self, block: BasicBlock) -> None:
        frame = self._frame
        frame.offset_ranges = offset_ranges(block.instructions)
        for instruction in block.instructions:
            frame.move_to(instruction)
            if block.starts_loop and instruction is block.instructions[0]:
                self._use_fuel(instruction.line)
            if instruction.opcode in _GIVES_UP and instruction.guard:
                frame.give_up_if(frame.read(instruction.guard, I1))
            elif instruction.opcode not in JUMPS:
                lower_guarded(frame, instruction)

    def _use_fuel(self, line: int) -> None:
        fuel = self._frame.field(Core, "fuel")
        left = fuel.get() - 1
        fuel.set(left)
        with self._code.when(left.eq(0), rarely=True):
            self._frame.apply(refuel_warp, self._frame.core, line, self._code.active)

    def _leave(self, step: FlowStep) -> None:
        code, lanes = self._code, self._code.active
        guard = self._frame.read(step.guard, I1) if step.guard else None
        if guard is None or step.taken == step.otherwise:
            self._go(step, {step.taken: lanes})
        elif len(self._flow.choices(step)) == 1:
            taken = guard.lane_mask() & lanes
            self._go(step, {step.taken: taken, step.otherwise: lanes ^ taken})
        else:
            labels = code.label(), code.label()
            code.branch(guard, *labels)
            for label, target in zip(labels, (step.taken, step.otherwise), strict=True):
                code.start(label)
                self._go(step, {target: lanes})

    def _go(self, step: FlowStep, targets: dict[int, Value]) -> None:
        """Let lanes wait at their targets, and jump to the first step at which any lane waits."""
        live = self._frame.live
        for target, lanes in targets.items():
            if target == END:
                live.set(live.get() & ~lanes)
            else:
                self._waiting[target].set(
                    self._waiting[target].get() | lanes if target in step.waiting else lanes
                )
        self._jump_to_first(tuple(step.next_steps(set(targets))))

    def _jump_to_first(self, places: tuple[int, ...]) -> None:
        """The tests for one list of steps are emitted once, or a `switch` would need quadratic code."""
        code = self._code
        while len(places) > 1 and places not in self._searches:
            self._searches[places], further = code.label(), code.label()
            code.jump(self._searches[places])
            code.start(self._searches[places])
            code.branch(self._waiting[places[0]].get().ne(0), self._labels[places[0]], further)
            code.start(further)
            places = places[1:]
        code.jump(self._searches.get(places) or self._labels[places[0]])
