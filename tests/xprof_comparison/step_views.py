"""overview_page, input_pipeline_analyzer and pod_viewer beside XProf's, without their prose."""

from tests.support.comparison import keyed, without_prose
from tests.support.program import convert, rows
from tests.support.xprof import xprof_json
from tests.witness import ops


def _messages(table):
    """The recorder's errors are compared; warnings and information are prose."""
    errors = [row["message"] for row in rows(table) if row["severity"] == "ERROR"]
    return keyed(table) | {"rows": errors}


def _overview(tables):
    analysis, steps, environment, tips, latency, placeholder, diagnostics = tables
    return {
        "analysis": keyed(analysis, "operation"),
        "steps": without_prose(steps, "stepnum"),
        "environment": keyed(environment),
        "tips": without_prose(tips) | {"rows": [row["tip_type"] for row in rows(tips)]},
        "latency": keyed(latency),
        "placeholder": placeholder,
        "diagnostics": _messages(diagnostics),
    }


def _input_pipeline(tables):
    slowest_core, steps, input_ops, advice, diagnostics = tables
    return {
        "slowest_core": keyed(slowest_core),
        "steps": without_prose(steps, "stepnum"),
        "input_ops": keyed(input_ops, "opName"),
        "advice": keyed(advice) | {"rows": len(advice["rows"])},
        "diagnostics": _messages(diagnostics),
    }


def _pod(pod):
    steps = pod.pop("podStatsSequence")["podStatsMap"]
    diagnostics = pod.pop("diagnostics")
    return pod | {"pod": {step["stepNum"]: step for step in steps}, "errors": diagnostics["errors"]}


VIEWS = {"overview_page": _overview, "input_pipeline_analyzer": _input_pipeline, "pod_viewer": _pod}


def both_answers(tool, files):
    ours, theirs = VIEWS[tool](convert(tool, *files)), VIEWS[tool](xprof_json(files, tool))
    if "steps" in theirs and ops.gpu_events(files[0]):
        # XProf labels a GPU's steps by group; pair them with ours by the group's stored name.
        named = (e.stats for e in ops.host_events(files[0]) if "step_name" in e.stats)
        names = {str(stats["group_id"]): stats["step_name"] for stats in named}
        steps = theirs["steps"]["rows"]
        theirs["steps"]["rows"] = {(names.get(key, key),): row for (key,), row in steps.items()}
    return ours, theirs
