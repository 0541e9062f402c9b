"""XLA's collectives on made-up GPUs and TPUs: two hosts of two devices, with device 3 late."""

import pytest

from tests.hlo.programs import H100, Program, with_programs
from tests.ranks.answers import collectives, columns, explain, found, near
from tests.support.raw import PlaneBuilder, write_xspace

STEPS, STEP_US, WORK_US, LATE_US, TRANSFER_US = 4, 20_000, 10_000, 5000, 1000
PAIRS = [(0, 2), (1, 3)]
STATED_GROUPS = {
    "list": {"replica_groups": [{"replica_ids": pair} for pair in PAIRS]},
    "iota": {
        "iota_collective_device_list": {
            "num_replica_groups": 2,
            "num_devices_per_group": 2,
            "iota_reshape_dims": [2, 2],
            "iota_transpose_perm": [1, 0],
        }
    },
    "mesh": {
        "mesh_axes_replica_group_list": {
            "mesh": {"axes": [{"name": "data", "size": 2}, {"name": "model", "size": 2}]},
            "axes": [{"mesh_axis_index": 0}],
        }
    },
}
SHARD, WHOLE = "bf16[512,1024]", "bf16[1024,1024]"


def gathering(groups):
    program = Program()
    weight = program.add("weight", SHARD, "parameter", scope="params['w']")
    start = program.add("all-gather-start", [SHARD, WHOLE], "all-gather-start", weight, **groups)
    program.add("all-gather-done", WHOLE, "all-gather-done", start)
    return program


def times_us(device, step):
    """When it starts the step, reaches the collective and leaves it."""
    start = 1000 + step * STEP_US
    last = WORK_US + (LATE_US if device in PAIRS[1] else 0)
    return start, start + WORK_US + (LATE_US if device == 3 else 0), start + last + TRANSFER_US


def add_gpu(space, device, skew_us):
    gpu = PlaneBuilder(space, f"/device:GPU:{device % 2}", 1 + device % 2, **H100)
    for step in range(STEPS):
        start, arrival, end = (time + skew_us for time in times_us(device, step))
        gpu.add("Stream #1", "gemm", start, arrival - start, kernel_details="regs:32")
        stats = {"hlo_op": "all-gather-start", "program_id": 1, "kernel_details": "regs:32"}
        gpu.add("Stream #2", "ncclDevKernel_AllGather_RING_LL", arrival, end - arrival, **stats)


def add_tpu(space, device, skew_us):
    tpu = PlaneBuilder(space, f"/device:TPU:{device % 2}", 1 + device % 2)
    groups = "replica_groups={{0,2},{1,3}}"
    texts = {
        "fusion": "%fusion = f32[8] fusion()",
        "all-gather-start": f"%all-gather-start = ({SHARD}, {WHOLE}) "
        f"all-gather-start({SHARD} %weight), {groups}",
        "all-gather-done": f"%all-gather-done = {WHOLE} all-gather-done(%all-gather-start)",
    }
    for name, text in texts.items():
        tpu.declare(text, name, hlo_category=name, program_id=1)
    for step in range(STEPS):
        start, arrival, end = (time + skew_us for time in times_us(device, step))
        tpu.add("Steps", str(step), start, STEP_US)
        tpu.add("XLA Ops", texts["fusion"], start, arrival - start)
        tpu.add("XLA Ops", texts["all-gather-start"], arrival, 1)
        tpu.add("XLA Ops", texts["all-gather-done"], arrival + 1, end - arrival - 1)


def save(folder, add_device, programs, hosts=(0, 1)):
    for host in hosts:
        space, skew_us = with_programs(programs), 7_000_000 * host
        main = PlaneBuilder(space, "/host:CPU")
        for step in range(STEPS if add_device is add_gpu else 0):
            main.add(
                "python", "train", times_us(0, step)[0] + skew_us, STEP_US, _r=1, step_num=step
            )
        for device in 2 * host, 2 * host + 1:
            add_device(space, device, skew_us)
        write_xspace(space, folder / f"host-{host}.xplane.pb")
    return folder


def check_table(table):
    assert columns(table, "group", "collective", "dtype", "bytes", "count") == [
        (group, "all-gather", "bf16", 2**21, STEPS) for group in ("[0,2]", "[1,3]")
    ]
    assert [row["transfer_us"] for row in table] == [near(STEPS * TRANSFER_US)] * 2
    assert [row["waiting_us"] for row in table] == [near(STEPS * LATE_US / 2), 0]
    assert table[0]["last_rank"][:6] + table[0]["last_rank"][-2:] == "host-1 1"


@pytest.mark.parametrize("add_device", [add_gpu, add_tpu])
@pytest.mark.parametrize("stated", STATED_GROUPS)
def test_replica_groups_pair_devices_across_hosts(tmp_path, add_device, stated):
    table = collectives(save(tmp_path, add_device, {1: gathering(STATED_GROUPS[stated])}))
    check_table(table)
    axes = "data" if stated == "mesh" else "the first"
    assert set(columns(table, "mesh_axes", "tensor", "parallelism")) == {
        (axes, "params['w']", "sharded_data")
    }


def test_a_tpu_without_its_program_has_the_text_of_its_ops(tmp_path):
    check_table(collectives(save(tmp_path, add_tpu, {})))


@pytest.mark.parametrize("add_device", [add_gpu, add_tpu])
def test_the_late_device_is_named(tmp_path, add_device):
    programs = {1: gathering(STATED_GROUPS["list"])}
    (finding,) = found(explain(save(tmp_path, add_device, programs)), "straggler")
    assert finding["where"] in ("host-1 GPU 1", "host-1 TPU 1")
    assert finding["lost_ms_per_step"] == near(LATE_US / 1000)
    # Device 1 shares the late one's group, and is not the device shown.
    assert finding["evidence"]["waiting_device"] in ("host-0 GPU 1", "host-0 TPU 1")
    assert finding["evidence"]["waiting_ms_per_step"] == near(LATE_US / 1000)


def test_missing_devices_are_said(tmp_path):
    folder = save(tmp_path, add_tpu, {1: gathering(STATED_GROUPS["iota"])}, hosts=[0])
    assert any("2 of 4 devices" in note for note in explain(folder)["notes"])
    assert columns(collectives(folder), "waiting_us", "complete") == [(None, False)] * 2
