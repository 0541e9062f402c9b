"""Finds the native program that this package carries, and tells what it cannot read."""

import os

_BUNDLED = os.path.join(os.path.dirname(__file__), "bin", "xplainer")


def program_path() -> str:
    """The program's path: `XPLAINER_PROGRAM` if that is set, or else the bundled one."""
    return os.environ.get("XPLAINER_PROGRAM") or _BUNDLED


def is_address(path: str) -> bool:
    """Whether it is an fsspec address, such as s3://bucket/logs, which the program cannot read."""
    scheme, separator, _ = path.partition("://")
    letters = scheme.replace("::", "").replace("+", "").replace("_", "")
    return bool(separator) and letters.isalnum()
