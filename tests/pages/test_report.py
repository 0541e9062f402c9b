"""What a report keeps when it cannot keep everything."""

import re
import shutil

from playwright.sync_api import expect

from tests.pages.driving import follow, go_to, opened, picker, press, shown, visit
from tests.pages.traces import HOST, chrome_trace, gpu_steps, ranks_with_a_straggler, saved
from tests.support import program
from tests.support.captures import capture


def test_it_keeps_two_steps_in_full_and_marks_what_is_thinned(browser, tmp_path):
    folder = chrome_trace(tmp_path / "run", 4000, lambda step, i: f"step{step}_k{i % 7}")
    file = tmp_path / "report.html"
    said = program.run("report", folder, "-o", file, "--max-mb=1").stderr
    assert re.search(r"is thinned.*a typical step.*the slowest step \(\D*3\)", said)
    assert file.stat().st_size < 1_000_000
    with opened(browser, f"{file.as_uri()}#page=timeline&search=step3_") as page:
        # No op launched these kernels, so each is also its own op.
        expect(page.locator("output")).to_contain_text("8,000 found")
        expect(page.locator("summary")).to_contain_text("is thinned")
        assert page.locator(".strip .gap").count() >= 2
        press(page, "Everything")
        expect(page.locator(".corner")).to_contain_text("thinned")
        visit(page, page="timeline", view="260_300")  # Within the slowest step.
        expect(page.locator(".corner")).not_to_contain_text("thinned")


def test_it_keeps_the_host_that_a_finding_names_and_offers_no_other(browser, tmp_path):
    with shown(browser, "report", ranks_with_a_straggler(tmp_path / "run", 6, 5), tmp_path) as page:
        follow(page, "Show in the timeline")
        expect(picker(page, "Host")).to_have_text("rank5")
        picker(page, "Host").click()
        offered = page.get_by_role("option").all_inner_texts()
        assert len(offered) == 4 and "rank4" not in offered
        page.keyboard.press("Escape")
        go_to(page, "Hosts")
        linked = page.locator(".host-grid tr:has(a) th").all_inner_texts()
        assert sorted(linked) == sorted(offered)
        visit(page, page="timeline", host="rank4")
        expect(page.locator(".notice")).to_contain_text("not at hand for rank4")


def test_a_thousand_threads_keep_their_timeline(browser, tmp_path):
    events = gpu_steps(1000, lambda *_: "k")
    for thread in range(2, 1002):
        for i in range(110):
            span = {"ts": 1000 + 1000 * i + thread * 0.713 + i * thread % 97, "dur": 100 + i * 0.37}
            events.append(HOST | span | {"tid": thread, "cat": "cpu_op", "name": f"work{i % 13}"})
    with shown(browser, "report", saved(tmp_path / "run", events), tmp_path, "--max-mb=1") as page:
        go_to(page, "Timeline")
        page.get_by_label("Filter rows").fill("thread 1001")
        expect(page.get_by_role("button", name="thread 1001", exact=True)).to_be_visible()


def test_it_refuses_to_replace_its_base(tmp_path):
    base = shutil.copy(capture("jax-cpu-mlp") / "cpu-0.xplane.pb", tmp_path)
    refusal = program.run("report", capture("jax-cpu-mlp"), "--base", base, "-o", base, status=2)
    assert "would replace this input" in refusal.stderr
