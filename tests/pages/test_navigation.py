"""The way from page to page, and what all pages share."""

import csv
import re
import shutil

import pytest
from playwright.sync_api import expect

from tests.mindspore import jobs
from tests.mindspore.test_graphs import FORK
from tests.pages.driving import (
    about,
    answer,
    both_ways,
    click,
    fact,
    figure,
    follow,
    go_to,
    open_row,
    opened,
    pick,
    picker,
    press,
    rows,
    settle,
    shown,
    visit,
)
from tests.pages.traces import chrome_trace
from tests.support.browser import Tab
from tests.support.captures import SHARED, capture, needs_shared
from tests.support.formulas import CSV_CELLS
from tests.support.server import add_run, serve
from tests.support.tensorboard import tensorboard


def small_run(folder, gap_us=20):
    return chrome_trace(folder, 50, lambda *_: "k", gap_us)


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    with download.value.path().open(newline="") as file:
        return list(csv.DictReader(file))


@both_ways
def test_the_host_holds_from_page_to_page(browser, tmp_path, way):
    folder = capture("tf211-two-hosts")
    with shown(browser, way, folder, tmp_path) as page:
        for host in "cpu-0", "cpu-1":
            pick(page, "Host", host)
            for title in "Timeline", "Ops", "Hosts", "Input", "Overview":
                go_to(page, title)
                assert picker(page, "Host").all_inner_texts() == [host] * (title != "Hosts")
            mean_ms = answer("explain", folder, "--host", host)["steps"]["mean_ms"]
            assert about(figure(page, "Mean step time"), mean_ms)


def test_the_base_holds_when_runs_are_switched_or_added(browser, tmp_path):
    for name in "a", "c", "e":
        small_run(tmp_path / name)
    with shown(browser, "server", tmp_path, tmp_path) as page:
        go_to(page, "Compare")
        page.wait_for_url(re.compile("base=c"))
        small_run(tmp_path / "d")
        page.reload()
        expect(picker(page, "Base")).to_have_text("c")
        pick(page, "Base", "a")
        pick(page, "Run", "d")
        expect(picker(page, "Run")).to_have_text("d")
        expect(picker(page, "Base")).to_have_text("a")


def test_long_names_are_searched_and_told_apart_in_one_line(browser, tmp_path):
    names = [f"{'pretraining-' * 5}lr{rate}{'-sharded' * 8}" for rate in (1, 3)]
    for name in names:
        shutil.copytree(capture("tf211-two-hosts"), tmp_path / name)
    with shown(browser, "server", tmp_path, tmp_path) as page:
        page.set_viewport_size({"width": 1280, "height": 800})
        assert "lr3" in picker(page, "Run").inner_text()
        picker(page, "Run").click()
        assert page.get_by_role("option").all_inner_texts() == names[::-1]
        page.keyboard.insert_text("lr1")
        expect(page.get_by_role("option")).to_have_count(1)
        page.keyboard.press("Enter")
        expect(picker(page, "Run")).to_contain_text("lr1")
        settle(page)
        header = page.locator(".top")
        assert header.bounding_box()["height"] < 50
        assert header.evaluate("it => it.scrollWidth") == 1280


def test_an_overwritten_capture_is_never_mixed_with_the_old_one(browser, tmp_path):
    with shown(browser, "server", small_run(tmp_path / "run"), tmp_path) as page:
        assert figure(page, "Mean step time") == "1.12 ms"
        small_run(tmp_path / "run", gap_us=400)
        go_to(page, "Ops")
        expect(page.locator(".flame")).to_contain_text("The step · 20.1 ms")
        small_run(tmp_path / "run", gap_us=4000)
        press(page, "By kind")
        press(page, "Show the new ones")
        expect(page.locator(".flame")).to_contain_text("The step · 200 ms")
        expect(page.locator(".notice")).to_have_count(0)


def test_a_long_table_scrolls_sorts_filters_and_downloads(browser, tmp_path):
    folder = chrome_trace(tmp_path / "run", 20_000, lambda step, i: f"k{step}_{i:05}")
    with (
        serve(folder) as server,
        opened(browser, f"{server.url}#page=ops&table=kernel_stats") as page,
    ):
        expect(page.locator(".data-table")).to_contain_text("100,000 rows")
        press(page, "Kernel")
        expect(page.get_by_role("cell").first).to_have_text("k0_00000")
        page.locator(".scroller").evaluate("element => element.scrollTo(0, element.scrollHeight)")
        expect(page.get_by_role("cell", name="k4_19999").first).to_be_in_viewport(ratio=0.01)
        press(page, re.compile("^Kernel ↑"))
        expect(page.get_by_role("cell").first).to_have_text("k4_19999")
        page.get_by_label("Filter").fill("_00007")
        lines = downloaded(page)
    assert [line["Kernel"] for line in lines] == [f"k{step}_00007" for step in (4, 3, 2, 1, 0)]
    assert {line["Time (μs)"] for line in lines} == {"10"}


def test_a_download_guards_formulas_as_the_program_does(browser, tmp_path):
    names = list(CSV_CELLS)
    folder = chrome_trace(tmp_path / "run", len(names), lambda _, i: names[i])
    with shown(browser, "server", folder, tmp_path) as page:
        visit(page, page="ops", table="kernel_stats")
        assert {line["Kernel"] for line in downloaded(page)} == set(CSV_CELLS.values())


@both_ways
def test_escape_closes_a_drawer_and_back_keeps_the_place(browser, tmp_path, way):
    folder = chrome_trace(tmp_path / "run", 200, lambda _, i: f"k{i:03}")
    with shown(browser, way, folder, tmp_path) as page:
        page.set_viewport_size({"width": 1280, "height": 500})
        visit(page, page="ops", table="kernel_stats")
        drawer = open_row(page)
        page.keyboard.press("Escape")
        expect(drawer).to_have_count(0)

        page.locator(".scroller").evaluate("it => it.scrollTo(0, 2800)")
        page.locator("main").evaluate("it => it.scrollTo(0, 150)")
        page.wait_for_url(re.compile("top=2800.*scroll=150"))
        before = rows(page)
        go_to(page, "Overview")
        assert page.locator("main").evaluate("it => it.scrollTop") == 0
        page.go_back()
        settle(page)
        assert page.locator("main").evaluate("it => it.scrollTop") == 150
        expect(page.get_by_role("cell").first).to_have_text(before[0][0])


def test_a_link_is_not_lost_to_a_change_that_is_still_to_be_noted(browser, tmp_path):
    with shown(browser, "report", small_run(tmp_path / "run"), tmp_path) as page:
        go_to(page, "Ops")
        # The timer that writes the address fires before the page hears of the link.
        page.evaluate("""() => {
          const [timers, real] = [[], window.setTimeout];
          window.setTimeout = (callback) => void timers.push(callback);
          document.querySelector(".segments button:last-child").click();
          window.setTimeout = real;
          location.hash = "page=input";
          for (const callback of timers) callback();
        }""")
        expect(page.locator("nav [aria-current]")).to_have_text("Input")


@both_ways
def test_every_node_of_a_graph_opens(browser, tmp_path, way):
    with shown(browser, way, capture("jax-cpu-transformer"), tmp_path) as page:
        visit(page, page="ops", table="hlo_stats")
        costliest = rows(page)[0][0]
        open_row(page)
        follow(page, "Show in the graph")
        expect(page.locator("main h2")).to_have_text(costliest)
        go_to(page, "Graph")
        expect(page.locator("main h2")).to_have_text(costliest)
        pick(page, "Program", "jit_train_step")
        for _ in range(4):
            node = page.locator(".sheet button:not([aria-current=true])").last
            name = node.get_attribute("title").split("\n")[0]
            click(page, node)
            expect(page.locator("main h2")).to_have_text(name)


@pytest.mark.parametrize("with_job", [pytest.param(False, marks=needs_shared), True])
def test_a_mindspore_graph_is_fitted_and_zooms(browser, tmp_path, with_job):
    folder = SHARED / "mindspore/graph"
    if with_job:
        folder = jobs.write(tmp_path / "job", jobs.ascend_files() | {"ms_output_net.pb": FORK})
    with shown(browser, "server", folder, tmp_path) as page:
        go_to(page, "Graph")
        nodes = page.locator(".sheet button")
        assert nodes.count() > 2
        for node in nodes.all():
            expect(node).to_be_in_viewport(ratio=0.95)
        if with_job:
            expect(page.locator("main h2")).to_have_text("MatMul-op2")
            assert fact(page.locator("main"), "Time") == "1.5 ms over the capture"
        centre = page.locator(".sheet [aria-current=true]")
        width = centre.bounding_box()["width"]
        press(page, "Zoom in")
        assert centre.bounding_box()["width"] == pytest.approx(1.4 * width, rel=0.02)
        expect(centre).to_be_in_viewport(ratio=0.95)


def test_empty_and_failed_states_give_the_reason(browser, tmp_path):
    with serve(tmp_path) as server, Tab(browser, server.url) as tab:
        tab.page.goto(server.url)
        expect(tab.page.locator("main")).to_contain_text("no capture in this folder")
        (tmp_path / "host.xplane.pb").write_text("not a capture")
        tab.page.get_by_role("button", name="Refresh").click()
        expect(tab.page.get_by_role("alert")).to_contain_text("host.xplane.pb: not a profile")


def test_the_tensorboard_tab_keeps_its_links_and_follows_dark_mode(browser, site, tmp_path):
    folder = add_run(tmp_path, "slow", "jax-cpu-input-bound")
    add_run(tmp_path, "fast", "jax-cpu-mlp")
    with (
        tensorboard(site, f"--logdir={tmp_path}") as board,
        Tab(browser, board.url) as tab,
    ):
        tab.page.goto(f"{board.url}#xplainer")
        frame = tab.page.frame_locator("iframe")
        assert about(figure(frame, "Mean step time"), answer("explain", folder)["steps"]["mean_ms"])
        frame.get_by_role("link", name="Show in the timeline").first.click()
        view = frame.locator(".corner").inner_text()
        tab.page.wait_for_url(re.compile(r"timeline.*#xplainer"))
        tab.page.goto(tab.page.url.replace("?", "?shared&", 1))
        expect(frame.locator(".corner")).to_have_text(view)
        for title, text in ("What if", "Predicted step"), ("Runs", "2 rows"):
            frame.get_by_role("link", name=title).click()
            expect(frame.locator("main")).to_contain_text(text)

        expect(frame.locator("html")).to_have_attribute("data-theme", "light")
        tab.page.locator("app-header-dark-mode-toggle button").click()
        tab.page.get_by_role("menuitem", name="Dark").click()
        expect(frame.locator("html")).to_have_attribute("data-theme", "dark")
        assert tab.exceptions + tab.console_errors + tab.outside == []
