"""Find the operations in a PTX function that can be mutated. A call such as `fmaxf` counts as one."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from specrun.ptx.analysis.call_graph import CallGraph
from specrun.ptx.analysis.dataflow import Dataflow, Origin
from specrun.ptx.syntax import (
    Address,
    Float,
    Function,
    Instruction,
    Integer,
    Name,
    Operand,
    PtxModule,
    Vector,
)

Span = tuple[int, int]

OPERATORS = {
    **{"add": "+", "sub": "-", "mul": "*", "div": "/", "rem": "%"},
    **{"and": "&", "or": "|", "xor": "^", "shl": "<<", "shr": ">>"},
}
COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
_COMPARISON_SPELLINGS = {
    "lo": "lt",
    "ls": "le",
    "hi": "gt",
    "hs": "ge",
    **{f"{test}u": test for test in COMPARISONS},
}
_KINDS = {
    **OPERATORS,
    **{"min": "min", "max": "max", "fma": "fma", "mad": "fma", "neg": "neg", "abs": "abs"},
    **dict.fromkeys(("sqrt", "rsqrt", "rcp", "sin", "cos", "tanh", "ex2", "lg2", "popc", "not"), "function"),
}
_NUMBER_TYPE = re.compile(r"[bsu](16|32|64)|f32|f64")
_ATOMIC_STEPS = ("add", "sub", "min", "max", "and", "or", "xor", "exch")
# The library functions that only wrap one instruction, by its opcode.
_WRAPPERS = {
    "min": re.compile(r"(f|u|u?ll)?minf?"),
    "max": re.compile(r"(f|u|u?ll)?maxf?"),
    "fma": re.compile(r"fmaf?|__fmaf?_rn"),
    "atom": re.compile(r"atomic(Add|Sub|Min|Max|And|Or|Xor|Exch)(_block|_system)?"),
}
_ABSOLUTE = re.compile(r"(f|l|ll)?absf?")
_BARRIER = re.compile(r"sync|__barrier_sync|__syncwarp|__syncthreads|__threadfence\w*")
_ORDERS_COPIES = {"commit_group", "wait_all", "arrive"}
# The kinds of operation that only make threads or their asynchronous operations wait for each other.
SYNCHRONIZING = ("barrier", "wait", "wait_group")
_NAME_LENGTH = re.compile(r"[NKL]*(\d+)")


@dataclass(frozen=True)
class MutableOperation:
    """An instruction or a call that can be mutated.

    `kind` is a C operator, or a word such as "store". `result` and `operands` are PTX text. A mutation
    replaces `instruction`, and removes the `call` before it if there is one. `mnemonic` is the instruction
    that does the work, here or in the `callee`. For an atomic it is the non-atomic equivalent.
    """

    kind: str
    type: str
    mnemonic: str
    instruction: Instruction
    result: str = ""
    operands: tuple[str, ...] = ()
    origins: tuple[frozenset[Origin], ...] = ()
    call: Span | None = None
    callee: str = ""
    is_loop_condition: bool = False

    @property
    def is_float(self) -> bool:
        return self.type.startswith("f")


def ptx_text(operand: Operand) -> str:
    match operand:
        case Name(name, negated, offset):
            return "!" * negated + name.partition("@")[0] + (f"+{offset}" if offset else "")
        case Integer(value):
            return str(value)
        case Float(pattern, bits):
            return f"0f{pattern:08X}" if bits == 32 else f"0d{pattern:016X}"
        case Address(base, offset):
            return f"[{ptx_text(Name(base, offset=offset)) if base else offset}]"
        case Vector(items):
            return f"{{{', '.join(map(ptx_text, items))}}}"
    return f"{ptx_text(operand.first)}|{ptx_text(operand.second)}"


def is_literal(operand: str) -> bool:
    return operand.lstrip("-")[0].isdigit()


def source_name(symbol: str) -> str:
    """A function's own name, without its namespaces and parameters."""
    name, at = symbol, 2
    while symbol.startswith("_Z") and (length := _NAME_LENGTH.match(symbol, at)):
        at = length.end() + int(length[1])
        name = symbol[length.end() : at]
        if not symbol.startswith("_ZN"):
            break
    return name


class OperationFinder:
    """Finds a function's mutable operations. In `compiled` code, it skips address arithmetic."""

    def __init__(self, program: PtxModule, function: Function, compiled: bool) -> None:
        self._program, self._compiled = program, compiled
        self._instructions = function.instructions
        self._flow = Dataflow(self._instructions, function.is_kernel)

    def operations(self) -> Iterator[MutableOperation]:
        arguments: dict[str | None, list[Instruction]] = {}
        for place, instruction in enumerate(self._instructions):
            match instruction:
                case Instruction("st", ("param", *_), (Address(parameter), _)):
                    arguments.setdefault(parameter, []).append(instruction)
                    continue
                case Instruction("call"):
                    found = self._call(place, arguments)
                case _:
                    found = self._plain(instruction)
            if found:
                yield found

    def _operation(
        self, kind: str, instruction: Instruction, result: Operand | None, operands: Sequence[Operand]
    ) -> MutableOperation:
        return MutableOperation(
            kind,
            instruction.modifiers[-1] if instruction.modifiers else "",
            instruction.mnemonic,
            instruction,
            ptx_text(result) if result else "",
            tuple(map(ptx_text, operands)),
            tuple(self._flow.origins(each.name if isinstance(each, Name) else "") for each in operands),
        )

    def _plain(self, instruction: Instruction) -> MutableOperation | None:
        match instruction:
            case Instruction("bar" | "barrier", words) if "sync" in words:
                return self._operation("barrier", instruction, None, ())
            case Instruction("membar" | "fence"):
                return self._operation("barrier", instruction, None, ())
            case Instruction("barrier", ("cluster", *_)) | Instruction("wgmma", ("fence", *_)):
                return self._operation("barrier", instruction, None, ())
            case Instruction("cp" | "wgmma", words, (groups_left,)) if "wait_group" in words:
                return self._operation("wait_group", instruction, None, (groups_left,))
            case Instruction("cp" | "wgmma", words) if _ORDERS_COPIES.intersection(words):
                return self._operation("barrier", instruction, None, ())
            case Instruction("mbarrier", ("test_wait" | "try_wait", *_), (result, *_)):
                return self._operation("wait", instruction, result, ())
            case Instruction("mbarrier", ("arrive" | "arrive_drop" | "expect_tx", *_), (state, *_)):
                is_used = isinstance(state, Name) and state.name != "_"
                return self._operation("barrier", instruction, state if is_used else None, ())
            case Instruction("st", _, (Address(base), _) as operands) if base != "%SP":
                return self._operation("store", instruction, None, operands)
            case Instruction(_, (*_, type)) if _NUMBER_TYPE.fullmatch(type):
                return self._numeric(instruction)
        return None

    def _numeric(self, instruction: Instruction) -> MutableOperation | None:
        match instruction:
            case Instruction("atom" | "red", words, (*result, Address() as address, value)):
                found = self._operation(
                    "atomic", instruction, result[0] if result else None, (address, value)
                )
                spaces = [word for word in words if word.startswith(("global", "shared"))]
                steps = [word for word in words if word in _ATOMIC_STEPS]
                return replace(found, mnemonic=".".join([*steps, *spaces])) if steps else None
            case Instruction("setp", (test, *_), (Name() as result, left, right)):
                sign = COMPARISONS.get(_COMPARISON_SPELLINGS.get(test, test))
                return self._operation(sign, instruction, result, (left, right)) if sign else None
            case Instruction("mov", _, (Name() as result, Integer() | Float() as value)):
                return self._operation("constant", instruction, result, (value,))
            case Instruction(opcode, words, (Name() as result, *operands)) if opcode in _KINDS:
                kind = "wide" if {"wide", "hi", "cc"}.intersection(words) else _KINDS[opcode]
                if self._compiled and (result.name in self._flow.addresses or self._is_scaling(instruction)):
                    is_indexing = kind == "+" and isinstance(operands[1], Name)
                    return self._operation("[", instruction, result, operands) if is_indexing else None
                return self._operation(kind, instruction, result, operands)
        return None

    def _is_scaling(self, instruction: Instruction) -> bool:
        match instruction:
            case Instruction("shl" | "mul", _, (Name(result), _, Integer())):
                return result in self._flow.offsets
        return False

    def _call(self, place: int, stored: Mapping[str | None, list[Instruction]]) -> MutableOperation | None:
        call = self._instructions[place]
        match call.operands:
            case (Name(symbol), *_):
                kind = "barrier" if _BARRIER.fullmatch(source_name(symbol)) else "call"
                return replace(self._operation(kind, call, None, ()), callee=source_name(symbol))
            case (Vector(), Name(symbol), Vector(parameters)):
                stores = [stored.get(each.name, []) for each in parameters if isinstance(each, Name)]
                loads = [each for each in self._instructions[place + 1 : place + 3] if _loads_result(each)]
                if len(loads) == 1 and stores and all(len(each) == 1 for each in stores):
                    found = self._valued_call(symbol, [each[0] for each in stores], loads[0])
                    return found and replace(found, call=call.span, callee=source_name(symbol))
        return None

    def _valued_call(
        self, symbol: str, stores: list[Instruction], load: Instruction
    ) -> MutableOperation | None:
        name, arguments = source_name(symbol), [store.operands[1] for store in stores]
        if len(load.modifiers) != 2 or not _NUMBER_TYPE.fullmatch(load.modifiers[-1]):
            return None
        found = self._operation("function", load, load.operands[0], arguments)
        for opcode, pattern in _WRAPPERS.items():
            if (wrapper := pattern.fullmatch(name)) and (work := self._work_of(symbol, opcode)):
                found = replace(found, kind=opcode, type=work.modifiers[-1], mnemonic=work.mnemonic)
                if opcode != "atom":
                    return found if all(store.modifiers == load.modifiers for store in stores) else None
                operands = (f"[{found.operands[0]}]", *found.operands[1:])
                return replace(found, kind="atomic", mnemonic=wrapper[1].lower(), operands=operands)
        if _ABSOLUTE.fullmatch(name):
            found = replace(found, kind="abs", type=found.type.replace("b", "s"))
        # A shuffle's first argument is its mask.
        passed = int(name.startswith("__shfl") and len(stores) > 1)
        if stores[passed].modifiers != load.modifiers:
            return None
        return replace(found, operands=(found.operands[passed],), origins=(found.origins[passed],))

    def _work_of(self, symbol: str, opcode: str) -> Instruction | None:
        functions = CallGraph(self._program).referenced_from([symbol])
        found = [each for function in functions for each in function.instructions if each.opcode == opcode]
        return found[0] if len(found) == 1 and _NUMBER_TYPE.fullmatch(found[0].modifiers[-1]) else None


def _loads_result(instruction: Instruction) -> bool:
    return instruction.opcode == "ld" and instruction.modifiers[:1] == ("param",)
