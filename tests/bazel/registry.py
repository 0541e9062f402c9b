"""A registry in a folder, for the modules that Bazel's own tools depend on.

With it the module's test needs no network. `platforms` comes with Bazel; the rest are nearly empty.
"""

import json
import re
import subprocess
from pathlib import Path

from tests.support.program import ROOT

# What Bazel's own BUILD files load while it sets up a shell test.
RULES = {
    "rules_cc": ["cc_library", "cc_toolchain", "cc_toolchain_suite"],
    "rules_python": ["py_binary", "py_test"],
}
EXTENSIONS = {
    "platforms": 'use_repo(use_extension("//host:extension.bzl", "host_platform"), "host_platform")'
}


def installation():
    environment = subprocess.check_output([ROOT / "scripts/env", "bazel"], text=True).strip()
    (tools,) = Path(environment).glob("share/bazel/install/*/embedded_tools")
    return tools.parent


def write_registry(folder):
    """Returns the registry's address."""
    needs = (installation() / "embedded_tools/MODULE.bazel").read_text()
    modules = re.findall(r'bazel_dep\(name = "(.+?)", version = "(.+?)"', needs)
    # The built-in module local_config_platform asks for an older version.
    for name, version in [*modules, ("platforms", "0.0.7")]:
        source = folder / "sources" / name / version
        source.mkdir(parents=True)
        if name == "platforms":
            for entry in (installation() / name).iterdir():
                (source / entry.name).symlink_to(entry)
        if name in RULES:
            package = source / name.removeprefix("rules_")
            package.mkdir()
            (package / "BUILD.bazel").touch()
            (package / "defs.bzl").write_text("".join(f"{r} = native.{r}\n" for r in RULES[name]))
        entry = folder / "modules" / name / version
        entry.mkdir(parents=True)
        module = f'module(name = "{name}", version = "{version}")\n' + EXTENSIONS.get(name, "")
        for place in source, entry:
            (place / "MODULE.bazel").write_text(module)
        (entry / "source.json").write_text(json.dumps({"type": "local_path", "path": str(source)}))
    (folder / "bazel_registry.json").write_text("{}")
    return folder.as_uri()
