"""memory_viewer, and graph_viewer's text and neighbours."""

import json
import re
import shutil

import pytest

from tests.support.captures import capture, xspace_files
from tests.support.comparison import Rule, compare
from tests.support.program import convert, run
from tests.xprof_comparison.cost_defects import stored_modules

CAPTURES = [
    "jax08-rocm-mi300-conv-8gpu",
    "jax-rocm-gfx950-fused-attention",
    "jax-tpu-v6e-4chip-inference",
    "jax010-tpu-v6e-pallas",
    "jax-cpu-mlp",
    "jax-cpu-decode",
    "jax-cpu-two-hosts",
]


class Session:
    """XProf serves modules only from files that listing its tools writes beside the capture."""

    def __init__(self, file, folder):
        from xprof.convert import raw_to_tool_data

        self.file, self.modules = file, stored_modules(file)
        self._copies = [str(shutil.copyfile(file, folder / file.name))]
        self._convert = raw_to_tool_data.xspace_to_tool_data
        raw_to_tool_data.xspace_to_tool_names(self._copies)
        self.listed = [
            path.name.removesuffix(".hlo_proto.pb") for path in folder.glob("*_proto.pb")
        ]

    def memory(self, module):
        params = {"module_name": module, "memory_space": "0"}
        theirs = self._convert(self._copies, "memory_viewer", params)[0]
        return convert("memory_viewer", self.file, **params), json.loads(theirs)

    def graph(self, **params):
        theirs = self._convert(self._copies, "graph_viewer", {"graph_viewer_options": params})[0]
        flags = [f"--param={key}={value}" for key, value in params.items()]
        ours = run("convert", "graph_viewer", self.file, *flags).stdout
        return ours, theirs if isinstance(theirs, str) else theirs.decode()


@pytest.fixture(scope="module", params=CAPTURES)
def session(request, tmp_path_factory):
    return Session(xspace_files(capture(request.param))[0], tmp_path_factory.mktemp("modules"))


def by_buffer(view):
    """XProf's order of allocations, and with it positions and colours, varies from run to run."""
    objects, by_size = view.get("maxHeap", []), view.pop("maxHeapBySize", [])
    assert [objects[index] for index in view.pop("bySizeToMaxHeap", [])] == by_size
    assert [by_size[index] for index in view.pop("maxHeapToBySize", [])] == objects
    view["sizes"] = [each["logicalBufferSizeMib"] for each in by_size]
    lists = {
        "maxHeap": "logicalBufferId",
        "bufferBlocks": "logicalBufferId",
        "indefiniteLifetimes": "id",
    }
    for name, key in lists.items():
        view[name] = {
            each.get(key): {k: v for k, v in each.items() if k not in ("numbered", "color")}
            for each in view.get(name, [])
        }
    return view


def test_module_list(session):
    listed = run("convert", "graph_viewer", session.file, "--param=type=module_list").stdout
    assert listed.split(",") == sorted(session.listed)


def test_memory_viewer(session):
    for module in session.modules:
        compare("memory_viewer vs XProf", *map(by_buffer, session.memory(module)))


def resolved_lines(text, parent_offset):
    """XProf renumbers stack frames, so each instruction gets its whole stack instead."""
    tables = {
        title: dict(line.split(" ", 1) for line in body.splitlines())
        for title, body in re.findall(r"^(F\w+s|StackFrames)\n((?:\d.*\n)+)", text, re.MULTILINE)
    }

    def stack(match):
        frames, frame = [], match[1]
        while frame != "0":
            location, parent = re.findall(r"\d+", tables["StackFrames"][frame])
            file, function, *place = re.findall(r"\d+", tables["FileLocations"][location])
            frames.append((tables["FileNames"][file], tables["FunctionNames"][function], place))
            frame = str(int(parent) - parent_offset)
        return str(frames)

    lines = (line for line in text.splitlines() if not re.match(r"\d+ ", line))
    return [re.sub(r"stack_frame_id=(\d+)", stack, line) for line in lines]


TEXT_RULES = [
    Rule(
        "XProf drops an obsolete key of the backend config",
        "*",
        lambda d: d.ours.replace('"wait_on_operation_queues":[],', "") == d.theirs,
    ),
    Rule(
        "XProf loses replica groups that are stored in the old iota form",
        "*",
        lambda d: re.sub(r"(?<=replica_groups=)\[\S*<=\S*(?=,)", "{}", d.ours) == d.theirs,
    ),
]


@pytest.mark.parametrize(("form", "show_metadata"), [("short_txt", 0), ("long_txt", 1)])
def test_module_text(session, form, show_metadata):
    for module in session.modules:
        ours, theirs = session.graph(type=form, module_name=module, show_metadata=show_metadata)
        compare(
            "module text vs XProf", resolved_lines(ours, 0), resolved_lines(theirs, 1), TEXT_RULES
        )


def test_adjacent_nodes(session):
    name, module = max(session.modules.items(), key=lambda entry: entry[1].ByteSize())
    entry = next(each for each in module.computations if each.id == module.entry_computation_id)
    for instruction in entry.instructions[-8:]:
        pair = session.graph(type="adj_nodes", module_name=name, node_name=instruction.name)
        ours, theirs = map(json.loads, pair)
        by_opcode = Rule(
            "XProf recognises get-tuple-element by its name",
            "consumer*|operand*",
            lambda d, theirs=theirs: any(
                each["opcode"] == "get-tuple-element"
                for each in theirs[d.path[0].split("_")[0].rstrip("s") + "s"]
            ),
        )
        compare("adjacent nodes vs XProf", ours, theirs, [by_opcode])
