"""Explains the YAML parser's errors in plain words."""

import re

from yaml import MarkedYAMLError

from specrun.spec.document import syntax_hints
from specrun.spec.document.source_text import SourceText, Typo

_KEY_AND_VALUE = re.compile(r" *(?:- +)*(?:(?P<key>[\w.-]+): +)?(?P<value>\S.*)")
_CODE_KEY = re.compile(r"^(?P<indent> *)(?P<key>source|ptx): *$", re.M)
_INDENT_ADVICE = "Entries that belong together start in the same column, further right than their heading."


def explain_parser_error(source: SourceText, error: MarkedYAMLError, open_brackets: list[int]) -> Typo:
    """Find the likely cause of a parser error. `open_brackets` has the offsets of unclosed `[` and `{`."""
    last = max(len(source.text.rstrip()) - 1, 0)
    at = min(error.problem_mark.index if error.problem_mark else 0, last)
    since = min(error.context_mark.index, last) if error.context_mark else at
    problem, context = error.problem or "", error.context or ""
    if typo := _tab(source, at, problem) or _bad_quotes(source, at, since, problem, context):
        return typo
    if not open_brackets and (typo := _code_without_bar(source, at) or _dash_without_space(source, at)):
        return typo
    for offset in _suspects(source, at, since, problem):
        line_start = source.line_around(offset)[0]
        depth = sum(bracket < line_start for bracket in open_brackets)
        if typo := syntax_hints.odd_space(source, offset) or syntax_hints.first_typo_in_line(
            source, offset, depth
        ):
            return typo
    if "expected ':'" in problem:
        return _no_colon(source, since)
    if open_brackets and source.text[at] == "," and source.text[:at].rstrip()[-1:] in (",", "[", "{"):
        return source.typo("there is no value before this comma", at, at + 1, "Fill one in, or remove it", "")
    if "flow" in context and (typo := _unclosed(source, at, since, context)):
        return typo
    return _special_value(source, at, problem) or _misplaced(source, at, problem)


def _suspects(source: SourceText, at: int, since: int, problem: str) -> list[int]:
    """The offsets at which to look for the cause.

    The parser notices a missing `key: ` only on the next line.
    """
    if "expected ':'" in problem:
        return [since]
    return [at, _previous_line(source, at)] if "mapping values" in problem else [at]


def _previous_line(source: SourceText, at: int) -> int:
    """The start of the last line before this one that is neither empty nor a comment."""
    start = source.line_around(at)[0]
    while start:
        start, end = source.line_around(start - 1)
        if source.text[start:end].strip()[:1] not in ("", "#"):
            break
    return start


def _tab(source: SourceText, at: int, problem: str) -> Typo | None:
    start, end = source.line_around(at)
    tab = source.text.find("\t", start, end)
    if tab < 0 or not ("tab" in problem or source.text[at] == "\t"):
        return None
    advice = "Replace the tabs at the start of each line with spaces, two for each level."
    return source.typo("this line is indented with a tab, and YAML allows only spaces", tab, tab + 1, advice)


def _bad_quotes(source: SourceText, at: int, since: int, problem: str, context: str) -> Typo | None:
    if "quoted scalar" not in context:
        return None
    if "escape" in problem or "hexdecimal" in problem:
        advice = (
            "Write folders with `/` between them, or use single quotes, in which `\\` is an ordinary letter."
        )
        return source.typo("inside double quotes, `\\` starts a special character", at, at + 2, advice)
    advice = f"Add the closing `{source.text[since]}` where the text ends."
    return source.typo("this quote is never closed", since, source.end_of_line(since), advice)


def _code_without_bar(source: SourceText, at: int) -> Typo | None:
    start = source.line_around(at)[0]
    keys = list(_CODE_KEY.finditer(source.text, 0, start))
    if not keys:
        return None
    last = keys[-1]
    below = source.text[last.end() : source.line_around(at)[1]].split("\n")[1:]
    if any(line[: len(last["indent"]) + 1].strip() for line in below):
        return None
    title = f"code on the lines below `{last['key']}` needs a `|` after the colon"
    return source.typo(title, last.start("key"), last.end(), "Write", f"{last['key']}: |")


def _dash_without_space(source: SourceText, at: int) -> Typo | None:
    if not (found := re.compile(r" *(-)(?:\{|\w+:)").match(source.text, source.line_around(at)[0])):
        return None
    return source.typo("the `-` of a list needs a space after it", *found.span(1), "Write", "- ")


def _no_colon(source: SourceText, start: int) -> Typo:
    end = source.end_of_line(start)
    line = source.text[start:end]
    found = re.fullmatch(r"(\w+)(?: *[=;\uff1a] *| +|$)(.*)", line)
    if found and (found[2].count(" ") < 3 or found[2][:1] in "[{"):
        return source.typo(
            f"`{found[1]}` needs a colon after it", start, end, "Write", f"{found[1]}: {found[2]}"
        )
    advice = "Write it as `key: value`. If it is a remark, put `#` before it."
    return source.typo("this line has no `key:`", start, end, advice)


def _unclosed(source: SourceText, at: int, since: int, context: str) -> Typo | None:
    opener = source.text[since]
    if opener not in "[{":
        return None
    closer = "]" if opener == "[" else "}"
    rest = source.text[since : source.line_around(at)[1]]
    if rest.count(opener) > rest.count(closer) or source.text[at] in "]}":
        return source.typo(
            f"this `{opener}` is never closed", since, since + 1, f"Add `{closer}` where it ends."
        )
    if key := re.compile(r" +(\w+)$").search(source.text, max(at - 100, since), at):
        return source.typo(f"a comma is missing before `{key[1]}`", *key.span(), "Write", f", {key[1]}")
    entries = "items" if "sequence" in context else "`key: value` pairs"
    advice = f"Put a comma between the {entries}, and quotes around a value that has a colon of its own."
    return source.typo("a comma seems to be missing before this", at, at + 1, advice)


def _special_value(source: SourceText, at: int, problem: str) -> Typo | None:
    """Explain a value that starts with one of YAML's special characters, or contains `: `."""
    start = source.line_around(at)[0]
    found = _KEY_AND_VALUE.fullmatch(source.text, start, source.end_of_line(start))
    if not found or at < found.start("value"):
        return None
    value, span = found["value"], found.span("value")
    if value.startswith("```"):
        return source.typo("this line belongs to the page that the spec was copied from", *span, "Delete it.")
    if found["key"] and value.startswith("- "):
        return source.typo(
            "a `-` list starts on a line of its own", at, at + 1, "Start a new line before the `-`."
        )
    if source.text[at] in ",;]}" and at == span[1] - 1:
        return source.typo(f"this `{source.text[at]}` is one too many", at, at + 1, "Remove it", "")
    if found["key"] and "mapping values" in problem:
        is_nested = re.match(r"\w+: ", value) and found["key"] not in syntax_hints.PROSE_KEYS
        typo = syntax_hints.unquoted(source, "YAML takes the `: ` in this value for a second key", *span)
        return _two_keys(source, span, found["key"]) if is_nested else typo
    if value[0] in "[{\"'*&!|>%@`" and (at > span[0] or value[0] in "%@`"):
        return syntax_hints.unquoted(
            source, f"a value that starts with `{value[0]}` has a special meaning in YAML", *span
        )
    return None


def _two_keys(source: SourceText, span: tuple[int, int], key: str) -> Typo:
    value = source.text[slice(*span)]
    return source.typo(
        f"what belongs under `{key}` needs braces, or lines of its own", *span, "Write", f"{{{value}}}"
    )


def _misplaced(source: SourceText, at: int, problem: str) -> Typo:
    start, end = source.line_around(at)
    first = end - len(source.text[start:end].lstrip())
    if "mapping values" in problem:
        previous = _previous_line(source, at)
        above = source.text[previous : source.end_of_line(previous)]
        if previous < start and ":" not in above:
            return _no_colon(source, previous + len(above) - len(above.lstrip()))
        title = "this line is indented as if it belonged under the one above"
        return source.typo(title, first, at, _INDENT_ADVICE)
    if at == first:
        return source.typo(
            "this line is not in line with those above it", at, source.end_of_line(at), _INDENT_ADVICE
        )
    advice = "Look for a missing comma, quote or bracket before it. Put quotes around text with signs in it."
    return source.typo(f"`{source.text[at : at + 1]}` cannot stand here", at, at + 1, advice)
