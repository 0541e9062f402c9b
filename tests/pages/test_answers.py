"""The pages give the command line's answers, and the raw events' figures."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from tests.pages.driving import (
    about,
    answer,
    both_ways,
    card,
    click,
    fact,
    figure,
    follow,
    go_to,
    number,
    open_row,
    pick,
    picker,
    press,
    rows,
    settle,
    shown,
)
from tests.pages.traces import chrome_trace, ranks_with_a_straggler
from tests.ranks.test_causes import four_ranks
from tests.support import program
from tests.support.captures import SHARED, capture, needs_shared
from tests.support.server import serve


def bars(within):
    """The amount of each bar, by its label."""
    texts = within.locator(".bars span").all_inner_texts()
    return dict(zip(texts[::3], texts[1::3], strict=True))


def state(page, label, value):
    page.get_by_label(label).fill(str(value))
    page.keyboard.press("Enter")
    settle(page)


@both_ways
@pytest.mark.parametrize("name", ["jax-cpu-input-bound", "tf211-two-hosts"])
def test_the_overview(browser, tmp_path, way, name):
    explanation = answer("explain", capture(name))
    with shown(browser, way, capture(name), tmp_path) as page:
        assert about(figure(page, "Mean step time"), explanation["steps"]["mean_ms"])
        findings = page.locator(".finding").all_inner_texts()
        for text, finding in zip(findings, explanation["findings"], strict=True):
            assert finding["where"] in text
        saved = re.search(r"Saves: (\S+ \S+) a step", findings[0])[1]
        assert about(saved, explanation["findings"][0]["saving_ms_per_step"])
        for title, key in ("Kinds of work", "kinds"), ("Passes", "passes"):
            amounts = bars(card(page, title))
            assert len(amounts) == len(explanation["work"][key]) > 0
            for each in explanation["work"][key]:
                assert about(amounts[each["name"].capitalize()], each["ms"])


@both_ways
def test_a_click_on_a_step_explains_it(browser, tmp_path, way):
    folder = chrome_trace(tmp_path / "run", 400, lambda *_: "k", gap_us=12)
    with shown(browser, way, folder, tmp_path) as page:
        (outlier,) = rows(card(page, "Slow steps"))
        assert outlier[:3] == ["ProfilerStep#3", "8.82", "4"]
        click(page, page.locator(".bar").nth(3))
        assert figure(page, "Mean step time") == "8.82 ms"
        expect(card(page, "Only step ProfilerStep#3")).to_contain_text("+4 ms against the median")
        follow(page, "Show this step in the timeline")
        expect(page.locator(".corner")).to_have_text("9.35 ms in view")


@both_ways
def test_kinds_of_step(browser, tmp_path, way):
    folder = capture("torch-generate")
    kinds = answer("explain", folder)["steps"]["kinds"]
    with shown(browser, way, folder, tmp_path) as page:
        table = card(page, "Kinds of step")
        assert [row[:2] for row in rows(table)] == [[it["name"], str(it["count"])] for it in kinds]
        click(page, table.get_by_role("cell", name=kinds[1]["name"]))
        assert about(figure(page, "Mean step time"), kinds[1]["mean_ms"])


@both_ways
def test_a_users_peaks(browser, tmp_path, way):
    folder, peak = capture("torch-cpu-shapes"), "--peak-tflops=0.002"
    mfu = answer("explain", folder, peak)["work"]["mfu"]
    with shown(browser, way, folder, tmp_path, peak) as page:
        if way == "server":
            assert figure(page, "MFU") == "Unknown"
            page.locator(".stated summary").click()
            state(page, "Peak TFLOP/s", 0.002)
        assert float(re.search(r"[\d.]+", figure(page, "MFU"))[0]) == pytest.approx(
            100 * mfu, abs=0.5
        )


@both_ways
def test_ops_of_a_step_add_up_under_a_filter(browser, tmp_path, way):
    names = ["gemm_a", "gemm_b", "relu_kernel", "gemm_a"]
    folder = chrome_trace(tmp_path / "run", 4, lambda _, i: names[i])
    with shown(browser, way, folder, tmp_path) as page:
        go_to(page, "Ops")
        press(page, "By kind")
        assert {row[0]: row[1] for row in rows(page)} == {"matmul": "0.03", "elementwise": "0.01"}
        press(page, "By kernel")
        page.get_by_label("Filter").fill("gemm")
        expect(page.locator("tfoot th").first).to_have_text("Sum of 2 rows")
        expect(page.locator("tfoot th").nth(1)).to_have_text("0.03")


def test_like_layers_and_shapes(browser, tmp_path):
    folder = capture("jax-cpu-transformer")
    explanation = answer("explain", folder)
    layered = next(op for op in explanation["ops"] if len(op["layers"]) > 1)
    with shown(browser, "server", folder, tmp_path) as page:
        go_to(page, "Ops")
        row = rows(page)[explanation["ops"].index(layered)]
        assert (row[0], row[4]) == (layered["op"], str(len(layered["layers"])))
        assert about(f"{row[1]} ms", layered["ms"])
        press(page, "By shape")
        assert about(f"{rows(page)[0][1]} ms", explanation["shapes"][0]["ms"])


def test_shares_of_hlo_ops_leave_out_idle_time(browser, tmp_path):
    with shown(browser, "server", capture("jax08-rocm-mi300-conv-8gpu"), tmp_path) as page:
        go_to(page, "Ops")
        press(page, "HLO ops")
        assert round(number(rows(page)[0][2])) == 51
        expect(page.locator("tfoot th").nth(2)).to_have_text("100.0%")


def test_the_flame_graph_is_of_the_step(browser, tmp_path):
    with shown(browser, "server", capture("jax-tpu-v6e-4chip-inference"), tmp_path) as page:
        go_to(page, "Ops")
        expect(page.locator(".flame button").first).to_have_text("The step · 784 ms (100.0%)")
        expect(page.locator(".flame button").nth(1)).to_contain_text("device) · 760 ms (97.0%)")


@both_ways
def test_communication(browser, tmp_path, way):
    with shown(browser, way, ranks_with_a_straggler(tmp_path / "run", 4, 2), tmp_path) as page:
        go_to(page, "Communication")
        waits = rows(card(page, "Who waits for whom"))
        assert sorted(row[:2] for row in waits) == [[f"rank{n}", "rank2"] for n in (0, 1, 3)]
        assert all(number(row[2]) == pytest.approx(5, rel=0.01) for row in waits)
        assert [row[1:4] for row in rows(card(page, "Collectives"))] == [
            ["8 MiB", "4", "800"],
            ["128 KiB", "4", "200"],
        ]
        # An all-reduce among four ranks puts 1.5 times its size on the bus.
        dots = card(page, "Bandwidth against size").locator(".dot").all_text_contents()
        assert [re.search(r"([\d.]+) GB/s", dot)[1] for dot in dots] == ["62.9", "3.93"]


@both_ways
def test_the_grid_of_hundreds_of_ranks_leads_with_the_straggler(browser, tmp_path, way):
    with shown(browser, way, ranks_with_a_straggler(tmp_path / "run", 300, 277), tmp_path) as page:
        go_to(page, "Hosts")
        grid = rows(page.locator(".host-grid"))
        assert (len(grid), grid[0][0]) == (128, "rank277")
        assert {round(number(cell)) for cell in grid[0][1:]} == {15}
        assert {round(number(cell)) for row in grid[1:] for cell in row[1:]} == {10}
        expect(card(page, "Hosts")).to_contain_text("300 rows")
        click(page, page.locator(".host-grid a").first)
        expect(picker(page, "Host")).to_have_text("rank277")


@both_ways
def test_the_peak_by_role_and_holder(browser, tmp_path, way):
    folder = capture("jax-cpu-mlp")
    memory = answer("explain", folder)["memory"]
    with shown(browser, way, folder, tmp_path) as page:
        go_to(page, "Memory")
        roles = [role["name"].capitalize() for role in memory["roles"] if role["bytes"]]
        assert list(bars(card(page, "The peak by role"))) == roles
        assert rows(page)[0][0][:20] == memory["holders"][0]["where"][:20]
        if way == "server":
            assert figure(page, "Room left") == "Unknown"
            state(page, r"Capacity (GiB)", 4 * memory["peak_bytes"] / 2**30)
            expect(page.locator(".figures")).to_contain_text("75.0% of")


def test_the_chart_and_the_table_of_memory_have_one_peak(browser, tmp_path):
    folder = capture("tf23-gpu-turing-steps-batch128")
    with serve(folder) as server:
        profile = server.json("data", run=folder.name, tag="memory_profile")
    allocator = profile["memoryProfilePerAllocator"]["GPU_0_bfc"]
    summary, snapshots = allocator["profileSummary"], allocator["sampledTimelineSnapshots"]
    first, last = (int(snapshots[i]["timeOffsetPs"]) for i in (0, -1))
    with shown(browser, "server", folder, tmp_path) as page:
        go_to(page, "Memory")
        press(page, "Over time")
        peak_ps = int(summary["peakStatsTimePs"])
        assert about(
            card(page, "Live at the peak").locator(".hint").first.inner_text()[3:-1], peak_ps / 1e9
        )
        width = float(page.locator(".chart line.grid").first.get_attribute("x2"))
        marked = float(page.locator(".peak").get_attribute("cx")) / width
        assert marked == pytest.approx((peak_ps - first) / (last - first), abs=0.001)
        lifetime = fact(card(page, "Memory over time"), "Peak since the program started")
        unit = {"MiB": 2**20, "GiB": 2**30}[lifetime.split()[1]]
        expected = int(summary["peakBytesUsageLifetime"]) / unit
        assert number(lifetime.split()[0]) == pytest.approx(expected, rel=0.006)


@pytest.mark.parametrize(
    ("way", "name", "keeps_up", "slow_stage"),
    [
        ("server", "tf24-tfdata-images-no-cupti", "No", ["ParallelMapV2"]),
        ("server", "tf211-slow-map", "No", ["Map"]),
        ("report", "tf211-slow-map", "No", ["Map"]),
        ("server", "tf211-prefetched", "Yes", []),
        ("server", "torch-cpu-slow-loader", "No", []),
        ("report", "jax-cpu-mlp", "Yes", []),
    ],
)
def test_input_says_whether_it_keeps_up(browser, tmp_path, way, name, keeps_up, slow_stage):
    with shown(browser, way, capture(name), tmp_path) as page:
        go_to(page, "Input")
        assert figure(page, "Input keeps up") == keeps_up
        assert (page.locator(".sheet button").count() > 1) == name.startswith("tf")
        marked = page.locator(".sheet [aria-current=true]").all_inner_texts()
        assert [text.split("\n")[0] for text in marked] == slow_stage


def test_input_does_not_keep_up_if_one_rank_starves(browser, tmp_path):
    def load_and_compute(job, rank):
        loader = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"
        job.host_code(rank, loader, 5100 if rank == 1 else 100)
        job.compute(rank, 10_000)

    folder = four_ranks(load_and_compute).save(tmp_path / "run")
    with shown(browser, "server", folder, tmp_path) as page:
        go_to(page, "Input")
        assert figure(page, "Input keeps up") == "No"
        expect(page.locator(".figures")).to_contain_text("rank1 waits for its batches")


@needs_shared
@both_ways
def test_the_minddata_card_has_every_stage(browser, tmp_path, way):
    folder = SHARED / "mindspore/run2_alexnet"
    table = program.run("convert", "minddata_pipeline", folder, "--format=csv").stdout
    stages = [line.split(",")[:2] for line in table.splitlines()[1:]]
    with shown(browser, way, folder, tmp_path) as page:
        go_to(page, "Input")
        boxes = card(page, "MindData pipeline").locator(".sheet button").all_inner_texts()
        assert [box.split("\n")[0] for box in boxes] == [f"{kind} ({id})" for id, kind in stages]


def test_the_roofline_takes_peaks_and_says_what_it_leaves_out(browser, tmp_path):
    with shown(browser, "server", capture("jax-cpu-mlp"), tmp_path) as page:
        go_to(page, "Roofline")
        assert (figure(page, "Ridge point"), page.locator(".roof").count()) == ("Unknown", 0)
        assert 0 <= number(figure(page, "Not plotted")) < 100
        state(page, "Peak TFLOP/s", 0.2)
        state(page, "Peak memory GB/s", 50)
        assert (figure(page, "Ridge point"), page.locator(".roof").count()) == ("4 FLOP/byte", 1)
        go_to(page, "Overview")
        assert figure(page, "MFU") != "Unknown"


def test_tools_without_data_are_not_listed(tmp_path):
    with serve(chrome_trace(tmp_path / "run", 4, lambda *_: "k")) as server:
        tools = set(server.json("run_tools", run="run"))
    assert "kernel_stats" in tools
    assert not tools & {"roofline_model", "memory_profile", "graph_viewer"}


@both_ways
def test_what_if(browser, tmp_path, way):
    folder = capture("jax-cpu-input-bound")

    def predicted_ms(*scalings):
        return answer("whatif", folder, *(f"--scale={each}" for each in scalings))["predicted_ms"]

    with shown(browser, way, folder, tmp_path) as page:
        follow(page, "See the predicted step")
        assert about(figure(page, "Predicted step"), predicted_ms("finding:1=0"))
        if way == "report":
            return
        pick(page, "Change", "Kind: matmul")
        state(page, "Factor", 3)
        assert about(figure(page, "Predicted step"), predicted_ms("kind:matmul=3"))
        press(page, "Add a change")
        assert about(figure(page, "Predicted step"), predicted_ms("kind:matmul=3", "finding:1=0"))


def test_runs_show_their_trend_and_two_clicks_compare(browser, tmp_path):
    for night in range(10):
        folder = tmp_path / f"logs/job/plugins/profile/2026_01_{10 + night}_00_00_00"
        chrome_trace(folder, 50, lambda *_: "k", gap_us=20 if night < 6 else 40)
    with shown(browser, "server", tmp_path / "logs", tmp_path) as page:
        go_to(page, "Runs")
        assert [row[1] for row in rows(page)] == ["2.12"] * 4 + ["1.12"] * 6
        expect(card(page, "Trend")).to_contain_text(re.compile(r"A step of \+.* at job/2026_01_16"))
        open_row(page, 8)
        click(page, page.locator(".dot").nth(7))
        expect(picker(page, "Base")).to_contain_text("2026_01_11")
        expect(picker(page, "Run")).to_contain_text("2026_01_17")
        assert figure(page, "Verdict") == "Slower"


@both_ways
def test_compare(browser, tmp_path, way):
    base = shutil.copytree(capture("tf211-prefetched"), tmp_path / "logs/a")
    new = shutil.copytree(capture("tf211-slow-map"), tmp_path / "logs/b")
    expected = answer("diff", base, new)
    folder = new if way == "report" else new.parent
    with shown(browser, way, folder, tmp_path, "--base", base) as page:
        go_to(page, "Runs")
        assert sorted(row[0] for row in rows(page)) == ["a", "b"]
        go_to(page, "Compare")
        assert figure(page, "Verdict") == "Slower"
        assert about(figure(page, "Step time of the base"), expected["step_ms"]["base"])
        assert about(figure(page, "Step time of this run"), expected["step_ms"]["new"])
        press(page, "Scopes")
        page.get_by_label("Filter").fill("layer_1")
        _, change, before, after, _ = next(row for row in rows(page) if row[0] == "layer_1")
        flame = page.locator(".flame button[title^='layer_1\\a']").get_attribute("title")
        times = flame.split("\n")[1].split(" → ")
        assert about(times[0], number(before)) and about(times[1], number(after))
        assert (number(change) > 0) == (number(after) > number(before))


def test_incomparable_runs_get_the_reason_and_no_changes(browser, tmp_path):
    base = capture("tf211-two-hosts")
    with shown(browser, "report", base / "cpu-0.xplane.pb", tmp_path, "--base", base) as page:
        go_to(page, "Compare")
        assert figure(page, "Verdict") == "Incomparable"
        expect(page.locator(".figures")).not_to_contain_text("%")
        expect(page.locator("main")).to_contain_text("A host is missing")
        assert page.locator(".data-table, .flame").count() == 0
