"""Compiles a case's modules, and looks up the kernels and variables that the case names."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from specrun.data.buffers import Buffer
from specrun.kernels.compile import compile_module, list_kernels
from specrun.kernels.module import Kernel, Module
from specrun.plan.model import Binding
from specrun.plan.sources import PreparedModule
from specrun.plan.type_checks import element_mismatch
from specrun.plan.unrolling import Iteration
from specrun.results import Position, Problems, mistake, suggest
from specrun.target import Target, format_size


class Linker:
    """Resolves kernel and variable names to compiled modules.

    A module that fails to compile is reported once, and no name is then reported as missing from it.
    """

    def __init__(
        self,
        prepared: Mapping[str, PreparedModule],
        iterations: Iterable[Iteration],
        buffers: Iterable[Buffer],
        target: Target,
        problems: Problems,
    ) -> None:
        self.prepared, self.target = prepared, target
        requested: dict[str, dict[str, Position]] = {name: {} for name in prepared}
        for each in iterations:
            for name in self._candidates(each) if each.kernel else ():
                requested[name].setdefault(str(each.kernel), each.launch.where("kernel"))
        variables = {buffer.symbol: buffer.position for buffer in buffers if buffer.symbol}
        self.modules: dict[str, Module] = {}
        for name, module in prepared.items():
            with problems.gather():
                self.modules[name] = self._with_unique_key(
                    compile_module(module.source, requested[name], variables, target)
                )

    def _with_unique_key(self, module: Module) -> Module:
        """Give a second module with the same code its own variables, unless a `symbol` buffer binds both."""
        if module.variables or all(module.key != other.key for other in self.modules.values()):
            return module
        return replace(module, key=f"{module.key}-{len(self.modules)}")

    def _candidates(self, iteration: Iteration) -> list[str]:
        if chosen := iteration.context.module or iteration.launch.module:
            return [chosen]
        return list(self.prepared)

    def kernel(self, iteration: Iteration) -> tuple[Module, Kernel] | None:
        """The kernel of an iteration, or None if a module that may contain it failed to compile."""
        name, position = str(iteration.kernel), iteration.launch.where("kernel")
        candidates = self._candidates(iteration)
        if any(module not in self.modules for module in candidates):
            return None
        having = [module for module in candidates if name in self.modules[module].kernels]
        if len(having) > 1:
            title = f"both `{having[0]}` and `{having[1]}` have a kernel called `{name}`"
            raise mistake(title, position, f"Say which one to launch, as in `module: {having[0]}`.")
        if not having:
            hints = [hint for key in candidates if (hint := self.modules[key].hints.get(name))]
            known = [
                each for key in candidates for each in list_kernels(self.prepared[key].source, self.target)
            ]
            where = f"`{candidates[0]}` has no kernel" if len(candidates) == 1 else "no module has a kernel"
            raise mistake(
                f"{where} called `{name}`", position, hints[0] if hints else _kernel_fix(name, known)
            )
        module = self.modules[having[0]]
        return module, module.kernels[name]

    def binding(self, buffer: Buffer) -> Binding | None:
        """The variable of a `symbol` buffer. None if a module that may have it did not compile."""
        if len(self.modules) < len(self.prepared):
            return None
        symbol, position = str(buffer.symbol), buffer.position
        having = {module.key: module for module in self.modules.values() if symbol in module.variables}
        if not having:
            mend = "`symbol` names a variable that the source declares with `__constant__` or `__device__`."
            raise mistake(f"no module has a variable called `{symbol}`", position, mend)
        if len(having) > 1:
            mend = "Rename one of them, or test the modules in separate cases."
            raise mistake(f"more than one module has a variable called `{symbol}`", position, mend)
        (module,) = having.values()
        variable = module.variables[symbol]
        if variable.type and (why := element_mismatch(buffer.type, variable.type)):
            title = f"`{buffer.name}` holds {buffer.type.name}, but `{symbol}` is {variable.type.name}"
            raise mistake(title, position, f"Give `{buffer.name}` the variable's type.", detail=why.detail)
        if buffer.nbytes > variable.size:
            title = f"`{buffer.name}` takes {format_size(buffer.nbytes)}, more than the variable `{symbol}`"
            raise mistake(title, position, f"Make it fit the variable's {format_size(variable.size)}.")
        return Binding(module, variable)


def _kernel_fix(name: str, known: list[str]) -> str:
    if not known:
        return "A kernel is a function marked `__global__`, and there is none."
    stem = name.partition("<")[0].partition("(")[0].strip()
    if in_namespace := [each for each in known if each.partition("<")[0].endswith(f"::{stem}")]:
        return f"Did you mean `{in_namespace[0]}`?"
    return suggest(name, known, "kernels")
