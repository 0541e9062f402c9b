"""The folders that TensorBoard was asked to show."""

import os
import re
import time
from typing import NamedTuple

from xplainer.program import is_address

_PROFILE_PATH = re.compile(r"plugins/profile/|\.xplane\.|\.trace\.json|/profiler/")
_GLANCE_SECONDS = 0.1


class Folder(NamedTuple):
    prefix: str
    path: str

    @property
    def is_remote(self) -> bool:
        return is_address(self.path)


def served_folders(logdir: str, logdir_spec: str) -> list[Folder]:
    """`logdir_spec` is a comma-separated list of `DIR` or `NAME:DIR`."""
    if logdir:
        return [Folder("", _resolved(logdir))]
    folders = []
    for item in filter(None, logdir_spec.split(",")):
        is_named = ":" in item and not item.startswith("/") and not is_address(item)
        prefix, path = item.split(":", 1) if is_named else ("", item)
        folders.append(Folder(prefix, _resolved(path)))
    return folders


def _resolved(path: str) -> str:
    path = path.removeprefix("file://")
    return path if is_address(path) else os.path.abspath(os.path.expanduser(path))


def may_hold_profiles(folders: list[Folder]) -> bool:
    """A glance at the names. True also if there are too many to look through."""
    deadline = time.monotonic() + _GLANCE_SECONDS
    for folder in folders:
        for parent, _, names in os.walk(folder.path, followlinks=True):
            if time.monotonic() > deadline:
                return True
            if any(_PROFILE_PATH.search(f"{parent}/{name}") for name in names):
                return True
    return False
