"""The rules that excuse XProf's step figures. tests/witness checks ours against the raw events."""

from tests.support import unknowns
from tests.support.comparison import ABSENT, Rule, same
from tests.support.raw import read_xspace, stat_values
from tests.witness import ops
from tests.witness.step_rules import StepRules
from tests.xprof_comparison.cost_defects import miscosted_framework_ops

ROOFLINE = "flop_rate_utilization_relative_to_roofline|memory_bw_utilization_relative_to_hw_limit"


def step_rules(files, ours, theirs):
    witnessed = StepRules(files)
    if "pod" in ours:
        return witnessed.of_pod("pod", ours["pod"])
    rows = ours["steps"]["rows"]

    def is_core_of_step(difference):
        """The table has a column for each step."""
        return not theirs["steps"]["rows"] and (difference.path[-1],) in rows

    return [
        unknowns.no_steps_rule("steps|tips/p", len(rows) + len(theirs["steps"]["rows"])),
        *witnessed.of_rows("steps/rows", rows),
        *witnessed.of_properties("steps|tips|analysis/p", rows),
        Rule(
            "D21: no event is a root that XProf takes for a step",
            "slowest_core/cols|rows",
            is_core_of_step,
        ),
        Rule(
            "D17: a space before `tooltip`",
            "steps/p/step_time_graph_column_ids",
            lambda d: d.ours == d.theirs.replace(" ", ""),
        ),
    ]


def _top_op_rules(defects, ours):
    """The overview lists the device's costliest ops or, without any, XLA's on the CPU."""
    totals = defects.device or ops.tpu_ops(*defects.files)
    times = {name: op.self_ps for name, op in totals.items() if name != "IDLE"}
    times = times or ops.cpu_instruction_times(*defects.files)
    total_ps, rows = sum(times.values()), ours["analysis"]["rows"]

    def is_summed(difference):
        name = difference.path[2][0]
        if difference.ours is ABSENT:
            return times.get(name, 0) <= min(times[key[0]] for key in rows)
        if len(difference.path) > 3 and not difference.path[3].endswith("Percent"):
            return False
        listed = list(rows)[: list(rows).index(difference.path[2]) + 1]
        shares = [row["selfTimePercent"] for key, row in rows.items() if key[0] == name]
        so_far = sum(rows[key]["selfTimePercent"] for key in listed)
        is_cumulated = same(rows[difference.path[2]]["cumulativeTimePercent"], so_far)
        return is_cumulated and same(sum(shares), times[name.removesuffix(":")] / total_ps)

    causes = {
        "D19: the ops are in `level 0`": defects.in_level_0,
        "D8: work without an op is listed": defects.unattributed,
        "D22: XLA's ops on the CPU": defects.cpu_instructions,
        "D28: kernels of one stream overlap": ops.overlapped_ps(defects.files[0]),
    }
    return [
        Rule(defect, "analysis/rows/*", lambda d, holds=holds: holds and is_summed(d))
        for defect, holds in causes.items()
    ]


def op_rules(defects, ours):
    files = defects.files
    gpus = [plane for plane in read_xspace(files[0]).planes if "GPU" in plane.name]
    no_vendor = any("device_vendor" not in stat_values(gpu, gpu.stats) for gpu in gpus)
    has_backward = any("gradient" in name for name in [*defects.host, *defects.device])
    input_ops = {name for name in defects.host if name.startswith("Iterator")}
    inputs_differ = bool(input_ops & defects.lost_by_nesting) or any(
        defects.host[name].time_ps > defects.host[name].self_ps
        for name in input_ops
        if defects.named_by_memory_events
    )

    def are_summed():
        rows = ours["input_ops"]["rows"]
        return all(
            row["count"] == defects.host[name].count
            and same(row["timeInMs"], defects.host[name].time_ps / 1e9)
            and same(row["selfTimeInMs"], defects.host[name].self_ps / 1e9)
            for (name,), row in rows.items()
        )

    return [
        *unknowns.overview_rules(files, "analysis/p"),
        *(_top_op_rules(defects, ours) if "analysis" in ours else []),
        Rule(
            "XProf miscosts a member",
            "analysis/rows/*/flopRate",
            lambda d: d.path[2][0] in miscosted_framework_ops(files),
        ),
        Rule(
            "D5 to D8, D19, D22: the shares follow from the op tables",
            "analysis/p/*_tf_op_percent|*_eager_percent",
            lambda _: (
                defects.host_differs or defects.device_differs or defects.with_several_kernels
            ),
        ),
        unknowns.precision_rule(files, "analysis/p"),
        Rule(
            "D16: a placeholder for the roofline",
            f"analysis/p/{ROOFLINE}",
            lambda d: d.theirs == "0.0%",
        ),
        Rule(
            "D2: TensorFlow's backward ops show training",
            "environment/p/is_training",
            lambda d: d.ours == "true" and has_backward,
        ),
        Rule("D12: the plane names no vendor", "environment/p/device_type", lambda _: no_vendor),
        Rule("D12: the plane names no vendor", "deviceType", lambda _: no_vendor),
        Rule(
            "D5, D6: the input ops' times",
            "input_ops/rows|p",
            lambda _: inputs_differ and are_summed(),
        ),
    ]
