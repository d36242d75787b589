"""The `mbarrier` instructions."""

from __future__ import annotations

from specrun.devices.cpu.codegen.ir import I1, I32, Value
from specrun.devices.cpu.isa.instructions import memory
from specrun.devices.cpu.lowering.op import Op
from specrun.devices.cpu.lowering.table import instruction
from specrun.devices.cpu.runtime.sched import mbarriers
from specrun.devices.cpu.runtime.state import ThreadScope
from specrun.ptx.syntax import Integer

_ORDER = "release|acquire|relaxed?.cta|cluster?"
_WHERE = f"{memory.SHARED}?.b64"


def _address(op: Op, which: int) -> Value:
    op.frame.kernel.interleaves = True
    return op.frame.to_generic(op.address(which), op.space)


def _scope(op: Op) -> ThreadScope:
    return ThreadScope.THREAD if op.has("relaxed") else memory.scope(op, ThreadScope.BLOCK)


@instruction(f"mbarrier.init.{_WHERE}")
def initialize(op: Op) -> None:
    op.run(mbarriers.initialize, _address(op, 0), op.read(1, "u32"), op.site)


@instruction(f"mbarrier.inval.{_WHERE}")
def invalidate(op: Op) -> None:
    op.run(mbarriers.find, _address(op, 0), op.site, 0)


@instruction(f"mbarrier.arrive|arrive_drop.noComplete|expect_tx?.{_ORDER}.{_WHERE}")
def arrive(op: Op) -> None:
    given = op.read(2 if op.count > 2 else Integer(1), "u32")
    count, size = (1, given) if op.has("expect_tx") else (given, 0)
    flags = mbarriers.DROPS * op.has("arrive_drop") | mbarriers.MUST_NOT_COMPLETE * op.has("noComplete")
    op.write(0, op.run(mbarriers.arrive, _address(op, 1), count, size, _scope(op), flags, op.site))


@instruction("cp.async.mbarrier.arrive.noinc?.shared|shared::cta?.b64")
def arrive_after_copies(op: Op) -> None:
    op.run(
        mbarriers.arrive,
        _address(op, 0),
        op.has("noinc"),
        0,
        ThreadScope.BLOCK,
        mbarriers.AFTER_COPIES,
        op.site,
    )


@instruction(f"mbarrier.expect_tx|complete_tx.relaxed?.cta|cluster?.{_WHERE}")
def count_bytes(op: Op) -> None:
    size = op.read(1, "u32")
    op.run(
        mbarriers.count_bytes, _address(op, 0), *((size, 0) if op.has("expect_tx") else (0, size)), op.site
    )


@instruction(f"mbarrier.test_wait|try_wait.parity?.{_ORDER}.{_WHERE}")
def test_phase(op: Op) -> None:
    parity = op.read(2, "u32") if op.has("parity") else op.read(2) >> mbarriers.PHASE_SHIFT
    op.write(0, op.run(mbarriers.test, _address(op, 1), parity, _scope(op), op.site).resize(I1))
    op.unread_operands.clear()


@instruction("mbarrier.pending_count.b64")
def pending_count(op: Op) -> None:
    op.write(0, (op.read(1) & mbarriers.MAX_COUNT).resize(I32))
