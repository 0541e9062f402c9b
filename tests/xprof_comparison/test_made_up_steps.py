"""Steps that no real capture here has, built so that the right answer is known."""

import functools
import operator

import pytest

from tests.support import unknowns
from tests.support.comparison import Rule, compare, same
from tests.support.program import convert, rows
from tests.support.raw import PlaneBuilder, new_xspace, write_xspace
from tests.xprof_comparison.step_defects import ROOFLINE
from tests.xprof_comparison.step_views import VIEWS, both_answers

STEP_US = 1000
PEAKS = {"peak_teraflops_per_second": 100.0, "peak_hbm_bw_gigabytes_per_second": 1000.0}


def start_us(step):
    """Steps follow each other at once, since XProf leaves out the time between them."""
    return sum(STEP_US + 10 * earlier for earlier in range(step))


def add_core(space, ordinal, ops_of_step, step_count=4, sparse=False, gap_us=0):
    """`ops_of_step(step)` gives (category, microseconds) pairs, which run back to back."""
    name = f"/device:TPU:{ordinal}" + " SparseCore 0" * sparse
    details = bytes([2 << 3, ordinal, 4 << 3, ordinal])
    core = PlaneBuilder(
        space, name, ordinal, device_type_string="TPU v5", core_details=details, **PEAKS
    )
    steps_line, ops_line = (
        ("Sparse Core Steps", "Sparse Core Ops") if sparse else ("Steps", "XLA Ops")
    )
    declared = set()
    for step in range(step_count):
        now_us = start_us(step) + step * gap_us
        core.add(steps_line, str(step), now_us, STEP_US + 10 * step, group_id=step)
        for category, duration_us in ops_of_step(step):
            if category not in declared:
                declared.add(category)
                identity = {"program_id": 1, "symbol_id": len(declared), "hlo_category": category}
                core.declare(f"%{category}", category, flops=1000, bytes_accessed=10, **identity)
            core.add(ops_line, f"%{category}", now_us, duration_us, group_id=step)
            now_us += duration_us


def add_host(space, input_us=0, step_count=4):
    host = PlaneBuilder(space, "/host:CPU")
    for step in range(step_count):
        name = "IteratorGetNext:IteratorGetNext" if input_us else "prepare:Identity"
        host.add("main", name, start_us(step), input_us or 1, group_id=step)


def busier_core(space):
    add_host(space)
    add_core(space, 0, lambda s: [("infeed", 100 + s), ("convolution", 600), ("outfeed", 60)])


def compute_and_feeds(space):
    busier_core(space)
    add_core(space, 1, lambda s: [("infeed", 250), ("convolution", 500 + s), ("async-done", 30)])


def hidden_input(space, input_us=150):
    """The host reads its input while the core computes."""
    add_host(space, input_us=input_us)
    add_core(space, 0, lambda _: [("convolution", 602)])


def sparse_cores(space):
    add_host(space)
    add_core(space, 0, lambda _: [("infeed", 13), ("convolution", 600)])
    add_core(space, 0, lambda s: [("sort", 300 + s)], sparse=True)


def transfers_and_gathers(space):
    add_host(space)
    add_core(space, 0, lambda _: [("infeed", 50), ("all-gather", 400), ("host send", 200)])


TPU_RULES = [
    Rule(
        "D16: a placeholder for the roofline",
        f"analysis/p/{ROOFLINE}",
        lambda d: d.theirs == "0.0%",
    ),
    Rule("D16: a TPU's recommendations are blank", "tips/p", lambda d: d.theirs in ("", False)),
]


def transfer_rules():
    """With 200 µs of host transfer and 400 µs of all-gather in each step."""
    idle = "steps/rows/*/tcIdleTimeMs"
    return [
        Rule(
            "D11: host transfer is also idle",
            idle,
            lambda d: d.ours == pytest.approx(d.theirs - 0.2),
        ),
        Rule(
            "D11: host transfer is also idle",
            "steps/p/tc_idle_ms_average",
            lambda d: float(d.ours) == pytest.approx(float(d.theirs) - 0.2, abs=0.011),
        ),
        Rule(
            "D16: all-gather is called compute",
            "pod/*/podStatsPerCore/*/stepBreakdownUs/1|3",
            lambda d: d.ours == (400 if d.path[-1] == "3" else 0),
        ),
        Rule(
            "D16: all-gather is called compute",
            "pod/*/podStatsPerCore/*/bottleneck",
            lambda d: d.ours == "Device collective communication",
        ),
    ]


def as_for(defect, field, build, tool, folder):
    """Ours must be what XProf says of another capture, which does not set the defect off."""
    theirs = both_answers(tool, [written(build, folder / "other")])[1]
    return Rule(
        defect, field, lambda d: same(d.ours, functools.reduce(operator.getitem, d.path, theirs))
    )


def short_pause_rule():
    def is_tail(difference):
        step, core = difference.path[1], difference.path[3]
        idle_us = {"0": 240, "1": 220}[core] + 9 * step
        return (difference.ours, difference.theirs) == (
            (idle_us, 0) if difference.path[-1] == "5" else (0, idle_us)
        )

    field = "pod/*/podStatsPerCore/*/stepBreakdownUs/5|9"
    return Rule("D26: a short pause between programs is not launching", field, is_tail)


def written(build, folder):
    space = new_xspace()
    build(space)
    return write_xspace(space, folder / "tpu.xplane.pb")


@pytest.mark.parametrize("tool", VIEWS)
@pytest.mark.parametrize(
    "build", [compute_and_feeds, hidden_input, sparse_cores, transfers_and_gathers]
)
def test_tpu_steps(build, tool, tmp_path):
    file = written(build, tmp_path)
    rules = TPU_RULES + unknowns.overview_rules([file], "analysis/p")
    if build is transfers_and_gathers:
        rules += transfer_rules()
    elif build is hidden_input:
        without_input = functools.partial(hidden_input, input_us=0)
        defect = "D26: a wait for input counts by its name, even while the device works"
        rules.append(as_for(defect, "steps|pod|slowest_core", without_input, tool, tmp_path))
    elif build is compute_and_feeds and tool == "pod_viewer":
        rules.append(short_pause_rule())
    elif build is compute_and_feeds:
        defect = "D14: a row mixes the parts of several cores"
        rules.append(as_for(defect, "steps|analysis", busier_core, tool, tmp_path))
    compare(f"{tool} vs XProf", *both_answers(tool, [file]), rules)


def test_time_between_tpu_steps_is_idle(tmp_path):
    space = new_xspace()
    add_core(space, 0, lambda _: [("convolution", 600)], gap_us=500)
    ours, theirs = both_answers("overview_page", [write_xspace(space, tmp_path / "tpu.xplane.pb")])
    for step, row in theirs["steps"]["rows"].items():
        gap_ms = 0 if step == ("0",) else 0.5
        assert ours["steps"]["rows"][step]["tcComputeTimeMs"] == row["tcComputeTimeMs"] == 0.6
        assert ours["steps"]["rows"][step]["tcIdleTimeMs"] == pytest.approx(
            row["tcIdleTimeMs"] + gap_ms
        )
    assert len(theirs["steps"]["rows"]) == 4


def two_hosts(folder, **infeed_us_by_host):
    files = []
    for host, infeed_us in infeed_us_by_host.items():
        space = new_xspace()
        space.hostnames.append(host)
        add_host(space)
        add_core(space, 0, lambda _, us=infeed_us: [("infeed", us), ("convolution", 302)])
        files.append(write_xspace(space, folder / f"{host}.xplane.pb"))
    return files


def test_two_tpu_hosts(tmp_path):
    files = two_hosts(tmp_path, a=300, b=100)
    rules = TPU_RULES + unknowns.overview_rules(files, "analysis/p")
    for tool in VIEWS:
        compare(f"{tool} vs XProf", *both_answers(tool, files), rules)


def test_the_core_that_waits_longest_for_input_is_named(tmp_path):
    slowest_core = convert("input_pipeline_analyzer", *two_hosts(tmp_path, a=100, b=300))[0]
    assert rows(slowest_core)[1]["0"] == "b:0"


def test_of_equally_fast_hosts_the_one_that_waits_for_input_is_shown(tmp_path):
    steps = convert("input_pipeline_analyzer", *two_hosts(tmp_path, a=100, b=300))[1]
    assert [row["tcInfeedTimeMs"] for row in rows(steps)] == [0.3] * 4


def test_marks_on_the_host_make_tpu_steps_without_a_steps_line(tmp_path):
    space = new_xspace()
    host, core = PlaneBuilder(space, "/host:CPU"), PlaneBuilder(space, "/device:TPU:0")
    core.declare("%dot", "dot", program_id=1, symbol_id=1, hlo_category="convolution")
    for step in range(3):
        start_us, run = step * STEP_US, {"run_id": step, "queue_id": 0}
        host.add("main", "train", start_us, 900, _r=1, step_num=step)
        host.add("main", "DoEnqueueProgram", start_us + 10, 5, device_ordinal=0, **run)
        core.add("XLA Modules", "jit_step(1)", start_us + 100, 500, **run)
        core.add("XLA Ops", "%dot", start_us + 100, 400)
    steps = rows(convert("overview_page", write_xspace(space, tmp_path / "tpu.xplane.pb"))[1])
    # The core computes for as long as its program runs, and the first step has no gap before it.
    times_ms = [(s["tcComputeTimeMs"], s["tcIdleTimeMs"]) for s in steps]
    assert times_ms == [(0.5, 0), (0.5, 0.5), (0.5, 0.5)]
