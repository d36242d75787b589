"""A pytest plugin that collects specs as tests. Until it is enabled, it only adds its options."""

import pytest

_SWITCHES = {
    "update": "record goldens that are missing, stale or failing",
    "allow-python": "let Triton modules and `python` expectations run their code",
    "sanitize": "on a GPU, run under compute-sanitizer",
    "fail-on-skip": "count a skipped case as failed",
    "strict": "count a case with a warning as failed",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("specrun", "GPU kernel tests in YAML")
    group.addoption("--specrun", action="store_true", help="collect each case of each spec as a test")
    group.addoption("--specrun-device", metavar="DEVICE", help="auto, cuda, cuda:N or cpu")
    group.addoption("--specrun-set", metavar="NAME=VALUE", action="append", help="replace a param")
    for name, text in _SWITCHES.items():
        group.addoption(f"--specrun-{name}", action="store_true", help=text)
    parser.addini("specrun", "collect specs, as with --specrun", type="bool", default=False)


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("specrun") or config.getini("specrun"):
        from specrun.pytest_plugin.collect import SpecPlugin

        config.pluginmanager.register(SpecPlugin(config), "specrun-collect")
