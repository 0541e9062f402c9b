"""An op's occurrences are its executions, however many kernels each launches."""

from tests.explain.timelines import Job
from tests.support.program import convert, rows


def test_an_op_without_a_host_event_counts_once_for_kernels_that_follow_each_other(tmp_path):
    job = Job()

    def step(job):
        for kernel in "fft", "fft", "product", "inverse_fft":
            job.launch(kernel, 100, tf_op="conv/Conv2D:Conv2D")
        for _ in range(3):
            job.launch("add", 100, tf_op="add/AddV2:AddV2")
        job.wait()

    ops = rows(convert("framework_op_stats", job.loop(step, steps=5).save(tmp_path))[1])
    assert {op["type"]: op["occurrences"] for op in ops} == {"Conv2D": 5, "AddV2": 15}
