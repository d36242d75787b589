"""Drafts a spec for one kernel, from its signature and what its code does with each parameter."""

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
from specrun.scaffold.sheet import Match, Sheet
from specrun.scaffold.sizes import Sizes, guess_sizes, sheet_sizes
from specrun.scaffold.values import random_source, setting, type_name

_IMAGE_SIDE = 64


def draft_for_kernel(chosen: FoundKernel, sheet: Sheet | None, draft: Draft) -> None:
    _Drafter(chosen, sheet, draft).write()


class _Drafter:
    def __init__(self, chosen: FoundKernel, sheet: Sheet | None, draft: Draft) -> None:
        self._chosen, self._sheet, self._draft = chosen, sheet, draft
        self._usage = usage_of(chosen.ptx, chosen.kernel.symbol)
        self._parts = roles_of(chosen.kernel, self._usage)
        self._pairing = pair_columns(self._parts, sheet) if sheet else ColumnPairing()
        self._names = {part.name: draft.new_name(part.name) for part in self._parts if part.role != "length"}
        # A setting that differs from row to row needs a launch for each row, and this is the loop's counter.
        self._row = draft.new_name("row") if any(map(self._varies, self._parts)) else ""
        self._sizes = self._choose_sizes()

    def write(self) -> None:
        chosen, draft = self._chosen, self._draft
        draft.add("modules", DraftEntry("main", chosen.module_entry(draft)))
        arguments = [self._argument(part) for part in self._parts]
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
            mend = "A test needs something to compare, so choose a kernel that writes through a pointer."
            raise mistake(f"`{chosen.kernel.name}` has no output", chosen.kernel.position, mend)

    def _args_entry(self, arguments: list[DraftEntry]) -> list[DraftEntry]:
        if all(part.parameter.name for part in self._parts):
            return [DraftEntry("args", below=tuple(arguments))] if arguments else []
        return [DraftEntry("args", below=tuple(replace(entry, key="", is_item=True) for entry in arguments))]

    def _varies(self, part: ParameterRole) -> bool:
        given = self._pairing.given.get(part.name)
        return bool(
            part.role == "setting"
            and given
            and self._sheet
            and len(set(self._sheet.numbers(given[0].column))) > 1
        )

    def _choose_sizes(self) -> Sizes:
        kernel, sheet = self._chosen.kernel, self._sheet
        lengths = [part for part in self._parts if part.role == "length"]
        if not sheet:
            return guess_sizes(kernel, self._usage, lengths, self._draft)
        given = self._pairing.given
        columns = (part for part in self._parts if part.is_buffer and part.name in given)
        full = next((part for part in columns if not sheet.short_length(given[part.name][0].column)), None)
        count = f"len({self._names[full.name]})" if full else str(sheet.rows)
        return sheet_sizes(kernel, self._usage, lengths, count, sheet.rows)

    def _argument(self, part: ParameterRole) -> DraftEntry:
        """Add what the parameter needs to the draft, and give its line under `args`."""
        if part.is_buffer:
            self._add_buffer(part)
            name = self._names[part.name]
            return DraftEntry(part.name, f"{name}[{self._row}:{self._row} + 1]" if self._row else name)
        if part.role == "opaque":
            title = f"the module tells of `{part.name}` only that it has {part.parameter.size} bytes"
            mend = "Write this spec by hand, with the struct under `types`. docs/launches.md shows how."
            raise mistake(title, self._chosen.kernel.position, mend)
        if part.role == "image":
            return DraftEntry(part.name, self._image(part))
        if part.role == "setting":
            value = self._setting(part)
        else:
            value = 1 if self._row else self._sizes.lengths[part.name]
        meaning = "1" if value == 1 else "the number of rows in the sheet"
        guess = f"`{part.name}` is {meaning}." if part.role == "length" and self._sheet else ""
        return DraftEntry(
            part.name, {part.type.name: value} if part.doubt else value, guess=part.doubt or guess
        )

    def _add_buffer(self, part: ParameterRole) -> None:
        name, sheet = self._names[part.name], self._sheet
        if isinstance(part.type, PointerType):
            rows = self._inner_buffer(f"{name}_row", part.type)
            self._draft.add(
                "buffers",
                DraftEntry(name, {"type": "ptr", "pointers": [rows]}, guess=f"`{name}` holds one pointer."),
            )
            return
        given, answers = self._pairing.given.get(part.name, []), self._pairing.answers.get(part.name, [])
        source, about, guess = self._contents(part, given, answers)
        guesses = (part.doubt, guess, *(match.guess for match in given + answers))
        value = {"type": type_name(part.type, self._draft), **source}
        self._draft.add("buffers", DraftEntry(name, value, about, " ".join(filter(None, guesses))))
        if sheet and answers:
            self._draft.add(
                "expect", sheet.expectation(name, [match.column for match in answers], part.type, self._draft)
            )
        elif part.role != "input":
            self._expect_golden(name)

    def _contents(
        self, part: ParameterRole, given: list[Match], answers: list[Match]
    ) -> tuple[dict[str, object], str, str]:
        """A buffer's shape and source, a comment, and the guess in them if there is one."""
        sheet, name = self._sheet, part.name
        about = {"input": "An input.", "output": "An output, which starts with no values."}.get(
            part.role, "An input that the kernel changes."
        )
        short = sheet.short_length((given or answers)[0].column) if sheet and given + answers else None
        if sheet and given:
            columns = [match.column for match in given]
            sheet.check(columns)
            source = sheet.source(columns if len(columns) > 1 else columns[0], self._draft)
            return ({"shape": short} if short else {}) | source, about, ""
        shape, guess = (short, "") if short else self._shape(part)
        if part.role == "output":
            return {"shape": shape}, about, guess
        if part.use.atomic or sheet:
            return {"shape": shape, "fill": 0}, about, f"{guess} `{name}` starts at zero.".strip()
        return (
            {"shape": shape, **random_source(part.type)},
            about,
            f"{guess} Random numbers suit `{name}`.".strip(),
        )

    def _shape(self, part: ParameterRole) -> tuple[object, str]:
        indices = {origin.partition(".")[0] for origin in part.use.stored_by if isinstance(origin, str)}
        steps = any(
            isinstance(origin, int) and self._parts[origin].role == "length" for origin in part.use.stored_by
        )
        if part.use.written and not steps and indices == {"%ctaid"} and self._usage.uses_threads:
            return self._sizes.blocks, f"`{part.name}` has one element for each block."
        if part.use.written and not steps and not indices and self._usage.uses_blocks:
            return 1, f"`{part.name}` is a single value."
        return self._sizes.shape, ""

    def _expect_golden(self, name: str) -> None:
        self._draft.has_goldens = True
        about = (
            f"`{name}` must equal what `--update` recorded. If you know the answer, write `{{formula: ...}}`."
        )
        guess = f"the sheet has no right answers for `{name}`." if self._sheet else ""
        self._draft.add("expect", DraftEntry(name, "golden", about, guess))

    def _setting(self, part: ParameterRole) -> object:
        name, sheet, draft = self._names[part.name], self._sheet, self._draft
        if not isinstance(part.type, Scalar):
            value = setting(part.name, part.type, self._inner_buffer)
            return {type_name(part.type, draft): value}
        given = self._pairing.given.get(part.name)
        if sheet and given and self._varies(part):
            draft.add(
                "buffers", DraftEntry(name, {"type": part.type.name, **sheet.source(given[0].column, draft)})
            )
            return f"{name}[{self._row}]"
        noted = None
        if sheet:
            noted = sheet.numbers(given[0].column)[0] if given else sheet.noted_value(part.name)
        if noted is None:
            value = setting(part.name, part.type, self._inner_buffer)
            draft.add(
                "params",
                DraftEntry(name, value, guess=f"`{name}` is {str(value).lower()}. Write its real value."),
            )
        else:
            draft.add("params", DraftEntry(name, noted, "As in the sheet."))
        return name

    def _inner_buffer(self, wanted: str, pointer: PointerType) -> str:
        """A buffer for a pointer that lies in a struct or a table."""
        name, dtype = self._draft.new_name(wanted), pointer.pointee or SCALARS["f32"]
        value = {"type": type_name(dtype, self._draft), "shape": self._sizes.shape, **random_source(dtype)}
        self._draft.add("buffers", DraftEntry(name, value, guess=f"random numbers suit `{name}`."))
        if not pointer.const:
            self._expect_golden(name)
        return name

    def _image(self, part: ParameterRole) -> dict[str, str]:
        assert isinstance(part.parameter.type, HandleType)
        name, kind = self._names[part.name], part.parameter.type.of
        element = part.type.name if part.type.size <= 4 else "f32"
        value = {
            "format": element,
            "shape": [_IMAGE_SIDE] * (part.use.image_axes or 2),
            **random_source(SCALARS[element]),
        }
        self._draft.add(
            "arrays", DraftEntry(name, value, guess=f"the {kind} `{name}` has this format and shape.")
        )
        if part.use.written:
            self._expect_golden(name)
        return {kind: name}

    def _add_constants(self) -> None:
        """A `__constant__` with no initial value is one that the program's host code fills."""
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
