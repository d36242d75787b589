"""Tell specs from the other YAML files of a project, such as mkdocs.yml or docker-compose.yml."""

from __future__ import annotations

import re
from pathlib import Path

from specrun.encoding import decode_text

_KEYS_OF_SPECS_ONLY = {"launches", "buffers", "expect", "expect_fault", "expect_printed"}
_KEYS_OF_OTHERS_TOO = {"modules", "params", "matrix", "cases", "arrays", "let", "assert", "extends"}
_KEY = re.compile(r"""^([ \t]*)["']?(\w+)["']?[ \t]*:""", re.MULTILINE)
_KEY_IN_BRACES = re.compile(r"""[{,]\s*["']?(\w+)["']?\s*:""")
_EXTENDS_A_FILE = re.compile(r"""^[ \t]*extends:[^:]*\.ya?ml\b""", re.MULTILINE)
_MAX_BYTES = 32 << 20


def looks_like_spec(path: Path) -> bool:
    """Whether a file has a spec's keys at its top level. It is not parsed, so a broken spec still counts."""
    try:
        if path.stat().st_size > _MAX_BYTES:
            return False
        text = decode_text(path.read_bytes())
    except OSError:
        return True  # Loading it reports why it cannot be read.
    found = _KEY.findall(text)
    margin = min((indent for indent, _ in found), key=len, default="")
    keys = {key for indent, key in found if indent == margin}
    if re.match(r"(?:\s|#[^\n]*\n|---)*\{", text):
        keys.update(_KEY_IN_BRACES.findall(text))
    extends_a_spec = "extends" in keys and _EXTENDS_A_FILE.search(text)
    return bool(keys & _KEYS_OF_SPECS_ONLY or len(keys & _KEYS_OF_OTHERS_TOO) > 1 or extends_a_spec)
