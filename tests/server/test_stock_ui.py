"""XProf's own pages, served by --ui-dir, as a client of the routes."""

import contextlib
import importlib.util
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support import program
from tests.support.browser import Tab, launch
from tests.support.captures import capture
from tests.support.server import add_run, serve, wait_until

XPROF = Path(importlib.util.find_spec("xprof").origin).parent
CPU, HLO, GPU = "tf211-slow-map", "jax-cpu-mlp", "jax08-rocm-mi300-conv-8gpu"

# The new trace viewer needs WebGPU, which these give without a GPU. They slow every page down.
WEBGPU_FLAGS = [
    "--enable-unsafe-webgpu",
    "--use-webgpu-adapter=swiftshader",
    "--enable-unsafe-swiftshader",
    "--use-angle=swiftshader",
    "--enable-features=Vulkan",
    "--use-vulkan=swiftshader",
]

SECOND_STEP_IN_NEW_VIEWER = 870, 252

# Where the classic viewer has drawn a slice that is wide enough to click.
WIDE_SLICE = """() => {
  for (const track of Array.from(document.querySelectorAll("*")).filter((each) => each.rects)) {
    const view = track.viewport.currentDisplayTransform;
    const slice = track.rects.find((each) => view.xWorldVectorToView(each.duration) > 20);
    if (!slice) continue;
    const row = track.getBoundingClientRect();
    const canvas = track.viewport.modelTrackContainer.canvas.getBoundingClientRect();
    const x = canvas.left + view.xWorldToView(slice.start + slice.duration / 2);
    return { x, y: row.top + row.height / 2, name: slice.title };
  }
}"""

# Google Charts cannot be had offline. This stand-in records the tables that it is given.
CHARTS = """
const nothing = new Proxy(function () {}, {
  get: (_, key) => key === Symbol.toPrimitive ? () => 0
    : key === Symbol.iterator ? function* () {} : key === "then" ? undefined : nothing,
  apply: () => nothing,
  construct: () => nothing,
});
const or_nothing = (known) => new Proxy(known, { get: (_, key) => known[key] ?? nothing });
window.tables = [];
window.google = or_nothing({
  charts: or_nothing({ setOnLoadCallback: (ready) => setTimeout(ready) }),
  visualization: or_nothing({
    DataTable: function (table) { tables.push(table); return nothing; },
  }),
});
"""


@pytest.fixture(scope="module")
def logdir(tmp_path_factory):
    return tmp_path_factory.mktemp("logs")


@pytest.fixture(scope="module")
def server(logdir):
    with serve(logdir, "--ui-dir", XPROF) as server:
        yield server


@contextlib.contextmanager
def visitor(browser, server, logdir):
    """Yields a function that opens a run's page. No request may fail, and no script."""
    with Tab(browser, server.url) as tab:
        tab.page.route(
            "**/charts/loader.js",
            lambda route: route.fulfill(body=CHARTS, content_type="text/javascript"),
        )

        def visit(run, tool, more=""):
            if run not in server.json("runs"):
                add_run(logdir, run, run)
            tab.page.goto(f"{server.url}data/plugin/profile/index.html?run={run}&tag={tool}{more}")
            return tab.page

        yield visit
        assert tab.exceptions == []
        assert tab.failed_requests() == []


@pytest.fixture
def visit(browser, server, logdir):
    with visitor(browser, server, logdir) as visit:
        yield visit


def is_trace(*words):
    return lambda reply: all(word in reply.url for word in ("/data?", "trace_viewer", *words))


def test_overview(visit):
    steps = program.convert("overview_page", capture(CPU))[1]["p"]
    page = visit(CPU, "overview_page")
    expect(page.locator("body")).to_contain_text(f"{steps['steptime_ms_average']} ms")


def test_input_pipeline(visit):
    steps = program.convert("input_pipeline_analyzer", capture(CPU))[1]["p"]
    page = visit(CPU, "input_pipeline_analyzer")
    expect(page.locator("body")).to_contain_text(steps["input_conclusion"][:40])


@pytest.mark.parametrize(
    ("run", "tool"),
    [
        (CPU, "framework_op_stats"),
        (GPU, "kernel_stats"),
        (GPU, "hlo_stats"),
        (GPU, "roofline_model"),
    ],
)
def test_table_pages_hand_our_rows_to_the_charts(visit, run, tool):
    answer = program.convert(tool, capture(run))
    # Of the framework's ops, the page shows the table without idle time.
    shown = {"framework_op_stats": 1, "roofline_model": 0}
    rows = (answer[shown[tool]] if tool in shown else answer)["rows"]
    assert rows
    found = "count => window.tables?.some((table) => table?.rows?.length === count)"
    visit(run, tool).wait_for_function(found, arg=len(rows))


def test_memory_profile(visit):
    allocator = program.convert("memory_profile", capture(CPU))["memoryIds"][0]
    expect(visit(CPU, "memory_profile").locator("body")).to_contain_text(allocator)


def test_op_profile(visit):
    program_name = program.convert("op_profile", capture(GPU))["byProgramExcludeIdle"]["children"][
        0
    ]
    expect(visit(GPU, "op_profile").locator("body")).to_contain_text(program_name["name"])


@pytest.mark.parametrize("tool", ["memory_viewer", "graph_viewer"])
def test_module_pages(visit, server, tool):
    page = visit(HLO, tool)
    modules = server.ask("module_list", run=HLO).text.split(",")
    expect(page.locator("body")).to_contain_text(re.compile("|".join(map(re.escape, modules))))


def test_classic_trace_viewer_with_a_zoom_and_a_click(visit):
    # The viewer asks for windows only of a thinned trace, and passes its page's query on.
    page = visit("tf219-keras-fit", "trace_viewer@", "&use_trace_viewer_v2=false&thin_from=0")
    events = page.wait_for_event("response", is_trace()).json()["traceEvents"]
    frame = page.wait_for_selector("iframe").content_frame()
    frame.wait_for_function(
        """count => document.querySelector("tr-ui-timeline-view")?.model?.getAllThreads()
            .reduce((sum, thread) => sum + thread.sliceGroup.length, 0) === count""",
        arg=sum(event.get("ph") == "X" for event in events),
    )
    point = frame.wait_for_function(WIDE_SLICE).json_value()
    corner = page.locator("iframe").bounding_box()
    with page.expect_response(is_trace("event_name=")) as details:
        page.mouse.click(corner["x"] + point["x"], corner["y"] + point["y"])
    assert details.value.json()["traceEvents"][-1]["name"] == point["name"]
    with page.expect_response(is_trace("end_time_ms=")) as window:
        # It asks again only once it has magnified about 24 times.
        page.keyboard.type("w" * 12, delay=150)
    assert window.value.json()["returnedEventsSize"] > 0


def test_new_trace_viewer_reads_the_binary_form(playwright, server, logdir):
    with launch(playwright, WEBGPU_FLAGS) as browser, visitor(browser, server, logdir) as visit:
        page = visit(HLO, "trace_viewer@", "&use_trace_viewer_v2=true")
        page.wait_for_selector("canvas")

        def selects_the_second_step():
            page.mouse.click(*SECOND_STEP_IN_NEW_VIEWER)
            page.wait_for_timeout(300)
            return "train 1" in page.inner_text("body")

        wait_until(selects_the_second_step, 60)
