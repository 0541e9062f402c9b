"""Records tests/captures/torch-cpu-flops: record_flops.py OUT_DIR. Needs PyTorch.

Beside the trace go PyTorch's own figures: key_averages(), and FlopCounterMode's count of one step.
"""

import gzip
import json
import os
import sys

import torch
from torch import nn
from torch.profiler import profile, record_function, schedule
from torch.utils.flop_counter import FlopCounterMode

STEPS = 2


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.Conv2d(4, 8, (3, 5), stride=(2, 1), padding=1, dilation=(1, 2))
        self.up = nn.ConvTranspose2d(8, 6, 3, stride=2)
        self.head = nn.Linear(6, 10)

    def forward(self, x):
        features = self.head(self.up(self.down(x)).flatten(2).transpose(1, 2))
        return similarity(features)


def similarity(features):
    return torch.bmm(features.transpose(1, 2), features)


def train_step(net, x, profiler=None):
    with record_function("model: forward"):
        loss = net(x).sum()
    loss.backward()
    if profiler:
        profiler.step()  # Within a function, whose frame therefore crosses the step's end.


def main(out):
    net, x = Net(), torch.randn(3, 4, 16, 16)
    with FlopCounterMode(display=False) as counter:
        train_step(net, x)
    plan = schedule(wait=0, warmup=1, active=STEPS, repeat=1)
    with profile(schedule=plan, record_shapes=True, with_stack=True) as profiler:
        for _ in range(1 + STEPS):
            train_step(net, x, profiler)
    profiler.export_chrome_trace("cpu-0.pt.trace.json")
    os.makedirs(out, exist_ok=True)
    with open("cpu-0.pt.trace.json", "rb") as plain:
        packed = gzip.compress(plain.read(), mtime=0)
    with open(f"{out}/cpu-0.pt.trace.json.gz", "wb") as file:
        file.write(packed)
    facts = {
        "torch": torch.__version__,
        "steps": STEPS,
        "flops_per_step": {str(op): n for op, n in counter.get_flop_counts()["Global"].items()},
        "operators": [
            {"name": op.key, "count": op.count, "self_cpu_us": round(op.self_cpu_time_total, 3)}
            for op in profiler.key_averages()
        ],
    }
    with open(f"{out}/cpu-0.facts.json", "w") as file:
        json.dump(facts, file)


if __name__ == "__main__":
    main(sys.argv[1])
