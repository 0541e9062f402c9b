"""Finds the native program that this package carries."""

import os

_BUNDLED = os.path.join(os.path.dirname(__file__), "bin", "xplainer")


def program_path() -> str:
    """The program's path: `XPLAINER_PROGRAM` if that is set, or else the bundled one."""
    return os.environ.get("XPLAINER_PROGRAM") or _BUNDLED
