"""Detects typos that YAML rejects or misreads. Each function looks for one kind at an offset."""

import re

from specrun.spec.document.source_text import SourceText, Typo, shortened

CURLY_QUOTES = "\u201c\u201d\u201e\u2018\u2019\u201a"
ODD_SPACES = "\u00a0\u2002\u2003\u2009\u202f\u3000\u200b\ufeff"
PROSE_KEYS = ("description", "reason", "skip", "xfail", "name")

_LONGEST_VALUE = 2000
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_KEY_WITHOUT_SPACE = re.compile(r"[A-Za-z_][\w.]*:(?=[^\s:\\/,}\]])")
_TEMPLATE_ARGUMENTS = re.compile(r"(?<=\w)<(?:[\w\s,*&<>.+-]|::|\{\{[^{}]*\}\})*>(?=\s*(?:[,}\](]|$))", re.M)
_QUOTED = re.compile(r"\"(?:[^\"\\]|\\.)*\"|'(?:[^']|'')*'")
_CURLY = re.compile(f"[{CURLY_QUOTES}][^{CURLY_QUOTES}\n]*[{CURLY_QUOTES}\"']")
_PLACEHOLDER = re.compile(r"\{\{[^{}:\n]*\}\}")
_LIST_IN_FORMULA = re.compile(r"\[[^\[\]{}\"'\n]*\] *[-+*/@\[.]")
_NO_VALUE_YET = re.compile(r"[\s,]+|[-:?](?=\s)|&[\w-]+")
_SEPARATOR = re.compile(r"[,\[\]{}]")


def unquoted(source: SourceText, title: str, start: int, end: int) -> Typo:
    value = " ".join(line.strip() for line in source.text[start:end].split("\n"))
    quoted = "'" + value.replace("'", "''") + "'" if re.search(r'["\\]', value) else f'"{value}"'
    return source.typo(title, start, end, "Put it in quotes", quoted)


def missing_space(source: SourceText, start: int) -> Typo | None:
    if not (found := _KEY_WITHOUT_SPACE.match(source.text, start)):
        return None
    return source.typo(f"`{found[0]}` needs a space after its colon", *found.span(), "Write", f"{found[0]} ")


def curly_quotes(source: SourceText, start: int) -> Typo | None:
    if not (found := _CURLY.match(source.text, start)):
        return None
    title = "these are curly quotes, as a word processor makes them"
    return source.typo(title, *found.span(), "Use straight quotes", f'"{found[0][1:-1]}"')


def odd_space(source: SourceText, offset: int) -> Typo | None:
    if not (found := re.compile(f"[{ODD_SPACES}]+").search(source.text, *source.line_around(offset))):
        return None
    title = "this looks like a space, but is a special character from a web page or a word processor"
    typo = source.typo(title, *found.span(), "Delete each one in the file, and type a space in its place.")
    corrected = re.sub(f"[{ODD_SPACES}]", " ", re.sub("[\u200b\ufeff]", "", source.text))
    return Typo(typo.finding, SourceText(source.file, corrected, source.shifts))


def placeholder(source: SourceText, start: int, in_brackets: bool) -> Typo | None:
    if not _PLACEHOLDER.match(source.text, start):
        return None
    end = _end_in_brackets(source.text, start) if in_brackets else source.end_of_line(start)
    return (
        unquoted(source, "a value that starts with `{{` has a special meaning in YAML", start, end)
        if end
        else None
    )


def split_value(source: SourceText, start: int) -> Typo | None:
    """Detect a value inside `{...}` or `[...]` that YAML splits at its own commas or brackets."""
    end = _end_in_brackets(source.text, start)
    if not end or not (cut := _SEPARATOR.search(source.text, start, end)):
        return None
    value = shortened(" ".join(source.text[start:end].split()))
    return unquoted(
        source, f"YAML cuts `{value}` at its {'comma' if cut[0] == ',' else 'bracket'}", start, end
    )


def lies_ahead(source: SourceText, closer: str, start: int) -> bool:
    return source.text.find(closer, start, start + _LONGEST_VALUE) >= 0


def first_typo_in_line(source: SourceText, offset: int, depth: int) -> Typo | None:
    """Look at each value of a line in turn. `depth` counts the brackets that are open where it starts."""
    text = source.text
    at, end = source.line_around(offset)
    while at < end and text[at] != "#":
        if skipped := _NO_VALUE_YET.match(text, at) or _QUOTED.match(text, at):
            at = skipped.end()
        elif typo := _typo_in_value(source, at, depth > 0):
            return typo
        elif text[at] in "[{]}":
            depth += 1 if text[at] in "[{" else -1
            at += 1
        elif depth > 0:
            at = max(_end_in_brackets(text, at) or end, at + 1)
        else:
            colon = text.find(": ", at, end)
            at = end if colon < 0 else colon
    return None


def _typo_in_value(source: SourceText, start: int, in_brackets: bool) -> Typo | None:
    if in_brackets and _LIST_IN_FORMULA.match(source.text, start):
        return split_value(source, start)
    if source.text[start] in "[{]}":
        return placeholder(source, start, in_brackets)
    typo = curly_quotes(source, start) or missing_space(source, start)
    return typo or (split_value(source, start) if in_brackets else None)


def _end_in_brackets(text: str, start: int) -> int | None:
    """Where a value ends if its own brackets are respected, or None if they do not close."""
    at, limit = start, min(len(text), start + _LONGEST_VALUE)
    closers: list[str] = []
    while at < limit:
        letter = text[at]
        if letter == "<" and (arguments := _TEMPLATE_ARGUMENTS.match(text, at, limit)):
            at = arguments.end() - 1
        elif letter in _CLOSERS:
            closers.append(_CLOSERS[letter])
        elif closers and letter in ")]}":
            if closers.pop() != letter:
                return None
        elif not closers and (letter in ",]}\n" or text[at : at + 2] in (": ", ":\n", " #")):
            break
        at += 1
    return None if closers else start + len(text[start:at].rstrip())
