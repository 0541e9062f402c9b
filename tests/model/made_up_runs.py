"""A GPU rank that is recorded in both formats at once. Times are microseconds."""

from tests.pytorch.traces import span, write_trace
from tests.support.raw import PlaneBuilder, new_xspace, write_xspace

LAUNCH_US = 5
SHAPE = "regs:32 static_shared:0 dynamic_shared:0 grid:1,1,1 block:64,1,1 occ_pct:100"
FORMATS = ["xspace", "kineto"]


class Rank:
    """Its methods take true times. The host's clock is `skew_us` ahead of them, and the device's
    is `lag_us` behind the host's."""

    def __init__(self, number=0, skew_us=0, lag_us=0):
        self.number, self.skew_us, self.lag_us = number, skew_us, lag_us
        self.space, self.events, self.launches = new_xspace(), [], 0
        self.host = PlaneBuilder(self.space, "/host:CPU")
        self.gpu = PlaneBuilder(self.space, "/device:GPU:0", 1, device_vendor="Nvidia")

    def _on_host(self, category, name, start_us, end_us, args=None, /, **stats):
        timing = start_us + self.skew_us, end_us - start_us
        self.host.add("python", name, *timing, **stats)
        self.events.append(span(category, name, *timing, args=args))

    def mark(self, step, start_us, end_us):
        name = f"ProfilerStep#{step}"
        self._on_host("user_annotation", name, start_us, end_us, _r=1, step_num=step)

    def annotate(self, name, start_us, end_us):
        self._on_host("user_annotation", name, start_us, end_us)

    def wait(self, start_us, end_us):
        self._on_host("cuda_runtime", "cudaDeviceSynchronize", start_us, end_us)

    def launch(self, op, kernel, at_us, start_us, end_us, stream=7):
        """The call takes LAUNCH_US from `at_us`. An "upload" or a "download" is a copy."""
        self.launches += 1
        ids = {"External id": self.launches, "correlation": self.launches}
        self.events.append(span("cpu_op", op, at_us + self.skew_us, LAUNCH_US, args=ids))
        call = "cudaMemcpyAsync" if kernel in ("upload", "download") else "cudaLaunchKernel"
        stats = {"correlation_id": self.launches}
        self._on_host("cuda_runtime", call, at_us + 1, at_us + LAUNCH_US, ids, device_id=0, **stats)

        args = ids | {"device": 0, "stream": stream}
        timing = start_us + self.skew_us - self.lag_us, end_us - start_us
        if call == "cudaLaunchKernel":
            kind = op.rpartition(":")[2]
            stats |= {"kernel_details": SHAPE, "tf_op": f"{kind}:{kind}"}
            category, in_xspace, in_kineto = "kernel", kernel, kernel
        else:
            stats["memcpy_details"], args["bytes"] = f"size:{1 << 20}", 1 << 20
            category, in_xspace, in_kineto = {
                "upload": ("gpu_memcpy", "MemcpyH2D", "Memcpy HtoD (Pinned -> Device)"),
                "download": ("gpu_memcpy", "MemcpyD2H", "Memcpy DtoH (Device -> Pinned)"),
            }[kernel]
        self.gpu.add(f"Stream #{stream}", in_xspace, *timing, **stats)
        self.events.append(span(category, in_kineto, *timing, pid=0, tid=stream, args=args))

    def save(self, folder, form):
        name = f"rank{self.number}"
        if form == "xspace":
            write_xspace(self.space, folder / f"{name}.xplane.pb")
        else:
            rank = {"rank": self.number}
            write_trace(folder / f"{name}.pt.trace.json", self.events, distributedInfo=rank)
        return folder
