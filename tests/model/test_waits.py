"""A model that is split over two GPUs of one host: each idles while the other computes."""

import pytest

from tests.explain.timelines import Job, explain
from tests.support.raw import PlaneBuilder

FIRST_US, SECOND_US = 6000, 4000


def split_model(folder, second_runs_first):
    job = Job()
    first, second = job.gpu, PlaneBuilder(job.space, "/device:GPU:1", 2, device_vendor="Nvidia")

    def step(job):
        halves = [(first, "Stream #1", FIRST_US), (second, "Stream #2", SECOND_US)]
        done_us = 0
        for job.gpu, stream, duration_us in halves[::-1] if second_runs_first else halves:
            done_us = job.launch("gemm", duration_us, stream=stream, after_us=done_us)
        job.wait()

    return job.loop(step).save(folder)


@pytest.mark.parametrize(
    "second_runs_first", [False, True], ids=["the host waits", "a stream waits"]
)
def test_the_idle_gpu_names_the_one_that_it_waits_for(tmp_path, second_runs_first):
    answer = explain(split_model(tmp_path, second_runs_first))
    parts = {part["name"]: part["ms"] for part in answer["parts"]}
    assert answer["device"] == "GPU 0"
    assert parts["other"] == pytest.approx(SECOND_US / 1000, abs=0.05)
    assert any("waiting for work on GPU 1" in note for note in answer["notes"])
