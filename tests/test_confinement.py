"""Under `specrun ui`, a spec may name no file outside the folder."""

import numpy as np
import pytest

from specrun import confinement
from specrun.execute.settings import CaseFilter, RunSettings
from specrun.execute.suite.planning import plan_one
from specrun.execute.suite.selection import load_spec
from specrun.kernels.compile import clear_memory_cache
from specrun.results import CaseResult
from specrun.target import cpu_target
from specrun.ui.folder import confine_specs
from tests.execute import specs

OUTSIDE = "is outside the folder"
MODULE = "{file: kernels.cu}"


def changed(old, new):
    assert old in specs.PASSES
    return specs.PASSES.replace(old, new)


def including(lines):
    return changed(f"{{main: {MODULE}}}", f"\n  main:\n    source: {lines!r}".replace("\\n", "\n\n      "))


NAMING_A_FILE = {
    "extends": "extends: ../other/base.yaml\n",
    "kernel": changed("kernels.cu", "../other/kernels.cu"),
    "link": changed("kernels.cu", "link/kernels.cu"),
    "data": changed("formula: i", "file: ../other/x.npy"),
    "answers": changed("formula: x + 1", "file: link/x.npy"),
    "param": changed("amount: 1", "amount: {file: ../other/a.csv, column: a}"),
    "python": changed("formula: x + 1", 'python: "../other/ref.py:f"'),
    "template": changed(MODULE, "{template: ../other/kernels.cu.j2}"),
    "folder": changed(MODULE, "{file: kernels.cu, include: [../other]}"),
    "header": including('#include "../other/kernels.cu"'),
    "macro": including('#define NAME "link/kernels.cu"\n#include NAME'),
    "golden": changed("{formula: x + 1}", "golden"),
}


@pytest.fixture
def mistake_in(write, tmp_path, monkeypatch):
    for name in ("other/kernels.cu", "other/kernels.cu.j2", "served/kernels.cu"):
        write(name, specs.KERNELS)
    write("other/base.yaml", specs.PASSES)
    write("other/a.csv", "a\n1\n")
    write("other/ref.py", "")
    np.save(tmp_path / "other/x.npy", np.zeros(8, np.float32))
    for name in ("link", "a.golden"):
        (tmp_path / "served" / name).symlink_to(tmp_path / "other")
    monkeypatch.chdir(tmp_path / "served")
    monkeypatch.setattr(confinement, "_folders", [])

    def mistake_in(text):
        clear_memory_cache()
        write("served/a.yaml", text)
        (case,) = load_spec("a.yaml", CaseFilter())
        if not isinstance(case, CaseResult):
            case = plan_one(case, cpu_target(), RunSettings(allow_python=True))
        return case.findings[0].title if isinstance(case, CaseResult) else ""

    yield mistake_in
    clear_memory_cache()


@pytest.mark.parametrize("way", NAMING_A_FILE)
def test_a_file_outside_is_refused_unless_its_folder_is_allowed(mistake_in, tmp_path, way):
    confine_specs([tmp_path / "other"])
    assert mistake_in(NAMING_A_FILE[way]) == ""
    confine_specs([])  # the module is in the disk cache by now
    assert OUTSIDE in mistake_in(NAMING_A_FILE[way])


@pytest.mark.parametrize(
    ("lines", "title"),
    [
        ('#include "OTHER/kernels.cu"', OUTSIDE),
        ("#include_next <OTHER/kernels.cu>", OUTSIDE),
        ('%:define NAME "OTHER/kernels.cu"\n%:include NAME', OUTSIDE),
        ("#define TEXT(x) #x\n#include TEXT(OTHER/kernels.cu)", "cannot tell which file"),
    ],
)
def test_a_header_that_the_compiler_would_open_by_itself_is_refused(mistake_in, tmp_path, lines, title):
    confine_specs([])
    assert title in mistake_in(including(lines.replace("OTHER", str(tmp_path / "other"))))


def test_a_directive_in_a_cpp_argument_is_refused(mistake_in):
    confine_specs([])
    argument = '{cpp: "(\\n#include \\"link/x.h\\"\\n)"}'
    assert "does not take `#`" in mistake_in(changed("[x, amount, n]", f"[x, {argument}, n]"))
