"""Parse the statements of one function."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace

from specrun.ptx.declarations import LINKAGES, SPACES, STATIC_SPACES, declaration
from specrun.ptx.syntax import (
    Address,
    AddressOf,
    FunctionBody,
    Instruction,
    Label,
    Location,
    Name,
    Operand,
    Pair,
    PtxError,
    Variable,
    Vector,
)
from specrun.ptx.tokens import TokenCursor

_NEGATED_NAME = re.compile(r"-\s*(?!WARP_SZ)[A-Za-z_$%]")
_NUMBERED = re.compile(r"(.*?)(0|[1-9]\d{0,17})")


@dataclass
class _BlockScope:
    """The names declared in one `{ }` block. `ranges` are declarations such as `%r<10>`."""

    suffix: str
    names: dict[str, Variable] = field(default_factory=dict)
    ranges: dict[str, tuple[Variable, int]] = field(default_factory=dict)
    labels: set[str] = field(default_factory=set)

    def find(self, name: str) -> Variable | None:
        if name in self.names or not self.ranges:
            return self.names.get(name)
        numbered = _NUMBERED.fullmatch(name)
        # The stem may itself end in digits, as in `%r1<4>`.
        for split in range(len(numbered[1]), len(name)) if numbered else ():
            kind, count = self.ranges.get(name[:split], (None, 0))
            if kind and int(name[split:]) < count:
                self.names[name] = replace(kind, name=name + self.suffix)
                return self.names[name]
        return None


class BodyParser:
    """Parses a function's body, and gives each name in a nested block a unique suffix."""

    def __init__(self, tokens: TokenCursor, function: str, parameters: tuple[Variable, ...]) -> None:
        self._tokens, self._function = tokens, function
        self._scopes = [_BlockScope("", {parameter.name: parameter for parameter in parameters})]
        self._blocks = 0
        self._statements: list[Instruction | Label] = []
        self._registers = {found.name: found for found in parameters if found.space == "reg"}
        self._variables: dict[str, Variable] = {}
        self._targets: dict[str, tuple[str, ...]] = {}
        self._location: Location | None = None
        self._locations: dict[tuple[int, int, int], Location] = {}

    def parse(self) -> FunctionBody:
        try:
            self._block()
        except RecursionError:
            raise PtxError("this is nested too deeply", self._tokens.line) from None
        return FunctionBody(tuple(self._statements), self._registers, self._variables, self._targets)

    def _block(self) -> None:
        tokens = self._tokens
        tokens.expect("{")
        while not tokens.accept("}"):
            if tokens.next == "{":
                self._nested_block()
            elif tokens.next.startswith("."):
                self._directive()
            elif not tokens.accept(";"):
                self._statement()

    def _nested_block(self) -> None:
        self._blocks += 1
        scope, first = _BlockScope(f"@{self._blocks}"), len(self._statements)
        self._scopes.append(scope)
        self._block()
        self._scopes.pop()
        # A label may be used before it is declared, so its uses are renamed at the end of the block.
        renamed = {label: label + scope.suffix for label in scope.labels}
        if not renamed:
            return
        for place, statement in enumerate(self._statements[first:], first):
            if isinstance(statement, Instruction) and statement.opcode in ("bra", "brx"):
                operands = tuple(
                    Name(renamed.get(operand.name, operand.name)) if isinstance(operand, Name) else operand
                    for operand in statement.operands
                )
                self._statements[place] = replace(statement, operands=operands)
        for name in renamed.values() & self._targets.keys():
            self._targets[name] = tuple(renamed.get(label, label) for label in self._targets[name])

    def _directive(self) -> None:
        tokens = self._tokens
        if tokens.next == ".loc":
            self._loc()
        elif tokens.next in SPACES or tokens.next in LINKAGES:
            extern = tokens.next in LINKAGES and tokens.take() == ".extern"
            for variable, count in declaration(tokens, extern):
                self._declare(variable, count)
        elif tokens.next == ".pragma":
            tokens.skip_statement()
        else:
            raise tokens.unexpected("an instruction or a declaration")

    def _declare(self, variable: Variable, count: int) -> None:
        scope = self._scopes[-1]
        if count:
            scope.ranges[variable.name] = (variable, count)
        elif variable.space in STATIC_SPACES:
            self._declare_static(variable, scope)
        else:
            scope.names[variable.name] = replace(variable, name=variable.name + scope.suffix)

    def _declare_static(self, variable: Variable, scope: _BlockScope) -> None:
        """Declare a variable that lives as long as the module, under a name unique in the module."""
        initial = tuple(
            replace(value, name=self._resolve(value.name)) if isinstance(value, AddressOf) else value
            for value in variable.initial
        )
        name = f"{self._function}::{variable.name}{scope.suffix}"
        scope.names[variable.name] = replace(variable, name=name, initial=initial)

    def _loc(self) -> None:
        tokens = self._tokens
        tokens.take()
        place, caller = self._place(), None
        while tokens.accept(","):
            if tokens.take() == "inlined_at":
                call = self._place()
                caller = self._locations.get(call) or Location(*call)
            else:
                tokens.take()
                if tokens.accept("+"):
                    tokens.integer()
        self._location = self._locations[place] = Location(*place, caller)

    def _place(self) -> tuple[int, int, int]:
        return self._tokens.integer(), self._tokens.integer(), self._tokens.integer()

    def _statement(self) -> None:
        tokens = self._tokens
        start, line, guard = tokens.start, tokens.line, None
        if tokens.accept("@"):
            negated = tokens.accept("!")
            guard = Name(self._resolve(tokens.name()), negated)
        mnemonic = tokens.name()
        if tokens.accept(":"):
            self._label(mnemonic)
            return
        while tokens.next[:1] == "." and tokens.next[1:2].isalpha():
            mnemonic += tokens.take()
        opcode, *modifiers = mnemonic.split(".")
        operands = self._operands(";", in_call=opcode == "call")
        span = (start, tokens.end)
        tokens.expect(";")
        self._statements.append(
            Instruction(opcode, tuple(modifiers), operands, guard, line, self._location, span)
        )

    def _label(self, name: str) -> None:
        tokens, scope = self._tokens, self._scopes[-1]
        if tokens.next in (".callprototype", ".calltargets"):
            tokens.skip_statement()
            return
        scope.labels.add(name)
        if tokens.accept(".branchtargets"):
            labels = [tokens.name()]
            while tokens.accept(","):
                labels.append(tokens.name())
            self._targets[name + scope.suffix] = tuple(labels)
        else:
            self._statements.append(Label(name + scope.suffix))

    def _operands(self, closer: str, in_call: bool = False) -> tuple[Operand, ...]:
        found: list[Operand] = []
        while self._tokens.next != closer:
            if found and not self._tokens.accept(","):
                raise self._tokens.unexpected(f"`,` or `{closer}`")
            operand = self._operand(in_call)
            found.append(Pair(operand, self._operand()) if self._tokens.accept("|") else operand)
        return tuple(found)

    def _operand(self, in_call: bool = False) -> Operand:
        tokens = self._tokens
        if tokens.at_name:
            name = self._resolve(tokens.take())
            if tokens.accept("["):
                return self._element(name)
            return Name(name, offset=tokens.offset())
        if tokens.accept("["):
            return self._address()
        if tokens.next == "{" or (in_call and tokens.next == "("):
            closer = "}" if tokens.take() == "{" else ")"
            items = self._operands(closer)
            tokens.take()
            return Vector(items)
        if tokens.accept("!"):
            return Name(self._resolve(tokens.name()), negated=True)
        if tokens.next == "-" and _NEGATED_NAME.match(tokens.text, tokens.start):
            tokens.take()
            return Name(self._resolve(tokens.name()), negated=True)
        return tokens.constant()

    def _element(self, name: str) -> Operand:
        """Parse `array[3]`. The index counts elements and not bytes, so it goes in `rest`, not `offset`."""
        index = self._operand()
        self._tokens.expect("]")
        return Address(name, 0, (index,))

    def _address(self) -> Address:
        tokens = self._tokens
        base = self._resolve(tokens.take()) if tokens.at_name else None
        offset = tokens.offset() if base else tokens.integer_expression()
        rest = self._operands("]") if tokens.accept(",") else ()
        tokens.expect("]")
        return Address(base, offset, rest)

    def _resolve(self, written: str) -> str:
        """Return the unique name for a written name, which may end in a selector such as `.x` or `.b0`."""
        name, dot, selector = written.partition(".")
        for scope in reversed(self._scopes):
            if found := scope.find(name):
                (self._registers if found.space == "reg" else self._variables)[found.name] = found
                return found.name + dot + selector
        return written
