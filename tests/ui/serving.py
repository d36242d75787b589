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
    process: subprocess.Popen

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

    def start(self, *specs, device="cpu"):
        assert self.post("run", device=device, specs=specs) is None

    def progress(self):
        return self.get("state")["run"]

    def run(self, *specs):
        self.start(*specs)
        eventually(lambda: self.progress()["ended"])

    def statuses(self):
        return {case["id"]: case["status"] for spec in self.get("suite") for case in spec["cases"]}


@contextmanager
def serving(folder, *options, exit_code=0):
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
            yield Served(Path(folder), found[1], found[2], server)
        finally:
            server.send_signal(signal.SIGINT)
            try:
                server.wait(30)
            finally:
                server.kill()
    assert server.returncode == exit_code
