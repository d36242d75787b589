"""Branches, calls and the stack."""

from __future__ import annotations

from specrun.devices.cpu.codegen.ir import I64, PTR, VOID, Value
from specrun.devices.cpu.lowering import calling_convention, storage
from specrun.devices.cpu.lowering.op import Op
from specrun.devices.cpu.lowering.table import Unsupported, instruction
from specrun.devices.cpu.runtime import exits
from specrun.devices.cpu.runtime.sched import scheduler
from specrun.devices.cpu.runtime.state import SITE_SHIFT, Block, CallFrame, ExitReason, Thread
from specrun.ptx.syntax import Function, Name, Operand, Variable, Vector

# The functions that the driver supplies. Python implements them, using their first two arguments.
SERVICES = {
    "vprintf": ExitReason.PRINTF,
    "malloc": ExitReason.MALLOC,
    "free": ExitReason.FREE,
    "__assertfail": ExitReason.ASSERT,
}


def _leave_for(op: Op, label: str) -> None:
    op.code.jump(label)
    op.code.start(op.code.label())


def _label(op: Op, name: str) -> str:
    if name not in op.frame.labels:
        raise Unsupported(f"There is no label `{name}`.")
    return op.frame.labels[name]


def _name(operand: Operand) -> str:
    if not isinstance(operand, Name):
        raise Unsupported("It needs a name where it has something else.")
    return operand.name


@instruction("bra.uni?")
def branch(op: Op) -> None:
    _leave_for(op, _label(op, _name(op.operand(0))))


@instruction("brx.idx.uni?")
def branch_by_index(op: Op) -> None:
    assert op.frame.function.body
    labels = op.frame.function.body.targets.get(_name(op.operand(1)), ())
    index, beyond = op.read(0, "u32"), op.code.label()
    cases = " ".join(f"i32 {case}, label %{_label(op, name)}" for case, name in enumerate(labels))
    op.code.do(f"switch {index}, label %{beyond} [{cases}]")
    op.code.start(beyond)
    op.fault(index >= len(labels), "trap", "`brx.idx` is given an index past its list of targets")


def _note_end(op: Op) -> None:
    """Record where the block ends, in a kernel where something may still use its shared memory then."""
    if not op.frame.kernel.words.isdisjoint(("mapa", "bulk", "wgmma")):
        op.frame.field(Block, "end_site").set(op.site)


@instruction("ret.uni?")
def return_(op: Op) -> None:
    if op.frame.function.is_kernel:
        _note_end(op)
    _leave_for(op, op.frame.exit)


@instruction("exit")
def exit_(op: Op) -> None:
    _note_end(op)
    if not op.frame.function.is_kernel:
        op.run(scheduler.end_thread)
    _leave_for(op, op.frame.exit)


@instruction("trap", "brkpt")
def trap(op: Op) -> None:
    op.run(
        exits.fault,
        ExitReason.INSTRUCTION_FAULT,
        op.site,
        op.frame.kernel.add_fault("trap", "the kernel stopped itself with a trap"),
    )


@instruction("call.uni?")
def call(op: Op) -> None:
    has_results = isinstance(op.operand(0), Vector)
    target = op.operand(int(has_results))
    has_arguments = op.count > has_results + 1 and isinstance(op.operand(has_results + 1), Vector)
    results = op.items(0) if has_results else ()
    arguments = op.items(has_results + 1) if has_arguments else ()
    op.unread_operands.clear()
    callee = op.frame.kernel.program.functions.get(_name(target))
    variables = [*callee.results, *callee.parameters] if callee else _shapes(op, (*results, *arguments))
    if callee and (len(callee.results), len(callee.parameters)) != (len(results), len(arguments)):
        raise Unsupported(f"`{callee.name}` is declared with other parameters.")
    block = op.code.reserve(calling_convention.block_size(variables))
    passed = list(
        zip((*results, *arguments), variables, calling_convention.slots(block, variables), strict=True)
    )
    for argument in passed[len(results) :]:
        calling_convention.put(op.frame, *argument)
    if not callee:
        _call_through(op, op.read(target, "u64"), block, variables, len(results))
    elif callee.body and not callee.is_kernel:
        _enter(op, callee, block)
    else:
        _serve(op, callee, [slot for _, _, slot in passed])
    for result in passed[: len(results)]:
        calling_convention.take(op.frame, *result)


def _shapes(op: Op, operands: tuple[Operand, ...]) -> list[Variable]:
    assert op.frame.function.body
    declared = {**op.frame.function.body.registers, **op.frame.function.body.variables}
    if not all(_name(operand) in declared for operand in operands):
        raise Unsupported("An indirect call must pass registers or `.param` variables.")
    return [declared[_name(operand)] for operand in operands]


def _enter(op: Op, callee: Function, block: Value) -> None:
    frame, site = op.frame, op.site
    stack_used = frame.field(Thread, "stack_used")
    used_before = stack_used.get()
    if frame.kernel.grows_stack:
        frame.call(exits.need_stack, frame.kernel.gpu_frames[callee.name], 0, site)
    caller = frame.field(Thread, "caller")
    outer = caller.get()
    if not frame.kernel.sites[site].in_library:
        caller.set(site)
    calls, record = frame.field(Thread, "calls"), op.code.reserve(CallFrame.SIZE)
    outer_calls = calls.get()
    record.at(CallFrame.OFFSETS["site"]).store(op.code.constant(I64, site))
    record.at(CallFrame.OFFSETS["outer"]).store(outer_calls)
    calls.set(record.cast("ptrtoint", I64))
    op.code.call(calling_convention.symbol_for(callee), VOID, frame.thread, block)
    calls.set(outer_calls)
    stack_used.set(used_before)
    caller.set(outer)
    frame.refresh_token()


def _call_through(op: Op, address: Value, block: Value, variables: list[Variable], result_count: int) -> None:
    kernel, done = op.frame.kernel, op.code.label()
    sizes = [calling_convention.block_size([variable]) for variable in variables]
    for callee in kernel.calls.address_taken:
        fits = [
            calling_convention.block_size([variable]) for variable in (*callee.results, *callee.parameters)
        ] == sizes
        if fits and len(callee.results) == result_count:
            with op.code.when(address.eq(kernel.function_addresses[callee.name])):
                _enter(op, callee, block)
                _leave_for(op, done)
    title = "a function pointer does not point to a function of the type that is called"
    op.run(exits.fault, ExitReason.INSTRUCTION_FAULT, op.site, kernel.add_fault("out_of_bounds", title))
    op.code.jump(done)
    op.code.start(done)


def _serve(op: Op, callee: Function, slots: list[Value]) -> None:
    if callee.name not in SERVICES:
        raise Unsupported(f"`{callee.name}` is not a device function that this module defines.")
    first, second, *_ = *(slot.load(I64) for slot in slots[len(callee.results) :]), 0, 0
    answer = op.run(exits.exit_to_python, SERVICES[callee.name], op.site << SITE_SHIFT, first, second)
    if callee.results:
        slots[0].store(answer)


@instruction("alloca.u64|u32")
def allocate(op: Op) -> None:
    size = op.read(1).resize(I64)
    op.unread_operands.clear()
    bounded = size.intrinsic("umin", 1 << 40)
    op.run(exits.need_stack, bounded, 2 * bounded, op.site)
    host, written = (op.code.emit(PTR, f"alloca i8, {size}, align 16") for _ in range(2))
    storage.fill(written, 0, size)
    op.write(0, storage.declare(op.frame, "", host, written, 0, size))


@instruction("stacksave.u64")
def save_stack(op: Op) -> None:
    """The result is meaningful only to `stackrestore`.

    Memory from `alloca` is freed when the function returns.
    """
    count, used = (op.frame.field(Thread, name).get() for name in ("local_count", "stack_used"))
    op.write(0, used << 32 | count)


@instruction("stackrestore.u64")
def restore_stack(op: Op) -> None:
    count = op.frame.field(Thread, "local_count")
    count.set(count.get().intrinsic("umin", op.read(0) & 0xFFFFFFFF))
    op.frame.field(Thread, "stack_used").set(op.read(0) >> 32)
