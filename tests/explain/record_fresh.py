"""Records JAX workloads with planted causes on the CPU and scores `explain` on them.

    python tests/explain/record_fresh.py FOLDER [PROGRAM]

They were written after the rules, with other models, names and mechanisms. What is in FOLDER
already is not recorded again.
"""

import json
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

STEPS, DELAY_S = 6, 0.15
WEIGHTS = jnp.ones((384, 384)) / 384
ON_HOST = np.ones((512, 384), np.float32)
ON_DEVICE = jnp.asarray(ON_HOST)
KINDS = {"input_bound", "launch_bound", "host_bound", "recompilation", "straggler", "memory_growth"}


@jax.jit
def advance(x: Any) -> Any:
    for _ in range(12):
        x = jax.nn.gelu(x @ WEIGHTS)
    return x


@jax.jit
def blend(x: Any, y: Any) -> Any:
    return (x + y) @ WEIGHTS


def mark(i: int) -> Any:
    return jax.profiler.StepTraceAnnotation("iteration", step_num=i)


def pull_shard() -> Any:
    time.sleep(DELAY_S)
    return ON_HOST


def archive() -> None:
    time.sleep(DELAY_S)


def shards() -> Iterator[Any]:
    for _ in range(STEPS):
        yield pull_shard()


def loader_outside_mark() -> None:
    for i, batch in enumerate(shards()):
        with mark(i):
            advance(jnp.asarray(batch)).block_until_ready()


def loader_unmarked_implicit_copy() -> None:
    for _ in range(STEPS):
        advance(pull_shard()).block_until_ready()


def loader_behind_queue(pause_s: float = DELAY_S, ahead: int = 0) -> None:
    batches: queue.Queue[Any] = queue.Queue()
    for _ in range(ahead):
        batches.put(ON_DEVICE)

    def produce() -> None:
        for _ in range(STEPS):
            time.sleep(pause_s)
            batches.put(jax.device_put(ON_HOST))

    producer = threading.Thread(target=produce)
    producer.start()
    for i in range(STEPS):
        with mark(i):
            advance(batches.get()).block_until_ready()
    producer.join()


def archive_after_step() -> None:
    for i in range(STEPS):
        with mark(i):
            advance(jax.device_put(ON_HOST)).block_until_ready()
            archive()


def archive_unmarked() -> None:
    for _ in range(STEPS):
        advance(jax.device_put(ON_HOST)).block_until_ready()
        archive()


def annotated_between_marks() -> None:
    for i in range(STEPS):
        with mark(i):
            advance(ON_DEVICE).block_until_ready()
        with jax.profiler.TraceAnnotation("upload_report"):
            time.sleep(DELAY_S)


def jit_in_loop() -> None:
    for _ in range(STEPS):

        def rescale(x: Any) -> Any:
            return jnp.cumsum(jnp.sin(x), axis=1)

        jax.jit(rescale)(advance(ON_DEVICE)).block_until_ready()


def eager_recurrence() -> None:
    for _ in range(STEPS):
        state = ON_DEVICE[:2, :8]
        for _ in range(150):
            state = jnp.maximum(state * state, state)
        state.block_until_ready()


def accumulation() -> None:
    for _ in range(STEPS):
        total = ON_DEVICE
        for _ in range(3):
            total = advance(total)
        blend(total, ON_DEVICE).block_until_ready()


def dispatch_ahead() -> None:
    x = ON_DEVICE
    for _ in range(STEPS):
        x = advance(x)
    x.block_until_ready()


@jax.jit
def with_callback(x: Any) -> Any:
    def consult(y: Any) -> Any:
        time.sleep(DELAY_S)
        return y

    return jax.pure_callback(consult, jax.ShapeDtypeStruct(x.shape, x.dtype), x @ WEIGHTS) @ WEIGHTS


def callback() -> None:
    for i in range(STEPS):
        with mark(i):
            with_callback(ON_DEVICE).block_until_ready()


@dataclass(frozen=True)
class Workload:
    run: Callable[[], None]
    kind: str = ""  # Empty if it is healthy.
    where: str = ""
    is_timed: bool = False  # The loss is DELAY_S.
    python_tracer: bool = True


WORKLOADS = {
    "loader_outside_mark": Workload(loader_outside_mark, "input_bound", "pull_shard", True),
    "loader_untraced": Workload(loader_outside_mark, "input_bound", "", True, False),
    "loader_unmarked": Workload(loader_unmarked_implicit_copy, "input_bound", "pull_shard", True),
    "loader_behind_queue": Workload(loader_behind_queue, "input_bound"),
    "loader_hidden": Workload(lambda: loader_behind_queue(0.005, STEPS)),
    "archive_after_step": Workload(archive_after_step, "host_bound", "archive", True),
    "archive_unmarked": Workload(archive_unmarked, "host_bound", "archive", True),
    "between_marks": Workload(annotated_between_marks, "host_bound", "upload_report", True, False),
    "jit_in_loop": Workload(jit_in_loop, "recompilation", "rescale", python_tracer=False),
    "eager_recurrence": Workload(eager_recurrence, "launch_bound", python_tracer=False),
    "accumulation": Workload(accumulation, python_tracer=False),
    "dispatch_ahead": Workload(dispatch_ahead, python_tracer=False),
    "callback": Workload(callback, "host_bound", "", True),
}


def is_right(workload: Workload, answer: Any) -> bool:
    findings, steps = answer["findings"], answer["steps"]
    large = {f["kind"] for f in findings if f["lost_ms_per_step"] > steps["mean_ms"] / 10}
    if steps["count"] != STEPS or (large & KINDS) - {workload.kind}:
        return False
    if not workload.kind:
        return True
    if not findings or findings[0]["kind"] != workload.kind:
        return False
    is_near = abs(findings[0]["lost_ms_per_step"] / 1e3 - DELAY_S) < DELAY_S / 5
    return workload.where in findings[0]["where"] and (is_near or not workload.is_timed)


def main(folder: str, program: str = "bazel-bin/xplainer") -> None:
    right = 0
    for name, workload in WORKLOADS.items():
        logs = Path(folder) / name
        if not logs.exists():
            workload.run()
            options = jax.profiler.ProfileOptions()
            options.python_tracer_level = int(workload.python_tracer)
            with jax.profiler.trace(logs, profiler_options=options):
                workload.run()
        command = [program, "explain", "--format=json", str(logs)]
        answer = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        right += is_right(workload, answer)
        found = [(f["kind"], f["where"], round(f["lost_ms_per_step"])) for f in answer["findings"]]
        verdict = "right" if is_right(workload, answer) else "WRONG"
        steps = answer["steps"]
        print(f"{verdict} {name}: {steps['count']} steps of {steps['mean_ms']:.0f} ms, {found}")
    print(f"{right} of {len(WORKLOADS)} right")


if __name__ == "__main__":
    main(*sys.argv[1:])
