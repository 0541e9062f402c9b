"""Where our traces may differ from XProf's, each with its witness in the raw events."""

import functools
import re
from collections import Counter, defaultdict
from pathlib import PurePosixPath

from tests.support import raw
from tests.support.comparison import ABSENT, Rule
from tests.trace.traces import OFFLOAD_ROWS, ps
from tests.witness import steps

REGION, REGION_START = "ThreadpoolListener::Region", "ThreadpoolListener::StartRegion"
KERAS_MARK = "Profiled batch"


def instructions(file):
    """(framework op, source line) by program id and instruction, from the programs in a capture."""
    found = {}
    for plane in raw.read_xspace(file).planes:
        for kind in plane.event_metadata.values():
            stored = raw.stat_values(plane, kind.stats).get("Hlo Proto")
            if not stored:
                continue
            module = raw.messages("hlo")["xplainer.hlo.proto.Program"].FromString(stored).hlo_module
            program, index = int(re.search(r"\((\d+)\)$", kind.name)[1]), module.stack_frame_index
            for op in (op for part in module.computations for op in part.instructions):
                source = None
                if frame := op.metadata.stack_frame_id:
                    at = index.file_locations[index.stack_frames[frame - 1].file_location_id - 1]
                    source = (
                        f"{PurePosixPath(index.file_names[at.file_name_id - 1]).name}:{at.line}"
                    )
                found[program, op.name] = op.metadata.op_name, source
    return found


def flow_of(event):
    """The (direction, key) of the flow that a raw event shows first, or None."""
    stats = event.stats
    if "_ct" in stats and "_c" in stats:
        return 1, (stats["_ct"], stats["_c"] % 2**64)
    if "_pt" in stats and "_p" in stats:
        return 2, (stats["_pt"], stats["_p"] % 2**64)
    if "correlation_id" in stats:
        return 1 if event.plane.startswith("/device") else 2, stats["correlation_id"]
    return None


def is_hidden(event):
    hidden = r"Memory(A|Dea)llocation|\w+(Produce|Consume)|ParallelInterleaveInitializeInput"
    return re.fullmatch(hidden, event.name)


def at(value, path):
    for step in path:
        value = value.get(step, ABSENT) if isinstance(value, dict) else ABSENT
    return value


def only_ours(difference):
    return difference.theirs is ABSENT


class Excuses:
    """The rules for one comparison. `ours` and `theirs` are keyed traces of `files`."""

    def __init__(self, files, ours, theirs):
        self.files, self.ours, self.theirs = files, ours, theirs

    def rules(self):
        return [
            Rule(
                "a thread pool's region has no link; its start event has it",
                "events/*/flow|args",
                self.moved_to_region,
            ),
            Rule(
                "work in a thread pool's region, or under Keras 3's mark, has no group",
                "events/*/args/group_id",
                lambda d: only_ours(d) and d.path[1] in self.linked_further,
            ),
            Rule("Keras 3's mark, which has no _r, is no step", "events/*", self.is_keras_mark),
            Rule("a pre-grouped capture has no flows", "events/*/flow", self.is_raw_flow),
            Rule("an event keeps only one flow", "events/*/args/flow_2", self.has_two_flows),
            Rule("an event keeps only one flow", "events/*/more_flows", self.has_two_flows),
            Rule("an instruction without a name is an op named ':'", "events/*", self.is_nameless),
            Rule("a source line in a stack frame is not shown", "events/*", self.is_frame_source),
            Rule(
                "a kernel whose program is missing has no op", "events/*", self.is_kernel_s_own_op
            ),
            Rule("trace_viewer drops Async XLA Ops", "events/*", self.is_async_op),
            Rule(
                "a TPU event that starts at a module's end joins that module",
                "events/*/args/group_id",
                self.starts_at_border,
            ),
            Rule("D21: steps that nothing marks are not shown", "events/*", self.is_inferred_step),
            Rule("D21: steps that nothing marks are not shown", "threads/*", self.is_inferred_row),
            Rule("follows from the above: a line that only we fill", "threads/*", self.is_added),
            Rule("follows from the above: counts", "head/returnedEventsSize", self.counts_events),
            Rule(
                "follows from the above: counts", "processes/*/*/thread_count", self.counts_threads
            ),
            Rule("follows from the above: serials", "events/*/z", self.follows_inferred_step),
            Rule("follows from the above: serials", "events/*/z", self.is_rank),
            Rule("follows from the above: serials", "events/*/args/uid", self.is_rank),
            Rule(
                "filteredByVisibility is true although nothing is left out",
                "head/filteredByVisibility",
                lambda d: d.ours is False,
            ),
        ]

    def file_and_plane(self, process):
        if len(self.files) == 1 and process.startswith("/"):
            return self.files[0], process
        host, plane = process.split(" ", 1)
        return next(file for file in self.files if file.name == f"{host}.xplane.pb"), plane

    @functools.cached_property
    def raw_by_start(self):
        events = defaultdict(list)
        for file in self.files:
            for event in raw.read_events(file):
                events[file, event.plane, event.start_ps].append(event)
        return events

    def raw_at(self, key):
        file, plane = self.file_and_plane(key.process)
        return self.raw_by_start[file, plane, key.start_ps]

    def moved_to_region(self, difference):
        _, key, *field = difference.path
        if key.name not in (REGION, REGION_START) or field[-1] == "uid":
            return False
        if not any(e.name == REGION_START and "_c" in e.stats for e in self.raw_at(key)):
            return False
        if key.name == REGION and only_ours(difference):
            events, name, value = self.theirs["events"], REGION_START, difference.ours
        elif key.name == REGION_START and difference.ours is ABSENT:
            events, name, value = self.ours["events"], REGION, difference.theirs
        else:
            return False
        twins = (events.get(key._replace(name=name, occurrence=n), {}) for n in range(8))
        return any(at(twin, field) == value for twin in twins)

    @functools.cached_property
    def linked_further(self):
        """Our events whose group comes, by nesting and flows, through a region or a Keras mark.

        Times and flows are compared too, so those can be relied on here.
        """
        events = self.ours["events"]
        group = {key: event["args"].get("group_id") for key, event in events.items()}
        sources = defaultdict(list)
        for key, event in events.items():
            if at(event, ["flow", "direction"]) == 2:
                sources[event["flow"]["id"]].append(key)
        reached, stacks = set(), defaultdict(list)
        for key in sorted(events, key=lambda key: (key.start_ps, -events[key].get("dur", 0))):
            event, stack = events[key], stacks[key.process, key.thread]
            end_ps = key.start_ps + ps(event.get("dur", 0))
            while stack and stack[-1][1] + 1 < end_ps:  # An instant may be drawn 1 ps long.
                stack.pop()
            causes = sources[event["flow"]["id"]] if at(event, ["flow", "direction"]) == 1 else []
            causes = [cause for cause in causes if group[cause] == group[key]]
            parents = [parent for parent, _ in stack if group[parent] == group[key]]
            starts_here = (key.name == REGION and causes) or key.name.startswith(KERAS_MARK)
            if starts_here or reached.intersection(causes + parents):
                reached.add(key)
            stack.append((key, end_ps))
        return reached

    def is_keras_mark(self, difference):
        key = difference.path[1]
        if len(difference.path) > 2 or not key.name.startswith(KERAS_MARK):
            return False
        file, _ = self.file_and_plane(key.process)
        marks = [event for event in raw.read_events(file) if event.name == KERAS_MARK]
        ((rank, mark),) = [(i, e) for i, e in enumerate(marks) if e.start_ps == key.start_ps]
        if difference.ours is ABSENT:
            return "_r" not in mark.stats
        shown = key.name, int(difference.ours["args"]["group_id"]), ps(difference.ours["dur"])
        return shown == (f"{KERAS_MARK} {mark.stats['step_num']}", rank, mark.duration_ps)

    @functools.cached_property
    def stored_flow_starts(self):
        """When each flow of a pre-grouped capture starts."""
        starts = {}
        for file in self.files:
            planes = raw.read_xspace(file).planes
            if all(s.name != "group_id" for p in planes for s in p.stat_metadata.values()):
                continue
            for event in raw.read_events(file):
                if (flow := flow_of(event)) and not is_hidden(event):
                    key = file, flow[1]
                    starts[key] = min(event.start_ps, starts.get(key, event.start_ps))
        return starts

    def is_raw_flow(self, difference):
        if not only_ours(difference):
            return False
        key = difference.path[1]
        file, _ = self.file_and_plane(key.process)
        flows = filter(None, map(flow_of, self.raw_at(key)))
        expected = [(way, self.stored_flow_starts.get((file, flow))) for way, flow in flows]
        return (difference.ours["direction"], difference.ours["id"][0]) in expected

    def has_two_flows(self, difference):
        events = self.raw_at(difference.path[1])
        return only_ours(difference) and any({"_p", "_c"} <= set(e.stats) for e in events)

    @functools.cached_property
    def instructions(self):
        return {file: instructions(file) for file in self.files}

    def kernels_on(self, difference, line):
        """The kernels that start a whole event on a derived line, with their instructions."""
        key = difference.path[1]
        if len(difference.path) > 2 or not str(key.thread).startswith(line):
            return []
        known = self.instructions[self.file_and_plane(key.process)[0]]
        kernels = [event for event in self.raw_at(key) if "hlo_op" in event.stats]
        return [(k, known.get((k.stats.get("program_id"), k.stats["hlo_op"]))) for k in kernels]

    def is_nameless(self, difference):
        kernels = self.kernels_on(difference, "Framework Ops")
        return difference.path[1].name == ":" and any(op and not op[0] for _, op in kernels)

    def is_frame_source(self, difference):
        kernels = self.kernels_on(difference, "Source code")
        name = difference.path[1].name
        return only_ours(difference) and any(op and op[1] == name for _, op in kernels)

    def is_kernel_s_own_op(self, difference):
        return only_ours(difference) and any(
            difference.path[1].name in re.split("[/:]", k.stats.get("name") or k.stats["tf_op"])
            for k, instruction in self.kernels_on(difference, "Framework")
            if instruction is None
        )

    def is_async_op(self, difference):
        key = difference.path[1]
        if len(difference.path) > 2 or not only_ours(difference):
            return False
        return any(
            (event.line, event.display_name or event.name, event.duration_ps)
            == ("Async XLA Ops", key.name, ps(difference.ours.get("dur", 0)))
            for event in self.raw_at(key)
        )

    def starts_at_border(self, difference):
        """Ours is then the group that XProf gives the later ops of the module that starts there."""
        key = difference.path[1]
        file, plane = self.file_and_plane(key.process)
        modules = [e for e in raw.read_events(file) if (e.plane, e.line) == (plane, "XLA Modules")]
        start_ps = key.start_ps
        if self.ours["events"][key]["ph"] == "e":
            start_ps = self.ours["events"][key]["flow"]["id"][0]
        starting = [module for module in modules if module.start_ps == start_ps]
        if not starting or all(module.end_ps != start_ps for module in modules):
            return False
        return {difference.ours} == {
            event["args"]["group_id"]
            for other, event in self.theirs["events"].items()
            if other.process == key.process
            and start_ps < other.start_ps < starting[0].end_ps
            and event["ph"] == "X"
            and "group_id" in event["args"]
        }

    def is_inferred_row(self, difference):
        return only_ours(difference) and self._is_inferred_row(difference.path[1])

    def _is_inferred_row(self, place):
        name = at(self.ours["threads"], [place, "thread_name", "args", "name"])
        return name == "Inferred steps" and not steps.marks(self.file_and_plane(place[0])[0])

    def is_inferred_step(self, difference):
        """It is the step of the other tools, which tests/witness checks."""
        key = difference.path[1]
        if not only_ours(difference) or not self._is_inferred_row((key.process, key.thread)):
            return False
        file, _ = self.file_and_plane(key.process)
        step = steps.job_steps(file).shown[key.name.removeprefix("step ")]
        window = key.start_ps, key.start_ps + ps(difference.ours["dur"])
        return window == (step.start_ps, step.end_ps)

    def follows_inferred_step(self, difference):
        key = difference.path[1]
        event = self.ours["events"][key]
        start_ps = event["flow"]["id"][0] if event["ph"] == "e" else key.start_ps
        ours, _ = self.by_start[key.process.split(" ")[0], start_ps]
        is_shared = any(self._is_inferred_row((other.process, other.thread)) for other in ours)
        return (
            is_shared
            and difference.ours == (difference.theirs if difference.theirs is not ABSENT else 0) + 1
        )

    def is_added(self, difference):
        def is_filled(trace):
            return any((key.process, key.thread) == difference.path[1] for key in trace["events"])

        return only_ours(difference) and is_filled(self.ours) and not is_filled(self.theirs)

    def counts_events(self, difference):
        more = len(self.ours["events"]) - len(self.theirs["events"])
        return difference.ours - difference.theirs == more

    def counts_threads(self, difference):
        process = difference.path[1]
        listed = sum(place[0] == process for place in self.ours["threads"])
        return difference.ours == listed + self.fewest_offload_rows(process)

    def fewest_offload_rows(self, process):
        changes = Counter()
        for key, event in self.theirs["events"].items():
            if (key.process, key.thread) == (process, OFFLOAD_ROWS):
                changes[key.start_ps] += 1
                changes[key.start_ps + ps(event["dur"])] -= 1
        under_way = most = 0
        for time in sorted(changes):
            under_way += changes[time]
            most = max(most, under_way)
        return most

    @functools.cached_property
    def by_start(self):
        events = defaultdict(lambda: ({}, {}))
        for side, trace in enumerate([self.ours, self.theirs]):
            for key, event in trace["events"].items():
                if "uid" in event["args"]:
                    events[key.process.split(" ")[0], key.start_ps][side][key] = event
        return events

    def is_rank(self, difference):
        """Other events start at that time in ours, and ours are numbered from the longest."""
        key = difference.path[1]
        ours, theirs = self.by_start[key.process.split(" ")[0], key.start_ps]
        if ours.keys() == theirs.keys():
            return False
        ranked = sorted(ours.values(), key=lambda event: event["args"]["uid"])
        numbers = [(event["args"]["uid"], event.get("z", 0)) for event in ranked]
        durations = [event["dur"] for event in ranked if "dur" in event]
        in_order = durations == sorted(durations, reverse=True)
        return in_order and numbers == [(rank, rank) for rank in range(len(ranked))]
