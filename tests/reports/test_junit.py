from xml.etree.ElementTree import fromstring, parse

import pytest

from specrun.reports.junit import junit_report
from specrun.results import CaseResult, Finding, RunResult
from specrun.target import cpu_target
from tests.execute import specs

pytestmark = pytest.mark.in_process


def test_each_status_has_its_element_and_its_count(write, command, tmp_path):
    specs.suite(write, a=specs.sizes(1, 2), b=specs.FAILS, c=specs.BROKEN, d=specs.SKIPS, e=specs.XFAILS)
    command("apply", ".", "--junit", "reports/junit.xml")
    root = parse(tmp_path / "reports/junit.xml").getroot()
    assert root.attrib.items() >= {"tests": "6", "failures": "1", "errors": "1", "skipped": "2"}.items()
    cases = [
        (case.get("classname"), case.get("name"), [part.tag for part in case])
        for case in root.iter("testcase")
    ]
    assert cases == [
        ("a", "a[n=1]", []),
        ("a", "a[n=2]", []),
        ("b", "b", ["failure"]),
        ("c", "c", ["error"]),
        ("d", "d", ["skipped"]),
        ("e", "e", ["skipped"]),
    ]
    failure = root.find(".//failure")
    assert failure.get("type") == "mismatch" and "x: {formula: x + 1}" in failure.text


def test_any_text_gives_well_formed_xml():
    evil = '<a b="&">]]>\x00\x1b\ud800\uffff'
    case = CaseResult(evil, evil, "failed", (Finding("trap", evil, detail=evil),), printed=evil)
    root = fromstring(junit_report(RunResult(cpu_target(), (case,))).encode())
    assert root.find(".//testcase").get("name") == '<a b="&">]]>\\x00\\x1b\\ud800\\uffff'


def test_a_run_without_its_device_is_not_green():
    root = fromstring(junit_report(RunResult(None, (), message="There is no GPU.")).encode())
    assert root.get("errors") == "1" and root.find(".//error").get("message") == "There is no GPU."


def test_the_file_and_each_of_its_texts_stay_within_the_limits_of_gitlab():
    finding = Finding("assertion", "t" * 5000, detail="first" + "&" * 200_000 + "last")
    cases = [CaseResult(f"a[{k}]", "a.yaml", "failed", (finding,)) for k in range(40)]
    cases.append(CaseResult("b", "b.yaml", "passed", printed="x" * 11_000_000))
    document = junit_report(RunResult(cpu_target(), tuple(cases))).encode()
    root = fromstring(document)
    assert len(document) < 30e6 and max(len(each.text or "") for each in root.iter()) < 10e6
    assert [("first" in each.text, "last" in each.text) for each in root.iter("failure")] == [
        (True, True)
    ] * 40
