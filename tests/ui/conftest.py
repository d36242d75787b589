"""One server for all of these tests. Its folder is emptied after each."""

import shutil
import textwrap

import pytest

from tests.execute.specs import eventually
from tests.ui.serving import serving


@pytest.fixture(scope="session")
def readable(tmp_path_factory):
    """A folder outside the served one, which specs may read."""
    return tmp_path_factory.mktemp("readable")


@pytest.fixture(scope="session")
def _server(tmp_path_factory, readable):
    folder = tmp_path_factory.mktemp("served")
    (folder / "from-ci").mkdir()
    with serving(folder, "--pending", folder / "from-ci", "--allow-read", readable) as server:
        yield server


@pytest.fixture
def ui(_server):
    yield _server
    _server.post("stop")
    eventually(lambda: (_server.progress() or {}).get("ended", True))
    for path in _server.folder.iterdir():
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


@pytest.fixture
def put(ui):
    """Write dedented text to a file of the served folder."""

    def put(name, text):
        (ui.folder / name).write_text(textwrap.dedent(text).lstrip("\n"))
        return ui.folder / name

    return put


@pytest.fixture
def page(browser, ui):
    """A tab, which may raise no error and ask no other server for anything."""
    from playwright.sync_api import expect

    expect.set_options(timeout=90_000)
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.set_default_timeout(90_000)
    errors, requests = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))
    yield page
    page.close()
    assert not errors
    assert [url for url in requests if not url.startswith((ui.origin, "data:"))] == []
