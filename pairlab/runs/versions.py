"""Record which code made a run, and tell when it is not the code that is running now."""

import hashlib
import platform
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pairlab.version import __version__

LIBRARIES = ("torch", "transformers", "accelerate", "peft", "datasets", "evaluate")
ROOT = Path(__file__).parents[2]
PACKAGES = ("data_utils", "modeling", "pairlab")


@cache
def code_version() -> str:
    """Hash pairlab's source. The release's number would not tell an edited clone from the original."""
    digest = hashlib.sha256()
    names = [path.relative_to(ROOT).as_posix() for name in PACKAGES for path in (ROOT / name).rglob("[!.]*.py")]
    for name in sorted(names):
        digest.update((ROOT / name).read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:12]


def current_versions() -> dict[str, str]:
    """Return the versions of pairlab, its source, Python and the libraries that decide a result."""
    versions = {"pairlab": __version__, "code": code_version(), "python": platform.python_version()}
    for library in LIBRARIES:
        versions[library] = version(library)
    return versions


def code_change(record: Mapping[str, Any]) -> str | None:
    """Describe how the code that made a run differs from the present code, or return None if it is the same."""
    stored = (record.get("versions") or {}).get("code")
    if stored == code_version():
        return None
    return f"other code ({stored or 'an earlier pairlab'}, and now {code_version()})"
