"""Jinja's sandbox, made strict and bounded: a template cannot run for long, or build anything huge."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from typing import Any

from jinja2 import BaseLoader, StrictUndefined, Undefined, nodes, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

from specrun.formula.parsing.tokens import MAX_INTEGER_BITS
from specrun.target import format_size

MAX_SECONDS = 5
MAX_SIZE = 4 * 2**20

# Filters and methods whose result grows with a number that they are given, or with two lengths multiplied.
_WIDENING = (
    "center",
    "indent",
    "batch",
    "slice",
    "round",
    "ljust",
    "rjust",
    "zfill",
    "expandtabs",
    "to_bytes",
)
_MULTIPLYING = ("replace", "join", "wordwrap", "indent", "translate")
_FORMATTING = ("format", "format_map")
_LONG_WIDTH = re.compile(r"%[^a-zA-Z%]*(?:\d{6}|\*)|\{[^{}]*:[^{}]*(?:\d{6}|\{)")
_GROWING_NODES = (nodes.Add, nodes.Concat, nodes.Filter, nodes.List, nodes.Tuple, nodes.Dict)


class LimitExceeded(Exception):
    """A template exceeded the limit on time or size."""


@dataclass
class _Budget:
    """When the current rendering must end, and how many characters it has written."""

    deadline: float
    written: int = 0


_BUDGET: ContextVar[_Budget] = ContextVar("budget")


@contextmanager
def budget() -> Iterator[None]:
    """Limit the rendering inside this block. It counts the thread's CPU time, so load does not matter."""
    token = _BUDGET.set(_Budget(time.thread_time() + MAX_SECONDS))
    try:
        yield
    finally:
        _BUDGET.reset(token)


def _check_time() -> None:
    if time.thread_time() > _BUDGET.get().deadline:
        raise LimitExceeded(f"this template takes more than {MAX_SECONDS} seconds to render")


def _check_size(size: float) -> None:
    if size > MAX_SIZE:
        raise LimitExceeded(f"this template makes more than {format_size(MAX_SIZE)} of text")


def _size(value: object) -> int:
    """Estimate a value's length as text. Shared parts count each time, as they would be printed each time."""
    total, waiting = 0, [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, str | bytes | range):
            total += len(item)
        elif isinstance(item, list | tuple | dict):
            total += 2 * len(item)
            waiting.extend(item.values() if isinstance(item, dict) else item)
        _check_size(total)
    return total


def _check_arguments(name: str, arguments: Iterable[object]) -> None:
    given = list(arguments)
    sizes = sorted(map(_size, given))
    if name in _WIDENING:
        widest = max((abs(number) for number in given if isinstance(number, int)), default=0)
        lines = sum(text.count("\n") + text.count("\t") for text in given if isinstance(text, str))
        _check_size(widest * (lines + 1))
    if name in _MULTIPLYING and len(sizes) > 1:
        _check_size(sizes[-1] * sizes[-2] / 16)
    if name in _FORMATTING and any(isinstance(text, str) and _LONG_WIDTH.search(text) for text in given):
        raise LimitExceeded("this format asks for a field that may be too wide")


def _guarded(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def guarded(*arguments: Any, **keywords: Any) -> Any:
        listed = [list(item) if isinstance(item, Iterator) else item for item in arguments]
        _check_arguments(name, (*listed, *keywords.values()))
        return function(*listed, **keywords)

    return guarded


# These take the context only so that Jinja does not run them while it compiles.
@pass_context
def _looped(_: Context, items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        _check_time()
        yield item


@pass_context
def _bounded(_: Context, value: Any) -> Any:
    _size(value)
    return value


@pass_context
def _written(_: Context, value: Any) -> str:
    if type(value) is str:
        text = value
    else:
        text = str(value).lower() if isinstance(value, bool) else str(_bounded(_, value))
    spent = _BUDGET.get()
    spent.written += len(text)
    _check_size(spent.written)
    return text


class _Metering(NodeTransformer):
    """Passes every loop, every output and every value that can grow through one of the filters above."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node, *args, **kwargs)
        if isinstance(node, nodes.For):
            node.iter = _through("looped", node.iter)
        elif isinstance(node, nodes.Output):
            node.nodes = [_through("written", part) for part in node.nodes]
        elif isinstance(node, _GROWING_NODES) and getattr(node, "ctx", "load") == "load":
            return _through("bounded", node)
        return node


def _through(name: str, node: nodes.Node) -> nodes.Filter:
    return nodes.Filter(node, f"specrun_{name}", [], [], None, None, lineno=node.lineno)


class Sandbox(SandboxedEnvironment):
    """The Jinja environment for all templates, with limits on time, output and the size of values."""

    intercepted_binops = frozenset(("*", "**", "%"))

    def __init__(self, loader: BaseLoader, extensions: Iterable[Any]) -> None:
        super().__init__(
            loader=loader,
            undefined=StrictUndefined,
            extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols", *extensions],
            keep_trailing_newline=True,
            optimized=False,
        )
        # The same spec must always give the same source.
        del self.globals["lipsum"], self.filters["random"]
        for name in {*_WIDENING, *_MULTIPLYING, *_FORMATTING} & set(self.filters):
            self.filters[name] = _guarded(name, self.filters[name])
        self.filters.update(specrun_looped=_looped, specrun_bounded=_bounded, specrun_written=_written)

    def _parse(self, source: str, name: str | None, filename: str | None) -> nodes.Template:
        tree = super()._parse(source, name, filename)
        _Metering().visit(tree)
        tree.set_environment(self)
        return tree

    def getattr(self, obj: Any, attribute: str) -> Any | Undefined:
        # `buffers.values` is the buffer of that name, and not the method of a mapping.
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)

    def wrap_str_format(self, value: Any) -> Callable[..., str] | None:
        formatter = super().wrap_str_format(value)
        if formatter:
            _check_arguments("format", [value.__self__])
        return formatter

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        _check_time()
        if isinstance(owner := getattr(function, "__self__", None), str | bytes | int | list):
            args = tuple(list(item) if isinstance(item, Iterator) else item for item in args)
            _check_arguments(function.__name__, (*args, *([] if isinstance(owner, list) else [owner])))
        return super().call(context, function, *args, **kwargs)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "%":
            _check_arguments("format", [left])
        elif isinstance(left, int) and isinstance(right, int):
            grows = operator == "*" or abs(left) > 1
            bits = left.bit_length() + right.bit_length() if operator == "*" else left.bit_length() * right
            if grows and bits > MAX_INTEGER_BITS:
                raise LimitExceeded(f"this makes an integer of more than {MAX_INTEGER_BITS:,} bits")
        elif isinstance(left, int) or isinstance(right, int):
            _check_size(_size(left) * right if isinstance(right, int) else _size(right) * left)
        return super().call_binop(context, operator, left, right)
