"""Copies between registers, and conversions between address spaces."""

from __future__ import annotations

from specrun.devices.cpu.codegen.ir import I32, I64
from specrun.devices.cpu.isa.arithmetic.packed import join, split
from specrun.devices.cpu.lowering.frame import WINDOWS
from specrun.devices.cpu.lowering.op import Op
from specrun.devices.cpu.lowering.table import Unsupported, instruction
from specrun.devices.cpu.runtime.addresses import FIRST_FREE, FUNCTION, NUMBER_SHIFT, PARAMETERS, SHARED
from specrun.devices.cpu.runtime.check.distributed import rank_of
from specrun.devices.cpu.runtime.check.memory import is_constant
from specrun.devices.cpu.runtime.state import Block
from specrun.ptx.syntax import TYPE_BITS, Address, Name

VALUE_TYPES = "b8|b16|b32|b64|b128|u8|u16|u32|u64|s8|s16|s32|s64|f32|f64"
_SPACES = "global|shared|shared::cta|shared::cluster|local|const|param|param::entry"


@instruction(f"mov.{VALUE_TYPES}|pred|f16|f16x2|bf16|bf16x2")
def move(op: Op) -> None:
    targets, sources = len(op.items(0)), len(op.items(1))
    bits = TYPE_BITS[op.type] // max(targets, sources, 1)
    if targets == sources == 1:
        op.write(op.items(0)[0], op.read(op.items(1)[0]), signed=op.type.startswith("s"))
    elif min(targets, sources) != 1 or max(targets, sources) not in (2, 4) or bits < 8:
        raise Unsupported("It can pack or unpack 2 or 4 values.")
    elif targets == 1:
        op.write(0, join(op.read_vector(1, f"b{bits}")))
    else:
        op.write_vector(0, split(op.read(1).bits, bits))


@instruction(f"mov.v2|v4.{VALUE_TYPES}|f16|f16x2")
def move_vector(op: Op) -> None:
    source = op.operand(1)
    if isinstance(source, Name) and len(op.items(1)) == 1:
        op.write_vector(0, [op.read(Name(f"{source.name}.{axis}")) for axis in "xyzw"[: len(op.items(0))]])
    else:
        op.write_vector(0, op.read_vector(1))


@instruction(f"cvta.{_SPACES}.u64")
def to_generic(op: Op) -> None:
    source = op.operand(1)
    address = op.address(1) if isinstance(source, Address) else op.read(1)
    op.write(0, op.frame.to_generic(op.frame.in_full(address, op.space), op.space))


@instruction(f"cvta.to.{_SPACES}.u64")
def from_generic(op: Op) -> None:
    op.write(0, op.read(1).resize(I32).resize(I64) if op.space in WINDOWS else op.read(1))


@instruction(f"isspacep.{_SPACES}")
def is_in_space(op: Op) -> None:
    address = op.read(1, "u64")
    number = address >> NUMBER_SHIFT
    if op.has("shared", "shared::cta") and op.frame.kernel.rank_shift:
        is_own = op.frame.call(rank_of, address).eq(op.frame.field(Block, "rank").get())
        op.write(0, number.eq(SHARED) & is_own)
    elif op.space in WINDOWS:
        op.write(0, number.eq(WINDOWS[op.space] >> NUMBER_SHIFT))
    elif op.space == "param":
        op.write(0, number.eq(PARAMETERS))
    elif op.space == "const":
        op.write(0, (number >= FIRST_FREE) & op.run(is_constant, address).ne(0))
    else:
        op.write(0, number.eq(0) | (number >= FUNCTION))
