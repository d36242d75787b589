"""The values of each comparison, which a worker writes to files for the reports that show all of them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import NDArray

# The rows of an Excel sheet, less the header.
MAX_ROWS = 2**20 - 1


@dataclass(frozen=True)
class TableRequest:
    """Where to write the tables. Without `rows`, only the images of failing comparisons are written."""

    folder: Path
    rows: bool = True


@dataclass(frozen=True)
class ComparedImage:
    """PNG files of an image's expected and actual pixels, and of where they differ.

    Black stands for the value `low`, and white for `high`. `is_exact` if each level is one value.
    """

    width: int
    height: int
    channels: int
    expected: Path
    got: Path
    difference: Path
    low: float
    high: float
    is_exact: bool


@dataclass(frozen=True)
class TableRows:
    """One row for each compared value. If there are over `MAX_ROWS`, the wrong ones are kept first.

    `indices` are flat. `sheet_rows` and `labels` are empty unless the expected values came from a sheet.
    """

    indices: NDArray[Any]
    got: NDArray[Any]
    expected: NDArray[Any]
    allowed: NDArray[Any]
    is_wrong: NDArray[Any]
    sheet_rows: NDArray[Any]
    labels: NDArray[Any]
    inputs: tuple[NDArray[Any], ...] = ()

    @property
    def differences(self) -> NDArray[Any]:
        """How far each value is from the expected one. Equal infinities and two NaNs do not differ."""
        import numpy as np

        got, expected = self.got, self.expected
        if got.dtype.kind in "biuU":
            return np.array(
                [abs(int(a) - int(b)) for a, b in zip(got.tolist(), expected.tolist(), strict=True)], float
            )
        with np.errstate(all="ignore"):
            same = (got == expected) | (np.isnan(got) & np.isnan(expected))
            return np.where(same, 0.0, np.abs(got.astype(np.result_type(got, float)) - expected))


@dataclass(frozen=True)
class ValueTable:
    """One field of an output, compared with its expected values. `inputs` are the headings of its inputs."""

    name: str
    shape: tuple[int, ...]
    wrong: int
    inputs: tuple[str, ...] = ()
    file: Path | None = None
    image: ComparedImage | None = None

    def rows(self) -> TableRows:
        import numpy as np

        assert self.file is not None
        with np.load(self.file) as arrays:
            inputs = tuple(arrays[f"arr_{place}"] for place in range(len(self.inputs)))
            return TableRows(
                **{key: arrays[key] for key in arrays if not key.startswith("arr_")}, inputs=inputs
            )
