"""The rules for D24: we say "unknown" where XProf and the converter of 2021 say 0."""

from tests.support.comparison import Rule, same
from tests.support.raw import read_xspace, stat_values
from tests.witness import ops

UTILIZATION_STATS = {
    "mxu_utilization_percent": "matrix_unit_utilization_percent",
    "hbm_utilization_percent": "hbm_utilization_percent",
}


def _rule(lack, field, holds):
    def excuses(difference):
        is_zero = difference.theirs in ("0.0%", "0.0", "0.00", "no")
        return difference.ours == "unknown" and is_zero and holds(difference)

    return Rule(f"D24: {lack}", field, excuses)


def overview_rules(files, properties):
    """`properties` is the path of the first table's."""
    planes = [plane for file in files for plane in read_xspace(file).planes]
    stated = {name for plane in planes for name in stat_values(plane, plane.stats)}
    devices = [plane for plane in planes if plane.name.startswith(("/device:GPU", "/device:TPU"))]
    has_device_events = any(line.events for plane in devices for line in plane.lines)
    return [
        _rule(
            "no plane states the utilization",
            f"{properties}/mxu_utilization_percent|hbm_utilization_percent",
            lambda d: UTILIZATION_STATS[d.path[-1]] not in stated,
        ),
        _rule(
            "no device has events",
            f"{properties}/*_idle_time_percent|device_duty_cycle_*|device_compute_*bit_percent",
            lambda _: not has_device_events,
        ),
        _rule(
            "the capture has no ops",
            f"{properties}/*_tf_op_percent|*_eager_percent",
            lambda _: not has_device_events and not any(ops.host_ops(file) for file in files),
        ),
    ]


def no_steps_rule(properties, step_count):
    field = f"{properties}/*_ms_*|infeed_percent_*|*_bottleneck"
    return _rule("the capture has no steps", field, lambda _: step_count == 0)


def precision_rule(files, properties):
    def is_right(difference):
        bits = 16 if "16" in difference.path[-1] else 32
        return same(float(difference.ours.removesuffix("%")), ops.precision_percent(files, bits))

    defect = "D4: copies and kernels of unknown precision count as 32-bit, and only in steps"
    return Rule(defect, f"{properties}/device_compute_*bit_percent", is_right)
