"""Draft the spec of one captured launch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from specrun.dtypes import SCALARS, DType, Scalar, leaves
from specrun.kernels.names import demangle
from specrun.ptx.analysis.parameter_usage import KernelUsage, ParameterUse, usage_of
from specrun.record.captures import CapturedLaunch, LaunchFolder, Unrecordable
from specrun.record.specs.arguments import ArgumentDecoder, RecordedArgument, pointers_in
from specrun.record.specs.buffers import RecordedBuffer, are_likely_floats, describe_buffer, with_guessed_type
from specrun.record.specs.code import KernelCode
from specrun.record.specs.pointers import PointerUse, TensorMapUse, region_at
from specrun.record.specs.triton_arguments import triton_arguments
from specrun.scaffold.draft import Draft, DraftEntry
from specrun.scaffold.kernel_lookup import module_entry
from specrun.scaffold.sample_values import type_name
from specrun.spec.document.yaml_text import flow_yaml
from specrun.target import DEFAULT_STACK, Target

_LONGEST_LINE = 90
_LONGEST_COMMENT = 300
_SAMPLE_BYTES = 1 << 16
_usage_of = cache(usage_of)


@dataclass(frozen=True)
class DraftChoices:
    """What the capture does not show, and replays have to decide.

    `outputs` are the regions that need no initial contents. `end_pointer` is the place of a pointer that
    marks the end of one region, though the next one starts there. `exact` compares all goldens bit for bit.
    """

    outputs: frozenset[int] = frozenset()
    end_pointer: tuple[int, int] | None = None
    exact: bool = False
    timeout: float | None = None


@dataclass(frozen=True)
class DraftedSpec:
    """A spec's text, with its buffers and the data files that it names.

    `possible_outputs` and `possible_ends` are the other `DraftChoices` that are worth a replay. `doubts`
    could explain a replay that fails, and `unchecked` names what the launch changed and the spec leaves out.
    """

    text: str
    buffers: tuple[RecordedBuffer, ...]
    files: dict[Path, RecordedBuffer]
    possible_outputs: tuple[int, ...]
    possible_ends: tuple[tuple[int, int], ...]
    doubts: tuple[str, ...]
    unchecked: tuple[str, ...]


@dataclass(frozen=True)
class SpecInputs:
    """What all drafts of one spec share. `variables` are the regions of the variables to set."""

    launch: CapturedLaunch
    folder: LaunchFolder
    code: KernelCode
    variables: Sequence[int]
    data_folder: Path
    target: Target


def draft_spec(inputs: SpecInputs, choices: DraftChoices) -> DraftedSpec:
    return _LaunchDrafter(inputs, choices).draft()


class _LaunchDrafter:
    def __init__(self, inputs: SpecInputs, choices: DraftChoices) -> None:
        self._inputs, self._choices = inputs, choices
        self._launch, self._folder, self._code = inputs.launch, inputs.folder, inputs.code
        self._draft = Draft(self._title(), inputs.data_folder.parent)
        self._is_triton = self._code.source.language == "triton"
        self._is_checked = self._code.source.language == "cuda"
        self._files: dict[Path, RecordedBuffer] = {}
        self._doubts: list[str] = []
        self._uses: dict[int, list[PointerUse]] = defaultdict(list)

    def draft(self) -> DraftedSpec:
        draft, code = self._draft, self._code
        arguments = self._arguments()
        for use in pointers_in([each.value for each in arguments]):
            self._uses[self._region_of(use)].append(use)
        buffers = self._buffers()
        for key, value in code.requires.items():
            draft.add("requires", DraftEntry(key, value))
        options = {"options": code.source.options} if code.source.options else {}
        draft.add("modules", DraftEntry("main", module_entry(code.source, draft) | options))
        for buffer in buffers.values():
            self._add_buffer(buffer)
        below = (*self._geometry(), *self._args(arguments, buffers))
        about = "" if code.name != code.symbol else demangle(code.symbol)[:_LONGEST_COMMENT]
        draft.add("launches", DraftEntry("kernel", code.name, about.removeprefix(code.name), "", below, True))
        checks_nothing = "" if draft.sections["expect"] else "\nexpect_printed: []\n"
        ends = (
            use.place
            for uses in self._uses.values()
            for use in uses
            if use.place and region_at(self._launch, use.address, True) not in (None, self._region_of(use))
        )
        return DraftedSpec(
            draft.text() + checks_nothing,
            tuple(buffers.values()),
            self._files,
            tuple(index for index, buffer in buffers.items() if self._may_be_output(buffer)),
            tuple(ends),
            tuple(self._doubts),
            tuple(
                f"the variable `{demangle(region.variable)}` changed, and is not checked"
                for index, region in enumerate(self._launch.regions)
                if region.variable and index not in buffers and self._folder.after(index).exists()
            ),
        )

    def _title(self) -> str:
        launch = self._launch
        title = (
            f"Recorded by `specrun record` on an {launch.gpu}, from launch {launch.number} of this kernel."
        )
        if launch.outcome == "finished":
            return f"{title} The goldens are what the program's own launch wrote."
        ending = "did not finish" if launch.outcome == "unfinished" else f"failed with {launch.outcome}"
        return f"{title} That launch {ending}, so it has no goldens. Fix the kernel, and then use `--update`."

    def _arguments(self) -> list[RecordedArgument]:
        if self._is_triton and self._launch.triton:
            return triton_arguments(self._launch.triton, self._code.source, self._draft, self._inputs.target)
        decoder = ArgumentDecoder(self._launch, self._draft, self._is_checked)
        arguments = [decoder.argument(*each) for each in enumerate(self._code.parameters)]
        self._doubts += decoder.doubts
        return arguments

    def _region_of(self, use: PointerUse) -> int:
        is_end = use.place is not None and use.place == self._choices.end_pointer
        if (index := region_at(self._launch, use.address, is_end)) is None:
            raise Unrecordable(f"`{use.name}` points to memory that is not on the GPU")
        return index

    def _buffers(self) -> dict[int, RecordedBuffer]:
        buffers = {}
        for index in dict.fromkeys([*self._uses, *self._inputs.variables]):
            region, uses = self._launch.regions[index], self._uses[index]
            variable = self._code.variables.get(region.variable or "")
            name = demangle(region.variable).rpartition("::")[2] if region.variable else uses[0].name
            buffer = describe_buffer(name, index, region, uses, variable.type if variable else None)
            if region.variable and (buffer.has_pointers or not variable):
                lack = "contains pointers" if buffer.has_pointers else "is not in the source"
                self._doubts.append(f"the variable `{name}` {lack}, so it was not set")
                if not uses:
                    continue
            if buffer.has_pointers and not any(use.is_scratch for use in uses):
                raise Unrecordable(
                    f"`{name}` contains pointers, and `record` does not follow those in memory"
                )
            buffers[index] = replace(buffer, name=self._draft.new_name(name.removesuffix("_ptr")))
        typed = {each.region.size: each for each in buffers.values() if not each.is_guess}
        return {
            index: self._guessed(buffer, typed.get(buffer.region.size)) if buffer.is_guess else buffer
            for index, buffer in buffers.items()
        }

    def _guessed(self, buffer: RecordedBuffer, alike: RecordedBuffer | None) -> RecordedBuffer:
        """Take a type from the PTX's accesses, from a typed buffer of the same size, or from the values."""
        uses, element = self._uses[buffer.index], self._element_in_ptx(buffer)
        if alike and not element:
            return with_guessed_type(buffer, uses, alike.type, alike.shape)
        # PTX often moves floats as plain bits.
        with self._folder.final(buffer.index).open("rb") as file:
            sample = file.read(_SAMPLE_BYTES)
        sizes = (size for size in (4, 8) if not element or element.size == size)
        floats = (SCALARS[f"f{8 * size}"] for size in sizes if are_likely_floats(sample, size))
        return with_guessed_type(buffer, uses, next(floats, element))

    def _element_in_ptx(self, buffer: RecordedBuffer) -> DType | None:
        return next(filter(None, (usage.element for usage in self._usages(buffer.index))), None)

    def _is_exact(self, buffer: RecordedBuffer) -> bool:
        """A tolerance for the wrong type could hide an error, so a guess from the values alone gets none.

        Loaded PTX is the exception. Nobody edits it, and the cpu device may round differently.
        """
        is_unsure = buffer.is_guess and self._element_in_ptx(buffer) != buffer.type
        return self._choices.exact or (is_unsure and self._code.source.language != "ptx")

    def _usages(self, index: int) -> list[ParameterUse]:
        """What the PTX does with the parameters that are just a pointer into this region."""
        usage = _usage_of(self._code.ptx, self._code.symbol) if self._code.ptx else KernelUsage()
        places = (use.place for use in self._uses[index] if use.place)
        return [usage.uses[at] for at, _ in places if len(self._launch.parameters[at]) == 8]

    def _is_result(self, buffer: RecordedBuffer) -> bool:
        """Whether a buffer gets a golden. A kernel may have written the values that were there already."""
        uses = self._uses[buffer.index]
        if any(use.is_scratch for use in uses):
            return False
        if self._launch.outcome != "finished":
            usages = self._usages(buffer.index)
            is_input = any(each.read for each in usages) and not any(each.written for each in usages)
            return not (is_input or all(use.const for use in uses))
        return self._folder.after(buffer.index).exists() or buffer.index in self._choices.outputs

    def _may_be_output(self, buffer: RecordedBuffer) -> bool:
        uses, usages = self._uses[buffer.index], self._usages(buffer.index)
        if not uses or any(use.const or use.is_scratch for use in uses) or any(each.read for each in usages):
            return False
        changed = {at for at in range(len(self._launch.regions)) if self._folder.after(at).exists()}
        return buffer.index in changed or not changed or any(each.written for each in usages)

    def _add_buffer(self, buffer: RecordedBuffer) -> None:
        draft, is_result = self._draft, self._is_result(buffer)
        entry: dict[str, object] = {"type": type_name(buffer.type, draft), "shape": _short(buffer.shape)}
        if buffer.offset:
            entry["offset"] = buffer.offset
        if variable := self._code.variables.get(buffer.region.variable or ""):
            entry["symbol"] = variable.name
        if any(use.is_scratch for use in self._uses[buffer.index]):
            about = "Triton's own scratch memory."
        elif buffer.index in self._choices.outputs:
            about = "An output, which starts with no values."
        else:
            verb = "changes" if self._launch.outcome == "finished" else "may change"
            about = f"The kernel {verb} this." if is_result else "An input."
            entry |= self._contents(buffer)
            is_const = self._is_checked and all(use.const for use in self._uses[buffer.index])
            if is_result == (is_const and bool(self._uses[buffer.index])):
                entry["access"] = "write" if is_result else "read"
        guess = f"`{buffer.name}` has the type {buffer.type.name}." if buffer.is_guess else ""
        draft.add("buffers", DraftEntry(buffer.name, entry, about, guess))
        has_floats = any(scalar.is_float for _, scalar in leaves(buffer.type))
        is_exact = has_floats and self._is_exact(buffer)
        for target in (
            (buffer.name, *self._changed_part(buffer, has_floats and not is_exact)) if is_result else ()
        ):
            draft.add("expect", DraftEntry(target, {"golden": True, "exact": True} if is_exact else "golden"))

    def _contents(self, buffer: RecordedBuffer) -> dict[str, object]:
        is_scalar = isinstance(buffer.type, Scalar)
        if is_scalar and not np.memmap(self._folder.before(buffer.index), mode="r").any():
            return {"fill": 0}
        file = self._inputs.data_folder / f"{buffer.name}.{'npy' if is_numpy_type(buffer) else 'bin'}"
        self._files[file] = buffer
        return {"file": self._draft.path_to(file)}

    def _changed_part(self, buffer: RecordedBuffer, has_tolerance: bool) -> Iterator[str]:
        """A small changed part has a golden of its own, so that the rest cannot widen its tolerance."""
        after = self._folder.after(buffer.index)
        if has_tolerance and after.exists() and buffer.index not in self._choices.outputs:
            old, new = (
                np.memmap(file, mode="r")[: buffer.nbytes]
                for file in (self._folder.before(buffer.index), after)
            )
            rows = np.flatnonzero((old != new).reshape(buffer.shape[0], -1).any(axis=1))
            if rows.size and 2 * (rows[-1] + 1 - rows[0]) <= buffer.shape[0]:
                yield f"{buffer.name}[{rows[0]}:{rows[-1] + 1}]"

    def _geometry(self) -> Iterator[DraftEntry]:
        launch = self._launch
        if self._is_triton and launch.triton:
            yield DraftEntry("grid", _short(launch.triton.grid))
        else:
            yield DraftEntry("grid", _extent(launch.grid))
            yield DraftEntry("block", _extent(launch.block))
            optional = {
                "cluster": launch.cluster and _extent(launch.cluster),
                "shared": launch.shared,
                "cooperative": launch.cooperative,
                "stack": launch.stack > DEFAULT_STACK and launch.stack,
            }
            yield from (DraftEntry(key, value) for key, value in optional.items() if value)
        if self._choices.timeout:
            yield DraftEntry("timeout", self._choices.timeout)

    def _args(
        self, arguments: list[RecordedArgument], buffers: dict[int, RecordedBuffer]
    ) -> list[DraftEntry]:
        def shortest(value: Any) -> Any:
            """A buffer's name fills an accessor that has its layout."""
            for use in pointers_in(value):
                buffer = buffers[self._region_of(use)]
                if not isinstance(use, TensorMapUse) and buffer.is_described_by(use):
                    return buffer.name
            return resolved(value)

        def resolved(value: Any) -> Any:
            if isinstance(value, PointerUse):
                return buffers[self._region_of(value)].argument(value, self._is_checked)
            if isinstance(value, dict):
                return {key: resolved(item) for key, item in value.items()}
            return list(map(resolved, value)) if isinstance(value, list) else value

        is_named = self._code.is_source and all(each.name for each in arguments)
        entries = (
            replace(
                _entry(each.name or "" if is_named else "", shortest(each.value)),
                about=each.about[:_LONGEST_COMMENT],
                guess=each.guess,
                is_item=not is_named,
            )
            for each in arguments
        )
        return [DraftEntry("args", below=tuple(entries))] if arguments else []


def is_numpy_type(buffer: RecordedBuffer) -> bool:
    """Whether a `.npy` file can name the buffer's type. Others are stored as raw bytes."""
    dtype = buffer.type
    return isinstance(dtype, Scalar) and dtype.storage.kind in ("fc" if dtype.is_float else "iu")


def _entry(key: str, value: Any) -> DraftEntry:
    """An entry on one line, or with a line for each field if that would be too long."""
    if isinstance(value, dict) and len(flow_yaml(value)) > _LONGEST_LINE:
        return DraftEntry(key, below=tuple(_entry(*each) for each in value.items()))
    return DraftEntry(key, value)


def _short(sizes: Sequence[int]) -> int | list[int]:
    return sizes[0] if len(sizes) == 1 else list(sizes)


def _extent(sizes: tuple[int, int, int]) -> int | list[int]:
    return _short(sizes[: 3 if sizes[2] > 1 else 2 if sizes[1] > 1 else 1])
