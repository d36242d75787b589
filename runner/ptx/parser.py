"""Parse a PTX module. Function bodies are read on first use, and debug sections never."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from specrun.ptx.body import BodyParser
from specrun.ptx.declarations import (
    LINKAGES,
    SPACES,
    STATIC_SPACES,
    declaration,
    parameter_list,
    skip_parentheses,
)
from specrun.ptx.syntax import Function, FunctionBody, PtxError, PtxModule, Variable
from specrun.ptx.tokens import TokenCursor

_ENTRY_OR_COMMENT = re.compile(r'\.entry\b|//[^\n]*|/\*.*?\*/|"[^"\n]*"', re.DOTALL)
_DECLARES_STATIC = re.compile(r"\.(?<![\w:]\.)(global|const)\b")


def parse(text: str) -> PtxModule:
    """Parse a module, or raise `PtxError`. Errors in a function's body may be raised only when it is used."""
    parser = _ModuleParser(TokenCursor(text))
    try:
        return parser.parse()
    except RecursionError:
        raise PtxError("this is nested too deeply", parser.tokens.line) from None


def parse_kernel_headers(text: str) -> Iterator[Function]:
    """Yield the name, parameters and directives of each kernel that the text defines.

    Nothing else is read, and nothing is refused: the GPU runs PTX that this parser does not know.
    """
    line, counted = 1, 0
    for found in _ENTRY_OR_COMMENT.finditer(text):
        if found[0] == ".entry":
            line += text.count("\n", counted, found.start())
            counted = found.start()
            parser = _ModuleParser(TokenCursor(text, counted, line))
            with suppress(PtxError, RecursionError):
                header = parser.function_header()
                if parser.tokens.next == "{":
                    yield header


def _read_body(text: str, start: int, line: int, name: str, parameters: tuple[Variable, ...]) -> FunctionBody:
    return BodyParser(TokenCursor(text, start, line), name, parameters).parse()


class _ModuleParser:
    def __init__(self, tokens: TokenCursor) -> None:
        self.tokens = tokens
        self._version = (0, 0)
        self._target: list[str] = []
        self._address_size = 64
        self._files: dict[int, str] = {}
        self._variables: dict[str, Variable] = {}
        self._functions: dict[str, Function] = {}
        self._aliases: dict[str, str] = {}

    def parse(self) -> PtxModule:
        while self.tokens.next:
            self._statement()
        for alias, name in self._aliases.items():
            if name in self._functions:
                self._functions[alias] = replace(self._functions[name], name=alias)
        target = tuple(self._target)
        return PtxModule(
            self._version, target, self._address_size, self._files, self._variables, self._functions
        )

    def _statement(self) -> None:
        tokens, extern = self.tokens, False
        while tokens.next in LINKAGES:
            extern |= tokens.take() == ".extern"
        if tokens.next in (".entry", ".func"):
            self._function()
        elif tokens.next in SPACES:
            for variable, _ in declaration(tokens, extern):
                if not (extern and variable.name in self._variables):
                    self._variables[variable.name] = variable
        elif not tokens.accept(";"):
            self._directive()

    def _directive(self) -> None:
        tokens = self.tokens
        if tokens.accept(".version"):
            major, _, minor = tokens.next.partition(".")
            if not (major.isdigit() and minor.isdigit()):
                raise tokens.unexpected("a version such as `8.0`")
            self._version = (int(major), int(minor))
            tokens.take()
        elif tokens.accept(".target"):
            self._target.append(tokens.name())
            while tokens.accept(","):
                self._target.append(tokens.name())
        elif tokens.accept(".address_size"):
            self._address_size = tokens.integer()
        elif tokens.accept(".file"):
            number = tokens.integer()
            self._files[number] = tokens.take()[1:-1].replace("\\\\", "\\")
            while tokens.accept(","):
                tokens.integer()
        elif tokens.accept(".section"):
            tokens.take()
            tokens.skip_braces()
        elif tokens.accept(".alias"):
            alias = tokens.name()
            tokens.expect(",")
            self._aliases[alias] = tokens.name()
        elif tokens.accept(".pragma"):
            tokens.skip_statement()
        else:
            raise tokens.unexpected("a function, a variable or a directive")

    def function_header(self) -> Function:
        tokens = self.tokens
        line, is_kernel = tokens.line, tokens.take() == ".entry"
        if tokens.accept(".attribute"):
            skip_parentheses(tokens)
        results = parameter_list(tokens)
        name = tokens.name()
        parameters = parameter_list(tokens)
        return Function(name, is_kernel, parameters, results, self._function_directives(), line)

    def _function(self) -> None:
        tokens, function = self.tokens, self.function_header()
        name, parameters = function.name, function.results + function.parameters
        if tokens.next == "{":
            start = tokens.start
            read_body = partial(_read_body, tokens.text, start, tokens.line, name, parameters)
            self._functions[name] = replace(function, read_body=read_body)
            tokens.skip_braces()
            if _DECLARES_STATIC.search(tokens.text, start, tokens.start):
                self._adopt_variables(read_body())
        else:
            self._functions.setdefault(name, function)

    def _adopt_variables(self, body: FunctionBody) -> None:
        self._variables |= {
            name: found for name, found in body.variables.items() if found.space in STATIC_SPACES
        }

    def _function_directives(self) -> dict[str, tuple[int, ...]]:
        tokens, found = self.tokens, {}
        while tokens.next.startswith(".") and tokens.next not in (*LINKAGES, *SPACES, ".entry", ".func"):
            word, numbers = tokens.take()[1:], []
            if word == "pragma":
                tokens.skip_statement()
                continue
            while tokens.next[:1].isdigit():
                numbers.append(tokens.integer())
                tokens.accept(",")
            found[word] = tuple(numbers)
        return found
