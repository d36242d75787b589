"""Runs the examples in the README and the manual.

A fenced block whose first line is a comment with a file's name, such as `# saxpy.yaml`, is that file. In a
`console` block, each `$ specrun` command is run among the files above it, and must print the lines shown, in
their order; `...` stands for any text. A spec that no command of its page names must pass.
"""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import yaml

pytestmark = pytest.mark.in_process

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"(?:#|//|\{#) ([\w./-]+\.\w+)(?: #\})?\n")
SECONDS = re.compile(r"\d+\.\d+ s\b")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def commands_in(transcript):
    """Each command's arguments, with the lines that it should print."""
    for command, printed in re.findall(r"^\$ specrun (.*)\n((?:(?!\$ ).*\n)*)", transcript, re.MULTILINE):
        yield (
            shlex.split(command, comments=True),
            [line.strip() for line in printed.splitlines() if line.strip()],
        )


def first_line_not_printed(shown, output):
    printed = iter(SECONDS.sub("", output).splitlines())
    for line in shown:
        pattern = ".*".join(map(re.escape, SECONDS.sub("", line).strip().split("...")))
        if line != "..." and not any(re.fullmatch(pattern, each.strip()) for each in printed):
            return line
    return None


def test_a_transcript_that_differs_is_noticed():
    output = "Running\n  2 passed in 0.31 s\n"
    assert first_line_not_printed(["Run...", "...", "2 passed in 1.00 s"], output) is None
    assert first_line_not_printed(["3 passed in 0.31 s"], output) == "3 passed in 0.31 s"
    assert first_line_not_printed(["2 passed in 0.31 s", "Running"], output) == "Running"


@each_page
def test_the_examples_do_what_the_page_says(page, tmp_path, write, command, monkeypatch):
    monkeypatch.setenv("SPECRUN_DEVICE", "cpu")
    blocks = BLOCK.findall(page.read_text("utf-8"))
    transcripts = [text for language, text in blocks if language == "console"]
    named = {word for text in transcripts for arguments, _ in commands_in(text) for word in arguments}
    if any(word.startswith("specs") for word in named):
        shutil.copytree(ROOT / "specs", tmp_path / "specs")
    specs = set()
    for language, text in blocks:
        if language == "console":
            for arguments, shown in commands_in(text):
                run = command(*arguments)
                output = run.stdout + run.stderr
                assert first_line_not_printed(shown, output) is None, output
                assert bool(run.returncode) == any(re.match("FAILED|error", line) for line in shown), output
        elif name := FILE_NAME.match(text):
            write(name[1], text)
            specs |= {name[1]} if language == "yaml" and not name[1].startswith(("_", ".")) else set()
        elif language == "yaml":
            list(yaml.safe_load_all(text))
    if specs := sorted(specs - named):
        run = command("apply", *specs, "--device=cpu", "--fail-on-skip", "--allow-python")
        assert run.returncode == 0, run.stdout + run.stderr


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text("utf-8")))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_command_table_lists_every_command():
    from typer.main import get_command

    from specrun.cli.app import build_app

    names = []
    for name, command in get_command(build_app()).commands.items():
        names += [f"{name} {inner}" for inner in getattr(command, "commands", ())] or [name]
    table = (ROOT / "docs" / "commands.md").read_text("utf-8")
    assert [name for name in names if not re.search(rf"^\| `specrun {name}\b", table, re.MULTILINE)] == []
