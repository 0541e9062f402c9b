"""XProf's answers, the reference of the comparison."""

import json
import shutil
import tempfile


def xprof_bytes(files, tool, **params):
    """XProf's answer, or None. It gets fresh copies, since it caches wrongly beside a capture."""
    from xprof.convert import raw_to_tool_data

    with tempfile.TemporaryDirectory() as folder:
        copies = [shutil.copyfile(file, f"{folder}/{file.name}") for file in files]
        return raw_to_tool_data.xspace_to_tool_data(copies, tool, params)[0]


def xprof_json(files, tool, **params):
    data = xprof_bytes(files, tool, **params)
    assert data is not None, f"XProf failed on {tool} of {files}"
    return json.loads(data) if data else None
