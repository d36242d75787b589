"""Implements `--save`, which writes a case's initial, final and expected data as `.npy` files."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from specrun.checks.outputs.chunked_arrays import ChunkedArray
from specrun.checks.outputs.npy import write_npy
from specrun.checks.outputs.snapshot import FieldView, Snapshot, field_arrays
from specrun.data.contents import Contents
from specrun.dtypes import leaves
from specrun.plan.model import Plan
from specrun.plan.naming import file_name
from specrun.results import mistake
from specrun.values import decode


class Saver:
    """Writes one case's data, with a file for each field of a struct. Floats that NumPy lacks become f32."""

    def __init__(self, root: Path, plan: Plan) -> None:
        self._folder = root / file_name(plan.id, f"{plan.spec}\n{plan.id}")
        self._plan = plan
        self.files: dict[Path, None] = {}

    def initial(self, contents: Contents) -> None:
        for name, item in contents.dataset.items.items():
            if item.initial:
                for (path, _), array in zip(
                    leaves(item.type), field_arrays(contents.initial(name)), strict=True
                ):
                    self._write(".".join((name, *path)), "initial", array)

    def final(self, snapshot: Snapshot) -> None:
        for name in snapshot.items_by_name:
            for part in snapshot.select(name).parts:
                self._write(part.name, "final", part.values)

    def expected(self, label: str, arrays: Iterable[tuple[FieldView, ChunkedArray]]) -> None:
        for part, array in arrays:
            self._write(
                f"{part.name} after {label}" if label else part.name, "expected", array, part.values.shape
            )

    def _write(
        self, name: str, stage: str, array: ChunkedArray, shape: tuple[int, ...] | None = None
    ) -> None:
        is_plain = all(word.isidentifier() for word in name.split(".")) and len(name.encode()) < 200
        path = self._folder / f"{name if is_plain else file_name(name, name)}.{stage}.npy"
        scalar, dtype, chunks = array.scalar, array.scalar.storage, array.chunks()
        if scalar.kind == "bool" or (scalar.is_float and dtype.kind == "u"):
            dtype = np.dtype(np.float32 if scalar.is_float else np.bool_)
            chunks = (decode(scalar, chunk).astype(dtype) for chunk in chunks)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            write_npy(path, dtype, array.shape if shape is None else shape, chunks)
        except OSError as error:
            title = f"`{path}` cannot be written: {error.strerror}"
            raise mistake(title, self._plan.position, "Give `--save` another folder.", kind="limit") from None
        self.files[path] = None
