"""Random runs whose parts are planted. The program must get them back from both formats."""

import random
from collections import Counter

import pytest

from tests.explain.timelines import explain
from tests.model.agreement import check_steps, check_sums
from tests.model.made_up_runs import FORMATS, LAUNCH_US, Rank
from tests.support.program import convert

ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
LOADER = "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"
MAIN, SIDE, COPIES, COLLECTIVES = 7, 8, 9, 10
# A step that finds the device idle spends up to two calls on getting it going.
TOLERANCE_MS = 2 * LAUNCH_US / 1000 + 1e-6


class Player:
    """Plays one rank's loop. `now` is the host's time, and `free` when the device is through."""

    def __init__(self, rank, rng):
        self.rank, self.rng = rank, rng
        self.now = self.free = 0
        self.steps = []  # The planted microseconds by part.

    def begin_step(self):
        self.steps.append(Counter())
        self.mark_us = self.now

    def host_code(self, name, part, duration_us):
        """It costs only the time by which it outlasts the device's queue."""
        self.rank.annotate(name, self.now, self.now + duration_us)
        self.now += duration_us
        self.idle(part)

    def idle(self, part):
        self.steps[-1][part] += max(self.now - self.free, 0)
        self.free = max(self.free, self.now)

    def launch(self, op, kernel, stream, end_us, start_us=None):
        self.rank.launch(op, kernel, self.now - LAUNCH_US, start_us or self.free, end_us, stream)

    def work(self, op, kernel, stream, part, duration_us):
        self.now += LAUNCH_US
        self.idle("launch")
        self.launch(op, kernel, stream, self.free + duration_us)
        self.steps[-1][part] += duration_us
        self.free += duration_us

    def compute(self):
        """Kernels in a row, some of which hide work on other streams."""
        for layer in range(3):
            duration_us = self.rng.randrange(1000, 4000)
            self.work("aten::mm", f"gemm_{layer}", MAIN, "compute", duration_us)
            start_us = self.free - self.rng.randrange(200, 800)
            hidden = self.rng.choice(["nothing", "kernel", "copy"])
            self.now += LAUNCH_US
            if hidden == "kernel":
                beyond_us = self.rng.choice([0, 300])
                self.launch("aten::add", "add", SIDE, self.free + beyond_us, start_us)
                self.steps[-1]["compute"] += beyond_us
                self.free += beyond_us
            elif hidden == "copy":
                self.launch("aten::copy_", "download", COPIES, start_us + 100, start_us)

    def all_reduce(self, all_there_us, transfer_us):
        waited_us = all_there_us - self.free
        self.work(
            "nccl:all_reduce", ALL_REDUCE, COLLECTIVES, "communication", waited_us + transfer_us
        )
        self.steps[-1]["communication"] -= waited_us
        self.steps[-1]["waiting_for_peers"] += waited_us

    def wait(self):
        self.rank.wait(self.now, self.free)
        self.now = self.free


def random_run(seed):
    rng = random.Random(seed)
    players = [
        Player(Rank(number, rng.randrange(10**4, 10**9), rng.choice([0, 0, 2000])), rng)
        for number in range(rng.choice([1, 2, 4]))
    ]
    # Between two waits, the host runs ahead.
    steps_between_waits = rng.choice([1, 3, 100])
    longest_pause_us = rng.choice([1500, 20_000])
    for step in range(rng.randrange(5, 10)):
        for player in players:
            player.begin_step()
            player.host_code(LOADER, "input", rng.randrange(500, longest_pause_us))
            player.work("aten::copy_", "upload", COPIES, "copy", rng.randrange(100, 900))
            player.compute()
        all_there_us, transfer_us = max(p.free for p in players), rng.randrange(500, 3000)
        for player in players:
            player.all_reduce(all_there_us, transfer_us)
            player.work("aten::add_", "update", MAIN, "compute", rng.randrange(300, 600))
            if (step + 1) % steps_between_waits == 0:
                player.wait()
                player.host_code("log_metrics", "host", rng.randrange(500, 3000))
            player.rank.mark(step, player.mark_us, player.now)
    return players


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("seed", range(24))
def test_the_planted_parts_come_back(tmp_path, seed, form):
    players = random_run(seed)
    for player in players:
        player.rank.save(tmp_path, form)
    answer = explain(tmp_path)
    for host, player in zip(answer["hosts"], players, strict=True):
        for step, planted_us in zip(host["steps"], player.steps, strict=True):
            parts = sorted({*step["parts"], *planted_us})
            planted = {part: planted_us[part] / 1000 for part in parts}
            found = {part: step["parts"].get(part, 0) for part in parts}
            assert found == pytest.approx(planted, abs=TOLERANCE_MS), (host["name"], step["name"])
            assert step["ms"] == pytest.approx(planted_us.total() / 1000, abs=TOLERANCE_MS)
    check_sums(answer)
    check_steps(answer, convert("overview_page", tmp_path))
