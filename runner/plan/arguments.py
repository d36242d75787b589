"""Pack a launch's arguments into the kernel's parameter block, checking each against the signature."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from specrun.data.buffers import Pointer, Relocation, TensorMap
from specrun.data.dataset import Dataset
from specrun.data.packing import TENSOR_MAP_FIX, pack
from specrun.data.pointers import pointer_to, start_of, strided_view
from specrun.dtypes import (
    SCALARS,
    TENSOR_MAP,
    DType,
    Scalar,
    Struct,
    base_type,
    byte_count,
    find_type,
    leaves,
    named_type,
    scalars_in,
)
from specrun.formula.evaluation.evaluate import evaluate, evaluate_numbers
from specrun.formula.parsing.formula import Formula
from specrun.formula.scope import Scope
from specrun.kernels.module import HandleType, Kernel, Parameter, PointerType
from specrun.plan.accessors import Accessor, accessor_of, pack_accessor
from specrun.plan.argument_matching import match_arguments, parameter_name
from specrun.plan.buffer_arguments import check_pointee, names_memory, resolve_buffer
from specrun.plan.scalar_arguments import describe_parameter_type, pack_number, type_for_number
from specrun.plan.type_checks import SAME_STRUCT, value_mismatch
from specrun.results import Position, Problem, Problems, mistake
from specrun.spec.models.arguments import (
    Argument,
    CastArgument,
    CppArgument,
    FormulaArgument,
    NullArgument,
    SliceArgument,
    SurfaceArgument,
    TensorMapArgument,
    TextureArgument,
    TypedArgument,
    Value,
)
from specrun.spec.models.launches import LaunchSpec


class ArgumentPacker:
    """Packs the arguments of one launch into `block` and `relocations`.

    `read` collects the buffers that are passed as `const` pointers, and `writable` all the others.
    """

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
            case CppArgument():
                self._cpp(argument, parameter)
            case TensorMapArgument():
                self._tensor_map(argument, parameter)

    def _formula(self, formula: Formula, parameter: Parameter) -> None:
        if parameter.type == TENSOR_MAP:
            raise self._wrong_type(parameter, f"`{formula}`", formula.position, TENSOR_MAP_FIX)
        if isinstance(parameter.type, HandleType):
            mend = f"Write `{{{parameter.type.of}: {formula.as_name or 'NAME'}}}`."
            raise self._wrong_type(parameter, f"`{formula}`", formula.position, mend)
        if accessor := accessor_of(parameter.type):
            self._accessor(formula, accessor, parameter)
            return
        if _may_be_pointer(parameter):
            formula = resolve_buffer(formula, self.dataset, self.scope)
            if formula.text == "null":
                return
        if isinstance(parameter.type, PointerType) or names_memory(formula, self.dataset):
            self._pointer(formula, parameter)
            return
        scalar = type_for_number(parameter, self.kernel, formula)
        number = evaluate_numbers(formula, self.scope)
        self.put(parameter, pack_number(number, scalar, parameter, self.kernel, formula.position))

    def _pointer(self, formula: Formula, parameter: Parameter, is_cast: bool = False) -> int:
        """Pack a pointer, and return the number of elements at it, in the kernel's type if known."""
        formula = resolve_buffer(formula, self.dataset, self.scope)
        pointer, count, dtype = pointer_to(formula, self.dataset, self.scope)
        self._require_pointer(parameter, f"the buffer `{formula}`", formula.position)
        kernel_type = parameter.type if isinstance(parameter.type, PointerType) else None
        if kernel_type and not is_cast:
            check_pointee(formula, pointer, dtype, kernel_type, self._parameter_name(parameter), self.dataset)
        self.relocate(Relocation(parameter.offset, pointer), kernel_type)
        if not (kernel_type and kernel_type.pointee):
            return count
        return byte_count(dtype, count) // kernel_type.pointee.size

    def _accessor(self, formula: Formula, accessor: Accessor, parameter: Parameter) -> None:
        formula = resolve_buffer(formula, self.dataset, self.scope)
        pointer, _, dtype = pointer_to(formula, self.dataset, self.scope)
        receiver = self._parameter_name(parameter)
        check_pointee(formula, pointer, dtype, accessor.pointer, receiver, self.dataset)
        self.put(
            parameter, pack_accessor(accessor, parameter.size, formula, receiver, self.dataset, self.scope)
        )
        self.relocate(Relocation(parameter.offset, pointer), accessor.pointer)

    def _cpp(self, argument: CppArgument, parameter: Parameter) -> None:
        if parameter.value is None:
            title = f"{self._parameter_name(parameter)} cannot be given in C++"
            mend = "`cpp` needs a module of CUDA C++, and cannot follow a slice that is a single parameter."
            raise mistake(title, argument.at, mend)
        self.put(parameter, parameter.value.content)
        kernel_type = dict(scalars_in(parameter.type)) if parameter.type else {}
        for offset, buffer, within in parameter.value.pointers:
            start = start_of(self.dataset.buffers[buffer])
            if not 0 <= within <= self.dataset.buffers[buffer].span - start:
                raise mistake(f"this argument points outside `{buffer}`", argument.at, "Check its offset.")
            self.relocate(
                Relocation(parameter.offset + offset, Pointer(buffer, start + within)),
                kernel_type.get(offset),
            )

    def _slice(self, formula: Formula, pointer: Parameter, length: Parameter) -> None:
        count = self._pointer(formula, pointer)
        _, view = strided_view(resolve_buffer(formula, self.dataset, self.scope), self.dataset, self.scope)
        if not view.array.flags.c_contiguous:
            mend = "Pass it as a plain pointer, with its lengths and strides as other arguments."
            raise mistake(f"`{formula}` is not contiguous, so it cannot be a slice", formula.position, mend)
        scalar = length.type or SCALARS.get(f"u{8 * length.size}")
        if not (isinstance(scalar, Scalar) and scalar.kind in ("int", "uint")):
            mend = "A slice is a pointer and then a count. Pass the buffer and its size as two arguments."
            raise self._wrong_type(length, "a slice's length", formula.position, mend)
        self.put(length, pack_number(count, scalar, length, self.kernel, formula.position))

    def _typed(self, argument: TypedArgument, parameter: Parameter) -> None:
        spec_type = self._named_type(argument, parameter)
        self._require_agreement(spec_type, parameter, argument.at)
        value = argument.value
        if isinstance(spec_type, Scalar) and spec_type.kind == "ptr" and isinstance(value, Formula):
            self._formula(value, parameter if _is_ptr(parameter) else replace(parameter, type=None))
        elif (
            isinstance(spec_type, Scalar)
            and spec_type.kind != "ptr"
            and isinstance(value, Formula | int | float)
        ):
            typed = replace(parameter, spelling=spec_type.name, from_ptx=False)
            number = evaluate(value, self.scope) if isinstance(value, Formula) else value
            self.put(parameter, pack_number(number, spec_type, typed, self.kernel, argument.value_at))
        else:
            self._value(value, spec_type, parameter, argument.value_at)

    def _named_type(self, argument: TypedArgument, parameter: Parameter) -> DType:
        """The type of a typed argument. It may be a struct that only the kernel's source declares."""
        word = self.scope.names[argument.type] if argument.type in self.dataset.params else None
        name = word if isinstance(word, str) else argument.type
        kernel_type = parameter.type
        is_theirs = isinstance(kernel_type, Struct) and name in (
            kernel_type.name,
            kernel_type.name.rpartition("::")[2],
        )
        if kernel_type and is_theirs and not find_type(name, self.dataset.structs):
            return kernel_type
        return named_type(name, self.dataset.structs, argument.at)

    def _require_agreement(self, spec_type: DType, parameter: Parameter, position: Position) -> None:
        kernel_type, detail = parameter.type, ""
        if kernel_type is None or parameter.from_ptx:
            agrees = spec_type.size == parameter.size and _is_float(kernel_type) in (
                None,
                _is_float(spec_type),
            )
        elif why := value_mismatch(spec_type, kernel_type):
            agrees, detail = False, why.detail
        else:
            agrees = True
        if not agrees and kernel_type and kernel_type.name == spec_type.name:
            raise mistake(
                f"this is not the kernel's own `{spec_type.name}`", position, SAME_STRUCT, detail=detail
            )
        if not agrees:
            mend = (
                f"Give it as `{kernel_type.name}`."
                if kernel_type
                else f"Give a type of {parameter.size} bytes."
            )
            raise self._wrong_type(parameter, spec_type.name, position, mend, detail)

    def _handle(self, argument: TextureArgument | SurfaceArgument, parameter: Parameter) -> None:
        kind, kernel_type = "texture" if isinstance(argument, TextureArgument) else "surface", parameter.type
        # The handles are typedefs of `unsigned long long`, which a kernel may also spell out.
        is_plain = parameter.size == 8 and (kernel_type is None or kernel_type.name in ("u64", "i64"))
        if not (kernel_type.of == kind if isinstance(kernel_type, HandleType) else is_plain):
            raise self._wrong_type(parameter, f"a {kind}", argument.at, "Check the order of the arguments.")
        self._value(argument, SCALARS["ptr"], parameter, argument.at)

    def _tensor_map(self, argument: TensorMapArgument, parameter: Parameter) -> None:
        if not may_be_tensor_map(parameter):
            mend = "Check the order of the arguments."
            if _may_be_pointer(parameter):
                mend = (
                    "If the kernel takes a pointer to a tensor map, pass a buffer such as "
                    "`maps: {type: tensor_map, values: [{tensor_map: a, box: [64, 64]}]}`."
                )
            raise self._wrong_type(parameter, "a tensor map", argument.at, mend)
        self._value(argument, TENSOR_MAP, replace(parameter, size=TENSOR_MAP.size, type=None), argument.at)

    def _value(self, value: Value, dtype: DType, parameter: Parameter, position: Position) -> None:
        packed = pack(
            value, dtype, parameter_name(parameter, self.kernel), position, self.dataset, self.scope
        )
        self.put(parameter, packed.content)
        if isinstance(dtype, Struct) and isinstance(parameter.type, Struct):
            self._check_fields(value, dtype, parameter.type)
        kernel_type = dict(scalars_in(parameter.type)) if parameter.type and packed.relocations else {}
        for each in packed.relocations:
            self.relocate(
                Relocation(parameter.offset + each.offset, each.target), kernel_type.get(each.offset)
            )

    def _check_fields(self, value: Value, spec_type: Struct, kernel_type: Struct) -> None:
        """Check the buffers in a struct's `ptr` fields against the pointer types of the kernel's struct."""
        for our, their in zip(spec_type.fields, kernel_type.fields, strict=False):
            member = value[our.name] if isinstance(value, Mapping) else None
            if isinstance(our.type, Struct) and isinstance(their.type, Struct):
                self._check_fields(member, our.type, their.type)
            elif (
                isinstance(their.type, PointerType) and isinstance(member, Formula) and member.text != "null"
            ):
                pointer, _, dtype = pointer_to(member, self.dataset, self.scope)
                receiver = f"the field `{their.name}` of `{kernel_type.name}`"
                check_pointee(member, pointer, dtype, their.type, receiver, self.dataset)

    def put(self, parameter: Parameter, content: bytes) -> None:
        self.block[parameter.offset : parameter.offset + parameter.size] = content

    def relocate(self, relocation: Relocation, kernel_type: DType | None) -> None:
        self.relocations.append(relocation)
        if isinstance(relocation.target, Pointer):
            is_const = isinstance(kernel_type, PointerType) and kernel_type.const
            (self.read if is_const else self.writable).add(relocation.target.buffer)
        elif isinstance(relocation.target, TensorMap):
            self.writable.add(relocation.target.source)

    def _require_pointer(self, parameter: Parameter, given: str, position: Position) -> None:
        if not _may_be_pointer(parameter):
            mend = "Check the order of the arguments. One value of a buffer is written `x[0]`."
            raise self._wrong_type(parameter, given, position, mend)

    def _parameter_name(self, parameter: Parameter) -> str:
        return f"{parameter_name(parameter, self.kernel)} of `{self.kernel.name}`"

    def _wrong_type(
        self, parameter: Parameter, given: str, position: Position, mend: str, detail: str = ""
    ) -> Problem:
        required = describe_parameter_type(parameter)
        title = f"{self._parameter_name(parameter)} takes {required}, but is given {given}"
        return mistake(title, position, mend, detail=detail)


def _is_ptr(parameter: Parameter) -> bool:
    return isinstance(parameter.type, PointerType)


def _may_be_pointer(parameter: Parameter) -> bool:
    is_unknown = parameter.type is None or (parameter.from_ptx and not _is_float(parameter.type))
    return _is_ptr(parameter) or (is_unknown and parameter.size == 8)


def may_be_tensor_map(parameter: Parameter) -> bool:
    """Whether a parameter is a `CUtensorMap`, a library's own 128 bytes for one, or a struct around one."""
    dtype, size = parameter.type, parameter.size
    while isinstance(dtype, Struct):
        # An empty class, such as a layout that CuTe knows at compile time, contains no scalars.
        filled = [field for field in dtype.fields if any(leaves(field.type))]
        if len(filled) != 1 or filled[0].offset:
            return False
        dtype, size = filled[0].type, filled[0].type.size
    return size == TENSOR_MAP.size and not _is_float(dtype and base_type(dtype))


def _is_float(dtype: DType | None) -> bool | None:
    """Whether a type is a float, or None if it is not a scalar."""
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
