"""The locations of the files that ship with specrun, and of its cache."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel holds templates/ and schemas/ inside the package, and a checkout beside it.
_ROOT = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

TEMPLATES = _ROOT / "templates"
SCHEMAS = _ROOT / "schemas"


def cache_folder() -> Path:
    if chosen := os.environ.get("SPECRUN_CACHE"):
        return Path(chosen)
    import platformdirs

    return platformdirs.user_cache_path("specrun")
