"""Imports go one way, as docs/architecture.md lays out, and no two classes share a name.

Imports inside functions count like any other. An import under `if TYPE_CHECKING:` counts in every rule about
packages. It is ignored only for cycles between single modules: it never runs, and two types may refer to each
other.
"""

import ast
import graphlib
import subprocess
import sys
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

RUNNER = Path(__file__).parent.parent / "runner"

BASE = {
    "cgroups",
    "confinement",
    "dtypes",
    "encoding",
    "file_versions",
    "files",
    "resources",
    "results",
    "target",
    "tolerance",
    "value_tables",
    "values",
}
PLANNING = {"formula", "sheets", "spec", "data", "ptx", "kernels", "plan"}
RUNNING = PLANNING | {"devices", "checks", "execute"}
TOOLS = {"bench", "explain", "explore", "export", "mutate", "scaffold"}

MAY_IMPORT = {
    **dict.fromkeys(BASE, frozenset()),
    "formula": set(),
    "ptx": set(),
    "reports": set(),
    "sheets": set(),
    "spec": {"formula", "sheets"},
    "data": {"formula", "sheets", "spec"},
    "kernels": {"formula", "spec", "data", "ptx"},
    "plan": PLANNING,
    "devices": {"checks", "data", "ptx", "kernels", "plan"},
    "checks": PLANNING - {"spec"},
    "execute": RUNNING,
    "coverage": RUNNING,
    **dict.fromkeys(TOOLS, RUNNING | {"coverage", "reports"}),
    **dict.fromkeys(("ui", "pytest_plugin", "__init__"), RUNNING | TOOLS | {"reports"}),
    "record": RUNNING | {"scaffold"},
    "cli": RUNNING | TOOLS | {"coverage", "record", "reports", "ui"},
    "__main__": {"cli"},
}

# Every subpackage is listed, with the subpackages beside it that it may import.
SUBPACKAGES = {
    "checks.outputs": set(),
    "checks.comparison": {"outputs"},
    "checks.expected": {"outputs", "comparison"},
    "checks.diagnostics": {"outputs", "comparison", "expected"},
    "checks.kinds": {"outputs", "comparison", "expected", "diagnostics"},
    "checks.weakness": {"outputs", "comparison", "expected", "diagnostics", "kinds"},
    "checks.goldens": {"outputs", "comparison", "expected", "diagnostics", "kinds"},
    "scaffold.sheets": set(),
    "devices.cuda": set(),
    "devices.cpu": set(),
    "devices.cpu.codegen": set(),
    "devices.cpu.runtime": {"codegen"},
    "devices.cpu.runtime.check": set(),
    "devices.cpu.runtime.sched": {"check"},
    "devices.cpu.runtime.wide": {"check", "sched"},
    "devices.cpu.lowering": {"codegen", "runtime"},
    "devices.cpu.lowering.wide": set(),
    "devices.cpu.isa": {"codegen", "runtime", "lowering"},
    "devices.cpu.isa.arithmetic": set(),
    "devices.cpu.isa.instructions": {"arithmetic"},
    "devices.cpu.isa.matrix": {"arithmetic"},
    "devices.cpu.isa.images": {"arithmetic", "instructions"},
    "devices.cpu.host": {"codegen", "runtime", "lowering", "isa"},
    "devices.cpu.host.wide": set(),
    "devices.cpu.diagnostics": {"runtime", "host"},
    "execute.case": set(),
    "execute.workers": {"case"},
    "execute.dask": {"case", "workers"},
    "execute.suite": {"case", "workers", "dask"},
    "explore.inputs": set(),
    "explore.rounding": set(),
    "formula.parsing": set(),
    "formula.library": {"parsing"},
    "formula.evaluation": {"parsing", "library"},
    "formula.cuda": {"parsing", "library", "evaluation"},
    "kernels.compiler": set(),
    "kernels.cpp": {"compiler"},
    "kernels.reflection": {"compiler"},
    "kernels.builders": {"compiler", "cpp", "reflection"},
    "kernels.templates": set(),
    "kernels.triton": {"compiler", "reflection"},
    "ptx.analysis": set(),
    "record.capture": set(),
    "record.specs": set(),
    "reports.html": set(),
    "ui.editing": set(),
    "spec.document": set(),
    "spec.models": {"document"},
}

# What only these packages or modules may import. All others reach a device through `devices.protocol`.
ONLY_IMPORTED_BY = {
    "cupy": ("specrun.devices.cuda",),
    "llvmlite": ("specrun.devices.cpu",),
    "triton": ("specrun.kernels.triton",),
    "specrun.devices.cpu": ("specrun.devices.cpu", "specrun.execute.workers.main"),
}


class Import(NamedTuple):
    """Dotted names. The module of a package itself ends in `.__init__`."""

    importer: str
    imported: str
    is_for_types: bool


@cache
def modules_in(root):
    return {
        ".".join(("specrun", *path.relative_to(root).with_suffix("").parts)): ast.parse(
            path.read_text("utf-8")
        )
        for path in sorted(root.rglob("*.py"))
    }


@cache
def imports_in(root):
    modules, found = modules_in(root), []
    for importer, tree in modules.items():
        nodes = list(ast.walk(tree))
        guards = [
            node for node in nodes if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
        ]
        for_types = {node for guard in guards for statement in guard.body for node in ast.walk(statement)}
        for node in (node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)):
            assert not getattr(node, "level", 0), f"{importer} has a relative import"
            for alias in node.names:
                name = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                parent = name.rpartition(".")[0]
                candidates = (name, f"{name}.__init__", parent, f"{parent}.__init__")
                imported = next((each for each in candidates if each in modules), name)
                if imported != importer:
                    found.append(Import(importer, imported, node in for_types))
    return found


def sibling_imports(root):
    """Each import within specrun, with the two entries of one folder that it leads from and to."""
    for each in imports_in(root):
        if each.imported in modules_in(root):
            source, target = each.importer.split(".")[1:], each.imported.split(".")[1:]
            depth = next(n for n, (a, b) in enumerate(zip(source, target, strict=False), 1) if a != b)
            yield each, ".".join(source[:depth]), ".".join(target[:depth])


def import_cycle(root):
    """A cycle among the modules and subpackages of one folder. Any cycle of modules shows as one of these."""
    graph = defaultdict(set)
    for each, source, target in sibling_imports(root):
        is_between_modules = {f"specrun.{source}", f"specrun.{target}"} <= modules_in(root).keys()
        if not (each.is_for_types and is_between_modules):
            graph[source].add(target)
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return set(error.args[1])
    return None


def shared_class_names(root):
    homes = defaultdict(list)
    for module, tree in modules_in(root).items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef):
                homes[node.name.lstrip("_")].append(module)
    return {name: modules for name, modules in homes.items() if len(modules) > 1}


def is_within(name, package):
    return f"{name}.".startswith(f"{package}.")


def test_each_part_imports_only_those_below_it():
    assert [
        each
        for each, source, target in sibling_imports(RUNNER)
        if "." not in source and target not in BASE | MAY_IMPORT[source]
    ] == []


def test_each_subpackage_imports_only_those_below_it():
    folders = {path.parent.relative_to(RUNNER).parts for path in RUNNER.glob("*/*/**/*.py")}
    assert {".".join(folder) for folder in folders} == SUBPACKAGES.keys()
    assert [
        each
        for each, source, target in sibling_imports(RUNNER)
        if source in SUBPACKAGES
        and target in SUBPACKAGES
        and target.split(".")[-1] not in SUBPACKAGES[source]
    ] == []


@pytest.mark.parametrize("package", ONLY_IMPORTED_BY)
def test_a_device_and_its_libraries_stay_behind_the_protocol(package):
    importers = {each.importer for each in imports_in(RUNNER) if is_within(each.imported, package)}
    allowed = ONLY_IMPORTED_BY[package]
    assert importers
    assert [name for name in importers if not any(is_within(name, each) for each in allowed)] == []


def test_there_is_no_import_cycle():
    assert import_cycle(RUNNER) is None


def test_no_two_classes_share_a_name():
    assert shared_class_names(RUNNER) == {}


@pytest.mark.parametrize(
    ("files", "cycle"),
    [
        ({"a": "import specrun.b", "b": "def f():\n    from specrun.a import g"}, {"a", "b"}),
        ({"a": "import specrun.b", "b": "if TYPE_CHECKING:\n    from specrun.a import A"}, None),
        ({"p/a": "from specrun.q import b", "p/c": "", "q/b": "", "q/d": "import specrun.p.c"}, {"p", "q"}),
        ({"p/a": "import specrun.q.b", "q/b": "if TYPE_CHECKING:\n    import specrun.p.a"}, {"p", "q"}),
    ],
)
def test_a_cycle_would_be_found(tmp_path, write, files, cycle):
    for name, text in files.items():
        write(f"{name}.py", text)
    assert import_cycle(tmp_path) == cycle


def test_a_shared_class_name_would_be_found(tmp_path, write):
    write("a.py", "class Row: ...\nclass Other: ...")
    write("b.py", "def f():\n    class _Row: ...")
    assert shared_class_names(tmp_path) == {"Row": ["specrun.a", "specrun.b"]}


@pytest.mark.parametrize(
    ("modules", "slow"),
    [
        (
            "specrun, specrun.cli.app; specrun.cli.app.build_app()",
            {"numpy", "pydantic", "cupy", "llvmlite", "jinja2", "starlette", "hypothesis"},
        ),
        ("specrun.execute.case.run_case, specrun.devices.cpu.device", {"pydantic", "cupy", "ml_dtypes"}),
        ("specrun.plan.build", {"cupy", "hypothesis", "llvmlite", "jinja2", "ml_dtypes"}),
    ],
)
def test_a_process_imports_nothing_slow_that_it_does_not_need(modules, slow):
    code = f"import sys, {modules}; print(*sys.modules)"
    assert not slow.intersection(subprocess.check_output([sys.executable, "-c", code], text=True).split())
