import io
import subprocess

from specrun.reports.findings import FindingRenderer
from specrun.reports.rerun import rerun_command
from specrun.reports.terminal import Terminal
from specrun.results import CaseResult, Finding, Note, Position, RunResult
from specrun.target import cpu_target


def shown(*cases, **options):
    terminal = Terminal(stream := io.StringIO(), **options)
    terminal.run_began(cpu_target(), len(cases))
    for case in cases:
        terminal.case_ended(case)
    terminal.run_ended(RunResult(cpu_target(), cases))
    return stream.getvalue()


def test_a_mistake_shows_its_line_a_caret_and_the_mend(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = write("add.yaml", b"\xef\xbb\xbfargs:\r\n  amount: 257\r\n")
    finding = Finding("spec", "257 does not fit", Position(str(file), 2, 11, 3), mend="Give 0 to 255.")
    assert FindingRenderer().finding(finding).split("\n") == [
        "error: 257 does not fit",
        "  --> add.yaml:2:11",
        "   |",
        " 2 |   amount: 257",
        "   |           ^^^ Give 0 to 255.",
    ]


def test_the_caret_stays_under_its_word_after_tabs_wide_letters_and_a_long_start(write):
    for start, columns in (("\t", 4), ("名前 ", 5), ("x" * 5000, 43)):
        file = write("a.yaml", f"{start}bad {'y' * 5000}".encode())
        *_, line, caret = (
            FindingRenderer()
            .finding(Finding("spec", "t", Position(str(file), 1, len(start) + 1, 3)))
            .split("\n")
        )
        assert caret == f"   | {' ' * columns}^^^" and len(line) < 200


def test_a_finding_in_a_file_that_is_gone_keeps_its_mend_and_notes():
    note = Note("The other side", Position("gone.cu", 9))
    text = FindingRenderer().finding(
        Finding("race", "a race", Position("gone.cu", 4, 2), mend="Sync.", notes=(note,)), "a"
    )
    assert text == "FAILED a: a race\n  --> gone.cu:4:2\n  The other side\n  --> gone.cu:9\n  Sync."


def test_control_characters_in_any_text_are_spelt_out(write):
    evil = "\x1b[2J\x07\x9b\u202e"
    position = Position(str(write("a.yaml", evil)), 1, 1, 2)
    finding = Finding("trap", evil, position, evil, evil, (Note(evil, position),))
    failed = CaseResult(f"a[{evil}\n]", evil, "failed", (finding,), notes=(evil,), printed=evil + "\r")
    text = shown(failed, CaseResult(evil, evil, "skipped", reason=evil))
    assert "\\x1b[2J" in text and all(character.isprintable() for character in text.replace("\n", ""))


def test_a_shell_reads_the_rerun_line_back_as_it_was():
    case = CaseResult("a[it's $HOME\\\x1b\n]", "-a b.yaml", "failed")
    script = "specrun() { printf '%s\\0' \"$@\"; }; " + rerun_command(case, ["--set", "n=`id`"])
    words = subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout.split("\0")
    assert words == ["apply", "./-a b.yaml", "-k", case.id, "--set", "n=`id`", ""]


def test_a_long_run_says_each_thing_once_unless_it_is_verbose():
    error = (Finding("compile", "no such type"),)
    cases = [
        *(CaseResult(f"a[n={n}]", "a.yaml", "error", error) for n in range(30)),
        *(CaseResult(f"b[n={n}]", "b.yaml", "skipped", reason="needs a GPU") for n in range(30)),
        *(CaseResult(f"c[n={n}]", "c.yaml", "passed") for n in range(30)),
        CaseResult("d", "d.yaml", "passed", notes=("golden `y` recorded",)),
    ]
    text = shown(*cases)
    assert "29 more cases with the same error: no such type" in text
    assert "29 more cases skipped: needs a GPU" in text and "golden `y` recorded" in text
    assert "c[n=" not in text and "31 passed, 30 errors, 30 skipped on cpu" in text
    assert all(case.id in shown(*cases, verbose=True) for case in cases)


def test_a_fault_or_warning_that_cases_share_is_shown_once():
    def case(n, line=4):
        fault = Finding("out_of_bounds", f"a write at index {n}", Position("k.cu", line), mend="Check it.")
        warning = Finding("race", f"no fence in thread {n}", Position("k.cu", 9), mend="Add one.")
        return CaseResult(f"a[n={n}]", "a.yaml", "failed", (fault,), warnings=(warning,))

    cases = case(1), case(1000), case(3, line=5)
    text = shown(*cases)
    assert text.count("Check it.") == 2 and text.count("Add one.") == 1
    assert "FAILED a[n=1000]: a write at index 1000 (as in a[n=1] above)" in text
    assert "2 more cases with the same warning: no fence in thread 1" in text
    assert "3 failed, 1 warning on cpu" in text
    assert shown(*cases, verbose=True).count("Check it.") == 3
