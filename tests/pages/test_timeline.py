import re

import pytest
from playwright.sync_api import expect

from tests.pages.driving import (
    about,
    both_ways,
    click,
    fact,
    follow,
    go_to,
    number,
    open_row,
    press,
    rows,
    settle,
    shown,
    state_in,
    visit,
)
from tests.pages.traces import HOST, MARKUP, chrome_trace, gpu_steps, saved
from tests.support.captures import SHARED, capture, needs_shared

MATCH_COLOUR = [255, 196, 0]
CRITICAL_COLOUR = [196, 0, 29]
OUTLINE_COLOUR = [27, 33, 41]

_HEIGHTS_WITH_COLOUR = """(canvas, [red, green, blue]) => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const heights = new Set();
  for (let i = 0; i < data.length; i += 4) {
    if (data[i] === red && data[i + 1] === green && data[i + 2] === blue) {
      heights.add(Math.floor(i / 4 / canvas.width));
    }
  }
  return [...heights];
}"""


def is_painted(page, colour):
    return len(page.locator("canvas").evaluate(_HEIGHTS_WITH_COLOUR, colour)) > 0


def selection(page):
    return page.get_by_label("Selection")


def row_names(page):
    return page.locator(".row-label [aria-expanded]").all_inner_texts()


def row_box(page, name):
    return page.locator(".row-label", has_text=name).first.bounding_box()


def key(page, name):
    page.keyboard.press(name)
    settle(page)


def search(page, text):
    page.get_by_label("Search events").fill(text)
    expect(page.locator("output")).to_contain_text("found")
    settle(page)


def select_match(page, text):
    search(page, text)
    press(page, "Next")
    expect(selection(page)).to_contain_text("Duration")
    settle(page)


def drag_across(page, from_y, to_y):
    box = page.locator("canvas").bounding_box()
    page.keyboard.down("Shift")
    page.mouse.move(box["x"] + 2, from_y)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] - 2, to_y)
    page.mouse.up()
    page.keyboard.up("Shift")
    settle(page)


def deep_trace(folder):
    """Each launch lies 80 calls deep, so that it and its kernel never share a screen."""
    events = gpu_steps(4, lambda step, i: f"k{step}_{i}")
    for mark in [event for event in events if event["cat"] == "user_annotation"]:
        for depth in range(80):
            span = {"ts": mark["ts"] + depth / 100, "dur": mark["dur"] - depth / 50}
            events.append(HOST | span | {"cat": "python_function", "name": f"a.py(1): f{depth}"})
    return saved(folder, events)


@both_ways
def test_zoom_selection_and_pins_are_in_the_address(browser, tmp_path, way):
    folder = chrome_trace(tmp_path / "<b>run", 4, lambda _, i: f"{MARKUP} {i}")
    with shown(browser, way, folder, tmp_path) as page:
        go_to(page, "Timeline")
        in_view = page.locator(".corner")
        expect(in_view).to_have_text("106 μs in view")  # A typical step, with its margins.
        page.keyboard.press("w")
        expect(in_view).to_have_text("78.5 μs in view")
        press(page, "Everything")
        select_match(page, "onerror")
        expect(page.locator("output")).to_have_text("1 of 20")
        expect(selection(page)).to_contain_text(f"Name{MARKUP} 0Duration10 μs")
        press(page, "cudaLaunchKernel")
        expect(selection(page)).to_contain_text("NamecudaLaunchKernelDuration3 μs")

        page.get_by_role("button", name=re.compile("^Pin ")).first.click()
        page.wait_for_url(re.compile("pinned="))
        view = in_view.inner_text()
        page.reload()
        expect(selection(page)).to_contain_text("NamecudaLaunchKernel")
        expect(in_view).to_have_text(view)
        expect(page.get_by_text("unpin")).to_have_count(1)
        go_to(page, "Ops")
        press(page, "Kernels")
        expect(page.locator("main")).to_contain_text("</script>")
        assert page.locator("img, b").count() == 0


@both_ways
def test_a_range_is_added_up_on_the_chosen_rows_with_self_time(browser, tmp_path, way):
    with shown(browser, way, chrome_trace(tmp_path / "run", 4, lambda *_: "k"), tmp_path) as page:
        go_to(page, "Timeline")
        press(page, "Everything")
        thread = row_box(page, "thread 1")
        drag_across(page, thread["y"] + 5, thread["y"] + 25)
        # Twenty launches of 3 us lie in steps of 100 us, and one of 140.
        assert [row[:4] for row in rows(page)][:1] == [["ProfilerStep#3", "140", "128", "1"]]
        assert ["cudaLaunchKernel", "60", "60", "20"] in [row[:4] for row in rows(page)]
        assert {row[4] for row in rows(page)} == {"thread 1"}
        expect(page.locator("tfoot th").nth(2)).to_have_text("540")

        ruler_y = page.locator("canvas").bounding_box()["y"] + 10
        drag_across(page, ruler_y, ruler_y)
        page.get_by_label("Filter rows").fill("stream")
        assert row_names(page) == ["Stream #7(Compute)", "/device:GPU:0"]
        assert [row[:4] for row in rows(page)] == [["k", "200", "200", "20"]]


@both_ways
def test_keys_frame_step_follow_and_clear(browser, tmp_path, way):
    folder = chrome_trace(tmp_path / "run", 4, lambda step, i: f"k{step}_{i}")
    with shown(browser, way, folder, tmp_path) as page:
        go_to(page, "Timeline")
        select_match(page, "k2_3")
        key(page, "f")
        expect(page.locator(".corner")).to_have_text("10.6 μs in view")
        for pressed, name in [
            (".", "k3_0"),
            (",", "k2_3"),
            (",", "k2_2"),
            ("[", "cudaLaunchKernel"),
            ("]", "k2_2"),
        ]:
            key(page, pressed)
            expect(selection(page)).to_contain_text(f"Name{name}Duration")
        key(page, "Escape")
        expect(selection(page)).to_have_count(0)


@both_ways
def test_the_ledger_is_a_row_and_the_critical_path_is_marked(browser, tmp_path, way):
    with shown(browser, way, capture("jax-cpu-input-bound"), tmp_path) as page:
        go_to(page, "Timeline")
        press(page, "Critical path")
        canvas = page.locator("canvas").bounding_box()
        for row in "Ledger", "Critical path":
            page.mouse.click(canvas["x"] + canvas["width"] / 2, row_box(page, row)["y"] + 10)
            settle(page)
            # The program sleeps for 60 ms in each step.
            assert "load_batch" in fact(selection(page), "Name")
            assert 55 < number(fact(selection(page), "Duration").removesuffix(" ms")) < 70


def test_the_critical_paths_events_are_underlined(browser, tmp_path):
    folder = chrome_trace(tmp_path / "run", 4, lambda *_: "k", gap_us=6)
    with shown(browser, "server", folder, tmp_path) as page:
        go_to(page, "Timeline")
        press(page, "Critical path")
        assert is_painted(page, CRITICAL_COLOUR)


def test_a_search_marks_thinned_events_and_goes_on_from_the_view(browser, tmp_path):
    def name(step, i):
        return "needle" if i % 5000 == 2501 else "hay"

    with shown(browser, "server", chrome_trace(tmp_path / "run", 20_000, name), tmp_path) as page:
        go_to(page, "Timeline")
        press(page, "Everything")
        assert not is_painted(page, MATCH_COLOUR)
        search(page, "needle")
        # No op launched these kernels, so each is also its own op.
        expect(page.locator("output")).to_have_text("40 found")
        assert is_painted(page, MATCH_COLOUR)
        assert page.locator(".strip .matches").get_attribute("d").count("M") == 20

        press(page, "Slowest step")
        page.get_by_label("Search events").press("Enter")
        expect(page.locator("output")).to_have_text("25 of 40")
        page.get_by_label("Search events").press("Shift+Enter")
        expect(page.locator("output")).to_have_text("24 of 40")

        strip = page.locator(".strip").bounding_box()
        page.mouse.click(strip["x"] + strip["width"] - 2, strip["y"] + 10)
        settle(page)
        press(page, "Next")
        expect(page.locator("output")).to_have_text("1 of 40")


@both_ways
def test_a_cause_comes_into_view_and_a_link_keeps_the_scrolling(browser, tmp_path, way):
    with shown(browser, way, deep_trace(tmp_path / "run"), tmp_path) as page:
        go_to(page, "Timeline")
        select_match(page, "k4_3")
        page.get_by_label("Search events").fill("")
        press(page, "cudaLaunchKernel")
        scrolled = page.locator(".rows").evaluate("it => it.scrollTop")
        assert scrolled > 500
        outline = page.locator("canvas").evaluate(_HEIGHTS_WITH_COLOUR, OUTLINE_COLOUR)
        assert max(outline) < page.locator("canvas").bounding_box()["height"] - 1
        # The row's name and its process's stay in view, though the row starts far above.
        for name in "thread 1", "/host:CPU":
            expect(page.get_by_role("button", name=name, exact=True)).to_be_in_viewport(ratio=1)

        key(page, "Escape")
        page.wait_for_url(lambda url: "top" in state_in(url) and "event" not in state_in(url))
        first = state_in(page.url)["top"]
        page.locator(".rows").evaluate("it => it.scrollTo(0, 600)")
        page.wait_for_url(lambda url: state_in(url)["top"] != first)
        page.reload()
        settle(page)
        assert page.locator(".rows").evaluate("it => it.scrollTop") == pytest.approx(600, abs=2)


def test_a_tpus_asynchronous_ops_are_drawn_and_found(browser, tmp_path):
    with shown(browser, "server", capture("jax-tpu-v6e-4chip-inference"), tmp_path) as page:
        go_to(page, "Timeline")
        assert "Async XLA Ops" in row_names(page)
        select_match(page, "async-copy")
        assert fact(selection(page), "Name") == "async-copy"


@pytest.mark.parametrize("name", ["kineto-h100-bert-stacks", "kineto-a100-nccl-metadata"])
def test_pytorchs_rows_are_named_and_under_their_device(browser, tmp_path, name):
    with shown(browser, "server", capture(name), tmp_path) as page:
        go_to(page, "Timeline")
        press(page, "Everything")
        page.get_by_label("Filter rows").fill("GPU:0")
        assert "Annotations on stream 7" in row_names(page)
        for words in "CUSTOM", "CPU":
            page.get_by_label("Filter rows").fill(words)
            assert all(re.match(r"/?[A-Za-z]{3}", each) for each in row_names(page))
            assert not any("stream" in each for each in row_names(page))


@pytest.mark.parametrize(
    ("way", "name", "table"),
    [
        ("server", "kineto-h100-bert-stacks", "framework_op_stats"),
        ("report", "kineto-h100-bert-stacks", "framework_op_stats"),
        ("server", "kineto-h100-bert-stacks", "hlo_stats"),
        ("server", "kineto-h100-bert-stacks", "kernel_stats"),
        ("server", "tf23-gpu-turing-steps-batch8", "hlo_stats"),
        ("server", "jax-tpu-v6e-4chip-inference", "hlo_stats"),
        ("server", "jax-cpu-mlp", "hlo_stats"),
        ("report", "jax-cpu-mlp", "hlo_stats"),
        ("server", "torch-cpu-shapes", "framework_op_stats"),
        pytest.param("server", "run2_alexnet", "hlo_stats", marks=needs_shared),
    ],
)
def test_a_rows_link_leads_to_its_own_events(browser, tmp_path, way, name, table):
    folder = SHARED / "mindspore" / name if name == "run2_alexnet" else capture(name)
    with shown(browser, way, folder, tmp_path) as page:
        visit(page, page="ops", table=table)
        count = fact(open_row(page), "Count")
        self_us = number(rows(page)[0][1])
        follow(page, re.compile("^Find in the timeline"))
        expect(page.locator("output")).to_have_text(f"{count} found")
        assert is_painted(page, MATCH_COLOUR)
        assert "event" in state_in(page.url)
        duration = fact(selection(page), "Duration")
        assert count != "1" or about(duration, self_us / 1000)
        click(page, page.locator(".chip"))
        assert not is_painted(page, MATCH_COLOUR)
