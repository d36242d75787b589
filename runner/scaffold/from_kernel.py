"""Draft a spec for one kernel, from its signature and what its code does with each parameter."""

from __future__ import annotations

from dataclasses import replace

from specrun.dtypes import SCALARS, DType, Scalar, Struct, VectorType
from specrun.kernels.module import HandleType, PointerType
from specrun.ptx.analysis.parameter_usage import usage_of
from specrun.results import mistake
from specrun.scaffold.columns import ColumnPairing, pair_columns
from specrun.scaffold.draft import Draft, DraftEntry
from specrun.scaffold.kernel_lookup import FoundKernel
from specrun.scaffold.roles import ParameterRole, roles_of
from specrun.scaffold.sample_values import random_source, setting, type_name
from specrun.scaffold.sheet import ColumnMatch, DraftSheet
from specrun.scaffold.sizes import Sizes, guess_sizes, sheet_sizes

_IMAGE_SIDE = 64


def draft_for_kernel(chosen: FoundKernel, sheet: DraftSheet | None, draft: Draft) -> None:
    _Drafter(chosen, sheet, draft).write()


class _Drafter:
    """Adds the module, buffers, launch and expectations for one kernel to a draft."""

    def __init__(self, chosen: FoundKernel, sheet: DraftSheet | None, draft: Draft) -> None:
        self._chosen, self._sheet, self._draft = chosen, sheet, draft
        self._usage = usage_of(chosen.ptx, chosen.kernel.symbol)
        self._args = roles_of(chosen.kernel, self._usage)
        self._pairing = pair_columns(self._args, sheet) if sheet else ColumnPairing()
        self._names = {arg.name: draft.new_name(arg.name) for arg in self._args if arg.role != "length"}
        # A setting that differs from row to row needs a launch for each row, and this is the loop's counter.
        self._row = draft.new_name("row") if any(map(self._varies, self._args)) else ""
        self._sizes = self._choose_sizes()

    def write(self) -> None:
        chosen, draft = self._chosen, self._draft
        draft.add("modules", DraftEntry("main", chosen.module_entry(draft)))
        arguments = [self._argument(arg) for arg in self._args]
        self._add_constants()
        geometry = self._sizes.launch
        if self._row:
            each_row = DraftEntry(
                "for", {self._row: f"range({self._sizes.shape})"}, "One launch for each row of the sheet."
            )
            geometry = (each_row, DraftEntry("threads", 1), DraftEntry("block", 1))
        below = (*geometry, *self._args_entry(arguments))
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

    def _varies(self, arg: ParameterRole) -> bool:
        given = self._pairing.given.get(arg.name)
        return bool(
            arg.role == "setting"
            and given
            and self._sheet
            and len(set(self._sheet.numbers(given[0].column))) > 1
        )

    def _choose_sizes(self) -> Sizes:
        kernel, sheet = self._chosen.kernel, self._sheet
        lengths = [arg for arg in self._args if arg.role == "length"]
        if not sheet:
            return guess_sizes(kernel, self._usage, lengths, self._draft)
        given = self._pairing.given
        columns = (arg for arg in self._args if arg.is_buffer and arg.name in given)
        full = next((arg for arg in columns if not sheet.short_length(given[arg.name][0].column)), None)
        count = f"len({self._names[full.name]})" if full else str(sheet.rows)
        return sheet_sizes(kernel, self._usage, lengths, count, sheet.rows)

    def _argument(self, arg: ParameterRole) -> DraftEntry:
        """Add what the parameter needs to the draft, and return its entry under `args`."""
        if arg.is_buffer:
            self._add_buffer(arg)
            name = self._names[arg.name]
            return DraftEntry(arg.name, f"{name}[{self._row}:{self._row} + 1]" if self._row else name)
        if arg.role == "opaque":
            title = f"the module gives the size of `{arg.name}`, {arg.parameter.size} bytes, but not its type"
            fix = "Write this spec by hand, with the struct under `types`. docs/launches.md shows how."
            raise mistake(title, self._chosen.kernel.position, fix)
        if arg.role == "image":
            return DraftEntry(arg.name, self._image(arg))
        if arg.role == "setting":
            value = self._setting(arg)
        else:
            value = 1 if self._row else self._sizes.lengths[arg.name]
        meaning = "1" if value == 1 else "the number of rows in the sheet"
        guess = f"`{arg.name}` is {meaning}." if arg.role == "length" and self._sheet else ""
        return DraftEntry(
            arg.name, {arg.type.name: value} if arg.type_guess else value, guess=arg.type_guess or guess
        )

    def _add_buffer(self, arg: ParameterRole) -> None:
        name, sheet = self._names[arg.name], self._sheet
        if isinstance(arg.type, PointerType):
            rows = self._inner_buffer(f"{name}_row", arg.type)
            self._draft.add(
                "buffers",
                DraftEntry(
                    name, {"type": "ptr", "pointers": [rows]}, guess=f"`{name}` contains one pointer."
                ),
            )
            return
        given, answers = self._pairing.given.get(arg.name, []), self._pairing.answers.get(arg.name, [])
        source, about, guess = self._contents(arg, given, answers)
        guesses = (arg.type_guess, guess, *(match.guess for match in given + answers))
        value = {"type": type_name(arg.type, self._draft), **source}
        self._draft.add("buffers", DraftEntry(name, value, about, " ".join(filter(None, guesses))))
        if sheet and answers:
            self._draft.add(
                "expect", sheet.expectation(name, [match.column for match in answers], arg.type, self._draft)
            )
        elif arg.role != "input":
            self._expect_golden(name)

    def _contents(
        self, arg: ParameterRole, given: list[ColumnMatch], answers: list[ColumnMatch]
    ) -> tuple[dict[str, object], str, str]:
        """Return a buffer's shape and source, a comment on it, and what was guessed, if anything."""
        sheet, name = self._sheet, arg.name
        about = {"input": "An input.", "output": "An output, which starts with no values."}.get(
            arg.role, "An input that the kernel changes."
        )
        short = sheet.short_length((given or answers)[0].column) if sheet and given + answers else None
        if sheet and given:
            columns = [match.column for match in given]
            sheet.check(columns)
            source = sheet.source(columns if len(columns) > 1 else columns[0], self._draft)
            return ({"shape": short} if short else {}) | source, about, ""
        shape, guess = (short, "") if short else self._shape(arg)
        if arg.role == "output":
            return {"shape": shape}, about, guess
        if arg.use.atomic or sheet:
            return {"shape": shape, "fill": 0}, about, f"{guess} `{name}` starts at zero.".strip()
        return (
            {"shape": shape, **random_source(arg.type)},
            about,
            f"{guess} Random numbers suit `{name}`.".strip(),
        )

    def _shape(self, arg: ParameterRole) -> tuple[object, str]:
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
        self._draft.has_goldens = True
        about = (
            f"`{name}` must equal what `--update` recorded. If you know the answer, write `{{formula: ...}}`."
        )
        guess = f"the sheet has no right answers for `{name}`." if self._sheet else ""
        self._draft.add("expect", DraftEntry(name, "golden", about, guess))

    def _setting(self, arg: ParameterRole) -> object:
        name, sheet, draft = self._names[arg.name], self._sheet, self._draft
        if not isinstance(arg.type, Scalar):
            value = setting(arg.name, arg.type, self._inner_buffer)
            return {type_name(arg.type, draft): value}
        given = self._pairing.given.get(arg.name)
        if sheet and given and self._varies(arg):
            draft.add(
                "buffers", DraftEntry(name, {"type": arg.type.name, **sheet.source(given[0].column, draft)})
            )
            return f"{name}[{self._row}]"
        noted = None
        if sheet:
            noted = sheet.numbers(given[0].column)[0] if given else sheet.labelled_value(arg.name)
        if noted is None:
            value = setting(arg.name, arg.type, self._inner_buffer)
            draft.add(
                "params",
                DraftEntry(name, value, guess=f"`{name}` is {str(value).lower()}. Write its real value."),
            )
        else:
            draft.add("params", DraftEntry(name, noted, "As in the sheet."))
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
        self._draft.add(
            "arrays", DraftEntry(name, value, guess=f"the {kind} `{name}` has this format and shape.")
        )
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
