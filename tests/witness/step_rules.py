"""Excuses for a reference's step figures. Each holds only if the raw events bear ours out."""

import functools
import re

from tests.support.comparison import ABSENT, Rule, same
from tests.witness import ops, parts, steps

BETWEEN_MARKS = "D25: the time between marks is left out"
NO_HOST = "D1: a GPU's step leaves out the host"
COPIES = "D23: a GPU's copies count as compute"
FOLLOWS = "means, verdicts and tooltips follow from the rows"
POD_NAMES = [
    "Device compute",
    "Device to device",
    "Device collective communication",
    "Host compute",
    "Kernel launch",
    "Input",
    "Output",
    "Compilation",
    "All others",
]
BY_COLUMN = {
    "D26: a wait for input counts by its name, even while the device works": [parts.INPUT],
    "D26: idle time is not charged to what the device waits for": [
        parts.HOST,
        parts.LAUNCH,
        parts.OTHER,
    ],
    "D27: compilation and a CPU's collectives are never found": [parts.COMPILE, parts.COLLECTIVES],
}


class StepRules:
    def __init__(self, files):
        self.files, self.job = files, steps.job_steps(*files)
        self.on_gpu = bool(ops.gpu_events(files[0]))

    def missing_steps(self):
        """By defect, whether it explains that the reference lacks a step of the host shown."""
        file, names = self.files[0], list(self.job.shown)
        has_root = any("_r" in mark.stats for mark in steps.marks(file)) or any(
            "step_name" in event.stats for event in ops.host_events(file)
        )
        return {
            "D1: an empty GPU plane removes all steps": (
                lambda _: ops.has_gpu(file) and not self.on_gpu
            ),
            "D21: no event is a root that XProf takes for a step": lambda _: not has_root,
            "D10: the first and last of six or more steps are dropped": (
                lambda step: len(names) > 5 and step.name in (names[0], names[-1])
            ),
        }

    def _of_figures(self, field, length, column_ids, locate, per_ms):
        """`locate(difference)` gives the step and the device, and `column_ids` our columns' ids."""

        def rule(defect, names, holds):
            def excuses(d):
                return holds(*locate(d), d.path[-1], d.ours / per_ms, d.theirs / per_ms)

            return Rule(defect, f"{field}/{names}", excuses)

        def ids(columns):
            prefix = "" if per_ms == 1 else "stepBreakdownUs/"
            return prefix + "|".join(column_ids[column] for column in columns)

        def is_witnessed(step, device, column_id, ours, _):
            column = next(column for column, each in column_ids.items() if each == column_id)
            return same(ours, step.bounds_ms(column, device))

        def has_copies(step, device, column_id, ours, theirs):
            is_compute = column_id == column_ids[parts.COMPUTE]
            is_theirs = same(theirs, step.work_and_copies_ms if is_compute else 0)
            return self.on_gpu and is_theirs and is_witnessed(step, device, column_id, ours, theirs)

        def lacks_gap(step, _device, _column, ours, theirs):
            return same(ours - step.outside_ms, theirs)

        def lacks_host(step, _device, _column, ours, theirs):
            return (
                self.on_gpu and theirs < ours and same(ours - step.outside_ms, step.raw_extent_ms)
            )

        return [
            rule(BETWEEN_MARKS, length, lacks_gap),
            rule(NO_HOST, length, lacks_host),
            rule(COPIES, ids([parts.COMPUTE, *parts.COPIES.values()]), has_copies),
            *(rule(defect, ids(columns), is_witnessed) for defect, columns in BY_COLUMN.items()),
        ]

    def of_rows(self, field, rows):
        """`field` is the path of the step table's rows, which are ours by (name,)."""
        depth = field.count("/") + 1

        def locate(difference):
            step = self.job.shown[difference.path[depth][0]]
            return step, step.device

        def is_witnessed(difference):
            step, row = locate(difference)[0], rows[difference.path[depth]]
            return all(same(row[c], bounds) for c, bounds in step.row().items() if c in row)

        def is_extra(explains):
            def holds(d):
                is_row = len(d.path) == depth + 1 and d.theirs is ABSENT
                return is_row and explains(locate(d)[0]) and is_witnessed(d)

            return holds

        def shows_row(difference):
            row = rows[difference.path[depth]]
            times_ms = [locate(difference)[0].time_ms, *(row[c] for c in reversed(parts.COLUMNS))]
            return re.findall(r": (\S+) ms", difference.ours) == [f"{ms:.2f}" for ms in times_ms]

        column_ids = {column: column for column in parts.COLUMNS}
        return [
            *(Rule(d, f"{field}/*", is_extra(e)) for d, e in self.missing_steps().items()),
            Rule(FOLLOWS, f"{field}/*/tooltip", shows_row),
            Rule(NO_HOST, f"{field}/*/stepnum", lambda d: d.theirs == str(locate(d)[0].number)),
            Rule(
                "D14: rows show the first host, whichever sets the pace",
                f"{field}/*/*TimeMs",
                lambda d: self.job.shown_host > 0 and is_witnessed(d),
            ),
            *self._of_figures(f"{field}/*", "stepTimeMs", column_ids, locate, 1),
        ]

    def of_properties(self, field, rows):
        properties = self.job.properties(rows.values())
        return [Rule(FOLLOWS, f"{field}/*", lambda d: d.ours == properties.get(d.path[-1], ABSENT))]

    def of_pod(self, field, pod):
        """`field` is the path of pod_viewer's steps, which are ours by the path's next key."""
        depth, core = field.count("/") + 1, f"{field}/*/podStatsPerCore/*"
        column_ids = {column: str(n) for n, column in enumerate(parts.COLUMNS, 1)}

        def locate(difference):
            key, _, core_id = difference.path[depth : depth + 3]
            return self.job.in_pod(pod[key]["stepNum"], core_id)

        def is_witnessed(explains, number, core_id, core):
            step, device = self.job.in_pod(number, core_id)
            times_ms = {c: core["stepBreakdownUs"][n] / 1e3 for c, n in column_ids.items()}
            fits = all(same(ms, step.bounds_ms(c, device)) for c, ms in times_ms.items())
            return fits and explains(step) and same(core["totalDurationUs"] / 1e3, step.time_ms)

        def is_extra(explains, d):
            if len(d.path) > depth + 1 or d.theirs is not ABSENT:
                return False
            cores = d.ours["podStatsPerCore"].items()
            return all(is_witnessed(explains, d.ours["stepNum"], *each) for each in cores)

        def names_largest(difference):
            key, _, core_id, _ = difference.path[depth:]
            times = pod[key]["podStatsPerCore"][core_id]["stepBreakdownUs"]
            return times[str(POD_NAMES.index(difference.ours) + 1)] == max(times.values())

        missing = self.missing_steps().items()
        return [
            *(Rule(d, f"{field}/*", functools.partial(is_extra, e)) for d, e in missing),
            Rule(FOLLOWS, f"{core}/bottleneck", names_largest),
            *self._of_figures(core, "totalDurationUs", column_ids, locate, 1e3),
        ]
