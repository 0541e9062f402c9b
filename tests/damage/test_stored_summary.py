"""Summaries that parse, but hold figures that no capture gives."""

import pytest

from tests.support.captures import OWN
from tests.support.program import run
from tests.support.raw import messages

MOST = 2**63 - 1


def step_that_never_ends(step, delays):
    step.start_ps = MOST


def parts_that_overflow(step, delays):
    step.parts.input_wait_ps = step.parts.host_to_device_ps = MOST


def negative_category(step, delays):
    step.cores.add().category_ps["infeed"] = -1


def window_that_never_ends(step, delays):
    delays.steps[0].duration_ps = MOST


def unknown_part(step, delays):
    delays.delays.add(part=1000)


def collective_before_all_time(step, delays):
    delays.collectives.add().series.add(end_ps=[-MOST], duration_ps=[1], exposed_ps=[0])


@pytest.mark.parametrize(
    "damage",
    [
        step_that_never_ends,
        parts_that_overflow,
        negative_category,
        window_that_never_ends,
        unknown_part,
        collective_before_all_time,
    ],
)
def test_impossible_figures_are_refused(damage, tmp_path):
    path = tmp_path / "host.summary.pb"
    run("summarize", OWN / "jax-cpu-mlp", "-o", path)
    run("explain", path)
    summary = messages("summary")["xplainer.Summary"].FromString(path.read_bytes())
    host = summary.hosts[0]
    delays = messages("delays")["xplainer.HostDelays"].FromString(host.delays)
    damage(host.steps.steps[0], delays)
    host.delays = delays.SerializeToString()
    path.write_bytes(summary.SerializeToString())
    assert f"{path}: damaged" in run("explain", path, status=1).stderr
