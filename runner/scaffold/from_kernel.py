"""Draft a spec for one kernel, from its signature and what its code does with each parameter."""

from __future__ import annotations

from dataclasses import replace

from specrun.dtypes import SCALARS, DType, Scalar, Struct, VectorType
from specrun.kernels.module import HandleType, PointerType, source_text
from specrun.ptx.analysis.parameter_usage import usage_of
from specrun.results import mistake
from specrun.scaffold.data_files import DataFiles
from specrun.scaffold.draft import Draft, DraftEntry, sentence
from specrun.scaffold.file_data import FileBinding, FileData
from specrun.scaffold.kernel_lookup import FoundKernel, module_entry
from specrun.scaffold.launch_geometry import with_source_block, with_source_geometry
from specrun.scaffold.pictures import bind_pictures
from specrun.scaffold.roles import ParameterRole, roles_of
from specrun.scaffold.rows import row_sizes
from specrun.scaffold.sample_values import random_source, setting, type_name
from specrun.scaffold.sheets.bindings import SheetBinder
from specrun.scaffold.sheets.for_kernel import bind_sheet
from specrun.scaffold.sheets.pairing import pair_columns
from specrun.scaffold.sizes import guess_sizes
from specrun.scaffold.variations import narrow_sizes

_IMAGE_SIDE = 64


def draft_for_kernel(chosen: FoundKernel, files: DataFiles | None, draft: Draft) -> None:
    _Drafter(chosen, files, draft).write()


class _Drafter:
    """Adds the module, buffers, launch and expectations for one kernel to a draft."""

    def __init__(self, chosen: FoundKernel, files: DataFiles | None, draft: Draft) -> None:
        self._chosen, self._draft = chosen, draft
        self._usage = usage_of(chosen.ptx, chosen.kernel.symbol)
        self._args = roles_of(chosen.kernel, self._usage)
        in_memory = (arg for arg in self._args if arg.role not in ("length", "setting"))
        self._names = {arg.name: draft.new_name(arg.name) for arg in in_memory}
        self._data = self._bind(files)
        self._sizes = self._data.sizes

    def _bind(self, files: DataFiles | None) -> FileData:
        kernel, usage, args, draft = self._chosen.kernel, self._usage, self._args, self._draft
        launch = self._chosen.launch
        # With files, a kernel that has no length must get exactly one thread for each value.
        if launch and (files is None or (usage.uses_blocks and any(arg.role == "length" for arg in args))):
            kernel = with_source_block(kernel, usage, launch)
        if files is None:
            lengths = [arg for arg in args if arg.role == "length"]
            sizes = row_sizes(kernel, usage, args, draft) or guess_sizes(kernel, usage, lengths, draft)
            return FileData("", with_source_geometry(sizes, args, launch, draft) if launch else sizes)
        if files.is_picture:
            return bind_pictures(kernel, usage, args, self._names, files.inputs, files.answers, draft)
        source = self._chosen.source
        binder = SheetBinder(
            draft, source_text(source.code, source.origin) if source.language == "cuda" else ""
        )
        return bind_sheet(
            kernel, usage, args, self._names, pair_columns(args, files.tables(), files.choices), binder
        )

    def write(self) -> None:
        chosen, draft = self._chosen, self._draft
        draft.add("modules", DraftEntry("main", module_entry(chosen.source, draft)))
        arguments = [self._argument(arg) for arg in self._args]
        self._add_constants()
        full_size = [arg for arg in self._args if arg.is_buffer and self._shape(arg)[0] == self._sizes.shape]
        narrow_sizes(draft, self._usage, full_size)
        below = (*self._sizes.launch, *self._args_entry(arguments))
        draft.add(
            "launches",
            DraftEntry("kernel", chosen.kernel.name, guess=chosen.guess, below=below, is_item=True),
        )
        if not draft.sections["expect"]:
            fix = "A test needs something to compare, so choose a kernel that writes through a pointer."
            raise mistake(f"`{chosen.kernel.name}` has no output", chosen.kernel.position, fix)

    def _args_entry(self, arguments: list[DraftEntry]) -> list[DraftEntry]:
        if all(arg.parameter.name for arg in self._args):
            return [DraftEntry("args", below=tuple(arguments))] if arguments else []
        return [DraftEntry("args", below=tuple(replace(entry, key="", is_item=True) for entry in arguments))]

    def _argument(self, arg: ParameterRole) -> DraftEntry:
        """Add what the parameter needs to the draft, and return its entry under `args`."""
        if arg.is_buffer:
            self._add_buffer(arg)
            return DraftEntry(arg.name, self._names[arg.name])
        if arg.role == "opaque":
            title = f"the module gives the size of `{arg.name}`, {arg.parameter.size} bytes, but not its type"
            fix = "Write this spec by hand, with the struct under `types`. docs/launches.md shows how."
            raise mistake(title, self._chosen.kernel.position, fix)
        if arg.role == "image":
            return DraftEntry(arg.name, self._image(arg))
        value = self._sizes.lengths[arg.name] if arg.name in self._sizes.lengths else self._setting(arg)
        guess = self._sizes.guesses.get(arg.name, "")
        return DraftEntry(
            arg.name, {arg.type.name: value} if arg.type_guess else value, guess=arg.type_guess or guess
        )

    def _add_buffer(self, arg: ParameterRole) -> None:
        name = self._names[arg.name]
        if isinstance(arg.type, PointerType):
            rows = self._inner_buffer(f"{name}_row", arg.type)
            self._draft.add(
                "buffers",
                DraftEntry(
                    name, {"type": "ptr", "pointers": [rows]}, guess=f"`{name}` contains one pointer."
                ),
            )
            return
        given, answers = self._data.given.get(arg.name), self._data.answers.get(arg.name)
        source, about, guess = self._contents(arg, given, answers)
        value = {"type": type_name(arg.type, self._draft), **source}
        self._draft.add("buffers", DraftEntry(name, value, about, f"{arg.type_guess} {guess}".strip()))
        if answers:
            self._draft.add("expect", DraftEntry(name, answers.keys, guess=answers.guess))
        elif arg.role != "input":
            self._expect_golden(name)

    def _contents(
        self, arg: ParameterRole, given: FileBinding | None, answers: FileBinding | None
    ) -> tuple[dict[str, object], str, str]:
        """Return a buffer's shape and source, a comment on it, and what was guessed, if anything."""
        name = arg.name
        about = {"input": "An input.", "output": "An output, which starts with no values."}.get(
            arg.role, "An input that the kernel changes."
        )
        if given:
            return {**({"shape": given.shape} if given.shape else {}), **given.keys}, about, given.guess
        shape, guess = (answers.shape or self._sizes.shape, "") if answers else self._shape(arg)
        if arg.role == "output":
            return {"shape": shape}, about, guess
        if arg.use.atomic or (self._data.origin and arg.role == "both"):
            return {"shape": shape, "fill": 0}, about, f"{guess} `{name}` starts at zero.".strip()
        return (
            {"shape": shape, **random_source(arg.type)},
            about,
            f"{guess} Random numbers suit `{name}`.".strip(),
        )

    def _shape(self, arg: ParameterRole) -> tuple[object, str]:
        if arg.name in self._sizes.shapes:
            return self._sizes.shapes[arg.name], ""
        indices = {origin.partition(".")[0] for origin in arg.use.stored_by if isinstance(origin, str)}
        steps = any(
            isinstance(origin, int) and self._args[origin].role == "length" for origin in arg.use.stored_by
        )
        if arg.use.written and not steps and indices == {"%ctaid"} and self._usage.uses_threads:
            return self._sizes.blocks, f"`{arg.name}` has one element for each block."
        if arg.use.written and not steps and not indices and self._usage.uses_blocks:
            return 1, f"`{arg.name}` is a single value."
        return self._sizes.shape, ""

    def _expect_golden(self, name: str) -> None:
        guess = (
            f"there are no right answers for `{name}` in {self._data.origin}." if self._data.origin else ""
        )
        self._draft.expect_golden(name, guess)

    def _setting(self, arg: ParameterRole) -> object:
        draft = self._draft
        if not isinstance(arg.type, Scalar):
            value = setting(arg.name, arg.type, self._inner_buffer)
            return {type_name(arg.type, draft): value}
        name = draft.new_name(arg.name)
        if given := self._data.given.get(arg.name):
            about = "Rows with different values are tested separately." if "column" in given.keys else ""
            draft.add("params", DraftEntry(name, given.keys, about, given.guess))
        else:
            value = setting(arg.name, arg.type, self._inner_buffer)
            guess = f"`{name}` is {str(value).lower()}. Write its real value."
            draft.add("params", DraftEntry(name, value, guess=guess))
        return name

    def _inner_buffer(self, preferred: str, pointer: PointerType) -> str:
        """Add a buffer for a pointer inside a struct or a table of pointers, and return its name."""
        name, dtype = self._draft.new_name(preferred), pointer.pointee or SCALARS["f32"]
        value = {"type": type_name(dtype, self._draft), "shape": self._sizes.shape, **random_source(dtype)}
        self._draft.add("buffers", DraftEntry(name, value, guess=f"random numbers suit `{name}`."))
        if not pointer.const:
            self._expect_golden(name)
        return name

    def _image(self, arg: ParameterRole) -> dict[str, str]:
        assert isinstance(arg.parameter.type, HandleType)
        name, kind = self._names[arg.name], arg.parameter.type.of
        element = arg.type.name if arg.type.size <= 4 else "f32"
        value = {
            "format": element,
            "shape": [_IMAGE_SIDE] * (arg.use.image_axes or 2),
            **random_source(SCALARS[element]),
        }
        guess = f"the {kind} `{name}` has this format and shape."
        if given := self._data.given.get(arg.name):
            value, guess = (
                {"format": element, **given.keys},
                f"the {kind} `{name}` has this format. {sentence(given.guess)}",
            )
        self._draft.add("arrays", DraftEntry(name, value, guess=guess.strip()))
        if arg.use.written:
            self._expect_golden(name)
        return {kind: name}

    def _add_constants(self) -> None:
        """Add a buffer for each `__constant__` without an initial value, which host code would fill."""
        for variable in self._chosen.variables:
            if variable.symbol in self._usage.constants and variable.type:
                element, shape = _element_and_shape(variable.type)
                value = {"type": type_name(element, self._draft), "shape": shape, "symbol": variable.name}
                guess = f"random numbers suit the constant `{variable.name}`. Write its real `values`."
                name = self._draft.new_name(variable.name)
                self._draft.add("buffers", DraftEntry(name, value | random_source(element), guess=guess))


def _element_and_shape(dtype: DType) -> tuple[Scalar | VectorType | Struct, list[int]]:
    if isinstance(dtype, VectorType) and dtype.name.endswith("]"):
        return dtype.element, list(dtype.shape)
    return dtype, [1]
