def kinds(case):
    return [finding.kind for finding in case.findings]


def passes(case):
    assert case.status == "passed", "\n".join(finding.message for finding in case.findings)
    return case


def only(case, kind):
    """The case's one finding, which is of this kind."""
    assert kinds(case) == [kind], "\n".join(finding.message for finding in case.findings)
    return case.findings[0]
