"""Compile LLVM IR to object code, and load object code into this process."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from specrun import ptx
from specrun.kernels import cache as disk

SECTION: disk.Section = "cpu"


@cache
def _host() -> tuple[Any, str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    # This pass takes a third of the time for long vector code, and processors reorder instructions anyway.
    llvm.set_option("specrun", "-disable-post-ra")
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target, llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _target_machine(level: int) -> Any:
    target, name, features = _host()
    return target.create_target_machine(name, features, opt=level, jit=True)


@cache
def version() -> str:
    """A cache key for all that affects the machine code: the processor, LLVM and this package."""
    sources = sorted((*Path(__file__).parents[1].rglob("*.py"), *Path(ptx.__file__).parent.rglob("*.py")))
    return disk.digest(llvmlite.__version__, *_host()[1:], *(source.read_bytes() for source in sources))


def object_code(text: str, optimize: bool) -> bytes:
    machine = _target_machine(2 if optimize else 0)
    module = llvm.parse_assembly(text, llvm.create_context())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    options = llvm.create_pipeline_tuning_options(speed_level=2 if optimize else 0)
    options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = False
    builder = llvm.create_pass_builder(machine, options)
    if optimize:
        passes = builder.getModulePassManager()
    else:
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
    passes.run(module, builder)
    return bytes(machine.emit_object(module))


class LoadedObject:
    """Object code loaded and linked to the runtime and the C library.

    It is unloaded when this object is freed.
    """

    def __init__(self, code: bytes) -> None:
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine(0))
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()

    def address(self, symbol: str) -> int:
        return int(self._engine.get_function_address(symbol))
