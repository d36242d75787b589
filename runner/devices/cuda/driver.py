"""Turn the CUDA driver's result codes into exceptions."""

from functools import lru_cache
from typing import Any

from cuda.bindings import driver

__all__ = ["DriverError", "call", "driver", "set_stack_size"]


class DriverError(Exception):
    """A call failed. `name` is the CUresult without its prefix, such as `ILLEGAL_ADDRESS`.

    The runtime numbers its errors as the driver does, but has some of its own, which are named by number.
    """

    def __init__(self, code: int) -> None:
        super().__init__(code)
        try:
            self.name: str = driver.CUresult(code).name.removeprefix("CUDA_ERROR_")
        except ValueError:
            self.name = f"RUNTIME_ERROR_{code}"

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


def call(result: tuple[Any, ...]) -> Any:
    """Unpack the result of a cuda.bindings call: raise on an error code, and return the value or values."""
    code, *values = result
    if code:
        raise DriverError(int(code))
    return values[0] if len(values) == 1 else values


@lru_cache(maxsize=1)
def set_stack_size(size: int) -> None:
    """Set the bytes of each thread's stack. A repeated size is skipped, because the driver reallocates."""
    call(driver.cuCtxSetLimit(driver.CUlimit.CU_LIMIT_STACK_SIZE, size))
