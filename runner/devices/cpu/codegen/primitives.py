"""The runtime's operations that are written directly in IR, such as the switch between threads' stacks."""

from __future__ import annotations

import platform
from collections.abc import Callable
from dataclasses import dataclass

from specrun.devices.cpu.codegen.builder import FunctionBuilder
from specrun.devices.cpu.codegen.ir import I1, I8, I32, I64, PTR, VOID, Value


def _numbered(stem: str, start: int, stop: int) -> tuple[str, ...]:
    return tuple(f"{stem}{number}" for number in range(start, stop))


@dataclass(frozen=True)
class _StackSwitchAssembly:
    """The assembly that switches stacks on one processor architecture.

    `save` pushes the registers that cannot be declared as clobbered, and the address of label 1, where
    `restore` pops them. `resume` jumps there, because a return into another thread would be mispredicted.
    """

    save: str
    resume: str
    begin: str
    restore: str
    arguments: tuple[str, ...]
    lost: tuple[str, ...]


_ASSEMBLY = {
    "x86_64": _StackSwitchAssembly(
        "push %rbp; push %rbx; lea 1f(%rip), %rax; push %rax; mov %rsp, (%rdi); mov %rsi, %rsp",
        "pop %rax; jmp *%rax",
        "mov %rcx, %rdi; call *%rdx",
        "1: pop %rbx; pop %rbp",
        ("rdi", "rsi", "rdx", "rcx"),
        ("rax", "flags", *_numbered("r", 8, 16), *_numbered("xmm", 0, 32), *_numbered("k", 0, 8)),
    ),
    "aarch64": _StackSwitchAssembly(
        "adr x9, 1f; stp x19, x29, [sp, #-16]!; stp x9, x18, [sp, #-16]!; "
        "mov x9, sp; str x9, [x0]; mov sp, x1",
        "ldp x9, x18, [sp], #16; br x9",
        "mov x0, x3; blr x2",
        "1: ldp x19, x29, [sp], #16",
        _numbered("x", 0, 4),
        ("lr", "cc", *_numbered("x", 4, 18), *_numbered("x", 20, 29), *_numbered("v", 0, 32)),
    ),
}
CACHE_LINE = 64
_FRAME_LINES = 5
PROCESSORS = tuple(_ASSEMBLY)


@dataclass(frozen=True)
class Primitive:
    """A built-in function of the Python subset.

    `emit` takes the function being built and the arguments, all i64.
    """

    emit: Callable[..., Value | None]

    def __call__(self, *arguments: object) -> int:
        raise TypeError("a primitive runs only as machine code")


def _pointer(address: Value) -> Value:
    return address.cast("inttoptr", PTR)


def _leave_stack(code: FunctionBuilder, begins: bool, *arguments: Value) -> None:
    assembly = _ASSEMBLY[platform.machine()]
    text = "; ".join((assembly.save, assembly.begin if begins else assembly.resume, assembly.restore))
    used, unused = assembly.arguments[: len(arguments)], assembly.arguments[len(arguments) :]
    # Each argument's register is also an output, which tells LLVM that it is clobbered.
    constraints = [f"={{{name}}}" for name in used] + [f"{{{name}}}" for name in used]
    constraints += [f"~{{{name}}}" for name in (*unused, *assembly.lost, "memory")]
    results, lines = ", ".join("i64" for _ in used), text.replace("; ", "\\0A")
    passed = ", ".join(map(str, arguments))
    code.emit(VOID, f'call {{{results}}} asm sideeffect "{lines}", "{",".join(constraints)}"({passed})')


@Primitive
def switch_stack(code: FunctionBuilder, save_at: Value, stack: Value) -> None:
    """Save this stack's pointer at `save_at`, and resume the coroutine whose saved pointer is `stack`."""
    _leave_stack(code, False, save_at, stack)


@Primitive
def begin_stack(code: FunctionBuilder, save_at: Value, top: Value, function: Value, argument: Value) -> None:
    """Save this stack's pointer at `save_at`, and call `function`, which never returns, on a new stack."""
    _leave_stack(code, True, save_at, top, function, argument)


@Primitive
def stack_pointer(code: FunctionBuilder) -> Value:
    return code.call("llvm.stacksave.p0", PTR).cast("ptrtoint", I64)


@Primitive
def prefetch(code: FunctionBuilder, address: Value) -> None:
    to_read, to_keep, is_data = (code.constant(I32, number) for number in (0, 3, 1))
    code.call("llvm.prefetch.p0", VOID, _pointer(address), to_read, to_keep, is_data)


@Primitive
def prefetch_frame(code: FunctionBuilder, stack: Value) -> None:
    """Prefetch the innermost frame of a waiting thread's stack."""
    for line in range(_FRAME_LINES):
        prefetch.emit(code, stack + line * CACHE_LINE)


@Primitive
def invoke(code: FunctionBuilder, function: Value, argument: Value) -> None:
    code.do(f"call void {_pointer(function).ref}({argument})")


@Primitive
def lowest_bit(code: FunctionBuilder, bits: Value) -> Value:
    return bits.intrinsic("cttz", code.constant(I1, 1))


@Primitive
def count_bits(code: FunctionBuilder, bits: Value) -> Value:
    return bits.intrinsic("ctpop")


@Primitive
def has_bit(code: FunctionBuilder, bits: Value, index: Value) -> Value:
    return bits >> index & 1


@Primitive
def lshr(code: FunctionBuilder, number: Value, count: Value) -> Value:
    """Logical shift right: zeros are shifted in, even if the number is negative."""
    return number >> count


@Primitive
def udiv(code: FunctionBuilder, number: Value, divisor: Value) -> Value:
    """Unsigned division."""
    return number // divisor


@Primitive
def urem(code: FunctionBuilder, number: Value, divisor: Value) -> Value:
    """Unsigned remainder."""
    return number % divisor


@Primitive
def ult(code: FunctionBuilder, number: Value, limit: Value) -> Value:
    """Unsigned less-than, which tests `0 <= number < limit` in one comparison."""
    return (number < limit).resize(I64)


@Primitive
def rarely(code: FunctionBuilder, condition: Value) -> Value:
    """Return whether the condition is true, and tell LLVM that it usually is not."""
    return condition.ne(0).intrinsic("expect", 0).resize(I64)


@Primitive
def assume(code: FunctionBuilder, condition: Value) -> None:
    """Tell LLVM that a condition is always true."""
    code.call("llvm.assume", VOID, condition.ne(0))


@Primitive
def fill(code: FunctionBuilder, address: Value, byte: Value, size: Value) -> None:
    code.call("llvm.memset.p0.i64", VOID, _pointer(address), byte.resize(I8), size, code.constant(I1, 0))


@Primitive
def copy(code: FunctionBuilder, target: Value, source: Value, size: Value) -> None:
    code.call("llvm.memcpy.p0.p0.i64", VOID, _pointer(target), _pointer(source), size, code.constant(I1, 0))


@Primitive
def atomic_add(code: FunctionBuilder, address: Value, number: Value) -> Value:
    """Add to a 64-bit integer that other cores also change, and return its old value."""
    return code.emit(I64, f"atomicrmw add {_pointer(address)}, {number} monotonic")


@Primitive
def atomic_or(code: FunctionBuilder, address: Value, bits: Value) -> Value:
    return code.emit(I64, f"atomicrmw or {_pointer(address)}, {bits} monotonic")


@Primitive
def compare_and_swap(code: FunctionBuilder, address: Value, expected: Value, new: Value) -> Value:
    """Replace an integer that other cores also change, if it is as expected. Return its old value."""
    pair = code.emit(VOID, f"cmpxchg {_pointer(address)}, {expected}, {new} monotonic monotonic")
    return code.emit(new.type, f"extractvalue {{{new.type}, i1}} {pair.ref}, 0")


@Primitive
def mask_signals(code: FunctionBuilder, signals: Value, previous: Value) -> None:
    set_mask = code.constant(I32, 2)
    code.call("pthread_sigmask", I32, set_mask, _pointer(signals), _pointer(previous))


@Primitive
def nanoseconds(code: FunctionBuilder) -> Value:
    """Read the same clock as `time.monotonic_ns`."""
    time = code.reserve(16)
    code.call("clock_gettime", I32, code.constant(I32, 1), time)
    return time.load(I64) * 10**9 + time.at(8).load(I64)
