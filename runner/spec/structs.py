"""Lay out the structs that a spec declares under `types`."""

import re
from collections.abc import Iterator
from itertools import islice

from specrun.dtypes import DType, Struct, lay_out, leaves, named_type
from specrun.formula.evaluation.evaluate import evaluate_integer
from specrun.formula.parsing.formula import parse
from specrun.formula.scope import Scope
from specrun.results import Position, Problems, mistake
from specrun.spec.document.builder import MAX_NESTING
from specrun.spec.models.data import StructType

_MOST_FIELDS = 4096
_LENGTH = re.compile(r"\[([^\[\]]*)\]")


def names_in(model: StructType) -> Iterator[tuple[list[str], Position]]:
    """The names in a struct that may be params or other structs, which must be evaluated first."""
    for field, spelling in model.fields.items():
        yield re.findall(r"[^\W\d][\w:]*", spelling), model.fields.where(field)
    if model.align:
        yield sorted(model.align.names), model.align.position


def build_struct(name: str, model: StructType, scope: Scope) -> Struct:
    problems, members = Problems(), []
    for field, spelling in model.fields.items():
        with problems.gather():
            if not field.isidentifier():
                mend = (
                    'Write a length with the type, as in `pos: "f32[3]"`.'
                    if "[" in field
                    else "Name it as in the C++ source."
                )
                raise mistake(f"a field cannot be called `{field}`", model.fields.where_key(field), mend)
            members.append((field, _field_type(spelling, scope, model.fields.where(field))))
    problems.stop_if_any()
    struct = lay_out(name, members, _alignment(model, scope))
    paths = [path for path, _ in islice(leaves(struct), _MOST_FIELDS + 1)]
    if struct.size >= 2**31 or len(paths) > _MOST_FIELDS or max(map(len, paths), default=0) > MAX_NESTING:
        mend = f"A struct has less than 2 GiB, and at most {_MOST_FIELDS:,} fields in {MAX_NESTING} levels."
        raise mistake(f"`{name}` is too large", model.at, mend, kind="limit")
    return struct


def _field_type(spelling: str, scope: Scope, at: Position) -> DType:
    """Resolve a field's type. It may name a param, and each length in `f32[n]` is a formula."""
    element, bracket, lengths = spelling.partition("[")
    word = scope.names.get(element.strip())
    lengths = _LENGTH.sub(
        lambda found: f"[{evaluate_integer(parse(found[1], at), scope, 'a length')}]", bracket + lengths
    )
    return named_type((word if isinstance(word, str) else element) + lengths, scope.structs, at)


def _alignment(model: StructType, scope: Scope) -> int:
    align = evaluate_integer(model.align, scope, "`align`") if model.align else 1
    if align < 1 or align.bit_count() != 1:
        raise mistake(
            f"`align` cannot be {align}", model.where("align"), "Use a power of two, such as 8 or 16."
        )
    return align
