"""Compiles a case's modules, and looks up the kernels and variables that the case names."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from specrun.data.buffers import Buffer
from specrun.data.dataset import Dataset
from specrun.formula.scope import Scope
from specrun.kernels.calls import KernelCall
from specrun.kernels.compile import compile_module, list_kernels, names_to_deduce
from specrun.kernels.module import Kernel, Module, ModuleSource
from specrun.plan.calls import call_of, has_cpp_argument
from specrun.plan.model import Binding
from specrun.plan.sources import PreparedModule
from specrun.plan.type_checks import element_mismatch
from specrun.plan.unrolling import Iteration
from specrun.results import Position, Problem, Problems, mistake, suggest
from specrun.target import Target, format_size


class Linker:
    """Resolves kernel and variable names to compiled modules.

    A module that fails to compile is reported once, and no name is then reported as missing from it.
    """

    def __init__(
        self,
        prepared: Mapping[str, PreparedModule],
        iterations: Iterable[Iteration],
        dataset: Dataset,
        scope: Scope,
        target: Target,
        problems: Problems,
    ) -> None:
        self.prepared, self.dataset, self.scope, self.target = prepared, dataset, scope, target
        launched: dict[str, dict[Hashable, Iteration]] = {name: {} for name in prepared}
        for each in iterations:
            for name in self._candidates(each) if each.kernel else ():
                launched[name].setdefault((id(each.launch), id(each.context.names)), each)
        self._variables = {each.symbol: each.position for each in dataset.buffers.values() if each.symbol}
        # For each module, the names that select a kernel only together with a launch's arguments.
        self._deduced: dict[str, set[str]] = {name: set() for name in prepared}
        self.modules: dict[str, Module] = {}
        for name in prepared:
            with problems.gather():
                self.modules[name] = self._with_unique_key(self._compile(name, launched[name].values()))

    def _compile(self, name: str, iterations: Collection[Iteration]) -> Module:
        """Compile a module, and again with the arguments' types if a kernel's name alone is not enough."""
        source = self.prepared[name].source
        requested, calls = self._requests(name, iterations)
        try:
            return compile_module(source, requested, self._variables, self.target, calls)
        except Problem:
            if source.language != "cuda":
                raise
        self._deduced[name] = names_to_deduce(source, requested, self._variables, self.target, calls)
        requested, calls = self._requests(name, iterations)
        return compile_module(source, requested, self._variables, self.target, calls)

    def _requests(
        self, module: str, iterations: Iterable[Iteration]
    ) -> tuple[dict[str, Position], list[KernelCall]]:
        requested: dict[str, Position] = {}
        calls: dict[KernelCall, None] = {}
        for each in iterations:
            if not self._is_call(each, module):
                requested.setdefault(str(each.kernel), each.launch.where("kernel"))
                continue
            # An error in an argument is reported when the launch is bound.
            with suppress(Problem):
                calls[call_of(each, self.dataset, self.scope)] = None
        return requested, list(calls)

    def _is_call(self, iteration: Iteration, module: str) -> bool:
        return self.prepared[module].source.language == "cuda" and (
            iteration.kernel in self._deduced[module] or has_cpp_argument(iteration.launch)
        )

    def _key(self, iteration: Iteration, module: str) -> str:
        """The name under which a module lists an iteration's kernel."""
        if self._is_call(iteration, module):
            return call_of(iteration, self.dataset, self.scope).key
        return str(iteration.kernel)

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
        keys = {module: self._key(iteration, module) for module in candidates}
        having = [module for module, key in keys.items() if key in self.modules[module].kernels]
        if len(having) > 1:
            title = f"both `{having[0]}` and `{having[1]}` have a kernel called `{name}`"
            raise mistake(title, position, f"Say which one to launch, as in `module: {having[0]}`.")
        if not having:
            hints = [hint for key in candidates if (hint := self.modules[key].hints.get(name))]
            known = [
                each for key in candidates for each in list_kernels(self.prepared[key].source, self.target)
            ]
            where = f"`{candidates[0]}` has no kernel" if len(candidates) == 1 else "no module has a kernel"
            mark = "@triton.jit" if self.prepared[candidates[0]].source.language == "triton" else "__global__"
            raise mistake(
                f"{where} called `{name}`", position, hints[0] if hints else _kernel_fix(name, known, mark)
            )
        module = self.modules[having[0]]
        return module, module.kernels[keys[having[0]]]

    def source_of(self, module: Module) -> ModuleSource:
        return next(self.prepared[name].source for name, each in self.modules.items() if each is module)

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


def _kernel_fix(name: str, known: list[str], mark: str) -> str:
    if not known:
        return f"A kernel is a function marked `{mark}`, and there is none."
    stem = name.partition("<")[0].partition("(")[0].strip()
    if in_namespace := [each for each in known if each.partition("<")[0].endswith(f"::{stem}")]:
        return f"Did you mean `{in_namespace[0]}`?"
    return suggest(name, known, "kernels")
