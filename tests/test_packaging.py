"""Installed away from the checkout, specrun has every file that it needs."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent

SPEC = """
    modules:
      main: {template: map, with: {to: y, formula: 2 * x}}
    buffers:
      x: {type: i32, values: [1, 2]}
      y: {like: x}
    expect:
      y: [2, 4]
    """


def pip(*arguments):
    offline = ("--quiet", "--no-deps", "--no-index", "--no-build-isolation")
    subprocess.run([sys.executable, "-m", "pip", *arguments, *offline], check=True)


def wheel(folder):
    pip("wheel", ROOT, "--wheel-dir", folder)
    return next(folder.glob("*.whl"))


def git_url(folder):
    if not (ROOT / ".git").exists() or subprocess.run(["git", "rev-parse", "HEAD"], cwd=ROOT).returncode:
        pytest.skip("needs a git checkout with a commit")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("origin", [wheel, git_url])
def test_an_installed_copy_runs_a_spec(origin, tmp_path, write, monkeypatch):
    pytest.importorskip("hatchling")
    site = tmp_path / "site"
    pip("install", origin(tmp_path), "--target", site)
    write("spec.yaml", SPEC)

    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)

    def run(*arguments):
        return subprocess.check_output([sys.executable, *arguments], cwd=tmp_path, text=True)

    assert run("-c", "import specrun; print(specrun.__file__)").startswith(str(site))
    assert "1 passed" in run(
        site / "bin/specrun", "apply", "spec.yaml", "--device", "cpu", "--html", "r.html"
    )
    assert "$schema" in run(site / "bin/specrun", "schema")
