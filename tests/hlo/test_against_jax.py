"""Costs, memory and text of freshly compiled programs, against JAX's own figures."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.hlo.programs import nodes
from tests.support.comparison import Rule, compare
from tests.support.program import convert, run

MIB = 2**20
SCAN_TRIPS = 5


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    recorder = Path(__file__).with_name("record_programs.py")
    subprocess.run([sys.executable, recorder, folder], check=True, capture_output=True)
    return folder, json.loads((folder / "facts.json").read_text())


@pytest.fixture(scope="module")
def trees(recording):
    programs = convert("op_profile", recording[0])["byProgram"]["children"]
    return {re.fullmatch(r"jit_(\w+)\(\d+\)", tree["name"])[1]: tree for tree in programs}


def test_matmuls_and_convolutions_have_their_closed_form(recording, trees):
    def matrix_flops(tree):
        leaves = (node for node in nodes(tree) if not node["children"])
        products = (n for n in leaves if re.match("dot|convolution", n["xla"]["category"]))
        return sum(node["metrics"]["rawFlops"] for node in products)

    ours = {name: matrix_flops(tree) for name, tree in trees.items()}
    right = {name: 2 * facts["multiply_adds"] for name, facts in recording[1].items()}
    compare("matrix FLOPs vs closed form", ours, right)


def test_costs_equal_cost_analysis(recording, trees):
    ours, theirs = {}, {}
    for name, facts in recording[1].items():
        metrics, cost = trees[name]["metrics"], facts["cost"]
        ours[name] = {
            "flops": metrics["rawFlops"] / facts["devices"],
            "bytes": metrics["rawBytesAccessedArray"][0] / facts["devices"],
        }
        flops = cost["flops"] + cost.get("transcendentals", 0)
        theirs[name] = {"flops": flops, "bytes": cost["bytes accessed"]}

    # Two copies run before the loop. Its comparison and its tuples are not ops that run.
    once = 2 * 4 * 16 * 64 + 2 * 4
    untraced = (2 * 4 + 1) + 2 * 3 * 8
    rules = [
        Rule(
            "JAX counts a loop's body once",
            "scan/flops",
            lambda d: d.ours == SCAN_TRIPS * (d.theirs - 1),
        ),
        Rule(
            "JAX counts a loop's body once",
            "scan/bytes",
            lambda d: d.ours == once + SCAN_TRIPS * (d.theirs - once - untraced),
        ),
        Rule(
            "JAX counts the result tuple's pointers",
            "remat/bytes",
            lambda d: d.ours == d.theirs - 16,
        ),
    ]
    compare("costs vs JAX", ours, theirs, rules)


def test_memory_equals_memory_analysis(recording):
    folder, programs = recording
    for name, facts in programs.items():
        view = convert("memory_viewer", folder, module_name=f"jit_{name}")
        temporary_mib = view["totalBufferAllocationMib"] - view["indefiniteBufferAllocationMib"]
        ours = {
            "argument_bytes": view["entryComputationParametersMib"] * MIB,
            "output_bytes": view["maybeLiveOutMib"] * MIB,
            "temp_bytes": temporary_mib * MIB,
        }
        compare("memory vs JAX", ours, {key: facts[key] for key in ours})


def computations(text):
    """Their lines by their first. JAX orders computations and the keys of configs differently."""

    def with_sorted_config(line):
        start, _, config = line.partition(", backend_config=")
        return start + (config and json.dumps(json.loads(config), sort_keys=True))

    blocks = re.findall(r"^((?:ENTRY )?%.*)\n((?:  .*\n)+)", text, re.MULTILINE)
    return {first: [*map(with_sorted_config, body.splitlines())] for first, body in blocks}


def test_text_equals_as_text(recording):
    folder, programs = recording
    for name, facts in programs.items():
        flags = "type=long_txt", "show_metadata=true", f"module_name=jit_{name}"
        text = run("convert", "graph_viewer", folder, *(f"--param={flag}" for flag in flags)).stdout
        assert computations(text)
        compare("module text vs JAX", computations(text), computations(facts["text"]))
        # JAX's header goes on with compiler options.
        assert facts["text"].startswith(text.splitlines()[0])
