"""Say in plain words why the YAML parser stopped."""

import re

from yaml import MarkedYAMLError

from specrun.spec.document import syntax_hints
from specrun.spec.document.source_text import SourceText, Typo

_KEY_AND_VALUE = re.compile(r" *(?:- +)*(?:(?P<key>[\w.-]+): +)?(?P<value>\S.*)")
_CODE_KEY = re.compile(r"^(?P<indent> *)(?P<key>source|ptx): *$", re.M)
_INDENT_ADVICE = "Entries that belong together start in the same column, further right than their heading."


def explain_refusal(page: SourceText, error: MarkedYAMLError, open_brackets: list[int]) -> Typo:
    """`open_brackets` are the offsets of the `[` and `{` that had not been closed."""
    last = max(len(page.text.rstrip()) - 1, 0)
    at = min(error.problem_mark.index if error.problem_mark else 0, last)
    since = min(error.context_mark.index, last) if error.context_mark else at
    problem, context = error.problem or "", error.context or ""
    if slip := _tab(page, at, problem) or _bad_quotes(page, at, since, problem, context):
        return slip
    if not open_brackets and (slip := _code_without_bar(page, at) or _dash_without_space(page, at)):
        return slip
    for offset in _suspects(page, at, since, problem):
        line_start = page.line_around(offset)[0]
        depth = sum(bracket < line_start for bracket in open_brackets)
        if slip := syntax_hints.odd_space(page, offset) or syntax_hints.first_slip_in_line(
            page, offset, depth
        ):
            return slip
    if "expected ':'" in problem:
        return _no_colon(page, since)
    if open_brackets and page.text[at] == "," and page.text[:at].rstrip()[-1:] in (",", "[", "{"):
        return page.slip("there is no value before this comma", at, at + 1, "Fill one in, or remove it", "")
    if "flow" in context and (slip := _unclosed(page, at, since, context)):
        return slip
    return _special_value(page, at, problem) or _misplaced(page, at, problem)


def _suspects(page: SourceText, at: int, since: int, problem: str) -> list[int]:
    """A line with no `key: ` is noticed only on the next."""
    if "expected ':'" in problem:
        return [since]
    return [at, _previous_line(page, at)] if "mapping values" in problem else [at]


def _previous_line(page: SourceText, at: int) -> int:
    """The start of the last line before this one that is neither empty nor a comment."""
    start = page.line_around(at)[0]
    while start:
        start, end = page.line_around(start - 1)
        if page.text[start:end].strip()[:1] not in ("", "#"):
            break
    return start


def _tab(page: SourceText, at: int, problem: str) -> Typo | None:
    start, end = page.line_around(at)
    tab = page.text.find("\t", start, end)
    if tab < 0 or not ("tab" in problem or page.text[at] == "\t"):
        return None
    advice = "Replace the tabs at the start of each line with spaces, two for each level."
    return page.slip("this line is indented with a tab, and YAML allows only spaces", tab, tab + 1, advice)


def _bad_quotes(page: SourceText, at: int, since: int, problem: str, context: str) -> Typo | None:
    if "quoted scalar" not in context:
        return None
    if "escape" in problem or "hexdecimal" in problem:
        advice = (
            "Write folders with `/` between them, or use single quotes, in which `\\` is an ordinary letter."
        )
        return page.slip("inside double quotes, `\\` starts a special character", at, at + 2, advice)
    advice = f"Add the closing `{page.text[since]}` where the text ends."
    return page.slip("this quote is never closed", since, page.end_of_line(since), advice)


def _code_without_bar(page: SourceText, at: int) -> Typo | None:
    start = page.line_around(at)[0]
    keys = list(_CODE_KEY.finditer(page.text, 0, start))
    if not keys:
        return None
    last = keys[-1]
    below = page.text[last.end() : page.line_around(at)[1]].split("\n")[1:]
    if any(line[: len(last["indent"]) + 1].strip() for line in below):
        return None
    title = f"code on the lines below `{last['key']}` needs a `|` after the colon"
    return page.slip(title, last.start("key"), last.end(), "Write", f"{last['key']}: |")


def _dash_without_space(page: SourceText, at: int) -> Typo | None:
    if not (found := re.compile(r" *(-)(?:\{|\w+:)").match(page.text, page.line_around(at)[0])):
        return None
    return page.slip("the `-` of a list needs a space after it", *found.span(1), "Write", "- ")


def _no_colon(page: SourceText, start: int) -> Typo:
    end = page.end_of_line(start)
    line = page.text[start:end]
    found = re.fullmatch(r"(\w+)(?: *[=;\uff1a] *| +|$)(.*)", line)
    if found and (found[2].count(" ") < 3 or found[2][:1] in "[{"):
        return page.slip(
            f"`{found[1]}` needs a colon after it", start, end, "Write", f"{found[1]}: {found[2]}"
        )
    advice = "Write it as `key: value`. If it is a remark, put `#` before it."
    return page.slip("this line has no `key:`", start, end, advice)


def _unclosed(page: SourceText, at: int, since: int, context: str) -> Typo | None:
    opener = page.text[since]
    if opener not in "[{":
        return None
    closer = "]" if opener == "[" else "}"
    rest = page.text[since : page.line_around(at)[1]]
    if rest.count(opener) > rest.count(closer) or page.text[at] in "]}":
        return page.slip(
            f"this `{opener}` is never closed", since, since + 1, f"Add `{closer}` where it ends."
        )
    if key := re.compile(r" +(\w+)$").search(page.text, max(at - 100, since), at):
        return page.slip(f"a comma is missing before `{key[1]}`", *key.span(), "Write", f", {key[1]}")
    entries = "items" if "sequence" in context else "`key: value` pairs"
    advice = f"Put a comma between the {entries}, and quotes around a value that has a colon of its own."
    return page.slip("a comma seems to be missing before this", at, at + 1, advice)


def _special_value(page: SourceText, at: int, problem: str) -> Typo | None:
    """A value that starts with one of YAML's signs, or holds `: `."""
    start = page.line_around(at)[0]
    found = _KEY_AND_VALUE.fullmatch(page.text, start, page.end_of_line(start))
    if not found or at < found.start("value"):
        return None
    value, span = found["value"], found.span("value")
    if value.startswith("```"):
        return page.slip("this line belongs to the page that the spec was copied from", *span, "Delete it.")
    if found["key"] and value.startswith("- "):
        return page.slip(
            "a `-` list starts on a line of its own", at, at + 1, "Start a new line before the `-`."
        )
    if page.text[at] in ",;]}" and at == span[1] - 1:
        return page.slip(f"this `{page.text[at]}` is one too many", at, at + 1, "Remove it", "")
    if found["key"] and "mapping values" in problem:
        is_nested = re.match(r"\w+: ", value) and found["key"] not in syntax_hints.PROSE_KEYS
        slip = syntax_hints.unquoted(page, "YAML takes the `: ` in this value for a second key", *span)
        return _two_keys(page, span, found["key"]) if is_nested else slip
    if value[0] in "[{\"'*&!|>%@`" and (at > span[0] or value[0] in "%@`"):
        return syntax_hints.unquoted(
            page, f"a value that starts with `{value[0]}` has a special meaning in YAML", *span
        )
    return None


def _two_keys(page: SourceText, span: tuple[int, int], key: str) -> Typo:
    value = page.text[slice(*span)]
    return page.slip(
        f"what belongs under `{key}` needs braces, or lines of its own", *span, "Write", f"{{{value}}}"
    )


def _misplaced(page: SourceText, at: int, problem: str) -> Typo:
    start, end = page.line_around(at)
    first = end - len(page.text[start:end].lstrip())
    if "mapping values" in problem:
        previous = _previous_line(page, at)
        above = page.text[previous : page.end_of_line(previous)]
        if previous < start and ":" not in above:
            return _no_colon(page, previous + len(above) - len(above.lstrip()))
        title = "this line is indented as if it belonged under the one above"
        return page.slip(title, first, at, _INDENT_ADVICE)
    if at == first:
        return page.slip(
            "this line is not in line with those above it", at, page.end_of_line(at), _INDENT_ADVICE
        )
    advice = "Look for a missing comma, quote or bracket before it. Put quotes around text with signs in it."
    return page.slip(f"`{page.text[at : at + 1]}` cannot stand here", at, at + 1, advice)
