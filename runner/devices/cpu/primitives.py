"""The few operations of the runtime that are written in IR, above all the switch between threads' stacks."""

from __future__ import annotations

import platform
from collections.abc import Callable
from dataclasses import dataclass

from specrun.devices.cpu.ir import I1, I8, I32, I64, PTR, VOID, Code, Value

# Each saves the registers that a callee must keep, and stores the stack pointer through its first argument.
_SAVE = {
    "x86_64": "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15; mov %rsp, (%rdi)",
    "aarch64": "sub sp, sp, #160; "
    + "".join(f"stp x{19 + n}, x{20 + n}, [sp, #{8 * n}]; " for n in range(0, 12, 2))
    + "".join(f"stp d{8 + n}, d{9 + n}, [sp, #{96 + 8 * n}]; " for n in range(0, 8, 2))
    + "mov x9, sp; str x9, [x0]",
}
_RESUME = {
    "x86_64": "mov %rsi, %rsp; pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret",
    "aarch64": "mov sp, x1; "
    + "".join(f"ldp x{19 + n}, x{20 + n}, [sp, #{8 * n}]; " for n in range(0, 12, 2))
    + "".join(f"ldp d{8 + n}, d{9 + n}, [sp, #{96 + 8 * n}]; " for n in range(0, 8, 2))
    + "add sp, sp, #160; ret",
}
_BEGIN = {
    "x86_64": "mov %rsi, %rsp; mov %rcx, %rdi; call *%rdx",
    "aarch64": "mov sp, x1; mov x0, x3; blr x2",
}
PROCESSORS = tuple(_SAVE)


@dataclass(frozen=True)
class Primitive:
    """`emit` takes the function in the making and the arguments, all i64."""

    emit: Callable[..., Value | None]

    def __call__(self, *arguments: object) -> int:
        raise TypeError("a primitive runs only as machine code")


def _pointer(address: Value) -> Value:
    return address.cast("inttoptr", PTR)


def _assembly(code: Code, name: str, ending: dict[str, str], *arguments: Value) -> None:
    if name not in code.unit.functions:
        text = f"{_SAVE[platform.machine()]}; {ending[platform.machine()]}".replace("; ", "\\0A")
        inner = code.unit.define(name, VOID, [I64] * len(arguments))
        inner.attributes += " naked noinline"
        inner.do(f'call void asm sideeffect "{text}", "~{{memory}}"()')
        inner.do("unreachable")
    code.call(name, VOID, *arguments)


@Primitive
def switch_stack(code: Code, save_at: Value, stack: Value) -> None:
    """Leave this stack, and go on where another one was left."""
    _assembly(code, "switch_stack", _RESUME, save_at, stack)


@Primitive
def begin_stack(code: Code, save_at: Value, top: Value, function: Value, argument: Value) -> None:
    """Leave this stack, and call on a new one a function that never returns."""
    _assembly(code, "begin_stack", _BEGIN, save_at, top, function, argument)


@Primitive
def stack_pointer(code: Code) -> Value:
    return code.call("llvm.stacksave.p0", PTR).cast("ptrtoint", I64)


@Primitive
def invoke(code: Code, function: Value, argument: Value) -> None:
    code.do(f"call void {_pointer(function).ref}({argument})")


@Primitive
def lowest_bit(code: Code, bits: Value) -> Value:
    return bits.intrinsic("cttz", code.constant(I1, 1))


@Primitive
def count_bits(code: Code, bits: Value) -> Value:
    return bits.intrinsic("ctpop")


@Primitive
def below(code: Code, number: Value, limit: Value) -> Value:
    """`0 <= number < limit`, in one comparison."""
    return (number < limit).resize(I64)


@Primitive
def rarely(code: Code, condition: Value) -> Value:
    return condition.ne(0).intrinsic("expect", 0).resize(I64)


@Primitive
def fill(code: Code, address: Value, byte: Value, size: Value) -> None:
    code.call("llvm.memset.p0.i64", VOID, _pointer(address), byte.resize(I8), size, code.constant(I1, 0))


@Primitive
def mask_signals(code: Code, signals: Value, previous: Value) -> None:
    set_mask = code.constant(I32, 2)
    code.call("pthread_sigmask", I32, set_mask, _pointer(signals), _pointer(previous))


@Primitive
def nanoseconds(code: Code) -> Value:
    """The clock of `time.monotonic_ns`."""
    time = code.reserve(16)
    code.call("clock_gettime", I32, code.constant(I32, 1), time)
    return time.load(I64) * 10**9 + time.at(8).load(I64)
