"""The files of one recorded spec. The spec has a hidden name until it is kept, so that no run can find it."""

from __future__ import annotations

import os
import shutil
from itertools import count
from pathlib import Path

import numpy as np

from specrun.checks.goldens.files import write_golden
from specrun.checks.goldens.fingerprint import fingerprint_inputs
from specrun.checks.goldens.record import move_folders, write_manifest
from specrun.checks.outputs.npy import write_npy
from specrun.checks.outputs.snapshot import Snapshot
from specrun.data.contents import Contents
from specrun.plan.expected import Expectation
from specrun.plan.model import Plan
from specrun.plan.naming import AT_THE_END, golden_folder, golden_key
from specrun.record.captures import CapturedLaunch, LaunchFolder
from specrun.record.specs.buffers import RecordedBuffer
from specrun.record.specs.code import KernelCode
from specrun.record.specs.drafting import DraftedSpec

# Every name that a spec uses, or that would be taken for a part of it.
_NAMES = ("{}.yaml", "{}.yml", "{}.data", "{}.golden", ".{}.golden")


def _claim(folder: Path, name: str) -> bool:
    """Take a name by creating its hidden spec, so that two runs that share a folder never take the same."""
    hidden = folder / f".{name}.yaml"
    try:
        hidden.touch(exist_ok=False)
    except FileExistsError:
        return False
    if is_taken := any(os.path.lexists(folder / each.format(name)) for each in _NAMES):
        hidden.unlink()
    return not is_taken


class SpecFiles:
    """A spec with its `.data` and `.golden` folders, under a name that nothing in the folder has yet."""

    def __init__(self, folder: Path, stem: str, launch: CapturedLaunch, captured: LaunchFolder) -> None:
        names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        name = next(name for name in names if _claim(folder, name))
        self.spec, self.data_folder = folder / f"{name}.yaml", folder / f"{name}.data"
        self.hidden_spec = folder / f".{name}.yaml"
        self._hidden_goldens = golden_folder(str(self.hidden_spec), self.hidden_spec.stem)
        self._launch, self._captured = launch, captured
        self._data: dict[Path, RecordedBuffer] = {}
        self._buffers: dict[str, RecordedBuffer] = {}
        self._new_modules: set[Path] = set()

    def write(self, drafted: DraftedSpec, code: KernelCode) -> None:
        module = Path(code.source.origin.file)
        if not module.exists():
            assert isinstance(code.source.code, bytes)
            self._new_modules.add(module)
            module.parent.mkdir(exist_ok=True)
            module.write_bytes(code.source.code)
        self._remove_data(self._data.keys() - drafted.files.keys())
        for file, buffer in drafted.files.items():
            if self._data.get(file) != buffer:
                self._data[file] = buffer
                self._write_data(file, buffer)
        self._buffers = {buffer.name: buffer for buffer in drafted.buffers}
        shutil.rmtree(self._hidden_goldens.parent, ignore_errors=True)
        self.hidden_spec.write_text(drafted.text, "utf-8")

    def write_goldens(self, plan: Plan) -> None:
        """Store the outputs of the program's own launch as the goldens of the hidden spec."""
        if self._launch.outcome != "finished" or not plan.verdict.goldens:
            return
        contents, entries = Contents(plan.dataset), {}
        snapshot, inputs = Snapshot(self._final_bytes, contents), fingerprint_inputs(plan, contents)
        self._hidden_goldens.mkdir(parents=True)
        for check in plan.verdict.checks:
            assert isinstance(check, Expectation)
            for part in snapshot.select(
                check.target.name, check.target, snapshot.scope_now(check.names)
            ).parts:
                key = golden_key(AT_THE_END, part.name)
                entries[key] = write_golden(self._hidden_goldens, key, part.values, self._launch.gpu, inputs)
        write_manifest(self._hidden_goldens, plan.id, entries)

    def keep(self, code: KernelCode) -> None:
        if self._hidden_goldens.exists():
            goldens = golden_folder(str(self.spec), self.spec.stem)
            move_folders([(self._hidden_goldens, goldens, self.spec.stem)])
        self.hidden_spec.rename(self.spec)
        self._data.clear()
        self._new_modules.discard(Path(code.source.origin.file))

    def close(self) -> None:
        """Delete whatever was written and not kept."""
        self.hidden_spec.unlink(missing_ok=True)
        shutil.rmtree(self._hidden_goldens.parent, ignore_errors=True)
        self._remove_data({*self._data, *self._new_modules})

    def _remove_data(self, files: set[Path]) -> None:
        for file in files:
            self._data.pop(file, None)
            file.unlink(missing_ok=True)
            if file.parent.exists() and not any(file.parent.iterdir()):
                file.parent.rmdir()

    def _write_data(self, file: Path, buffer: RecordedBuffer) -> None:
        content = np.memmap(self._captured.before(buffer.index), mode="r")[: buffer.nbytes]
        file.parent.mkdir(exist_ok=True)
        if file.suffix == ".npy":
            dtype = np.dtype(bool) if buffer.type.name == "bool" else buffer.type.storage
            write_npy(file, dtype, buffer.shape, [content])
        else:
            content.tofile(file)

    def _final_bytes(self, name: str) -> np.memmap[tuple[int], np.dtype[np.uint8]]:
        buffer = self._buffers[name]
        return np.memmap(self._captured.final(buffer.index), mode="r", shape=buffer.nbytes)
