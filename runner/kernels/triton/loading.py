"""Run the part of a Python file that a kernel needs, and take the kernel's decorators apart."""

from __future__ import annotations
import __future__

import ast
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from triton.runtime import Autotuner, Heuristics, JITFunction

from specrun.kernels.module import ModuleSource
from specrun.kernels.triton.messages import KernelDescription
from specrun.kernels.triton.outline import parse_python, statements_for
from specrun.kernels.triton.stand_ins import DriverStandIn, describe_device_to_torch, supply_torch
from specrun.results import Position, mistake


def load_names(source: ModuleSource, names: set[str], driver: DriverStandIn) -> dict[str, Any]:
    """Import the file as Python would, but only as far as these names need it. Return its globals."""
    path = Path(source.origin.file).absolute()
    root, package = path.parent, list[str]()
    while (root / "__init__.py").is_file() and root != root.parent:
        root, package = root.parent, [root.name, *package]
    module = ModuleType(".".join([*package, path.stem]))
    module.__file__, module.__package__ = source.origin.file, ".".join(package)
    supply_torch()
    sys.modules.setdefault(module.__name__, module)
    sys.path[:0] = [str(root), *(str(Path(folder).absolute()) for folder in source.include)]
    flags = 0
    for statement in statements_for(parse_python(source), names):
        code = compile(ast.Module([statement], []), source.origin.file, "exec", flags, dont_inherit=True)
        flags |= code.co_flags & __future__.annotations.compiler_flag
        exec(code, vars(module))
        describe_device_to_torch(driver)
    return vars(module)


def layers_of(kernel: Any) -> Iterator[Any]:
    """A kernel's decorators from the outside in, and last its `JITFunction`."""
    while isinstance(kernel, Autotuner | Heuristics):
        yield kernel
        kernel = kernel.fn
    yield kernel


def position_of(function: Any) -> Position:
    """The line of a `JITFunction`'s `def`, at which its `src` begins."""
    below = next(at for at, line in enumerate(function.raw_src) if line.lstrip().startswith("def "))
    return Position(function.fn.__code__.co_filename, function.starting_line_number + below)


def describe(kernel: Any, name: str, position: Position) -> KernelDescription:
    *decorators, function = layers_of(kernel)
    if not isinstance(function, JITFunction):
        fix = "specrun knows the decorators `triton.jit`, `triton.autotune` and `triton.heuristics`."
        raise mistake(f"`{name}` is not a Triton kernel", position, fix)
    tuners = (each for each in decorators if isinstance(each, Autotuner))
    return KernelDescription(
        position_of(function),
        tuple(function.arg_names),
        tuple(each.name for each in function.params if each.is_constexpr),
        {each.name: str(each.default) for each in function.params if each.has_default},
        tuple(
            {key: value if isinstance(value, int | float) else str(value) for key, value in values.items()}
            for tuner in tuners
            for values in (config.all_kwargs() for config in tuner.configs)
        ),
        tuple(key for each in decorators if isinstance(each, Heuristics) for key in each.values),
    )


def user_files(source: ModuleSource) -> list[str]:
    """The kernel's file, and the Python files that it has imported, apart from installed packages."""
    libraries = {*sys.stdlib_module_names, "specrun", "torch", "triton"}
    modules = (each for name, each in sys.modules.items() if name.partition(".")[0] not in libraries)
    files = {str(getattr(module, "__dict__", {}).get("__file__")) for module in modules}
    own = {
        file for file in files if file.endswith(".py") and "-packages/" not in file and Path(file).is_file()
    }
    return sorted({source.origin.file, *own})
