"""Pack a launch's arguments into the kernel's parameter block, checking each against the signature."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from specrun.data.buffers import Pointer, Relocation
from specrun.data.dataset import Dataset
from specrun.data.packing import pack
from specrun.data.pointers import pointer_to
from specrun.dtypes import SCALARS, DType, Scalar, Struct, find_type, named_type, scalars_in
from specrun.formula.evaluate import evaluate, evaluate_numbers
from specrun.formula.scope import Scope
from specrun.formula.syntax import Formula
from specrun.kernels.module import HandleType, Kernel, Parameter, PointerType
from specrun.plan.argument_matching import called, match_arguments
from specrun.plan.buffer_arguments import check_pointee, chosen, names_memory
from specrun.plan.scalar_arguments import in_words, pack_number, type_for_number
from specrun.plan.type_checks import SAME_STRUCT, value_disagreement
from specrun.results import Position, Problem, Problems, mistake
from specrun.spec.models.arguments import (
    Argument,
    CastArgument,
    FormulaArgument,
    NullArgument,
    SliceArgument,
    SurfaceArgument,
    TextureArgument,
    TypedArgument,
    Value,
)
from specrun.spec.models.launches import LaunchSpec


class ArgumentPacker:
    """Fills `block` and `relocations`. `read` and `writable` name the buffers passed as `const`, and not."""

    def __init__(self, kernel: Kernel, dataset: Dataset, scope: Scope) -> None:
        self.kernel, self.dataset, self.scope = kernel, dataset, scope
        self.block = bytearray(max((each.offset + each.size for each in kernel.parameters), default=0))
        self.relocations: list[Relocation] = []
        self.read: set[str] = set()
        self.writable: set[str] = set()

    def pack(self, launch: LaunchSpec) -> None:
        problems = Problems()
        for argument, parameters in match_arguments(launch, self.kernel):
            with problems.gather():
                self._argument(argument, parameters)
        problems.stop_if_any()

    def _argument(self, argument: Argument, parameters: Sequence[Parameter]) -> None:
        parameter = parameters[0]
        match argument:
            case FormulaArgument():
                self._formula(argument.formula, parameter)
            case NullArgument():
                self._require_pointer(parameter, "`null`", argument.at)
            case CastArgument():
                self._pointer(argument.cast, parameter, is_cast=True)
            case SliceArgument():
                self._slice(argument.slice, *(parameters if len(parameters) == 2 else _halves(parameter)))
            case TypedArgument():
                self._typed(argument, parameter)
            case TextureArgument() | SurfaceArgument():
                self._handle(argument, parameter)

    def _formula(self, formula: Formula, parameter: Parameter) -> None:
        if isinstance(parameter.type, HandleType):
            mend = f"Write `{{{parameter.type.of}: {formula.as_name or 'NAME'}}}`."
            raise self._refusal(parameter, f"`{formula}`", formula.position, mend)
        if _may_be_pointer(parameter):
            formula = chosen(formula, self.dataset, self.scope)
            if formula.text == "null":
                return
        if isinstance(parameter.type, PointerType) or names_memory(formula, self.dataset):
            self._pointer(formula, parameter)
            return
        scalar = type_for_number(parameter, self.kernel, formula)
        number = evaluate_numbers(formula, self.scope)
        self._put(parameter, pack_number(number, scalar, parameter, self.kernel, formula.position))

    def _pointer(self, formula: Formula, parameter: Parameter, is_cast: bool = False) -> int:
        """Gives the number of elements pointed at, of the kernel's type where that is known."""
        formula = chosen(formula, self.dataset, self.scope)
        pointer, count, dtype = pointer_to(formula, self.dataset, self.scope)
        self._require_pointer(parameter, f"the buffer `{formula}`", formula.position)
        theirs = parameter.type if isinstance(parameter.type, PointerType) else None
        if theirs and not is_cast:
            check_pointee(formula, pointer, dtype, theirs, self._taker(parameter), self.dataset)
        self._relocate(Relocation(parameter.offset, pointer), theirs)
        return count * dtype.size // theirs.pointee.size if theirs and theirs.pointee else count

    def _slice(self, formula: Formula, pointer: Parameter, length: Parameter) -> None:
        count = self._pointer(formula, pointer)
        scalar = length.type or SCALARS.get(f"u{8 * length.size}")
        if not (isinstance(scalar, Scalar) and scalar.kind in ("int", "uint")):
            mend = "A slice is a pointer and then a count. Pass the buffer and its size as two arguments."
            raise self._refusal(length, "a slice's length", formula.position, mend)
        self._put(length, pack_number(count, scalar, length, self.kernel, formula.position))

    def _typed(self, argument: TypedArgument, parameter: Parameter) -> None:
        ours = self._named_type(argument, parameter)
        self._require_agreement(ours, parameter, argument.at)
        value = argument.value
        if isinstance(ours, Scalar) and ours.kind == "ptr" and isinstance(value, Formula):
            self._formula(value, parameter if _is_ptr(parameter) else replace(parameter, type=None))
        elif isinstance(ours, Scalar) and ours.kind != "ptr" and isinstance(value, Formula | int | float):
            typed = replace(parameter, spelling=ours.name, from_ptx=False)
            number = evaluate(value, self.scope) if isinstance(value, Formula) else value
            self._put(parameter, pack_number(number, ours, typed, self.kernel, argument.value_at))
        else:
            self._value(value, ours, parameter, argument.value_at)

    def _named_type(self, argument: TypedArgument, parameter: Parameter) -> DType:
        """A struct that the spec does not describe may go by its name in the kernel's source."""
        word = self.scope.names[argument.type] if argument.type in self.dataset.params else None
        name = word if isinstance(word, str) else argument.type
        theirs = parameter.type
        is_theirs = isinstance(theirs, Struct) and name in (theirs.name, theirs.name.rpartition("::")[2])
        if theirs and is_theirs and not find_type(name, self.dataset.structs):
            return theirs
        return named_type(name, self.dataset.structs, argument.at)

    def _require_agreement(self, ours: DType, parameter: Parameter, position: Position) -> None:
        theirs, detail = parameter.type, ""
        if theirs is None or parameter.from_ptx:
            agrees = ours.size == parameter.size and _is_float(theirs) in (None, _is_float(ours))
        elif why := value_disagreement(ours, theirs):
            agrees, detail = False, why.detail
        else:
            agrees = True
        if not agrees and theirs and theirs.name == ours.name:
            raise mistake(f"this is not the kernel's own `{ours.name}`", position, SAME_STRUCT, detail=detail)
        if not agrees:
            mend = f"Give it as `{theirs.name}`." if theirs else f"Give a type of {parameter.size} bytes."
            raise self._refusal(parameter, ours.name, position, mend, detail)

    def _handle(self, argument: TextureArgument | SurfaceArgument, parameter: Parameter) -> None:
        kind, theirs = "texture" if isinstance(argument, TextureArgument) else "surface", parameter.type
        # The handles are typedefs of `unsigned long long`, which a kernel may also spell out.
        is_plain = parameter.size == 8 and (theirs is None or theirs.name in ("u64", "i64"))
        if not (theirs.of == kind if isinstance(theirs, HandleType) else is_plain):
            raise self._refusal(parameter, f"a {kind}", argument.at, "Check the order of the arguments.")
        self._value(argument, SCALARS["ptr"], parameter, argument.at)

    def _value(self, value: Value, dtype: DType, parameter: Parameter, position: Position) -> None:
        packed = pack(value, dtype, called(parameter, self.kernel), position, self.dataset, self.scope)
        self._put(parameter, packed.content)
        if isinstance(dtype, Struct) and isinstance(parameter.type, Struct):
            self._check_fields(value, dtype, parameter.type)
        theirs = dict(scalars_in(parameter.type)) if parameter.type and packed.relocations else {}
        for each in packed.relocations:
            self._relocate(Relocation(parameter.offset + each.offset, each.target), theirs.get(each.offset))

    def _check_fields(self, value: Value, ours: Struct, theirs: Struct) -> None:
        """Hold the buffers in a struct's `ptr` fields to the types that the kernel has there."""
        for our, their in zip(ours.fields, theirs.fields, strict=False):
            member = value[our.name] if isinstance(value, Mapping) else None
            if isinstance(our.type, Struct) and isinstance(their.type, Struct):
                self._check_fields(member, our.type, their.type)
            elif (
                isinstance(their.type, PointerType) and isinstance(member, Formula) and member.text != "null"
            ):
                pointer, _, dtype = pointer_to(member, self.dataset, self.scope)
                taker = f"the field `{their.name}` of `{theirs.name}`"
                check_pointee(member, pointer, dtype, their.type, taker, self.dataset)

    def _put(self, parameter: Parameter, content: bytes) -> None:
        self.block[parameter.offset : parameter.offset + parameter.size] = content

    def _relocate(self, relocation: Relocation, theirs: DType | None) -> None:
        self.relocations.append(relocation)
        if isinstance(relocation.target, Pointer):
            is_const = isinstance(theirs, PointerType) and theirs.const
            (self.read if is_const else self.writable).add(relocation.target.buffer)

    def _require_pointer(self, parameter: Parameter, given: str, position: Position) -> None:
        if not _may_be_pointer(parameter):
            mend = "Check the order of the arguments. One value of a buffer is written `x[0]`."
            raise self._refusal(parameter, given, position, mend)

    def _taker(self, parameter: Parameter) -> str:
        return f"{called(parameter, self.kernel)} of `{self.kernel.name}`"

    def _refusal(
        self, parameter: Parameter, given: str, position: Position, mend: str, detail: str = ""
    ) -> Problem:
        title = f"{self._taker(parameter)} takes {in_words(parameter)}, but is given {given}"
        return mistake(title, position, mend, detail=detail)


def _is_ptr(parameter: Parameter) -> bool:
    return isinstance(parameter.type, PointerType)


def _may_be_pointer(parameter: Parameter) -> bool:
    is_untold = parameter.type is None or (parameter.from_ptx and not _is_float(parameter.type))
    return _is_ptr(parameter) or (is_untold and parameter.size == 8)


def _is_float(dtype: DType | None) -> bool | None:
    """None for what is not one scalar."""
    return dtype.is_float if isinstance(dtype, Scalar) else None


def _halves(parameter: Parameter) -> tuple[Parameter, Parameter]:
    """The pointer and the length of a slice that is one parameter of 16 bytes."""
    fields = parameter.type.fields if isinstance(parameter.type, Struct) else ()
    pointer, length = (field.type for field in fields) if len(fields) == 2 else (None, None)
    if parameter.type and pointer is None:
        pointer = parameter.type
    return (
        replace(parameter, size=8, type=pointer),
        replace(parameter, offset=parameter.offset + 8, size=length.size if length else 8, type=length),
    )
