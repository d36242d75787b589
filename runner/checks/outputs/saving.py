"""`--save`: a case's initial, final and expected data as `.npy` files."""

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
    """Each field of a struct gets a file of its own. Floats that NumPy lacks are widened to f32."""

    def __init__(self, root: Path, plan: Plan) -> None:
        self._folder = root / file_name(plan.id, f"{plan.spec}\n{plan.id}")
        self._plan = plan
        self.files: dict[Path, None] = {}

    def initial(self, contents: Contents) -> None:
        for name, item in contents.dataset.items.items():
            if item.initial:
                for (path, _), column in zip(
                    leaves(item.type), field_arrays(contents.initial(name)), strict=True
                ):
                    self._write(".".join((name, *path)), "initial", column)

    def final(self, moment: Snapshot) -> None:
        for name in moment.items_by_name:
            for part in moment.select(name).parts:
                self._write(part.name, "final", part.column)

    def expected(self, label: str, columns: Iterable[tuple[FieldView, ChunkedArray]]) -> None:
        for part, column in columns:
            self._write(
                f"{part.name} after {label}" if label else part.name, "expected", column, part.column.shape
            )

    def _write(
        self, name: str, moment: str, column: ChunkedArray, shape: tuple[int, ...] | None = None
    ) -> None:
        is_plain = all(word.isidentifier() for word in name.split(".")) and len(name.encode()) < 200
        path = self._folder / f"{name if is_plain else file_name(name, name)}.{moment}.npy"
        scalar, dtype, chunks = column.scalar, column.scalar.storage, column.chunks()
        if scalar.kind == "bool" or (scalar.is_float and dtype.kind == "u"):
            dtype = np.dtype(np.float32 if scalar.is_float else np.bool_)
            chunks = (decode(scalar, chunk).astype(dtype) for chunk in chunks)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            write_npy(path, dtype, column.shape if shape is None else shape, chunks)
        except OSError as error:
            title = f"`{path}` cannot be written: {error.strerror}"
            raise mistake(title, self._plan.position, "Give `--save` another folder.", kind="limit") from None
        self.files[path] = None
