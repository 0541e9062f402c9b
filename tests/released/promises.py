"""What a release offers, and what its stored summaries say, on the project's own captures.

At a release, `PYTHONPATH=plugin scripts/python -m tests.released.promises COMMIT` writes the folder
COMMIT here. Those files are never written again.
"""

import inspect
import json
import re
import sys
import tempfile
from pathlib import Path

import xplainer

from tests.pytorch.traces import training_step, write_trace
from tests.support.captures import OWN
from tests.support.program import ROOT, convert, rows, run
from tests.support.server import serve

CPU_RUNS = ["jax-cpu-input-bound", "jax-cpu-mlp", "tf211-two-hosts", "torch-cpu-slow-loader"]
COMMANDS = ["convert", "diff", "explain", "export", "report", "serve", "summarize", "tools"]
TOOLS_OF_2021 = [
    "input_pipeline_analyzer^",
    "kernel_stats^",
    "overview_page^",
    "tensorflow_stats^",
    "tf_data_bottleneck_analysis^",
]
ROUTES = {
    "config": {},
    "data": {"run": "jax-cpu-mlp", "tag": "overview_page"},
    "data_csv": {"run": "jax-cpu-mlp", "tag": "hlo_stats"},
    "hosts": {"run": "jax-cpu-mlp", "tag": "overview_page"},
    "module_list": {"run": "jax-cpu-mlp"},
    "run_tools": {"run": "jax-cpu-mlp"},
    "runs": {},
    "version": {},
}
# Their keys are the capture's own names, or depend on the figures.
FREE_KEYS = ("evidence", "steps.parts")


def runs(scratch):
    """The runs' paths by name. The one on a GPU is made up."""
    events = [event for n in range(3) for event in training_step(1000 * n, n, "today")]
    gpu = write_trace(Path(scratch, "gpu/rank0.pt.trace.json"), events)
    return {name: OWN / name for name in CPU_RUNS} | {"gpu": gpu}


def keys_in(value, path, levels):
    if isinstance(value, list):
        for item in value:
            yield from keys_in(item, path, levels)
    elif isinstance(value, dict) and "cols" in value:
        yield from (f"column {path} {column['id']}" for column in value["cols"])
    elif isinstance(value, dict) and levels > 0 and not path.endswith(FREE_KEYS):
        for key, inner in value.items():
            yield f"key {path} {key}"
            yield from keys_in(inner, f"{path}.{key}", levels - 1)


def offered_by_commands():
    for command in COMMANDS:
        for flag in re.findall(r"^ +(?:-\w, +)?(--[\w-]+)", run(command, "--help").stdout, re.M):
            yield f"flag {command} {flag}"


def offered_for(name, path):
    for tool in run("tools", path).stdout.split():
        yield f"tool {name} {tool}"
        if tool not in ("graph_viewer", "memory_viewer", "trace_viewer"):
            yield from keys_in(convert(tool, path), tool, 3 if tool == "explain" else 1)
    yield from keys_in(json.loads(run("diff", path, path, "--format=json").stdout), "diff", 2)
    header = run("export", "events", path, "-o", "-").stdout.partition("\n")[0]
    yield from (f"column events.{n} {column}" for n, column in enumerate(header.split(",")))


def offered_over_http():
    with serve(OWN) as server:
        for route, params in ROUTES.items():
            if server.ask(route, **params).status == 200:
                yield f"route {route}"


def offered_in_python(owner=xplainer, path="xplainer"):
    for name, value in inspect.getmembers(owner):
        is_ours = str(getattr(value, "__module__", "")).startswith("xplainer")
        if name.startswith("_") or not (is_ours or isinstance(value, property)):
            continue
        yield f"python {path} {name}"
        if inspect.isclass(value):
            yield from offered_in_python(value, f"{path}.{name}")
        elif callable(value):
            yield from (f"python {path}.{name} {p}" for p in inspect.signature(value).parameters)


def offered(scratch):
    """One line for each thing on offer. Its last word is the thing's name."""
    lines = {*offered_by_commands(), *offered_over_http(), *offered_in_python()}
    for name, path in runs(scratch).items():
        lines.update(offered_for(name, path))
    for tool in TOOLS_OF_2021:
        lines.update(keys_in(convert(tool, OWN / "tf211-two-hosts"), tool, 1))
    return lines


def figures_of(summary):
    """The hosts, steps, ops and kernels of a stored summary, with their times."""

    def totals(table, name, time_us):
        return sorted(
            [row[name], row["occurrences"], round(row[time_us], 3)] for row in rows(table)
        )

    return {
        "steps": {
            host["name"]: [
                [round(step["ms"], 4), round(step["parts"].get("compute", 0), 4)]
                for step in host["steps"]
            ]
            for host in convert("explain", summary)["hosts"]
        },
        "ops": totals(convert("framework_op_stats", summary)[1], "operation", "total_self_time"),
        "hlo_ops": totals(convert("hlo_stats", summary), "hlo_op_name", "total_self_time"),
        "kernels": totals(convert("kernel_stats", summary), "kernel_name", "total_duration_us"),
    }


def record(folder, scratch):
    manual = "".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    shown = set(re.findall(r"[\w-]+", manual)) - {"self"}
    promised = [
        line
        for line in sorted(offered(scratch))
        if not line.startswith(("flag", "python")) or line.split()[-1] in shown
    ]
    folder.mkdir(exist_ok=True)
    (folder / "offered.txt").write_text("".join(f"{line}\n" for line in promised))
    for name, path in runs(scratch).items():
        summary = folder / f"{name}.summary.pb"
        if not summary.exists():
            run("summarize", path, "-o", summary)
        (folder / f"{name}.figures.json").write_text(json.dumps(figures_of(summary)) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record(Path(__file__).with_name(sys.argv[1]), scratch)
