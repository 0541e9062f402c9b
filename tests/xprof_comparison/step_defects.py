"""The rules that excuse XProf's step figures. tests/witness checks ours against the raw events."""

from tests.support import unknowns
from tests.support.comparison import ABSENT, Rule
from tests.support.raw import read_xspace, stat_values
from tests.witness import ops, steps
from tests.xprof_comparison.cost_defects import miscosted_framework_ops
from tests.xprof_comparison.op_defects import OpDefects

# The summaries and verdicts that follow from the steps' rows.
FROM_STEPS = "*_ms_*|*_percent_*|*bottleneck*|*statement|input_conclusion|summary_nextstep"
HOST_PARTS = "hostComputeTimeMs|otherTimeMs|infeedTimeMs|tooltip"
COPIES = "deviceToDeviceTimeMs|infeedTimeMs|outfeedTimeMs"
POD_HOST_PARTS = "pod/*/podStatsPerCore/*/stepBreakdownUs|bottleneck"
ROOFLINE = "flop_rate_utilization_relative_to_roofline|memory_bw_utilization_relative_to_hw_limit"


def _has_instant_events(file):
    return any(event.duration_ps == 0 for event in ops.host_events(file))


def _has_regions(file):
    return any(event.name == "ThreadpoolListener::StartRegion" for event in ops.host_events(file))


def _gpu_rules(ours):
    def only_lost_copies(difference):
        """XProf's compute is ours plus at most what we report as copies."""
        if difference.path[0] == "pod":
            core = ours["pod"][difference.path[1]]["podStatsPerCore"][difference.path[3]]
            copies = sum(core["stepBreakdownUs"][part] for part in "2567")
        else:
            row = ours["steps"]["rows"][difference.path[2]]
            copies = sum(row[column] for column in COPIES.split("|")) + row["kernelLaunchTimeMs"]
        return difference.ours <= difference.theirs <= difference.ours + copies + 1e-9

    no_host, copies = "D1: a GPU's steps leave out the host", "D23: copies count as compute"
    core = "pod/*/podStatsPerCore/*"
    return [
        Rule(no_host, f"steps/rows/*/{HOST_PARTS}|kernelLaunchTimeMs|stepnum", lambda _: True),
        Rule(no_host, "steps/rows/*/stepTimeMs", lambda d: d.ours > d.theirs),
        Rule(no_host, f"{core}/totalDurationUs", lambda d: d.ours > d.theirs),
        Rule(no_host, f"{core}/stepBreakdownUs/4|5|6|9", lambda _: True),
        Rule(no_host, f"{core}/bottleneck", lambda _: True),
        Rule(no_host, f"steps|tips/p/{FROM_STEPS}", lambda _: True),
        Rule(copies, f"steps/rows/*/{COPIES}", lambda d: d.theirs == 0),
        Rule(copies, f"{core}/stepBreakdownUs/2|7", lambda d: d.theirs == 0),
        Rule(copies, "steps/rows/*/deviceComputeTimeMs", only_lost_copies),
        Rule(copies, f"{core}/stepBreakdownUs/1", only_lost_copies),
    ]


def step_rules(files, ours, theirs):
    marks = steps.marks(files[0])
    on_gpu = ops.has_gpu(files[0])
    has_root_marks = any("_r" in mark.stats or "step_name" in mark.stats for mark in marks)
    has_stored_steps = any("step_name" in event.stats for event in ops.host_events(files[0]))
    our_count = len(ours["steps"]["rows"] if "steps" in ours else ours["pod"])
    their_count = len(theirs["steps"]["rows"] if "steps" in theirs else theirs["pod"])
    unmarked = not has_root_marks and not has_stored_steps and their_count == 0 and our_count > 0
    labels = [label for (label,) in ours["steps"]["rows"]] if "steps" in ours else []
    outer = {(label,) for label in labels[:1] + labels[-1:]} if our_count > 5 else set()
    outside_marks = bool(marks) and our_count > len(marks)

    rules = _gpu_rules(ours) if ops.gpu_events(files[0]) else []
    by_defect = {
        "D1: an empty GPU plane removes all steps": on_gpu and not ops.gpu_events(files[0]),
        "D21: no event is a root that XProf takes for a step": unmarked,
    }
    for defect, holds in by_defect.items():
        active = "analysis/p/active_steptime_ms_average|tc_active_ms_average"
        for field in "steps/rows", "pod", "slowest_core", active, f"steps|tips/p/{FROM_STEPS}":
            rules.append(Rule(defect, field, lambda _, holds=holds: holds and their_count == 0))
    by_defect = {
        "D22: thread-pool regions join no step": any(map(_has_regions, files)),
        "D9: events of no length capture time": any(map(_has_instant_events, files)),
    }
    for defect, holds in by_defect.items():
        for field in f"steps/rows/*/{HOST_PARTS}", POD_HOST_PARTS, f"steps|tips/p/{FROM_STEPS}":
            rules.append(Rule(defect, field, lambda d, holds=holds: holds and _is_of_host_parts(d)))
    return [
        unknowns.no_steps_rule("steps|tips/p", our_count + their_count),
        *rules,
        Rule(
            "D10: the first and last of six or more steps are dropped",
            "steps/rows/*",
            lambda d: d.theirs is ABSENT and d.path[2] in outer,
        ),
        Rule(
            "D10: the means cover other steps",
            f"steps|tips/p/{FROM_STEPS}",
            lambda _: outer or outside_marks,
        ),
        Rule(
            "D14: rows show the first host, not the slowest", "steps/rows", lambda _: len(files) > 1
        ),
        Rule(
            "D14: the parts' means are the first host's",
            f"steps|tips/p/{FROM_STEPS}",
            lambda d: len(files) > 1 and not d.path[2].startswith("steptime"),
        ),
        Rule(
            "D17: a space before `tooltip`",
            "steps/p/step_time_graph_column_ids",
            lambda d: d.ours == d.theirs.replace(" ", ""),
        ),
    ]


def _is_of_host_parts(difference):
    """Time moves between the host's parts; the step's length stays."""
    return not str(difference.path[2]).startswith("steptime")


def op_rules(files):
    defects = OpDefects(files)
    gpus = [plane for plane in read_xspace(files[0]).planes if "GPU" in plane.name]
    no_vendor = any("device_vendor" not in stat_values(gpu, gpu.stats) for gpu in gpus)
    has_backward = any("gradient" in name for name in [*defects.host, *defects.device])
    input_ops = {name for name in defects.host if name.startswith("Iterator")}
    inputs_differ = bool(input_ops & defects.lost_by_nesting) or any(
        defects.host[name].time_ps > defects.host[name].self_ps
        for name in input_ops
        if defects.named_by_memory_events
    )
    copies_input = any(event.name == "MemcpyH2D" for event in defects.gpu_events)
    return [
        *unknowns.overview_rules(files, "analysis/p"),
        Rule("D19: the ops are in `level 0`", "analysis/rows", lambda _: defects.in_level_0),
        Rule("D8: work without an op is listed", "analysis/rows", lambda _: defects.unattributed),
        Rule("D22: XLA's ops on the CPU", "analysis/rows", lambda _: defects.cpu_instructions),
        Rule(
            "a cost that nothing states is null",
            "analysis/rows/*/flopRate",
            lambda d: d.ours is None,
        ),
        Rule(
            "XProf miscosts a member",
            "analysis/rows/*/flopRate",
            lambda d: d.path[2][0] in miscosted_framework_ops(files),
        ),
        Rule(
            "D5 to D8, D19, D22: the shares follow from the op tables",
            "analysis/p/*_tf_op_percent|*_eager_percent|*_idle_time_percent",
            lambda _: (
                defects.host_differs or defects.device_differs or defects.with_several_kernels
            ),
        ),
        Rule(
            "D4, D23: precision covers all compute, but no copies",
            "analysis/p/device_compute_*bit_percent",
            lambda _: defects.gpu_events,
        ),
        Rule(
            "D4: the advice follows from it",
            "tips/p/precision_statement",
            lambda _: defects.gpu_events,
        ),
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
        Rule("D5, D6: the input ops' times", "input_ops/rows|p", lambda _: inputs_differ),
        Rule("D15: times are rescaled by the copies' share", "input_ops/p", lambda _: copies_input),
    ]
