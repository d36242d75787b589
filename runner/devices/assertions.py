"""Read the message of a kernel's failed `assert`."""

import re

_ONLY_A_MESSAGE = re.compile(r'(?:!|(?:0|false) *&& *)"([^"]+)"')


def message_in(condition: str) -> str | None:
    """The text of `assert(!"text")` or `assert(0 && "text")`, which is how C code stops with a message."""
    found = _ONLY_A_MESSAGE.fullmatch(condition)
    return found[1] if found else None
