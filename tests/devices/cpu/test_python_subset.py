"""The runtime's Python subset compiles to code that agrees with Python, and refuses what would not."""

from __future__ import annotations

import ctypes
import itertools

import pytest

from specrun.devices.cpu.codegen import jit, python_subset
from specrun.devices.cpu.codegen.builder import IrModule
from specrun.devices.cpu.codegen.native import FUNCTIONS, HostPages, NativeStruct, U8Array, symbol_of
from specrun.devices.cpu.codegen.primitives import lshr, udiv, ult, urem

NUMBERS = (-7, -1, 0, 1, 3, 12)
LIMIT = 9


class Link(NativeStruct):
    value: int
    digits: U8Array
    next: Link


@pytest.fixture
def native(monkeypatch):
    """Compile a function, and the functions that it calls, apart from the runtime."""
    loaded = []

    def native(function, *callees):
        module = IrModule()
        for each in (*callees, function):
            monkeypatch.setitem(FUNCTIONS, each, "noinline")
            python_subset.define(module, each, "external")
        loaded.append(jit.LoadedObject(jit.object_code(str(module), optimize=False)))
        signature = ctypes.CFUNCTYPE(*[ctypes.c_int64] * (1 + function.__code__.co_argcount))
        return signature(loaded[-1].address(symbol_of(function)))

    return native


def arithmetic(a: int, b: int) -> int:
    return (a * b - (a << 3) + (a & b | ~a ^ -b)) * LIMIT + min(a, b) - 2 * max(a, b)


def comparisons(a: int, b: int) -> int:
    return (a < b) + 2 * (a <= b) + 4 * (a > b) + 8 * (a >= b) + 16 * (a == b) + 32 * (a != b) + 64 * (not a)


def branches(a: int, b: int) -> int:
    a, b = b, a
    if a > 0 and (b < 0 or b == a):
        return 1
    return a if b else LIMIT


def loops(a: int, b: int) -> int:
    total = steps = 0
    for index in range(a, b):
        b -= 1
        if index == 1:
            continue
        if index > LIMIT:
            break
        total += index
    while a < b:
        a, steps = a + 2, steps + 1
    return 100 * total + steps


def recursion(a: int, b: int) -> int:
    return b if a <= 0 else recursion(a - 1, b + a)


@pytest.mark.parametrize("function", [arithmetic, comparisons, branches, loops, recursion])
def test_compiled_code_agrees_with_python(native, function):
    compiled, pairs = native(function), list(itertools.product(NUMBERS, repeat=2))
    assert [compiled(*pair) for pair in pairs] == [function(*pair) for pair in pairs]


def unsigned(which: int, a: int, b: int) -> int:
    if which < 2:
        return udiv(a, b) if which else lshr(a, b)
    return urem(a, b) if which == 2 else ult(a, b)


@pytest.mark.parametrize("a", [-7, 2, 100])
def test_the_named_functions_are_unsigned(native, a):
    compiled, bits = native(unsigned), a % 2**64
    assert [compiled(which, a, 5) for which in range(4)] == [bits >> 5, bits // 5, bits % 5, bits < 5]


def bump(link: Link) -> Link:
    link.digits[1] += 200
    return link.next


def walk(first: Link) -> int:
    total, link = 0, first
    while link:
        total += link.value
        link = bump(link)
    first.after(1).value = -total
    return first.digits[1]


def test_python_and_machine_code_share_structs_and_arrays(native):
    pages = HostPages(3 * Link.SIZE + 3)
    first = Link(pages.address)
    last, digits = first.after(2), U8Array(first.after(3).address)
    first.value, first.digits, first.next = 5, digits, last
    last.value, last.digits = 7, digits
    assert native(walk, bump)(first.address) == 400 % 256
    assert first.after(1).value == -12
    assert [digits[index] for index in range(3)] == [0, 400 % 256, 0]


def either(a: int, link: Link) -> int:
    return a or link.value


def test_or_short_circuits_and_returns_0_or_1(native):
    assert native(either)(5, 0) == 1


def shift(a: int) -> int:
    return a >> 1


def divide(a: int) -> int:
    a //= 2
    return a


def remainder(a: int) -> int:
    return a % 2


def power(a: int) -> int:
    return a**2


def chained_comparison(a: int) -> int:
    return 0 < a < 2


def range_with_step(a: int) -> None:
    for index in range(0, a, 2):
        a += index


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (shift, "`lshr` in place of: a >> 1"),
        (divide, "`udiv` in place of: a // 2"),
        (remainder, "`urem` in place of: a % 2"),
        (power, "not in the runtime's subset"),
        (chained_comparison, "not in the runtime's subset"),
        (range_with_step, "not in the runtime's subset"),
    ],
)
def test_what_would_differ_from_python_is_refused(native, function, message):
    with pytest.raises(SyntaxError, match=message):
        native(function)
