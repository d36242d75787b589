"""Imports go one way, as docs/architecture.md lays out."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

RUNNER = Path(__file__).parent.parent / "runner"

BASE = {"dtypes", "files", "resources", "results", "target", "tolerance", "values"}
PLANNING = {"formula", "spec", "data", "ptx", "kernels", "plan"}
RUNNING = PLANNING | {"devices", "checks", "execute"}
TOOLS = {"bench", "explain", "export", "mutate", "scaffold"}

MAY_IMPORT = {
    **dict.fromkeys(BASE, frozenset()),
    "formula": set(),
    "ptx": set(),
    "reports": set(),
    "spec": {"formula"},
    "data": {"formula", "spec"},
    "kernels": {"formula", "spec", "data", "ptx"},
    "plan": PLANNING,
    "devices": {"checks", "data", "ptx", "kernels", "plan"},
    "checks": PLANNING - {"spec"},
    "execute": RUNNING,
    **dict.fromkeys(TOOLS, RUNNING | {"reports"}),
    **dict.fromkeys(("cli", "pytest_plugin", "__init__"), RUNNING | TOOLS | {"reports"}),
    "__main__": {"cli"},
}


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [(prefix + alias.name).split(".") for alias in node.names]
            yield from (name[1] for name in names if name[0] == "specrun" and len(name) > 1)


def test_each_part_imports_only_those_below_it():
    upward = []
    for path in RUNNER.rglob("*.py"):
        part = path.relative_to(RUNNER).parts[0].removesuffix(".py")
        allowed = {part, *BASE, *MAY_IMPORT[part]}
        upward += [(str(path), other) for other in imported_parts(path) if other not in allowed]
    assert upward == []


@pytest.mark.parametrize(
    ("modules", "slow"),
    [
        ("specrun, specrun.cli.app", {"numpy", "pydantic", "cupy", "llvmlite", "jinja2"}),
        ("specrun.execute.case.run_case, specrun.devices.cpu.device", {"pydantic", "cupy", "ml_dtypes"}),
        ("specrun.plan.build", {"cupy", "llvmlite", "jinja2", "ml_dtypes"}),
    ],
)
def test_a_process_imports_nothing_slow_that_it_does_not_need(modules, slow):
    code = f"import sys, {modules}; print(*sys.modules)"
    assert not slow.intersection(subprocess.check_output([sys.executable, "-c", code], text=True).split())
