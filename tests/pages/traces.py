"""Traces whose contents the tests of the pages know."""

import json

from tests.ranks.simulation import Job

MARKUP = "</script><img src=x onerror=alert(1)><!--"
HOST = {"ph": "X", "pid": 1, "tid": 1}


def saved(folder, events):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "rank0.pt.trace.json").write_text(json.dumps({"traceEvents": events}))
    return folder


def gpu_steps(kernels_per_step, name, gap_us=20):
    """Five steps that launch a kernel of 10 us in every gap. The fourth's gaps are 10 us longer."""
    events, start = [], 1000
    for step in range(5):
        gap = gap_us + 10 if step == 3 else gap_us
        length = gap * kernels_per_step + 20
        mark = {"cat": "user_annotation", "name": f"ProfilerStep#{step}"}
        events.append(HOST | mark | {"ts": start, "dur": length})
        for i in range(kernels_per_step):
            at, link = start + 1 + gap * i, {"correlation": len(events), "device": 0, "stream": 7}
            launch = {"cat": "cuda_runtime", "name": "cudaLaunchKernel", "args": link}
            kernel = {"cat": "kernel", "name": name(step, i), "args": link, "pid": 0, "tid": 7}
            events.append(HOST | launch | {"ts": at, "dur": 3})
            events.append(HOST | kernel | {"ts": at + 5, "dur": 10})
        start += length
    return events


def chrome_trace(folder, kernels_per_step, name, gap_us=20):
    return saved(folder, gpu_steps(kernels_per_step, name, gap_us))


def ranks_with_a_straggler(folder, ranks, late_rank):
    """In each of four steps one rank computes for 15 ms and the others for 10. Then all reduce
    8 MiB in 200 us, and 128 KiB in 50 us."""
    job = Job(ranks, jitter=0)
    world = job.world()

    def step():
        for rank in range(ranks):
            job.compute(rank, 15_000 if rank == late_rank else 10_000)
        job.collective(world, 200)
        job.collective(world, 50, dims=(2**16,))

    return job.loop(step).save(folder)
