"""Starts the real `specrun ui`, and calls it as the page does."""

import json
import re
import signal
import subprocess
import sys
import urllib.error
import urllib.parse
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.execute.specs import eventually

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass(frozen=True)
class Served:
    folder: Path
    origin: str
    key: str

    def address(self, screen=""):
        return f"{self.origin}/?key={self.key}#{screen}"

    def send(self, path, body=None, headers=None):
        """The status and the bytes of the answer."""
        try:
            with _DIRECT.open(
                urllib.request.Request(self.origin + path, body, headers or {}), timeout=120
            ) as answer:
                return answer.status, answer.read()
        except urllib.error.HTTPError as error:
            return error.code, error.read()

    def path(self, call, /, **query):
        return f"/api/{call}?{urllib.parse.urlencode({'key': self.key, **query})}"

    def get(self, call, /, **query):
        return json.loads(self.send(self.path(call, **query))[1])

    def post(self, call, /, **body):
        return json.loads(self.send(self.path(call), json.dumps(body).encode())[1])

    def run(self, *specs):
        assert self.post("run", device="cpu", specs=specs) is None
        eventually(lambda: self.get("state")["run"]["ended"])


@contextmanager
def serving(folder, *options):
    command = [
        sys.executable,
        "-m",
        "specrun",
        "ui",
        str(folder),
        "--no-browser",
        "--device",
        "cpu",
        *options,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            found = next(
                filter(None, (re.search(r"(http://\S+)/\?key=(\S+)", line) for line in server.stdout))
            )
            yield Served(Path(folder), found[1], found[2])
        finally:
            server.send_signal(signal.SIGINT)
            try:
                server.wait(30)
            finally:
                server.kill()
    assert server.returncode == 0
