"""The output of `specrun inspect`: a module's kernels, variables and structs, in a spec's terms."""

from __future__ import annotations

from collections.abc import Iterator

from specrun.dtypes import DType, Struct, VectorType
from specrun.kernels.compile import contents_of
from specrun.kernels.module import HandleType, Kernel, ModuleSource, Parameter, PointerType
from specrun.kernels.names import matches, split_name
from specrun.kernels.triton.messages import KernelDescription
from specrun.kernels.triton.outline import kernels_in
from specrun.ptx.analysis.parameter_usage import usage_of
from specrun.results import Problem, counted, table
from specrun.scaffold.kernel_lookup import choose_kernel
from specrun.scaffold.roles import ParameterRole, roles_of
from specrun.scaffold.triton_usage import TritonUsage, read_triton_kernel
from specrun.spec.document.yaml_text import flow_yaml
from specrun.target import cpu_target, format_size

_ROLES = {"input": "input", "output": "output", "both": "input and output", "length": "a length"}


def listing(source: ModuleSource, only: str | None) -> Iterator[str]:
    if source.language == "triton":
        yield from _triton_listing(source, only)
        return
    contents = contents_of(source, cpu_target())
    if only:
        chosen = choose_kernel(source, only)
        yield from _kernel(chosen.kernel, chosen.ptx)
        yield from _structs([parameter.type for parameter in chosen.kernel.parameters])
        return
    yield f"{source.origin.file}: {counted(len(contents.kernels), 'kernel')}" + (
        f" and {counted(len(contents.templates), 'kernel template')}" if contents.templates else ""
    )
    for kernel in contents.kernels:
        yield from ("", *_kernel(kernel, contents.ptx))
    for template in contents.templates:
        is_shown = any(matches(split_name(template)[0], kernel.name) for kernel in contents.kernels)
        yield from ("", f"{template} is a template: a spec gives values between the < and the >.")
        yield from () if is_shown else _example(source, template)
    if contents.variables:
        yield "\nVariables, for a buffer's `symbol`:"
        yield from _indented_table(
            [
                (each.name, each.type.name if each.type else format_size(each.size))
                for each in contents.variables
            ]
        )
    types = [parameter.type for kernel in contents.kernels for parameter in kernel.parameters]
    yield from _structs(types + [variable.type for variable in contents.variables])
    yield from (f"\nnote: {note}" for note in contents.notes)


def _triton_listing(source: ModuleSource, only: str | None) -> Iterator[str]:
    names = [only] if only else list(kernels_in(source))
    yield from () if only else (f"{source.origin.file}: {counted(len(names), 'Triton function')}", "")
    for number, name in enumerate(names):
        kernel, usage = read_triton_kernel(source, name)
        yield "\n" * bool(number) + f"{name}  ({kernel.position.file}:{kernel.position.line})"
        rows = [
            (
                each,
                _triton_type(each, kernel, usage),
                _ROLES.get(usage.direction(each), ""),
                _supplier(each, kernel),
            )
            for each in kernel.parameters
        ]
        yield from _indented_table([("parameter", "takes", "looks like", "if left out"), *rows])
        yield from (f"  autotune config: {flow_yaml(config)}" for config in kernel.configs)


def _triton_type(name: str, kernel: KernelDescription, usage: TritonUsage) -> str:
    return "constexpr" if name in kernel.constexprs else "buffer" if usage.direction(name) else "number"


def _supplier(name: str, kernel: KernelDescription) -> str:
    if name in kernel.supplied:
        return "from a heuristic" if name in kernel.heuristics else "from the autotuner"
    return kernel.defaults.get(name, "")


def _example(source: ModuleSource, template: str) -> list[str]:
    """List one instance of a template, since only an instance has parameter types. It may not compile."""
    try:
        chosen = choose_kernel(source, split_name(template)[0])
    except Problem:
        return ["  To see its parameters, add its name with those values to this command, in quotes."]
    heading, *parameters = _kernel(chosen.kernel, chosen.ptx)
    return [f"For example, {heading}", *parameters]


def _kernel(kernel: Kernel, ptx: str | None) -> Iterator[str]:
    position = kernel.position
    yield kernel.name + (f"  ({position.file}:{position.line})" if position else "")
    args = roles_of(kernel, usage_of(ptx, kernel.symbol))
    rows = [(arg.name, _in_words(arg.parameter), _role(arg, ptx), arg.parameter.spelling) for arg in args]
    yield from (
        _indented_table([("parameter", "takes", "looks like", "in the code"), *rows])
        if rows
        else ["  It takes no arguments."]
    )
    limits = {
        "static shared memory": kernel.static_shared and format_size(kernel.static_shared),
        "most threads in a block": kernel.max_threads,
        "required block": kernel.required_block and flow_yaml(kernel.required_block),
        "required cluster": kernel.required_cluster and flow_yaml(kernel.required_cluster),
    }
    yield from (f"  {what}: {value}" for what, value in limits.items() if value)


def _role(arg: ParameterRole, ptx: str | None) -> str:
    return _ROLES.get(arg.role, "") if ptx else ""


def _in_words(parameter: Parameter) -> str:
    dtype = parameter.type
    if isinstance(dtype, PointerType):
        pointee = "any type" if dtype.pointee is None else dtype.pointee.name
        return f"buffer of {pointee}" + (", read only" if dtype.const else "")
    if isinstance(dtype, HandleType):
        return dtype.of
    if parameter.size == 8 and (dtype is None or (parameter.from_ptx and dtype.name != "f64")):
        return "buffer, or number of 8 bytes"
    return dtype.name if dtype else f"value of {counted(parameter.size, 'byte')}"


def _structs(types: list[DType | None]) -> Iterator[str]:
    found = {struct.name: struct for dtype in types for struct in _structs_in(dtype)}
    if found:
        yield "\nStructs, for a spec's `types`:"
    for name, struct in found.items():
        yield f"  {name}: {flow_yaml({field.name: field.type.name for field in struct.fields})}"


def _structs_in(dtype: DType | None) -> Iterator[Struct]:
    if isinstance(dtype, Struct):
        yield from (inner for field in dtype.fields for inner in _structs_in(field.type))
        yield dtype
    elif isinstance(dtype, VectorType | PointerType):
        yield from _structs_in(dtype.element if isinstance(dtype, VectorType) else dtype.pointee)


def _indented_table(rows: list[tuple[str, ...]]) -> Iterator[str]:
    return (f"  {line}" for line in table(rows))
