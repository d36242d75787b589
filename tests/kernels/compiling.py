"""Compiles text as a spec would have it compiled, and looks at the outcome."""

import re
import textwrap

import pytest

from specrun.kernels.compile import compile_module
from specrun.kernels.module import ModuleSource
from specrun.results import Position, Problem
from specrun.target import cpu_target

IN_THE_SPEC = Position("spec.yaml", 99, 5)


def source_of(code, language="cuda", origin=None, **settings):
    if hasattr(code, "read_bytes"):
        return ModuleSource(language, code.read_bytes(), Position(str(code), 1), **settings)
    code = textwrap.dedent(code).lstrip("\n") if isinstance(code, str) else code
    return ModuleSource(language, code, origin or Position("kernel.cu", 1), **settings)


def compiled(code, *kernels, variables=(), target=None, **settings):
    wanted = dict.fromkeys(kernels or ["k"], IN_THE_SPEC)
    source = source_of(code, **settings)
    return compile_module(source, wanted, dict.fromkeys(variables, IN_THE_SPEC), target or cpu_target())


def refused(code, *kernels, **settings):
    with pytest.raises(Problem) as raised:
        compiled(code, *kernels, **settings)
    return raised.value.findings[0]


def stored_by(module):
    """The constant that the module's one kernel stores, which shows what the compiler made of its source."""
    (register,) = re.findall(r"st\.global\.[usb]32\s+\[%rd\d+\], (%r\d+);", module.ptx)
    return int(re.search(rf"mov\.[usb]32\s+{register}, (-?\d+);", module.ptx)[1])
