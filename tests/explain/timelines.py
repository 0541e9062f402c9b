"""Builds GPU timelines whose answers are known. Times are microseconds."""

import json

from tests.support.program import run
from tests.support.raw import PlaneBuilder, new_xspace, write_xspace

LAUNCH_US, LATENCY_US = 5, 3


class Job:
    """A host that launches work onto in-order streams. `now` is its main thread's time."""

    def __init__(self, start_us=0, **gpu_stats):
        self.space = new_xspace()
        self.host = PlaneBuilder(self.space, "/host:CPU")
        stats = {"device_vendor": "Nvidia", "compute_cap_major": 9} | gpu_stats
        self.gpu = PlaneBuilder(self.space, "/device:GPU:0", 1, **stats)
        self.now, self.free, self.launches = start_us, {}, 0

    def host_code(self, name, duration_us):
        """Without a name it leaves no event."""
        if name:
            self.host.add("python", name, self.now, duration_us)
        self.now += duration_us

    def launch(self, name, duration_us, stream="Stream #1", after_us=0, until_us=0, **stats):
        """Returns when the work ends. With `duration_us=None` the tracer loses it."""
        self.launches += 1
        ids = {"correlation_id": self.launches}
        self.host.add("python", "cudaLaunchKernel", self.now, LAUNCH_US, device_id=0, **ids)
        self.now += LAUNCH_US
        start = max(self.now + LATENCY_US, self.free.get(stream, 0), after_us)
        self.free[stream] = max(start, until_us) + (duration_us or 1000)
        if duration_us:
            self.gpu.add(stream, name, start, self.free[stream] - start, **ids, **stats)
        return self.free[stream]

    def upload(self, duration_us, size=1 << 20, **options):
        details = f"kind_src:pinned kind_dst:device size:{size}"
        return self.launch("MemcpyH2D", duration_us, memcpy_details=details, **options)

    def wait(self):
        self.host_code("cudaDeviceSynchronize", max(max(self.free.values()) - self.now, 1))

    def loop(self, step, steps=6, marked=True):
        for i in range(steps):
            start = self.now
            step(self)
            if marked:
                self.host.add("python", "train", start, self.now - start, _r=1, step_num=i)
        return self

    def save(self, folder, host="host"):
        write_xspace(self.space, folder / f"{host}.xplane.pb")
        return folder


def explain(*arguments):
    return json.loads(run("explain", "--format=json", *arguments).stdout)


def diff(*arguments, status=0):
    return json.loads(run("diff", "--format=json", *arguments, status=status).stdout)
