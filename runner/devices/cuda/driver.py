"""The one place where the driver's result codes become exceptions."""

from typing import Any

from cuda.bindings import driver

__all__ = ["DriverError", "call", "driver"]


class DriverError(Exception):
    """`name` is the CUresult without its prefix, such as `ILLEGAL_ADDRESS`."""

    def __init__(self, code: int) -> None:
        super().__init__(code)
        self.name: str = driver.CUresult(code).name.removeprefix("CUDA_ERROR_")

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


def call(result: tuple[Any, ...]) -> Any:
    """What a driver function gave besides its code: nothing, one value, or a list of them."""
    code, *values = result
    if code:
        raise DriverError(int(code))
    return values[0] if len(values) == 1 else values
