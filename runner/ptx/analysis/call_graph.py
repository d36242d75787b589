"""Which functions of a module call which others, directly or through a pointer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from specrun.ptx.analysis.graphs import depth_first
from specrun.ptx.syntax import AddressOf, Function, PtxModule, names_in


class CallGraph:
    """The calls within one module. It parses a function's body only when a query needs it."""

    def __init__(self, module: PtxModule) -> None:
        self._functions, self._variables = module.functions, module.variables

    def called_from(self, kernel: Function) -> list[Function]:
        """Return the kernel, followed by every function with a body that it may call at any depth."""
        return self._with_bodies(depth_first([kernel.name], self._callees))

    def referenced_from(self, symbols: Sequence[str]) -> list[Function]:
        """Return these functions, and all that their code calls by name or takes the address of.

        Unlike `called_from`, this does not guess at the targets of indirect calls.
        """
        names = depth_first(reversed(symbols), lambda name: reversed(list(self._references(name))))
        return self._with_bodies(names)

    def has_recursion(self, kernel: Function) -> bool:
        callees = {function.name: self._callees(function.name) for function in self.called_from(kernel)}
        try:
            TopologicalSorter(callees).prepare()
        except CycleError:
            return True
        return False

    @cached_property
    def address_taken(self) -> list[Function]:
        """The device functions that an indirect call may reach.

        The whole module counts, because one kernel can store a function pointer for another to call.
        """
        initial = (value for variable in self._variables.values() for value in variable.initial)
        named = {value.name for value in initial if isinstance(value, AddressOf)}
        for function in self._functions.values():
            for instruction in function.instructions:
                if instruction.opcode != "call":
                    named.update(names_in(*instruction.operands))
        taken = self._with_bodies([name for name in self._functions if name in named])
        return [function for function in taken if not function.is_kernel]

    def _callees(self, caller: str) -> Iterator[str]:
        for instruction in self._functions[caller].instructions:
            if instruction.opcode == "call":
                direct = [name for name in names_in(*instruction.operands) if name in self._functions]
                yield from direct or (function.name for function in self.address_taken)

    def _references(self, name: str) -> Iterator[str]:
        for instruction in self._functions[name].instructions if name in self._functions else ():
            if instruction.opcode in ("call", "mov"):
                yield from (name for name in names_in(*instruction.operands) if name in self._functions)

    def _with_bodies(self, names: list[str]) -> list[Function]:
        return [function for name in names if (function := self._functions.get(name)) and function.body]
