"""The keys that read a sheet, and the model of a param whose value comes from one."""

from collections.abc import Iterator
from typing import Annotated, Literal

from specrun.formula.parsing.formula import Formula
from specrun.results import Problem, mistake
from specrun.spec.document.nodes import MapNode, Node, PositionedDict, ScalarNode
from specrun.spec.models.base import Key, SpecModel, only_one
from specrun.spec.models.forms import FILE_NAME, FORMULA, WORD, Text, ValueForm, choice, named, wrong_form


def _read_code(node: Node, key: str) -> int | float:
    if isinstance(node, ScalarNode) and isinstance(node.value, int | float):
        return node.value
    raise wrong_form(node, key, "a number", f"Write it as in `{key}: 0`.")


_CODE = ValueForm(_read_code, {"type": ["number", "boolean"]})
CELL = Key(WORD, "One cell of a sheet: the label to its left, or its address such as B1.", "Rate")
CODES = Key(named(_CODE), "The number for each word in a sheet's column.", {"North": 0, "South": 1})
DECIMAL = Key(choice("point", "comma"), "The decimal mark, for a sheet's cells such as 1.500.", "point")


class SheetParamSpec(SpecModel):
    """A param that is read from a cell or a column of a sheet."""

    NOUN = "a param from a sheet"

    file: Annotated[Text, Key(FILE_NAME, "The spreadsheet.", "orders.xlsx")]
    column: Annotated[
        str | None, Key(WORD, "A column. Each different value in it gives one case, with its rows.", "Rate")
    ] = None
    cell: Annotated[str | None, CELL] = None
    sheet: Annotated[str | None, Key(WORD, "Which sheet of a workbook.", "Settings")] = None
    codes: Annotated[PositionedDict[int | float] | None, CODES] = None
    decimal: Annotated[Literal["point", "comma"] | None, DECIMAL] = None
    scale: Annotated[Formula | None, Key(FORMULA, "Multiplies the value.", 0.01)] = None

    @classmethod
    def conflicts(cls, node: MapNode) -> Iterator[Problem]:
        yield from only_one(node, ("column", "cell"), cls.NOUN)
        if "column" not in node and "cell" not in node:
            mend = "Add `column: Rate` for a column, or `cell: Rate` for the cell beside that label."
            yield mistake("this param does not say where in the sheet its value is", node.at, mend)
