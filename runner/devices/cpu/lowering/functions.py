"""Lower a kernel and every function that it calls, one instruction at a time, using the instruction table."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import nullcontext

from specrun.devices.cpu.codegen import python_subset
from specrun.devices.cpu.codegen.builder import IrModule
from specrun.devices.cpu.codegen.ir import I1, I8, I64, PTR, VOID, Value
from specrun.devices.cpu.lowering import table
from specrun.devices.cpu.lowering.calling_convention import load_parameters, store_results, symbol_for
from specrun.devices.cpu.lowering.frame import Frame
from specrun.devices.cpu.lowering.fusion import fuse
from specrun.devices.cpu.lowering.kernel import KernelLowering
from specrun.devices.cpu.lowering.metadata import ENTRY, KernelMetadata
from specrun.devices.cpu.lowering.op import Op
from specrun.devices.cpu.lowering.registers import Registers
from specrun.devices.cpu.lowering.storage import set_up_storage
from specrun.devices.cpu.runtime.addresses import MAX_LOCALS
from specrun.devices.cpu.runtime.sched.scheduler import run_lanes
from specrun.devices.cpu.runtime.sched.waits import refuel
from specrun.devices.cpu.runtime.state import Block, LaunchState, Thread
from specrun.ptx.analysis.control_flow import BasicBlock, basic_blocks
from specrun.ptx.analysis.register_uses import find_register_uses
from specrun.ptx.syntax import Function, Instruction, Integer, Name, PtxModule, Variable

# Unoptimized code gives each value its own stack slot.
_BYTES_PER_VALUE = 16
_RUNTIME_STACK = 8 << 10
_MAX_INLINED_BYTES = 256
_ONE_THREAD = "kernel.thread"


class UnsupportedInstructions(Exception):
    """A kernel has instructions that the cpu device cannot run. `reasons` has the site and cause of each."""

    def __init__(self, kernel: KernelLowering, reasons: list[tuple[int, str]]) -> None:
        super().__init__()
        self.reasons = [(kernel.sites[site], reason) for site, reason in reasons]


def lower(
    program: PtxModule, symbol: str, optimized: bool, tolerated: Collection[int] = ()
) -> tuple[IrModule, KernelMetadata]:
    """Translate a kernel to IR. Of its metadata, only the stack size depends on `optimized`."""
    kernel = KernelLowering(program, program.functions[symbol], optimized, tolerated)
    reasons: list[tuple[int, str]] = []
    for function in kernel.functions.values():
        _lower_function(kernel, function, reasons)
    if reasons:
        raise UnsupportedInstructions(kernel, reasons)
    _define_entry(kernel)
    codes = kernel.unit.functions.values()
    frames = sum(_BYTES_PER_VALUE * code.count + code.reserved for code in codes) + _RUNTIME_STACK
    bodies = [function.body for function in kernel.functions.values() if function.body]
    return kernel.unit, KernelMetadata(
        kernel.sites,
        list(kernel.shared.values()),
        kernel.local_names,
        kernel.instruction_faults,
        kernel.blocks,
        frames,
        kernel.grows_stack,
        sum(kernel.gpu_frames.values()),
        MAX_LOCALS if kernel.grows_stack else min(len(kernel.local_names), MAX_LOCALS),
        kernel.interleaves,
        kernel.has_narrow_acquires,
        kernel.syncs_grid,
        kernel.parameter_offsets,
        kernel.rank_shift,
        kernel.warpgroup_scratch,
        sum(len(body.statements) for body in bodies),
    )


def _define_entry(kernel: KernelLowering) -> None:
    """Define the entry point.

    It loops over a warp's lanes, so that LLVM can hoist what they have in common.
    """
    code = kernel.unit.define(ENTRY, VOID, [I64], "external")
    one_thread = Value(code, PTR, f'@"{_ONE_THREAD}"').cast("ptrtoint", I64)
    python_subset.call(code, run_lanes, [code.parameters[0], one_thread], inline=kernel.optimized)
    code.do("ret void")


def fused_blocks(kernel: KernelLowering, function: Function) -> tuple[list[BasicBlock], dict[str, Variable]]:
    """Return a function's basic blocks with products fused into sums, and its registers."""
    assert function.body
    blocks, declared = basic_blocks(function.body), dict(function.body.registers)
    if "debug" not in kernel.program.target:
        for block in blocks:
            fuse(block, declared)
    return blocks, declared


def _lower_function(kernel: KernelLowering, function: Function, reasons: list[tuple[int, str]]) -> None:
    blocks, declared = fused_blocks(kernel, function)
    if function is kernel.entry:
        code = kernel.unit.define(_ONE_THREAD, VOID, [I64])
    else:
        code = kernel.unit.define(symbol_for(function), VOID, [I64, PTR])
    results = {result.name for result in function.results}
    uses = find_register_uses(blocks, results)
    frame = Frame(
        kernel, function, code, Registers(code, declared, blocks[0].live_in | results, uses.bitwise), uses
    )
    locals_before = frame.field(Thread, "local_count").get()
    set_up_storage(frame, [instruction for block in blocks for instruction in block.instructions])
    load_parameters(frame)
    starts = [code.label() for _ in blocks]
    frame.labels = {name: start for block, start in zip(blocks, starts, strict=True) for name in block.labels}
    blocks[0].starts_loop |= kernel.grows_stack
    for block, start in zip(blocks, starts, strict=True):
        code.jump(start)
        code.start(start)
        _lower_block(frame, block, reasons)
    code.jump(frame.exit)
    code.start(frame.exit)
    if not function.is_kernel:
        store_results(frame)
        frame.field(Thread, "local_count").set(locals_before)
    code.do("ret void")
    # Inlining would repeat its local arrays in the caller's frame, beyond what the stack was sized for.
    code.attributes += " noinline" if code.reserved > _MAX_INLINED_BYTES else ""


def _lower_block(frame: Frame, block: BasicBlock, reasons: list[tuple[int, str]]) -> None:
    if not block.instructions:
        return
    blocks = frame.kernel.blocks
    covered = frame.field(LaunchState, "covered").get().cast("inttoptr", PTR).at(len(blocks))
    # A test is cheaper than a store, which delays later loads until its address is known.
    with frame.code.when(covered.load(I8).eq(0), rarely=True) if frame.kernel.optimized else nullcontext():
        covered.store(frame.code.constant(I8, 1))
    blocks.append((block.instructions[0].span[0], block.instructions[-1].span[1]))
    for instruction in block.instructions:
        frame.move_to(instruction)
        if block.starts_loop and instruction is block.instructions[0]:
            _use_fuel(frame)
        try:
            lower_guarded(frame, instruction)
        except table.Unsupported as refusal:
            reasons.append((frame.site, str(refusal)))


def _use_fuel(frame: Frame) -> None:
    """Count one loop iteration, and call the runtime when the block's fuel is used up."""
    fuel = frame.field(Block, "fuel")
    left = fuel.get() - 1
    fuel.set(left)
    with frame.code.when(left.eq(0), rarely=True):
        frame.run(refuel, frame.site)


def lower_guarded(frame: Frame, instruction: Instruction) -> None:
    if not instruction.guard:
        _lower_instruction(frame, instruction)
        return
    with frame.code.when(frame.read(instruction.guard, I1)):
        _lower_instruction(frame, instruction)


def _lower_instruction(frame: Frame, instruction: Instruction) -> None:
    match instruction:
        case Instruction("add", _, (target, Name(pointer), Integer(offset))):
            if (array := frame.local_arrays.get((pointer, offset))) is not None:
                frame.registers.write(target, array)
                return
    form = table.find(instruction.opcode, instruction.modifiers)
    if not form:
        raise table.Unsupported
    frame.accumulators.check(instruction)
    op = Op(frame, instruction)
    form.emit(op)
    if op.unread_operands:
        raise table.Unsupported("It has more operands than any supported form.")
    if frame.kernel.optimized and not frame.code.is_wide and instruction.opcode == "fma":
        # LLVM would move a chain of these past all the checks of their loads, and spill every operand.
        frame.code.do(f'call void asm sideeffect "", "X"({op.read(0)}) memory(inaccessiblemem: readwrite)')
