"""Checks that a trivial kernel would pass get a warning, and sound ones do not."""

import json
import xml.etree.ElementTree as ET

import pytest

import specrun
from tests.checks.outcomes import only, passes

pytestmark = pytest.mark.in_process

SPEC = """
modules:
  main:
    source: |
      __global__ void k(const float* x, float* y, int n, float a, float b) {
        if (threadIdx.x < n) y[threadIdx.x] = a * x[threadIdx.x] + b;
      }
params: {n: 100, a: 2, b: 0}
buffers:
  x: {type: f32, shape: n, random: {min: 1, max: 2}}
  y: {like: x}
  z: {like: x}
launches:
  - {kernel: k, grid: 1, block: 128, args: [x, y, n, a, b], if: n != 7}
  - {kernel: k, grid: 1, block: 128, args: [x, z, n, a, b], if: n != 7}
"""
GOOD = "z: {formula: a * x + b}"
WEAK = {
    "itself": ("expect: {y: {formula: final(y) + 0}}", "anything at all"),
    "itself beside a good check": (f"expect: {{y: {{formula: 1 * final(y)}}, {GOOD}}}", "anything at all"),
    "wide rtol": (f"expect: {{{GOOD}, y: {{formula: 2 * x, rtol: 1e5}}}}", "only zeros"),
    "wide atol": ("expect: {y: {formula: 2 * x, atol: 2}}", "only copied `x`"),
    "wide same_as": ("expect: {y: {same_as: z, atol: 9}}", "this case"),
    "only an input": ("expect: {x: unchanged}", "did nothing"),
    "assertion on an input": ("assert: all(x > 0)", "did nothing"),
    "all NaN": ("params: {b: nan}\nexpect: {y: {formula: sqrt(-x)}}", "only NaN"),
    "NaN slips through": ("assert: not any(abs(y - 2 * x) > 0.1)", "only NaN"),
    "empty view": (f"expect: {{'y[5:5]': 1, {GOOD}}}", "view is empty"),
    "empty buffer": ("params: {n: 0}\nexpect: {y: {formula: 2 * x}}", "did nothing"),
    "no launch": ("params: {n: 7}\nexpect: {x: {formula: x}}", "launches no kernel"),
    "not negative": ("assert: all(y >= 0)", "this case"),
    "same sum": ("params: {a: 1}\nassert: close(sum(y), sum(x))", "only copied `x`"),
    "same items": ("params: {a: 1}\nexpect: {y: {formula: sort(x), order: any}}", "only copied `x`"),
    "data that gives zeros": ("params: {a: 0}\nexpect: {y: {formula: a * x}}", "only zeros"),
    "data that gives a copy": ("params: {a: 1}\nexpect: {y: {formula: abs(x)}}", "only copied `x`"),
    "silence": ("expect_printed: []", "did nothing"),
    "every case": ("matrix: {a: [2, 3]}\nexpect: {x: unchanged}", "did nothing"),
}
SOUND = {
    "formula": "expect: {y: {formula: 2 * x}}",
    "copy": "params: {a: 1}\nexpect: {y: {formula: x}}",
    "copy with a tolerance": "params: {a: 1}\nexpect: {'y[:9]': {formula: 'x[:9]', atol: 0.1}}",
    "copy by same_as": "params: {a: 1}\nexpect: {y: {same_as: x}}",
    "copy by assertion": "params: {a: 1}\nassert: all(y == x)",
    "clear": "params: {a: 0}\nexpect: {y: 0, 'z[:2]': [0, 0]}",
    "clear by assertion": "params: {a: 0}\nassert: max(abs(y)) == 0",
    "two kernels": "expect: {y: {same_as: z}}",
    "loose checks beside a good one": f"expect: {{x: unchanged, {GOOD}}}\nassert: all(y >= 0)",
    "assertions that add up": "assert: ['all(y >= 0)', 'sum(y) > sum(x)']",
    "degenerate cases of a matrix": "matrix: {n: [0, 5], a: [0, 1, 2]}\nexpect: {y: {formula: a * x}}",
    "a view that is empty in one case": "matrix: {n: [5, 9]}\nexpect: {'y[5:]': {formula: '2 * x[5:]'}}",
    "allowed": "allow: [weak_check]\nexpect: {x: unchanged}",
}


@pytest.fixture
def cases_of(write, tmp_path, device):
    """Run many variants of the spec at once, and return the cases of each."""

    def cases_of(variants, **options):
        write("_base.yaml", SPEC)
        paths = {
            name: str(write(f"{name}.yaml", f"extends: _base.yaml\n{text}"))
            for name, text in variants.items()
        }
        cases = specrun.apply(paths.values(), device=device, **options).cases
        return {name: [case for case in cases if case.spec == path] for name, path in paths.items()}

    return cases_of


def test_a_check_that_a_trivial_kernel_passes_gets_a_warning(cases_of):
    for name, cases in cases_of({name: text for name, (text, _) in WEAK.items()}).items():
        assert cases, name
        for case in cases:
            assert [(each.kind, WEAK[name][1] in each.title) for each in passes(case).warnings] == [
                ("weak_check", True)
            ], name


def test_sound_specs_pass_under_strict(cases_of):
    for name, cases in cases_of(SOUND, strict=True).items():
        assert [passes(case) for case in cases], name


def test_a_degenerate_case_is_clean_when_it_is_run_alone(cases_of):
    (cases,) = cases_of({"m": SOUND["degenerate cases of a matrix"]}, strict=True, keywords="n=0").values()
    assert [case.status for case in cases] == ["passed"] * 3


@pytest.mark.parametrize(
    ("nudge", "warns"), [("0", True), ("0x80000", True), ("0x7ffff + (b >> 20 & 1)", False)]
)
def test_many_8_bit_floats_that_are_a_step_off_get_a_warning(launch, nudge, warns):
    source = f"""__global__ void k(const unsigned* x, unsigned char* y) {{
      unsigned b = x[threadIdx.x]; y[threadIdx.x] = (b + {nudge} >> 20) - 960; }}"""
    rest = """
        buffers: {x: {type: f32, shape: 64, formula: 2 + i / 16}, y: {type: f8e4m3, shape: 64}}
        launches: [{kernel: k, grid: 1, block: 64, args: [{cast: x}, {cast: y}]}]
        expect: {y: {formula: x%s}}"""
    assert [each.kind for each in passes(launch(source, rest % "")).warnings] == ["mismatch"] * warns
    assert not passes(launch(source, rest % ", ulp: 1")).warnings


def test_a_warning_is_in_every_report_and_fails_only_under_strict(write, command, tmp_path):
    spec = write("weak.yaml", SPEC + WEAK["only an input"][0])
    run = command("apply", "weak.yaml", "--device=cpu", "--json=r.json", "--junit=r.xml", "--html=r.html")
    assert (
        run.returncode == 0
        and "warning weak: this case" in run.stdout
        and "1 passed, 1 warning" in run.stdout
    )
    report = json.loads((tmp_path / "r.json").read_text())
    assert [each["kind"] for each in report["warnings"]] == ["weak_check"]
    assert report["cases"][0]["warnings"] == report["warnings"] and not report["cases"][0]["findings"]
    assert "did nothing" in ET.parse(tmp_path / "r.xml").findtext(".//system-out")
    assert "did nothing" in (tmp_path / "r.html").read_text()

    assert only(specrun.apply(spec, device="cpu", strict=True).cases[0], "weak_check").is_warning
    run = command("check", "weak.yaml", "--strict")
    assert run.returncode == 1 and "rerun: specrun apply weak.yaml --strict" in run.stdout
