"""Call the user's Python function for a target's expected values."""

from __future__ import annotations

import inspect
import io
import runpy
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from specrun.dtypes import WIDE, Struct
from specrun.formula.scope import Scope
from specrun.plan.expected import PythonReference
from specrun.results import Finding, Note, Position, Problem, mistake, suggest
from specrun.values import TypedArray, decode

_BY_NAME = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


def call_reference(reference: PythonReference, scope: Scope) -> Any:
    """Call the function and return its numbers. Each of its parameters names a param, a `let` or a buffer."""
    with _running(reference):
        defined = _definitions(reference.file, reference.file.stat().st_mtime_ns)
    function = defined.get(reference.function)
    if not callable(function):
        functions = [name for name, value in defined.items() if inspect.isfunction(value)]
        title = f"`{reference.file.name}` has no function `{reference.function}`"
        raise mistake(title, reference.position, suggest(reference.function, functions, "functions"))
    with _running(reference):
        result = function(**_arguments(function, reference, scope))
        numbers = np.asarray(result)
    is_integer = numbers.dtype == object and all(isinstance(number, int) for number in numbers.flat)
    if numbers.dtype.kind not in "biufc" and not is_integer:
        returned = "nothing" if result is None else f"a {type(result).__name__} that is not numbers"
        title = f"`{reference.function}` returned {returned}"
        raise mistake(title, reference.position, "Return a NumPy array, a list of numbers, or one number.")
    return numbers


@lru_cache(maxsize=32)
def _definitions(file: Path, modified: int) -> dict[str, Any]:
    return runpy.run_path(str(file))


def _arguments(function: Callable[..., Any], reference: PythonReference, scope: Scope) -> dict[str, Any]:
    arguments = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind in _BY_NAME and name in scope.names:
            arguments[name] = _for_python(scope.names[name])
        elif parameter.kind in _BY_NAME and parameter.default is parameter.empty:
            title = f"`{reference.function}` takes `{name}`, which is not a buffer or param"
            raise mistake(title, reference.position, suggest(name, scope.names, "names"))
    return arguments


def _for_python(value: Any) -> Any:
    """A copy that the function may change, in the buffer's own type if NumPy has it."""
    if not isinstance(value, TypedArray):
        return value.copy() if isinstance(value, list | np.ndarray) else value
    dtype = value.type
    if isinstance(dtype, Struct):
        return np.array(value.array)
    if dtype.is_float and dtype.storage.kind == "u":
        return decode(dtype, value.array).astype(np.float32)
    return (
        decode(dtype, value.array) if dtype.kind == "bool" or dtype.storage == WIDE else np.array(value.array)
    )


@contextmanager
def _running(reference: PythonReference) -> Iterator[None]:
    """Run user code: let it import the files beside it, discard what it prints, and report its exceptions."""
    folder = str(reference.file.parent)
    sys.path.insert(0, folder)
    try:
        with redirect_stdout(io.StringIO()):
            yield
    except Problem:
        raise
    except (Exception, SystemExit) as error:
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if frame.filename == str(reference.file)
        ]
        line = error.lineno if isinstance(error, SyntaxError) else frames[-1].lineno if frames else None
        notes = (Note("It stopped here", Position(str(reference.file), line)),) if line else ()
        title = f"the reference `{reference.function}` failed with {type(error).__name__}: {error}"
        raise Problem(Finding("spec", title, reference.position, notes=notes)) from None
    finally:
        if folder in sys.path:
            sys.path.remove(folder)
