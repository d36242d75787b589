"""Replaces advice about a command's options with advice about the page's own controls."""

from __future__ import annotations

import re
from typing import Literal

# A button that the page shows under the advice.
Action = Literal["review", "cpu", "edit", ""]

_REVIEW = "the golden review"
_PYTHON = "have `specrun ui` started again with `--allow-python`"
# A pattern, its replacement, and the action. Every pattern that matches is applied, in this order.
_REWORDINGS: tuple[tuple[str, str, Action], ...] = (
    (r"record it with `--update`, and commit `.*`", f"accept its values in {_REVIEW}", "review"),
    (r"with `specrun golden review` or `--update`", f"in {_REVIEW}", "review"),
    (r"Rename one case at a time, with `--update` in between\. Or r", "R", "review"),
    (r"(again|anew) with `--update`", rf"\1 in {_REVIEW}", "review"),
    (r"until `--update`", f"until it is next accepted in {_REVIEW}", ""),
    (r"`--update` recorded", f"was accepted in {_REVIEW}", ""),
    (r"run it with `--allow-python`|add `--allow-python` to the command", _PYTHON, ""),
    (r"^needs `?--allow-python`?$", "it runs Python, which needs `specrun ui --allow-python`", ""),
    (r"`?--device cpu`? or `?--sanitize`?|`?--device cpu`?(?= names| can)", "the CPU", "cpu"),
    (r"(?<=\. )the CPU names", "A run on the CPU names", "cpu"),
    (r"(?<=: )--device cpu\.", "choose CPU under Run on.", "cpu"),
    (r"--device cpu", "the CPU", "cpu"),
    (r"`specrun init` writes a first spec for a kernel file", "New test writes a first spec", ""),
    (r" `specrun templates \w+` shows every setting\.", "", ""),
    (r"a guess that `specrun init` made", "a guess that nobody has confirmed", "edit"),
)
# For a test that is being drafted, which has no spec to edit yet.
_WHILE_DRAFTING = (
    # An upload is named without the folder that it waits in.
    (r"\.specrun-ui/scratch-\d+/\w+/", ""),
    (r".*--sheet.*", "Choose one sheet of the workbook above, or choose the columns below."),
    (r".*--answer.*", "Choose the column with the right answers below."),
    (r".*--input.*", "Choose a column for each input below, or name the columns after the inputs."),
    (r"`--from` and `--expect`", "the inputs and the right answers"),
    (r"Leave out `--expect`, and add.*", "Choose two sheets, or two pictures."),
    (
        r"Leave out `--from`, and then give.*",
        "Choose no sheet. Then give each buffer a `file` in the editor.",
    ),
    (r"([Ll])eave out `--from`", r"\1et specrun make up the inputs"),
    (r"Give the real arguments, as in `specrun init.*", "Type the real arguments under Kernel."),
    (r"list (its|its `include`) folder under `include`", r"tick \1 folder under Compiler settings"),
    (r"add `defines: \{(\w+): \.\.\.\}` to the module", r"type `\1=` and its value under Macros"),
    (r"give each a number, as in `codes: .*", "put a number in the place of each word in the sheet."),
    (r" Or say which mark the decimals follow.*", ""),
    (r"add `within: 1`", "choose that above"),
    (r"(?<=^`formula` )is (.*)\. Write what you mean to test", r"is `\1`. Type the real one in step 1"),
    (r"Write (its real value|what you mean to test)", r"Type \1 in step 3"),
    (r"(remove `scale`|Write its real `values`)", r"\1 in the editor"),
)


def for_the_page(text: str) -> tuple[str, Action]:
    found: Action = ""
    for pattern, replacement, action in _REWORDINGS:
        text, count = re.subn(pattern, replacement, text)
        found = found or (action if count else "")
    return text, found


def for_a_draft(text: str) -> str:
    for pattern, replacement in _WHILE_DRAFTING:
        text = re.sub(pattern, replacement, text)
    return text
