"""The table of all functions. A function's arguments in a formula are those of its Python signature."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from specrun.formula.library import elementwise, products, reductions, shaping
from specrun.formula.library.operands import numbers
from specrun.formula.parsing.nodes import SNAPSHOT_FUNCTIONS, FormulaError
from specrun.results import suggest

Function = Callable[..., Any]

ON_FLOATS = (
    *("sqrt", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p"),
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "sinh", "cosh", "tanh"),
)

ELEMENTWISE: Mapping[str, Function] = {
    **{name: elementwise.on_floats(getattr(np, name)) for name in ON_FLOATS},
    **{name: elementwise.on_two_floats(getattr(np, name)) for name in ("arctan2", "hypot", "copysign")},
    **{name: elementwise.on_pairs(getattr(np, name)) for name in ("minimum", "maximum", "fmin", "fmax")},
    **{name: elementwise.rounding(getattr(np, name)) for name in ("floor", "ceil", "trunc")},
    **{name: elementwise.classifying(getattr(np, name)) for name in ("isnan", "isinf", "isfinite")},
    "rsqrt": elementwise.on_floats(elementwise.rsqrt),
    "erf": elementwise.on_real_floats(elementwise.erf),
    "sigmoid": elementwise.on_real_floats(elementwise.sigmoid),
    "tf32": elementwise.on_real_floats(elementwise.tf32),
    "abs": elementwise.absolute,
    "sign": elementwise.sign,
    "round": elementwise.round_,
    "fmod": elementwise.fmod,
    "cdiv": elementwise.cdiv,
    "clip": elementwise.clip,
    "where": elementwise.where,
    "popcount": elementwise.popcount,
    "bits": elementwise.bits,
    "real": lambda z: numbers(z).real,
    "imag": lambda z: numbers(z).imag,
    "conj": lambda z: numbers(z).conj(),
}

# These need a buffer's shape and type, but not its contents.
SIZE_FUNCTIONS: Mapping[str, Function] = {"size": shaping.size, "len": shaping.length}

FUNCTIONS: Mapping[str, Function] = {
    **ELEMENTWISE,
    **SIZE_FUNCTIONS,
    "sum": reductions.sum_,
    "prod": reductions.prod_,
    "mean": reductions.mean,
    "var": reductions.var,
    "std": reductions.std,
    "cumsum": reductions.cumsum,
    "min": reductions.extreme("min", np.minimum),
    "max": reductions.extreme("max", np.maximum),
    "argmin": reductions.arg_extreme("argmin", np.argmin),
    "argmax": reductions.arg_extreme("argmax", np.argmax),
    "all": reductions.quantifier(np.logical_and),
    "any": reductions.quantifier(np.logical_or),
    "sort": reductions.ordering(np.sort),
    "argsort": reductions.ordering(np.argsort),
    "softmax": reductions.softmax,
    "logsumexp": reductions.logsumexp,
    "topk": reductions.topk,
    "bincount": reductions.bincount,
    "scatter_add": reductions.scatter_add,
    "range": shaping.range_,
    "arange": shaping.arange,
    "zeros": lambda shape: shaping.full(shape, 0),
    "ones": lambda shape: shaping.full(shape, 1),
    "full": shaping.full,
    "reshape": shaping.reshape,
    "ravel": lambda a: shaping.reshape(a, -1),
    "transpose": shaping.transpose,
    "swapaxes": shaping.swapaxes,
    "broadcast_to": shaping.broadcast_to,
    "take_along_axis": shaping.take_along_axis,
    "flip": shaping.flip,
    "roll": shaping.roll,
    "pad": shaping.pad,
    "tile": shaping.tile,
    "repeat": shaping.repeat,
    "concatenate": shaping.concatenate,
    "stack": shaping.stack,
    "tril": shaping.triangle(np.tril),
    "triu": shaping.triangle(np.triu),
    "matmul": products.matmul,
    "convolve": products.convolve,
    "einsum": products.einsum,
}

# These need the scope or the formula's tree, so the interpreter implements them.
SPECIAL_FORMS = ("index", *SNAPSHOT_FUNCTIONS, "sizeof", "close")

_ALTERNATIVES = {
    **{"pow": "a ** b", "power": "a ** b", "square": "x ** 2", "mod": "a % b", "dot": "a @ b"},
    **{"ln": "log(x)", "average": "mean(x)", "count": "size(x)", "flatten": "ravel(x)", "fabs": "abs(x)"},
    **{
        "isclose": "close(a, b)",
        "allclose": "all(close(a, b))",
        "astype": "f32(x)",
        "clamp": "clip(x, a, b)",
    },
    **{"relu": "maximum(x, 0)", "silu": "x * sigmoid(x)", "atan2": "arctan2(y, x)"},
    **{"gather": "take_along_axis(x, indices, axis)", "expand": "broadcast_to(x, shape)"},
}


def unknown_function(name: str) -> FormulaError:
    known = [*FUNCTIONS, *SPECIAL_FORMS]
    fix = f"Write `{_ALTERNATIVES[name]}`." if name in _ALTERNATIVES else suggest(name, known, "functions")
    return FormulaError(f"`{name}` is not a function or a type", fix)


@cache
def check_call(name: str, function: Function, count: int, keywords: Sequence[str]) -> None:
    """Refuse a call whose arguments the function does not take."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.kind != p.POSITIONAL_ONLY]
    named = [p for p in parameters if p.kind != p.VAR_POSITIONAL]
    shown = (p.name if p.default is p.empty else f"{p.name}=..." for p in named)
    usage = f"Write `{name}({', '.join(shown)})`."
    for keyword in keywords:
        if keyword not in (p.name for p in named):
            raise FormulaError(f"`{name}` has no argument `{keyword}`", usage)
    try:
        inspect.Signature(parameters).bind(*range(count), **dict.fromkeys(keywords))
    except TypeError:
        fix = (
            f"To choose between values, use `{name}imum(a, b)`."
            if name in ("min", "max") and count
            else usage
        )
        raise FormulaError(f"`{name}` cannot take these arguments", fix) from None
