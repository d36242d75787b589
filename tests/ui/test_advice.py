"""Advice in the page leads to the page's own controls."""

import ast
import re
from pathlib import Path

import pytest

import specrun
from specrun.ui.advice import for_a_draft, for_the_page

PACKAGE = Path(specrun.__file__).parent
OPTION = re.compile(r"--(update|device|from|expect|sheet|input|answer)\b|`specrun (init|golden|templates)")
# What only a command can say.
NOT_IN_THE_PAGE = ("sanitizer.py", "first_spec.py", "columns.py", "draft.py")


def sentences_with_options(*parts):
    """Each such string in the source, with a name in place of every `{...}` of an f-string."""
    for file in (file for part in parts for file in (PACKAGE / part).rglob("*.py")):
        source = file.read_text("utf-8")
        waiting = [ast.parse(source)] if OPTION.search(source) and file.name not in NOT_IN_THE_PAGE else []
        while waiting:
            node = waiting.pop()
            if isinstance(node, ast.JoinedStr):
                text = "".join(part.value if isinstance(part, ast.Constant) else "x" for part in node.values)
            else:
                text = node.value if isinstance(node, ast.Constant) else None
                waiting += (
                    ()
                    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
                    else ast.iter_child_nodes(node)
                )
            if isinstance(text, str) and " " in text and OPTION.search(text):
                yield text


def test_no_finding_of_a_run_names_an_option_that_the_page_has_a_control_for():
    sentences = list(sentences_with_options("spec", "plan", "checks", "kernels", "devices/cuda", "explain"))
    assert len(sentences) > 10
    assert [text for text, _ in map(for_the_page, sentences) if OPTION.search(text)] == []


def test_no_problem_of_a_draft_names_an_option():
    left = [for_the_page(for_a_draft(text))[0] for text in sentences_with_options("scaffold")]
    assert len(left) > 10
    # The page always names a kernel, so it is never told that there are several.
    assert [text for text in left if OPTION.search(text) and not text.startswith("Name one after")] == []


@pytest.mark.parametrize(
    ("advice", "in_the_page", "action"),
    [
        (
            "A GPU does not say where. --device cpu or --sanitize names the line and the thread.",
            "A GPU does not say where. A run on the CPU names the line and the thread.",
            "cpu",
        ),
        ("To run without a GPU: --device cpu.", "To run without a GPU: choose CPU under Run on.", "cpu"),
        ("Put `__syncthreads()` between the two.", "Put `__syncthreads()` between the two.", ""),
    ],
)
def test_reworded_advice_is_a_sentence_with_its_action(advice, in_the_page, action):
    assert for_the_page(advice) == (in_the_page, action)
