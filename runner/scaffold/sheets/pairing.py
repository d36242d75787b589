"""Pairs a kernel's parameters with the columns of a sheet. Where two columns fit, the user must choose."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from specrun.dtypes import Scalar, Struct, VectorType
from specrun.results import Problem, mistake, suggest
from specrun.scaffold.roles import ParameterRole
from specrun.scaffold.sheets import names
from specrun.scaffold.sheets.columns import SourceColumn, SourceTable
from specrun.scaffold.sheets.names import AnswerRank
from specrun.sheets.cells import is_missing_number, is_number
from specrun.sheets.single_cells import LabelledCell, labelled_cells
from specrun.sheets.tables import normalized_name

NO_COLUMN = "golden"
_MOST_SETTING_ROWS = 200


@dataclass(frozen=True)
class ColumnChoices:
    """The user's own choice of column for some parameters, from `--input` and `--answer`."""

    inputs: Mapping[str, str] = field(default_factory=dict)
    answers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ColumnMatch:
    """The column chosen for a name. `guess` gives the reason, unless the two have the same name."""

    column: SourceColumn
    guess: str = ""


@dataclass
class ColumnPairing:
    """For each parameter, the columns with its initial values (`given`) and its expected ones (`answers`).

    A struct or a vector has several columns. `cells` has the numbers that stand beside a label instead.
    """

    given: dict[str, list[ColumnMatch]] = field(default_factory=dict)
    answers: dict[str, list[ColumnMatch]] = field(default_factory=dict)
    cells: dict[str, tuple[SourceTable, LabelledCell]] = field(default_factory=dict)


def pair_columns(
    args: list[ParameterRole], tables: list[SourceTable], choices: ColumnChoices
) -> ColumnPairing:
    return _Matcher(args, tables).pair(choices)


def find_column(text: str, columns: Sequence[SourceColumn], prefers_answers: bool) -> SourceColumn:
    """The column that the user names, as `Price` or as `Sheet!Price`."""
    wanted = normalized_name(text)
    spellings = {column: (column.name, f"{column.source.sheet}!{column.name}") for column in columns}
    found = [column for column in columns if wanted in map(normalized_name, spellings[column])]
    if not found:
        fix = suggest(text, (column.name for column in columns), "columns")
        raise mistake(f"the sheet has no column `{text}`", None, fix)
    found = [column for column in found if (column.source.rank > 0) == prefers_answers] or found
    if len(found) > 1:
        fix = f"Put the sheet's name before it, as in `{spellings[found[0]][1]}`, or rename one."
        raise mistake(f"`{text}` could be the column {listed(found, 'or')}", None, fix)
    return found[0]


def listed(columns: Iterable[SourceColumn], conjunction: str) -> str:
    *others, last = [column.shown for column in columns][:20]
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def several_fit(name: str, columns: Sequence[SourceColumn], option: str) -> Problem:
    what = f"the right answers for `{name}`" if option == "--answer" else f"the values of `{name}`"
    fix = f'Choose one, as in `{option} "{name}={columns[0].name}"`.'
    if len({column.source for column in columns}) > 1 and columns[0].source.sheet:
        fix = f'Choose a sheet with `--sheet "{columns[0].source.sheet}"`, or a column with '
        fix += f'`{option} "{name}={columns[0].source.sheet}!{columns[0].name}"`.'
    return mistake(f"{what} could be in the column {listed(columns, 'or')}", None, fix)


class _Matcher:
    """Applies the surest rules first, so that a weak match cannot take another parameter's column."""

    def __init__(self, args: list[ParameterRole], tables: list[SourceTable]) -> None:
        self._tables = tables
        self._all = [column for table in tables for column in table.columns]
        self._free = list(self._all)
        self._pairing = ColumnPairing()
        self._inputs, self._both, self._outputs = (
            [arg for arg in args if arg.role == role] for role in ("input", "both", "output")
        )
        self._numbers = [a for a in args if a.role in ("setting", "length") and isinstance(a.type, Scalar)]

    def pair(self, choices: ColumnChoices) -> ColumnPairing:
        given, answers = self._pairing.given, self._pairing.answers
        readers, writers = self._inputs + self._both + self._numbers, self._outputs + self._both
        self._choose(readers, choices.inputs, given, "--input")
        self._choose(writers, choices.answers, answers, "--answer")
        self._each(readers, self._named_input, given)
        self._find_labelled_cells()
        self._each(writers, lambda name: self._answer_about(name, AnswerRank.EXPECTED), answers)
        self._each(self._inputs, self._similar_input, given)
        self._take_only_expected_column(writers)
        self._each(writers, lambda name: self._answer_about(name, AnswerRank.RESULT), answers)
        self._each(self._outputs, lambda name: self._named(name, self._free, "--answer"), answers)
        self._each(self._outputs, lambda name: self._similar(name, self._candidates()), answers)
        self._each([arg for arg in self._numbers if arg.role == "setting"], self._similar_input, given)
        self._pair_the_rest()
        self._check(writers, choices)
        self._pairing.answers = {name: matches for name, matches in answers.items() if matches}
        return self._pairing

    def _choose(
        self,
        args: list[ParameterRole],
        chosen: Mapping[str, str],
        into: dict[str, list[ColumnMatch]],
        option: str,
    ) -> None:
        for name, text in chosen.items():
            if not (arg := next((arg for arg in args if arg.name == name), None)):
                role = "input" if option == "--input" else "output"
                title = f"`{option}` names `{name}`, but the kernel has no such {role}"
                raise mistake(title, None, suggest(name, (arg.name for arg in args), "choices"))
            if text == NO_COLUMN and option == "--answer":
                into[name] = []
                continue
            texts = text.split(",") if len(_column_names(arg)) > 1 else [text]
            into[name] = [ColumnMatch(find_column(each, self._all, option == "--answer")) for each in texts]
            self._use(into[name])

    def _each(
        self,
        args: list[ParameterRole],
        find: Callable[[str], ColumnMatch | None],
        into: dict[str, list[ColumnMatch]],
    ) -> None:
        for arg in args:
            if arg.name not in into and arg.name not in self._pairing.cells:
                matches = [match for name in _column_names(arg) if (match := find(name))]
                if len({match.column for match in matches}) == len(_column_names(arg)):
                    into[arg.name] = matches
                    self._use(matches)

    def _use(self, matches: list[ColumnMatch]) -> None:
        """Mark columns as taken, with their copies, since an answer sheet may repeat the inputs."""
        used = [match.column for match in matches]
        self._free = [column for column in self._free if not any(_is_copy(column, each) for each in used)]

    def _named(self, name: str, columns: list[SourceColumn], option: str) -> ColumnMatch | None:
        """The column with this name, ignoring letter case, units and words such as `d_` or `in`."""
        for key in (str, names.words, names.core):
            if key(name) and (found := [column for column in columns if key(column.name) == key(name)]):
                return ColumnMatch(_only(name, found, option))
        return None

    def _named_input(self, name: str) -> ColumnMatch | None:
        outside_answers = [column for column in self._free if column.source.rank <= 0]
        is_changed = any(arg.name == name for arg in self._both) and outside_answers
        return self._named(name, outside_answers, "--input") or (
            None if is_changed else self._named(name, self._free, "--input")
        )

    def _answer_about(self, name: str, rank: AnswerRank) -> ColumnMatch | None:
        """The column such as `expected y` or `y_out`. Words under `Result` are taken for remarks."""
        found = [
            column
            for column in self._free
            if column.rank == rank and names.subject(column.name) == names.subject(name)
            if column.kind != "text" or rank == AnswerRank.EXPECTED
        ]
        found = [column for column in found if names.answer_rank(column.name) == rank] or found
        return ColumnMatch(_only(name, found, "--answer")) if found else None

    def _similar_input(self, name: str) -> ColumnMatch | None:
        own = names.answer_rank(name)
        return self._similar(name, [each for each in self._candidates() if each.rank <= 0 or own > 0])

    def _similar(self, name: str, columns: list[SourceColumn]) -> ColumnMatch | None:
        found = [column for column in columns if names.are_similar(name, column.name)]
        if len(found) != 1:
            return None
        return ColumnMatch(found[0], f"`{name}` is the column {found[0].shown}, whose name is similar.")

    def _find_labelled_cells(self) -> None:
        """Find settings such as `Rate | 0.2`, above a table, beside it or on a sheet of their own."""
        for arg in self._numbers:
            found = [
                (source, cell)
                for source in self._tables
                for cell in labelled_cells(source.table.grid, source.table.grid.rows[:_MOST_SETTING_ROWS])
                if names.core(arg.name) and names.core(cell.label) == names.core(arg.name)
                if is_number(value := cell.row.cell(cell.index)) or is_missing_number(value)
            ]
            if found and arg.name not in self._pairing.given:
                source, cell = self._pairing.cells[arg.name] = found[0]
                if cell.row in source.table.rows:
                    self._free = [c for c in self._free if c.source is not source or c.index != cell.index]

    def _candidates(self) -> list[SourceColumn]:
        """The free columns that may be data: numbers, or answers that are still blank."""
        return [
            column
            for column in self._free
            if column.kind == "numbers" or (column.kind == "blank" and names.answer_rank(column.name) > 0)
            if column.rank != AnswerRank.OBSERVED and not names.numbers_the_rows(column.name)
        ]

    def _open(self, args: list[ParameterRole], taken: Mapping[str, object]) -> list[str]:
        return [arg.name for arg in args if arg.name not in taken]

    def _take_only_expected_column(self, writers: list[ParameterRole]) -> None:
        """With one output, a column such as `Expected` wins over one that merely has the output's name."""
        outputs, candidates = self._open(writers, self._pairing.answers), self._candidates()
        found = [column for column in candidates if names.answer_rank(column.name) == AnswerRank.EXPECTED]
        found = found or [column for column in candidates if column.rank == AnswerRank.EXPECTED]
        open_inputs = self._open(self._inputs, self._pairing.given)
        named = [
            c
            for c in candidates
            if c not in found and outputs and names.core(c.name) == names.core(outputs[0])
        ]
        if len(outputs) == 1 and found and len(candidates) - len(named) > len(open_inputs):
            column = _only(outputs[0], found, "--answer")
            guess = f"the right answers for `{outputs[0]}` are in the column {column.shown}."
            self._pairing.answers[outputs[0]] = [
                ColumnMatch(column, guess if names.subject(column.name) else "")
            ]
            self._use([ColumnMatch(each) for each in (column, *named)])

    def _pair_the_rest(self) -> None:
        """Pair the remaining columns in order, inputs before answers, but only if the counts agree."""
        given, answers = self._pairing.given, self._pairing.answers
        inputs, starts = self._open(self._inputs, given), self._open(self._both, given)
        outputs, rest = self._open(self._outputs + self._both, answers), self._candidates()
        if len(rest) == len(inputs + starts + outputs):
            inputs += starts
        for_answers = [column for column in rest if column.rank > 0]
        if len(for_answers) != len(outputs):
            for_answers = rest[len(inputs) :] if len(rest) == len(inputs) + len(outputs) else []
        self._pair_in_order(inputs, [column for column in rest if column not in for_answers], given)
        self._pair_in_order(outputs, for_answers, answers)
        for name in (arg.name for arg in self._both):
            # If there are other inputs but no answers yet, the column with its name must be the answers.
            if name in given and self._inputs and not answers and not self._candidates():
                shown = given[name][0].column.shown
                guess = f"the column {shown} has the right answers for `{name}`, and not its initial values."
                answers[name] = [ColumnMatch(match.column, guess) for match in given.pop(name)]

    def _pair_in_order(
        self, parameters: list[str], columns: list[SourceColumn], into: dict[str, list[ColumnMatch]]
    ) -> None:
        for name, column in zip(parameters, columns, strict=True) if len(parameters) == len(columns) else ():
            into[name] = [
                ColumnMatch(column, f"`{name}` goes with the column {column.shown}, which was left over.")
            ]
            self._use(into[name])

    def _check(self, writers: list[ParameterRole], choices: ColumnChoices) -> None:
        answers, rest = self._pairing.answers, self._candidates()
        if lacking := self._open(self._inputs, self._pairing.given):
            shown = ", ".join(f"`{name}`" for name in lacking)
            title = f"`{self._tables[0].path}` has no column for the kernel's input {shown}"
            fix = f'Write `{lacking[0]}` at the top of its column, or add `--input "{lacking[0]}=COLUMN"`.'
            raise mistake(title, None, fix, detail=f"Its columns are {listed(self._all, 'and')}.")
        expected = [column for column in rest if names.answer_rank(column.name) == AnswerRank.EXPECTED]
        for name in (arg.name for arg in writers if arg.name not in choices.answers):
            taken = [match.column for match in answers.get(name, ())]
            if expected and taken and taken[0].rank < AnswerRank.EXPECTED:
                raise several_fit(name, [*expected, taken[0]], "--answer")
            if rest and not taken:
                title = f"it is not clear which column, if any, has the right answers for `{name}`"
                fix = f'Choose one, as in `--answer "{name}={rest[0].name}"`. '
                fix += f"If there is none, write `--answer {name}={NO_COLUMN}`."
                raise mistake(
                    title, None, fix, detail=f"The columns that are left are {listed(rest, 'and')}."
                )


def _only(name: str, found: list[SourceColumn], option: str) -> SourceColumn:
    """The one column that fits. Columns of the same name and values on several sheets count as one."""
    if not all(_is_copy(each, found[0]) for each in found):
        raise several_fit(name, found, option)
    return found[0]


def _is_copy(column: SourceColumn, other: SourceColumn) -> bool:
    return (column.name, column.cells) == (other.name, other.cells)


def _column_names(arg: ParameterRole) -> list[str]:
    """Return a parameter's column names: one for each field or component, as in `position x`."""
    if isinstance(arg.type, Struct):
        return [field.name for field in arg.type.fields]
    if isinstance(arg.type, VectorType) and arg.type.shape[0] <= 4:
        return [f"{arg.name} {component}" for component in "xyzw"[: arg.type.shape[0]]]
    return [arg.name]
