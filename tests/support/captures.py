"""Where the tests' captures are: ours in the project, and more in ../shared if that exists."""

import json
import os
from pathlib import Path

import pytest

from tests.support.program import ROOT

OWN = ROOT / "tests/captures"
SHARED = Path(os.environ.get("XPLAINER_SHARED", ROOT.parent / "shared"))
needs_shared = pytest.mark.skipif(not SHARED.exists(), reason="../shared is absent")


def capture(name):
    """The session folder of that name. Skips the test if only ../shared would have it."""
    for parent in (
        OWN,
        SHARED / "captures/recorded",
        SHARED / "captures/public",
        SHARED / "captures/workloads",
    ):
        if (parent / name).exists():
            return parent / name
    if not SHARED.exists():
        pytest.skip("../shared is absent")
    raise FileNotFoundError(name)


def xspace_files(folder):
    return sorted(folder.glob("*.xplane.pb"))


def xspace_sessions():
    """Parameters for a test over every session folder of readable XSpace files."""
    folders = [*SHARED.glob("captures/*/*"), *OWN.iterdir()]
    by_name = {folder.name: folder for folder in folders if xspace_files(folder)}
    by_name.pop("odd-tpu-utf8-mangled", None)
    sessions = [pytest.param(folder, id=name) for name, folder in sorted(by_name.items())]
    if not SHARED.exists():
        sessions.append(pytest.param(None, id="shared", marks=needs_shared))
    return sessions


def facts(folder, host="cpu-0"):
    """What the recording program planted and measured itself."""
    return json.loads((folder / f"{host}.facts.json").read_text())
