"""What in a capture sets off XProf's defects in op times."""

import functools
from collections import defaultdict
from itertools import pairwise

from tests.support.raw import read_events
from tests.witness import ops


class OpDefects:
    def __init__(self, files):
        self.files = files
        self.host = ops.host_ops(*files)
        self.device = ops.gpu_ops(*files)
        self.gpu_events = [event for file in files for event in ops.gpu_events(file)]

    @functools.cached_property
    def named_by_memory_events(self):
        """D5"""
        events = (e for file in self.files for e in ops.host_events(file))
        stated = {e.stats.get("tf_op") for e in events if e.name in ops.MEMORY_EVENTS}
        return {ops.op_name(name) or name for name in stated if name}

    @functools.cached_property
    def lost_by_nesting(self):
        """D6: the ops that are open at, or enclose, a place where ends coincide or cross."""
        names = set()
        for line in (line for file in self.files for line in ops.by_line(ops.host_events(file))):
            stack = []
            for event in line:
                stated = event.stats.get("tf_op")
                own = {ops.op_name(event.name), stated and (ops.op_name(stated) or stated)} - {None}
                if not own:
                    continue
                stack = [(e, n) for e, n in stack if e.end_ps >= event.start_ps]
                if len(own) > 1 or any(e.end_ps <= event.end_ps for e, _ in stack):
                    names.update(own, ["IDLE"], *(outer for _, outer in stack))
                stack.append((event, own))
        return names

    @functools.cached_property
    def cpu_instructions(self):
        """D22"""
        return {
            name for name, op in self.host.items() if any(map(ops.is_cpu_instruction, op.events))
        }

    @functools.cached_property
    def in_level_0(self):
        """D19"""
        return self._device_ops(lambda event: "level 0" in event.stats)

    @functools.cached_property
    def unattributed(self):
        """D8"""
        return self._device_ops(lambda e: not {"level 0", "tf_op", "hlo_op"} & e.stats.keys())

    @functools.cached_property
    def with_several_kernels(self):
        """D7"""
        names = set()
        for name, op in self.device.items():
            pairs = {(e.stats["hlo_op"], e.name) for e in op.events if "hlo_op" in e.stats}
            if len(pairs) > len(dict(pairs)):
                names.add(name)
        return names

    @functools.cached_property
    def work_overlaps(self):
        """D8"""
        by_gpu = defaultdict(list)
        for event in self.gpu_events:
            by_gpu[event.plane].append((event.start_ps, event.end_ps))
        pairs = (pair for spans in by_gpu.values() for pair in pairwise(sorted(spans)))
        return any(later[0] < earlier[1] for earlier, later in pairs)

    @functools.cached_property
    def tpu_clocks_differ(self):
        """XProf takes a TPU's ops from the device's clock but their extent from the host's too."""
        events = (event for file in self.files for event in read_events(file))
        named = (e for e in events if e.line == "XLA Ops" and "tf_op" in e.stats)
        return any(event.duration_ps != event.stats["device_duration_ps"] for event in named)

    @property
    def host_differs(self):
        return bool(self.named_by_memory_events or self.lost_by_nesting or self.cpu_instructions)

    @property
    def device_differs(self):
        return bool(
            self.in_level_0 or self.unattributed or self.work_overlaps or self.tpu_clocks_differ
        )

    def _device_ops(self, matches):
        return {name for name, op in self.device.items() if any(map(matches, op.events))}
