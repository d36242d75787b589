"""Evaluates a case's params and structs, which may use each other in any order."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np

from specrun.dtypes import Struct, find_type
from specrun.formula.evaluation.evaluate import PLACEHOLDER, evaluate, interpolate
from specrun.formula.library.functions import FUNCTIONS, SPECIAL_FORMS
from specrun.formula.parsing.formula import Formula, parse
from specrun.formula.scope import Scope
from specrun.results import Position, Problem, Problems, mistake
from specrun.spec.case import ParamValue
from specrun.spec.document.builder import MAX_NESTING, MAX_NODES
from specrun.spec.document.nodes import PositionedDict, ScalarNode
from specrun.spec.models.data import StructType
from specrun.spec.models.forms import Text
from specrun.spec.models.params import Param
from specrun.spec.structs import build_struct, names_in

# A param in which words and formulas have been told apart. `Text` is a word that contains `{{ }}`.
Term: TypeAlias = "bool | int | float | complex | str | Formula | Text | list[Term]"

_NAME = re.compile(r"[^\W\d]\w*")


def term_of(param: Param, name: str, params: Collection[str], structs: Collection[str]) -> Term:
    """Classify a param's text: it is a formula if it is constant or uses a param, and otherwise a word."""
    if not isinstance(param, ScalarNode):
        return [term_of(item, name, params, structs) for item in param]
    if not isinstance(param.value, str):
        assert param.value is not None
        return param.value
    text = param.text.strip()
    if "{{" in text:
        return Text(text, param.at)
    try:
        formula = parse(param.text, param.at)
    except Problem as problem:
        if problem.findings[0].kind == "limit":
            raise
        return text
    if formula.as_name:
        is_other_param = text in params and text != name
        return formula if is_other_param else text
    is_constant = all(other in structs for other in formula.names) and not formula.uses_index
    return formula if is_constant or any(other in params for other in formula.names) else text


class ParamResolver:
    """Evaluates each param and struct once, when it is first needed."""

    def __init__(self, terms: Mapping[str, Term], types: PositionedDict[StructType]) -> None:
        self._terms, self._types = terms, types
        self._values: dict[str, ParamValue] = {
            name: term for name, term in terms.items() if isinstance(term, int | float | str)
        }
        self._structs: dict[str, Struct] = {}
        self._waiting: list[str] = []
        self._failed: dict[str, Problem] = {}
        self._scope = Scope(self._values, self._structs)

    def everything(self) -> tuple[dict[str, ParamValue], dict[str, Struct]]:
        problems = Problems()
        for names, resolve in ((self._terms, self.param), (self._types, self._struct)):
            for name in names:
                try:
                    resolve(name)
                except Problem as problem:
                    problems.add(problem)
        problems.stop_if_any()
        return {name: self._values[name] for name in self._terms}, self._structs

    def param(self, name: str) -> ParamValue:
        if name not in self._values:
            with self._waiting_for(name):
                self._values[name] = self.value_of(self._terms[name])
        return self._values[name]

    def value_of(self, term: Term) -> ParamValue:
        if isinstance(term, list):
            return [self.value_of(item) for item in term]
        if isinstance(term, Text):
            inside = " ".join(PLACEHOLDER.findall(term.text))
            return interpolate(term.text, self._scope_with(_NAME.findall(inside), term.at), term.at)
        if isinstance(term, Formula):
            return _plain(evaluate(term, self.scope_for(term)), term.position)
        return term

    def scope_for(self, formula: Formula) -> Scope:
        casts = (name for name in formula.calls if name in self._terms and not _is_built_in(name))
        return self._scope_with(sorted(formula.names.union(casts)), formula.position)

    def _scope_with(self, names: Collection[str], at: Position) -> Scope:
        for name in names:
            if name in self._terms:
                self._check_not_waiting(name, at)
                # A word may name a struct, as in `sizeof(T)`.
                value = self.param(name)
                name = value if isinstance(value, str) else ""
            if name in self._types:
                self._check_not_waiting(f"struct {name}", at)
                self._struct(name)
        return self._scope

    def _struct(self, name: str) -> Struct:
        if name not in self._structs:
            model = self._types[name]
            with self._waiting_for(f"struct {name}"):
                for names, at in names_in(model):
                    self._scope_with(names, at)
                self._structs[name] = build_struct(name, model, self._scope)
        return self._structs[name]

    @contextmanager
    def _waiting_for(self, name: str) -> Iterator[None]:
        if name in self._failed:
            raise self._failed[name]
        self._waiting.append(name)
        try:
            yield
        except Problem as problem:
            self._failed[name] = problem
            raise
        finally:
            self._waiting.pop()

    def _check_not_waiting(self, name: str, at: Position) -> None:
        if name in self._waiting:
            circle = " needs ".join(
                f"`{step}`" for step in (*self._waiting[self._waiting.index(name) :], name)
            )
            mend = "Give one of them a value of its own."
            if name.startswith("struct "):
                mend = "A struct cannot hold itself. For a link to another one, use `ptr`."
            raise mistake(f"`{name}` depends on itself", at, mend, detail=circle)
        if len(self._waiting) > MAX_NESTING:
            title = f"more than {MAX_NESTING} params wait for each other"
            raise mistake(title, at, "Put each after those that it uses.", kind="limit")


def _is_built_in(call: str) -> bool:
    """Whether a called name is a function or a type, which takes precedence over a param of that name."""
    return call in FUNCTIONS or call in SPECIAL_FORMS or find_type(call) is not None


def _plain(value: object, at: Position) -> ParamValue:
    if isinstance(value, np.ndarray | np.generic):
        if value.size > MAX_NODES:
            title = f"this param has more than {MAX_NODES:,} values"
            raise mistake(title, at, "Move it under `let`, which holds data of any size.", kind="limit")
        value = value.tolist()
    if isinstance(value, bool | int | float | complex | str | list):
        return value
    raise mistake("this param has no value", at, "Give it a number, a word or a list.")
