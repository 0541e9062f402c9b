"""Each chip has its published peak, whatever recorded it."""

import pytest
from pytest import approx

from tests.compute.gpu_trace import H100, Trace, op_shapes
from tests.explain.timelines import Job, explain
from tests.support.program import run
from tests.support.server import serve

# Name, capability, cores, GiB and the clock in GHz; then the published TFLOP/s and GB/s.
CHIPS = [
    ("NVIDIA H100 80GB HBM3", (9, 0), 132, 79.2, 1.98, 989, 3350),
    ("NVIDIA H100 PCIe", (9, 0), 114, 79.1, 1.755, 756, 2000),
    ("NVIDIA H200", (9, 0), 132, 139.8, 1.98, 989, 4800),
    ("NVIDIA H200 NVL", (9, 0), 132, 139.8, 1.785, 835, 4800),
    ("NVIDIA H20", (9, 0), 78, 95, 1.98, 148, 4000),
    ("NVIDIA A100-PG509-200", (8, 0), 108, 39.4, 1.41, 312, 1555),
    ("NVIDIA L40", (8, 9), 142, 44.4, 2.49, 181, 864),
    ("NVIDIA GeForce RTX 3090", (8, 6), 82, 23.7, 1.695, 71, 936),
    ("NVIDIA GeForce RTX 4090", (8, 9), 128, 23.6, 2.52, 165.2, 1008),
    ("NVIDIA GeForce RTX 5090", (12, 0), 170, 31.4, 2.407, 209.5, 1792),
    ("NVIDIA B200", (10, 0), 148, 178.4, 1.965, 2250, 7700),
    ("NVIDIA GB200", (10, 0), 152, 184, 2.062, 2500, 8000),
    ("AMD Instinct MI300X VF", (9, 4), 304, 192, 2.1, 1307.4, 5300),
    ("AMD Instinct MI325X", (9, 4), 304, 256, 2.1, 1307.4, 6000),
    ("AMD Instinct MI355X", (9, 5), 256, 288, 2.4, 2516.6, 8000),
]


def peaks(path, *options):
    work = explain(path, *options)["work"]
    return work["peak_tflops"], work["peak_hbm_gb_per_s"]


def pytorch_trace(folder, name, capability, cores, gib, call="cudaLaunchKernel"):
    gpu = {"name": name, "numSms": cores, "totalGlobalMem": int(gib * 2**30)}
    gpu["computeMajor"], gpu["computeMinor"] = capability
    return Trace(gpu).save(folder, lambda trace: trace.launch(("gemm", 1000), call=call))


@pytest.mark.parametrize("chip", CHIPS, ids=lambda chip: chip[0])
def test_one_chip_has_one_peak(tmp_path, chip):
    name, capability, cores, gib, ghz, *published = chip
    stats = {"core_count": cores, "memory_size": int(gib * 2**30), "clock_rate": round(ghz * 1e6)}
    stats["compute_cap_major"], stats["compute_cap_minor"] = capability
    stats["device_vendor"] = "AMD" if "AMD" in name else "Nvidia"
    found = {peaks(pytorch_trace(tmp_path / "torch", name, capability, cores, gib))}
    for folder, naming in ("named", {"gpu_device_name": name}), ("nameless", {}):
        job = Job(**stats, **naming).loop(lambda job: job.launch("gemm", 1000))
        found.add(peaks(job.save(tmp_path / folder)))
    assert len(found) == 1 and list(found.pop()) == approx(published, rel=0.005)


def test_a_chip_without_a_name_is_told_by_its_properties_if_they_suffice(tmp_path):
    mi300x = pytorch_trace(tmp_path / "a", "", (9, 4), 304, 192, "hipLaunchKernel")
    assert peaks(mi300x) == approx((1307.4, 5300), rel=0.005)
    mi350x_or_mi355x = pytorch_trace(tmp_path / "b", "", (9, 5), 256, 288, "hipLaunchKernel")
    assert peaks(mi350x_or_mi355x) == (None, 8000)
    laptop = pytorch_trace(tmp_path / "c", "NVIDIA GeForce RTX 4090 Laptop GPU", (8, 9), 76, 16)
    assert peaks(laptop) == (None, None)


def test_a_user_states_the_peaks(tmp_path):
    path = Trace(H100 | {"name": "NVIDIA X1"}).save(tmp_path, lambda trace: trace.matmul(20_000))
    unknown = explain(path)
    assert "NVIDIA X1 is not known" in unknown["work"]["mfu_caveat"] and unknown["findings"] == []
    assert "--peak-tflops" in run("explain", path).stdout
    answer = explain(path, "--peak-tflops=1000", "--peak-hbm-gb-per-s=3000")
    share = 2 * 8192**3 / 20e12
    assert answer["work"]["mfu"] == approx(share, rel=1e-3)
    assert [finding["kind"] for finding in answer["findings"]] == ["below_roofline"]
    [row] = op_shapes(path, peak_tflops=1000, peak_hbm_gb_per_s=3000)
    assert row["efficiency"] == approx(share)


def test_the_pages_have_a_users_peaks(tmp_path):
    path = Trace().save(tmp_path / "run", lambda trace: trace.matmul(2000))
    with serve(path.parent, "--peak-tflops=700") as server:
        [name] = server.json("runs")
        assert server.json("data", run=name, tag="explain")["work"]["peak_tflops"] == 700
        roofline = server.json("data", run=name, tag="roofline_model", peak_tflops=600)
        assert roofline[0]["p"]["peak_flop_rate"] == "600000"


def test_a_device_that_the_list_numbers_differently(tmp_path):
    path = Trace(H100 | {"id": 7}).save(tmp_path, lambda trace: trace.matmul(2000))
    assert peaks(path) == approx((989, 3350), rel=0.005)
