"""Write the C++ that resolves a launch: it deduces the kernel's template arguments and evaluates arguments.

C++ cannot name the instance that a call would select. So each declaration of the kernel gets a twin with the
same template header and parameters, which returns a pointer to its own function type. The type of a call of
the twin then selects the kernel.

Each `{cpp: ...}` argument becomes a small kernel that stores its value. That kernel is never launched: the
optimizer reduces it to constants, which reflection/stored_values.py reads.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from specrun.dtypes import DType, Scalar, Struct, VectorType, base_type
from specrun.kernels import names
from specrun.kernels.calls import ArgumentType, CallArgument, CppExpression, KernelCall
from specrun.kernels.compiler import cutlass
from specrun.kernels.cpp import pytorch
from specrun.kernels.cpp.declarations import Declaration
from specrun.kernels.cpp.includes import CppFile, TranslationUnit
from specrun.kernels.cpp.libraries import shipped
from specrun.kernels.cpp.selection import DeviceCodeSelection
from specrun.kernels.cpp.tokens import (
    CppToken,
    Edit,
    line_directive,
    on_one_line,
    scan,
    split_at_commas,
    words_in,
)
from specrun.results import Position, mistake

# The prefix of the spec's name in errors about this code. An inline source has that name without it.
IN_A_LAUNCH = "specrun/launch/"
_TWIN = "__signature_of_"
_USING = re.compile(r"\busing\s+namespace\s+(\w+)((?:::\w+)*)\s*;")
# The kinds of argument whose types take part in each attempt at deduction. A bare number fits any numeric
# parameter, so its type counts only if nothing else decides. The last attempt serves a template whose
# arguments are all written out, and leaves a wrong argument to the usual check of types.
_ATTEMPTS = {"int": ("pointer", "value"), "long": ("pointer", "value", "number"), "...": ()}


@dataclass(frozen=True)
class ValueKernel:
    """The kernel that stores the value of the parameter `index`. Its later parameters are the buffers."""

    symbol: str
    index: int
    expression: CppExpression


@dataclass(frozen=True)
class WrittenCall:
    """The C++ for one call. `expression` is the NVRTC name expression for the kernel that it selects."""

    call: KernelCall
    code: str
    expression: str
    values: tuple[ValueKernel, ...]


@dataclass(frozen=True)
class CallCode:
    """The C++ for a source's calls. `text` and `values` follow the source, and `twins` are inserted in it."""

    calls: tuple[WrittenCall, ...] = ()
    text: str = ""
    values: str = ""
    twins: tuple[tuple[CppFile, Edit], ...] = ()


def words_of(calls: Iterable[KernelCall], unit: TranslationUnit) -> set[str]:
    """Return the names that the C++ for these calls uses, whose declarations must be kept."""
    texts = [call.kernel for call in calls]
    for argument in (argument for call in calls for argument in call.arguments):
        texts += [argument.text] if isinstance(argument, CppExpression) else []
        texts += [_spelling(dtype, unit) for dtype in _types_in(argument)]
    return words_in(" ".join(texts))


def write_calls(
    calls: Sequence[KernelCall], unit: TranslationUnit, selection: DeviceCodeSelection
) -> CallCode:
    """Write the C++ for those of the calls whose kernel is in this translation unit."""
    writer = _CallWriter(unit, selection)
    written = tuple(writer.write(call) for call in calls if writer.has_kernel(call))
    if not written:
        return CallCode()
    types = (base_type(dtype) for call in calls for each in call.arguments for dtype in _types_in(each))
    headers = sorted({dtype.header for dtype in types if isinstance(dtype, Scalar) and dtype.header})
    text = "".join(f"#include <{header}>\n" for header in headers) + '#line 1 "specrun/calls.h"\n'
    text += shipped("calls.h") + "".join(call.code for call in written)
    twins = tuple((found.file, (found.end, found.end, _twin(found))) for found in writer.with_twins)
    values = "".join(writer.value_kernel(call.call, value) for call in written for value in call.values)
    return CallCode(written, text, values, twins)


def _types_in(argument: CallArgument) -> list[DType]:
    if isinstance(argument, CppExpression):
        return [dtype for _, dtype in argument.buffers]
    return [argument.type] if argument else []


def _spelling(dtype: DType, unit: TranslationUnit) -> str:
    """Return the C++ name of a type. A library's own name for a narrow float is preferred to CUDA's."""
    if isinstance(dtype, VectorType) and not (dtype.ctype.isidentifier() and dtype.ctype != dtype.name):
        return _spelling(dtype.element, unit)
    return next((types[dtype.name] for types in unit.library_types if dtype.name in types), dtype.ctype)


class _CallWriter:
    def __init__(self, unit: TranslationUnit, selection: DeviceCodeSelection) -> None:
        self._unit, self._selection = unit, selection
        self.with_twins: dict[Declaration, None] = {}

    def has_kernel(self, call: KernelCall) -> bool:
        base = names.split_name(call.kernel)[0]
        if not names.is_qualified_name(base) or not names.is_one_expression(call.kernel):
            return False
        if self._declarations(base):
            return True
        by_macros = (found for found in self._selection.outermost if found.is_kernel and not found.parameters)
        words = self._unit.macros.expand(word for found in by_macros for word in found.words)
        return "##" in words or base.rpartition("::")[2] in words

    def write(self, call: KernelCall) -> WrittenCall:
        base, explicit, parameters = names.split_name(call.kernel)
        scope, separator, name = base.rpartition("::")
        declarations = self._declarations(base)
        arguments = _in_order(call, declarations)
        arguments = _without_decided_numbers(arguments, declarations)
        expressions = {at: each for at, each in enumerate(arguments) if isinstance(each, CppExpression)}
        here = _at(call.position)
        lines = [f"{here}namespace {call.key} {{ {self._using(scope)}"]
        lines += [
            f"{_at(each.position)}inline auto __argument_{at}({self._buffers(each)}) "
            f"{{ return {_text(each)}; }}"
            for at, each in expressions.items()
            if not _is_list(each)
        ]
        if not parameters and (len(declarations) > 1 or any(found.template for found in declarations)):
            self.with_twins |= dict.fromkeys(declarations)
            lines += [
                here + line
                for line in self._deduction(f"{scope}{separator}{_TWIN}{name}{explicit}", arguments)
            ]
        else:
            kernel = names.kernel_expression(call.kernel) or base
            lines.append(f"{here}using __kernel_type = decltype(__specrun::__by_value({kernel}));")
        values = tuple(ValueKernel(f"{call.key}_{at}", at, each) for at, each in expressions.items())
        expression = f"static_cast<{call.key}::__kernel_type>({base}{explicit})"
        return WrittenCall(call, "\n".join([*lines, "}\n"]), expression, values)

    def _declarations(self, base: str) -> list[Declaration]:
        scope, _, name = base.rpartition("::")
        same_named = (found for found in self._selection.named(name) if found.is_kernel and found.parameters)
        return [found for found in same_named if found.scope.endswith(scope) and not found.specializes]

    def _using(self, scope: str) -> str:
        """Return the source's `using` directives, so that a launcher's expressions work as they are."""
        own = (file for file in self._unit.files.values() if not file.is_library)
        known = {found.scope.partition("::")[0] for found in self._selection.outermost}
        known.update(cutlass.NAMESPACES if self._unit.uses_cutlass else ())
        used = (match for file in own for match in _USING.finditer(file.text) if match[1] in known)
        scopes = dict.fromkeys([*(match[1] + match[2] for match in used), *filter(None, [scope])])
        return " ".join(f"using namespace {each};" for each in scopes)

    def _deduction(self, twin: str, arguments: Sequence[CallArgument]) -> Iterator[str]:
        for rank, kinds in _ATTEMPTS.items():
            given = "".join(f", {self._stand_in(at, each, kinds)}" for at, each in enumerate(arguments))
            result = f"decltype({twin}(__zero{given}))"
            yield f"template <class _Zero> auto __pick(_Zero __zero, int, {rank}) -> {result};"
        yield "__specrun::__no_type __pick(...);"
        yield "using __kernel_type = decltype(__pick(0, 0, 0));"

    def _stand_in(self, at: int, argument: CallArgument, kinds: Sequence[str]) -> str:
        """Return an expression of an argument's type, or `{}`, from which nothing is deduced."""
        if isinstance(argument, CppExpression):
            nulls = ", ".join("nullptr" for _ in argument.buffers)
            if _is_list(argument):
                return "{}" if argument.buffers else _text(argument)
            return f"__argument_{at}({nulls})"
        if argument is None or argument.kind not in kinds or not self._has_name(argument):
            return "{}"
        spelling = _spelling(argument.type, self._unit) + "*" * (argument.kind == "pointer")
        return f"__specrun::__make_value<{spelling}>()"

    def _has_name(self, argument: ArgumentType) -> bool:
        """Return whether C++ knows the argument's type. A spec may give a struct a name of its own."""
        base = base_type(argument.type)
        return not isinstance(base, Struct) or bool(self._selection.named(base.name.rpartition("::")[2]))

    def _buffers(self, expression: CppExpression) -> str:
        pointers = ((name, ArgumentType("pointer", dtype)) for name, dtype in expression.buffers)
        return ", ".join(
            f"{_spelling(each.type, self._unit) if self._has_name(each) else 'void'}* {name}"
            for name, each in pointers
        )

    def value_kernel(self, call: KernelCall, value: ValueKernel) -> str:
        expression, dtype = value.expression, f"__type_{value.index}"
        buffers = ", ".join(name for name, _ in expression.buffers)
        initial = _text(expression) if _is_list(expression) else f"__argument_{value.index}({buffers})"
        parameters = ", ".join(filter(None, [f"{dtype}* __out", self._buffers(expression)]))
        return (
            f"{_at(expression.position)}namespace {call.key} {{ using {dtype} = "
            f"__specrun::__nth_parameter<{value.index}, __kernel_type>::__type; "
            f'extern "C" __global__ void {value.symbol}({parameters}) '
            f"{{ {dtype} __value = {initial}; new (__out) {dtype}(__value); }} }}\n"
        )


def _at(position: Position) -> str:
    return line_directive(Position(IN_A_LAUNCH + position.file, position.line))


def _text(expression: CppExpression) -> str:
    """Return an expression on one line, without its comments and the qualifiers of its lambdas."""
    tokens = scan(expression.text).tokens
    return on_one_line([token for token in tokens if token.text not in ("__host__", "__device__")])


def _is_list(expression: CppExpression) -> bool:
    return _text(expression).startswith("{")


def parameters_of(declaration: Declaration) -> list[list[CppToken]]:
    """Return the tokens of each parameter, without its default value and `__grid_constant__`."""
    parameters = [
        [
            token
            for token in takewhile(lambda token: token.text != "=", tokens)
            if "grid_constant" not in token.text.lower()
        ]
        for tokens in split_at_commas(declaration.parameters[1:-1])
    ]
    return [tokens for tokens in parameters if on_one_line(tokens) not in ("", "void")]


def _twin(declaration: Declaration) -> str:
    parameters = [on_one_line(tokens) for tokens in parameters_of(declaration)]
    taken = "".join(f", {pytorch.as_pointer(parameter)}" for parameter in parameters)
    twin = f"auto {_TWIN}{declaration.name}(int{taken}) -> void (*)({', '.join(parameters)});"
    return f' extern "C++" {{ {declaration.template_header} {twin} }}'


def _in_order(call: KernelCall, declarations: Sequence[Declaration]) -> Sequence[CallArgument]:
    """Put arguments that are given by name in the order of the parameters. A missing one becomes None."""
    if not call.names:
        return call.arguments
    if not declarations:
        title = f"a macro or a library declares `{call.kernel}`, so its parameters' names are not known yet"
        raise mistake(title, call.position, "Give `args` as a list, in order.")
    orders = [[name_of_parameter(tokens) for tokens in parameters_of(found)] for found in declarations]
    given = dict(zip(call.names, call.arguments, strict=True))
    return [given.get(name) for name in max(orders, key=lambda order: len(given.keys() & order))]


def _without_decided_numbers(
    arguments: Sequence[CallArgument], declarations: Sequence[Declaration]
) -> Sequence[CallArgument]:
    """Leave out of deduction each bare number whose type another argument decides, as in `k(T* y, T a)`."""
    if not declarations:
        return arguments
    header = words_in(declarations[0].template_header)
    uses = [header & {token.text for token in tokens} for tokens in parameters_of(declarations[0])]
    is_number = [isinstance(each, ArgumentType) and each.kind == "number" for each in arguments]
    typed = (at for at, each in enumerate(arguments[: len(uses)]) if each and not is_number[at])
    decided = {word for at in typed for word in uses[at]}
    is_decided = {at for at, words in enumerate(uses) if words and words <= decided}
    return [None if is_number[at] and at in is_decided else each for at, each in enumerate(arguments)]


def name_of_parameter(parameter: list[CppToken]) -> str:
    before_bounds = takewhile(lambda text: text != "[", (token.text for token in parameter))
    return ["?", *filter(str.isidentifier, before_bounds)][-1]
